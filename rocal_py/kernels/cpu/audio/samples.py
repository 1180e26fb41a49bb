"""Kernels that make a waveform's samples: from a decoder's frames, by mirroring, or as noise."""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import kernel
from rocal_py.builtins.vector import iota, splat, vstore
from rocal_py.formulas.noise import normal, uniforms
from rocal_py.kernels.cpu.tile import LANES

NOISE_BLOCK = 3 * LANES


@kernel
def mix_channels(frames: Any, first: int, count: int, gain: Any, out: Any) -> None:
    """Fills `out` with `gain` times the sum of `count` channels from `first` on, of (frames, channels)."""
    channels = frames.shape[1]
    values = frames.reshape(-1)
    if channels == 1:  # constant strides let LLVM vectorise the usual cases
        for i in range(len(out)):
            out[i] = np.float32(values[i]) * gain
    elif channels == count == 2:
        for i in range(len(out)):
            out[i] = (np.float32(values[np.uint64(2 * i)]) + np.float32(values[np.uint64(2 * i + 1)])) * gain
    else:
        for i in range(len(out)):
            total = np.float32(0)
            for channel in range(first, first + count):
                total += np.float32(frames[i, channel])
            out[i] = total * gain


@kernel
def mirror_ends(x: Any, start: int, length: int) -> None:
    """Fills what a window from `start` on has outside a waveform, with mirror images about its end samples.

    The window must hold the samples that those show.
    """
    last = length - 1
    for first, stop in (start, 0), (max(start, length), start + len(x)):
        for at in range(first, stop):
            x[at - start] = x[last - abs(at % max(2 * last, 1) - last) - start]


@kernel
def white_noise(key: Any, channel: int, out: Any) -> None:
    """Fills `out`, whose length is a multiple of `NOISE_BLOCK`, with standard normal numbers for a key."""
    y = splat(LANES, np.int32(channel))
    for i in range(0, len(out), NOISE_BLOCK):
        a, b, c = uniforms(iota(LANES) + np.int32(i), y, key, 0)
        vstore(normal(a), out, i)
        vstore(normal(b), out, i + LANES)
        vstore(normal(c), out, i + 2 * LANES)
