"""The integer maths of JPEG decoding, for the CPU's decoder and the GPU's. It rounds as libjpeg does."""

from collections.abc import Callable, Sequence
from typing import Any

ZIGZAG = sorted(range(64), key=lambda n: (n // 8 + n % 8, n // 8 if (n // 8 + n % 8) % 2 else n % 8))
"""For each coefficient of a block, in the order of the file: its row × 8 + its column."""

WeightedSum = Callable[[Sequence[int], Sequence[int]], Any]
"""Takes some frequencies and a weight for each, and returns the weighted sum of those coefficients."""

_EVEN, _ODD = (0, 4, 2, 6), (1, 3, 5, 7)
_INVERSE_DCTS = {
    # By size: the weights' bits of fraction, and for the first half of the results, the weights of the even
    # and of the odd frequencies. These are libjpeg's "islow" and reduced transforms, multiplied out.
    8: (
        13,
        [
            ((8192, 8192, 10703, 4433), (11363, 9633, 6437, 2260)),
            ((8192, -8192, 4433, -10704), (9633, -2259, -11362, -6436)),
            ((8192, -8192, -4433, 10704), (6437, -11362, 2261, 9633)),
            ((8192, 8192, -10703, -4433), (2260, -6436, 9633, -11363)),
        ],
    ),
    4: (
        14,
        [
            ((16384, 0, 15137, -6270), (20995, 7373, -4926, -4176)),
            ((16384, 0, -15137, 6270), (8697, -17799, 11893, -1730)),
        ],
    ),
    2: (15, [((32768, 0, 0, 0), (29692, -10426, 6967, -5906))]),
    1: (13, [((8192, 0, 0, 0), (0, 0, 0, 0))]),
}
_KEPT_BITS = 2  # of fraction, between the transform along one axis and that along the other


def inverse_dct(weighted_sum: WeightedSum, size: int, second_axis: bool) -> list[Any]:
    """Returns the `size` values that 8 coefficients give along one axis of a block.

    Columns come first. The results for the `second_axis` are levels, which must still be clamped to a byte.
    """
    fraction_bits, weights = _INVERSE_DCTS[size]
    shift = fraction_bits + (_KEPT_BITS + 3 if second_axis else -_KEPT_BITS)
    bias = (1 << shift - 1) + (128 << shift if second_axis else 0)
    evens = [bias + weighted_sum(_EVEN, even) for even, _ in weights]
    odds = [weighted_sum(_ODD, odd) for _, odd in weights]
    first_half = [even + odd >> shift for even, odd in zip(evens, odds, strict=True)]
    second_half = [even - odd >> shift for even, odd in zip(evens, odds, strict=True)]
    return [*first_half, *reversed(second_half)][:size]


def upsample(nearest: Any, beside: Any, above: Any, diagonal: Any, bias: Any) -> Any:
    """Interpolates four chroma values, with weights of 3 to 1 for the nearer along each axis."""
    return (nearest * 3 + above) * 3 + (beside * 3 + diagonal) + bias >> 4


def weigh_chroma(blue: Any, red: Any, blue_weight: int, red_weight: int) -> Any:
    """Returns a rounded sum of Cb and Cr, in int32. The weights have 15 bits of fraction."""
    return blue * blue_weight + red * red_weight + 16384 >> 15


def to_rgb(luma: Any, blue: Any, red: Any, weigh: Callable[..., Any] = weigh_chroma) -> tuple[Any, Any, Any]:
    """Returns the red, green and blue of Y, Cb and Cr, which must still be clamped to a byte.

    The whole parts of the weights are split off, so that a `weigh` on int16 can stand in for `weigh_chroma`.
    """
    blue, red = blue - 128, red - 128
    return (
        luma + red + weigh(blue, red, 0, 13173),
        luma + weigh(blue, red, -11277, -23401),
        luma + blue + blue + weigh(blue, red, -7471, 0),
    )


def to_gray(red: Any, green: Any, blue: Any) -> Any:
    """Returns the grey level that Pillow gives a colour."""
    return red * 19595 + green * 38470 + blue * 7471 + 32768 >> 16
