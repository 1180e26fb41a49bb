"""Private temporary folders that last for as long as some process on the machine uses them.

Each user of a folder holds a shared lock on it, which the system drops however the process ends.
Whoever comes or goes deletes the folders that nobody holds.
"""

import contextlib
import errno
import os
import shutil
import stat
import sys
import tempfile
import weakref
from pathlib import Path

from rocal_py.fetch.caches.blob_file import try_lock

if sys.platform != "win32":
    import fcntl


class ScratchFolder:
    """A temporary folder. Every process of this user that gives the same name gets the same one."""

    def __init__(self, name: str) -> None:
        home = _private_home()
        _sweep(home)
        self.path = home / name
        while (descriptor := _hold(self.path)) is None:
            pass  # another process swept it before we held it
        weakref.finalize(self, _leave, descriptor, home)


def _private_home() -> Path:
    """Returns this user's folder of scratch folders. It is not in /dev/shm, which is 64 MB in a container."""
    home = Path(tempfile.gettempdir(), f"rocal_py-{os.getuid()}")
    home.mkdir(mode=0o700, exist_ok=True)
    status = home.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(errno.EACCES, "it is not private to this user", str(home))
    return home


def _hold(folder: Path) -> int | None:
    """Makes a folder and takes a shared lock on it. Returns None if it was deleted meanwhile."""
    with contextlib.suppress(FileExistsError):
        folder.mkdir(mode=0o700)
    with contextlib.ExitStack() as undo, contextlib.suppress(FileNotFoundError):
        descriptor = os.open(folder, os.O_RDONLY)
        undo.callback(os.close, descriptor)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        if _is_at(descriptor, folder):
            undo.pop_all()
            return descriptor
    return None


def _leave(descriptor: int, home: Path) -> None:
    os.close(descriptor)  # unlocking instead would also unlock it for the other side of a fork
    _sweep(home)


def _sweep(home: Path) -> None:
    """Deletes the folders that no process holds."""
    for folder in home.glob("*"):
        with contextlib.suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            try:
                if try_lock(descriptor) and _is_at(descriptor, folder):
                    shutil.rmtree(folder)
            finally:
                os.close(descriptor)


def _is_at(descriptor: int, folder: Path) -> bool:
    """Whether an open folder is still the one at this path."""
    return os.path.samestat(os.fstat(descriptor), folder.stat())
