"""Each library as an endless run of batches, from the same images in memory, on one thread.

Albumentations and torchvision work image by image, into a batch that they reuse. rocal_py never overwrites
a batch, so it goes round several. The peers start no epochs, and rocal_py's are as long as a real one.
"""

import itertools
from collections.abc import Callable, Iterator

import cv2
import numpy as np
import torch
from PIL import Image

from benchmarks.ops.rows import Row, dali
from rocal_py import fn
from rocal_py.pipeline import Pipeline

Batches = Iterator[np.ndarray]

ROUNDS = 256  # of the images, in an epoch

cv2.setNumThreads(0)
torch.set_num_threads(1)


def ours(row: Row, batches: np.ndarray) -> Batches:
    images = batches.reshape(-1, *batches.shape[2:])
    with Pipeline(batch_size=batches.shape[1], num_threads=1, seed=0) as pipe:
        reader = fn.readers.array(images=images, indices=np.tile(np.arange(len(images)), ROUNDS))
        pipe.set_outputs(row.ours(reader[0], images.shape[1]))
    while True:
        yield from (batch[0] for batch in pipe.batches())


def peers(row: Row, batches: np.ndarray) -> Iterator[tuple[str, Batches]]:
    """torchvision comes once for each form of image that it takes, so that the fastest counts."""
    side = batches.shape[2]
    if row.albumentations:
        transform = row.albumentations(side)
        yield "Albumentations", _one_by_one(lambda image: transform(image=image)["image"], batches)
    if row.dali and dali:
        yield "DALI", _dali(row, batches)
    channels_last = torch.from_numpy(batches).permute(0, 1, 4, 2, 3)
    if row.torchvision_batch:
        for form in (channels_last, channels_last.contiguous()):
            yield "torchvision", _whole(row.torchvision_batch(side), form)
    if row.torchvision:
        pillow = [[Image.fromarray(image) for image in batch] for batch in batches]
        transform, forms = row.torchvision(side), (channels_last, channels_last.contiguous(), pillow)
        for form in [form for form in forms if _takes(transform, form[0][0])] or forms:
            yield "torchvision", _one_by_one(transform, form)


def _takes(transform: Callable, image) -> bool:
    try:
        transform(image)
    except (TypeError, ValueError):
        return False
    return True


def _one_by_one(transform: Callable, batches) -> Batches:
    batches = [list(batch) for batch in batches]
    first = np.asarray(transform(batches[0][0]))
    # Pixels may keep their channels last in memory; normalised floats are planes in every library.
    free_layout = first.dtype == np.uint8 and np.moveaxis(first, 0, -1).strides[1:] == (len(first), 1)
    out = np.stack([first] * len(batches[0])).copy("K" if free_layout else "C")
    for batch in itertools.cycle(batches):
        for position, image in enumerate(batch):
            out[position] = np.asarray(transform(image))
        yield out


def _whole(transform: Callable, batches: torch.Tensor) -> Batches:
    labels = torch.zeros(batches.shape[1], dtype=torch.int64)
    for batch in itertools.cycle(batches):
        yield transform(batch, labels)[0]


def _dali(row: Row, batches: np.ndarray) -> Batches:
    synchronous = {"exec_async": False, "exec_pipelined": False, "prefetch_queue_depth": 1}
    pipe = dali.Pipeline(batches.shape[1], num_threads=1, device_id=None, seed=0, **synchronous)
    with pipe:
        images = dali.fn.external_source(list(batches), cycle=True, no_copy=True, layout="HWC")
        pipe.set_outputs(row.dali(images, batches.shape[2]))
    while True:
        yield pipe.run()[0]
