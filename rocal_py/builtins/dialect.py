"""Compiles users' plain Python as float32 code that vectorises.

Numba makes `x * 0.5` a float64 and `math.sin` a call of the C library, and either keeps a loop scalar. One
pass over its IR swaps each such operator and function for one that stays in float32.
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
from rocal_py.builtins.overloads import INLINED, in_kernels
from rocal_py.builtins.value import Value, as_value, join, promote

_LIBRARIES = {"numba", "numpy", "rocal_py", "scipy", *sys.stdlib_module_names}
_UNCHECKED = {
    *(vector.vload, vector.vstore, gather),
    *(shuffle.vload_planes, shuffle.vload_rows, shuffle.vstore_planes, shuffle.vstore_rows),
}


def jit(function: Any) -> Any:
    """A Numba dispatcher, for a kernel to inline. Its indexing is checked."""
    return numba.njit(pipeline_class=_Compiler, boundscheck=True, **INLINED)(function)


@llvm_builtin
def _single(x: Value | int) -> Value:
    """A number as a float32. A vector keeps its type."""
    value = as_value(x)
    return value if value.lanes else value.convert(np.float32)


@inline
def float_divmod(x: Any, y: Any) -> tuple[Any, Any]:
    """Python's, for quotients below 2**24."""
    quotient = common.floor(x / y)
    rest = common.mad(-quotient, y, x)
    over = rest * y < 0  # the division rounded up to a whole number
    return common.select(over, quotient - np.float32(1), quotient), common.select(over, rest + y, rest)


@inline
def _power(x: Any, y: Any) -> Any:
    """A constant exponent leaves one of these."""
    return x * x if y == 2 else x * x * x if y == 3 else functions.pow(x, y)


def _in_float32(usual: Builtin, on_floats: Builtin) -> Builtin:
    """An operator that is the usual one, unless its operands are numbers and its result involves a float."""

    def operation(x: Any, y: Any) -> Any:
        return usual(x, y)

    @in_kernels(named(usual.__name__, "", operation))
    def in_kernel(x: Any, y: Any) -> Any:
        reals = all(isinstance(kind, types.Float | types.Integer | types.Boolean) for kind in (x, y))
        if reals and (on_floats is operator.truediv or types.Float in (type(x), type(y))):
            return lambda x, y: on_floats(_single(x), _single(y))
        if usual is operator.add and Vector in (type(x), type(y)):
            return None  # `_add_vectors`
        return lambda x, y: usual(x, y)

    return operation


def _add_vectors(x: Value, y: Value) -> Value:
    """Indices add lane by lane, or LLVM could not see where a kernel's loops end."""
    x, y = promote(x, y)
    return join([x[lane] + y[lane] for lane in range(5)]) if x.lanes == 5 else x + y


def _operators() -> dict[Builtin, Builtin]:
    arithmetic = {name: getattr(operator, name) for name in ("add", "sub", "mul", "truediv")} | {
        "floordiv": inline(lambda x, y: float_divmod(x, y)[0]),
        "mod": inline(lambda x, y: float_divmod(x, y)[1]),
        "pow": _power,
    }
    forms = {getattr(operator, i + name): form for name, form in arithmetic.items() for i in ("", "i")}
    forms |= {test: test for test in map(vars(operator).get, ("lt", "le", "gt", "ge", "eq", "ne"))}
    return {usual: _in_float32(usual, on_floats) for usual, on_floats in forms.items()}


def _functions() -> dict[Builtin, Builtin]:
    def unary(function: Builtin) -> Builtin:
        return inline(lambda x: function(_single(x)))

    def binary(function: Builtin) -> Builtin:
        return inline(lambda x, y: function(_single(x), _single(y)))

    forms: dict[Builtin, Builtin] = {float: _single, np.clip: common.clamp, pow: _OPERATORS[operator.pow]}
    for name in ("sin", "cos", "tan", "exp", "log", "sqrt"):
        ours = getattr(functions, name)
        forms |= dict.fromkeys([getattr(math, name), getattr(np, name), ours], unary(ours))
    forms |= dict.fromkeys([math.pow, np.power, functions.pow], binary(functions.pow))
    forms |= dict.fromkeys([math.atan2, np.arctan2, functions.atan2], binary(functions.atan2))
    length = inline(lambda x, y: functions.sqrt(x * x + y * y))
    return forms | dict.fromkeys([math.hypot, np.hypot], binary(length))


_OPERATORS = _operators()
FUNCTIONS = _functions()
define(_OPERATORS[operator.add], _add_vectors, [(types.Any, types.Any)], only=Vector)


@register_pass(mutates_CFG=False, analysis_only=False)
class _Narrow(FunctionPass):  # type: ignore[misc]
    _name = "rocal_py_narrow"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        known: dict[str, Any] = {}
        helper = functools.cache(jit)
        for block in state.func_ir.blocks.values():
            for statement in block.find_insts(ir.Assign):
                value, place = statement.value, statement.loc
                found = known[statement.target.name] = _meaning(value, known)
                if found is state.func_id.func:
                    raise TypingError("a function cannot call itself here; write a loop", place)
                if callable(found) and (form := _form_of(found, helper, place)):
                    statement.value = ir.Global(found.__name__, form, place)
                elif _kind(value) in ("binop", "inplace_binop") and value.fn in _OPERATORS:
                    value.fn = value.immutable_fn = _OPERATORS[value.fn]
                    value.static_lhs = value.static_rhs = ir.UNDEFINED
        return True


def _kind(value: Any) -> str | None:
    return value.op if isinstance(value, ir.Expr) else None


def _meaning(value: Any, known: dict[str, Any]) -> Any:
    """The object behind a global or a module's attribute; None for any other expression."""
    if isinstance(value, ir.Global | ir.FreeVar):
        return value.value
    if _kind(value) == "getattr" and isinstance(module := known.get(value.value.name), ModuleType):
        return getattr(module, value.attr, None)
    return None


def is_helper(function: Any) -> bool:
    """Whether it is the user's own, and so in this dialect too."""
    return isinstance(function, FunctionType) and str(function.__module__).partition(".")[0] not in _LIBRARIES


def _form_of(function: Any, helper: Builtin, place: Any) -> Any:
    if function in _UNCHECKED:
        raise TypingError(f"{function.__name__} checks no bounds; use read_tensor and write_tensor", place)
    if isinstance(getattr(function, "__self__", None), random.Random | np.random.RandomState):
        raise TypingError("it would draw without the pipeline's seed; give an argument a distribution", place)
    if is_helper(function):
        return helper(function)
    return FUNCTIONS.get(function)


class _Compiler(CompilerBase):  # type: ignore[misc]
    def define_pipelines(self) -> list[Any]:
        passes = DefaultPassBuilder.define_nopython_pipeline(self.state)
        passes.add_pass_after(_Narrow, InlineClosureLikes)
        passes.finalize()
        return [passes]
