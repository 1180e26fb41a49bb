"""Turns a waveform into a spectrogram. A filter bank and a logarithm that follow at once join its pass."""

import functools
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.kernels.cpu.audio.fft import radices_of, result_order, roots_of_unity
from rocal_py.kernels.cpu.audio.samples import mirror_ends
from rocal_py.kernels.cpu.audio.spectrogram import (
    COLUMNS_AT_ONCE,
    FRAMES_AT_ONCE,
    filter_spectra,
    short_time_spectra,
)
from rocal_py.primitives.audio.mel import NO_FILTERS, SparseFilters
from rocal_py.primitives.audio.signal import Signal, Values

WindowName = Literal["hann", "shifted_hann", "povey"]
"""The periodic Hann window, rocAL's, which is half a sample later, and Kaldi's."""


class Stft(NamedTuple):
    """How a waveform is cut into frames, and how each is transformed."""

    fft_size: int
    width: int
    """The samples in a frame."""
    hop: int
    window: WindowName | tuple[float, ...]
    before: int = 0
    """How many samples before the waveform the first frame starts."""
    span: int = 0
    """The samples that the first frame needs. Each further `hop` of them gives another frame."""
    reflects: bool = False
    """Whether the waveform is mirrored at its ends. If not, zeros lie beyond them."""
    magnitudes: bool = False
    """Whether the result has the square roots of the powers."""
    emphasis: float = 0.0
    """If it is not 0, each frame loses its mean and is pre-emphasised by so much, as in Kaldi."""
    gain: float = 1.0
    """A factor for the samples."""

    def frame_count(self, length: int) -> int:
        """Returns the number of frames in a waveform."""
        return max((length - self.span) // self.hop + 1, 0)


class Logarithm(NamedTuple):
    """`gain * ln(max(x, floor))`."""

    floor: float
    gain: float


_NO_LOGARITHM = Logarithm(0.0, 0.0)


@dataclass(frozen=True, slots=True)
class _Pass:
    """Writes the frames of a spectrogram."""

    waveform: Signal
    stft: Stft
    filters: SparseFilters
    logarithm: Logarithm

    def __call__(self, start: int, out: Values) -> None:
        stft, frames, length = self.stft, out.shape[1], self.waveform.length
        weights = _window(stft)
        low = first = start * stft.hop - stft.before
        high = stop = first + (frames - 1) * stft.hop + stft.width
        if stft.reflects:  # the samples that are mirrored must be at hand too
            low, high = min(first, 2 * length - 1 - stop), max(stop, 1 - first)
        x = np.empty((1, high - low + FRAMES_AT_ONCE * stft.hop + COLUMNS_AT_ONCE), np.float32)
        self.waveform.read_into(low, x[:, : high - low])
        x[:, high - low :] = 0
        if stft.reflects and length:
            mirror_ends(x[0, : high - low], low, length)
        window, fft = (weights, stft.width), _fft(stft.fft_size)
        short_time_spectra(
            *(x[0, first - low :], stft.hop, window, stft.emphasis, fft, stft.magnitudes),
            *(tuple(self.filters), *self.logarithm, _place_of(out)),
        )


def spectrogram(
    waveform: Signal, stft: Stft, filters: SparseFilters = NO_FILTERS, logarithm: Logarithm = _NO_LOGARITHM
) -> Signal:
    """Returns the spectrogram of a waveform of one channel, after any filter bank and logarithm."""
    rows = len(filters.first_bins) or stft.fft_size // 2 + 1
    write = _Pass(waveform, stft, filters, logarithm)
    return Signal(rows, stft.frame_count(waveform.length), waveform.rate, write)


def filtered(spectra: Signal, filters: SparseFilters) -> Signal:
    """Returns a spectrogram after a filter bank."""
    rows = len(filters.first_bins)
    if isinstance(spectra.write, _Pass) and spectra.write.filters is NO_FILTERS:
        return replace(spectra, rows=rows, write=replace(spectra.write, filters=filters))

    def write(start: int, out: Values) -> None:
        filter_spectra(
            spectra.read(start, start + _whole_blocks(out.shape[1])), tuple(filters), _place_of(out)
        )

    return replace(spectra, rows=rows, write=write)


def _whole_blocks(frames: int) -> int:
    return -(-frames // FRAMES_AT_ONCE) * FRAMES_AT_ONCE


def _place_of(out: Values) -> tuple[int, int, int]:
    """Returns an output as the kernels take it, which spares compiling them for each kind of strides."""
    return out.ctypes.data, out.strides[0] // out.itemsize, out.shape[1]


@functools.lru_cache(maxsize=64)
def _window(stft: Stft) -> NDArray[np.float32]:
    """Returns the weights of a frame's samples, as `short_time_spectra` takes them."""
    k, width = np.arange(stft.width), stft.width
    match stft.window:
        case "hann":
            weights = np.sin(np.pi * k / width) ** 2
        case "shifted_hann":
            weights = np.sin(np.pi * (k + 0.5) / width) ** 2
        case "povey":
            weights = np.hanning(width) ** 0.85
        case given:
            weights = np.array(given)
    weights = weights * stft.gain * (1 if stft.fft_size % 2 else 0.5)
    return np.pad(weights, (0, -width % COLUMNS_AT_ONCE)).astype(np.float32)


@functools.lru_cache(maxsize=64)
def _fft(size: int) -> tuple[Any, ...]:
    """Returns the tables of a transform. A real frame of even size is a complex one of half that."""
    points = size if size % 2 else size // 2
    radices = radices_of(points)
    return (
        size,
        np.array(radices, np.int64),
        result_order(radices),
        roots_of_unity(points),
        roots_of_unity(size),
    )
