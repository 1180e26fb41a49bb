"""A batch while threads fill it. Each chunk writes straight into its own rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.engine.batch import map_arrays
from rocal_py.engine.buffers import Allocate
from rocal_py.forking import Lock
from rocal_py.graph.settings import Settings
from rocal_py.kernels.step import OUTPUT
from rocal_py.ops.chunk import Table
from rocal_py.ops.image import Image
from rocal_py.ops.lowering.color import cast
from rocal_py.types import Layout

Positions = NDArray[np.intp]
ShapeOf = Callable[[int, int], tuple[int, ...]]

_UNCACHED_VALUES = 2**22
"""Several batches of this many numbers are in flight, and together they outgrow a core's share of cache."""


class Assembly:
    def __init__(self, count: int, allocate: Allocate, settings: Settings) -> None:
        self._count, self._allocate, self._settings = count, allocate, settings
        self._interleaved: set[object] = set()
        self._slots: dict[object, Any] = {}
        self._lock = Lock()

    def place(self, slot: object, value: Image | Table, positions: Positions) -> None:
        """Copies a table. For an image, it adds the step that will write it."""
        if isinstance(value, Image):
            floats = value.format.dtype == "float32"
            self._place_image(slot, cast(value, self._settings.output_dtype) if floats else value, positions)
        elif isinstance(rows := value.rows, Image):
            self._place_image(slot, rows, positions, flat=True)
        elif isinstance(rows, list):
            self._place_list(slot, rows, positions)
        else:
            self._slot(slot, lambda: np.empty((self._count, *rows.shape[1:]), rows.dtype))[positions] = rows

    def take(self, slot: object, kept: Positions | None) -> Any:
        rows = self._slots.pop(slot)
        if kept is not None:
            rows = [rows[position] for position in kept] if isinstance(rows, list) else rows[kept]
        if slot in self._interleaved:
            return map_arrays(lambda pixels: pixels.swapaxes(-1, -3).swapaxes(-1, -2), rows)
        return rows

    def _place_image(self, slot: object, image: Image, positions: Positions, flat: bool = False) -> None:
        """A `flat` image has no axis for its one channel."""
        format, height, width = image.format, image.height, image.width
        if self._settings.channels_last and format.layout is Layout.NCHW and not flat:
            format = replace(format, layout=Layout.NHWC)
            self._interleaved.add(slot)
        shape_of = (lambda *size: size) if flat else format.shape
        addresses = self._addresses(slot, image, shape_of, positions)
        planar = format.layout is Layout.NCHW
        stride_c, stride_x = (height * width, 1) if planar else (1, format.channels)
        image.then(
            OUTPUT,
            None,
            exact=True,
            address=addresses,
            stride_c=stride_c,
            stride_x=stride_x,
            stride_y=stride_x * width,
            streams=self._count * height * width * format.channels >= _UNCACHED_VALUES,
        )

    def _addresses(self, slot: object, image: Image, shape_of: ShapeOf, positions: Positions) -> Any:
        """Where each sample's pixels go."""
        format, height, width = image.format, image.height, image.width
        if image.uniform:
            shape = self._count, *shape_of(int(height), int(width))
            batch = self._slot(slot, lambda: self._allocate(shape, format.dtype))
            if not isinstance(batch, np.ndarray) or batch.shape != shape:
                raise AssertionError(f"an op gave chunks of one batch different sizes in output {slot}")
            return batch.ctypes.data + positions * batch.strides[0]
        sizes = zip(*(side.tolist() for side in np.broadcast_arrays(height, width)), strict=True)
        samples = [np.empty(shape_of(int(h), int(w)), format.dtype) for h, w in sizes]
        self._place_list(slot, samples, positions)
        return np.array([sample.ctypes.data for sample in samples])

    def _place_list(self, slot: object, samples: list[Any], positions: Positions) -> None:
        listed = self._slot(slot, lambda: [None] * self._count)
        for position, sample in zip(positions.tolist(), samples, strict=True):
            listed[position] = sample

    def _slot(self, slot: object, make: Callable[[], Any]) -> Any:
        with self._lock:
            if slot not in self._slots:
                self._slots[slot] = make()
            return self._slots[slot]
