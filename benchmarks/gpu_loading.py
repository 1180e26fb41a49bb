"""Times whole epochs of `pipe.loader()` on the GPU, beside nvJPEG's rate for decoding alone.

python -m benchmarks.gpu_loading FOLDER_OF_JPEGS --coco IMAGES --annotations FILE

Give it tens of thousands of different files that are in the page cache. A row's time includes starting the
epoch's threads, and waiting for the GPU at its end. No decoded pixels are cached.
"""

import time
from pathlib import Path
from typing import Any

import torch
import typer

import rocal_py as rp
from benchmarks.gpu_decoding import Peers, report, work_of
from rocal_py.pipeline import Pipeline

ROWS: dict[str, tuple[str, dict[str, Any]]] = {
    "imagenet_train, no cache": ("imagenet_train", {"cache": "none"}),
    "imagenet_train": ("imagenet_train", {}),
    "imagenet_train, batch 32": ("imagenet_train", {"batch_size": 32}),
    "imagenet_train, files in GPU memory": ("imagenet_train", {"gpu_cache_size": "16GB"}),
    "heavy": ("heavy", {}),
    "deit": ("deit", {}),
    "resnet50_v2": ("resnet50_v2", {}),
    "dino, batch 64": ("dino", {"batch_size": 64}),
    "coco_ssd, batch 32": ("coco_ssd", {"batch_size": 32}),
    "coco_yolo, batch 16": ("coco_yolo", {"batch_size": 16}),
}


def images_per_second(pipe: Pipeline) -> float:
    start = time.perf_counter()
    count = sum(len(batch.info.ids) for batch in pipe.loader())
    torch.cuda.synchronize()
    return count / (time.perf_counter() - start)


def main(
    folder: Path, coco: Path | None = None, annotations: Path | None = None, threads: int = 4, rounds: int = 5
) -> None:
    torch.manual_seed(0)
    peers = Peers()
    peers.start(work_of(folder)[0])
    pipes, first_epochs = {}, {}
    for name, (recipe, settings) in ROWS.items():
        data = {"data": coco, "annotations": annotations} if recipe.startswith("coco") else {"data": folder}
        if not all(data.values()):
            continue
        pipes[name] = pipe = rp.load(recipe, config="gpu", seed=0, num_threads=threads, **data, **settings)
        pipe.peek(1024)  # compiles the usual kernels
        torch.cuda.reset_peak_memory_stats()
        held = torch.cuda.memory_allocated()  # by the rows before
        first_epoch = images_per_second(pipe)
        if recipe == name == "imagenet_train":  # later rows share its index
            first_epochs[f"{name}, first epoch"] = first_epoch
        used = (torch.cuda.max_memory_allocated() - held) / 1e9
        print(
            f"{name}: {first_epoch:,.0f} images a second in its first epoch, in {used:.1f} GB of GPU memory"
        )
    results = [
        {name: images_per_second(pipe) for name, pipe in pipes.items()} | peers.rates() for _ in range(rounds)
    ]
    results[0] |= first_epochs
    report(results, peers.failures)


if __name__ == "__main__":
    typer.run(main)
