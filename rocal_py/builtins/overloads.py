"""Functions whose code in a kernel depends on their arguments' types."""

from numba.extending import overload

from rocal_py.builtins.declare import Builtin

INLINED = {"forceinline": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def in_kernels(function: Builtin) -> Builtin:
    """Decorates a function of argument types that gives the code which kernels inline for `function`."""
    decorator: Builtin = overload(function, jit_options=INLINED, strict=False)
    return decorator
