"""An op that multiplies a whole image by a matrix, as ZCA whitening does."""

import numpy as np

from rocal_py.errors import GraphError, RowError
from rocal_py.lowering.chunk import Chunk
from rocal_py.lowering.dense import multiply_flattened
from rocal_py.lowering.image import Image
from rocal_py.ops.declare import op


@op
def linear_transformation(
    image: Image,
    *,
    chunk: Chunk,
    matrix: np.ndarray,
    mean: np.ndarray | None = None,
) -> Image:
    """Multiplies the flattened image by a square matrix, as torchvision's `LinearTransformation`.

    The result is `(x - mean) @ matrix`, where x lists the image's values as they are stored, channel by
    channel and row by row. It is float32, and counts as normalised. It is an error if an image has not one
    value for each row of the matrix. Annotations stay as they are.

    `to_yaml` writes a matrix that is too large for a file as a var, which you give again when you load it.
    """
    if matrix.ndim != 2 or len(matrix) != matrix.shape[1] or not matrix.size:
        raise GraphError(f"`matrix` must be square, but its shape is {matrix.shape}")
    mean = np.zeros(len(matrix)) if mean is None else mean
    if mean.shape != (len(matrix),):
        raise GraphError(f"`mean` must list {len(matrix)} numbers, but its shape is {mean.shape}")
    counts = np.ravel(image.format.channels * image.height * image.width)
    for row in np.flatnonzero(counts != len(matrix)).tolist():
        message = f"the image has {counts[row]} values, and `matrix` {len(matrix)} rows; resize or crop it"
        raise GraphError(message) if image.has_uniform_size else RowError(message, row)
    return multiply_flattened(image, chunk, matrix, mean)
