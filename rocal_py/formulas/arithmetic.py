"""Arithmetic on the values of two images."""

from typing import Any

from rocal_py.builtins.common import select
from rocal_py.builtins.compiler import inline

ADD, SUBTRACT, SUBTRACT_FROM, MULTIPLY, DIVIDE, DIVIDE_INTO = range(6)
"""The operations of `combine`. `SUBTRACT_FROM` and `DIVIDE_INTO` have the other value on the left."""


@inline
def combine(own: Any, other: Any, params: Any) -> Any:
    """Applies to two values the operation that the param names."""
    operation = params[0]
    swapped = (operation == SUBTRACT_FROM) | (operation == DIVIDE_INTO)
    left, right = select(swapped, other, own), select(swapped, own, other)
    additive = select(operation == ADD, left + right, left - right)
    return select(operation < MULTIPLY, additive, select(operation == MULTIPLY, left * right, left / right))
