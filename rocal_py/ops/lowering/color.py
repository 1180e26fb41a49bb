"""Pointwise changes of value, and of the type that holds it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rocal_py.builtins.byte_table import cpu_permutes_bytes
from rocal_py.errors import GraphError
from rocal_py.kernels import color as maths
from rocal_py.kernels.cpu import color
from rocal_py.kernels.cpu.curves import apply_curves
from rocal_py.kernels.cpu.pointwise import PixelMaths, pointwise
from rocal_py.kernels.cpu.transfer import HALVES, rounder
from rocal_py.kernels.format import Format
from rocal_py.kernels.plan import PerSample, stack
from rocal_py.kernels.primitive import Primitive
from rocal_py.kernels.step import NONE, REDUCE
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


def per_pixel(image: Image, function: PixelMaths, *terms: PerSample, exact: bool = False) -> Image:
    """Runs a function on the colour channels. Results that are `exact` need no rounding or clamping."""
    color_channels(image)
    return image.pointwise(pointwise(function), coefficients=stack(*terms), exact=exact)


def per_value(image: Image, kernel: Primitive, format: Format | None = None, **step: Any) -> Image:
    """A pointwise step whose every result depends on nothing but one value and its channel."""
    return image.pointwise(kernel, format, tone_curve=apply_curves.number * cpu_permutes_bytes(), **step)


def tone(image: Image, function: PixelMaths, *terms: PerSample, exact: bool = False) -> Image:
    """`per_pixel`, for a function that maps each colour alone and ignores x and y."""
    color_channels(image)
    return per_value(image, pointwise(function), coefficients=stack(*terms), exact=exact)


def noise_key(random: Stream) -> tuple[PerSample, PerSample]:
    """The two terms that `kernels.noise.uniforms` starts from. float32 holds 24 bits of each."""
    first, second = np.floor(random.child("key").uniforms(2).T * 2**24)
    return first, second


def mix_with_luma(image: Image, weight: PerSample) -> Image:
    """0 gives grey, 1 the image as it is, and more than 1 stronger colours."""
    return per_pixel(image, maths.mix_with_luma, weight, 1 - weight, 0)


def scale_channels(
    image: Image, gains: Sequence[PerSample], offsets: Sequence[PerSample], format: Format | None = None
) -> Image:
    """`gain * x + offset`, with a pair for every channel, in the image's own units."""
    terms = stack(*(term for pair in zip(gains, offsets, strict=True) for term in pair))
    return per_value(image, color.linear, format, coefficients=terms)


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


def luma_channel(image: Image) -> Image:
    """The image as one channel of grey."""
    if color_channels(image) == 1:
        return image
    return mix_channels(image, [(*maths.LUMA, *[0] * (image.format.channels - 2))])


def solarize_from(image: Image, threshold: PerSample) -> Image:
    """Inverts the colours that reach the threshold."""
    unit = image.format.unit
    threshold = (threshold - 1e-4) * unit  # a level that float32 holds a hair low still reaches it
    return tone(image, maths.solarize, threshold, -1, 255 * unit, 0, exact=True)


def keep_bits(image: Image, bits: PerSample) -> Image:
    """Rounds each colour to one of 256 grey levels, and clears all but its highest bits."""
    levels, unit = 2.0 ** (8 - bits), image.format.unit
    return tone(image, maths.posterize, 1 / (levels * unit), 0.5 / levels, levels * unit)


def in_random_order(image: Image, changes: Sequence[Callable[[Image], Image]], random: Stream) -> Image:
    """Applies the changes in an order that each sample draws. Each is pointwise, perhaps after a reduction.

    They are written once, and each sample's rows of the plan are then shuffled and linked anew.
    """
    plan, count = image.plan, len(image.steps)
    first = plan.count
    owners: list[int] = []
    for number, change in enumerate(changes):
        change(image)
        owners += [number] * ((plan.count - first) // max(count, 1) - len(owners))
    if not owners:
        return image
    rows = plan.table[first:].reshape(-1, count)
    order = random.uniforms(len(changes)).T[owners].argsort(axis=0, kind="stable")
    whole = rows.view(f"V{rows.itemsize}")  # copies far faster than field by field
    whole[:] = whole[order, np.arange(count)]
    steps = np.arange(first, plan.count, dtype=np.int32).reshape(-1, count)
    previous, measures = np.vstack([image.steps, steps[:-1]]), rows["kind"][:-1] == REDUCE
    rows["input"][1:] = np.where(measures, previous[:-1], previous[1:])
    rows["other"][1:] = np.where(measures, previous[1:], NONE)
    return replace(image, steps=steps[-1])


def swap_red_and_blue(image: Image) -> Image:
    """From RGB to BGR, or back."""
    swapped = mix_channels(image, [(0, 0, 1, 0), (0, 1, 0, 0), (1, 0, 0, 0)])
    return replace(swapped, format=replace(swapped.format, bgr=not image.format.bgr))


def cast(image: Image, dtype: DType) -> Image:
    """Floats keep the values. An integer type has its own white, and values are scaled to it."""
    old, name = image.format, dtype.name.lower()
    if name == old.dtype:
        return image
    new = replace(old, dtype=name)
    if name in HALVES:
        if dtype is DType.FLOAT16 and old.peak is not None and old.peak > np.finfo(np.float16).max:
            raise GraphError("float16 cannot hold 16-bit pixels; normalise them first")
        return image.pointwise(rounder(name), new, exact=True)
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
