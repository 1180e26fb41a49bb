"""The kernel for arithmetic on one image that a gain and an offset cannot express."""

import numpy as np

from rocal_py.builtins.tensor import Record
from rocal_py.builtins.vector import vload, vstore
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import LANES, pixel_count, plane


@CpuKernel
def reciprocal(args: Record) -> None:
    """Computes `1 / x`."""
    tile = args.output
    for channel in range(tile.channels):
        values = plane(tile, channel)
        for i in range(0, pixel_count(tile), LANES):
            vstore(np.float32(1) / vload(LANES, values, i), values, i)
