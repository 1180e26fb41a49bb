"""How the CPU runs a primitive: its kernels, and the memory and tile height that they need."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.load_store import loader, storer
from rocal_py.plan.format import Format
from rocal_py.plan.primitive import Operand

StepFields = Mapping[str, Any]
"""Fields of a step by name, each one number or one for each sample."""


@dataclass(frozen=True)
class CpuImplementation:
    """The CPU's side of a `Primitive`. It fills in the fields of a step that only the CPU reads."""

    kernel: CpuKernel | None = None
    """Computes each tile. Without one, the step's pixels are those of its input."""
    setup: CpuKernel | None = None
    """Runs before the first tile, and leaves what the kernel needs in the scratch memory."""
    setup_per_tile: bool = False
    """Whether the setup runs before every tile."""
    reads_packed: bool = False
    """Whether the kernel reads packed pixels itself, with no loader."""
    calls_loader: bool = False
    """Whether a kernel that `reads_packed` calls the input's loader all the same."""
    pads: bool = False
    """Whether the step only shifts and pads pixels, so that copying bytes can replace the kernel."""
    sized: Callable[[Operand, StepFields], StepFields] | None = None
    """Returns `scratch`, and any other field that depends on sizes, from a step's input and its fields."""

    def fixed_fields(self, format: Format) -> StepFields:
        """Returns the fields that all steps with this output format share."""
        fields = {
            "loader": loader(format.dtype, format.channels).number,
            "storer": storer(format.dtype, format.channels).number,
            "setup": self.setup.number if self.setup else 0,
            "setup_per_tile": self.setup_per_tile,
            "reads_packed": self.reads_packed,
            "calls_loader": self.calls_loader,
            "pads": self.pads,
            "rows": 1,
        }
        if kernel := self.kernel:
            fields |= {
                "kernel": kernel.number,
                "rows": kernel.rows,
                "clamps_itself": kernel.clamps_itself,
                "confined": kernel.confined,
                "shortcut": kernel.shortcut.number if kernel.shortcut and format.dtype == "uint8" else 0,
            }
        return fields

    def sized_fields(self, input: Operand, step: StepFields) -> StepFields:
        """Returns the fields that depend on sizes."""
        return self.sized(input, step) if self.sized else {}
