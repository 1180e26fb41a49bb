"""Stages a lowered batch for the GPU. A worker thread does that, so launching takes only a few calls."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from rocal_py.codecs.jpeg.gpu.decoder import GpuDecode
from rocal_py.codecs.record import SIZE_FIELDS
from rocal_py.engine.backend import UnsupportedBatchError
from rocal_py.engine.clips import PendingClips
from rocal_py.engine.decoding import decode_pending, pending_steps
from rocal_py.engine.gpu.file_cache import GpuFileCache
from rocal_py.fetch.fetcher import Fetcher
from rocal_py.fetch.image_batch import ImageBatch
from rocal_py.kernels.gpu.launcher import staging_buffer
from rocal_py.kernels.gpu.linking import BUFFER_SHIFT, HOST, ROW, block_sizes, link, relocate
from rocal_py.kernels.gpu.programs import Programs
from rocal_py.lowering.chunk import Chunk, Decode
from rocal_py.plan.step import DEAD, NONE

MAX_SOURCE_BYTES = 2**30
"""In the windows of one batch."""
MAX_ARENA_BYTES = 2**32
"""In the images between passes."""
MAX_DECODED_PIXELS = 2**24
"""In one window. A larger one decodes on the CPU."""

_DECODING_BYTES = 2.5  # for each byte of a window


class _Decoding(NamedTuple):
    """Windows for the GPU to decode."""

    decode: GpuDecode
    images: ImageBatch | None
    """Has the files to upload. None means that they are in the GPU's file cache."""


class StagedBatch:
    """The GPU's work for one batch. Make it, call `decode_on_cpu` and `stage`, and later `launch` it.

    Making it schedules the plan, and divides the decoding between the GPU and the CPU.

    Args:
        chunk: The whole batch, lowered.
        programs: The kernels for its primitives.
        device: The GPU.
        first_buffer: The first buffer number that no output has.

    Raises:
        UnsupportedBatchError: The batch needs too much GPU memory.
    """

    def __init__(self, chunk: Chunk, programs: Programs, device: torch.device, first_buffer: int) -> None:
        self.gpu_decodes = 0
        self.cpu_decodes = 0
        self._uploads: list[int] = []
        """The size of each."""
        self._programs = programs
        self._device = device
        self._first_buffer = first_buffer
        self._decodings: list[_Decoding] = []
        self._chunk = chunk
        self._plan = chunk.plan
        self._plan.schedule(packs_inputs=False)
        table = self._plan.table
        self._left_to_cpu = [self._give_to_gpu(table, decode) for decode in chunk.decodes]
        self._live_steps, self.source_bytes, self._host_pixel_bytes = block_sizes(
            table.ctypes.data, len(table)
        )
        if self.source_bytes > MAX_SOURCE_BYTES:
            raise UnsupportedBatchError(
                f"a batch needs over {MAX_SOURCE_BYTES >> 20} MiB of its images' pixels"
            )

    @property
    def host_bytes(self) -> int:
        """The pinned memory that it holds from `stage` until it is launched."""
        return sum(self._uploads)

    @property
    def largest_upload(self) -> int:
        """The bytes in the largest block of that."""
        return max(self._uploads)

    @property
    def device_bytes(self) -> float:
        """About what it will take on the GPU, beside its outputs."""
        return self.host_bytes + _DECODING_BYTES * self.source_bytes + self._arena_bytes

    def decode_on_cpu(self, fetcher: Fetcher) -> None:
        """Decodes the windows that the GPU does not."""
        decodes = [
            through_cache(decode, fetcher) for decode in self._left_to_cpu if (decode.steps != NONE).any()
        ]
        table = self._plan.table
        pixels = [*decode_pending(table, pending_steps(table, decodes))]
        self._pixels = decodes, pixels  # kept until they are staged
        self.cpu_decodes = sum(int(np.count_nonzero(decode.steps != NONE)) for decode in decodes)
        if self._chunk.video_decodes:
            clips = PendingClips(self._chunk, fetcher)
            pixels += clips.load(0, int(self._plan.groups[-1]) + 1)
            self.cpu_decodes += len(clips)

    def stage(self) -> None:
        """Fills the block to upload: the GPU's rows, then the params, then the pixels that are on the host.

        Raises:
            UnsupportedBatchError: The batch needs too much GPU memory.
        """
        table, params = self._plan.table, self._plan.params()
        row_bytes = self._live_steps * ROW.itemsize
        pixels_start = row_bytes + params.nbytes + 15 & -16
        self._block = staging_buffer(pixels_start + self._host_pixel_bytes).view(torch.int32)
        memory = self._block.numpy().view(np.uint8)
        memory.data[row_bytes : row_bytes + params.nbytes] = params.data.cast("B")
        self._rows = memory[:row_bytes].view(ROW)
        self._launches, self._arena_bytes = link(
            table.ctypes.data, len(table), self._programs.codes, self._rows, row_bytes, pixels_start
        )
        if self._arena_bytes > MAX_ARENA_BYTES:
            raise UnsupportedBatchError(f"a batch needs over {MAX_ARENA_BYTES >> 30} GiB between its ops")
        self._programs.prepare(self._launches, self._device)
        self._uploads.append(len(memory))
        del (
            self._chunk,
            self._plan,
            self._left_to_cpu,
            self._pixels,
        )  # the block has all that it needs of them

    def launch(self, outputs: list[torch.Tensor], file_cache: GpuFileCache | None) -> None:
        """Starts the work, once, on the current stream. torch reuses its memory only for later work there."""
        block = torch.empty_like(self._block, device=self._device)
        buffers = [block, torch.empty(self._arena_bytes, dtype=torch.uint8, device=self._device), *outputs]
        for decode, images in self._decodings:
            data: Any = file_cache and file_cache.data
            if images and images.files:
                data = images.files.buffer.to(self._device, non_blocking=True)
                if file_cache:
                    file_cache.keep(images, data)
            buffers.append(decode.decode(data))
        relocate(self._rows, np.array([HOST, *(buffer.data_ptr() for buffer in buffers)]))
        self._programs.launch(block.copy_(self._block, non_blocking=True), self._launches)

    def _give_to_gpu(self, table: NDArray[Any], decode: Decode) -> Decode:
        """Plans the windows that the GPU can decode, and returns the rest."""
        steps, images, color = decode
        edges = np.array([table[side][steps] for side in ("left", "top", "right", "bottom")], np.int64)
        live = table["place"][steps] != DEAD
        small_enough = (edges[2] - edges[0]) * (edges[3] - edges[1]) <= MAX_DECODED_PIXELS
        suited = live & small_enough & images.records["on_gpu"]
        for chosen, to_upload in (suited & images.held, None), (suited & ~images.held, images):
            if chosen.any():
                windows = GpuDecode(
                    images.records,
                    edges * chosen,
                    color,
                    self._device,
                    downscales=np.where(chosen, table["downscale"][steps], 1),
                )
                buffer = self._first_buffer + len(self._decodings)
                table["address"][steps[chosen]] = windows.offsets[chosen] + (buffer << BUFFER_SHIFT)
                table["stride_y"][steps[chosen]] = windows.strides[chosen]
                self._decodings.append(_Decoding(windows, to_upload))
        images.count_decodes(positions := np.flatnonzero(suited))
        self.gpu_decodes += len(positions)
        self._uploads.append(len(images.files.data) if images.files else 0)
        return decode._replace(steps=np.where(live & ~suited, steps, NONE))


def through_cache(decode: Decode, fetcher: Fetcher) -> Decode:
    """Fetches images again as the CPU would, if its cache may have them or only the GPU has their files."""
    positions = np.flatnonzero(decode.steps != NONE)
    if not (fetcher.caches.decoded or decode.images.held[positions].any()):
        return decode
    images = fetcher.fetch(decode.images.ids[positions], decode.color)
    decode.images.check_unchanged(positions, images.records[SIZE_FIELDS])
    return Decode(decode.steps[positions], images, decode.color)
