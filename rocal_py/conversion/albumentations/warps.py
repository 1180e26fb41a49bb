"""Mappings of Albumentations' affine and perspective warps and its distortions."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from rocal_py.conversion.albumentations.opencv import NEAREST_MASKS, bordering, has, warping
from rocal_py.conversion.declare import Context, NoEquivalentError, albumentations
from rocal_py.conversion.spatial import SPLINE
from rocal_py.conversion.steps import Steps, choice, one_of, step, tidy, uniform

Range = Sequence[float]
Axes = Mapping[str, Range]

_WARP: dict[str, Any] = {"tolerance": 0.3, "only": NEAREST_MASKS, "limits": "`INTER_LANCZOS4`"}
_DISTORTION = _WARP | {"ignores": ["keypoint_remapping_method"]}  # points follow the map itself
_OWN: dict[str, Any] = {"convention": "albumentations"}
_TYPICAL_PEAK = 4.5
"""The largest magnitude among the normal draws of an elastic field: 4.4 at 224 pixels a side, 4.8 at 512."""


def _turning(
    context: Context, interpolation: int, border_mode: int, fill: Any, fill_mask: Any, rotate_method: str
) -> dict[str, Any]:
    """Returns the arguments that the affine warps share."""
    if rotate_method != "largest_box" and has(context, "boxes"):
        context.differs("a turned box is the one around its corners, as with `rotate_method='largest_box'`")
    return _OWN | warping(context, interpolation) | bordering(context, border_mode, fill, fill_mask)


def _bending(
    context: Context, interpolation: int, border_mode: int, fill: Any, fill_mask: Any
) -> dict[str, Any]:
    """Returns the arguments that the other warps share."""
    if border_mode == 0 and isinstance(fill, int | float) and fill and context.channels > 1:
        context.differs("`fill` is used for every channel, where Albumentations fills only the first")
    return warping(context, interpolation) | bordering(context, border_mode, fill, fill_mask)


def _halves(scale: Range) -> list[Range]:
    """Returns the ranges below and above 1, of which `balanced_scale` draws one."""
    low, high = scale
    return [*[(low, 1)] * (low < 1), *[(1, high)] * (high > 1)] or [(1, 1)]


@albumentations("Affine", ops="affine", **_WARP)
def _affine(
    context: Context,
    scale: Axes,
    translate_percent: Axes | None,
    translate_px: Axes | None,
    rotate: Range,
    shear: Axes,
    fit_output: bool,
    keep_ratio: bool,
    balanced_scale: bool,
    interpolation: int,
    border_mode: int,
    fill: Any,
    fill_mask: Any,
    rotate_method: str,
) -> Steps:
    amounts = {f"shear_{axis}": uniform(shear[axis]) for axis in "xy"}
    for axis in "xy":
        if translate_px:
            low, high = map(int, translate_px[axis])
            amounts[f"translate_{axis}"] = choice(range(low, high + 1))
        elif translate_percent:
            amounts[f"translate_{axis}"] = uniform(translate_percent[axis])
    arguments = {name: amount for name, amount in amounts.items() if amount}
    if translate_px and arguments.keys() & {"translate_x", "translate_y"}:
        arguments["translate_unit"] = "pixel"
    if fit_output:
        arguments["expand"] = True
    arguments |= _turning(context, interpolation, border_mode, fill, fill_mask, rotate_method)
    is_one_scale = keep_ratio or len({*scale["x"], *scale["y"]}) == 1
    ranges = [
        _halves(scale[axis]) if balanced_scale else [scale[axis]] for axis in ("x" if is_one_scale else "xy")
    ]
    options = [
        step(
            "affine",
            angle=uniform(rotate),
            **dict(zip(("scale", "scale_y"), map(uniform, scales), strict=False)),
            **arguments,
        )
        for scales in itertools.product(*ranges)
    ]
    return options if len(options) == 1 else one_of(options)


@albumentations("ShiftScaleRotate", ops="affine", **_WARP)
def _shift_scale_rotate(
    context: Context,
    shift_limit_x: Range,
    shift_limit_y: Range,
    scale_limit: Range,
    rotate_limit: Range,
    interpolation: int,
    border_mode: int,
    fill: Any,
    fill_mask: Any,
    rotate_method: str,
) -> Steps:
    return step(
        "affine",
        angle=uniform(rotate_limit),
        scale=uniform(scale_limit, shift=1),
        scale_y=uniform(scale_limit, shift=1),
        translate_x=uniform(shift_limit_x),
        translate_y=uniform(shift_limit_y),
        **_turning(context, interpolation, border_mode, fill, fill_mask, rotate_method),
    )


@albumentations("Rotate", ops="affine", **_WARP)
def _rotate(
    context: Context,
    limit: Range,
    crop_border: bool,
    interpolation: int,
    border_mode: int,
    fill: Any,
    fill_mask: Any,
    rotate_method: str,
) -> Steps:
    shared = _turning(context, interpolation, border_mode, fill, fill_mask, rotate_method)
    return step("affine", angle=uniform(limit), **{"fit": "crop"} if crop_border else {}, **shared)


@albumentations(
    "SafeRotate",
    ops="affine",
    ignores=[
        "balanced_scale",
        "fit_output",
        "keep_ratio",
        "rotate",
        "scale",
        "shear",
        "translate_percent",
        "translate_px",
    ],
    **_WARP,
)
def _safe_rotate(
    context: Context,
    limit: Range,
    interpolation: int,
    border_mode: int,
    fill: Any,
    fill_mask: Any,
    rotate_method: str,
) -> Steps:
    shared = _turning(context, interpolation, border_mode, fill, fill_mask, rotate_method)
    return step("affine", angle=uniform(limit), fit="shrink", **shared)


@albumentations(
    "Perspective",
    ops="perspective",
    **_WARP | {"only": NEAREST_MASKS | {"keep_size": [True], "fit_output": [False]}},
)
def _perspective(
    context: Context, scale: Range, interpolation: int, border_mode: int, fill: Any, fill_mask: Any
) -> Steps:
    shared = _bending(context, interpolation, border_mode, fill, fill_mask)
    return step("perspective", distortion_scale=uniform(scale), **_OWN, **shared)


@albumentations(
    "ElasticTransform",
    ops="elastic",
    differs=SPLINE,
    **_DISTORTION | {"only": NEAREST_MASKS | {"same_dxdy": [False]}},
)
def _elastic(
    context: Context,
    alpha: float,
    sigma: float,
    approximate: bool,
    noise_distribution: str,
    interpolation: int,
    border_mode: int,
    fill: Any,
    fill_mask: Any,
) -> Steps:
    if approximate:  # the Gaussian is cut to 17 taps, which smooth as much as a narrower whole one
        weights = np.exp(-((np.arange(-8, 9) / sigma) ** 2) / 2)
        sigma = weights.sum() ** 2 / (weights**2).sum() / (2 * math.sqrt(math.pi))
    # Our alpha is for uniform noise from -0.5 to 0.5. Theirs is twice that, or normal over its peak.
    strength = 2 if noise_distribution == "uniform" else math.sqrt(12) / _TYPICAL_PEAK
    shared = _bending(context, interpolation, border_mode, fill, fill_mask)
    return step("elastic", alpha=tidy(round(alpha * strength, 3)), sigma=tidy(round(sigma, 3)), **shared)


@albumentations(
    "GridDistortion", ops="grid_distortion", **_DISTORTION | {"limits": "`INTER_LANCZOS4`, over 32 steps"}
)
def _grid_distortion(
    context: Context,
    num_steps: int,
    distort_limit: Range,
    normalized: bool,
    interpolation: int,
    border_mode: int,
    fill: Any,
    fill_mask: Any,
) -> Steps:
    if num_steps > 32:
        raise NoEquivalentError(f"`grid_distortion` takes up to 32 steps, not {num_steps}")
    shared = _bending(context, interpolation, border_mode, fill, fill_mask)
    return step(
        "grid_distortion",
        num_steps=num_steps,
        stretch=sorted(distort_limit),
        normalized=normalized,
        **_OWN,
        **shared,
    )


@albumentations("OpticalDistortion", ops="optical_distortion", **_DISTORTION)
def _optical_distortion(
    context: Context,
    distort_limit: Range,
    mode: str,
    interpolation: int,
    border_mode: int,
    fill: Any,
    fill_mask: Any,
) -> Steps:
    shared = _bending(context, interpolation, border_mode, fill, fill_mask)
    return step("optical_distortion", strength=uniform(distort_limit), model=mode, **_OWN, **shared)


@albumentations(
    "PiecewiseAffine",
    ops="piecewise_affine",
    **_DISTORTION | {"limits": "`INTER_LANCZOS4`, over 8 rows or columns"},
)
def _piecewise_affine(
    context: Context,
    scale: Range,
    nb_rows: Sequence[int],
    nb_cols: Sequence[int],
    absolute_scale: bool,
    interpolation: int,
    border_mode: int,
    fill: Any,
    fill_mask: Any,
) -> Steps:
    if max(*nb_rows, *nb_cols) > 8:
        raise NoEquivalentError("`piecewise_affine` takes up to 8 rows and columns")
    shared = _OWN | _bending(context, interpolation, border_mode, fill, fill_mask)
    if absolute_scale:
        shared["unit"] = "pixel"
    counts = ([max(count, 2) for count in range(low, high + 1)] for low, high in (nb_rows, nb_cols))
    options = [
        step("piecewise_affine", grid=[*grid], stddev=uniform(scale, 1 / 3), **shared)
        for grid in itertools.product(*counts)
    ]
    return options if len(options) == 1 else one_of(options)


@albumentations("RandomGridShuffle", ops="grid_shuffle")
def _grid_shuffle(context: Context, grid: Sequence[int]) -> Steps:
    if has(context, "boxes"):
        context.differs("each cell's part of a box is a box of its own, even where two parts touch")
    return step("grid_shuffle", grid=grid)
