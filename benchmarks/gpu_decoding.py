"""Times JPEG decoding alone on the GPU, in the windows of a random resized crop, beside nvJPEG.

python -m benchmarks.gpu_decoding FOLDER_OF_JPEGS

Give it thousands of files, so that they do not fit the processor's cache. The peers start from bytes in
memory. Files that need the CPU are counted, and left out for all.
"""

import importlib.util
import os
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import typer
from rich.console import Console
from rich.table import Table
from torchvision.io import ImageReadMode, decode_jpeg
from torchvision.transforms import RandomResizedCrop

from rocal_py.codecs.gpu import Catalog, FileReader, decode_windows

BATCH = 256
ROUNDS = 5
SECONDS = 0.3
MOST_FILES = 8192
CORES = len(os.sched_getaffinity(0))

Epoch = Callable[[], object]


class Work(NamedTuple):
    paths: list[Path]
    batches: list[np.ndarray]
    windows: np.ndarray


def work_of(folder: Path) -> Work:
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))[
        :MOST_FILES
    ]
    samples = np.arange(len(paths))
    headers, _ = Catalog(len(paths), lambda _: False).describe(samples, FileReader.of(paths).read(samples))
    taken = np.random.default_rng(0).permutation(np.flatnonzero(headers["on_gpu"]))
    print(f"{len(taken)} of {len(paths)} files decode on the {torch.cuda.get_device_name()}; {CORES} cores")
    windows = np.zeros((4, len(paths)), np.int64)
    for sample in taken:
        shape = torch.empty(1, headers["height"][sample], headers["width"][sample], device="meta")
        y, x, height, width = RandomResizedCrop.get_params(shape, [0.08, 1], [3 / 4, 4 / 3])
        windows[:, sample] = x, y, x + width, y + height
    return Work(paths, np.split(taken, range(BATCH, len(taken), BATCH)), windows)


def from_files(work: Work, threads: int, remember: bool = True) -> Epoch:
    reader, catalog = FileReader.of(work.paths), Catalog(len(work.paths), lambda _: remember)
    pool = ThreadPoolExecutor(threads, initializer=lambda: torch.cuda.set_stream(torch.cuda.Stream()))

    def decode(samples: np.ndarray) -> None:
        files = reader.read(samples)
        headers, _ = catalog.describe(samples, files)
        decode_windows(files.upload("cuda"), headers, work.windows[:, samples], "rgb")

    return lambda: list(pool.map(decode, work.batches))


def from_gpu_memory(work: Work, whole: bool = False) -> Epoch:
    reader, catalog = FileReader.of(work.paths), Catalog(len(work.paths), lambda _: False)
    resident = []
    for samples in work.batches:
        files = reader.read(samples)
        headers, _ = catalog.describe(samples, files)
        everything = (0 * samples, 0 * samples, headers["width"], headers["height"])
        resident.append((files.upload("cuda"), headers, everything if whole else work.windows[:, samples]))
    return lambda: [decode_windows(*batch, "rgb").spare for batch in resident]


def by_torchvision(work: Work) -> Epoch:
    batches = [[torch.from_numpy(np.fromfile(work.paths[at], np.uint8)) for at in b] for b in work.batches]
    return lambda: [len(decode_jpeg(batch, ImageReadMode.RGB, "cuda")) for batch in batches]


def by_nvimgcodec(work: Work, hardware_share: float) -> Epoch:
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

    batches = [[cropped(sample) for sample in batch] for batch in work.batches]

    def epoch() -> object:
        for batch in batches:
            if any(image is None for image in decoder.decode(batch, params=params)):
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


def main(folder: Path) -> None:
    torch.manual_seed(0)
    work = work_of(folder)
    peers = {"torchvision, whole pictures": by_torchvision(work)}
    if importlib.util.find_spec("nvidia.nvimgcodec"):
        peers |= {f"nvImageCodec, hardware share {s}": by_nvimgcodec(work, s) for s in (0, 0.25, 0.65)}
    ways = peers | {
        "first visit, 4 threads": from_files(work, 4, remember=False),
        **{f"page cache, index warm, threads: {n}": from_files(work, n) for n in (1, 2, 4, 8)},
        "files in GPU memory": from_gpu_memory(work),
        "files in GPU memory, whole pictures": from_gpu_memory(work, whole=True),
    }
    for epoch in ways.values():
        epoch()
    turns = [{name: epochs_per_second(epoch) for name, epoch in ways.items()} for _ in range(ROUNDS)]
    images = sum(map(len, work.batches))
    rates = {name: images * statistics.median(turn[name] for turn in turns) for name in ways}
    best_peer = max(rates[name] for name in peers)
    table = Table("", "images per second", "× the best peer")
    for name, rate in rates.items():
        table.add_row(name, f"{rate:,.0f}", f"{rate / best_peer:.1f}")
    Console().print(table)


if __name__ == "__main__":
    typer.run(main)
