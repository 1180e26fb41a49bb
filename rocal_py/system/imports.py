"""Finds which libraries some imported modules have brought in."""

import sys
from collections.abc import Iterable, Sequence
from types import FunctionType, ModuleType
from typing import Any

_NOT_FOLLOWED = {*sys.stdlib_module_names, "__main__", "numba", "numpy", "rocal_py", "scipy"}
"""They import no library of the user's. A worker never imports the main module."""


def module_of(value: ModuleType | FunctionType | type) -> str:
    """Returns a module's name, or that of the module that defines a function or class."""
    if issubclass(type(value), ModuleType):
        return str(_globals_of(value).get("__name__"))
    return str(getattr(value, "__module__", None))


def imported_by(modules: Iterable[str], libraries: Sequence[str]) -> list[str]:
    """Returns the libraries that the modules' globals lead to, also through other modules.

    It may name too many, since a package's globals hold each of its modules that anything has imported.
    """
    todo, seen = [*modules], set()
    while todo:
        if (name := todo.pop()) in seen:
            continue
        package = name.partition(".")[0]
        seen |= {name, package} if package in libraries else {name}
        if not (package in libraries or package in _NOT_FOLLOWED):
            todo.append(name.rpartition(".")[0])  # importing it has imported its package
            values = _globals_of(sys.modules.get(name)).values()
            todo += [
                module_of(one) for one in values if issubclass(type(one), ModuleType | FunctionType | type)
            ]
    return [library for library in libraries if library in seen]


def _globals_of(module: object) -> dict[str, Any]:
    """Unlike `vars`, this does not make a lazy module load."""
    is_module = issubclass(type(module), ModuleType)
    return dict(object.__getattribute__(module, "__dict__")) if is_module else {}
