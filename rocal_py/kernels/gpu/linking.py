"""Rewrites a scheduled plan's steps as the rows that the GPU reads, and groups its passes into launches.

This happens before any GPU memory is allocated. So an address is a buffer's number, shifted left by
`BUFFER_SHIFT`, plus an offset, until `relocate` is called.
"""

from typing import Any

import numpy as np
from numba import types

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.memory import address_of, pointer
from rocal_py.builtins.tensor import Record
from rocal_py.kernels.gpu.kernel import BYTE_PLANES, PLANES, TAPS
from rocal_py.plan.step import (
    ALIAS,
    DEAD,
    FUSED,
    GATHER,
    NONE,
    REDUCE,
    SOURCE,
    STEP,
    STORED,
    VIEW,
    alias,
    first_step,
    pack,
)

HOST, BLOCK, ARENA = range(3)
"""The numbers of the first buffers.

The block is what is uploaded for a batch: the rows, then the params, then the pixels that were on the host.
The arena holds the images between passes, and the steps' scratch memory.
"""
BUFFER_SHIFT = 48  # the host's own addresses are all below this bit

_ADDRESSES = ("address", "input", "other", "next", "params", "measured", "scratch")
_INTEGERS = "stride_c stride_x stride_y element channels width height left top columns rows"

ROW = np.dtype(
    [
        *((name, np.int64) for name in _ADDRESSES),  # `measured`: the data of `other`, or else `params`
        *((name, np.float64) for name in ("xx", "x0", "yy", "y0")),
        *((name, np.int32) for name in _INTEGERS.split()),  # a window of columns × rows is at `address`
        *((name, np.int32) for name in ("pointwise_case", "flips_x", "flips_y", "last", "rounds")),
        *((name, np.float32) for name in ("lowest", "highest")),
        ("pad", np.float32, 4),
    ],
    align=True,
)
"""A step as the GPU reads it. Most fields mean what they do in `STEP`.

`input`, `other` and `next` are the addresses of other rows. `pointwise_case` is the step's case in the
kernel's switch over the pointwise primitives, or 0 for none. `last` says whether the step ends its pass.
"""

LAUNCH = np.dtype(
    [(name, np.int64) for name in ("level", "primitive", "element", "channels", "first", "count", "pixels")]
)
"""A group of `count` passes that run in one launch. Their first steps are the rows from `first` on.

They all start with the same `primitive`, or with a plain load if that is `NONE`, on inputs of the same
`element` and `channels`. They read only sources and what launches of a lower `level` wrote. `pixels` is the
total area of their first steps' windows.
"""

_ROW_BYTES = ROW.itemsize
_ADDRESS_COUNT = len(_ADDRESSES)
_memcpy = types.ExternalFunction("memcpy", types.int64(types.int64, types.int64, types.int64))


@kernel
def block_sizes(table: int, count: int) -> tuple[int, int, int]:
    """Returns the sizes that are needed to allocate a plan's block.

    Args:
        table: The address of the plan's steps.
        count: The number of steps.

    Returns:
        The number of live steps, the bytes in all sources' windows, and the part of those bytes on the host.
    """
    steps = pointer(table, STEP)
    live = sources = on_host = 0
    for number in range(count):
        step = steps[number]
        live += step.place != DEAD
        if step.place != DEAD and step.kind == SOURCE:
            sources += _window_bytes(step)
            on_host += _window_bytes(step) * (step.address >> BUFFER_SHIFT == HOST)
    return live, sources, on_host


@kernel
def link(table: int, count: int, codes: Any, rows: Any, params: int, pixels: int) -> tuple[Any, int]:
    """Writes a row for each live step, and copies the sources that are on the host into the block.

    Args:
        table: The address of the plan's steps. Their addresses and strides are updated.
        count: The number of steps.
        codes: For each primitive, its case in the kernel's switch if it is pointwise, or else the kind of
            scratch memory that it needs.
        rows: The `ROW`s to fill, which are the start of the block.
        params: The offset of the params in the block.
        pixels: The offset in the block to copy the host's pixels to.

    Returns:
        The `LAUNCH`es, in no particular order, and the arena's size in bytes.
    """
    steps = pointer(table, STEP)
    launches = np.zeros(len(rows), LAUNCH)
    levels = np.zeros(count, np.int32)
    slots = np.zeros(count, np.int64)

    # Put each pass in a launch. For now, the slot of a pass's first step is the number of that launch.
    launch_count = 0
    for number in range(count):
        step = steps[number]
        slots[number] = NONE
        if step.place != DEAD and step.kind != SOURCE:
            starts_pass = step.place != ALIAS and steps[step.input].place != FUSED
            levels[number] = levels[step.input] + starts_pass
            if step.other != NONE:
                levels[number] = max(levels[number], levels[step.other] + 1)
            if step.place > ALIAS:  # it is stored, and so ends a pass
                head = first_step(steps, number)[0]
                slots[head] = _add_to_launch(
                    launches, launch_count, levels[number], steps[head], steps[steps[head].input]
                )
                launch_count = max(launch_count, slots[head] + 1)

    # Turn the slots into row numbers: the first steps launch by launch, and then all other live steps.
    row_count = 0
    for at in range(launch_count):
        launches[at].first = row_count
        row_count = row_count + launches[at].count
        launches[at].count = 0
    for number in range(count):
        if slots[number] != NONE:
            launch = launches[slots[number]]
            slots[number] = launch.first + launch.count
            launch.count += 1
        elif steps[number].place != DEAD:
            slots[number] = row_count
            row_count = row_count + 1

    # Give each step its memory, and write its row.
    arena = 0
    for number in range(count):
        step = steps[number]
        if step.place == DEAD:
            continue
        row = rows[slots[number]]
        if step.kind == SOURCE and step.address >> BUFFER_SHIFT == HOST:
            _copy_source(step, address_of(rows) + pixels)
            step.address = (BLOCK << BUFFER_SHIFT) + pixels
            pixels = pixels + _window_bytes(step)
        elif step.place == ALIAS:
            alias(step, steps[step.input])
        elif step.place == STORED:
            step.address = (ARENA << BUFFER_SHIFT) + arena
            arena = arena + _window_bytes(step)
        row.scratch = (ARENA << BUFFER_SHIFT) + arena
        if step.kind == GATHER:
            arena += _scratch_bytes(step, steps[step.input], codes[step.primitive])
        row.params = (BLOCK << BUFFER_SHIFT) + params + 4 * step.params
        row.measured = row.params if step.other == NONE else steps[step.other].address
        row.input = _row_address(slots, step.input)
        row.other = _row_address(slots, step.other)
        row.next = _row_address(slots, step.next)
        _fill_row(row, step, codes)
    return launches[:launch_count], arena


@kernel
def relocate(rows: Any, starts: Any) -> None:
    """Turns the rows' addresses into real ones. `starts` holds the address of each buffer, by its number."""
    for number in range(len(rows)):
        addresses = pointer(address_of(rows[number]), np.int64)
        for at in range(_ADDRESS_COUNT):
            buffer = addresses[at] >> BUFFER_SHIFT
            addresses[at] += starts[buffer] - (buffer << BUFFER_SHIFT)


@inline
def _is_gather_or_reduction(step: Record) -> Any:
    """Whether a step reads its input from memory with a kernel of its own."""
    return step.kind == GATHER or step.kind == REDUCE


@inline
def _add_to_launch(launches: Any, launch_count: int, level: int, head: Record, parent: Record) -> int:
    """Adds a pass to the launch that suits it, which may be new, and returns that launch's number."""
    # Heads that only load share a launch, whatever they go on to do.
    primitive = head.primitive if _is_gather_or_reduction(head) else NONE
    at = 0
    while at < launch_count:
        launch = launches[at]
        same_input = launch.element == parent.element and launch.channels == parent.channels
        if same_input and launch.primitive == primitive and launch.level == level:
            break
        at += 1
    launch = launches[at]
    launch.level = level
    launch.primitive = primitive
    launch.element = parent.element
    launch.channels = parent.channels
    launch.count += 1
    launch.pixels += (head.right - head.left) * (head.bottom - head.top)
    return at


@inline
def _fill_row(row: Record, step: Record, codes: Any) -> None:
    """Fills the fields of a row that come straight from its step."""
    row.address = step.address
    row.element = step.element
    row.last = step.place != FUSED
    row.stride_c, row.stride_x, row.stride_y = step.stride_c, step.stride_x, step.stride_y
    row.channels = step.channels
    row.width, row.height = step.width, step.height
    row.left, row.top = step.left, step.top
    row.columns, row.rows = step.right - step.left, step.bottom - step.top
    row.xx, row.x0, row.yy, row.y0 = step.xx, step.x0, step.yy, step.y0
    row.flips_x, row.flips_y = step.kind == VIEW and step.xx < 0, step.kind == VIEW and step.yy < 0
    row.pointwise_case = 0 if _is_gather_or_reduction(step) else codes[step.primitive]
    row.lowest, row.highest = step.lowest, step.highest
    row.rounds = step.rounds
    if step.kind == GATHER and step.itemsize == 1:  # the CPU's kernel may round for itself
        row.lowest, row.highest = 0, 255
        row.rounds = True
    for channel in range(4):
        row.pad[channel] = step.pad[channel]


@inline
def _row_address(slots: Any, number: int) -> Any:
    """Returns the address of a step's row. For `NONE` or a dead step, it is that of some other row."""
    slot = slots[max(number, 0)]
    return (BLOCK << BUFFER_SHIFT) + slot * _ROW_BYTES * (slot != NONE)


@inline
def _window_bytes(step: Record) -> Any:
    """Returns the size of a step's window, rounded up to 16 bytes."""
    return (step.right - step.left) * (step.bottom - step.top) * step.channels * step.itemsize + 15 & -16


@inline
def _scratch_bytes(step: Record, parent: Record, kind: int) -> Any:
    """Returns the size of a gather's scratch memory of this kind, rounded up to 16 bytes."""
    columns, rows = step.right - step.left, step.bottom - step.top
    if kind == TAPS:
        return 16 + 4 * (columns * int(2 * step.margin_x + 3) + rows * int(2 * step.margin_y + 3)) + 15 & -16
    if kind == BYTE_PLANES:
        return 3 * step.width * step.height + 15 & -16
    return 4 * step.channels * columns * (parent.bottom - parent.top) + 15 & -16 if kind == PLANES else 0


@inline
def _copy_source(step: Record, target: int) -> None:
    """Copies a source's window from the host's memory to `target`, and sets the step's strides to match.

    Packed pixels stay packed. Any other layout becomes planes.
    """
    columns, rows = step.right - step.left, step.bottom - step.top
    itemsize = step.itemsize
    planes, row_length = (1, columns * step.channels) if step.packed else (step.channels, columns)
    for channel in range(planes):
        for y in range(rows):
            source = step.address + (channel * step.stride_c + y * step.stride_y) * itemsize
            if step.packed or step.stride_x == 1:
                _memcpy(target, source, row_length * itemsize)
            else:
                for x in range(columns):
                    _memcpy(target + x * itemsize, source + x * step.stride_x * itemsize, np.int64(itemsize))
            target += row_length * itemsize
    pack(step)
    if not step.packed:
        step.stride_c, step.stride_x, step.stride_y = columns * rows, 1, columns
