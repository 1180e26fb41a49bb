"""The C library's maths, called by symbol so that kernels stay cacheable. A vector goes lane by lane."""

import sys

import numpy as np

from rocal_py.builtins.value import Value, call_function, join

_BESSEL = ("j0", "j1", "y0", "y1")


def libm(name: str, *arguments: Value) -> Value:
    """Calls the float64 function and rounds, which leaves float32 within one unit in the last place."""
    first = arguments[0]
    if first.lanes:
        return join([libm(name, *(x[lane] for x in arguments)) for lane in range(first.lanes)])
    symbol = f"_{name}" if sys.platform == "win32" and name in _BESSEL else name
    doubles = [x.convert(np.float64).ir for x in arguments]
    return Value(call_function(symbol, doubles[0].type, *doubles), np.float64).convert(first.dtype)
