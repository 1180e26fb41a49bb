"""The one form in which every annotated data set reaches the ops: flat tables, and masks on demand."""

import contextlib
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import SourceError, blamed

Integers = NDArray[np.int64]
Size = tuple[int, int]
"""(height, width)"""
MaskReader = Callable[[int, Size], NDArray[Any]]
"""From a sample and its image's size to a C-ordered array. A mask of another size is a `SourceError`."""
Namer = Callable[[int], str]

MAX_FRACTION = 2
"""A box may stick out of its image, but a coordinate past this is in pixels."""


class Cutout(NamedTuple):
    """One object's mask, cut down to the window that holds it."""

    mask: NDArray[np.uint8]
    x: int
    y: int

    @property
    def window(self) -> tuple[slice, slice]:
        return slice(self.y, self.y + self.mask.shape[0]), slice(self.x, self.x + self.mask.shape[1])


CutoutReader = Callable[[int, Size], Iterator[Cutout]]
"""From a sample and its image's size to each of its objects in turn."""


@dataclass(frozen=True, eq=False)
class Objects:
    """A row for each object. Those of sample i are rows `offsets[i]` to `offsets[i + 1]`, in file order."""

    offsets: Integers
    boxes: NDArray[np.float32]
    """(objects, 4): x1, y1, x2, y2. Finite and in order, but not clipped, and perhaps of no area."""
    labels: Integers
    crowd: NDArray[np.bool_]
    """COCO's `iscrowd`, or VOC's `difficult`: objects that evaluation ignores."""
    keypoints: NDArray[np.float32] | None = None
    """(objects, points, 3): x, y, and 0 for unlabelled, 1 for hidden or 2 for visible."""
    fractional: bool = False
    """Whether coordinates are fractions of the image's width and height, and not pixels."""
    areas: NDArray[np.float32] | None = None
    """In pixels, as the data set states them; NaN for an object that states none."""

    @property
    def counts(self) -> Integers:
        return np.diff(self.offsets)

    def rows(self, sample: int) -> slice:
        return slice(int(self.offsets[sample]), int(self.offsets[sample + 1]))

    def take(self, samples: NDArray[np.integer[Any]]) -> "Objects":
        """A copy of these samples' objects. Samples may repeat."""
        starts = self.offsets[:-1][samples]
        counts = self.offsets[1:][samples] - starts
        offsets = offsets_of(counts)
        rows = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], counts)
        keypoints = None if self.keypoints is None else self.keypoints[rows]
        boxes, labels, crowd = self.boxes[rows], self.labels[rows], self.crowd[rows]
        areas = None if self.areas is None else self.areas[rows]
        return Objects(offsets, boxes, labels, crowd, keypoints, self.fractional, areas)

    def faults(self, name: Namer) -> dict[int, str]:
        """What is wrong with each sample that has an unusable object. `name` says where it was read from."""
        boxes = self.boxes
        checks: dict[str, Any] = {
            "is not finite": ~np.isfinite(boxes),
            "has a negative width or height": boxes[:, 2:] < boxes[:, :2],
        }
        if self.fractional:
            checks["should be in fractions of the image, not in pixels"] = np.abs(boxes) > MAX_FRACTION
        if self.keypoints is not None:
            checks["has a keypoint that is not finite"] = ~np.isfinite(self.keypoints).all(axis=2)
        faults: dict[int, str] = {}
        for fault, found in checks.items():
            rows = np.flatnonzero(found.any(axis=1)) if found.any() else np.zeros(0, np.intp)
            samples, firsts = np.unique(self.offsets.searchsorted(rows, "right") - 1, return_index=True)
            for sample, row in zip(samples.tolist(), rows[firsts], strict=True):
                corners = ", ".join(f"{value:g}" for value in boxes[row])
                faults.setdefault(sample, f"{name(sample)}: the box with corners ({corners}) {fault}")
        return faults


IGNORED = 255
"""The class id that segmentation losses are told to ignore."""


@dataclass(frozen=True, eq=False)
class Annotations:
    """What a data set says of its images. Whatever it lacks is None."""

    image_ids: Integers
    """The data set's own ids where they are whole numbers, and otherwise each sample's position."""
    objects: Objects | None = None
    sizes: NDArray[np.int32] | None = None
    """(samples, 2): the stated height and width, or zeros for a sample that states none."""
    category_ids: Integers | None = None
    """The file's own id for each label, as evaluation wants it."""
    keypoint_names: tuple[str, ...] = ()
    keypoint_flips: Integers | None = None
    """(labels, points): in a mirrored object, point k is what was point `keypoint_flips[label, k]`.

    None beside keypoints means that the data set does not say, so that mirroring them would be a guess.
    """
    semantic_mask: MaskReader | None = None
    """Gives (height, width) class ids: uint8, or uint16 or int32 where the data set needs them."""
    mask_padding: Callable[[], int] | None = None
    """Finds what a semantic mask holds where there is no image. By default that is `IGNORED`."""
    cutouts: CutoutReader | None = None
    """Gives the objects' masks, which are 1 on the object and may overlap."""
    background_shift: int = 0
    """What to add to a label where 0 must mean the background."""
    box_format: str = "xyxy"
    normalized_boxes: bool = False
    """How the reader was asked to hand boxes out. `objects` has corners all the same."""
    faults: Mapping[int, str] = field(default_factory=dict)
    """The samples whose annotations are unusable, each with a message that names the place and the cause."""

    @property
    def instance_masks(self) -> MaskReader | None:
        """Gives a sample's `cutouts` as whole masks: uint8 (objects, height, width)."""
        return self._whole_masks if self.cutouts else None

    def _whole_masks(self, sample: int, size: Size) -> NDArray[np.uint8]:
        assert self.cutouts
        cutouts = list(self.cutouts(sample, size))
        masks = np.zeros((len(cutouts), *size), np.uint8)
        for mask, cutout in zip(masks, cutouts, strict=True):
            mask[cutout.window] = cutout.mask
        return masks

    def check_usable(self, samples: Integers) -> None:
        if self.faults and (bad := self.faults.keys() & samples.tolist()):
            raise blamed(SourceError(self.faults[min(bad)]), min(bad))

    def check_sizes(self, samples: Integers, heights: Integers, widths: Integers, name: Namer) -> None:
        """Raises if a decoded image is not of the size that its annotations state."""
        if self.sizes is not None:
            stated, found = self.sizes[samples], np.stack([heights, widths], axis=1)
            for row in np.flatnonzero(stated.all(axis=1) & (stated != found).any(axis=1)):
                sample = int(samples[row])
                check_size(name(sample), tuple(found[row]), "its annotation", tuple(stated[row]), sample)

    def digest(self) -> str:
        digest = xxhash.xxh3_128(self.image_ids.tobytes())
        if objects := self.objects:
            for table in objects.offsets, objects.boxes, objects.labels, objects.crowd, objects.keypoints:
                digest.update(b"" if table is None else table.tobytes())
        return digest.hexdigest()


def check_size(image: str, size: Size, other: str, other_size: Size, sample: int | None = None) -> None:
    if tuple(size) != tuple(other_size):
        turned = tuple(size) == tuple(other_size)[::-1]
        hint = "; if it has an EXIF orientation, see `annotation_frame` and `apply_orientation`" * turned
        error = SourceError(
            f"{image} is {size[1]} × {size[0]}, but {other} is for {other_size[1]} × {other_size[0]}{hint}"
        )
        raise error if sample is None else blamed(error, sample)


def distinct_ids(ids: Sequence[int | str]) -> Integers:
    """The ids themselves if each is a whole number, written plainly, and else each sample's position."""
    with contextlib.suppress(ValueError, OverflowError):
        numbers = np.array([int(id) for id in ids], np.int64)
        if all(isinstance(id, int) or str(int(id)) == id for id in ids):
            return numbers
    return np.arange(len(ids))


def offsets_of(counts: Any) -> Integers:
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


class ObjectsBuilder:
    """Packs objects as they are parsed, a sample at a time."""

    def __init__(self) -> None:
        self._offsets = array("q", [0])
        self._boxes = array("f")
        self._labels = array("q")
        self._crowd = bytearray()
        self._keypoints = array("f")

    def add(
        self, box: Sequence[float], label: int, crowd: bool = False, keypoints: Iterable[float] = ()
    ) -> None:
        self._labels.append(label)
        self._boxes.extend(box)
        self._crowd.append(crowd)
        self._keypoints.extend(keypoints)

    def discard_sample(self) -> None:
        """Forgets the objects since the last `end_sample`."""
        kept, points = self._offsets[-1], len(self._keypoints) // max(len(self._labels), 1)
        del self._boxes[4 * kept :], self._labels[kept:], self._crowd[kept:], self._keypoints[points * kept :]

    def end_sample(self) -> None:
        self._offsets.append(len(self._labels))

    def build(self, *, fractional: bool = False, points: int = 0) -> Objects:
        return Objects(
            np.array(self._offsets, np.int64),
            np.array(self._boxes, np.float32).reshape(-1, 4),
            np.array(self._labels, np.int64),
            np.array(self._crowd, np.bool_),
            np.array(self._keypoints, np.float32).reshape(-1, points, 3) if points else None,
            fractional,
        )
