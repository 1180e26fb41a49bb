"""Built-ins that load and store 16 packed RGB pixels as a vector with one 32-bit word for each pixel.

Red is a word's lowest byte, and its top byte means nothing.
"""

import numpy as np
from llvmlite import ir

from rocal_py.builtins.cpu import cpu_has
from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.value import Value, as_value, builder, call_function, concatenate, llvm_type
from rocal_py.builtins.vector import load, vstore

_WORDS = llvm_type(np.dtype(np.uint32), 16)
# The lane mask for 16 pixels in memory, which fill 12 words.
_FIRST_TWELVE = llvm_type(np.dtype(np.bool_), 16)([word < 12 for word in range(16)])


@llvm_builtin
def vload_rgb(source: Memory, index: Value | int) -> Value:
    """Returns the 48 bytes from `source[index]` on as 16 uint32, one for each pixel."""
    if cpu_has("avx512vbmi"):
        arguments = _address(source, index), ir.IntType(32)(1), _FIRST_TWELVE, _WORDS(None)
        words = Value(call_function("llvm.masked.load.v16i32.p0", _WORDS, *arguments), np.uint32)
        return _shuffle_bytes(words, [byte - byte // 4 for byte in range(64)])
    # Each four pixels get a load of their own, so that bytes move only within 128 bits.
    starts = 0, 12, 24, 32  # the last starts early, so that it ends where the pixels do
    quarters = concatenate([load(16, source, as_value(index).convert(np.int64) + start) for start in starts])
    reds = [pixel // 4 * 16 + 3 * pixel - starts[pixel // 4] for pixel in range(16)]
    return _shuffle_bytes(quarters, [red + byte for red in reds for byte in (0, 1, 2, 2)])


@llvm_builtin
def vstore_rgb(words: Value, target: Memory, index: Value | int) -> None:
    """Writes the low three bytes of each of 16 words, as the 48 bytes from `target[index]` on."""
    if cpu_has("avx512vbmi"):
        packed = _shuffle_bytes(words, [(byte + byte // 3) % 64 for byte in range(64)])
        arguments = packed.ir, _address(target, index), ir.IntType(32)(1), _FIRST_TWELVE
        call_function("llvm.masked.store.v16i32.p0", ir.VoidType(), *arguments)
        return
    quarters = _shuffle_bytes(words, [byte + byte % 16 // 3 * (byte % 16 < 12) for byte in range(64)])
    vstore(quarters.shuffle([word + word // 3 for word in range(12)]).reinterpret(np.uint8), target, index)


def _address(memory: Memory, index: Value | int) -> ir.Value:
    return builder().gep(memory.ir, [as_value(index).convert(np.int64).ir])


def _shuffle_bytes(vector: Value, order: list[int]) -> Value:
    return vector.reinterpret(np.uint8).shuffle(order).reinterpret(np.uint32)
