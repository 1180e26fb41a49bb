"""Effects on waveforms and spectrograms: channels, emphasis, silence, noise, echoes, masks and statistics."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.audio import Frames
from rocal_py.kernels.cpu.audio.samples import NOISE_BLOCK, mix_channels, white_noise
from rocal_py.primitives.audio.signal import Signal, Values, changed_in_place, changed_whole

Span = tuple[int, int]
"""A start, and the stop that is one past the end."""


def split_channels(frames: Frames, out: Values) -> None:
    """Writes a decoder's frames as rows from -1 to 1. Into a single row goes the mean of their channels."""
    count = frames.shape[1] // len(out)
    gain = np.float32((2.0**-15 if frames.dtype == np.int16 else 1) / count)
    for channel, row in enumerate(out):
        mix_channels(frames, channel, count, gain, row)


def preemphasized(signal: Signal, coefficient: float, stand_in: int | None) -> Signal:
    """Returns `x[i] - coefficient * x[i - 1]`. The sample at `stand_in`, or else 0, comes before the first."""

    def write(start: int, out: Values) -> None:
        x = signal.read(start - 1, max(start + out.shape[1], 2))
        if not start and stand_in is not None:
            x[:, 0] = x[:, 1 + min(stand_in, signal.length - 1)]
        np.multiply(x[:, : out.shape[1]], np.float32(-coefficient), out=out)
        out += x[:, 1 : 1 + out.shape[1]]

    return signal.written_by(write)


def in_decibels(signal: Signal, multiplier: float, reference: float, cutoff: float) -> Signal:
    """Returns `multiplier * log10(x / reference)`, or `cutoff` if that is more. A reference of 0 is the peak."""

    def change(x: Values) -> None:
        x /= np.float32(reference or x.max() or 1)
        with np.errstate(divide="ignore"):
            np.log10(np.maximum(x, 0, out=x), out=x)
        x *= np.float32(multiplier)
        np.maximum(x, np.float32(cutoff), out=x)

    return (changed_in_place if reference else changed_whole)(signal, change)


def nonsilent_span(signal: Signal, width: int, cutoff: float, reference: float) -> Span:
    """Returns the part of a waveform whose windows of `width` samples reach `cutoff` decibels; or (0, 0)."""
    sums = np.cumsum(np.square(signal.read(), dtype=np.float64).mean(axis=0))
    sums[width:] -= sums[:-width].copy()
    is_loud = sums >= (reference * width or sums.max(initial=0)) * 10 ** (cutoff / 10)
    if not is_loud.any():
        return 0, 0
    return max(int(is_loud.argmax()) - width + 1, 0), signal.length - int(is_loud[::-1].argmax())


def standardized(
    signal: Signal, axes: tuple[int, ...], mean: Any, deviation: Any, scale: float, shift: float
) -> Signal:
    """Returns `scale * (x - mean) / deviation + shift`. Either that is None is the signal's own, over `axes`."""

    def change(x: Values) -> None:
        x -= np.float32(x.mean(axes, np.float64, keepdims=True) if mean is None else mean)
        spread = (
            np.sqrt(np.square(x).mean(axes, np.float64, keepdims=True)) if deviation is None else deviation
        )
        x *= np.float32(scale / np.where(spread, spread, np.inf))
        x += np.float32(shift)

    needs_all_times = 1 in axes and (mean is None or deviation is None)
    return (changed_whole if needs_all_times else changed_in_place)(signal, change)


def combined(first: Signal, second: Signal, operate: Callable[[Values, Values], Any]) -> Signal:
    """Returns a function of two signals, of which the shorter goes on with zeros. One row goes with any."""

    def write(start: int, out: Values) -> None:
        stop = start + out.shape[1]
        with np.errstate(all="ignore"):
            out[:] = operate(first.read(start, stop), second.read(start, stop))

    longer = first if first.length >= second.length else second
    return Signal(max(first.rows, second.rows), longer.length, first.rate, write, longer.padding)


def blended(first: Signal, second: Signal, share: float, zero_is_silence: bool) -> Signal:
    """Returns a blend with this share of the second signal.

    Past the end of the shorter one, the other is blended with silence, or if that has no value, is as it was.
    """
    blend = combined(first, second, lambda a, b: a + np.float32(share) * (b - a))
    if zero_is_silence:
        return blend
    shorter, longer = sorted((first, second), key=lambda signal: signal.length)

    def write(start: int, out: Values) -> None:
        both = min(max(shorter.length - start, 0), out.shape[1])
        blend.read_into(start, out[:, :both])
        longer.read_into(start + both, out[:, both:])

    return blend.written_by(write)


def generated_noise(like: Signal, key: Sequence[float], slope: int) -> Signal:
    """Returns Gaussian noise of a signal's size, whose power falls as the frequency to the power `slope`."""

    def write(start: int, out: Values) -> None:
        from scipy import fft  # slow to import

        size = fft.next_fast_len(-(-like.length // NOISE_BLOCK), real=True) * NOISE_BLOCK
        for channel, row in enumerate(out):
            white_noise(np.array(key, np.float32), channel, noise := np.empty(size, np.float32))
            if slope:
                hertz = fft.rfftfreq(size, 1 / like.rate).astype(np.float32)
                # Without a lower limit, most of the power would lie below what can be heard.
                gains = np.maximum(hertz, 20) ** (-slope / 2) * (hertz >= 20)
                noise = fft.irfft(fft.rfft(noise) * gains, size)
            row[:] = noise[start : start + len(row)]

    return like.written_by(write)


def with_noise(signal: Signal, noise: Signal, snr: float) -> Signal:
    """Returns a waveform with noise of its length added, at a power `snr` decibels below its own."""

    def change(x: Values) -> None:
        added = noise.read()
        if noise_power := _power(added):
            added *= np.float32(np.sqrt(_power(x) / noise_power * 10 ** (-snr / 10)))
            x += added

    return changed_whole(signal, change)


def reverberated(signal: Signal, response: Signal) -> Signal:
    """Returns a waveform convolved with an impulse response's first channel, at its old time and power."""

    def change(x: Values) -> None:
        from scipy.signal import oaconvolve  # slow to import

        taps = response.read()[:1]
        delay = int(np.abs(taps).argmax())
        wet = oaconvolve(x, taps, axes=1)[:, delay : delay + x.shape[1]]
        if wet_power := _power(wet):
            np.multiply(wet, np.float32(np.sqrt(_power(x) / wet_power)), out=x)

    return changed_whole(signal, change)


def time_warped(signal: Signal, old: int, new: int) -> Signal:
    """Returns a spectrogram whose frame `old` has moved to `new`, with each side stretched evenly to fit."""
    if old == new:
        return signal

    def change(x: Values) -> None:
        last = signal.length - 1
        sources = np.interp(np.arange(signal.length), (0, new, last), (0, old, last))
        below = sources.astype(np.intp)
        lower = x[:, below]
        x[:] = lower + (sources - below).astype(np.float32) * (x[:, np.minimum(below + 1, last)] - lower)

    return changed_whole(signal, change)


def masked(signal: Signal, rows: Sequence[Span], times: Sequence[Span], fill: float | None) -> Signal:
    """Returns a spectrogram with some rows and some times set to `fill`, or for None, to its mean."""

    def change(x: Values) -> None:
        value = x.sum(axis=1).sum(dtype=np.float64) / x.size if fill is None else fill
        for start, stop in rows:
            x[start:stop] = value
        for start, stop in times:
            x[:, start:stop] = value

    return changed_whole(signal, change)


def _power(x: NDArray[np.float32]) -> float:
    return float(np.square(x).sum(axis=1).sum(dtype=np.float64)) / x.size
