"""Writing the plan table, for all samples of a chunk at once."""

import copy
import functools
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from rocal_py.kernels.cpu.copying import copy_rows
from rocal_py.kernels.cpu.transfer import loader, storer
from rocal_py.kernels.format import Format
from rocal_py.kernels.primitive import Primitive
from rocal_py.kernels.step import NONE, OUTPUT, STEP

PerSample = Any
"""One number for the whole batch, or an array with one for each sample."""

Steps = NDArray[np.int32]
"""A row of the table for each sample."""


class Plan:
    """Grows by one step for every sample at a time. Steps that end up unused cost nothing to run."""

    def __init__(self, groups: NDArray[np.int32]) -> None:
        self.groups = groups
        """For each sample, the group that it runs in. A step may read only steps of its own group."""
        self.count = 0
        self._hold(np.empty((8 * len(groups), STEP.itemsize), np.uint8))
        self._coefficients: list[NDArray[np.float32]] = [np.zeros(1, np.float32)]
        self._coefficient_count = 1

    @property
    def table(self) -> NDArray[np.void]:
        return self._rows[: self.count]

    def coefficients(self) -> NDArray[np.float32]:
        return np.concatenate(self._coefficients)

    def copy(self) -> Self:
        """The planner changes a table in place, so a plan that is still growing runs as a copy."""
        twin = copy.copy(self)
        twin._hold(self._bytes.copy())
        twin._coefficients = [*self._coefficients]
        return twin

    def add(
        self,
        kind: int,
        format: Format,
        *,
        kernel: Primitive | None = None,
        setup: Primitive | None = None,
        exact: bool = False,
        coefficients: NDArray[Any] | None = None,
        **fields: PerSample,
    ) -> Steps:
        """Unless its results are `exact`, they are rounded and clamped as the format needs.

        `coefficients` is one row for all samples, or a row for each. `fields` are those of `STEP`.
        """
        start, end = self.count, self.count + len(self.groups)
        if end > len(self._bytes):
            self._hold(np.concatenate([self._bytes, np.empty_like(self._bytes)]))
        self.count = end
        self._bytes[start:end] = _template(kind, format, kernel, setup, exact)
        rows = self._rows[start:end]
        rows["group"] = self.groups
        if coefficients is not None:
            rows["coefficients"] = self._keep(coefficients)
        for name, value in fields.items():
            rows[name] = value
        return np.arange(start, end, dtype=np.int32)

    def _hold(self, memory: NDArray[np.uint8]) -> None:
        """Whole rows are copied as bytes, which is far faster than field by field."""
        self._bytes, self._rows = memory, np.ndarray(len(memory), STEP, memory)

    def _keep(self, coefficients: NDArray[Any]) -> PerSample:
        first = self._coefficient_count
        self._coefficients.append(coefficients.astype(np.float32).ravel())
        self._coefficient_count += coefficients.size
        if coefficients.ndim == 1:
            return first
        return np.arange(first, self._coefficient_count, coefficients.shape[1])


def stack(*columns: PerSample) -> NDArray[np.float32]:
    """Coefficients for `Plan.add`: one row if every column is one number, else a row for each sample."""
    samples = max((column.shape for column in columns if isinstance(column, np.ndarray)), default=())
    rows = np.empty((*samples, len(columns)), np.float32)
    for index, column in enumerate(columns):
        rows[..., index] = column
    return rows


@functools.lru_cache(maxsize=4096)
def _template(
    kind: int, format: Format, kernel: Primitive | None, setup: Primitive | None, exact: bool
) -> NDArray[np.uint8]:
    row = np.zeros(1, STEP)
    row["kind"], row["xx"], row["yy"], row["input"], row["other"] = kind, 1, 1, NONE, NONE
    row["channels"], row["itemsize"] = format.channels, np.dtype(format.dtype).itemsize
    row["loader"] = loader(format.dtype, format.channels).number
    row["storer"] = storer(format.dtype, format.channels).number
    row["kernel"], row["rows"] = (kernel.number, kernel.rows) if kernel else (0, 1)
    if kernel:
        row["settles"], row["confined"] = kernel.settles, kernel.confined
        row["shortcut"] = kernel.shortcut.number if kernel.shortcut and format.dtype == "uint8" else 0
    row["copier"] = copy_rows.number if kind == OUTPUT else 0
    row["setup"] = setup.number if setup else 0
    if not exact:
        row["rounds"] = format.integer
        if format.peak is not None:
            row["highest"] = format.peak
        elif format.integer:
            row["lowest"], row["highest"] = np.iinfo(format.dtype).min, np.iinfo(format.dtype).max
    return row.view(np.uint8)
