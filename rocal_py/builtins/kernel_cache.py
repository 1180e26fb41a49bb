"""Compiled kernels on disk. A damaged, full or read-only folder costs no more than compiling again.

Numba's own cache runs whatever machine code it finds, fails where it cannot write, and notices edits to a
function's own file alone. This one has a file with a checksum for each kernel, in a folder that is named
after the sources of the kernel's module and of all that it imports.
"""

import contextlib
import functools
import hashlib
import pickle
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import xxhash
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from rocal_py.system.cache_dir import cache_home, write_whole

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (rocal_py[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CHECKSUM_BYTES = 16


class KernelCache(NullCache):  # type: ignore[misc]
    """The compiled forms of one function. `modules` hold the code that it runs."""

    def __init__(self, function: Callable[..., Any], *modules: str) -> None:
        self._function = function
        self._modules = modules

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Gives Numba the compiled function, or None to make it compile."""
        context.refresh()
        try:
            stored = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != xxhash.xxh3_128_digest(payload):
            return None
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:  # addresses that hold only in this process
            return
        path, payload = self._path(signature, compiled.codegen), serialize.dumps(compiled._reduce())
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_whole(path, xxhash.xxh3_128_digest(payload) + payload)

    def _path(self, signature: Any, codegen: Any) -> Path:
        function = self._function
        place = function.__module__, function.__qualname__, function.__code__.co_firstlineno
        compiler = numba.__version__, sys.version_info[:2], numba.config.BOUNDSCHECK, codegen.magic_tuple()
        closure = serialize.dumps([cell.cell_contents for cell in function.__closure__ or ()])
        key = xxhash.xxh3_128_hexdigest(repr((place, signature, compiler)).encode() + closure)
        return cache_home() / "kernels" / _digest(*self._modules) / f"{function.__name__}-{key}.nbc"


@functools.cache
def _digest(*modules: str) -> str:
    sources: dict[str, str] = {}
    pending = [*modules]
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name], imported = _read(name)
            pending += imported
    return hashlib.sha256("".join(sources[name] for name in sorted(sources)).encode()).hexdigest()[:16]


@functools.cache
def _read(module: str) -> tuple[str, list[str]]:
    """The source of one of our modules and what it imports; nothing for a name that is no module."""
    path = _ROOT.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    source = file.read_text(encoding="utf-8") if file.is_file() else ""
    imported = []
    for package, names in _IMPORT.findall(source):
        imported += [package, *(f"{package}.{name}" for name in re.findall(r"\b[a-z]\w*", names))]
    return source, imported
