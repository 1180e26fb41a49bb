"""Calls the C library's maths functions from kernels, by symbol so that the kernels stay cacheable."""

import sys

import numpy as np

from rocal_py.builtins.value import Value, call_function, join

_BESSEL = ("j0", "j1", "y0", "y1")


def libm(name: str, *arguments: Value) -> Value:
    """Calls the C function `name` in float64, and rounds the result to the first argument's type.

    That leaves a float32 within one unit in the last place. A vector goes lane by lane.
    """
    first = arguments[0]
    if first.lanes:
        return join([libm(name, *(x[lane] for x in arguments)) for lane in range(first.lanes)])
    symbol = f"_{name}" if sys.platform == "win32" and name in _BESSEL else name
    doubles = [x.convert(np.float64).ir for x in arguments]
    return Value(call_function(symbol, doubles[0].type, *doubles), np.float64).convert(first.dtype)
