"""Crops, flips, resizing and normalising."""

import math

import numpy as np
from PIL import Image

from tests.ops.harness import GEOMETRY_FORMATS, Case, by_channel

MEAN, STD = np.multiply([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], 255)
RGB = [(3, "uint8"), (3, "float32"), (3, "uint16")]


def geometry(op, arguments, reference, worst=0, **options):
    return Case(op, arguments, reference, worst=worst, formats=GEOMETRY_FORMATS, **options)


def resized(size, resampling=Image.BILINEAR):
    return by_channel(lambda plane: plane.resize(size[::-1], resampling))


def window(image, draws):
    x1, y1, x2, y2 = np.rint(draws["window"]).astype(int)
    return image[y1:y2, x1:x2]


def centre(image, height, width):
    top, left = (
        round(max(side - kept, 0) / 2) for side, kept in zip(image.shape, (height, width), strict=False)
    )
    return image[top : top + height, left : left + width]


def padded_to_multiple(image):
    below, beside = (math.ceil(max(side, 50) / 32) * 32 - side for side in image.shape[:2])
    return np.pad(image, [(below, 0), (beside // 2, beside - beside // 2), (0, 0)])


def standardized(image, axes):
    return (image - image.mean(axes, keepdims=True)) / np.maximum(image.std(axes, keepdims=True), 1e-9)


def exact(op, arguments, reference, **options):
    return Case(op, arguments, reference, worst=1e-3, skippable=False, **options)


CASES = [
    geometry("copy", {}, lambda image: image),
    geometry("nop", {}, lambda image: image),
    geometry("flip", {"horizontal": 1}, np.fliplr),
    geometry("flip", {"horizontal": 1, "vertical": 1}, lambda image: image[::-1, ::-1]),
    geometry("center_crop", {"crop": (20, 33)}, lambda image: centre(image, 20, 33)),
    geometry("crop", {"crop": (20, 33), "crop_pos_x": 1, "crop_pos_y": 0}, lambda image: image[:20, -33:]),
    geometry("crop", {}, window),
    geometry(
        "crop",
        {"crop": 2**7, "crop_pos_x": 0, "crop_pos_y": 0, "pad": 7},
        lambda x: np.pad(x, [(0, 2**7 - len(x)), (0, 2**7 - x.shape[1]), (0, 0)], constant_values=7),
    ),
    geometry("resize", {"size": (19, 90)}, resized((19, 90)), 0.51),
    geometry(
        "resize", {"size": (19, 90), "interpolation_type": "cubic"}, resized((19, 90), Image.BICUBIC), 0.51
    ),
    geometry(
        "resize", {"size": (70, 23), "interpolation_type": "lanczos"}, resized((70, 23), Image.LANCZOS), 0.51
    ),
    geometry("resize", {"size": (70, 23), "interpolation_type": "nearest"}, resized((70, 23), Image.NEAREST)),
    geometry("random_resized_crop", {"size": 24}, lambda x, draws: resized((24, 24))(window(x, draws)), 0.51),
    geometry(
        "pad",
        {"padding": 2, "left": 3, "bottom": 1, "fill_value": 9},
        lambda x: np.pad(x, [(2, 3), (5, 2), (0, 0)], constant_values=9),
    ),
    geometry("pad", {"size": 50, "multiple_of": 32, "pos_x": 0.5, "pos_y": 1}, padded_to_multiple),
    geometry("rotate90", {}, lambda image, draws: np.rot90(image, int(draws["turns"]))),
    geometry("rotate90", {"turns": -1}, lambda image: np.rot90(image, -1)),
    geometry("transpose", {"perm": [1, 0, 2]}, lambda image: image.transpose(1, 0, 2)),
    geometry("random_crop", {}, window),
    geometry(
        "random_crop",
        {"crop_area_factor": 0.25, "crop_aspect_ratio": 2, "crop_pox_x": 1, "crop_pox_y": 0},
        lambda image: image[:20, -40:],
        sizes=((45, 71),),
    ),
    geometry(
        "resize_crop",
        {"resize_width": 30, "resize_height": 24},
        lambda x, draws: resized((24, 30))(window(x, draws)),
        0.51,
    ),
    geometry(
        "resize_crop_mirror",
        {"resize_width": 30, "resize_height": 24, "crop_w": 50, "crop_h": 11, "mirror": 1},
        lambda x: resized((24, 30))(x[:11, :50])[:, ::-1],
        0.51,
    ),
    geometry(
        "roi_resize",
        {"resize_width": 30, "resize_height": 24, "roi_w": 50, "roi_h": 99, "roi_pos_x": 7, "roi_pos_y": 3},
        lambda x: resized((24, 30))(x[3:, 7:57]),
        0.51,
        sizes=((45, 71),),
    ),
    Case(
        "resize_mirror_normalize",
        {"size": (19, 90), "mirror": 1, "stats": "imagenet"},
        lambda image: (resized((19, 90))(image)[:, ::-1] - MEAN) / STD,
        worst=0.01,
        formats=RGB,
        skippable=False,
    ),
    exact("normalize", {"stats": "imagenet"}, lambda image: (image - MEAN) / STD, formats=RGB),
    exact("normalize", {"mean": 100, "stddev": 50, "scale": 2, "shift": 1}, lambda x: 2 * (x - 100) / 50 + 1),
    exact("normalize", {}, lambda image: standardized(image, None)),
    exact("normalize", {"axes": [0, 1]}, lambda image: standardized(image, (0, 1)), formats=GEOMETRY_FORMATS),
    exact(
        "crop_mirror_normalize",
        {"crop": (20, 33), "mirror": 1, "mean": list(MEAN), "std": list(STD), "units": "byte"},
        lambda image: (centre(image, 20, 33)[:, ::-1] - MEAN) / STD,
        formats=RGB,
    ),
]
