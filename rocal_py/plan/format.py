"""The pixel format of an image: how its values are stored and what they mean."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from rocal_py.errors import GraphError
from rocal_py.types import Layout

ELEMENTS = ("uint8", "float32", "bfloat16", "float16", "uint16", "int16", "int32", "int64")
"""The dtypes that every back end takes. A step's `element` is its dtype's index here, or -1."""


@dataclass(frozen=True)
class Format:
    """An image's channels, dtype, range of values and layout.

    Every image in a graph has a format, which is known before any data is read.
    """

    channels: int
    dtype: str = "uint8"
    max_value: float | None = 255
    """The value of white: 255, 65535 or 1. None if the values are unbounded, as after normalising."""
    layout: Layout = Layout.NHWC
    mean: tuple[float, ...] = (0.0,)
    std: tuple[float, ...] = (1.0,)
    """For unbounded values, `value * std + mean` is the pixel in 0–255 again."""
    blank: bool = False
    """Whether padding is always 0, whatever an op's fill is, as for a depth map or an instance mask."""
    mask_padding: Callable[[], int] = field(default=int, compare=False)
    """For a mask of class ids: returns the id to pad with when an op's fill does not give one."""
    bgr: bool = False
    """Whether the colour channels are in the order blue, green, red."""
    fourth_is_band: bool = False
    """Whether a fourth channel is a measurement like the others, such as near infrared, and not alpha."""
    frames: int = 0
    """The length of a clip, or 0 for a single image. `layout` is that of each frame."""
    frames_after_channels: bool = False
    """Whether a clip of planar frames is written as NCFHW, and not as NFCHW."""

    @classmethod
    def stored(
        cls,
        channels: int,
        dtype: str,
        max_value: float | None,
        layout: Layout = Layout.NHWC,
        holds_bands: bool = False,
    ) -> Self:
        """Returns the format of values as they were read.

        A fourth channel is alpha only in 8-bit and 0–1 images, and only if the reader is none of bands.
        """
        fourth_is_band = channels == 4 and (holds_bands or max_value not in (1, 255))
        return cls(channels, dtype, max_value, layout, fourth_is_band=fourth_is_band)

    @property
    def is_multiband(self) -> bool:
        """Whether the channels are bands of a sensor, and not grey, RGB or RGBA."""
        return self.channels not in (1, 3) and (self.channels != 4 or self.fourth_is_band)

    @property
    def is_normalized(self) -> bool:
        """Whether an op has shifted or scaled the values into unbounded ones."""
        return self.max_value is None and (any(self.mean) or set(self.std) != {1})

    @property
    def integer(self) -> bool:
        """Whether the dtype is an integer type."""
        return "int" in self.dtype

    @property
    def unit(self) -> float:
        """The size of one grey level. Ops take their constants in 0–255 units and multiply them by this."""
        return 1.0 if self.max_value is None else self.max_value / 255

    def __str__(self) -> str:
        values = "normalised" if self.max_value is None else f"0–{self.max_value:g}"
        length = f", {self.frames} frames" * bool(self.frames)
        return f"{self.channels}-channel {self.dtype} N{self.axes} ({values}{length})"

    @property
    def axes(self) -> str:
        """The order of one sample's axes, such as "HWC", or "CFHW" for a clip."""
        if self.layout is Layout.NHWC:
            return "FHWC" if self.frames else "HWC"
        return ("CFHW" if self.frames_after_channels else "FCHW") if self.frames else "CHW"

    def laid_out(self, name: str) -> Self:
        """Returns the format in the `OutputLayout` of this name. Raises `GraphError` if it has none."""
        if "F" in name and not self.frames:
            raise GraphError(f"`output_layout` cannot be '{name}' for an image; that is a layout of clips")
        layout = Layout.NHWC if name.endswith("C") else Layout.NCHW
        return replace(self, layout=layout, frames_after_channels=name == "NCFHW")

    def shape(self, height: int, width: int) -> tuple[int, ...]:
        """Returns the shape of the array that holds one sample of this size."""
        sizes = {"F": self.frames, "C": self.channels, "H": height, "W": width}
        return tuple(map(sizes.__getitem__, self.axes))

    def strides(self, height: Any, width: Any) -> dict[str, Any]:
        """Returns the stride of each of the `axes` of that array, in elements. The sides may be arrays."""
        strides, stride = {}, 1
        for axis, size in zip(self.axes[::-1], self.shape(height, width)[::-1], strict=True):
            strides[axis], stride = stride, stride * size
        return strides

    def to_pixels(self, sample: ArrayLike) -> NDArray[np.uint8]:
        """Returns one output image for display: uint8 (height, width, channels), with normalising undone.

        BGR channels are put back in RGB order.
        """
        values: NDArray[Any] = np.asarray(sample, np.float32)
        if self.layout is Layout.NCHW:
            values = np.moveaxis(values, 0, -1)
        values = values * self.std + self.mean if self.max_value is None else values / self.unit
        values = values[..., ::-1] if self.bgr else values
        return np.asarray(np.clip(np.rint(values), 0, 255), np.uint8)
