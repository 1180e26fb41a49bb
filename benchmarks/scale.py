"""Start-up and memory with millions of listed samples, and throughput when every read is slow.

python -m benchmarks.scale [FOLDER]
"""

import argparse
import multiprocessing
import statistics
import tempfile
import time
from pathlib import Path

import psutil

import rocal_py as rp
from rocal_py import fn
from rocal_py.fetch.file_reader import FileReader
from rocal_py.sources.files import FileSource

LATENCY = 0.005


@rp.pipeline_def(batch_size=50, num_threads=2, seed=0, cache="index")
def listed(folder, file_list):
    files, labels = fn.readers.file(folder, file_list, random_shuffle=True)
    images = fn.random_resized_crop(fn.decoders.image(files, downscale=True), size=224)
    return fn.crop_mirror_normalize(images, mirror=None, stats="imagenet"), labels


def write_list(folder: Path, path: Path, count: int) -> float:
    """Names the folder's files over and over. Gives the mean length of a name."""
    source = FileSource(folder)
    names = [source.key(sample) for sample in range(len(source))]
    with path.open("w") as file:
        file.writelines(f"{names[line % len(names)]} {line % 1000}\n" for line in range(count))
    return statistics.mean(map(len, names))


def start(folder: Path, count: int) -> str:
    """In a process of its own, with the kernels loaded."""
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small.txt"), Path(scratch, "large.txt")
        write_list(folder, small, 500)
        name_bytes = write_list(folder, large, count)
        warm = listed(folder, small)
        sum(1 for _ in warm.batches())
        memory, begun = psutil.Process().memory_info().rss, time.perf_counter()
        batches = listed(folder, large).batches()
        next(batches)
        seconds, grown = time.perf_counter() - begun, psutil.Process().memory_info().rss - memory
    beyond = grown / count - name_bytes
    return (
        f"{count:>12,} samples: first batch in {seconds:.2f} s, {beyond:.0f} bytes a sample beyond its path"
    )


def slow_reads(folder: Path) -> str:
    with tempfile.TemporaryDirectory() as scratch:
        write_list(folder, names := Path(scratch, "list.txt"), 10_000)
        fast, slow = listed(folder, names).build(), listed(folder, names).build()
    read = slow.source.read

    def delayed(sample: int) -> bytes:
        time.sleep(LATENCY)
        return read(sample)

    slow.source.read, slow.source.local_files = delayed, lambda: None
    slow.session.maker.backend.fetcher.reader = FileReader(slow.source)
    rates: dict[rp.Pipeline, list[float]] = {fast: [], slow: []}
    for _ in range(4):
        for pipe, taken in rates.items():
            begun = time.perf_counter()
            taken.append(sum(len(batch[0]) for batch in pipe.loader()) / (time.perf_counter() - begun))
    usual, slowed = (statistics.median(taken[1:]) for taken in rates.values())
    return f"with {LATENCY * 1000:g} ms more for every read: {slowed / usual:.0%} of {usual:,.0f} images/s"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?")
    folder = parser.parse_args().folder or rp.sample_data()
    for count in (1_300_000, 13_000_000):
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply(start, (folder, count)))
    print(slow_reads(folder))


if __name__ == "__main__":
    main()
