"""Images with captions, laid out as cards: as HTML in a notebook, or as one image in a file."""

import base64
import contextlib
import functools
import io
import math
import os
from dataclasses import dataclass
from typing import NamedTuple
from xml.etree.ElementTree import Element

from PIL import Image, ImageDraw, ImageFont

from rocal_py.markup import CARD, FAINT_INK, INK, PAPER, element, html, printable

_GAP = 8
_LINE = 18
_FONT_SIZE = 13
_ASPECT = 2
_FONTS = (
    "DejaVuSans.ttf",
    "Arial Unicode.ttf",
    "arial.ttf",
    "LiberationSans-Regular.ttf",
    "NotoSans-Regular.ttf",
)


@functools.cache
def font_of(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """A font of the system's if there is one, since Pillow's own has little beyond ASCII."""
    for name in _FONTS:
        with contextlib.suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


class Tile(NamedTuple):
    image: Image.Image
    title: str = ""


class Card(NamedTuple):
    tiles: list[Tile]
    caption: str = ""
    details: tuple[str, ...] = ()
    hint: str = ""
    """Shown in a notebook, under the pointer."""


@dataclass(frozen=True, repr=False)
class Sheet:
    """Displays itself in a notebook. `least_width` leaves room for long captions."""

    cards: list[Card]
    note: str = ""
    least_width: int = 0

    def save(self, path: str | os.PathLike[str]) -> None:
        """The suffix chooses the format, such as PNG or JPEG."""
        self.image().save(path, quality=92)

    def image(self) -> Image.Image:
        cards = self._drawn_cards()
        width, height = cards[0].width + _GAP, cards[0].height + _GAP
        rows = math.ceil(len(cards) / max(1, round(math.sqrt(_ASPECT * len(cards) * height / width))))
        columns = math.ceil(len(cards) / rows)
        size = columns * width + _GAP, rows * height + _GAP + _LINE * bool(self.note)
        sheet = Image.new("RGB", size, PAPER)
        for number, card in enumerate(cards):
            row, column = divmod(number, columns)
            sheet.paste(card, (_GAP + column * width, _GAP + row * height))
        _write(sheet, (_GAP, rows * height + _GAP // 2), sheet.width - 2 * _GAP, self.note, FAINT_INK)
        return sheet

    def __repr__(self) -> str:
        return f"<{len(self.cards)} cards: a notebook displays them, and .save('grid.png') writes them>"

    def _repr_html_(self) -> str:
        note = [element("div", self.note, style="flex-basis:100%")] if self.note else []
        return html(
            *map(self._card_element, self.cards),
            *note,
            style=f"display:flex; flex-wrap:wrap; gap:{_GAP}px; padding:{_GAP}px; border-radius:6px; "
            f"background:{PAPER}; color:{FAINT_INK}; font:{_FONT_SIZE}px/{_LINE}px sans-serif",
        )

    def _card_element(self, card: Card) -> Element:
        # With no width of its own, a line wraps at the images' instead of widening the card.
        fitted = "width:0; min-width:100%; overflow-wrap:anywhere"
        tiles = (
            element("div", element("div", title, style=fitted), _picture_element(image, card.caption))
            for image, title in card.tiles
        )
        row = f"display:flex; flex-wrap:wrap; gap:{_GAP}px; justify-content:center; align-items:center"
        return element(
            "div",
            element("div", *tiles, style=f"{row}; min-width:{self.least_width}px"),
            element("div", card.caption, style=f"{fitted}; color:{INK}; margin-top:4px"),
            *(element("div", detail, style=fitted) for detail in card.details),
            title=card.hint,
            style=f"background:{CARD}; padding:{_GAP}px; text-align:center",
        )

    def _drawn_cards(self) -> list[Image.Image]:
        """All of one size: each column is as wide as its widest image."""
        columns = list(zip(*(card.tiles for card in self.cards), strict=True))
        widths = [max(self.least_width, *(tile.image.width for tile in column)) for column in columns]
        height = max(tile.image.height for column in columns for tile in column)
        top = _LINE + 4 if any(tile.title for tile in self.cards[0].tiles) else _GAP
        lines = 1 + max(len(card.details) for card in self.cards)
        size = sum(widths) + _GAP * (len(widths) + 1), top + height + lines * _LINE + 6
        drawn = []
        for card in self.cards:
            paper, left = Image.new("RGB", size, CARD), _GAP
            for width, (image, title) in zip(widths, card.tiles, strict=True):
                corner = left + (width - image.width) // 2, top + (height - image.height) // 2
                paper.paste(image, corner)
                _write(paper, (left, 2), width, title, FAINT_INK)
                left += width + _GAP
            for line, text in enumerate((card.caption, *card.details)):
                corner = _GAP, top + height + 3 + line * _LINE
                _write(paper, corner, size[0] - 2 * _GAP, text, FAINT_INK if line else INK)
            drawn.append(paper)
        return drawn


def _picture_element(image: Image.Image, description: str) -> Element:
    image.save(encoded := io.BytesIO(), "JPEG", quality=95, subsampling=0)
    source = f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
    made = element("img", alt=description, style="display:block; margin:0; max-width:none")
    made.set("src", source)  # too long to be worth checking letter by letter
    return made


def _write(paper: Image.Image, corner: tuple[int, int], width: int, text: str, ink: str) -> None:
    """One centred line, cut short if it is wider than `width`."""
    font = font_of(_FONT_SIZE)
    shown = text = printable(text).replace("×", "x")[:width]  # Pillow's font has no ×
    while text and font.getlength(shown) > width:
        text = text[:-1]
        shown = f"{text}…"
    ImageDraw.Draw(paper).text((corner[0] + width / 2, corner[1] + _LINE / 2), shown, ink, font, anchor="mm")
