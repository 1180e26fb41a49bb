"""A built-in that picks lanes by indices that are known only when the kernel runs. It needs AVX-512."""

from rocal_py.builtins.declare import llvm_builtin
from rocal_py.builtins.value import Value, call_function


@llvm_builtin
def permute(low: Value, high: Value, indices: Value) -> Value:
    """Returns 16 of the 32 float32 in `low` and then `high`, picked by the low five bits of each index."""
    name = "llvm.x86.avx512.vpermi2var.ps.512"
    return low.like(call_function(name, low.ir.type, low.ir, indices.ir, high.ir))
