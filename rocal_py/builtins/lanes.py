"""Calls a compiled scalar function on each lane of vectors, in a loop that LLVM vectorises where it can.

Users' ops run this way. `on_stack` gives them their tensor records.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from rocal_py.builtins.declare import Builtin, Vector
from rocal_py.builtins.loops import forbid_unrolling


def each_lane(compiled: Any, count: int) -> Builtin:
    """Returns a built-in that calls a compiled function once for each lane of its arguments.

    Args:
        compiled: The Numba compile result of a function of scalars.
        count: How many numbers the function returns.

    Returns:
        A built-in for kernels, used as `results, raised = call(arguments)`. `arguments` is a tuple of numbers
        and vectors. The results are float32, and NaN in the lanes where the function raised. `raised`
        says whether it did in any lane.
    """
    parameter_types = compiled.signature.args
    return_type = compiled.signature.return_type
    scalar_results = types.UniTuple(types.float32, count)

    def call_once(context: Any, builder: Any, arguments: list[Any]) -> tuple[list[Any], Any]:
        status, value = context.call_internal_no_propagate(
            builder, compiled.fndesc, compiled.signature, arguments
        )
        if not isinstance(return_type, types.BaseTuple):
            results = [context.cast(builder, value, return_type, types.float32)] if count else []
        else:
            results = cgutils.unpack_tuple(builder, context.cast(builder, value, return_type, scalar_results))
        nan = context.get_constant(types.float32, math.nan)
        return [builder.select(status.is_error, nan, result) for result in results], status.is_error

    @intrinsic  # type: ignore[untyped-decorator]
    def call(typing_context: Any, argument_types: Any) -> Any:
        lanes = max((kind.lanes for kind in argument_types if isinstance(kind, Vector)), default=0)
        results = types.UniTuple(Vector(types.float32, lanes), count) if lanes else scalar_results

        def emit(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            context.add_linking_libs([compiled.library])
            values = cgutils.unpack_tuple(builder, packed[0])
            inputs = [cgutils.alloca_once_value(builder, value) for value in values]
            outputs = [cgutils.alloca_once(builder, context.get_value_type(kind)) for kind in results]
            raised = cgutils.alloca_once_value(builder, cgutils.false_bit)
            with cgutils.for_range(builder, cgutils.intp_t(lanes or 1)) as loop:
                arguments = []
                for slot, kind, target in zip(inputs, argument_types, parameter_types, strict=True):
                    element = builder.load(_lane_address(builder, slot, loop.index))
                    arguments.append(context.cast(builder, element, _element_type(kind), target))
                numbers, failed = call_once(context, builder, arguments)
                for slot, number in zip(outputs, numbers, strict=True):
                    builder.store(number, _lane_address(builder, slot, loop.index))
                builder.store(builder.or_(builder.load(raised), failed), raised)
                latch = builder.block
            forbid_unrolling(latch.terminator)  # LLVM would unroll so short a loop before vectorising it
            gathered = context.make_tuple(builder, results, [builder.load(slot) for slot in outputs])
            return context.make_tuple(builder, signature.return_type, [gathered, builder.load(raised)])

        return types.Tuple([results, types.boolean])(argument_types), emit

    return call  # type: ignore[no-any-return]


def _element_type(kind: Any) -> Any:
    return kind.dtype if isinstance(kind, Vector) else kind


def _lane_address(builder: Any, slot: Any, index: Any) -> Any:
    """Returns the address of one lane of a stored vector, or of a stored number."""
    stored = slot.type.pointee
    if not isinstance(stored, ir.VectorType):
        return slot
    return builder.gep(builder.bitcast(slot, stored.element.as_pointer()), [index])


@intrinsic  # type: ignore[untyped-decorator]
def on_stack(typing_context: Any, dtype: Any) -> Any:
    """Returns a zeroed record that lasts until the caller returns. LLVM can keep its fields in registers."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        slot = cgutils.alloca_once(builder, context.get_data_type(dtype.dtype), zfill=True)
        slot.align = np.dtype(np.int64).alignment
        return slot

    return dtype.dtype(dtype), emit
