"""How kernels are compiled: on first use, without the GIL, and once per machine."""

import contextlib
import functools
import hashlib
import logging
import re
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable

from rocal_py.folders import cache_home

Function = TypeVar("Function", bound=Callable[..., Any])

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (rocal_py[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_OPTIONS = {"error_model": "numpy"}  # no zero-division branches in inner loops
_config_lock = threading.RLock()


def kernel(function: Function) -> Function:
    """Compiles a function that Python calls. It releases the GIL and is cached on disk."""
    with _cache_of(function.__module__):
        compiled = numba.njit(nogil=True, cache=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Lets kernels call a function, at no cost. Called from Python, it stays plain Python."""
    return cast(Function, register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def callback(function: Callable[..., Any], signature: Any, *, cache: bool = True, uses: Any = None) -> Any:
    """Compiles a function now, for kernels to call by its `address`. `uses` is a callee it was handed."""
    with _cache_of(function.__module__, (uses or function).__module__):
        return numba.cfunc(signature, cache=cache, **_OPTIONS)(function)


@contextlib.contextmanager
def _cache_of(*modules: str) -> Iterator[None]:
    """Numba notices edits to a function's own file alone, so the folder is named after its imports too."""
    with _config_lock:
        usual = numba.config.CACHE_DIR
        numba.config.CACHE_DIR = str(cache_home() / "kernels" / _digest(*modules))
        try:
            yield
        finally:
            numba.config.CACHE_DIR = usual


@functools.cache
def _digest(*modules: str) -> str:
    sources: dict[str, str] = {}
    pending = [*modules]
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name], imported = _read(name)
            pending += imported
    return hashlib.sha256("".join(sources[name] for name in sorted(sources)).encode()).hexdigest()[:16]


@functools.cache
def _read(module: str) -> tuple[str, list[str]]:
    """The source of one of our modules and what it imports; nothing for a name that is no module."""
    path = _ROOT.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    source = file.read_text(encoding="utf-8") if file.is_file() else ""
    imported = []
    for package, names in _IMPORT.findall(source):
        imported += [package, *(f"{package}.{name}" for name in re.findall(r"\b[a-z]\w*", names))]
    return source, imported


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the pause before the first batch on a new machine."""

    announced = False

    def on_start(self, started: Any) -> None:
        if not self.announced and started.data["dispatcher"].py_func.__module__.startswith("rocal_py."):
            self.announced = True
            logging.getLogger("rocal_py").warning("rocal_py: compiling kernels; later runs reuse them")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Announcer())
