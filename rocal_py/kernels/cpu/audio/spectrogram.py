"""The short-time Fourier transform, with its power, its filter bank and its logarithm, as one pass.

Each lane of a vector is a frame. A block of frames stays in the first-level cache from its samples to its
result, and a frame's result does not depend on its lane.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.common import mad, max
from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.math import log, sqrt
from rocal_py.builtins.memory import address_of, pointer
from rocal_py.builtins.shuffle import vload_transposed
from rocal_py.builtins.vector import splat, vload, vstore
from rocal_py.kernels.cpu.audio.fft import POINT, load, rotated, transform
from rocal_py.kernels.cpu.tile import REGISTER_LANES

FRAMES_AT_ONCE = REGISTER_LANES
COLUMNS_AT_ONCE = 4
"""A window is padded with zeros to a multiple of this."""


@kernel
def short_time_spectra(
    x: Any,
    hop: int,
    window: Any,
    emphasis: float,
    fft: Any,
    magnitudes: bool,
    bank: Any,
    floor: float,
    gain: float,
    out: Any,
) -> None:
    """Writes the spectra of frames, as columns.

    Args:
        x: The samples, up to the end of a whole block of frames and of its padded window.
        hop: The samples from one frame to the next.
        window: Its weights, and how many they are without their padding.
        emphasis: If it is not 0, each frame loses its mean and is pre-emphasised by so much, as in Kaldi.
        fft: The size, the radices, the order of the results, and the roots of the points and of the size.
        magnitudes: Whether to take the square roots of the powers.
        bank: The filters; see `_filtered`. With none, each bin is a row.
        floor: The least value whose logarithm is taken.
        gain: The factor of the natural logarithm; 0 for no logarithm.
        out: Its address, the floats between its rows, and its columns.
    """
    size, radices, order, point_roots, size_roots = fft
    (weights, width), (address, stride, frames) = window, out
    bins, filters = size // 2 + 1, len(bank[0])
    memory = np.empty((3 * size + COLUMNS_AT_ONCE + 1) * POINT, np.float32)
    start = (address_of(memory) + 63) & -64
    points = pointer(start, np.float32)
    powers = pointer(start + 4 * (size + COLUMNS_AT_ONCE) * POINT, np.float32)
    for first in range(0, frames, FRAMES_AT_ONCE):
        _load_frames(x, first * hop, hop, weights, width, np.float32(emphasis), size, points)
        transform(points, len(order), radices, pointer(address_of(point_roots), np.float32), powers)
        _powers(points, size, order, pointer(address_of(size_roots), np.float32), powers)
        for k in range(bins * magnitudes):
            vstore(sqrt(vload(REGISTER_LANES, powers, k * REGISTER_LANES)), powers, k * REGISTER_LANES)
        for row in range(filters if filters else bins):
            if filters:
                values = _filtered(powers, 0, REGISTER_LANES, bank, row)
            else:
                values = vload(REGISTER_LANES, powers, row * REGISTER_LANES)
            if gain:
                values = log(max(values, np.float32(floor))) * np.float32(gain)
            _store(values, pointer(address, np.float32), row * stride + first, frames - first)
    memory[0] = 0  # an address alone keeps no array alive


@kernel
def filter_spectra(spectra: Any, bank: Any, out: Any) -> None:
    """Applies a filter bank to (bins, frames), in whole blocks of frames. See `short_time_spectra`."""
    address, stride, frames = out
    for first in range(0, frames, FRAMES_AT_ONCE):
        for row in range(len(bank[0])):
            values = _filtered(spectra, first, spectra.shape[1], bank, row)
            _store(values, pointer(address, np.float32), row * stride + first, frames - first)


@inline
def _load_frames(
    x: Any, at: int, hop: int, weights: Any, width: int, emphasis: Any, size: int, points: Any
) -> None:
    """Writes a block's windowed frames as points: of two samples each, or if `size` is odd, of one."""
    lanes = REGISTER_LANES
    zero = splat(REGISTER_LANES, np.float32(0))
    window = pointer(address_of(weights), np.float32)
    for j in range(0, len(weights), COLUMNS_AT_ONCE):
        a, b, c, d = vload_transposed(REGISTER_LANES, x, at + j, hop)
        if not emphasis:
            a, b, c, d = a * window[j], b * window[j + 1], c * window[j + 2], d * window[j + 3]
        vstore(a, points, j * lanes)
        vstore(b, points, (j + 1) * lanes)
        vstore(c, points, (j + 2) * lanes)
        vstore(d, points, (j + 3) * lanes)
    if emphasis:
        total = zero
        for j in range(width):
            total += vload(REGISTER_LANES, points, j * lanes)
        mean = total / np.float32(width)
        before = vload(REGISTER_LANES, points, 0) - mean
        for j in range(width):
            sample = vload(REGISTER_LANES, points, j * lanes) - mean
            vstore(mad(before, -emphasis, sample) * window[j], points, j * lanes)
            before = sample
    for j in range(width, size):
        vstore(zero, points, j * lanes)
    for j in range(size * (size % 2) - 1, -1, -1):
        vstore(vload(REGISTER_LANES, points, j * lanes), points, j * POINT)
        vstore(zero, points, j * POINT + lanes)


@inline
def _powers(points: Any, size: int, order: Any, roots: Any, powers: Any) -> None:
    """Writes each bin's power. For an even `size`, it is four times that: the caller halves the window."""
    half = size // 2
    if size % 2:
        for k in range(half + 1):
            real, imaginary = load(points, order[k])
            vstore(mad(real, real, imaginary * imaginary), powers, k * REGISTER_LANES)
        return
    for k in range(half // 2 + 1):
        # Point k and its mirror image hold the spectra of the even samples and of the odd ones.
        (ar, ai), (br, bi) = load(points, order[k]), load(points, order[half - k if k else 0])
        even_r, even_i = ar + br, ai - bi
        odd_r, odd_i = rotated(ai + bi, br - ar, roots, k)
        real, imaginary = even_r - odd_r, even_i - odd_i
        vstore(mad(real, real, imaginary * imaginary), powers, (half - k) * REGISTER_LANES)
        real, imaginary = even_r + odd_r, even_i + odd_i
        vstore(mad(real, real, imaginary * imaginary), powers, k * REGISTER_LANES)


@inline
def _filtered(spectra: Any, at: int, stride: int, bank: Any, row: int) -> Any:
    """Returns one filter's sum. `bank` has each one's first bin, where its weights start, and all weights."""
    first_bins, offsets, weights = bank
    total = splat(REGISTER_LANES, np.float32(0))
    at += first_bins[row] * stride
    for j in range(offsets[row], offsets[row + 1]):
        total = mad(vload(REGISTER_LANES, spectra, at), weights[np.uint64(j)], total)
        at += stride
    return total


@inline
def _store(values: Any, out: Any, at: int, count: int) -> None:
    """Writes a vector, or its first `count` lanes."""
    if count >= REGISTER_LANES:
        vstore(values, out, at)
    else:
        for lane in range(count):
            out[at + lane] = values[lane]
