"""FFCV, after rewriting the data set in its own format at up to 512 pixels. The rewrite is not timed."""

import contextlib
import io
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import ffcv
import numpy as np
from ffcv import fields, transforms
from ffcv.fields import decoders
from ffcv.loader import OrderOption
from ffcv.pipeline.allocation_query import AllocationQuery
from ffcv.pipeline.compiler import Compiler
from ffcv.pipeline.operation import Operation
from ffcv.pipeline.state import State
from torchvision.datasets import ImageFolder

from benchmarks.loaders import jobs
from benchmarks.loaders.work import CIFAR_FILL, CIFAR_MEAN, CIFAR_STD, MEAN, STD, Loader, Work


class _NormalisePlanes(Operation):
    """To float32 NCHW in one parallel pass. FFCV's own ops take two, and the second on one thread."""

    def __init__(self, mean: np.ndarray, std: np.ndarray) -> None:
        super().__init__()
        self._mean, self._std = mean, std

    def declare_state_and_memory(self, state: State) -> tuple[State, AllocationQuery]:
        height, width, channels = state.shape
        shape, dtype = (channels, height, width), np.dtype(np.float32)
        return replace(state, shape=shape, dtype=dtype), AllocationQuery(shape, dtype)

    def generate_code(self) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
        parallel_range = Compiler.get_iterator()
        scales, offsets = 1 / (255 * self._std), -self._mean / self._std

        def normalise(images: np.ndarray, batch: np.ndarray) -> np.ndarray:
            for sample in parallel_range(len(images)):
                pixels = images[sample].reshape(-1)
                for channel in range(3):
                    plane, scale, offset = (
                        batch[sample, channel].reshape(-1),
                        scales[channel],
                        offsets[channel],
                    )
                    for pixel in range(len(plane)):
                        source = np.uintp(3 * pixel + channel)  # An unsigned index lets the loop vectorise.
                        plane[pixel] = np.float32(pixels[source]) * scale + offset
            return batch

        normalise.is_parallel = True
        return normalise


JOBS = {
    "train": lambda: [
        decoders.RandomResizedCropRGBImageDecoder((224, 224)),
        transforms.RandomHorizontalFlip(),
    ],
    "val": lambda: [decoders.CenterCropRGBImageDecoder((224, 224), ratio=224 / 256)],
    "cifar10": lambda: [
        decoders.SimpleRGBImageDecoder(),
        transforms.RandomHorizontalFlip(),
        transforms.RandomTranslate(4, CIFAR_FILL),
        transforms.Cutout(8, CIFAR_FILL),
    ],
}


def _rewritten(work: Work, write_mode: str) -> Path:
    path = work.folder.with_suffix(f".{write_mode}.beton")
    if not path.exists():
        image = fields.RGBImageField(write_mode, max_resolution=512, jpeg_quality=90)
        writer = ffcv.DatasetWriter(
            str(path), {"image": image, "label": fields.IntField()}, num_workers=work.threads
        )
        with contextlib.redirect_stderr(io.StringIO()):  # its progress bar
            writer.from_indexed_dataset(ImageFolder(work.folder))
    return path


def open_loader(work: Work, write_mode: str) -> Loader:
    statistics = (CIFAR_MEAN, CIFAR_STD) if work.job == "cifar10" else (MEAN, STD)
    return ffcv.Loader(
        str(_rewritten(work, write_mode)),
        work.batch_size,
        num_workers=work.threads,
        order=OrderOption.RANDOM if jobs.JOBS[work.job].shuffled else OrderOption.SEQUENTIAL,
        pipelines={
            "image": [*JOBS[work.job](), _NormalisePlanes(*statistics), transforms.ToTensor()],
            "label": [decoders.IntDecoder(), transforms.ToTensor()],
        },
    )
