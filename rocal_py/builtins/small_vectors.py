"""Vectors of two to five lanes, and 4 × 4 matrices: registers in a kernel, NumPy arrays in Python."""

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
    LANES,
    NUMBERS,
    Builtin,
    Matrix,
    Rows,
    Vector,
    define,
    llvm_builtin,
    named,
    with_host,
)
from rocal_py.builtins.value import Operand, Value, as_value, join, llvm_type
from rocal_py.builtins.vector import lane_names


class Lanes(np.ndarray[Any, Any]):
    """One vector or matrix in Python. A kernel that names it as a global gets it as a constant."""

    def __getattr__(self, name: str) -> Any:
        if self.ndim != 1 or name not in lane_names(len(self)):
            raise AttributeError(f"an array of shape {self.shape} has no attribute {name!r}")
        return self[lane_names(len(self)).index(name)]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False, /) -> Any:
        """Sums and broadcast results are ordinary arrays."""
        return array.view(Lanes) if array.shape == self.shape else np.asarray(array)[()]


def _vector_type(name: str, dtype: type[np.generic], lanes: int) -> Builtin:
    def filled(items: list[Any]) -> list[Any]:
        if len(items) not in (1, lanes):
            raise TypeError(f"{name} takes 1 or {lanes} numbers, not {len(items)}")
        return items * (lanes // len(items))

    def formula(*parts: Operand) -> Value:
        values = [as_value(part).convert(dtype) for part in parts]
        return join(filled([x[lane] if x.lanes else x for x in values for lane in range(x.lanes or 1)]))

    def host(*parts: Any) -> Lanes:
        if any(np.ndim(part) > 1 for part in parts):
            raise TypeError(f"{name} makes one vector, from numbers and vectors")
        items = [item for part in parts for item in np.atleast_1d(part).astype(dtype)]
        return np.array(filled(items)).view(Lanes)

    doc = f"{lanes} lanes of {dtype.__name__}: from one number for all, or from numbers and vectors in a row."
    return llvm_builtin(named(name, doc, formula), host)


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
    if len(parts) not in (4, 16):
        raise TypeError(f"matrix takes 4 rows or 16 numbers, not {len(parts)} arguments")
    each = len(parts) // 4
    return [vec4(*parts[start : start + each]) for start in range(0, len(parts), each)]


@with_host(lambda *parts: np.array(_rows_from(parts)).view(Lanes))
def matrix(*parts: Operand) -> Rows:
    """A 4 × 4 matrix of float32, from four rows or from sixteen numbers, row by row."""
    return Rows(_rows_from(parts))


def _constant(numbers: Any) -> Lanes:
    constant = np.array(numbers, np.float32).view(Lanes)
    constant.flags.writeable = False
    return constant


VEC_ZERO = _constant([0, 0, 0, 0])
VEC_ONE = _constant([1, 1, 1, 0])
VEC_ALL_ONE = _constant([1, 1, 1, 1])
VEC_INFINITY = _constant([np.inf, np.inf, np.inf, 0])
VEC_ALL_INFINITY = _constant([np.inf] * 4)
VEC_NEG_INFINITY = _constant([-np.inf, -np.inf, -np.inf, 0])
VEC_ALL_NEG_INFINITY = _constant([-np.inf] * 4)
MAT_ZERO = _constant(np.zeros((4, 4)))
MAT_EYE = _constant(np.eye(4))


def _matmul(left: Rows | Value, right: Rows | Value) -> Any:
    if isinstance(left, Rows) and isinstance(right, Rows):
        return Rows(_matmul(row, right) for row in left)
    vector = right if isinstance(right, Value) else left
    if not isinstance(vector, Value) or vector.dtype != np.float32 or vector.lanes != 4:
        raise TypeError("a matrix multiplies a matrix or a vec4")
    if isinstance(left, Rows):
        return join([dot(row, vector) for row in left])
    return functools.reduce(lambda total, i: mad(vector[i], right[i], total), (1, 2, 3), vector[0] * right[0])


def _by_row(operation: Builtin) -> Builtin:
    @functools.wraps(operation)
    def formula(*operands: Any) -> Rows:
        return Rows(map(operation, *(x if isinstance(x, Rows) else [x] * 4 for x in operands)))

    return formula


def _part(rows: Rows, index: int | tuple[int, int]) -> Value:
    indices = index if isinstance(index, tuple) else (index,)
    if len(indices) not in (1, 2) or not all(isinstance(i, int) and -4 <= i < 4 for i in indices):
        raise TypeError("a matrix is indexed by one or two constants from 0 to 3")
    return rows[index[0]][index[1] % 4] if isinstance(index, tuple) else rows[index]


def _define_operators() -> None:
    others = (types.Number, Vector)
    pairs = [(Matrix, Matrix), *((Matrix, x) for x in others), *((x, Matrix) for x in others)]
    formulas = {name: _by_row(getattr(operator, name)) for name in ("add", "sub", "mul", "truediv")}
    for name, formula in {**formulas, "matmul": _matmul}.items():
        define(getattr(operator, name), formula, pairs, only=Matrix)
        define(getattr(operator, f"i{name}"), formula, pairs, only=Matrix)
    define(operator.neg, _by_row(operator.neg), [(Matrix,)], only=Matrix)
    define(operator.getitem, _part, [(Matrix, types.Integer), (Matrix, types.BaseTuple)], only=Matrix)


_define_operators()


@typeof_impl.register(Lanes)  # type: ignore[untyped-decorator]
def _type_of(array: Lanes, context: Any) -> Any:
    """An argument stays an array, because Numba's dispatcher takes it for one without asking."""
    if context.purpose.name == "constant":
        if array.shape == (4, 4) and array.dtype == np.float32:
            return Matrix()
        if array.ndim == 1 and len(array) in (*LANES, 5) and array.dtype.name in NUMBERS:
            return Vector(from_dtype(array.dtype), len(array))
    return typeof_impl(np.asarray(array), context)


@lower_constant(Vector)  # type: ignore[untyped-decorator]
def _constant_vector(context: Any, builder: Any, kind: Vector, array: Lanes) -> Any:
    return llvm_type(array.dtype, len(array))(array.tolist())


@lower_constant(Matrix)  # type: ignore[untyped-decorator]
def _constant_matrix(context: Any, builder: Any, kind: Matrix, array: Lanes) -> Any:
    return context.get_constant_generic(builder, kind.rows, tuple(array))


@box(Vector)  # type: ignore[untyped-decorator]
def _return_vector(kind: Vector, vector: Any, c: Any) -> Any:
    numbers = types.UniTuple(kind.dtype, kind.lanes)
    lanes = [
        c.builder.extract_element(vector, c.context.get_constant(types.int32, i)) for i in range(kind.lanes)
    ]
    return _return_array(c, c.box(numbers, c.context.make_tuple(c.builder, numbers, lanes)), kind.dtype)


@box(Matrix)  # type: ignore[untyped-decorator]
def _return_matrix(kind: Matrix, rows: Any, c: Any) -> Any:
    return _return_array(c, c.box(kind.rows, rows), types.float32)


def _return_array(c: Any, items: Any, element: Any) -> Any:
    make = c.pyapi.unserialize(c.pyapi.serialize_object(functools.partial(_lanes, as_dtype(element).name)))
    array = c.pyapi.call_function_objargs(make, [items])
    c.pyapi.decref(make)
    c.pyapi.decref(items)
    return array


def _lanes(dtype: str, items: Any) -> Lanes:
    return np.array(items, dtype).view(Lanes)
