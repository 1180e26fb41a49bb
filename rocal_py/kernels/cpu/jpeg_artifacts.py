"""What saving as a JPEG and loading does to pixels. Entropy coding loses nothing, so it is left out.

The setup takes the image through libjpeg's steps to planes of Y, Cb and Cr, the last two at half the size.
The kernel turns windows of those back into colours. Both have the coefficients: libjpeg's percentage for
the quantisation tables, and one grey level.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.common import clamp, convert, floor, mad, rint
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.gather import gather
from rocal_py.builtins.memory import call, pointer
from rocal_py.builtins.shuffle import vload_planes, vload_rows, vstore_planes
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.vector import iota, vload, vstore
from rocal_py.formulas.color import LUMA, luma
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import LANES, block_count, fetch, params_of, plane

_STEPS = np.array(  # ITU-T T.81, tables K.1 and K.2, side by side
    [
        [16, 11, 10, 16, 24, 40, 51, 61, 17, 18, 24, 47, 99, 99, 99, 99],
        [12, 12, 14, 19, 26, 58, 60, 55, 18, 21, 26, 66, 99, 99, 99, 99],
        [14, 13, 16, 24, 40, 57, 69, 56, 24, 26, 56, 99, 99, 99, 99, 99],
        [14, 17, 22, 29, 51, 87, 80, 62, 47, 66, 99, 99, 99, 99, 99, 99],
        [18, 22, 37, 56, 68, 109, 103, 77, 99, 99, 99, 99, 99, 99, 99, 99],
        [24, 35, 55, 64, 81, 104, 113, 92, 99, 99, 99, 99, 99, 99, 99, 99],
        [49, 64, 78, 87, 103, 121, 120, 101, 99, 99, 99, 99, 99, 99, 99, 99],
        [72, 92, 95, 98, 112, 100, 103, 99, 99, 99, 99, 99, 99, 99, 99, 99],
    ],
    np.float32,
)
_BASIS = np.sqrt(2 / 8) * np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8)
_BASIS[0] = np.sqrt(1 / 8)
_BASES = np.hstack([_BASIS, _BASIS.T]).astype(np.float32)
_BLUE_RANGE, _RED_RANGE = 2 * (1 - LUMA[2]), 2 * (1 - LUMA[0])

# The work area is rows of 16 floats, so 8×8 matrices lie in pairs. These are where its parts start.
_DCT, _QUANTA, _TEMPORARY, _LUMA, _CHROMA, _WORK = (128 * pairs for pairs in (0, 1, 2, 3, 5, 6))
_BORDER = LANES  # beside each row of chroma


def jpeg_scratch(channels: int, height: Any, width: Any) -> Any:
    """In floats: the work area, a strip of 16 rows, and the planes of bytes."""
    return _WORK + (16 * channels + (height + 16) // 2) * (width + 16 + 2 * _BORDER)


@inline
def _planes(args: Record) -> tuple[Any, Any, Any, int, int]:
    """Y, Cb and Cr, and the strides of luma and chroma."""
    tensor = args.input
    width, height = 16 * block_count(tensor.width, 16), 16 * block_count(tensor.height, 16)
    start = args.scratch + 4 * (_WORK + 16 * tensor.channels * (width + 4))
    stride = width // 2 + 2 * _BORDER
    blue = start + width * height + _BORDER
    red = blue + stride * height // 2
    return pointer(start, np.uint8), pointer(blue, np.uint8), pointer(red, np.uint8), width, stride


@CpuKernel
def compress(args: Record) -> None:
    tensor, params, work = args.input, params_of(args), pointer(args.scratch, np.float32)
    for i in range(0, 128, 16):
        vstore(vload(16, _BASES, i), work, _DCT + i)
        quanta = floor(mad(vload(16, _STEPS, i), params[0], 50.0) / 100)
        vstore(clamp(quanta, 1.0, 255.0), work, _QUANTA + i)
    lumas, blues, reds, width, stride = _planes(args)
    for top in range(0, tensor.height, 16):
        rows = min(16, tensor.height - top)
        strip = fetch(args, tensor, args.scratch + 4 * _WORK, 0, top, tensor.width, rows)
        for left in range(0, tensor.width, 16):
            _separate(work, strip, tensor.channels, left, 1 / params[1])
            for block in range(6):
                _quantize(work, _LUMA + block // 2 * 128 + block % 2 * 8, _QUANTA + 8 * (block >= 4))
            for y in range(16):
                vstore(_sample(vload(16, work, _LUMA + 16 * y)), lumas, (top + y) * width + left)
            for y in range(8):
                to = (top // 2 + y) * stride + left // 2
                vstore(_sample(vload(8, work, _CHROMA + 16 * y)), blues, to)
                vstore(_sample(vload(8, work, _CHROMA + 16 * y + 8)), reds, to)
    for start in range(0, (tensor.height + 1) // 2 * stride, stride):
        last = start + (tensor.width - 1) // 2
        blues[start - 1], blues[last + 1] = blues[start], blues[last]
        reds[start - 1], reds[last + 1] = reds[start], reds[last]


@inline
def _sample(centred: Any) -> Any:
    return convert(clamp(centred + 128.5, 0.0, 255.0), np.uint8)


@inline
def _separate(work: Any, strip: Record, channels: int, left: int, scale: float) -> None:
    """Puts 16×16 pixels in the work area as Y, Cb and Cr, about 0. The last row and column repeat."""
    values, plane_stride = plane(strip, 0), strip.stride_c if channels >= 3 else 0
    width, last = strip.held.width, strip.held.height - 1
    for y in range(16):
        start, count = min(y, last) * width + left, width - left
        r = _pixels(values, start, count) * scale
        g = _pixels(values, start + plane_stride, count) * scale
        b = _pixels(values, start + 2 * plane_stride, count) * scale
        grey = luma(r, g, b)
        vstore(rint(grey) - 128, work, _LUMA + 16 * y)
        vstore(rint((b - grey) * (1 / _BLUE_RANGE)), work, _TEMPORARY + y % 2 * 32)
        vstore(rint((r - grey) * (1 / _RED_RANGE)), work, _TEMPORARY + y % 2 * 32 + 16)
        if y % 2 and y - 1 > last:
            vstore(vload(16, work, _CHROMA + 8 * (y - 3)), work, _CHROMA + 8 * (y - 1))
        elif y % 2:
            upper, lower = vload_planes(2, 16, work, _TEMPORARY), vload_planes(2, 16, work, _TEMPORARY + 32)
            bias = convert((iota(16) & 1) + 1, np.float32)
            total = upper[0] + upper[1] + lower[0] + lower[1] + bias
            vstore(floor(total * 0.25), work, _CHROMA + 8 * (y - 1))


@inline
def _pixels(values: Any, start: int, count: int) -> Any:
    return vload(16, values, start) if count >= 16 else gather(values, clamp(iota(16), 0, count - 1) + start)


@inline
def _quantize(work: Any, block: int, quanta: int) -> None:
    _multiply(work, _DCT, block, _TEMPORARY)
    _multiply(work, _TEMPORARY, _DCT + 8, block)
    for i in range(0, 128, 16):
        quantum = vload(8, work, quanta + i)
        # A hair more than it is, so that halves round away from zero, as libjpeg's do.
        vstore(rint(vload(8, work, block + i) * (1 + 2.0**-16) / quantum) * quantum, work, block + i)
    _multiply(work, _DCT + 8, block, _TEMPORARY)
    _multiply(work, _TEMPORARY, _DCT, block)


@inline
def _multiply(work: Any, left: int, right: int, product: int) -> None:
    rows = vload_rows(8, work, right, 16)
    for row in range(0, 128, 16):
        total = rows[0] * work[left + row]
        for k in range(1, 8):
            total = mad(rows[k], work[left + row + k], total)
        vstore(total, work, product + row)


@CpuKernel
def decompress(args: Record) -> None:
    tile, window, unit = args.output, args.output.held, params_of(args)[1]
    if tile.channels > 3:  # for its alpha
        call(args.input.loader, args)
    lumas, blues, reds, width, stride = _planes(args)
    values, plane_stride = plane(tile, 0), tile.stride_c if tile.channels >= 3 else 0
    row, second = pointer(args.scratch + 4 * _WORK, np.float32), width + 2 * LANES
    for y in range(window.y, window.y + window.height):
        near, far = y // 2 * stride, clamp(y // 2 + y % 2 * 2 - 1, 0, (tile.height - 1) // 2) * stride
        for x in range(window.x // 2, (window.x + window.width + 1) // 2, LANES):
            vstore_planes(_doubled(blues, near + x, far + x), row, 2 * x)
            vstore_planes(_doubled(reds, near + x, far + x), row, second + 2 * x)
        for x in range(window.x, window.x + window.width, LANES):
            grey = convert(vload(LANES, lumas, y * width + x), np.float32)
            blue, red = vload(LANES, row, x) * _BLUE_RANGE, vload(LANES, row, second + x) * _RED_RANGE
            green = mad(blue, -LUMA[2] / LUMA[1], red * (-LUMA[0] / LUMA[1]))
            i = (y - window.y) * window.width + x - window.x
            vstore((grey + blue) * unit, values, i + 2 * plane_stride)
            vstore((grey + green) * unit, values, i + plane_stride)
            vstore((grey + red) * unit, values, i)


@inline
def _doubled(chroma: Any, near: int, far: int) -> tuple[Any, Any]:
    """The even and the odd pixels of a row of chroma at full size, about 0, by the triangle filter."""
    before, after = _between(chroma, near - 1, far - 1), _between(chroma, near + 1, far + 1)
    own = _between(chroma, near, far) * 3 - 16 * 128
    return convert((own + before + 8) >> 4, np.float32), convert((own + after + 7) >> 4, np.float32)


@inline
def _between(chroma: Any, near: int, far: int) -> Any:
    return convert(vload(LANES, chroma, near), np.int32) * 3 + convert(vload(LANES, chroma, far), np.int32)
