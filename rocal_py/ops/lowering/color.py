"""Pointwise changes of value, and of the type that holds it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import GraphError
from rocal_py.kernels.cpu import color
from rocal_py.kernels.cpu.pointwise import PixelMaths, pointwise
from rocal_py.kernels.cpu.transfer import round_to_half
from rocal_py.kernels.format import Format
from rocal_py.kernels.plan import PerSample, Steps, stack
from rocal_py.kernels.primitive import Primitive
from rocal_py.kernels.step import EVERYWHERE, REDUCE
from rocal_py.ops.image import Image
from rocal_py.parameters.stream import Stream
from rocal_py.types import DType


def color_channels(image: Image) -> int:
    """How many channels a colour op changes: 1 or 3. It leaves a fourth, alpha, alone."""
    if image.format.peak is None:
        raise GraphError(
            "a colour op needs pixels, but its input is normalised; move it before the normalising"
        )
    if image.format.channels not in (1, 3, 4):
        raise GraphError(f"a colour op takes grey, RGB or RGBA, not {image.format.channels} channels")
    return min(image.format.channels, 3)


def per_pixel(image: Image, maths: PixelMaths, *terms: PerSample, exact: bool = False) -> Image:
    """Runs `maths` on the colour channels. If its results are `exact`, they need no rounding or clamping."""
    color_channels(image)
    return image.pointwise(pointwise(maths), coefficients=stack(*terms), exact=exact)


def noise_key(random: Stream) -> tuple[PerSample, PerSample]:
    """The two terms that `kernels.noise.uniforms` starts from. float32 holds 24 bits of each."""
    first, second = np.floor(random.child("key").uniforms(2).T * 2**24)
    return first, second


def scale_channels(
    image: Image, gains: Sequence[PerSample], offsets: Sequence[PerSample], format: Format | None = None
) -> Image:
    """`gain * x + offset`, with a pair for every channel, in the image's own units."""
    terms = stack(*(term for pair in zip(gains, offsets, strict=True) for term in pair))
    return image.pointwise(color.linear, format, coefficients=terms)


def scale_colors(image: Image, gain: PerSample, offset: PerSample) -> Image:
    """`gain * x + offset` on the colour channels, with the offset in 0–255 units."""
    colors = color_channels(image)
    alpha = image.format.channels - colors
    offset = offset * image.format.unit
    return scale_channels(image, [gain] * colors + [1] * alpha, [offset] * colors + [0] * alpha)


def mix_channels(image: Image, rows: Sequence[Sequence[PerSample]]) -> Image:
    """A row for each channel of the result: a weight for each channel of the image, then an offset."""
    kernel = color.color_matrix(image.format.channels, len(rows))
    terms = stack(*(term for row in rows for term in row))
    return image.pointwise(kernel, replace(image.format, channels=len(rows)), coefficients=terms)


def look_up(image: Image, tables: NDArray[Any]) -> Image:
    """Maps the colour channels of a uint8 image through 256 whole values: one table, or one a sample."""
    terms = np.insert(tables, 0, color_channels(image), axis=-1)
    return image.pointwise(color.lookup, coefficients=terms, exact=True)


def reduce(image: Image, kernel: Primitive, count: int, **step: Any) -> Steps:
    """`count` float32 numbers for each channel, which a later step reads as its `other`."""
    format = Format(image.format.channels, "float32", peak=None)
    reach: dict[str, Any] = {"margin_x": EVERYWHERE, "margin_y": EVERYWHERE}
    return image.plan.add(
        REDUCE, format, kernel=kernel, input=image.steps, height=1, width=count, **reach, **step
    )


def cast(image: Image, dtype: DType) -> Image:
    """Floats keep the values. An integer type has its own white, and values are scaled to it."""
    old, name = image.format, dtype.name.lower()
    if name == old.dtype:
        return image
    new = replace(old, dtype=name)
    if dtype is DType.FLOAT16:
        if old.peak is not None and old.peak > np.finfo(np.float16).max:
            raise GraphError("float16 cannot hold 16-bit pixels; normalise them first")
        return image.pointwise(round_to_half, new, exact=True)
    if dtype is DType.FLOAT32:
        return image.pointwise(None, new, exact=True)
    if old.peak is None:
        if dtype is not DType.INT16:
            raise GraphError(f"{name} cannot hold normalised values, which may be negative; use a float type")
        return image.pointwise(None, new)
    peak = 65535 if dtype is DType.UINT16 else 255
    return scale_channels(
        image, [peak / old.peak] * old.channels, [0] * old.channels, replace(new, peak=peak)
    )
