"""Built-ins called from Python: NumPy's promotion and broadcasting around a compiled loop."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba.core import types
from numba.np.numpy_support import as_dtype, from_dtype

from rocal_py.builtins.compiler import kernel
from rocal_py.builtins.declare import FLOATS, HALF_BITS, ONE_TYPE, Builtin, Memory, llvm_builtin, result_type
from rocal_py.builtins.value import Value, builder


def array_form(
    builtin: Builtin, count: int, dtypes: Sequence[str], host: Builtin | None, mixed: bool
) -> Builtin:
    """Calls `host`, or else the compiled built-in, on `count` arguments brought to one of `dtypes`."""
    name, ready = builtin.__name__, {np.dtype(dtype) for dtype in dtypes}
    # As in a kernel, infinities and NaN are results like any other.
    compute = np.errstate(all="ignore")(host) if host else functools.partial(run, builtin)

    def call(*arguments: Any) -> Any:
        if len(arguments) != count:  # NumPy would take one more for its output
            raise TypeError(f"{name} takes {count} argument{'s' * (count > 1)}, not {len(arguments)}")
        for x in arguments:
            if (
                type(x) is not np.ndarray
                or not x.ndim
                or x.dtype not in ready
                or x.dtype != arguments[0].dtype
            ):
                return convert_and_call([x if type(x) in (int, float) else np.asarray(x) for x in arguments])
        return compute(*arguments)

    def convert_and_call(arguments: list[Any]) -> Any:
        dtype = given = np.result_type(*arguments).newbyteorder("=")
        if given == np.float16 and dtypes == HALF_BITS:
            result = call(*(np.asarray(x, given).view(np.uint16) for x in arguments))
            return result.view(given) if result.dtype == np.uint16 else result
        if given == np.float16 and "float32" in dtypes:
            dtype = given if isinstance(host, np.ufunc) else np.dtype(np.float32)
        elif given.kind in "biu" and dtypes == FLOATS:
            dtype = np.dtype(np.float64)
        elif given not in ready:
            raise TypeError(f"{name} takes {', '.join(dtypes)}, not {given}")
        if not mixed and any(type(x) is not int and x.dtype.newbyteorder("=") != given for x in arguments):
            raise TypeError(f"{name} {ONE_TYPE}")
        results = compute(*[np.asarray(x, dtype) for x in arguments])
        results = results if isinstance(results, tuple) else (results,)
        if given == np.float16:
            with np.errstate(over="ignore"):
                results = [x.astype(given, copy=False) if x.dtype == dtype else x for x in results]
        return _one_or_all([x[()] for x in results])

    return call


def run(builtin: Builtin, *arrays: Any) -> Any:
    """The compiled built-in, over arrays that broadcast together."""
    loop, dtypes = _loop(builtin), _result_dtypes(builtin, *[x.dtype for x in arrays])
    shape = arrays[0].shape
    for x in arrays:
        if not (x.flags.c_contiguous and x.flags.aligned and x.dtype.isnative) or (
            x.ndim and x.shape != shape
        ):
            return _run_in_chunks(loop, arrays, dtypes)
    outputs = tuple([np.empty(shape, dtype) for dtype in dtypes])
    loop(tuple([x.ravel() if x.ndim else x[()] for x in arrays]), tuple([x.ravel() for x in outputs]))
    return _one_or_all(outputs)


def _run_in_chunks(loop: Builtin, arrays: Sequence[Any], dtypes: list[np.dtype[Any]]) -> Any:
    # A scalar stays in a register, and is not spread over a buffer.
    moving = [place for place, x in enumerate(arrays) if x.ndim] or [0]
    inputs = [x if x.ndim else x[()] for x in arrays]
    operands: Any = [*(arrays[place] for place in moving), *[None] * len(dtypes)]
    reads: Any = [["readonly", "contig", "aligned", "nbo"]] * len(moving)
    chunks = np.nditer(
        operands,
        ["external_loop", "buffered", "grow_inner", "zerosize_ok"],
        reads + [["writeonly", "allocate", "contig"]] * len(dtypes),
        [*(arrays[place].dtype for place in moving), *dtypes],
    )
    with chunks:
        for chunk in chunks:
            for place, part in zip(moving, chunk, strict=False):
                inputs[place] = part
            loop(tuple(inputs), chunk[len(moving) :])
        return _one_or_all(chunks.operands[len(moving) :])


@functools.cache
def _result_dtypes(builtin: Builtin, *dtypes: np.dtype[Any]) -> list[np.dtype[Any]]:
    given = tuple(from_dtype(np.dtype(dtype.name)) for dtype in dtypes)
    returned = result_type(builtin.__wrapped__, given)  # type: ignore[attr-defined]
    return [as_dtype(kind) for kind in (returned if isinstance(returned, types.BaseTuple) else [returned])]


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


@llvm_builtin
def _read(inputs: tuple[Memory | Value, ...], index: Value) -> tuple[Value, ...]:
    return tuple(
        x if isinstance(x, Value) else Value(builder().load(builder().gep(x.ir, [index.ir])), x.dtype)
        for x in inputs
    )


@llvm_builtin
def _write(outputs: tuple[Memory, ...], index: Value, results: Value | tuple[Value, ...]) -> None:
    for output, result in zip(outputs, results if isinstance(results, tuple) else [results], strict=True):
        builder().store(result.ir, builder().gep(output.ir, [index.ir]))
