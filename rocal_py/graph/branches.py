"""Builds `one_of` and `some_of`, the choices that each sample makes for itself.

Every option is added to the graph. The planner drops those that a sample does not take.
"""

import numbers
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from rocal_py.errors import GraphError
from rocal_py.graph.builder import Builder, CallSite
from rocal_py.ops.declare import OPS

Option = Callable[[str], str]
"""Adds nodes that read the named image, and gives the name of their result."""


def one_of(
    builder: Builder,
    image: str,
    options: Sequence[Option],
    arguments: Mapping[str, Any],
    name: str,
    at: CallSite,
) -> str:
    """Adds nodes that apply one of the options to an image, and returns the name of the result."""
    for key in sorted(arguments.keys() & {"n", "shuffle"}):
        raise GraphError(f"{at.of(key)}: one_of takes no `{key}`; use some_of")
    picks = _pick(builder, options, arguments, name, at)
    results = [_build(builder, option, image, f"{name}/{k}") for k, option in enumerate(options)]
    # If one is always taken, the input is no option, and its format need not match.
    fallback = [] if isinstance(p := arguments.get("p", 1), numbers.Real) and p == 1 else [image]
    return builder.add(OPS["control.select"], [picks, *results, *fallback], {}, [name], at)[0]


def some_of(
    builder: Builder,
    image: str,
    options: Sequence[Option],
    arguments: Mapping[str, Any],
    name: str,
    at: CallSite,
) -> str:
    """Adds nodes that apply `n` of the options, and returns the name of the result.

    They apply in the order listed, or with `shuffle` in the order drawn. Each turn then has all the options.
    """
    picks = _pick(builder, options, arguments, name, at)
    if arguments.get("shuffle"):
        n = arguments.get("n", 1)
        turns = min(max(n, 1), len(options)) if isinstance(n, int) else len(options)
        for turn in range(turns):
            results = [
                _build(builder, option, image, f"{name}/{turn}/{k}") for k, option in enumerate(options)
            ]
            result = name if turn == turns - 1 else f"{name}/{turn}"
            first = {"first": turn * len(options)}
            (image,) = builder.add(OPS["control.select"], [picks, *results, image], first, [result], at)
        return image
    for k, option in enumerate(options):
        inputs = [picks, _build(builder, option, image, f"{name}/{k}"), image]
        result = name if k == len(options) - 1 else f"{name}/{k}"
        (image,) = builder.add(OPS["control.select"], inputs, {"first": k}, [result], at)
    return image


BRANCHES = {"one_of": one_of, "some_of": some_of}


def _pick(
    builder: Builder, options: Sequence[Option], arguments: Mapping[str, Any], name: str, at: CallSite
) -> str:
    """Adds the node that draws which options each sample takes."""
    if (weights := arguments.get("weights")) is None:
        weights = [1] * len(options)
    if not options:
        raise GraphError(f"{at.of()}: there are no `options` to choose from")
    if not isinstance(weights, list | tuple | np.ndarray) or len(weights) != len(options):
        raise GraphError(
            f"{at.of('weights')}: `weights` must list a number for each of {len(options)} options"
        )
    return builder.add(OPS["control.pick"], [], {**arguments, "weights": weights}, [f"{name}/pick"], at)[0]


def _build(builder: Builder, option: Option, image: str, scope: str) -> str:
    """Adds an option's nodes, with their names under `scope`."""
    with builder.inside(scope):
        return option(image)
