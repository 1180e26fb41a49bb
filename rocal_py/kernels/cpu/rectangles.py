"""Primitives that change one rectangle of an image, and touch no pixel outside it.

The coefficients start with its left, top, right and bottom. It lies inside the image, and may be empty.
"""

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import call, pointer
from rocal_py.builtins.tensor import Record, element_index, set_window
from rocal_py.kernels.cpu.tile import coefficients, plane, step_of
from rocal_py.kernels.primitive import LAUNCH, Primitive


@inline
def _overlap(launch: Record) -> tuple[int, int, int, int]:
    """The left, top, width and height of the rectangle's part in the tile. A side may be negative."""
    space, terms = launch.output.held, coefficients(launch)
    left, top = max(int(terms[0]), space.x), max(int(terms[1]), space.y)
    right, bottom = min(int(terms[2]), space.x + space.width), min(int(terms[3]), space.y + space.height)
    return left, top, right - left, bottom - top


@Primitive
def fill(launch: Record) -> None:
    """With the step's pad value."""
    tile = launch.output
    left, top, width, height = _overlap(launch)
    for channel in range(tile.channels):
        values, value = plane(tile, 0), step_of(launch).pad[min(channel, 3)]
        for y in range(top, top + height):
            start = element_index(tile, channel, left, y)
            for i in range(start, start + width):
                values[i] = value


@Primitive
def paste(launch: Record) -> None:
    """With `other`, which is as large as the rectangle. Its loader writes straight into the tile."""
    tile, terms = launch.output, coefficients(launch)
    left, top, width, height = _overlap(launch)
    if width > 0 and height > 0:
        spare = pointer(launch.spare, LAUNCH)[0]
        spare.input = launch.other
        spare.output = tile
        spare.output.address += 4 * element_index(tile, 0, left, top)
        set_window(spare.output.held, left - int(terms[0]), top - int(terms[1]), width, height)
        call(launch.other.loader, spare)
