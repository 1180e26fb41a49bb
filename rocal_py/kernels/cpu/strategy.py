"""The CPU's last stage of planning: it picks the cheapest way to run each pass. All give the same bytes."""

import functools
from typing import Any, NamedTuple

import numpy as np

from rocal_py.builtins.byte_table import cpu_maps_bytes
from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.memory import address_of, pointer
from rocal_py.builtins.tensor import Record
from rocal_py.kernels.cpu.copying import BLOCK_BYTES, copy_padded, copy_rows
from rocal_py.kernels.cpu.kernel import KERNEL_ARGS
from rocal_py.kernels.cpu.tile import LANES, plane_size, tile_rows
from rocal_py.kernels.cpu.tone_curves import MAX_CURVE_CHANNELS, apply_curves
from rocal_py.plan.step import ALIAS, GATHER, NONE, OUTPUT, REDUCE, SOURCE, STEP, VIEW, first_step

TILES = 0  # each tile is loaded, changed by every step in turn, and stored
COPY = 1  # rows are copied to the batch, and tiles cover only the rectangle that the pass changes, if any
PAD = 2  # packed bytes are copied, with padding around them
SHORTCUT = 3  # the one step's `shortcut` kernel writes straight to the batch
TONE_CURVE = 4  # the steps run on the 256 grey levels, and the result is applied as a look-up table

ARGS_BYTES = -(-3 * KERNEL_ARGS.itemsize // 64) * 64
"""A thread's memory holds three `KERNEL_ARGS`, then one pass's tile and scratch, then the arena."""

_SHORTCUT_WIDTH = 2 * LANES


class Finishers(NamedTuple):
    """The numbers of the kernels that write a pass's result in place of its storer, by strategy."""

    copy: int
    pad: int
    tone_curve: int
    """0 on a CPU that cannot look bytes up quickly."""


@functools.cache
def finishers() -> Finishers:
    """Returns this CPU's `Finishers`."""
    return Finishers(copy_rows.number, copy_padded.number, apply_curves.number * cpu_maps_bytes())


@kernel
def choose_strategies(table: int, order: Any, copy: int, pad: int, tone_curve: int, needed: Any) -> int:
    """Sets the `strategy` of each pass in `order`, and returns the bytes that the largest one works in.

    `copy`, `pad` and `tone_curve` are the `Finishers`. It flags each kernel to be called in `needed`.
    """
    steps = pointer(table, STEP)
    flags = pointer(address_of(needed), np.uint8)
    working_bytes = 0
    for last in order:
        end = steps[last]
        if end.kind == SOURCE or end.place == ALIAS:
            continue
        first, channels = first_step(steps, last)
        head = steps[first]
        if head.kind == VIEW:
            head.kernel = 0  # it is loaded through strides, which do the flipping
        if _can_copy(steps, first, last):
            end.strategy = COPY
            end.finisher = copy
        elif _can_pad(steps, first, last):
            end.strategy = PAD
            end.finisher = pad
        elif tone_curve and _is_tone_curve(steps, first, last):
            end.strategy = TONE_CURVE
            end.finisher = tone_curve
        elif _has_shortcut(steps, first, last):
            end.strategy = SHORTCUT
            end.finisher = head.shortcut
        flags[end.finisher] = True
        flags[steps[head.input].loader] |= head.calls_loader != 0 or not head.reads_packed
        flags[end.storer] = True
        tile_bytes = 4 * channels * plane_size(head.right - head.left, tile_height(head))
        working_bytes = max(working_bytes, ARGS_BYTES + tile_bytes + _flag_kernels(steps, first, last, flags))
    return working_bytes


@inline
def tile_height(head: Record) -> Any:
    """Returns the rows in each tile of the pass that starts with this step."""
    return head.bottom - head.top if head.kind == REDUCE else tile_rows(head.right - head.left, head.rows)


@inline
def scratch_bytes(step: Record) -> Any:
    """Returns the size of a step's scratch memory, in whole cache lines."""
    return (4 * step.scratch + 63) & -64


@inline
def _flag_kernels(steps: Any, first: int, last: int, flags: Any) -> Any:
    """Flags the kernels of a pass's steps, and returns the bytes of their scratch memory."""
    number = first
    size = 0
    while True:
        step = steps[number]
        flags[step.kernel] = flags[step.setup] = True
        if step.other != NONE:
            flags[steps[step.other].loader] = True
        size += scratch_bytes(step)
        if number == last:
            return size
        number = step.next


@inline
def _can_copy(steps: Any, first: int, last: int) -> Any:
    """Whether the pass writes interleaved pixels to the batch, and changes at most a rectangle of them."""
    head, end, parent = steps[first], steps[last], steps[steps[first].input]
    confined = head.confined and end.input == first and not _has_shortcut(steps, first, last)
    changes_little = end.kind == OUTPUT and (first == last or confined)
    interleaved = end.stride_x == end.channels and parent.stride_c == 1
    mirrored_rgb = parent.stride_x == -3 and end.channels == 3 and end.itemsize == 1
    return (
        changes_little
        and interleaved
        and end.width >= LANES
        and (parent.stride_x == end.channels or mirrored_rgb)
    )


@inline
def _can_pad(steps: Any, first: int, last: int) -> Any:
    """Whether the pass pads packed bytes, and at most crops them after that."""
    head, end, parent = steps[first], steps[last], steps[steps[first].input]
    crops = end.input == first and (end.kind == OUTPUT or (end.kind == VIEW and end.xx == end.yy == 1))
    packed = parent.stride_c == 1 and parent.stride_x == end.stride_x == end.channels
    return head.kind == GATHER and head.pads and (first == last or crops) and end.itemsize == 1 and packed


@inline
def _is_tone_curve(steps: Any, first: int, last: int) -> bool:
    """Whether the pass goes from packed bytes to packed bytes through nothing but tone curves."""
    head, end = steps[first], steps[last]
    if not (head.tone_curve and _has_packed_bytes(steps[head.input]) and _has_packed_bytes(end)):
        return False
    while first != last and steps[first].tone_curve:
        first = steps[first].next
    long_enough = (end.right - end.left) * end.channels >= BLOCK_BYTES
    return first == last and (end.tone_curve != 0 or end.kind == OUTPUT) and long_enough


@inline
def _has_shortcut(steps: Any, first: int, last: int) -> Any:
    """Whether the pass is one step from packed RGB bytes to the batch, and that step has a shortcut."""
    head, end, parent = steps[first], steps[last], steps[steps[first].input]
    alone = end.kind == OUTPUT and end.input == first
    fits = end.stride_x == end.channels and end.width >= _SHORTCUT_WIDTH
    packed = _has_packed_bytes(parent) and (not head.inset or _has_packed_bytes(steps[head.other]))
    return head.shortcut != 0 and alone and fits and parent.channels == 3 and packed


@inline
def _has_packed_bytes(step: Record) -> Any:
    return step.itemsize == 1 and step.stride_c == 1 and step.stride_x == step.channels <= MAX_CURVE_CHANNELS
