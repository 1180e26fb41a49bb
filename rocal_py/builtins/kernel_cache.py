"""Caches compiled kernels on disk. A damaged, full or read-only folder only costs compiling again.

Numba's own cache runs whatever machine code it finds, fails where it cannot write, and notices edits to a
function's own file alone. This cache has one checksummed file for each kernel, in a folder that is named
after a digest of the sources of the kernel's module and of every rocal_py module that it imports. Only
unindented `from rocal_py... import` statements are followed.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import xxhash
from numba.core import serialize
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult

from rocal_py.system.cache_dir import cache_home, write_atomically

_ROOT = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (rocal_py[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_CHECKSUM_BYTES = 16


class KernelCache(NullCache):  # type: ignore[misc]
    """The disk cache of one function, with a file for each signature that it is compiled for.

    `modules` names the modules whose code the function runs. An edit to them or their imports invalidates it.
    """

    def __init__(self, function: Callable[..., Any], *modules: str) -> None:
        self._function = function
        self._modules = modules
        self.helper: threading.Thread | None = None
        """Ends once another process has compiled the function into this cache."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        """Returns the cached compile result, or None to make Numba compile the function."""
        context.refresh()
        if self.helper:
            self.helper.join()
        try:
            stored = self._path(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum = stored[:_CHECKSUM_BYTES]
        payload = stored[_CHECKSUM_BYTES:]
        if checksum != xxhash.xxh3_128_digest(payload):
            return None
        return CompileResult._rebuild(context, *pickle.loads(payload))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        """Stores a compile result, unless it is valid only in this process or the write fails."""
        if compiled.library.has_dynamic_globals:  # addresses that hold only in this process
            return
        path = self._path(signature, compiled.codegen)
        payload = serialize.dumps(compiled._reduce())
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, xxhash.xxh3_128_digest(payload) + payload)

    def would_save(self, signature: Any, codegen: Any) -> bool:
        """Whether the cache lacks a signature, and can be written."""
        path = self._path(signature, codegen)
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
        return os.access(path.parent, os.W_OK) and not path.exists()

    def _path(self, signature: Any, codegen: Any) -> Path:
        """Returns the cache file, named by a hash of the function, closure, signature, compiler and CPU."""
        function = self._function
        definition = function.__module__, function.__qualname__, function.__code__.co_firstlineno
        compiler = numba.__version__, sys.version_info[:2], numba.config.BOUNDSCHECK, codegen.magic_tuple()
        closure = serialize.dumps([cell.cell_contents for cell in function.__closure__ or ()])
        key = xxhash.xxh3_128_hexdigest(repr((definition, signature, compiler)).encode() + closure)
        return cache_home() / "kernels" / _source_digest(*self._modules) / f"{function.__name__}-{key}.nbc"


@functools.cache
def _source_digest(*modules: str) -> str:
    """Returns a hash of the sources of these modules and of all that they import, at any depth."""
    sources: dict[str, str] = {}
    pending = [*modules]
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name], imported = _source_and_imports(name)
            pending += imported
    return hashlib.sha256("".join(sources[name] for name in sorted(sources)).encode()).hexdigest()[:16]


@functools.cache
def _source_and_imports(module: str) -> tuple[str, list[str]]:
    """Returns the source of one of our modules and the names that it imports; both empty for no module."""
    path = _ROOT.joinpath(*module.split("."))
    file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
    source = file.read_text(encoding="utf-8") if file.is_file() else ""
    imported = []
    for package, names in _IMPORT.findall(source):
        imported += [package, *(f"{package}.{name}" for name in re.findall(r"\b[a-z]\w*", names))]
    return source, imported
