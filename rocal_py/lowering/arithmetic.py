"""Lowers `+`, `-`, `*` and `/`. Images and masks get steps; other tables are computed at once."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from rocal_py.errors import GraphError
from rocal_py.formulas import arithmetic as formulas
from rocal_py.lowering.annotations.history import history_of
from rocal_py.lowering.chunk import Column
from rocal_py.lowering.color import scale_channels
from rocal_py.lowering.image import Image
from rocal_py.parameters.arithmetic import OPERATORS, Operator
from rocal_py.plan.format import Format
from rocal_py.plan.plan import PerSample, stack
from rocal_py.primitives import arithmetic, memory

Numbers = tuple[PerSample, ...]
"""One number, or one for each channel of an image or each entry along a table's last axis."""
Value = Image | Column | Numbers

_OPERATIONS = {
    "add": (formulas.ADD, formulas.ADD),
    "subtract": (formulas.SUBTRACT, formulas.SUBTRACT_FROM),
    "multiply": (formulas.MULTIPLY, formulas.MULTIPLY),
    "divide": (formulas.DIVIDE, formulas.DIVIDE_INTO),
}
"""By operator: the operation if the step's input is on the left, and if it is on the right."""


def calculate(operator: Operator, left: Value, right: Value) -> Image | Column:
    """Returns the result of an operator: an image if either operand is one, and else a table.

    Raises:
        GraphError: The operands do not fit each other, one holds no numbers, or the divisor is a plain 0.
    """
    if operator == "divide" and isinstance(right, tuple) and any(np.isscalar(x) and not x for x in right):
        raise GraphError("it divides by 0")
    first, second = _pixels_of(left), _pixels_of(right)
    if first and second:
        result = _on_two_images(operator, first, second)
    elif first:
        result = _with_numbers(operator, first, _numbers_of(right))
    elif second:
        result = _with_numbers(operator, second, _numbers_of(left), reverse=True)
    else:
        return _on_tables(operator, left, right)
    if images := [operand for operand in (left, right) if isinstance(operand, Image)]:
        format = replace(result.format, layout=images[0].format.layout)
        return replace(result, format=format, annotations=images[0].annotations)
    if _keeps_integers(operator, left, right):
        result = result.then(memory.convert, replace(result.format, dtype="int64"), exact=True)
    return Column(result)


def _pixels_of(value: Value) -> Image | None:
    """Returns an image itself, or the image that holds a mask; None for any other value."""
    pixels = value.rows if isinstance(value, Column) else value
    return pixels if isinstance(pixels, Image) else None


def _numbers_of(value: Any) -> Numbers:
    """Returns the numbers that an image is combined with. A table must have one row of them a sample."""
    if isinstance(value, tuple):
        return value
    rows = value.rows
    if not len(rows):  # a graph is being checked, and a mask may stand as an empty list
        return (np.zeros(0),)
    if not isinstance(rows, np.ndarray) or rows.ndim > 2 or rows.dtype.kind not in "biuf":
        raise GraphError("with an image, a table must hold one number for each sample, or for each channel")
    return (*np.atleast_2d(rows.T).astype(np.float32),)


def _float_format(old: Format, max_value: float | None = None) -> Format:
    """Returns the format of a result, which is float32. By default its values have no bounds."""
    return replace(old, dtype="float32", max_value=max_value, mean=(0.0,), std=(1.0,))


def _with_numbers(operator: Operator, image: Image, numbers: Numbers, reverse: bool = False) -> Image:
    """Returns `image operator numbers`, or with `reverse`, `numbers operator image`."""
    channels = image.format.channels
    if len(numbers) not in (1, channels):
        raise GraphError(
            f"{len(numbers)} numbers do not fit {channels} channel(s); give one, or one for each"
        )
    numbers *= channels // len(numbers)
    if operator in ("add", "subtract"):
        gain = -1 if operator == "subtract" and reverse else 1
        offsets = [-number for number in numbers] if operator == "subtract" and not reverse else numbers
        return scale_channels(image, [gain] * channels, offsets, _float_format(image.format))
    if operator == "divide" and reverse:
        image = image.then(arithmetic.reciprocal, _float_format(image.format))
    elif operator == "divide":
        with np.errstate(divide="ignore"):
            numbers = (*(1 / number for number in numbers),)
    format = _float_format(image.format, _scaled_white(image.format, numbers))
    return scale_channels(image, numbers, [0] * channels, format)


def _scaled_white(old: Format, gains: Numbers) -> float | None:
    """Returns 1, 255 or 65535 if the gains take white there, so that the values are still pixels."""
    if old.max_value is None or not all(map(np.isscalar, gains)) or len(set(gains)) > 1:
        return None
    scaled = old.max_value * gains[0]
    return next((white for white in (1, 255, 65535) if math.isclose(scaled, white)), None)


def _on_two_images(operator: Operator, left: Image, right: Image) -> Image:
    """Returns `left operator right`. An image of one channel goes with each channel of the other."""
    reverse = left.format.channels < right.format.channels
    own, other = (right, left) if reverse else (left, right)
    if other.format.channels > 1:
        if other.format.channels != own.format.channels:
            raise GraphError(f"it cannot combine {left.format} with {right.format}")
        if other.format.bgr != own.format.bgr:
            raise GraphError("one image is RGB and the other BGR; decode both with one `output_type`")
    if np.any(left.height != right.height) or np.any(left.width != right.width):
        raise GraphError("the two images differ in size; resize or crop them to one size first")
    if len({history_of(left), history_of(right)} - {None}) > 1:
        raise GraphError("the two images were moved differently, so no boxes or masks would fit the result")
    params = stack(_OPERATIONS[operator][reverse])
    return own.then(arithmetic.combine, _float_format(own.format), params=params, other=other.steps)


def _keeps_integers(operator: Operator, *operands: Value) -> bool:
    """Whether a table's result is int64, as `labels - 1` must be. A drawn number counts as a float."""

    def is_whole(value: Any) -> bool:
        if isinstance(value, tuple):
            return all(not isinstance(x, np.ndarray) and x == int(x) for x in value)
        if isinstance(rows := value.rows, Image):
            return rows.format.integer
        return all(
            np.asarray(row).dtype.kind in "biu" for row in (rows if isinstance(rows, list) else [rows])
        )

    return operator != "divide" and all(map(is_whole, operands))


def _on_tables(operator: Operator, left: Any, right: Any) -> Column:
    """Combines each sample's rows as NumPy would. The result is a list if either table is one."""
    tables = [operand.rows for operand in (left, right) if isinstance(operand, Column)]
    count = len(tables[0])
    dtype = np.int64 if _keeps_integers(operator, left, right) else np.float32

    def rows_of(operand: Any) -> Any:
        if isinstance(operand, Column):
            return operand.rows
        columns = np.stack([np.broadcast_to(number, count) for number in operand], axis=1)
        return columns if len(operand) > 1 else columns[:, 0]

    def apply(first: Any, second: Any, leading_axes: int) -> Any:
        try:
            a, b = np.asarray(first).astype(dtype), np.asarray(second).astype(dtype)
        except (TypeError, ValueError):
            raise GraphError("it takes numbers, but one of its inputs holds something else") from None
        axes = max(a.ndim, b.ndim)
        a, b = (np.expand_dims(x, (*range(leading_axes, leading_axes + axes - x.ndim),)) for x in (a, b))
        try:
            with np.errstate(all="ignore"):
                return np.asarray(OPERATORS[operator](a, b))
        except ValueError:
            shapes = " and ".join(str(np.shape(x)[leading_axes:]) for x in (first, second))
            raise GraphError(f"a sample's values have the shapes {shapes}, which do not broadcast") from None

    first, second = rows_of(left), rows_of(right)
    if any(isinstance(rows, list) for rows in tables):
        return Column([apply(*pair, 0) for pair in zip(first, second, strict=True)])
    return Column(apply(first, second, 1))
