"""Mappings of torchvision's automatic augmentation policies."""

from typing import Any

from rocal_py.conversion.declare import Context, torchvision
from rocal_py.conversion.steps import Steps, step
from rocal_py.conversion.torchvision.modes import warping


@torchvision("RandAugment", ops="rand_augment", tolerance=1)
def _rand_augment(
    context: Context, num_ops: int, magnitude: int, num_magnitude_bins: int, interpolation: Any, fill: Any
) -> Steps:
    strength = {"num_ops": num_ops, "magnitude": magnitude, "num_magnitude_bins": num_magnitude_bins}
    return step("rand_augment", **strength, **_warping(context, interpolation, fill))


@torchvision("TrivialAugmentWide", ops="trivial_augment_wide", tolerance=1)
def _trivial_augment(context: Context, num_magnitude_bins: int, interpolation: Any, fill: Any) -> Steps:
    modes = _warping(context, interpolation, fill)
    return step("trivial_augment_wide", num_magnitude_bins=num_magnitude_bins, **modes)


@torchvision("AutoAugment", ops="auto_augment", tolerance=1)
def _auto_augment(context: Context, policy: str, interpolation: Any, fill: Any) -> Steps:
    return step("auto_augment", policy=policy, **_warping(context, interpolation, fill))


def _warping(context: Context, interpolation: Any, fill: Any) -> dict[str, Any]:
    return {"interpolation_type": "linear"} | warping(context, interpolation, fill)
