"""How kernels are compiled: on first use, without the GIL, and once per machine."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event, sigutils
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import register_jitable

from rocal_py.builtins.kernel_cache import KernelCache
from rocal_py.system import forking

Function = TypeVar("Function", bound=Callable[..., Any])

COMPILER_LOCK = global_compiler_lock
"""Numba holds it while it compiles or loads a function."""
forking.await_before_fork(COMPILER_LOCK)

_OPTIONS = {"error_model": "numpy"}  # no zero-division branches in inner loops


def kernel(function: Function) -> Function:
    """Compiles a function that Python calls. It releases the GIL and is cached on disk."""
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    compiled._cache = KernelCache(function, function.__module__)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Lets kernels call a function, at no cost. Called from Python, it stays plain Python."""
    return cast(Function, register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def callback(function: Callable[..., Any], signature: Any, *, cache: bool = True, uses: Any = None) -> Any:
    """Compiles a function now, for kernels to call by its `address`. `uses` is a callee it was handed."""
    compiled = CFunc(function, sigutils.normalize_signature(signature), {}, _OPTIONS)
    if cache:
        compiled._cache = KernelCache(function, function.__module__, (uses or function).__module__)
    compiled.compile()
    return compiled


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
