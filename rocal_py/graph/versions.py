"""The format versions of pipeline files, and the migration that keeps the meaning of older ones."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

VERSION = 2
VERSIONS = (1, VERSION)
"""A file that states none is of version 1."""

LATER_SETTINGS = ("rank", "world_size", "executor", "num_workers")
"""In a file of version 1 these may be the names of vars."""


def upgraded(version: int, op: str, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
    """Returns a node's arguments, from a file of some version, as the current version spells them."""
    if version == 1 and op in ("normalize", "crop_mirror_normalize", "resize_mirror_normalize"):
        given = (arguments.get(name) for name in ("mean", "std", "stddev"))
        numbers = [
            x
            for one in given
            for x in (one if isinstance(one, list | tuple | np.ndarray) else [one])
            if x is not None
        ]
        if numbers and all(isinstance(number, Real) and abs(float(number)) <= 255 for number in numbers):
            return {"units": "byte", **arguments}  # as they were on 16-bit images too
    if version == 1 and op == "gaussian_noise":
        return {"units": "byte", **arguments}
    return arguments
