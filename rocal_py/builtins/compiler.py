"""Decorators that compile kernels with Numba: on first use, without the GIL, and once per machine."""

import logging
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event, sigutils
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import cpu_target
from numba.extending import register_jitable

from rocal_py.builtins.kernel_cache import KernelCache
from rocal_py.system import forking

Function = TypeVar("Function", bound=Callable[..., Any])

COMPILER_LOCK = global_compiler_lock
"""The lock that Numba holds while it compiles or loads a function."""
forking.await_before_fork(COMPILER_LOCK)

_OPTIONS = {"error_model": "numpy"}  # no zero-division branches in inner loops


def kernel(function: Function) -> Function:
    """Marks a function as a kernel that Python calls. The kernel releases the GIL and is cached on disk."""
    compiled = numba.njit(nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function)
    compiled._cache = KernelCache(function, function.__module__)
    return cast(Function, compiled)


def inline(function: Function) -> Function:
    """Marks `function` as a helper that kernels may call, and returns it. Use it as a decorator.

    A kernel gets the helper's code inlined, so the call costs nothing. From Python it stays plain Python.
    """
    return cast(Function, register_jitable(forceinline=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def callback(function: Callable[..., Any], signature: Any, *, cache: bool = True, uses: Any = None) -> Any:
    """Compiles a function now, for kernels to call by address (see `memory.call`).

    Args:
        function: The Python function.
        signature: Its Numba signature.
        cache: Whether to keep the compiled code on disk.
        uses: A function that `function` calls but whose module it may not import, such as a formula in its
            closure. Edits to that module then invalidate the cached code too.

    Returns:
        A Numba `CFunc`, whose `address` is the entry point.
    """
    compiled = _new_callback(function, signature, cache, uses)
    compiled.compile()
    return compiled


def would_be_cached(function: Callable[..., Any], signature: Any) -> bool:
    """Whether compiling a `callback` now would add it to the disk cache: it is not there yet, and can be."""
    compiled = _new_callback(function, signature, True, None)
    return bool(compiled._cache.would_save(compiled._sig, cpu_target.target_context.codegen()))


def start_compiler() -> None:
    """Has Numba set itself up now, as it otherwise does when it first loads or compiles a kernel."""
    cpu_target.typing_context.refresh()
    cpu_target.target_context.refresh()


def _new_callback(function: Callable[..., Any], signature: Any, cache: bool, uses: Any) -> Any:
    compiled = CFunc(function, sigutils.normalize_signature(signature), {}, _OPTIONS)
    if cache:
        compiled._cache = KernelCache(function, function.__module__, (uses or function).__module__)
    return compiled


_announced = threading.Lock()


def announce_compiling() -> None:
    """Explains the pause before a new machine's first batch, once in a process."""
    if _announced.acquire(blocking=False):
        # A warning goes to stderr, which a notebook paints red, like an error.
        say = print if "ipykernel" in sys.modules else logging.getLogger("rocal_py").warning
        say("rocal_py: compiling kernels; later runs reuse them")


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """A Numba listener that announces the compiling of rocal_py's own functions."""

    def on_start(self, started: Any) -> None:
        """Numba calls this when a function starts to compile."""
        if str(started.data["dispatcher"].py_func.__module__).startswith("rocal_py."):
            announce_compiling()

    def on_end(self, ended: Any) -> None:
        """Does nothing; Numba requires the method."""


event.register("numba:compile", _CompileNotice())
