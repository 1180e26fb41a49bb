"""The kernels that pad and flip a tile."""

from typing import Any

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import call
from rocal_py.builtins.shuffle import reverse
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.vector import vload, vstore
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import LANES, floats_from, plane, step_of


@CpuKernel
def pad(args: Record) -> None:
    """Loads the tile from the input, offset by the step's map. Outside the input it gets the pad value."""
    step = step_of(args)
    window = args.output.held
    x, y = window.x, window.y
    window.x, window.y = x + int(step.x0), y + int(step.y0)
    call(args.input.loader, args)
    window.x, window.y = x, y


@CpuKernel
def mirror(args: Record) -> None:
    """Flips the tile in place, along the axes that the step's map reverses."""
    step = step_of(args)
    tile = args.output
    width, height = tile.held.width, tile.held.height
    for channel in range(tile.channels):
        values = plane(tile, channel)
        if step.xx < 0:
            for y in range(height):
                _reverse(values, y * width, (y + 1) * width)
        if step.yy < 0:
            for y in range(height // 2):
                _swap(floats_from(values, y * width), floats_from(values, (height - 1 - y) * width), width)


@inline
def _swap(upper: Any, lower: Any, count: int) -> None:
    """Exchanges `count` floats between two rows."""
    vectors_end = count & -LANES
    for i in range(0, vectors_end, LANES):
        first, second = vload(LANES, upper, i), vload(LANES, lower, i)
        vstore(second, upper, i)
        vstore(first, lower, i)
    for i in range(vectors_end, count):
        upper[i], lower[i] = lower[i], upper[i]


@inline
def _reverse(values: Any, start: int, end: int) -> None:
    """Reverses the floats from `start` up to `end`, in place."""
    while end - start >= LANES:  # the last two vectors may overlap: they agree where they do
        front, back = vload(LANES, values, start), vload(LANES, values, end - LANES)
        vstore(reverse(back), values, start)
        vstore(reverse(front), values, end - LANES)
        start, end = start + LANES, end - LANES
    while end - start > 1:
        values[start], values[end - 1] = values[end - 1], values[start]
        start, end = start + 1, end - 1
