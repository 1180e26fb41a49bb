"""Mappings of torchvision's warps."""

from collections.abc import Sequence
from typing import Any

from rocal_py.conversion.declare import Context, NoEquivalentError, torchvision
from rocal_py.conversion.spatial import SPLINE
from rocal_py.conversion.steps import Steps, step, uniform
from rocal_py.conversion.torchvision.modes import warping

Range = Sequence[float]

_EDGE_ERROR = 1.5  # Pillow does not blend an image's edge into the fill


@torchvision("RandomRotation", ops="affine", tolerance=_EDGE_ERROR, limits="`expand` with `center`")
def _rotation(
    context: Context, degrees: Range, expand: bool, center: Range | None, interpolation: str, fill: Any
) -> Steps:
    if expand and center:
        raise NoEquivalentError("`affine` takes `expand` or `center`, but not both")
    canvas = {"expand": True} if expand else {"center": [*center]} if center else {}
    return step("affine", angle=uniform(degrees), **canvas, **warping(context, interpolation, fill))


@torchvision("RandomAffine", ops="affine", tolerance=_EDGE_ERROR)
def _affine(
    context: Context,
    degrees: Range,
    translate: Range | None,
    scale: Range | None,
    shear: Range | None,
    center: Range | None,
    interpolation: str,
    fill: Any,
) -> Steps:
    ranges = {"scale": scale, "shear_x": shear and shear[:2], "shear_y": shear and shear[2:]}
    ranges |= {f"translate_{axis}": (-most, most) for axis, most in zip("xy", translate or (), strict=False)}
    arguments = {name: uniform(ends) for name, ends in ranges.items() if ends}
    if center:
        arguments["center"] = [*center]
    angle = uniform(degrees, -1)  # here torchvision turns clockwise
    return step(
        "affine", angle=angle, **arguments, convention="torchvision", **warping(context, interpolation, fill)
    )


@torchvision("RandomPerspective", ops="perspective", tolerance=_EDGE_ERROR)
def _perspective(context: Context, distortion_scale: float, interpolation: str, fill: Any) -> Steps:
    shared = warping(context, interpolation, fill)
    return step("perspective", distortion_scale=distortion_scale, convention="torchvision", **shared)


@torchvision(
    "ElasticTransform",
    ops="elastic",
    tolerance=_EDGE_ERROR,
    differs=SPLINE,
    limits="two different `alpha` or `sigma`, a `sigma` under 0.5",
)
def _elastic(context: Context, alpha: Range, sigma: Range, interpolation: str, fill: Any) -> Steps:
    if len({*alpha}) > 1 or len({*sigma}) > 1 or sigma[0] < 0.5:
        raise NoEquivalentError("`elastic` takes one `alpha`, and one `sigma` of at least 0.5")
    return step("elastic", alpha=abs(alpha[0]), sigma=sigma[0], **warping(context, interpolation, fill))
