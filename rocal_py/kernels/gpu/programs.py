"""Joins a head and a switch over the pointwise primitives into one kernel.

Samples that chain those primitives differently thus share a launch. Triton compiles only functions that
have a file, so the source goes to the cache folder, under its hash.
"""

import hashlib
import importlib.util
import sys
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.kernels.gpu import gathers
from rocal_py.kernels.gpu.codegen import IMPORTS, Formula
from rocal_py.kernels.gpu.kernel import Call, GpuKernel
from rocal_py.kernels.gpu.launcher import Launcher
from rocal_py.plan.format import ELEMENTS
from rocal_py.plan.plan import Use
from rocal_py.plan.primitive import MAX_PRIMITIVES, primitive_of
from rocal_py.plan.step import NONE
from rocal_py.system.cache_dir import cache_home, writable, write_whole

_KERNEL = """
@triton.jit(do_not_specialize=["first", "programs"])
def {name}(table, first, programs, size: tl.constexpr):
    step, program = table + (first + tl.program_id(0) // programs) * WORDS, tl.program_id(0) % programs
    {body}
"""
_FRAME = (
    "from rocal_py.kernels.gpu.passes import run_pass\nfrom rocal_py.kernels.gpu.rows import CHANGE, WORDS\n"
)

TILES = {"cuda": 512, "cpu": 8192}
"""The pixels that a program takes at a time. The interpreter is paid by the program."""
_WARPS, _WARPS_FOR_A_WHOLE_IMAGE = 4, 16


class _Source:
    """A module being written."""

    def __init__(self) -> None:
        self._imports: set[str] = set()
        self._traced: dict[Formula, str] = {}
        self._parts: list[str] = []

    def call(self, call: Call, arguments: str) -> str:
        function = call.function.fn
        self._imports.add(f"from {function.__module__} import {function.__name__}\n")
        return f"{function.__name__}({', '.join([arguments, *map(self._spell, call.constants)])})"

    def add(self, text: str) -> None:
        self._parts.append(text)

    def load(self) -> Any:
        text = "\n".join([IMPORTS + _FRAME + "".join(sorted(self._imports)), *self._parts])
        name = f"rocal_py_{hashlib.sha256(text.encode()).hexdigest()[:24]}"
        if name not in sys.modules:
            path = writable(cache_home() / "triton") / f"{name}.py"
            write_whole(path, text.encode())
            spec: Any = importlib.util.spec_from_file_location(name, path)
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            sys.modules[name] = module
        return sys.modules[name]

    def _spell(self, constant: Any) -> str:
        if not isinstance(constant, Formula):
            return repr(constant)
        if constant not in self._traced:
            self._traced[constant] = f"maths{len(self._traced)}"
            self.add(constant.source(self._traced[constant]))
        return self._traced[constant]


def _launcher(kernel: Any, tiled: bool) -> tuple[Launcher, bool]:
    """Only `mad` may fuse, so that a sample's bytes do not depend on the kernel that it is in."""
    warps = _WARPS if tiled else _WARPS_FOR_A_WHOLE_IMAGE
    return Launcher(kernel, num_warps=warps, enable_fp_fusion=False), tiled


class Programs:
    """The kernels for plans that have only these uses. Each compiles when it is first launched."""

    def __init__(self, uses: Collection[Use]) -> None:
        self.codes = np.zeros(MAX_PRIMITIVES, np.int32)
        """A number for each primitive, as `linking.link` takes them."""
        self._channels = max((channels for _, _, channels in uses), default=1)
        self._changes: list[Call] = []
        self._kernels: dict[tuple[int, int, int], list[tuple[Launcher, bool]]] = {}
        # In one order in every process, so that the source is the same and Triton finds it in its cache.
        for primitive in sorted(
            {primitive for primitive, _, _ in uses}, key=lambda primitive: primitive.name
        ):
            kernel: GpuKernel = primitive.gpu
            if kernel.pointwise:
                self._changes.append(kernel.pointwise)
            self.codes[primitive.number] = len(self._changes) if kernel.pointwise else kernel.scratch

    def launch(self, table: Any, launches: NDArray[np.void]) -> None:
        """Starts the launches on the current stream. `table` is the relocated rows, as int32."""
        size = TILES[table.device.type]
        for _, primitive, element, channels, first, count, pixels in sorted(launches.tolist()):
            if (key := (primitive, element, channels)) not in self._kernels:
                self._kernels[key] = self._write(*key)
            for function, tiled in self._kernels[key]:
                programs = -(-pixels // (count * size)) if tiled else 1
                function(count * programs, (table, first, programs), size)

    def _write(self, primitive: int, element: int, channels: int) -> list[tuple[Launcher, bool]]:
        """Returns the kernels of one launch, each with whether many programs share a pass."""
        head = GpuKernel(gather=Call(gathers.load)) if primitive == NONE else primitive_of(primitive).gpu
        input_type = f"tl.{ELEMENTS[element]}, {channels}"
        kernels = []
        if head.setup:
            source = _Source()
            name = f"run_{head.setup.function.fn.__name__}"
            share = "program, programs, " * head.tiled_setup
            body = source.call(head.setup, f"step, {share}size, {input_type}")
            source.add(_KERNEL.format(name=name, body=body))
            kernels.append(_launcher(getattr(source.load(), name), head.tiled_setup))
        if head.gather:
            source = _Source()
            name = f"run_{head.gather.function.fn.__name__}"
            gather = source.call(head.gather, f"step, x, y, {input_type}")
            source.add(f"@triton.jit\ndef gather(step, x, y):\n    return {gather}\n")
            source.add(self._switch(source))
            body = f"run_pass(step, program, programs, size, gather, change, {self._channels})"
            source.add(_KERNEL.format(name=name, body=body))
            kernels.append(_launcher(getattr(source.load(), name), True))
        return kernels

    def _switch(self, source: _Source) -> str:
        lines = ["@triton.jit", "def change(step, x, y, r, g, b, a):", "    code = tl.load(step + CHANGE)"]
        for code, change in enumerate(self._changes, 1):
            lines += [
                f"    if code == {code}:",
                f"        r, g, b, a = {source.call(change, 'step, x, y, (r, g, b, a)')}",
            ]
        return "\n".join([*lines, "    return r, g, b, a\n"])
