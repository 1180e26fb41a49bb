"""Evidence that a contender does the work that it is timed for."""

import dataclasses
import tempfile
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torchvision.transforms import v2

from benchmarks.loaders.data import list_pictures, replicate
from benchmarks.loaders.work import MEAN, STD, Loader, OpenLoader, Work

_PROBE_SIZE = (500, 375)
_PROBE_CLASSES = 8
_PROBE_COUNT = 400


class DifferentWorkError(Exception):
    """A contender's batches are not what the job asks for, so its time would mean nothing."""


def _require(condition: bool, problem: str) -> None:
    if not condition:
        raise DifferentWorkError(problem)


def _grey_levels(images: torch.Tensor) -> torch.Tensor:
    return 255 * (images * torch.from_numpy(STD).view(3, 1, 1) + torch.from_numpy(MEAN).view(3, 1, 1))


def check_epoch(loader: Loader, work: Work, shape: tuple[int, ...], shuffled: bool) -> None:
    """One epoch has the right shape, type and layout, and each file's label once, in the job's order."""
    labels = []
    for images, *_, batch_labels in loader:
        _require(images.shape == (work.batch_size, *shape), f"a batch has shape {tuple(images.shape)}")
        _require(images.dtype == torch.float32, f"a batch is {images.dtype}")
        _require(images.is_contiguous(), "a batch is not NCHW in memory")
        labels += batch_labels.flatten().tolist()
    expected = [label for _, label in list_pictures(work.folder)]
    _require(len(labels) == len(expected), f"an epoch has {len(labels)} samples, not {len(expected)}")
    _require(sorted(labels) == expected, "the labels are not those of the files")
    if len(set(expected)) > 1:
        _require((labels != expected) == shuffled, f"the epoch is {'not ' if shuffled else ''}shuffled")


def check_centre_crops(open_loader: OpenLoader, work: Work) -> str:
    """Compare the first batch with Pillow's. Filters differ, so means of 16×16 blocks decide."""
    images = _grey_levels(next(iter(open_loader(work)))[0])
    transform = v2.Compose([v2.Resize(256), v2.CenterCrop(224), v2.PILToTensor()])
    paths = [path for path, _ in list_pictures(work.folder)[: len(images)]]
    pictures = (ImageOps.exif_transpose(Image.open(path)).convert("RGB") for path in paths)
    errors = images - torch.stack([transform(picture) for picture in pictures])
    coarse = torch.nn.functional.avg_pool2d(errors, 16).abs().mean()
    _require(coarse < 3, f"blocks of pixels are {coarse:.1f} grey levels from Pillow's")
    return f"{errors.abs().mean():.2f} levels from Pillow"


def check_random_crops(open_loader: OpenLoader, work: Work) -> str:
    """Run the job on pictures whose red is x, green is y and blue is the label, and read the crops back."""
    probe = dataclasses.replace(work, folder=_write_probe(Path(tempfile.mkdtemp(dir=work.scratch))))
    batches = [
        (_grey_levels(images[:, :, 28::168, 28::168]), labels.clone())
        for images, labels in open_loader(probe)
    ]
    points, labels = (torch.cat(column) for column in zip(*batches, strict=True))
    red, green, blue = points.unbind(1)
    span = 255 * 168 / 224
    widths, heights = (red[:, 0, 1] - red[:, 0, 0]) / span, (green[:, 1, 0] - green[:, 0, 0]) / span
    areas, flipped = widths.abs() * heights, (widths < 0).float().mean()

    _require(
        bool(((blue[:, 0, 0] / 32).floor() == labels.flatten()).all()), "labels do not follow their pictures"
    )
    # torchvision's crops of a 4:3 picture cover 43% of it on average, with a standard deviation of 22%.
    _require(abs(areas.mean() - 0.43) < 0.06, f"crops cover {areas.mean():.0%} of the picture, not 43%")
    _require(abs(areas.std() - 0.22) < 0.06, f"the crops' areas vary by {areas.std():.0%}, not 22%")
    _require(abs(flipped - 0.5) < 0.12, f"{flipped:.0%} of the crops are flipped, not half")
    return f"area {areas.mean():.0%}, {flipped:.0%} flipped"


def _write_probe(scratch: Path) -> Path:
    red, green = np.meshgrid(*(np.linspace(0, 255, side).round() for side in _PROBE_SIZE))
    pictures = [(scratch / f"{label}.jpg", label) for label in range(_PROBE_CLASSES)]
    for path, label in pictures:
        pixels = np.dstack([red, green, np.full_like(red, 32 * label + 16)])
        Image.fromarray(pixels.astype(np.uint8)).save(path, quality=95)
    return replicate(pictures, _PROBE_COUNT, scratch / "pictures")
