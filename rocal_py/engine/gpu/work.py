"""Turns a lowered batch into work for the GPU. A thread prepares all of it; launching takes a few calls."""

import time
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from rocal_py.codecs import Color
from rocal_py.codecs.gpu import Windows
from rocal_py.codecs.gpu.files import staging_buffer
from rocal_py.engine import cpu
from rocal_py.engine.assembly import Positions
from rocal_py.engine.gpu.assembly import GpuAssembly
from rocal_py.engine.gpu.reading import Fresh, OpenedTogether, Resident
from rocal_py.graph.planner import schedule
from rocal_py.kernels.gpu.linking import BUFFER_SHIFT, HOST, ROW, link, measure, relocate
from rocal_py.kernels.gpu.programs import Programs
from rocal_py.kernels.primitive import primitive_count
from rocal_py.kernels.step import DEAD
from rocal_py.ops.chunk import Chunk, Decode

MAX_SOURCE_BYTES = 2**30
"""In the windows of one batch. Decoding takes about two and a half times as much."""
MAX_ARENA_BYTES = 2**32
"""In the images between passes."""
MAX_DECODED_PIXELS = 2**24
"""In one window. A larger one decodes on the CPU."""


class UnfitError(Exception):
    """Says why this batch must run on the CPU."""


class _Decoding(NamedTuple):
    windows: Windows
    fresh: Fresh | None
    """None for files that are in GPU memory."""


class Work:
    def __init__(
        self, chunk: Chunk, assembly: GpuAssembly, programs: Programs, device: torch.device, fuse: bool
    ) -> None:
        self._assembly, self._programs, self._device = assembly, programs, device
        self._decodings: list[_Decoding] = []
        self.gpu_decodes = self.cpu_decodes = self.host_bytes = 0
        self._chunk, table = chunk, self._plan(chunk, fuse)
        self._left_over = [self._take(table, decode) for decode in chunk.decodes]
        self._live, source_bytes, self._staged_bytes = measure(table.ctypes.data, len(table))
        if source_bytes > MAX_SOURCE_BYTES:
            raise UnfitError(f"a batch needs over {MAX_SOURCE_BYTES >> 20} MiB of its pictures' pixels")

    def stage(self) -> float:
        """Decodes what the GPU does not, and fills the block to upload. Gives the seconds spent decoding."""
        chunk, start = self._chunk, time.perf_counter()
        decodes = [
            Decode(steps[rest], [pictures[position] for position in rest.tolist()], ids[rest])
            for (steps, pictures, ids), rest in zip(chunk.decodes, self._left_over, strict=True)
            if len(rest)
        ]
        table, wanted = chunk.plan.table, cpu.wanted_windows(replace(chunk, decodes=decodes))
        patches = [item.decode() for item in wanted]
        cpu.point_at(table, wanted, patches)
        self.cpu_decodes, seconds = len(patches), time.perf_counter() - start

        coefficients, row_bytes = chunk.plan.coefficients(), self._live * ROW.itemsize
        pixels_start = row_bytes + coefficients.nbytes + 15 & -16
        self._block = staging_buffer(pixels_start + self._staged_bytes).view(torch.int32)
        memory = self._block.numpy().view(np.uint8)
        memory.data[row_bytes : row_bytes + coefficients.nbytes] = coefficients.data.cast("B")
        self._rows, codes = memory[:row_bytes].view(ROW), self._programs.codes
        steps = table.ctypes.data, len(table)
        self._launches, self._arena_bytes = link(*steps, codes, self._rows, row_bytes, pixels_start)
        if self._arena_bytes > MAX_ARENA_BYTES:
            raise UnfitError(f"a batch needs over {MAX_ARENA_BYTES >> 30} GiB between its ops")
        self.host_bytes += len(memory)
        del self._chunk  # with the pixels that it holds
        return seconds

    def launch(self, resident: Resident | None) -> None:
        """Once, on the current stream. torch reuses the working memory only for later work on that stream."""
        block = torch.empty_like(self._block, device=self._device)
        buffers = [block, torch.empty(self._arena_bytes, dtype=torch.uint8, device=self._device)]
        buffers += self._assembly.allocate(self._device)
        for windows, fresh in self._decodings:
            data: Any = fresh.files.upload(self._device) if fresh else resident and resident.data
            if fresh and resident:
                resident.keep(fresh, data)
            buffers.append(windows.decode(data))
        relocate(self._rows, np.array([HOST, *(buffer.data_ptr() for buffer in buffers)]))
        self._programs.launch(block.copy_(self._block, non_blocking=True), self._launches)

    def _plan(self, chunk: Chunk, fuse: bool) -> NDArray[Any]:
        plan, needed = chunk.plan, np.zeros(primitive_count(), np.uint8)
        table, groups = plan.table, int(plan.groups[-1]) + 1
        # The GPU reads through any strides, and has no use for tables of bytes.
        table["reads_packed"] = table["tone_curve"] = table["shortcut"] = table["copier"] = 0
        order, starts = np.empty(plan.count, np.int32), np.zeros(groups + 2, np.int32)
        schedule(table.ctypes.data, plan.count, fuse, order, starts, needed)
        if (needed > self._programs.known[: len(needed)]).any():
            raise UnfitError("an op has changed a step after adding it")
        return table

    def _take(self, table: NDArray[Any], decode: Decode) -> Positions:
        """Plans the windows that the GPU decodes, and gives the positions of the others."""
        steps, pictures, _ = decode
        if not isinstance(pictures, OpenedTogether):
            return np.arange(len(steps))
        edges = np.array([table[side][steps] for side in ("left", "top", "right", "bottom")], np.int64)
        left_over = table["place"][steps] != DEAD
        modest = (edges[2] - edges[0]) * (edges[3] - edges[1]) <= MAX_DECODED_PIXELS
        suited = left_over & modest & (table["reduction"][steps] == 1) & pictures.headers["on_gpu"]
        color: Color = "gray" if table["channels"][steps[0]] == 1 else "rgb"
        for chosen, fresh in (
            (suited & pictures.resident, None),
            (suited & ~pictures.resident, pictures.fresh),
        ):
            if count := np.count_nonzero(chosen):
                windows = Windows(pictures.headers, edges * chosen, color, self._device)
                buffer = self._assembly.next_buffer + len(self._decodings)
                table["address"][steps[chosen]] = windows.offsets[chosen] + (buffer << BUFFER_SHIFT)
                table["stride_y"][steps[chosen]] = windows.strides[chosen]
                self._decodings.append(_Decoding(windows, fresh))
                self.gpu_decodes += int(count)
        self.host_bytes += len(pictures.fresh.files.data) if pictures.fresh else 0
        return np.flatnonzero(left_over & ~suited)
