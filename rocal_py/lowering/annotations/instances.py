"""Tracks the objects in a chunk's images: each box, and the label and keypoints that stay or go with it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import GraphError
from rocal_py.lowering.annotations import rotated
from rocal_py.lowering.annotations.points import (
    OUTLINE,
    Floats,
    NonlinearMapper,
    Owners,
    ProjectiveMapper,
    areas,
    clipped,
    mapper_of,
    sizes_xy,
)
from rocal_py.lowering.image import Image, Move
from rocal_py.parameters.stream import Ids
from rocal_py.plan.plan import PerSample
from rocal_py.sources.annotations import Annotations, Integers, Objects, ObjectsBuilder
from rocal_py.sources.keypoints import UNKNOWN
from rocal_py.sources.rotated_boxes import bounds_of

BOX_COUNTS = "read", "outside", "dropped"
"""What `pipe.stats()` counts: the boxes read, those that stuck out of their image, and those dropped."""

_MIN_SIDE = 0.01
"""The shortest side of a box that is kept, in pixels. A shorter side could be 0 once it is float32."""


class ObjectRows(NamedTuple):
    """A table with a row for each object of a chunk, sorted by the position of the object's sample."""

    owners: Owners
    keys: Integers
    """A number that only an object and its copies or pieces have in the chunk's plan. See `first_keys`."""
    boxes: Floats
    """x1, y1, x2, y2, in pixels."""
    labels: Integers
    crowd: NDArray[np.bool_]
    keypoints: Floats
    """(objects, points, 3): x, y and COCO's visibility flag."""
    visibility: Floats
    """The share of the box that no edge has cut off."""
    areas: Floats
    """The area that the data set states, scaled and cut as the box has been; NaN if it states none."""
    outlines: Floats
    """Points along the box as it was before its first rotation or warp, moved since; until then NaN.

    While that holds for all objects, it has no points, since copying NaNs would be most of the work.
    """
    moved: NDArray[np.bool_]
    """Whether any op has moved the object."""
    corners: Floats
    """(objects, 4, 2) for rotated boxes, and else with no points."""
    visible: Floats
    """The part of a rotated box that no edge has cut off, as a polygon. `boxes` is then the box around it."""

    @classmethod
    def of(
        cls, objects: Objects, owners: Owners, keys: Integers, boxes: Floats, keypoints: Floats
    ) -> "ObjectRows":
        """Returns the rows of newly read objects, which are wholly visible and have not been moved."""
        count = len(keys)
        areas = np.full(count, np.nan) if objects.areas is None else objects.areas.astype(float)
        return cls(
            owners,
            keys,
            boxes,
            objects.labels,
            objects.crowd,
            keypoints,
            visibility=np.ones(count),
            areas=areas,
            outlines=np.empty((count, 0, 2)),
            moved=np.zeros(count, bool),
            corners=np.empty((count, 0, 2)),
            visible=np.empty((count, 0, 2)),
        )

    @property
    def are_rotated(self) -> bool:
        """Whether the boxes are rotated ones."""
        return bool(self.corners.shape[1])

    def with_rotated(self, corners: Floats, visible: Floats, sides: Floats) -> tuple["ObjectRows", Floats]:
        """Returns the rows with these rotated boxes, cut to their images, and the share left of each."""
        corners, visible, shares = rotated.cut(corners, visible, sides)
        return self._replace(
            boxes=clipped(bounds_of(visible), sides), corners=corners, visible=visible
        ), shares

    def take(self, which: NDArray[Any]) -> "ObjectRows":
        """Returns the rows that an array of indices or of booleans selects."""
        rows = np.flatnonzero(which) if which.dtype == bool else which
        columns: list[Any] = [column.take(rows, axis=0) for column in self]
        return ObjectRows(*columns)

    def with_outlines(self) -> "ObjectRows":
        """Returns the rows with points in `outlines`, if only NaN."""
        if self.outlines.shape[1]:
            return self
        return self._replace(outlines=np.full((len(self.keys), *OUTLINE.shape), np.nan))


@dataclass(frozen=True, eq=False)
class Instances:
    """An annotation that holds the objects of a chunk. Every box lies inside its image and has an area."""

    rows: ObjectRows
    count: int
    """The number of samples."""
    annotations: Annotations
    """The whole data set's annotations, with settings such as the box format."""
    read_counts: Integers
    """(samples, 2): how many objects were read, and how many of them stuck out of their image."""

    @classmethod
    def read(cls, annotations: Annotations, ids: Ids, image: Image) -> Self:
        """Returns the objects of the samples `ids`, in pixels of `image` and clipped to it."""
        assert annotations.objects
        objects = annotations.objects.take(ids)
        owners = np.repeat(np.arange(len(ids)), objects.counts)
        keys = (first_keys(image) - objects.offsets[:-1])[owners] + np.arange(len(owners))
        boxes = objects.boxes.astype(float)
        sides = sizes_xy(image)[owners]
        points = objects.keypoints
        keypoints = np.zeros((len(owners), 0, 3)) if points is None else points.astype(float)
        if objects.fractional:
            boxes *= np.tile(sides, 2)
            keypoints[..., :2] *= sides[:, None]
        rows = ObjectRows.of(objects, owners, keys, clipped(boxes, sides), keypoints)
        outside = np.bincount(owners[(rows.boxes != boxes).any(axis=1)], minlength=len(ids))
        if objects.corners is not None:
            corners = objects.corners.astype(float) * (sides[:, None] if objects.fractional else 1)
            rows, _ = rows.with_rotated(corners, corners, sides)
        read_counts = np.stack([objects.counts, outside], axis=1)
        return cls(_drop_invisible(rows, sides), len(ids), annotations, read_counts)

    @classmethod
    def none(cls, count: int) -> Self:
        """Returns no objects for `count` samples, for images that come without their data set."""
        empty = ObjectsBuilder().build(points=1)
        assert empty.keypoints is not None
        no_integers = empty.labels
        boxes = empty.boxes.astype(float)
        rows = ObjectRows.of(empty, no_integers, no_integers, boxes, empty.keypoints.astype(float))
        return cls(rows, count, Annotations(no_integers, empty), np.zeros((count, 2), np.int64))

    @property
    def offsets(self) -> NDArray[np.intp]:
        """The first row of each sample's objects, followed by the number of rows."""
        return self.rows.owners.searchsorted(np.arange(self.count + 1))

    @property
    def places(self) -> NDArray[np.intp]:
        """Each object's index within its sample."""
        return np.asarray(np.arange(len(self.rows.keys)) - self.per_object(self.offsets[:-1]))

    def box_counts(self) -> Integers:
        """Returns a row for each sample, with the counts that `BOX_COUNTS` names."""
        read, outside = self.read_counts.T
        return np.stack([read, outside, read - np.diff(self.offsets)], axis=1)

    def split(self, column: NDArray[Any]) -> list[NDArray[Any]]:
        """Splits an array with a row for each object into a separate copy for each sample."""
        return [column[start:end].copy() for start, end in pairwise(self.offsets.tolist())]

    def per_object(self, value: PerSample) -> PerSample:
        """Expands a value for each sample into a value for each object. One number is returned as it is."""
        return value[self.rows.owners] if isinstance(value, np.ndarray) else value

    def filtered(self, which: NDArray[np.bool_]) -> Self:
        """Returns only the objects for which `which` is true."""
        return replace(self, rows=self.rows.take(which))

    def joined(self, others: Sequence["Instances"]) -> Self:
        """Returns each sample's objects, followed by that sample's objects in `others`."""
        tables = [self.rows, *(other.rows for other in others)]
        if any(table.outlines.shape[1] for table in tables):
            tables = [table.with_outlines() for table in tables]
        if self.rows.are_rotated:
            vertices = max(table.visible.shape[1] for table in tables)
            tables = [
                table._replace(visible=rotated.with_vertices(table.visible, vertices)) for table in tables
            ]
        rows = ObjectRows(*map(np.concatenate, zip(*tables, strict=True)))
        read_counts = sum((other.read_counts for other in others), self.read_counts)
        return replace(self, rows=rows.take(rows.owners.argsort(kind="stable")), read_counts=read_counts)

    def where(self, chosen: PerSample, other: Self) -> Self:
        """Returns these objects for the chosen samples, and those of `other` for the rest."""
        if not isinstance(chosen, np.ndarray):
            return replace(self if chosen else other)
        both = self.filtered(self.per_object(chosen)).joined([other.filtered(~other.per_object(chosen))])
        return replace(both, read_counts=np.where(chosen[:, None], self.read_counts, other.read_counts))

    def follow(self, move: Move) -> Self:
        """Returns the objects after a geometric step. Boxes are clipped, and dropped if nothing is left.

        Where the step mirrors the image, left and right keypoints change places.

        Raises:
            GraphError: The step mirrors keypoints, and the data set does not say which are left and right.
        """
        rows = self.rows
        owners = rows.owners
        if not len(owners):
            return replace(self)
        mapper = mapper_of(move)
        sides = sizes_xy(move.after)[owners]
        unclipped, mapped_share, area_scale = mapper.boxes(rows.boxes, owners)
        if rows.are_rotated:
            rows, inside_share = rows.with_rotated(
                *rotated.moved(mapper, rows.corners, rows.visible, owners), sides
            )
            boxes, outlines, mapped_share = rows.boxes, rows.outlines, 1.0
        else:
            unclipped, outlines = _tighten_to_outlines(mapper, rows, unclipped)
            boxes = clipped(unclipped, sides)
            inside_share = areas(boxes) / np.maximum(areas(unclipped), _MIN_SIDE**2)
        keypoints = rows.keypoints
        if keypoints.size:
            keypoints = np.concatenate(
                [mapper.points(keypoints[..., :2], owners), keypoints[..., 2:]], axis=2
            )
            self.swap_left_and_right(keypoints, rows.labels, mapper.mirrors[owners])
        after = rows._replace(
            boxes=boxes,
            keypoints=keypoints,
            visibility=rows.visibility * mapped_share * inside_share,
            areas=rows.areas * area_scale * inside_share,
            outlines=outlines,
            moved=rows.moved if rows.moved.all() else rows.moved | mapper.moves[owners],
        )
        return replace(self, rows=_drop_invisible(after, sides))

    def swap_left_and_right(self, keypoints: Floats, labels: Integers, mirrored: NDArray[np.bool_]) -> None:
        """Reorders, in place, the keypoints of the objects that have been mirrored."""
        if (mirrored := mirrored & keypoints[..., 2].any(axis=1)).any():
            order = self._mirrored_order(labels[mirrored])[..., None]
            keypoints[mirrored] = np.take_along_axis(keypoints[mirrored], order, axis=1)

    def _mirrored_order(self, labels: Integers) -> Integers:
        """Returns, for objects of these classes, the order of the keypoints once left and right swap."""
        flips = self.annotations.keypoint_flips
        labels = labels if flips is None or len(flips) > 1 else np.zeros_like(labels)
        if flips is None or (flips[labels] == UNKNOWN).any():
            raise GraphError(
                "it mirrors keypoints, but the data set does not say which are left and right; list the "
                "pairs in the reader's `flip_pairs` ([] for none), or give `flip_idx` in YOLO's data.yaml"
            )
        return flips[labels]


def _tighten_to_outlines(
    mapper: ProjectiveMapper | NonlinearMapper, rows: ObjectRows, boxes: Floats
) -> tuple[Floats, Floats]:
    """Moves the objects' outlines, and returns the moved `boxes` cut down to them, and the new outlines.

    The box around a rotated box is larger than the object, and each further rotation would widen it again.
    """
    if not (rows.outlines.shape[1] or mapper.distorts.any()):
        return boxes, rows.outlines
    rows = rows.with_outlines()
    owners = rows.owners
    has_outline = ~np.isnan(rows.outlines[:, 0, 0])
    needs_outline = has_outline | mapper.distorts[owners]
    if not needs_outline.any():
        return boxes, rows.outlines
    low, high = rows.boxes[:, None, :2], rows.boxes[:, None, 2:]
    before = np.where(has_outline[:, None, None], rows.outlines, low + OUTLINE * (high - low))
    outlines = mapper.points(before, owners)
    tighter = np.hstack(
        [np.fmax(boxes[:, :2], outlines.min(axis=1)), np.fmin(boxes[:, 2:], outlines.max(axis=1))]
    )
    outlines[~needs_outline | np.isnan(outlines).any(axis=(1, 2))] = np.nan
    return np.where(has_outline[:, None], tighter, boxes), outlines


def first_keys(image: Image) -> Integers:
    """Returns the key of each sample's first object.

    Object k has the key `first + k`. The image's step is in the upper 32 bits, so no other object in the
    chunk's plan has that key.
    """
    return image.steps.astype(np.int64) << 32


def instances_of(image: Image) -> Instances:
    """Returns the image's objects, or raises a `GraphError` if its reader gives no boxes."""
    if "instances" not in image.annotations:
        raise GraphError("this image has no boxes; they come from a reader such as coco, voc or yolo")
    return cast(Instances, image.annotations["instances"])


def with_instances(image: Image, instances: Instances) -> Image:
    """Returns the image with its objects replaced."""
    return replace(image, annotations={**image.annotations, "instances": instances})


def has_area(boxes: Floats) -> NDArray[np.bool_]:
    """Returns whether each box has an area, with no side below `_MIN_SIDE`."""
    return np.asarray(np.minimum(boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1]) >= _MIN_SIDE)


def _drop_invisible(rows: ObjectRows, sides: Floats) -> ObjectRows:
    """Drops boxes with no area, and sets keypoints outside the image to (0, 0, 0), which is unlabelled."""
    if rows.keypoints.size:
        points = rows.keypoints[..., :2]
        flags = rows.keypoints[..., 2:]
        inside = ((points > -_MIN_SIDE) & (points < sides[:, None] + _MIN_SIDE)).all(axis=2, keepdims=True)
        rows = rows._replace(keypoints=np.where(inside & (flags > 0), np.abs(rows.keypoints), 0.0))
    kept = has_area(rows.boxes)
    return rows if kept.all() else rows.take(kept)
