"""Keeps copies in the cache of images that cannot be read in place, as in a compressed record file.

It also limits the size of the copies, and removes stale ones.
"""

import contextlib
import errno
import json
import os
import shutil
import socket
import time
from pathlib import Path
from typing import Self

from rocal_py.errors import SourceError, without_secrets
from rocal_py.limits import MAX_UNPACKED_RATIO
from rocal_py.sources.storage import is_url, stamp_file

_ALWAYS_ALLOWED = 2**26
"""Bytes that any file may unpack to, on top of `MAX_UNPACKED_RATIO` times its size."""
_KEPT_FREE = 2**28
"""Bytes of the disk that are left for others."""
_STALE_SECONDS = 30 * 24 * 3600


class UnpackedFile:
    """A context manager that writes the unpacked images of one record file into the cache.

    The images go to a `.draft` file, which becomes the `.images` file only if the scan succeeds. An `.origin`
    file beside it identifies the record file for `remove_stale`.

    Args:
        stem: The path of those cache files, without a suffix.
        path: The record file.
        file_bytes: The record file's size, which limits how much it may unpack to.
        stamp: The record file's `stamp_file`.
    """

    def __init__(self, stem: Path, path: str, file_bytes: int, stamp: bytes | None) -> None:
        self._stem = stem
        self._path = path
        self._max_bytes = _ALWAYS_ALLOWED + MAX_UNPACKED_RATIO * file_bytes
        self._free_bytes = shutil.disk_usage(stem.parent).free - _KEPT_FREE
        self._origin = {
            "host": socket.gethostname(),
            "path": without_secrets(path),
            "stamp": (stamp or b"").hex(),
        }
        self.size = 0

    def __enter__(self) -> Self:
        self._draft = self._stem.with_suffix(".draft").open("wb", buffering=0)
        return self

    def append(self, image: bytes) -> int:
        """Writes an encoded image and returns its offset.

        Raises:
            SourceError: The record file unpacks to too much, or the cache cannot take the image.
        """
        start = self.size
        self.size += len(image)
        if self.size > self._max_bytes:
            raise SourceError(
                f"{self._path} unpacks to over {MAX_UNPACKED_RATIO} times its size, which is the limit; "
                "store it uncompressed"
            )
        try:
            if self.size > self._free_bytes or self._draft.write(image) < len(image):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError as error:
            raise cache_write_error(self._stem.parent, error) from error
        return start

    def __exit__(self, failure: object, *details: object) -> None:
        self._draft.close()
        draft = self._stem.with_suffix(".draft")
        images = self._stem.with_suffix(".images")
        if self.size and not failure:
            self._stem.with_suffix(".origin").write_text(json.dumps(self._origin), encoding="utf-8")
            draft.replace(images)
        else:
            draft.unlink()
            images.unlink(missing_ok=True)


def mark_used(stem: Path) -> None:
    """Updates the time of a file's unpacked images, if there are any, so that they do not expire."""
    with contextlib.suppress(OSError):
        os.utime(stem.with_suffix(".images"))


def remove_stale(folder: Path) -> None:
    """Removes the unpacked images of files that have changed or gone, and any not used for 30 days."""
    for images in (*folder.glob("*.images"), *folder.glob("*.draft")):
        with contextlib.suppress(OSError):
            status = images.stat()
            unused = time.time() - max(status.st_atime, status.st_mtime) > _STALE_SECONDS
            if unused or (images.suffix == ".images" and _has_changed(images.with_suffix(".origin"))):
                images.unlink()
                images.with_suffix(".origin").unlink()


def _has_changed(origin_file: Path) -> bool:
    """Whether the record file that an `.origin` file describes has changed or gone.

    Only a local file that this host unpacked is checked: another machine that shares the cache may have a
    file at a path where this one has none.
    """
    try:
        origin = json.loads(origin_file.read_bytes())
        is_local = origin["host"] == socket.gethostname() and not is_url(origin["path"])
        return bool(is_local and (stamp_file(origin["path"]) or b"").hex() != origin["stamp"])
    except (OSError, ValueError, LookupError):
        return False


def cache_write_error(folder: Path, error: OSError) -> SourceError:
    """Returns the error for a failed write to the cache folder."""
    return SourceError(
        f"cannot write to {folder}: {error.strerror or error}; set ROCAL_PY_CACHE to a folder with room"
    )
