"""The kernels that multiply a whole image, flattened channel by channel, by a matrix.

The matrix is the step's `other`: float32, with zeros that pad both sides to a multiple of `LANES`. The
params are subtracted from the image's values first.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.common import mad
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.vector import vload, vstore
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import LANES, floats_from, load_window, params_of, pixel_count, plane

_ROWS = 8
"""How many rows of the matrix are read side by side."""


def dense_scratch(channels: int, pixels: Any) -> Any:
    """Returns the floats of scratch memory for the product, the flattened image and its planes."""
    return 3 * channels * (pixels + 3 * LANES)


@inline
def _product(args: Record) -> Any:
    return pointer(args.scratch, np.float32)


@CpuKernel
def multiply(args: Record) -> None:
    """Leaves the whole product in the scratch memory. It is the setup of `read_product`."""
    tensor = args.input
    size = args.other.width
    product = _product(args)
    values = floats_from(product, size)
    for i in range(2 * size):
        product[i] = 0
    image = load_window(args, tensor, args.scratch + 8 * size, 0, 0, tensor.width, tensor.height)
    pixels = pixel_count(image)
    for channel in range(tensor.channels):
        for i in range(pixels):
            values[channel * pixels + i] = plane(image, channel)[i] - params_of(args)[channel * pixels + i]
    for row in range(0, size, _ROWS):
        weights = pointer(args.other.address + 4 * row * size, np.float32)
        for i in range(0, size, LANES):
            total = vload(LANES, product, i)
            for k in range(_ROWS):
                total = mad(vload(LANES, weights, k * size + i), values[row + k], total)
            vstore(total, product, i)


@CpuKernel
def read_product(args: Record) -> None:
    """Copies the tile's part of the product."""
    tile = args.output
    window = tile.held
    for channel in range(tile.channels):
        for y in range(window.height):
            start = (channel * tile.height + window.y + y) * tile.width + window.x
            for x in range(window.width):
                plane(tile, channel)[y * window.width + x] = _product(args)[start + x]
