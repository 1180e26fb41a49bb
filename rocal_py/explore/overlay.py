"""A scene as it is shown: its pixels, under its masks, boxes and keypoints."""

import colorsys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from rocal_py.explore.scenes import Scene
from rocal_py.explore.sheet import font_of
from rocal_py.markup import printable
from rocal_py.sources.annotations import IGNORED

Color = tuple[int, int, int]


_GOLDEN_TURN = 0.381966
_FONT_SIZE = 11


def render(scene: Scene, zoom: float, classes: Sequence[str]) -> Image.Image:
    """The first three channels show as colour; of fewer than three, the first as grey."""
    pixels = scene.pixels()
    image = Image.fromarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0])
    size = max(1, round(image.width * zoom)), max(1, round(image.height * zoom))
    image = image.resize(size, Image.Resampling.NEAREST if zoom >= 1 else Image.Resampling.BICUBIC)
    image = image.convert("RGB")
    if scene.instance_masks is not None:
        for mask, label in zip(scene.instance_masks, scene.labels.tolist(), strict=True):
            _tint(image, _resized(mask, size) != 0, color_of(label))
    if scene.mask is not None:
        ids = _resized(scene.mask, size)
        for label in np.unique(ids[ids != 0]).tolist():
            if label == IGNORED or scene.instance_masks is None:
                _tint(image, ids == label, (160, 160, 160) if label == IGNORED else color_of(label))
    pen = ImageDraw.Draw(image)
    if scene.boxes is not None:
        for box, label in zip((scene.boxes * zoom).tolist(), scene.labels.tolist(), strict=True):
            _outline(pen, box, class_name(label, classes), color_of(label), image.width)
    for points in () if scene.keypoints is None else scene.keypoints.tolist():
        for number, (x, y, visibility) in enumerate(points):
            if visibility:  # a hidden point is a ring
                fill, rim = (color_of(number), "white") if visibility > 1 else (None, color_of(number))
                pen.circle((x * zoom, y * zoom), 3, fill, rim)
    return image


def class_name(label: int, classes: Sequence[str]) -> str:
    return classes[label] if 0 <= label < len(classes) else str(label)


def color_of(number: int) -> Color:
    """Neighbouring numbers get hues that are far apart."""
    levels = colorsys.hsv_to_rgb(number * _GOLDEN_TURN % 1, 0.75, 1)
    red, green, blue = (round(255 * level) for level in levels)
    return red, green, blue


def _resized(mask: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    columns, rows = (
        (2 * np.arange(new) + 1) * old // (2 * new) for new, old in zip(size, mask.shape[::-1], strict=True)
    )
    return np.asarray(mask[rows][:, columns])


def _tint(image: Image.Image, inside: NDArray[np.bool_], color: Color) -> None:
    """Half opaque, with a solid edge."""
    around = np.pad(inside, 1, "edge")
    interior = inside & around[:-2, 1:-1] & around[2:, 1:-1] & around[1:-1, :-2] & around[1:-1, 2:]
    image.paste(color, mask=Image.fromarray(np.where(interior, 128, 255 * inside).astype(np.uint8)))


def _outline(pen: ImageDraw.ImageDraw, box: list[float], name: str, color: Color, width: int) -> None:
    """The name sits above the box, or inside it where there is no room."""
    left, top, right, bottom = map(round, box)
    pen.rectangle((left, top, max(left, right - 1), max(top, bottom - 1)), outline=color, width=2)
    font, name, height = font_of(_FONT_SIZE), printable(name)[:24], _FONT_SIZE + 2
    length = round(font.getlength(name)) + 4
    x, y = max(min(left, width - length), 0), top - height if top >= height else top
    pen.rectangle((x, y, x + length - 1, y + height - 1), color)
    pen.text((x + 2, y + height / 2), name, "black", font, anchor="lm")
