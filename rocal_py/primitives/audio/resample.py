"""Resamples a waveform with a Kaiser-windowed sinc.

The filter is flat within 0.1 dB up to 85% of the lower Nyquist rate, and below -90 dB from that rate on.
"""

import functools
import math
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.kernels.cpu.audio.resample import PERIODS_AT_ONCE, resample_interpolated, resample_periodic
from rocal_py.kernels.cpu.tile import LANES, REGISTER_LANES
from rocal_py.primitives.audio.signal import Signal, Values, Write
from rocal_py.system.buffers import aligned_bytes

_HALF_WIDTH = 38  # in samples at the lower rate
_CUTOFF = 0.915  # of the lower Nyquist rate
_BETA = 9.6

_MAX_PERIODIC_WEIGHTS = 2**18
"""A ratio such as 16,000 / 44,101 has too many filters to keep, and interpolates them."""
_PHASES = 512
_BANDWIDTH_STEPS = 256
"""In an octave. Ratios share a table if they are this close, since a random one never comes again."""


def resampled(signal: Signal, ratio: Fraction, rate: float) -> Signal:
    """Returns a waveform with `ratio` times as many samples, rounded up, which counts as having this rate."""
    if ratio == 1:
        return Signal(signal.rows, signal.length, rate, signal.write)
    up, down = ratio.numerator, ratio.denominator
    taps = 2 * _HALF_WIDTH * max(down / up, 1) + LANES * down / up
    is_periodic = math.lcm(up, LANES) * taps <= _MAX_PERIODIC_WEIGHTS
    write = _periodic(signal, up, down) if is_periodic else _interpolated(signal, down / up)
    return Signal(signal.rows, -(-signal.length * up // down), rate, write)


class _Period(NamedTuple):
    """The filters of one period of outputs. See `resample_periodic`."""

    weights: NDArray[np.float32]
    starts: NDArray[np.int64]
    outputs: int
    inputs: int
    reach: int
    """How many inputs before an output's position its filter starts."""


def _periodic(signal: Signal, up: int, down: int) -> Write:
    def write(start: int, out: Values) -> None:
        weights, starts, outputs, inputs, reach = _period(up, down)
        first, skipped = divmod(start, outputs)
        stop = start + out.shape[1]
        periods = -(-(stop - first * outputs) // (outputs * PERIODS_AT_ONCE)) * PERIODS_AT_ONCE
        x = np.empty((signal.rows, periods * inputs + weights.shape[1]), np.float32)
        needed = (stop - 1) * down // up + 2 * reach + 1 - first * inputs
        signal.read_into(first * inputs - reach, x[:, :needed])
        x[:, needed:] = 0
        results = np.empty(periods * outputs, np.float32)
        for samples, row in zip(x, out, strict=True):
            resample_periodic(samples, weights, starts, inputs, results)
            row[:] = results[skipped : skipped + len(row)]

    return write


def _interpolated(signal: Signal, step: float) -> Write:
    def write(start: int, out: Values) -> None:
        filters = _phases(math.ceil(_BANDWIDTH_STEPS * math.log2(max(step, 1))))
        taps = filters.shape[1]
        first, last = int(start * step), int((start + out.shape[1] - 1) * step)
        x = signal.read(first - taps // 2 + 1, last + taps // 2 + 1)
        for samples, row in zip(x, out, strict=True):
            resample_interpolated(samples, first, filters, step, start, row)

    return write


@functools.lru_cache(maxsize=128)
def _period(up: int, down: int) -> _Period:
    outputs, bandwidth = math.lcm(up, REGISTER_LANES), min(up / down, 1)
    reach = math.ceil(_HALF_WIDTH / bandwidth)
    positions = (np.arange(outputs) * down).reshape(-1, 1, REGISTER_LANES)  # in units of 1 / up
    starts = positions[:, 0, 0] // up
    taps = 2 * reach + 1 + math.ceil((REGISTER_LANES - 1) * down / up)
    inputs = starts[:, None, None] - reach + np.arange(taps)[:, None]
    return _Period(
        _weights((inputs * up - positions) / up, bandwidth), starts, outputs, outputs * down // up, reach
    )


@functools.lru_cache(maxsize=256)
def _phases(narrowing: int) -> NDArray[np.float32]:
    """Returns the filters for `resample_interpolated`, for a bandwidth so many steps below the input's."""
    bandwidth = 2 ** (-narrowing / _BANDWIDTH_STEPS)
    taps = math.ceil(2 * _HALF_WIDTH / bandwidth / LANES) * LANES
    fractions = np.linspace(0, 1, math.ceil(_PHASES * bandwidth) + 1)
    return _weights(np.arange(taps) - (taps // 2 - 1) - fractions[:, None], bandwidth)


def _weights(distances: NDArray[Any], bandwidth: float) -> NDArray[np.float32]:
    """Returns the filter at these distances, in input samples. `bandwidth` is 1 for the input's own."""
    t = distances * bandwidth
    kaiser = np.i0(_BETA * np.sqrt(np.maximum(1 - (t / _HALF_WIDTH) ** 2, 0))) / np.i0(_BETA)
    weights = aligned_bytes(4 * t.size).view(np.float32).reshape(t.shape)
    weights[:] = _CUTOFF * bandwidth * np.sinc(_CUTOFF * t) * kaiser * (np.abs(t) < _HALF_WIDTH)
    return weights
