import albumentations as A  # noqa: N812
import cv2
import numpy as np
from torchvision.transforms import v2

from tests.conversion.cases.framing import BORDERS, BOXES, MASK, both, with_boxes
from tests.conversion.harness import Drawn, Fixed, Outcomes, scene, statistics

LINEAR = v2.InterpolationMode.BILINEAR
SKEWED = {"scale": {"x": 1.2, "y": 0.9}, "rotate": (25, 25), "shear": {"x": (10, 10), "y": (-6, -6)}, "p": 1}
CURVED = {"box_error": 1.6, "keypoint_error": 2}  # it finds those by warping a picture of them


def change(result):
    """How far the middle of the image has changed, which grows with a field's strength."""
    difference = result["image"].astype(float) - scene(160, 160)["image"]
    return {"change": np.abs(difference[20:-20, 20:-20]).mean()}


CASES = [
    Fixed(A.Affine(translate_percent={"x": 0.11, "y": -0.07}, fill=50, fill_mask=7, **SKEWED)),
    Fixed(A.Affine(translate_px={"x": 4, "y": -3}, fit_output=True, **SKEWED), box_error=1.01),
    *(Fixed(A.Affine(border_mode=mode, **SKEWED | {"scale": 0.6}), MASK) for mode in BORDERS),
    Drawn(A.Affine((0.5, 2), (-0.1, 0.1), rotate=(-30, 30), shear=(-9, 9), balanced_scale=True, p=0.8)),
    Drawn(A.Affine((0.7, 1.2), translate_px=(-9, 9), keep_ratio=True, p=1), BOXES, measure=with_boxes),
    Drawn(
        A.Affine((0.4, 0.7), rotate=(-30, 30), border_mode=cv2.BORDER_REFLECT, p=1),
        BOXES,
        measure=with_boxes,
        slack=1,
    ),
    Fixed(A.ShiftScaleRotate((0.1, 0.1), (0.2, 0.2), (-20, -20), p=1)),
    Drawn(A.ShiftScaleRotate(0.1, 0.3, p=0.9)),
    Fixed(A.Rotate((33, 33), cv2.INTER_NEAREST, p=1)),
    *(Fixed(A.Rotate((angle, angle), crop_border=True, p=1)) for angle in (10, -50)),
    Drawn(A.Rotate(60, crop_border=True)),
    Fixed(A.SafeRotate((33, 33), p=1)),
    Drawn(A.SafeRotate(p=1)),
    Drawn(A.Perspective((0.05, 0.2), p=1)),
    Drawn(A.ElasticTransform(80, 5, p=1), (), (160, 160), change, 60),
    Drawn(
        A.ElasticTransform(30, 50, approximate=True, noise_distribution="uniform", p=1),
        (),
        (160, 160),
        change,
        60,
    ),
    *(Fixed(A.GridDistortion(5, (0.2, 0.2), normalized=flag, p=1), **CURVED) for flag in (True, False)),
    Drawn(A.GridDistortion(p=1)),
    *(Fixed(A.OpticalDistortion((0.4, 0.4), mode=mode, p=1), **CURVED) for mode in ("camera", "fisheye")),
    Drawn(A.OpticalDistortion(0.5, p=1)),
    Fixed(A.PiecewiseAffine((1e-6, 1e-6), p=1), MASK, (36, 48)),
    Drawn(A.PiecewiseAffine((0.1, 0.3), p=1), (), (12, 16), statistics, 100),
    Outcomes(A.RandomGridShuffle((1, 3), p=1), ("mask", "keypoints")),
    Drawn(A.RandomGridShuffle((5, 7))),
    *(Fixed(one, ()) for one in both("RandomRotation", (33, 33), LINEAR, expand=True, fill=9)),
    Fixed(v2.RandomRotation((-20, -20), center=(30, 40))),
    Drawn(v2.RandomRotation(60, expand=True)),
    *(Fixed(one, ()) for one in both("RandomAffine", (20, 20), None, (1.2, 1.2), (9, 9, -5, -5), LINEAR)),
    Fixed(v2.RandomAffine((20, 20), scale=(0.8, 0.8), center=(30, 40))),
    Drawn(v2.RandomAffine(30, (0.1, 0.2), (0.7, 1.2), 10), slack=0.5),
    *(Drawn(one, ()) for one in both("RandomPerspective", 0.6, 0.8)),
    *(Drawn(one, (), (160, 160), change, 60, 0.3) for one in both("ElasticTransform", 100.0)),
]
