"""Built-ins for raw addresses, so that one compiled loop can walk a table of buffers and functions.

They are for kernels only, and check nothing.
"""

import operator
from typing import Any

from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic, lower_builtin, models, register_model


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
def call(typing_context: Any, address: Any, record: Any) -> Any:
    """Calls the `compiler.callback` at an address with one record. Its signature must be void(record)."""
    if not isinstance(address, types.Integer) or not isinstance(record, types.Record):
        return None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        prototype = ir.FunctionType(ir.VoidType(), [arguments[1].type])
        builder.call(builder.inttoptr(arguments[0], prototype.as_pointer()), [arguments[1]])
        return context.get_dummy_value()

    return types.none(types.int64, record), emit
