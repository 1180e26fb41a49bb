"""Boxes as an op's output, and the formats that their four numbers can have."""

from dataclasses import dataclass

import numpy as np

from rocal_py.lowering.annotations.points import Floats
from rocal_py.lowering.chunk import Column
from rocal_py.lowering.image import Image


@dataclass(frozen=True)
class Boxes(Column):
    """A column of boxes in any format, with the image from which a later op can get their corners."""

    image: Image


def convert_boxes(corners: Floats, format: str) -> Floats:
    """Returns boxes of x1, y1, x2, y2 in a `BoxFormat`."""
    if format == "xyxy":
        return corners
    low, high = corners[..., :2], corners[..., 2:]
    return np.concatenate([low if format == "xywh" else (low + high) / 2, high - low], axis=-1)
