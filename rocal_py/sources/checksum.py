"""A fast checksum that compiled code can call. It finds a file's seek index, and changed bytes."""

import numpy as np

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.memory import address_of, pointer
from rocal_py.codecs.image import Bytes

MIXER = 0x2545F4914F6CDD1D
"""A large odd number. Multiplying by it spreads a change over the higher bits."""


@kernel
def checksum(content: Bytes) -> int:
    """Returns a sum of each word mixed with its position, as in XXH3. It vectorises, so it costs little."""
    whole = len(content) // 8
    words = pointer(address_of(content), np.int64)
    total = key = last = 0
    for at in range(whole):
        key += MIXER
        total += _mixed(words[at], key)
    for at in range(8 * whole, len(content)):
        last = last << 8 | content[at]
    return total + _mixed(last, key + MIXER)


@inline
def _mixed(word: int, key: int) -> int:
    return ((word ^ key) & 0xFFFFFFFF) * ((word ^ key) >> 32 & 0xFFFFFFFF) + word
