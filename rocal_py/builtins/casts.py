"""Conversions that cannot overflow, and reinterpreted bits."""

from typing import Any

import numpy as np

from rocal_py.builtins.arrays import run
from rocal_py.builtins.common import clamp, select
from rocal_py.builtins.declare import NUMBERS, llvm_builtin, with_host
from rocal_py.builtins.value import Operand, Value, as_value


def _convert_arrays(x: Any, dtype: Any) -> Any:
    source, target = np.asarray(x), np.dtype(dtype)
    if source.dtype == np.float16:
        source = source.astype(np.float32)
    _check_numbers(source.dtype, target)
    return run(_convert_like, source, np.zeros((), target))[()]


@with_host(_convert_arrays)
def convert_sat(x: Operand, dtype: np.dtype[Any]) -> Any:
    """The value held to the range of `dtype`. To an integer, floats round towards zero and NaN gives 0."""
    x, dtype = as_value(x), np.dtype(dtype)
    _check_numbers(x.dtype, dtype)
    if dtype.kind == "f":
        return x.convert(dtype)
    low, high = np.iinfo(dtype.name).min, np.iinfo(dtype.name).max
    if x.dtype.kind != "f":
        own = np.iinfo(x.dtype.name)
        return clamp(x, max(low, own.min), min(high, own.max)).convert(dtype)
    unheld = max(high.bit_length() - np.finfo(x.dtype.name).nmant - 1, 0)
    highest_float = high >> unheld << unheld
    result = clamp(x, low, highest_float).convert(dtype)
    if unheld:
        result = select(x > highest_float, high, result)
    return select(x != x, 0, result) if low else result


@llvm_builtin
def _convert_like(x: Value, example: Value) -> Any:
    return convert_sat(x, example.dtype)


def _check_numbers(source: np.dtype[Any], target: np.dtype[Any]) -> None:
    if source.name not in NUMBERS or target.name not in NUMBERS:
        raise TypeError(f"convert_sat converts between {', '.join(NUMBERS)}, not {source} to {target}")


def _bitcast_arrays(x: Any, dtype: Any) -> Any:
    source = np.asarray(x)
    _check_sizes(source.dtype, np.dtype(dtype))
    return np.asarray(source, source.dtype.newbyteorder("=")).view(dtype)[()]


@with_host(_bitcast_arrays)
def bitcast(x: Operand, dtype: np.dtype[Any]) -> Value:
    """The same bits as another type of the same size. An array gives a view."""
    x, dtype = as_value(x), np.dtype(dtype)
    _check_sizes(x.dtype, dtype)
    return x.view(dtype)


def _check_sizes(source: np.dtype[Any], target: np.dtype[Any]) -> None:
    if source.itemsize != target.itemsize or source.kind not in "iuf" or target.kind not in "iuf":
        raise TypeError(f"bitcast needs two number types of one size, not {source} and {target}")
