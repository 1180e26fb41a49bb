"""The plan: a table that ops add steps to, for all samples of a chunk at once."""

import copy
import functools
import os
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rocal_py.plan import planner
from rocal_py.plan.format import ELEMENTS, Format
from rocal_py.plan.primitive import Operand, Primitive
from rocal_py.plan.step import DISCARDED, NONE, REDUCE, STEP
from rocal_py.plan.validation import check_table

PerSample = Any
"""One number for the whole batch, or an array with one for each sample."""

Steps = NDArray[np.int32]
"""The number of a row of the plan table for each sample."""

Use = tuple[Primitive, str, int]
"""A primitive, with the dtype and the channels of an image that it gives."""

_ALWAYS_VALIDATE = bool(os.environ.get("ROCAL_PY_VALIDATE"))
_FIRST_STEPS = 8  # room for each sample, before the table grows


class RunOrder(NamedTuple):
    """The order in which a scheduled table runs. Group g runs `order[starts[g]:starts[g + 1]]`."""

    order: Steps
    """The steps that decode an image or end a pass, and the aliases."""
    starts: NDArray[np.int32]
    arena_bytes: int
    """The memory that one group needs for the images between its passes."""


class Plan:
    """The steps that compute a chunk's images. A step that no output needs costs nothing to run.

    Args:
        groups: For each sample, the group that it runs in. A step may read only steps of its own group.
        memory: The `memory` of a finished plan, to use again: a large table is slow to fault in.
    """

    def __init__(self, groups: NDArray[np.int32], memory: NDArray[np.uint8] | None = None) -> None:
        self.groups = groups
        self.count = 0
        """The steps so far."""
        self.uses: set[Use] = set()
        """What has been added, whether or not a sample ends up taking it."""
        self.fuse = True
        """False stores every step's result, which must change no byte."""
        rows = _FIRST_STEPS * len(groups)
        if memory is None or len(memory) < rows:
            memory = np.empty((rows, STEP.itemsize), np.uint8)
        self._hold(memory)
        self._params: list[NDArray[np.float32]] = [np.zeros(1, np.float32)]
        self._param_count = 1

    @property
    def table(self) -> NDArray[np.void]:
        """The steps so far, as an array of `STEP`."""
        return self._rows[: self.count]

    def params(self) -> NDArray[np.float32]:
        """Returns the params of all steps, end to end."""
        return np.concatenate(self._params)

    def copy(self) -> Self:
        """Returns a copy. `schedule` changes the table, so a plan that is still growing runs as a copy."""
        twin = copy.copy(self)
        twin._hold(self.memory.copy())
        twin._params = [*self._params]
        twin.uses = {*self.uses}
        return twin

    def add(
        self,
        primitive: Primitive,
        format: Format,
        input: Operand | None = None,
        *,
        exact: bool = False,
        params: NDArray[Any] | None = None,
        **fields: PerSample,
    ) -> Steps:
        """Adds one step for every sample.

        Args:
            primitive: What the steps run.
            format: The format of their results.
            input: What they read. Only a source has none.
            exact: Whether the results fit the format already, and so need no rounding or clamping.
            params: The primitive's numbers: one row for all samples, or a row for each.
            **fields: Further fields of `STEP`, such as the size and the map to the input.

        Returns:
            The new steps.
        """
        start = self.count
        self.count = end = start + len(self.groups)
        if end > len(self.memory):
            self._hold(np.concatenate([self.memory, np.empty_like(self.memory)]))
        self.memory[start:end] = _template(primitive, format, exact)
        self.uses.add((primitive, format.dtype, format.channels))
        rows = self._rows[start:end]
        rows["group"] = self.groups
        if params is not None:
            rows["params"] = self._keep(params)
        if len(pad := fields.get("pad", ())) > 4:
            fields |= {"pad": pad[:4], "more_pad": self._keep(np.array(pad[4:]))}
        if input is not None:
            rows["input"] = input.steps
            fields |= primitive.cpu.sized_fields(input, {**fields, "params": params})
        for name, value in fields.items():
            rows[name] = value
        return np.arange(start, end, dtype=np.int32)

    def discard(self, outputs: Steps) -> None:
        """Cancels output steps, and with them whatever only they need."""
        self.table["kind"][outputs] = DISCARDED

    def chain(self, input: Steps, first: int, order: NDArray[np.intp]) -> Steps:
        """Links the steps from `first` on into a chain, in an order of each sample's own.

        Each step is pointwise, or a reduction that the step after it takes as its `other`.

        Args:
            input: What the first step of each chain reads.
            first: The plan's `count` before the steps were added.
            order: Column i lists sample i's steps, counted in the order that they were added.

        Returns:
            The last step of each chain.
        """
        samples = len(self.groups)
        rows = self.table[first:].reshape(-1, samples)
        added = self.memory[first : self.count]
        added[:] = added.take((order * samples + np.arange(samples)).ravel(), axis=0)
        steps = np.arange(first, self.count, dtype=np.int32).reshape(-1, samples)
        previous = np.vstack([input, steps[:-1]])
        follows_reduction = rows["kind"][:-1] == REDUCE
        rows["input"][1:] = np.where(follows_reduction, previous[:-1], previous[1:])
        rows["other"][1:] = np.where(follows_reduction, previous[1:], NONE)
        last: Steps = steps[-1]
        return last

    def schedule(self, *, packs_inputs: bool) -> RunOrder:
        """Runs the planner on the table, in place. Call it once, after the last `add`.

        Args:
            packs_inputs: Whether a step that `reads_packed` gets its input packed. A back end that reads
                through any strides has no use for that.
        """
        order = np.empty(self.count, np.int32)
        starts = np.zeros(int(self.groups[-1]) + 3, np.int32)
        arena_bytes = planner.schedule(
            self.table.ctypes.data, self.count, self.fuse, packs_inputs, order, starts
        )
        if _ALWAYS_VALIDATE:
            self.validate()
        return RunOrder(order[: starts[-2]], starts[:-1], arena_bytes)

    def validate(self) -> None:
        """Checks a scheduled plan. With `ROCAL_PY_VALIDATE=1`, as in the tests, `schedule` calls it.

        Raises:
            AssertionError: An op or the planner has a bug. The message names the step and the rule.
        """
        check_table(self.table, self._param_count)

    def _hold(self, memory: NDArray[np.uint8]) -> None:
        self.memory = memory
        """The table's bytes, a row for each step. Copying those is far faster than copying fields."""
        self._rows = np.ndarray(len(memory), STEP, memory)

    def _keep(self, params: NDArray[Any]) -> PerSample:
        """Appends params, and returns where each sample's start."""
        first = self._param_count
        self._params.append(params.astype(np.float32).ravel())
        self._param_count += params.size
        if params.ndim == 1:
            return first
        return np.arange(first, self._param_count, params.shape[1])


def stack(*columns: PerSample) -> NDArray[np.float32]:
    """Returns params for `Plan.add`: one row if every column is one number, else a row for each sample."""
    samples = max((column.shape for column in columns if isinstance(column, np.ndarray)), default=())
    rows = np.empty((*samples, len(columns)), np.float32)
    for index, column in enumerate(columns):
        rows[..., index] = column
    return rows


@functools.lru_cache(maxsize=4096)
def _template(primitive: Primitive, format: Format, exact: bool) -> NDArray[np.uint8]:
    """Returns the bytes of a step with the fields that do not depend on the sample."""
    fields = {
        "primitive": primitive.number,
        "kind": primitive.kind,
        "computes_whole": primitive.computes_whole,
        "scale_free": primitive.scale_free,
        "xx": 1,
        "yy": 1,
        "input": NONE,
        "other": NONE,
        "channels": format.channels,
        "element": ELEMENTS.index(format.dtype) if format.dtype in ELEMENTS else -1,
        "itemsize": np.dtype(format.dtype).itemsize,
        "rounds": format.integer and not exact,
        **primitive.cpu.fixed_fields(format),
    }
    if not exact and format.max_value is not None:
        fields["highest"] = format.max_value
    elif not exact and format.integer:
        limits = np.iinfo(format.dtype)
        fields |= {"lowest": limits.min, "highest": limits.max}
    row = np.zeros(1, STEP)
    for name, value in fields.items():
        row[name] = value
    return row.view(np.uint8)
