"""Lowers ops that fill many rectangles of each image, and hides the objects behind them."""

from dataclasses import replace
from typing import Any

import numpy as np

from rocal_py.arguments import Fill
from rocal_py.builtins.compiler import kernel
from rocal_py.lowering.annotations.history import History, history_of
from rocal_py.lowering.annotations.instances import Instances, instances_of
from rocal_py.lowering.annotations.loose_points import LoosePoints
from rocal_py.lowering.annotations.points import Floats
from rocal_py.lowering.geometry import pad_value
from rocal_py.lowering.image import AS_IMAGE, Following, Image
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample
from rocal_py.primitives import geometry as primitives


def column(value: PerSample) -> Any:
    """Returns a value for each sample as a column, which broadcasts against (samples, holes)."""
    return np.asarray(value)[..., None]


def whole_numbers(draws: Floats, low: PerSample, high: PerSample) -> Floats:
    """Turns uniform draws into whole numbers from `low` to `high`, both included."""
    return np.asarray(np.floor(low + draws * (high - low + 1)))


def draws_per_hole(random: Stream, holes: int, count: int) -> Floats:
    """Returns uniform draws of (count, samples, holes). A hole's draws do not depend on `holes`."""
    return np.moveaxis(random.uniforms(holes * count).reshape(len(random.samples), holes, count), 2, 0)


def scattered(image: Image, random: Stream, heights: Floats, widths: Floats) -> Floats:
    """Puts rectangles at random places inside the images. Returns their edges, as (samples, holes, 4)."""
    across, down = draws_per_hole(random, heights.shape[1], 2)
    heights, widths = np.minimum(heights, column(image.height)), np.minimum(widths, column(image.width))
    left = whole_numbers(across, 0, column(image.width) - widths)
    top = whole_numbers(down, 0, column(image.height) - heights)
    return np.stack([left, top, left + widths, top + heights], axis=2)


def counted(rows: Floats) -> Floats:
    """Returns (samples, rectangles, numbers) as params: the number of rectangles, and then their numbers."""
    samples, count, numbers = rows.shape
    return np.hstack([np.full((samples, 1), count), rows.reshape(samples, count * numbers)])


def fill_holes(image: Image, holes: Floats, fill: Fill) -> Image:
    """Fills rectangles of whole pixels, given as (samples, holes, 4). An empty one changes nothing.

    Masks are filled only if `fill.mask` is given. Boxes shrink to what still shows of them, and keypoints in
    a hole are marked as hidden.
    """

    def redo(how: Following, layer: Image) -> Image:
        if fill.mask is None if how.as_mask else layer.format.blank:
            return layer
        pad = pad_value(layer, fill, how.as_mask)
        return layer.then(primitives.fill_holes, params=counted(holes * how.scale), pad=pad, exact=True)

    annotations = dict(image.annotations)
    if history := history_of(image):
        annotations["history"] = History.joining([history], redo)
    if "instances" in annotations:
        annotations["instances"] = _hide_objects(instances_of(image), holes)
    if isinstance(loose := annotations.get("points"), LoosePoints):
        hidden = [_hide_points(points, own) for points, own in zip(loose.points, holes, strict=True)]
        annotations["points"] = replace(loose, points=hidden)
    return replace(redo(AS_IMAGE, image), annotations=annotations)


def is_inside(points: Floats, rectangles: Floats) -> Any:
    """Whether each of the points (..., 2 or more) is in each of the rectangles (..., rectangles, 4)."""
    at = points[..., None, :2]
    return ((rectangles[..., :2] <= at) & (at < rectangles[..., 2:4])).all(axis=-1)


def _hide_points(points: Floats, holes: Floats) -> Floats:
    """Gives labelled points in a hole COCO's visibility 1, which means labelled but hidden."""
    flags = points[..., 2:]
    covered = is_inside(points, holes).any(axis=-1, keepdims=True)
    return np.concatenate([points[..., :2], np.where(covered, np.minimum(flags, 1), flags)], axis=-1)


def _hide_objects(instances: Instances, holes: Floats) -> Instances:
    """Returns the objects less what the holes cover. A rotated box keeps its shape."""
    rows = instances.rows
    if not len(rows.owners):
        return instances
    boxes, shares = np.array(rows.boxes, order="C"), np.ones(len(rows.boxes))
    _shrink_to_uncovered(boxes, np.ascontiguousarray(rows.owners), holes.astype(np.int64, order="C"), shares)
    rows = rows._replace(
        boxes=rows.boxes if rows.are_rotated else boxes,
        keypoints=_hide_points(rows.keypoints, holes[rows.owners, None]),
        visibility=rows.visibility * shares,
        areas=rows.areas * shares,
    )
    return replace(instances, rows=rows).filtered(shares > 0)


@kernel
def _shrink_to_uncovered(boxes: Any, owners: Any, holes: Any, shares: Any) -> None:
    """Cuts each box down to its pixels that are in no hole, and writes their share of all its pixels."""
    for number in range(len(boxes)):
        box = boxes[number]
        left, top = int(box[0]), int(box[1])
        width, height = int(np.ceil(box[2])) - left, int(np.ceil(box[3])) - top
        shows = np.ones((height, width), np.uint8)
        for hole in holes[owners[number]]:
            for y in range(max(hole[1] - top, 0), min(hole[3] - top, height)):
                for x in range(max(hole[0] - left, 0), min(hole[2] - left, width)):
                    shows[y, x] = 0
        by_row, by_column = np.zeros(height, np.int32), np.zeros(width, np.uint8)
        for y in range(height):
            count = 0
            for x in range(width):
                count += shows[y, x]
                by_column[x] |= shows[y, x]
            by_row[y] = count
        shares[number] = by_row.sum() / (width * height)
        rows, columns = np.flatnonzero(by_row), np.flatnonzero(by_column)
        if len(rows):
            box[0], box[1] = max(box[0], left + columns[0]), max(box[1], top + rows[0])
            box[2], box[3] = min(box[2], left + columns[-1] + 1), min(box[3], top + rows[-1] + 1)
