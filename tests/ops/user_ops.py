"""Ops as a user would write them."""

import math

import numpy as np

import rocal_py as rp
from rocal_py.builtins import (
    get_dim_size,
    get_dim_stride,
    get_index_space_offset,
    get_index_space_size,
    get_pad_value_float,
    read_tensor,
    read_vector,
    set_dim_stride,
    set_pad_value_float,
    write_tensor,
    write_vector,
)

SQUARES = np.arange(256) ** 2 / 255


@rp.custom_op("pixel")
def dim(value, *, gain=0.5):
    """Darker."""
    return value * gain


def wave(phase):
    return 0.5 + 0.5 * math.sin(phase)


@rp.custom_op("pixel")
def medley(r, g, b, *, x, y, width, height, steps: int = 3, swap=True):
    if swap and (x + y) % 2:
        r, b = b, r
    if g < 100:
        g = 0
    for _ in range(steps):
        g += 2.5
    return (r - 100) // 8 % 5 * 40, g * wave(x / width * math.pi + y / height), SQUARES[int(b + 0.5)]


@rp.custom_op("map")
def sway(x, y, *, height, amplitude=4):
    if y < 10:
        return x, y
    return x + amplitude * math.sin((y - 10) / height * 6), y


@rp.custom_op("kernel", keeps_geometry=True)
def slope(source, output, *, dx: int = 1, dy: int = 1, dc: int = 0, vectors=False):
    start = get_index_space_offset(output)
    end = start + get_index_space_size(output)
    for c in range(start.c, end.c):
        for y in range(start.y, end.y):
            for x in range(start.x, end.x, 16 if vectors else 1):
                here, there = (c, x, y, 0, 0), (c + dc, x + dx, y + dy, 0, 0)
                if vectors:
                    both = read_vector(source, here, np.float32) + read_vector(source, there, np.float32)
                    write_vector(output, here, both / 2, np.float32)
                else:
                    total = read_tensor(source, here, np.float32) + read_tensor(source, there, np.float32)
                    write_tensor(output, here, total / 2, np.float32)


@rp.custom_op("kernel")
def survey(source, output, *, stretch: int = 1):
    """Writes what the accessors say to the start of each launch's first row, and scribbles outside."""
    at, size = get_index_space_offset(output), get_index_space_size(output)
    pad = get_pad_value_float(source)
    set_pad_value_float(source, 7)
    set_dim_stride(source, 1, stretch * get_dim_stride(source, 1))
    facts = (
        *(float(at.y), float(size.y), float(size.x), float(size.c)),
        *(float(get_dim_size(source, 1)), float(get_dim_size(output, 2)), pad),
        *(
            read_tensor(source, (0, -1, 0, 0, 0), np.float32),
            read_tensor(source, (1, 3, at.y, 0, 0), np.float32),
        ),
    )
    for x, fact in enumerate(facts):
        write_tensor(output, (0, x, at.y, 0, 0), fact, np.float32)
    for outside in (-1, 0, at.y), (3, 0, at.y), (1, -1, at.y), (1, size.x, at.y), (1, 0, at.y + size.y):
        write_tensor(output, (outside[0], outside[1], outside[2], 0, 0), 99, np.float32)
