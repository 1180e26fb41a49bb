"""Launches Triton kernels with little work for the host, whose speed limits the GPU path."""

from typing import Any

import torch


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


def staging_buffer(size: int) -> torch.Tensor:
    """Returns pinned bytes for an upload. torch reuses them only once the copies from them have run."""
    return torch.empty(size, dtype=torch.uint8, pin_memory=torch.cuda.is_available())
