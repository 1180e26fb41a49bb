"""Compiles kernels for a GPU that need not be there. It takes a process that is not Triton's interpreter."""

import contextlib
import importlib
import os
import pickle
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import torch
import triton
from triton.backends.compiler import GPUTarget

from rocal_py.kernels.gpu.generated import import_source
from rocal_py.kernels.gpu.launcher import Launcher
from rocal_py.kernels.gpu.linking import LAUNCH
from rocal_py.kernels.gpu.programs import TILES, Programs
from rocal_py.plan.step import NONE
from rocal_py.primitives import memory

TARGETS = {"sm_80": ("cuda", 80, 32), "sm_90": ("cuda", 90, 32), "gfx942": ("hip", "gfx942", 64)}


class Variant(NamedTuple):
    """A call of a `Launcher`, as plain data that leaves out what does not change the compiled code."""

    module: str
    file: str
    name: str
    options: tuple
    arguments: tuple
    constants: tuple

    @classmethod
    def of(cls, launcher, arguments, constants):
        function, options = launcher._kernel.fn, tuple(launcher._options.items())
        types = tuple(value.dtype if torch.is_tensor(value) else type(value)(2) for value in arguments)
        file = sys.modules[function.__module__].__file__
        return cls(function.__module__, file, function.__name__, options, types, constants)

    def compile(self):
        generated = "." not in self.module
        module = (
            import_source(Path(self.file).read_text()) if generated else importlib.import_module(self.module)
        )
        Launcher(getattr(module, self.name), **dict(self.options)).compile(self.arguments, *self.constants)


def compile_all(variants):
    for variant in variants:
        print("compiling", variant.name, "of", variant.file, file=sys.stderr, flush=True)
        variant.compile()


def prepare_a_load():
    """Prepares the launch of a plain load, and checks that launching would have nothing left to compile."""
    programs = Programs([(memory.output, "uint8", 3)])
    programs.prepare(np.array([(1, NONE, 0, 3, 0, 1, 1)], LAUNCH), torch.device("cuda"))
    triton.knobs.runtime.jit_cache_hook = lambda **_: sys.exit("the kernel was not ready")
    ((kernel,),) = programs._kernels.values()
    kernel.launcher.compile((torch.zeros(64, dtype=torch.int32), 1, 16), TILES["cuda"])


def run_for(target, function, *arguments, **environment):
    """Calls a function of this module in a new process whose GPU is the `target`. Returns its stderr."""
    process = subprocess.run(
        [sys.executable, "-m", __name__, target],
        input=pickle.dumps((function, arguments)),
        env={**os.environ, "TRITON_INTERPRET": "0", **environment},
        cwd=Path(__file__).parents[2],
        capture_output=True,
    )
    log = process.stderr.decode()
    assert not process.returncode, log[max(log.rfind("compiling "), 0) :]
    return log


if __name__ == "__main__":
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_target=lambda: GPUTarget(*TARGETS[sys.argv[1]]),
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
        )
    )
    torch.cuda.device = lambda index: contextlib.nullcontext()
    function, arguments = pickle.load(sys.stdin.buffer)
    function(*arguments)
