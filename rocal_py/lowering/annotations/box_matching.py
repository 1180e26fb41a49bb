"""Searches over boxes, for a whole chunk at once. Sample s has the boxes `offsets[s]` to `offsets[s + 1]`."""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline, kernel

CLAIMED = 2.0
"""Stands for the overlap of an anchor that is some box's best, and so passes any threshold."""


@inline
def _shared_area(box: Any, left: Any, top: Any, right: Any, bottom: Any) -> Any:
    width, height = min(box[2], right) - max(box[0], left), min(box[3], bottom) - max(box[1], top)
    return max(width, np.float32(0)) * max(height, np.float32(0))


@kernel
def first_good_windows(
    windows: Any, usable: Any, boxes: Any, offsets: Any, thresholds: Any, every: bool, union: bool, found: Any
) -> None:
    """Sets `found[s]` to the first usable one of `windows[s]` that holds a box's centre and overlaps enough.

    That is with `every` box, or else with one whose centre it holds. An overlap is a share of the `union`,
    or else of the box.
    """
    for sample in range(len(windows)):
        for attempt in range(windows.shape[1]):
            if not usable[sample, attempt]:
                continue
            left, top, right, bottom = windows[sample, attempt]
            some, all_enough = False, True
            for row in range(offsets[sample], offsets[sample + 1]):
                box = boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]
                shared = _shared_area(box, left, top, right, bottom)
                area = (box[2] - box[0]) * (box[3] - box[1])
                area += ((right - left) * (bottom - top) - shared) * union
                enough = shared >= thresholds[sample] * area
                some |= (
                    enough
                    and 2 * left < box[0] + box[2] < 2 * right
                    and 2 * top < box[1] + box[3] < 2 * bottom
                )
                all_enough &= enough
            if some and (all_enough or not every):
                found[sample] = attempt
                break


@kernel
def match_anchors(
    boxes: Any, offsets: Any, anchors: Any, takes: bool, ties: bool, best: Any, overlaps: Any
) -> None:
    """For each sample and anchor, the box with the largest IoU, and that IoU. `anchors` is (4, anchors).

    If a box `takes` its best anchor, it gets that one whatever else overlaps it, as in SSD. With `ties`,
    all of its best anchors are claimed, but keep their own best box, as in torchvision's `Matcher`.
    """
    lefts, tops, rights, bottoms = anchors[0], anchors[1], anchors[2], anchors[3]
    ious, tied = np.empty(len(lefts), np.float32), np.empty(len(lefts), np.bool_)
    for sample in range(len(best)):
        chosen, largest = best[sample], overlaps[sample]
        tied.fill(False)
        for row in range(offsets[sample], offsets[sample + 1]):
            box = boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]
            area, number = (box[2] - box[0]) * (box[3] - box[1]), row - offsets[sample]
            for i in range(len(ious)):
                shared = _shared_area(box, lefts[i], tops[i], rights[i], bottoms[i])
                ious[i] = shared / (area + (rights[i] - lefts[i]) * (bottoms[i] - tops[i]) - shared)
            # Whole numbers order alike, and their maximum vectorises.
            bits, top = ious.view(np.int32), np.int32(0)
            for i in range(len(ious)):
                top = max(top, bits[i])
                chosen[i] = number if ious[i] > largest[i] else chosen[i]
                largest[i] = max(ious[i], largest[i])
            if ties and top:
                for i in range(len(ious)):
                    tied[i] |= bits[i] == top
            if takes and top:
                i = 0
                while bits[i] != top:
                    i += 1
                chosen[i], largest[i] = number, CLAIMED
        for i in range(len(ious)):
            largest[i] = np.float32(CLAIMED) if tied[i] else largest[i]
