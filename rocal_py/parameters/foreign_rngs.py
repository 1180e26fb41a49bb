"""Finds the random generators that a callable can reach, so that each sample can seed them.

Left alone, they repeat in forked workers and in ranks that share a seed, and follow the order of the work.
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

_MAX_OBJECTS = 10_000
_MAX_ITEMS = 256  # of one container

_NOT_READ = {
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
"""Their code draws only from generators that their objects hold, or that the caller names."""
_ON_TORCH = {"kornia", "torchvision"}
_TORCH_DRAWS = re.compile(
    r"rand|normal_?$|uniform_|bernoulli|multinomial|poisson|exponential_|dropout|distributions"
)

_lock = Lock()


def reachable(function: Any) -> list[Any]:
    """In a fixed order: the objects that its code names, its closure, its attributes, and so on."""
    pending, reached = [function], {id(function): function}
    for item in itertools.islice(pending, _MAX_OBJECTS):  # it grows as it is read
        if _generator_in(item) is None:
            fresh = {id(part): part for part in _parts(item) if id(part) not in reached}
            reached |= fresh
            pending += fresh.values()
    return pending[:_MAX_OBJECTS]


def generators_among(items: Sequence[Any]) -> list[Any]:
    found = (generator for generator in map(_generator_in, items) if generator is not None)
    return list({id(generator): generator for generator in found}.values())


def _generator_in(item: Any) -> Any:
    if isinstance(item, np.random.Generator):
        return item.bit_generator
    kinds = random.Random, np.random.RandomState, getattr(sys.modules.get("torch"), "Generator", None)
    return item if type(item) in kinds else None


def seed(generators: Sequence[Any], source: np.random.Generator) -> None:
    numbers = source.integers(2**63, size=len(generators)).tolist()
    for generator, number in zip(generators, numbers, strict=True):
        if isinstance(generator, np.random.BitGenerator):
            generator.state = type(generator)(number).state
        elif isinstance(generator, np.random.RandomState):
            generator.seed(divmod(number, 2**32))
        else:
            (generator.seed if isinstance(generator, random.Random) else generator.manual_seed)(number)


@contextlib.contextmanager
def borrowed(generators: Sequence[Any]) -> Iterator[None]:
    """Keeps our other threads from these generators, and gives them back as they were."""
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
    if isinstance(item, ModuleType):
        return item.__name__.partition(".")[0]
    owner = item if isinstance(item, type | FunctionType) else type(item)
    return str(owner.__module__).partition(".")[0]


def _is_code(item: Any) -> bool:
    return isinstance(item, ModuleType | type | FunctionType)


def _parts(item: Any) -> list[Any]:
    if _package(item) in _ON_TORCH and "torch" in sys.modules:
        return [sys.modules["torch"].default_generator, *([] if _is_code(item) else gc.get_referents(item))]
    if isinstance(item, ModuleType) or (_is_code(item) and _package(item) in _NOT_READ):
        return []
    if isinstance(item, FunctionType):
        named, torch = [*_named_in(item)], sys.modules.get("torch")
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
    """The globals, closure variables and imports in its code. `np.random.rand` gives all three."""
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
    own = [
        (each.opname, each.argval if isinstance(each.argval, str) else "")
        for each in dis.get_instructions(code)
    ]
    nested = (constant for constant in code.co_consts if isinstance(constant, CodeType))
    return own + [one for inner in nested for one in _instructions(inner)]
