"""Ops that change no pixel: random values as outputs, and the parts of a random choice.

`one_of`, `some_of` and a `p` on a block of nodes are built from `control.pick` and `control.select`.
"""

from typing import Annotated, Literal

import numpy as np

from rocal_py.arguments import Float, Fraction, Int, NonNegative, Within
from rocal_py.errors import GraphError
from rocal_py.lowering.chunk import Column
from rocal_py.lowering.image import Image
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream


@op("control.pick")
def pick(
    *,
    random: Stream,
    weights: tuple[NonNegative, ...],
    n: Annotated[Int, Within(0)] = 1,
    p: Fraction = 1.0,
    per: Literal["sample", "batch", "frame"] = "sample",
    shuffle: bool = False,
) -> Column:
    """Picks `n` different options at random, and gives a flag for each option that says if it was picked.

    `weights` has a weight for each option. With probability 1 - `p`, none is picked. `per: batch` makes one
    choice for the whole batch, and cannot use values that are drawn per sample. `per: frame` makes one for
    each frame of a clip. It is an error if fewer than `n` weights are above 0.

    With `shuffle` there is a set of flags for each turn: for the option drawn first, then second, and so on.
    """
    if per == "batch" and any(isinstance(value, np.ndarray) for value in (*weights, n, p)):
        raise GraphError("a choice per batch cannot use values drawn per sample; give them `per: batch` too")
    draws = (random.of_batch() if per == "batch" else random).uniforms(len(weights) + 1)
    weight_rows = np.stack(np.broadcast_arrays(*weights), axis=-1)
    if np.any(np.count_nonzero(weight_rows, axis=-1) < n):
        raise GraphError(
            f"it cannot pick {np.max(n)} of {np.count_nonzero(weight_rows, axis=-1).min()} options"
        )
    # The largest keys are a weighted draw without replacement (Efraimidis and Spirakis).
    ranks = (weight_rows / np.log(draws[:, 1:])).argsort(axis=1).argsort(axis=1)
    picked = ranks < np.expand_dims(n * (draws[:, 0] < p), -1)
    if shuffle:
        turns = [picked & (ranks == turn) for turn in range(len(weights))]
        picked = np.concatenate(turns, axis=1)
    return Column(picked[0] if per == "batch" and len(picked) == 1 else picked)


@op("control.select")
def select(picks: Column, *options: Image, first: Annotated[int, Within(0)] = 0) -> Image:
    """Gives each sample the image of the option that a `control.pick` flagged, or else the last option's.

    `first` is the number of the flag that belongs to the first option.
    """
    if not options or picks.rows.dtype != bool or first + len(options) - 1 > picks.rows.shape[-1]:
        raise GraphError("it needs the flags of a `control.pick`, with one for each option but the last")
    result = options[-1]
    for index, option in enumerate(options[:-1]):
        result = option.where(picks.rows.T[first + index], result)
    return result


@op
def value(*, random: Stream, value: Float) -> Column:
    """Turns a number, a distribution or a parameter into an output, with one float32 for each sample."""
    return Column(np.broadcast_to(np.float32(value), len(random.samples)))


@op
def nop(image: Image) -> Image:
    """Gives the image as it is."""
    return image


@op
def copy(image: Image) -> Image:
    """Gives the image as it is. Use it to change `output_layout` or `output_dtype` alone."""
    return image
