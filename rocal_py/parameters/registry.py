"""Live parameters and the global seed: `Parameter`, and rocAL's sixteen calls for them.

See docs/parameters.md for how distributions are written, and for what a draw depends on.
"""

import itertools
import numbers
import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np

from rocal_py.errors import ParameterError
from rocal_py.parameters.arithmetic import DrawnOperand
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
from rocal_py.types import Status


class _Registry:
    """The global seed, and a counter that numbers the parameters made since it was set.

    A pipeline takes only the seed from here, so no pipeline can disturb another.
    """

    def __init__(self, seed: int | None) -> None:
        self.chosen = seed is not None
        self.seed = secrets.randbits(32) if seed is None else seed
        self.serials = itertools.count()


_registry = _Registry(None)


class Parameter(DrawnOperand):
    """A distribution that can be given for a numeric op argument, and be replaced while pipelines run.

    All nodes that share a parameter see the same value for a sample. Arithmetic on it, as in `90 * coin`,
    can be given wherever it can.

    Args:
        distribution: A number, or a distribution or schedule as a pipeline file writes it, such as
            `{"uniform": [0, 1]}`.
        integer: Whether to draw ints. Otherwise the values are floats.
        name: The parameter's key in `pipe.parameters`. Without one, the pipeline chooses a name.

    Raises:
        ParameterError: The distribution is invalid, or lists a fraction although `integer` is set.

    Example:
        >>> import rocal_py as rp
        >>> angle = rp.Parameter({"uniform": [-10, 10]}, name="angle")
        >>> -10 <= angle.renew() <= 10
        True
    """

    def __init__(self, distribution: object, *, integer: bool = False, name: str | None = None) -> None:
        self.integer = integer
        self.name = name
        self.guards = Guards()
        self.update(distribution)
        self._seed = _registry.seed
        self._serial = next(_registry.serials)
        self._renewals = 0
        self._latest: float | None = None

    def update(self, distribution: object) -> None:
        """Replaces the distribution, from the next batch that the caller receives. Any thread may call it.

        Args:
            distribution: A number, or a distribution or schedule as a pipeline file writes it. It may be of
                another kind than the old one.

        Raises:
            ParameterError: The distribution is invalid, lists a fraction for an int parameter, or does not
                suit an argument that a built pipeline draws from this parameter. Nothing is changed.
            StateError: A pipeline that uses the parameter runs in DataLoader workers.

        Example:
            >>> import rocal_py as rp
            >>> gain = rp.Parameter(1.0)
            >>> gain.update({"uniform": [0.5, 1.5]})
            >>> gain
            Parameter({'uniform': [0.5, 1.5]}, integer=False)
        """
        parsed = parse_distribution(distribution)
        if self.integer:
            parsed.check_whole()
        self.guards.check({self: parsed})
        self.distribution: Distribution = parsed

    @property
    def value(self) -> Any:
        """The current value. Reading it again gives the same number, and changes no pipeline's draws.

        Returns:
            An int or a float. It is the constant, if there is one, or else the value of the last sample
            delivered or of the last `renew()`, whichever came later; before either, a first draw.

        Raises:
            ParameterError: In that first draw, a range whose ends vary ends below its start.
        """
        if isinstance(self.distribution, Fixed):
            return (int if self.integer else float)(self.distribution.value)
        if self._latest is None:
            self._latest = self._draw()
        return self._latest

    def renew(self) -> Any:
        """Draws the next value, for use outside a pipeline.

        The sequence depends on the global seed when the parameter was made, and on how many parameters had
        been made since that seed was set. A schedule gives its value at epoch 0 or training step 0.

        Returns:
            The new `value`: an int or a float.

        Raises:
            ParameterError: A range whose ends vary ends below its start.

        Example:
            >>> import rocal_py as rp
            >>> die = rp.create_int_uniform_rand(1, 6)
            >>> die.renew() == die.value
            True
        """
        self._renewals += 1
        self._latest = self._draw()
        return self._latest

    def record(self, delivered: Any) -> None:
        """Sets `value` from a batch. A pipeline calls this as it delivers the batch.

        Args:
            delivered: The batch's draws from this parameter, as an array or one number. The last is kept.
        """
        self._latest = np.ravel(delivered)[-1].item()

    def _draw(self) -> Any:
        """Returns the value for the current number of renewals, from a stream that no pipeline uses."""
        stream = Stream(Samples.single(self._seed, self._renewals), f"parameter#{self._serial}")
        return np.asarray(self.distribution.draw(stream, self.integer)).item()

    def __repr__(self) -> str:
        return f"Parameter({write_distribution(self.distribution)}, integer={self.integer})"

    def _repr_svg_(self) -> str:
        """Returns a plot of the distribution or the schedule, which notebooks show."""
        title = f"{self.name or 'parameter'}: {write_distribution(self.distribution)}"
        return plot(self.distribution, self.integer, title.replace("'", ""))


def checked_seed(seed: object) -> int:
    """Returns a seed as a plain int, or raises a `ParameterError` unless it is an int from 0 to 2**32 - 1."""
    if isinstance(seed, bool) or not isinstance(seed, numbers.Integral) or not 0 <= int(seed) < 2**32:
        raise ParameterError(f"a seed is a whole number from 0 to 2**32 - 1, not {seed!r}")
    return int(seed)


def set_seed(seed: int) -> None:
    """Sets the global seed, for the parameters made from now on and the new pipelines that are given no seed.

    Args:
        seed: An int from 0 to 2**32 - 1.

    Raises:
        ParameterError: The seed is not an int in that range.

    Example:
        >>> import rocal_py as rp
        >>> rp.set_seed(7)
        >>> rp.get_seed()
        7
    """
    global _registry
    _registry = _Registry(checked_seed(seed))


def get_seed() -> int:
    """Returns the global seed.

    Returns:
        The seed last given to `set_seed`; until then, a random one from the operating system.
    """
    return _registry.seed


def seed_is_chosen() -> bool:
    """Whether `set_seed` has been called. If not, the global seed came from the operating system."""
    return _registry.chosen


def create_int_parameter(value: int) -> Parameter:
    """Creates an int parameter with a constant value.

    Args:
        value: The value for every sample, until `update_int_parameter` changes it.

    Returns:
        The new parameter.

    Raises:
        ParameterError: The value is not a whole number.

    Example:
        >>> import rocal_py as rp
        >>> rp.create_int_parameter(3)
        Parameter(3, integer=True)
    """
    return Parameter(_fixed(value), integer=True)


def create_float_parameter(value: float) -> Parameter:
    """Creates a float parameter with a constant value.

    Args:
        value: The value for every sample, until `update_float_parameter` changes it.

    Returns:
        The new parameter.

    Raises:
        ParameterError: The value is not a finite number.

    Example:
        >>> import rocal_py as rp
        >>> rp.create_float_parameter(0.5)
        Parameter(0.5, integer=False)
    """
    return Parameter(_fixed(value))


def create_int_uniform_rand(start: int, end: int) -> Parameter:
    """Creates an int parameter that is drawn uniformly from a range, with both ends included.

    Args:
        start: The lowest value.
        end: The highest value.

    Returns:
        The new parameter.

    Raises:
        ParameterError: An end is not a whole number, or `end` is below `start`.

    Example:
        >>> import rocal_py as rp
        >>> rp.create_int_uniform_rand(1, 3).renew() in (1, 2, 3)
        True
    """
    return Parameter(uniform(start, end), integer=True)


def create_float_uniform_rand(start: float, end: float) -> Parameter:
    """Creates a float parameter that is drawn uniformly from a range.

    Args:
        start: The lower end of the range.
        end: The upper end of the range.

    Returns:
        The new parameter.

    Raises:
        ParameterError: An end is not a finite number, or `end` is below `start`.

    Example:
        >>> import rocal_py as rp
        >>> 0.8 <= rp.create_float_uniform_rand(0.8, 1.2).renew() <= 1.2
        True
    """
    return Parameter(uniform(start, end))


def create_int_rand(values: Sequence[int], frequencies: Sequence[float]) -> Parameter:
    """Creates an int parameter that draws each of some values in proportion to its frequency.

    Args:
        values: The values to draw from.
        frequencies: A weight for each value, to any scale. A value with the weight 0 is never drawn.

    Returns:
        The new parameter.

    Raises:
        ParameterError: The lists are empty or differ in length, a value is not a whole number, or the
            frequencies are negative, not finite or all zero.

    Example:
        >>> import rocal_py as rp
        >>> mirror = rp.create_int_rand([0, 1], [3, 1])  # 1 for a quarter of the samples
        >>> mirror.renew() in (0, 1)
        True
    """
    return Parameter(discrete(values, frequencies), integer=True)


def create_float_rand(values: Sequence[float], frequencies: Sequence[float]) -> Parameter:
    """Creates a float parameter that draws each of some values in proportion to its frequency.

    Args:
        values: The values to draw from.
        frequencies: A weight for each value, to any scale. A value with the weight 0 is never drawn.

    Returns:
        The new parameter.

    Raises:
        ParameterError: The lists are empty or differ in length, a number is not finite, or the frequencies
            are negative or all zero.
    """
    return Parameter(discrete(values, frequencies))


def update_int_parameter(value: int, parameter: Parameter) -> Status:
    """Changes the value of a constant int parameter, from the next batch on.

    Args:
        value: The new value.
        parameter: A constant int parameter, as from `create_int_parameter`.

    Returns:
        `Status.OK`. Every failure raises, and changes nothing.

    Raises:
        ParameterError: The parameter is of another type or kind, the value is not a whole number, or a built
            pipeline's argument cannot take it. The error's `status` is rocAL's code.
        StateError: A pipeline that uses the parameter runs in DataLoader workers.

    Example:
        >>> import rocal_py as rp
        >>> bits = rp.create_int_parameter(4)
        >>> rp.update_int_parameter(6, bits) is rp.Status.OK
        True
        >>> rp.get_int_value(bits)
        6
    """
    return _update(parameter, True, _fixed(value))


def update_float_parameter(value: float, parameter: Parameter) -> Status:
    """Changes the value of a constant float parameter, from the next batch on.

    Args:
        value: The new value.
        parameter: A constant float parameter, as from `create_float_parameter`.

    Returns:
        `Status.OK`. Every failure raises, and changes nothing.

    Raises:
        ParameterError: The parameter is of another type or kind, the value is not a finite number, or a built
            pipeline's argument cannot take it. The error's `status` is rocAL's code.
        StateError: A pipeline that uses the parameter runs in DataLoader workers.
    """
    return _update(parameter, False, _fixed(value))


def update_int_uniform_rand(start: int, end: int, parameter: Parameter) -> Status:
    """Changes the range of a uniform int parameter, from the next batch on. Both ends are included.

    Args:
        start: The new lowest value.
        end: The new highest value.
        parameter: A uniform int parameter, as from `create_int_uniform_rand`.

    Returns:
        `Status.OK`. Every failure raises, and changes nothing.

    Raises:
        ParameterError: The parameter is of another type or kind, `create_int_uniform_rand` would refuse the
            range, or a built pipeline's argument cannot take it. The error's `status` is rocAL's code.
        StateError: A pipeline that uses the parameter runs in DataLoader workers.
    """
    return _update(parameter, True, uniform(start, end))


def update_float_uniform_rand(start: float, end: float, parameter: Parameter) -> Status:
    """Changes the range of a uniform float parameter, from the next batch on.

    Args:
        start: The new lower end.
        end: The new upper end.
        parameter: A uniform float parameter, as from `create_float_uniform_rand`.

    Returns:
        `Status.OK`. Every failure raises, and changes nothing.

    Raises:
        ParameterError: The parameter is of another type or kind, `create_float_uniform_rand` would refuse the
            range, or a built pipeline's argument cannot take it. The error's `status` is rocAL's code.
        StateError: A pipeline that uses the parameter runs in DataLoader workers.

    Example:
        >>> import rocal_py as rp
        >>> angle = rp.create_float_uniform_rand(-30, 30)
        >>> rp.update_float_uniform_rand(-5, 5, angle) is rp.Status.OK
        True
        >>> -5 <= angle.renew() <= 5
        True
    """
    return _update(parameter, False, uniform(start, end))


def update_int_rand(values: Sequence[int], frequencies: Sequence[float], parameter: Parameter) -> Status:
    """Changes the values and frequencies of a discrete int parameter, from the next batch on.

    Args:
        values: The new values to draw from.
        frequencies: A weight for each value, to any scale.
        parameter: A discrete int parameter, as from `create_int_rand`.

    Returns:
        `Status.OK`. Every failure raises, and changes nothing.

    Raises:
        ParameterError: The parameter is of another type or kind, `create_int_rand` would refuse the lists, or
            a built pipeline's argument cannot take a value. The error's `status` is rocAL's code.
        StateError: A pipeline that uses the parameter runs in DataLoader workers.

    Example:
        >>> import rocal_py as rp
        >>> mirror = rp.create_int_rand([0, 1], [1, 1])
        >>> rp.update_int_rand([0, 1], [1, 0], mirror) is rp.Status.OK
        True
        >>> mirror.renew()
        0
    """
    return _update(parameter, True, discrete(values, frequencies))


def update_float_rand(values: Sequence[float], frequencies: Sequence[float], parameter: Parameter) -> Status:
    """Changes the values and frequencies of a discrete float parameter, from the next batch on.

    Args:
        values: The new values to draw from.
        frequencies: A weight for each value, to any scale.
        parameter: A discrete float parameter, as from `create_float_rand`.

    Returns:
        `Status.OK`. Every failure raises, and changes nothing.

    Raises:
        ParameterError: The parameter is of another type or kind, `create_float_rand` would refuse the lists,
            or a built pipeline's argument cannot take a value. The error's `status` is rocAL's code.
        StateError: A pipeline that uses the parameter runs in DataLoader workers.
    """
    return _update(parameter, False, discrete(values, frequencies))


def get_int_value(parameter: Parameter) -> int:
    """Returns the current value of an int parameter. Reading it changes no later draw.

    Args:
        parameter: An int parameter of any kind.

    Returns:
        `Parameter.value`: the constant, or else the value of the last sample delivered or `renew()`.

    Raises:
        ParameterError: `parameter` is not an int parameter.
    """
    return int(_of_type(parameter, True).value)


def get_float_value(parameter: Parameter) -> float:
    """Returns the current value of a float parameter. Reading it changes no later draw.

    Args:
        parameter: A float parameter of any kind.

    Returns:
        `Parameter.value`: the constant, or else the value of the last sample delivered or `renew()`.

    Raises:
        ParameterError: `parameter` is not a float parameter.

    Example:
        >>> import rocal_py as rp
        >>> gain = rp.create_float_uniform_rand(0.5, 1.5)
        >>> rp.get_float_value(gain) == rp.get_float_value(gain)
        True
    """
    return float(_of_type(parameter, False).value)


def _fixed(value: object) -> Fixed:
    return Fixed(finite(value, "the value"))


def _of_type(parameter: object, integer: bool) -> Parameter:
    """Returns the parameter, or raises unless it is a `Parameter` of ints or of floats, as `integer` says."""
    if not isinstance(parameter, Parameter) or parameter.integer != integer:
        message = f"this call takes {'an int' if integer else 'a float'} parameter, not {parameter!r}"
        raise ParameterError(message, Status.INVALID_PARAMETER_TYPE)
    return parameter


def _update(parameter: Parameter, integer: bool, distribution: Distribution) -> Status:
    """Updates a parameter for one of rocAL's calls, which may not change its type or kind of distribution."""
    kind = type(_of_type(parameter, integer).distribution)
    if kind is not type(distribution):
        suffix = {Fixed: "parameter", Uniform: "uniform_rand", Discrete: "rand"}.get(kind)
        fix = f"update_{'int' if integer else 'float'}_{suffix}" if suffix else "its own update()"
        raise ParameterError(f"{parameter!r} is of another kind; use {fix}", Status.INVALID_PARAMETER_TYPE)
    parameter.update(distribution)
    return Status.OK
