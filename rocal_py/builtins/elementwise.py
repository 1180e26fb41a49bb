"""Declares element-wise built-ins, which take numbers and vectors in a kernel, and arrays from Python."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numba.core.errors import TypingError

from rocal_py.builtins.arrays import array_form
from rocal_py.builtins.declare import FLOATS, ONE_TYPE, Builtin, llvm_builtin
from rocal_py.builtins.value import Operand, Value, as_value, promote


def elementwise(
    dtypes: Sequence[str], host: Builtin | None = None, *, mixed: bool = True
) -> Callable[[Builtin], Builtin]:
    """Declares a built-in whose arguments are brought to one of `dtypes` first.

    Arrays go to `host`, where NumPy or SciPy has the function, or else through the compiled formula.
    `mixed=False` refuses integers of different types, for results that depend on the width.
    """

    def declare(formula: Builtin) -> Builtin:
        name = formula.__name__

        @functools.wraps(formula)
        def promoted(*operands: Operand) -> Any:
            values = promote(*operands)
            if not mixed and any(isinstance(x, Value) and x.dtype != values[0].dtype for x in operands):
                raise TypingError(f"{name} {ONE_TYPE}")
            if dtypes == FLOATS and values[0].dtype.kind != "f" and not values[0].lanes:
                values = [as_value(operand).convert(np.float64) for operand in operands]
            if values[0].dtype.name not in dtypes:
                raise TypingError(f"{name} takes {', '.join(dtypes)}, not {values[0].dtype}")
            return formula(*values)

        # Each of these two needs the other, so the lambda looks `on_arrays` up when it is called.
        builtin = llvm_builtin(promoted, lambda *arguments: on_arrays(*arguments))
        on_arrays: Builtin = array_form(builtin, formula.__code__.co_argcount, dtypes, host, mixed)
        return builtin

    return declare
