"""Mappings of torchvision's automatic augmentation policies."""

from typing import Any

from rocal_py.conversion.declare import Context, NoEquivalentError, torchvision
from rocal_py.conversion.steps import Steps, step


@torchvision("RandAugment", ops="rand_augment", tolerance=1)
def _rand_augment(
    context: Context, num_ops: int, magnitude: int, num_magnitude_bins: int, interpolation: Any, fill: Any
) -> Steps:
    strength = {"num_ops": num_ops, "magnitude": magnitude, "num_magnitude_bins": num_magnitude_bins}
    return step("rand_augment", **strength, **_warping(context, interpolation, fill))


@torchvision("TrivialAugmentWide", ops="trivial_augment_wide", tolerance=1)
def _trivial_augment(context: Context, num_magnitude_bins: int, interpolation: Any, fill: Any) -> Steps:
    warping = _warping(context, interpolation, fill)
    return step("trivial_augment_wide", num_magnitude_bins=num_magnitude_bins, **warping)


@torchvision("AutoAugment", ops="auto_augment", tolerance=1)
def _auto_augment(context: Context, policy: str, interpolation: Any, fill: Any) -> Steps:
    return step("auto_augment", policy=policy, **_warping(context, interpolation, fill))


def _warping(context: Context, interpolation: Any, fill: Any) -> dict[str, Any]:
    """Returns the arguments for a policy's shears, shifts and rotations."""
    filters = {
        "nearest": "nearest",
        "bilinear": "linear",
        "bicubic": "cubic",
        0: "nearest",
        2: "linear",
        3: "cubic",
    }
    if interpolation not in filters or isinstance(fill, dict):
        raise NoEquivalentError("no op matches its `interpolation`, or a `fill` for each type")
    return {"interpolation_type": filters[interpolation], "fill_value": context.levels(fill or 0)}
