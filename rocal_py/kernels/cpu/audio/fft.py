"""A mixed-radix FFT, in place, of as many signals as a vector has lanes.

With a signal in each lane, no butterfly needs a shuffle. A point is a vector of real parts followed by a
vector of imaginary parts. Passes decimate in frequency, so the results end up in `result_order`.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.builtins.common import mad
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.vector import vload, vstore
from rocal_py.kernels.cpu.tile import REGISTER_LANES

POINT = 2 * REGISTER_LANES
"""The floats in a point."""

_COS_1, _COS_2 = (np.float32(math.cos(2 * math.pi * k / 5)) for k in (1, 2))
_SIN_1, _SIN_2 = (np.float32(math.sin(2 * math.pi * k / 5)) for k in (1, 2))


def radices_of(size: int) -> list[int]:
    """Returns the radix of each pass of a transform."""
    radices = []
    for radix in (4, *range(2, size + 1)):
        while size % radix == 0:
            radices.append(radix)
            size //= radix
    return radices


def result_order(radices: list[int]) -> NDArray[np.int64]:
    """Returns the point at which each frequency lies after these passes."""
    return np.arange(math.prod(radices)).reshape(radices).T.ravel()


def roots_of_unity(size: int) -> NDArray[np.float32]:
    """Returns exp(-2πik / size) for each k, as pairs of floats."""
    return np.exp(-2j * np.pi * np.arange(size) / size).astype(np.complex64).view(np.float32)


@inline
def load(points: Any, at: int) -> tuple[Any, Any]:
    """Returns a point's real and imaginary parts."""
    return vload(REGISTER_LANES, points, at * POINT), vload(
        REGISTER_LANES, points, at * POINT + REGISTER_LANES
    )


@inline
def rotated(real: Any, imaginary: Any, roots: Any, k: int) -> tuple[Any, Any]:
    """Returns a point times the k-th of some `roots_of_unity`."""
    cosine, sine = roots[2 * k], roots[2 * k + 1]
    return mad(real, cosine, imaginary * -sine), mad(real, sine, imaginary * cosine)


@inline
def _store(points: Any, at: int, parts: tuple[Any, Any]) -> None:
    vstore(parts[0], points, at * POINT)
    vstore(parts[1], points, at * POINT + REGISTER_LANES)


@inline
def transform(points: Any, size: int, radices: Any, roots: Any, scratch: Any) -> None:
    """Transforms `size` points. `roots` are those of that size, and `scratch` holds the largest radix."""
    span = size
    for radix in radices:
        gap, blocks = span // radix, size // span
        for j in range(gap):
            if radix == 4:
                for block in range(blocks):
                    _butterfly_4(points, block * span + j, gap, roots, j * blocks)
            elif radix == 5:
                for block in range(blocks):
                    _butterfly_5(points, block * span + j, gap, roots, j * blocks)
            elif radix == 2:
                for block in range(blocks):
                    _butterfly_2(points, block * span + j, gap, roots, j * blocks)
            else:
                for block in range(blocks):
                    _butterfly(points, block * span + j, gap, roots, j * blocks, radix, size, scratch)
        span = gap


@inline
def _butterfly_2(points: Any, at: int, gap: int, roots: Any, turn: int) -> None:
    (ar, ai), (br, bi) = load(points, at), load(points, at + gap)
    _store(points, at, (ar + br, ai + bi))
    _store(points, at + gap, rotated(ar - br, ai - bi, roots, turn))


@inline
def _butterfly_4(points: Any, at: int, gap: int, roots: Any, turn: int) -> None:
    (ar, ai), (br, bi) = load(points, at), load(points, at + gap)
    (cr, ci), (dr, di) = load(points, at + 2 * gap), load(points, at + 3 * gap)
    er, ei, fr, fi = ar + cr, ai + ci, ar - cr, ai - ci
    gr, gi, hr, hi = br + dr, bi + di, br - dr, bi - di
    _store(points, at, (er + gr, ei + gi))
    _store(points, at + gap, rotated(fr + hi, fi - hr, roots, turn))
    _store(points, at + 2 * gap, rotated(er - gr, ei - gi, roots, 2 * turn))
    _store(points, at + 3 * gap, rotated(fr - hi, fi + hr, roots, 3 * turn))


@inline
def _butterfly_5(points: Any, at: int, gap: int, roots: Any, turn: int) -> None:
    (ar, ai), (br, bi), (cr, ci) = load(points, at), load(points, at + gap), load(points, at + 2 * gap)
    (dr, di), (er, ei) = load(points, at + 3 * gap), load(points, at + 4 * gap)
    # Points that lie opposite each other share a cosine, and their sines differ only in sign.
    pr, pi, qr, qi = br + er, bi + ei, cr + dr, ci + di
    mr, mi, nr, ni = br - er, bi - ei, cr - dr, ci - di
    ur, ui = mad(qr, _COS_2, mad(pr, _COS_1, ar)), mad(qi, _COS_2, mad(pi, _COS_1, ai))
    vr, vi = mad(qr, _COS_1, mad(pr, _COS_2, ar)), mad(qi, _COS_1, mad(pi, _COS_2, ai))
    wr, wi = mad(mr, _SIN_1, nr * _SIN_2), mad(mi, _SIN_1, ni * _SIN_2)
    zr, zi = mad(mr, _SIN_2, nr * -_SIN_1), mad(mi, _SIN_2, ni * -_SIN_1)
    _store(points, at, (ar + pr + qr, ai + pi + qi))
    _store(points, at + gap, rotated(ur + wi, ui - wr, roots, turn))
    _store(points, at + 2 * gap, rotated(vr + zi, vi - zr, roots, 2 * turn))
    _store(points, at + 3 * gap, rotated(vr - zi, vi + zr, roots, 3 * turn))
    _store(points, at + 4 * gap, rotated(ur - wi, ui + wr, roots, 4 * turn))


@inline
def _butterfly(
    points: Any, at: int, gap: int, roots: Any, turn: int, radix: int, size: int, scratch: Any
) -> None:
    """Does any radix, by the definition of the transform."""
    for k in range(radix):
        _store(scratch, k, load(points, at + k * gap))
    for k in range(radix):
        real, imaginary = load(scratch, 0)
        step, angle = k * (size // radix), 0
        for n in range(1, radix):
            angle += step - size * (angle + step >= size)
            nr, ni = load(scratch, n)
            nr, ni = rotated(nr, ni, roots, angle)
            real, imaginary = real + nr, imaginary + ni
        _store(points, at + k * gap, rotated(real, imaginary, roots, k * turn))
