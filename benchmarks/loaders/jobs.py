"""The jobs. To add one, name it here and in the `JOBS` of each module of contenders/ that can do it."""

from collections.abc import Callable
from dataclasses import dataclass

from benchmarks.loaders import annotated, captions, pairs, traces
from benchmarks.loaders.checks import check_centre_crops, check_random_crops
from benchmarks.loaders.work import OpenLoader, Work


@dataclass(frozen=True)
class Job:
    summary: str
    check: Callable[
        [OpenLoader, Work], str
    ]  # Raises if a contender does other work; else says what it found.
    peers: tuple[str, ...] = ("albumentations", "torchvision")  # The fastest first.
    shuffled: bool = True
    batch_size: int = 50
    sides: tuple[int, ...] = (224,)  # Of each view.
    repeats: int = 1
    in_memory: bool = False  # It runs on 32×32 pictures, which every contender holds as raw pixels.
    labelled: bool = True  # A batch ends with each file's class, and not with boxes' labels or masks.
    normalised: bool = True  # Images are float32 NCHW, and not uint8 NHWC.


JOBS = {
    "train": Job(
        "random resized crop 224, flip, normalise",
        check_random_crops,
        ("dali", "albumentations", "torchvision"),
    ),
    "val": Job("resize 256, centre crop 224, normalise", check_centre_crops, shuffled=False),
    "heavy": Job("train, rotate ±15°, colour jitter, 7×7 Gaussian blur", traces.check_heavy),
    "wrapped": Job(
        "heavy's Albumentations Compose, which rocal_py calls through `python_function`",
        traces.check_heavy,
        peers=("albumentations",),
    ),
    "resnet50_v2": Job(
        "crop 176, flip, TrivialAugment, erase, MixUp or CutMix, 4 repeats",
        traces.check_resnet50_v2,
        peers=("torchvision",),
        sides=(176,),
        repeats=4,
    ),
    "deit": Job(
        "bicubic crop 224, flip, RandAugment, erase, MixUp or CutMix, 3 repeats",
        traces.check_deit,
        peers=("timm",),
        repeats=3,
    ),
    "dino": Job(
        "2 views of 224 and 8 of 96, each with flip, jitter, grey and blur",
        traces.check_dino,
        batch_size=16,
        sides=(224,) * 2 + (96,) * 8,
    ),
    "simclr": Job(
        "2 views of 224, each with flip, jitter, grey and a 23×23 blur",
        traces.check_simclr,
        batch_size=32,
        sides=(224, 224),
    ),
    "rocal_effects": Job(
        "resize 224, centre crop, one of 18 effects, as uint8 NHWC",
        traces.check_rocal_effects,
        peers=("albumentations",),
        normalised=False,
    ),
    "clip": Job(
        "from WebDataset shards: bicubic crop 224 of 90% or more, normalise, tokenise the caption",
        captions.check_clip,
        peers=("webdataset",),
        labelled=False,
    ),
    "cifar10": Job(
        "flip, shift 4, cutout 8, normalise",
        traces.check_cifar10,
        peers=("ffcv-raw", "albumentations"),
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
        peers=("albumentations",),
        batch_size=16,
        sides=(640,),
        labelled=False,
    ),
    "coco_pose": Job(
        "turn, scale and shift to 640, HSV gains, flip, with 17 keypoints an object",
        annotated.check_pose,
        peers=("albumentations",),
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
    "own_dataset": Job(
        "voc_segmentation's steps, on a torch Dataset of paths, with a mask, boxes and their labels",
        annotated.check_masks,
        peers=("albumentations",),
        batch_size=16,
        sides=(480,),
        labelled=False,
    ),
    "super_resolution": Job(
        "from pairs of PNGs of 120 and 480: aligned crops of 48 and 192, flip, quarter turns",
        pairs.check_pairs,
        peers=("albumentations",),
        batch_size=16,
        sides=(pairs.CROP,),
        labelled=False,
    ),
}
