"""What a 256-pixel window costs through `pipe.loader()`: from a small TIFF, from a huge one, and in tifffile.

    python -m benchmarks.tiles [--side 20000] [--kinds rgb-deflate rgb-jpeg] [--folder PATH]

tifffile has the file open already, reads and decodes the tiles under the same windows, and copies each window
into a batch of the file's layout. Figures are CPU milliseconds a window, on one thread, with the files in the
page cache: the median of alternating runs.
"""

import argparse
import functools
import itertools
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile
from numpy.typing import NDArray

import rocal_py as rp
from rocal_py import fn

TILE = 256
SMALL_SIDE = 1024
BATCH = 32
WINDOWS = 256


class Kind(NamedTuple):
    """How a file is stored."""

    bands: int
    dtype: str
    compression: str | None
    planar: bool = False


KINDS = {
    "rgb-deflate": Kind(3, "uint8", "zlib"),
    "rgb-jpeg": Kind(3, "uint8", "jpeg"),
    "rgb-plain": Kind(3, "uint8", None),
    "13-band-deflate": Kind(13, "uint16", "zlib"),
    "13-band-planar-zstd": Kind(13, "uint16", "zstd", planar=True),
}


def write(path: Path, side: int, kind: Kind) -> Path:
    """Writes a square BigTIFF. A small one is encoded, and the others repeat its tiles' bytes."""
    options: dict[str, Any] = {
        "tile": (TILE, TILE),
        "compression": kind.compression,
        "planarconfig": "separate" if kind.planar else "contig",
        "photometric": "rgb" if kind.bands == 3 else "minisblack",
        "bigtiff": True,
    }
    steps = np.random.default_rng(0).integers(-3, 4, (SMALL_SIDE, SMALL_SIDE, kind.bands))
    pixels = (steps.cumsum(axis=1) + (128 if kind.dtype == "uint8" else 2000)).astype(kind.dtype)
    tifffile.imwrite(path, pixels.transpose(2, 0, 1) if kind.planar else pixels, **options)
    with tifffile.TiffFile(path) as file:
        page: Any = file.pages[0]
        encoded = [data for data, _ in file.filehandle.read_segments(page.dataoffsets, page.databytecounts)]
    count = (-(-side // TILE)) ** 2 * (kind.bands if kind.planar else 1)
    shape = (kind.bands, side, side) if kind.planar else (side, side, kind.bands)
    tiles = itertools.islice(itertools.cycle(encoded), count)
    tifffile.imwrite(path, tiles, shape=shape, dtype=kind.dtype, **options)
    return path


def pipeline(path: Path, position: str, with_windows: bool = False) -> rp.Pipeline:
    """Returns a pipeline of `WINDOWS` windows from all over the file. Those of the grid are whole tiles."""
    with tifffile.TiffFile(path) as file:
        whole_tiles = (file.series[0].keyframe.imagewidth // TILE) ** 2
        layout = "nchw" if file.series[0].axes == "SYX" else "nhwc"
    picks: dict[str, Any] = {"windows_per_file": WINDOWS}
    if position == "grid":
        picks = {"indices": np.random.default_rng(0).integers(0, whole_tiles, WINDOWS)}
    with rp.Pipeline(batch_size=BATCH, num_threads=1, executor="threads", seed=0) as pipe:
        image, _ = fn.readers.tiles(file_root=path, size=TILE, edges="drop", position=position, **picks)
        image = fn.copy(image, output_layout=layout)
        pipe.set_outputs(*[image, image.fields.window] if with_windows else [image])
    return pipe


def read_with_tifffile(file: tifffile.TiffFile, windows: NDArray[np.int64]) -> NDArray[Any]:
    """Returns a batch of windows, with the bands where the file has them."""
    page: Any = file.pages[0]
    planes, _, height, width, interleaved = page.shaped
    down, across = -(-height // TILE), -(-width // TILE)
    batch = np.empty((len(windows), planes, TILE, TILE, interleaved), page.dtype)
    for out, (left, top, right, bottom) in zip(batch, windows.tolist(), strict=True):
        rows, columns = range(top // TILE, -(-bottom // TILE)), range(left // TILE, -(-right // TILE))
        for plane, row, column in itertools.product(range(planes), rows, columns):
            number = (plane * down + row) * across + column
            file.filehandle.seek(page.dataoffsets[number])
            data = file.filehandle.read(page.databytecounts[number])
            tile = page.decode(data, number, jpegtables=page.jpegtables)[0][0]
            y, x = row * TILE - top, column * TILE - left
            part = tile[max(-y, 0) : TILE - y, max(-x, 0) : TILE - x]
            out[plane, max(y, 0) : y + TILE, max(x, 0) : x + TILE] = part
    return batch


def compare(small: Path, huge: Path, position: str, runs: int) -> list[float]:
    """Returns the cost of a window from the small file, from the huge one, and from that with tifffile."""
    with tifffile.TiffFile(huge) as file:
        batches = []
        for images, windows in pipeline(huge, position, with_windows=True).batches():
            theirs = read_with_tifffile(file, windows)
            assert np.array_equal(images, theirs.reshape(images.shape))
            batches.append(windows)
        loaders = [pipeline(path, position).loader() for path in (small, huge)]
        jobs: list[Callable[[], Any]] = [
            *(functools.partial(_first_epoch, loader) for loader in loaders),
            lambda: (read_with_tifffile(file, windows) for windows in batches),
        ]
        seconds = [[_cpu_seconds(job) for job in jobs] for _ in range(runs + 1)][1:]
    return [statistics.median(column) / WINDOWS * 1000 for column in zip(*seconds, strict=True)]


def _first_epoch(loader: Any) -> Any:
    loader.sampler.set_epoch(0)  # whose windows tifffile reads too
    return loader


def _cpu_seconds(batches: Callable[[], Any]) -> float:
    start = time.process_time()
    for _ in batches():
        pass
    return time.process_time() - start


def main() -> None:
    """Prints a Markdown table."""
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--side", type=int, default=20_000, help="of the huge file, in pixels")
    parser.add_argument("--kinds", nargs="+", choices=KINDS, default=[*KINDS])
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--folder", help="for the files, of which the largest takes about 5 GB")
    arguments = parser.parse_args()
    print(f"| File | Windows | {SMALL_SIDE:,} px | {arguments.side:,} px | tifffile | Ours over tifffile |")
    print("|---|---|--:|--:|--:|--:|")
    for name in arguments.kinds:
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            small = write(Path(folder, "small.tif"), SMALL_SIDE, KINDS[name])
            huge = write(Path(folder, "huge.tif"), arguments.side, KINDS[name])
            for position in "grid", "random":
                costs = compare(small, huge, position, arguments.runs)
                cells = [f"{value:.2f}" for value in (*costs, costs[1] / costs[2])]
                print(f"| {' | '.join([name, position, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
