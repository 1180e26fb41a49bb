"""`fn.random`: random numbers to give to ops as arguments, under rocAL's names."""

from collections.abc import Sequence
from typing import Any

from rocal_py.compat import calls
from rocal_py.errors import ParameterError
from rocal_py.graph import tracing
from rocal_py.graph.tracing import DataNode
from rocal_py.parameters.distributions import discrete, finite
from rocal_py.parameters.registry import Parameter


def coin_flip(
    *inputs: DataNode, probability: float = 0.5, device: str | None = None, name: str | None = None
) -> Parameter:
    """Makes an int parameter that is 1 or 0.

    Args:
        *inputs: Ignored. rocAL's programs pass a node here.
        probability: The chance of a 1.
        device: Ignored, as in rocAL.
        name: The parameter's name, which fixes its draws whatever else is in the graph.

    Returns:
        The parameter. Every node that uses it gets the same draw for a sample.

    Raises:
        ParameterError: The probability is not from 0 to 1.
    """
    if not 0 <= finite(probability, "a probability") <= 1:
        raise ParameterError(f"a probability is from 0 to 1, not {probability}")
    return Parameter(discrete([0, 1], [1 - probability, probability]), integer=True, name=name)


def uniform(
    *inputs: DataNode,
    range: Sequence[float] = (-1.0, 1.0),
    device: str | None = None,
    name: str | None = None,
) -> Any:
    """Makes a float that is uniform over a range.

    Args:
        *inputs: With a node here, as in rocAL, the result is a node of that pipeline.
        range: The lowest and the highest value.
        device: Ignored, as in rocAL.
        name: The parameter's name, which fixes its draws whatever else is in the graph.

    Returns:
        A parameter; or given an input, a node that can be an output.

    Raises:
        ParameterError: The range is not two finite numbers in order.
    """
    return _drawn(inputs, {"uniform": range}, name)


def normal(
    *inputs: DataNode,
    mean: float = 0.0,
    stddev: float = 1.0,
    device: str | None = None,
    name: str | None = None,
) -> Any:
    """Makes a float that is normally distributed.

    Args:
        *inputs: With a node here, as in rocAL, the result is a node of that pipeline.
        mean: Its mean.
        stddev: Its standard deviation.
        device: Ignored, as in rocAL.
        name: The parameter's name, which fixes its draws whatever else is in the graph.

    Returns:
        A parameter; or given an input, a node that can be an output.

    Raises:
        ParameterError: A number is not finite, or the deviation is negative.
    """
    return _drawn(inputs, {"normal": [mean, stddev]}, name)


def _drawn(inputs: Sequence[DataNode], distribution: dict[str, Any], name: str | None) -> Any:
    if not inputs:
        return Parameter(distribution, name=name)
    with tracing.building(inputs[0].builder):
        return calls.function("value")(value=distribution, name=name)
