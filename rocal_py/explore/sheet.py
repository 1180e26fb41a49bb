"""Lays out a preview's images and captions as cards: in HTML for a notebook, or as one image for a file."""

import base64
import contextlib
import functools
import io
import math
import os
from dataclasses import dataclass
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from PIL import Image, ImageDraw, ImageFont

from rocal_py.markup import CARD, FAINT_INK, INK, PAPER, element, html, printable

_GAP = 8
_LINE_HEIGHT = 18
_FONT_SIZE = 13
_TARGET_ASPECT = 2
_FRAME_MILLISECONDS = 125
_FONTS = (
    "DejaVuSans.ttf",
    "Arial Unicode.ttf",
    "arial.ttf",
    "LiberationSans-Regular.ttf",
    "NotoSans-Regular.ttf",
)


@functools.cache
def font_of(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    """Returns a font of this size: a system font if one is found, since Pillow's has little beyond ASCII."""
    for name in _FONTS:
        with contextlib.suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)


class TitledImage(NamedTuple):
    """One image on a card, with the title that is shown above it."""

    image: Image.Image
    title: str = ""
    later_frames: tuple[Image.Image, ...] = ()
    """If the image is the first frame of a clip: the others."""
    sound: bytes = b""
    """If the image shows audio: a WAV file, which a notebook gives a player."""

    def frame(self, progress: float) -> Image.Image:
        """Returns the frame that shows when this share of the clip has passed."""
        frames = self.image, *self.later_frames
        return frames[int(progress * len(frames))]


class Card(NamedTuple):
    """One cell of a sheet: images side by side, above a caption and lines of details."""

    images: list[TitledImage]
    caption: str = ""
    details: tuple[str, ...] = ()
    tooltip: str = ""
    """The text that a notebook shows while the pointer is over the card."""


class LegendEntry(NamedTuple):
    """What one colour of the annotations stands for: a class, or a keypoint."""

    name: str
    color: tuple[int, int, int]
    is_point: bool = False


@dataclass(frozen=True, repr=False)
class Sheet:
    """A grid of captioned images, as `Pipeline.show()` returns. A notebook displays it; `save` writes it.

    Args:
        cards: The cells of the grid. Each must have the same number of images.
        note: A line of text below the grid.
        min_width: The least width in pixels that is kept for images, to leave room for long captions.
        legend: The colours of the classes and keypoints that are drawn over the images.
    """

    cards: list[Card]
    note: str = ""
    min_width: int = 0
    legend: tuple[LegendEntry, ...] = ()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the sheet as one image file, in place of any file that is there.

        Args:
            path: The file. Its suffix chooses the format, such as PNG or JPEG. Clips move in a GIF, a WebP
                or a PNG, and otherwise show their first frame.

        Raises:
            ValueError: Pillow knows no format with that suffix.
            OSError: The file cannot be written.
        """
        count = 1 + max(len(titled.later_frames) for card in self.cards for titled in card.images)
        if count > 1 and os.fspath(path).lower().endswith((".gif", ".webp", ".png")):
            _save_animation([self.image((frame + 0.5) / count) for frame in range(count)], path)
        else:
            self.image().save(path, quality=92)

    def image(self, progress: float = 0.0) -> Image.Image:
        """Renders the sheet as one image.

        Args:
            progress: Which frame of each clip to show, from 0 for the first to just below 1 for the last.

        Returns:
            An RGB Pillow image, with the cards in a grid that is roughly twice as wide as it is high.
        """
        cards = self._render_cards(progress)
        width, height = cards[0].width + _GAP, cards[0].height + _GAP
        ideal_columns = max(1, round(math.sqrt(_TARGET_ASPECT * len(cards) * height / width)))
        rows = math.ceil(len(cards) / ideal_columns)
        columns = math.ceil(len(cards) / rows)
        size = columns * width + _GAP, rows * height + _GAP + _LINE_HEIGHT * bool(self.note)
        sheet = Image.new("RGB", size, PAPER)
        for number, card in enumerate(cards):
            row, column = divmod(number, columns)
            sheet.paste(card, (_GAP + column * width, _GAP + row * height))
        _draw_text(sheet, (_GAP, rows * height + _GAP // 2), sheet.width - 2 * _GAP, self.note, FAINT_INK)
        return _above_legend(sheet, self.legend)

    def __repr__(self) -> str:
        return f"<{len(self.cards)} cards: a notebook displays them, and .save('grid.png') writes them>"

    def _repr_html_(self) -> str:
        note = [element("div", self.note, style="flex-basis:100%")] if self.note else []
        entries = map(_legend_element, self.legend)
        legend = [element("div", *entries, style="flex-basis:100%; display:flex; flex-wrap:wrap; gap:0 12px")]
        return html(
            *(legend if self.legend else ()),
            *map(self._card_element, self.cards),
            *note,
            style=f"display:flex; flex-wrap:wrap; gap:{_GAP}px; padding:{_GAP}px; border-radius:6px; "
            f"background:{PAPER}; color:{FAINT_INK}; font:{_FONT_SIZE}px/{_LINE_HEIGHT}px sans-serif",
        )

    def _card_element(self, card: Card) -> Element:
        """Returns one card as HTML."""
        # With no width of its own, a text wraps at the images' width instead of widening the card.
        fitted = "width:0; min-width:100%; overflow-wrap:anywhere"
        figures = (
            element(
                "div",
                element("div", titled.title, style=fitted),
                _img_element(titled, card.caption),
                *[_audio_element(titled)] * bool(titled.sound),
            )
            for titled in card.images
        )
        row = f"display:flex; flex-wrap:wrap; gap:{_GAP}px; justify-content:center; align-items:center"
        return element(
            "div",
            element("div", *figures, style=f"{row}; min-width:{self.min_width}px"),
            element("div", card.caption, style=f"{fitted}; color:{INK}; margin-top:4px"),
            *(element("div", detail, style=fitted) for detail in card.details),
            title=card.tooltip,
            style=f"background:{CARD}; padding:{_GAP}px; text-align:center",
        )

    def _render_cards(self, progress: float) -> list[Image.Image]:
        """Returns each card as an image. All have one size: each column is as wide as its widest image."""
        columns = list(zip(*(card.images for card in self.cards), strict=True))
        widths = [max(self.min_width, *(titled.image.width for titled in column)) for column in columns]
        height = max(titled.image.height for column in columns for titled in column)
        top = _LINE_HEIGHT + 4 if any(titled.title for titled in self.cards[0].images) else _GAP
        lines = 1 + max(len(card.details) for card in self.cards)
        size = sum(widths) + _GAP * (len(widths) + 1), top + height + lines * _LINE_HEIGHT + 6
        rendered = []
        for card in self.cards:
            canvas = Image.new("RGB", size, CARD)
            left = _GAP
            for width, titled in zip(widths, card.images, strict=True):
                image = titled.frame(progress)
                corner = left + (width - image.width) // 2, top + (height - image.height) // 2
                canvas.paste(image, corner)
                _draw_text(canvas, (left, 2), width, titled.title, FAINT_INK)
                left += width + _GAP
            for line, text in enumerate((card.caption, *card.details)):
                corner = _GAP, top + height + 3 + line * _LINE_HEIGHT
                _draw_text(canvas, corner, size[0] - 2 * _GAP, text, FAINT_INK if line else INK)
            rendered.append(canvas)
        return rendered


def _save_animation(frames: list[Image.Image], file: Any, format: str | None = None) -> None:
    frames[0].save(
        file, format, save_all=True, append_images=frames[1:], duration=_FRAME_MILLISECONDS, loop=0
    )


def _img_element(titled: TitledImage, description: str) -> Element:
    """Returns an `img` element that embeds an image as a JPEG, or a clip as a WebP that moves."""
    encoded = io.BytesIO()
    format = "webp" if titled.later_frames else "jpeg"
    if titled.later_frames:
        _save_animation([titled.image, *titled.later_frames], encoded, format)
    else:
        titled.image.save(encoded, format, quality=95, subsampling=0)
    source = f"data:image/{format};base64,{base64.b64encode(encoded.getvalue()).decode()}"
    img = element("img", alt=description, style="display:block; margin:0; max-width:none")
    img.set("src", source)  # `element` would check this long text character by character
    return img


def _audio_element(titled: TitledImage) -> Element:
    """Returns a player that embeds an image's sound."""
    player = element("audio", controls="", style=f"display:block; width:{titled.image.width}px; height:32px")
    player.set("src", f"data:audio/wav;base64,{base64.b64encode(titled.sound).decode()}")
    return player


def _draw_text(canvas: Image.Image, corner: tuple[int, int], width: int, text: str, color: str) -> None:
    """Draws one centred line of text, cut short with an ellipsis if it is wider than `width`."""
    font = font_of(_FONT_SIZE)
    shown = text = printable(text).replace("×", "x")[:width]  # Pillow's font has no ×
    while text and font.getlength(shown) > width:
        text = text[:-1]
        shown = f"{text}…"
    ImageDraw.Draw(canvas).text(
        (corner[0] + width / 2, corner[1] + _LINE_HEIGHT / 2), shown, color, font, anchor="mm"
    )


def _legend_element(entry: LegendEntry) -> Element:
    """Returns a class's name after a square of its colour, or a keypoint's after a dot."""
    shape = f"display:inline-block; width:10px; height:10px; border-radius:{5 * entry.is_point}px"
    swatch = element("span", style=f"{shape}; margin-right:4px; background:rgb{entry.color}")
    return element("span", swatch, element("span", entry.name))


def _above_legend(image: Image.Image, legend: tuple[LegendEntry, ...]) -> Image.Image:
    """Returns the image with the legend below it, on as many lines as that needs."""
    if not legend:
        return image
    font = font_of(_FONT_SIZE)
    corners = []
    x, y = _GAP, image.height
    for entry in legend:
        length = round(font.getlength(printable(entry.name))) + 26
        if x > _GAP and x + length > image.width:
            x, y = _GAP, y + _LINE_HEIGHT
        corners.append((x, y))
        x += length
    canvas = Image.new("RGB", (image.width, y + _LINE_HEIGHT + _GAP), PAPER)
    canvas.paste(image)
    draw = ImageDraw.Draw(canvas)
    for entry, (x, y) in zip(legend, corners, strict=True):
        (draw.ellipse if entry.is_point else draw.rectangle)((x, y + 4, x + 9, y + 13), entry.color)
        draw.text((x + 14, y + _LINE_HEIGHT / 2), printable(entry.name), FAINT_INK, font, anchor="lm")
    return canvas
