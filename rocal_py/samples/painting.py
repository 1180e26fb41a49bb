"""Polygons, and painting them with smooth edges. Points are x, y with pixel centres at +0.5."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

Points = NDArray[np.float64]
Colour = tuple[int, int, int]
Window = tuple[int, int, int, int]

_SUBPIXELS = 4


def ellipse(x: float, y: float, half_width: float, half_height: float | None = None) -> Points:
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    return np.column_stack(
        [x + half_width * np.cos(angles), y + (half_height or half_width) * np.sin(angles)]
    )


def rectangle(left: float, top: float, right: float, bottom: float) -> Points:
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def rounded(*corners: tuple[float, float]) -> Points:
    """A smooth curve from the first corner to the last, by Chaikin's corner cutting."""
    points = np.array(corners)
    for _ in range(3):
        cuts = np.stack(
            [0.75 * points[:-1] + 0.25 * points[1:], 0.25 * points[:-1] + 0.75 * points[1:]], axis=1
        )
        points = np.vstack([points[:1], cuts.reshape(-1, 2), points[-1:]])
    return points


def mirrored(points: Points) -> Points:
    return points[::-1] * (-1, 1)


def blend(first: Colour, second: Colour, share: float) -> Colour:
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(first, second, strict=True))
    return red, green, blue


def coverage(polygon: Points) -> tuple[Window, Image.Image]:
    """The pixels around a polygon, and how much of each it covers, from 0 to 255."""
    left, top = map(int, np.floor(polygon.min(axis=0)))
    right, bottom = map(int, np.floor(polygon.max(axis=0)) + 1)
    fine = Image.new("L", ((right - left) * _SUBPIXELS, (bottom - top) * _SUBPIXELS))
    ImageDraw.Draw(fine).polygon(((polygon - (left, top)) * _SUBPIXELS).ravel().tolist(), fill=255)
    return (left, top, right, bottom), fine.reduce(_SUBPIXELS)


def fill(canvas: Image.Image, polygon: Points, colour: Colour) -> None:
    window, alpha = coverage(polygon)
    canvas.paste(colour, window, alpha)


def gradient(size: tuple[int, int], top: Colour, bottom: Colour) -> Image.Image:
    column = np.linspace(top, bottom, size[1]).round().astype(np.uint8)
    return Image.fromarray(column[:, None]).resize(size, Image.Resampling.NEAREST)


def glow(canvas: Image.Image, window: Window, colour: Colour, strength: float) -> None:
    """Paint an ellipse that fades from its middle to nothing at the window's edge."""
    y, x = np.ogrid[-1:1:24j, -1:1:24j]
    alpha = 255 * strength * np.clip(1 - x * x - y * y, 0, 1) ** 2
    size = window[2] - window[0], window[3] - window[1]
    canvas.paste(
        colour, window, Image.fromarray(alpha.astype(np.uint8)).resize(size, Image.Resampling.BILINEAR)
    )
