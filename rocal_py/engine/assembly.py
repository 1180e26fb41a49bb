"""A batch while threads fill it. Each chunk writes straight into its own rows."""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.engine.buffers import Allocate
from rocal_py.kernels.step import OUTPUT
from rocal_py.ops.chunk import Table
from rocal_py.ops.image import Image
from rocal_py.types import Layout

Positions = NDArray[np.intp]


class Assembly:
    def __init__(self, count: int, allocate: Allocate) -> None:
        self._count, self._allocate = count, allocate
        self._slots: dict[object, Any] = {}
        self._lock = threading.Lock()

    def place(self, slot: object, value: Image | Table, positions: Positions) -> None:
        """Copies a table. For an image, it adds the step that will write it."""
        if isinstance(value, Image):
            self._place_image(slot, value, positions)
        elif isinstance(rows := value.rows, list):
            self._place_list(slot, rows, positions)
        else:
            self._slot(slot, lambda: np.empty((self._count, *rows.shape[1:]), rows.dtype))[positions] = rows

    def take(self, slot: object, kept: Positions | None) -> Any:
        rows = self._slots.pop(slot)
        if kept is None:
            return rows
        return [rows[position] for position in kept] if isinstance(rows, list) else rows[kept]

    def _place_image(self, slot: object, image: Image, positions: Positions) -> None:
        format, height, width = image.format, image.height, image.width
        if image.uniform:
            shape = self._count, *format.shape(int(height), int(width))
            batch = self._slot(slot, lambda: self._allocate(shape, format.dtype))
            if not isinstance(batch, np.ndarray) or batch.shape != shape:
                raise AssertionError(f"an op gave chunks of one batch different sizes in output {slot}")
            addresses = batch.ctypes.data + positions * batch.strides[0]
        else:
            sizes = zip(*(side.tolist() for side in np.broadcast_arrays(height, width)), strict=True)
            samples = [np.empty(format.shape(int(h), int(w)), format.dtype) for h, w in sizes]
            self._place_list(slot, samples, positions)
            addresses = np.array([sample.ctypes.data for sample in samples])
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
        )

    def _place_list(self, slot: object, samples: list[Any], positions: Positions) -> None:
        listed = self._slot(slot, lambda: [None] * self._count)
        for position, sample in zip(positions.tolist(), samples, strict=True):
            listed[position] = sample

    def _slot(self, slot: object, make: Callable[[], Any]) -> Any:
        with self._lock:
            if slot not in self._slots:
                self._slots[slot] = make()
            return self._slots[slot]
