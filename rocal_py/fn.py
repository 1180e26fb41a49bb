"""The ops. Call them on nodes, inside `with pipe:` or a `@pipeline_def` function."""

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


def uniform(*inputs: DataNode, range: Sequence[float] = (-1.0, 1.0), name: str | None = None) -> Parameter:
    """A float parameter, uniform over `range`."""
    return Parameter({"uniform": range}, name=name)


def one_of(
    image: DataNode,
    options: Options,
    *,
    weights: Sequence[Any] | None = None,
    p: Any = 1,
    per: Literal["sample", "batch"] = "sample",
    name: str | None = None,
) -> DataNode:
    """With probability `p`, one of the options, drawn by weight. An option is a function of an image."""
    return tracing.branch("one_of", image, options, name, {"weights": weights, "p": p, "per": per})


def some_of(
    image: DataNode,
    options: Options,
    *,
    n: Any = 1,
    weights: Sequence[Any] | None = None,
    p: Any = 1,
    per: Literal["sample", "batch"] = "sample",
    name: str | None = None,
) -> DataNode:
    """With probability `p`, `n` different options, applied in the order that they are listed."""
    return tracing.branch("some_of", image, options, name, {"n": n, "weights": weights, "p": p, "per": per})


def __getattr__(name: str) -> Callable[..., Any]:
    return calls.function(name)


def __dir__() -> list[str]:
    families = (family.__name__.rpartition(".")[2] for family in (decoders, random, readers))
    return [*tracing.names_under(""), *families, "one_of", "some_of", "uniform"]
