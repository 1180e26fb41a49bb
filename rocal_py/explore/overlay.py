"""Renders an image for a preview, with its masks, boxes and keypoints drawn over it."""

import colorsys
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from rocal_py.explore.annotated_image import AnnotatedImage
from rocal_py.explore.sheet import LegendEntry, font_of
from rocal_py.markup import printable
from rocal_py.sources.annotations import IGNORED
from rocal_py.sources.base import Source
from rocal_py.types import Layout

Color = tuple[int, int, int]
Rectangle = tuple[int, int, int, int]
"""Left, top, right and bottom. The last two are just outside it."""


_GOLDEN_ANGLE_TURNS = 0.381966
_FONT_SIZE = 11
_LABEL_HEIGHT = _FONT_SIZE + 2
_GREY = 160, 160, 160


def render(annotated: AnnotatedImage, zoom: float, classes: Sequence[str]) -> Image.Image:
    """Returns an RGB Pillow image of the pixels, scaled by `zoom`, with the annotations drawn over them.

    The first three channels show as colour. Two unbounded ones are vectors, and else the first is grey.
    """
    pixels = annotated.pixels()
    image = Image.fromarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0])
    if pixels.shape[2] == 2 and annotated.format.max_value is None:
        image = _vectors_as_colors(annotated)
    size = max(1, round(image.width * zoom)), max(1, round(image.height * zoom))
    image = image.resize(size, Image.Resampling.NEAREST if zoom >= 1 else Image.Resampling.BICUBIC)
    image = image.convert("RGB")
    if annotated.instance_masks is not None:
        for mask, label in zip(annotated.instance_masks, annotated.labels.tolist(), strict=True):
            _tint(image, _resized(mask, size) != 0, color_of(label))
    if annotated.mask is not None:
        ids = _resized(_as_ids(annotated.mask), size)
        for label in np.unique(ids[ids != 0]).tolist():
            if label == IGNORED or annotated.instance_masks is None:
                _tint(image, ids == label, _GREY if label == IGNORED else color_of(label))
    draw = ImageDraw.Draw(image)
    if annotated.boxes is not None:
        boxes = annotated.boxes if annotated.corners is None else annotated.corners
        _draw_boxes(draw, (boxes * zoom).tolist(), annotated.labels.tolist(), classes, size)
    for number, x, y, is_hidden in _labelled_points(annotated):
        fill, outline = (None, color_of(number)) if is_hidden else (color_of(number), "white")
        draw.circle((x * zoom, y * zoom), 3, fill, outline)
    return image


def legend_of(shown: Iterable[object], source: Source) -> tuple[LegendEntry, ...]:
    """Returns what each colour stands for in the images shown: the classes, and then the keypoints."""
    labels: set[int] = set()
    numbers: set[int] = set()
    has_ignored = False
    for annotated in (one for one in shown if isinstance(one, AnnotatedImage)):
        if annotated.boxes is not None:
            labels.update(annotated.labels.tolist())
        if annotated.mask is not None:
            ids = set(np.unique(_as_ids(annotated.mask)).tolist())
            has_ignored |= IGNORED in ids
            labels |= ids - {0, IGNORED} if annotated.instance_masks is None else set()
        numbers.update(number for number, *_ in _labelled_points(annotated))
    point_names = source.annotations.keypoint_names if source.annotations else ()
    return (
        *(LegendEntry(class_name(label, source.classes), color_of(label)) for label in sorted(labels)),
        *[LegendEntry("ignored", _GREY)] * has_ignored,
        *(LegendEntry(class_name(k, point_names), color_of(k), is_point=True) for k in sorted(numbers)),
    )


def class_name(label: int, classes: Sequence[str]) -> str:
    """Returns the name of a label's class, or the label as text if it has no name."""
    return classes[label] if 0 <= label < len(classes) else str(label)


def color_of(number: int) -> Color:
    """Returns the colour of a label or a keypoint's index. Neighbouring numbers get hues far apart."""
    levels = colorsys.hsv_to_rgb(number * _GOLDEN_ANGLE_TURNS % 1, 0.75, 1)
    red, green, blue = (round(255 * level) for level in levels)
    return red, green, blue


def _vectors_as_colors(flow: AnnotatedImage) -> Image.Image:
    """Returns an image whose hue is each vector's direction, and whose saturation is its length."""
    x, y = np.nan_to_num(flow.image if flow.format.layout is Layout.NCHW else np.moveaxis(flow.image, 2, 0))
    length = np.hypot(x, y)
    channels = np.arctan2(y, x) / (2 * np.pi) % 1, length / (length.max() or 1), np.ones_like(length)
    return Image.merge("HSV", [Image.fromarray((255 * one).astype(np.uint8)) for one in channels]).convert(
        "RGB"
    )


def _as_ids(mask: NDArray[Any]) -> NDArray[Any]:
    """Returns a mask as whole numbers. A stack of masks gives the number of the strongest one, from 1."""
    ids = np.rint(np.nan_to_num(mask)).astype(np.int64)
    return ids if ids.ndim == 2 else np.where(ids.any(axis=0), mask.argmax(axis=0) + 1, 0)


def _resized(mask: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    """Returns the mask resized to a width and height, by nearest neighbour."""
    columns, rows = (
        (2 * np.arange(new) + 1) * old // (2 * new) for new, old in zip(size, mask.shape[::-1], strict=True)
    )
    return np.asarray(mask[rows][:, columns])


def _tint(image: Image.Image, inside: NDArray[np.bool_], color: Color) -> None:
    """Paints the pixels where `inside` is true with a half-opaque colour, and their edge with a solid one."""
    around = np.pad(inside, 1, "edge")
    interior = inside & around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:]
    image.paste(color, mask=Image.fromarray(np.where(interior, 128, 255 * inside).astype(np.uint8)))


def _labelled_points(annotated: AnnotatedImage) -> Iterator[tuple[int, float, float, bool]]:
    """Yields the index, x and y of each keypoint that is labelled, and whether it is hidden."""
    groups = [] if annotated.keypoints is None else annotated.keypoints.tolist()
    if (loose := annotated.points) is not None:
        groups += loose.reshape(math.prod(loose.shape[:-2]), *loose.shape[-2:]).tolist()
    for points in groups:
        for number, (x, y, visibility, *_) in enumerate([*point, 2] for point in points):
            if visibility:
                yield number, x, y, visibility <= 1


def _draw_boxes(
    draw: ImageDraw.ImageDraw,
    boxes: list[list[float]],
    labels: list[int],
    classes: Sequence[str],
    size: tuple[int, int],
) -> None:
    """Draws boxes of two or four corners, and then the class name of each that has room for one."""
    anchors = [_draw_outline(draw, box, color_of(label)) for box, label in zip(boxes, labels, strict=True)]
    font = font_of(_FONT_SIZE)
    names = [printable(class_name(label, classes))[:24] for label in labels]
    places = place_labels(anchors, [round(font.getlength(name)) + 4 for name in names], size)
    for place, name, label in zip(places, names, labels, strict=True):
        if place:
            left, top, right, bottom = place
            draw.rectangle((left, top, right - 1, bottom - 1), color_of(label))
            draw.text((left + 2, (top + bottom) / 2), name, "black", font, anchor="lm")


def _draw_outline(draw: ImageDraw.ImageDraw, box: list[float], color: Color) -> Rectangle:
    """Draws a box, and returns the rectangle that its label should touch: of a rotated box, the top."""
    if len(box) == 8:
        draw.line([*box, *box[:2]], color, width=2, joint="curve")
        top, left = min(zip(map(round, box[1::2]), map(round, box[::2]), strict=True))
        return left, top, left, top
    left, top, right, bottom = map(round, box)
    draw.rectangle((left, top, max(left, right - 1), max(top, bottom - 1)), outline=color, width=2)
    return left, top, right, bottom


def place_labels(
    boxes: Sequence[Rectangle], lengths: Sequence[int], size: tuple[int, int]
) -> list[Rectangle | None]:
    """Returns a place for each box's label, at one of its corners, within the image and clear of the others.

    A label that finds none gets None. Its class is still in the legend.
    """
    width, height = size
    places: list[Rectangle | None] = []
    for (left, top, right, bottom), length in zip(boxes, lengths, strict=True):
        xs = [max(min(x, width - length), 0) for x in (left, right - length)]
        ys = top - _LABEL_HEIGHT, max(top, 0), min(bottom, height) - _LABEL_HEIGHT, bottom
        inside = (
            (x, y, x + length, y + _LABEL_HEIGHT) for x in xs for y in ys if 0 <= y <= height - _LABEL_HEIGHT
        )
        free = (one for one in inside if not any(other and _overlap(one, other) for other in places))
        places.append(next(free, None))
    return places


def _overlap(a: Rectangle, b: Rectangle) -> bool:
    return a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]
