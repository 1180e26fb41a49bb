"""Times ResNet-50's training step (bfloat16, channels-last, batch 256) on synthetic data, and fed by loaders.

python -m benchmarks.gpu_training FOLDER_OF_CLASS_FOLDERS

Each turn begins a new pass, and first takes as many steps as the loader can have prefetched.
"""

import itertools
import os
import statistics
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
import typer
from rich.console import Console
from rich.table import Table
from torch.utils.data import DataLoader
from torchvision import datasets, models
from torchvision.transforms import v2

import rocal_py as rp

BATCH = 256
FORMAT: dict[str, Any] = {"memory_format": torch.channels_last}


def ours(folder: Path, threads: int, cache: str) -> Iterable[Any]:
    settings = {"num_threads": threads, "cache": cache, "output_dtype": "bfloat16", "channels_last": True}
    loader = rp.load(
        "imagenet_train", config="gpu", data=folder, last_batch_policy="drop", **settings
    ).loader()
    for _ in itertools.islice(loader, None if cache == "index" else 1):
        pass
    return loader


def torchvisions(folder: Path, workers: int) -> Iterable[Any]:
    """The workers send bytes, and the GPU normalises them, which is torchvision at its best."""
    crop = v2.Compose([v2.RandomResizedCrop(224), v2.RandomHorizontalFlip(), v2.PILToTensor()])
    images = datasets.ImageFolder(folder, crop)
    return DataLoader(images, BATCH, shuffle=True, num_workers=workers, pin_memory=True, drop_last=True)


class Trainer:
    def __init__(self) -> None:
        self._model = models.resnet50().to("cuda", **FORMAT)
        self._optimizer = torch.optim.SGD(self._model.parameters(), 0.01, momentum=0.9)
        self._normalize = v2.Normalize([123.7, 116.3, 103.5], [58.4, 57.1, 57.4], inplace=True)

    def step(self, images: torch.Tensor, labels: torch.Tensor) -> None:
        if not images.is_cuda:
            images = self._normalize(images.cuda(non_blocking=True).to(torch.bfloat16, **FORMAT))
            labels = labels.cuda(non_blocking=True)
        with torch.autocast("cuda", torch.bfloat16):
            loss = torch.nn.functional.cross_entropy(self._model(images), labels % 1000)
        loss.backward()
        self._optimizer.step()
        self._optimizer.zero_grad()

    def images_per_second(self, loader: Iterable[Any], prefetched: int, steps: int) -> float:
        batches = iter(loader)
        for count in (prefetched, steps):
            start = time.perf_counter()
            for _ in range(count):
                self.step(*next(batches))
            torch.cuda.synchronize()
        return steps * BATCH / (time.perf_counter() - start)


def main(folder: Path, rounds: int = 5, steps: int = 32) -> None:
    torch.backends.cudnn.benchmark = True
    trainer, cores = Trainer(), len(os.sched_getaffinity(0))
    noise = torch.randn(BATCH, 3, 224, 224, device="cuda").to(torch.bfloat16, **FORMAT)
    loaders = {
        "synthetic data": (itertools.repeat((noise, torch.randint(1000, (BATCH,), device="cuda"))), 4),
        "rocal_py, 4 threads, index warm": (ours(folder, 4, "index"), 6),
        "rocal_py, 4 threads, no index, as in a first epoch": (ours(folder, 4, "none"), 6),
        **{f"torchvision, {n} workers": (torchvisions(folder, n), 2 * n) for n in (4, cores)},
    }
    rates: dict[str, list[float]] = {name: [] for name in loaders}
    for _ in range(rounds):
        for name, (loader, prefetched) in loaders.items():
            rates[name].append(trainer.images_per_second(loader, prefetched, steps))
        print("round:", *(f"{each[-1]:,.0f}" for each in rates.values()))
    table = Table(torch.cuda.get_device_name(), "images per second", "of synthetic")
    for name, each in rates.items():
        rate = statistics.median(each)
        table.add_row(name, f"{rate:,.0f}", f"{rate / statistics.median(rates['synthetic data']):.1%}")
    Console(width=120).print(table)


if __name__ == "__main__":
    typer.run(main)
