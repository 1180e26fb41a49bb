"""Built-ins called from Python: NumPy's promotion and broadcasting around a compiled loop."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba.core import types
from numba.np.numpy_support import as_dtype, from_dtype

from rocal_py.builtins.compiler import kernel
from rocal_py.builtins.declare import FLOATS, Builtin, Memory, primitive, result_type
from rocal_py.builtins.value import Value, builder


def apply(builtin: Builtin, dtypes: Sequence[str], host: Builtin | None, arguments: Sequence[Any]) -> Any:
    """Calls `host`, or else the compiled built-in, on arguments brought to one of `dtypes`."""
    arguments = [x if isinstance(x, int | float) else np.asarray(x) for x in arguments]
    given = np.result_type(*arguments)
    dtype = given
    if given == np.float16 and "float32" in dtypes:
        dtype = np.dtype(np.float32)
    elif given.kind in "biu" and dtypes == FLOATS:
        dtype = np.dtype(np.float64)
    if dtype.name not in dtypes:
        raise TypeError(f"{builtin.__name__} takes {', '.join(dtypes)}, not {given}")
    arrays = [np.asarray(x, dtype) for x in arguments]
    with np.errstate(all="ignore"):  # as in a kernel, infinities and NaN are results like any other
        results = host(*arrays) if host else run(builtin, *arrays)
        results = results if isinstance(results, tuple) else (results,)
        if given == np.float16:
            results = tuple(x.astype(given) if x.dtype == dtype else x for x in results)
    return _one_or_all([x[()] for x in results])


def run(builtin: Builtin, *arrays: Any) -> Any:
    """The compiled built-in, over arrays that broadcast together."""
    returned = result_type(builtin.__wrapped__, tuple(from_dtype(x.dtype) for x in arrays))  # type: ignore[attr-defined]
    outputs = [as_dtype(kind) for kind in (returned if isinstance(returned, types.BaseTuple) else [returned])]
    # A scalar stays in a register, and is not spread over a buffer.
    moving = [place for place, x in enumerate(arrays) if x.ndim] or [0]
    inputs = [x if x.ndim else x[()] for x in arrays]
    operands: Any = [*(arrays[place] for place in moving), *[None] * len(outputs)]
    reads: Any = [["readonly", "contig", "aligned"]] * len(moving)
    chunks = np.nditer(
        operands,
        ["external_loop", "buffered", "grow_inner", "zerosize_ok"],
        reads + [["writeonly", "allocate", "contig"]] * len(outputs),
        [*(arrays[place].dtype for place in moving), *outputs],
    )
    with chunks:
        for chunk in chunks:
            for place, part in zip(moving, chunk, strict=False):
                inputs[place] = part
            _loop(builtin)(tuple(inputs), chunk[len(moving) :])
        return _one_or_all(chunks.operands[len(moving) :])


def _one_or_all(results: Sequence[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


@functools.cache
def _loop(builtin: Builtin) -> Builtin:
    def loop(inputs: Any, outputs: Any) -> None:
        for index in range(len(outputs[0])):
            _write(outputs, index, builtin(*_read(inputs, index)))

    # Filed under the built-in, so that the disk cache follows its source.
    loop.__module__, loop.__qualname__ = builtin.__module__, f"{builtin.__name__}_loop"
    return kernel(loop)


@primitive
def _read(inputs: tuple[Memory | Value, ...], index: Value) -> tuple[Value, ...]:
    return tuple(
        x if isinstance(x, Value) else Value(builder().load(builder().gep(x.ir, [index.ir])), x.dtype)
        for x in inputs
    )


@primitive
def _write(outputs: tuple[Memory, ...], index: Value, results: Value | tuple[Value, ...]) -> None:
    for output, result in zip(outputs, results if isinstance(results, tuple) else [results], strict=True):
        builder().store(result.ir, builder().gep(output.ir, [index.ir]))
