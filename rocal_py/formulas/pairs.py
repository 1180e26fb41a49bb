"""Formulas that combine a value with the same pixel and channel of another image: `(own, other, params)`."""

from collections.abc import Callable
from typing import Any

import numpy as np

from rocal_py.builtins.common import abs, clamp, select
from rocal_py.builtins.compiler import inline

PairFormula = Callable[[Any, Any, Any], Any]


@inline
def product(own: Any, other: Any, params: Any) -> Any:
    """Multiplies the two. It takes no params."""
    return own * other


@inline
def differs(own: Any, other: Any, params: Any) -> Any:
    """Returns 1 where the two differ by more than the param, and else 0."""
    return select(abs(own - other) > params[0], np.float32(1), np.float32(0))


@inline
def sharpening(own: Any, other: Any, params: Any) -> Any:
    """Returns the change that moves a value away from the other, as far as black and white allow.

    Params:
        0: The change, as a share of their difference.
        1: The level of white.
    """
    return clamp((own - other) * params[0], -own, params[1] - own)
