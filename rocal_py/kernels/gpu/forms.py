"""The GPU forms of the CPU's primitives, by their functions' names. One that is not here has none."""

import functools
from typing import Any, NamedTuple

import numpy as np

from rocal_py.builtins.common import mad, rint
from rocal_py.builtins.math import log
from rocal_py.kernels import filters
from rocal_py.kernels.color import luma
from rocal_py.kernels.cpu.transfer import HALVES, loader, mirror, narrow, storer, widen
from rocal_py.kernels.format import Format
from rocal_py.kernels.gpu import changes, gathers, plain, reductions, stencils
from rocal_py.kernels.gpu.linking import NO_SCRATCH, PLANES, TAPS
from rocal_py.kernels.gpu.rows import ELEMENTS, MAX_CHANNELS
from rocal_py.kernels.gpu.tracing import TERMS, Maths, TraceError
from rocal_py.kernels.noise import normal, uniforms
from rocal_py.kernels.primitive import Primitive
from rocal_py.kernels.step import GATHER, REDUCE

_FLOAT = ("float32",)
_PIXEL = (*_FLOAT * 3, "int32", "int32", TERMS)
_POINT = (*_FLOAT * 2, TERMS)
_LUMA = Maths(luma, _FLOAT * 3)
_FILTERS = {filter.weight.__name__: filter for filter in filters.FILTERS.values()}
_WEIGHTS = {1: None, 2: Maths(filters.triangle, _FLOAT), 4: Maths(filters.cubic, _FLOAT)}


class Call(NamedTuple):
    """A Triton function, and the constants and `Maths` that follow its usual arguments."""

    function: Any
    constants: tuple[Any, ...] = ()


class Head(NamedTuple):
    """How a pass starts. The `setup` is a launch of its own; a reduction has nothing else."""

    gather: Call | None
    setup: Call | None = None
    tiled_setup: bool = False
    """Whether many programs share the setup of one pass."""


def _log1p(value: Any) -> Any:
    return log(value + 1)


def _noise(like: Any, x: Any, y: Any, terms: Any) -> tuple[Any, ...]:
    draws = (*uniforms(x, y, terms, 0), uniforms(x, y, terms, 1)[0])
    return tuple(mad(normal(draw), terms[3], terms[2]) for draw in draws)


_RESAMPLE = Call(gathers.resample)
_ROUNDERS = {
    dtype: Maths(lambda value, half=half: widen(narrow(value, np.uint16, half), half), _FLOAT)
    for dtype, half in HALVES.items()
}
_CHANGES = {
    "linear": Call(changes.linear),
    "blend": Call(changes.blend),
    "log1p": Call(changes.each_number, (Maths(_log1p, _FLOAT),)),
    "lookup": Call(changes.lookup),
    "clahe": Call(changes.clahe, (_LUMA,)),
    "fill": Call(changes.fill),
    "fill_with_noise": Call(changes.fill_with_noise, (Maths(_noise, _PIXEL[2:]),)),
    "paste": Call(changes.paste),
    "keep_where": Call(changes.keep_where),
    "add_other": Call(changes.add_other),
}
_HEADS = {
    "shift": Head(Call(gathers.shift)),
    "_transposed": Head(Call(gathers.transposed)),
    "separable": Head(Call(stencils.separable), Call(stencils.smooth_rows), tiled_setup=True),
    "correlate": Head(Call(stencils.correlate)),
    "sharpen": Head(Call(stencils.sharpen)),
    "contrast_terms": Head(None, Call(reductions.contrast_terms, (_LUMA,))),
    "stretch_terms": Head(None, Call(reductions.stretch_terms)),
    "standard_terms": Head(None, Call(reductions.standard_terms)),
    "equalizing_tables": Head(None, Call(reductions.equalizing_tables)),
    "clahe_tables": Head(None, Call(reductions.clahe_tables, (Maths(rint, _FLOAT),))),
}
_SCRATCH = {"resample": TAPS, "nearest_bytes": TAPS, "separable": PLANES}


def _name(primitive: Primitive | None) -> str:
    return primitive.function.__name__ if primitive else ""


def change_of(primitive: Primitive) -> Call | None:
    """For a pointwise step's setup if it has one, and else for its kernel."""
    match _name(primitive):
        case "each_pixel" | "tabulate" as name if primitive.maths:
            maths = plain.pixel_maths(*primitive.plain) if primitive.plain else primitive.maths
            return Call(getattr(changes, name), (Maths(maths, _PIXEL),))
        case "round_to_half":
            return Call(changes.each_number, (_ROUNDERS[str(primitive.variant[0])],))
        case "matrix":
            return Call(changes.matrix, primitive.variant)
    return _CHANGES.get(_name(primitive))


def head_of(kernel: Primitive | None, setup: Primitive | None) -> Head | None:
    match _name(kernel), _name(setup):
        case "", "":
            return Head(Call(gathers.load))
        case "resample", "taps" if setup:
            weight, support = _FILTERS[str(setup.variant[0])]
            return Head(
                _RESAMPLE, Call(gathers.taps, (Maths(weight, ("float64",)), support, setup.variant[1]))
            )
        case "resample" | "nearest_bytes", "nearest_taps":
            return Head(_RESAMPLE, Call(gathers.taps, (None, 0.5, False)))
        case "sample" | "sample_bytes", "locate" if kernel and setup and setup.maths:
            taps: Any = kernel.variant[-1]
            maths = plain.map_maths(*setup.plain) if setup.plain else setup.maths
            return Head(Call(gathers.sample, (Maths(maths, _POINT), _WEIGHTS[taps], taps)))
        case "medians", "" if kernel:
            return Head(Call(stencils.medians, kernel.variant[:1]))
    return None if setup else _HEADS.get(_name(kernel))


def scratch_of(primitive: Primitive) -> int:
    return _SCRATCH.get(_name(primitive), NO_SCRATCH)


def type_of(primitive: Primitive | None) -> tuple[str, int] | None:
    """The element and the channels that a loader or a storer moves."""
    variant: Any = primitive.variant if primitive else ()
    return variant if _name(primitive) in ("load", "store") else None


class Use(NamedTuple):
    """What some steps of a plan have in common."""

    kind: int
    format: Format
    kernel: Primitive | None
    setup: Primitive | None

    @property
    def primitives(self) -> list[Primitive]:
        moved = self.format.dtype, self.format.channels
        return [one for one in (self.kernel, self.setup, loader(*moved), storer(*moved)) if one]


@functools.lru_cache(maxsize=4096)
def obstacle(use: Use) -> str:
    """Why such a step cannot run on the GPU; empty if it can."""
    kind, format, kernel, setup = use
    if format.dtype not in ELEMENTS or format.channels > MAX_CHANNELS:
        return f"the GPU takes no {format.channels}-channel {format.dtype} images"
    if kernel is None or kernel is mirror:
        return ""
    if not (form := head_of(kernel, setup) if kind in (GATHER, REDUCE) else change_of(setup or kernel)):
        return "it has no GPU form"
    calls = [form] if isinstance(form, Call) else [form.gather, form.setup]
    try:
        for constant in (constant for call in calls if call for constant in call.constants):
            if isinstance(constant, Maths):
                constant.source("trial")
    except TraceError as error:
        return f"its function has no GPU form ({error})"
    return ""
