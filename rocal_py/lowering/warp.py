"""Lowers warps: each pixel of the result shows the point of the input that a coordinate map gives."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.arguments import Fill
from rocal_py.errors import GraphError
from rocal_py.formulas import maps
from rocal_py.lowering.annotations.copies import with_copies
from rocal_py.lowering.annotations.points import OUTLINE, Floats
from rocal_py.lowering.borders import Border, border_for, fold_params, with_margin
from rocal_py.lowering.geometry import BLACK, pad_value
from rocal_py.lowering.image import AS_IMAGE, MAP_ENTRIES, Following, Image
from rocal_py.plan.plan import PerSample, stack
from rocal_py.plan.step import EVERYWHERE
from rocal_py.primitives import geometry as primitives
from rocal_py.primitives.geometry import CoordinateMap, coordinate_map
from rocal_py.types import Interpolation

Matrix = tuple[PerSample, ...]
"""A map from output to input points, by rows: 6 entries if affine, or 8 if projective. The ninth is 1."""

_TAPS = {Interpolation.NEAREST: 1, Interpolation.LINEAR: 2, Interpolation.CUBIC: 4}
"""How many pixels each interpolation reads along an axis."""
_POWERS = 0, 0, 1, 0, 0, 1, -1, -1
"""Where pixels are s times as many along each axis, a matrix's entries grow by these powers of s."""


def project(
    image: Image,
    matrix: Matrix,
    interpolation: Interpolation = Interpolation.LINEAR,
    fill: Fill = BLACK,
    size: tuple[PerSample, PerSample] | None = None,
    border: Border = "constant",
) -> Image:
    """Applies an affine or projective warp. `size` is the result's (height, width), if not the image's."""
    point_map = coordinate_map(maps.affine if len(matrix) == 6 else maps.projective)
    entries = dict(zip(MAP_ENTRIES, matrix, strict=False))
    return _warp(image, point_map, stack(*matrix), interpolation, fill, size, 0, entries, border)


def warp(
    image: Image,
    point_map: CoordinateMap,
    params: NDArray[np.float32],
    interpolation: Interpolation = Interpolation.LINEAR,
    fill: Fill = BLACK,
    size: tuple[PerSample, PerSample] | None = None,
    reach: PerSample = EVERYWHERE,
    border: Border = "constant",
    smooth_params: NDArray[np.float32] | None = None,
) -> Image:
    """Applies a nonlinear warp.

    Args:
        image: The image to warp.
        point_map: A `coordinate_map`, which takes a point of the result to a point of the input.
        params: The map's params: one row, or a row for each sample.
        interpolation: Nearest, linear or cubic.
        fill: What shows where the map leaves the input.
        size: The height and width of the result; by default the image's.
        reach: The furthest that the map moves any point along either axis, in pixels.
        border: What shows outside the input in place of `fill`. It needs a map of `formulas.maps`.
        smooth_params: For a map that jumps, the params of a continuous one near it, which points follow.
    """
    return _warp(
        image, point_map, params, interpolation, fill, size, reach, {"nonlinear": True}, border, smooth_params
    )


def jitter_pixels(
    image: Image, point_map: CoordinateMap, params: NDArray[np.float32], reach: PerSample
) -> Image:
    """Replaces each pixel with the one that `point_map` picks, at most `reach` pixels away on either axis.

    This counts as noise and not as a geometric step, so annotations stay where they are.
    """
    bare = replace(image, annotations={})
    picked = _warp(bare, point_map, params, Interpolation.NEAREST, BLACK, None, reach, {})
    return replace(image, steps=picked.steps)


def about(matrix: Matrix, output_point: Matrix, input_point: Matrix) -> Matrix:
    """Returns the affine map that has this 2×2 matrix and takes `output_point` to `input_point`."""
    xx, xy, yx, yy = matrix
    x, y = output_point
    u, v = input_point
    return xx, xy, u - xx * x - xy * y, yx, yy, v - yx * x - yy * y


def _warp(
    image: Image,
    point_map: CoordinateMap,
    params: NDArray[np.float32],
    interpolation: Interpolation,
    fill: Fill,
    size: tuple[PerSample, PerSample] | None,
    reach: PerSample,
    step: dict[str, Any],
    border: Border = "constant",
    smooth_params: NDArray[np.float32] | None = None,
) -> Image:
    """Adds a warp step. `step` has its further fields: the entries of a matrix, or `nonlinear`."""
    if interpolation not in _TAPS:
        raise GraphError(
            f"a warp's interpolation is nearest, linear or cubic, not {interpolation.name.lower()}"
        )
    height, width = size or (image.height, image.width)
    curve = point_map.formula, params if smooth_params is None else smooth_params

    def move(target: Image, how: Following) -> Image:
        if how.scale > 1:
            if "nonlinear" in step:
                raise GraphError("a field that is larger than its image cannot follow a curved warp")
            matrix = tuple(
                entry * how.scale**power for entry, power in zip(step.values(), _POWERS, strict=False)
            )
            sampling = Interpolation.NEAREST if how.as_mask else interpolation
            scaled = height * how.scale, width * how.scale
            return project(target, matrix, sampling, fill, scaled, border_for(target, how, border))
        taps = 1 if how.as_mask else _TAPS[interpolation]
        folds = border_for(target, how, border) != "constant"
        # The kernel's float32 points are not quite the planner's.
        margin = EVERYWHERE if folds and border != "replicate" else reach + taps / 2 + 1
        primitive = primitives.warp(point_map, taps, target.format.dtype, target.format.channels, folds)
        fields = {"margin_x": margin, "margin_y": margin, "exact": taps == 1, **step}
        warped = target.moved(
            primitive,
            height,
            width,
            (1, 1) if size else target.min_size,
            repeat=move,
            curve=curve if "nonlinear" in step else None,
            params=_joined(fold_params(target, border), params) if folds else params,
            pad=[0] * 4 if folds else pad_value(target, fill, how.as_mask),
            **fields,
        )
        if folds and (taps > 2 or (taps == 2 and border == "wrap")):
            # Such taps straddle the image's edge, so the pixels come from a copy that has a narrow border.
            wider = with_margin(replace(target, annotations={}), border, taps // 2)
            folded = _joined(fold_params(target, border, taps // 2), params)
            fields |= _shifted(step, taps // 2)
            return replace(warped, steps=wider.moved(primitive, height, width, params=folded, **fields).steps)
        return warped

    def shown() -> Floats:
        x, y = OUTLINE.T[..., None] * stack(width, height, image.steps).T[:2, None]
        points = np.stack(point_map.formula(x.astype(np.float32), y.astype(np.float32), params.T))
        return np.concatenate([points.min(axis=1), points.max(axis=1)]).T

    return move(with_copies(image, border, shown), AS_IMAGE)


def _joined(first: NDArray[np.float32], second: NDArray[np.float32]) -> NDArray[np.float32]:
    """Returns two sets of params end to end. Each is one row, or a row for each sample."""
    samples = np.broadcast_shapes(first.shape[:-1], second.shape[:-1])
    return np.concatenate([np.broadcast_to(one, (*samples, one.shape[-1])) for one in (first, second)], -1)


def _shifted(step: dict[str, Any], by: int) -> dict[str, Any]:
    """Returns the entries of a step's map, for an input with so many more pixels to the left and above."""
    xx, xy, x0, yx, yy, y0, wx, wy = (step.get(name, name in ("xx", "yy")) for name in MAP_ENTRIES)
    entries = xx + by * wx, xy + by * wy, x0 + by, yx + by * wx, yy + by * wy, y0 + by
    return dict(zip(MAP_ENTRIES, entries, strict=False))
