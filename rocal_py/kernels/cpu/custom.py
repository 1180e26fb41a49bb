"""Compiles the functions of users' custom ops into CPU kernels.

The params of such a kernel are an error flag, the image's width and height, and then the op's arguments. A
kernel cannot raise, so it sets the flag if the user's function raises.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numba
import numpy as np
from numba.core import types

from rocal_py.builtins import common, dialect
from rocal_py.builtins.common import clamp
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.declare import Memory, llvm_builtin
from rocal_py.builtins.index_space import FRAME, GUARDED, get_dim_size
from rocal_py.builtins.lanes import each_lane, on_stack
from rocal_py.builtins.memory import call, pointer
from rocal_py.builtins.overloads import in_kernels
from rocal_py.builtins.tensor import Record, pad_values, set_window
from rocal_py.builtins.value import Value, builder, constant
from rocal_py.builtins.vector import splat, vstore
from rocal_py.kernels.cpu.compile_errors import compile_or_explain
from rocal_py.kernels.cpu.kernel import KERNEL_ARGS, CpuKernel
from rocal_py.kernels.cpu.pointwise import bandwise, pointwise
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, params_of, plane
from rocal_py.kernels.cpu.warp import coordinate_map

ERROR_FLAG, WIDTH, HEIGHT, FIRST_ARGUMENT = range(4)  # indices in the params

Keywords = Mapping[str, type]
"""The types of a function's keyword-only arguments, by name and in order. Each is float, int or bool."""

_SIZE_MASK = 2**29 - 1  # changes no size, but shows LLVM that sizes are small and not negative
_TYPES = {float: types.float32, int: types.int64, bool: types.boolean}


def pixel_kernels(function: Any, keywords: Keywords) -> tuple[CpuKernel, CpuKernel | None]:
    """Returns the kernels for a function of one value or three: for colours, and if of one value, for bands.

    The function's keywords `x` and `y`, if it has them, get the pixel's column and row.
    """
    colors = function.__code__.co_argcount
    apply = _compile(function, [types.float32] * colors, keywords, colors)
    arguments = _arguments(keywords, ("x", "y"))

    @inline
    def call_on_colors(values: Any, x: Any, y: Any, params: Any) -> Any:
        results, raised = apply(values + arguments(params, x, common.min(y, int(params[HEIGHT]) - 1)))
        if raised:
            params[ERROR_FLAG] = 1
        return results

    # The last vector of a tile runs past its pixels. Clamping keeps the function's inputs in range there.
    def on_each_color(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Any:
        (red,) = call_on_colors((clamp(r, 0, 255),), x, y, params)
        (green,) = call_on_colors((clamp(g, 0, 255),), x, y, params)
        (blue,) = call_on_colors((clamp(b, 0, 255),), x, y, params)
        return red, green, blue

    def on_pixel(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Any:
        return call_on_colors((clamp(r, 0, 255), clamp(g, 0, 255), clamp(b, 0, 255)), x, y, params)

    formula = inline(on_each_color if colors == 1 else on_pixel)
    return pointwise(formula, cache=False), bandwise(formula, 0, cache=False) if colors == 1 else None


def map_kernel(function: Any, keywords: Keywords) -> CpuKernel:
    """Returns the map kernel of a warp, for a function that gives the input point shown at (x, y)."""
    apply = _compile(function, [types.float32] * 2, keywords, 2)
    arguments = _arguments(keywords)

    @inline
    def locate(x: Any, y: Any, params: Any) -> Any:
        point, raised = apply((x, y) + arguments(params))  # noqa: RUF005 (Numba cannot unpack into a tuple)
        if raised:
            params[ERROR_FLAG] = 1
        return point

    @numba.njit(nogil=True)  # type: ignore[untyped-decorator]
    def locate_rows(rows: Any) -> None:
        for i in range(len(rows)):
            rows[i, 0], rows[i, 1] = locate(rows[i, 0], rows[i, 1], rows[i, 2:])

    def formula(x: Any, y: Any, params: Any) -> Any:
        """Applies the map to NumPy arrays, for boxes and keypoints."""
        points = np.ascontiguousarray(np.stack(np.broadcast_arrays(x, y, *params), axis=-1), np.float32)
        locate_rows(points.reshape(-1, points.shape[-1]))
        return points[..., 0], points[..., 1]

    @in_kernels(formula)
    def on_vectors(x: Any, y: Any, params: Any) -> Any:
        return lambda x, y, params: locate(common.min(x, params[WIDTH] - 0.5), y, params)

    return coordinate_map(formula, cache=False)


def tensor_kernel(function: Any, keywords: Keywords) -> CpuKernel:
    """Returns the kernel for a function that computes its part of an output tensor from a source tensor.

    The step's setup must be `load_framed`.
    """
    apply = _compile(function, [numba.from_dtype(GUARDED)] * 2, keywords, 0)
    arguments = _arguments(keywords)

    def call_function(args: Record) -> None:
        source = on_stack(GUARDED)
        output = on_stack(GUARDED)
        params = params_of(args)
        tile = args.output
        # The same few values describe both tensors, so that LLVM sees how their indices relate.
        channels = tile.channels & _SIZE_MASK
        width = tile.width & _SIZE_MASK
        height = tile.height & _SIZE_MASK
        _describe(source, channels, width, height)
        _lay_out_frames(source, args.scratch)
        source.framed = True
        source.extent = channels * source.stride_c - source.stride_y - FRAME
        for channel in range(4):
            source.pad[channel] = args.input.pad[channel]
        _describe(output, channels, width, height)
        output.held.y, output.held.height = tile.held.y, tile.held.height
        output.address = tile.address
        output.stride_c = tile.stride_c
        output.stride_y = width
        output.extent = channels * tile.stride_c
        _fill(plane(tile, 0), 0, channels * tile.stride_c, 0)
        raised = apply((source, output) + arguments(params))[1]  # noqa: RUF005
        if raised:
            params[ERROR_FLAG] = 1

    return CpuKernel(call_function, cache=False)


def framed_scratch(channels: int, height: Any, width: Any) -> Any:
    """Returns the floats of scratch memory that `load_framed` needs.

    The frame to the right of one row is also the frame to the left of the next.
    """
    return channels * ((height + 2) * (width + FRAME) + FRAME)


@CpuKernel
def load_framed(args: Record) -> None:
    """Loads the whole input into the scratch memory, as float32 planes with a frame of the pad value."""
    tensor = args.input
    spare = pointer(args.spare, KERNEL_ARGS)[0]
    planes = spare.output
    width, height = get_dim_size(tensor, 1), get_dim_size(tensor, 2)
    spare.input = tensor
    _describe(planes, tensor.channels, width, height)
    _lay_out_frames(planes, args.scratch)
    for channel in range(tensor.channels):
        values = plane(planes, channel)
        pad = pad_values(tensor)[min(channel, 3)]
        row_stride = planes.stride_y
        _fill(values, -row_stride - FRAME, row_stride + FRAME, pad)
        for y in range(height):
            _fill(values, y * row_stride + width, FRAME, pad)
        _fill(values, height * row_stride, row_stride, pad)
    call(tensor.loader, spare)


@inline
def _describe(tensor: Record, channels: int, width: int, height: int) -> None:
    """Sets a tensor's sizes, and its window to the whole image."""
    held = tensor.held
    tensor.channels, tensor.width, tensor.height = channels, width, height
    held.channels = channels
    tensor.depth = tensor.count = held.depth = held.count = tensor.stride_x = 1
    set_window(held, 0, 0, width, height)


@inline
def _lay_out_frames(tensor: Record, memory: int) -> None:
    """Sets a tensor's address and strides, leaving room in `memory` for a frame around each plane."""
    tensor.stride_y = tensor.width + FRAME
    tensor.stride_c = (tensor.height + 2) * tensor.stride_y + FRAME
    tensor.address = memory + 4 * (tensor.stride_y + FRAME)


@inline
def _fill(values: Any, start: int, count: int, value: float) -> None:
    """Sets `count` floats to `value`, from index `start` on. `count` must be at least `LANES`."""
    for block in range(block_count(count, LANES)):
        vstore(splat(LANES, np.float32(value)), values, start + block_start(block, count, LANES))


def slots_of(keywords: Keywords, coordinates: tuple[str, ...]) -> dict[str, int]:
    """Returns the index in the params of each keyword argument, by name.

    The keywords named in `coordinates` are left out: they come from the pixel, not from the params.
    """
    op_arguments = [name for name in keywords if name not in (*coordinates, "width", "height")]
    return {"width": WIDTH, "height": HEIGHT} | {
        name: k for k, name in enumerate(op_arguments, FIRST_ARGUMENT)
    }


def _arguments(keywords: Keywords, coordinates: tuple[str, ...] = ()) -> Callable[..., Any]:
    """Returns a built-in that gives the function's keyword arguments as a tuple, in order.

    The built-in takes the params, then a value for each of the `coordinates`.
    """
    slots = slots_of(keywords, coordinates)

    def arguments(params: Memory, *values: Value) -> tuple[Value, ...]:
        def param(slot: int) -> Value:
            return Value(builder().load(builder().gep(params.ir, [constant(slot, np.int64).ir])), np.float32)

        given = dict(zip(coordinates, values, strict=True))
        return tuple(given[name] if name in given else param(slots[name]) for name in keywords)

    return llvm_builtin(arguments) if keywords else inline(lambda *_: ())


def _compile(function: Any, inputs: list[Any], keywords: Keywords, result_count: int) -> Callable[..., Any]:
    """Compiles a user's function, and returns the built-in that calls it on each lane: see `each_lane`.

    Args:
        function: The user's function.
        inputs: The Numba types of its positional arguments.
        keywords: Its keyword-only arguments, which the built-in takes after those, by position.
        result_count: How many numbers it must return.

    Raises:
        GraphError: The function does not compile, or returns something else.
    """
    code = function.__code__
    signature = (*inputs, *(_TYPES[kind] for kind in keywords.values()))
    positional = code.replace(co_argcount=len(signature), co_kwonlyargcount=0)
    compiled = dialect.jit(type(function)(positional, function.__globals__, closure=function.__closure__))
    return each_lane(compile_or_explain(compiled, signature, result_count), result_count)
