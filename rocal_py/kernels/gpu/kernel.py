"""The types with which a primitive describes its GPU kernel. Nothing here imports Triton."""

import functools
from typing import Any, NamedTuple

from rocal_py.kernels.gpu.codegen import PARAMS, Formula, TraceError
from rocal_py.plan.format import ELEMENTS
from rocal_py.plan.plan import Use

MAX_CHANNELS = 4

# The kinds of scratch memory that a gather can ask for.
NO_SCRATCH = 0
TAPS = 1  # the filter taps of each output row and column
PLANES = 2  # a float32 image of the output's width and the input's height
BYTE_PLANES = 3  # three planes of bytes, each with the size of the whole image

PER_TILE = 0
"""As a number of programs: one for each tile of the pass."""

STORED_TYPES = object()
"""Among a `Call`'s constants, stands for a mask with a bit for each of the `ELEMENTS` that the graph uses."""

# The usual `arguments` of a `Formula`.
VALUE = ("float32",)
PIXEL = (*VALUE * 3, "int32", "int32", PARAMS)  # r, g, b, x, y
POINT = (*VALUE * 2, PARAMS)  # x, y


class Call(NamedTuple):
    """A Triton function, and the constants and `Formula`s that follow its usual arguments."""

    function: Any
    constants: tuple[Any, ...] = ()


class GpuKernel(NamedTuple):
    """The GPU's side of a `Primitive`. With no field set, the step needs no code: a view, say."""

    pointwise: Call | None = None
    """Maps a tile to a tile, in registers, anywhere in a pass."""
    gather: Call | None = None
    """Starts a pass by computing its pixels from memory."""
    setup: Call | None = None
    """Runs in a launch of its own, before the gather. A reduction has nothing but this."""
    setup_programs: int = 1
    """How many programs share the setup of one pass, or `PER_TILE`. Unless it is 1, each is told which."""
    setup_size: int = 0
    """How many pixels the setup takes at a time, if not a tile's."""
    scratch: int = NO_SCRATCH
    """The kind of scratch memory that the gather needs."""


@functools.lru_cache(maxsize=4096)
def unsupported_reason(use: Use) -> str:
    """Returns why a primitive cannot run on the GPU with this type and these channels, or "" if it can."""
    primitive, dtype, channels = use
    if dtype not in ELEMENTS or channels > MAX_CHANNELS:
        return f"the GPU takes no {channels}-channel {dtype} images"
    if (kernel := primitive.gpu) is None:
        return "it has no GPU kernel"
    calls = filter(None, (kernel.pointwise, kernel.gather, kernel.setup))
    try:
        for constant in (constant for call in calls for constant in call.constants):
            if isinstance(constant, Formula):
                constant.source("trial")
    except TraceError as error:
        return f"its function cannot be compiled for the GPU ({error})"
    return ""
