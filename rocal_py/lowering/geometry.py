"""Lowers the geometric steps that keep the axes aligned: crop, pad, flip, transpose and resize."""

from dataclasses import replace

import numpy as np

from rocal_py.arguments import Fill
from rocal_py.errors import GraphError
from rocal_py.lowering.annotations.copies import with_copies
from rocal_py.lowering.annotations.points import Floats
from rocal_py.lowering.borders import Border, border_for, extension
from rocal_py.lowering.image import AS_IMAGE, Following, Image
from rocal_py.plan.plan import PerSample
from rocal_py.primitives import geometry as primitives
from rocal_py.types import Interpolation

BLACK = Fill()
_MAX_NORMALIZED_FILL = 16
"""In standard deviations. A larger fill for a normalised image was surely meant as a 0–255 colour."""


def crop_to(image: Image, left: PerSample, top: PerSample, height: PerSample, width: PerSample) -> Image:
    """Crops to a window, which must lie inside the image."""
    return image.moved(primitives.view, height, width, x0=left, y0=top, exact=True)


def crop_or_pad(
    image: Image,
    left: PerSample,
    top: PerSample,
    height: PerSample,
    width: PerSample,
    fill: Fill,
    min_size: tuple[int, int] = (1, 1),
    border: Border = "constant",
) -> Image:
    """Crops to a window that may reach outside the image, where it shows `fill` or another `border`.

    `min_size` becomes the `Image.min_size` of the result.
    """

    def move(target: Image, how: Following) -> Image:
        if border_for(target, how, border) != "constant":
            x, y, rows, columns = (value * how.scale for value in (left, top, height, width))
            step = extension(target, x, y, rows, columns, border)
            return target.moved(primitives.extend, rows, columns, min_size, repeat=move, **step)
        return target.moved(
            primitives.pad,
            height * how.scale,
            width * how.scale,
            min_size,
            repeat=move,
            x0=left * how.scale,
            y0=top * how.scale,
            pad=pad_value(target, fill, how.as_mask),
            exact=True,
        )

    def shown() -> Floats:
        return np.column_stack(np.broadcast_arrays(left, top, left + width, top + height, image.steps)[:4])

    padded = move(with_copies(image, border, shown), AS_IMAGE)
    # A window inside the image is only a view, which a later resize reads with no copy between.
    inside = (left >= 0) & (top >= 0) & (left + width <= image.width) & (top + height <= image.height)
    if len(image.steps) and not np.any(inside):  # a graph is checked with no samples, and must show the view
        return padded
    view = crop_to(replace(image, annotations={}), left, top, height, width)
    return replace(padded, steps=np.where(inside, view.steps, padded.steps))


def pad_value(image: Image, fill: Fill, as_mask: bool = False) -> list[float]:
    """Returns a fill as a step's `pad` field: four values, or one for each channel, in the image's units.

    A fill is in 0–255 units, unless the image is normalised or a value is above 255: then it is not scaled.

    Args:
        image: The image to pad. If its format is `blank`, the padding is 0 whatever the fill.
        fill: The op's fill.
        as_mask: Whether the image is a mask, which takes `fill.mask` or else its format's own padding.

    Raises:
        GraphError: The fill does not fit the image's channels or range.
    """
    color = fill.image
    format = image.format
    if format.blank:
        return [0] * 4
    if as_mask:
        value = format.mask_padding() if fill.mask is None else fill.mask
        if format.integer and not np.iinfo(format.dtype).min <= value <= np.iinfo(format.dtype).max:
            raise GraphError(f"a mask of {format.dtype} cannot hold the fill {value}")
        return [value] * 4
    if len(color) not in (1, format.channels):
        raise GraphError(f"a fill of {len(color)} values does not fit an image of {format.channels} channels")
    if format.max_value is not None:
        highest = max(format.max_value, 255)
        if not 0 <= min(color) <= max(color) <= highest:
            raise GraphError(f"a fill is from 0 to {highest:g}, not {list(color)}")
    elif max(format.std) > 1 and max(color) > _MAX_NORMALIZED_FILL:
        raise GraphError(
            f"on a normalised image a fill is in deviations, so {list(color)} is far too bright; "
            "give 0 for the mean colour, or move the op before the normalising"
        )
    elif (
        format.integer
        and not np.iinfo(format.dtype).min <= min(color) <= max(color) <= np.iinfo(format.dtype).max
    ):
        raise GraphError(f"an image of {format.dtype} cannot hold the fill {list(color)}")
    unit = 1 if max(color) > 255 else format.unit  # above 255, a fill is in a 16-bit image's own units
    values = [value * unit for value in (*color, *color[-1:] * (4 - len(color)))]
    return [round(value) for value in values] if format.integer else np.array(values, format.dtype).tolist()


def flip_axes(image: Image, horizontal: PerSample, vertical: PerSample = 0) -> Image:
    """Flips each sample left to right where `horizontal` is 1, and upside down where `vertical` is 1."""
    # A graph is checked with no samples. A random flag is then an empty array, and must count as a flip.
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
    """Transposes the image, so that rows become columns.

    With `as_view` the result is slower to read, but a JPEG may still be decoded at a reduced size.
    """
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
    """Resizes the whole image, as Pillow's `resize` does.

    `TRIANGULAR` and `AREA` always antialias, and `NEAREST` never does. `min_size` becomes the
    `Image.min_size` of the result.
    """
    scale_x, scale_y = image.width / width, image.height / height
    nearest = interpolation is Interpolation.NEAREST
    antialias = (antialias or interpolation in (Interpolation.TRIANGULAR, Interpolation.AREA)) and not nearest
    support = primitives.filter_support(interpolation)
    resized = image.moved(
        primitives.resample(interpolation, antialias, image.format.dtype, image.format.channels),
        height,
        width,
        min_size,
        repeat=lambda layer, how: resample(
            layer,
            height * how.scale,
            width * how.scale,
            Interpolation.NEAREST if how.as_mask else interpolation,
            antialias,
            min_size,
        ),
        xx=scale_x,
        yy=scale_y,
        margin_x=support * (np.maximum(scale_x, 1) if antialias else 1),
        margin_y=support * (np.maximum(scale_y, 1) if antialias else 1),
        antialiases=antialias,
        exact=nearest,
    )
    # A sample that keeps its size skips the step, unless the filter blurs even then.
    same = (height == image.height) & (width == image.width) & (interpolation is not Interpolation.GAUSSIAN)
    return replace(resized, steps=np.where(same, image.steps, resized.steps)) if np.any(same) else resized
