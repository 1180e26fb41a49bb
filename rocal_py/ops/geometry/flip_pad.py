"""Ops that move whole pixels and interpolate none: flips, padding, quarter turns and transposing."""

from dataclasses import replace
from typing import Annotated, Literal

import numpy as np

from rocal_py.arguments import Fill, Flag, Fraction, Int, Random, Size, Within
from rocal_py.errors import GraphError
from rocal_py.lowering.annotations.attach import before_padding
from rocal_py.lowering.borders import Border
from rocal_py.lowering.geometry import BLACK, crop_or_pad, flip_axes, swap_axes
from rocal_py.lowering.image import Image
from rocal_py.lowering.size_limit import size_limit
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample
from rocal_py.types import Layout

Margin = Annotated[Int, Within(0, 2**16)]


@op(needs_argument=True)
def flip(
    image: Image,
    *,
    horizontal: Annotated[Flag, Random(0, 1)] = 0,
    vertical: Annotated[Flag, Random(0, 1)] = 0,
) -> Image:
    """Mirrors the image: left to right if `horizontal` is 1, and top to bottom if `vertical` is 1.

    Each takes 0, 1, a coin, or None for a fair coin of its own.
    """
    return flip_axes(image, horizontal, vertical)


@op(needs_argument=True)
def pad(
    image: Image,
    *,
    random: Stream,
    padding: Margin = 0,
    left: Margin = 0,
    top: Margin = 0,
    right: Margin = 0,
    bottom: Margin = 0,
    size: Size | None = None,
    multiple_of: Size = (1, 1),
    pos_x: Fraction = 0.0,
    pos_y: Fraction = 0.0,
    position: Literal["random"] | None = None,
    fill_value: Fill = BLACK,
    border: Border = "constant",
) -> Image:
    """Adds a border around the image: of `fill_value`, or with another `border` made of the image itself.

    The border is `padding` pixels on every side, and `left`, `top`, `right` and `bottom` more on those sides.
    The result then grows to at least `size`, and to a `multiple_of` pixels. `pos_x` and `pos_y` say where in
    that further room the image goes, from 0 at the left or top to 1 at the right or bottom, unless
    `position` is `random`.
    """

    def along_axis(
        axis: int, side: PerSample, before: PerSample, after: PerSample, alignment: PerSample
    ) -> Size:
        """Returns where the result starts along one axis of the image, and its length."""
        padded = side + before + after + 2 * padding
        least = np.maximum(padded, wanted[axis])
        if (limit := size_limit(image, axis)) is not None:
            largest = limit + before + after + 2 * padding
            if not np.ndim(largest - wanted[axis]) and largest <= wanted[axis]:
                least = wanted[axis]  # one number, so that the results stack
        length = -(-least // multiple_of[axis]) * multiple_of[axis]
        room = length - padded
        offset = random.child(axis).uniform() * (room + 1) if position else alignment * room
        return -(padding + before + np.floor(offset)), length

    wanted = size or (1, 1)
    y, height = along_axis(0, image.height, top, bottom, pos_y)
    x, width = along_axis(1, image.width, left, right, pos_x)
    min_size = image.known_min_size
    if not any(map(np.ndim, wanted)):
        min_size = max(min_size[0], wanted[0]), max(min_size[1], wanted[1])
    return crop_or_pad(before_padding(image), x, y, height, width, fill_value, min_size, border)


@op
def rotate90(image: Image, *, turns: Annotated[Int, Random(0, 3)] = 0) -> Image:
    """Rotates the image anticlockwise by `turns` quarter turns. An odd number swaps width and height."""
    turns = turns % 4
    swapped = swap_axes(image, as_view=False).where(turns % 2 == 1, image)
    return flip_axes(swapped, turns // 2, (turns == 1) | (turns == 2))


@op
def transpose(image: Image, *, perm: tuple[int, int, int]) -> Image:
    """Reorders a sample's axes, as `numpy.transpose` does.

    `perm` lists the axes 0, 1 and 2 in their new order, without that of the batch. It is an error unless the
    channels end up first or last.
    """
    axes = "chw" if image.format.layout is Layout.NCHW else "hwc"
    if sorted(perm) != [0, 1, 2]:
        raise GraphError(f"`perm` lists the axes 0, 1 and 2, without that of the batch, not {list(perm)}")
    order = "".join(axes[axis] for axis in perm)
    if order[1] == "c":
        raise GraphError(f"{list(perm)} would put the channels of {axes.upper()} between height and width")
    layout = Layout.NCHW if order[0] == "c" else Layout.NHWC
    image = replace(image, format=replace(image.format, layout=layout))
    return swap_axes(image, as_view=False) if "wh" in order else image
