"""`Signal`: one sample's waveform or spectrogram, of which any window can be computed on demand.

A signal asks its input only for what its own window needs, so a crop reaches back to the decoder.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import DecodeError
from rocal_py.limits import MAX_AUDIO_VALUES
from rocal_py.system.buffers import scratch_array

Values = NDArray[np.float32]
"""As (rows, time). Each row is contiguous, and the rows need not be."""
Write = Callable[[int, Values], None]
"""Fills an array with the window that starts at a time. It is not empty, and lies within the signal."""


@dataclass(slots=True)
class Signal:
    """Rows of numbers over time: the channels of a waveform, or the bins of a spectrogram."""

    rows: int
    length: int
    rate: float
    """The waveform's samples in a second. A spectrogram keeps its waveform's."""
    write: Write
    padding: Write | None = None
    """Writes what a batch holds past the signal's end, if that is not zeros."""

    def read(self, start: int = 0, stop: int | None = None) -> Values:
        """Returns a window as a new array; by default, all. It has zeros where it lies outside the signal.

        Raises:
            DataError: The window is too large, or the file cannot be decoded.
        """
        out = new_values(self.rows, (self.length if stop is None else stop) - start)
        self.read_into(start, out)
        return out

    def read_into(self, start: int, out: Values, fill: float = 0.0) -> None:
        """Fills an array with a window, which may reach outside the signal."""
        count = out.shape[1]
        first, end = min(max(-start, 0), count), max(min(self.length - start, count), 0)
        if first:
            out[:, :first] = fill
        if end < count:
            out[:, end:] = fill
        if first < end:
            self.write(start + first, out[:, first:end])

    def written_by(self, write: Write) -> "Signal":
        """Returns a signal of the same size, rate and padding, with other values."""
        return Signal(self.rows, self.length, self.rate, write, self.padding)


def new_values(rows: int, count: int) -> Values:
    """Returns memory for a window. Raises `DecodeError` if that is too large."""
    if (size := rows * count) > MAX_AUDIO_VALUES:
        raise DecodeError(
            f"{size:,} values are wanted at once; the limit is {MAX_AUDIO_VALUES:,}, so crop it"
        )
    return scratch_array(rows, count, "float32")


def place_of(values: Values) -> tuple[int, int, int]:
    """Returns an array's address, stride and columns. A kernel on those compiles once for any strides."""
    return values.ctypes.data, values.strides[0] // values.itemsize, values.shape[1]


def window(signal: Signal, start: int, length: int, fill: float = 0.0) -> Signal:
    """Returns a part of a signal, which has `fill` where it reaches outside."""
    return Signal(signal.rows, length, signal.rate, lambda at, out: signal.read_into(start + at, out, fill))


def looped(signal: Signal, start: int, length: int) -> Signal:
    """Returns a part of a signal's endless repetition."""

    def write(at: int, out: Values) -> None:
        first, count = (start + at) % signal.length, out.shape[1]
        if first + count <= signal.length:
            signal.write(first, out)
        else:
            out[:] = np.tile(signal.read(), (first + count) // signal.length + 1)[:, first : first + count]

    return Signal(signal.rows, length, signal.rate, write) if signal.length else window(signal, 0, length)


def changed_in_place(signal: Signal, change: Callable[[Values], Any]) -> Signal:
    """Returns a signal after a function that changes each value by itself."""

    def write(start: int, out: Values) -> None:
        signal.write(start, out)
        change(out)

    return signal.written_by(write)


def changed_whole(signal: Signal, change: Callable[[Values], Any]) -> Signal:
    """Returns a signal after a function that must see all of it, and changes that in place."""

    def write(start: int, out: Values) -> None:
        if out.shape[1] == signal.length:
            signal.write(0, out)
            change(out)
        else:
            change(values := signal.read())
            out[:] = values[:, start : start + out.shape[1]]

    return signal.written_by(write)


def kept(signal: Signal, across_threads: bool = False) -> Signal:
    """Returns a signal that remembers its last window, for when several others read it.

    A later part of an MP3's window can differ in its last bits from that part decoded alone. So if the order
    of the reads is chance, as it is `across_threads`, a window serves only those that start where it does.
    """
    last = 0, np.empty((signal.rows, 0), np.float32)

    def write(start: int, out: Values) -> None:
        nonlocal last
        (first, values), stop = last, start + out.shape[1]  # taken once, since another thread may replace it
        if start < first or stop > first + values.shape[1] or (across_threads and start != first):
            last = first, values = start, signal.read(start, stop)
        out[:] = values[:, start - first : stop - first]

    return replace(signal, write=write)
