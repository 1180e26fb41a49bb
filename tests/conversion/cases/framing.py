import albumentations as A  # noqa: N812
import cv2
import numpy as np
from torchvision import transforms as v1
from torchvision import tv_tensors
from torchvision.transforms import v2

from tests.conversion.harness import Drawn, Fixed, Outcomes, statistics

MASK, BOXES = ("mask",), ("bboxes", "labels")
BORDERS = cv2.BORDER_REPLICATE, cv2.BORDER_REFLECT, cv2.BORDER_WRAP, cv2.BORDER_REFLECT_101
RESIZED = {"mask_error": 0.03}  # their nearest neighbour shifts a mask by half a pixel


def with_boxes(result):
    boxes = result["bboxes"].reshape(-1, 4)
    boxes = boxes[(boxes[:, 2:] > boxes[:, :2]).all(axis=1)]
    return statistics(result) | {"boxes": len(boxes)} | dict(enumerate(np.sum(boxes, axis=0) / 2))


def both(name, *arguments, **keywords):
    return [getattr(version, name)(*arguments, **keywords) for version in (v1, v2)]


def fixed(name, *arguments, **keywords):
    old, new = both(name, *arguments, **keywords)
    return [Fixed(old, ()), Fixed(new, **RESIZED)]


CASES = [
    *(Outcomes(kind(p=0.5)) for kind in (A.HorizontalFlip, A.VerticalFlip, A.TimeReverse, A.Transpose)),
    *(Outcomes(kind()) for kind in (A.RandomRotate90, A.D4, A.SquareSymmetry)),
    Drawn(A.D4(p=0.8)),
    Fixed(A.Pad((3, 5, 0, 8), fill=(9, 8, 7), fill_mask=5)),
    *(Fixed(A.Pad((9, 4), border_mode=mode)) for mode in BORDERS),
    Fixed(A.PadIfNeeded(81, 99, fill=114)),
    Fixed(A.PadIfNeeded(None, None, 32, 7, position="top_right")),
    Outcomes(A.PadIfNeeded(73, 98, position="random")),
    Outcomes(A.RandomCrop(70, 95)),
    Outcomes(A.RandomCrop(75, 94, pad_if_needed=True, border_mode=cv2.BORDER_REFLECT_101)),
    Fixed(A.CenterCrop(49, 65)),
    Fixed(A.CenterCrop(79, 61, pad_if_needed=True, fill=9, fill_mask=3)),
    Fixed(A.Crop(5, 9, 80, 60)),
    Fixed(A.Crop(5, 9, 103, 60, pad_if_needed=True)),
    Fixed(A.CropAndPad(px=(3, -5, -4, 7), border_mode=cv2.BORDER_REFLECT), **RESIZED),
    Fixed(A.CropAndPad(percent=-0.1, keep_size=False)),
    Drawn(A.CropAndPad(px=(-6, 6), keep_size=False)),
    Drawn(A.CropAndPad(percent=(-0.2, 0.2), sample_independently=False, keep_size=False)),
    Drawn(A.RandomCropFromBorders(0.3, 0.1, 0.2, 0.25), slack=1),
    Fixed(A.RandomResizedCrop((40, 50), (1, 1), (4 / 3, 4 / 3), area_for_downscale="image"), **RESIZED),
    Drawn(A.RandomResizedCrop((40, 50)), slack=1),
    Drawn(A.RandomSizedCrop((30, 60), (40, 50), 1.3), slack=1),
    Drawn(A.CropNonEmptyMaskIfExists(20, 30, ignore_values=[1])),
    Drawn(A.AtLeastOneBBoxRandomCrop(30, 40, 0.3), BOXES, measure=with_boxes),
    Drawn(A.BBoxSafeRandomCrop(0.3), BOXES, measure=with_boxes),
    Drawn(A.RandomSizedBBoxSafeCrop(40, 50), BOXES, measure=with_boxes),
    *(Fixed(A.Resize(*size, flag), **RESIZED) for size in [(41, 50), (99, 130)] for flag in (1, 3)),
    Fixed(A.Resize(99, 130, cv2.INTER_CUBIC), **RESIZED),
    Fixed(A.RandomScale((-0.37, -0.37), p=1), **RESIZED),
    Drawn(A.RandomScale(0.4, p=0.7)),
    Fixed(A.LongestMaxSize(61), **RESIZED),
    Fixed(A.LongestMaxSize(max_size_hw=(50, 90)), **RESIZED),
    Fixed(A.SmallestMaxSize(max_size_hw=(None, 61)), **RESIZED),
    Outcomes(A.SmallestMaxSize([50, 83]), **RESIZED),
    *(Fixed(one, MASK + BOXES) for one in both("RandomHorizontalFlip", 1)),
    Outcomes(v2.RandomVerticalFlip(), MASK + BOXES),
    *fixed("Resize", 50),
    *fixed("Resize", 50, v2.InterpolationMode.BICUBIC, max_size=61),
    *fixed("Resize", (80, 41)),
    Fixed(v2.Resize(None, max_size=61), **RESIZED),
    Outcomes(v2.RandomResize(50, 53), **RESIZED),
    Outcomes(v2.RandomShortestSize([40, 65], 77), **RESIZED),
    Fixed(v2.ScaleJitter((60, 90), (1.3, 1.3)), **RESIZED),
    Drawn(v2.ScaleJitter((60, 90), (0.5, 2))),
    *(Drawn(one, ()) for one in both("RandomResizedCrop", 48)),
    *fixed("CenterCrop", (49, 67)),
    *(Fixed(one, MASK) for one in both("CenterCrop", (75, 103))),  # v2 puts boxes a pixel off its own image
    *fixed("Pad", [3, 5, 0, 8], 7),
    Fixed(v2.Pad(4, {tv_tensors.Mask: 255, "others": (1, 2, 3)})),
    *(Fixed(v2.Pad([9, 4], padding_mode=mode), ()) for mode in ("edge", "reflect", "symmetric")),
    *(Outcomes(one, (), count=99) for one in both("RandomCrop", (73, 96), 1, padding_mode="reflect")),
    *(Outcomes(one, ()) for one in both("RandomCrop", (73, 97), [2, 0, 0, 1], fill=9)),
    Outcomes(v2.RandomCrop((73, 95), pad_if_needed=True)),
    Drawn(v2.RandomZoomOut(99, (1, 2)), slack=1),
    Drawn(v2.RandomIoUCrop(), BOXES, measure=with_boxes, slack=1),
]
