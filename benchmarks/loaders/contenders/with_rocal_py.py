"""rocal_py: a shipped recipe through `pipe.loader()`, as a user runs it."""

import numpy as np
from PIL import Image

import rocal_py as rp
from benchmarks.loaders.annotated import write_coco, write_voc
from benchmarks.loaders.data import list_pictures
from benchmarks.loaders.work import Loader, Work

JOBS = {"train": "imagenet_train", "val": "imagenet_val"} | {
    recipe: recipe
    for recipe in (
        "heavy",
        "resnet50_v2",
        "deit",
        "dino",
        "cifar10",
        "coco_ssd",
        "coco_yolo",
        "voc_segmentation",
    )
}


def _data(work: Work) -> dict[str, object]:
    if work.job.startswith("coco"):
        return {"data": str(work.folder), "annotations": str(write_coco(work))}
    if work.job == "voc_segmentation":
        return {"data": str(write_voc(work))}
    if work.job != "cifar10":
        return {"data": str(work.folder)}
    paths, labels = zip(*list_pictures(work.folder), strict=True)
    return {"images": np.stack([np.asarray(Image.open(path)) for path in paths]), "labels": np.array(labels)}


def open_loader(work: Work, cache: str) -> Loader:
    settings = {"batch_size": work.batch_size, "num_threads": work.threads, "cache": cache, "seed": 0}
    return rp.load(JOBS[work.job], **_data(work), **settings).loader()
