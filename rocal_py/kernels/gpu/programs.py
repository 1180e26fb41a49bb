"""Generates and launches the Triton kernels that run a plan's passes.

A kernel is one gather followed by a switch over all the pointwise primitives in use, so samples that chain
those primitives differently share a launch.
"""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from rocal_py.kernels.gpu import gathers
from rocal_py.kernels.gpu.codegen import IMPORTS, Formula
from rocal_py.kernels.gpu.generated import import_source
from rocal_py.kernels.gpu.kernel import PER_TILE, STORED_TYPES, Call, GpuKernel
from rocal_py.kernels.gpu.launcher import Launcher, compile_together
from rocal_py.plan.format import ELEMENTS
from rocal_py.plan.plan import Use
from rocal_py.plan.primitive import MAX_PRIMITIVES, primitive_of
from rocal_py.plan.step import NONE
from rocal_py.system.forking import Lock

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

_Head = tuple[int, int, int]
"""What the passes of one launch share: their first primitive, and its input's element and channels."""


class _Kernel(NamedTuple):
    """A generated kernel."""

    launcher: Launcher
    programs: int
    """How many programs share a pass, or `PER_TILE`."""
    size: int
    """The pixels that a program takes at a time."""


class _Source:
    """The source of a Python module that is being generated. `types` is the value of `STORED_TYPES` in it."""

    def __init__(self, types: int) -> None:
        self._types = types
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

    def kernel(self, call: Call, body: str, programs: int, size: int) -> _Kernel:
        """Ends the module with a kernel that has this body and is named after `call`, and loads it."""
        name = f"run_{call.function.fn.__name__}"
        self.add(_KERNEL_TEMPLATE.format(name=name, body=body))
        module = import_source(
            "\n".join([IMPORTS + _PASS_IMPORTS + "".join(sorted(self._imports)), *self._parts])
        )
        warps = _WARPS if programs == PER_TILE else _WARPS_FOR_A_WHOLE_IMAGE
        # Only `mad` may fuse a multiplication and an addition. If the compiler could, a sample's bytes would
        # depend on which kernel it runs in.
        launcher = Launcher(getattr(module, name), num_warps=warps, enable_fp_fusion=False)
        return _Kernel(launcher, programs, size)

    def _constant_source(self, constant: Any) -> str:
        """Returns a constant as source code. A formula is defined in the module, once, and then named."""
        if not isinstance(constant, Formula):
            return repr(self._types if constant is STORED_TYPES else constant)
        if constant not in self._formula_names:
            self._formula_names[constant] = f"formula{len(self._formula_names)}"
            self.add(constant.source(self._formula_names[constant]))
        return self._formula_names[constant]


class Programs:
    """The GPU's kernels for plans that stay within the given `uses` of primitives.

    Each kernel is generated and compiled when a batch first needs it. They serve one device.
    """

    def __init__(self, uses: Collection[Use]) -> None:
        self.codes = np.zeros(MAX_PRIMITIVES, np.int32)
        """A number for each primitive, as `linking.link` takes them."""
        self._max_channels = max((channels for _, _, channels in uses), default=1)
        self._types = sum({1 << ELEMENTS.index(dtype) for _, dtype, _ in uses})
        self._pointwise_calls: list[Call] = []
        self._kernels: dict[_Head, list[_Kernel]] = {}
        self._compiling = Lock()
        primitives = {primitive for primitive, _, _ in uses}
        # Sorted, so that every process generates the same source and Triton finds it in its cache.
        for primitive in sorted(primitives, key=lambda primitive: primitive.name):
            kernel: GpuKernel = primitive.gpu
            if kernel.pointwise:
                self._pointwise_calls.append(kernel.pointwise)
            self.codes[primitive.number] = len(self._pointwise_calls) if kernel.pointwise else kernel.scratch

    def prepare(self, launches: NDArray[np.void], device: torch.device) -> None:
        """Compiles, all at once, the kernels that the launches still lack. Any thread may call it.

        Args:
            launches: What `linking.link` returned.
            device: The GPU that they will run on.
        """
        heads = {launch[1:4] for launch in launches.tolist()}
        if all(head in self._kernels for head in heads):
            return
        with self._compiling:
            new = {head: self._generate(head, TILES[device.type]) for head in heads - self._kernels.keys()}
            kernels = [kernel for of_head in new.values() for kernel in of_head]
            compile_together(device, [(launcher, (torch.int32, 0, 0), size) for launcher, _, size in kernels])
            self._kernels |= new

    def launch(self, table: Any, launches: NDArray[np.void]) -> None:
        """Starts the launches on the current stream, level by level.

        Args:
            table: The relocated rows, as an int32 tensor on the device.
            launches: What `linking.link` returned.
        """
        self.prepare(launches, table.device)
        for _, primitive, element, channels, first, count, pixels in sorted(launches.tolist()):
            for launcher, programs, size in self._kernels[primitive, element, channels]:
                if programs == PER_TILE:
                    programs = -(-pixels // (count * size))
                launcher(count * programs, (table, first, programs), size)

    def _generate(self, head: _Head, tile: int) -> list[_Kernel]:
        """Returns the kernels of one launch, in order, for tiles of so many pixels."""
        primitive, element, channels = head
        gpu = GpuKernel(gather=Call(gathers.load)) if primitive == NONE else primitive_of(primitive).gpu
        input_type = f"tl.{ELEMENTS[element]}, {channels}"
        kernels = []
        if gpu.setup:
            source = _Source(self._types)
            program_arguments = "program, programs, " * (gpu.setup_programs != 1)
            body = source.call(gpu.setup, f"step, {program_arguments}size, {input_type}")
            kernels.append(source.kernel(gpu.setup, body, gpu.setup_programs, gpu.setup_size or tile))
        if gpu.gather:
            source = _Source(self._types)
            gather = source.call(gpu.gather, f"step, x, y, {input_type}")
            source.add(f"@triton.jit\ndef gather(step, x, y):\n    return {gather}\n")
            source.add(self._switch(source))
            stored = f"{self._max_channels}, {self._types}"
            body = f"run_pass(step, program, programs, size, gather, pointwise, {stored})"
            kernels.append(source.kernel(gpu.gather, body, PER_TILE, tile))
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
