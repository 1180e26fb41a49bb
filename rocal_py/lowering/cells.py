"""Cuts images into a grid of cells, and lowers a shuffle of those."""

from dataclasses import replace

import numpy as np

from rocal_py.errors import GraphError
from rocal_py.lowering.annotations.history import History, history_of
from rocal_py.lowering.annotations.instances import Instances, has_area, instances_of
from rocal_py.lowering.annotations.loose_points import LoosePoints
from rocal_py.lowering.annotations.points import Floats, areas
from rocal_py.lowering.holes import column, counted, is_inside
from rocal_py.lowering.image import AS_IMAGE, Following, Image
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample
from rocal_py.plan.step import EVERYWHERE
from rocal_py.primitives import geometry as primitives


def grid_edges(random: Stream, side: PerSample, parts: PerSample) -> Floats:
    """Returns (samples, parts + 1) edges that cut a side into nearly equal parts, the longer ones at random.

    A sample that has fewer parts than another repeats its last edge.
    """
    most = int(np.max(parts, initial=1))
    is_part = np.arange(most) < column(parts)
    ranks = np.where(is_part, random.uniforms(most), 1).argsort(axis=1).argsort(axis=1)
    lengths = (column(side // parts) + (ranks < column(side % parts))) * is_part
    return np.hstack([np.zeros((len(ranks), 1)), lengths.cumsum(axis=1)])


def grid_cells(image: Image, random: Stream, rows: PerSample, columns: PerSample) -> Floats:
    """Returns the left, top, right and bottom of each cell, as (samples, rows, columns, 4)."""
    x = grid_edges(random.child("columns"), image.width, columns)[:, None]
    y = grid_edges(random.child("rows"), image.height, rows)[..., None]
    return np.stack(np.broadcast_arrays(x[..., :-1], y[:, :-1], x[..., 1:], y[:, 1:]), axis=3)


def shuffle_cells(image: Image, cells: Floats, shifts: Floats) -> Image:
    """Moves each of the cells (samples, cells, 4) by its x and y in `shifts`. They must cover the image."""
    moves = np.concatenate([cells + np.tile(shifts, 2), -shifts], axis=2)

    def redo(how: Following, layer: Image) -> Image:
        if how.has_vectors:
            raise GraphError("optical flow cannot follow a shuffle of cells")
        return replace(layer, annotations={}).moved(
            primitives.shuffle_cells,
            layer.height,
            layer.width,
            layer.min_size,
            params=counted(moves * how.scale),
            margin_x=EVERYWHERE,
            margin_y=EVERYWHERE,
            nonlinear=True,
            exact=True,
        )

    annotations = dict(image.annotations)
    if history := history_of(image):
        annotations["history"] = History.joining([history], redo)
    if "instances" in annotations:
        annotations["instances"] = _pieces(instances_of(image), cells, shifts)
    if isinstance(loose := annotations.get("points"), LoosePoints):
        moved = [points.copy() for points in loose.points]
        for points, own_cells, own_shifts in zip(moved, cells, shifts, strict=True):
            points[..., :2] += is_inside(points, own_cells) @ own_shifts
        annotations["points"] = replace(loose, points=moved)
    return replace(redo(AS_IMAGE, image), annotations=annotations)


def _pieces(instances: Instances, cells: Floats, shifts: Floats) -> Instances:
    """Returns an object for each part of a box that lies in one cell, moved with that cell."""
    rows = instances.rows
    if rows.are_rotated:
        raise GraphError("rotated boxes cannot follow a shuffle of cells")
    low, high = np.split(cells[rows.owners], 2, axis=2)
    parts = np.clip(rows.boxes[:, None], np.tile(low, 2), np.tile(high, 2))
    objects, numbers = np.nonzero(has_area(parts.reshape(-1, 4)).reshape(parts.shape[:2]))
    rows, boxes = rows.take(objects), parts[objects, numbers]
    cell, shift = cells[rows.owners, numbers], shifts[rows.owners, numbers]
    shares = areas(boxes) / areas(rows.boxes)
    keypoints = rows.keypoints + np.pad(shift, [(0, 0), (0, 1)])[:, None]
    keypoints *= is_inside(rows.keypoints, cell[:, None, None]) & (rows.keypoints[..., 2:] > 0)
    pieces = rows._replace(
        boxes=boxes + np.tile(shift, 2),
        keypoints=keypoints,
        visibility=rows.visibility * shares,
        areas=rows.areas * shares,
        outlines=rows.outlines[:, :0],
        moved=np.ones_like(rows.moved),
    )
    added = np.bincount(rows.owners, minlength=instances.count) - np.diff(instances.offsets)
    return replace(instances, rows=pieces, read_counts=instances.read_counts + np.outer(added, [1, 0]))
