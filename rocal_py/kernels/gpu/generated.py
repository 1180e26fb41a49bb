"""Imports generated Triton code. Triton compiles only functions that have a file, so the source gets one."""

import hashlib
import importlib.util
import sys
from typing import Any

from rocal_py.kernels.gpu.codegen import IMPORTS, Formula
from rocal_py.system.cache_dir import cache_home, writable, write_atomically


def import_source(text: str) -> Any:
    """Returns a module with this source. If it is not loaded yet, it is written to the cache folder first."""
    name = f"rocal_py_{hashlib.sha256(text.encode()).hexdigest()[:24]}"
    if name not in sys.modules:
        path = writable(cache_home() / "triton") / f"{name}.py"
        write_atomically(path, text.encode())
        spec: Any = importlib.util.spec_from_file_location(name, path)
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        sys.modules[name] = module
    return sys.modules[name]


def triton_function(formula: Formula) -> Any:
    """Returns a formula as a function that hand-written Triton kernels can call."""
    return import_source(f"{IMPORTS}\n{formula.source('formula')}").formula
