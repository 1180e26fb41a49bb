"""Times a pipeline as a plain transform and as a `collate_fn`, beside Albumentations, on arrays in memory.

python -m benchmarks.transform FOLDER_OF_JPEGS

Everything runs on one thread, as in a DataLoader's worker, and gives normalised float32 NCHW tensors.
"""

import statistics
import time
from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
import torch
import typer
from PIL import Image

import rocal_py as rp
from benchmarks.loaders.contenders.dataloader import normalise_into
from benchmarks.loaders.contenders.with_albumentations import HEAVY, ToTensorV2, alb
from benchmarks.loaders.data import list_pictures
from benchmarks.loaders.report import markdown
from rocal_py import fn

BATCH_SIZE = 64
Function = Callable[[list[np.ndarray]], object]


def _flipping() -> rp.Pipeline:
    with rp.Pipeline(num_threads=1) as pipe:
        pipe.set_outputs(fn.flip(fn.readers.dataset()[0], horizontal=1, p=0.5))
    return pipe


def rows() -> dict[str, tuple[Function, Function]]:
    """Ours and the peer's, by the row's title."""
    heavy, flipping = rp.load("heavy", num_threads=1), _flipping()
    compose, flip = alb.Compose([*HEAVY, ToTensorV2()]), alb.Compose([alb.HorizontalFlip()])

    batch = torch.empty(BATCH_SIZE, 3, 224, 224)  # Reused, which spares the peer its page faults.

    def collate(images: list[np.ndarray]) -> torch.Tensor:
        return normalise_into(batch[: len(images)], (compose(image=image)["image"] for image in images))

    def each(function: Callable[[np.ndarray], object]) -> Function:
        return lambda images: all(function(image) is not None for image in images)

    return {
        "Overhead of `pipe(image=…)`: a flip of 8 × 8 pixels": (
            each(lambda image: flipping(image=image[:8, :8])),
            each(lambda image: flip(image=image[:8, :8])),
        ),
        "`heavy`, `pipe(image=…)`": (each(lambda image: heavy(image=image)), each(lambda x: collate([x]))),
        f"`heavy`, `pipe.collate` of {BATCH_SIZE}": (heavy.collate, collate),
    }


def milliseconds(function: Function, images: list[np.ndarray]) -> float:
    start = time.process_time()
    function(images)
    return 1000 * (time.process_time() - start) / len(images)


def main(folder: Path, runs: int = 9) -> None:
    cv2.setNumThreads(0)
    torch.set_num_threads(1)
    images = [np.array(Image.open(path).convert("RGB")) for path, _ in list_pictures(folder)[:BATCH_SIZE]]
    lines = []
    for title, functions in rows().items():
        times = [[milliseconds(function, images) for function in functions] for _ in range(1 + runs)]
        ours, theirs = map(statistics.median, zip(*times[1:], strict=True))
        lines.append([title, f"{ours:.2f}", f"{theirs:.2f}", f"{theirs / ours:.2f}"])
    print(markdown(["CPU milliseconds an image", "rocal_py", "Albumentations", "Ratio"], lines))


if __name__ == "__main__":
    typer.run(main)
