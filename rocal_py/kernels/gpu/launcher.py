"""Launches Triton kernels with little work for the host, which is the limit of the GPU path."""

from typing import Any

import torch


class Launcher:
    """Skips Triton's search for a variant, so the arguments must always suit the first.

    That holds for whole tensors of fixed types, and for int32 numbers that are `do_not_specialize`.
    """

    def __init__(self, kernel: Any, **options: Any) -> None:
        self._kernel, self._options = kernel, options
        self._compiled: dict[tuple[Any, ...], Any] = {}

    def __call__(self, programs: int, arguments: tuple[Any, ...], *constants: Any) -> None:
        """On the current stream. The first argument is a tensor on the current device."""
        variant = arguments[0].device, *constants
        if compiled := self._compiled.get(variant):
            compiled[programs, 1, 1](*arguments, *constants)
        else:  # the interpreter compiles nothing, and gives None
            self._compiled[variant] = self._kernel[(programs,)](*arguments, *constants, **self._options)


def staging_buffer(size: int) -> torch.Tensor:
    """Returns pinned bytes for an upload. torch reuses them only once the copies from them have run."""
    return torch.empty(size, dtype=torch.uint8, pin_memory=torch.cuda.is_available())
