"""Crops, flips, padding and resampling."""

from dataclasses import replace

import numpy as np

from rocal_py.arguments import Fill
from rocal_py.errors import GraphError
from rocal_py.lowering.image import Image
from rocal_py.plan.plan import PerSample
from rocal_py.primitives import geometry as primitives
from rocal_py.types import Interpolation

BLACK = Fill()
_FARTHEST_FILL = 16


def crop_to(image: Image, left: PerSample, top: PerSample, height: PerSample, width: PerSample) -> Image:
    """A window that lies inside the image."""
    return image.moved(primitives.view, height, width, x0=left, y0=top, exact=True)


def crop_or_pad(
    image: Image,
    left: PerSample,
    top: PerSample,
    height: PerSample,
    width: PerSample,
    fill: Fill,
    min_size: tuple[int, int] = (1, 1),
) -> Image:
    """A window that may reach outside the image."""

    def move(moving: Image, as_mask: bool) -> Image:
        pad = pad_value(moving, fill, as_mask)
        return moving.moved(
            primitives.pad,
            height,
            width,
            min_size,
            repeat=move,
            x0=left,
            y0=top,
            pad=pad,
            exact=True,
        )

    return move(image, False)


def pad_value(image: Image, fill: Fill, as_mask: bool = False) -> list[float]:
    """The four pad values of a step. On normalised images a fill is taken as it is."""
    colour, format = fill.image, image.format
    if format.blank:
        return [0] * 4
    if as_mask:
        value = format.mask_padding() if fill.mask is None else fill.mask
        if format.integer and not np.iinfo(format.dtype).min <= value <= np.iinfo(format.dtype).max:
            raise GraphError(f"a mask of {format.dtype} cannot hold the fill {value}")
        return [value] * 4
    if len(colour) not in (1, format.channels) or len(colour) > 4:
        raise GraphError(
            f"a fill of {len(colour)} values does not fit an image of {format.channels} channels"
        )
    if format.max_value is not None and not 0 <= min(colour) <= max(colour) <= (
        highest := max(format.max_value, 255)
    ):
        raise GraphError(f"a fill is from 0 to {highest:g}, not {list(colour)}")
    if format.max_value is None and max(format.std) > 1 and max(colour) > _FARTHEST_FILL:
        raise GraphError(
            f"on a normalised image a fill is in deviations, so {list(colour)} is far too bright; "
            "give 0 for the mean colour, or move the op before the normalising"
        )
    unit = 1 if max(colour) > 255 else format.unit  # such a fill is in a 16-bit image's own units
    values = [value * unit for value in (*colour, *colour[-1:] * 3)[:4]]
    return [round(value) for value in values] if format.integer else np.array(values, format.dtype).tolist()


def flip_axes(image: Image, horizontal: PerSample, vertical: PerSample = 0) -> Image:
    # While a graph is checked a coin has no draws, and must still count as a move.
    if not any(np.any(axis) or not np.size(axis) for axis in (horizontal, vertical)):
        return image
    return image.moved(
        primitives.flip,
        image.height,
        image.width,
        image.min_size,
        xx=1 - 2 * horizontal,
        x0=horizontal * image.width,
        yy=1 - 2 * vertical,
        y0=vertical * image.height,
        exact=True,
    )


def swap_axes(image: Image, as_view: bool = True) -> Image:
    """Rows become columns. A view is slower to read, but a JPEG may still decode at a reduced size."""
    return image.moved(
        primitives.view if as_view else primitives.transpose,
        image.width,
        image.height,
        image.min_size[::-1],
        repeat=lambda other, _: swap_axes(other, as_view),
        xx=0,
        xy=1,
        yx=1,
        yy=0,
        exact=True,
    )


def resample(
    image: Image,
    height: PerSample,
    width: PerSample,
    interpolation: Interpolation = Interpolation.LINEAR,
    antialias: bool = True,
    min_size: tuple[int, int] = (1, 1),
) -> Image:
    """The whole image at another size, as Pillow's `resize` gives it."""
    scale_x, scale_y = image.width / width, image.height / height
    nearest = interpolation is Interpolation.NEAREST
    antialias = (antialias or interpolation is Interpolation.TRIANGULAR) and not nearest
    support = primitives.filter_support(interpolation)
    resized = image.moved(
        primitives.resample(interpolation, antialias, image.format.dtype, image.format.channels),
        height,
        width,
        min_size,
        repeat=lambda other, as_mask: resample(
            other, height, width, Interpolation.NEAREST if as_mask else interpolation, antialias, min_size
        ),
        xx=scale_x,
        yy=scale_y,
        margin_x=support * (np.maximum(scale_x, 1) if antialias else 1),
        margin_y=support * (np.maximum(scale_y, 1) if antialias else 1),
        antialiases=antialias,
        exact=nearest,
    )
    same = (height == image.height) & (width == image.width) & (interpolation is not Interpolation.GAUSSIAN)
    return replace(resized, steps=np.where(same, image.steps, resized.steps)) if np.any(same) else resized
