"""Traces every path through a user's Python function, to make a branch-free formula for the GPU.

The function runs on symbolic values, once for each path through its branches, and `select` joins the
results. It keeps the meaning that `builtins.dialect` gives it on the CPU. A function that can raise, or that
loops or indexes by a pixel's value, fails here and so stays on the CPU.
"""

import builtins
import functools
import operator
from collections.abc import Callable
from contextvars import ContextVar
from types import CellType, FunctionType, ModuleType
from typing import Any

import numpy as np

from rocal_py.builtins import common, dialect
from rocal_py.builtins import math as functions
from rocal_py.builtins.value import Value, as_value, builder
from rocal_py.kernels.cpu.custom import Keywords, slots_of

MAX_BRANCHES = 256

_decide: ContextVar[Callable[[Value], bool]] = ContextVar("decide")
"""Says which way a branch on a symbolic condition goes, on the path that is being traced."""


@functools.cache
def pixel_formula(function: Any, keywords: tuple[tuple[str, type], ...]) -> Callable[..., Any]:
    """Returns the formula `(r, g, b, x, y, params) -> (r, g, b)` for a user's pixel function.

    Args:
        function: Takes three colours, or one, in which case it is applied to each colour in turn.
        keywords: The name and type of each of its keyword arguments.
    """

    def formula(r: Value, g: Value, b: Value, x: Value, y: Value, params: Any) -> tuple[Value, ...]:
        apply = _bind_keywords(function, dict(keywords), params, x=x[0], y=y[0])
        colors = [common.clamp(color[0], 0, 255) for color in (r, g, b)]
        return apply(*colors) if function.__code__.co_argcount == 3 else sum(map(apply, colors), ())

    return formula


@functools.cache
def map_formula(function: Any, keywords: tuple[tuple[str, type], ...]) -> Callable[..., Any]:
    """Returns the formula `(x, y, params) -> (u, v)` for a user's coordinate map. See `pixel_formula`."""
    return lambda x, y, params: _bind_keywords(function, dict(keywords), params)(x[0], y[0])


def _bind_keywords(
    function: Any, keywords: Keywords, params: Any, **coordinates: Value
) -> Callable[..., tuple[Value, ...]]:
    """Returns a branch-free function of the positional arguments alone.

    Each keyword argument comes from `coordinates`, or else from the step's params.
    """
    slots = slots_of(keywords, tuple(coordinates))
    traceable = _with_stand_ins(function)
    given = {name: coordinates[name] if name in coordinates else params[slots[name]] for name in keywords}
    arguments = {name: _Number(given[name].convert(_TYPES[kind])) for name, kind in keywords.items()}
    return lambda *values: _trace_all_paths(lambda: traceable(*map(_Number, values), **arguments))


def _trace_all_paths(run: Callable[[], Any]) -> tuple[Value, ...]:
    """Traces `run` along every path through its branches, and returns its results joined by `select`."""
    budget = iter(range(MAX_BRANCHES))

    def explore(choices: list[bool]) -> tuple[Value, ...]:
        """Follows the given choices and then takes each `if`. It recurses for each `else` that this skips."""
        conditions: list[Value] = []

        def decide(condition: Value) -> bool:
            conditions.append(condition)
            if len(conditions) > len(taken):
                if next(budget, None) is None:
                    raise TypeError(f"it branches more than {MAX_BRANCHES} times")
                taken.append(True)
            return taken[len(conditions) - 1]

        taken = [*choices]
        _decide.set(decide)
        returned = run()
        results = tuple(map(_as_float32, returned if isinstance(returned, tuple) else (returned,)))
        for at in reversed(range(len(choices), len(taken))):
            pairs = zip(results, explore([*taken[:at], False]), strict=True)
            results = tuple(common.select(conditions[at], *pair) for pair in pairs)
        return results

    return explore([])


def _unwrap(number: Any) -> Any:
    """Returns a `_Number`'s `Value`, and anything else as it is."""
    return number.value if isinstance(number, _Number) else number


def _as_float32(number: Any) -> Value:
    return as_value(_unwrap(number)).convert(np.float32)


def _promote(*numbers: Any) -> list[Value]:
    """Converts numbers to one type: float32 if any is a float, bool if all are booleans, and else int64."""
    values = [as_value(_unwrap(number)) for number in numbers]
    kinds = {value.dtype.kind for value in values}
    if kinds - {"f", "b"} and any(value.dtype.kind == "u" or value.lanes for value in values):
        raise TypeError("it computes with vectors or unsigned integers")
    return [
        value.convert(np.float32 if "f" in kinds else bool if kinds == {"b"} else np.int64)
        for value in values
    ]


def _divmod(x: Value, y: Value) -> tuple[Any, Any]:
    """Returns Python's `divmod`, which rounds down where LLVM truncates. Integers over 0 give (0, 0)."""
    if x.dtype.kind == "f":
        return dialect.float_divmod(x, y)
    divisor = common.select(y == 0, 1, y)
    remainder = x.like(builder().srem(x.ir, divisor.ir))
    rounded_up = (remainder != 0) & ((remainder ^ y) < 0)
    quotient = x.like(builder().sdiv(x.ir, divisor.ir)) - rounded_up.convert(np.int64)
    return common.select(y == 0, 0, quotient), common.select(rounded_up, remainder + y, remainder)


def _power(x: Value, y: Value) -> Any:
    """Returns `x ** y`. For integers, `y` must be a positive constant."""
    if x.dtype.kind == "f":
        return common.select(y == 2, x * x, common.select(y == 3, x * x * x, functions.pow(x, y)))
    return functools.reduce(operator.mul, [x] * _constant_exponent(y))


def _constant_exponent(value: Value) -> int:
    if getattr(value.ir, "constant", 0) < 1:
        raise TypeError("it raises an integer to a power that is not a positive constant")
    return int(value.ir.constant)


def _operator_pair(operation: Callable[..., Any]) -> tuple[Any, Any]:
    """Returns the two methods of a binary operator: the usual one, and the one with swapped operands."""
    return lambda x, y: _Number(operation(*_promote(x, y))), lambda x, y: _Number(operation(*_promote(y, x)))


class _Number:
    """A symbolic `Value` that acts as a number does in Python."""

    __array_ufunc__ = None  # NumPy's scalars then defer to the operators below

    def __init__(self, value: Value) -> None:
        self.value = value

    # The extra 0 makes booleans add as integers.
    __add__, __radd__ = _operator_pair(lambda x, y: operator.add(*_promote(x, y, 0)[:2]))
    __sub__, __rsub__ = _operator_pair(operator.sub)
    __mul__, __rmul__ = _operator_pair(operator.mul)
    __truediv__, __rtruediv__ = _operator_pair(lambda x, y: _as_float32(x) / _as_float32(y))
    __floordiv__, __rfloordiv__ = _operator_pair(lambda x, y: _divmod(x, y)[0])
    __mod__, __rmod__ = _operator_pair(lambda x, y: _divmod(x, y)[1])
    __pow__, __rpow__ = _operator_pair(_power)
    __and__, __rand__ = _operator_pair(operator.and_)
    __or__, __ror__ = _operator_pair(operator.or_)
    __xor__, __rxor__ = _operator_pair(operator.xor)
    __lshift__, __rlshift__ = _operator_pair(operator.lshift)
    __rshift__, __rrshift__ = _operator_pair(operator.rshift)
    __lt__, __gt__ = _operator_pair(operator.lt)
    __le__, __ge__ = _operator_pair(operator.le)
    __eq__, __ne__ = _operator_pair(operator.eq)[0], _operator_pair(operator.ne)[0]

    def __bool__(self) -> bool:
        return _decide.get()(self.value.convert(bool))

    def __neg__(self) -> "_Number":
        return _Number(-_promote(self, 0)[0])

    def __abs__(self) -> "_Number":
        return _Number(common.abs(self.value).convert(self.value.dtype))

    def __floor__(self) -> "_Number":
        return self._to_integer(common.floor)

    def __ceil__(self) -> "_Number":
        return -(-self).__floor__()

    def __round__(self) -> "_Number":
        return self._to_integer(common.rint)

    def _to_integer(self, rounding: Callable[[Value], Value]) -> "_Number":
        return _Number(rounding(self.value).convert(np.int64)) if self.value.dtype.kind == "f" else self


def _accepting_symbols(symbolic: Callable[..., Any], usual: Callable[..., Any]) -> Callable[..., Any]:
    """Returns a function that calls `symbolic` on `Value`s if any argument is a `_Number`, else `usual`."""

    def call(*arguments: Any) -> Any:
        if not any(isinstance(argument, _Number) for argument in arguments):
            return usual(*arguments)
        result = symbolic(*map(_unwrap, arguments))
        return tuple(map(_Number, result)) if isinstance(result, tuple) else _Number(result)

    return call


_TYPES = {float: np.float32, int: np.int64, bool: np.bool_}
# The version on `Value`s of each function that a user's function may call.
_SYMBOLIC_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{usual: symbolic for usual, symbolic in dialect.FUNCTIONS.items() if usual is not pow},
    int: operator.methodcaller("convert", np.int64),
    min: lambda *values: functools.reduce(common.min, _promote(*values)),
    max: lambda *values: functools.reduce(common.max, _promote(*values)),
}


class _TracedModule:
    """Stands for a module during tracing, so that `math.sin` and the like take symbolic values."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return _stand_in(getattr(self._module, name))


def _stand_in(original: Any) -> Any:
    """Returns what a global, a closure's variable or a module's attribute is replaced by during tracing."""
    if isinstance(original, ModuleType):
        return _TracedModule(original)
    if callable(original) and original in _SYMBOLIC_FUNCTIONS:
        return _accepting_symbols(_SYMBOLIC_FUNCTIONS[original], original)
    if isinstance(original, FunctionType) and str(original.__module__).startswith("rocal_py."):
        return _accepting_symbols(original, original)
    if dialect.is_helper(original):
        return lambda *arguments, **keywords: _with_stand_ins(original)(*arguments, **keywords)
    return original


def _with_stand_ins(function: Any) -> Any:
    """Returns a copy of a function whose globals and closure hold stand-ins that take symbolic values."""
    known = vars(builtins) | function.__globals__
    names = known | {name: _stand_in(known[name]) for name in _names_used(function.__code__) if name in known}
    cells = tuple(CellType(_stand_in(cell.cell_contents)) for cell in function.__closure__ or ())
    rebound = FunctionType(function.__code__, names, None, function.__defaults__, cells)
    rebound.__kwdefaults__ = function.__kwdefaults__
    return rebound


def _names_used(code: Any) -> set[str]:
    """Returns the global and attribute names that a code object uses, with those of its nested functions."""
    return set(code.co_names).union(
        *(_names_used(inner) for inner in code.co_consts if hasattr(inner, "co_names"))
    )
