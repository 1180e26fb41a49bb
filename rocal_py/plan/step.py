"""The layout of a step: one row of the plan table, which stands for one image of one sample."""

import math
from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.tensor import Record

# A step's kind says how it gets its pixels. The planner knows only that and a few flags of its primitive.
SOURCE = 0  # reads no other step: its pixels are in memory already, or come from its `encoded` image
VIEW = 1  # picks pixels of its input without changing them: crop, flip, transpose
POINTWISE = 2  # changes each pixel of its input in place
GATHER = 3  # reads anywhere in its input, which must be in memory: resample, warp, stencil
REDUCE = 4  # reads its whole input, and gives a few numbers
OUTPUT = 5  # writes its input to the batch
DISCARDED = 6  # an output that `Plan.discard` has cancelled

# A step's place says where the planner has put its pixels.
DEAD = 0  # nowhere: no output needs them
FUSED = 1  # in a tile, on their way to the next step
ALIAS = 2  # in its input's memory, under other strides
STORED = 3  # in the arena, the working memory for images between passes
EXTERNAL = 4  # at the address that the step was given

NONE = -1
"""The `input` or `other` of a step that has none."""
EVERYWHERE = math.inf
"""The margin of a step that may read any part of its input."""


def _fields(dtype: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, dtype) for name in names.split()]


_MEANING = [
    # The point (x, y) of this image shows the point of the input at
    #     (xx·x + xy·y + x0, yx·x + yy·y + y0) / (wx·x + wy·y + 1)
    # and reads no further from it than the margins. Pixel centres are at +0.5.
    *_fields(np.float64, "xx xy x0 yx yy y0 wx wy"),
    *_fields(np.float32, "margin_x margin_y"),
    ("pad", np.float64, 4),  # the colour outside the input; further channels take the last
    ("more_pad", np.int64),  # unless this is not 0: where their own values start in `Plan.params()`
    *_fields(np.int64, "address stride_c stride_x stride_y"),  # strides count elements
    ("encoded", np.int64),  # if a source decodes its own window: the address of the image's record
    ("params", np.int64),  # where its numbers start in `Plan.params()`
    *_fields(np.int32, "group input other width height channels"),  # `other` is a second input
    *_fields(np.int32, "other_x other_y"),  # if `inset`: where the corner of `other` lies on this image
    *_fields(np.float32, "lowest highest"),  # results are clamped to these, unless they are equal
    ("primitive", np.int16),
    *_fields(np.int8, "kind element itemsize rounds max_downscale antialiases inset"),
    ("packed", np.int8),  # in memory, each pixel's channels are side by side and a row has no gaps
    ("nonlinear", np.int8),  # the true map is no matrix: it is anywhere within the margins of this one
    ("tone_curve", np.int8),  # each result depends on nothing but one value and its channel
    ("computes_whole", np.int8),  # the whole image is computed and stored, whatever is read of it
    ("scale_free", np.int8),  # see `Primitive`
    ("streams", np.int8),  # an output whose batch is too large to stay in the CPU's cache
]
"""What lowering says of a step."""

_PLANNED = [
    *_fields(np.int8, "place downscale phase_x phase_y in_memory must_be_packed"),
    *_fields(np.int32, "readers next"),  # how many steps read it, and one of them
    *_fields(np.int32, "left top right bottom"),  # the window that is computed
    ("shrink", np.float32),  # the least factor by which its readers shrink it
]
"""What the planner fills in."""

_FOR_THE_CPU = [
    ("scratch", np.int64),  # in floats
    *_fields(np.int16, "kernel setup shortcut loader storer"),  # numbers of `CpuKernel`s
    ("rows", np.int16),  # a tile's height is a multiple of this
    *_fields(np.int8, "reads_packed calls_loader setup_per_tile clamps_itself confined pads"),
    ("strategy", np.int8),  # of the pass that ends here; see `kernels.cpu.strategy`
    ("finisher", np.int16),  # the kernel that this strategy writes the result with
]
"""What the primitive's `CpuImplementation` fills in, and explains. No other back end reads it."""

STEP = np.dtype([*_MEANING, *_PLANNED, *_FOR_THE_CPU], align=True)


@inline
def source_point(step: Record, x: float, y: float) -> tuple[float, float]:
    """Returns the point of the input that a step shows at (x, y)."""
    depth = step.wx * x + step.wy * y + 1
    return (step.xx * x + step.xy * y + step.x0) / depth, (step.yx * x + step.yy * y + step.y0) / depth


@inline
def pack(step: Record) -> None:
    """Sets a step's strides to those of its window, with no gaps."""
    step.stride_c, step.stride_x = 1, step.channels
    step.stride_y = step.channels * (step.right - step.left)


@inline
def alias(view: Record, parent: Record) -> None:
    """Sets a view's address and strides, so that it shows its window of the parent's memory."""
    x, y = view.left + 0.5, view.top + 0.5
    column = int(view.xx * x + view.xy * y + view.x0) - parent.left
    row = int(view.yx * x + view.yy * y + view.y0) - parent.top
    view.address = parent.address + (column * parent.stride_x + row * parent.stride_y) * parent.itemsize
    view.stride_c = parent.stride_c
    view.stride_x = int(view.xx) * parent.stride_x + int(view.yx) * parent.stride_y
    view.stride_y = int(view.xy) * parent.stride_x + int(view.yy) * parent.stride_y


@inline
def first_step(steps: Any, last: int) -> tuple[int, int]:
    """Returns the step that starts the pass ending at `last`, and the most channels that the pass has."""
    head, channels = last, steps[last].channels
    while True:
        step = steps[head]
        if step.kind == GATHER or step.kind == REDUCE:
            return head, channels
        channels = max(channels, steps[step.input].channels)
        if steps[step.input].place != FUSED:
            return head, channels
        head = step.input
