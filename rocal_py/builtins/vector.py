"""SIMD vectors in kernels: their operators, lanes, loads and stores.

A scalar operand goes to every lane and takes the vector's element type. Comparisons give a vector of
booleans, for `select`.
"""

import operator
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import config, types
from numba.core.errors import TypingError
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_getattr_generic

from rocal_py.builtins.declare import VECTOR_LENGTHS, Memory, Vector, define, llvm_builtin
from rocal_py.builtins.value import Value, as_value, builder, call_function, llvm_type


def lane_names(lanes: int) -> tuple[str, ...]:
    """Returns the attribute names of a vector's lanes. Five lanes are a tensor index: c, x, y, z and n."""
    return ("c", "x", "y", "z", "n") if lanes == 5 else ("x", "y", "z", "w")[:lanes]


@llvm_builtin
def vload(lanes: int, source: Memory, index: Value | int) -> Value:
    """Returns consecutive elements of memory as a vector. For kernels only.

    Args:
        lanes: How many elements to read, a constant: 2, 3, 4, 8 or 16.
        source: A pointer or a C-contiguous array. Bounds are not checked.
        index: Where the first element lies, in elements.
    """
    return load(checked_lanes(lanes), source, index)


@llvm_builtin
def vstore(vector: Value, target: Memory, index: Value | int) -> None:
    """Writes a vector's lanes to consecutive elements of memory. For kernels only.

    Args:
        vector: A vector with the element type of `target`.
        target: A pointer or a writable C-contiguous array. Bounds are not checked.
        index: Where the first lane goes, in elements.
    """
    if vector.dtype != target.dtype:
        raise TypingError(f"cannot store {vector.dtype} lanes as {target.dtype}; convert them first")
    if not target.writable:
        raise TypingError("cannot store to a read-only array")
    builder().store(vector.ir, _address(target, index, vector.lanes), align=1)


@llvm_builtin
def splat(lanes: int, scalar: Value | int) -> Value:
    """Returns a vector with one number in every lane. For kernels only.

    Args:
        lanes: The vector's length, a constant: 2, 3, 4, 8 or 16.
        scalar: The number. The lanes take its type, so write `splat(8, np.float32(0))` for float32.
    """
    return as_value(scalar).broadcast(checked_lanes(lanes))


@llvm_builtin
def iota(lanes: int) -> Value:
    """Returns the int32 vector 0, 1, 2, ... of length `lanes`. For kernels only.

    `lanes` is a constant: 2, 3, 4, 8 or 16.
    """
    return Value(llvm_type(np.dtype(np.int32), checked_lanes(lanes))(list(range(lanes))), np.int32)


def checked_lanes(lanes: object) -> int:
    """Returns `lanes` if it is a constant and a supported vector length, and else raises TypingError."""
    if not isinstance(lanes, int) or lanes not in VECTOR_LENGTHS:
        raise TypingError(f"the number of lanes must be a constant, and one of {VECTOR_LENGTHS}")
    return lanes


def load(count: int, source: Memory, index: Value | int) -> Value:
    """Returns a vector as `vload` does, but of any length `count`. For emitters only."""
    return Value(builder().load(_address(source, index, count), align=1), source.dtype)


def _address(memory: Memory, index: Value | int, lanes: int | None) -> Any:
    """Returns an LLVM pointer to a vector of `lanes` elements that starts at `memory[index]`."""
    offset = as_value(index)
    if offset.dtype.kind not in "iu" or offset.lanes:
        raise TypingError("an index must be one integer")
    if memory.dtype.kind not in "iuf":
        raise TypingError(f"vectors in memory hold integers or floats, not {memory.dtype}")
    offset = offset.convert(np.int64)
    if config.BOUNDSCHECK and memory.size is not None:
        _trap_if((offset < 0) | (offset + (lanes or 1) > Value(memory.size, np.int64)))
    element = builder().gep(memory.ir, [offset.ir])
    return builder().bitcast(element, llvm_type(memory.dtype, lanes).as_pointer())


def _trap_if(condition: Value) -> None:
    """Emits a check that kills the process, for fuzzing under `NUMBA_BOUNDSCHECK`."""
    with builder().if_then(condition.ir, likely=False):
        call_function("llvm.trap", ir.VoidType())


def _lane(vector: Value, lane: Value | int) -> Value:
    """Emits `vector[lane]`. Only a constant index is checked."""
    lanes = vector.lanes or 1
    if isinstance(lane, Value):
        index = lane.convert(np.int64)
        return vector[index + ((index >> 63) & lanes)]  # a negative index counts from the end
    if not -lanes <= lane < lanes:
        raise TypingError(f"a vector of {lanes} lanes has no lane {lane}")
    return vector[lane % lanes]


@infer_getattr
class _NamedLanes(AttributeTemplate):  # type: ignore[misc]
    """The typing rule that gives a vector attributes such as `.x` and `.y`."""

    key = Vector

    def generic_resolve(self, vector: Vector, name: str) -> Any:
        """Returns the attribute's type, or None if no lane has that name."""
        return vector.dtype if name in lane_names(vector.lanes) else None


@lower_getattr_generic(Vector)  # type: ignore[untyped-decorator]
def _named_lane(context: Any, llvm_builder: Any, kind: Vector, vector: Any, name: str) -> Any:
    """Emits the read of a lane by its name."""
    lane = context.get_constant(types.int32, lane_names(kind.lanes).index(name))
    return llvm_builder.extract_element(vector, lane)


def _define_operators() -> None:
    """Registers the operators of vectors with Numba. Each emits what the same operator of `Value` does."""
    scalars = (types.Number, types.Boolean)
    pairs = [(Vector, Vector), *((Vector, s) for s in scalars), *((s, Vector) for s in scalars)]
    for name in ("add", "sub", "mul", "truediv", "and", "or", "xor", "lshift", "rshift"):
        plain, in_place = getattr(operator, f"__{name}__"), getattr(operator, f"__i{name}__")
        define(plain, plain, pairs, only=Vector)
        define(in_place, plain, pairs, only=Vector)
    for comparison in (operator.lt, operator.le, operator.gt, operator.ge, operator.eq, operator.ne):
        define(comparison, comparison, pairs, only=Vector)
    for unary in (operator.neg, operator.invert):
        define(unary, unary, [(Vector,)], only=Vector)
    define(operator.getitem, _lane, [(Vector, types.Integer)], only=Vector)


_define_operators()
