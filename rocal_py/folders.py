"""Where rocal_py keeps what it can make again: compiled kernels, record indexes and the sample set."""

import atexit
import functools
import os
import shutil
import tempfile
from pathlib import Path

import platformdirs


@functools.cache
def cache_home() -> Path:
    """`$ROCAL_PY_CACHE`, else the user's cache folder; a temporary folder if that is read-only."""
    home = Path(os.environ.get("ROCAL_PY_CACHE") or platformdirs.user_cache_dir("rocal_py"))
    try:
        home.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=home).close()
    except OSError:
        home = Path(tempfile.mkdtemp(prefix="rocal_py-"))
        atexit.register(shutil.rmtree, home, ignore_errors=True)
    return home
