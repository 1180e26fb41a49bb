"""Triton helpers that read a step's row (see `linking.ROW`), and load and store the pixels that it describes.

A row is passed as a pointer to int32 words, so `step + WIDTH` points to its width. An argument named `image`
is the row of the step that made that image. A tile is four blocks of float32, called r, g, b and a whatever
the channels mean. The blocks of channels that an image lacks may hold anything.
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


def _offset(field: str) -> tl.constexpr:
    """Returns a field's offset in a row, in int32 words."""
    fields: Any = ROW.fields
    return tl.constexpr(fields[field][1] // 4)


WORDS = tl.constexpr(ROW.itemsize // 4)
"""The length of a row."""

ADDRESS = _offset("address")
INPUT = _offset("input")
OTHER = _offset("other")
NEXT = _offset("next")
PARAMS = _offset("params")
MEASURED = _offset("measured")
SCRATCH = _offset("scratch")
XX, X0, YY, Y0 = _offset("xx"), _offset("x0"), _offset("yy"), _offset("y0")
STRIDE_C, STRIDE_X, STRIDE_Y = _offset("stride_c"), _offset("stride_x"), _offset("stride_y")
ELEMENT = _offset("element")
CHANNELS = _offset("channels")
WIDTH, HEIGHT = _offset("width"), _offset("height")
LEFT, TOP, COLUMNS, ROWS = _offset("left"), _offset("top"), _offset("columns"), _offset("rows")
POINTWISE_CASE = _offset("pointwise_case")
FLIPS_X, FLIPS_Y = _offset("flips_x"), _offset("flips_y")
LAST = _offset("last")
ROUNDS = _offset("rounds")
LOWEST, HIGHEST = _offset("lowest"), _offset("highest")
PAD = _offset("pad")


@triton.jit
def read(field: Block, dtype: Constant) -> Block:
    """Returns the value of a field that is not an int32."""
    return tl.load(field.to(tl.pointer_type(dtype)))


@triton.jit
def pointer_at(field: Block, dtype: Constant) -> Block:
    """Returns the address that a field holds, as a pointer to `dtype`."""
    return tl.load(field.to(tl.pointer_type(tl.int64))).to(tl.pointer_type(dtype))


@triton.jit
def pad_of(step: Block) -> Pixels:
    """Returns the step's pad value, as a scalar for each channel."""
    pad = (step + PAD).to(tl.pointer_type(tl.float32))
    return tl.load(pad), tl.load(pad + 1), tl.load(pad + 2), tl.load(pad + 3)


@triton.jit
def offset_of(image: Block, x: Block, y: Block) -> Block:
    """Returns a pixel's offset from the image's address, in elements.

    A pixel outside the window gets the offset of the nearest pixel inside, so the result is always safe to
    read.
    """
    column = tl.minimum(tl.maximum(x - tl.load(image + LEFT), 0), tl.load(image + COLUMNS) - 1)
    row = tl.minimum(tl.maximum(y - tl.load(image + TOP), 0), tl.load(image + ROWS) - 1)
    return row * tl.load(image + STRIDE_Y) + column * tl.load(image + STRIDE_X)


@triton.jit
def in_window(image: Block, x: Block, y: Block) -> Block:
    """Whether each pixel lies in the window of the image that is in memory."""
    column, row = x - tl.load(image + LEFT), y - tl.load(image + TOP)
    return (column >= 0) & (column < tl.load(image + COLUMNS)) & (row >= 0) & (row < tl.load(image + ROWS))


@triton.jit
def load_pixels(pixels: Block, stride_c: Block, channels: Constant) -> Pixels:
    """Loads a tile, given the addresses of the pixels' first channel."""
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
def load_pixels_any(image: Block, x: Block, y: Block, types: Constant) -> Pixels:
    """Loads a tile from an image with any channels, and any of the `types`. See `kernel.STORED_TYPES`."""
    offset = offset_of(image, x, y)
    element = tl.load(image + ELEMENT)
    zero = tl.full(x.shape, 0, tl.float32)
    r, g, b, a = zero, zero, zero, zero
    for code in tl.static_range(_TYPE_COUNT):
        if (types >> code) & 1:  # noqa: SIM102 - this one is decided at compile time
            if element == code:
                r, g, b, a = _load_as(image, offset, _TYPES[code])
    return r, g, b, a


@triton.jit
def _load_as(image: Block, offset: Block, element: Constant) -> Pixels:
    pixels = pointer_at(image + ADDRESS, element) + offset
    stride_c = tl.load(image + STRIDE_C)
    last = tl.load(image + CHANNELS) - 1
    return (
        tl.load(pixels).to(tl.float32),
        tl.load(pixels + tl.minimum(last, 1) * stride_c).to(tl.float32),
        tl.load(pixels + tl.minimum(last, 2) * stride_c).to(tl.float32),
        tl.load(pixels + last * stride_c).to(tl.float32),
    )


@triton.jit
def store_pixels_any(
    image: Block, offset: Block, mask: Block, pixels: Pixels, max_channels: Constant, types: Constant
) -> None:
    """Stores a tile to an image whose element type and channels are not known at compile time.

    Args:
        image: The row of the step that is stored.
        offset: Each pixel's offset from the image's address, in elements.
        mask: Which pixels to store.
        pixels: The tile. Its values must already fit the element type.
        max_channels: The most channels that the image can have.
        types: The element types that it can have. See `kernel.STORED_TYPES`.
    """
    element = tl.load(image + ELEMENT)
    for code in tl.static_range(_TYPE_COUNT):
        if (types >> code) & 1:  # noqa: SIM102 - this one is decided at compile time
            if element == code:
                _store_as(image, offset, mask, pixels, max_channels, _TYPES[code])


@triton.jit
def _store_as(
    image: Block,
    offset: Block,
    mask: Block,
    pixels: Pixels,
    max_channels: Constant,
    element: Constant,
) -> None:
    target = pointer_at(image + ADDRESS, element) + offset
    stride_c = tl.load(image + STRIDE_C)
    channels = tl.load(image + CHANNELS)
    for channel in tl.static_range(max_channels):
        tl.store(target + channel * stride_c, pixels[channel].to(element), mask & (channel < channels))
