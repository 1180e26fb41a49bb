"""Reading each lane of a vector from a place of its own."""

from typing import Any

import numpy as np
from numba.core.errors import TypingError

from rocal_py.builtins.declare import Memory, primitive
from rocal_py.builtins.value import Value, builder, join, llvm_type


@primitive
def gather(source: Memory, indices: Value) -> Value:
    """`source[index]` for each lane of `indices`. Bounds are not checked."""
    return gather_as(source.dtype, source, indices)


@primitive
def gather_as(dtype: np.dtype[Any], source: Memory, indices: Value) -> Value:
    """The `dtype` that starts at each index, aligned or not: a whole pixel in one read, say."""
    if indices.dtype.kind not in "iu" or not indices.lanes:
        raise TypingError("the indices must be a vector of integers")
    # Plain loads: most CPUs have no gather instruction, or a slower one.
    elements = (builder().gep(source.ir, [indices[k].convert(np.int64).ir]) for k in range(indices.lanes))
    addresses = [builder().bitcast(element, llvm_type(dtype).as_pointer()) for element in elements]
    return join([Value(builder().load(address, align=1), dtype) for address in addresses])
