"""Five pipelines of the kind that people publish: each in torch's DataLoader, and after `rp.convert`.

    python -m benchmarks.converted PHOTOS [--threads 2] [--cache none] [--clock cpu]

Both sides read the same JPEG files and give the same tensors. The first epoch is not timed, so ours has its
seek index, as in every later epoch of a run. Boxes and masks are made up for the pictures.
"""

import os

os.environ["NO_ALBUMENTATIONS_UPDATE"] = "1"  # it would ask the network for its version

import argparse
import functools
import itertools
import statistics
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import albumentations as A  # noqa: N812
import cv2
import numpy as np
import psutil
import timm.data
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset, RandomSampler, default_collate
from torchvision.transforms import v2

import rocal_py as rp
from benchmarks.loaders.annotated import boxes_in, mask_path, write_coco, write_voc
from benchmarks.loaders.data import list_pictures, replicate
from benchmarks.loaders.work import MEAN, STD, Work

BATCH_SIZE = 32
PREFETCHED = 3
"""For each thread: more batches than either side makes ahead."""


class Job(NamedTuple):
    """A transform, and the kind of data that it is for."""

    task: str
    transform: Any


def jobs() -> dict[str, Job]:
    ending = [A.Normalize(), A.ToTensorV2()]
    return {
        "torchvision, ResNet training": Job(
            "classification",
            v2.Compose(
                [
                    v2.RandomResizedCrop(176),
                    v2.RandomHorizontalFlip(),
                    v2.TrivialAugmentWide(interpolation=v2.InterpolationMode.BILINEAR),
                    v2.PILToTensor(),
                    v2.ToDtype(torch.float32, scale=True),
                    v2.Normalize(MEAN.tolist(), STD.tolist()),
                    v2.RandomErasing(p=0.1),
                ]
            ),
        ),
        "timm, DeiT training": Job(
            "classification",
            timm.data.create_transform(
                224,
                True,
                auto_augment="rand-m9-mstd0.5-inc1",
                interpolation="bicubic",
                re_prob=0.25,
                re_mode="pixel",
            ),
        ),
        "Albumentations, classification": Job(
            "classification",
            A.Compose(
                [
                    A.RandomResizedCrop((256, 256)),
                    A.Transpose(),
                    A.HorizontalFlip(),
                    A.VerticalFlip(),
                    A.Affine(scale=(0.9, 1.1), translate_percent=(-0.06, 0.06), rotate=(-45, 45)),
                    A.HueSaturationValue(),
                    A.RandomBrightnessContrast(0.1, 0.1),
                    A.CoarseDropout(),
                    *ending,
                ]
            ),
        ),
        "Albumentations, segmentation": Job(
            "segmentation",
            A.Compose(
                [
                    A.HorizontalFlip(),
                    A.Affine(scale=(0.5, 1.5), translate_percent=(-0.1, 0.1), p=1),
                    A.PadIfNeeded(320, 320),
                    A.RandomCrop(320, 320),
                    A.GaussNoise(p=0.2),
                    A.Perspective(),
                    A.OneOf([A.CLAHE(), A.RandomBrightnessContrast(), A.RandomGamma()], p=0.9),
                    A.OneOf([A.Sharpen(), A.Blur((3, 3)), A.MotionBlur((3, 3))], p=0.9),
                    A.OneOf([A.RandomBrightnessContrast(), A.HueSaturationValue()], p=0.9),
                    *ending,
                ]
            ),
        ),
        "Albumentations, detection": Job(
            "detection",
            A.Compose(
                [
                    A.RandomSizedBBoxSafeCrop(512, 512, erosion_rate=0.2),
                    A.HorizontalFlip(),
                    A.OneOf([A.HueSaturationValue(), A.RandomBrightnessContrast()], p=0.9),
                    A.ToGray(p=0.01),
                    *ending,
                ],
                A.BboxParams("pascal_voc", label_fields=["labels"], min_visibility=0.1),
            ),
        ),
    }


class Pictures(Dataset):
    """The data set of each library's tutorials: Pillow for torchvision, and OpenCV for Albumentations."""

    def __init__(self, job: Job, work: Work, voc: Path) -> None:
        self._job, self._folder, self._voc = job, work.folder, voc
        self._pictures = list_pictures(work.folder)

    def __len__(self) -> int:
        return len(self._pictures)

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        (path, label), (task, transform) = self._pictures[index], self._job
        if not isinstance(transform, A.Compose):
            return transform(Image.open(path).convert("RGB")), label
        image = cv2.imread(str(path), cv2.IMREAD_COLOR_RGB)
        if task == "classification":
            return transform(image=image)["image"], label
        if task == "segmentation":
            mask = Image.open(mask_path(self._voc, str(path.relative_to(self._folder).with_suffix(""))))
            out = transform(image=image, mask=np.asarray(mask))
            return out["image"], out["mask"].long()
        boxes = _boxes(image.shape[1::-1])
        out = transform(image=image, bboxes=boxes.copy(), labels=np.ones(len(boxes), int))
        return out["image"], torch.from_numpy(out["bboxes"]), torch.tensor(out["labels"])


_boxes = functools.cache(boxes_in)


def collate_objects(samples: list[tuple[Any, ...]]) -> tuple[Any, ...]:
    images, *objects = zip(*samples, strict=True)
    return default_collate(images), *objects


def loaders(job: Job, work: Work, voc: Path, coco: Path, cache: str) -> tuple[Iterable[Any], Iterable[Any]]:
    """The original's loader, and ours."""
    pictures = Pictures(job, work, voc)
    original = DataLoader(
        pictures,
        work.batch_size,
        sampler=RandomSampler(pictures, num_samples=10**7),  # one long epoch, so that no worker idles
        num_workers=work.threads,
        collate_fn=collate_objects if job.task == "detection" else None,
    )
    data = {
        "classification": {"data": work.folder},
        "segmentation": {"data": voc, "reader": "voc", "task": "segmentation", "image_set": "train"},
        "detection": {"data": work.folder, "reader": "coco", "annotations_file": coco},
    }[job.task]
    settings = {
        "batch_size": work.batch_size,
        "num_threads": work.threads,
        "random_shuffle": True,
        "cache": cache,
    }
    settings["prefetch_queue_depth"] = 2 * work.threads  # as the DataLoader's
    with warnings.catch_warnings(action="ignore", category=rp.ConversionWarning):
        return original, rp.convert(job.transform, allow_python=False, **data, **settings).loader()


def cpu_seconds() -> float:
    """The CPU time of this process and its workers."""
    return time.process_time() + sum(sum(one.cpu_times()[:2]) for one in psutil.Process().children(True))


def endless(loader: Iterable[Any]) -> Iterator[Any]:
    while True:
        yield from loader


def take(batches: Iterator[Any], count: int) -> int:
    """Takes so many batches, and returns their number of images."""
    return sum(len(batch[0]) for batch in itertools.islice(batches, count))


def rate(batches: Iterator[Any], skipped: int, count: int, clock: Callable[[], float]) -> float:
    """Images a second, after the `skipped` batches, which may have been made while the other side ran."""
    take(batches, skipped)
    start = clock()
    return take(batches, count) / (clock() - start)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("photos", type=Path, help="a folder of class folders of JPEGs")
    parser.add_argument("--threads", type=int, default=2, help="our threads, and the DataLoader's workers")
    parser.add_argument("--images", type=int, default=512, help="in the data set")
    parser.add_argument("--batches", type=int, default=10, help="in a run, for each thread")
    parser.add_argument("--runs", type=int, default=5, help="alternating runs, of which the median counts")
    parser.add_argument(
        "--cache", choices=["index", "none"], default="index", help="ours; no pixels are kept"
    )
    parser.add_argument("--clock", choices=["wall", "cpu"], default="wall")
    parser.add_argument("--only", default="", help="a part of the names of the pipelines to run")
    arguments = parser.parse_args()
    clock = cpu_seconds if arguments.clock == "cpu" else time.perf_counter
    cv2.setNumThreads(0)  # the workers are the parallelism
    torch.set_num_threads(1)
    print("| Pipeline | Original | Converted | Ratio |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = replicate(list_pictures(arguments.photos), arguments.images, Path(scratch, "images"))
        work = Work("converted", folder, BATCH_SIZE, arguments.threads, Path(scratch))
        voc, coco = write_voc(work), write_coco(work)
        for name, job in jobs().items():
            if arguments.only not in name:
                continue
            pair = [endless(loader) for loader in loaders(job, work, voc, coco, arguments.cache)]
            theirs, ours = (next(batches)[0] for batches in pair)
            assert (theirs.shape, theirs.dtype) == (ours.shape, ours.dtype)
            take(pair[1], arguments.images // BATCH_SIZE)
            counts = PREFETCHED * work.threads, arguments.batches * work.threads
            runs = [[rate(batches, *counts, clock) for batches in pair] for _ in range(arguments.runs)]
            original, ours = map(statistics.median, zip(*runs, strict=True))
            print(f"| {name} | {original:,.0f} | {ours:,.0f} | {ours / original:.1f}× |", flush=True)
            del pair  # stops the workers


if __name__ == "__main__":
    main()
