"""The GPU's kernels, written in Triton, and the code that joins them into launches.

`linking` turns a plan into the rows that kernels read, and `programs` generates and launches a kernel for
each kind of pass. `gathers`, `stencils`, `jpeg_artifacts`, `pointwise` and `reductions` hold the primitives'
code. `codegen` and `if_conversion` translate formulas to Triton.

Importing this package does not import Triton. A module of kernels is imported when it is first named, as in
`gpu.pointwise.linear`, so a primitive can name its GPU kernel on a machine that has no Triton.
"""

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rocal_py.kernels.gpu import gathers, jpeg_artifacts, pointwise, reductions, stencils

    __all__ = ["gathers", "jpeg_artifacts", "pointwise", "reductions", "stencils"]
else:

    def __getattr__(name: str) -> ModuleType:
        if name not in ("gathers", "jpeg_artifacts", "pointwise", "reductions", "stencils"):
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return importlib.import_module(f"{__name__}.{name}")
