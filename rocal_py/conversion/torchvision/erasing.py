"""Mappings of torchvision's erasing."""

from collections.abc import Sequence
from typing import Any

from rocal_py.conversion.declare import Context, NoEquivalentError, torchvision
from rocal_py.conversion.spatial import area_range
from rocal_py.conversion.steps import Steps, step


@torchvision(
    "RandomErasing", ops="random_erase", limits="`value='random'` on an image that is not normalised"
)
def _erasing(context: Context, scale: Sequence[float], ratio: Sequence[float], value: Any) -> Steps:
    is_noise = value is None or isinstance(value, str)
    if is_noise and context.max_value is not None:
        raise NoEquivalentError("its standard normal noise would leave the range of pixels; normalise first")
    filling = {"noise": True} if is_noise else {"fill": context.levels(value)}
    return step("random_erase", random_area=area_range(scale), random_aspect_ratio=sorted(ratio), **filling)
