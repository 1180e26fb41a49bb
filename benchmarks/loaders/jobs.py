"""The jobs. To add one, name it here and in the `JOBS` of each module of contenders/ that can do it."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.loaders import annotated, traces
from benchmarks.loaders.checks import check_centre_crops, check_random_crops
from benchmarks.loaders.work import OpenLoader, Work


@dataclass(frozen=True)
class Job:
    summary: str
    check: Callable[
        [OpenLoader, Work], str
    ]  # Raises if a contender does other work; else says what it found.
    shuffled: bool = True
    batch_size: int = 50
    sides: tuple[int, ...] = (224,)  # Of each view.
    repeats: int = 1
    in_memory: bool = False  # It runs on 32×32 pictures, for the contenders that hold raw pixels.
    labelled: bool = True  # A batch ends with each file's class, and not with boxes' labels or masks.


JOBS = {
    "train": Job("random resized crop 224, flip, normalise", check_random_crops),
    "val": Job("resize 256, centre crop 224, normalise", check_centre_crops, shuffled=False),
    "heavy": Job("train, rotate ±15°, colour jitter, 7×7 Gaussian blur", traces.check_heavy),
    "resnet50_v2": Job(
        "crop 176, flip, TrivialAugment, erase, MixUp or CutMix, 4 repeats",
        traces.check_resnet50_v2,
        sides=(176,),
        repeats=4,
    ),
    "deit": Job(
        "bicubic crop 224, flip, RandAugment, erase, MixUp or CutMix, 3 repeats", traces.check_deit, repeats=3
    ),
    "dino": Job(
        "2 views of 224 and 8 of 96, each with flip, jitter, grey and blur",
        traces.check_dino,
        batch_size=16,
        sides=(224,) * 2 + (96,) * 8,
    ),
    "cifar10": Job(
        "flip, shift 4, cutout 8, normalise",
        traces.check_cifar10,
        batch_size=512,
        sides=(32,),
        in_memory=True,
    ),
    "coco_ssd": Job(
        "photometric changes, zoom out, IoU crop, resize 300, flip",
        annotated.check_boxes(5.7, 0.25),
        batch_size=32,
        sides=(300,),
        labelled=False,
    ),
    "coco_yolo": Job(
        "mosaic of 4, scale and shift to 640, HSV gains, flip",
        annotated.check_boxes(13.5, 0.25),
        batch_size=16,
        sides=(640,),
        labelled=False,
    ),
    "voc_segmentation": Job(
        "short side 260 to 1040, flip, crop 480, normalise, with a mask",
        annotated.check_masks,
        batch_size=16,
        sides=(480,),
        labelled=False,
    ),
}
