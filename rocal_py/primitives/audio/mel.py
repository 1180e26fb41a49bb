"""Banks of triangular filters on a mel scale, in each library's flavour."""

import functools
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

_BREAK_HERTZ, _BREAK_MELS = 1000, 15
_MELS_PER_LOG = 27 / np.log(6.4)


class MelBank(NamedTuple):
    """What defines a filter bank, apart from the spectra that it is for."""

    size: int
    """The number of filters."""
    scale: Literal["slaney", "htk", "kaldi"]
    """Slaney's is linear below 1 kHz. Kaldi's is HTK's, with triangles that are straight in mels, not Hz."""
    normalize: bool
    """Whether each filter has an area of 1, and not a peak of 1."""
    low: float = 0.0
    high: float = 0.0
    """In Hz. 0 is half of the sample rate."""


class SparseFilters(NamedTuple):
    """A filter bank as the kernels take it."""

    first_bins: NDArray[np.int64]
    offsets: NDArray[np.int64]
    """Where each filter's weights start, and where the last one's end."""
    weights: NDArray[np.float32]


NO_FILTERS = SparseFilters(np.zeros(0, np.int64), np.zeros(1, np.int64), np.zeros(0, np.float32))


@functools.lru_cache(maxsize=64)
def filters_of(bank: MelBank, fft_size: int, rate: float) -> SparseFilters:
    """Returns a bank's filters for the spectra of a transform of this size."""
    is_slaney = bank.scale == "slaney"
    ends = _to_mels(np.array([bank.low, bank.high or rate / 2]), is_slaney)
    edges = np.linspace(*ends, bank.size + 2)
    hertz = _to_hertz(edges, is_slaney)
    bins = np.arange(fft_size // 2 + 1) * rate / fft_size
    edges, bins = (edges, _to_mels(bins, False)) if bank.scale == "kaldi" else (hertz, bins)
    first_bins, stops = bins.searchsorted(edges[:-2], "right"), bins.searchsorted(edges[2:])
    weights = [
        np.interp(
            bins[first:stop], edges[k : k + 3], (0, 2 / (hertz[k + 2] - hertz[k]) if bank.normalize else 1, 0)
        )
        for k, (first, stop) in enumerate(zip(first_bins, stops, strict=True))
    ]
    offsets = np.cumsum([0, *map(len, weights)])
    return SparseFilters(first_bins, offsets, np.concatenate(weights).astype(np.float32))


def _to_mels(hertz: NDArray[Any], is_slaney: bool) -> NDArray[Any]:
    if not is_slaney:
        return 1127 * np.log1p(hertz / 700)
    above = _BREAK_MELS + _MELS_PER_LOG * np.log(np.maximum(hertz / _BREAK_HERTZ, 1))
    return np.where(hertz < _BREAK_HERTZ, hertz * _BREAK_MELS / _BREAK_HERTZ, above)


def _to_hertz(mels: NDArray[Any], is_slaney: bool) -> NDArray[Any]:
    if not is_slaney:
        return 700 * np.expm1(mels / 1127)
    above = _BREAK_HERTZ * np.exp((mels - _BREAK_MELS) / _MELS_PER_LOG)
    return np.where(mels < _BREAK_MELS, mels * _BREAK_HERTZ / _BREAK_MELS, above)
