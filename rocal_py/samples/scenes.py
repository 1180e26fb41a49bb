"""Draws one image of the sample set.

A scene is a landscape, a large shape that gives the class, and small shapes that never overlap it.
"""

import functools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageChops

from rocal_py.samples.painting import Color, Points, blend, coverage, ellipse, fill, glow, gradient
from rocal_py.samples.shapes import SHAPES, Shape

_WHITE = (255, 255, 255)
_SHADOW = (24, 20, 48)
_ASPECTS = (4 / 3, 4 / 3, 3 / 2, 3 / 2, 16 / 9, 1, 3 / 4, 2 / 3)
_LONGEST_SIDE = 560
_CLOUD_ELLIPSES = ((0, 0, 2.4, 0.55), (-0.7, 0.45, 0.9, 0.75), (0.5, 0.6, 1, 0.95))
"""For each: its offsets across and up, its half width and its half height."""
_PALETTES: tuple[tuple[Color, Color, Color], ...] = (  # the sky overhead, the horizon, the nearest ground
    ((104, 172, 232), (226, 242, 250), (126, 178, 96)),
    ((150, 170, 220), (255, 222, 196), (140, 158, 104)),
    ((98, 84, 150), (255, 184, 140), (86, 64, 100)),
    ((20, 28, 66), (92, 108, 160), (30, 44, 70)),
    ((132, 196, 214), (255, 240, 208), (208, 160, 104)),
    ((150, 182, 214), (238, 242, 248), (196, 212, 232)),
    ((186, 204, 200), (250, 240, 214), (168, 136, 84)),
)


@dataclass(frozen=True)
class Figure:
    """A shape with its position, size and rotation in an image."""

    shape: Shape
    center: Points
    radius: float
    tilt: float
    """In radians."""

    def to_pixels(self, points: Points) -> Points:
        """Returns the image coordinates of points that are given in the shape's square from -1 to 1."""
        cos, sin = np.cos(self.tilt), np.sin(self.tilt)
        pixels: Points = self.radius * points @ np.array([(cos, sin), (-sin, cos)]) + self.center
        return pixels

    @functools.cached_property
    def outline(self) -> Points:
        """The shape's outline, in pixels."""
        return self.to_pixels(self.shape.outline)

    @functools.cached_property
    def box(self) -> Points:
        """The bounding box, as its top left and its bottom right corner."""
        return np.array([self.outline.min(axis=0), self.outline.max(axis=0)])


def draw_scene(subject: Shape, rng: np.random.Generator) -> tuple[Image.Image, list[Figure]]:
    """Returns a random image whose largest shape is `subject`, and its figures, with the subject first."""
    aspect = rng.choice(_ASPECTS)
    longest = rng.integers(360, _LONGEST_SIDE)
    size = round(longest * min(aspect, 1)), round(longest / max(aspect, 1))
    canvas = _landscape(size, rng)
    figures = _arrange(subject, size, rng)
    for figure in figures:
        _paint_figure(canvas, figure, rng)
    return ImageChops.add(canvas, _grain(), offset=-128), figures


def draw_motion(
    subject: Shape, heading: tuple[int, int], size: tuple[int, int], count: int, rng: np.random.Generator
) -> Iterator[Image.Image]:
    """Yields `count` frames in which a shape crosses a landscape. `heading` is its direction in x and y."""
    landscape = _landscape(size, rng)
    middle = rng.uniform(0.4, 0.6, 2)
    seed = rng.integers(2**32)
    for progress in np.linspace(-0.35, 0.35, count):
        figure = Figure(subject, (middle + progress * np.array(heading)) * size, min(size) / 5, progress)
        _paint_figure(frame := landscape.copy(), figure, np.random.default_rng(seed))
        yield frame


def _landscape(size: tuple[int, int], rng: np.random.Generator) -> Image.Image:
    """Returns a random background of sky, sun, clouds and four ranges of hills."""
    width, height = size
    overhead, horizon, ground = (
        _jittered(color, 12, rng) for color in _PALETTES[rng.integers(len(_PALETTES))]
    )
    skyline = height * rng.uniform(0.45, 0.62)
    canvas = Image.new("RGB", size, horizon)
    canvas.paste(gradient((width, int(skyline)), overhead, horizon))

    # The sun, then the clouds.
    x, y = int(width * rng.uniform(0.1, 0.9)), int(skyline * rng.uniform(0.2, 0.8))
    glow_radius = height // 4
    glow(canvas, (x - glow_radius, y - glow_radius, x + glow_radius, y + glow_radius), (255, 240, 200), 0.6)
    fill(canvas, ellipse(x, y, height * rng.uniform(0.04, 0.07)), (255, 250, 228))
    for _ in range(rng.integers(1, 4)):
        x, y = int(rng.integers(width)), int(skyline * rng.uniform(0.15, 0.7))
        cloud_scale = height * rng.uniform(0.03, 0.06)
        color = blend(blend(overhead, horizon, 0.7), _WHITE, 0.45)
        for across, up, half_width, half_height in _CLOUD_ELLIPSES:
            outline = ellipse(
                x + across * cloud_scale,
                y - up * cloud_scale,
                half_width * cloud_scale,
                half_height * cloud_scale,
            )
            fill(canvas, outline, color)

    for nearness in 0.25, 0.5, 0.75, 1:
        level = skyline + (height - skyline) * (nearness - 0.25) * 0.8
        color = blend(blend(horizon, overhead, 0.5), ground, nearness)
        _paint_hills(canvas, level, 1.5 - nearness, color, rng)
    return canvas


def _paint_hills(
    canvas: Image.Image, level: float, roughness: float, color: Color, rng: np.random.Generator
) -> None:
    """Paints a range of hills whose ridge varies around y = `level`, and the ground below it."""
    width, height = canvas.size
    x = np.linspace(0, width, 120)
    waves = rng.uniform(0.7, 1.4, (4, 1)) * [[1], [2.3], [5], [11]]
    ripples = np.sin(2 * np.pi * (waves * x / width + rng.random((4, 1)))) * (roughness / waves) ** 1.3
    ridge = level + 0.035 * height * ripples.sum(axis=0)
    foot = int(ridge.max()) + 1
    fill(canvas, np.vstack([np.column_stack([x, ridge]), [(width, foot + 1), (0, foot + 1)]]), color)
    if foot < height:
        canvas.paste(gradient((width, height - foot), color, blend(color, _SHADOW, 0.18)), (0, foot))


def _arrange(subject: Shape, size: tuple[int, int], rng: np.random.Generator) -> list[Figure]:
    """Returns the subject and up to eight small figures, inside the image and clear of each other."""
    width, height = size

    def propose(shape: Shape, share: float, spread: float) -> Figure:
        radius = share * min(size)
        x = width * (0.5 + rng.uniform(-spread, spread))
        y = height * rng.uniform(0.12, 0.52) if shape.flies else height * rng.uniform(0.78, 0.96) - radius
        return Figure(shape, np.array([x, y]), radius, rng.uniform(-1, 1) * (0.5 if shape.flies else 0.08))

    def fits(figure: Figure) -> bool:
        top_left, bottom_right = figure.box
        is_clear = all(
            (top_left > other.box[1] + 2).any() or (bottom_right < other.box[0] - 2).any()
            for other in figures
        )
        return is_clear and bool((top_left > 2).all() and (bottom_right + 2 < size).all())

    figures: list[Figure] = []
    while not figures:
        if fits(figure := propose(subject, rng.uniform(0.28, 0.4), 0.16)):
            figures.append(figure)
    for _ in range(8):
        if fits(figure := propose(SHAPES[rng.integers(len(SHAPES))], rng.uniform(0.07, 0.13), 0.45)):
            figures.append(figure)
    return figures


def _paint_figure(canvas: Image.Image, figure: Figure, rng: np.random.Generator) -> None:
    """Paints a figure and its details, over a shadow if it stands on the ground."""
    window, alpha = coverage(figure.outline)
    left, top, right, bottom = window
    if not figure.shape.flies:
        depth = int(figure.radius / 6)
        glow(canvas, (left, bottom - depth, right, bottom + depth), _SHADOW, 0.4)

    color = _jittered(figure.shape.color, 18, rng)
    sprite = gradient(alpha.size, blend(color, _WHITE, 0.2), blend(color, _SHADOW, 0.15))
    for polygon, detail_color in figure.shape.details:
        fill(sprite, figure.to_pixels(polygon) - (left, top), detail_color)
    canvas.paste(sprite, window, alpha)


def _jittered(color: Color, amount: int, rng: np.random.Generator) -> Color:
    """Returns the colour with each channel moved at random by up to `amount`."""
    red, green, blue = np.clip(rng.integers(-amount, amount + 1, 3) + color, 0, 255).tolist()
    return red, green, blue


@functools.cache
def _grain() -> Image.Image:
    """Returns noise around mid-grey, which brings the JPEGs' decoding cost nearer to a photograph's."""
    noise = np.random.default_rng(0).normal(128.5, 3, (_LONGEST_SIDE, _LONGEST_SIDE))
    return Image.fromarray(noise.astype(np.uint8)).convert("RGB")
