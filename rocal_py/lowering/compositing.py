"""Combines several samples' images into one, and keeps masks and boxes right: for mosaic and copy-paste."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import GraphError
from rocal_py.lowering.annotations.history import History, history_of
from rocal_py.lowering.annotations.instances import Instances, has_area, instances_of
from rocal_py.lowering.annotations.masks import instance_masks_of
from rocal_py.lowering.annotations.points import Floats, areas
from rocal_py.lowering.chunk import Chunk, Evaluator
from rocal_py.lowering.image import Following, Image
from rocal_py.lowering.materialize import materialize
from rocal_py.plan.plan import PerSample


def compose_with_masks(compose: Callable[..., Image], parts: Sequence[Image]) -> Image:
    """Returns `compose(*parts)`. The parts' masks are composed in the same way if an output asks for them.

    The result's other annotations, such as its boxes, are those of the first part.
    """

    def compose_layers(how: Following, *layers: Image) -> Image:
        if how.scale > 1:
            raise GraphError("a field that is larger than its image cannot follow images that are pasted")
        return compose(*layers)

    result = compose(*(replace(part, annotations={}) for part in parts))
    annotations = {name: one for name, one in parts[0].annotations.items() if name != "unpadded"}
    if histories := [history for history in map(history_of, parts) if history]:
        annotations["history"] = History.joining(histories, compose_layers)
    return replace(result, annotations=annotations)


def limit_overlap(own: Instances, candidates: Instances, max_overlap: PerSample) -> Instances:
    """Returns the candidates that can be pasted without hiding too much of an image's own boxes.

    Each sample's candidates are tried in order. One is passed over if it, with those already taken, would
    cover more than the share `max_overlap` of any of the sample's own boxes.
    """
    boxes = own.rows.boxes
    coverable = areas(boxes) * own.per_object(max_overlap)
    first_rows = candidates.offsets[:-1]
    counts = np.diff(candidates.offsets)
    taken = np.zeros(len(candidates.rows.keys), bool)
    for number in range(counts.max(initial=0)):
        rows = np.minimum(first_rows + number, len(taken) - 1)
        above = own.per_object(candidates.rows.boxes[rows])
        sides = np.minimum(boxes[:, 2:], above[:, 2:]) - np.maximum(boxes[:, :2], above[:, :2])
        covered = np.maximum(sides, 0).prod(axis=1)
        too_covered = np.bincount(own.rows.owners[covered > coverable], minlength=own.count)
        fits = (number < counts) & (too_covered == 0)
        taken[rows[fits]] = True
        coverable -= covered * own.per_object(fits)
    return candidates.filtered(taken)


def hide_covered(
    image: Image, silhouette: Image, pasted: Instances, chunk: Chunk, evaluator: Evaluator
) -> Instances:
    """Returns the image's own objects, less the parts that the `silhouette` of the `pasted` objects hides.

    An object that is wholly hidden is dropped. This needs the masks' pixels, so it computes them now.
    """
    own = instances_of(image)
    wanted = (np.diff(own.offsets) > 0) & (np.diff(pasted.offsets) > 0)
    if not wanted.any():
        return own
    rows = own.rows.take(np.arange(len(own.rows.keys)))  # a copy
    offsets = own.offsets
    covers = materialize(silhouette, wanted, chunk, evaluator)
    for position, masks in instance_masks_of(image, wanted, chunk, evaluator):
        cover = covers[position][..., 0]
        for row, mask in enumerate(masks, offsets[position]):
            if hidden := np.count_nonzero(mask & cover):
                showing = 1 - hidden / np.count_nonzero(mask)
                rows.visibility[row] *= showing
                rows.areas[row] *= showing
                rows.boxes[row] = _shrink_box(rows.boxes[row], mask > cover)
        points = rows.keypoints[offsets[position] : offsets[position + 1]]
        last_pixel = np.array(cover.shape[::-1]) - 1
        x, y = np.minimum(points[..., :2].astype(int), last_pixel).transpose(2, 0, 1)
        points[(cover[y, x] > 0) & (points[..., 2] > 0), 2] = 1  # COCO's "labelled but hidden"
    return replace(own, rows=rows).filtered(has_area(rows.boxes))


def _shrink_box(box: Floats, pixels: NDArray[np.bool_]) -> Floats:
    """Returns the part of a box that lies within the bounds of the set pixels, or an empty box."""
    columns, rows = np.flatnonzero(pixels.any(axis=0)), np.flatnonzero(pixels.any(axis=1))
    if not len(rows):
        return np.zeros(4)
    corners = np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1], float)
    return corners.clip(box[[0, 1, 0, 1]], box[[2, 3, 2, 3]])
