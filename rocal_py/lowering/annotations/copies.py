"""Gives boxes to the copies of objects that show in a mirrored or wrapped border."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from rocal_py.lowering.annotations.instances import instances_of, with_instances
from rocal_py.lowering.annotations.points import Floats, sizes_xy
from rocal_py.lowering.borders import MIRRORS, Border, repeats
from rocal_py.lowering.image import Image

_MAX_REPEATS = 8
"""How many copies of an image to each side get boxes. A perspective's horizon shows them without end."""


def with_copies(image: Image, border: Border, shown: Callable[[], Floats]) -> Image:
    """Returns the image with the objects of its border added. They lie outside it, so a step must follow.

    `shown()` gives each sample's box (x1, y1, x2, y2) around what that step shows.
    """
    if border in ("constant", "replicate") or "instances" not in image.annotations:
        return image
    instances = instances_of(image)
    if not len(owners := instances.rows.owners):
        return image
    window = shown()[owners]
    start, length = repeats(border, sizes_xy(image)[owners])
    reach = int(np.fmin(np.abs(np.floor((window - start) / np.tile(length, 2))).max(), _MAX_REPEATS))
    tiles = np.indices((2 * reach + 1,) * 2).reshape(2, -1).T - reach
    tiles = tiles[tiles.any(axis=1), None]

    # In each tile a point is at `sign * point + offset`.
    mirrored = (tiles % 2 == 1) & (border in MIRRORS)
    signs = np.broadcast_to(1 - 2 * mirrored, (len(tiles), *length.shape))
    offsets = np.where(mirrored, 2 * start + (tiles + 1) * length, tiles * length)
    ends = [signs * corner + offsets for corner in np.split(instances.rows.boxes, 2, axis=1)]
    low, high = np.minimum(*ends), np.maximum(*ends)
    picked = np.nonzero(~((high <= window[:, :2]) | (low >= window[:, 2:])).any(axis=2))

    def placed(points: Floats) -> Any:
        return points * signs[picked][:, None] + offsets[picked][:, None]

    rows = instances.rows.take(picked[1])
    keypoints = np.concatenate([placed(rows.keypoints[..., :2]), rows.keypoints[..., 2:]], axis=2)
    instances.swap_left_and_right(keypoints, rows.labels, signs[picked].prod(axis=1) < 0)
    rows = rows._replace(
        boxes=np.hstack([low[picked], high[picked]]),
        keypoints=keypoints,
        outlines=placed(rows.outlines),
        corners=placed(rows.corners),
        visible=placed(rows.visible),
    )
    counts = np.outer(np.bincount(rows.owners, minlength=instances.count), [1, 0])
    return with_instances(image, instances.joined([replace(instances, rows=rows, read_counts=counts)]))
