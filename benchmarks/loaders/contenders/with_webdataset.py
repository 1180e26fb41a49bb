"""The webdataset package, with OpenCV and Albumentations in place of OpenCLIP's slower Pillow transforms.

Its resize does not antialias, and it shuffles only within a buffer. Both make it faster.
"""

import os

import albumentations as alb
import cv2
import numpy as np
import torch
import webdataset as wds
from albumentations.pytorch import ToTensorV2
from torch.utils.data import DataLoader

from benchmarks.loaders.captions import CLIP_MEAN, CLIP_STD, write_shards
from benchmarks.loaders.contenders.dataloader import shared_batch
from benchmarks.loaders.tokenizer import Tokenizer
from benchmarks.loaders.work import Loader, Work

JOBS = ("clip",)

_SCALE = torch.from_numpy(1 / (255 * CLIP_STD)).view(3, 1, 1)
_OFFSET = torch.from_numpy(-CLIP_MEAN / CLIP_STD).view(3, 1, 1)


def open_loader(work: Work) -> Loader:
    cv2.setNumThreads(0)  # The workers are the parallelism.
    crop = alb.RandomResizedCrop((224, 224), (0.9, 1), interpolation=cv2.INTER_CUBIC)
    transform, tokenizer = alb.Compose([crop, ToTensorV2()]), Tokenizer()

    def load(sample: dict) -> tuple[torch.Tensor, str]:
        image = cv2.imdecode(np.frombuffer(sample["jpg"], np.uint8), cv2.IMREAD_COLOR_RGB)
        return transform(image=image)["image"], sample["txt"].decode()

    def collate(samples: list[tuple[torch.Tensor, str]]) -> tuple[torch.Tensor, torch.Tensor]:
        images, captions = zip(*samples, strict=True)
        batch = shared_batch(images)
        for slot, image in zip(batch, images, strict=True):
            slot.copy_(image).mul_(_SCALE).add_(_OFFSET)
        return batch, torch.from_numpy(tokenizer([*captions]))

    os.environ["GOPEN_BUFFER"] = str(2**20)  # Else it reads 10 KB at a time.
    samples = wds.DataPipeline(
        wds.SimpleShardList(write_shards(work)),
        wds.split_by_worker,
        wds.tarfile_to_samples(),
        wds.shuffle(work.batch_size),
        wds.map(load),
    )
    return DataLoader(
        samples, work.batch_size, num_workers=work.threads, collate_fn=collate, persistent_workers=True
    )
