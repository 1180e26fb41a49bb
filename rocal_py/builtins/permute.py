"""Picking lanes by indices that are known only when the kernel runs."""

import functools

from numba.core.registry import cpu_target

from rocal_py.builtins.declare import llvm_builtin
from rocal_py.builtins.value import Value, call_function


@functools.cache
def cpu_has_avx512() -> bool:
    """Whether `permute` may be used."""
    return "+avx512f" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


@llvm_builtin
def permute(low: Value, high: Value, indices: Value) -> Value:
    """16 of the 32 floats in two vectors, by the indices' lowest five bits."""
    name = "llvm.x86.avx512.vpermi2var.ps.512"
    return low.like(call_function(name, low.ir.type, low.ir, indices.ir, high.ir))
