"""What mappings are written with: steps, which add nodes to a graph, and the distributions of arguments."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from rocal_py import fn
from rocal_py.errors import GraphError
from rocal_py.graph import tracing
from rocal_py.graph.tracing import DataNode

Step = Callable[[DataNode], DataNode]
"""A function that adds nodes after an image, and returns their result."""
Steps = Step | Sequence[Step]
"""One step, or several to take in turn."""


@dataclass(frozen=True)
class Views:
    """A step that makes several images of one. The steps after it are taken for each."""

    steps: Sequence[Steps]

    def __call__(self, image: DataNode) -> DataNode:
        raise GraphError("a transform that gives several images cannot be part of a random choice")


def step(op: str, /, **arguments: Any) -> Step:
    """Returns a step that calls one op."""
    return functools.partial(getattr(fn, op), **arguments)


def as_list(steps: Steps) -> list[Step]:
    """Returns one step or several as a list."""
    return [steps] if callable(steps) else list(steps)


def chain(steps: Steps) -> Step:
    """Returns one step that takes these in turn."""
    return lambda image: functools.reduce(lambda node, one: one(node), as_list(steps), image)


def one_of(options: Iterable[Steps], weights: Sequence[float] | None = None) -> Step:
    """Returns a step that takes one of the options, drawn by weight."""
    return branch("one_of", options, **({} if weights is None else {"weights": weights}))


def branch(kind: str, options: Iterable[Steps], **arguments: Any) -> Step:
    """Returns a step that adds a `one_of` or a `some_of`, with only these arguments."""
    chains = [chain(as_list(option) or step("nop")) for option in options]
    return functools.partial(_add_branch, kind, chains, **arguments)


def _add_branch(kind: str, options: Sequence[Step], image: DataNode, **arguments: Any) -> DataNode:
    return tracing.branch(kind, image, options, None, arguments)


def sometimes(steps: Steps, p: float) -> list[Step]:
    """Returns steps that take all of these with probability `p`, and else none."""
    steps = as_list(steps)
    if p >= 1 or not steps:
        return steps
    if len(steps) == 1 and isinstance(only := steps[0], functools.partial):
        earlier = only.keywords.get("p", 1)
        if isinstance(earlier, int | float):
            return [functools.partial(only, p=p * earlier)]
    return [branch("one_of", [steps], p=p)]


def uniform(ends: Sequence[float], scale: float = 1, shift: float = 0) -> Any:
    """Returns an argument that is `x * scale + shift`, for an x that is uniform between two ends.

    An argument that takes whole numbers includes both ends.
    """
    low, high = sorted(tidy(end * scale + shift) for end in ends)
    return low if low == high else {"uniform": [low, high]}


def choice(values: Iterable[float], frequencies: Iterable[float] | None = None) -> Any:
    """Returns an argument that is one of the values. By default they are equally likely."""
    values = [tidy(value) for value in values]
    if len(set(values)) == 1:
        return values[0]
    return {"values": values} | ({} if frequencies is None else {"frequencies": list(frequencies)})


def tidy(number: float) -> float:
    """Returns a number without the noise of float arithmetic, so that it reads well in a pipeline file."""
    rounded = float(f"{number:.12g}")
    return int(rounded) if rounded.is_integer() else rounded
