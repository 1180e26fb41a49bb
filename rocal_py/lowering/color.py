"""Pointwise changes of value, and of the type that holds it."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rocal_py.errors import GraphError
from rocal_py.formulas import color as formulas
from rocal_py.formulas.color import PixelFormula
from rocal_py.lowering.image import Image
from rocal_py.parameters.stream import Stream
from rocal_py.plan.format import Format
from rocal_py.plan.plan import PerSample, stack
from rocal_py.plan.primitive import Primitive
from rocal_py.primitives import memory, pointwise
from rocal_py.types import DType


def color_channels(image: Image) -> int:
    """How many channels a colour op changes: 1 or 3. It leaves a fourth, alpha, alone."""
    if image.format.max_value is None:
        raise GraphError(
            "a colour op needs pixels, but its input is normalised; move it before the normalising"
        )
    if image.format.channels not in (1, 3, 4):
        raise GraphError(f"a colour op takes grey, RGB or RGBA, not {image.format.channels} channels")
    return min(image.format.channels, 3)


def per_pixel(image: Image, function: PixelFormula, *params: PerSample, exact: bool = False) -> Image:
    """Runs a function on the colour channels. Results that are `exact` need no rounding or clamping."""
    color_channels(image)
    return image.then(pointwise.each_pixel(function), params=stack(*params), exact=exact)


def per_value(image: Image, primitive: Primitive, format: Format | None = None, **step: Any) -> Image:
    """A pointwise step whose every result depends on nothing but one value and its channel."""
    return image.then(primitive, format, tone_curve=True, **step)


def tone(image: Image, function: PixelFormula, *params: PerSample, exact: bool = False) -> Image:
    """`per_pixel`, for a function that maps each colour alone and ignores x and y."""
    color_channels(image)
    return per_value(image, pointwise.each_pixel(function), params=stack(*params), exact=exact)


def noise_key(random: Stream) -> tuple[PerSample, PerSample]:
    """The two params that `formulas.noise.uniforms` starts from. float32 holds 24 bits of each."""
    first, second = np.floor(random.child("key").uniforms(2).T * 2**24)
    return first, second


def mix_with_luma(image: Image, weight: PerSample) -> Image:
    """0 gives grey, 1 the image as it is, and more than 1 stronger colours."""
    return per_pixel(image, formulas.mix_with_luma, weight, 1 - weight, 0)


def scale_channels(
    image: Image, gains: Sequence[PerSample], offsets: Sequence[PerSample], format: Format | None = None
) -> Image:
    """`gain * x + offset`, with a pair for every channel, in the image's own units."""
    params = stack(*(param for pair in zip(gains, offsets, strict=True) for param in pair))
    return per_value(image, pointwise.linear, format, params=params)


def scale_colors(image: Image, gain: PerSample, offset: PerSample) -> Image:
    """`gain * x + offset` on the colour channels, with the offset in 0–255 units."""
    colors = color_channels(image)
    alpha = image.format.channels - colors
    offset = offset * image.format.unit
    return scale_channels(image, [gain] * colors + [1] * alpha, [offset] * colors + [0] * alpha)


def mix_channels(image: Image, rows: Sequence[Sequence[PerSample]]) -> Image:
    """A row for each channel of the result: a weight for each channel of the image, then an offset."""
    primitive = pointwise.color_matrix(image.format.channels, len(rows))
    params = stack(*(param for row in rows for param in row))
    return image.then(primitive, replace(image.format, channels=len(rows)), params=params)


def luma_channel(image: Image) -> Image:
    """The image as one channel of grey."""
    if color_channels(image) == 1:
        return image
    return mix_channels(image, [(*formulas.LUMA, *[0] * (image.format.channels - 2))])


def solarize_from(image: Image, threshold: PerSample) -> Image:
    """Inverts the colours that reach the threshold."""
    unit = image.format.unit
    threshold = (threshold - 1e-4) * unit  # a level that float32 holds a hair low still reaches it
    return tone(image, formulas.solarize, threshold, -1, 255 * unit, 0, exact=True)


def keep_bits(image: Image, bits: PerSample) -> Image:
    """Rounds each colour to one of 256 grey levels, and clears all but its highest bits."""
    levels, unit = 2.0 ** (8 - bits), image.format.unit
    return tone(image, formulas.posterize, 1 / (levels * unit), 0.5 / levels, levels * unit)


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
    order = random.uniforms(len(changes)).T[owners].argsort(axis=0, kind="stable")
    return replace(image, steps=plan.chain(image.steps, first, order))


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
    if name in memory.HALVES:
        if dtype is DType.FLOAT16 and old.max_value is not None and old.max_value > np.finfo(np.float16).max:
            raise GraphError("float16 cannot hold 16-bit pixels; normalise them first")
        return image.then(memory.round_to_half(name), new, exact=True)
    if dtype is DType.FLOAT32:
        return image.then(memory.convert, new, exact=True)
    if old.max_value is None:
        if dtype is not DType.INT16:
            raise GraphError(f"{name} cannot hold normalised values, which may be negative; use a float type")
        return image.then(memory.convert, new)
    max_value = 65535 if dtype is DType.UINT16 else 255
    return scale_channels(
        image,
        [max_value / old.max_value] * old.channels,
        [0] * old.channels,
        replace(new, max_value=max_value),
    )
