"""Drawing helpers for the sample set: they make polygons, and paint them with anti-aliased edges.

Points are rows of x, y, with pixel centres at +0.5.
"""

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

Points = NDArray[np.float64]
Color = tuple[int, int, int]
Window = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""

_SUBPIXELS = 4


def ellipse(x: float, y: float, half_width: float, half_height: float | None = None) -> Points:
    """Returns a polygon that approximates an ellipse around (x, y), or without `half_height` a circle."""
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    return np.column_stack(
        [x + half_width * np.cos(angles), y + (half_height or half_width) * np.sin(angles)]
    )


def rectangle(left: float, top: float, right: float, bottom: float) -> Points:
    """Returns a rectangle's four corners, clockwise from the top left."""
    return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])


def smooth_curve(*corners: tuple[float, float]) -> Points:
    """Returns a smooth curve from the first corner to the last, by Chaikin's corner cutting."""
    points = np.array(corners)
    for _ in range(3):
        cuts = np.stack(
            [0.75 * points[:-1] + 0.25 * points[1:], 0.25 * points[:-1] + 0.75 * points[1:]], axis=1
        )
        points = np.vstack([points[:1], cuts.reshape(-1, 2), points[-1:]])
    return points


def mirrored(points: Points) -> Points:
    """Returns the points reflected about x = 0, in reverse order, so that they continue an outline."""
    return points[::-1] * (-1, 1)


def blend(first: Color, second: Color, share: float) -> Color:
    """Returns the colour that is `share` of the way from `first` to `second`."""
    red, green, blue = (round(a + (b - a) * share) for a, b in zip(first, second, strict=True))
    return red, green, blue


def coverage(polygon: Points) -> tuple[Window, Image.Image]:
    """Returns the window around a polygon, and how much of each pixel there it covers, from 0 to 255."""
    left, top = map(int, np.floor(polygon.min(axis=0)))
    right, bottom = map(int, np.floor(polygon.max(axis=0)) + 1)
    supersampled = Image.new("L", ((right - left) * _SUBPIXELS, (bottom - top) * _SUBPIXELS))
    ImageDraw.Draw(supersampled).polygon(((polygon - (left, top)) * _SUBPIXELS).ravel().tolist(), fill=255)
    return (left, top, right, bottom), supersampled.reduce(_SUBPIXELS)


def fill(canvas: Image.Image, polygon: Points, color: Color) -> None:
    """Paints a polygon on the canvas, with anti-aliased edges."""
    window, alpha = coverage(polygon)
    canvas.paste(color, window, alpha)


def gradient(size: tuple[int, int], top: Color, bottom: Color) -> Image.Image:
    """Returns an image whose colour changes evenly from top to bottom. `size` is width and height."""
    column = np.linspace(top, bottom, size[1]).round().astype(np.uint8)
    return Image.fromarray(column[:, None]).resize(size, Image.Resampling.NEAREST)


def glow(canvas: Image.Image, window: Window, color: Color, strength: float) -> None:
    """Paints an ellipse whose opacity fades from `strength` in the middle to 0 at the window's edge."""
    y, x = np.ogrid[-1:1:24j, -1:1:24j]
    alpha = 255 * strength * np.clip(1 - x * x - y * y, 0, 1) ** 2
    size = window[2] - window[0], window[3] - window[1]
    canvas.paste(
        color, window, Image.fromarray(alpha.astype(np.uint8)).resize(size, Image.Resampling.BILINEAR)
    )
