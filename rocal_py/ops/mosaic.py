"""Ops that paste in other samples of the data set, with their annotations.

The others pass through the nodes before the op, with draws of their own.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from rocal_py.arguments import Fill, Fraction, Size
from rocal_py.errors import GraphError
from rocal_py.lowering.annotations.history import History, history_of
from rocal_py.lowering.annotations.instances import Instances, instances_of, solid, with_instances
from rocal_py.lowering.annotations.masks import instance_masks_of, silhouettes
from rocal_py.lowering.annotations.points import Floats, areas
from rocal_py.lowering.chunk import Chosen, Chunk, Evaluator, Others
from rocal_py.lowering.geometry import BLACK, crop_or_pad
from rocal_py.lowering.image import Image
from rocal_py.lowering.materialize import materialize
from rocal_py.lowering.rectangles import Rectangle, paste
from rocal_py.lowering.windows import place_window
from rocal_py.ops.declare import op
from rocal_py.ops.detection import GREY
from rocal_py.parameters.stream import Stream
from rocal_py.plan.plan import PerSample
from rocal_py.primitives import pointwise


@op
def mosaic(
    image: Image,
    *,
    random: Stream,
    others: Others,
    chunk: Chunk,
    size: Size,
    center_range: tuple[Fraction, Fraction] = (0.25, 0.75),
    fill_value: Fill = GREY,
) -> Image:
    """This image and three others on a canvas of `size`, each with a corner at one random point.

    That point lies within `center_range` of each side. Images keep their sizes, so resize them first.
    """
    if chunk.source and not image.has_placed_annotations:
        raise GraphError("no one class label fits four images; it needs a reader of boxes or masks")
    (low, high), (across, down) = center_range, random.uniforms(2).T
    x, y = np.floor((low + (high - low) * across) * size[1]), np.floor((low + (high - low) * down) * size[0])
    parts, places = [image, *map(others, range(3))], []
    for part, (left_of, above) in zip(parts, ((1, 1), (0, 1), (1, 0), (0, 0)), strict=True):
        left, top = x - left_of * part.width, y - above * part.height
        places.append(Rectangle(left, top, left + part.width, top + part.height))
    placed = [
        crop_or_pad(part, -at.left, -at.top, *size, fill_value)
        for part, at in zip(parts, places, strict=True)
    ]

    def compose(canvas: Image, *pieces: Image) -> Image:
        for piece, whole in zip(pieces, places[1:], strict=True):
            shown = whole.within(canvas)
            canvas = paste(canvas, piece, shown, shown.left - whole.left, shown.top - whole.top)
        return canvas

    result = _composed(compose, [placed[0], *parts[1:]])
    if "instances" not in image.annotations:
        return result
    return with_instances(result, instances_of(placed[0]).joined([*map(instances_of, placed[1:])]))


@op
def copy_paste(
    image: Image,
    *,
    random: Stream,
    others: Others,
    chunk: Chunk,
    evaluator: Evaluator,
    chosen: Chosen,
    share: Fraction = 0.5,
    max_overlap: Fraction = 0.3,
) -> Image:
    """Pastes objects of another image, cut out by their instance masks, which then hide what is below.

    Each is pasted with the probability `share`, unless it is a crowd, or the pasted boxes would cover more
    than `max_overlap` of one of this image's. A covered object's box shrinks to what still shows of it, and
    its covered keypoints get the visibility 1, which is labelled but hidden.
    """
    own, (across, down) = instances_of(image), random.uniforms(2).T
    donor = place_window(others(0), (image.height, image.width), across, down, BLACK, evenly=True)
    if not history_of(image):  # no data set, and so nothing to paste
        return image
    offered = instances_of(donor)
    places = offered.places
    draws = random.child("objects").uniforms(places.max(initial=0) + 1)[offered.rows.owners, places]
    picked = (draws < offered.each(share)) & ~offered.rows.crowd & offered.each(chosen)
    pasted = _leaving_visible(own, offered.keeping(picked), max_overlap)
    pasted = replace(pasted, tally=np.outer(np.diff(pasted.offsets), [1, 0]))  # the rest were never its own
    stencil = silhouettes(donor, pasted.rows.keys, chunk.source)

    def compose(below: Image, above: Image) -> Image:
        cutout = above.then(pointwise.keep_where, params=np.ones(1), other=stencil.steps, exact=True)
        hole = below.then(pointwise.keep_where, params=np.zeros(1), other=stencil.steps, exact=True)
        return hole.then(pointwise.add, other=cutout.steps, exact=True).where(
            np.diff(pasted.offsets) > 0, below
        )

    result = _composed(compose, [image, donor])
    return with_instances(result, _covered(image, stencil, pasted, chunk, evaluator).joined([pasted]))


def _composed(compose: Callable[..., Image], parts: Sequence[Image]) -> Image:
    """Composes the images now, and their masks in the same way if an output asks for those."""
    result = compose(*(replace(part, annotations={}) for part in parts))
    annotations = dict(parts[0].annotations)
    if histories := [history for history in map(history_of, parts) if history]:
        annotations["history"] = History.joining(histories, lambda _, *layers: compose(*layers))
    return replace(result, annotations=annotations)


def _covered(
    image: Image, stencil: Image, pasted: Instances, chunk: Chunk, evaluator: Evaluator
) -> Instances:
    """The image's own objects, less what the stencil hides. One that is wholly hidden is dropped."""
    own = instances_of(image)
    wanted = (np.diff(own.offsets) > 0) & (np.diff(pasted.offsets) > 0)
    if not wanted.any():
        return own
    rows, firsts = own.rows.take(np.arange(len(own.rows.keys))), own.offsets  # a copy
    covers = materialize(stencil, wanted, chunk, evaluator)
    for place, masks in instance_masks_of(image, wanted, chunk, evaluator):
        cover = covers[place][..., 0]
        for row, mask in enumerate(masks, firsts[place]):
            if hidden := np.count_nonzero(mask & cover):
                showing = 1 - hidden / np.count_nonzero(mask)
                rows.visibility[row] *= showing
                rows.areas[row] *= showing
                rows.boxes[row] = _around(mask > cover, rows.boxes[row])
        points = rows.keypoints[firsts[place] : firsts[place + 1]]
        x, y = np.minimum(points[..., :2].astype(int), np.array(cover.shape[::-1]) - 1).transpose(2, 0, 1)
        points[(cover[y, x] > 0) & (points[..., 2] > 0), 2] = 1
    return replace(own, rows=rows).keeping(solid(rows.boxes))


def _around(pixels: NDArray[np.bool_], box: Floats) -> Floats:
    """The part of a box that reaches these pixels."""
    columns, rows = np.flatnonzero(pixels.any(axis=0)), np.flatnonzero(pixels.any(axis=1))
    if not len(rows):
        return np.zeros(4)
    corners = np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1], float)
    return corners.clip(box[[0, 1, 0, 1]], box[[2, 3, 2, 3]])


def _leaving_visible(own: Instances, offered: Instances, max_overlap: PerSample) -> Instances:
    """Takes each sample's offers in order, for as long as its own boxes stay visible enough."""
    boxes, spare = own.rows.boxes, areas(own.rows.boxes) * own.each(max_overlap)
    firsts, counts = offered.offsets[:-1], np.diff(offered.offsets)
    taken = np.zeros(len(offered.rows.keys), bool)
    for turn in range(counts.max(initial=0)):
        rows = np.minimum(firsts + turn, len(taken) - 1)
        over = own.each(offered.rows.boxes[rows])
        sides = np.minimum(boxes[:, 2:], over[:, 2:]) - np.maximum(boxes[:, :2], over[:, :2])
        covered = np.maximum(sides, 0).prod(axis=1)
        fits = (turn < counts) & (np.bincount(own.rows.owners[covered > spare], minlength=own.count) == 0)
        taken[rows[fits]] = True
        spare -= covered * own.each(fits)
    return offered.keeping(taken)
