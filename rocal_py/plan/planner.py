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
"""A JPEG is decoded at a reduced size only if the resample must still shrink it by this factor or more."""


@kernel
def schedule(table: int, count: int, fuse: bool, packs_inputs: bool, order: Any, starts: Any) -> int:
    """Plans a table of steps in place, and works out the order in which they run. See `Plan.schedule`.

    Args:
        table: The address of the plan table.
        count: The number of steps in the table.
        fuse: Whether to fuse chains of steps. If not, every step's result is kept in memory.
        packs_inputs: Whether a step that `reads_packed` gets its input packed.
        order: Receives the steps that decode, that end a pass or that are aliases, sorted by group.
        starts: Receives the index in `order` at which each group starts. It must come zeroed, with two
            entries more than there are groups.

    Returns:
        The size of the arena in bytes: the most that any group needs for the images between its passes.
    """
    steps = pointer(table, STEP)
    groups = len(starts) - 2
    for number in range(count - 1, -1, -1):
        _mark_inputs(steps, number, fuse, packs_inputs)
    for number in range(count):
        if steps[number].place != DEAD:
            _plan_reduced_decode(steps, steps[number])
    for number in range(count - 1, -1, -1):
        if steps[number].place != DEAD:
            _widen_inputs(steps, steps[number])

    # A counting sort by group, which keeps each group's steps in their order.
    bounds = pointer(address_of(starts), np.int32)
    sorted_steps = pointer(address_of(order), np.int32)
    for number in range(count):
        step = steps[number]
        if step.place != DEAD:
            _place(steps, step)
            bounds[step.group + 2] += _is_in_order(step)
    for group in range(groups):
        bounds[group + 2] += bounds[group + 1]
    for number in range(count):
        step = steps[number]
        if step.place != DEAD and _is_in_order(step):
            sorted_steps[bounds[step.group + 1]] = number
            bounds[step.group + 1] += 1

    # Groups run one after another in a thread's arena, so each group's offsets start at 0.
    arena_bytes = 0
    for group in range(groups):
        used_bytes = 0
        for index in range(bounds[group], bounds[group + 1]):
            step = steps[sorted_steps[index]]
            if step.place == STORED:
                step.address = used_bytes
                image_bytes = step.stride_y * (step.bottom - step.top) * step.itemsize
                used_bytes += (image_bytes + 127) & -64  # whole cache lines, and one to spare
        arena_bytes = max(arena_bytes, used_bytes)
    return arena_bytes


@inline
def _is_in_order(step: Record) -> Any:
    """Whether a needed step runs by itself. Fused steps run with their pass, and given pixels never."""
    return step.place != FUSED and (step.kind != SOURCE or step.encoded != 0)


@inline
def _mark_inputs(steps: Any, number: int, fuse: bool, packs_inputs: bool) -> None:
    """If an output needs a step, marks the step's inputs as needed too, and records how they are read."""
    step = steps[number]
    if step.kind != OUTPUT and step.readers == 0:
        return
    step.place = FUSED
    step.in_memory |= step.readers > 1 or step.computes_whole or not fuse
    if step.kind == SOURCE:
        return
    parent = steps[step.input]
    # Only views and scale-free steps may stand between a reduced decode and the resample that shrinks it.
    if step.kind == VIEW or step.scale_free:
        shrink = EVERYWHERE if step.kind == REDUCE else step.shrink
    elif step.antialiases:
        shrink = min(step.xx, step.yy)
    else:
        shrink = 0.0
    parent.shrink = min(parent.shrink, shrink) if parent.readers else shrink
    parent.readers += 1
    parent.next = number
    parent.in_memory |= step.kind == GATHER or step.kind == REDUCE or step.xx == 0  # 0 in a transpose
    parent.must_be_packed |= step.reads_packed and packs_inputs
    if step.other != NONE:
        other = steps[step.other]
        other.readers += 1
        other.in_memory = True
        other.shrink = 0


@inline
def _plan_reduced_decode(steps: Any, step: Record) -> None:
    """Moves a source, and the steps up to the resample that shrinks it, to a reduced decode's coordinates.

    A JPEG can be decoded at a fraction of its size. Each reduced pixel then covers `downscale` full-size
    pixels a side, and an image starts `phase_x` and `phase_y` full-size pixels into its first reduced pixel.
    """
    step.downscale = 1
    if step.kind == SOURCE:
        while step.downscale < step.max_downscale and step.shrink >= 2 * step.downscale * MIN_SHRINK:
            step.downscale *= 2
    elif steps[step.input].downscale > 1 and step.kind != REDUCE:
        parent = steps[step.input]
        factor = parent.downscale
        x0, y0 = step.x0 + parent.phase_x, step.y0 + parent.phase_y
        if not step.antialiases:
            step.downscale = factor
            step.phase_x = int(step.xx * x0 + step.yx * y0) % factor
            step.phase_y = int(step.xy * x0 + step.yy * y0) % factor
            x0 -= step.xx * step.phase_x + step.xy * step.phase_y
            y0 -= step.yx * step.phase_x + step.yy * step.phase_y
        else:
            step.xx, step.yy = step.xx / factor, step.yy / factor
            step.margin_x, step.margin_y = step.margin_x / factor + 1, step.margin_y / factor + 1
        step.x0, step.y0 = x0 / factor, y0 / factor
    if step.downscale > 1:
        step.width = (step.width + step.phase_x - 1) // step.downscale + 1
        step.height = (step.height + step.phase_y - 1) // step.downscale + 1


@inline
def _widen_inputs(steps: Any, step: Record) -> None:
    """Grows the windows of a step's inputs to cover all that the step reads."""
    if step.kind == OUTPUT or step.kind == REDUCE or step.computes_whole:
        step.left, step.top, step.right, step.bottom = 0, 0, step.width, step.height
    if step.kind == SOURCE:
        return
    left = top = EVERYWHERE
    right = bottom = -EVERYWHERE
    margin_x, margin_y = float(step.margin_x), float(step.margin_y)
    for corner in range(4):
        x = step.right if corner & 1 else step.left
        y = step.bottom if corner & 2 else step.top
        if step.wx * x + step.wy * y + 1 <= 0:  # past the horizon of a perspective map
            margin_x = margin_y = EVERYWHERE
            x = y = 0
        u, v = source_point(step, x, y)
        left, top, right, bottom = min(left, u), min(top, v), max(right, u), max(bottom, v)
    _widen(steps[step.input], left - margin_x, top - margin_y, right + margin_x, bottom + margin_y)
    if step.other != NONE:
        other = steps[step.other]
        aligned = other.kind != REDUCE and other.width == step.width and other.height == step.height
        # Unless the second input is read pixel for pixel, all of it is needed.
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
    """Grows a step's window to cover a rectangle, clipped to the image.

    The window is never empty, even if only padding is read.
    """
    x0, y0 = int(min(max(left, 0), step.width - 1)), int(min(max(top, 0), step.height - 1))
    # `size - int(size - edge)` rounds the far edges up.
    x1 = max(step.width - int(step.width - min(max(right, 0), step.width)), x0 + 1)
    y1 = max(step.height - int(step.height - min(max(bottom, 0), step.height)), y0 + 1)
    if step.right:  # it has a window already
        x0, y0, x1, y1 = min(x0, step.left), min(y0, step.top), max(x1, step.right), max(y1, step.bottom)
    step.left, step.top, step.right, step.bottom = x0, y0, x1, y1


@inline
def _place(steps: Any, step: Record) -> None:
    """Decides where the pixels of a needed step are kept. Unless a case here applies, it stays `FUSED`."""
    if (step.kind == SOURCE and not step.encoded) or step.kind == OUTPUT:
        step.place = EXTERNAL
        step.address += (step.left * step.stride_x + step.top * step.stride_y) * step.itemsize
        return
    if step.kind == VIEW and steps[step.input].place != FUSED:
        parent = steps[step.input]
        step.packed = parent.packed and step.xx == 1
        if step.packed or not step.must_be_packed:
            step.place = ALIAS
            alias(step, parent)  # for its strides; the address is set again once the parent has one
            return
    if step.in_memory or step.kind == SOURCE:
        step.place = STORED
        step.packed = True
        pack(step)
