"""How kernels read a row of `linking.ROW`, and the pixels that it describes.

A row is a pointer to int32 words. A tile is four blocks of float32, r, g, b and a, whatever its channels
mean; those that an image lacks hold anything.
"""

from typing import Any, TypeAlias

import triton
import triton.language as tl

from rocal_py.kernels.gpu.linking import ROW
from rocal_py.plan.format import ELEMENTS

_TYPES = tl.constexpr(tuple(getattr(tl, name) for name in ELEMENTS))
_TYPE_COUNT = tl.constexpr(len(ELEMENTS))

Block: TypeAlias = tl.tensor
Constant: TypeAlias = tl.constexpr
Pixels: TypeAlias = tl.tuple


def _word(field: str) -> tl.constexpr:
    fields: Any = ROW.fields
    return tl.constexpr(fields[field][1] // 4)


WORDS = tl.constexpr(ROW.itemsize // 4)
ADDRESS, INPUT, OTHER, NEXT = _word("address"), _word("input"), _word("other"), _word("next")
PARAMS, MEASURED, SCRATCH = _word("params"), _word("measured"), _word("scratch")
XX, X0, YY, Y0 = _word("xx"), _word("x0"), _word("yy"), _word("y0")
STRIDE_C, STRIDE_X, STRIDE_Y = _word("stride_c"), _word("stride_x"), _word("stride_y")
ELEMENT, CHANNELS, WIDTH, HEIGHT = _word("element"), _word("channels"), _word("width"), _word("height")
LEFT, TOP, COLUMNS, ROWS = _word("left"), _word("top"), _word("columns"), _word("rows")
CHANGE, FLIPS_X, FLIPS_Y, LAST = _word("change"), _word("flips_x"), _word("flips_y"), _word("last")
ROUNDS, LOWEST, HIGHEST, PAD = _word("rounds"), _word("lowest"), _word("highest"), _word("pad")


@triton.jit
def read(field: Block, kind: Constant) -> Block:
    return tl.load(field.to(tl.pointer_type(kind)))


@triton.jit
def follow(field: Block, kind: Constant) -> Block:
    """An address, as a pointer."""
    return tl.load(field.to(tl.pointer_type(tl.int64))).to(tl.pointer_type(kind))


@triton.jit
def pad_of(step: Block) -> Pixels:
    pad = (step + PAD).to(tl.pointer_type(tl.float32))
    return tl.load(pad), tl.load(pad + 1), tl.load(pad + 2), tl.load(pad + 3)


@triton.jit
def offset_of(image: Block, x: Block, y: Block) -> Block:
    """Of a pixel in memory. For one outside the window it is that of the nearest, so it is safe to read."""
    column = tl.minimum(tl.maximum(x - tl.load(image + LEFT), 0), tl.load(image + COLUMNS) - 1)
    row = tl.minimum(tl.maximum(y - tl.load(image + TOP), 0), tl.load(image + ROWS) - 1)
    return row * tl.load(image + STRIDE_Y) + column * tl.load(image + STRIDE_X)


@triton.jit
def holds(image: Block, x: Block, y: Block) -> Block:
    column, row = x - tl.load(image + LEFT), y - tl.load(image + TOP)
    return (column >= 0) & (column < tl.load(image + COLUMNS)) & (row >= 0) & (row < tl.load(image + ROWS))


@triton.jit
def fetch(pixels: Block, stride_c: Block, channels: Constant) -> Pixels:
    r = tl.load(pixels).to(tl.float32)
    g, b, a = r, r, r
    if channels > 1:
        g = tl.load(pixels + stride_c).to(tl.float32)
    if channels > 2:
        b = tl.load(pixels + 2 * stride_c).to(tl.float32)
    if channels > 3:
        a = tl.load(pixels + 3 * stride_c).to(tl.float32)
    return r, g, b, a


@triton.jit
def fetch_any(image: Block, x: Block, y: Block) -> Pixels:
    """For an image whose element and channels are not known when the kernel is compiled."""
    at, element = offset_of(image, x, y), tl.load(image + ELEMENT)
    zero = tl.full(x.shape, 0, tl.float32)
    r, g, b, a = zero, zero, zero, zero
    for code in tl.static_range(_TYPE_COUNT):
        if element == code:
            r, g, b, a = _fetch_as(image, at, _TYPES[code])
    return r, g, b, a


@triton.jit
def _fetch_as(image: Block, at: Block, element: Constant) -> Pixels:
    pixels, plane_stride, last = (
        follow(image + ADDRESS, element) + at,
        tl.load(image + STRIDE_C),
        tl.load(image + CHANNELS) - 1,
    )
    return (
        tl.load(pixels).to(tl.float32),
        tl.load(pixels + tl.minimum(last, 1) * plane_stride).to(tl.float32),
        tl.load(pixels + tl.minimum(last, 2) * plane_stride).to(tl.float32),
        tl.load(pixels + last * plane_stride).to(tl.float32),
    )


@triton.jit
def store(image: Block, at: Block, wanted: Block, pixels: Pixels, most: Constant) -> None:
    """The values already fit the element. No image has more than `most` channels."""
    element = tl.load(image + ELEMENT)
    for code in tl.static_range(_TYPE_COUNT):
        if element == code:
            _store_as(image, at, wanted, pixels, most, _TYPES[code])


@triton.jit
def _store_as(
    image: Block,
    at: Block,
    wanted: Block,
    pixels: Pixels,
    most: Constant,
    element: Constant,
) -> None:
    target, plane_stride, channels = (
        follow(image + ADDRESS, element) + at,
        tl.load(image + STRIDE_C),
        tl.load(image + CHANNELS),
    )
    for channel in tl.static_range(most):
        tl.store(target + channel * plane_stride, pixels[channel].to(element), wanted & (channel < channels))
