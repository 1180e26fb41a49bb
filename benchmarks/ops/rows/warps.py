"""Warps, with linear interpolation unless the row says otherwise."""

import albumentations as alb
import cv2
import numpy as np
from torchvision.transforms import v2

from benchmarks.ops.rows import Row, dali
from rocal_py import fn

LINEAR = v2.InterpolationMode.BILINEAR


def rotate(name, mode, opencv, dali_filter=None):
    def with_dali(x, side):
        angle, filter = dali.fn.random.uniform(range=[-15, 15]), getattr(dali.types, dali_filter)
        return dali.fn.rotate(x, angle=angle, keep_size=True, fill_value=0, interp_type=filter)

    return Row(
        name,
        lambda x, side: fn.rotate(x, angle={"uniform": [-15, 15]}, interpolation_type=mode),
        lambda side: alb.Rotate(15, opencv, p=1),
        lambda side: v2.RandomRotation(15, v2.InterpolationMode(mode)),
        with_dali if dali_filter else None,
    )


def dali_affine(x, side):
    matrix = dali.fn.random.uniform(range=[-0.1, 0.1], shape=[2, 3]) + np.eye(2, 3, dtype=np.float32)
    return dali.fn.warp_affine(x, matrix, fill_value=0)


ROWS = [
    rotate("rotate", "bilinear", cv2.INTER_LINEAR, "INTERP_LINEAR"),
    rotate("rotate, nearest", "nearest", cv2.INTER_NEAREST, "INTERP_NN"),
    rotate("rotate, cubic", "bicubic", cv2.INTER_CUBIC),
    Row(
        "affine",
        lambda x, side: fn.affine(x),
        lambda side: alb.Affine((0.9, 1.1), (-0.1, 0.1), rotate=(-15, 15), shear=(-5, 5), p=1),
        lambda side: v2.RandomAffine(15, (0.1, 0.1), (0.9, 1.1), (-5, 5, -5, 5), LINEAR),
        dali_affine,
    ),
    Row(
        "warp_affine",
        lambda x, side: fn.warp_affine(x, matrix=[1, 0.1, 0, 0.1, 1, 0]),
        lambda side: alb.Affine(shear=(6, 6), p=1),
        lambda side: v2.RandomAffine(0, shear=(6, 6, 6, 6), interpolation=LINEAR),
        lambda x, side: dali.fn.warp_affine(x, matrix=[1, 0.1, -side / 20, 0.1, 1, -side / 20], fill_value=0),
    ),
    Row(
        "perspective",
        lambda x, side: fn.perspective(x, distortion_scale=0.2),
        lambda side: alb.Perspective(p=1),
        lambda side: v2.RandomPerspective(0.2, p=1),
    ),
    Row(
        "elastic",
        lambda x, side: fn.elastic(x),
        lambda side: alb.ElasticTransform(50, 5, approximate=True, noise_distribution="uniform", p=1),
        lambda side: v2.ElasticTransform(),
    ),
    Row(
        "fish_eye",
        lambda x, side: fn.fish_eye(x),
        lambda side: alb.OpticalDistortion(mode="fisheye", p=1),
    ),
    Row(
        "lens_correction",
        lambda x, side: fn.lens_correction(
            x, camera_matrix=[side, side / 2] * 2, distortion_coeffs=[0.05, 0.05, 0, 0, 0]
        ),
        lambda side: alb.OpticalDistortion(p=1),
    ),
]
