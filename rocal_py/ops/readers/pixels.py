"""Readers that give images rather than files, so that no decoder follows them.

Where a reader takes `size`, that is the height and width of every image; images of a known size are stacked
with no resize or crop. `normalized` is as in `readers.array`, and `classes` and `subset` are as in
`readers.file`. An image whose size, type or channels are not as expected is a bad sample.
"""

from typing import Annotated, Any, Literal

from rocal_py.arguments import Length, ScalarOrList, Within
from rocal_py.codecs.npy import parse_npy
from rocal_py.errors import SourceError
from rocal_py.ops.declare import op
from rocal_py.ops.readers.files import Classes, Subset
from rocal_py.sources.array_files import ArrayFileSource, TiffParser
from rocal_py.sources.arrays import ArraySource
from rocal_py.sources.cifar import open_cifar
from rocal_py.sources.classes import class_names
from rocal_py.sources.color_maps import read_color_map
from rocal_py.sources.datasets import DatasetSource
from rocal_py.sources.external import ExternalSource
from rocal_py.sources.files import FileSource, ListedSource
from rocal_py.sources.item_kinds import declared_kinds
from rocal_py.sources.item_objects import BoxFormat, ObjectOptions
from rocal_py.sources.items import ItemOptions
from rocal_py.sources.listing import Listing
from rocal_py.sources.storage import existing_folder
from rocal_py.sources.tiles import Edges, Grid, TileSource, find_scenes
from rocal_py.types import ColorFormat, ExternalSourceMode, Layout

SharedSize = Annotated[tuple[Length, Length], ScalarOrList]
"""The (height, width) of every image. Images of a known size are stacked with no resize or crop."""


@op("readers.cifar10", role="reader")
def cifar10(
    *,
    file_root: str,
    train: bool = True,
    filename_prefix: str | None = None,
    coarse: bool = False,
    output_layout: Layout = Layout.NCHW,
    classes: Classes = None,
) -> ArraySource:
    """Reads CIFAR-10 or CIFAR-100, from the binary or the Python batches. No pickled code runs.

    It reads the training batches, the test batch if `train` is off, or the files that start with
    `filename_prefix`. `coarse` gives CIFAR-100's 20 superclasses as the labels.
    """
    source = open_cifar(file_root, train, filename_prefix, coarse, classes or ())
    source.layout = output_layout
    return source


@op("readers.numpy", role="reader")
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
) -> ArrayFileSource:
    """Reads one .npy file for each image, found and labelled as in `readers.file`, or named in `files`.

    `files` have no labels, so they cannot go with `file_list` or `classes`. `output_layout` is the order of
    the axes in the files, which the images keep.
    """
    if files and (file_list or classes):
        raise SourceError("`files` have no labels, and cannot go with `file_list` or `classes`")
    if files:
        listed = ListedSource(existing_folder(file_root, "file_root"), Listing.unlabelled(files))
    else:
        listed = FileSource(file_root, file_list, classes, ["*.npy"], subset)
    source = ArrayFileSource(listed, parse_npy, ItemOptions(output_layout, size, normalized))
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
) -> ArrayFileSource:
    """Reads TIFF files with all their bands and bits, found and labelled as in `readers.file`.

    `bands` lists the bands to keep, in the order wanted, counting from 0.
    """
    listed = FileSource(file_root, file_list, classes, ["*.tif", "*.tiff"], subset)
    source = ArrayFileSource(listed, TiffParser(bands), ItemOptions(Layout.NHWC, size, normalized))
    source.holds_bands = True
    return source


@op("readers.tiles", role="reader")
def tiles(
    *,
    file_root: str,
    size: SharedSize,
    mask_root: str | None = None,
    stride: SharedSize | None = None,
    edges: Edges = "shift",
    position: Literal["grid", "random"] = "grid",
    windows_per_file: Annotated[int, Within(1)] | None = None,
    bands: tuple[Annotated[int, Within(0)], ...] | None = None,
    normalized: bool | None = None,
    image_suffix: str = "",
    mask_suffix: str = "",
    color_map: Any = None,
    classes: Classes = None,
    subset: Subset = None,
) -> TileSource:
    """Reads windows of `size` from a TIFF file or a folder of them, which may be too large for memory.

    Only the tiles or strips under a window are read. `bands` is as in `readers.tiff`. `mask_root` is a mask
    TIFF of the same size, or a folder of them, which are matched and take a `color_map` as in
    `readers.paired`.

    Windows lie on a grid, `stride` pixels apart: by default their own size. `edges` says what becomes of one
    that would stick out: `shift` moves it inwards, `drop` leaves it out, and `clip` makes it smaller. With
    the `position` `random` they lie anywhere inside the file, anew in each epoch. A file then gives
    `windows_per_file`, or else as many as its grid has.

    The field `file` is a window's file, `file_size` that file's height and width, and `window` the window's
    left, top, right and bottom in it. A `split` divides the files, and not the windows.
    """
    if windows_per_file and position == "grid":
        raise SourceError(
            "`windows_per_file` needs `position: random`; on a grid, `stride` sets their number"
        )
    scenes = find_scenes(file_root, mask_root, image_suffix, mask_suffix, subset)
    colors = None if color_map is None else read_color_map(color_map)
    grid = Grid(size, stride or size, edges)
    return TileSource(
        scenes, grid, position == "random", windows_per_file, bands, normalized, class_names(classes), colors
    )


@op("readers.dataset", role="reader")
def dataset(
    *,
    dataset: Any = None,
    keys: Annotated[tuple[str, ...], ScalarOrList] | None = None,
    classes: Classes = None,
    output_type: ColorFormat = ColorFormat.RGB,
    layout: Layout | None = None,
    size: SharedSize | None = None,
    normalized: bool | None = None,
    thread_safe: bool = False,
    fields: Any = None,
    box_format: BoxFormat | None = None,
    normalized_boxes: bool | None = None,
    flip_pairs: Any = None,
    keep_gray: bool = False,
) -> DatasetSource:
    """Reads a map-style torch data set, a Hugging Face data set, or a sequence.

    `fields` gives the kind of each part of an item, by its key or its position, as in `{image: image, seg:
    mask, caption: data}`. A part of a part has a name such as `1.boxes`. Items with torchvision's
    `tv_tensors` need no `fields`. Nor does an image, `(image, label)`, or a dict whose image and label `keys`
    names: by default `image` and `label`.

    Pillow images, paths and files' bytes are decoded to `output_type`. Arrays and tensors are taken as they
    are: an array with its channels last and a tensor with its channels first, unless `layout` says otherwise.
    Items are fetched one at a time, unless the data set is `thread_safe`.

    Boxes are `xyxy` in pixels, unless `box_format` or `normalized_boxes` says otherwise, and come out as they
    went in. The formats are those of `boxes`, rotated ones too.
    `flip_pairs` lists the keypoints that trade places in a mirror, as in `[[1, 2], [3, 4]]`.

    With no `dataset`, the pipeline is a transform to call, and the other arguments describe what it is given.
    With `keep_gray`, a call leaves grey Pillow images grey, as torchvision does.
    """
    objects = ObjectOptions(box_format, normalized_boxes, flip_pairs)
    options = ItemOptions(layout, size, normalized, output_type, objects)
    kinds = None if fields is None else declared_kinds(fields)
    return DatasetSource(dataset, options, kinds, keys, classes or (), thread_safe)


@op(role="reader")
def external_source(
    *,
    source: Any,
    mode: ExternalSourceMode = ExternalSourceMode.FNAME,
    color_format: ColorFormat = ColorFormat.RGB,
    size: SharedSize | None = None,
    normalized: bool | None = None,
    classes: Classes = None,
) -> ExternalSource:
    """Reads images from `source`, an iterable of `(items, labels)` batches. Each epoch calls `iter(source)`.

    `source` must have an attribute `n`, the number of samples in an epoch. It is read in its own order, so
    shuffling or sharding it is an error.

    `mode` says what the items are. With `fname` they are paths. With `raw_compressed` they are files' bytes,
    and a batch may go on with their lengths. With `raw_uncompressed` they are arrays of (height, width,
    channels), and a batch may go on with the heights and the widths to use. Files are decoded to
    `color_format`.
    """
    return ExternalSource(
        source, mode, ItemOptions(Layout.NHWC, size, normalized, color_format), classes or ()
    )
