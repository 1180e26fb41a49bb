"""rocAL's adjustments of tone."""

from typing import Annotated

import numpy as np

from rocal_py.errors import GraphError
from rocal_py.ops.arguments import Float, NonNegative, Positive, Random
from rocal_py.ops.declare import op
from rocal_py.ops.image import Image
from rocal_py.ops.lowering.color import color_channels, look_up, scale_colors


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
def contrast(
    image: Image,
    *,
    contrast: Annotated[NonNegative, Random(0.1, 1.95)] = 1.0,
    contrast_center: Annotated[Float, Random(60, 90)] = 128.0,
) -> Image:
    """`(x - contrast_center) * contrast + contrast_center`."""
    return scale_colors(image, contrast, contrast_center * (1 - contrast))


@op
def gamma_correction(image: Image, *, gamma: Annotated[Positive, Random(0.3, 7)] = 1.0) -> Image:
    """`255 * (x / 255) ** gamma`, rounded down."""
    color_channels(image)
    if image.format.dtype != "uint8":
        raise GraphError(f"it takes uint8 pixels, not {image.format.dtype}")
    curves = 255 * (np.arange(256) / 255) ** np.expand_dims(gamma, -1)
    return look_up(image, np.floor(curves + 1e-9))  # so that a gamma of 1 changes nothing
