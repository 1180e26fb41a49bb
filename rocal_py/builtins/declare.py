"""Turns one formula over `Value`s into a built-in for scalars, vectors and NumPy arrays.

Numba gets its instructions directly, with no function of its own to compile. The result's type comes from
running the formula once on a scratch module.
"""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model
from numba.np.numpy_support import as_dtype, from_dtype

from rocal_py.builtins.value import Value, builder, emitting, llvm_type

Builtin: TypeAlias = Callable[..., Any]

LANES = (2, 3, 4, 8, 16)
FLOATS = ("float32", "float64")
INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
NUMBERS = INTEGERS + FLOATS
HALF_BITS = ("uint16",)  # Numba has no float16
ONE_TYPE = "needs arguments of one type; convert them to the width you mean"


class Vector(types.Type):  # type: ignore[misc]
    """The Numba type of a SIMD value."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"vector({lanes} x {dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, llvm_type(as_dtype(vector.dtype), vector.lanes))


class Matrix(types.Type):  # type: ignore[misc]
    """The Numba type of a 4 × 4 matrix, which is stored as a tuple of its rows."""

    rows = types.UniTuple(Vector(types.float32, 4), 4)

    def __init__(self) -> None:
        super().__init__("matrix")


@register_model(Matrix)
class _MatrixModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, matrix: Matrix) -> None:
        super().__init__(manager, matrix, manager.lookup(matrix.rows).get_value_type())


class Rows(tuple[Value, ...]):
    """How a formula sees a matrix."""


@dataclass(frozen=True)
class Memory:
    """How a formula sees a pointer or a contiguous array."""

    ir: Any
    dtype: np.dtype[Any]
    writable: bool


def llvm_builtin(formula: Builtin, host: Builtin | None = None) -> Builtin:
    """Declares a built-in. A call from Python goes to `host`.

    The formula gets numbers and vectors as `Value`s, integer literals as ints, and types as NumPy dtypes.
    """

    @functools.wraps(formula)
    def builtin(*arguments: Any) -> Any:
        if emitting.get(None):
            return formula(*arguments)
        if host is None:
            raise TypeError(f"{formula.__name__} can only be called inside a kernel")
        return host(*arguments)

    define(builtin, formula, [(types.VarArg(types.Any),)])
    return builtin


def with_host(host: Builtin) -> Callable[[Builtin], Builtin]:
    """`llvm_builtin` as a decorator, for a built-in that Python can call too."""
    return functools.partial(llvm_builtin, host=host)


def named(name: str, doc: str, function: Builtin) -> Builtin:
    """Gives what a factory made its public name, by which errors, `help` and the disk cache know it."""
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def define(
    function: Any, formula: Builtin, patterns: Sequence[tuple[Any, ...]], only: type = types.Type
) -> None:
    """Teaches Numba that calling `function` emits `formula`, if some argument's type is an `only`."""

    class Template(AbstractTemplate):  # type: ignore[misc]
        key = function
        prefer_literal = True

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            if keywords or not any(isinstance(argument, only) for argument in arguments):
                return None
            try:
                return signature(result_type(formula, tuple(arguments)), *arguments)
            except TypingError:
                # Numba would try again with constants as variables, which no formula can check. If that
                # passes, a constant is at fault: keep it, for lowering to report.
                return signature(result_type(formula, tuple(map(types.unliteral, arguments))), *arguments)

    def lower(context: Any, llvm_builder: Any, called: Any, arguments: Sequence[Any]) -> Any:
        return _emit(formula, context, llvm_builder, called.args, arguments)[1]

    infer_global(function, types.Function(Template))
    for pattern in patterns:
        lower_builtin(function, *pattern)(lower)


@functools.cache
def result_type(formula: Builtin, argument_types: tuple[Any, ...]) -> Any:
    context = cpu_target.target_context
    prototype = ir.FunctionType(ir.VoidType(), [context.get_value_type(kind) for kind in argument_types])
    scratch = ir.Function(ir.Module(), prototype, "scratch")
    try:
        return _emit(
            formula, context, ir.IRBuilder(scratch.append_basic_block()), argument_types, scratch.args
        )[0]
    except (TypeError, ValueError, OverflowError, AttributeError) as error:
        given = ", ".join(map(str, argument_types))
        raise TypingError(f"{formula.__name__} cannot take ({given}): {error}") from error


def _emit(
    formula: Builtin, context: Any, llvm_builder: Any, kinds: Sequence[Any], arguments: Sequence[Any]
) -> tuple[Any, Any]:
    token = emitting.set((context, llvm_builder))
    try:
        return _unwrap(formula(*map(_wrap, kinds, arguments)))
    finally:
        emitting.reset(token)


def _wrap(kind: Any, llvm_value: Any) -> Any:
    match kind:
        case types.IntegerLiteral():
            return kind.literal_value
        case types.Integer() | types.Float() | types.Boolean():
            return Value(llvm_value, as_dtype(types.unliteral(kind)))
        case Vector():
            return Value(llvm_value, as_dtype(kind.dtype))
        case Matrix():
            return Rows(_wrap(kind.rows, llvm_value))
        case types.BaseTuple():
            return tuple(_wrap(item, builder().extract_value(llvm_value, i)) for i, item in enumerate(kind))
        case types.DTypeSpec():
            return as_dtype(kind.dtype)
        case types.CPointer():
            return Memory(llvm_value, as_dtype(kind.dtype), writable=True)
        case types.Array(layout="C"):
            array = emitting.get()[0].make_array(kind)(*emitting.get(), llvm_value)
            return Memory(array.data, as_dtype(kind.dtype), kind.mutable)
    raise TypingError(f"built-ins take numbers, vectors, pointers and C-contiguous arrays, not {kind}")


def _unwrap(result: Any) -> tuple[Any, Any]:
    """A formula's result as a Numba type and an LLVM value."""
    context = emitting.get()[0]
    if result is None:
        return types.none, context.get_dummy_value()
    if isinstance(result, tuple):
        kinds, items = zip(*map(_unwrap, result), strict=True)
        kind = types.BaseTuple.from_types(kinds)
        return Matrix() if isinstance(result, Rows) else kind, context.make_tuple(builder(), kind, items)
    element = from_dtype(result.dtype)
    return Vector(element, result.lanes) if result.lanes else element, result.ir
