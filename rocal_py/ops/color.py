"""rocAL's adjustments of colour and tone."""

from dataclasses import replace
from typing import Annotated

import numpy as np

from rocal_py.errors import GraphError
from rocal_py.kernels import color as maths
from rocal_py.kernels.cpu import color as kernels
from rocal_py.kernels.cpu.curves import LEVELS
from rocal_py.kernels.cpu.statistics import band_scratch
from rocal_py.kernels.cpu.tables import lookup, tabulated
from rocal_py.kernels.plan import stack
from rocal_py.ops.arguments import Float, Fraction, Int, NonNegative, Positive, Random, Within
from rocal_py.ops.declare import op
from rocal_py.ops.image import Image
from rocal_py.ops.lowering.color import color_channels, per_pixel, per_value, scale_colors, tone
from rocal_py.ops.lowering.trail import trail_of


@op
def brightness(
    image: Image,
    *,
    brightness: Annotated[NonNegative, Random(0.1, 1.95)] = 1.0,
    brightness_shift: Annotated[Float, Random(0, 25)] = 0.0,
) -> Image:
    """`brightness * x + brightness_shift`."""
    return scale_colors(image, brightness, brightness_shift)


@op
def brightness_fixed(image: Image, *, brightness: NonNegative = 1.0, brightness_shift: Float = 0.0) -> Image:
    """`brightness`, but with no arguments it changes nothing."""
    return scale_colors(image, brightness, brightness_shift)


@op
def contrast(
    image: Image,
    *,
    contrast: Annotated[NonNegative, Random(0.1, 1.95)] = 1.0,
    contrast_center: Annotated[Float, Random(60, 90)] = 128.0,
) -> Image:
    """`(x - contrast_center) * contrast + contrast_center`."""
    return scale_colors(image, contrast, contrast_center * (1 - contrast))


@op
def exposure(image: Image, *, exposure: Annotated[Float, Within(-64, 64), Random(0.15, 0.95)] = 0.0) -> Image:
    """`x * 2 ** exposure`."""
    return scale_colors(image, 2.0**exposure, 0)


@op
def gamma_correction(image: Image, *, gamma: Annotated[Positive, Random(0.3, 7)] = 1.0) -> Image:
    """`255 * (x / 255) ** gamma`; integer pixels are rounded down."""
    color_channels(image)
    terms = gamma, image.format.peak, image.format.integer
    if image.format.dtype != "uint8":
        return per_pixel(image, maths.gamma, *terms)
    curve = tabulated(maths.gamma)
    return per_value(image, lookup, setup=curve, coefficients=stack(*terms), scratch=LEVELS // 4, exact=True)


@op(inert=("seed",), needs_rgb=True)
def hue(image: Image, *, hue: Annotated[Float, Random(-359, 359)] = 0.0) -> Image:
    """Turns the HSV hue by `hue` degrees."""
    return per_pixel(image, maths.turn_hue, maths.sixths(hue))


@op(needs_rgb=True)
def saturation(image: Image, *, saturation: Annotated[Float, Random(-0.5, 0.5, bare=False)] = 1.0) -> Image:
    """Multiplies the HSV saturation, which stays between 0 and 1. A factor of 0 or less gives grey."""
    return per_pixel(image, maths.saturate, np.maximum(saturation, 0))


@op(needs_rgb=True)
def color_twist(
    image: Image,
    *,
    brightness: Annotated[NonNegative, Random(0.1, 1.95)] = 1.0,
    contrast: Annotated[Float, Random(0.1, 25)] = 0.0,
    hue: Annotated[Float, Random(5, 170)] = 0.0,
    saturation: Annotated[NonNegative, Random(0.1, 0.4)] = 1.0,
) -> Image:
    """Turns the hue by whole degrees and multiplies the saturation; then `x * brightness + contrast`.

    Note that `contrast` is an offset. `color_jitter` has these words in torchvision's sense.
    """
    turn = maths.sixths(np.trunc(hue))
    return per_pixel(image, maths.twist, turn, saturation, brightness, contrast * image.format.unit)


@op(needs_rgb=True)
def color_temp(image: Image, *, adjustment_value: Annotated[Int, Random(-99, 99)] = 0) -> Image:
    """Adds `adjustment_value` to red and takes it from blue. A grey image stays as it is."""
    shift = adjustment_value * image.format.unit
    return tone(image, maths.warm, shift) if color_channels(image) == 3 else image


@op
def vignette(image: Image, *, vignette: Annotated[NonNegative, Random(40, 60, bare=False)] = 0.5) -> Image:
    """`x * exp(-vignette * (d / L) ** 2)`, d being the distance from the centre and L the longer side."""
    radius = np.maximum(np.maximum(image.height, image.width) // 2, 1)
    falloff = -vignette / (2.0 * radius) ** 2
    return per_pixel(image, maths.vignette, image.width // 2, image.height // 2, falloff)


@op
def blend(image: Image, other: Image, *, ratio: Annotated[Fraction, Random(0.1, 0.9)] = 1.0) -> Image:
    """`ratio * image + (1 - ratio) * other`, in every channel. Labels and boxes are the first image's."""
    if replace(other.format, layout=image.format.layout) != image.format:
        raise GraphError(f"it cannot mix {image.format} with {other.format}")
    if np.any(image.height != other.height) or np.any(image.width != other.width):
        raise GraphError("the two images differ in size; resize or crop them to one size first")
    if len({trail_of(image), trail_of(other)} - {None}) > 1:
        raise GraphError("the two images were moved differently, so no boxes or masks would fit the blend")
    scratch = band_scratch(image.format.channels, image.width)
    return image.pointwise(kernels.blend, coefficients=stack(ratio), other=other.steps, scratch=scratch)


@op
def log1p(image: Image) -> Image:
    """`ln(1 + x)` of every number as it is stored, as float32. The result counts as normalised."""
    shown = 255 / np.log1p(image.format.peak or 255)
    format = replace(image.format, dtype="float32", peak=None, mean=(0.0,), std=(float(shown),))
    return image.pointwise(kernels.log1p, format)
