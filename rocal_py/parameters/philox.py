"""The Philox4x32-10 generator (Salmon et al., 2011): random bits as a pure function of counter and key."""

from typing import Any

import numpy as np

from rocal_py.builtins.common import convert
from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.integer import mul_hi
from rocal_py.builtins.memory import address_of, pointer

_MULTIPLIER_0, _MULTIPLIER_1 = np.uint32(0xD2511F53), np.uint32(0xCD9E8D57)
_KEY_STEP_0, _KEY_STEP_1 = np.uint32(0x9E3779B9), np.uint32(0xBB67AE85)


@inline
def philox(a: Any, b: Any, c: Any, d: Any, key_0: Any, key_1: Any) -> tuple[Any, Any, Any, Any]:
    """Returns four random words for the counter (a, b, c, d). All values are uint32 scalars or vectors."""
    for _ in range(10):
        a, b, c, d = (
            convert(mul_hi(c, _MULTIPLIER_1) ^ b ^ key_0, np.uint32),
            convert(c * _MULTIPLIER_1, np.uint32),
            convert(mul_hi(a, _MULTIPLIER_0) ^ d ^ key_1, np.uint32),
            convert(a * _MULTIPLIER_0, np.uint32),
        )
        key_0, key_1 = convert(key_0 + _KEY_STEP_0, np.uint32), convert(key_1 + _KEY_STEP_1, np.uint32)
    return a, b, c, d


@kernel
def fill_uniform(out: Any, ids: Any, occurrences: Any, epoch: int, key_0: int, key_1: int) -> None:
    """Fills `out`, a contiguous float64 array with a row for each sample, with numbers strictly in (0, 1).

    The counter is the sample's id, its occurrence, the epoch, and the number of each block of four columns.
    """
    values = pointer(address_of(out), np.float64)
    count = out.shape[1]
    for row in range(out.shape[0]):
        sample = np.uint32(ids[row])
        occurrence = np.uint32(occurrences[row])
        for start in range(0, count, 4):
            block = np.uint32(start // 4)
            words = philox(sample, occurrence, np.uint32(epoch), block, np.uint32(key_0), np.uint32(key_1))
            for i in range(min(4, count - start)):
                values[row * count + start + i] = (words[i] + 0.5) * 2.0**-32
