"""Built-ins for raw addresses, so that one compiled loop can walk a table of buffers and functions.

They are for kernels only, and check nothing.
"""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, lower_builtin, models, register_model
from numba.np.arrayobj import populate_array


class _RecordPointer(types.CPointer):  # type: ignore[misc]
    """The Numba type of a pointer to records. Indexing gives a reference, where Numba's own would load."""


register_model(_RecordPointer)(models.PointerModel)


@lower_builtin(operator.getitem, _RecordPointer, types.Integer)  # type: ignore[untyped-decorator]
def _record_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.gep(arguments[0], [arguments[1]])


@intrinsic  # type: ignore[untyped-decorator]
def pointer(typing_context: Any, address: Any, dtype: Any) -> Any:
    """Returns a typed pointer: `pointer(address, dtype)[i]` is the i-th number or record at the address."""
    if not isinstance(address, types.Integer):
        return None
    element = dtype.instance_type if isinstance(dtype, types.TypeRef) else dtype.dtype
    result = _RecordPointer(element) if isinstance(element, types.Record) else types.CPointer(element)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(result))

    return result(types.int64, dtype), emit


@intrinsic  # type: ignore[untyped-decorator]
def array_at(typing_context: Any, address: Any, count: Any, dtype: Any) -> Any:
    """Returns the `count` numbers at an address as an array, whose bounds `NUMBA_BOUNDSCHECK` can check."""
    result = types.Array(dtype.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array = context.make_array(result)(context, builder)
        itemsize = context.get_constant(types.intp, result.dtype.bitwidth // 8)
        data = builder.inttoptr(arguments[0], array.data.type)
        populate_array(array, data, [arguments[1]], [itemsize], itemsize, None)
        return array._getvalue()

    return result(types.int64, types.int64, dtype), emit


@intrinsic  # type: ignore[untyped-decorator]
def address_of(typing_context: Any, target: Any) -> Any:
    """Returns the address of an array's data, a record or a pointer's target. It keeps no array alive."""
    if not isinstance(target, types.Array | types.Record | types.CPointer):
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = arguments[0]
        if isinstance(target, types.Array):
            start = context.make_array(target)(context, builder, start).data
        return builder.ptrtoint(start, ir.IntType(64))

    return types.int64(target), emit


@intrinsic  # type: ignore[untyped-decorator]
def copy_bytes(typing_context: Any, source: Any, target: Any, count: Any) -> Any:
    """Copies `count` bytes from one address to another. The two must not overlap."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start, to = (builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2])
        cgutils.raw_memcpy(builder, to, start, arguments[2], 1)
        return context.get_dummy_value()

    return types.none(types.int64, types.int64, types.int64), emit


@intrinsic  # type: ignore[untyped-decorator]
def call(typing_context: Any, address: Any, record: Any) -> Any:
    """Calls the `compiler.callback` at an address with one record. Its signature must be void(record)."""
    if not isinstance(address, types.Integer) or not isinstance(record, types.Record):
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        prototype = ir.FunctionType(ir.VoidType(), [arguments[1].type])
        builder.call(builder.inttoptr(arguments[0], prototype.as_pointer()), [arguments[1]])
        return context.get_dummy_value()

    return types.none(types.int64, record), emit


@intrinsic  # type: ignore[untyped-decorator]
def ticks(typing_context: Any) -> Any:
    """Returns the CPU's count of time, which runs at some steady rate."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        prototype = ir.FunctionType(ir.IntType(64), [])
        return builder.call(builder.module.declare_intrinsic("llvm.readcyclecounter", fnty=prototype), [])

    return types.int64(), emit
