"""A primitive is one of the few operations that all ops are lowered to, with its kernel for each device."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from rocal_py.plan.format import Format
from rocal_py.system.forking import Lock

MAX_PRIMITIVES = 2**15

_primitives: list["Primitive"] = []
_numbering = Lock()


class Operand(Protocol):
    """The input of a step: a row of the plan table for each sample, with their format and sizes."""

    @property
    def steps(self) -> Any: ...
    @property
    def format(self) -> Format: ...
    @property
    def height(self) -> Any: ...
    @property
    def width(self) -> Any: ...


class CpuFields(Protocol):
    """Fills in the part of a step that only the CPU reads. `kernels.cpu.implementation` implements it."""

    def fixed_fields(self, format: Format) -> Mapping[str, Any]:
        """Returns the fields that all steps with this output format share."""

    def sized_fields(self, input: Operand, step: Mapping[str, Any]) -> Mapping[str, Any]:
        """Returns the fields that depend on sizes, given the step's input and its other fields."""


class Primitive:
    """An operation that a step of the plan can run.

    Args:
        name: Tells it from all other primitives, in every process alike.
        kind: How it reads its input, such as `POINTWISE` or `GATHER`.
        cpu: Its CPU kernels.
        gpu: Returns its GPU kernel. It is a function so that Triton is imported only where a GPU is used.
            None means that there is no GPU kernel, and a graph that uses the primitive runs on the CPU.
        computes_whole: Whether it computes its whole image even if only a window of that is read.
        scale_free: Whether it gives nearly the same on a reduced image, so that a decoder's `downscale` can
            work through it. A gather that has this only shifts pixels.
    """

    def __init__(
        self,
        name: str,
        kind: int,
        *,
        cpu: CpuFields,
        gpu: Callable[[], Any] | None,
        computes_whole: bool = False,
        scale_free: bool = False,
    ) -> None:
        self.name = name
        self.kind = kind
        self.cpu = cpu
        self.computes_whole = computes_whole
        self.scale_free = scale_free
        self._gpu = gpu
        with _numbering:
            self.number = len(_primitives)
            _primitives.append(self)

    def __repr__(self) -> str:
        return f"Primitive({self.name!r})"

    @functools.cached_property
    def gpu(self) -> Any:
        """Its `kernels.gpu.kernel.GpuKernel`, or None."""
        return self._gpu() if self._gpu else None


def primitive_of(number: int) -> Primitive:
    """Returns the primitive that a step's `primitive` field names."""
    return _primitives[number]
