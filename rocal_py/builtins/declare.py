"""Declares built-ins: registers a Python function over `Value`s as one that Numba kernels can call.

That function is the built-in's emitter. It runs while a kernel compiles, and writes LLVM instructions
straight into the kernel, so Numba has no separate function to compile. The result's type comes from running
the emitter once on a scratch module.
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

VECTOR_LENGTHS = (2, 3, 4, 8, 16)
"""The vector lengths that `vload`, `splat` and their like accept."""
FLOATS = ("float32", "float64")
INTEGERS = ("int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64")
NUMBERS = INTEGERS + FLOATS
HALF_BITS = ("uint16",)  # Numba has no float16
MIXED_TYPES_MESSAGE = "needs arguments of one type; convert them to the width you mean"


class Vector(types.Type):  # type: ignore[misc]
    """The Numba type of a SIMD value."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(f"vector({lanes} x {dtype})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    """The data model that tells Numba to keep a `Vector` as an LLVM vector."""

    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, llvm_type(as_dtype(vector.dtype), vector.lanes))


class Matrix(types.Type):  # type: ignore[misc]
    """The Numba type of a 4 × 4 matrix, which is stored as a tuple of its rows."""

    rows = types.UniTuple(Vector(types.float32, 4), 4)

    def __init__(self) -> None:
        super().__init__("matrix")


@register_model(Matrix)
class _MatrixModel(models.PrimitiveModel):  # type: ignore[misc]
    """The data model that tells Numba to keep a `Matrix` as a tuple of LLVM vectors."""

    def __init__(self, manager: Any, matrix: Matrix) -> None:
        super().__init__(manager, matrix, manager.lookup(matrix.rows).get_value_type())


class MatrixRows(tuple[Value, ...]):
    """A matrix as an emitter sees it: a tuple of four row vectors."""


@dataclass(frozen=True)
class Memory:
    """A pointer or a C-contiguous array, as an emitter sees it."""

    ir: Any
    """The LLVM pointer to the first element."""
    dtype: np.dtype[Any]
    writable: bool
    size: Any = None
    """An array's number of elements, as an LLVM value."""


def llvm_builtin(emitter: Builtin, python_impl: Builtin | None = None) -> Builtin:
    """Returns a built-in that kernels and other emitters can call. It can be used as a decorator.

    Args:
        emitter: Writes the instructions. It gets numbers and vectors as `Value`s, integer literals as ints,
            types as NumPy dtypes, pointers and arrays as `Memory`, and matrices as `MatrixRows`.
        python_impl: What a call from plain Python runs. Without it, such a call raises TypeError.
    """

    @functools.wraps(emitter)
    def builtin(*arguments: Any) -> Any:
        if emitting.get(None):
            return emitter(*arguments)
        if python_impl is None:
            raise TypeError(f"{emitter.__name__} can only be called inside a kernel")
        return python_impl(*arguments)

    define(builtin, emitter, [(types.VarArg(types.Any),)])
    return builtin


def with_python_impl(python_impl: Builtin) -> Callable[[Builtin], Builtin]:
    """Returns an `llvm_builtin` decorator for a built-in that Python can call too."""
    return functools.partial(llvm_builtin, python_impl=python_impl)


def named(name: str, doc: str, function: Builtin) -> Builtin:
    """Sets the name and docstring of a function that a factory made, and returns the function.

    Error messages, `help` and the disk cache know the function by that name.
    """
    function.__name__ = function.__qualname__ = name
    function.__doc__ = doc
    return function


def define(
    function: Any, emitter: Builtin, patterns: Sequence[tuple[Any, ...]], only: type = types.Type
) -> None:
    """Teaches Numba to compile a call of `function` by running `emitter`.

    Args:
        function: A built-in, or an operator such as `operator.add`.
        emitter: See `llvm_builtin`.
        patterns: The tuples of Numba argument types to register the emitter for.
        only: The emitter applies only if some argument's type is an instance of this class.
    """

    class Template(AbstractTemplate):  # type: ignore[misc]
        """The typing rule of calls of `function`."""

        key = function
        prefer_literal = True

        def generic(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            """Returns the signature of a call, or None if the emitter does not apply to it."""
            if keywords or not any(isinstance(argument, only) for argument in arguments):
                return None
            try:
                return signature(result_type(emitter, tuple(arguments)), *arguments)
            except TypingError:
                # Numba would retry with the constants typed as variables, whose values no emitter can check.
                # If that typing works, a constant is at fault: keep its type, so that `lower` reports it.
                return signature(result_type(emitter, tuple(map(types.unliteral, arguments))), *arguments)

    def lower(context: Any, llvm_builder: Any, called: Any, arguments: Sequence[Any]) -> Any:
        return _emit(emitter, context, llvm_builder, called.args, arguments)[1]

    infer_global(function, types.Function(Template))
    for pattern in patterns:
        lower_builtin(function, *pattern)(lower)


@functools.cache
def result_type(emitter: Builtin, argument_types: tuple[Any, ...]) -> Any:
    """Returns the Numba type of an emitter's result, by running the emitter on a scratch function.

    Raises:
        TypingError: The emitter refuses arguments of these Numba types.
    """
    context = cpu_target.target_context
    prototype = ir.FunctionType(
        ir.VoidType(), [context.get_value_type(numba_type) for numba_type in argument_types]
    )
    scratch = ir.Function(ir.Module(), prototype, "scratch")
    llvm_builder = ir.IRBuilder(scratch.append_basic_block())
    try:
        return _emit(emitter, context, llvm_builder, argument_types, scratch.args)[0]
    except (TypeError, ValueError, OverflowError, AttributeError) as error:
        given = ", ".join(map(str, argument_types))
        raise TypingError(f"{emitter.__name__} cannot take ({given}): {error}") from error


def _emit(
    emitter: Builtin, context: Any, llvm_builder: Any, numba_types: Sequence[Any], arguments: Sequence[Any]
) -> tuple[Any, Any]:
    """Runs an emitter on LLVM arguments, and returns its result's Numba type and LLVM value."""
    token = emitting.set((context, llvm_builder))
    try:
        return _from_emitter_result(emitter(*map(_to_emitter_argument, numba_types, arguments)))
    finally:
        emitting.reset(token)


def _to_emitter_argument(numba_type: Any, llvm_value: Any) -> Any:
    """Wraps an LLVM value in the Python object that an emitter gets for this Numba type."""
    match numba_type:
        case types.IntegerLiteral():
            return numba_type.literal_value
        case types.Integer() | types.Float() | types.Boolean():
            return Value(llvm_value, as_dtype(types.unliteral(numba_type)))
        case Vector():
            return Value(llvm_value, as_dtype(numba_type.dtype))
        case Matrix():
            return MatrixRows(_to_emitter_argument(numba_type.rows, llvm_value))
        case types.BaseTuple():
            return tuple(
                _to_emitter_argument(item, builder().extract_value(llvm_value, i))
                for i, item in enumerate(numba_type)
            )
        case types.DTypeSpec():
            return as_dtype(numba_type.dtype)
        case types.CPointer():
            return Memory(llvm_value, as_dtype(numba_type.dtype), writable=True)
        case types.Array(layout="C"):
            context, llvm_builder = emitting.get()
            array = context.make_array(numba_type)(context, llvm_builder, llvm_value)
            return Memory(array.data, as_dtype(numba_type.dtype), numba_type.mutable, array.nitems)
    raise TypingError(f"built-ins take numbers, vectors, pointers and C-contiguous arrays, not {numba_type}")


def _from_emitter_result(result: Any) -> tuple[Any, Any]:
    """Returns an emitter's result as a Numba type and an LLVM value."""
    context = emitting.get()[0]
    if result is None:
        return types.none, context.get_dummy_value()
    if isinstance(result, tuple):
        numba_types, items = zip(*map(_from_emitter_result, result), strict=True)
        numba_type = types.BaseTuple.from_types(numba_types)
        return Matrix() if isinstance(result, MatrixRows) else numba_type, context.make_tuple(
            builder(), numba_type, items
        )
    element = from_dtype(result.dtype)
    return Vector(element, result.lanes) if result.lanes else element, result.ir
