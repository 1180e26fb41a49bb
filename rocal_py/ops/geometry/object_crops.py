"""Random crops that keep objects in view: every box, one box, or a labelled pixel of the mask."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from rocal_py.arguments import Fill, Fraction, Size
from rocal_py.builtins.compiler import kernel
from rocal_py.lowering.annotations import masks
from rocal_py.lowering.annotations.instances import instances_of
from rocal_py.lowering.annotations.points import Floats, sizes_xy
from rocal_py.lowering.chunk import Chosen, Chunk, Evaluator
from rocal_py.lowering.geometry import BLACK, crop_or_pad, crop_to
from rocal_py.lowering.holes import column, whole_numbers
from rocal_py.lowering.image import Image
from rocal_py.lowering.materialize import materialize
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream
from rocal_py.sources.annotations import IGNORED
from rocal_py.sources.fields import names_of_kind


@op
def box_safe_crop(
    image: Image,
    *,
    random: Stream,
    erosion: Fraction = 0.0,
    convention: Literal["albumentations"] | None = None,
) -> Image:
    """Crops a random window that holds every box, as Albumentations' `BBoxSafeRandomCrop` does.

    Each edge lies anywhere between the boxes and the image's edge. If there are several boxes, the window may
    cut the share `erosion` off the box around them all, half at each side. An image with no boxes keeps its
    shape, and loses up to that share of each side. Follow it with `resize` for `RandomSizedBBoxSafeCrop`.

    The `convention` `albumentations` rounds the right and bottom edges down, which may cut a box by a pixel.
    """
    instances = instances_of(image)
    sides, counts = sizes_xy(image), np.diff(instances.offsets)
    low, high = sides.copy(), np.zeros_like(sides)
    np.minimum.at(low, instances.rows.owners, instances.rows.boxes[:, :2])
    np.maximum.at(high, instances.rows.owners, instances.rows.boxes[:, 2:])
    inset = (high - low) * column(erosion * (counts > 1) / 2)
    first, second = np.split(random.uniforms(4), 2, axis=1)
    start, end = np.floor((low + inset) * first), high - inset + (sides - high + inset) * second
    end = np.clip(np.floor(end) if convention else np.ceil(end), start + 1, sides)

    height = whole_numbers(second[:, :1], np.floor(sides[:, 1:] * column(1 - erosion)), sides[:, 1:])
    shrunk = np.maximum(np.floor(height * sides / sides[:, 1:]), 1)
    is_free = column((counts == 0) | (erosion == 1))
    left, top = np.where(is_free, whole_numbers(first, 0, sides - shrunk), start).T
    width, height = np.where(is_free, shrunk, end - start).astype(np.int64).T
    return crop_to(image, left, top, height, width)


@op
def crop_around_box(
    image: Image, *, random: Stream, crop: Size, erosion: Fraction = 0.0, fill_value: Fill = BLACK
) -> Image:
    """Crops a window of the size `crop` that holds a random box, as `AtLeastOneBBoxRandomCrop`.

    The window may miss the share `erosion` of each of the box's sides. With no boxes it lies anywhere. An
    image that is too small is padded on the right and below with `fill_value`.
    """
    instances = instances_of(image)
    sides, room = _window(image, crop)
    counts = np.diff(instances.offsets)
    picks = instances.offsets[:-1] + (random.child("box").uniform() * counts).astype(np.intp)
    low, high = np.split(np.vstack([instances.rows.boxes, np.zeros(4)])[picks], 2, axis=1)
    kept = (high - low) * column(1 - erosion)
    first = np.where(column(counts > 0), np.clip(low + kept - sides, 0, room), 0)
    last = np.where(column(counts > 0), np.clip(high - kept, 0, room), room)
    left, top = np.floor(first + random.uniforms(2) * (last - first)).T
    return crop_or_pad(image, left, top, *crop, fill_value)


@op
def crop_around_mask(
    image: Image,
    *,
    random: Stream,
    chunk: Chunk,
    evaluator: Evaluator,
    chosen: Chosen,
    crop: Size,
    background: tuple[int, ...] = (0, IGNORED),
    fill_value: Fill = BLACK,
) -> Image:
    """Crops a window of the size `crop` around a random labelled pixel, as `CropNonEmptyMaskIfExists` does.

    A pixel is labelled if its class in the mask is not one of `background`. If the reader has only instance
    masks, it is one on any object. With no such pixel the window lies anywhere. An image that is too small
    is padded on the right and below with `fill_value`.
    """
    sides, room = _window(image, crop)
    draws = random.uniforms(2)
    corners = whole_numbers(draws, 0, room)
    if chunk.source:
        fields = chunk.fields.by_name
        if names_of_kind(fields, "instance_masks") and not names_of_kind(fields, "mask"):
            mask = masks.union_mask(image, instances_of(image).rows.keys, chunk.source)
            background = (0,)
        else:
            mask = masks.moved_class_mask(image, masks.main_mask(fields))
        wanted = np.broadcast_to(chosen, len(draws))
        picks = random.child("pixel").uniform()
        for position, ids in materialize(mask, wanted, replace(chunk, decodes=[]), evaluator).items():
            labelled = np.ones(ids.shape, bool)
            for value in background:
                labelled &= ids != value
            x, y = _pick_pixel(labelled.reshape(len(ids), -1).view(np.uint8), picks[position])
            if y >= 0:
                corners[position] = [x // ids.shape[2], y] - np.floor(draws[position] * sides[position])
    left, top = np.clip(corners, 0, room).T
    return crop_or_pad(image, left, top, *crop, fill_value)


def _window(image: Image, crop: Size) -> tuple[Floats, Floats]:
    """Returns a window's sides and how far it can move, as x and y for each sample."""
    sides = sizes_xy(replace(image, height=crop[0], width=crop[1]))
    return sides, np.maximum(sizes_xy(image) - sides, 0)


@kernel
def _pick_pixel(flags: Any, draw: float) -> tuple[int, int]:
    """Returns the x and y of the set flag that a uniform draw picks, or -1 and -1 if none is set."""
    remaining = int(draw * flags.sum())
    for y in range(len(flags)):
        count = int(np.int64(flags[y].sum()))
        if remaining < count:
            return np.flatnonzero(flags[y])[remaining], y
        remaining -= count
    return -1, -1
