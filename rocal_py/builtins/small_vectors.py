"""Constructors, constants and operators for vectors of two to five lanes and for 4 × 4 matrices.

These values are registers in a kernel, and NumPy arrays in Python.
"""

import functools
import operator
from typing import Any

import numpy as np
from numba.core import types
from numba.core.imputils import lower_constant
from numba.extending import box, typeof_impl
from numba.np.numpy_support import as_dtype, from_dtype

from rocal_py.builtins.common import dot, mad
from rocal_py.builtins.declare import (
    NUMBERS,
    VECTOR_LENGTHS,
    Builtin,
    Matrix,
    MatrixRows,
    Vector,
    define,
    llvm_builtin,
    named,
    with_python_impl,
)
from rocal_py.builtins.value import Operand, Value, as_value, join, llvm_type
from rocal_py.builtins.vector import lane_names


class Lanes(np.ndarray[Any, Any]):
    """The NumPy array that stands for one vector or matrix in Python. A vector has `.x`, `.y` and so on.

    A kernel that names such an array as a global gets it as a constant.
    """

    def __getattr__(self, name: str) -> Any:
        if self.ndim != 1 or name not in lane_names(len(self)):
            raise AttributeError(f"an array of shape {self.shape} has no attribute {name!r}")
        return self[lane_names(len(self)).index(name)]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        """Keeps the class only for results of the same shape: sums and broadcasts are ordinary arrays."""
        return array.view(Lanes) if array.shape == self.shape else np.asarray(array)[()]


def _vector_type(name: str, dtype: type[np.generic], lanes: int) -> Builtin:
    """Returns the constructor of one vector type, such as `vec4`."""

    def filled(items: list[Any]) -> list[Any]:
        if len(items) not in (1, lanes):
            raise TypeError(f"{name} takes 1 or {lanes} numbers, not {len(items)}")
        return items * (lanes // len(items))

    def emitter(*parts: Operand) -> Value:
        values = [as_value(part).convert(dtype) for part in parts]
        scalars = [x[lane] if x.lanes else x for x in values for lane in range(x.lanes or 1)]
        return join(filled(scalars))

    def python_impl(*parts: Any) -> Lanes:
        if any(np.ndim(part) > 1 for part in parts):
            raise TypeError(f"{name} makes one vector, from numbers and vectors")
        items = [item for part in parts for item in np.atleast_1d(part).astype(dtype)]
        return np.array(filled(items)).view(Lanes)

    doc = (
        f"Returns a vector of {lanes} {dtype.__name__} lanes, named {', '.join(lane_names(lanes))}.\n\n"
        f"`parts` is one number for every lane, or numbers and vectors that have {lanes} lanes together."
    )
    return llvm_builtin(named(name, doc, emitter), python_impl)


vec2 = _vector_type("vec2", np.float32, 2)
vec3 = _vector_type("vec3", np.float32, 3)
vec4 = vec = _vector_type("vec4", np.float32, 4)
ivec2 = _vector_type("ivec2", np.int32, 2)
ivec3 = _vector_type("ivec3", np.int32, 3)
ivec4 = ivec = _vector_type("ivec4", np.int32, 4)
uivec2 = _vector_type("uivec2", np.uint32, 2)
uivec3 = _vector_type("uivec3", np.uint32, 3)
uivec4 = uivec = _vector_type("uivec4", np.uint32, 4)
int5 = _vector_type("int5", np.int64, 5)


def _rows_from(parts: tuple[Any, ...]) -> list[Any]:
    """Returns the four `vec4` rows that the arguments of `matrix` describe."""
    if len(parts) not in (4, 16):
        raise TypeError(f"matrix takes 4 rows or 16 numbers, not {len(parts)} arguments")
    per_row = len(parts) // 4
    return [vec4(*parts[start : start + per_row]) for start in range(0, len(parts), per_row)]


@with_python_impl(lambda *parts: np.array(_rows_from(parts)).view(Lanes))
def matrix(*parts: Operand) -> MatrixRows:
    """Returns a 4 × 4 matrix of float32. `parts` is four rows, or sixteen numbers row by row."""
    return MatrixRows(_rows_from(parts))


def _constant(numbers: Any, doc: str) -> Lanes:
    """Returns a read-only float32 vector or matrix, with `doc` for `help` to show."""
    constant = np.array(numbers, np.float32).view(Lanes)
    constant.flags.writeable = False
    constant.__doc__ = doc
    return constant


VEC_ZERO = _constant([0, 0, 0, 0], "The vec4 (0, 0, 0, 0).")
VEC_ONE = _constant([1, 1, 1, 0], "The vec4 (1, 1, 1, 0).")
VEC_ALL_ONE = _constant([1, 1, 1, 1], "The vec4 (1, 1, 1, 1).")
VEC_INFINITY = _constant([np.inf, np.inf, np.inf, 0], "The vec4 (∞, ∞, ∞, 0).")
VEC_ALL_INFINITY = _constant([np.inf] * 4, "The vec4 (∞, ∞, ∞, ∞).")
VEC_NEG_INFINITY = _constant([-np.inf, -np.inf, -np.inf, 0], "The vec4 (-∞, -∞, -∞, 0).")
VEC_ALL_NEG_INFINITY = _constant([-np.inf] * 4, "The vec4 (-∞, -∞, -∞, -∞).")
MAT_ZERO = _constant(np.zeros((4, 4)), "The 4 × 4 matrix of zeros.")
MAT_EYE = _constant(np.eye(4), "The 4 × 4 identity matrix.")


def _matmul(left: MatrixRows | Value, right: MatrixRows | Value) -> Any:
    """Emits `left @ right`, for two matrices, or a matrix and a `vec4` in either order."""
    if isinstance(left, MatrixRows) and isinstance(right, MatrixRows):
        return MatrixRows(_matmul(row, right) for row in left)
    vector = right if isinstance(right, Value) else left
    if not isinstance(vector, Value) or vector.dtype != np.float32 or vector.lanes != 4:
        raise TypeError("a matrix multiplies a matrix or a vec4")
    if isinstance(left, MatrixRows):
        return join([dot(row, vector) for row in left])
    total = vector[0] * right[0]
    for i in (1, 2, 3):
        total = mad(vector[i], right[i], total)
    return total


def _by_row(operation: Builtin) -> Builtin:
    """Returns the emitter of an element-wise matrix operator. A number or a vector applies to every row."""

    @functools.wraps(operation)
    def emitter(*operands: Any) -> MatrixRows:
        return MatrixRows(map(operation, *(x if isinstance(x, MatrixRows) else [x] * 4 for x in operands)))

    return emitter


def _index_matrix(rows: MatrixRows, index: int | tuple[int, int]) -> Value:
    """Emits `m[i]` or `m[i, j]`, for constant indices."""
    indices = index if isinstance(index, tuple) else (index,)
    if len(indices) not in (1, 2) or not all(isinstance(i, int) and -4 <= i < 4 for i in indices):
        raise TypeError("a matrix is indexed by one or two constants from 0 to 3")
    return rows[index[0]][index[1] % 4] if isinstance(index, tuple) else rows[index]


def _define_operators() -> None:
    """Registers the operators of matrices with Numba."""
    others = (types.Number, Vector)
    pairs = [(Matrix, Matrix), *((Matrix, x) for x in others), *((x, Matrix) for x in others)]
    emitters = {name: _by_row(getattr(operator, name)) for name in ("add", "sub", "mul", "truediv")}
    for name, emitter in {**emitters, "matmul": _matmul}.items():
        define(getattr(operator, name), emitter, pairs, only=Matrix)
        define(getattr(operator, f"i{name}"), emitter, pairs, only=Matrix)
    define(operator.neg, _by_row(operator.neg), [(Matrix,)], only=Matrix)
    define(operator.getitem, _index_matrix, [(Matrix, types.Integer), (Matrix, types.BaseTuple)], only=Matrix)


_define_operators()


@typeof_impl.register(Lanes)  # type: ignore[untyped-decorator]
def _type_of(array: Lanes, context: Any) -> Any:
    """Returns the Numba type of a `Lanes`: a vector or a matrix if it is a constant, and else an array.

    An argument stays an array, because Numba's dispatcher takes it for an array without asking.
    """
    if context.purpose.name == "constant":
        if array.shape == (4, 4) and array.dtype == np.float32:
            return Matrix()
        if array.ndim == 1 and len(array) in (*VECTOR_LENGTHS, 5) and array.dtype.name in NUMBERS:
            return Vector(from_dtype(array.dtype), len(array))
    return typeof_impl(np.asarray(array), context)


@lower_constant(Vector)  # type: ignore[untyped-decorator]
def _constant_vector(context: Any, builder: Any, kind: Vector, array: Lanes) -> Any:
    return llvm_type(array.dtype, len(array))(array.tolist())


@lower_constant(Matrix)  # type: ignore[untyped-decorator]
def _constant_matrix(context: Any, builder: Any, kind: Matrix, array: Lanes) -> Any:
    return context.get_constant_generic(builder, kind.rows, tuple(array))


@box(Vector)  # type: ignore[untyped-decorator]
def _box_vector(kind: Vector, vector: Any, c: Any) -> Any:
    numbers = types.UniTuple(kind.dtype, kind.lanes)
    lanes = [
        c.builder.extract_element(vector, c.context.get_constant(types.int32, i)) for i in range(kind.lanes)
    ]
    return _box_array(c, c.box(numbers, c.context.make_tuple(c.builder, numbers, lanes)), kind.dtype)


@box(Matrix)  # type: ignore[untyped-decorator]
def _box_matrix(kind: Matrix, rows: Any, c: Any) -> Any:
    return _box_array(c, c.box(kind.rows, rows), types.float32)


def _box_array(c: Any, items: Any, element: Any) -> Any:
    """Emits the call that turns a Python tuple into the `Lanes` that a kernel returns."""
    make = c.pyapi.unserialize(c.pyapi.serialize_object(functools.partial(_to_lanes, as_dtype(element).name)))
    array = c.pyapi.call_function_objargs(make, [items])
    c.pyapi.decref(make)
    c.pyapi.decref(items)
    return array


def _to_lanes(dtype: str, items: Any) -> Lanes:
    return np.array(items, dtype).view(Lanes)
