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


def _train(files: DataNode) -> DataNode:
    crops = fn.decoders.image_random_crop(files, random_area=[0.08, 1], random_aspect_ratio=[3 / 4, 4 / 3])
    return _normalise(fn.resize(crops, size=[224, 224]), mirror=fn.random.coin_flip())


def _val(files: DataNode) -> DataNode:
    return _normalise(fn.resize_crop_mirror(fn.decoders.image(files), resize_shorter=256, crop=[224, 224]))


JOBS = {"train": _train, "val": _val}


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
