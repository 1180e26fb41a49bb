"""Computes real pixels in the middle of lowering, for ops that run Python on them.

The planner cannot see into such an op, so its results enter the plan again as source steps.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import GraphError
from rocal_py.lowering.chunk import Chunk, Evaluator
from rocal_py.lowering.image import MAP_ENTRIES, Image
from rocal_py.lowering.memory import in_memory
from rocal_py.primitives import memory
from rocal_py.sources.pixels import PixelAddresses


def materialize(
    image: Image, wanted: NDArray[np.bool_], chunk: Chunk, evaluator: Evaluator
) -> dict[int, NDArray[Any]]:
    """Computes the pixels of the `wanted` samples now.

    A copy of the plan runs, so every `Image` so far stays usable. One that is used later is computed again.

    Returns:
        An array of (height, width, channels) for each wanted sample, by its position in the chunk.
    """
    if not (positions := np.flatnonzero(wanted).tolist()):
        return {}
    channels = image.format.channels
    heights, widths, _ = np.broadcast_arrays(image.height, image.width, wanted)
    pixels = {
        position: np.empty((heights[position], widths[position], channels), image.format.dtype)
        for position in positions
    }
    addresses = np.zeros(len(wanted), np.int64)
    addresses[positions] = [array.ctypes.data for array in pixels.values()]
    plan = chunk.plan.copy()
    outputs = replace(image, plan=plan).then(
        memory.output,
        exact=True,
        address=addresses,
        stride_c=1,
        stride_x=channels,
        stride_y=widths * channels,
    )
    plan.discard(outputs.steps[~wanted])
    evaluator.evaluate(replace(chunk, plan=plan))
    return pixels


def computed(image: Image, chunk: Chunk, evaluator: Evaluator) -> Image:
    """Computes an image now, and returns the same image as source steps."""
    format = image.format
    pixels = materialize(image, np.ones(len(image.steps), bool), chunk, evaluator)
    stored = PixelAddresses.of([*pixels.values()], format.channels, format.dtype, (image.height, image.width))
    result = replace(in_memory(chunk, stored, format, image.annotations), min_size=image.min_size)
    inherit_maps(result, image)
    return result


def inherit_maps(source: Image, earlier: Image | None) -> None:
    """Records how pixels that have entered the plan again map to the stored image.

    Args:
        source: The new source steps, which are changed in place.
        earlier: The image whose geometry they keep. None if that is unknown, which marks them as nonlinear.
    """
    table = source.plan.table
    table["nonlinear"][source.steps] = earlier is None or earlier.is_nonlinear()
    if earlier is not None:
        maps = earlier.source_maps().reshape(-1, 9)
        for name, entries in zip(MAP_ENTRIES, maps.T, strict=False):
            table[name][source.steps] = entries / maps[:, 8]


def check_no_spatial_annotations(image: Image) -> None:
    """Raises a `GraphError` if the image has boxes, masks or keypoints, which cannot follow user code."""
    if image.has_spatial_annotations:
        raise GraphError(
            "the image carries boxes, masks or keypoints, which cannot follow this function; "
            "if it moves no pixel, say `keeps_geometry=True`"
        )
