"""The GPU's code for arithmetic on two images."""

import triton
import triton.language as tl

from rocal_py.kernels.gpu.rows import OTHER, PARAMS, Block, Constant, Pixels, load_pixels_any, pointer_at


@triton.jit
def combine(step: Block, x: Block, y: Block, tile: Pixels, formula: Constant, types: Constant) -> Pixels:
    """Combines the tile with the step's `other` image. A grey one is loaded as four equal channels."""
    operation = tl.load(pointer_at(step + PARAMS, tl.float32))
    r, g, b, a = load_pixels_any(pointer_at(step + OTHER, tl.int32), x, y, types)
    return (
        formula(tile[0], r, operation),
        formula(tile[1], g, operation),
        formula(tile[2], b, operation),
        formula(tile[3], a, operation),
    )
