"""Makes branch-free maths from a user's plain function, with the meaning that `builtins.dialect` gives it.

The function runs on symbols, once for each way through its branches, and `select` joins the results. One
that can raise, or that loops or indexes by a pixel's value, fails here and so stays on the CPU.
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


@functools.cache
def pixel_formula(function: Any, keywords: tuple[tuple[str, type], ...]) -> Callable[..., Any]:
    def formula(r: Value, g: Value, b: Value, x: Value, y: Value, params: Any) -> tuple[Value, ...]:
        apply = _applier(function, dict(keywords), params, x=x[0], y=y[0])
        colors = [common.clamp(color[0], 0, 255) for color in (r, g, b)]
        return apply(*colors) if function.__code__.co_argcount == 3 else sum(map(apply, colors), ())

    return formula


@functools.cache
def map_formula(function: Any, keywords: tuple[tuple[str, type], ...]) -> Callable[..., Any]:
    return lambda x, y, params: _applier(function, dict(keywords), params)(x[0], y[0])


def _applier(
    function: Any, keywords: Keywords, params: Any, **places: Value
) -> Callable[..., tuple[Value, ...]]:
    slots, traceable = slots_of(keywords, tuple(places)), _rebound(function)
    given = {name: places[name] if name in places else params[slots[name]] for name in keywords}
    arguments = {name: _Number(given[name].convert(_TYPES[kind])) for name, kind in keywords.items()}
    return lambda *values: _all_ways(lambda: traceable(*map(_Number, values), **arguments))


def _all_ways(run: Callable[[], Any]) -> tuple[Value, ...]:
    budget = iter(range(MAX_BRANCHES))

    def explore(choices: list[bool]) -> tuple[Value, ...]:
        """Beyond the given choices it takes each `if`, and then goes back for each `else`."""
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
        results = tuple(map(_real, returned if isinstance(returned, tuple) else (returned,)))
        for at in reversed(range(len(choices), len(taken))):
            pairs = zip(results, explore([*taken[:at], False]), strict=True)
            results = tuple(common.select(conditions[at], *pair) for pair in pairs)
        return results

    return explore([])


def _bare(number: Any) -> Any:
    return number.value if isinstance(number, _Number) else number


def _real(number: Any) -> Value:
    return as_value(_bare(number)).convert(np.float32)


def _alike(*numbers: Any) -> list[Value]:
    """As float32 if any is a float, and else as int64, unless all are booleans."""
    values = [as_value(_bare(number)) for number in numbers]
    kinds = {value.dtype.kind for value in values}
    if kinds - {"f", "b"} and any(value.dtype.kind == "u" or value.lanes for value in values):
        raise TypeError("it computes with vectors or unsigned integers")
    return [
        value.convert(np.float32 if "f" in kinds else bool if kinds == {"b"} else np.int64)
        for value in values
    ]


def _divmod(x: Value, y: Value) -> tuple[Any, Any]:
    if x.dtype.kind == "f":
        return dialect.float_divmod(x, y)
    divisor = common.select(y == 0, 1, y)
    rest = x.like(builder().srem(x.ir, divisor.ir))
    over = (rest != 0) & ((rest ^ y) < 0)
    quotient = x.like(builder().sdiv(x.ir, divisor.ir)) - over.convert(np.int64)
    return common.select(y == 0, 0, quotient), common.select(over, rest + y, rest)


def _power(x: Value, y: Value) -> Any:
    if x.dtype.kind == "f":
        return common.select(y == 2, x * x, common.select(y == 3, x * x * x, functions.pow(x, y)))
    return functools.reduce(operator.mul, [x] * _constant(y))


def _constant(value: Value) -> int:
    if getattr(value.ir, "constant", 0) < 1:
        raise TypeError("it raises an integer to a power that is no positive constant")
    return int(value.ir.constant)


def _both_ways(operation: Callable[..., Any]) -> tuple[Any, Any]:
    return lambda x, y: _Number(operation(*_alike(x, y))), lambda x, y: _Number(operation(*_alike(y, x)))


class _Number:
    """A `Value` that acts as a number does in Python."""

    __array_ufunc__ = None

    def __init__(self, value: Value) -> None:
        self.value = value

    __add__, __radd__ = _both_ways(lambda x, y: operator.add(*_alike(x, y, 0)[:2]))
    __sub__, __rsub__ = _both_ways(operator.sub)
    __mul__, __rmul__ = _both_ways(operator.mul)
    __truediv__, __rtruediv__ = _both_ways(lambda x, y: _real(x) / _real(y))
    __floordiv__, __rfloordiv__ = _both_ways(lambda x, y: _divmod(x, y)[0])
    __mod__, __rmod__ = _both_ways(lambda x, y: _divmod(x, y)[1])
    __pow__, __rpow__ = _both_ways(_power)
    __and__, __rand__ = _both_ways(operator.and_)
    __or__, __ror__ = _both_ways(operator.or_)
    __xor__, __rxor__ = _both_ways(operator.xor)
    __lshift__, __rlshift__ = _both_ways(operator.lshift)
    __rshift__, __rrshift__ = _both_ways(operator.rshift)
    __lt__, __gt__ = _both_ways(operator.lt)
    __le__, __ge__ = _both_ways(operator.le)
    __eq__, __ne__ = _both_ways(operator.eq)[0], _both_ways(operator.ne)[0]

    def __bool__(self) -> bool:
        return _decide.get()(self.value.convert(bool))

    def __neg__(self) -> "_Number":
        return _Number(-_alike(self, 0)[0])

    def __abs__(self) -> "_Number":
        return _Number(common.abs(self.value).convert(self.value.dtype))

    def __floor__(self) -> "_Number":
        return self._whole(common.floor)

    def __ceil__(self) -> "_Number":
        return -(-self).__floor__()

    def __round__(self) -> "_Number":
        return self._whole(common.rint)

    def _whole(self, rounded: Callable[[Value], Value]) -> "_Number":
        return _Number(rounded(self.value).convert(np.int64)) if self.value.dtype.kind == "f" else self


def _lifted(function: Callable[..., Any], usual: Callable[..., Any]) -> Callable[..., Any]:
    """A function of `Value`s, for calls in which some argument is not known."""

    def call(*arguments: Any) -> Any:
        if not any(isinstance(argument, _Number) for argument in arguments):
            return usual(*arguments)
        result = function(*map(_bare, arguments))
        return tuple(map(_Number, result)) if isinstance(result, tuple) else _Number(result)

    return call


_TYPES = {float: np.float32, int: np.int64, bool: np.bool_}
_FORMS: dict[Any, Callable[..., Any]] = {
    **{usual: form for usual, form in dialect.FUNCTIONS.items() if usual is not pow},
    int: operator.methodcaller("convert", np.int64),
    min: lambda *values: functools.reduce(common.min, _alike(*values)),
    max: lambda *values: functools.reduce(common.max, _alike(*values)),
}


class _Module:
    def __init__(self, module: ModuleType) -> None:
        self._module = module

    def __getattr__(self, name: str) -> Any:
        return _stand_in(getattr(self._module, name))


def _stand_in(found: Any) -> Any:
    """What a name means while the function is traced."""
    if isinstance(found, ModuleType):
        return _Module(found)
    if callable(found) and found in _FORMS:
        return _lifted(_FORMS[found], found)
    if isinstance(found, FunctionType) and str(found.__module__).startswith("rocal_py."):
        return _lifted(found, found)
    if dialect.is_helper(found):
        return lambda *arguments, **keywords: _rebound(found)(*arguments, **keywords)
    return found


def _rebound(function: Any) -> Any:
    known = vars(builtins) | function.__globals__
    names = known | {name: _stand_in(known[name]) for name in _names(function.__code__) if name in known}
    cells = tuple(CellType(_stand_in(cell.cell_contents)) for cell in function.__closure__ or ())
    rebound = FunctionType(function.__code__, names, None, function.__defaults__, cells)
    rebound.__kwdefaults__ = function.__kwdefaults__
    return rebound


def _names(code: Any) -> set[str]:
    return set(code.co_names).union(
        *(_names(inner) for inner in code.co_consts if hasattr(inner, "co_names"))
    )
