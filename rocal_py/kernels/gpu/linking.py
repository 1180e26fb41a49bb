"""Rewrites a planned table as the rows that the GPU reads, and sorts its passes into launches.

No GPU memory exists yet. So an address is a buffer's number and an offset, until `relocate` is called.
"""

from typing import Any

import numpy as np
from numba import types

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.memory import address_of, pointer
from rocal_py.builtins.tensor import Record
from rocal_py.kernels.gpu.kernel import PLANES, TAPS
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
"""The first buffers. The block is what `link` writes: rows, then params, then the host's pixels."""
BUFFER_SHIFT = 48  # the host's own addresses are all below this bit

_ADDRESSES = ("address", "input", "other", "next", "params", "measured", "scratch")
_INTEGERS = "stride_c stride_x stride_y element channels width height left top columns rows"

ROW = np.dtype(
    [
        *((name, np.int64) for name in _ADDRESSES),  # `measured` is what a reduction left, or else `params`
        *((name, np.float64) for name in ("xx", "x0", "yy", "y0")),
        *((name, np.int32) for name in _INTEGERS.split()),  # a window of columns × rows is at `address`
        *((name, np.int32) for name in ("change", "flips_x", "flips_y", "last", "rounds")),
        *((name, np.float32) for name in ("lowest", "highest")),
        ("pad", np.float32, 4),
    ],
    align=True,
)

LAUNCH = np.dtype(
    [(name, np.int64) for name in ("level", "primitive", "element", "channels", "first", "count", "pixels")]
)
"""`count` passes that run as one kernel, whose first steps are the rows from `first` on.

They start with one `primitive`, or with a plain load if that is `NONE`, on inputs of one element and number
of channels. They read only what launches of lower levels wrote.
"""

_ROW_BYTES, _ADDRESS_COUNT = ROW.itemsize, len(_ADDRESSES)
_memcpy = types.ExternalFunction("memcpy", types.int64(types.int64, types.int64, types.int64))


@kernel
def measure(table: int, count: int) -> tuple[int, int, int]:
    """The steps that are live, the bytes of all sources' windows, and those of the ones on the host."""
    steps = pointer(table, STEP)
    live = sources = on_host = 0
    for number in range(count):
        step = steps[number]
        live += step.place != DEAD
        if step.place != DEAD and step.kind == SOURCE:
            sources += _bytes(step)
            on_host += _bytes(step) * (step.address >> BUFFER_SHIFT == HOST)
    return live, sources, on_host


@kernel
def link(table: int, count: int, codes: Any, rows: Any, params: int, pixels: int) -> tuple[Any, int]:
    """Fills the block that starts with `rows`. Gives the launches, in no order, and the arena's size.

    `params` and `pixels` are offsets in the block. `codes` has a number for each primitive: a pointwise
    one's case in the kernel's switch, or the kind of scratch memory that a gather needs.
    """
    steps, launches = pointer(table, STEP), np.zeros(len(rows), LAUNCH)
    levels, slots = np.zeros(count, np.int32), np.zeros(count, np.int64)
    known = 0
    for number in range(count):
        step, slots[number] = steps[number], NONE
        if step.place != DEAD and step.kind != SOURCE:
            levels[number] = levels[step.input] + (step.place != ALIAS and steps[step.input].place != FUSED)
            if step.other != NONE:
                levels[number] = max(levels[number], levels[step.other] + 1)
            if step.place > ALIAS:
                head = first_step(steps, number)[0]
                slots[head] = _join(launches, known, levels[number], steps[head], steps[steps[head].input])
                known = max(known, slots[head] + 1)

    used = 0
    for at in range(known):
        launches[at].first, used = used, used + launches[at].count
        launches[at].count = 0
    for number in range(count):
        if slots[number] != NONE:
            launch = launches[slots[number]]
            slots[number] = launch.first + launch.count
            launch.count += 1
        elif steps[number].place != DEAD:
            slots[number], used = used, used + 1

    arena = 0
    for number in range(count):
        step = steps[number]
        if step.place == DEAD:
            continue
        row = rows[slots[number]]
        if step.kind == SOURCE and step.address >> BUFFER_SHIFT == HOST:
            _stage(step, address_of(rows) + pixels)
            step.address, pixels = (BLOCK << BUFFER_SHIFT) + pixels, pixels + _bytes(step)
        elif step.place == ALIAS:
            alias(step, steps[step.input])
        elif step.place == STORED:
            step.address, arena = (ARENA << BUFFER_SHIFT) + arena, arena + _bytes(step)
        row.scratch = (ARENA << BUFFER_SHIFT) + arena
        if step.kind == GATHER:
            arena += _scratch_bytes(step, steps[step.input], codes[step.primitive])
        row.params = (BLOCK << BUFFER_SHIFT) + params + 4 * step.params
        row.measured = row.params if step.other == NONE else steps[step.other].address
        row.input, row.other = _row_address(slots, step.input), _row_address(slots, step.other)
        row.next = _row_address(slots, step.next)
        _describe(row, step, codes)
    return launches[:known], arena


@kernel
def relocate(rows: Any, starts: Any) -> None:
    """`starts` holds the address of each buffer."""
    for number in range(len(rows)):
        addresses = pointer(address_of(rows[number]), np.int64)
        for at in range(_ADDRESS_COUNT):
            buffer = addresses[at] >> BUFFER_SHIFT
            addresses[at] += starts[buffer] - (buffer << BUFFER_SHIFT)


@inline
def _gathers(step: Record) -> Any:
    return step.kind == GATHER or step.kind == REDUCE


@inline
def _join(launches: Any, known: int, level: int, head: Record, parent: Record) -> int:
    """Counts a pass into its launch, which may be a new one."""
    # Heads that only load share a launch, whatever they go on to do.
    primitive = head.primitive if _gathers(head) else NONE
    at = 0
    while at < known:
        launch = launches[at]
        same_input = launch.element == parent.element and launch.channels == parent.channels
        if same_input and launch.primitive == primitive and launch.level == level:
            break
        at += 1
    launch = launches[at]
    launch.level = level
    launch.primitive = primitive
    launch.element, launch.channels = parent.element, parent.channels
    launch.count += 1
    launch.pixels += (head.right - head.left) * (head.bottom - head.top)
    return at


@inline
def _describe(row: Record, step: Record, codes: Any) -> None:
    row.address = step.address
    row.element = step.element
    row.last = step.place != FUSED
    row.stride_c, row.stride_x, row.stride_y = step.stride_c, step.stride_x, step.stride_y
    row.channels, row.width, row.height = step.channels, step.width, step.height
    row.left, row.top = step.left, step.top
    row.columns, row.rows = step.right - step.left, step.bottom - step.top
    row.xx, row.x0, row.yy, row.y0 = step.xx, step.x0, step.yy, step.y0
    row.flips_x, row.flips_y = step.kind == VIEW and step.xx < 0, step.kind == VIEW and step.yy < 0
    row.change = 0 if _gathers(step) else codes[step.primitive]
    row.lowest, row.highest, row.rounds = step.lowest, step.highest, step.rounds
    if step.kind == GATHER and step.itemsize == 1:  # the CPU's kernel may round for itself
        row.lowest, row.highest, row.rounds = 0, 255, True
    for channel in range(4):
        row.pad[channel] = step.pad[channel]


@inline
def _row_address(slots: Any, number: int) -> Any:
    return (BLOCK << BUFFER_SHIFT) + slots[max(number, 0)] * _ROW_BYTES * (slots[max(number, 0)] != NONE)


@inline
def _bytes(step: Record) -> Any:
    return (step.right - step.left) * (step.bottom - step.top) * step.channels * step.itemsize + 15 & -16


@inline
def _scratch_bytes(step: Record, parent: Record, kind: int) -> Any:
    columns, rows = step.right - step.left, step.bottom - step.top
    if kind == TAPS:
        return 16 + 4 * (columns * int(2 * step.margin_x + 3) + rows * int(2 * step.margin_y + 3)) + 15 & -16
    return 4 * step.channels * columns * (parent.bottom - parent.top) + 15 & -16 if kind == PLANES else 0


@inline
def _stage(step: Record, target: int) -> None:
    """Copies a source's window out of the host's memory, as packed pixels if it has them, else as planes."""
    columns, rows, size = step.right - step.left, step.bottom - step.top, step.itemsize
    planes, run = (1, columns * step.channels) if step.packed else (step.channels, columns)
    for channel in range(planes):
        for y in range(rows):
            source = step.address + (channel * step.stride_c + y * step.stride_y) * size
            if step.packed or step.stride_x == 1:
                _memcpy(target, source, run * size)
            else:
                for x in range(columns):
                    _memcpy(target + x * size, source + x * step.stride_x * size, np.int64(size))
            target += run * size
    pack(step)
    if not step.packed:
        step.stride_c, step.stride_x, step.stride_y = columns * rows, 1, columns
