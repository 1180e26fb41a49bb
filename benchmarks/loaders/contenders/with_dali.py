"""DALI on the CPU, with its fused operators, and batches handed to torch without a copy."""

from collections.abc import Iterator

import torch
from nvidia.dali import Pipeline, fn, types
from nvidia.dali.data_node import DataNode

from benchmarks.loaders import jobs
from benchmarks.loaders.work import MEAN, STD, Work


def _normalise(images: DataNode, mirror: DataNode | int = 0) -> DataNode:
    mean, std = (255 * MEAN).tolist(), (255 * STD).tolist()
    return fn.crop_mirror_normalize(images, mirror=mirror, mean=mean, std=std, dtype=types.FLOAT)


def _random_crops(files: DataNode) -> DataNode:
    crops = fn.decoders.image_random_crop(files, random_area=[0.08, 1], random_aspect_ratio=[3 / 4, 4 / 3])
    return fn.resize(crops, size=[224, 224])


def _train(files: DataNode) -> DataNode:
    return _normalise(_random_crops(files), mirror=fn.random.coin_flip())


def _heavy(files: DataNode) -> DataNode:
    """`color_twist` does the whole jitter as one matrix, which is less work than the others do."""
    angle = fn.random.uniform(range=[-15, 15])
    images = fn.rotate(_random_crops(files), angle=angle, keep_size=True, fill_value=0)
    factors = {name: fn.random.uniform(range=[0.6, 1.4]) for name in ("brightness", "contrast", "saturation")}
    images = fn.color_twist(images, hue=fn.random.uniform(range=[-36, 36]), **factors)
    images = fn.gaussian_blur(images, window_size=7, sigma=fn.random.uniform(range=[0.1, 2]))
    return _normalise(images, mirror=fn.random.coin_flip())


def _val(files: DataNode) -> DataNode:
    return _normalise(fn.resize_crop_mirror(fn.decoders.image(files), resize_shorter=256, crop=[224, 224]))


JOBS = {"train": _train, "val": _val, "heavy": _heavy}


class _Epochs:
    def __init__(self, work: Work) -> None:
        self._pipe = Pipeline(work.batch_size, work.threads, device_id=None, seed=0)
        with self._pipe:
            shuffled = jobs.JOBS[work.job].shuffled
            files, labels = fn.readers.file(
                file_root=str(work.folder), shuffle_after_epoch=shuffled, name="reader"
            )
            self._pipe.set_outputs(JOBS[work.job](files), labels)
        self._pipe.build()
        self._batches = self._pipe.epoch_size("reader") // work.batch_size

    def __iter__(self) -> Iterator[list[torch.Tensor]]:
        for _ in range(self._batches):
            yield [torch.from_dlpack(output.as_tensor()) for output in self._pipe.run()]


open_loader = _Epochs
