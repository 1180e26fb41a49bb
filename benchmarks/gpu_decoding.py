"""Times JPEG decoding alone on the GPU, in the windows of a random resized crop, beside nvJPEG.

python -m benchmarks.gpu_decoding FOLDER_OF_JPEGS
python -m benchmarks.gpu_decoding FOLDER_OF_JPEGS --kernels  # only each kernel's time, in a few seconds

Give it thousands of files, so that they do not fit the processor's cache. The peers start from bytes in
memory, each in a process of its own, where a fault spoils no other row. Files that need the CPU are
counted, and left out for all.
"""

import collections
import functools
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import typer
from rich.console import Console
from rich.table import Table
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity, profile
from torchvision.io import ImageReadMode, decode_jpeg
from torchvision.transforms import RandomResizedCrop

from rocal_py.codecs.jpeg.gpu.decoder import GpuDecode
from rocal_py.codecs.jpeg.gpu.indexer import index_on_gpu
from rocal_py.fetch.fetcher import Fetcher
from rocal_py.fetch.image_batch import ImageBatch
from rocal_py.kernels.gpu.launcher import staging_buffer
from rocal_py.sources.files import ListedSource
from rocal_py.sources.listing import Listing

GPU = torch.device("cuda")
BATCH = 256
SECONDS = 0.3
MOST_FILES = 8192
CORES = len(os.sched_getaffinity(0))

Epoch = Callable[[], object]


class Work(NamedTuple):
    paths: list[Path]
    batches: list[np.ndarray]
    windows: np.ndarray


def fetch(fetcher: Fetcher, samples: np.ndarray) -> ImageBatch:
    return fetcher.fetch_for_gpu(samples, "rgb", staging_buffer, None)


def work_of(folder: Path, most_files: int = MOST_FILES) -> tuple[Work, Fetcher]:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))[
        :most_files
    ]
    samples = np.arange(len(paths))
    names = [str(path.relative_to(folder)) for path in paths]
    fetcher = Fetcher(ListedSource(str(folder), Listing.unlabelled(names)), "index")
    records = fetch(fetcher, samples).records
    taken = np.random.default_rng(0).permutation(np.flatnonzero(records["on_gpu"]))
    print(f"{len(taken)} of {len(paths)} files decode on the {torch.cuda.get_device_name()}; {CORES} cores")
    windows = np.zeros((4, len(paths)), np.int64)
    for sample in taken:
        shape = torch.empty(1, records["height"][sample], records["width"][sample], device="meta")
        y, x, height, width = RandomResizedCrop.get_params(shape, [0.08, 1], [3 / 4, 4 / 3])
        windows[:, sample] = x, y, x + width, y + height
    return Work(paths, np.split(taken, range(BATCH, len(taken), BATCH)), windows), fetcher


def from_files(work: Work, fetcher: Fetcher, threads: int) -> Epoch:
    pool = ThreadPoolExecutor(threads, initializer=lambda: torch.cuda.set_stream(torch.cuda.Stream()))

    def decode(samples: np.ndarray) -> None:
        images = fetch(fetcher, samples)
        records = images.records
        GpuDecode(records, work.windows[:, samples], "rgb", GPU).decode(
            images.files.buffer.to(GPU, non_blocking=True)
        )

    return lambda: list(pool.map(decode, work.batches))


def from_gpu_memory(work: Work, fetcher: Fetcher, whole: bool = False) -> Epoch:
    resident = []
    for samples in work.batches:
        images = fetch(fetcher, samples)
        records = images.records
        everything = (0 * samples, 0 * samples, records["width"], records["height"])
        resident.append(
            (
                images.files.buffer.to(GPU, non_blocking=True),
                records,
                everything if whole else work.windows[:, samples],
            )
        )
    return lambda: [
        len(GpuDecode(records, edges, "rgb", GPU).decode(data)) for data, records, edges in resident
    ]


def by_torchvision(work: Work) -> Epoch:
    batches = [[torch.from_numpy(np.fromfile(work.paths[at], np.uint8)) for at in b] for b in work.batches]
    return lambda: [len(decode_jpeg(batch, ImageReadMode.RGB, "cuda")) for batch in batches]


def by_nvimgcodec(work: Work, hardware_share: float, whole: bool = False) -> Epoch:
    from nvidia import nvimgcodec as codec

    kinds = (codec.BackendKind.GPU_ONLY, codec.BackendKind.HYBRID_CPU_GPU, codec.BackendKind.CPU_ONLY)
    backends = [codec.Backend(kind) for kind in kinds]
    if hardware_share:
        backends.insert(0, codec.Backend(codec.BackendKind.HW_GPU_ONLY, hardware_share))
    # Plain chroma upsampling is less work than ours, and is how DALI runs it.
    decoder = codec.Decoder(max_num_cpu_threads=CORES, backends=backends, options=":fancy_upsampling=0")
    params = codec.DecodeParams(apply_exif_orientation=False)
    streams = [codec.CodeStream(path.read_bytes()) for path in work.paths]

    def cropped(sample: int) -> object:
        left, top, right, bottom = work.windows[:, sample].tolist()
        return streams[sample].get_sub_code_stream(region=codec.Region(top, left, bottom, right))

    batches = [[streams[at] if whole else cropped(at) for at in batch] for batch in work.batches]

    def epoch() -> object:
        for batch in batches:
            images = decoder.decode(batch, params=params)
            torch.cuda.synchronize()  # before their memory is freed
            if any(image is None for image in images):
                raise RuntimeError("nvImageCodec could not decode a file")
        return streams  # the cropped streams borrow their bytes

    return epoch


def epochs_per_second(epoch: Epoch) -> float:
    start, count = time.perf_counter(), 0
    while time.perf_counter() - start < SECONDS:
        epoch()
        torch.cuda.synchronize()
        count += 1
    return count / (time.perf_counter() - start)


PEERS = {
    "torchvision, whole pictures": by_torchvision,
    **{
        f"nvImageCodec, hardware share {share}": functools.partial(by_nvimgcodec, hardware_share=share)
        for share in (0, 0.25, 0.65)
    },
    "nvImageCodec, 0.65, whole pictures": functools.partial(by_nvimgcodec, hardware_share=0.65, whole=True),
}
_peer: Epoch
"""The one that this process runs."""


def start_peer(name: str, work: Work) -> None:
    global _peer
    _peer = PEERS[name](work)
    _peer()


def time_peer() -> float:
    return epochs_per_second(_peer)


class Peers:
    def __init__(self) -> None:
        self._processes = {
            name: ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) for name in PEERS
        }
        for process in self._processes.values():
            process.submit(int)  # they import while the files are indexed
        self.failures: dict[str, BaseException] = {}

    def start(self, work: Work) -> None:
        self._images = sum(map(len, work.batches))
        starts = {name: process.submit(start_peer, name, work) for name, process in self._processes.items()}
        self.failures |= {name: error for name, start in starts.items() if (error := start.exception())}

    def rates(self) -> dict[str, float]:
        """Each in turn."""
        rates = {}
        for name in [name for name in PEERS if name not in self.failures]:
            if error := (turn := self._processes[name].submit(time_peer)).exception():
                self.failures[name] = error
            else:
                rates[name] = self._images * turn.result()
        return rates


def time_kernels(name: str, step: Callable[[], object], repeats: int = 10) -> None:
    """Prints the wall time of a step, its thread's CPU time, and the GPU time of each kernel and copy."""
    step()
    torch.cuda.synchronize()
    wall, host = time.perf_counter(), time.thread_time()
    for _ in range(repeats):
        step()
    host = time.thread_time() - host
    torch.cuda.synchronize()
    wall = time.perf_counter() - wall
    print(f"{name}: {1e3 * wall / repeats:.2f} ms, with {1e3 * host / repeats:.2f} ms of CPU time")
    with profile(activities=[ProfilerActivity.CUDA]) as profiler:
        step()
        torch.cuda.synchronize()
    launches = collections.defaultdict(list)
    for event in sorted(profiler.events(), key=lambda event: event.time_range.start):
        if event.device_type == DeviceType.CUDA:
            launches[event.name].append(event.time_range.elapsed_us())
    for kernel, times in launches.items():
        each = " + ".join(f"{one:.0f}" for one in times) if len(times) > 1 else ""
        print(f"  {kernel:40.40} {sum(times):7.0f} µs  {each}")


def report_kernels(work: Work, fetcher: Fetcher) -> None:
    """Times the indexing of one batch, and its decoding at each downscale."""
    samples = np.resize(work.batches[0], BATCH)
    images = fetch(fetcher, samples)
    records = images.records
    unindexed = records.copy()

    def index() -> None:
        unindexed["indexed"] = False
        index_on_gpu(images.files.buffer, unindexed, GPU)

    def decode(edges: np.ndarray, downscale: int) -> None:
        GpuDecode(records, edges, "rgb", GPU, downscales=downscale).decode(data)

    time_kernels(f"indexing {BATCH} files of {records['size'].mean() / 1e3:.0f} KB", index)
    print(f"  left to the CPU: {np.count_nonzero(~unindexed['indexed'])}")
    data = images.files.buffer.to(GPU)
    for downscale in (1, 2, 4, 8):
        edges = work.windows[:, samples] // downscale
        time_kernels(f"decoding at downscale {downscale}", functools.partial(decode, edges, downscale))


def main(folder: Path, rounds: int = 5, kernels: bool = False) -> None:
    torch.manual_seed(0)
    if kernels:
        report_kernels(*work_of(folder, BATCH))
        return
    peers = Peers()
    work, fetcher = work_of(folder)
    peers.start(work)
    ours = {
        **{f"page cache, index warm, threads: {n}": from_files(work, fetcher, n) for n in (1, 2, 4, 8)},
        "first visit, threads: 4": from_files(work, Fetcher(fetcher.reader.source), 4),
        "files in GPU memory": from_gpu_memory(work, fetcher),
        "files in GPU memory, whole pictures": from_gpu_memory(work, fetcher, whole=True),
    }
    for epoch in ours.values():
        epoch()
    images = sum(map(len, work.batches))
    results = [
        {name: images * epochs_per_second(epoch) for name, epoch in ours.items()} | peers.rates()
        for _ in range(rounds)
    ]
    report(results, peers.failures)


def report(rounds: list[dict[str, float]], failures: dict[str, BaseException]) -> None:
    each = {name: [one[name] for one in rounds if name in one] for name in rounds[0]}
    rates = {name: statistics.median(values) for name, values in each.items()}
    best_peer = max((rates[name] for name in PEERS if name in rates), default=float("nan"))
    table = Table("", "images per second", "range", "× the best peer")
    for name, rate in rates.items():
        table.add_row(
            name,
            f"{rate:,.0f}",
            f"{min(each[name]):,.0f} to {max(each[name]):,.0f}",
            f"{rate / best_peer:.1f}",
        )
    Console(width=120).print(table)
    for name, error in failures.items():
        print(f"{name} failed: {error!r:.200}")


if __name__ == "__main__":
    typer.run(main)
