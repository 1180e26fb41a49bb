"""Lowers pointwise colour changes, and casts from one dtype to another."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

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


def tonal_channels(image: Image) -> int:
    """Returns how many channels a change of tone applies to: all but alpha.

    Raises:
        GraphError: The image's values have no bounds. Some callers want only this check.
    """
    format = image.format
    if format.is_normalized:
        raise GraphError(
            "a colour op needs pixels, but its input is normalised; move it before the normalising"
        )
    if format.max_value is None:
        raise GraphError(
            f"a colour op needs pixels, but this {format.dtype} image has no black or white, as if it were "
            "normalised; put `rescale` before it, with the range that matters as `low` and `high`"
        )
    return format.channels if format.is_multiband else min(format.channels, 3)


def color_channels(image: Image) -> int:
    """Returns how many channels are colours: 1 or 3. An op on colours leaves a fourth channel alone.

    Raises:
        GraphError: The image is unbounded, or is not grey, RGB or RGBA. Some callers want only this check.
    """
    tonal_channels(image)
    if image.format.channels not in (1, 3, 4):
        raise GraphError(
            f"it takes grey, RGB or RGBA, not {image.format.channels} channels; brightness, contrast, gamma, "
            "noise and blurs take any number"
        )
    return min(image.format.channels, 3)


def per_pixel(image: Image, formula: PixelFormula, *params: PerSample, exact: bool = False) -> Image:
    """Applies a formula to the colour channels of each pixel.

    Args:
        image: A grey, RGB or RGBA image that is not normalised.
        formula: Maps a pixel's r, g, b, x, y and the params to its new r, g, b.
        *params: The formula's params.
        exact: Whether the results need no rounding or clamping.
    """
    color_channels(image)
    return image.then(pointwise.each_pixel(formula), params=stack(*params) if params else None, exact=exact)


def per_value(image: Image, primitive: Primitive, format: Format | None = None, **step: Any) -> Image:
    """Adds a tone curve: a pointwise step in which each result depends only on one value and its channel."""
    return image.then(primitive, format, tone_curve=True, **step)


def tone(image: Image, formula: PixelFormula, *params: PerSample, exact: bool = False) -> Image:
    """Applies a formula as `per_channel` does. It must ignore x and y."""
    tonal_channels(image)
    return per_value(image, _on_all_but_alpha(image, formula), params=stack(*params), exact=exact)


def per_channel(image: Image, formula: PixelFormula, *params: PerSample) -> Image:
    """Applies a formula that treats each colour alone to all channels but alpha. See `per_pixel`."""
    tonal_channels(image)
    return image.then(_on_all_but_alpha(image, formula), params=stack(*params))


def in_threes(
    image: Image,
    formula: PixelFormula,
    params_from: Callable[[int], Sequence[PerSample]],
    **step: Any,
) -> Image:
    """Applies a formula as `per_channel` does, but also to unbounded values, and with params that differ.

    `params_from(first)` gives the params for the three channels from `first` on. `step` is for `Plan.add`.
    """
    if not image.format.is_multiband:
        return image.then(pointwise.each_pixel(formula), params=stack(*params_from(0)), **step)
    rows = [params_from(first) for first in range(0, image.format.channels, 3)]
    params = stack(*(param for row in rows for param in row))
    return image.then(pointwise.each_band(formula, len(rows[0])), params=params, **step)


def _on_all_but_alpha(image: Image, formula: PixelFormula) -> Primitive:
    return pointwise.each_band(formula) if image.format.is_multiband else pointwise.each_pixel(formula)


def add_noise(
    image: Image,
    formula: PixelFormula,
    random: Stream,
    *params: PerSample,
    shared: bool = False,
    by_channel: Sequence[PerSample] = (),
) -> Image:
    """Applies a formula whose params start with a noise key. With `shared`, all bands get the same key.

    If `by_channel` has a value for each channel, the params end with those of the formula's three.
    """

    def params_from(first: int) -> Sequence[PerSample]:
        own = from_channel(by_channel, first) if by_channel else []
        return *noise_key(random if shared or not first else random.child(first)), *params, *own

    return in_threes(image, formula, params_from)


def noise_key(random: Stream) -> tuple[PerSample, PerSample]:
    """Draws each sample's key for `formulas.noise.uniforms`: two params of 24 bits, which float32 holds."""
    first, second = np.floor(random.child("key").uniforms(2).T * 2**24)
    return first, second


def mix_with_luma(image: Image, weight: PerSample) -> Image:
    """Blends the image with its luma. A weight of 0 gives grey, 1 the image, and more stronger colours."""
    return per_pixel(image, formulas.mix_with_luma, weight, 1 - weight, 0)


def scale_channels(
    image: Image, gains: Sequence[PerSample], offsets: Sequence[PerSample], format: Format | None = None
) -> Image:
    """Returns `gain * x + offset`, with a gain and an offset for each channel, in the image's own units."""
    params = stack(*(param for pair in zip(gains, offsets, strict=True) for param in pair))
    return per_value(image, pointwise.linear, format, params=params)


def scale_colors(image: Image, gain: PerSample, offset: PerSample, stored: bool = False) -> Image:
    """Returns `gain * x + offset` on all channels but alpha. The offset is in 0–255 units, or `stored`."""
    colors = tonal_channels(image)
    alphas = image.format.channels - colors
    offset = offset if stored else offset * image.format.unit
    return scale_channels(image, [gain] * colors + [1] * alphas, [offset] * colors + [0] * alphas)


def scale_each(image: Image, gains: Sequence[PerSample], offsets: Sequence[PerSample]) -> Image:
    """Returns `gain * x + offset`, with a pair for each channel but alpha, in the image's own units."""
    alphas = image.format.channels - tonal_channels(image)
    return scale_channels(image, [*gains, *[1] * alphas], [*offsets, *[0] * alphas])


def for_each_channel(image: Image, values: Sequence[PerSample], name: str) -> list[PerSample]:
    """Returns a value for each channel but alpha, from an argument that lists those or gives one for all.

    Raises:
        GraphError: It has another length. The message calls the argument `name`.
    """
    colors = tonal_channels(image)
    if len(values) not in (1, colors):
        raise GraphError(
            f"`{name}` has {len(values)} values, but the image has {colors} channel(s) to change"
        )
    return [*values] * (colors // len(values))


def channel_uniforms(image: Image, random: Stream, per_channel: bool) -> NDArray[np.float64]:
    """Draws a row of uniform numbers for each channel but alpha. Unless `per_channel`, the rows are equal."""
    colors = tonal_channels(image)
    return random.uniforms(colors if per_channel else 1).T.repeat(1 if per_channel else colors, axis=0)


def from_channel(values: Sequence[PerSample], first: int) -> list[PerSample]:
    """Returns the values of three channels from `first` on, for `in_threes`. The last fills any gap."""
    return [values[min(channel, len(values) - 1)] for channel in range(first, first + 3)]


def mix_channels(image: Image, rows: Sequence[Sequence[PerSample]], exact: bool = False) -> Image:
    """Multiplies each pixel by a colour matrix.

    `rows` has a row for each channel of the result: a weight for each channel of the image, then an offset.
    `exact` is as for `per_pixel`.
    """
    primitive = pointwise.color_matrix(image.format.channels, len(rows))
    params = stack(*(param for row in rows for param in row))
    return image.then(primitive, replace(image.format, channels=len(rows)), params=params, exact=exact)


def luma_channel(image: Image) -> Image:
    """Returns the image's luma, as an image of one channel."""
    if color_channels(image) == 1:
        return image
    zeros = [0] * (image.format.channels - 2)  # the weight of alpha, if there is one, and the offset
    return mix_channels(image, [(*formulas.LUMA, *zeros)])


def solarize_from(image: Image, threshold: PerSample) -> Image:
    """Inverts the colour values at or above a threshold, which is in 0–255 units."""
    unit = image.format.unit
    threshold = (threshold - 1e-4) * unit  # a level that float32 holds a hair low still reaches it
    return tone(image, formulas.solarize, threshold, -1, 255 * unit, 0, exact=True)


def posterize_to(image: Image, bits: PerSample) -> Image:
    """Posterises: rounds each colour value to one of 256 levels, and clears all but its highest `bits`."""
    band = 2.0 ** (8 - bits)  # how many grey levels become one
    unit = image.format.unit
    return tone(image, formulas.posterize, 1 / (band * unit), 0.5 / band, band * unit)


def in_random_order(image: Image, changes: Sequence[Callable[[Image], Image]], random: Stream) -> Image:
    """Applies the changes in an order that is drawn for each sample.

    Each change is lowered once. Each sample's new steps are then shuffled and linked into a chain.

    Args:
        image: The input of the chain.
        changes: Functions that each add pointwise steps, perhaps after a reduction.
        random: The stream that the orders are drawn from.
    """
    plan = image.plan
    first = plan.count
    change_of_step: list[int] = []
    for number, change in enumerate(changes):
        change(image)
        steps_per_sample = (plan.count - first) // max(len(image.steps), 1)
        change_of_step += [number] * (steps_per_sample - len(change_of_step))
    if not change_of_step:
        return image
    # The steps of one change share a sort key, so a stable sort keeps them together and in order.
    order = random.uniforms(len(changes)).T[change_of_step].argsort(axis=0, kind="stable")
    return replace(image, steps=plan.chain(image.steps, first, order))


def swap_red_and_blue(image: Image) -> Image:
    """Converts RGB to BGR, or BGR to RGB."""
    swapped = mix_channels(image, [(0, 0, 1, 0), (0, 1, 0, 0), (1, 0, 0, 0)])
    return replace(swapped, format=replace(swapped.format, bgr=not image.format.bgr))


def unrounded(format: Format) -> Format:
    """Returns a format for an op's intermediate results, which are neither rounded nor clamped."""
    return replace(format, dtype="float32", max_value=None)


def rounded_to(image: Image, format: Format) -> Image:
    """Rounds and clamps an `unrounded` image into the format that it came from."""
    is_half = format.dtype in memory.HALVES
    return image.then(memory.round_to_half(format.dtype) if is_half else memory.convert, format)


def cast(image: Image, dtype: DType) -> Image:
    """Converts the image to another dtype.

    A cast to a float keeps the values. A cast to an integer scales them so that white is 65535 in uint16,
    and otherwise 255. Normalised values have no white, so int16 takes them unscaled.

    Raises:
        GraphError: The dtype cannot hold the image's values.
    """
    old = image.format
    name = dtype.numpy_name()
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
