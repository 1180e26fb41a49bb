"""float16 functions, under HIP's names. A half travels as a uint16, and a pair of them as a uint32."""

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
    """The sine of a half."""
    return to_half_bits(sin(from_half_bits(half)))


@elementwise(HALF_BITS)
def hcos(half: Value) -> Any:
    """The cosine of a half."""
    return to_half_bits(cos(from_half_bits(half)))


@elementwise(HALF_BITS)
def hrcp(half: Value) -> Any:
    """The reciprocal of a half."""
    return to_half_bits(rcp(from_half_bits(half)))


@elementwise(("uint32",))
def h2sin(pair: Value) -> Any:
    """The sines of two halves."""
    return _on_both(hsin, pair)


@elementwise(("uint32",))
def h2cos(pair: Value) -> Any:
    """The cosines of two halves."""
    return _on_both(hcos, pair)


@elementwise(("uint32",))
def h2rcp(pair: Value) -> Any:
    """The reciprocals of two halves."""
    return _on_both(hrcp, pair)


def _on_both(function: Builtin, pair: Value) -> Any:
    return upsample(function((pair >> 16).convert(np.uint16)), function(pair.convert(np.uint16)))
