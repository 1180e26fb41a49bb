"""Declares element-wise built-ins, which take numbers and vectors in a kernel, and arrays from Python."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba.core.errors import TypingError

from rocal_py.builtins.arrays import array_function
from rocal_py.builtins.declare import FLOATS, MIXED_TYPES_MESSAGE, Builtin, llvm_builtin
from rocal_py.builtins.value import Operand, Value, as_value, promote


def elementwise(
    dtypes: Sequence[str], python_impl: Builtin | None = None, *, mixed: bool = True
) -> Callable[[Builtin], Builtin]:
    """Returns a decorator that declares an element-wise built-in from its emitter (see `declare`).

    Args:
        dtypes: The names of the types that the built-in takes. Its arguments are first promoted to one type,
            which must be among these. For `FLOATS`, integer scalars become float64.
        python_impl: What computes arrays from Python, where NumPy or SciPy has the function. By default
            arrays go through a compiled loop over the built-in.
        mixed: Whether arguments may differ in type. Pass False for results that depend on the integer width.
    """

    def declare(emitter: Builtin) -> Builtin:
        name = emitter.__name__

        @functools.wraps(emitter)
        def promoted(*operands: Operand) -> Any:
            values = promote(*operands)
            if not mixed and any(isinstance(x, Value) and x.dtype != values[0].dtype for x in operands):
                raise TypingError(f"{name} {MIXED_TYPES_MESSAGE}")
            if dtypes == FLOATS and values[0].dtype.kind != "f" and not values[0].lanes:
                values = [as_value(operand).convert(np.float64) for operand in operands]
            if values[0].dtype.name not in dtypes:
                raise TypingError(f"{name} takes {', '.join(dtypes)}, not {values[0].dtype}")
            return emitter(*values)

        # Each of these two needs the other, so the lambda looks `on_arrays` up when it is called.
        builtin = llvm_builtin(promoted, lambda *arguments: on_arrays(*arguments))
        on_arrays: Builtin = array_function(builtin, emitter.__code__.co_argcount, dtypes, python_impl, mixed)
        return builtin

    return declare
