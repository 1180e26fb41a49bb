"""Finds the random generators that a user's callable can reach, so that they can be seeded for each sample.

Without that, their draws would repeat in forked workers and in ranks that share a seed, and would depend on
the order of the work.
"""

import contextlib
import dis
import functools
import gc
import itertools
import random
import re
import sys
from collections.abc import Iterator, Sequence
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from rocal_py.system.forking import Lock

_MAX_OBJECTS = 10_000  # in one search
_MAX_ITEMS = 256  # of one container

_UNSEARCHED_PACKAGES = {
    "albumentations",
    "cv2",
    "numpy",
    "PIL",
    "pydantic",
    "rocal_py",
    "scipy",
    "torch",
    *sys.stdlib_module_names,
}
"""Packages whose code is not searched.

It draws only from generators that the package's objects hold, or that the caller names.
"""
_TORCH_PACKAGES = {"kornia", "torchvision"}
"""Packages that draw from torch's global generator."""
_TORCH_DRAWS = re.compile(
    r"rand|normal_?$|uniform_|bernoulli|multinomial|poisson|exponential_|dropout|distributions"
)
"""The names in a function's code that suggest a draw from torch's global generator."""

_lock = Lock()


def reachable(function: Any) -> list[Any]:
    """Returns the objects that a callable can reach, in a fixed order and at most `_MAX_OBJECTS` of them.

    The search is breadth-first, through the names in its code, its closure, its attributes and so on.
    """
    pending = [function]
    reached = {id(function): function}
    for item in itertools.islice(pending, _MAX_OBJECTS):  # the list grows during the loop
        if _as_generator(item) is None:
            unseen = {id(referent): referent for referent in _referents(item) if id(referent) not in reached}
            reached |= unseen
            pending += unseen.values()
    return pending[:_MAX_OBJECTS]


def generators_among(items: Sequence[Any]) -> list[Any]:
    """Returns the random generators of Python, NumPy and torch among the items, each once and in order."""
    found = (generator for generator in map(_as_generator, items) if generator is not None)
    return list({id(generator): generator for generator in found}.values())


def _as_generator(item: Any) -> Any:
    """Returns the object that holds a generator's state, or None if the item is no generator."""
    if isinstance(item, np.random.Generator):
        return item.bit_generator
    kinds = random.Random, np.random.RandomState, getattr(sys.modules.get("torch"), "Generator", None)
    return item if type(item) in kinds else None


def seed(generators: Sequence[Any], source: np.random.Generator) -> None:
    """Seeds each generator with a number of its own, drawn from `source`."""
    numbers = source.integers(2**63, size=len(generators)).tolist()
    for generator, number in zip(generators, numbers, strict=True):
        if isinstance(generator, np.random.BitGenerator):
            generator.state = type(generator)(number).state
        elif isinstance(generator, np.random.RandomState):
            generator.seed(divmod(number, 2**32))
        elif isinstance(generator, random.Random):
            generator.seed(number)
        else:
            generator.manual_seed(number)


@contextlib.contextmanager
def locked_and_restored(generators: Sequence[Any]) -> Iterator[None]:
    """Locks the generators against the pipelines' other threads, and restores their states on exit."""
    with _lock if generators else contextlib.nullcontext(), contextlib.ExitStack() as restore:
        for generator in generators:
            if isinstance(generator, np.random.BitGenerator):
                restore.callback(setattr, generator, "state", generator.state)
            elif isinstance(generator, random.Random):
                restore.callback(generator.setstate, generator.getstate())
            else:
                restore.callback(generator.set_state, generator.get_state())
        yield


def _package(item: Any) -> str:
    """Returns the top-level package that defines a module, a class, a function or an object's class."""
    if isinstance(item, ModuleType):
        return item.__name__.partition(".")[0]
    owner = item if isinstance(item, type | FunctionType) else type(item)
    return str(owner.__module__).partition(".")[0]


def _is_code(item: Any) -> bool:
    return isinstance(item, ModuleType | type | FunctionType)


def _referents(item: Any) -> list[Any]:
    """Returns the objects that the search goes on to from an item."""
    if _package(item) in _TORCH_PACKAGES and "torch" in sys.modules:
        return [sys.modules["torch"].default_generator, *([] if _is_code(item) else gc.get_referents(item))]
    if isinstance(item, ModuleType) or (_is_code(item) and _package(item) in _UNSEARCHED_PACKAGES):
        return []
    if isinstance(item, FunctionType):
        named = [*_named_in(item)]
        torch = sys.modules.get("torch")
        draws = any(_TORCH_DRAWS.match(name) for _, name in _instructions(item.__code__))
        if torch and draws and any(value is torch for value in named):
            named.append(torch.default_generator)
        return [*named, item.__defaults__, item.__kwdefaults__]
    if isinstance(item, type):
        return [*vars(item).values(), *item.__bases__]
    if _package(item) == "logging":  # one logger leads to all
        return []
    if isinstance(item, list | tuple | functools.partial) or not type(item).__dictoffset__:
        return gc.get_referents(item)[:_MAX_ITEMS]
    return [vars(item), type(item)]


def _named_in(function: FunctionType) -> Iterator[Any]:
    """Yields the globals, closure variables and imports that a function's code names, with Nones between.

    The attributes of modules count too: `np.random.rand` gives `np`, `np.random` and `rand`.
    """
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    scope = {name: held[0] for name, cell in cells if (held := gc.get_referents(cell))}
    value: Any = None
    for operation, name in _instructions(function.__code__):
        if operation == "IMPORT_NAME":
            value = sys.modules.get(name)
        elif operation in ("LOAD_ATTR", "LOAD_METHOD", "IMPORT_FROM"):
            value = getattr(value, name, None) if isinstance(value, ModuleType) else None
        elif operation.startswith("STORE") and value is not None:
            scope.setdefault(name, value)
        elif operation.startswith("LOAD"):
            value = (function.__globals__ if operation == "LOAD_GLOBAL" else scope).get(name)
        else:
            value = None
        yield value


@functools.lru_cache(maxsize=4096)
def _instructions(code: CodeType) -> list[tuple[str, str]]:
    """Returns each operation in the code and in its nested code, with its string argument or ""."""
    own = [
        (instruction.opname, instruction.argval if isinstance(instruction.argval, str) else "")
        for instruction in dis.get_instructions(code)
    ]
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return own + [instruction for inner in nested for instruction in _instructions(inner)]
