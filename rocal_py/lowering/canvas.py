"""Works out the size of an affine warp's result, and where the image lies in it."""

from typing import NamedTuple

import numpy as np

from rocal_py.arguments import Size
from rocal_py.lowering.image import Image
from rocal_py.lowering.warp import Matrix
from rocal_py.lowering.warp_matrices import Convention
from rocal_py.plan.plan import PerSample


class Canvas(NamedTuple):
    """The frame that an affine warp draws an image in."""

    linear: Matrix
    """The 2×2 matrix from the result to the input."""
    x: PerSample
    y: PerSample
    """With `x`: where the image's pivot lands."""
    size: Size | None
    """None for the image's own."""

    def expanded(self, image: Image, convention: Convention | None) -> "Canvas":
        """Returns the canvas that is just large enough for the whole image."""
        rows, columns = _extents(image, self.linear)
        if convention != "albumentations":
            height = _covering_span(image.height / 2, rows)[1]
            width = _covering_span(image.width / 2, columns)[1]
            return Canvas(self.linear, width / 2, height / 2, (height, width))
        # It measures an image that lies half a pixel further on, and adds a pixel.
        xx, xy, yx, yy = self.linear
        area = xx * yy - xy * yx
        left, width = _covering_span(self.x - 0.5 + (yy - xy) / area / 2, columns)
        top, height = _covering_span(self.y - 0.5 + (xx - yx) / area / 2, rows)
        return Canvas(self.linear, self.x - left, self.y - top, (height + 1, width + 1))

    def shrunk(self, image: Image, convention: Convention | None) -> "Canvas":
        """Returns the canvas of the image's own size, into which the whole image is squeezed."""
        rows, columns = _extents(image, self.linear)
        shift = 0.0
        if convention == "albumentations":  # it rounds those down, and centres half a pixel further on
            rows, columns, shift = np.floor(rows), np.floor(columns), 0.5
        across, down = columns / image.width, rows / image.height
        xx, xy, yx, yy = self.linear
        return Canvas((xx * across, xy * down, yx * across, yy * down), self.x + shift, self.y + shift, None)

    def cropped(self, image: Image, angle: PerSample) -> "Canvas":
        """Returns the largest canvas that the image covers, when it is only turned by `angle` degrees."""
        left, top, height, width = _inscribed_window(image, angle)
        return Canvas(self.linear, self.x - left, self.y - top, (height, width))


def shifted_middle(side: PerSample, shift: PerSample, unit: str, convention: Convention | None) -> PerSample:
    """Returns the middle of a side, moved by `shift` shares of it or pixels. A convention rounds that."""
    if not convention:
        return (0.5 + shift) * side if unit == "share" else side / 2 + shift
    pixels = shift * side if unit == "share" else shift
    return side / 2 + (np.rint(pixels) if convention == "torchvision" else np.trunc(pixels))


def _extents(image: Image, linear: Matrix) -> Size:
    """Returns the height and the width, not rounded, of the box around an image that a 2×2 matrix warps."""
    xx, xy, yx, yy = linear
    area = abs(xx * yy - xy * yx)
    height, width = image.height, image.width
    return (abs(yx) * width + abs(xx) * height) / area, (abs(yy) * width + abs(xy) * height) / area


def _covering_span(middle: PerSample, extent: PerSample) -> tuple[PerSample, PerSample]:
    """Returns the first of the whole pixels that cover `extent` around `middle`, and their number."""
    start = np.floor(middle - extent / 2 + 1e-6)  # a quarter turn's sine is not quite 1
    return start, np.maximum(np.ceil(middle + extent / 2 - 1e-6) - start, 1).astype(np.int64)


def _inscribed_window(image: Image, angle: PerSample) -> tuple[PerSample, ...]:
    """Returns the left, top, height and width of the largest upright window inside the turned image."""
    cos, sin = abs(np.cos(np.radians(angle))), abs(np.sin(np.radians(angle)))
    width, height = image.width, image.height
    half = np.minimum(width, height) / 2
    # Either all four corners of the window touch the image's edges, or two touch its longer edges.
    two_touch = (half <= sin * cos * np.maximum(width, height)) | (abs(sin - cos) < 1e-10)
    spans = []
    with np.errstate(divide="ignore", invalid="ignore"):
        for side, other, is_longer in (width, height, width >= height), (height, width, width < height):
            touching_four = (side * cos - other * sin) / (cos * cos - sin * sin)
            length = np.where(two_touch, half / np.where(is_longer, sin, cos), touching_four)
            start = np.floor(np.maximum(side - length, 0) / 2)
            end = np.minimum(np.floor((side + length) / 2), side)
            spans.append((start, np.maximum(end - start, 1).astype(np.int64)))
    (left, columns), (top, rows) = spans
    return left, top, rows, columns
