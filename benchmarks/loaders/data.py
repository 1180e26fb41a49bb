"""The files that every contender reads: a working copy made from the user's folder, or a variant of it."""

import functools
import io
import itertools
import random
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

Labelled = list[tuple[Path, int]]

_WRITERS = 3  # More would wait for the GIL.


def list_pictures(folder: Path) -> Labelled:
    """The JPEGs and PNGs under a folder, in order. A label numbers the top-level folder that a file is in."""
    paths = [path for path in folder.rglob("*") if path.suffix.lower() in {".jpg", ".jpeg", ".png"}]
    paths.sort(key=lambda path: path.parts)
    depth = len(folder.parts)
    classes = itertools.groupby(paths, key=lambda path: path.parts[depth:-1][:1])
    return [(path, label) for label, (_, members) in enumerate(classes) for path in members]


def read_arrays(folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """The pixels and labels of a folder of pictures of one size. Copies are decoded once."""
    decode = functools.cache(lambda data: np.asarray(Image.open(io.BytesIO(data))))
    paths, labels = zip(*list_pictures(folder), strict=True)
    return np.stack([decode(path.read_bytes()) for path in paths]), np.array(labels)


def replicate(pictures: Labelled, count: int, folder: Path) -> Path:
    """Fill class folders with exactly `count` files. No two are the same, by path or by content."""
    copies = [*enumerate(itertools.islice(itertools.cycle(pictures), count))]
    for label in {label for _, label in pictures[:count]}:
        (folder / f"{label:06}").mkdir(parents=True, exist_ok=True)

    def write(first: int) -> None:
        for number, (path, label) in copies[first::_WRITERS]:
            copy = folder / f"{label:06}" / f"{number:06}{path.suffix.lower()}"
            copy.write_bytes(_made_unique(path.read_bytes()))

    with ThreadPoolExecutor(_WRITERS) as threads:
        list(threads.map(write, range(_WRITERS)))
    return folder


def _made_unique(data: bytes) -> bytes:
    """Seek indexes are found by a JPEG's content, so each copy gets a comment after its first segment."""
    if not data.startswith(b"\xff\xd8"):
        return data
    position = 4 + int.from_bytes(data[4:6])
    comment = uuid.uuid4().hex.encode()
    return data[:position] + b"\xff\xfe" + (2 + len(comment)).to_bytes(2) + comment + data[position:]


def _unchanged(pictures: Labelled, scratch: Path) -> Labelled:
    return pictures


def _as_png(pictures: Labelled, scratch: Path) -> Labelled:
    converted = []
    for number, (path, label) in enumerate(pictures[:100]):
        converted.append((scratch / f"{number}.png", label))
        Image.open(path).convert("RGB").save(converted[-1][0], icc_profile=None)
    return converted


def _as_thumbnails(pictures: Labelled, scratch: Path) -> Labelled:
    thumbnails = []
    for number, (path, label) in enumerate(pictures[:200]):
        thumbnails.append((scratch / f"{number}.png", label))
        Image.open(path).convert("RGB").resize((32, 32)).save(thumbnails[-1][0], icc_profile=None)
    return thumbnails


def _as_12_megapixels(pictures: Labelled, scratch: Path) -> Labelled:
    """Mosaics of the photos at their own scale: an enlarged one would be smooth and quick to decode."""
    photos = (Image.open(path).convert("RGB") for path, _ in itertools.cycle(pictures))
    mosaics = [(scratch / f"{label}.jpg", label) for label in range(10)]
    for path, _ in mosaics:
        mosaic = Image.new("RGB", (4000, 3000))
        for top in range(0, mosaic.height, 300):
            left = 0
            while left < mosaic.width:
                photo = next(photos)
                mosaic.paste(photo, (left, top))
                left += photo.width
        mosaic.save(path, quality=90, subsampling="4:2:0")
    return mosaics


@dataclass(frozen=True)
class Variant:
    convert: Callable[[Labelled, Path], Labelled]
    batches_per_thread: int  # In an epoch. With few, its restarts weigh more than they do in training.
    batch_size: int | None = None  # In place of the job's, where that would make a run last minutes.
    uncached: bool = False  # Leave out the contenders that cache or rewrite the files.

    def make(self, source: Path, count: int, scratch: Path) -> Path:
        pictures = list_pictures(source)
        chosen = random.Random(0).sample(pictures, min(count, len(pictures)))
        return replicate(self.convert(chosen, scratch), count, scratch / "pictures")


VARIANTS = {
    "photos": Variant(_unchanged, batches_per_thread=10),
    "12mp": Variant(_as_12_megapixels, batches_per_thread=6, batch_size=8, uncached=True),
    "png": Variant(_as_png, batches_per_thread=6, uncached=True),
}
THUMBNAILS = Variant(_as_thumbnails, batches_per_thread=49)  # On 2 threads, as many as CIFAR-10 has.
