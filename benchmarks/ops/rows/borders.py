"""Borders made of the image, other canvases and scales, distortions along a grid, and dropouts."""

import albumentations as alb
import cv2
from torchvision.transforms import v2

from benchmarks.ops.rows import Row
from rocal_py import fn

TURN = {"uniform": [-15, 15]}
LINEAR = v2.InterpolationMode.BILINEAR
BORDERS = {"reflect": cv2.BORDER_REFLECT_101, "replicate": cv2.BORDER_REPLICATE, "wrap": cv2.BORDER_WRAP}


def border_rows(border):
    yield Row(
        f"border {border}, pad",
        lambda x, side: fn.pad(x, padding=side // 8, border=border),
        lambda side: alb.Pad(side // 8, border_mode=BORDERS[border]),
    )
    yield Row(
        f"border {border}, rotate",
        lambda x, side: fn.rotate(x, angle=TURN, border=border),
        lambda side: alb.Rotate(15, border_mode=BORDERS[border], p=1),
    )


ROWS = [
    *(row for border in BORDERS for row in border_rows(border)),
    Row(
        "area filter, to 0.6",
        lambda x, side: fn.resize(x, size=side * 3 // 5, interpolation_type="area"),
        lambda side: alb.Resize(side * 3 // 5, side * 3 // 5, cv2.INTER_AREA),
    ),
    Row(
        "area filter, to half",
        lambda x, side: fn.resize(x, size=side // 2, interpolation_type="area"),
        lambda side: alb.Resize(side // 2, side // 2, cv2.INTER_AREA),
    ),
    Row(
        "scale, as RandomScale",
        lambda x, side: fn.resize(x, scale=0.9, antialias=False),
        lambda side: alb.RandomScale((-0.1, -0.1), p=1),
    ),
    Row(
        "scale, as ScaleJitter",
        lambda x, side: fn.resize(x, size=side, scaling_mode="not_larger", scale=0.7),
        torchvision=lambda side: v2.ScaleJitter((side, side), (0.7, 0.7)),
    ),
    Row(
        "canvas, expand",
        lambda x, side: fn.rotate(x, angle=15, expand=True),
        lambda side: alb.Affine(rotate=(15, 15), fit_output=True, p=1),
        lambda side: v2.RandomRotation((15, 15), LINEAR, expand=True),
    ),
    Row(
        "canvas, shrink",
        lambda x, side: fn.affine(x, angle=TURN, fit="shrink"),
        lambda side: alb.SafeRotate(15, p=1),
    ),
    Row(
        "trim",
        lambda x, side: fn.trim(
            x, margin={"uniform": [-0.1, 0.1]}, unit="share", keep_size=True, antialias=False
        ),
        lambda side: alb.CropAndPad(percent=(-0.1, 0.1), sample_independently=False),
    ),
    Row("grid_distortion", lambda x, side: fn.grid_distortion(x), lambda side: alb.GridDistortion(p=1)),
    Row(
        "optical_distortion",
        lambda x, side: fn.optical_distortion(x),
        lambda side: alb.OpticalDistortion(p=1),
    ),
    Row(  # PiecewiseAffine takes seconds an image, so the peer is the fastest warp along a grid
        "piecewise_affine",
        lambda x, side: fn.piecewise_affine(x),
        lambda side: alb.GridElasticDeform((3, 3), side // 32),
    ),
    Row("grid_shuffle", lambda x, side: fn.grid_shuffle(x), lambda side: alb.RandomGridShuffle(p=1)),
    Row(
        "coarse_dropout",
        lambda x, side: fn.coarse_dropout(x, holes={"uniform": [1, 8]}),
        lambda side: alb.CoarseDropout((1, 8), p=1),
    ),
    Row(
        "strip_dropout",
        lambda x, side: fn.strip_dropout(x, columns=2, rows=2),
        lambda side: alb.XYMasking((2, 2), (2, 2), (0, 30), (0, 30), p=1),
    ),
    Row("grid_dropout", lambda x, side: fn.grid_dropout(x), lambda side: alb.GridDropout(p=1)),
]
