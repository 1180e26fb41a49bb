"""Turns the values in a user's item, which come in many forms, into images, masks and arrays of numbers."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rocal_py.codecs import EncodedImage
from rocal_py.codecs.image import check_size
from rocal_py.codecs.pillow import LoadedImage
from rocal_py.errors import SourceError
from rocal_py.sources.layers import open_layer
from rocal_py.sources.local_files import LocalFiles
from rocal_py.sources.masks import ids_in
from rocal_py.sources.pixel_types import to_kernel_dtype
from rocal_py.sources.storage import is_url, locate, read_image_file
from rocal_py.types import Layout

_USUAL_BANDS = 16


def is_gray(value: Any) -> bool:
    """Whether a value is a Pillow image of 8 bits or 1 bit of grey."""
    return isinstance(value, Image.Image) and value.mode in ("L", "1")


def is_tensor(value: Any) -> bool:
    """Whether a value is a torch tensor. This does not import torch."""
    return hasattr(value, "requires_grad")


def is_stored_image(value: Any) -> bool:
    """Whether a value is an image as Hugging Face stores it: a dict of its bytes and its path."""
    return isinstance(value, Mapping) and value.keys() == {"bytes", "path"}


def is_path(value: Any) -> bool:
    """Whether a value is the path or URL of a file."""
    return isinstance(value, str | os.PathLike)


def read_paths(values: Sequence[Any]) -> list[bytes]:
    """Reads in one call the local files that some of the values name. Any other value gives empty bytes."""
    paths = {position: locate(value) for position, value in enumerate(values) if is_path(value)}
    local = {position: path for position, path in paths.items() if not is_url(path)}
    contents = dict(zip(local, LocalFiles.at([*local.values()]).read(np.arange(len(local))), strict=True))
    return [contents.get(position, b"") for position in range(len(values))]


def opened(value: Any, alone: bool = False) -> EncodedImage | NDArray[Any]:
    """Opens a Pillow image, a path or a file's bytes. An array or a tensor of pixels is returned as an array.

    A Pillow image keeps its EXIF tag through the caller's own crops and conversions, and what goes with it
    describes its pixels as they are. So it is turned upright only if it is `alone`.

    Raises:
        DataError: The value is none of those, or its file cannot be opened.
    """
    if isinstance(value, EncodedImage):
        return value
    if is_stored_image(value):
        value = value["bytes"] or value["path"]
    if isinstance(value, Image.Image):
        return LoadedImage(value, apply_orientation=alone)
    if is_path(value):
        value = read_image_file(locate(value))
    if isinstance(value, bytes | bytearray | memoryview):
        return open_layer(bytes(value))
    if not hasattr(value, "__array__"):
        raise SourceError(
            f"it is {type(value).__name__}, not a Pillow image, an array, a tensor, bytes or a path"
        )
    array = np.asarray(value)
    return open_layer(array.tobytes()) if array.ndim == 1 and array.dtype == np.uint8 else array


def channels_last(array: NDArray[Any], layout: Layout | None, planar: bool) -> NDArray[Any]:
    """Returns a view of an array as (height, width, channels).

    `planar` says whether the channels are taken to come first if no `layout` is given.
    """
    if array.ndim not in (2, 3):
        raise SourceError(f"an image has two or three axes, but this has the shape {array.shape}")
    if array.ndim == 2:
        array = array[..., None]
    elif planar if layout is None else layout is Layout.NCHW:
        array = array.transpose(1, 2, 0)
    height, width, channels = array.shape
    other_end, middle = (width, height) if planar else (height, width)
    if layout is None and (other_end <= 4 < channels or other_end <= _USUAL_BANDS < min(middle, channels)):
        raise SourceError(
            f"it would have {channels} channels; say where they are, with the `layout` `nchw` or `nhwc`"
        )
    check_size(array.shape[1], array.shape[0] if array.size else 0)  # an array with no channels is empty too
    return array


def mask_of(value: Any, size: tuple[int, int]) -> NDArray[Any]:
    """Returns a mask, or a stack of masks, as (height, width, masks). `size` is that of its image."""
    mask = numbers_of(value) if isinstance(value, list | tuple) else opened(value)
    if isinstance(mask, EncodedImage):
        return ids_in(mask)[..., None]
    planar = is_planar(value, mask.shape, size)
    return to_kernel_dtype(channels_last(mask, Layout.NCHW if planar else Layout.NHWC, planar))


def is_planar(value: Any, shape: tuple[int, ...], size: tuple[int, int]) -> bool:
    """Whether an array that lines up with an image of this size has its channels first."""
    if len(shape) == 3 and (shape[1:] == size) != (shape[:2] == size):
        return shape[1:] == size
    return len(shape) == 3 and not isinstance(value, np.ndarray)


def numbers_of(value: Any) -> NDArray[Any]:
    """Returns a value as an array. Raises `SourceError` unless it is a regular array of numbers."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise SourceError("its rows differ in length") from None
    if array.dtype.kind not in "biuf":
        raise SourceError(f"it is {type(value).__name__} of {array.dtype}, not numbers")
    return array
