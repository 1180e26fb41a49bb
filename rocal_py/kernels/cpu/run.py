"""The loop that runs a scheduled table on the CPU, one pass after another, without the GIL."""

from typing import Any

import numpy as np

from rocal_py.builtins.compiler import inline, kernel
from rocal_py.builtins.memory import address_of, call, pointer, ticks
from rocal_py.builtins.streaming import finish_streams
from rocal_py.builtins.tensor import Record, pad_values, set_window
from rocal_py.builtins.vector import vload, vstore
from rocal_py.formulas.color import LEVELS
from rocal_py.kernels.cpu.kernel import DECODE_ARGS, DECODED, KERNEL_ARGS
from rocal_py.kernels.cpu.strategy import (
    ARGS_BYTES,
    COPY,
    PAD,
    SHORTCUT,
    TONE_CURVE,
    scratch_bytes,
    tile_height,
)
from rocal_py.kernels.cpu.tile import (
    LANES,
    floats_from,
    lay_out_tile,
    pixel_count,
    plane,
    plane_size,
    round_and_clamp,
)
from rocal_py.kernels.cpu.tone_curves import fill_with_levels
from rocal_py.plan.step import (
    ALIAS,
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

_ARGS_SIZE = KERNEL_ARGS.itemsize


@kernel
def run_passes(
    table: int, order: Any, addresses: Any, params: int, memory: int, arena: int, decoder_scratch: int
) -> tuple[int, float]:
    """Computes the steps in `order`. Each decodes an image, is the end of a pass, or is an alias.

    Args:
        table: The address of a table whose strategies have been chosen.
        order: A part of its `RunOrder.order`.
        addresses: The code of each kernel, by number.
        params: The address of the plan's params.
        memory: The address of the thread's `KERNEL_ARGS`, tile and scratch memory.
        arena: The address of the thread's memory for images between passes.
        decoder_scratch: The address of the thread's memory for decoders.

    Returns:
        How many steps have run, which is not all if a decoder has refused the next one's image, and the share
        of the time that decoding took.
    """
    steps = pointer(table, STEP)
    code = pointer(address_of(addresses), np.int64)
    start = ticks()
    done = decoding_ticks = 0
    for number in order:
        step = steps[number]
        if step.place == ALIAS:
            alias(step, steps[step.input])
        elif step.kind != SOURCE:
            step.address += arena * (step.place == STORED)
            _run_pass(steps, number, code, pointer(params, np.float32), memory)
        elif step.encoded:
            step.address += arena
            decoding_ticks -= ticks()
            status = _decode(step, code, memory + ARGS_BYTES, decoder_scratch)
            decoding_ticks += ticks()
            if status != DECODED:
                break
        done += 1
    finish_streams()
    return done, decoding_ticks / max(ticks() - start, 1)


@inline
def _decode(step: Record, code: Any, room: int, scratch: int) -> Any:
    """Calls a source step's decoder, with its arguments at the address `room`, and returns its status."""
    args = pointer(room, DECODE_ARGS)[0]
    args.image, args.downscale, args.channels = step.encoded, step.downscale, step.channels
    args.left, args.top, args.right, args.bottom = step.left, step.top, step.right, step.bottom
    args.target, args.stride, args.scratch = step.address, step.stride_y, scratch
    call(code[step.kernel], args)
    return args.status


@inline
def _run_pass(steps: Any, last: int, code: Any, params: Any, memory: int) -> None:
    """Runs the pass that ends at step `last`, by its strategy."""
    first, channels = first_step(steps, last)
    head, end = steps[first], steps[last]
    args = pointer(memory, KERNEL_ARGS)[0]  # for the steps' kernels
    storing = pointer(memory, KERNEL_ARGS)[1]  # for the kernel that writes the result
    args.spare = memory + 2 * _ARGS_SIZE
    _describe_input(args.input, head, steps[head.input], code, params)
    storing.input = args.input
    storing.step = address_of(end)
    _describe(storing.other, end, code)

    # The part of the head's window that tiles cover.
    x, y, width, height = 0, 0, head.right - head.left, head.bottom - head.top
    rows = tile_height(head)
    if end.strategy == COPY:
        x, y, width, height = _changed_rectangle(head, params)
        rows = rows * end.width // width
    lay_out_tile(args.output, memory + ARGS_BYTES, width, rows)
    lay_out_tile(storing.output, memory + ARGS_BYTES, width, rows)
    scratch = memory + ARGS_BYTES + 4 * channels * plane_size(width, rows)

    if end.strategy == PAD:
        _finish(storing, end, code, head.left + int(head.x0), head.top + int(head.y0), width, height)
    elif end.strategy == SHORTCUT:
        _describe(args.output, end, code)
        _select(steps, head, args, code, params)
        args.scratch = scratch
        if head.setup:
            call(code[head.setup], args)
        call(code[end.finisher], args)
    elif end.strategy == TONE_CURVE:
        fill_with_levels(args.output, channels)
        _apply_steps(steps, first, last, args, code, params, scratch, (0, 0, LEVELS, 1), 0, 1)
        call(code[end.finisher], storing)
    else:
        copied = 0
        for done in range(0, height, rows):
            count = min(rows, height - done)
            if end.strategy == COPY:  # just ahead of the tile, so that these rows are still in the cache
                _finish(storing, end, code, 0, copied, end.width, y + done + count - copied)
                copied = y + done + count
            if head.kind != GATHER and head.kind != REDUCE:
                set_window(args.output.held, head.left + x, head.top + y + done, width, count)
                call(args.input.loader, args)
            _apply_steps(steps, first, last, args, code, params, scratch, (x, y, width, height), done, count)
            storing.output.held = args.output.held
            call(code[end.storer], storing)
        if end.strategy == COPY:
            _finish(storing, end, code, 0, copied, end.width, end.height - copied)


@inline
def _apply_steps(
    steps: Any,
    first: int,
    last: int,
    args: Record,
    code: Any,
    params: Any,
    scratch: int,
    area: tuple[int, int, int, int],
    done: int,
    count: int,
) -> None:
    """Runs each step of a pass on the tile, which holds `count` rows of the `area`, from row `done` on."""
    x, y, width, height = area
    tile = args.output
    number = first
    row = done
    args.scratch = scratch
    while True:
        step = steps[number]
        # Every step of a pass has a window of one size. A vertical flip takes its rows from the other end.
        if step.kind == VIEW and step.kernel and step.yy < 0:
            row = height - row - count
        set_window(tile.held, step.left + x, step.top + y + row, width, count)
        tile.channels, tile.width, tile.height = step.channels, step.width, step.height
        tile.held.channels = step.channels
        if step.kernel:
            _select(steps, step, args, code, params)
            if step.setup and (done == 0 or step.setup_per_tile):
                call(code[step.setup], args)
            call(code[step.kernel], args)
        if step.lowest != step.highest and not step.clamps_itself:
            _round_and_clamp_tile(tile, step.lowest, step.highest, step.rounds)
        if number == last:
            return
        number = step.next
        args.scratch += scratch_bytes(step)


@inline
def _finish(storing: Record, end: Record, code: Any, x: int, y: int, width: int, height: int) -> None:
    """Calls the pass's finisher on a window."""
    set_window(storing.output.held, x, y, width, height)
    call(code[end.finisher], storing)


@inline
def _changed_rectangle(step: Record, params: Any) -> tuple[int, int, int, int]:
    """Returns the left, top, width and height of what a step changes. If that is nothing, the height is 0."""
    if step.confined:
        edges = floats_from(params, step.params)
        left, top = max(int(edges[0]), 0), max(int(edges[1]), 0)
        right, bottom = min(int(edges[2]), step.width), min(int(edges[3]), step.height)
        if left < right:
            return left, top, right - left, bottom - top
    return 0, 0, 1, 0


@inline
def _describe_input(tensor: Record, head: Record, parent: Record, code: Any, params: Any) -> None:
    """Describes the memory that a pass reads."""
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
    tensor.more_pad = address_of(floats_from(params, head.more_pad)) if head.more_pad else 0


@inline
def _select(steps: Any, step: Record, args: Record, code: Any, params: Any) -> None:
    """Points the kernels' arguments at a step, its params and its second input."""
    args.step = address_of(step)
    args.params = address_of(floats_from(params, step.params))
    if step.other != NONE:
        _describe(args.other, steps[step.other], code)


@inline
def _round_and_clamp_tile(tile: Record, lowest: Any, highest: Any, rounds: bool) -> None:
    for channel in range(tile.channels):
        values = plane(tile, channel)
        for i in range(0, pixel_count(tile), LANES):
            vstore(round_and_clamp(vload(LANES, values, i), lowest, highest, rounds), values, i)


@inline
def _describe(tensor: Record, step: Record, code: Any) -> None:
    """Describes a step's pixels in memory, as a tensor."""
    tensor.channels, tensor.width, tensor.height = step.channels, step.width, step.height
    tensor.stride_c, tensor.stride_x, tensor.stride_y = step.stride_c, step.stride_x, step.stride_y
    tensor.address = step.address
    tensor.more_pad = 0
    tensor.loader = code[step.loader]
    tensor.held.channels = step.channels
    set_window(tensor.held, step.left, step.top, step.right - step.left, step.bottom - step.top)
