"""Built-ins for lanes that are chosen only when the kernel runs. They need AVX-512."""

from llvmlite import ir

from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.value import Value, builder, call_function


@llvm_builtin
def permute(low: Value, high: Value, indices: Value) -> Value:
    """Returns 16 of the 32 float32 in `low` and then `high`, picked by the low five bits of each index."""
    name = "llvm.x86.avx512.vpermi2var.ps.512"
    return low.like(call_function(name, low.ir.type, low.ir, indices.ir, high.ir))


@llvm_builtin
def vstore_where(mask: Value, vector: Value, target: Memory, index: Value) -> None:
    """Writes 16 float32 as `vstore` does, but only the lanes in which `mask` is true."""
    address = builder().gep(target.ir, [index.ir])
    call_function(
        "llvm.masked.store.v16f32.p0", ir.VoidType(), vector.ir, address, ir.IntType(32)(1), mask.ir
    )
