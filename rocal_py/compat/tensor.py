"""rocAL's `Tensor`: one output of a batch, whose samples are padded to one size."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.compat.buffers import Address, padded_to, write
from rocal_py.engine.batch import on_host
from rocal_py.lowering.audio import AudioFormat
from rocal_py.plan.format import Format
from rocal_py.types import Memory


def padded(rows: Any) -> Any:
    """Returns samples of different sizes as rocAL keeps them: in one array of zeros, each at the top left."""
    if not isinstance(rows, list):
        return rows
    first = rows[0]
    shape = _padded_shape(rows)
    batch = np.zeros(shape, first.dtype) if isinstance(first, np.ndarray) else first.new_zeros(shape)
    for target, row in zip(batch, rows, strict=True):
        target[tuple(map(slice, row.shape))] = row
    return batch


def _padded_shape(rows: Any) -> list[int]:
    if not isinstance(rows, list):
        return list(rows.shape)
    return [len(rows), *np.max([row.shape for row in rows], axis=0).tolist()]


class OutputBuffer:
    """What is known of the memory that a program copies one output of every batch to."""

    shape: list[int] | None = None
    """The `dimensions()` that the program was told last, from which it has made the buffer."""
    is_address = False
    """Whether the program gives a bare address, and so cannot tell a short batch from a whole one."""


class Tensor:
    """One output of a batch, with the methods of rocAL's tensors. On a GPU, only DLPack avoids a copy."""

    def __init__(self, rows: Any, format: Format | AudioFormat | None, buffer: OutputBuffer) -> None:
        self._rows = rows
        self._format = format if isinstance(format, Format) else None
        self._other_layout = format.layout.upper() if isinstance(format, AudioFormat) else "NONE"
        self._buffer = buffer

    def at(self, index: int) -> Any:
        """Returns the sample at an index, as a NumPy array."""
        return on_host(self._rows[index])

    def batch_size(self) -> int:
        """Returns the number of samples."""
        return len(self._rows)

    def dimensions(self) -> list[int]:
        """Returns the shape of the batch, with all samples padded to the largest."""
        self._buffer.shape = _padded_shape(self._rows)
        return _padded_shape(self._rows)

    def layout(self) -> str:
        """Returns a name such as "NHWC", "NFCHW" or "NFT", or "NONE" for a table of numbers."""
        return f"N{self._format.axes}" if self._format else self._other_layout

    def dtype(self) -> str:
        """Returns the name of the element type, such as "uint8"."""
        return str(self._rows[0].dtype).removeprefix("torch.")

    def max_shape(self) -> list[int]:
        """Returns the largest width and height of an image, or else the padded shape of one sample."""
        shape = _padded_shape(self._rows)[1:]
        return [shape[self.layout().index(axis) - 1] for axis in "WH"] if self._format else shape

    def copy_data(self, target: Any, memory: Memory = Memory.HOST) -> None:
        """Copies the batch into a buffer, and pads it with zeros to the buffer's shape.

        For clips, the buffer's first axis may count all their frames. The last clip then fills a short batch.

        Args:
            target: An array, a tensor or an address. The buffer at an address must have this output's
                `dimensions()`, as they were when last asked for.
            memory: Where an address points.

        Raises:
            GraphError: The batch does not fit.
        """
        values = on_host(padded(self._rows))
        if self._format and self._format.frames and getattr(target, "ndim", 0) == values.ndim - 1:
            count = max(len(target) // values.shape[1], len(values))
            values = values.take(np.arange(count), axis=0, mode="clip").reshape(-1, *values.shape[2:])
        if isinstance(target, Address):
            self._buffer.is_address = True
            values = padded_to(values, self._buffer.shape or self.dimensions())
        write(values, target, memory)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(on_host(padded(self._rows)), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return padded(self._rows).__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return self._rows[0].__dlpack_device__()
