"""The sample set in the forms that other readers take."""

import shutil
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from rocal_py.samples import made_once, sample_data, sample_masks


def sample_voc() -> Path:
    """A Pascal VOC folder for segmentation, with the image sets `train` and `val`."""
    return made_once("voc", _write_voc)


def sample_arrays() -> tuple[Path, Path]:
    """Two .npy files, as of CIFAR-10: the images at 32 × 32, and their labels."""
    folder = made_once("arrays", _write_arrays)
    return folder / "images.npy", folder / "labels.npy"


def _write_voc(folder: Path) -> None:
    for name, source in ("JPEGImages", sample_data()), ("SegmentationClass", sample_masks()):
        (folder / name).mkdir(parents=True)
        for path in source.glob("*/*"):
            shutil.copy(path, folder / name)
    stems = [path.stem for path in _pictures()]
    (sets := folder / "ImageSets" / "Segmentation").mkdir(parents=True)
    (sets / "val.txt").write_text("\n".join(stems[::5]))
    (sets / "train.txt").write_text("\n".join(stem for number, stem in enumerate(stems) if number % 5))


def _write_arrays(folder: Path) -> None:
    folder.mkdir()
    pictures = _pictures()
    images = np.array([ImageOps.fit(Image.open(path), (32, 32)) for path in pictures])
    _, labels = np.unique([path.parent.name for path in pictures], return_inverse=True)
    np.save(folder / "images.npy", images)
    np.save(folder / "labels.npy", labels)


def _pictures() -> list[Path]:
    return sorted(sample_data().glob("*/*.jpg"))
