"""The cache's copies of images that a record file holds compressed: their limit, and their removal."""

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
_KEPT_FREE = 2**28
"""Bytes of the disk that are left for others."""
_STALE_SECONDS = 30 * 24 * 3600


class UnpackedFile:
    """Takes the images of one record file. It appears, as `stem`.images, only if the scan succeeds."""

    def __init__(self, stem: Path, path: str, file_bytes: int, version: bytes | None) -> None:
        self._stem = stem
        self._path = path
        self._limit = _ALWAYS_ALLOWED + MAX_UNPACKED_RATIO * file_bytes
        self._room = shutil.disk_usage(stem.parent).free - _KEPT_FREE
        self._origin = {
            "host": socket.gethostname(),
            "path": without_secrets(path),
            "stamp": (version or b"").hex(),
        }
        self._size = 0

    def __enter__(self) -> Self:
        self._draft = self._stem.with_suffix(".draft").open("wb", buffering=0)
        return self

    def append(self, image: bytes) -> int:
        """Gives where the image starts."""
        start = self._size
        self._size += len(image)
        if self._size > self._limit:
            raise SourceError(
                f"{self._path} unpacks to over {MAX_UNPACKED_RATIO} times its size, which is the limit; "
                "store it uncompressed"
            )
        try:
            if self._size > self._room or self._draft.write(image) < len(image):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        except OSError as error:
            raise cache_failure(self._stem.parent, error) from error
        return start

    def __exit__(self, failure: object, *details: object) -> None:
        self._draft.close()
        draft, images = self._stem.with_suffix(".draft"), self._stem.with_suffix(".images")
        if self._size and not failure:
            self._stem.with_suffix(".origin").write_text(json.dumps(self._origin), encoding="utf-8")
            draft.replace(images)
        else:
            draft.unlink()
            images.unlink(missing_ok=True)


def note_use(stem: Path) -> None:
    with contextlib.suppress(OSError):
        os.utime(stem.with_suffix(".images"))


def remove_stale(folder: Path) -> None:
    """Removes the copies of files that have changed or gone, and those that nobody has used for a month."""
    for images in (*folder.glob("*.images"), *folder.glob("*.draft")):
        with contextlib.suppress(OSError):
            status = images.stat()
            unused = time.time() - max(status.st_atime, status.st_mtime) > _STALE_SECONDS
            if unused or (images.suffix == ".images" and _has_changed(images.with_suffix(".origin"))):
                images.unlink()
                images.with_suffix(".origin").unlink()


def _has_changed(origin_file: Path) -> bool:
    """Another machine that shares the cache may have a file under a path where this one has none."""
    try:
        origin = json.loads(origin_file.read_bytes())
        is_here = origin["host"] == socket.gethostname() and not is_url(origin["path"])
        return bool(is_here and (stamp_file(origin["path"]) or b"").hex() != origin["stamp"])
    except (OSError, ValueError, LookupError):
        return False


def cache_failure(folder: Path, error: OSError) -> SourceError:
    return SourceError(
        f"cannot write to {folder}: {error.strerror or error}; set ROCAL_PY_CACHE to a folder with room"
    )
