"""Times whole epochs of `pipe.loader()` on the GPU, beside nvJPEG's rate for decoding alone.

python -m benchmarks.gpu_loading FOLDER_OF_JPEGS

Give it tens of thousands of files that are in the page cache. A row's time includes starting the epoch's
threads, and waiting for the GPU at its end. No decoded pixels are cached.
"""

import time
from pathlib import Path

import torch
import typer

import rocal_py as rp
from benchmarks.gpu_decoding import Peers, report, work_of
from rocal_py.pipeline import Pipeline


def images_per_second(pipe: Pipeline) -> float:
    start = time.perf_counter()
    count = sum(len(images) for images, _ in pipe.loader())
    torch.cuda.synchronize()
    return count / (time.perf_counter() - start)


def main(folder: Path, rounds: int = 5, gpu_cache_size: str = "8GB") -> None:
    torch.manual_seed(0)
    peers = Peers()
    peers.start(work_of(folder)[0])
    rows = {
        "imagenet_train": ("imagenet_train", {}),
        "imagenet_train, 4 threads": ("imagenet_train", {"num_threads": 4}),
        "heavy": ("heavy", {}),
        "heavy, 4 threads": ("heavy", {"num_threads": 4}),
        "imagenet_train, 4 threads, files in GPU memory": (
            "imagenet_train",
            {"num_threads": 4, "gpu_cache_size": gpu_cache_size},
        ),
    }
    pipes, first_epochs = {}, {}
    for name, (recipe, settings) in rows.items():
        pipes[name] = pipe = rp.load(recipe, config="gpu", data=folder, seed=0, **settings)
        pipe.peek(pipe.settings.batch_size)  # compiles the kernels
        torch.cuda.reset_peak_memory_stats()
        first_epochs[f"{name}, first epoch"] = images_per_second(pipe)
        print(f"{name}: up to {torch.cuda.max_memory_allocated() / 1e9:.1f} GB of GPU memory")
    results = [
        {name: images_per_second(pipe) for name, pipe in pipes.items()} | peers.rates() for _ in range(rounds)
    ]
    results[0] |= first_epochs
    report(results, peers.failures)


if __name__ == "__main__":
    typer.run(main)
