"""Readers. Each opens a data set, and gives the graph its files and their labels."""

from typing import Annotated, Any

import numpy as np

from rocal_py.arguments import Spread
from rocal_py.errors import SourceError
from rocal_py.ops.declare import op
from rocal_py.sources.arrays import ArraySource, as_array
from rocal_py.sources.base import Source
from rocal_py.sources.files import FileSource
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
    file_filters: Annotated[tuple[str, ...], Spread] | None = None,
    subset: Subset = None,
) -> Source:
    """Images in class folders, in a flat folder, or named in `file_list` with their labels.

    Class folders are labelled as torchvision's `ImageFolder` does, or in the order of `classes`.
    """
    return FileSource(file_root, file_list or None, classes, file_filters, subset)


@op("readers.array", role="reader")
def array(
    *,
    images: Any,
    labels: Any = None,
    classes: Classes = None,
    layout: Layout = Layout.NHWC,
    normalized: bool | None = None,
) -> ArraySource:
    """Images that are one array, in memory or memory-mapped. Either array may be the path of a .npy file.

    Floats from 0 to 1 are pixels; other floats count as normalised. `normalized` says which they are.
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
