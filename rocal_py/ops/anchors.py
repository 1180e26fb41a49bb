"""Ops that match an image's boxes to a detector's anchors, by their intersection over union (IoU).

`anchors` has x1, y1, x2, y2 for each anchor: in fractions of the image if no number is above 2, and otherwise
in pixels. An anchor with no width or height is an error.
"""

from typing import Annotated

import numpy as np

from rocal_py.arguments import Within
from rocal_py.errors import GraphError
from rocal_py.lowering.annotations.anchor_matching import best_boxes, in_anchor_units
from rocal_py.lowering.annotations.box_formats import convert_boxes
from rocal_py.lowering.chunk import Column
from rocal_py.ops.declare import op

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
    """Gives SSD's targets: for each anchor, a box as centre and size in the anchors' units, and a label.

    The inputs are one image's `x.boxes` and `x.labels`. Each box is matched to its best anchor, and every
    other anchor to its own best box if their IoU is above `criteria`. An unmatched anchor gives its own box,
    with the label 0 for the background.

    With `offset`, a matched box is relative to its anchor: the shift of the centre over the anchor's size,
    and the log of the ratio of the sizes. Those four numbers then become `(number - means) / stds`. Unmatched
    anchors give zeros.
    """
    instances, corners, anchor_rows = in_anchor_units(boxes, anchors)
    if not isinstance(labels.rows, list) or list(map(len, labels.rows)) != list(map(len, boxes.rows)):
        raise GraphError("it takes the boxes and the labels of one image, as in `input: [x.boxes, x.labels]`")
    best, overlaps = best_boxes(instances, corners, anchor_rows, claim_best=True)
    positions, matched = np.nonzero(overlaps > criteria)
    rows = instances.offsets[positions] + best[positions, matched]
    anchor_rows = convert_boxes(anchor_rows, "cxcywh")
    targets = convert_boxes(corners[rows], "cxcywh")
    classes = np.zeros(best.shape, np.int64)
    encoded = np.zeros((*best.shape, 4), np.float32)
    if offset:
        centers, sides = anchor_rows[matched, :2], anchor_rows[matched, 2:]
        shifts = (targets[:, :2] - centers) / sides
        log_ratios = np.log(targets[:, 2:] / sides)
        targets = (np.hstack([shifts, log_ratios]) - means) / stds
    else:
        encoded[:] = anchor_rows
    encoded[positions, matched] = targets
    classes[positions, matched] = instances.rows.labels[rows] + instances.annotations.background_shift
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
    """Gives, for each anchor, the index of the box that overlaps it most, as torchvision's `Matcher` does.

    The index is -1 (background) if their IoU is below `low_threshold`, and otherwise -2 (ignore) if it is
    below `high_threshold`. With `allow_low_quality_matches`, an anchor that is some box's best keeps its
    index even so.
    """
    if low_threshold > high_threshold:
        raise GraphError(
            f"`low_threshold` is {low_threshold}, above the `high_threshold` of {high_threshold}"
        )
    best, overlaps = best_boxes(*in_anchor_units(boxes, anchors), keep_ties=allow_low_quality_matches)
    best[overlaps < high_threshold] = -2
    best[overlaps < low_threshold] = -1
    return Column(best.astype(np.int64))
