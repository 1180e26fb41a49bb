"""Compiles Triton kernels, and launches them with little work for the host, which limits the GPU path."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
import triton

from rocal_py.builtins.compiler import announce_compiling
from rocal_py.system.machine import usable_cores


class Launcher:
    """A Triton kernel that remembers its compiled variant for each device and set of constants.

    It skips Triton's search for a variant, so later arguments must suit the variant compiled for the first
    call. That holds for whole tensors of fixed types, and for int32 numbers that are `do_not_specialize`.

    Args:
        kernel: A `triton.jit` function.
        options: Triton's options for the launch, such as `num_warps`.
    """

    def __init__(self, kernel: Any, **options: Any) -> None:
        self._kernel = kernel
        self._options = options
        self._compiled: dict[tuple[Any, ...], Any] = {}

    def __call__(self, programs: int, arguments: tuple[Any, ...], *constants: Any) -> None:
        """Launches the kernel on the current stream.

        Args:
            programs: The size of the grid, which has one axis.
            arguments: The kernel's run-time arguments. The first is a tensor on the current device.
            constants: The kernel's `constexpr` arguments, which come last.
        """
        variant = arguments[0].device, *constants
        if compiled := self._compiled.get(variant):
            compiled[programs, 1, 1](*arguments, *constants)
        else:  # the interpreter compiles nothing, and returns None
            self._compiled[variant] = self._kernel[(programs,)](*arguments, *constants, **self._options)

    def compile(self, arguments: tuple[Any, ...], *constants: Any) -> Any:
        """Compiles, for the current device, what such a call would launch. A dtype may stand for a tensor."""
        return self._kernel.warmup(*arguments, *constants, grid=(1,), **self._options)


def compile_together(device: torch.device, calls: Sequence[tuple[Any, ...]], wait: bool = True) -> None:
    """Compiles kernels on several threads, so that their first launches find them ready.

    A kernel that fails to compile here is left to its first launch, which tries again and raises.

    Args:
        device: The GPU.
        calls: Each is a `Launcher`, followed by the arguments of its `compile`.
        wait: Whether to return only once all are compiled.
    """
    if triton.knobs.runtime.interpret:
        return

    def compile_one(launcher: Launcher, *arguments: Any) -> None:
        with torch.cuda.device(device.index):
            compiled = launcher.compile(*arguments)
            _ = compiled[1, 1, 1]  # this loads it, and may build a C module that launches it

    _ = triton.runtime.driver.active  # its first use builds a C module, which the threads must not race to do
    pool = ThreadPoolExecutor(usable_cores(), "rocal_py-compile")
    for call in calls:
        pool.submit(compile_one, *call)
    pool.shutdown(wait)


def staging_buffer(size: int) -> torch.Tensor:
    """Returns pinned bytes for an upload. torch reuses them only once the copies from them have run."""
    return torch.empty(size, dtype=torch.uint8, pin_memory=torch.cuda.is_available())


def _on_compiled(**event: Any) -> None:
    """Announces the compiling of our kernels. Triton has room for one listener, so this calls the earlier."""
    function = getattr(event["src"], "fn", None)
    if not event["cache_hit"] and function is not None and function.__module__.startswith("rocal_py"):
        announce_compiling()
    if _earlier_listener:
        _earlier_listener(**event)


_earlier_listener, triton.knobs.compilation.listener = triton.knobs.compilation.listener, _on_compiled
