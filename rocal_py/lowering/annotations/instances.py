"""The objects in a chunk's images: boxes, and all that is kept or dropped with a box."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import GraphError
from rocal_py.lowering.annotations.points import OUTLINE, Curved, Flat, Floats, Owners, areas, clipped, extent
from rocal_py.lowering.image import Image, Move
from rocal_py.parameters.stream import Ids
from rocal_py.plan.plan import PerSample
from rocal_py.sources.annotations import Annotations, Integers, Objects, ObjectsBuilder
from rocal_py.sources.keypoints import UNKNOWN

BOX_COUNTS = "read", "outside", "dropped"

_THINNEST = 0.01
"""In pixels. A thinner box could have no width once it is float32."""


class ObjectRows(NamedTuple):
    """A row for each object, in the order of their samples."""

    owners: Owners
    keys: Integers
    """See `first_keys`."""
    boxes: Floats
    labels: Integers
    crowd: NDArray[np.bool_]
    keypoints: Floats
    visibility: Floats
    """The share of the box that no edge has cut off."""
    areas: Floats
    """The data set's own, scaled and cut as the box has been; NaN where it states none."""
    outlines: Floats
    """Points along the box as it was before it was first turned or bent, moved since; until then NaN."""
    moved: NDArray[np.bool_]
    """Whether any op has moved it."""

    @classmethod
    def of(
        cls, found: Objects, owners: Owners, keys: Integers, boxes: Floats, keypoints: Floats
    ) -> "ObjectRows":
        count = len(keys)
        areas = np.full(count, np.nan) if found.areas is None else found.areas.astype(float)
        outlines, unmoved = np.full((count, *OUTLINE.shape), np.nan), np.zeros(count, bool)
        return cls(
            owners,
            keys,
            boxes,
            found.labels,
            found.crowd,
            keypoints,
            np.ones(count),
            areas,
            outlines,
            unmoved,
        )

    def take(self, which: NDArray[Any]) -> "ObjectRows":
        return ObjectRows(*(column[which] for column in self))


@dataclass(frozen=True, eq=False)
class Instances:
    """Every box lies inside its image and has an area."""

    rows: ObjectRows
    count: int
    """Of samples."""
    annotations: Annotations
    tally: Integers
    """For each sample: the objects read for it, and how many of those stuck out of their image."""

    @classmethod
    def read(cls, annotations: Annotations, ids: Ids, image: Image) -> Self:
        assert annotations.objects
        found = annotations.objects.take(ids)
        owners = np.repeat(np.arange(len(ids)), found.counts)
        keys = (first_keys(image) - found.offsets[:-1])[owners] + np.arange(len(owners))
        boxes, sides = found.boxes.astype(float), extent(image)[owners]
        points = found.keypoints
        keypoints = np.zeros((len(owners), 0, 3)) if points is None else points.astype(float)
        if found.fractional:
            boxes *= np.tile(sides, 2)
            keypoints[..., :2] *= sides[:, None]
        rows = ObjectRows.of(found, owners, keys, clipped(boxes, sides), keypoints)
        outside = np.bincount(owners[(rows.boxes != boxes).any(axis=1)], minlength=len(ids))
        return cls(_confined(rows, sides), len(ids), annotations, np.stack([found.counts, outside], axis=1))

    @classmethod
    def none(cls, count: int) -> Self:
        """For images that come without their data set."""
        empty = ObjectsBuilder().build(points=1)
        assert empty.keypoints is not None
        whole, boxes, points = empty.labels, empty.boxes.astype(float), empty.keypoints.astype(float)
        rows = ObjectRows.of(empty, whole, whole, boxes, points)
        return cls(rows, count, Annotations(whole, empty), np.zeros((count, 2), np.int64))

    @property
    def offsets(self) -> NDArray[np.intp]:
        return self.rows.owners.searchsorted(np.arange(self.count + 1))

    @property
    def places(self) -> NDArray[np.intp]:
        """Each object's number within its sample."""
        return np.asarray(np.arange(len(self.rows.keys)) - self.each(self.offsets[:-1]))

    def box_counts(self) -> Integers:
        """For each sample, a count for each of `BOX_COUNTS`."""
        read, outside = self.tally.T
        return np.stack([read, outside, read - np.diff(self.offsets)], axis=1)

    def split(self, column: NDArray[Any]) -> list[NDArray[Any]]:
        """An array of its own for each sample."""
        return [column[start:end].copy() for start, end in pairwise(self.offsets.tolist())]

    def each(self, value: PerSample) -> PerSample:
        """A sample's value, for each of its objects."""
        return value[self.rows.owners] if isinstance(value, np.ndarray) else value

    def keeping(self, which: NDArray[np.bool_]) -> Self:
        return replace(self, rows=self.rows.take(which))

    def joined(self, others: Sequence["Instances"]) -> Self:
        rows = ObjectRows(
            *map(np.concatenate, zip(self.rows, *(other.rows for other in others), strict=True))
        )
        tally = sum((other.tally for other in others), self.tally)
        return replace(self, rows=rows.take(rows.owners.argsort(kind="stable")), tally=tally)

    def where(self, chosen: PerSample, other: Self) -> Self:
        if not isinstance(chosen, np.ndarray):
            return replace(self if chosen else other)
        both = self.keeping(self.each(chosen)).joined([other.keeping(~other.each(chosen))])
        return replace(both, tally=np.where(chosen[:, None], self.tally, other.tally))

    def follow(self, move: Move) -> Self:
        rows, owners = self.rows, self.rows.owners
        if not len(owners):
            return replace(self)
        way, sides = Curved(move) if move.curve else Flat(move), extent(move.after)[owners]
        whole, share, stretch = way.boxes(rows.boxes, owners)
        whole, outlines = _traced(way, rows, whole)
        boxes, keypoints = clipped(whole, sides), rows.keypoints
        uncut = areas(boxes) / np.maximum(areas(whole), _THINNEST**2)
        if keypoints.size:
            keypoints = np.concatenate([way.points(keypoints[..., :2], owners), keypoints[..., 2:]], axis=2)
            if (mirrored := way.mirrors[owners] & keypoints[..., 2].any(axis=1)).any():
                order = self._flips(rows.labels[mirrored])[..., None]
                keypoints[mirrored] = np.take_along_axis(keypoints[mirrored], order, axis=1)
        after = rows._replace(
            boxes=boxes,
            keypoints=keypoints,
            visibility=rows.visibility * share * uncut,
            areas=rows.areas * stretch * uncut,
            outlines=outlines,
            moved=rows.moved if rows.moved.all() else rows.moved | way.moves[owners],
        )
        return replace(self, rows=_confined(after, sides))

    def _flips(self, labels: Integers) -> Integers:
        flips = self.annotations.keypoint_flips
        if flips is None or (flips[labels] == UNKNOWN).any():
            raise GraphError(
                "it mirrors keypoints, but the data set does not say which are left and right; list the "
                "pairs in the reader's `flip_pairs` ([] for none), or give `flip_idx` in YOLO's data.yaml"
            )
        return flips[labels]


def _traced(way: Flat | Curved, rows: ObjectRows, boxes: Floats) -> tuple[Floats, Floats]:
    """The moved boxes, cut down to the objects' moved outlines, and those outlines.

    The box around a turned box is larger than the object, and turning that again would widen it further.
    """
    traced, owners = ~np.isnan(rows.outlines[:, 0, 0]), rows.owners
    if not (tracing := traced | way.turns[owners]).any():
        return boxes, rows.outlines
    low, high = rows.boxes[:, None, :2], rows.boxes[:, None, 2:]
    outlines = way.points(
        np.where(traced[:, None, None], rows.outlines, low + OUTLINE * (high - low)), owners
    )
    tighter = np.hstack(
        [np.fmax(boxes[:, :2], outlines.min(axis=1)), np.fmin(boxes[:, 2:], outlines.max(axis=1))]
    )
    outlines[~tracing | np.isnan(outlines).any(axis=(1, 2))] = np.nan
    return np.where(traced[:, None], tighter, boxes), outlines


def first_keys(image: Image) -> Integers:
    """Object k of an image has the key `first + k`, which no other object in the chunk's plan has."""
    return image.steps.astype(np.int64) << 32


def instances_of(image: Image) -> Instances:
    if "instances" not in image.annotations:
        raise GraphError("this image has no boxes; they come from a reader such as coco, voc or yolo")
    return cast(Instances, image.annotations["instances"])


def with_instances(image: Image, instances: Instances) -> Image:
    return replace(image, annotations={**image.annotations, "instances": instances})


def solid(boxes: Floats) -> NDArray[np.bool_]:
    """Which boxes have an area."""
    return np.asarray((boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= _THINNEST)


def _confined(rows: ObjectRows, sides: Floats) -> ObjectRows:
    """Drops boxes with no area. A keypoint outside the image becomes 0, 0, 0, which is unlabelled."""
    if rows.keypoints.size:
        places, flags = rows.keypoints[..., :2], rows.keypoints[..., 2:]
        inside = ((places > -_THINNEST) & (places < sides[:, None] + _THINNEST)).all(axis=2, keepdims=True)
        rows = rows._replace(keypoints=np.where(inside & (flags > 0), np.abs(rows.keypoints), 0.0))
    kept = solid(rows.boxes)
    return rows if kept.all() else rows.take(kept)
