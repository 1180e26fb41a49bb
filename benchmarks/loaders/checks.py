"""Evidence that a contender does the work that it is timed for."""

import dataclasses
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageOps
from torchvision.transforms import v2

from benchmarks.loaders.data import list_pictures, replicate
from benchmarks.loaders.work import MEAN, STD, Loader, OpenLoader, Work, views_of

_PROBE_SIZE = (500, 375)
_PROBE_CLASSES = 8
_PROBE_COUNT = 400


class DifferentWorkError(Exception):
    """A contender's batches are not what the job asks for, so its time would mean nothing."""


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise DifferentWorkError(problem)


def grey_levels(images: torch.Tensor, mean: np.ndarray = MEAN, std: np.ndarray = STD) -> torch.Tensor:
    return 255 * (images * torch.from_numpy(std).view(3, 1, 1) + torch.from_numpy(mean).view(3, 1, 1))


def check_epoch(
    loader: Loader,
    work: Work,
    sides: Sequence[int],
    shuffled: bool,
    repeats: int = 1,
    labelled: bool = True,
    normalised: bool = True,
) -> None:
    """One epoch has the right shapes, type and layout, and each file's label once, in the job's order.

    The jobs that repeat samples also mix them, so their labels are weights for the classes.
    """
    labels = []
    for batch in loader:
        shapes = [tuple(images.shape) for images in views_of(batch)]
        wanted = [(work.batch_size, *((3, side, side) if normalised else (side, side, 3))) for side in sides]
        require(shapes == wanted, f"a batch has shapes {shapes}")
        for images in views_of(batch):
            require(
                images.dtype == (torch.float32 if normalised else torch.uint8), f"a batch is {images.dtype}"
            )
            require(images.is_contiguous(), f"a batch is not {'NCHW' if normalised else 'NHWC'} in memory")
        if labelled:
            labels += (batch[-1].flatten() if repeats == 1 else batch[-1]).tolist()
        else:
            labels += [None] * len(batch[-1])
    expected = [label for _, label in list_pictures(work.folder)]
    require(len(labels) == len(expected), f"an epoch has {len(labels)} samples, not {len(expected)}")
    if not labelled:
        return
    if repeats > 1:
        weights = np.array(labels)
        require(
            weights.shape[1:] == (work.classes,) and np.allclose(weights.sum(1), 1), "labels are not soft"
        )
        return
    require(sorted(labels) == expected, "the labels are not those of the files")
    if len(set(expected)) > 1:
        require((labels != expected) == shuffled, f"the epoch is {'not ' if shuffled else ''}shuffled")


def check_centre_crops(open_loader: OpenLoader, work: Work) -> str:
    """Compare the first batch with Pillow's. Filters differ, so means of 16×16 blocks decide."""
    images = grey_levels(next(iter(open_loader(work)))[0])
    transform = v2.Compose([v2.Resize(256), v2.CenterCrop(224), v2.PILToTensor()])
    paths = [path for path, _ in list_pictures(work.folder)[: len(images)]]
    pictures = (ImageOps.exif_transpose(Image.open(path)).convert("RGB") for path in paths)
    errors = images - torch.stack([transform(picture) for picture in pictures])
    coarse = torch.nn.functional.avg_pool2d(errors, 16).abs().mean()
    require(coarse < 3, f"blocks of pixels are {coarse:.1f} grey levels from Pillow's")
    return f"{errors.abs().mean():.2f} levels from Pillow"


def check_random_crops(open_loader: OpenLoader, work: Work) -> str:
    """Run the job on pictures whose red is x, green is y and blue is the label, and read the crops back."""
    probe = dataclasses.replace(work, folder=write_probe(Path(tempfile.mkdtemp(dir=work.scratch))))
    batches = [
        (grey_levels(images[:, :, 28::168, 28::168]), labels.clone()) for images, labels in open_loader(probe)
    ]
    points, labels = (torch.cat(column) for column in zip(*batches, strict=True))
    red, green, blue = points.unbind(1)
    span = 255 * 168 / 224
    widths, heights = (red[:, 0, 1] - red[:, 0, 0]) / span, (green[:, 1, 0] - green[:, 0, 0]) / span
    areas, flipped = widths.abs() * heights, (widths < 0).float().mean()

    require(
        bool(((blue[:, 0, 0] / 32).floor() == labels.flatten()).all()), "labels do not follow their pictures"
    )
    # torchvision's crops of a 4:3 picture cover 43% of it on average, with a standard deviation of 22%.
    require(abs(areas.mean() - 0.43) < 0.06, f"crops cover {areas.mean():.0%} of the picture, not 43%")
    require(abs(areas.std() - 0.22) < 0.06, f"the crops' areas vary by {areas.std():.0%}, not 22%")
    require(abs(flipped - 0.5) < 0.12, f"{flipped:.0%} of the crops are flipped, not half")
    return f"area {areas.mean():.0%}, {flipped:.0%} flipped"


def write_probe(scratch: Path) -> Path:
    red, green = np.meshgrid(*(np.linspace(0, 255, side).round() for side in _PROBE_SIZE))
    pictures = [(scratch / f"{label}.jpg", label) for label in range(_PROBE_CLASSES)]
    for path, label in pictures:
        pixels = np.dstack([red, green, np.full_like(red, 32 * label + 16)])
        Image.fromarray(pixels.astype(np.uint8)).save(path, quality=95)
    return replicate(pictures, _PROBE_COUNT, scratch / "pictures")
