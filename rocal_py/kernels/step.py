"""The plan table. Each row is one step of one sample, and stands for the image that the step gives."""

import math
from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.tensor import Record

# How a step gets its pixels, which is all that the planner knows of it.
SOURCE = 0  # they are in memory: decoded, or the user's own
VIEW = 1  # it picks pixels of its input without changing them: crop, flip, transpose
POINTWISE = 2  # it changes its input's tile in place
GATHER = 3  # it fills a tile from anywhere in its input, which is in memory: resample, warp, stencil
REDUCE = 4  # it reads its whole input once, and fills a tile of a few numbers
OUTPUT = 5  # it is its input, written to the batch

# Where the planner has put a step's pixels.
DEAD = 0  # nowhere: no output needs them
FUSED = 1  # in a tile, on their way to the next step
ALIAS = 2  # in its input's memory, under other strides
STORED = 3  # in the thread's arena
EXTERNAL = 4  # at the address in the row

NONE = -1
EVERYWHERE = math.inf
"""The margin of a step that may read any part of its input."""


def _fields(dtype: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, dtype) for name in names.split()]


STEP = np.dtype(
    [
        # The point (x, y) of this image shows the point of the input at
        #     (xx·x + xy·y + x0, yx·x + yy·y + y0) / (wx·x + wy·y + 1)
        # and reads no further from it than the margins. Pixel centres are at +0.5.
        *_fields(np.float64, "xx xy x0 yx yy y0 wx wy"),
        *_fields(np.float32, "margin_x margin_y"),
        ("pad", np.float64, 4),
        *_fields(np.int64, "address stride_c stride_x stride_y coefficients scratch"),
        *_fields(np.int32, "group input other width height channels"),
        *_fields(np.float32, "lowest highest"),  # results are clamped to these, unless they are equal
        *_fields(np.int16, "kernel setup loader storer rows"),
        *_fields(np.int8, "kind itemsize rounds max_reduction antialiases"),
        ("packed", np.int8),  # in memory, a row is channels and then x, with no gaps
        ("reads_packed", np.int8),  # the kernel reads such rows itself, with no loader
        ("setup_per_tile", np.int8),  # the setup runs before every tile, and not only the first
        ("bends", np.int8),  # the true map is not projective: it is anywhere within the margins of this one
        ("settles", np.int8),  # the kernel rounds and clamps its own results
        ("streams", np.int8),  # an output whose batch will not stay in the cache
        ("confined", np.int8),  # the kernel changes only the rectangle that its coefficients start with
        ("shortcut", np.int16),  # a primitive that needs no tile; see `Primitive`
        ("tone_curve", np.int16),  # if it maps each value alone: the primitive that runs such a pass on bytes
        ("copier", np.int16),  # if it only moves and pads pixels: the primitive that does so with no tile
        ("inset", np.int8),  # `other` lies on this image, with its corner at (other_x, other_y)
        *_fields(np.int32, "other_x other_y"),
        # Filled in by the planner.
        *_fields(np.int8, "place reduction phase_x phase_y in_memory as_packed"),
        *_fields(np.int32, "readers next left top right bottom"),
        ("shrink", np.float32),
    ],
    align=True,
)


@inline
def source_point(step: Record, x: float, y: float) -> tuple[float, float]:
    """The point of the input that a step shows at (x, y)."""
    depth = step.wx * x + step.wy * y + 1
    return (step.xx * x + step.xy * y + step.x0) / depth, (step.yx * x + step.yy * y + step.y0) / depth


@inline
def pack(step: Record) -> None:
    """Gives a step the strides of its window, packed."""
    step.stride_c, step.stride_x = 1, step.channels
    step.stride_y = step.channels * (step.right - step.left)
