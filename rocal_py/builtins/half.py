"""float16 built-ins, under HIP's names.

Numba has no float16, so a half is passed as the uint16 that holds its bits, and a pair as a uint32.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.common import from_half_bits, to_half_bits
from rocal_py.builtins.declare import HALF_BITS, Builtin
from rocal_py.builtins.elementwise import elementwise
from rocal_py.builtins.integer import upsample
from rocal_py.builtins.math import cos, rcp, sin
from rocal_py.builtins.value import Value


@elementwise(HALF_BITS, lambda bits: np.sin(bits.view(np.float16)).view(np.uint16))
def hsin(half: Value) -> Any:
    """Returns the sine of a float16, in radians.

    `half` and the result are the uint16 that holds the bits. From Python, float16 arrays work too.
    """
    return to_half_bits(sin(from_half_bits(half)))


@elementwise(HALF_BITS)
def hcos(half: Value) -> Any:
    """Returns the cosine of a float16, in radians.

    `half` and the result are the uint16 that holds the bits. From Python, float16 arrays work too.
    """
    return to_half_bits(cos(from_half_bits(half)))


@elementwise(HALF_BITS)
def hrcp(half: Value) -> Any:
    """Returns the reciprocal of a float16.

    `half` and the result are the uint16 that holds the bits. From Python, float16 arrays work too.
    """
    return to_half_bits(rcp(from_half_bits(half)))


@elementwise(("uint32",))
def h2sin(pair: Value) -> Any:
    """Returns `hsin` of both float16 in the uint32 `pair`, packed into a uint32 in the same order."""
    return _on_both(hsin, pair)


@elementwise(("uint32",))
def h2cos(pair: Value) -> Any:
    """Returns `hcos` of both float16 in the uint32 `pair`, packed into a uint32 in the same order."""
    return _on_both(hcos, pair)


@elementwise(("uint32",))
def h2rcp(pair: Value) -> Any:
    """Returns `hrcp` of both float16 in the uint32 `pair`, packed into a uint32 in the same order."""
    return _on_both(hrcp, pair)


def _on_both(function: Builtin, pair: Value) -> Any:
    """Applies a function of one half to the upper and the lower 16 bits of `pair`."""
    return upsample(function((pair >> 16).convert(np.uint16)), function(pair.convert(np.uint16)))
