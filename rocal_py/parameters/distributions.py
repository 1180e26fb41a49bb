"""The distributions and schedules that an op's numeric argument can be drawn from.

Each is immutable, raises a `ParameterError` if it is made with invalid numbers, and draws for many samples
at once.
"""

import itertools
import math
import numbers
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from rocal_py.errors import ParameterError
from rocal_py.parameters.stream import Stream

Bounds = tuple[float, float]


def finite(value: object, role: str) -> float:
    """Returns a value as a plain int or float.

    Args:
        value: What the user gave.
        role: What the error message calls the value.

    Raises:
        ParameterError: The value is not a real number of at most 2**53 in magnitude.
    """
    if not isinstance(value, numbers.Real) or not abs(value) <= 2.0**53:  # type: ignore[operator]
        raise ParameterError(f"{role} must be a finite number of at most 2**53, not {value!r}")
    return int(value) if isinstance(value, numbers.Integral) else float(value)


class Distribution(ABC):
    """A rule that gives each sample a number: a constant, a random distribution or a schedule."""

    @abstractmethod
    def draw(self, stream: Stream, integer: bool) -> Any:
        """Returns an array with a value for each sample, or one number if the whole batch shares it.

        Args:
            stream: The samples to draw for, and their random numbers.
            integer: Whether to draw ints. Otherwise the values are floats.
        """

    @abstractmethod
    def bounds(self) -> Bounds:
        """Returns a lower and an upper bound that no draw falls outside."""

    def literal_values(self) -> tuple[float, ...]:
        """Returns the numbers that can be drawn just as written, and so must be whole if ints are drawn."""
        return ()

    @property
    def depends_on_batch(self) -> bool:
        """Whether a sample's draw depends on the batch that it is in."""
        inner = (part for part in vars(self).values() if isinstance(part, Distribution))
        return any(part.depends_on_batch for part in inner)

    def check_whole(self) -> None:
        """Raises a `ParameterError` unless all `literal_values` are whole numbers."""
        for value in self.literal_values():
            if value != int(value):
                raise ParameterError(f"a whole number is needed, not {value}")


@dataclass(frozen=True)
class Fixed(Distribution):
    """A constant."""

    value: float

    def draw(self, stream: Stream, integer: bool) -> Any:
        return int(self.value) if integer else float(self.value)

    def bounds(self) -> Bounds:
        return self.value, self.value

    def literal_values(self) -> tuple[float, ...]:
        return (self.value,)


@dataclass(frozen=True)
class Uniform(Distribution):
    """A uniform distribution. For ints, both ends are included. An end may be a schedule."""

    start: Distribution
    end: Distribution

    def __post_init__(self) -> None:
        start_low, start_high = self.start.bounds()
        end_low, end_high = self.end.bounds()
        if end_low < start_low or end_high < start_high:
            raise ParameterError(f"a range cannot end ({end_low}) below its start ({start_high})")

    def _draw_ends(self, stream: Stream, integer: bool) -> tuple[Any, Any]:
        """Returns the start and the end of the range for these samples, or raises if they have crossed."""
        start = self.start.draw(stream.child(0), integer)
        end = self.end.draw(stream.child(1), integer)
        if np.any(end < start):
            raise ParameterError(f"in epoch {stream.samples.epoch}, a range ends below its start")
        return start, end

    def draw(self, stream: Stream, integer: bool) -> Any:
        start, end = self._draw_ends(stream, integer)
        offset = stream.uniform() * (end - start + integer)
        return start + (offset.astype(np.int64) if integer else offset)

    def bounds(self) -> Bounds:
        return self.start.bounds()[0], self.end.bounds()[1]

    def literal_values(self) -> tuple[float, ...]:
        return self.start.literal_values() + self.end.literal_values()


@dataclass(frozen=True)
class LogUniform(Uniform):
    """A distribution whose logarithm is uniform. Its range must start above 0."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.bounds()[0] <= 0:
            raise ParameterError(f"a log-uniform range must start above 0, not at {self.bounds()[0]}")

    def draw(self, stream: Stream, integer: bool) -> Any:
        start, end = self._draw_ends(stream, integer)
        values = start * ((end + integer) / start) ** stream.uniform()
        return values.astype(np.int64) if integer else values


@dataclass(frozen=True)
class Discrete(Distribution):
    """A choice among values, each drawn in proportion to its frequency."""

    values: tuple[float, ...]
    frequencies: tuple[float, ...]

    def __post_init__(self) -> None:
        if len(self.values) != len(self.frequencies):
            raise ParameterError(f"{len(self.values)} values have {len(self.frequencies)} frequencies")
        if not self.values:
            raise ParameterError("there are no values to draw from")
        if min(self.frequencies) < 0:
            raise ParameterError(f"a frequency cannot be negative, as {min(self.frequencies)} is")
        if not any(self.frequencies):
            raise ParameterError("all frequencies are zero; at least one must be above zero")

    def draw(self, stream: Stream, integer: bool) -> Any:
        values = np.array(self.values, np.int64 if integer else np.float64)
        cumulative = np.array([*itertools.accumulate(self.frequencies)], np.float64)
        return values[(cumulative / cumulative[-1]).searchsorted(stream.uniform())]

    def bounds(self) -> Bounds:
        possible = list(itertools.compress(self.values, self.frequencies))
        return min(possible), max(possible)

    def literal_values(self) -> tuple[float, ...]:
        return self.values


@dataclass(frozen=True)
class Normal(Distribution):
    """A normal distribution, with its draws clamped to `clip`."""

    mean: Distribution
    stddev: Distribution
    clip: Bounds = (-math.inf, math.inf)

    def __post_init__(self) -> None:
        if self.stddev.bounds()[0] < 0:
            raise ParameterError("a standard deviation cannot be negative")
        if self.clip[1] < self.clip[0]:
            raise ParameterError(f"clip cannot end ({self.clip[1]}) below its start ({self.clip[0]})")

    def draw(self, stream: Stream, integer: bool) -> Any:
        standard = stream.normals(1)[:, 0]
        mean = self.mean.draw(stream.child(0), False)
        stddev = self.stddev.draw(stream.child(1), False)
        return _round_if_integer(np.clip(mean + stddev * standard, *self.clip), integer)

    def bounds(self) -> Bounds:
        reach = 6.8 * self.stddev.bounds()[1]  # the furthest that 32 random bits can give
        low, high = np.clip(np.add(self.mean.bounds(), (-reach, reach)), *self.clip).tolist()
        return low, high

    def literal_values(self) -> tuple[float, ...]:
        return tuple(filter(math.isfinite, self.clip))


@dataclass(frozen=True)
class Beta(Distribution):
    """A beta distribution, from 0 to 1."""

    alpha: Distribution
    beta: Distribution

    def __post_init__(self) -> None:
        if min(self.alpha.bounds()[0], self.beta.bounds()[0]) <= 0:
            raise ParameterError("both shapes of a beta distribution must be above 0")

    def draw(self, stream: Stream, integer: bool) -> Any:
        from scipy.special import betaincinv  # slow to import

        alpha = self.alpha.draw(stream.child(0), False)
        beta = self.beta.draw(stream.child(1), False)
        return _round_if_integer(betaincinv(alpha, beta, stream.uniform()), integer)

    def bounds(self) -> Bounds:
        return 0, 1


@dataclass(frozen=True)
class PerBatch(Distribution):
    """A wrapper that draws once from another distribution, and gives that value to the whole batch."""

    inner: Distribution
    hold: int | None = None
    """If given, a draw lasts for so many training steps, and is equal on all ranks whatever their seeds."""

    def __post_init__(self) -> None:
        if self.hold is not None and (not isinstance(self.hold, int) or self.hold < 1):
            raise ParameterError(f"'hold' is a whole number of steps, from 1 up, not {self.hold}")

    @property
    def depends_on_batch(self) -> bool:
        return True

    def draw(self, stream: Stream, integer: bool) -> Any:
        shared = stream.held_for(self.hold) if self.hold else stream.of_batch()
        return np.asarray(self.inner.draw(shared, integer)).item()

    def bounds(self) -> Bounds:
        return self.inner.bounds()

    def literal_values(self) -> tuple[float, ...]:
        return self.inner.literal_values()


@dataclass(frozen=True)
class PerFrame(Distribution):
    """A wrapper that draws from another distribution for each frame of a clip, and not once for all."""

    inner: Distribution

    def draw(self, stream: Stream, integer: bool) -> Any:
        return self.inner.draw(stream.of_frames(), integer)

    def bounds(self) -> Bounds:
        return self.inner.bounds()

    def literal_values(self) -> tuple[float, ...]:
        return self.inner.literal_values()


@dataclass(frozen=True)
class Schedule(Distribution):
    """A value that is a function of the epoch or the training step, given by points and a shape between them.

    It is constant before the first point and after the last.
    """

    shape: Literal["piecewise", "linear", "cosine"]
    times: tuple[float, ...]
    """The epoch or training step of each point, in rising order."""
    values: tuple[float, ...]
    by: Literal["epoch", "step"] = "epoch"
    multiple_of: float | None = None
    """If given, every value is rounded to the nearest multiple of this."""

    def __post_init__(self) -> None:
        if not self.times:
            raise ParameterError("a schedule needs at least one point")
        if self.multiple_of is not None and self.multiple_of <= 0:
            raise ParameterError(f"multiple_of must be above 0, not {self.multiple_of}")

    @property
    def depends_on_batch(self) -> bool:
        return self.by == "step"

    def draw(self, stream: Stream, integer: bool) -> Any:
        now = stream.samples.epoch if self.by == "epoch" else stream.samples.step
        progress, point = math.modf(np.interp(now, self.times, range(len(self.times))))
        if self.shape == "cosine":
            progress = (1 - math.cos(math.pi * progress)) / 2
        elif self.shape != "linear":
            progress = 0
        value = self._rounded(float(np.interp(point + progress, range(len(self.values)), self.values)))
        return round(value) if integer else value

    def bounds(self) -> Bounds:
        return self._rounded(min(self.values)), self._rounded(max(self.values))

    def literal_values(self) -> tuple[float, ...]:
        return self.values

    def _rounded(self, value: float) -> float:
        return round(value / self.multiple_of) * self.multiple_of if self.multiple_of else value


def uniform(start: object, end: object) -> Uniform:
    """Returns the uniform distribution between two numbers from the user, which it checks."""
    return Uniform(Fixed(finite(start, "the start of a range")), Fixed(finite(end, "the end of a range")))


def discrete(values: Any, frequencies: Any) -> Discrete:
    """Returns the discrete distribution of two lists from the user, which it checks."""
    return Discrete(
        tuple(finite(value, "a value") for value in _as_list(values, "values")),
        tuple(finite(frequency, "a frequency") for frequency in _as_list(frequencies, "frequencies")),
    )


def _as_list(sequence: Any, role: str) -> list[Any]:
    if not isinstance(sequence, list | tuple | range | np.ndarray):
        raise ParameterError(f"{role} must be a list of numbers, not {sequence!r}")
    return list(sequence)


def _round_if_integer(values: Any, integer: bool) -> Any:
    return np.rint(values).astype(np.int64) if integer else values
