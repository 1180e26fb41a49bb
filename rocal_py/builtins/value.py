"""Defines `Value`, a number or a vector in a function being compiled, whose operators emit LLVM code.

LLVM spells an instruction the same way for scalars and vectors, so code over `Value`s serves both.
"""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils
from numba.core.errors import TypingError
from numpy.typing import DTypeLike

Operand: TypeAlias = "Value | float"
Operator: TypeAlias = Callable[["Value", Operand], "Value"]

emitting: ContextVar[tuple[Any, Any]] = ContextVar("emitting")
"""The Numba context and the LLVM builder. It is set only while a built-in is being emitted."""


def builder() -> Any:
    """Returns the LLVM builder that the current built-in writes its instructions to."""
    return emitting.get()[1]


def llvm_type(dtype: np.dtype[Any], lanes: int | None = None) -> Any:
    """Returns the LLVM type of one `dtype` number, or of a vector of `lanes` of them."""
    if dtype.kind == "f":
        element = {2: ir.HalfType, 4: ir.FloatType, 8: ir.DoubleType}[dtype.itemsize]()
    else:
        element = ir.IntType(1 if dtype.kind == "b" else 8 * dtype.itemsize)
    return ir.VectorType(element, lanes) if lanes else element


def call_function(name: str, returns: Any, *arguments: Any) -> Any:
    """Emits a call of an LLVM intrinsic or a C function by its symbol, which a cached kernel finds again.

    `returns` is an LLVM type. The arguments and the result are LLVM values, not `Value`s.
    """
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder().call(cgutils.get_or_insert_function(builder().module, signature, name), arguments)


def _operator(symbol: str, swap: bool = False, **instructions: str) -> Operator:
    """Returns the method for a binary operator, or with `swap` for its reflected form.

    `instructions` names the LLVM instruction for each kind of dtype.
    """

    def emit(self: "Value", other: Operand) -> "Value":
        left, right = promote(other, self) if swap else promote(self, other)
        if left.dtype.kind not in instructions:
            raise TypingError(f"{symbol} is not defined for {left.dtype}; convert the operands first")
        if symbol in ("<<", ">>"):
            right &= left.bits - 1  # as in OpenCL; LLVM leaves longer shifts undefined
        return left.like(getattr(builder(), instructions[left.dtype.kind])(left.ir, right.ir))

    return emit


def _operators(symbol: str, **instructions: str) -> tuple[Operator, Operator]:
    """Returns the methods for a binary operator and for its reflected form, such as `__radd__`."""
    return _operator(symbol, False, **instructions), _operator(symbol, True, **instructions)


def _comparison(symbol: str) -> Operator:
    """Returns the method for a comparison. As in Python, only `!=` is true of NaN."""

    def emit(self: "Value", other: Operand) -> "Value":
        left, right = promote(self, other)
        floats = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"
        instruction = {"f": floats, "i": "icmp_signed"}.get(left.dtype.kind, "icmp_unsigned")
        return Value(getattr(builder(), instruction)(symbol, left.ir, right.ir), np.bool_)

    return emit


class Value:
    """A number or a vector in a function being compiled: an LLVM value, `ir`, with its NumPy dtype.

    Unlike Numba's scalars, it never widens: uint8 + uint8 is uint8.
    """

    __array_ufunc__ = None  # so that NumPy's scalars leave mixed operators to this class

    def __init__(self, llvm_value: Any, dtype: DTypeLike) -> None:
        self.ir = llvm_value
        self.dtype = np.dtype(dtype)
        self.bits = 8 * self.dtype.itemsize
        self.lanes: int | None = getattr(llvm_value.type, "count", None)
        """The length of a vector, or None for a scalar."""

    __add__, __radd__ = _operators("+", f="fadd", i="add", u="add")
    __sub__, __rsub__ = _operators("-", f="fsub", i="sub", u="sub")
    __mul__, __rmul__ = _operators("*", f="fmul", i="mul", u="mul")
    __truediv__, __rtruediv__ = _operators("/", f="fdiv")
    __and__, __rand__ = _operators("&", i="and_", u="and_", b="and_")
    __or__, __ror__ = _operators("|", i="or_", u="or_", b="or_")
    __xor__, __rxor__ = _operators("^", i="xor", u="xor", b="xor")
    __lshift__, __rlshift__ = _operators("<<", i="shl", u="shl")
    __rshift__, __rrshift__ = _operators(">>", i="ashr", u="lshr")
    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")
    __eq__, __ne__ = _comparison("=="), _comparison("!=")  # type: ignore[assignment]

    def __bool__(self) -> bool:
        raise TypeError("a value is not known while compiling; choose with `select`")

    def __neg__(self) -> "Value":
        return self.like(builder().fneg(self.ir)) if self.dtype.kind == "f" else 0 - self

    def __invert__(self) -> "Value":
        return self ^ constant(-1, np.int64).convert(self.dtype)

    def __getitem__(self, lane: "Value | int") -> "Value":
        return self.like(builder().extract_element(self.ir, as_value(lane).ir))

    def like(self, llvm_value: Any) -> "Value":
        """Wraps another LLVM value as a `Value` of this dtype."""
        return Value(llvm_value, self.dtype)

    def convert(self, dtype: DTypeLike) -> "Value":
        """Returns the value converted as in C: integers wrap; floats round towards zero and must fit."""
        target = np.dtype(dtype)
        if target == self.dtype:
            return self
        if target.kind == "b":
            return self != 0
        wider = target.itemsize >= self.dtype.itemsize
        signed = self.dtype.kind == "i"
        if self.dtype.kind == "f" and target.kind == "f":
            instruction = "fpext" if wider else "fptrunc"
        elif self.dtype.kind == "f":
            if target.itemsize < 4:  # CPUs convert floats to no integer narrower than 32 bits
                return self.convert(np.int32).convert(target)
            instruction = "fptosi" if target.kind == "i" else "fptoui"
        elif target.kind == "f":
            instruction = "sitofp" if signed else "uitofp"
        else:
            instruction = ("sext" if signed else "zext") if wider else "trunc"
        return Value(getattr(builder(), instruction)(self.ir, llvm_type(target, self.lanes)), target)

    def view(self, dtype: DTypeLike) -> "Value":
        """Returns the same bits as another type of the same size."""
        return Value(builder().bitcast(self.ir, llvm_type(np.dtype(dtype), self.lanes)), dtype)

    def reinterpret(self, dtype: DTypeLike) -> "Value":
        """Returns the same bits as a vector with lanes of another size."""
        lanes = (self.lanes or 1) * self.dtype.itemsize // np.dtype(dtype).itemsize
        return Value(builder().bitcast(self.ir, llvm_type(np.dtype(dtype), lanes)), dtype)

    def broadcast(self, lanes: int | None) -> "Value":
        """Returns a vector with this scalar in every lane. A vector, or `lanes=None`, changes nothing."""
        if self.lanes or not lanes:
            return self
        if isinstance(self.ir, ir.Constant):
            return self.like(llvm_type(self.dtype, lanes)([self.ir] * lanes))
        return join([self]).shuffle([0] * lanes)

    def shuffle(self, order: Sequence[int], second: "Value | None" = None) -> "Value":
        """Returns a vector of the lanes in `order`. The lanes of `second` are numbered after this one's."""
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), list(order))
        return self.like(builder().shuffle_vector(self.ir, (self if second is None else second).ir, mask))

    def intrinsic(self, name: str, *others: "Value") -> "Value":
        """Calls `llvm.<name>` on this value and `others`. The intrinsic must return this value's type."""
        suffix = (f"v{self.lanes}" if self.lanes else "") + self.dtype.kind.replace("u", "i") + str(self.bits)
        arguments = [value.ir for value in (self, *others)]
        return self.like(call_function(f"llvm.{name}.{suffix}", self.ir.type, *arguments))


def constant(number: float, dtype: DTypeLike) -> Value:
    """Returns a number that is known while compiling as a scalar `Value`."""
    kind = np.dtype(dtype)
    return Value(llvm_type(kind)(float(number) if kind.kind == "f" else int(number)), kind)


def as_value(operand: Operand) -> Value:
    """Returns a `Value` as it is, and a Python or NumPy number as a constant of the type NumPy gives it."""
    if not isinstance(operand, Value | int | float | np.number):
        raise TypingError(f"expected a number or a vector, not {type(operand).__name__}")
    return operand if isinstance(operand, Value) else constant(operand, np.result_type(operand))


def join(scalars: Sequence[Value]) -> Value:
    """Returns a vector whose lanes are these scalars, which must have one dtype."""
    vector = llvm_type(scalars[0].dtype, len(scalars))(ir.Undefined)
    for lane, scalar in enumerate(scalars):
        vector = builder().insert_element(vector, scalar.ir, ir.IntType(32)(lane))
    return scalars[0].like(vector)


def concatenate(vectors: Sequence[Value]) -> Value:
    """Returns one vector with the lanes of all these. Their number must be a power of two."""
    if len(vectors) == 1:
        return vectors[0]
    front, back = concatenate(vectors[: len(vectors) // 2]), concatenate(vectors[len(vectors) // 2 :])
    return front.shuffle(range(2 * (front.lanes or 1)), back)


def promote(*operands: Operand) -> list[Value]:
    """Returns the operands brought to one dtype and one number of lanes.

    If there is a vector, scalars take its dtype and go to every lane. `_scalar_dtype` decides the other
    cases.

    Raises:
        TypingError: Two vectors differ in type, or a float or too large a constant meets an integer vector.
    """
    values = [as_value(operand) for operand in operands]
    if vectors := [value for value in values if value.lanes]:
        dtype = vectors[0].dtype
        lanes = vectors[0].lanes
        if len(types := {f"{vector.lanes} x {vector.dtype}" for vector in vectors}) > 1:
            raise TypingError(f"vectors of {' and '.join(sorted(types))} do not mix; convert one of them")
        if dtype.kind != "f" and any(value.dtype.kind == "f" for value in values):
            raise TypingError(f"a float does not mix with a vector of {dtype}; convert the vector")
        if not _literals_fit(operands, dtype):
            raise TypingError(f"a constant is out of range for a vector of {dtype}")
    else:
        dtype = _scalar_dtype(operands)
        lanes = None
    return [
        (x.convert(dtype) if isinstance(x, Value) else constant(x, dtype)).broadcast(lanes) for x in operands
    ]


def _scalar_dtype(operands: Sequence[Operand]) -> np.dtype[Any]:
    """Returns the common dtype of scalars: the narrowest float if there is one, or else an integer type.

    Integer literals take the type of the other operands if they fit in it.
    """
    dtypes = [as_value(operand).dtype for operand in operands]
    if floats := [dtype for dtype in dtypes if dtype.kind == "f"]:
        # Numba types the literal 0.5 as float64, so only "the narrowest wins" keeps float32 code float32.
        return min(floats, key=lambda dtype: dtype.itemsize)
    typed = np.result_type(*[operand.dtype for operand in operands if isinstance(operand, Value)] or dtypes)
    dtype = typed if _literals_fit(operands, typed) else np.result_type(*dtypes)
    return np.dtype(np.int64) if dtype.kind == "f" else dtype  # int64 with uint64, as Numba adds them


def _literals_fit(operands: Sequence[Operand], dtype: np.dtype[Any]) -> bool:
    """Whether `dtype` can hold every Python int among the operands."""
    literals = [operand for operand in operands if isinstance(operand, int)]
    if dtype.kind in "iu":
        return all(np.iinfo(dtype).min <= literal <= np.iinfo(dtype).max for literal in literals)
    return dtype.kind == "f" or all(isinstance(literal, bool) for literal in literals)
