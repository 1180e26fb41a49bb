"""The global registry: the seed, live parameters, and rocAL's sixteen calls."""

import itertools
import numbers
import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np

from rocal_py.errors import ParameterError
from rocal_py.parameters.distributions import (
    Discrete,
    Distribution,
    Fixed,
    Uniform,
    discrete,
    finite,
    uniform,
)
from rocal_py.parameters.guards import Guards
from rocal_py.parameters.notation import parse_distribution, write_distribution
from rocal_py.parameters.plot import plot
from rocal_py.parameters.stream import Samples, Stream
from rocal_py.parameters.undecided import Undecided
from rocal_py.types import Status


class _Registry:
    """A pipeline takes no more than the seed from here, so no pipeline can disturb another."""

    def __init__(self, seed: int | None) -> None:
        self.chosen = seed is not None
        self.seed = secrets.randbits(32) if seed is None else seed
        self.serials = itertools.count()


_registry = _Registry(None)


class Parameter(Undecided):
    """A distribution that can be replaced while pipelines draw from it.

    All nodes that share a parameter see the same value for a sample.
    """

    def __init__(self, distribution: object, *, integer: bool = False, name: str | None = None) -> None:
        self.integer = integer
        self.name = name
        self.guards = Guards()
        self.update(distribution)
        self._seed, self._serial = _registry.seed, next(_registry.serials)
        self._renewals = 0
        self._latest: float | None = None

    def update(self, distribution: object) -> None:
        """Takes a number, or a distribution as a pipeline file writes it. Counts from the next batch."""
        parsed = parse_distribution(distribution)
        if self.integer:
            parsed.check_whole()
        self.guards.check({self: parsed})
        self.distribution: Distribution = parsed

    @property
    def value(self) -> Any:
        """The value of the last sample delivered, or of the last `renew()`. Reading it draws nothing."""
        if isinstance(self.distribution, Fixed):
            return (int if self.integer else float)(self.distribution.value)
        if self._latest is None:
            self._latest = self._draw()
        return self._latest

    def renew(self) -> Any:
        """Draws the next value, for use outside a pipeline."""
        self._renewals += 1
        self._latest = self._draw()
        return self._latest

    def record(self, delivered: Any) -> None:
        self._latest = np.ravel(delivered)[-1].item()

    def _draw(self) -> Any:
        stream = Stream(Samples.single(self._seed, self._renewals), f"parameter#{self._serial}")
        return np.asarray(self.distribution.draw(stream, self.integer)).item()

    def __repr__(self) -> str:
        return f"Parameter({write_distribution(self.distribution)}, integer={self.integer})"

    def _repr_svg_(self) -> str:
        """A notebook plots the distribution, or the schedule."""
        title = f"{self.name or 'parameter'}: {write_distribution(self.distribution)}"
        return plot(self.distribution, self.integer, title.replace("'", ""))


def checked_seed(seed: object) -> int:
    if isinstance(seed, bool) or not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**32:
        raise ParameterError(f"a seed is a whole number from 0 to 2**32 - 1, not {seed!r}")
    return int(seed)


def set_seed(seed: int) -> None:
    """Seeds the parameters made from now on, and the pipelines that are given no seed of their own."""
    global _registry
    _registry = _Registry(checked_seed(seed))


def get_seed() -> int:
    """The seed last set; until then, one from the operating system."""
    return _registry.seed


def seed_is_chosen() -> bool:
    return _registry.chosen


def create_int_parameter(value: int) -> Parameter:
    return Parameter(_fixed(value), integer=True)


def create_float_parameter(value: float) -> Parameter:
    return Parameter(_fixed(value))


def create_int_uniform_rand(start: int, end: int) -> Parameter:
    """Both ends are included."""
    return Parameter(uniform(start, end), integer=True)


def create_float_uniform_rand(start: float, end: float) -> Parameter:
    return Parameter(uniform(start, end))


def create_int_rand(values: Sequence[int], frequencies: Sequence[float]) -> Parameter:
    """Each value is drawn in proportion to its frequency."""
    return Parameter(discrete(values, frequencies), integer=True)


def create_float_rand(values: Sequence[float], frequencies: Sequence[float]) -> Parameter:
    """Each value is drawn in proportion to its frequency."""
    return Parameter(discrete(values, frequencies))


def update_int_parameter(value: int, parameter: Parameter) -> Status:
    return _update(parameter, True, _fixed(value))


def update_float_parameter(value: float, parameter: Parameter) -> Status:
    return _update(parameter, False, _fixed(value))


def update_int_uniform_rand(start: int, end: int, parameter: Parameter) -> Status:
    return _update(parameter, True, uniform(start, end))


def update_float_uniform_rand(start: float, end: float, parameter: Parameter) -> Status:
    return _update(parameter, False, uniform(start, end))


def update_int_rand(values: Sequence[int], frequencies: Sequence[float], parameter: Parameter) -> Status:
    return _update(parameter, True, discrete(values, frequencies))


def update_float_rand(values: Sequence[float], frequencies: Sequence[float], parameter: Parameter) -> Status:
    return _update(parameter, False, discrete(values, frequencies))


def get_int_value(parameter: Parameter) -> int:
    """The value of the last sample delivered. It draws nothing."""
    return int(_of_type(parameter, True).value)


def get_float_value(parameter: Parameter) -> float:
    """The value of the last sample delivered. It draws nothing."""
    return float(_of_type(parameter, False).value)


def _fixed(value: object) -> Fixed:
    return Fixed(finite(value, "the value"))


def _of_type(parameter: object, integer: bool) -> Parameter:
    if not isinstance(parameter, Parameter) or parameter.integer != integer:
        message = f"this call takes {'an int' if integer else 'a float'} parameter, not {parameter!r}"
        raise ParameterError(message, Status.INVALID_PARAMETER_TYPE)
    return parameter


def _update(parameter: Parameter, integer: bool, distribution: Distribution) -> Status:
    kind = type(_of_type(parameter, integer).distribution)
    if kind is not type(distribution):
        call = {Fixed: "parameter", Uniform: "uniform_rand", Discrete: "rand"}.get(kind)
        fix = f"update_{'int' if integer else 'float'}_{call}" if call else "its own update()"
        raise ParameterError(f"{parameter!r} is of another kind; use {fix}", Status.INVALID_PARAMETER_TYPE)
    parameter.update(distribution)
    return Status.OK
