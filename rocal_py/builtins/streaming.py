"""Built-ins for stores that bypass the CPU's cache, for results that are too large to stay in it.

Such a store saves reading the old bytes from memory first.
"""

from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic

from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.value import Value, as_value, builder

LINE = 64
"""The bytes of a cache line. Streaming only a part of a line is slow."""


@llvm_builtin
def vstream(vector: Value, target: Memory, index: Value | int) -> None:
    """Writes a vector as `vstore` does, but past the cache. Its address must be a multiple of its size."""
    start = builder().gep(target.ir, [as_value(index).convert("int64").ir])
    size = (vector.lanes or 1) * vector.dtype.itemsize
    store = builder().store(vector.ir, builder().bitcast(start, vector.ir.type.as_pointer()), align=size)
    store.set_metadata("nontemporal", builder().module.add_metadata([ir.IntType(32)(1)]))


@intrinsic  # type: ignore[untyped-decorator]
def finish_streams(typing_context: Any) -> Any:
    """Makes this thread's `vstream` stores visible to other threads, which may not see them before."""

    def emit(context: Any, llvm_builder: Any, signature: Any, arguments: Any) -> Any:
        llvm_builder.fence("seq_cst")
        return context.get_dummy_value()

    return types.none(), emit
