"""The ops, as functions. Call them on nodes, inside `with pipe:` or a `@pipeline_def` function.

Each is made on demand from its declaration in `rocal_py.ops`.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal

from rocal_py import decoders as decoders
from rocal_py import random as random
from rocal_py import readers as readers
from rocal_py.compat import calls
from rocal_py.graph import tracing
from rocal_py.graph.tracing import DataNode
from rocal_py.parameters.registry import Parameter

if TYPE_CHECKING:
    from rocal_py.signatures.ops import *  # noqa: F403

Options = Sequence[Callable[[DataNode], DataNode]]


def uniform(
    *inputs: DataNode,
    range: Sequence[float] = (-1.0, 1.0),
    device: str | None = None,
    name: str | None = None,
) -> Parameter:
    """Makes a float parameter that is uniform over a range.

    Args:
        *inputs: Ignored. rocAL's programs pass a node here.
        range: The lowest and the highest value.
        device: Ignored, as in rocAL.
        name: The parameter's name, which fixes its draws whatever else is in the graph.

    Returns:
        The parameter.

    Raises:
        ParameterError: The range is not two finite numbers in order.
    """
    return Parameter({"uniform": range}, name=name)


def one_of(
    image: DataNode,
    options: Options,
    *,
    weights: Sequence[Any] | None = None,
    p: Any = 1,
    per: Literal["sample", "batch", "frame"] = "sample",
    name: str | None = None,
) -> DataNode:
    """Applies one of the options, drawn by weight, with probability `p`.

    Args:
        image: The input.
        options: Functions of an image, such as `lambda x: fn.hue(x)`.
        weights: The relative chance of each option. By default they are equal.
        p: The chance that a sample gets any option.
        per: Whether each sample draws for itself, or each frame of a clip, or one draw serves the batch.
        name: The node's name.

    Returns:
        The result.

    Raises:
        GraphError: An option is no such function, or the options give different formats.
    """
    return tracing.branch("one_of", image, options, name, {"weights": weights, "p": p, "per": per})


def some_of(
    image: DataNode,
    options: Options,
    *,
    n: Any = 1,
    shuffle: bool = False,
    weights: Sequence[Any] | None = None,
    p: Any = 1,
    per: Literal["sample", "batch", "frame"] = "sample",
    name: str | None = None,
) -> DataNode:
    """Applies `n` different options, with probability `p`: in the order listed, unless `shuffle` is on.

    Args:
        image: The input.
        options: Functions of an image, such as `lambda x: fn.hue(x)`.
        n: How many options a sample gets.
        shuffle: Whether each sample gets its options in a random order, as with `RandomOrder`.
        weights: The relative chance of each option. By default they are equal.
        p: The chance that a sample gets any option.
        per: Whether each sample draws for itself, or each frame of a clip, or one draw serves the batch.
        name: The node's name.

    Returns:
        The result.

    Raises:
        GraphError: An option is no such function, or the options give different formats.
    """
    arguments = {"n": n, "weights": weights, "p": p, "per": per}
    if shuffle:  # left out otherwise, since a saved state's digest covers what is given
        arguments["shuffle"] = shuffle
    return tracing.branch("some_of", image, options, name, arguments)


def __getattr__(name: str) -> Callable[..., Any]:
    return calls.function(name)


def __dir__() -> list[str]:
    families = (family.__name__.rpartition(".")[2] for family in (decoders, random, readers))
    return [*tracing.names_under(""), *families, "one_of", "some_of", "uniform"]
