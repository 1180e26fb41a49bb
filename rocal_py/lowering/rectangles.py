"""Lowers ops that overwrite one rectangle of each image: with a colour, with noise, or from another image."""

from typing import NamedTuple, Self

import numpy as np

from rocal_py.arguments import Fill
from rocal_py.lowering.color import noise_key
from rocal_py.lowering.geometry import crop_to, pad_value
from rocal_py.lowering.image import Image
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample, stack
from rocal_py.primitives import pointwise


class Rectangle(NamedTuple):
    """A rectangle for each sample, in whole pixels. `right` and `bottom` are exclusive."""

    left: PerSample
    top: PerSample
    right: PerSample
    bottom: PerSample

    @property
    def area(self) -> PerSample:
        """The number of pixels inside the rectangle."""
        return (self.right - self.left) * (self.bottom - self.top)

    def within(self, image: Image) -> Self:
        """Returns the rectangle clipped to the image."""
        sides = (image.width, image.height) * 2
        return type(self)(*(np.clip(edge, 0, side) for edge, side in zip(self, sides, strict=True)))


def fill_rectangle(image: Image, rectangle: Rectangle, fill: Fill) -> Image:
    """Fills the rectangle with one colour."""
    return image.then(pointwise.fill, params=stack(*rectangle), pad=pad_value(image, fill), exact=True)


def noise_rectangle(
    image: Image, rectangle: Rectangle, random: Stream, mean: float, deviation: float
) -> Image:
    """Fills the rectangle with Gaussian noise. `mean` and `deviation` are in the image's own units."""
    params = stack(*rectangle, *noise_key(random), mean, deviation)
    return image.then(pointwise.fill_with_noise, params=params)


def paste(image: Image, other: Image, destination: Rectangle, left: PerSample, top: PerSample) -> Image:
    """Copies a window of another image into a rectangle of this image. Only that window is computed.

    Args:
        image: The image to paste into.
        other: The image to copy from, in the same format.
        destination: A rectangle inside `image`. A sample whose rectangle is empty is left as it is.
        left: The left edge of the window in `other`. The window is as large as `destination`, and must lie
            inside `other` unless it is empty.
        top: The top edge of that window.
    """
    empty = destination.area == 0
    window = left, top, destination.bottom - destination.top, destination.right - destination.left
    one_pixel = 0, 0, 1, 1  # a valid window for the samples that paste nothing
    safe_window = (np.where(empty, dummy, value) for dummy, value in zip(one_pixel, window, strict=True))
    patch = crop_to(other, *safe_window)
    inset = {"other": patch.steps, "inset": True, "other_x": destination.left, "other_y": destination.top}
    pasted = image.then(pointwise.paste, params=stack(*destination), exact=True, **inset)
    return image.where(empty, pasted)
