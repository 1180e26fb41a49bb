"""Readers that give images, with no decoder after them."""

from typing import Annotated, Any

import numpy as np

from rocal_py.codecs.npy import parse_npy
from rocal_py.errors import DecodeError, GraphError, SourceError
from rocal_py.kernels.format import Format
from rocal_py.ops.arguments import Spread, Within
from rocal_py.ops.chunk import Encoded
from rocal_py.ops.declare import op
from rocal_py.ops.image import Image
from rocal_py.ops.lowering.annotating import annotated
from rocal_py.ops.lowering.memory import in_memory
from rocal_py.ops.readers import PADDING, Classes, Subset
from rocal_py.sources.array_files import ArrayFiles, TiffParser
from rocal_py.sources.arrays import ArraySource
from rocal_py.sources.cifar import open_cifar
from rocal_py.sources.datasets import DatasetSource
from rocal_py.sources.external import ExternalSource
from rocal_py.sources.files import FileSource, ListedSource
from rocal_py.sources.items import Form
from rocal_py.sources.listing import Listing
from rocal_py.sources.pixels import Pixels
from rocal_py.sources.storage import locate_folder
from rocal_py.types import ColorFormat, ExternalSourceMode, Layout

Length = Annotated[int, Within(1, 2**24)]
SharedSize = Annotated[tuple[Length, Length], Spread]
"""The (height, width) of every image. Images of a known size are stacked with no resize or crop."""


@op("readers.cifar10", role="reader", inert=PADDING, returns_first=True)
def cifar10(
    *,
    file_root: str,
    train: bool = True,
    filename_prefix: str | None = None,
    coarse: bool = False,
    output_layout: Layout = Layout.NCHW,
    classes: Classes = None,
) -> ArraySource:
    """CIFAR-10 or CIFAR-100, from the binary or the Python batches. No pickled code runs.

    It reads the training or the test batches, or the files that start with `filename_prefix`.
    `coarse` gives CIFAR-100's 20 superclasses.
    """
    source = open_cifar(file_root, train, filename_prefix, coarse, classes or ())
    source.layout = output_layout
    return source


@op("readers.numpy", role="reader", inert=(*PADDING, "seed"), returns_first=True)
def numpy(
    *,
    file_root: str = "",
    files: tuple[str, ...] = (),
    file_list: str | None = None,
    classes: Classes = None,
    output_layout: Layout | None = None,
    size: SharedSize | None = None,
    normalized: bool | None = None,
    subset: Subset = None,
) -> ArrayFiles:
    """One .npy file for each image, found and labelled as in `readers.file`, or named in `files`.

    `output_layout` is the order of the axes in the files, which the images keep.
    """
    if files and (file_list or classes):
        raise SourceError("`files` have no labels, and cannot go with `file_list` or `classes`")
    if files:
        listed = ListedSource(locate_folder(file_root, "file_root"), Listing.unlabelled(files))
    else:
        listed = FileSource(file_root, file_list, classes, ["*.npy"], subset)
    source = ArrayFiles(listed, parse_npy, Form(output_layout, size, normalized))
    source.layout = output_layout or Layout.NHWC
    return source


@op("readers.tiff", role="reader")
def tiff(
    *,
    file_root: str = "",
    file_list: str | None = None,
    classes: Classes = None,
    bands: tuple[Annotated[int, Within(0)], ...] | None = None,
    size: SharedSize | None = None,
    normalized: bool | None = None,
    subset: Subset = None,
) -> ArrayFiles:
    """TIFF files with all their bands and bits, found and labelled as in `readers.file`.

    `bands` picks some, in its order, counting from 0.
    """
    listed = FileSource(file_root, file_list, classes, ["*.tif", "*.tiff"], subset)
    return ArrayFiles(listed, TiffParser(bands), Form(Layout.NHWC, size, normalized))


@op("readers.dataset", role="reader")
def dataset(
    *,
    dataset: Any,
    keys: Annotated[tuple[str, ...], Spread] | None = None,
    classes: Classes = None,
    output_type: ColorFormat = ColorFormat.RGB,
    layout: Layout | None = None,
    size: SharedSize | None = None,
    normalized: bool | None = None,
    thread_safe: bool = False,
) -> DatasetSource:
    """A map-style torch data set or a sequence. An item is an image, `(image, label)`, or a dict of `keys`.

    By default those are `image` and `label`.
    Pillow images, paths and files' bytes are decoded to `output_type`. Arrays and tensors are taken as they
    are. Items are fetched one at a time, unless the data set is `thread_safe`.
    """
    return DatasetSource(
        dataset, Form(layout, size, normalized, output_type), keys, classes or (), thread_safe
    )


@op(role="reader", inert=("max_width", "max_height"))
def external_source(
    *,
    source: Any,
    mode: ExternalSourceMode = ExternalSourceMode.FNAME,
    color_format: ColorFormat = ColorFormat.RGB,
    size: SharedSize | None = None,
    normalized: bool | None = None,
    classes: Classes = None,
) -> ExternalSource:
    """Images from an iterable of `(items, labels)` batches, whose attribute `n` is the samples in an epoch.

    By `mode`, items are paths; files' bytes, perhaps followed by their lengths; or arrays of (height, width,
    channels), perhaps followed by the heights and the widths to use. Each epoch calls `iter(source)`.
    """
    return ExternalSource(source, mode, Form(Layout.NHWC, size, normalized, color_format), classes or ())


@op("decoders.image_raw", inert=PADDING)
def image_raw(
    files: Encoded,
    *,
    max_decoded_height: Length,
    max_decoded_width: Length,
    output_type: ColorFormat = ColorFormat.RGB,
) -> Image:
    """Samples that are bare 8-bit pixels of this height and width, stored as `output_type` says."""
    chunk, height, width = files.chunk, max_decoded_height, max_decoded_width
    if output_type is ColorFormat.UNCHANGED:
        raise GraphError(
            "bare pixels do not say what they are; give `output_type` as rgb, bgr, rgb_planar or gray"
        )
    planar = output_type is ColorFormat.RGB_PLANAR
    channels, layout = 1 if output_type is ColorFormat.GRAY else 3, Layout.NCHW if planar else Layout.NHWC
    format = Format(channels, layout=layout, bgr=output_type is ColorFormat.BGR)
    images, size = [], height * width * channels
    for sample in chunk.samples.ids.tolist():
        assert chunk.source
        try:
            data = np.frombuffer(chunk.source.read_raw(sample, size), np.uint8)
            if len(data) != size:
                found = f"over {size:,}" if len(data) > size else f"{len(data):,}"
                raise DecodeError(
                    f"{chunk.source.name(sample)} has {found} bytes, "
                    f"not those of {width} × {height} pixels with {format.channels} channel(s)"
                )
        except (SourceError, DecodeError) as error:
            error.sample = sample
            raise
        pixels = data.reshape(format.shape(height, width))
        images.append(pixels.transpose(1, 2, 0) if planar else pixels)
    located = Pixels.of(images, channels, format.dtype, (height, width))
    return annotated(in_memory(chunk, located, format, files.annotations), chunk)
