"""Declares functions whose code in a kernel depends on their arguments' types."""

from numba.extending import overload

from rocal_py.builtins.declare import Builtin

INLINE_OPTIONS = {"forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def in_kernels(function: Builtin) -> Builtin:
    """Returns a decorator that gives `function` its implementation in kernels.

    As with Numba's `overload`, the decorated function takes the arguments' Numba types. It returns the Python
    function that kernels inline for those types, or None if it has none.
    """
    decorator: Builtin = overload(function, jit_options=INLINE_OPTIONS, strict=False)
    return decorator
