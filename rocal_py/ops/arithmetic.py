"""Ops for arithmetic on images, masks, audio and tables. In Python, write `+`, `-`, `*` and `/`.

Each takes two inputs, or one input and a `value`: a number, or one for each channel. `reverse` puts the
`value` on the left. Images give float32 in their stored units, neither rounded nor clamped, and one of one
channel goes with each channel of another. Tables broadcast as in NumPy, sample by sample. Two signals
of audio must have one length.
"""

from typing import Annotated, Any

from rocal_py.arguments import Float, ScalarOrList
from rocal_py.errors import GraphError
from rocal_py.lowering.arithmetic import Numbers, calculate
from rocal_py.lowering.chunk import Column
from rocal_py.lowering.image import Image
from rocal_py.ops.declare import op
from rocal_py.parameters.arithmetic import Operator

Data = Image | Column
Values = Annotated[tuple[Float, ...], ScalarOrList]


@op(follows_inputs=True)
def add(first: Data, *second: Data, value: Values | None = None) -> Data:
    """Adds a second input, or `value`, to the first."""
    return _calculate("add", first, second, value)


@op(follows_inputs=True)
def subtract(first: Data, *second: Data, value: Values | None = None, reverse: bool = False) -> Data:
    """Subtracts a second input, or `value`, from the first. `reverse` subtracts the first from that."""
    return _calculate("subtract", first, second, value, reverse)


@op(follows_inputs=True)
def multiply(first: Data, *second: Data, value: Values | None = None) -> Data:
    """Multiplies the first input by a second, or by `value`."""
    return _calculate("multiply", first, second, value)


@op(follows_inputs=True)
def divide(first: Data, *second: Data, value: Values | None = None, reverse: bool = False) -> Data:
    """Divides the first input by a second, or by `value`. With `reverse` it divides that by the first.

    Pixels that are divided by their white, as in `x / 255`, stay pixels, which every colour op takes.
    """
    return _calculate("divide", first, second, value, reverse)


def _calculate(
    operator: Operator, first: Data, others: tuple[Data, ...], value: Numbers | None, reverse: bool = False
) -> Data:
    return calculate(operator, *operands_of(first, others, value, reverse))


def operands_of(
    first: Any, others: tuple[Any, ...], value: Numbers | None, reverse: bool = False
) -> tuple[Any, Any]:
    """Returns the left and the right operand of a call."""
    if len(others) + bool(value) != 1:
        raise GraphError("it takes two inputs, or one input and a `value`")
    second = value or others[0]
    return (second, first) if reverse else (first, second)
