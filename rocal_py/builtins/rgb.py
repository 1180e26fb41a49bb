"""Built-ins that load and store 16 packed RGB pixels as a vector with one 32-bit word for each pixel.

Red is a word's lowest byte, and its top byte means nothing.
"""

import numpy as np
from llvmlite import ir

from rocal_py.builtins.byte_table import cpu_permutes_bytes
from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.value import Value, as_value, builder, call_function, llvm_type
from rocal_py.builtins.vector import load, vstore

_WORDS = llvm_type(np.dtype(np.uint32), 16)
# The lane mask for 16 pixels in memory, which fill 12 words.
_FIRST_TWELVE = llvm_type(np.dtype(np.bool_), 16)([word < 12 for word in range(16)])


@llvm_builtin
def vload_rgb(source: Memory, index: Value | int) -> Value:
    """Returns the 48 bytes from `source[index]` on as 16 uint32, one for each pixel."""
    if cpu_permutes_bytes():
        arguments = _address(source, index), ir.IntType(32)(1), _FIRST_TWELVE, _WORDS(None)
        words = Value(call_function("llvm.masked.load.v16i32.p0", _WORDS, *arguments), np.uint32)
        return _shuffle_bytes(words, [byte - byte // 4 for byte in range(64)])
    # Whole words move first, so that bytes move only within 128 bits.
    words = _reinterpret(load(48, source, index), np.uint32)
    quarters = words.shuffle([word // 4 * 3 + min(word % 4, 2) for word in range(16)])
    return _shuffle_bytes(quarters, [byte - byte % 16 // 4 for byte in range(64)])


@llvm_builtin
def vstore_rgb(words: Value, target: Memory, index: Value | int) -> None:
    """Writes the low three bytes of each of 16 words, as the 48 bytes from `target[index]` on."""
    if cpu_permutes_bytes():
        packed = _shuffle_bytes(words, [(byte + byte // 3) % 64 for byte in range(64)])
        arguments = packed.ir, _address(target, index), ir.IntType(32)(1), _FIRST_TWELVE
        call_function("llvm.masked.store.v16i32.p0", ir.VoidType(), *arguments)
        return
    quarters = _shuffle_bytes(words, [byte + byte % 16 // 3 * (byte % 16 < 12) for byte in range(64)])
    vstore(_reinterpret(quarters.shuffle([word + word // 3 for word in range(12)]), np.uint8), target, index)


def _address(memory: Memory, index: Value | int) -> ir.Value:
    return builder().gep(memory.ir, [as_value(index).convert(np.int64).ir])


def _shuffle_bytes(words: Value, order: list[int]) -> Value:
    return _reinterpret(_reinterpret(words, np.uint8).shuffle(order), np.uint32)


def _reinterpret(vector: Value, dtype: type) -> Value:
    """Returns the same bits as a vector with lanes of another size."""
    lanes = (vector.lanes or 1) * vector.dtype.itemsize // np.dtype(dtype).itemsize
    return Value(builder().bitcast(vector.ir, llvm_type(np.dtype(dtype), lanes)), dtype)
