"""The CPU decoder's last stage: it upsamples the chroma, converts the colours and writes the window."""

from typing import Any, NamedTuple

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.value import Value
from rocal_py.builtins.vector import load, vstore
from rocal_py.builtins.words import dot_pairs, multiply_rounded, pack_halves, zip_halves
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.bitio import wide
from rocal_py.codecs.jpeg.planes import Cut
from rocal_py.codecs.record import GRAY, YCBCR
from rocal_py.formulas.jpeg import to_gray, to_rgb, upsample

PIXELS = 32
"""That are converted at a time."""


class Upsampling(NamedTuple):
    """How the chroma planes are brought to the size of the luma plane."""

    block_side: int
    """Of a decoded chroma block. At a reduced size it can be larger than luma's, which spares upsampling."""
    shift_x: int
    shift_y: int
    """The logarithms of the factors that remain."""
    smooth_x: bool
    smooth_y: bool
    """Whether values are interpolated, and not repeated."""


@inline
def choose_upsampling(record: Record, luma_side: int) -> Upsampling:
    """Returns the upsampling that libjpeg-turbo uses where luma blocks are decoded to this side."""
    factor_x = record.across[0] // max(record.across[1], 1)
    factor_y = record.down[0] // max(record.down[1], 1)
    side = luma_side
    if side < 8 and factor_x == factor_y == 2:
        side, factor_x, factor_y = 2 * side, 1, 1
    smooth_x = luma_side > 1 and factor_x == 2 and record.width * luma_side > 32  # over two values in a row
    smooth_y = luma_side > 1 and factor_y == 2 and (smooth_x or factor_x == 1)
    return Upsampling(side, factor_x >> 1, factor_y >> 1, smooth_x, smooth_y)


@inline
def write_pixels(
    state: Record, record: Record, cut: Cut, chroma: Upsampling, planes: Bytes, args: Record, target: Bytes
) -> None:
    """Writes the window that `args` names as packed RGB or grey, and up to `PIXELS` more after its end.

    The last bytes of `planes` take two rows of upsampled chroma.
    """
    side = state.block_side[0]
    origin_x, origin_y = cut.left * record.across[0] * side, cut.top * record.down[0] * side
    last_x = ((record.width * side - 1 >> 3) - origin_x) >> chroma.shift_x
    last_y = ((record.height * side - 1 >> 3) - origin_y) >> chroma.shift_y
    left, width = args.left - origin_x, args.right - args.left
    row_bytes = state.plane_stride[0] + 2 * PIXELS
    for y in range(args.top - origin_y, args.bottom - origin_y):
        luma = blue = red = state.plane_start[0] + y * state.plane_stride[0] + left
        if record.color_space != GRAY:
            for component in range(1, 3):
                room = len(planes) - component * row_bytes
                blue = red
                red = left + _chroma_row(state, chroma, planes, component, y, last_x, last_y, room)
        to = (y + origin_y - args.top) * args.stride
        rows = planes, luma, blue, red
        if record.color_space == YCBCR and args.channels == 3:
            for x in range(0, width, PIXELS):
                _store_rgb(_load_colors(rows, x), target, to + 3 * x)
        elif args.channels == 3:
            for x in range(0, width, PIXELS):
                _store_rgb(_load_levels(rows, x), target, to + 3 * x)
        else:
            for x in range(0, width, PIXELS):
                colors = _load_colors(rows, x) if record.color_space == YCBCR else _load_levels(rows, x)
                _store_gray(colors, target, to + x)


@inline
def _chroma_row(
    state: Record,
    chroma: Upsampling,
    planes: Bytes,
    component: int,
    y: int,
    last_x: int,
    last_y: int,
    room: int,
) -> Any:
    """Returns where in `planes` a row of the cut's chroma is at full size, after upsampling it to `room`."""
    start, stride = state.plane_start[component], state.plane_stride[component]
    near = far = start + (y >> chroma.shift_y) * stride
    if chroma.smooth_y:  # at the image's edges, the last row and column repeat
        far = start + min(max((y >> 1) + (y & 1) * 2 - 1, 0), last_y) * stride
    if chroma.smooth_x:
        even_bias, odd_bias = (8, 7) if chroma.smooth_y else (4, 8)
        for x in range(0, stride, PIXELS // 2):
            _upsample_across(planes, (near + x, far + x), (even_bias, odd_bias), room + 2 * x)
        for x, odd in ((0, 0), (min(last_x, stride - 1), 1)):
            nearest, above = wide(planes[near + x]), wide(planes[far + x])
            planes[room + 2 * x + odd] = _upsample(
                nearest, nearest, above, above, odd_bias if odd else even_bias
            )
    elif chroma.smooth_y:
        for x in range(0, stride, PIXELS):
            _upsample_down(planes, (near + x, far + x), 4 + 4 * (y & 1), room + x)
    elif chroma.shift_x:
        for x in range(stride << chroma.shift_x):
            planes[np.uint64(room + x)] = planes[np.uint64(near + (x >> chroma.shift_x))]
    else:
        return near
    return room


_upsample = llvm_builtin(upsample)


@llvm_builtin
def _upsample_across(
    planes: Memory, rows: tuple[Value, Value], biases: tuple[Value, Value], to: Value
) -> None:
    """Writes `PIXELS` values, from half as many in a nearer and a farther row."""
    near, far = ([load(PIXELS // 2, planes, row + x).convert(np.uint16) for x in (0, -1, 1)] for row in rows)
    even = upsample(near[0], near[1], far[0], far[1], biases[0])
    odd = upsample(near[0], near[2], far[0], far[2], biases[1])
    vstore((even | odd << 8).reinterpret(np.uint8), planes, to)


@llvm_builtin
def _upsample_down(planes: Memory, rows: tuple[Value, Value], bias: Value, to: Value) -> None:
    """Writes `PIXELS` values, from as many in a nearer and a farther row."""
    near, far = (load(PIXELS, planes, row).convert(np.uint16) for row in rows)
    vstore(upsample(near, near, far, far, bias).convert(np.uint8), planes, to)


@llvm_builtin
def _load_levels(rows: tuple[Any, ...], x: Value) -> tuple[Value, ...]:
    """Returns `PIXELS` bytes of each of three rows. `rows` has the planes, and where each row starts."""
    planes, *starts = rows
    return tuple(load(PIXELS, planes, start + x) for start in starts)


@llvm_builtin
def _load_colors(rows: tuple[Any, ...], x: Value) -> tuple[Value, ...]:
    """Returns the red, green and blue bytes of `PIXELS` pixels, from rows of Y, Cb and Cr."""
    luma, blue, red = map(_widen, _load_levels(rows, x))
    low, high = (to_rgb(luma[half], blue[half], red[half], _weigh_chroma) for half in (0, 1))
    return tuple(pack_halves(*halves, np.uint8) for halves in zip(low, high, strict=True))


def _widen(levels: Value) -> list[Value]:
    """Returns 32 bytes as two vectors of int16, in the order that `pack_halves` undoes."""
    return [half.reinterpret(np.int16) for half in zip_halves(levels, levels * 0)]


def _weigh_chroma(blue: Value, red: Value, blue_weight: int, red_weight: int) -> Value:
    """As `weigh_chroma`, in int16."""
    if not (blue_weight and red_weight):
        return multiply_rounded(blue if blue_weight else red, blue_weight or red_weight)
    low, high = (dot_pairs(pairs, blue_weight, red_weight) + 16384 >> 15 for pairs in zip_halves(blue, red))
    return pack_halves(low, high, np.int16)


@llvm_builtin
def _store_rgb(colors: tuple[Value, Value, Value], target: Memory, to: Value) -> None:
    red, green, blue = colors
    both = range(2 * PIXELS)
    order = [channel * PIXELS + pixel for pixel in range(PIXELS) for channel in range(3)]
    vstore(red.shuffle(both, green).shuffle(order, blue.shuffle(both)), target, to)


@llvm_builtin
def _store_gray(colors: tuple[Value, Value, Value], target: Memory, to: Value) -> None:
    vstore(to_gray(*(color.convert(np.int32) for color in colors)).convert(np.uint8), target, to)
