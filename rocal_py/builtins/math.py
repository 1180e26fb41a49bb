"""Floating-point functions, for float32 and float64."""

from typing import Any

import numpy as np

from rocal_py.builtins.common import mad, rint, select
from rocal_py.builtins.declare import FLOATS, elementwise
from rocal_py.builtins.libm import libm
from rocal_py.builtins.value import Value


@elementwise(FLOATS, np.exp)
def exp(x: Value) -> Value:
    return libm("exp", x)


@elementwise(FLOATS, np.sqrt)
def sqrt(x: Value) -> Value:
    return x.intrinsic("sqrt")


@elementwise(FLOATS)
def sinpi(x: Value) -> Any:
    turns = rint(x)
    sine = libm("sin", (x - turns) * np.pi)
    return select(rint(turns * 0.5) * 2 == turns, sine, -sine)


@elementwise(FLOATS)
def i0(x: Value) -> Any:
    total = x * 0 + 1
    for k in range(60, 0, -1):
        total = mad(total, x * x * (0.25 / k**2), 1.0)
    return total


@elementwise(FLOATS)
def j1(x: Value) -> Value:
    return libm("j1", x)
