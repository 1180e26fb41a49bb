"""Layers: further images, depth maps and optical flow, which line up with a sample's main image."""

import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs import EncodedImage, npy, open_image
from rocal_py.codecs.array import ArrayImage
from rocal_py.codecs.image import check_size
from rocal_py.errors import DecodeError, SourceError
from rocal_py.sources.annotations import Size
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.fields import Field, Kind
from rocal_py.sources.joined import JoinedFiles
from rocal_py.sources.masks import prefix_errors
from rocal_py.sources.pixel_types import PixelType, first_readable, to_kernel_dtype

LAYER_KINDS = "image", "depth", "flow"
FILE_PATTERNS = "*.flo", "*.npy"
"""The files that a layer may be in, besides images."""

_FLO_SIGNATURE = b"PIEH"
_UNKNOWN_FLOW = 1e9
"""A .flo file marks an unknown vector by a value above this."""


class LayerForm(NamedTuple):
    """What all samples' layers of one field have in common."""

    pixel_type: PixelType
    """That of their stored values. Flow has three channels: x, y, and 1 where those are known."""
    is_photo: bool
    """Whether they are 8-bit image files, which are decoded as the main image is."""
    scale: int
    """Their sides over those of the main image."""

    @classmethod
    def of(cls, kind: Kind, layer: EncodedImage, main_size: Size, normalized: bool | None) -> "LayerForm":
        """Returns the form that one sample's layer has. `normalized` is as in `PixelType.of`."""
        values = layer_values(kind, layer)
        is_photo = kind == "image" and values.dtype == np.uint8 and values.shape[2] <= 4
        is_photo &= not isinstance(layer, ArrayImage | npy.NpyImage) and not layer.bands_lack_alpha
        pixel_type = PixelType.of([values], normalized if kind == "image" else True)
        return cls(pixel_type, is_photo, _scale(main_size, (layer.height, layer.width)))


@dataclass(frozen=True, eq=False)
class LayerField(Field):
    """A layer for each sample."""

    form: LayerForm
    open: Callable[[int], EncodedImage]
    """Opens the layer in a row."""
    name: Callable[[int], str]
    """Returns what messages call the layer in a row, after the name of its sample."""
    files: EncodedSource | None = None
    """The files, if they can be fetched and cached as the main images are."""


class LayerFiles:
    """A file for each sample of another source.

    Args:
        kind: What the files hold.
        files: The files, in the order of `images`.
        images: The main images.
        normalized: See `PixelType.of`.
        keeps_values: Whether even photographs keep their stored values and channels.
    """

    def __init__(
        self,
        kind: Kind,
        files: EncodedSource,
        images: EncodedSource,
        normalized: bool | None,
        keeps_values: bool,
    ) -> None:
        self._files = files

        def form_of(sample: int) -> LayerForm:
            with prefix_errors(images.name(sample)):
                main = open_layer(images.read(sample))
                with prefix_errors(self._name(sample)):
                    return LayerForm.of(kind, self._open(sample), (main.height, main.width), normalized)

        form = first_readable(form_of, len(files))
        form = form._replace(is_photo=form.is_photo and not keeps_values)
        self.field = LayerField(kind, form, self._open, self._name, files if form.is_photo else None)

    def _open(self, sample: int) -> EncodedImage:
        return open_layer(self._files.read(sample))

    def _name(self, sample: int) -> str:
        return f"its partner {self._files.name(sample)}"


class SampleFiles(JoinedFiles):
    """All the files of a data set that are fetched and cached: its images, and then those of its layers."""

    def __init__(self, source: EncodedSource) -> None:
        self._source = source
        super().__init__([source, *fetched_layers(source.fields).values()])

    def _own_fields(self) -> dict[str, Field]:
        return {**self._source.fields}


def fetched_layers(fields: Mapping[str, Field]) -> dict[str, EncodedSource]:
    """Returns the `files` of the layers that have any, by name, in the order of `SampleFiles`."""
    return {name: one.files for name, one in fields.items() if isinstance(one, LayerField) and one.files}


def open_layer(file: bytes) -> EncodedImage:
    """Opens an image file, a .npy file or a .flo file."""
    if file.startswith(_FLO_SIGNATURE):
        return ArrayImage(_parse_flo(file))
    if file.startswith(npy.SIGNATURE):
        array = npy.parse_npy(file)
        is_planar_flow = array.ndim == 3 and len(array) == 2 < array.shape[2] and array.dtype.kind == "f"
        return ArrayImage(array.transpose(1, 2, 0)) if is_planar_flow else npy.NpyImage(file)
    return open_image(file)


def layer_values(kind: Kind, layer: EncodedImage) -> NDArray[Any]:
    """Returns a layer's numbers as (height, width, channels), before any EXIF orientation.

    Raises:
        DataError: The layer is damaged, or holds nothing of this kind.
    """
    values = to_kernel_dtype(layer.stored_values())
    if kind == "depth" and values.shape[2] != 1:
        raise SourceError(f"it has {values.shape[2]} channels, but depth has one")
    return _flow(values) if kind == "flow" else values


def _flow(values: NDArray[Any]) -> NDArray[np.float32]:
    """Returns x, y and whether they are known, from floats or from KITTI's 16-bit code."""
    flow = np.empty((*values.shape[:2], 3), np.float32)
    if values.dtype == np.uint16 and values.shape[2] == 3:
        flow[..., :2] = (values[..., :2] - np.float32(2**15)) / 64
        is_known = values[..., 2] > 0
    elif values.dtype.kind == "f" and values.shape[2] == 2:
        flow[..., :2] = values
        is_known = (np.abs(flow[..., 0]) < _UNKNOWN_FLOW) & (np.abs(flow[..., 1]) < _UNKNOWN_FLOW)
    else:
        raise SourceError(
            f"it has {values.shape[2]} channel(s) of {values.dtype}, but flow is two of floats, "
            "or KITTI's three of uint16"
        )
    flow[..., 2] = 1
    flow[~is_known] = 0
    return flow


def _parse_flo(file: bytes) -> NDArray[np.float32]:
    """Returns the vectors in a file of Middlebury's format."""
    width, height = struct.unpack("<2I", file[4:12].ljust(8, b"\0"))
    check_size(width, height)
    if len(file) != 12 + 8 * width * height:
        raise DecodeError(
            f"the .flo file is damaged or truncated: its length does not fit {width} × {height}"
        )
    return np.frombuffer(file, "<f4", offset=12).reshape(height, width, 2)


def _scale(main: Size, layer: Size) -> int:
    """Returns the whole number by which a layer's sides exceed its image's, or else 1."""
    main_sides, sides = sorted(main), sorted(layer)  # either may have an EXIF orientation
    factor = max(sides[0] // main_sides[0], main_sides[0] // sides[0])
    if factor > 1 and main_sides == [factor * side for side in sides]:
        raise SourceError(
            f"it is 1/{factor} of the size of its image; make the smaller one the image, so that crops align"
        )
    return factor if sides == [factor * side for side in main_sides] else 1
