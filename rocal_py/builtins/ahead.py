"""Has other processes compile kernels on a machine's first run, since Numba compiles on one core."""

import importlib
import pickle
from typing import Any

import numba
from numba.core.registry import cpu_target

from rocal_py.system.child_process import CAN_START, run_aside


def compile_ahead(kernel: Any, *arguments: Any) -> None:
    """Starts a process that compiles a top-level `kernel` for arguments like these, unless it is cached.

    The kernel's first call then waits for that process, and compiles only if it has failed.
    """
    cache, signature = kernel._cache, tuple(map(numba.typeof, arguments))
    is_new = not (kernel.signatures or cache.helper)
    if is_new and CAN_START and cache.would_save(signature, cpu_target.target_context.codegen()):
        cache.helper = run_aside(_compile, pickle.dumps((kernel.__module__, kernel.__name__, signature)))


def _compile(job: bytes) -> None:
    module, name, signature = pickle.loads(job)
    getattr(importlib.import_module(module), name).compile(signature)
