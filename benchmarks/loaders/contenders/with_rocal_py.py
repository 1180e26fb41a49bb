"""rocal_py: a shipped recipe through `pipe.loader()`, as a user runs it."""

import os

import rocal_py as rp
from benchmarks.loaders import jobs
from benchmarks.loaders.annotated import IGNORED, write_coco, write_voc
from benchmarks.loaders.captions import write_shards
from benchmarks.loaders.data import read_arrays
from benchmarks.loaders.own_dataset import Scenes
from benchmarks.loaders.pairs import write_pairs
from benchmarks.loaders.tokenizer import Tokenizer
from benchmarks.loaders.work import Loader, Work
from rocal_py import fn

JOBS = {job: job for job in jobs.JOBS} | {"train": "imagenet_train", "val": "imagenet_val"}


def _data(work: Work) -> dict[str, object]:
    if work.job.startswith("coco"):
        return {"data": str(work.folder), "annotations": str(write_coco(work))}
    if work.job == "clip":
        return {"data": write_shards(work), "tokenizer": Tokenizer()}
    if work.job == "voc_segmentation":
        return {"data": str(write_voc(work))}
    if work.job == "super_resolution":
        return dict(zip(("data", "targets"), map(str, write_pairs(work)), strict=True))
    if work.job != "cifar10":
        return {"data": str(work.folder)}
    images, labels = read_arrays(work.folder)
    return {"images": images, "labels": labels}


def _wrapped(work: Work, **settings: object) -> rp.Pipeline:
    """Imports here, since the other jobs need no Albumentations."""
    import albumentations as alb
    import cv2

    from benchmarks.loaders.contenders.with_albumentations import HEAVY

    # OpenCV starts no threads of its own, here or in a worker, as in the peer's.
    cv2.setNumThreads(0)
    os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
    with rp.Pipeline(**settings) as pipe:
        files, labels = fn.readers.file(str(work.folder), random_shuffle=True)
        images = fn.python_function(fn.decoders.image(files), function=alb.Compose(HEAVY), size=224)
        pipe.set_outputs(fn.normalize(images, stats="imagenet"), labels)
    return pipe


def _own_dataset(work: Work, **settings: object) -> rp.Pipeline:
    fields = {name: name for name in ("image", "mask", "boxes", "labels")}
    with rp.Pipeline(**settings) as pipe:
        images, _ = fn.readers.dataset(Scenes(work), fields=fields, random_shuffle=True, thread_safe=True)
        images = fn.flip(fn.resize(images, resize_shorter={"uniform": [260, 1040]}), horizontal=1, p=0.5)
        images = fn.crop(images, crop=480, position="random", pad={"image": 0, "mask": IGNORED})
        images = fn.normalize(images, stats="imagenet")
        pipe.set_outputs(images, images.boxes, images.labels, images.mask)
    return pipe


def open_loader(work: Work, cache: str, executor: str) -> Loader:
    settings = {"batch_size": work.batch_size, "num_threads": work.threads, "seed": 0}
    settings |= {"cache": cache, "executor": executor}
    if build := {"wrapped": _wrapped, "own_dataset": _own_dataset}.get(work.job):
        return build(work, **settings).loader()
    return rp.load(JOBS[work.job], **_data(work), **settings).loader()
