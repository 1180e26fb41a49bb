"""A pipeline's output as one picture: a card for each sample, holding all its images above its class."""

import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

from rocal_py.errors import GraphError
from rocal_py.kernels.format import Format

if TYPE_CHECKING:
    from rocal_py.pipeline import Pipeline

_PAPER = (244, 244, 247)
_CARD = (255, 255, 255)
_INK = (36, 36, 48)
_FAINT_INK = (112, 112, 128)
_GAP = 8
_LINE = 20
_FONT_SIZE = 13
_SMALLEST_SIDE = 96
_LARGEST_SIDE = 320
_ASPECT = 2


def preview(pipe: "Pipeline", count: int) -> Image.Image:
    """The first `count` samples of the coming epoch. The epoch does not advance."""
    return draw_grid(pipe.peek(count)._asdict(), pipe.formats, pipe.source.classes)


def draw_grid(
    outputs: Mapping[str, Any], formats: Mapping[str, Format], classes: Sequence[str]
) -> Image.Image:
    """`outputs` is a batch. Those in `formats` are drawn, and the one called `labels` is written."""
    if not formats:
        raise GraphError("there is nothing to draw: none of the pipeline's outputs is an image")
    views = {name: [format.to_pixels(sample) for sample in outputs[name]] for name, format in formats.items()}
    zoom = _zoom(max(max(pixels.shape[:2]) for view in views.values() for pixels in view))
    tiles = {name: [_tile(pixels, zoom) for pixels in view] for name, view in views.items()}
    cards = _cards(tiles)
    for card, label in zip(cards, outputs.get("labels", ()), strict=False):
        _write(card, (_GAP, card.height - _LINE - 2), card.width - 2 * _GAP, _caption(label, classes), _INK)
    return _arrange(cards)


def _zoom(longest_side: int) -> float:
    """One factor for all images, so that their sizes can be compared."""
    if longest_side < _SMALLEST_SIDE:
        return math.ceil(_SMALLEST_SIDE / longest_side)
    return min(1, _LARGEST_SIDE / longest_side)


def _tile(pixels: NDArray[np.uint8], zoom: float) -> Image.Image:
    """Shows the first three channels as colour; of fewer than three, the first as grey."""
    image = Image.fromarray(pixels[..., :3] if pixels.shape[2] >= 3 else pixels[..., 0])
    size = max(1, round(image.width * zoom)), max(1, round(image.height * zoom))
    return image.resize(size, Image.Resampling.NEAREST if zoom >= 1 else Image.Resampling.LANCZOS)


def _cards(tiles: Mapping[str, list[Image.Image]]) -> list[Image.Image]:
    """Each output gets a column as wide as its widest image, under its name if there are several."""
    widths = {name: max(tile.width for tile in column) for name, column in tiles.items()}
    height = max(tile.height for column in tiles.values() for tile in column)
    top = _LINE + 2 if len(tiles) > 1 else _GAP
    size = sum(widths.values()) + _GAP * (len(tiles) + 1), top + height + _LINE + 4
    cards = []
    for row in zip(*tiles.values(), strict=True):
        card, left = Image.new("RGB", size, _CARD), _GAP
        for (name, width), tile in zip(widths.items(), row, strict=True):
            card.paste(tile, (left + (width - tile.width) // 2, top + (height - tile.height) // 2))
            if len(tiles) > 1:
                _write(card, (left, 2), width, name, _FAINT_INK)
            left += width + _GAP
        cards.append(card)
    return cards


def _arrange(cards: list[Image.Image]) -> Image.Image:
    width, height = cards[0].width + _GAP, cards[0].height + _GAP
    rows = math.ceil(len(cards) / max(1, round(math.sqrt(_ASPECT * len(cards) * height / width))))
    columns = math.ceil(len(cards) / rows)
    grid = Image.new("RGB", (columns * width + _GAP, rows * height + _GAP), _PAPER)
    for number, card in enumerate(cards):
        row, column = divmod(number, columns)
        grid.paste(card, (_GAP + column * width, _GAP + row * height))
    return grid


def _caption(label: NDArray[Any], classes: Sequence[str]) -> str:
    """The class's name, or its number if it has none. Anything but one whole number is not a class."""
    if label.size != 1 or label.dtype.kind not in "iu":
        return ""
    number = int(label.item())
    return classes[number] if 0 <= number < len(classes) else str(number)


def _write(
    card: Image.Image, corner: tuple[int, int], width: int, text: str, ink: tuple[int, int, int]
) -> None:
    """One centred line, cut short if it is wider than `width`."""
    font = ImageFont.load_default(_FONT_SIZE)
    shown = text = " ".join(text.split())
    while text and font.getlength(shown) > width:
        text = text[:-1]
        shown = f"{text}…"
    ImageDraw.Draw(card).text((corner[0] + width / 2, corner[1] + _LINE / 2), shown, ink, font, anchor="mm")
