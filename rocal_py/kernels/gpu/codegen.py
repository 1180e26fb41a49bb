"""Binds the built-ins to Triton.

A function over built-ins is run once on symbols, which writes the same straight-line LLVM instructions
that the CPU gets. Each becomes a line of Triton, so no formula and no rule of typing is stated twice.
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

# In these, a, b and c are the operands. Integers are held as signed; A and B are a and b as unsigned.
_SIGNLESS = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^", "shl": "<<", "ashr": ">>"}
_COMPARISONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_SUM, _DIFFERENCE, _LIMIT = "({a} + {b})", "({a} - {b})", "({a} >> {top}) ^ tl.full((), {most}, {type})"
# Floats from `whole` on have no fraction, so adding it rounds.
_ROUNDED = "tl.where({a} < 0, {a} - {whole} + {whole}, {a} + {whole} - {whole})"
_FORMS = {
    **{name: f"{{a}} {symbol} {{b}}" for name, symbol in _SIGNLESS.items()},
    **{f"f{name}": f"{{a}} {_SIGNLESS[name]} {{b}}" for name in ("add", "sub", "mul")},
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
    """A function does something that has no form in Triton, such as branching on a value."""


class Formula(NamedTuple):
    """A branch-free function, and what it takes: for each argument a dtype, or `PARAMS`."""

    function: Callable[..., Any]
    arguments: tuple[str, ...]

    def source(self, name: str) -> str:
        """A Triton function whose results are floats, shaped and typed as its first argument."""
        return f"@triton.jit\ndef {name}{_definition(self)}"

    def trace(self) -> tuple[Any, list[Value]]:
        kinds = [np.dtype(kind) for kind in self.arguments if kind != PARAMS]
        prototype = ir.FunctionType(ir.VoidType(), [llvm_type(kind, LANES) for kind in kinds])
        function = ir.Function(ir.Module(), prototype, "traced")
        symbols = map(Value, function.args, kinds)
        token = emitting.set((cpu_target.target_context, ir.IRBuilder(function.append_basic_block())))
        try:
            results = self.function(
                *(_Params() if kind == PARAMS else next(symbols) for kind in self.arguments)
            )
            results = results if isinstance(results, tuple) else (results,)
            return function, [as_value(result).convert(kinds[0]) for result in results]
        finally:
            emitting.reset(token)


@functools.lru_cache(maxsize=1024)
def _definition(formula: Formula) -> str:
    """Once only, so that the globals of a user's function are frozen, as they are on the CPU."""
    try:
        return _translate(formula.arguments, *formula.trace())
    except Exception as error:
        raise TraceError(str(error) or type(error).__name__) from error


class _Params:
    __iter__ = None  # they have no end

    def __getitem__(self, index: Value | int) -> Value:
        return Value(call_function(PARAMS, ir.FloatType(), as_value(index).convert(np.int32).ir), np.float32)


def _translate(kinds: tuple[str, ...], function: Any, results: list[Value]) -> str:
    """A value is a name for each lane. Equal expressions get one name, so a vector of pixels has one."""
    lanes = {id(argument): [f"given{k}"] * LANES for k, argument in enumerate(function.args)}
    lines: dict[str, str] = {}

    def named(expression: str) -> str:
        return lines.setdefault(expression, f"v{len(lines)}")

    def names(value: Any) -> list[str]:
        if not isinstance(value, ir.Constant):
            return lanes[id(value)]
        if isinstance(value.type, ir.VectorType):
            return [names(lane)[0] for lane in value.constant]
        return ["" if value.constant is ir.Undefined else named(_constant(value))]

    for instruction in function.blocks[0].instructions:
        match instruction.opname, instruction.operands:
            case "extractelement", (vector, index):
                result = [names(vector)[index.constant]]
            case "insertelement", (vector, value, index):
                result = [*names(vector)]
                result[index.constant] = names(value)[0]
            case "shufflevector", (first, second, order):
                both = names(first) + names(second)
                result = [both[lane.constant] for lane in order.constant]
            case _:
                operands = instruction.args if instruction.opname == "call" else instruction.operands
                count = getattr(instruction.type, "count", 1)
                columns = [
                    names(operand) * (1 if hasattr(operand.type, "count") else count) for operand in operands
                ]
                each = list(zip(*columns, strict=True))
                found = {
                    row: named(_expression(instruction, operands[0].type, row)) for row in dict.fromkeys(each)
                }
                result = [found[row] for row in each]
        lanes[id(instruction)] = result

    given = (f"given{k}" for k in range(len(kinds)))
    arguments = ", ".join(PARAMS if kind == PARAMS else next(given) for kind in kinds)
    returned = ", ".join(f"tl.broadcast({names(result.ir)[0]}, given0)[0]" for result in results)
    body = "".join(f"    {variable} = {expression}\n" for expression, variable in lines.items())
    return f"({arguments}):\n{body}    return {returned}\n"


def _expression(instruction: Any, given: Any, operands: tuple[str, ...]) -> str:
    name, dtype = instruction.opname, _dtype(instruction.type)
    bits = 8 * dtype.itemsize
    if name == "call":
        name = instruction.callee.name.rsplit(".", 1)[0]  # without the type
    if name in ("icmp", "fcmp"):
        # Triton's interpreter cannot spread a comparison of two scalars, so one is spread first.
        left, right = ("{A}", "{B}") if name == "icmp" and instruction.op[0] == "u" else ("{a}", "{b}")
        form = f"tl.broadcast({left}, given0)[0] {_COMPARISONS[instruction.op[-2:]]} {right}"
    elif instruction.opname == "call" and name.isalnum() and name not in _FORMS:  # the C library's
        form = f"libdevice.{name}({', '.join(operands)})"
    elif not (form := _FORMS.get(f"{name}{bits}", _FORMS.get(name, ""))):
        raise TypeError(f"there is no GPU form of the instruction {name}")
    source = _dtype(given)
    unsigned = f".to(tl.u{source})" if source.kind == "i" else ""
    return form.format(
        **dict(zip("abc", operands, strict=False)),
        **{letter: operand + unsigned for letter, operand in zip("AB", operands, strict=False)},
        type=_spelled(dtype),
        bits=bits,
        top=bits - 1,
        most=2 ** (bits - 1) - 1,
        whole=2.0 ** (23 if bits == 32 else 52),
    )


def _constant(constant: Any) -> str:
    dtype, number = _dtype(constant.type), constant.constant
    if dtype.kind == "f" and not (math.isfinite(number) and number):  # Triton drops the sign of zero
        bits = np.array(number, dtype).view(f"i{dtype.itemsize}")
        return f"tl.full((), {bits}, tl.{bits.dtype}).to({_spelled(dtype)}, bitcast=True)"
    number = float(number) if dtype.kind == "f" else int(np.array(number % 2**64, np.uint64).astype(dtype))
    return f"tl.full((), {number!r}, {_spelled(dtype)})"


def _dtype(kind: Any) -> np.dtype[Any]:
    name = str(getattr(kind, "element", kind))
    known = {"half": "float16", "float": "float32", "double": "float64", "i1": "bool"}
    return np.dtype(known.get(name, f"int{name[1:]}"))


def _spelled(dtype: np.dtype[Any]) -> str:
    return "tl.int1" if dtype.kind == "b" else f"tl.{dtype}"
