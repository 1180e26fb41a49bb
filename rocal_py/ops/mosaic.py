"""Ops that paste in other samples of the data set, with their annotations.

The other samples are drawn at random. They pass through the nodes before the op, with draws of their own.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from rocal_py.arguments import Fill, Fraction, Size
from rocal_py.errors import GraphError
from rocal_py.lowering.annotations.history import history_of
from rocal_py.lowering.annotations.instances import instances_of, with_instances
from rocal_py.lowering.annotations.masks import union_mask
from rocal_py.lowering.chunk import Chosen, Chunk, Evaluator, Others
from rocal_py.lowering.compositing import compose_with_masks, hide_covered, limit_overlap
from rocal_py.lowering.geometry import BLACK, crop_or_pad
from rocal_py.lowering.image import Image
from rocal_py.lowering.rectangles import Rectangle, paste
from rocal_py.lowering.windows import place_window
from rocal_py.ops.declare import op
from rocal_py.ops.detection import GREY
from rocal_py.parameters.stream import Stream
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
    """Arranges this image and three others on a canvas of `size`, each with a corner at one random point.

    `center_range` is where that point may lie, as shares of the canvas's width and height. Images keep their
    sizes, so resize them first: what sticks out is cut off, and gaps show `fill_value`. It needs a reader of
    boxes or masks, since no one class label fits four images.
    """
    if chunk.source and not image.has_spatial_annotations:
        raise GraphError("no one class label fits four images; it needs a reader of boxes or masks")
    low, high = center_range
    across, down = random.uniforms(2).T
    x, y = np.floor((low + (high - low) * across) * size[1]), np.floor((low + (high - low) * down) * size[0])
    parts = [image, *map(others, range(3))]
    windows = []
    for part, (left_of, above) in zip(parts, ((1, 1), (0, 1), (1, 0), (0, 0)), strict=True):
        left, top = x - left_of * part.width, y - above * part.height
        windows.append(Rectangle(left, top, left + part.width, top + part.height))
    placed = [
        crop_or_pad(part, -window.left, -window.top, *size, fill_value)
        for part, window in zip(parts, windows, strict=True)
    ]

    def compose(canvas: Image, *later_parts: Image) -> Image:
        for part, whole in zip(later_parts, windows[1:], strict=True):
            shown = whole.within(canvas)
            canvas = paste(canvas, part, shown, shown.left - whole.left, shown.top - whole.top)
        return canvas

    result = compose_with_masks(compose, [placed[0], *parts[1:]])
    tables: dict[str, list[Any]] = {
        name: [part.annotations[name] for part in placed]
        for name in {"instances", "points"} & {*image.annotations}
    }
    joined = {name: first.joined(rest) for name, (first, *rest) in tables.items()}
    return replace(result, annotations={**result.annotations, **joined})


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
    """Pastes objects of another image on top of this one, cut out by their instance masks.

    The other image is first cropped or padded to this one's size, at a random offset. Each of its objects is
    pasted with the probability `share`, unless it is a crowd, or the pasted boxes would cover more than the
    share `max_overlap` of one of this image's boxes. The reader must give instance masks.

    A covered object's box shrinks to what still shows of it, and a wholly covered object is dropped. Covered
    keypoints get the visibility 1, which means labelled but hidden.
    """
    own = instances_of(image)
    across, down = random.uniforms(2).T
    donor = place_window(others(0), (image.height, image.width), across, down, BLACK, evenly=True)
    if not history_of(image):  # no data set, and so nothing to paste
        return image
    candidates = instances_of(donor)
    numbers = candidates.places
    draws = random.child("objects").uniforms(numbers.max(initial=0) + 1)[candidates.rows.owners, numbers]
    picked = (draws < candidates.per_object(share)) & ~candidates.rows.crowd & candidates.per_object(chosen)
    pasted = limit_overlap(own, candidates.filtered(picked), max_overlap)
    counts = np.diff(pasted.offsets)
    # Only the pasted objects count as read, so that the donor's others are not reported as dropped.
    pasted = replace(pasted, read_counts=np.outer(counts, [1, 0]))
    silhouette = union_mask(donor, pasted.rows.keys, chunk.source)

    def compose(below: Image, above: Image) -> Image:
        cutout = above.then(pointwise.keep_where, params=np.ones(1), other=silhouette.steps, exact=True)
        hole = below.then(pointwise.keep_where, params=np.zeros(1), other=silhouette.steps, exact=True)
        return hole.then(pointwise.add, other=cutout.steps, exact=True).where(counts > 0, below)

    result = compose_with_masks(compose, [image, donor])
    visible = hide_covered(image, silhouette, pasted, chunk, evaluator)
    return with_instances(result, visible.joined([pasted]))
