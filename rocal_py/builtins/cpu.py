"""What the CPU that Numba compiles for can do. `NUMBA_CPU_NAME` and `NUMBA_CPU_FEATURES` can choose another.

Built-ins ask before they emit an instruction that only some CPUs have, and else emit portable code.
"""

import functools

from numba.core.registry import cpu_target


@functools.cache
def cpu_has(feature: str) -> bool:
    """Whether the CPU has a feature, by LLVM's name for it, such as "avx2"."""
    return f"+{feature}" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def vector_bytes() -> int:
    """Returns the size of the vectors to compute with: a register, or two where registers have 16 bytes."""
    return 64 if cpu_has("avx512f") else 32
