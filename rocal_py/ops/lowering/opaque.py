"""Ops that the planner cannot see into: Python on real pixels, in the middle of lowering."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import GraphError
from rocal_py.kernels.step import OUTPUT, POINTWISE
from rocal_py.ops.chunk import Chunk
from rocal_py.ops.image import MAP_ENTRIES, Image


def compute_now(chunk: Chunk, image: Image, wanted: NDArray[np.bool_]) -> dict[int, NDArray[Any]]:
    """The wanted samples' pixels, as (height, width, channels), by their row in the chunk.

    A copy of the plan runs, so every image so far can still be used; it is then computed again.
    """
    rows, format = np.flatnonzero(wanted).tolist(), image.format
    if not rows:
        return {}
    sides = np.broadcast_arrays(image.height, image.width, wanted)
    pixels = {row: np.empty((sides[0][row], sides[1][row], format.channels), format.dtype) for row in rows}
    plan = chunk.plan.copy()
    strides: dict[str, Any] = {"stride_c": 1, "stride_x": format.channels}
    stores = replace(image, plan=plan).then(
        OUTPUT, None, exact=True, stride_y=sides[1] * format.channels, **strides
    )
    plan.table["address"][stores.steps[rows]] = [array.ctypes.data for array in pixels.values()]
    plan.table["kind"][stores.steps[~wanted]] = POINTWISE  # which nothing reads, so the planner drops it
    chunk.execute(replace(chunk, plan=plan))
    return pixels


def inherit_maps(source: Image, earlier: Image | None) -> None:
    """Where pixels that re-entered the plan lie in the stored picture: as `earlier`'s do, or unknown."""
    table = source.plan.table
    table["bends"][source.steps] = earlier is None or earlier.bent()
    if earlier is not None:
        maps = earlier.source_maps().reshape(-1, 9)
        for name, entries in zip(MAP_ENTRIES, maps.T, strict=False):
            table[name][source.steps] = entries / maps[:, 8]


def check_nothing_follows(image: Image) -> None:
    if image.has_placed_annotations:
        raise GraphError(
            "the image carries boxes, masks or keypoints, which cannot follow this function; "
            "if it moves no pixel, say `keeps_geometry=True`"
        )
