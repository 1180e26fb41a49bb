"""Numba intrinsics with which the JPEG kernels read and write bits, many bytes at a time.

Offsets need no alignment. The accesses are checked if `NUMBA_BOUNDSCHECK` is set.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

RUN = 64
"""The bytes that `copy_run` moves."""

_WORD = ir.IntType(64)


def _pointer(context: Any, builder: Any, buffer_type: Any, location: Any, to: Any, size: int) -> Any:
    """Returns the address of a value of LLVM type `to` and `size` bytes.

    `location` is a flat buffer, whose Numba type is `buffer_type`, and a byte offset in it.
    """
    buffer, at = location
    array = context.make_array(buffer_type)(context, builder, buffer)
    if context.enable_boundscheck:
        for byte in (at, builder.add(at, _WORD(size - 1))):
            cgutils.do_boundscheck(context, builder, byte, builder.mul(array.nitems, array.itemsize))
    start = builder.bitcast(array.data, ir.IntType(8).as_pointer())
    return builder.bitcast(builder.gep(start, [at]), to.as_pointer())


@intrinsic  # type: ignore[untyped-decorator]
def load_word(_: Any, buffer: Any, at: Any) -> Any:
    """Returns the eight bytes from offset `at` on, as a big-endian word."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bswap(builder.load(_pointer(context, builder, buffer, args, _WORD, 8), align=1))

    return types.int64(buffer, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def store_word(_: Any, buffer: Any, at: Any, word: Any) -> Any:
    """Writes a word, big-endian, to the eight bytes from offset `at` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(builder.bswap(args[2]), _pointer(context, builder, buffer, args[:2], _WORD, 8), align=1)

    return types.void(buffer, types.int64, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def peek(_: Any, buffer: Any, bit: Any) -> Any:
    """Returns the bits from a bit offset on, at the high end of a word. At least 57 of them are valid."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = _pointer(context, builder, buffer, (args[0], builder.ashr(args[1], _WORD(3))), _WORD, 8)
        return builder.shl(builder.bswap(builder.load(address, align=1)), builder.and_(args[1], _WORD(7)))

    return types.int64(buffer, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def top_bits(_: Any, word: Any, count: Any) -> Any:
    """Returns the highest `count` bits of a word as a number. `count` is from 1 to 64."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.lshr(args[0], builder.sub(_WORD(64), args[1]))

    return types.int64(types.int64, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def copy_run(_: Any, source: Any, at: Any, target: Any, to: Any) -> Any:
    """Copies `RUN` bytes, and returns how many come before the first 0xFF: `RUN` if there is none."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.VectorType(ir.IntType(8), RUN)
        run = builder.load(_pointer(context, builder, source, args[:2], vector, RUN), align=1)
        builder.store(run, _pointer(context, builder, target, args[2:], vector, RUN), align=1)
        found = builder.bitcast(builder.icmp_unsigned("==", run, vector([0xFF] * RUN)), _WORD)
        return builder.cttz(found, cgutils.false_bit)

    return types.int64(source, types.int64, target, types.int64), emit
