"""Translates formulas, which are written with `rocal_py.builtins`, to Triton source code.

A formula is traced: it runs once on symbolic values, which emits the same straight-line LLVM instructions
that the CPU gets. Each instruction becomes a line of Triton, so no formula or typing rule is written twice.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba.core.registry import cpu_target

from rocal_py.builtins.value import Value, as_value, call_function, emitting, llvm_type
from rocal_py.kernels.cpu.tile import LANES

IMPORTS = "import triton\nimport triton.language as tl\nfrom triton.language.extra import libdevice\n"

PARAMS = "params"
"""In `Formula.arguments`, stands for a pointer to the step's params."""

# Templates of Triton expressions, by LLVM instruction. a, b and c are the operands. Integers are held as
# signed; A and B are a and b as unsigned. `type` and `bits` describe the result, `top` is the number of its
# highest bit, and `most` is its largest signed value.
_OPERATORS = {
    "add": "+",
    "sub": "-",
    "mul": "*",
    "and": "&",
    "or": "|",
    "xor": "^",
    "shl": "<<",
    "ashr": ">>",
}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_SUM = "({a} + {b})"
_DIFFERENCE = "({a} - {b})"
# What a signed result saturates to: the limit with the sign of a.
_LIMIT = "({a} >> {top}) ^ tl.full((), {most}, {type})"
# Floats from `whole` on have no fraction, so adding it rounds.
_ROUNDED = "tl.where({a} < 0, {a} - {whole} + {whole}, {a} + {whole} - {whole})"
_TEMPLATES = {
    **{name: f"{{a}} {symbol} {{b}}" for name, symbol in _OPERATORS.items()},
    **{f"f{name}": f"{{a}} {_OPERATORS[name]} {{b}}" for name in ("add", "sub", "mul")},
    **dict.fromkeys(("fpext", "fptrunc", "fptosi", "sitofp", "sext", "trunc"), "{a}.to({type})"),
    **dict.fromkeys(("zext", "uitofp"), "{A}.to({type})"),
    "fptoui": "{a}.to(tl.uint{bits}).to({type})",
    "bitcast": "{a}.to({type}, bitcast=True)",
    "lshr": "({A} >> {B}).to({type})",
    "sdiv": "{a} // {b}",
    "srem": "{a} % {b}",
    "fneg": "{a} * -1.0",
    "fdiv": "{a} / {b}",
    "fdiv32": "tl.div_rn({a}, {b})",
    "select": "tl.where({a}, {b}, {c})",
    "llvm.fma": "tl.fma({a}, {b}, {c})",
    "llvm.fmuladd": "tl.fma({a}, {b}, {c})",
    "llvm.fabs": "tl.abs({a})",
    "llvm.abs": "tl.abs({a})",
    "llvm.sqrt": "tl.sqrt({a})",
    "llvm.sqrt32": "tl.sqrt_rn({a})",
    "llvm.floor": "tl.floor({a})",
    "llvm.trunc": "tl.where({a} < 0, tl.ceil({a}), tl.floor({a}))",
    "llvm.rint": f"tl.where(tl.abs({{a}}) < {{whole}}, {_ROUNDED}, {{a}})",
    "llvm.copysign": "tl.abs({a}) * tl.where({b}.to(tl.int{bits}, bitcast=True) < 0, -1.0, 1.0)",
    "llvm.uadd.sat": "tl.minimum({A}, ({b} ^ -1).to(tl.uint{bits})).to({type}) + {b}",
    "llvm.usub.sat": "tl.maximum({A}, {B}).to({type}) - {b}",
    "llvm.sadd.sat": f"tl.where((({{a}} ^ {_SUM}) & ({{b}} ^ {_SUM})) < 0, {_LIMIT}, {_SUM})",
    "llvm.ssub.sat": f"tl.where((({{a}} ^ {{b}}) & ({{a}} ^ {_DIFFERENCE})) < 0, {_LIMIT}, {_DIFFERENCE})",
    "llvm.fshl": "({a} << ({c} & {top})) | ({B} >> (-{c} & {top}).to(tl.uint{bits})).to({type})",
    "llvm.ctpop": "libdevice.popc({A}.to(tl.int64)).to({type})",
    "llvm.ctlz": "(libdevice.clz({A}.to(tl.int64)) - (64 - {bits})).to({type})",
    **{name: f"tl.{name}({{a}})" for name in ("exp", "log", "sin", "cos")},
    PARAMS: "tl.load(params + {a})",
}


class TraceError(Exception):
    """A formula does something that cannot be translated to Triton, such as branching on a value."""


class Formula(NamedTuple):
    """A branch-free function that is to be translated to Triton.

    Attributes:
        function: The function, written with the built-ins.
        arguments: For each of its arguments, the name of a dtype, or `PARAMS`.
    """

    function: Callable[..., Any]
    arguments: tuple[str, ...]

    def source(self, name: str) -> str:
        """Returns the source of the formula as a Triton function with this name.

        Its results are floats, with the shape and the type of its first argument.

        Raises:
            TraceError: The formula cannot be translated.
        """
        return f"@triton.jit\ndef {name}{_definition(self)}"

    def trace(self) -> tuple[Any, list[Value]]:
        """Runs the formula on symbolic values. Returns the LLVM function that it emits, and its results."""
        dtypes = [np.dtype(dtype) for dtype in self.arguments if dtype != PARAMS]
        prototype = ir.FunctionType(ir.VoidType(), [llvm_type(dtype, LANES) for dtype in dtypes])
        function = ir.Function(ir.Module(), prototype, "traced")
        symbols = map(Value, function.args, dtypes)
        token = emitting.set((cpu_target.target_context, ir.IRBuilder(function.append_basic_block())))
        try:
            results = self.function(
                *(_Params() if dtype == PARAMS else next(symbols) for dtype in self.arguments)
            )
            results = results if isinstance(results, tuple) else (results,)
            return function, [as_value(result).convert(dtypes[0]) for result in results]
        finally:
            emitting.reset(token)


@functools.lru_cache(maxsize=1024)
def _definition(formula: Formula) -> str:
    """Returns the source of a formula's Triton function, from the argument list on.

    The cache makes it trace once only, so the globals of a user's function are frozen, as they are on the
    CPU.
    """
    try:
        return _translate(formula.arguments, *formula.trace())
    except Exception as error:
        raise TraceError(str(error) or type(error).__name__) from error


class _Params:
    """Stands for a step's params during tracing. Indexing it emits a load."""

    __iter__ = None  # the length is unknown, so iterating through `__getitem__` would never end

    def __getitem__(self, index: Value | int) -> Value:
        return Value(call_function(PARAMS, ir.FloatType(), as_value(index).convert(np.int32).ir), np.float32)


def _translate(argument_types: tuple[str, ...], function: Any, results: list[Value]) -> str:
    """Returns Triton source for a traced LLVM function, from the argument list on.

    Each LLVM value is tracked as a list with a variable's name for each vector lane. Equal expressions share
    a variable, so a vector of pixels, whose lanes all do the same, becomes a single variable.
    """
    lanes = {id(argument): [f"given{k}"] * LANES for k, argument in enumerate(function.args)}
    lines: dict[str, str] = {}

    def variable_for(expression: str) -> str:
        return lines.setdefault(expression, f"v{len(lines)}")

    def lane_names(value: Any) -> list[str]:
        if not isinstance(value, ir.Constant):
            return lanes[id(value)]
        if isinstance(value.type, ir.VectorType):
            return [lane_names(lane)[0] for lane in value.constant]
        return ["" if value.constant is ir.Undefined else variable_for(_constant(value))]

    for instruction in function.blocks[0].instructions:
        match instruction.opname, instruction.operands:
            case "extractelement", (vector, index):
                result = [lane_names(vector)[index.constant]]
            case "insertelement", (vector, value, index):
                result = [*lane_names(vector)]
                result[index.constant] = lane_names(value)[0]
            case "shufflevector", (first, second, order):
                both = lane_names(first) + lane_names(second)
                result = [both[lane.constant] for lane in order.constant]
            case _:
                operands = instruction.args if instruction.opname == "call" else instruction.operands
                count = getattr(instruction.type, "count", 1)
                by_operand = [
                    lane_names(operand) * (1 if hasattr(operand.type, "count") else count)
                    for operand in operands
                ]
                by_lane = list(zip(*by_operand, strict=True))
                variables = {
                    lane: variable_for(_expression(instruction, operands[0].type, lane))
                    for lane in dict.fromkeys(by_lane)
                }
                result = [variables[lane] for lane in by_lane]
        lanes[id(instruction)] = result

    argument_names = (f"given{k}" for k in range(len(argument_types)))
    arguments = ", ".join(PARAMS if kind == PARAMS else next(argument_names) for kind in argument_types)
    returned = ", ".join(f"tl.broadcast({lane_names(result.ir)[0]}, given0)[0]" for result in results)
    body = "".join(f"    {variable} = {expression}\n" for expression, variable in lines.items())
    return f"({arguments}):\n{body}    return {returned}\n"


def _expression(instruction: Any, operand_type: Any, operands: tuple[str, ...]) -> str:
    """Returns the Triton expression for one LLVM instruction, given the names of its operands."""
    name = instruction.opname
    dtype = _dtype(instruction.type)
    bits = 8 * dtype.itemsize
    if name == "call":
        name = instruction.callee.name.rsplit(".", 1)[0]  # without the type suffix
    if name in ("icmp", "fcmp"):
        # Triton's interpreter cannot broadcast a comparison of two scalars, so one is broadcast first.
        left, right = ("{A}", "{B}") if name == "icmp" and instruction.op[0] == "u" else ("{a}", "{b}")
        template = f"tl.broadcast({left}, given0)[0] {_COMPARISONS[instruction.op[-2:]]} {right}"
    elif instruction.opname == "call" and name.isalnum() and name not in _TEMPLATES:  # from the C library
        template = f"libdevice.{name}({', '.join(operands)})"
    elif not (template := _TEMPLATES.get(f"{name}{bits}", _TEMPLATES.get(name, ""))):
        raise TypeError(f"the instruction {name} has no equivalent in Triton")
    operand_dtype = _dtype(operand_type)
    unsigned = f".to(tl.u{operand_dtype})" if operand_dtype.kind == "i" else ""
    return template.format(
        **dict(zip("abc", operands, strict=False)),
        **{letter: operand + unsigned for letter, operand in zip("AB", operands, strict=False)},
        type=_triton_type(dtype),
        bits=bits,
        top=bits - 1,
        most=2 ** (bits - 1) - 1,
        whole=2.0 ** (23 if bits == 32 else 52),
    )


def _constant(constant: Any) -> str:
    """Returns the Triton expression for a scalar LLVM constant."""
    dtype = _dtype(constant.type)
    number = constant.constant
    if dtype.kind == "f" and not (math.isfinite(number) and number):  # Triton drops the sign of zero
        bits = np.array(number, dtype).view(f"i{dtype.itemsize}")
        return f"tl.full((), {bits}, tl.{bits.dtype}).to({_triton_type(dtype)}, bitcast=True)"
    number = float(number) if dtype.kind == "f" else int(np.array(number % 2**64, np.uint64).astype(dtype))
    return f"tl.full((), {number!r}, {_triton_type(dtype)})"


def _dtype(ir_type: Any) -> np.dtype[Any]:
    """Returns the NumPy type of an LLVM scalar, or of an LLVM vector's elements."""
    name = str(getattr(ir_type, "element", ir_type))
    known = {"half": "float16", "float": "float32", "double": "float64", "i1": "bool"}
    return np.dtype(known.get(name, f"int{name[1:]}"))


def _triton_type(dtype: np.dtype[Any]) -> str:
    return "tl.int1" if dtype.kind == "b" else f"tl.{dtype}"
