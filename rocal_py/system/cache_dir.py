"""Finds and writes to the cache folder, which holds compiled kernels, record indexes and the sample set.

Everything in it can be made again.
"""

import atexit
import contextlib
import functools
import os
import shutil
import tempfile
from pathlib import Path

import platformdirs


@functools.cache
def cache_home() -> Path:
    """Returns `$ROCAL_PY_CACHE`, or else the user's cache folder. It may be read-only, full or absent."""
    return Path(os.environ.get("ROCAL_PY_CACHE") or platformdirs.user_cache_dir("rocal_py"))


def writable(folder: Path, mode: int = 0o777) -> Path:
    """Returns `folder`, made with permissions `mode` if need be, or a temporary one if it takes no writes."""
    try:
        folder.mkdir(mode, parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as probe:
            probe.write(bytes(2**13))
    except OSError:
        folder = _temporary_home() / folder.name
        folder.mkdir(mode, exist_ok=True)
    return folder


def write_atomically(path: Path, data: bytes) -> None:
    """Writes a file atomically: other processes see all of it or none. They may be writing it too."""
    draft = path.with_name(f"{path.name}.{os.urandom(8).hex()}.draft")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


@functools.cache
def _temporary_home() -> Path:
    """Returns a temporary folder that is removed when this process exits."""
    home = Path(tempfile.mkdtemp(prefix="rocal_py-"))
    owner_pid = os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner_pid:  # and not a forked child
            shutil.rmtree(home, ignore_errors=True)

    return home
