"""Says how a video stores its colours, and converts them to RGB by the formula of their standard."""

import functools
import re
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.codecs.image import Bytes
from rocal_py.errors import DecodeError

_UNSPECIFIED = 2
"""The number of the matrix of a stream that names none."""
_RGB_PLANES = "gbrp"
_UNPACKED = {"uyvy422": "yuv422p", "yuyv422": "yuv422p", "nv12": "yuv420p", "nv21": "yuv420p"}
"""The formats of YUV that interleave their values, each with the one that holds the same in planes."""
_YUV_PLANES = re.compile(r"yuv[ja]?(4[124][0124])p(?:(\d+)le)?")
_CHROMA_SHIFTS = {"444": (0, 0), "440": (0, 1), "422": (1, 0), "420": (1, 1), "411": (2, 0), "410": (2, 2)}
_BT601 = 0.299, 0.114
_LUMA_WEIGHTS = {
    1: (0.2126, 0.0722),  # BT.709
    _UNSPECIFIED: _BT601,
    4: (0.30, 0.11),  # FCC
    5: _BT601,
    6: _BT601,
    7: (0.212, 0.087),  # SMPTE 240M
    9: (0.2627, 0.0593),  # BT.2020
}
"""Those of red and blue, by the matrix's number in ITU-T H.273."""
_NO_RANGE, _FULL_RANGE = 0, 2  # as FFmpeg numbers them


class Colors(NamedTuple):
    """How the three planes of a video's frames hold their colours."""

    is_yuv: bool
    shift_x: int
    shift_y: int
    """A pixel of the second and third planes covers 2**shift pixels of the first."""
    bits: int
    matrix: int
    full_range: bool

    @classmethod
    def of(cls, frame: Any) -> Self:
        """Returns those of a decoded frame. Raises `DecodeError` for a matrix that is not supported."""
        name = frame.format.name
        if not (match := _YUV_PLANES.fullmatch(_planar_format(name))):
            return cls(False, 0, 0, 8, frame.colorspace, True)
        if frame.colorspace not in _LUMA_WEIGHTS:
            raise DecodeError(
                f"its colour matrix is number {frame.colorspace} of H.273; convert it to BT.601, 709 or 2020"
            )
        full_range = frame.color_range == _FULL_RANGE or name.startswith("yuvj")
        return cls(True, *_CHROMA_SHIFTS[match[1]], int(match[2] or 8), frame.colorspace, full_range)

    @property
    def dtype(self) -> np.dtype[Any]:
        """The type of a plane's values."""
        return np.dtype(np.uint8 if self.bits == 8 else np.uint16)

    def contradicts(self, frame: Any) -> bool:
        """Whether a frame names another matrix or range. One that names none has its container's."""
        named = Colors.of(frame)
        return self.is_yuv and (
            (named.matrix != _UNSPECIFIED and _LUMA_WEIGHTS[named.matrix] != _LUMA_WEIGHTS[self.matrix])
            or (frame.color_range != _NO_RANGE and named.full_range != self.full_range)
        )


def planes_of(frame: Any, colors: Colors) -> list[Any]:
    """Returns the values of a frame's three planes. FFmpeg converts a frame that is stored otherwise."""
    if (planar := _planar_format(frame.format.name)) != frame.format.name:
        frame = frame.reformat(format=planar, threads=1)
    return [plane_values(plane, colors) for plane in frame.planes[:3]]


def plane_values(plane: Any, colors: Colors) -> Any:
    """Returns a view of a plane, as (height, width)."""
    return np.frombuffer(plane, colors.dtype).reshape(plane.height, -1)[:, : plane.width]


def _planar_format(name: str) -> str:
    return name if _YUV_PLANES.fullmatch(name) else _UNPACKED.get(name, _RGB_PLANES)


@functools.cache
def rgb_matrix(colors: Colors) -> NDArray[np.float32]:
    """Returns a row for each of red, green and blue in 0–255: a weight for each plane, and an offset."""
    if not colors.is_yuv:
        return np.eye(4, dtype=np.float32)[[2, 0, 1]]
    red, blue = _LUMA_WEIGHTS[colors.matrix]
    luma = np.array([red, 1 - red - blue, blue])
    to_yuv = np.stack([luma, ([0, 0, 1] - luma) / (2 - 2 * blue), ([1, 0, 0] - luma) / (2 - 2 * red)])
    unit = 2 ** (colors.bits - 8)
    spans = np.full(3, 2**colors.bits - 1) if colors.full_range else unit * np.array([219, 224, 224])
    zeros = unit * np.array([0 if colors.full_range else 16, 128, 128])
    weights = 255 * np.linalg.inv(to_yuv) / spans
    return np.column_stack([weights, -weights @ zeros]).astype(np.float32)


@kernel
def planes_to_rgb(
    first: Any,
    second: Any,
    third: Any,
    shift_x: int,
    shift_y: int,
    matrix: Any,
    left: int,
    top: int,
    out: Bytes,
) -> None:
    """Converts a window of some frames. Each pixel takes the chroma of the block that it lies in.

    Args:
        first: The first plane of each frame, as (frames, height, width).
        second: The second planes.
        third: The third planes.
        shift_x: See `Colors`.
        shift_y: See `Colors`.
        matrix: See `rgb_matrix`.
        left: The window's left edge, which is that of a block.
        top: Its top edge, which is that of a block too.
        out: Receives the pixels, as (frames, height, 3 × width).
    """
    frames, height, width = out.shape[0], out.shape[1], out.shape[2] // 3
    blocks = -(-width >> shift_x)
    chroma = np.empty((3, blocks << shift_x), np.float32)  # what it adds to each channel, along a row
    reds, greens, blues = chroma[0], chroma[1], chroma[2]
    red, green, blue = matrix[0, 0], matrix[1, 0], matrix[2, 0]
    for frame in range(frames):
        for y in range(height):
            if not y & (1 << shift_y) - 1:
                row, start = top + y >> shift_y, left >> shift_x
                us, vs = second[frame, row, start:], third[frame, row, start:]
                for channel in range(3):
                    _weigh_chroma(us, vs, matrix[channel], shift_x, blocks, chroma[channel])
            lumas, pixels = first[frame, top + y, left:], out[frame, y]
            for x in range(width):
                luma = np.float32(lumas[x])
                pixels[3 * x] = _byte(red * luma + reds[x])
                pixels[3 * x + 1] = _byte(green * luma + greens[x])
                pixels[3 * x + 2] = _byte(blue * luma + blues[x])


@inline
def _weigh_chroma(us: Any, vs: Any, weights: Any, shift: int, blocks: int, out: Any) -> None:
    """Writes one channel's sum of the chroma and the offset, for each pixel of a row."""
    of_u, of_v, offset = weights[1], weights[2], weights[3] + np.float32(0.5)  # so that truncating rounds
    if shift == 1:  # nearly every video; written out, it is vectorised
        for x in range(blocks):
            out[2 * x] = out[2 * x + 1] = of_u * np.float32(us[x]) + of_v * np.float32(vs[x]) + offset
    else:
        for x in range(blocks << shift):
            out[x] = of_u * np.float32(us[x >> shift]) + of_v * np.float32(vs[x >> shift]) + offset


@inline
def _byte(value: Any) -> Any:
    return np.uint8(np.int32(min(max(value, np.float32(0)), np.float32(255))))
