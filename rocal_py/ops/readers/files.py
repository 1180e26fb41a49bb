"""Readers of image files and of arrays. A reader opens a data set, and gives its samples and their labels.

A reader of files must be followed by a decoder. A data set that cannot be opened raises `SourceError`.
"""

from typing import Annotated, Any

import numpy as np

from rocal_py.arguments import ScalarOrList
from rocal_py.errors import SourceError
from rocal_py.ops.declare import op
from rocal_py.sources.arrays import ArraySource, as_array
from rocal_py.sources.audio import open_recordings
from rocal_py.sources.base import Source
from rocal_py.sources.files import FileSource
from rocal_py.sources.listing import AUDIO, IMAGES, Medium
from rocal_py.sources.media import Location
from rocal_py.types import Layout

Classes = tuple[str, ...] | None
"""The class names, in the order of their labels. Where the data set names its classes, they match by name."""
Subset = str | None
"""Which of the data set's own splits to read, where it holds several; `all` mixes them."""


@op("readers.file", role="reader")
def file(
    *,
    file_root: str = "",
    file_list: str | None = None,
    classes: Classes = None,
    file_filters: Annotated[tuple[str, ...], ScalarOrList] | None = None,
    subset: Subset = None,
    medium: Medium = IMAGES,
) -> Source:
    """Reads image files: from class folders, from a flat folder, or as `file_list` names them.

    Class folders in `file_root` are labelled as torchvision's `ImageFolder` labels them, or in the order of
    the names in `classes`. `file_list` is a text file with a name, relative to `file_root`, and a label on
    each line. A data set with no labels gives -1.

    `file_filters` are glob patterns for file names, such as `*.jpg`, which replace the default extensions.
    Where the data set holds several splits, such as `train` and `val`, `subset` names the one to read, and
    `all` mixes them. Before `decoders.audio`, it reads recordings.
    """
    if medium == AUDIO and file_list and not file_filters:
        return open_recordings(Location(file_root or ".", file_list, classes=classes, subset=subset))
    return FileSource(file_root, file_list or None, classes, file_filters, subset, medium)


@op("readers.array", role="reader")
def array(
    *,
    images: Any,
    labels: Any = None,
    classes: Classes = None,
    layout: Layout = Layout.NHWC,
    normalized: bool | None = None,
) -> ArraySource:
    """Reads images from one array, in memory or memory-mapped. No decoder follows it.

    `images` is (count, height, width, channels), or has the channels after the count with `layout: nchw`;
    grey images need no such axis. It and `labels` may each be the path of a .npy file. `classes` names the
    labels, in order.

    Floats from 0 to 1 are pixels, and other floats count as normalised. `normalized` says which they are, in
    place of that guess.
    """
    pixels = as_array(images)
    if pixels.ndim == 3:
        pixels = pixels[..., None]
    elif pixels.ndim == 4 and layout is Layout.NCHW:
        pixels = np.moveaxis(pixels, 1, -1)
    elif pixels.ndim == 4 and pixels.shape[1] <= 4 < pixels.shape[2] == pixels.shape[3]:
        raise SourceError(
            f"images of shape {pixels.shape} seem to have their channels first; say `layout: nchw`"
        )
    return ArraySource(pixels, None if labels is None else as_array(labels), classes or (), normalized)
