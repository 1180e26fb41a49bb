"""Reading each lane of a vector from a place of its own, and asking for memory ahead of time."""

from llvmlite import ir
from numba.core.errors import TypingError

from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.value import Value, builder, call_function, join


@llvm_builtin
def gather(source: Memory, indices: Value) -> Value:
    """`source[index]` for each lane of `indices`. Bounds are not checked."""
    if indices.dtype.kind not in "iu" or not indices.lanes:
        raise TypingError("the indices must be a vector of integers")
    # Plain loads: most CPUs have no gather instruction, or one that is no faster.
    lanes = (indices[lane].convert("int64").ir for lane in range(indices.lanes))
    return join(
        [Value(builder().load(builder().gep(source.ir, [at]), align=1), source.dtype) for at in lanes]
    )


@llvm_builtin
def prefetch(address: Value) -> None:
    """Starts to bring the byte at an address into the cache. Any address is safe."""
    word = ir.IntType(32)
    target = builder().inttoptr(address.ir, ir.IntType(8).as_pointer())
    call_function("llvm.prefetch.p0", ir.VoidType(), target, word(0), word(2), word(1))  # read, L2, data
