"""Kernels that match a chunk's boxes against crop windows and against a detector's anchors.

Boxes are rows of x1, y1, x2, y2. The sample at position s has the rows `offsets[s]` to `offsets[s + 1]`.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline, kernel

CLAIMED = 2.0
"""The IoU given to an anchor that is some box's best match. It is above 1, so it passes any threshold."""


@inline
def _intersection_area(box: Any, left: Any, top: Any, right: Any, bottom: Any) -> Any:
    width, height = min(box[2], right) - max(box[0], left), min(box[3], bottom) - max(box[1], top)
    return max(width, np.float32(0)) * max(height, np.float32(0))


@kernel
def first_good_windows(
    windows: Any,
    usable: Any,
    samples: Any,
    boxes: Any,
    offsets: Any,
    thresholds: Any,
    every: bool,
    union: bool,
    found: Any,
) -> None:
    """Finds each sample's first window that holds a box's centre and overlaps that box enough.

    Args:
        windows: The candidates' corners, as (samples, attempts, 4).
        usable: Which candidates to consider, as (samples, attempts).
        samples: The position in the chunk of each of those samples.
        boxes: The boxes of all the chunk's samples.
        offsets: Where each one's boxes start.
        thresholds: The least overlap, for each of them.
        every: Whether the window must also overlap every other box enough.
        union: Whether the overlap is the IoU. Otherwise it is the share of the box inside the window.
        found: Receives each sample's attempt number. It is left as it is if no window is good.
    """
    for searched, sample in enumerate(samples):
        for attempt in range(windows.shape[1]):
            if not usable[searched, attempt]:
                continue
            left, top, right, bottom = windows[searched, attempt]
            has_good_box = False
            all_enough = True
            for row in range(offsets[sample], offsets[sample + 1]):
                box = boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]
                intersection = _intersection_area(box, left, top, right, bottom)
                area = (box[2] - box[0]) * (box[3] - box[1])
                area += ((right - left) * (bottom - top) - intersection) * union
                enough = intersection >= thresholds[sample] * area
                has_good_box |= (
                    enough
                    and 2 * left < box[0] + box[2] < 2 * right
                    and 2 * top < box[1] + box[3] < 2 * bottom
                )
                all_enough &= enough
            if has_good_box and (all_enough or not every):
                found[searched] = attempt
                break


@kernel
def match_anchors(
    boxes: Any, offsets: Any, anchors: Any, takes_best: bool, claims_ties: bool, best: Any, overlaps: Any
) -> None:
    """Finds, for each sample and anchor, the box with the largest IoU.

    Args:
        boxes: The boxes of all samples.
        offsets: Where each sample's boxes start.
        anchors: The anchors' corners, as (4, anchors).
        takes_best: Whether a box takes its best anchor whatever else overlaps that anchor, as in SSD.
        claims_ties: Whether all anchors that tie as a box's best are `CLAIMED`, while each keeps its own best
            box, as in torchvision's `Matcher`.
        best: Receives each match's number within its sample, as (samples, anchors).
        overlaps: Receives each match's IoU, or `CLAIMED`. The caller fills it with -1 first.
    """
    lefts, tops, rights, bottoms = anchors[0], anchors[1], anchors[2], anchors[3]
    ious = np.empty(len(lefts), np.float32)
    tied = np.empty(len(lefts), np.bool_)
    for sample in range(len(best)):
        best_box = best[sample]
        best_iou = overlaps[sample]
        tied.fill(False)
        for row in range(offsets[sample], offsets[sample + 1]):
            box = boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]
            area = (box[2] - box[0]) * (box[3] - box[1])
            number = row - offsets[sample]
            for i in range(len(ious)):
                intersection = _intersection_area(box, lefts[i], tops[i], rights[i], bottoms[i])
                ious[i] = intersection / (
                    area + (rights[i] - lefts[i]) * (bottoms[i] - tops[i]) - intersection
                )
            # As integers, the IoUs' bits have the same order, and an integer maximum vectorises.
            bits = ious.view(np.int32)
            max_bits = np.int32(0)
            for i in range(len(ious)):
                max_bits = max(max_bits, bits[i])
                best_box[i] = number if ious[i] > best_iou[i] else best_box[i]
                best_iou[i] = max(ious[i], best_iou[i])
            if claims_ties and max_bits:
                for i in range(len(ious)):
                    tied[i] |= bits[i] == max_bits
            if takes_best and max_bits:
                i = 0
                while bits[i] != max_bits:
                    i += 1
                best_box[i] = number
                best_iou[i] = CLAIMED
        for i in range(len(ious)):
            best_iou[i] = np.float32(CLAIMED) if tied[i] else best_iou[i]
