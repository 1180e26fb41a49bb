"""The rules that a scheduled table must keep. Kernels trust the table, so a broken rule corrupts memory."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.plan.primitive import primitive_of
from rocal_py.plan.step import (
    ALIAS,
    DEAD,
    EXTERNAL,
    FUSED,
    GATHER,
    NONE,
    OUTPUT,
    POINTWISE,
    REDUCE,
    SOURCE,
    VIEW,
)


def check_table(table: NDArray[Any], param_count: int) -> None:
    """Raises `AssertionError` for the first live step that breaks a rule. See `Plan.validate`."""
    numbers = np.flatnonzero(table["place"] != DEAD)
    steps = table[numbers]

    def require(applies: Any, holds: NDArray[np.bool_], rule: str) -> None:
        for number in numbers[applies & ~holds]:
            raise AssertionError(f"step {number} ({primitive_of(table[number]['primitive']).name}) {rule}")

    kind = steps["kind"]
    reads = kind != SOURCE
    has_other = steps["other"] != NONE
    for name, applies in ("input", reads), ("other", has_other):
        require(applies, (steps[name] >= 0) & (steps[name] < numbers), f"must come after its {name}")
        is_shared = (table["place"][steps[name]] == EXTERNAL) & (name == "other")  # no group computes it
        in_group = table["group"][steps[name]] == steps["group"]
        require(applies, in_group | is_shared, f"must be in its {name}'s group")
        require(applies, table["place"][steps[name]] != DEAD, f"reads an {name} that is not computed")
    require(True, (steps["params"] >= 0) & (steps["params"] < param_count), "has its params out of range")
    for start, end, side in ("left", "right", "width"), ("top", "bottom", "height"):
        inside = (steps[start] >= 0) & (steps[start] < steps[end]) & (steps[end] <= steps[side])
        require(True, inside, "needs a window inside its image")

    parents = table[steps["input"]]
    same_size = (parents["width"] == steps["width"]) & (parents["height"] == steps["height"])
    require((kind == POINTWISE) | (kind == OUTPUT), same_size, "must have the size of its input")
    require((kind == GATHER) | (kind == REDUCE), parents["place"] != FUSED, "needs its input in memory")
    require(has_other, table["place"][steps["other"]] != FUSED, "needs its other input in memory")
    require(steps["place"] == FUSED, steps["readers"] == 1, "is fused, and so must have one reader")
    require(steps["place"] == ALIAS, kind == VIEW, "is an alias, and so must be a view")
    require(
        reads & (parents["place"] == FUSED),
        _window_sizes(parents) == _window_sizes(steps),
        "needs its tile's size",
    )
    require(kind == OUTPUT, steps["address"] != 0, "has nowhere to write")


def _window_sizes(steps: NDArray[Any]) -> NDArray[np.int64]:
    """Returns the width and height of each step's window, as one number."""
    widths = (steps["right"] - steps["left"]).astype(np.int64)
    return np.asarray(widths << 32 | steps["bottom"] - steps["top"])
