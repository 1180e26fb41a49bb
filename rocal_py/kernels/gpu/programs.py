"""Generates and launches the Triton kernels that run a plan's passes.

A kernel is one gather followed by a switch over all the pointwise primitives in use, so samples that chain
those primitives differently share a launch.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.kernels.gpu import gathers
from rocal_py.kernels.gpu.codegen import IMPORTS, Formula
from rocal_py.kernels.gpu.generated import import_source
from rocal_py.kernels.gpu.kernel import Call, GpuKernel
from rocal_py.kernels.gpu.launcher import Launcher
from rocal_py.plan.format import ELEMENTS
from rocal_py.plan.plan import Use
from rocal_py.plan.primitive import MAX_PRIMITIVES, primitive_of
from rocal_py.plan.step import NONE

_KERNEL_TEMPLATE = """
@triton.jit(do_not_specialize=["first", "programs"])
def {name}(table, first, programs, size: tl.constexpr):
    step, program = table + (first + tl.program_id(0) // programs) * WORDS, tl.program_id(0) % programs
    {body}
"""
_PASS_IMPORTS = (
    "from rocal_py.kernels.gpu.passes import run_pass\n"
    "from rocal_py.kernels.gpu.rows import POINTWISE_CASE, WORDS\n"
)

TILES = {"cuda": 512, "cpu": 8192}
"""The pixels in a tile, by device type. Triton's interpreter ("cpu") is faster with few, large programs."""
_WARPS = 4
_WARPS_FOR_A_WHOLE_IMAGE = 16


class _Source:
    """The source of a Python module that is being generated."""

    def __init__(self) -> None:
        self._imports: set[str] = set()
        self._formula_names: dict[Formula, str] = {}
        self._parts: list[str] = []

    def call(self, call: Call, arguments: str) -> str:
        """Returns the expression for a call, and adds the import and the formulas that it needs."""
        function = call.function.fn
        self._imports.add(f"from {function.__module__} import {function.__name__}\n")
        return f"{function.__name__}({', '.join([arguments, *map(self._constant_source, call.constants)])})"

    def add(self, text: str) -> None:
        """Appends a definition to the module."""
        self._parts.append(text)

    def load(self) -> Any:
        """Returns the module."""
        return import_source(
            "\n".join([IMPORTS + _PASS_IMPORTS + "".join(sorted(self._imports)), *self._parts])
        )

    def _constant_source(self, constant: Any) -> str:
        """Returns a constant as source code. A formula is defined in the module, once, and then named."""
        if not isinstance(constant, Formula):
            return repr(constant)
        if constant not in self._formula_names:
            self._formula_names[constant] = f"formula{len(self._formula_names)}"
            self.add(constant.source(self._formula_names[constant]))
        return self._formula_names[constant]


def _launcher(kernel: Any, tiled: bool) -> tuple[Launcher, bool]:
    """Returns a kernel's launcher, paired with `tiled`.

    The compiler may not fuse a multiplication and an addition on its own; only `mad` does that. Otherwise a
    sample's bytes would depend on which kernel it runs in.
    """
    warps = _WARPS if tiled else _WARPS_FOR_A_WHOLE_IMAGE
    return Launcher(kernel, num_warps=warps, enable_fp_fusion=False), tiled


class Programs:
    """The GPU's kernels for plans that stay within the given `uses` of primitives.

    Each kernel is generated and compiled when it is first launched.
    """

    def __init__(self, uses: Collection[Use]) -> None:
        self.codes = np.zeros(MAX_PRIMITIVES, np.int32)
        """A number for each primitive, as `linking.link` takes them."""
        self._max_channels = max((channels for _, _, channels in uses), default=1)
        self._pointwise_calls: list[Call] = []
        self._kernels: dict[tuple[int, int, int], list[tuple[Launcher, bool]]] = {}
        primitives = {primitive for primitive, _, _ in uses}
        # Sorted, so that every process generates the same source and Triton finds it in its cache.
        for primitive in sorted(primitives, key=lambda primitive: primitive.name):
            kernel: GpuKernel = primitive.gpu
            if kernel.pointwise:
                self._pointwise_calls.append(kernel.pointwise)
            self.codes[primitive.number] = len(self._pointwise_calls) if kernel.pointwise else kernel.scratch

    def launch(self, table: Any, launches: NDArray[np.void]) -> None:
        """Starts the launches on the current stream, level by level.

        Args:
            table: The relocated rows, as an int32 tensor on the device.
            launches: What `linking.link` returned.
        """
        size = TILES[table.device.type]
        for _, primitive, element, channels, first, count, pixels in sorted(launches.tolist()):
            if (key := (primitive, element, channels)) not in self._kernels:
                self._kernels[key] = self._generate(*key)
            for function, tiled in self._kernels[key]:
                programs = -(-pixels // (count * size)) if tiled else 1
                function(count * programs, (table, first, programs), size)

    def _generate(self, primitive: int, element: int, channels: int) -> list[tuple[Launcher, bool]]:
        """Returns the kernels of one launch, each with whether many programs share a pass."""
        head = GpuKernel(gather=Call(gathers.load)) if primitive == NONE else primitive_of(primitive).gpu
        input_type = f"tl.{ELEMENTS[element]}, {channels}"
        kernels = []
        if head.setup:
            source = _Source()
            name = f"run_{head.setup.function.fn.__name__}"
            program_arguments = "program, programs, " * head.tiled_setup
            body = source.call(head.setup, f"step, {program_arguments}size, {input_type}")
            source.add(_KERNEL_TEMPLATE.format(name=name, body=body))
            kernels.append(_launcher(getattr(source.load(), name), head.tiled_setup))
        if head.gather:
            source = _Source()
            name = f"run_{head.gather.function.fn.__name__}"
            gather = source.call(head.gather, f"step, x, y, {input_type}")
            source.add(f"@triton.jit\ndef gather(step, x, y):\n    return {gather}\n")
            source.add(self._switch(source))
            body = f"run_pass(step, program, programs, size, gather, pointwise, {self._max_channels})"
            source.add(_KERNEL_TEMPLATE.format(name=name, body=body))
            kernels.append(_launcher(getattr(source.load(), name), True))
        return kernels

    def _switch(self, source: _Source) -> str:
        """Returns the source of `pointwise`, which applies whichever pointwise primitive a step has."""
        lines = [
            "@triton.jit",
            "def pointwise(step, x, y, r, g, b, a):",
            "    code = tl.load(step + POINTWISE_CASE)",
        ]
        for code, call in enumerate(self._pointwise_calls, 1):
            lines += [
                f"    if code == {code}:",
                f"        r, g, b, a = {source.call(call, 'step, x, y, (r, g, b, a)')}",
            ]
        return "\n".join([*lines, "    return r, g, b, a\n"])
