"""Decides whether an op's levels are in 0–255 units, or in those that a 16-bit or unbounded image stores."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from rocal_py.errors import GraphError
from rocal_py.plan.format import Format
from rocal_py.plan.plan import PerSample

Units = Literal["stored", "byte"]
"""Whether levels, such as a mean and a deviation, are in the image's own units or in 0–255."""

_ADVICE = "say `units: stored` for the image's own numbers, or `units: byte` for 0–255"


def statistics_are_stored(format: Format, levels: Sequence[PerSample], units: Units | None) -> bool:
    """Whether a mean and a deviation are in the image's own units. On 16 bits, only large ones show that."""
    if units or not levels or (format.max_value or 0) <= 255:
        return units == "stored"
    if are_drawn(levels):
        raise GraphError(f"on a 16-bit image, a random mean or deviation could be in either unit; {_ADVICE}")
    if max(map(abs, levels)) <= 255:
        raise GraphError(
            f"on a 16-bit image, a mean and a deviation of up to 255 could be in either unit; {_ADVICE}"
        )
    return True


def level_is_stored(format: Format, level: PerSample, units: Units | None) -> bool:
    """Whether a grey level or an offset is in the image's own units. As with a fill, one above 255 is."""
    if units or (format.max_value or 0) <= 255:
        return units == "stored"
    is_large = bool(np.any(np.abs(level) > 255))
    if is_large and are_drawn([level]):  # or its unit would change from draw to draw
        raise GraphError(f"on a 16-bit image, a random level that passes 255 needs its unit; {_ADVICE}")
    return is_large


def are_drawn(levels: Sequence[PerSample]) -> bool:
    """Whether any of the levels differs from sample to sample."""
    return any(isinstance(level, np.ndarray) for level in levels)
