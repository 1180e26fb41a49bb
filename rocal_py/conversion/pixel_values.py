"""The steps that turn pixels into floats and normalise them, which all libraries' mappings share."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rocal_py.conversion.declare import Context
from rocal_py.conversion.steps import Step, step, tidy

TO_FRACTIONS = step("normalize", stddev=255, units="byte")
"""The step that gives floats from 0 to 1."""

_IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def to_fractions(context: Context) -> list[Step]:
    """Returns the steps that make pixels floats from 0 to 1. Floats stay as they are."""
    if context.is_float:
        return []
    context.is_float, context.max_value, context.is_as_given = True, 1, False
    return [TO_FRACTIONS]


def normalized(context: Context, mean: Any, std: Any, scale: float, units: str) -> Step:
    """Returns the step that normalises the image by a mean and a deviation, each times `scale`."""
    mean, std = (np.ravel(np.asarray(values, np.float32)) for values in (mean, std))
    context.is_float, context.max_value = True, None
    is_imagenet = mean.shape == std.shape == (3,) and np.allclose((mean, std), _IMAGENET)
    if is_imagenet and scale == 255 and units == "byte":
        return step("normalize", stats="imagenet")
    return step("normalize", mean=_scaled(mean, scale), stddev=_scaled(std, scale), units=units)


def without_needless_scaling(steps: Sequence[Step]) -> list[Step]:
    """Drops each `TO_FRACTIONS` that a `normalize` in 0–255 units follows, since that takes bytes too."""

    def takes_bytes(later: Any) -> bool:
        arguments = getattr(later, "keywords", {})
        return "stats" in arguments or ("mean" in arguments and arguments.get("units") == "byte")

    pairs = zip(steps, [*steps[1:], None], strict=False)
    return [one for one, later in pairs if one is not TO_FRACTIONS or not takes_bytes(later)]


def _scaled(values: Iterable[np.float32], scale: float) -> list[float]:
    return [tidy(float(str(value)) * scale) for value in values]  # as text, float32's 0.485 is just that
