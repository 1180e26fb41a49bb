"""The planner decides, for each sample, which steps to compute and where to keep their results.

Ops emit every step that they might need. The planner drops the steps that no output needs, narrows the
rest to the windows that are read, and fuses each chain of steps into one pass over tiles.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.memory import address_of, pointer
from rocal_py.builtins.tensor import Record
from rocal_py.plan.step import (
    ALIAS,
    DEAD,
    EVERYWHERE,
    EXTERNAL,
    FUSED,
    GATHER,
    NONE,
    OUTPUT,
    REDUCE,
    SOURCE,
    STEP,
    STORED,
    VIEW,
    alias,
    pack,
    source_point,
)

MIN_SHRINK = 2
"""A JPEG is decoded at a reduced size only where at least this much shrinking remains."""


@kernel
def schedule(table: int, count: int, fuse: bool, packs_inputs: bool, order: Any, starts: Any) -> int:
    """Plans `count` steps in place, fills `order` and `starts`, and returns the arena's size in bytes.

    See `Plan.schedule`. `starts` comes zeroed, with two entries more than there are groups.
    """
    steps = pointer(table, STEP)
    groups = len(starts) - 2
    for number in range(count - 1, -1, -1):
        _mark_inputs(steps, number, fuse, packs_inputs)
    for number in range(count):
        if steps[number].place != DEAD:
            _reduce(steps, steps[number])
    for number in range(count - 1, -1, -1):
        if steps[number].place != DEAD:
            _widen_inputs(steps, steps[number])

    # A counting sort by group, which keeps each group's steps in their order.
    ends = pointer(address_of(starts), np.int32)
    runs = pointer(address_of(order), np.int32)
    for number in range(count):
        step = steps[number]
        if step.place != DEAD:
            _place(steps, step)
            ends[step.group + 2] += step.place != FUSED and step.kind != SOURCE
    for group in range(groups):
        ends[group + 2] += ends[group + 1]
    for number in range(count):
        step = steps[number]
        if step.place > FUSED and step.kind != SOURCE:
            runs[ends[step.group + 1]] = number
            ends[step.group + 1] += 1

    arena = 0
    for group in range(groups):
        used = 0
        for position in range(ends[group], ends[group + 1]):
            step = steps[runs[position]]
            if step.place == STORED:
                step.address = used
                used += (step.stride_y * (step.bottom - step.top) * step.itemsize + 127) & -64
        arena = max(arena, used)
    return arena


@inline
def _mark_inputs(steps: Any, number: int, fuse: bool, packs_inputs: bool) -> None:
    """If a step is needed, marks its inputs as needed too, and notes how it reads them."""
    step = steps[number]
    if step.kind != OUTPUT and step.readers == 0:
        return
    step.place = FUSED
    step.in_memory |= step.readers > 1 or step.computes_whole or not fuse
    if step.kind == SOURCE:
        return
    parent = steps[step.input]
    # Only crops and flips may stand between a reduced decode and the resample that shrinks it.
    shrink = step.shrink if step.kind == VIEW else min(step.xx, step.yy) if step.antialiases else 0.0
    parent.shrink = min(parent.shrink, shrink) if parent.readers else shrink
    parent.readers += 1
    parent.next = number
    parent.in_memory |= step.kind == GATHER or step.kind == REDUCE or step.xx == 0
    parent.as_packed |= step.reads_packed and packs_inputs
    if step.other != NONE:
        other = steps[step.other]
        other.readers += 1
        other.in_memory = True
        other.shrink = 0


@inline
def _reduce(steps: Any, step: Record) -> None:
    """Moves a source, its views and the resample after them to the coordinates of a reduced decode.

    A reduced pixel covers `reduction` full ones a side; a view starts `phase` into its first.
    """
    step.reduction = 1
    if step.kind == SOURCE:
        while step.reduction < step.max_reduction and step.shrink >= 2 * step.reduction * MIN_SHRINK:
            step.reduction *= 2
    elif steps[step.input].reduction > 1:
        parent = steps[step.input]
        factor = parent.reduction
        x0, y0 = step.x0 + parent.phase_x, step.y0 + parent.phase_y
        if step.kind == VIEW:
            step.reduction = factor
            step.phase_x = int(step.xx * x0 + step.yx * y0) % factor
            step.phase_y = int(step.xy * x0 + step.yy * y0) % factor
            x0 -= step.xx * step.phase_x + step.xy * step.phase_y
            y0 -= step.yx * step.phase_x + step.yy * step.phase_y
        else:
            step.xx, step.yy = step.xx / factor, step.yy / factor
            step.margin_x, step.margin_y = step.margin_x / factor + 1, step.margin_y / factor + 1
        step.x0, step.y0 = x0 / factor, y0 / factor
    if step.reduction > 1:
        step.width = (step.width + step.phase_x - 1) // step.reduction + 1
        step.height = (step.height + step.phase_y - 1) // step.reduction + 1


@inline
def _widen_inputs(steps: Any, step: Record) -> None:
    """Adds what a step reads to the windows of its inputs."""
    if step.kind == OUTPUT or step.kind == REDUCE or step.computes_whole:
        step.left, step.top, step.right, step.bottom = 0, 0, step.width, step.height
    if step.kind == SOURCE:
        return
    left = top = EVERYWHERE
    right = bottom = -EVERYWHERE
    margin_x, margin_y = float(step.margin_x), float(step.margin_y)
    for corner in range(4):
        x, y = step.right if corner & 1 else step.left, step.bottom if corner & 2 else step.top
        if step.wx * x + step.wy * y + 1 <= 0:  # past the horizon
            margin_x = margin_y = EVERYWHERE
            x = y = 0
        u, v = source_point(step, x, y)
        left, top, right, bottom = min(left, u), min(top, v), max(right, u), max(bottom, v)
    _widen(steps[step.input], left - margin_x, top - margin_y, right + margin_x, bottom + margin_y)
    if step.other != NONE:
        other = steps[step.other]
        aligned = other.kind != REDUCE and other.width == step.width and other.height == step.height
        margin = 0.0 if step.inset or (aligned and step.kind != GATHER) else EVERYWHERE
        x, y = step.other_x, step.other_y
        _widen(
            other,
            step.left - x - margin,
            step.top - y - margin,
            step.right - x + margin,
            step.bottom - y + margin,
        )


@inline
def _widen(step: Record, left: float, top: float, right: float, bottom: float) -> None:
    """Grows a step's window to cover a rectangle. It is never empty, even if only padding is read."""
    x0, y0 = int(min(max(left, 0), step.width - 1)), int(min(max(top, 0), step.height - 1))
    x1 = max(step.width - int(step.width - min(max(right, 0), step.width)), x0 + 1)
    y1 = max(step.height - int(step.height - min(max(bottom, 0), step.height)), y0 + 1)
    if step.right:
        x0, y0, x1, y1 = min(x0, step.left), min(y0, step.top), max(x1, step.right), max(y1, step.bottom)
    step.left, step.top, step.right, step.bottom = x0, y0, x1, y1


@inline
def _place(steps: Any, step: Record) -> None:
    """Decides where a live step's pixels go. A step that this leaves alone stays fused."""
    if step.kind == SOURCE or step.kind == OUTPUT:
        step.place = EXTERNAL
        step.address += (step.left * step.stride_x + step.top * step.stride_y) * step.itemsize
        return
    parent = steps[step.input]
    if step.kind == VIEW and parent.place != FUSED:
        step.packed = parent.packed and step.xx == 1
        if step.packed or not step.as_packed:
            step.place = ALIAS
            alias(step, parent)  # for its strides; the address is set again once the parent has one
            return
    if step.in_memory:
        step.place = STORED
        step.packed = True
        pack(step)
