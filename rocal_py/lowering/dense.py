"""Lowers the product of a whole, flattened image and a matrix."""

import weakref
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.lowering.chunk import Chunk
from rocal_py.lowering.color import unrounded
from rocal_py.lowering.image import Image
from rocal_py.lowering.memory import in_memory
from rocal_py.lowering.stencil import stencil
from rocal_py.plan.format import Format
from rocal_py.plan.step import EVERYWHERE
from rocal_py.primitives import stencils
from rocal_py.sources.pixels import PixelAddresses

_padded_matrices: dict[int, NDArray[np.float32]] = {}
"""By the `id` of the matrix that each was made from, for as long as that lives."""


def multiply_flattened(image: Image, chunk: Chunk, matrix: NDArray[Any], mean: NDArray[Any]) -> Image:
    """Returns `(x - mean) @ matrix` as float32, where x lists the image's values channel by channel."""
    padded = _padded(matrix)
    side = len(padded)
    pixels = PixelAddresses(padded.ctypes.data, side, side, side, 1, 1, padded)
    weights = in_memory(chunk, pixels, Format(1, "float32", None), {})
    format = unrounded(image.format)
    if image.format.max_value is not None:  # for previews: a deviation is a quarter of the range
        format = replace(format, mean=(128.0,), std=(64.0,))
    # All samples read the first one's step, so that the GPU gets one copy of the matrix.
    return stencil(image, stencils.dense, EVERYWHERE, format=format, params=mean, other=weights.steps[:1])


def _padded(matrix: NDArray[Any]) -> NDArray[np.float32]:
    """Returns a matrix as the kernels read it. It may have millions of entries, so this is done once."""
    if (padded := _padded_matrices.get(id(matrix))) is None:
        padded = np.pad(np.ascontiguousarray(matrix, np.float32), (0, -len(matrix) % stencils.DENSE_MULTIPLE))
        _padded_matrices[id(matrix)] = padded
        weakref.finalize(matrix, _padded_matrices.pop, id(matrix), None)
    return padded
