"""Times each built-in beside NumPy or SciPy on a million elements, on one thread, with compiled code warm.

python -m benchmarks.builtin_functions [NAME ...]
"""

import functools
import inspect
import time
from collections.abc import Callable, Iterator
from typing import Annotated, Any, NamedTuple

import numba
import numpy as np
import typer
from rich.console import Console
from rich.table import Table
from scipy import special

from rocal_py import builtins
from rocal_py.builtins import vload, vstore

COUNT = 1_000_000
ROUNDS = 15
LANES = 16


class Case(NamedTuple):
    name: str
    peer: Callable[..., Any]
    dtypes: tuple[str, ...] = ("float32", "float64")
    between: tuple[float, float] = (0.1, 10)
    extra: tuple[Any, ...] = ()


def widened(formula: Callable[..., Any]) -> Callable[..., Any]:
    """NumPy's way round overflow: compute in the next wider type, clip, and narrow again."""

    def peer(first: Any, *others: Any) -> Any:
        limits = np.iinfo(first.dtype)
        wide = formula(first.astype(f"{first.dtype.kind}{2 * first.itemsize}"), *others)
        return np.clip(wide, *map(wide.dtype.type, (limits.min, limits.max)), out=wide).astype(first.dtype)

    return peer


def mul_hi(x: Any, y: Any) -> Any:
    return (np.multiply(x, y, dtype=f"{x.dtype.kind}{2 * x.itemsize}") >> 8 * x.itemsize).astype(x.dtype)


INTEGERS, UNSIGNED = ("uint8", "int16", "int32"), ("uint8", "uint32")
WITH_HALF = ("float16", "float32", "float64")
CASES = [
    Case("abs", np.abs, ("int16", "float32")),
    Case("abs_diff", lambda x, y: np.maximum(x, y) - np.minimum(x, y), INTEGERS),
    Case("add_sat", widened(lambda x, y: np.add(x, y, out=x)), INTEGERS),
    Case("sub_sat", widened(lambda x, y: np.subtract(x, y, out=x)), ("int8", "int32")),
    Case("hadd", lambda x, y: (x & y) + ((x ^ y) >> 1), INTEGERS),
    Case("rhadd", lambda x, y: (x | y) - ((x ^ y) >> 1), INTEGERS),
    Case("clz", lambda x: 8 * x.itemsize - np.frexp(x)[1], ("uint32",)),
    Case("popcount", np.bitwise_count, UNSIGNED),
    Case("clamp", np.clip, ("uint8", "float32")),
    Case("min", np.minimum, ("uint8", "float32")),
    Case("max", np.maximum, ("uint8", "float32")),
    Case("mul_hi", mul_hi, INTEGERS),
    Case("mad_hi", lambda a, b, c: mul_hi(a, b) + c, INTEGERS),
    Case("mad_sat", widened(lambda a, b, c: np.add(np.multiply(a, b, out=a), c, out=a)), INTEGERS),
    Case("rotate", lambda x, n: x << (n & 31) | x >> (-n & 31), ("uint32",)),
    Case("upsample", lambda high, low: high.astype(np.uint16) << 8 | low, ("uint8",)),
    Case("mul24", lambda x, y: (x & 0xFFFFFF) * (y & 0xFFFFFF), ("uint32",)),
    Case("mad24", lambda a, b, c: (a & 0xFFFFFF) * (b & 0xFFFFFF) + c, ("uint32",)),
    Case("convert_sat", lambda x, to: x.clip(0, 255).astype(to), between=(-50, 300), extra=(np.uint8,)),
    Case("sqrt", np.sqrt),
    Case("rcp", np.reciprocal, WITH_HALF),
    Case("exp", np.exp),
    Case("log", np.log),
    Case("pow", np.power),
    Case("sin", np.sin, WITH_HALF),
    Case("cos", np.cos, WITH_HALF),
    Case("hsin", np.sin, ("float16",)),
    Case("hcos", np.cos, ("float16",)),
    Case("hrcp", np.reciprocal, ("float16",)),
    Case("tan", np.tan),
    Case("sincos", lambda x: (np.sin(x), np.cos(x))),
    Case("sinpi", lambda x: np.sin(np.pi * x)),
    Case("cospi", lambda x: np.cos(np.pi * x)),
    Case("sincospi", lambda x: (np.sin(angle := np.pi * x), np.cos(angle))),
    Case("native_sin", np.sin),
    Case("native_cos", np.cos),
    Case("atan2", np.arctan2, between=(-10, 10)),
    Case("acos", np.arccos, between=(-1, 1)),
    Case("acosh", np.arccosh, between=(1, 10)),
    *(Case(name, getattr(special, name)) for name in ("i0", "i1", "j0", "j1", "y0", "y1")),
    Case("lgamma", special.gammaln),
    Case("tgamma", special.gamma),
    Case("frexp", np.frexp),
    Case("modf", np.modf),
    Case("remquo", np.divmod),
    Case("floor", np.floor),
    Case("rint", np.rint),
    Case("mad", lambda a, b, c: a * b + c),
    Case("mix", lambda x, y, amount: x + (y - x) * amount),
    Case("select", np.where, ("float32",)),
    Case("dot", np.dot),
]
PER_PIXEL = {"sqrt", "exp", "log", "pow", "sin", "cos", "sinpi", "cospi", "native_sin", "native_cos", "atan2"}


def arguments_for(case: Case, dtype: str) -> list[Any]:
    count = len(inspect.signature(getattr(builtins, case.name)).parameters) - len(case.extra)
    random = np.random.default_rng(0)
    if np.dtype(dtype).kind == "f":
        arrays = [random.uniform(*case.between, COUNT).astype(dtype) for _ in range(count)]
    else:
        arrays = [
            random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, COUNT, dtype) for _ in range(count)
        ]
    return [*arrays, *case.extra]


def kernels_of(builtin: Any, binary: bool) -> Iterator[Callable[..., Any]]:
    """A plain loop, which LLVM has to vectorise, and a loop over vectors. Like NumPy, both allocate."""

    @numba.njit
    def plain(*inputs: Any) -> Any:
        x, y, result = inputs[0], inputs[-1], np.empty_like(inputs[0])
        for i in range(len(x)):
            result[i] = builtin(x[i], y[i]) if binary else builtin(x[i])
        return result

    @numba.njit
    def vectors(*inputs: Any) -> Any:
        x, y, result = inputs[0], inputs[-1], np.empty_like(inputs[0])
        for i in range(0, len(x), LANES):
            a, b = vload(LANES, x, i), vload(LANES, y, i)
            vstore(builtin(a, b) if binary else builtin(a), result, i)
        return result

    yield from (plain, vectors)


def best_times(calls: list[Callable[[], Any]]) -> list[float]:
    """In seconds. The calls take turns; the first round, which compiles, is never the best."""
    best = [np.inf] * len(calls)
    for _ in range(ROUNDS):
        for place, call in enumerate(calls):
            start = time.perf_counter()
            call()
            best[place] = min(best[place], time.perf_counter() - start)
    return best


def main(names: Annotated[list[str] | None, typer.Argument()] = None) -> None:
    columns = ("built-in", "dtype", "peer, ns", "from Python", "plain loop", "16 lanes")
    table = Table(*columns, caption="The last three are speeds as multiples of the peer's.", box=None)
    for case in CASES:
        if names and case.name not in names:
            continue
        for dtype in case.dtypes:
            builtin, arguments = getattr(builtins, case.name), arguments_for(case, dtype)
            functions = [case.peer, builtin]
            if case.name in PER_PIXEL and dtype == "float32":
                functions += kernels_of(builtin, binary=len(arguments) == 2)
            peer, *ours = best_times([functools.partial(function, *arguments) for function in functions])
            table.add_row(case.name, dtype, f"{peer / COUNT * 1e9:.2f}", *(f"{peer / x:.2f}" for x in ours))
    Console().print(table)


if __name__ == "__main__":
    typer.run(main)
