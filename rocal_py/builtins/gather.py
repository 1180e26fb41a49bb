"""Built-ins for scattered reads: gathering a vector by indices, and prefetching memory."""

from llvmlite import ir
from numba.core.errors import TypingError

from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.value import Value, builder, call_function, join


@llvm_builtin
def gather(source: Memory, indices: Value) -> Value:
    """Returns the vector of `source[index]` for each lane of `indices`. For kernels only.

    Args:
        source: A pointer or a C-contiguous array. Bounds are not checked.
        indices: A vector of integers.
    """
    if indices.dtype.kind not in "iu" or not indices.lanes:
        raise TypingError("the indices must be a vector of integers")
    # Plain loads: most CPUs have no gather instruction, or one that is no faster.
    return join([load_one(source, indices[lane]) for lane in range(indices.lanes)])


def load_one(source: Memory, index: Value) -> Value:
    """Returns `source[index]`. For emitters only."""
    return Value(builder().load(builder().gep(source.ir, [index.convert("int64").ir]), align=1), source.dtype)


@llvm_builtin
def prefetch(address: Value) -> None:
    """Starts to bring the byte at an integer address into the CPU's cache. Any address is safe."""
    word = ir.IntType(32)
    target = builder().inttoptr(address.ir, ir.IntType(8).as_pointer())
    call_function("llvm.prefetch.p0", ir.VoidType(), target, word(0), word(2), word(1))  # read, L2, data
