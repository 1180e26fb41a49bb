"""A number or a vector in a function being compiled. Its operators emit LLVM instructions.

LLVM spells an instruction the same way for scalars and vectors, so a formula over `Value`s serves both.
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

# The Numba context and the LLVM builder, while a built-in is being emitted.
emitting: ContextVar[tuple[Any, Any]] = ContextVar("emitting")


def builder() -> Any:
    return emitting.get()[1]


def llvm_type(dtype: np.dtype[Any], lanes: int | None = None) -> Any:
    if dtype.kind == "f":
        element = {2: ir.HalfType, 4: ir.FloatType, 8: ir.DoubleType}[dtype.itemsize]()
    else:
        element = ir.IntType(1 if dtype.kind == "b" else 8 * dtype.itemsize)
    return ir.VectorType(element, lanes) if lanes else element


def call_function(name: str, returns: Any, *arguments: Any) -> Any:
    """Calls an LLVM intrinsic or a C function by its symbol, which a cached kernel can find again."""
    signature = ir.FunctionType(returns, [argument.type for argument in arguments])
    return builder().call(cgutils.get_or_insert_function(builder().module, signature, name), arguments)


def _operator(symbol: str, swap: bool = False, **instructions: str) -> Operator:
    """`instructions` names the LLVM instruction for each kind of dtype."""

    def emit(self: "Value", other: Operand) -> "Value":
        left, right = promote(other, self) if swap else promote(self, other)
        if left.dtype.kind not in instructions:
            raise TypingError(f"{symbol} is not defined for {left.dtype}; convert the operands first")
        if symbol in ("<<", ">>"):
            right &= left.bits - 1  # as in OpenCL; LLVM leaves longer shifts undefined
        return left.like(getattr(builder(), instructions[left.dtype.kind])(left.ir, right.ir))

    return emit


def _operators(symbol: str, **instructions: str) -> tuple[Operator, Operator]:
    return _operator(symbol, False, **instructions), _operator(symbol, True, **instructions)


def _comparison(symbol: str) -> Operator:
    def emit(self: "Value", other: Operand) -> "Value":
        left, right = promote(self, other)
        floats = "fcmp_unordered" if symbol == "!=" else "fcmp_ordered"
        instruction = {"f": floats, "i": "icmp_signed"}.get(left.dtype.kind, "icmp_unsigned")
        return Value(getattr(builder(), instruction)(symbol, left.ir, right.ir), np.bool_)

    return emit


class Value:
    """Unlike Numba's scalars, it never widens: uint8 + uint8 is uint8."""

    __array_ufunc__ = None  # so that NumPy's scalars leave an operator to it

    def __init__(self, llvm_value: Any, dtype: DTypeLike) -> None:
        self.ir = llvm_value
        self.dtype = np.dtype(dtype)
        self.bits = 8 * self.dtype.itemsize
        self.lanes: int | None = getattr(llvm_value.type, "count", None)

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
        return Value(llvm_value, self.dtype)

    def convert(self, dtype: DTypeLike) -> "Value":
        target = np.dtype(dtype)
        if target == self.dtype:
            return self
        if target.kind == "b":
            return self != 0
        wider, signed = target.itemsize >= self.dtype.itemsize, self.dtype.kind == "i"
        if self.dtype.kind == "f" and target.kind == "f":
            instruction = "fpext" if wider else "fptrunc"
        elif self.dtype.kind == "f":
            if target.itemsize < 4:  # the only narrow conversion that CPUs have
                return self.convert(np.int32).convert(target)
            instruction = "fptosi" if target.kind == "i" else "fptoui"
        elif target.kind == "f":
            instruction = "sitofp" if signed else "uitofp"
        else:
            instruction = ("sext" if signed else "zext") if wider else "trunc"
        return Value(getattr(builder(), instruction)(self.ir, llvm_type(target, self.lanes)), target)

    def view(self, dtype: DTypeLike) -> "Value":
        """The same bits as another type of the same size."""
        return Value(builder().bitcast(self.ir, llvm_type(np.dtype(dtype), self.lanes)), dtype)

    def spread(self, lanes: int | None) -> "Value":
        """A scalar in every lane. A vector stays as it is."""
        if self.lanes or not lanes:
            return self
        if isinstance(self.ir, ir.Constant):
            return self.like(llvm_type(self.dtype, lanes)([self.ir] * lanes))
        return join([self]).shuffle([0] * lanes)

    def shuffle(self, order: Sequence[int], second: "Value | None" = None) -> "Value":
        """Picks lanes from this vector and, numbered after them, from a second one."""
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(order)), list(order))
        return self.like(builder().shuffle_vector(self.ir, (self if second is None else second).ir, mask))

    def intrinsic(self, name: str, *others: "Value") -> "Value":
        """Calls `llvm.<name>`, which returns this value's type."""
        suffix = (f"v{self.lanes}" if self.lanes else "") + self.dtype.kind.replace("u", "i") + str(self.bits)
        arguments = [value.ir for value in (self, *others)]
        return self.like(call_function(f"llvm.{name}.{suffix}", self.ir.type, *arguments))


def constant(number: float, dtype: DTypeLike) -> Value:
    kind = np.dtype(dtype)
    return Value(llvm_type(kind)(float(number) if kind.kind == "f" else int(number)), kind)


def as_value(operand: Operand) -> Value:
    if not isinstance(operand, Value | int | float | np.number):
        raise TypingError(f"expected a number or a vector, not {type(operand).__name__}")
    return operand if isinstance(operand, Value) else constant(operand, np.result_type(operand))


def join(scalars: Sequence[Value]) -> Value:
    """A vector of these scalars."""
    vector = llvm_type(scalars[0].dtype, len(scalars))(ir.Undefined)
    for lane, scalar in enumerate(scalars):
        vector = builder().insert_element(vector, scalar.ir, ir.IntType(32)(lane))
    return scalars[0].like(vector)


def promote(*operands: Operand) -> list[Value]:
    """Brings operands to one dtype and one number of lanes."""
    values = [as_value(operand) for operand in operands]
    if vectors := [value for value in values if value.lanes]:
        dtype, lanes = vectors[0].dtype, vectors[0].lanes
        if len(types := {f"{vector.lanes} x {vector.dtype}" for vector in vectors}) > 1:
            raise TypingError(f"vectors of {' and '.join(sorted(types))} do not mix; convert one of them")
        if dtype.kind != "f" and any(value.dtype.kind == "f" for value in values):
            raise TypingError(f"a float does not mix with a vector of {dtype}; convert the vector")
        if not _literals_fit(operands, dtype):
            raise TypingError(f"a constant is out of range for a vector of {dtype}")
    else:
        dtype, lanes = _scalar_dtype(operands), None
    return [
        (x.convert(dtype) if isinstance(x, Value) else constant(x, dtype)).spread(lanes) for x in operands
    ]


def _scalar_dtype(operands: Sequence[Operand]) -> np.dtype[Any]:
    dtypes = [as_value(operand).dtype for operand in operands]
    if floats := [dtype for dtype in dtypes if dtype.kind == "f"]:
        # Numba types the literal 0.5 as float64, so only "the narrowest wins" keeps float32 code float32.
        return min(floats, key=lambda dtype: dtype.itemsize)
    typed = np.result_type(*[operand.dtype for operand in operands if isinstance(operand, Value)] or dtypes)
    dtype = typed if _literals_fit(operands, typed) else np.result_type(*dtypes)
    return np.dtype(np.int64) if dtype.kind == "f" else dtype  # int64 with uint64, as Numba adds them


def _literals_fit(operands: Sequence[Operand], dtype: np.dtype[Any]) -> bool:
    literals = [operand for operand in operands if isinstance(operand, int)]
    if dtype.kind in "iu":
        return all(np.iinfo(dtype).min <= literal <= np.iinfo(dtype).max for literal in literals)
    return dtype.kind == "f" or all(isinstance(literal, bool) for literal in literals)
