"""Reading each lane of a vector from a place of its own."""

from numba.core.errors import TypingError

from rocal_py.builtins.declare import Memory, primitive
from rocal_py.builtins.value import Value, builder, join


@primitive
def gather(source: Memory, indices: Value) -> Value:
    """`source[index]` for each lane of `indices`. Bounds are not checked."""
    if indices.dtype.kind not in "iu" or not indices.lanes:
        raise TypingError("the indices must be a vector of integers")
    # Plain loads: most CPUs have no gather instruction, or one that is no faster.
    lanes = (indices[lane].convert("int64").ir for lane in range(indices.lanes))
    return join(
        [Value(builder().load(builder().gep(source.ir, [at]), align=1), source.dtype) for at in lanes]
    )
