"""Finds where an image's own pixels are, once a border has been put around them."""

from dataclasses import replace

import numpy as np

from rocal_py.lowering.annotations.attach import Earlier
from rocal_py.lowering.annotations.points import Floats, clipped, sizes_xy
from rocal_py.lowering.chunk import Chunk
from rocal_py.lowering.geometry import BLACK, crop_or_pad
from rocal_py.lowering.image import Image
from rocal_py.lowering.memory import in_memory
from rocal_py.plan.format import Format
from rocal_py.primitives import memory
from rocal_py.sources.pixels import PixelAddresses


def content_boxes(image: Image) -> Floats:
    """Returns each sample's box (x1, y1, x2, y2) around the image that was padded, in whole pixels."""
    sides = sizes_xy(image)
    if not isinstance(unpadded := image.annotations.get("unpadded"), Earlier):
        return np.hstack([np.zeros_like(sides), sides])
    to_image = np.linalg.inv(unpadded.maps_from(image.source_maps()))
    size = np.hstack([unpadded.sizes_xy(), np.ones((len(sides), 1))])
    corners = to_image @ (size[..., None] * [[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]])
    points = corners[:, :2] / corners[:, 2:]
    return clipped(np.rint(np.hstack([points.min(axis=2), points.max(axis=2)])), sides)


def content_mask(image: Image, chunk: Chunk) -> Image:
    """Returns an image of int64 that is 1 within the `content_boxes`, and 0 elsewhere."""
    left, top, right, bottom = content_boxes(image).astype(np.int64).T
    is_empty = (right <= left) | (bottom <= top)
    height, width = np.maximum(bottom - top, 1), np.maximum(right - left, 1)
    row = np.ones(width.max(initial=1), np.uint8)
    ones = in_memory(chunk, PixelAddresses(row.ctypes.data, height, width, 0, 1, 1, row), Format(1), {})
    placed = crop_or_pad(ones, np.where(is_empty, 1, -left), -top, image.height, image.width, BLACK)
    return placed.then(memory.convert, replace(placed.format, dtype="int64"), exact=True)
