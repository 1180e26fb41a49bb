"""What the mappings of the libraries' spatial transforms share."""

from collections.abc import Sequence
from typing import Any

from rocal_py.conversion.declare import NoEquivalentError

_FILTERS = [
    (0, "nearest", "nearest"),
    (1, "lanczos", "lanczos"),
    (2, "bilinear", "linear"),
    (3, "bicubic", "cubic"),
]
"""Pillow's code and name for each filter that an op has, and then our name."""
FILTERS_BY_CODE = {code: ours for code, _, ours in _FILTERS}
FILTERS_BY_NAME = {name: ours for _, name, ours in _FILTERS}

NO_FILL = {"image": 0, "mask": 0}
"""The fill of a transform that takes none."""
SPLINE = "the random field is a spline of the same strength and smoothness, not blurred noise"


def margins(padding: Any) -> dict[str, int]:
    """Returns the arguments of `pad` for one number, for x and y, or for left, top, right and bottom."""
    amounts = [*padding] if isinstance(padding, list | tuple) else [padding]
    if len(set(amounts)) == 1:
        return {"padding": amounts[0]}
    return dict(zip(("left", "top", "right", "bottom"), amounts * (4 // len(amounts)), strict=True))


def area_range(scale: Sequence[float]) -> list[float]:
    """Returns a range of shares of the area as ops take it, which is above 0 and at most 1."""
    if max(scale) > 1:
        raise NoEquivalentError(f"a share of the area is at most 1, not {max(scale)}")
    return [max(share, 1e-9) for share in sorted(scale)]
