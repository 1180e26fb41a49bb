"""COCO's JSON. It is parsed once into flat tables; a segmentation stays text until it is drawn."""

import codecs
import contextlib
from array import array
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.limits import MAX_KEYPOINTS
from rocal_py.sources.annotations import Annotations, Integers, Objects, Size, check_size, offsets_of
from rocal_py.sources.files import ListedSource
from rocal_py.sources.keypoints import mirror_order
from rocal_py.sources.listing import Listing
from rocal_py.sources.optional import needs
from rocal_py.sources.outlines import Outlines, counted_runs, polygon_runs
from rocal_py.sources.storage import PathLike, as_path, locate, locate_folder, not_utf8, read_file

with needs("coco"):
    from msgspec import DecodeError, Meta, Raw, Struct
    from msgspec.json import Decoder

_MAX_NAMED_ID = 2**16
_Whole = Annotated[int, Meta(ge=-(2**63), le=2**63 - 1)]
_Side = Annotated[int, Meta(ge=0, lt=2**31)]


class _Image(Struct, gc=False):
    id: _Whole | str
    file_name: str = ""
    coco_url: str = ""
    height: _Side | None = 0
    width: _Side | None = 0

    def path(self) -> str:
        """LVIS gives only a URL, which ends with the split's folder and the name."""
        return self.file_name or "/".join(self.coco_url.split("/")[-2:])


class _Object(Struct, gc=False):
    image_id: _Whole | str
    category_id: _Whole
    bbox: tuple[float, float, float, float]
    iscrowd: bool | float | None = False
    segmentation: Raw = Raw(b"null")
    keypoints: Raw = Raw(b"null")


class _Category(Struct):
    id: _Whole
    name: str | int
    keypoints: Annotated[list[str | int], Meta(max_length=MAX_KEYPOINTS)] | None = None


class _File(Struct):
    images: list[_Image]
    annotations: list[_Object] = []
    categories: list[_Category] = []


class _Runs(Struct):
    size: tuple[int, int]
    counts: str | list[int]


# Not strict, since exporters write 640.0 or "640" where COCO has 640.
_FILE = Decoder(_File, strict=False)
_KEYPOINTS = Decoder(list[float] | None, strict=False)
_SEGMENTATION = Decoder(list[list[float]] | _Runs | None, strict=False)


class CocoSource(ListedSource):
    """Samples are in the order of `images`. Labels count the categories from 1, in the order of their ids."""

    def __init__(
        self,
        annotations_file: PathLike,
        file_root: PathLike,
        *,
        masks: bool = False,
        keypoints: bool = False,
        remap: bool = True,
        skip_empty: bool = False,
    ) -> None:
        if not annotations_file or not file_root:
            raise SourceError("give `annotations_file`, and the folder of its images as `file_root`")
        root, path = locate_folder(file_root, "file_root"), locate(annotations_file)
        file = _parse(path)
        images, entries, counts = _by_image(path, file, skip_empty)
        categories = _Categories(path, file.categories, remap)
        names = [as_path(image.path()) for image in images]
        super().__init__(root, Listing.unlabelled(names), categories.names)
        self._path = path
        self._check_list(path, "each `file_name` should be relative to `file_root`")

        points, flips = categories.keypoints() if keypoints else ((), None)
        objects = Objects(
            offsets_of(counts),
            _corners(entries),
            categories.labels(entries),
            np.array([bool(entry.iscrowd) for entry in entries], np.bool_),
            None if flips is None else _keypoints(path, entries, flips.shape[1], categories.point_counts),
        )
        objects.check(self.entry_name)
        sizes = np.array([(image.height or 0, image.width or 0) for image in images], np.int32)
        drawn = _Segmentations(self, objects, entries, sizes) if masks else None
        self.annotations = Annotations(
            image_ids=_image_ids(images),
            objects=objects,
            sizes=sizes,
            category_ids=categories.ids,
            keypoint_names=points,
            keypoint_flips=flips,
            semantic_mask=drawn.semantic if drawn and objects.labels.all() else None,
            instance_masks=drawn.instances if drawn else None,
        )

    def entry_name(self, sample: int) -> str:
        return f"{self._path}, image '{self._listing.name(sample)}'"


def _parse(path: str) -> _File:
    data = read_file(path)
    try:
        return _FILE.decode(memoryview(data)[len(codecs.BOM_UTF8) * data.startswith(codecs.BOM_UTF8) :])
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        if isinstance(error, UnicodeDecodeError) or b"\0" in data[:4]:
            raise not_utf8(path) from error
        raise SourceError(f"{path} is no COCO file of objects: {error}") from error


def _by_image(path: str, file: _File, skip_empty: bool) -> tuple[list[_Image], list[_Object], Integers]:
    """The images, the objects grouped by image, and how many each image has."""
    _refuse_repeats(path, "image", [image.id for image in file.images])
    if unnamed := [image.id for image in file.images if not image.path()]:
        raise SourceError(f"{path}: the image {unnamed[0]!r} has no `file_name`")
    sample_of = {image.id: sample for sample, image in enumerate(file.images)}
    try:
        samples = np.array([sample_of[entry.image_id] for entry in file.annotations], np.int64)
    except KeyError as error:
        raise SourceError(
            f"{path}: an object belongs to the image {error}, which is not in `images`"
        ) from None
    counts = np.bincount(samples, minlength=len(file.images))
    kept = np.flatnonzero(counts >= skip_empty)
    if not len(kept):
        raise SourceError(f"{path} lists no images{' with objects' * skip_empty}")
    entries = [file.annotations[row] for row in np.argsort(samples, kind="stable").tolist()]
    return [file.images[sample] for sample in kept.tolist()], entries, counts[kept]


def _refuse_repeats(path: str, kind: str, ids: Sequence[object]) -> None:
    if len(set(ids)) < len(ids):
        raise SourceError(f"{path}: more than one {kind} has the id {Counter(ids).most_common(1)[0][0]!r}")


def _image_ids(images: list[_Image]) -> Integers:
    with contextlib.suppress(ValueError, OverflowError):
        return np.array([int(image.id) for image in images], np.int64)
    return np.arange(len(images))


def _corners(entries: list[_Object]) -> NDArray[np.float32]:
    boxes: NDArray[Any] = np.fromiter((entry.bbox for entry in entries), (np.float64, 4), len(entries))
    boxes[:, 2:] += boxes[:, :2]
    with np.errstate(over="ignore"):
        return boxes.astype(np.float32)


def _keypoints(path: str, entries: list[_Object], most: int, counts: dict[int, int]) -> NDArray[np.float32]:
    """A category with fewer points than `most` is padded with unlabelled ones."""
    table = np.zeros((len(entries), most * 3), np.float32)
    for row, entry in zip(table, entries, strict=True):
        try:
            if values := _KEYPOINTS.decode(entry.keypoints):
                if len(values) != 3 * counts[entry.category_id]:
                    raise ValueError(
                        f"{len(values)} numbers for the category's {counts[entry.category_id]} points"
                    )
                row[: len(values)] = values
        except (DecodeError, ValueError) as error:
            raise SourceError(f"{path}: bad keypoints in the image {entry.image_id!r}: {error}") from error
    return table.reshape(len(entries), most, 3)


class _Categories:
    def __init__(self, path: str, categories: list[_Category], remap: bool) -> None:
        _refuse_repeats(path, "category", [category.id for category in categories])
        ordered = sorted(categories, key=lambda category: category.id)
        if not remap and (odd := [each.id for each in ordered if not 0 <= each.id < _MAX_NAMED_ID]):
            raise SourceError(f"{path}: the category id {odd[0]} cannot be a label; allow class remapping")
        self._path = path
        self._by_label = dict(enumerate(ordered, start=1)) if remap else {each.id: each for each in ordered}
        names = ["background"] + [""] * max(self._by_label, default=0)
        self.ids = np.arange(len(names))
        for label, category in self._by_label.items():
            names[label], self.ids[label] = str(category.name), category.id
        self.names = tuple(names)
        self.point_counts = {category.id: len(category.keypoints or ()) for category in categories}

    def labels(self, entries: list[_Object]) -> Integers:
        label_of = {category.id: label for label, category in self._by_label.items()}
        try:
            return np.array([label_of[entry.category_id] for entry in entries], np.int64)
        except KeyError as error:
            raise SourceError(
                f"{self._path}: an object's category, {error}, is not in `categories`"
            ) from None

    def keypoints(self) -> tuple[tuple[str, ...], Integers]:
        """The names of the category that has most, and each label's order of points in a mirror."""
        names = {label: tuple(map(str, each.keypoints or ())) for label, each in self._by_label.items()}
        longest = max(names.values(), key=len, default=())
        if not longest:
            raise SourceError(f"{self._path}: `keypoints` were asked for, but no category names any")
        flips = np.tile(np.arange(len(longest)), (len(self.names), 1))
        for label, points in names.items():
            flips[label, : len(points)] = mirror_order(points)
        return longest, flips


class _Segmentations(Outlines):
    """Keeps the JSON's own text, which is no larger than its numbers as float64, and as exact."""

    def __init__(
        self, source: CocoSource, objects: Objects, entries: list[_Object], sizes: NDArray[np.int32]
    ) -> None:
        super().__init__(objects, source.entry_name)
        self._source = source
        self._sizes = sizes
        self._starts = array("q", offsets_of([len(entry.segmentation) for entry in entries]).tobytes())
        self._text = b"".join([entry.segmentation for entry in entries])

    def _parts(self, sample: int, size: Size) -> Iterator[list[bytes]]:
        height, width = self._sizes[sample].tolist()
        if height and width:
            check_size(self._source.name(sample), size, "its annotation", (height, width))
        rows = self._objects.rows(sample)
        for row in range(rows.start, rows.stop):
            try:
                shape = _SEGMENTATION.decode(self._text[self._starts[row] : self._starts[row + 1]])
            except DecodeError as error:
                raise ValueError(f"its segmentation is neither polygons nor run lengths: {error}") from error
            if not shape:
                raise ValueError("it has no segmentation, though masks were asked for")
            if isinstance(shape, list):
                yield polygon_runs(shape, size)
            elif shape.size != tuple(size):
                raise ValueError(f"its mask is {shape.size[1]} × {shape.size[0]}, not {size[1]} × {size[0]}")
            elif isinstance(shape.counts, str):
                yield [shape.counts.encode()]
            else:
                yield [counted_runs(shape.counts, size)]
