"""Built-ins that change a value's type: saturating conversion, and reinterpretation of bits."""

from typing import Any

import numpy as np

from rocal_py.builtins.arrays import run_compiled
from rocal_py.builtins.common import clamp, select
from rocal_py.builtins.declare import NUMBERS, llvm_builtin, with_python_impl
from rocal_py.builtins.value import Operand, Value, as_value


def _convert_arrays(x: Any, dtype: Any) -> Any:
    source = np.asarray(x)
    target = np.dtype(dtype)
    if source.dtype == np.float16:
        source = source.astype(np.float32)
    _check_numbers(source.dtype, target)
    return run_compiled(_convert_like, source, np.zeros((), target))[()]


@with_python_impl(_convert_arrays)
def convert_sat(x: Operand, dtype: np.dtype[Any]) -> Any:
    """Returns `x` converted to `dtype`, and clamped to the range of `dtype` if that is an integer type.

    On the way to an integer, floats round towards zero and NaN gives 0.

    Args:
        x: Integers or floats.
        dtype: A NumPy integer type, `np.float32` or `np.float64`.

    Example:
        >>> import numpy as np
        >>> from rocal_py.builtins import convert_sat
        >>> convert_sat(np.float32([-5, 99.9, 300, np.nan]), np.uint8).tolist()
        [0, 99, 255, 0]
    """
    x = as_value(x)
    dtype = np.dtype(dtype)
    _check_numbers(x.dtype, dtype)
    if dtype.kind == "f":
        return x.convert(dtype)
    low, high = np.iinfo(dtype.name).min, np.iinfo(dtype.name).max
    if x.dtype.kind != "f":
        source_limits = np.iinfo(x.dtype.name)
        return clamp(x, max(low, source_limits.min), min(high, source_limits.max)).convert(dtype)
    # The float type may be too coarse to hold `high`, so clamp to the largest float that is not above it.
    lost_bits = max(high.bit_length() - np.finfo(x.dtype.name).nmant - 1, 0)
    highest_float = high >> lost_bits << lost_bits
    result = clamp(x, low, highest_float).convert(dtype)
    if lost_bits:
        result = select(x > highest_float, high, result)
    return select(x != x, 0, result) if low else result


@llvm_builtin
def _convert_like(x: Value, example: Value) -> Any:
    """`convert_sat` with the dtype given by an example value, because a compiled loop takes only numbers."""
    return convert_sat(x, example.dtype)


def _check_numbers(source: np.dtype[Any], target: np.dtype[Any]) -> None:
    if source.name not in NUMBERS or target.name not in NUMBERS:
        raise TypeError(f"convert_sat converts between {', '.join(NUMBERS)}, not {source} to {target}")


def _bitcast_arrays(x: Any, dtype: Any) -> Any:
    source = np.asarray(x)
    _check_sizes(source.dtype, np.dtype(dtype))
    return np.asarray(source, source.dtype.newbyteorder("=")).view(dtype)[()]


@with_python_impl(_bitcast_arrays)
def bitcast(x: Operand, dtype: np.dtype[Any]) -> Value:
    """Returns the bits of `x` as `dtype`, a number type of the same size. An array gives a view."""
    x = as_value(x)
    dtype = np.dtype(dtype)
    _check_sizes(x.dtype, dtype)
    return x.view(dtype)


def _check_sizes(source: np.dtype[Any], target: np.dtype[Any]) -> None:
    if source.itemsize != target.itemsize or source.kind not in "iuf" or target.kind not in "iuf":
        raise TypeError(f"bitcast needs two number types of one size, not {source} and {target}")
