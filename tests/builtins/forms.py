"""Runs element-wise built-ins in every call form. One kernel holds many of them, to compile quickly."""

import inspect

import numba
import numpy as np

from rocal_py import builtins
from rocal_py.builtins.memory import pointer

LANGUAGE = {**vars(builtins), "np": np, "pointer": pointer}


def arity(name):
    return len(inspect.signature(getattr(builtins, name)).parameters)


def call_text(name):
    return f"{name}({', '.join('abc'[: arity(name)])})"


def as_tuple(results):
    return results if isinstance(results, tuple) else (results,)


def compiled(source):
    """The function `f` in this source, as a kernel."""
    namespace = dict(LANGUAGE)
    exec(source, namespace)
    return numba.njit(namespace["f"])


def in_every_form(cases, lanes=16):
    """Evaluates expressions in a, b and c: from Python, on a kernel's scalars, and on its vectors.

    `cases` maps each expression to its arrays. The answer is {expression: {form: tuple of arrays}}.
    Kernels store to arrays of the dtype that Python gave, and `vstore` refuses any other.
    """
    count = max(len(inputs[0]) for inputs in cases.values())
    count += -count % lanes
    arrays, results, scalar, vector = [], {}, [], []

    def place(array):
        arrays.append(array)
        return f"p{len(arrays) - 1}"

    for text, inputs in cases.items():
        python = as_tuple(eval(text, LANGUAGE, dict(zip("abc", inputs, strict=False))))
        results[text] = {"python": python}
        for name, source in zip("abc", [place(np.resize(x, count)) for x in inputs], strict=False):
            scalar.append(f"{name} = {source}[i]")
            vector.append(f"{name} = vload({lanes}, {source}, i)")
        for form, lines, store in ("scalar", scalar, "{1}[i] = {0}"), ("vector", vector, "vstore({}, {}, i)"):
            outputs = [np.zeros(count, x.dtype) for x in python]
            lines.append(f"r = {text}" + "," * (len(python) == 1))
            lines += [store.format(f"r[{i}]", place(output)) for i, output in enumerate(outputs)]
            results[text][form] = tuple(output[: len(inputs[0])] for output in outputs)

    pointers = [f"p{i} = pointer(addresses[{i}], np.{array.dtype})" for i, array in enumerate(arrays)]
    compiled(
        f"def f(addresses, count):\n {'; '.join(pointers)}\n"
        f" for i in range(count): {'; '.join(scalar)}\n"
        f" for i in range(0, count, {lanes}): {'; '.join(vector)}"
    )(np.array([array.ctypes.data for array in arrays]), count)
    return results
