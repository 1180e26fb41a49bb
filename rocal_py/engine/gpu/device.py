"""Chooses the GPU that a pipeline uses, and gives it a stream of its own beside the caller's."""

import contextlib
import importlib.util
import os
import sys
from collections import deque
from typing import Any

import torch

from rocal_py.errors import GraphError
from rocal_py.system.machine import in_loader_worker

_OLDEST_TRITON = (3, 4)
_UNFINISHED = 3
"""Launches that may wait on the stream. Each holds its memory, so the host must not run far ahead."""


def check_device(name: str) -> None:
    """Raises `GraphError` unless the device can be used. It starts no CUDA, so the process may still fork."""
    count = torch.cuda.device_count()
    if not count:
        built = torch.version.cuda or torch.version.hip
        cause = "torch finds no GPU on this machine" if built else "this build of torch has no GPU support"
        raise GraphError(f"`device` is {name}, but {cause}; use `device: cpu`")
    if int(name.partition(":")[2] or 0) >= count:
        raise GraphError(f"`device` is {name}, but the last GPU that torch finds is cuda:{count - 1}")
    if sys.platform != "linux" or not importlib.util.find_spec("triton"):
        raise GraphError(f"`device: {name}` needs Linux and Triton: pip install triton")
    import triton

    if tuple(map(int, triton.__version__.split(".")[:2])) < _OLDEST_TRITON:
        raise GraphError(
            f"`device: {name}` needs Triton 3.4 or later, which comes with torch 2.8; "
            f"this is Triton {triton.__version__}"
        )


def rank_device(name: str) -> torch.device:
    """Returns the GPU. Plain `cuda` is torch's current device or, if that is 0, number `LOCAL_RANK`."""
    if ":" in name:
        return torch.device(name)
    rank = os.environ.get("LOCAL_RANK", "")
    usual = int(rank) % torch.cuda.device_count() if rank.isdecimal() else 0
    return torch.device("cuda", torch.cuda.current_device() or usual)


class GpuStream:
    """The pipeline's CUDA stream. It never waits for the caller's: it writes only memory that is free."""

    def __init__(self, name: str) -> None:
        if in_loader_worker():
            raise GraphError(f"`device: {name}` cannot run in a DataLoader's workers; use pipe.loader()")
        self.device = rank_device(name)
        self.memory: int = torch.cuda.get_device_properties(self.device).total_memory
        """The GPU's, in bytes."""
        self._stream = torch.cuda.Stream(self.device)  # type: ignore[no-untyped-call]
        self._side_stream = torch.cuda.Stream(self.device)  # type: ignore[no-untyped-call]
        self._ends: deque[Any] = deque()
        self._awaited: tuple[Any, Any] | None = None

    def working(self) -> contextlib.AbstractContextManager[Any]:
        """Returns a context in which this is the current stream, on the current device."""
        return torch.cuda.stream(self._stream)

    def aside(self) -> contextlib.AbstractContextManager[Any]:
        """Returns such a context for a second stream, whose work a thread waits for while batches run."""
        return torch.cuda.stream(self._side_stream)

    def end_of_work(self) -> Any:
        """Returns an event that follows the work so far. It waits if the stream has too much to do."""
        self._ends.append(end := self._stream.record_event())
        if len(self._ends) > _UNFINISHED:
            self._ends.popleft().synchronize()
        return end

    def hand_over(self, end: Any, tensors: list[torch.Tensor]) -> None:
        """Makes the caller's stream wait for an `end_of_work`, and the tensors' memory for that stream."""
        caller = torch.cuda.current_stream(self.device)
        if self._awaited != (end, caller):  # several batches may share an end
            self._awaited = end, caller
            caller.wait_event(end)
        for tensor in tensors:
            tensor.record_stream(caller)
