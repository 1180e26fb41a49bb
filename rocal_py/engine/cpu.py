"""Turns a lowered chunk into pixels on the CPU: plan, decode the windows that are needed, run."""

import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs import Patch, Window
from rocal_py.codecs.image import check_planned
from rocal_py.engine.buffers import aligned_bytes
from rocal_py.engine.shelf import cut_ahead
from rocal_py.errors import DecodeError, OpError
from rocal_py.graph.planner import schedule
from rocal_py.kernels.cpu.run import run
from rocal_py.kernels.primitive import ADDRESSES, LAUNCH, compile_missing, primitive_count
from rocal_py.kernels.step import DEAD
from rocal_py.ops.chunk import Chunk, Picture

_DECODE_AHEAD = 2**20
"""Pixels decoded before the kernels run: few enough to be still in the CPU's cache."""

_SLACK = 2**12  # kernels read and write whole vectors

_BYTE = np.dtype(np.uint8)

_local = threading.local()


class Wanted(NamedTuple):
    """A window that the planner asks for."""

    group: int
    step: int
    picture: Picture
    window: Window
    reduction: int
    channels: int
    sample: int
    name_of: Callable[[int], str]

    def decode(self) -> Patch:
        """Pixels that cover the window, checked to be what the plan expects."""
        _, _, picture, window, reduction, channels, sample, name_of = self
        pixels, x, y = patch = picture.decode(window, reduction)
        (left, top, right, bottom), (height, width) = window, pixels.shape[:2]
        fits = (
            0 <= x <= left <= right <= x + width <= -(-picture.width // reduction)
            and 0 <= y <= top <= bottom <= y + height <= -(-picture.height // reduction)
            and (pixels.strides[1:] == (channels, 1) or pixels[:1].flags.c_contiguous)
        )
        try:
            check_planned(pixels, _BYTE, channels, fits)
        except DecodeError as error:
            blamed = DecodeError(f"{name_of(sample)}: {error}")
            blamed.sample = sample
            raise blamed from None
        return patch


def execute(chunk: Chunk, fuse: bool = True, run: Callable[..., None] = run) -> float:
    """Gives the seconds spent decoding. A profiler wraps `run`."""
    plan = chunk.plan
    table, coefficients, groups = plan.table, plan.coefficients(), int(plan.groups[-1]) + 1
    order, starts = np.empty(plan.count, np.int32), np.zeros(groups + 2, np.int32)
    needed = np.zeros(primitive_count(), np.uint8)
    address = table.ctypes.data
    working, arena = schedule(address, plan.count, fuse, order, starts, needed)
    compile_missing(needed)
    memory = _memory(working + arena + 2 * _SLACK)
    arguments = ADDRESSES, coefficients.ctypes.data, memory, memory + working + _SLACK

    start, windows = time.perf_counter(), wanted_windows(chunk)
    cut_ahead((item.picture, item.window, item.reduction) for item in windows)
    done, decoding = 0, time.perf_counter() - start
    for wanted in _rounds(windows):
        start = time.perf_counter()
        patches = [item.decode() for item in wanted]
        point_at(table, wanted, patches)
        decoding += time.perf_counter() - start
        until = starts[wanted[-1].group + 1]
        run(address, order[done:until], *arguments)
        done = until
        del patches
    if done < starts[groups]:
        run(address, order[done : starts[groups]], *arguments)
    _check_alarms(chunk, coefficients)
    return decoding


def _check_alarms(chunk: Chunk, coefficients: NDArray[np.float32]) -> None:
    for steps, ids, function in chunk.alarms:
        for sample in ids[coefficients[chunk.plan.table["coefficients"][steps]] != 0].tolist():
            raise OpError(
                f"{function} raised an exception on {chunk.name_of(sample)}; look for a `raise`, "
                "an `assert`, or an index or stride out of range"
            )


def wanted_windows(chunk: Chunk) -> list[Wanted]:
    """Of a planned chunk, by group."""
    wanted = []
    for steps, pictures, ids in chunk.decodes:
        rows = chunk.plan.table[["place", "group", "reduction", "channels", "left", "top", "right", "bottom"]]
        for step, picture, sample in zip(steps.tolist(), pictures, ids.tolist(), strict=True):
            row: Any = rows.item(step)
            if row[0] != DEAD:
                wanted.append(Wanted(row[1], step, picture, row[4:], row[2], row[3], sample, chunk.name_of))
    return sorted(wanted) if len(chunk.decodes) > 1 else wanted


def _rounds(wanted: list[Wanted]) -> Iterator[list[Wanted]]:
    start = pixels = 0
    for end, item in enumerate(wanted, 1):
        left, top, right, bottom = item.window
        pixels += (right - left) * (bottom - top)
        if end == len(wanted) or (pixels >= _DECODE_AHEAD and wanted[end].group != item.group):
            yield wanted[start:end]
            start, pixels = end, 0


def point_at(table: NDArray[Any], wanted: list[Wanted], patches: list[Patch]) -> None:
    addresses, strides = table["address"], table["stride_y"]
    for item, (pixels, x, y) in zip(wanted, patches, strict=True):
        down, across = pixels.strides[0], pixels.shape[2]
        first = pixels.__array_interface__["data"][0]  # twice as fast as `ctypes`
        addresses[item.step] = first + (item.window[1] - y) * down + (item.window[0] - x) * across
        strides[item.step] = down


def _memory(size: int) -> int:
    """The address of this thread's own memory, which starts with three launches."""
    if getattr(_local, "size", 0) < size:
        _local.size = size + size // 4
        _local.block = aligned_bytes(_local.size)
        _local.block[:] = 0
        launches = _local.block[: 3 * LAUNCH.itemsize].view(LAUNCH)
        for tensor in (launches[name] for name in ("input", "other", "output")):
            for space in (tensor, tensor["held"]):
                space["depth"] = space["count"] = 1
        _local.address = _local.block.ctypes.data
    return int(_local.address)
