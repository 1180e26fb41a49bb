"""The sample set in the layouts that other readers take: VOC, arrays, shards and pairs."""

import io
import json
import shutil
import tarfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from rocal_py.samples import cached_folder, sample_data, sample_masks


def sample_voc() -> Path:
    """Returns the sample set as a Pascal VOC segmentation folder, with the image sets `train` and `val`."""
    return cached_folder("voc", _write_voc)


def sample_arrays() -> tuple[Path, Path]:
    """Returns the paths of two .npy files like CIFAR-10's: the images at 32 × 32, and their labels."""
    folder = cached_folder("arrays", _write_arrays)
    return folder / "images.npy", folder / "labels.npy"


def sample_shards() -> Path:
    """Returns a folder of two WebDataset shards, in which a sample has a `jpg`, a `txt` and a `json`."""
    return cached_folder("shards", _write_shards)


def sample_pairs() -> tuple[Path, Path]:
    """Returns two folders for super-resolution: the images at a quarter of their size, and the originals."""
    folder = cached_folder("pairs", _write_pairs)
    return folder / "low", folder / "high"


def _write_pairs(folder: Path) -> None:
    for name in "low", "high":
        (folder / name).mkdir(parents=True)
    for path in _image_paths():
        with Image.open(path) as image:
            width, height = image.width // 4, image.height // 4
            high = image.crop((0, 0, 4 * width, 4 * height))
        high.save(folder / "high" / f"{path.stem}.jpg", quality=95)
        high.resize((width, height)).save(folder / "low" / f"{path.stem}.png", compress_level=1)


def _write_shards(folder: Path) -> None:
    folder.mkdir()
    for shard in range(2):
        with tarfile.open(folder / f"{shard:05}.tar", "w") as tar:
            for number, path in enumerate(_image_paths()[shard::2]):
                with Image.open(path) as image:
                    facts = json.dumps({"width": image.width, "height": image.height})
                caption = f"a picture from the class {path.parent.name}"
                parts = {"jpg": path.read_bytes(), "json": facts.encode(), "txt": caption.encode()}
                for extension, data in parts.items():
                    member = tarfile.TarInfo(f"{shard:05}{number:04}.{extension}")
                    member.size = len(data)
                    tar.addfile(member, io.BytesIO(data))


def _write_voc(folder: Path) -> None:
    """Copies the images and masks into a VOC folder. Every fifth image is in `val`."""
    for name, source in ("JPEGImages", sample_data()), ("SegmentationClass", sample_masks()):
        (folder / name).mkdir(parents=True)
        for path in source.glob("*/*"):
            shutil.copy(path, folder / name)
    stems = [path.stem for path in _image_paths()]
    sets = folder / "ImageSets" / "Segmentation"
    sets.mkdir(parents=True)
    (sets / "val.txt").write_text("\n".join(stems[::5]))
    (sets / "train.txt").write_text("\n".join(stem for number, stem in enumerate(stems) if number % 5))


def _write_arrays(folder: Path) -> None:
    folder.mkdir()
    paths = _image_paths()
    images = np.array([ImageOps.fit(Image.open(path), (32, 32)) for path in paths])
    _, labels = np.unique([path.parent.name for path in paths], return_inverse=True)
    np.save(folder / "images.npy", images)
    np.save(folder / "labels.npy", labels)


def _image_paths() -> list[Path]:
    return sorted(sample_data().glob("*/*.jpg"))
