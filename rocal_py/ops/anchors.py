"""Matching boxes to a detector's anchors.

Anchors are x1, y1, x2, y2: in fractions of the image if none is past 2, and otherwise in pixels.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.arguments import Within
from rocal_py.errors import GraphError
from rocal_py.lowering.annotations.box_matching import match_anchors
from rocal_py.lowering.annotations.instances import Instances, instances_of
from rocal_py.lowering.annotations.points import extent
from rocal_py.lowering.chunk import Column
from rocal_py.ops.annotations import Boxes, converted
from rocal_py.ops.declare import op
from rocal_py.sources.annotations import MAX_FRACTION

Threshold = Annotated[float, Within(0, 1)]
Scale = Annotated[float, Within(0, open=True)]
Anchors = np.ndarray


@op
def box_encoder(
    boxes: Column,
    labels: Column,
    *,
    anchors: Anchors,
    criteria: Threshold = 0.5,
    offset: bool = False,
    means: tuple[float, float, float, float] = (0, 0, 0, 0),
    stds: tuple[Scale, Scale, Scale, Scale] = (1, 1, 1, 1),
) -> tuple[Column, Column]:
    """SSD's targets: for each anchor, a box as centre and size in the anchors' units, and a label.

    Each box takes its best anchor, and any whose IoU is above `criteria`. The others keep their own box,
    with the label 0. With `offset`, a box is `((shift / anchor's size, log of the ratio) - means) / stds`.
    """
    instances, corners, priors = _in_one_unit(boxes, anchors)
    if not isinstance(labels.rows, list) or list(map(len, labels.rows)) != list(map(len, boxes.rows)):
        raise GraphError("it takes the boxes and the labels of one image, as in `input: [x.boxes, x.labels]`")
    best, overlaps = _match(instances, corners, priors, takes=True)
    samples, places = np.nonzero(overlaps > criteria)
    rows, priors = instances.offsets[samples] + best[samples, places], converted(priors, "cxcywh")
    found, classes = converted(corners[rows], "cxcywh"), np.zeros(best.shape, np.int64)
    encoded = np.zeros((*best.shape, 4), np.float32)
    if offset:
        centres, sides = priors[places, :2], priors[places, 2:]
        found = (np.hstack([(found[:, :2] - centres) / sides, np.log(found[:, 2:] / sides)]) - means) / stds
    else:
        encoded[:] = priors
    encoded[samples, places] = found
    classes[samples, places] = instances.rows.labels[rows] + instances.annotations.background_shift
    return Column(encoded), Column(classes)


@op
def box_iou_matcher(
    boxes: Column,
    *,
    anchors: Anchors,
    high_threshold: Threshold = 0.5,
    low_threshold: Threshold = 0.4,
    allow_low_quality_matches: bool = True,
) -> Column:
    """For each anchor, the index of its best box, as torchvision's `Matcher` gives it.

    It is -1 if their IoU is below `low_threshold`, and -2 if it is below `high_threshold`, unless
    `allow_low_quality_matches` keeps the anchors that are some box's best.
    """
    if low_threshold > high_threshold:
        raise GraphError(
            f"`low_threshold` is {low_threshold}, above the `high_threshold` of {high_threshold}"
        )
    best, overlaps = _match(*_in_one_unit(boxes, anchors), ties=allow_low_quality_matches)
    best[overlaps < high_threshold] = -2
    best[overlaps < low_threshold] = -1
    return Column(best.astype(np.int64))


def _in_one_unit(boxes: Column, anchors: Anchors) -> tuple[Instances, NDArray[Any], NDArray[Any]]:
    """The objects, their corners in the anchors' unit, and the anchors as rows."""
    if not isinstance(boxes, Boxes):
        raise GraphError("its first input must be an image's boxes, as in `x.boxes`")
    if not anchors.size or anchors.size % 4 or anchors.shape[1:] not in ((), (4,)):
        raise GraphError(f"`anchors` must have four numbers for each anchor, not the shape {anchors.shape}")
    priors, instances = anchors.reshape(-1, 4), instances_of(boxes.image)
    if (priors[:, 2] <= priors[:, 0]).any() or (priors[:, 3] <= priors[:, 1]).any():
        raise GraphError("`anchors` must be x1, y1, x2, y2, but one has no width or height")
    corners = instances.rows.boxes
    if priors.max() <= MAX_FRACTION:
        corners = corners / np.tile(instances.each(extent(boxes.image)), 2)
    return instances, corners, priors


def _match(
    instances: Instances, corners: NDArray[Any], priors: NDArray[Any], takes: bool = False, ties: bool = False
) -> tuple[NDArray[np.int32], NDArray[np.float32]]:
    shape = instances.count, len(priors)
    best, overlaps = np.zeros(shape, np.int32), np.full(shape, -1, np.float32)
    if len(corners):
        rows, columns = np.ascontiguousarray(corners, np.float32), np.ascontiguousarray(priors.T, np.float32)
        match_anchors(rows, instances.offsets, columns, takes, ties, best, overlaps)
    return best, overlaps
