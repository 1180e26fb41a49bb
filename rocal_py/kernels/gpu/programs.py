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

from rocal_py.builtins.launcher import Launcher
from rocal_py.folders import cache_home, writable, write_whole
from rocal_py.kernels.gpu import forms
from rocal_py.kernels.gpu.forms import Call
from rocal_py.kernels.gpu.rows import ELEMENTS
from rocal_py.kernels.gpu.tracing import IMPORTS, Maths
from rocal_py.kernels.primitive import MAX_PRIMITIVES, Primitive, primitive_of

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
        self._traced: dict[Maths, str] = {}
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
        if not isinstance(constant, Maths):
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
    """The kernels for plans that use only these primitives. Each compiles when it is first launched."""

    def __init__(self, primitives: Collection[Primitive]) -> None:
        self.codes = np.zeros(MAX_PRIMITIVES, np.int32)
        """As `link` takes them."""
        self.known = np.zeros(MAX_PRIMITIVES, np.uint8)
        self.known[[0, *(primitive.number for primitive in primitives)]] = 1
        self._changes: list[Call] = []
        self._channels = 1
        self._kernels: dict[tuple[int, int, int], list[tuple[Launcher, bool]]] = {}
        for primitive in sorted(primitives, key=lambda one: one.function.__qualname__):
            if moved := forms.type_of(primitive):
                self.codes[primitive.number] = ELEMENTS.index(moved[0])
                self._channels = max(self._channels, moved[1])
            elif change := forms.change_of(primitive):
                self._changes.append(change)
                self.codes[primitive.number] = len(self._changes)
            else:
                self.codes[primitive.number] = forms.scratch_of(primitive)

    def launch(self, table: Any, launches: NDArray[np.void]) -> None:
        """On the current stream. `table` is the relocated rows, as int32."""
        size = TILES[table.device.type]
        for _, kernel, setup, loader, first, count, pixels in sorted(launches.tolist()):
            if (kernel, setup, loader) not in self._kernels:
                self._kernels[kernel, setup, loader] = self._write(kernel, setup, loader)
            for function, tiled in self._kernels[kernel, setup, loader]:
                programs = -(-pixels // (count * size)) if tiled else 1
                function(count * programs, (table, first, programs), size)

    def _write(self, kernel: int, setup: int, loader: int) -> list[tuple[Launcher, bool]]:
        """The kernels of one launch, and whether many programs share each pass."""
        head = forms.head_of(primitive_of(kernel), primitive_of(setup))
        moved = forms.type_of(primitive_of(loader))
        assert head
        assert moved
        kind, kernels = f"tl.{moved[0]}, {moved[1]}", []
        if head.setup:
            source, name = _Source(), f"run_{head.setup.function.fn.__name__}"
            share = "program, programs, " * head.tiled_setup
            source.add(_KERNEL.format(name=name, body=source.call(head.setup, f"step, {share}size, {kind}")))
            kernels.append(_launcher(getattr(source.load(), name), head.tiled_setup))
        if head.gather:
            source, name = _Source(), f"run_{head.gather.function.fn.__name__}"
            gather = source.call(head.gather, f"step, x, y, {kind}")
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
