"""The source behind `readers.tiles`: windows of large TIFFs, on a grid or at random, with their masks."""

import os
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.codecs.image import check_size as check_image_size
from rocal_py.codecs.tiff_windows import TiffWindows
from rocal_py.errors import SourceError, blaming, without_secrets
from rocal_py.limits import MAX_WINDOWS
from rocal_py.parameters.stream import Samples, Stream
from rocal_py.sources.annotations import Size, check_size, offsets_of
from rocal_py.sources.color_maps import ColorMap
from rocal_py.sources.items import Item, ItemOptions, Items, ItemSource
from rocal_py.sources.masks import prefix_errors
from rocal_py.sources.paired import FilesByStem
from rocal_py.sources.storage import (
    existing_folder,
    is_url,
    locate,
    open_file,
    read_file,
    view_file,
    without_signature,
)
from rocal_py.types import Layout

Edges = Literal["shift", "drop", "clip"]
"""What becomes of a window that would stick out: it moves inwards, is left out, or is smaller."""

_SUFFIXES = ".tif", ".tiff", ".btf", ".tf8", ".gtiff"
_TAG_BUFFER = 2**16


class Window(NamedTuple):
    """A rectangle of pixels. `right` and `bottom` are exclusive."""

    left: int
    top: int
    right: int
    bottom: int


class Grid(NamedTuple):
    """The windows that cover an image. `size` and `stride` are a height and a width."""

    size: Size
    stride: Size
    edges: Edges

    def shape(self, image: Size) -> Size:
        """Returns the number of rows and of columns of windows."""
        rows, columns = map(self._count, image, self.size, self.stride)
        return rows, columns

    def window(self, image: Size, number: int) -> Window:
        """Returns a window by its number, which counts along the rows."""
        row, column = divmod(number, self.shape(image)[1])
        top, left = row * self.stride[0], column * self.stride[1]
        if self.edges == "shift":
            top, left = min(top, image[0] - self.size[0]), min(left, image[1] - self.size[1])
        return self._at(image, left, top)

    def random_window(self, image: Size, across: float, down: float) -> Window:
        """Returns the window for two uniform draws. Every place inside the image is equally likely."""
        rows, columns = (max(side - size, 0) + 1 for side, size in zip(image, self.size, strict=True))
        return self._at(image, int(across * columns), int(down * rows))

    def _at(self, image: Size, left: int, top: int) -> Window:
        return Window(left, top, min(left + self.size[1], image[1]), min(top + self.size[0], image[0]))

    def _count(self, side: int, size: int, stride: int) -> int:
        if self.edges == "drop":
            return max((side - size) // stride + 1, 0)
        to_reach_edge = max(-((size - side) // stride), 0) + 1
        return min(to_reach_edge, -(-side // stride))  # with gaps between windows, the edge may be in one


class TiffFile:
    """A local or remote TIFF, which is read a window at a time."""

    def __init__(self, path: str) -> None:
        self.name = without_secrets(path)
        self._path = path
        self._layout: TiffWindows | None = None
        self.size: Size = self.layout.height, self.layout.width

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_layout": None}  # tifffile's decoders cannot be pickled

    @property
    def layout(self) -> TiffWindows:
        """What the file's tags say."""
        if self._layout is None:
            with open_file(self._path, _TAG_BUFFER) as file, prefix_errors(self.name):
                self._layout = TiffWindows(file)
        return self._layout

    @property
    def holds_colors(self) -> bool:
        """Whether the pixels are 8-bit RGB or RGBA."""
        return self.layout.is_rgb and self.layout.dtype == np.uint8

    def read(self, start: int, size: int) -> bytes:
        """See `ByteRanges`."""
        return read_file(self._path, start, size)

    def view(self, start: int, size: int) -> Any:
        """See `ByteRanges`."""
        return view_file(self._path, start, size)

    def pixels(self, window: Window, bands: Sequence[int] | None = None) -> NDArray[Any]:
        """Returns a window as (height, width, bands)."""
        layout = self.layout
        with prefix_errors(self.name):
            pixels = layout.read(self, *window, bands)
        return pixels.astype(np.int16) if pixels.dtype == np.int8 else pixels


class _MaskWindow:
    """A window of a mask, which is read only if it is turned into an array."""

    def __init__(self, file: TiffFile, window: Window, colors: ColorMap | None) -> None:
        self._colors = colors
        self._file = file
        self._window = window

    def __array__(self, dtype: Any = None, copy: Any = None) -> NDArray[Any]:
        values = self._file.pixels(self._window)
        if self._colors and self._file.holds_colors:
            return self._colors.ids_of(values[..., :3], self._file.name)
        return self._colors.renumbered(values) if self._colors else values


class Scene(NamedTuple):
    """One large image."""

    key: str
    """Its path within the data set."""
    image: TiffFile
    mask: TiffFile | None


class TileSource(ItemSource):
    """A data set whose samples are windows of TIFF files. The windows of one file have consecutive ids.

    Args:
        scenes: The files, from `find_scenes`.
        grid: The windows' size, and their places unless those are `random`.
        random: Whether each sample draws its window's place anew in each epoch.
        per_file: How many random windows each file gives. By default, as many as its grid has.
        bands: The bands to keep, or None for all.
        normalized: See `PixelType.of`.
        classes: The name of each id in the masks.
        colors: The id of each colour, for masks in colour.
    """

    holds_bands = True

    def __init__(
        self,
        scenes: Sequence[Scene],
        grid: Grid,
        random: bool,
        per_file: int | None,
        bands: Sequence[int] | None,
        normalized: bool | None,
        classes: tuple[str, ...],
        colors: ColorMap | None,
    ) -> None:
        super().__init__(ItemOptions(Layout.NHWC, None if grid.edges == "clip" else grid.size, normalized))
        check_image_size(*grid.size[::-1])
        for image in (scene.image for scene in scenes if grid.edges != "clip"):
            if image.size[0] < grid.size[0] or image.size[1] < grid.size[1]:
                raise SourceError(
                    f"{image.name} is {image.size[1]} × {image.size[0]}, which no window of {grid.size[1]} × "
                    f"{grid.size[0]} fits; give a smaller `size`, or `edges: clip`"
                )
        for mask in (scene.mask for scene in scenes if scene.mask and scene.mask.holds_colors and not colors):
            raise SourceError(f"{mask.name} holds colours, not ids; give the reader their `color_map`")
        counts = [per_file or int(np.prod(grid.shape(scene.image.size), dtype=object)) for scene in scenes]
        if sum(counts) > MAX_WINDOWS:
            raise SourceError(f"there would be {sum(counts):,} windows; the limit is {MAX_WINDOWS:,}")
        self._scenes = scenes
        self._grid = grid
        self._random = random
        self._bands = bands
        self._first_ids = offsets_of(counts)
        self.is_planar = scenes[0].image.layout.is_planar and len(bands or ()) != 1
        self.classes = classes or (colors.names if colors else ())
        self._colors = colors and colors.numbered_as(self.classes)
        self.kinds = {"file": "data", "file_size": "data", "window": "data"}
        if scenes[0].mask:
            self.kinds["mask"] = "mask"
        self._set_unlabelled(sum(counts))
        self._infer_format()

    def item(self, sample: int, epoch: int | None) -> Item:
        """Returns a sample. A random one is at a fixed place here, since only `read_samples` has a seed."""
        return next(self._items(Samples.single(0, sample)))

    def read_samples(self, samples: Samples) -> Items:
        return self._collect(samples.ids.tolist(), self._items(samples))

    def _items(self, samples: Samples) -> Iterator[Item]:
        draws = Stream(samples, "tiles.window").uniforms(2 * self._random).tolist()
        for sample, draw in zip(samples.ids.tolist(), draws, strict=True):
            (key, image, mask), number = self._locate(sample)
            grid = self._grid
            window = grid.random_window(image.size, *draw) if draw else grid.window(image.size, number)
            others: dict[str, Any] = {
                "file": key,
                "file_size": np.array(image.size),
                "window": np.array(window),
            }
            if mask:
                others["mask"] = _MaskWindow(mask, window, self._colors)
            with blaming(sample):
                pixels = image.pixels(window, self._bands)
            yield Item(pixels, others=others)

    def _locate(self, sample: int) -> tuple[Scene, int]:
        """Returns a sample's file, and its number among that file's windows."""
        index = int(self._first_ids.searchsorted(sample, "right")) - 1
        return self._scenes[index], sample - int(self._first_ids[index])

    def name(self, sample: int) -> str:
        return self._locate(sample)[0].image.name

    def key(self, sample: int) -> str:
        """Returns the file's path, so that a `split` never puts windows that overlap on both sides."""
        return self._locate(sample)[0].key

    @property
    def location(self) -> str:
        first = self._scenes[0].image.name
        return first if is_url(first) else os.path.realpath(first)

    def digest(self) -> str:
        files = [(scene.key, scene.image.size) for scene in self._scenes]
        facts = files, tuple(self._grid), self._random, self._first_ids.tolist()
        return xxhash.xxh3_128_hexdigest(ascii(facts).encode())


def find_scenes(
    file_root: str, mask_root: str | None, image_suffix: str, mask_suffix: str, subset: str | None
) -> list[Scene]:
    """Opens one TIFF and its mask, or those in two folders. The arguments are those of `readers.tiles`.

    Raises:
        DataError: A file's tags cannot be read, or its mask is missing or does not fit it.
    """
    if not file_root:
        raise SourceError("`file_root` is empty; give a TIFF file, or a folder of them")
    if mask_root and _is_tiff(mask_root) != _is_tiff(file_root):
        raise SourceError("`file_root` and `mask_root` must be two TIFF files, or two folders")
    if _is_tiff(file_root):
        key = os.path.basename(without_signature(file_root))
        return [_scene(key, locate(file_root), locate(mask_root) if mask_root else None)]
    patterns = [f"*{suffix}" for suffix in _SUFFIXES]
    images = FilesByStem(existing_folder(file_root, "file_root"), "TIFF", image_suffix, patterns, subset)
    if not mask_root:
        return [_scene(name, images.path(stem), None) for stem, name in images.names.items()]
    masks = FilesByStem(existing_folder(mask_root, "mask_root"), "mask TIFF", mask_suffix, patterns, subset)
    images.pair_with([masks])
    return [_scene(name, images.path(stem), masks.path(stem)) for stem, name in images.names.items()]


def _is_tiff(path: str) -> bool:
    return without_secrets(path).partition("?")[0].lower().endswith(_SUFFIXES)


def _scene(key: str, image_path: str, mask_path: str | None) -> Scene:
    image = TiffFile(image_path)
    if not mask_path:
        return Scene(key, image, None)
    mask = TiffFile(mask_path)
    check_size(image.name, image.size, f"its mask {mask.name}", mask.size)
    if mask.layout.lossy:
        raise SourceError(f"{mask.name} has the lossy compression of a JPEG, which invents ids")
    return Scene(key, image, mask)
