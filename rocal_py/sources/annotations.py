"""The form in which every annotated data set gives its boxes, keypoints and masks to the ops.

Boxes, labels and keypoints are flat tables for the whole data set (`Objects`). Masks are read or drawn on
demand, by functions that `Annotations` holds. An argument named `sample` is a sample's id.
"""

import contextlib
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import SourceError, blamed
from rocal_py.sources.rotated_boxes import bounds_of, cross_themselves

Integers = NDArray[np.int64]
Size = tuple[int, int]
"""An image's (height, width)."""
BulkMaskReader = Callable[[Integers, Sequence[Size]], Sequence[NDArray[Any] | None]]
"""A faster `MaskReader` of several samples. It gives None for each that it leaves to the `MaskReader`."""
MaskReader = Callable[[int, Size], NDArray[Any]]
"""A function that takes a sample's id and its image's size, and returns the mask as a C-ordered array.

It raises `SourceError` if the mask has another size, or cannot be read or drawn.
"""
Namer = Callable[[int], str]
"""A function that takes a sample's id, and returns what messages call the sample."""

MAX_FRACTION = 2
"""The largest fractional coordinate. A box may stick out of its image, but a larger one must be in pixels."""


class Cutout(NamedTuple):
    """One object's mask, cropped to the window that holds the object.

    Attributes:
        mask: An array of the window's height and width, which is 1 on the object and 0 elsewhere.
        x: The window's left edge in the image.
        y: The window's top edge in the image.
    """

    mask: NDArray[np.uint8]
    x: int
    y: int

    @property
    def window(self) -> tuple[slice, slice]:
        """The rows and columns of the image that `mask` covers."""
        return slice(self.y, self.y + self.mask.shape[0]), slice(self.x, self.x + self.mask.shape[1])


CutoutReader = Callable[[int, Size], Iterator[Cutout]]
"""A function that takes a sample's id and its image's size, and yields the `Cutout` of each object."""


@dataclass(frozen=True, eq=False)
class Objects:
    """The annotated objects of many samples, as arrays with a row for each object.

    The objects of sample `i` are rows `offsets[i]` up to `offsets[i + 1]`, in the order of their file.
    """

    offsets: Integers
    """(samples + 1,): the first row of each sample, and then the number of rows."""
    boxes: NDArray[np.float32]
    """(objects, 4): x1, y1, x2, y2. Finite and in order, but not clipped, and perhaps of no area."""
    labels: Integers
    """The class of each object."""
    crowd: NDArray[np.bool_]
    """COCO's `iscrowd`, or VOC's `difficult`: objects that evaluation ignores."""
    keypoints: NDArray[np.float32] | None = None
    """(objects, points, 3): x, y, and 0 for unlabelled, 1 for hidden or 2 for visible."""
    fractional: bool = False
    """Whether coordinates are fractions of the image's width and height, and not pixels."""
    areas: NDArray[np.float32] | None = None
    """Each object's area in pixels, as the data set states it; NaN where it states none."""
    corners: NDArray[np.float32] | None = None
    """(objects, 4, 2), if the boxes are rotated. `boxes` are then the upright ones around those."""

    @property
    def counts(self) -> Integers:
        """The number of objects in each sample."""
        return np.diff(self.offsets)

    def rows(self, sample: int) -> slice:
        """Returns the rows that hold a sample's objects.

        Args:
            sample: The sample's id, or in the result of `take` its position among the samples taken.
        """
        return slice(int(self.offsets[sample]), int(self.offsets[sample + 1]))

    def take(self, samples: NDArray[np.integer[Any]]) -> "Objects":
        """Returns a copy of some samples' objects.

        Args:
            samples: The ids of the samples, in any order. They may repeat.

        Returns:
            A table whose sample `i` has the objects of `samples[i]`.
        """
        starts = self.offsets[:-1][samples]
        counts = self.offsets[1:][samples] - starts
        offsets = offsets_of(counts)
        rows = np.arange(offsets[-1]) + np.repeat(starts - offsets[:-1], counts)
        keypoints = None if self.keypoints is None else self.keypoints[rows]
        boxes = self.boxes[rows]
        labels = self.labels[rows]
        crowd = self.crowd[rows]
        areas = None if self.areas is None else self.areas[rows]
        corners = None if self.corners is None else self.corners[rows]
        return Objects(offsets, boxes, labels, crowd, keypoints, self.fractional, areas, corners)

    def faults(self, name: Namer) -> dict[int, str]:
        """Finds the samples that have an unusable object.

        An object is unusable if its box or a keypoint is not finite, if its box has a negative size, if
        its box is in pixels where fractions are expected, or if the sides of its rotated box cross.

        Args:
            name: Returns the place that a sample's objects were read from, with which its message starts.

        Returns:
            A message for each such sample, by id, that describes one unusable object.
        """
        boxes = self.boxes
        checks: dict[str, Any] = {
            "is not finite": ~np.isfinite(boxes),
            "has a negative width or height": boxes[:, 2:] < boxes[:, :2],
        }
        if self.fractional:
            checks["should be in fractions of the image, not in pixels"] = np.abs(boxes) > MAX_FRACTION
        if self.keypoints is not None:
            checks["has a keypoint that is not finite"] = ~np.isfinite(self.keypoints).all(axis=2)
        if self.corners is not None:
            checks["has sides that cross; list its corners in order around it"] = cross_themselves(
                self.corners
            )[:, None]
            boxes = self.corners.reshape(-1, 8)
        faults: dict[int, str] = {}
        for fault, failed in checks.items():
            rows = np.flatnonzero(failed.any(axis=1)) if failed.any() else np.zeros(0, np.intp)
            samples, first_indices = np.unique(
                self.offsets.searchsorted(rows, "right") - 1, return_index=True
            )
            for sample, row in zip(samples.tolist(), rows[first_indices], strict=True):
                corners = ", ".join(f"{value:g}" for value in boxes[row])
                faults.setdefault(sample, f"{name(sample)}: the box with corners ({corners}) {fault}")
        return faults


IGNORED = 255
"""The class id that segmentation losses are told to ignore."""


@dataclass(frozen=True, eq=False)
class Annotations:
    """The objects, masks and other facts that a data set gives for its images. What it lacks is None."""

    image_ids: Integers
    """The data set's own ids where they are whole numbers, and otherwise 0, 1, 2 and so on."""
    objects: Objects | None = None
    """The boxes, labels and keypoints of all samples."""
    sizes: NDArray[np.int32] | None = None
    """(samples, 2): the stated height and width, or zeros for a sample that states none."""
    category_ids: Integers | None = None
    """The annotation file's own category id for each label, which evaluation needs."""
    keypoint_names: tuple[str, ...] = ()
    """The name of each keypoint; empty where the data set gives no names."""
    keypoint_flips: Integers | None = None
    """(labels, points): in a mirrored object, point k is what was point `keypoint_flips[label, k]`.

    A single row serves all labels. If the data set has keypoints but does not pair them, mirroring would be a
    guess. This is then None, or holds `keypoints.UNKNOWN` for the labels concerned.
    """
    semantic_mask: MaskReader | None = None
    """Returns a sample's (height, width) class ids: uint8, or a wider integer type if the ids need one."""
    semantic_masks_in_bulk: BulkMaskReader | None = None
    mask_padding: Callable[[], int] | None = None
    """Returns the class id for a semantic mask's pixels outside the image. By default it is `IGNORED`."""
    cutouts: CutoutReader | None = None
    """Yields the masks of a sample's objects, which are 1 on the object and may overlap."""
    polygons: Callable[[int], list[list[list[float]]]] | None = None
    """Returns the polygons of each of a sample's objects, as x, y, x, y and so on. Run lengths give none."""
    background_shift: int = 0
    """What to add to a label where 0 must mean the background."""
    box_format: str = "xyxy"
    """How the reader was asked to output boxes: a `BoxFormat`. `objects` is not affected."""
    normalized_boxes: bool = False
    """Whether the reader was asked to output boxes in fractions of the image. `objects` is not affected."""
    faults: Mapping[int, str] = field(default_factory=dict)
    """For each sample whose annotations are unusable, by id, a message that names the place and the cause."""

    @property
    def instance_masks(self) -> MaskReader | None:
        """The function that returns a sample's `cutouts` as whole masks, or None if there are no cutouts.

        It takes the sample's id and its image's size, and returns uint8 (objects, height, width).
        """
        return self._whole_masks if self.cutouts else None

    def _whole_masks(self, sample: int, size: Size) -> NDArray[np.uint8]:
        assert self.cutouts
        cutouts = list(self.cutouts(sample, size))
        masks = np.zeros((len(cutouts), *size), np.uint8)
        for mask, cutout in zip(masks, cutouts, strict=True):
            mask[cutout.window] = cutout.mask
        return masks

    def check_usable(self, samples: Integers) -> None:
        """Checks that none of these samples is in `faults`.

        Args:
            samples: The ids to check.

        Raises:
            SourceError: A sample's annotations are unusable. The error blames the lowest such id.
        """
        if self.faults and (bad := self.faults.keys() & samples.tolist()):
            raise blamed(SourceError(self.faults[min(bad)]), min(bad))

    def check_sizes(self, samples: Integers, heights: Integers, widths: Integers, name: Namer) -> None:
        """Checks that images have the sizes that their annotations state, where they state any.

        Args:
            samples: The ids of the images.
            heights: The real height of each image.
            widths: The real width of each image.
            name: Returns what the message calls a sample.

        Raises:
            SourceError: An image has another size. The error blames the first such sample.
        """
        if self.sizes is not None:
            stated = self.sizes[samples]
            found = np.stack([heights, widths], axis=1)
            differs = stated.all(axis=1) & (stated != found).any(axis=1)
            for row in np.flatnonzero(differs):
                sample = int(samples[row])
                check_size(name(sample), tuple(found[row]), "its annotation", tuple(stated[row]), sample)

    def digest(self) -> str:
        """Returns a hash of the image ids and the objects, in hexadecimal. Masks and areas are left out."""
        digest = xxhash.xxh3_128(self.image_ids.tobytes())
        if objects := self.objects:
            for table in (
                objects.offsets,
                objects.boxes,
                objects.labels,
                objects.crowd,
                objects.keypoints,
                objects.corners,
            ):
                digest.update(b"" if table is None else table.tobytes())
        return digest.hexdigest()


def check_size(image: str, size: Size, other: str, other_size: Size, sample: int | None = None) -> None:
    """Checks that an image has the size that its mask or annotation is for.

    Args:
        image: What the message calls the image.
        size: The image's height and width.
        other: What the message calls the mask or annotation, such as "its annotation".
        other_size: The height and width that the mask or annotation is for.
        sample: The id to blame, so that `on_error` can pass over the sample.

    Raises:
        SourceError: The sizes differ. If the sides are only swapped, the message points to EXIF orientation.
    """
    if tuple(size) != tuple(other_size):
        swapped = tuple(size) == tuple(other_size)[::-1]
        hint = "; if it has an EXIF orientation, see `annotation_frame` and `apply_orientation`" * swapped
        error = SourceError(
            f"{image} is {size[1]} × {size[0]}, but {other} is for {other_size[1]} × {other_size[0]}{hint}"
        )
        raise error if sample is None else blamed(error, sample)


def distinct_ids(ids: Sequence[int | str]) -> Integers:
    """Returns whole-number image ids for a data set whose own ids may be texts.

    Args:
        ids: The data set's own id for each sample, all different.

    Returns:
        The same ids if each is a plainly written whole number that fits int64 ("7", but not "007"). Otherwise
            0, 1, 2 and so on.
    """
    with contextlib.suppress(ValueError, OverflowError):
        numbers = np.array([int(id) for id in ids], np.int64)
        if all(isinstance(id, int) or str(int(id)) == id for id in ids):
            return numbers
    return np.arange(len(ids))


def offsets_of(counts: Any) -> Integers:
    """Returns where each of some consecutive groups of rows starts.

    Args:
        counts: The number of rows in each group.

    Returns:
        The first row of each group, and then the total: `[2, 0, 3]` gives `[0, 2, 2, 5]`.
    """
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


class ObjectsBuilder:
    """A builder that packs objects into `Objects` as they are parsed.

    For each sample in turn, call `add` for each of its objects and then `end_sample`. Call `build` last.
    """

    def __init__(self) -> None:
        self._offsets = array("q", [0])
        self._boxes = array("f")
        self._labels = array("q")
        self._crowd = bytearray()
        self._keypoints = array("f")
        self._corners = array("f")

    def add(
        self, box: Sequence[float], label: int, crowd: bool = False, keypoints: Iterable[float] = ()
    ) -> None:
        """Adds an object to the current sample.

        Args:
            box: The corners x1, y1, x2, y2.
            label: The object's class.
            crowd: Whether evaluation ignores the object.
            keypoints: The x, y and visibility of each point, in one flat run. Every object must have the same
                number of points.
        """
        self._labels.append(label)
        self._boxes.extend(box)
        self._crowd.append(crowd)
        self._keypoints.extend(keypoints)

    def add_rotated(self, corners: Sequence[float], label: int, crowd: bool = False) -> None:
        """Adds an object whose box is the x and y of four corners. All objects must then be added so."""
        self.add((0, 0, 0, 0), label, crowd)  # `build` works out the upright boxes
        self._corners.extend(corners)

    def discard_sample(self) -> None:
        """Drops the objects added since the last `end_sample`. The current sample must still be ended."""
        kept = self._offsets[-1]
        values_per_object = len(self._keypoints) // max(len(self._labels), 1)
        del self._boxes[4 * kept :]
        del self._corners[8 * kept :]
        del self._labels[kept:]
        del self._crowd[kept:]
        del self._keypoints[values_per_object * kept :]

    def end_sample(self) -> None:
        """Ends the current sample, which may have no objects, and starts the next."""
        self._offsets.append(len(self._labels))

    def build(self, *, fractional: bool = False, points: int = 0, rotated: bool = False) -> Objects:
        """Returns the objects of all samples. They are not checked; see `Objects.faults`.

        Args:
            fractional: Whether the coordinates are fractions of the image, and not pixels.
            points: The number of keypoints that each object has; 0 for a data set without keypoints.
            rotated: Whether the objects were added with `add_rotated`.
        """
        corners = np.array(self._corners, np.float32).reshape(-1, 4, 2)
        return Objects(
            np.array(self._offsets, np.int64),
            bounds_of(corners) if rotated else np.array(self._boxes, np.float32).reshape(-1, 4),
            np.array(self._labels, np.int64),
            np.array(self._crowd, np.bool_),
            np.array(self._keypoints, np.float32).reshape(-1, points, 3) if points else None,
            fractional,
            corners=corners if rotated else None,
        )
