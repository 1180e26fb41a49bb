"""Checks a detector's anchors, and finds the box that best matches each: for the anchor ops."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import GraphError
from rocal_py.lowering.annotations.box_formats import Boxes
from rocal_py.lowering.annotations.box_matching import match_anchors
from rocal_py.lowering.annotations.instances import Instances, instances_of
from rocal_py.lowering.annotations.points import sizes_xy
from rocal_py.lowering.chunk import Column
from rocal_py.sources.annotations import MAX_FRACTION


def in_anchor_units(boxes: Column, anchors: NDArray[Any]) -> tuple[Instances, NDArray[Any], NDArray[Any]]:
    """Returns the objects, their corners in pixels or fractions as the anchors are, and the anchors' rows.

    Raises:
        GraphError: The column is not an image's boxes, or the anchors are not rows of x1, y1, x2, y2.
    """
    if not isinstance(boxes, Boxes):
        raise GraphError("its first input must be an image's boxes, as in `x.boxes`")
    if not anchors.size or anchors.size % 4 or anchors.shape[1:] not in ((), (4,)):
        raise GraphError(f"`anchors` must have four numbers for each anchor, not the shape {anchors.shape}")
    anchors = anchors.reshape(-1, 4)
    instances = instances_of(boxes.image)
    if (anchors[:, 2] <= anchors[:, 0]).any() or (anchors[:, 3] <= anchors[:, 1]).any():
        raise GraphError("`anchors` must be x1, y1, x2, y2, but one has no width or height")
    corners = instances.rows.boxes
    if anchors.max() <= MAX_FRACTION:
        corners = corners / np.tile(instances.per_object(sizes_xy(boxes.image)), 2)
    return instances, corners, anchors


def best_boxes(
    instances: Instances,
    corners: NDArray[Any],
    anchors: NDArray[Any],
    claim_best: bool = False,
    keep_ties: bool = False,
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    """Finds the box that has the largest IoU with each anchor.

    Args:
        instances: The objects, which say which sample each box belongs to.
        corners: The objects' boxes, in the anchors' units.
        anchors: A row of x1, y1, x2, y2 for each anchor.
        claim_best: Whether each box gets its best anchor whatever else overlaps that, as in SSD.
        keep_ties: Whether all of a box's best anchors count as matched, each to its own best box, as in
            torchvision's `Matcher`.

    Returns:
        Two arrays of (samples, anchors): the box's number within its sample, and the IoU. The IoU is -1 in
        a sample with no boxes, and above any threshold where one of the two options forces a match.
    """
    shape = instances.count, len(anchors)
    best = np.zeros(shape, np.int32)
    overlaps = np.full(shape, -1, np.float32)
    if len(corners):
        rows = np.ascontiguousarray(corners, np.float32)
        columns = np.ascontiguousarray(anchors.T, np.float32)
        match_anchors(rows, instances.offsets, columns, claim_best, keep_ties, best, overlaps)
    return best, overlaps
