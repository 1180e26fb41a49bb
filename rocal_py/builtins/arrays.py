"""Runs built-ins on NumPy arrays from Python, with NumPy's promotion and broadcasting."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numba.core import types
from numba.np.numpy_support import as_dtype, from_dtype

from rocal_py.builtins.compiler import kernel
from rocal_py.builtins.declare import (
    FLOATS,
    HALF_BITS,
    MIXED_TYPES_MESSAGE,
    Builtin,
    Memory,
    llvm_builtin,
    result_type,
)
from rocal_py.builtins.value import Value, builder


def array_function(
    builtin: Builtin, count: int, dtypes: Sequence[str], python_impl: Builtin | None, mixed: bool
) -> Builtin:
    """Returns the function that runs when Python calls an element-wise built-in.

    The function brings its arguments to one of `dtypes`, and then calls `python_impl`, or else a compiled
    loop over `builtin`. `count` is the number of arguments; `elementwise` describes the rest.
    """
    name = builtin.__name__
    accepted = {np.dtype(dtype) for dtype in dtypes}
    # As in a kernel, infinities and NaN are results like any other.
    compute = (
        np.errstate(all="ignore")(python_impl) if python_impl else functools.partial(run_compiled, builtin)
    )

    def call(*arguments: Any) -> Any:
        if len(arguments) != count:  # NumPy would take an extra argument as its output
            raise TypeError(f"{name} takes {count} argument{'s' * (count > 1)}, not {len(arguments)}")
        # Arrays that already share an accepted dtype skip the conversions.
        for x in arguments:
            if (
                type(x) is not np.ndarray
                or not x.ndim
                or x.dtype not in accepted
                or x.dtype != arguments[0].dtype
            ):
                plain = [x if type(x) in (int, float) else np.asarray(x) for x in arguments]
                return _wrapped_like(arguments, convert_and_call(plain))
        return compute(*arguments)

    def convert_and_call(arguments: list[Any]) -> Any:
        dtype = given = np.result_type(*arguments).newbyteorder("=")
        if given == np.float16 and dtypes == HALF_BITS:
            result = call(*(np.asarray(x, given).view(np.uint16) for x in arguments))
            return result.view(given) if result.dtype == np.uint16 else result
        if given == np.float16 and "float32" in dtypes:
            dtype = given if isinstance(python_impl, np.ufunc) else np.dtype(np.float32)
        elif given.kind in "biu" and dtypes == FLOATS:
            dtype = np.dtype(np.float64)
        elif given not in accepted:
            raise TypeError(f"{name} takes {', '.join(dtypes)}, not {given}")
        if not mixed and any(type(x) is not int and x.dtype.newbyteorder("=") != given for x in arguments):
            raise TypeError(f"{name} {MIXED_TYPES_MESSAGE}")
        results = compute(*[np.asarray(x, dtype) for x in arguments])
        results = results if isinstance(results, tuple) else (results,)
        if given == np.float16:
            with np.errstate(over="ignore"):
                results = [x.astype(given, copy=False) if x.dtype == dtype else x for x in results]
        return _one_or_all([x[()] for x in results])

    return call


def _wrapped_like(arguments: Sequence[Any], result: Any) -> Any:
    """Gives a result the array class of an argument, as NumPy's own functions do: a `vec4` keeps its `.x`."""
    if isinstance(result, tuple):
        return tuple(_wrapped_like(arguments, part) for part in result)
    subclassed = (x for x in arguments if isinstance(x, np.ndarray) and type(x) is not np.ndarray)
    model = next(subclassed, None)
    return result if model is None or not np.ndim(result) else model.__array_wrap__(result)


def run_compiled(builtin: Builtin, *arrays: Any) -> Any:
    """Applies a built-in to arrays that broadcast together, in a compiled loop.

    Returns:
        A new array, or a tuple of arrays if the built-in has several results.
    """
    loop = _loop(builtin)
    dtypes = _result_dtypes(builtin, *[x.dtype for x in arrays])
    shape = arrays[0].shape
    for x in arrays:
        is_flat = x.flags.c_contiguous and x.flags.aligned and x.dtype.isnative
        if not is_flat or (x.ndim and x.shape != shape):
            return _run_in_blocks(loop, arrays, dtypes)
    outputs = tuple([np.empty(shape, dtype) for dtype in dtypes])
    loop(tuple([x.ravel() if x.ndim else x[()] for x in arrays]), tuple([x.ravel() for x in outputs]))
    return _one_or_all(outputs)


def _run_in_blocks(loop: Builtin, arrays: Sequence[Any], dtypes: list[np.dtype[Any]]) -> Any:
    """Runs the loop on arrays of any layout, which NumPy's iterator serves in contiguous blocks."""
    # A scalar stays in a register, and is not spread over a buffer.
    array_indices = [i for i, x in enumerate(arrays) if x.ndim] or [0]
    inputs = [x if x.ndim else x[()] for x in arrays]
    operands: Any = [*(arrays[i] for i in array_indices), *[None] * len(dtypes)]
    input_flags: Any = [["readonly", "contig", "aligned", "nbo"]] * len(array_indices)
    blocks = np.nditer(
        operands,
        ["external_loop", "buffered", "grow_inner", "zerosize_ok"],
        input_flags + [["writeonly", "allocate", "contig"]] * len(dtypes),
        [*(arrays[i].dtype for i in array_indices), *dtypes],
    )
    with blocks:
        for block in blocks:
            for i, part in zip(array_indices, block, strict=False):
                inputs[i] = part
            loop(tuple(inputs), block[len(array_indices) :])
        return _one_or_all(blocks.operands[len(array_indices) :])


@functools.cache
def _result_dtypes(builtin: Builtin, *dtypes: np.dtype[Any]) -> list[np.dtype[Any]]:
    """Returns the dtype of each of a built-in's results, for arguments of these dtypes."""
    given = tuple(from_dtype(np.dtype(dtype.name)) for dtype in dtypes)
    returned = result_type(builtin.__wrapped__, given)  # type: ignore[attr-defined]
    return [as_dtype(kind) for kind in (returned if isinstance(returned, types.BaseTuple) else [returned])]


def _one_or_all(results: Sequence[Any]) -> Any:
    return results[0] if len(results) == 1 else tuple(results)


@functools.cache
def _loop(builtin: Builtin) -> Builtin:
    """Returns a kernel `loop(inputs, outputs)` that applies the built-in to flat arrays and scalars."""

    def loop(inputs: Any, outputs: Any) -> None:
        for index in range(len(outputs[0])):
            _write(outputs, index, builtin(*_read(inputs, index)))

    # Named after the built-in, so that the disk cache notices edits to the built-in's source.
    loop.__module__ = builtin.__module__
    loop.__qualname__ = f"{builtin.__name__}_loop"
    return kernel(loop)


@llvm_builtin
def _read(inputs: tuple[Memory | Value, ...], index: Value) -> tuple[Value, ...]:
    """Returns element `index` of each input array. A scalar input is returned as it is."""
    return tuple(
        x if isinstance(x, Value) else Value(builder().load(builder().gep(x.ir, [index.ir])), x.dtype)
        for x in inputs
    )


@llvm_builtin
def _write(outputs: tuple[Memory, ...], index: Value, results: Value | tuple[Value, ...]) -> None:
    """Stores each result as element `index` of its output array."""
    for output, result in zip(outputs, results if isinstance(results, tuple) else [results], strict=True):
        builder().store(result.ir, builder().gep(output.ir, [index.ir]))
