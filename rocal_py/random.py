"""Random numbers. With no input each is a parameter; with one, as in rocAL, a node that can be an output."""

from collections.abc import Sequence
from typing import Any

from rocal_py.compat import calls
from rocal_py.errors import ParameterError
from rocal_py.graph import tracing
from rocal_py.graph.tracing import DataNode
from rocal_py.parameters.distributions import discrete, finite
from rocal_py.parameters.registry import Parameter


def coin_flip(*inputs: DataNode, probability: float = 0.5, name: str | None = None) -> Parameter:
    """An int parameter: 1 with this probability, else 0."""
    if not 0 <= finite(probability, "a probability") <= 1:
        raise ParameterError(f"a probability is from 0 to 1, not {probability}")
    return Parameter(discrete([0, 1], [1 - probability, probability]), integer=True, name=name)


def uniform(*inputs: DataNode, range: Sequence[float] = (-1.0, 1.0), name: str | None = None) -> Any:
    return _drawn(inputs, {"uniform": range}, name)


def normal(*inputs: DataNode, mean: float = 0.0, stddev: float = 1.0, name: str | None = None) -> Any:
    return _drawn(inputs, {"normal": [mean, stddev]}, name)


def _drawn(inputs: Sequence[DataNode], distribution: dict[str, Any], name: str | None) -> Any:
    if not inputs:
        return Parameter(distribution, name=name)
    with tracing.building(inputs[0].builder):
        return calls.function("value")(value=distribution, name=name)
