"""Changing one rectangle of each image."""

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
    """In whole pixels, with the ends excluded."""

    left: PerSample
    top: PerSample
    right: PerSample
    bottom: PerSample

    @property
    def area(self) -> PerSample:
        return (self.right - self.left) * (self.bottom - self.top)

    def within(self, image: Image) -> Self:
        sides = (image.width, image.height) * 2
        return type(self)(*(np.clip(edge, 0, side) for edge, side in zip(self, sides, strict=True)))


def fill_rectangle(image: Image, rectangle: Rectangle, fill: Fill) -> Image:
    return image.then(pointwise.fill, params=stack(*rectangle), pad=pad_value(image, fill), exact=True)


def noise_rectangle(
    image: Image, rectangle: Rectangle, random: Stream, mean: float, deviation: float
) -> Image:
    params = stack(*rectangle, *noise_key(random), mean, deviation)
    return image.then(pointwise.fill_with_noise, params=params)


def paste(image: Image, other: Image, place: Rectangle, left: PerSample, top: PerSample) -> Image:
    """Fills a place inside the image from an image of the same format, starting at its `left` and `top`.

    Only that window of `other` is computed. It must lie inside `other`, unless the place is empty.
    """
    empty = place.area == 0
    window = left, top, place.bottom - place.top, place.right - place.left
    edges = (np.where(empty, min_size, edge) for min_size, edge in zip((0, 0, 1, 1), window, strict=True))
    patch = crop_to(other, *edges)
    inset = {"other": patch.steps, "inset": True, "other_x": place.left, "other_y": place.top}
    pasted = image.then(pointwise.paste, params=stack(*place), exact=True, **inset)
    return image.where(empty, pasted)
