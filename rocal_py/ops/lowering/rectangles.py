"""Changing one rectangle of each image."""

from typing import NamedTuple, Self

import numpy as np

from rocal_py.kernels.cpu import rectangles
from rocal_py.kernels.plan import PerSample, stack
from rocal_py.ops.arguments import Fill
from rocal_py.ops.image import Image
from rocal_py.ops.lowering.color import noise_key
from rocal_py.ops.lowering.geometry import cut, pad_value
from rocal_py.parameters.stream import Stream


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
    return image.pointwise(
        rectangles.fill, coefficients=stack(*rectangle), pad=pad_value(image, fill), exact=True
    )


def noise_rectangle(
    image: Image, rectangle: Rectangle, random: Stream, mean: float, deviation: float
) -> Image:
    terms = stack(*rectangle, *noise_key(random), mean, deviation)
    return image.pointwise(rectangles.fill_with_noise, coefficients=terms)


def paste(image: Image, other: Image, place: Rectangle, left: PerSample, top: PerSample) -> Image:
    """Fills a place inside the image from an image of the same format, starting at its `left` and `top`.

    Only that window of `other` is computed. It must lie inside `other`, unless the place is empty.
    """
    empty = place.area == 0
    window = left, top, place.bottom - place.top, place.right - place.left
    edges = (np.where(empty, least, edge) for least, edge in zip((0, 0, 1, 1), window, strict=True))
    patch = cut(other, *edges)
    inset = {"other": patch.steps, "inset": True, "other_x": place.left, "other_y": place.top}
    pasted = image.pointwise(rectangles.paste, coefficients=stack(*place), exact=True, **inset)
    return image.where(empty, pasted)
