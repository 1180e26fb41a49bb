"""The loop that runs a planned table, one tile at a time, without the GIL."""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.memory import address_of, call, pointer
from rocal_py.builtins.streaming import finish_streams
from rocal_py.builtins.tensor import Record, pad_values, set_window
from rocal_py.builtins.vector import vload, vstore
from rocal_py.kernels.cpu.copying import can_copy, can_frame
from rocal_py.kernels.cpu.curves import LEVELS, fill_with_levels, is_curve
from rocal_py.kernels.cpu.tile import (
    LANES,
    lay_tile,
    part,
    pixel_count,
    plane,
    plane_size,
    settled,
    tile_rows,
)
from rocal_py.kernels.primitive import LAUNCH
from rocal_py.kernels.step import ALIAS, FUSED, GATHER, NONE, OUTPUT, REDUCE, STEP, STORED, VIEW, pack

LAUNCH_BYTES = -(-3 * LAUNCH.itemsize // 64) * 64
"""A thread's memory holds three launches, then one pass's tile and scratch, then one group's images."""

_LAUNCH_SIZE = LAUNCH.itemsize
_SHORTCUT_WIDTH = 2 * LANES


@kernel
def run(table: int, order: Any, addresses: Any, coefficients: int, memory: int, arena: int) -> None:
    """Computes the steps in `order`. Each is the end of a pass, or an alias."""
    steps, code = pointer(table, STEP), pointer(address_of(addresses), np.int64)
    for number in order:
        step = steps[number]
        if step.place == ALIAS:
            alias(step, steps[step.input])
            continue
        if step.place == STORED:
            step.address += arena
        _run_pass(steps, number, code, pointer(coefficients, np.float32), memory)
    finish_streams()


@inline
def alias(view: Record, parent: Record) -> None:
    x, y = view.left + 0.5, view.top + 0.5
    column = int(view.xx * x + view.xy * y + view.x0) - parent.left
    row = int(view.yx * x + view.yy * y + view.y0) - parent.top
    view.address = parent.address + (column * parent.stride_x + row * parent.stride_y) * parent.itemsize
    view.stride_c = parent.stride_c
    view.stride_x = int(view.xx) * parent.stride_x + int(view.yx) * parent.stride_y
    view.stride_y = int(view.xy) * parent.stride_x + int(view.yy) * parent.stride_y


@inline
def head_of(steps: Any, last: int) -> tuple[int, int]:
    """The step that starts a pass by reading memory, and the most channels that its tile holds."""
    head, channels = last, steps[last].channels
    while True:
        step = steps[head]
        if step.kind == GATHER or step.kind == REDUCE:
            return head, channels
        channels = max(channels, steps[step.input].channels)
        if steps[step.input].place != FUSED:
            return head, channels
        head = step.input


@inline
def tile_height(head: Record) -> Any:
    height = head.bottom - head.top
    return height if head.kind == REDUCE else tile_rows(head.right - head.left, head.rows)


@inline
def has_shortcut(steps: Any, first: int, last: int) -> Any:
    """Whether a pass may take its head's shortcut. It then does, if its input turns out to be packed."""
    head, end, parent = steps[first], steps[last], steps[steps[first].input]
    alone = end.kind == OUTPUT and end.input == first
    fits = end.stride_x == end.channels and end.width >= _SHORTCUT_WIDTH
    from_rgb = parent.channels == 3 and parent.itemsize == 1
    return head.shortcut != 0 and not head.tone_curve and alone and fits and from_rgb


@inline
def _run_pass(steps: Any, last: int, code: Any, coefficients: Any, memory: int) -> None:
    """Each tile is read by the head, changed in place by the steps after it, and stored."""
    first, channels = head_of(steps, last)
    head, end = steps[first], steps[last]
    parent, launch, storing = steps[head.input], pointer(memory, LAUNCH)[0], pointer(memory, LAUNCH)[1]
    x, y, width, height = 0, 0, head.right - head.left, head.bottom - head.top
    tile, rows = launch.output, tile_height(head)
    # Where a pass changes no more than a rectangle, whole rows are copied and the tiles cover only that.
    copies = end.kind == OUTPUT and (first == last or (head.confined and end.input == first))
    copies, copied = copies and can_copy(end, parent), 0
    if copies:
        x, y, width, height = _changed_rectangle(head, coefficients)
        rows = rows * end.width // width
    lay_tile(tile, memory + LAUNCH_BYTES, width, rows)
    lay_tile(storing.output, tile.address, width, rows)
    scratch = tile.address + 4 * channels * plane_size(width, rows)
    launch.spare, storing.step = memory + 2 * _LAUNCH_SIZE, address_of(end)
    _describe(storing.other, end, code)
    _describe_input(launch.input, head, parent, code)
    storing.input = launch.input
    if can_frame(steps, first, last):
        _copy(code[head.copier], storing, head.left + int(head.x0), head.top + int(head.y0), width, height)
        return
    if has_shortcut(steps, first, last) and parent.stride_c == 1 and parent.stride_x == 3:
        _describe(tile, end, code)
        _select(steps, head, launch, code, coefficients)
        launch.scratch = scratch
        call(code[head.shortcut], launch)
        return

    gathers = head.kind == GATHER or head.kind == REDUCE
    curve = is_curve(steps, first, last)
    if curve:
        width, height = LEVELS, 1
    for done in range(0, height, rows):
        # Every step of a pass has a window of one size; a vertical flip takes it from the other end.
        count, skipped = min(rows, height - done), done
        if copies:
            _copy(code[end.copier], storing, 0, copied, end.width, y + done + count - copied)
            copied = y + done + count
        if curve:
            fill_with_levels(tile, channels)
        elif not gathers:
            set_window(tile.held, head.left + x, head.top + y + done, width, count)
            call(launch.input.loader, launch)
        number, launch.scratch = first, scratch
        while True:
            step = steps[number]
            if step.kind == VIEW and step.kernel and step.yy < 0:
                skipped = height - skipped - count
            set_window(tile.held, step.left + x, step.top + y + skipped, width, count)
            _apply(steps, step, launch, code, coefficients, done == 0)
            if number == last:
                break
            number = step.next
            launch.scratch += (4 * step.scratch + 63) & -64
        storing.output.held = tile.held
        call(code[head.tone_curve if curve else end.storer], storing)
    if copies:
        _copy(code[end.copier], storing, 0, copied, end.width, end.height - copied)


@inline
def _copy(copier: int, storing: Record, x: int, y: int, width: int, height: int) -> None:
    set_window(storing.output.held, x, y, width, height)
    call(copier, storing)


@inline
def _changed_rectangle(step: Record, coefficients: Any) -> tuple[int, int, int, int]:
    """Its left, top, width and height. An empty one has no height."""
    if step.confined:
        edges = part(coefficients, step.coefficients)
        left, top = max(int(edges[0]), 0), max(int(edges[1]), 0)
        right, bottom = min(int(edges[2]), step.width), min(int(edges[3]), step.height)
        if left < right:
            return left, top, right - left, bottom - top
    return 0, 0, 1, 0


@inline
def _describe_input(tensor: Record, head: Record, parent: Record, code: Any) -> None:
    if head.kind == VIEW:  # a copy that packs the pixels of what could have been an alias
        address = head.address
        alias(head, parent)
        _describe(tensor, head, code)
        head.address = address
        pack(head)
    else:
        _describe(tensor, parent, code)
    for channel in range(4):
        pad_values(tensor)[channel] = head.pad[channel]


@inline
def _apply(steps: Any, step: Record, launch: Record, code: Any, coefficients: Any, first_tile: bool) -> None:
    tile = launch.output
    tile.channels, tile.width, tile.height = step.channels, step.width, step.height
    tile.held.channels = step.channels
    if step.kernel:
        _select(steps, step, launch, code, coefficients)
        if step.setup and (first_tile or step.setup_per_tile):
            call(code[step.setup], launch)
        call(code[step.kernel], launch)
    if step.lowest != step.highest and not step.settles:
        _settle(tile, step.lowest, step.highest, step.rounds)


@inline
def _select(steps: Any, step: Record, launch: Record, code: Any, coefficients: Any) -> None:
    launch.step, launch.coefficients = address_of(step), address_of(part(coefficients, step.coefficients))
    if step.other != NONE:
        _describe(launch.other, steps[step.other], code)


@inline
def _settle(tile: Record, lowest: Any, highest: Any, rounds: bool) -> None:
    for channel in range(tile.channels):
        values = plane(tile, channel)
        for i in range(0, pixel_count(tile), LANES):
            vstore(settled(vload(LANES, values, i), lowest, highest, rounds), values, i)


@inline
def _describe(tensor: Record, step: Record, code: Any) -> None:
    tensor.channels, tensor.width, tensor.height = step.channels, step.width, step.height
    tensor.stride_c, tensor.stride_x, tensor.stride_y = step.stride_c, step.stride_x, step.stride_y
    tensor.address, tensor.loader, tensor.held.channels = step.address, code[step.loader], step.channels
    set_window(tensor.held, step.left, step.top, step.right - step.left, step.bottom - step.top)
