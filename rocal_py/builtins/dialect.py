"""Compiles users' plain Python as float32 code that vectorises.

Numba makes `x * 0.5` a float64 and `math.sin` a call of the C library, and either keeps a loop scalar. A
compiler pass over Numba's IR replaces each such operator and function by one that stays in float32.
"""

import functools
import math
import operator
import random
import sys
from types import FunctionType, ModuleType
from typing import Any

import numba
import numpy as np
from numba.core import ir, types
from numba.core.compiler import CompilerBase, DefaultPassBuilder
from numba.core.compiler_machinery import FunctionPass, register_pass
from numba.core.errors import TypingError
from numba.core.untyped_passes import InlineClosureLikes

from rocal_py.builtins import common, shuffle, vector
from rocal_py.builtins import math as functions
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.declare import Builtin, Vector, define, llvm_builtin, named
from rocal_py.builtins.gather import gather
from rocal_py.builtins.overloads import INLINE_OPTIONS, in_kernels
from rocal_py.builtins.value import Value, as_value, join, promote

_LIBRARIES = {"numba", "numpy", "rocal_py", "scipy", *sys.stdlib_module_names}
# These check no bounds, so users' ops may not call them.
_UNCHECKED = {
    *(vector.vload, vector.vstore, gather),
    *(shuffle.vload_planes, shuffle.vload_rows, shuffle.vstore_planes, shuffle.vstore_rows),
}


def jit(function: Any) -> Any:
    """Returns a Numba dispatcher for a user's function, for a kernel to inline. Its indexing is checked."""
    return numba.njit(pipeline_class=_Compiler, boundscheck=True, **INLINE_OPTIONS)(function)


@llvm_builtin
def _to_float32(x: Value | int) -> Value:
    """Converts a number to float32. A vector keeps its type."""
    value = as_value(x)
    return value if value.lanes else value.convert(np.float32)


@inline
def float_divmod(x: Any, y: Any) -> tuple[Any, Any]:
    """Returns `(x // y, x % y)` for floats, with Python's meaning, for quotients below 2**24."""
    quotient = common.floor(x / y)
    remainder = common.mad(-quotient, y, x)
    rounded_up = remainder * y < 0  # the division gave the next whole number
    return (
        common.select(rounded_up, quotient - np.float32(1), quotient),
        common.select(rounded_up, remainder + y, remainder),
    )


@inline
def _power(x: Any, y: Any) -> Any:
    """Returns `x ** y`. With a constant exponent, the compiler keeps only one of the three cases."""
    return x * x if y == 2 else x * x * x if y == 3 else functions.pow(x, y)


def _float32_operator(usual: Builtin, on_floats: Builtin) -> Builtin:
    """Returns the replacement for the operator `usual`.

    In a kernel, it calls `on_floats` on float32 operands if both operands are numbers and the result involves
    a float. Otherwise it is `usual`.
    """

    def operation(x: Any, y: Any) -> Any:
        return usual(x, y)

    @in_kernels(named(usual.__name__, "", operation))
    def in_kernel(x: Any, y: Any) -> Any:
        are_numbers = all(isinstance(kind, types.Float | types.Integer | types.Boolean) for kind in (x, y))
        if are_numbers and (on_floats is operator.truediv or types.Float in (type(x), type(y))):
            return lambda x, y: on_floats(_to_float32(x), _to_float32(y))
        if usual is operator.add and Vector in (type(x), type(y)):
            return None  # `_add_vectors` takes this case
        return lambda x, y: usual(x, y)

    return operation


def _add_vectors(x: Value, y: Value) -> Value:
    """Adds vectors. An `int5` adds lane by lane, or LLVM could not see where a kernel's loops end."""
    x, y = promote(x, y)
    return join([x[lane] + y[lane] for lane in range(5)]) if x.lanes == 5 else x + y


def _operator_replacements() -> dict[Builtin, Builtin]:
    """Returns the float32 replacement of each arithmetic, in-place and comparison operator."""
    arithmetic = {name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv")} | {
        "floordiv": inline(lambda x, y: float_divmod(x, y)[0]),
        "mod": inline(lambda x, y: float_divmod(x, y)[1]),
        "pow": _power,
    }
    replacements = {
        getattr(operator, prefix + name): replacement
        for name, replacement in arithmetic.items()
        for prefix in ("", "i")
    }
    comparisons = [getattr(operator, name) for name in ("lt", "le", "gt", "ge", "eq", "ne")]
    replacements |= {comparison: comparison for comparison in comparisons}
    return {usual: _float32_operator(usual, on_floats) for usual, on_floats in replacements.items()}


def _function_replacements() -> dict[Builtin, Builtin]:
    """Returns the float32 replacement of each supported function of Python, `math`, NumPy and ours."""

    def unary(function: Builtin) -> Builtin:
        return inline(lambda x: function(_to_float32(x)))

    def binary(function: Builtin) -> Builtin:
        return inline(lambda x, y: function(_to_float32(x), _to_float32(y)))

    replacements: dict[Builtin, Builtin] = {
        float: _to_float32,
        np.clip: common.clamp,
        pow: _OPERATORS[operator.pow],
    }
    for name in ("sin", "cos", "tan", "exp", "log", "sqrt"):
        ours = getattr(functions, name)
        replacements |= dict.fromkeys([getattr(math, name), getattr(np, name), ours], unary(ours))
    replacements |= dict.fromkeys([math.pow, np.power, functions.pow], binary(functions.pow))
    replacements |= dict.fromkeys([math.atan2, np.arctan2, functions.atan2], binary(functions.atan2))
    length = inline(lambda x, y: functions.sqrt(x * x + y * y))
    return replacements | dict.fromkeys([math.hypot, np.hypot], binary(length))


_OPERATORS = _operator_replacements()
FUNCTIONS = _function_replacements()
"""The float32 replacement of each function that a user's code may call."""
define(_OPERATORS[operator.add], _add_vectors, [(types.Any, types.Any)], only=Vector)


@register_pass(mutates_CFG=False, analysis_only=False)
class _Float32Pass(FunctionPass):  # type: ignore[misc]
    """The Numba compiler pass that swaps in the float32 operators and functions."""

    _name = "rocal_py_narrow"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        """Rewrites a function's IR in place, and returns True to tell Numba that it has changed.

        Raises:
            TypingError: The function calls itself, or calls something that `_replacement_for` refuses.
        """
        known: dict[str, Any] = {}
        compile_helper = functools.cache(jit)
        for block in state.func_ir.blocks.values():
            for statement in block.find_insts(ir.Assign):
                value = statement.value
                location = statement.loc
                found = known[statement.target.name] = _resolve(value, known)
                if found is state.func_id.func:
                    raise TypingError("a function cannot call itself here; write a loop", location)
                if callable(found) and (replacement := _replacement_for(found, compile_helper, location)):
                    statement.value = ir.Global(found.__name__, replacement, location)
                elif _expression_op(value) in ("binop", "inplace_binop") and value.fn in _OPERATORS:
                    value.fn = value.immutable_fn = _OPERATORS[value.fn]
                    value.static_lhs = value.static_rhs = ir.UNDEFINED
        return True


def _expression_op(value: Any) -> str | None:
    return value.op if isinstance(value, ir.Expr) else None


def _resolve(value: Any, known: dict[str, Any]) -> Any:
    """Returns the object that a global or a module's attribute names; None for any other expression."""
    if isinstance(value, ir.Global | ir.FreeVar):
        return value.value
    if _expression_op(value) == "getattr" and isinstance(module := known.get(value.value.name), ModuleType):
        return getattr(module, value.attr, None)
    return None


def is_helper(function: Any) -> bool:
    """Whether `function` is a user's own and no library's, and so is compiled as float32 code too."""
    return isinstance(function, FunctionType) and str(function.__module__).partition(".")[0] not in _LIBRARIES


def _replacement_for(function: Any, compile_helper: Builtin, location: Any) -> Any:
    """Returns what a user's code calls in place of `function`, or None if the call stays as it is.

    Raises:
        TypingError: The function checks no bounds, or draws random numbers without the pipeline's seed.
    """
    if function in _UNCHECKED:
        raise TypingError(f"{function.__name__} checks no bounds; use read_tensor and write_tensor", location)
    if isinstance(getattr(function, "__self__", None), random.Random | np.random.RandomState):
        raise TypingError(
            "this call would draw random numbers without the pipeline's seed; "
            "take the number as an argument, and give that argument a distribution",
            location,
        )
    if is_helper(function):
        return compile_helper(function)
    return FUNCTIONS.get(function)


class _Compiler(CompilerBase):  # type: ignore[misc]
    """Numba's usual compiler pipeline, with `_Float32Pass` added."""

    def define_pipelines(self) -> list[Any]:
        """Returns the one list of compiler passes that Numba is to run."""
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_Float32Pass, InlineClosureLikes)
        passes.finalize()
        return [passes]
