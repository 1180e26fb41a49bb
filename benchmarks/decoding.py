"""Times the codecs alone, on one thread, in the windows of a random resized crop.

python -m benchmarks.decoding FOLDER_OF_JPEGS
"""

import io
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import simplejpeg
import torch
import typer
from PIL import Image
from rich.console import Console
from rich.table import Table
from torchvision.io import decode_image
from torchvision.transforms import RandomResizedCrop

from rocal_py.codecs import Window, open_image
from rocal_py.fetch.fetcher import Fetcher
from rocal_py.sources.memory import BytesSource

ROUNDS = 5
OUTPUT = 224
FIRST = np.zeros(1, np.int64)


class Case(NamedTuple):
    data: bytes
    window: Window
    downscale: int
    fetcher: Fetcher
    """Of this file alone, with its index in the cache."""
    index_bytes: int


class CacheableBytes(BytesSource):
    def stamp(self, sample: int) -> bytes:
        return bytes(16)


def build_index(fetcher: Fetcher) -> int:
    """Gives the size of the file's index."""
    images = fetcher.fetch(FIRST, "rgb")
    images.build_indexes()
    return 8 * int(images.records["points"][0])


Ways = dict[str, Callable[[Case], object]]

OURS: Ways = {
    "window, no index": lambda c: open_image(c.data).decode(c.window, "rgb", c.downscale),
    "window, index": lambda c: c.fetcher.fetch(FIRST, "rgb").decode(0, c.window, c.downscale, "rgb"),
    "whole, no index": lambda c: open_image(c.data).decode(None, "rgb"),
    "build the index": lambda c: build_index(Fetcher(c.fetcher.reader.source)),
}
REDUCED = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}


def by_opencv(data: bytes, downscale: int = 1) -> object:
    return cv2.imdecode(np.frombuffer(data, np.uint8), REDUCED[downscale])


def case_of(data: bytes, downscale: bool = False) -> Case:
    image = open_image(data)
    shape = torch.empty(1, image.height, image.width, device="meta")
    y, x, height, width = RandomResizedCrop.get_params(shape, [0.08, 1], [3 / 4, 4 / 3])
    r = max(r for r in REDUCED if r == 1 or (downscale and min(width, height) >= 2 * OUTPUT * r))
    window = (x // r, y // r, math.ceil((x + width) / r), math.ceil((y + height) / r))
    fetcher = Fetcher(CacheableBytes([data]), "index")
    return Case(data, window, r, fetcher, build_index(fetcher))


def saved(image: Image.Image, kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def mosaic(photos: list[Image.Image]) -> Image.Image:
    """Twelve megapixels with the detail of real photographs."""
    canvas = Image.new("RGB", (4000, 3000))
    for tile in range(64):
        canvas.paste(photos[tile % len(photos)].resize((500, 375)), (tile % 8 * 500, tile // 8 * 375))
    return canvas


def report(title: str, cases: list[Case], ways: Ways) -> None:
    """Each file's best time of alternating rounds, averaged. The first way is the yardstick."""
    seconds = np.empty((ROUNDS, len(ways), len(cases)))
    for turn in range(ROUNDS):
        for row, way in enumerate(ways.values()):
            for column, case in enumerate(cases):
                start = time.perf_counter()
                way(case)
                seconds[turn, row, column] = time.perf_counter() - start
    means = seconds.min(axis=0).mean(axis=1)
    table = Table(title, "µs per image", "ratio")
    for name, mean in zip(ways, means, strict=True):
        table.add_row(name, f"{mean * 1e6:,.0f}", f"{mean / means[0]:.2f}")
    Console().print(table)


def main(folder: Path) -> None:
    torch.manual_seed(0)
    cv2.setNumThreads(0)
    paths = sorted(path for path in folder.rglob("*") if path.suffix.lower() in (".jpg", ".jpeg"))[:200]
    cases = [case_of(path.read_bytes()) for path in paths]
    whole: Ways = {"whole, libjpeg-turbo": lambda c: simplejpeg.decode_jpeg(c.data)}
    report("JPEG", cases, whole | OURS)
    indexed = [case for case in cases if case.index_bytes]
    share = sum(case.index_bytes for case in indexed) / sum(len(case.data) for case in indexed)
    print(f"index: {share:.1%} of the JPEG bytes")

    photos = [Image.open(path).convert("RGB") for path in paths[:64]]
    large = saved(mosaic(photos), "JPEG", quality=90)
    opencv: Ways = {
        "whole, OpenCV": lambda c: by_opencv(c.data),
        "whole, OpenCV, same downscale": lambda c: by_opencv(c.data, c.downscale),
    }
    report("12-megapixel JPEG, downscaled", [case_of(large, True) for _ in range(12)], whole | opencv | OURS)

    png: Ways = {
        "OpenCV": lambda c: by_opencv(c.data),
        "Pillow": lambda c: Image.open(io.BytesIO(c.data)).load(),
        "torchvision": lambda c: decode_image(torch.frombuffer(bytearray(c.data), dtype=torch.uint8)),
        "rocal_py": lambda c: open_image(c.data).decode(None, "rgb"),
        "rocal_py, window": OURS["window, no index"],
    }
    report("PNG", [case_of(saved(photo, "PNG")) for photo in photos[:20]], png)


if __name__ == "__main__":
    typer.run(main)
