"""Boxes as an op's output, and the formats that their numbers can have."""

from dataclasses import dataclass

import numpy as np

from rocal_py.lowering.annotations.points import Floats
from rocal_py.lowering.annotations.rotated import rectangles
from rocal_py.lowering.chunk import Column
from rocal_py.lowering.image import Image
from rocal_py.sources.rotated_boxes import corners_of


@dataclass(frozen=True)
class Boxes(Column):
    """A column of boxes in any format, with the image from which a later op can get their corners."""

    image: Image


def convert_boxes(corners: Floats, format: str) -> Floats:
    """Returns boxes of x1, y1, x2, y2 in a `BoxFormat` of upright boxes."""
    if format == "xyxy":
        return corners
    low, high = corners[..., :2], corners[..., 2:]
    return np.concatenate([low if format == "xywh" else (low + high) / 2, high - low], axis=-1)


def convert_rotated_boxes(corners: Floats, format: str) -> Floats:
    """Returns boxes of (objects, 4, 2) in a `RotatedFormat`."""
    if format == "xyxyxyxy":
        return corners.reshape(-1, 8)
    boxes = rectangles(corners)
    if format == "xywhr":
        boxes[:, :2] = corners_of(boxes, "cxcywhr")[:, 0]
    return boxes
