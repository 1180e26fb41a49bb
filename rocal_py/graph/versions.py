"""The format versions of pipeline files, and the migration that keeps the meaning of older ones."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from rocal_py.lowering.normalization import fits_axes

VERSION = 2
VERSIONS = (1, VERSION)
"""A file that states none is of version 1."""

LATER_SETTINGS = ("rank", "world_size", "executor", "num_workers")
"""In a file of version 1 these may be the names of vars."""


def upgraded(version: int, op: str, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    """Returns a node's arguments, from a file of some version, as the current version spells them."""
    if version == 1 and op == "normalize":
        axes, mean, stddev = (_items(arguments.get(name)) for name in ("axes", "mean", "stddev"))
        if not fits_axes(axes, mean, stddev, arguments.get("stats") or None):  # they had no effect
            arguments = {name: value for name, value in arguments.items() if name != "axes"}
    if version == 1 and op in ("normalize", "crop_mirror_normalize", "resize_mirror_normalize"):
        numbers = [x for name in ("mean", "std", "stddev") for x in _items(arguments.get(name))]
        if numbers and all(isinstance(number, Real) and abs(float(number)) <= 255 for number in numbers):
            return {"units": "byte", **arguments}  # as they were on 16-bit images too
    if version == 1 and op == "gaussian_noise":
        return {"units": "byte", **arguments}
    return arguments


def _items(value: Any) -> list[Any]:
    """Returns the items of an argument that is one value, a list of them, or unset."""
    value = value.tolist() if isinstance(value, np.ndarray) else value
    items = value if isinstance(value, list | tuple) else [value]
    return [item for item in items if item not in (None, "")]
