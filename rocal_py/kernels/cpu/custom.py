"""Primitives from users' functions.

Their params are an alarm, the image's width and height, and then the op's arguments. A kernel cannot raise,
so where the function does, it sets the alarm.
"""

import re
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
from rocal_py.errors import GraphError
from rocal_py.kernels.cpu.kernel import KERNEL_ARGS, CpuKernel
from rocal_py.kernels.cpu.pointwise import pointwise
from rocal_py.kernels.cpu.tile import LANES, block_count, block_start, params_of, plane
from rocal_py.kernels.cpu.warp import coordinate_map

ALARM, WIDTH, HEIGHT, FIRST_ARGUMENT = range(4)

Keywords = Mapping[str, type]
"""A function's keyword-only parameters, in order: each is a float, an int or a bool."""

_SMALL = 2**29 - 1
_TYPES = {float: types.float32, int: types.int64, bool: types.boolean}
_SPECIFIC = re.compile(r"raised a specific error:\s+\w+: (?!Failed in)(.+)")
_UNMATCHED = re.compile(r">>> (\w+\(.*)")


def pixel_kernel(function: Any, keywords: Keywords) -> CpuKernel:
    """The function maps one colour value, or three. Its keywords `x` and `y` are the pixel's place."""
    colors = function.__code__.co_argcount
    apply = _compile(function, [types.float32] * colors, keywords, colors)
    arguments = _arguments(keywords, ("x", "y"))

    @inline
    def on_colors(values: Any, x: Any, y: Any, params: Any) -> Any:
        results, raised = apply(values + arguments(params, x, common.min(y, int(params[HEIGHT]) - 1)))
        if raised:
            params[ALARM] = 1
        return results

    # The last vector of a tile runs past its pixels, and the function must see nothing wild there.
    def on_each(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Any:
        (red,) = on_colors((clamp(r, 0, 255),), x, y, params)
        (green,) = on_colors((clamp(g, 0, 255),), x, y, params)
        (blue,) = on_colors((clamp(b, 0, 255),), x, y, params)
        return red, green, blue

    def on_all(r: Any, g: Any, b: Any, x: Any, y: Any, params: Any) -> Any:
        return on_colors((clamp(r, 0, 255), clamp(g, 0, 255), clamp(b, 0, 255)), x, y, params)

    return pointwise(inline(on_each if colors == 1 else on_all), cache=False)


def map_kernel(function: Any, keywords: Keywords) -> CpuKernel:
    """The function gives the point of the input that shows at (x, y)."""
    apply, arguments = _compile(function, [types.float32] * 2, keywords, 2), _arguments(keywords)

    @inline
    def locate(x: Any, y: Any, params: Any) -> Any:
        point, raised = apply((x, y) + arguments(params))  # noqa: RUF005 (Numba cannot unpack into a tuple)
        if raised:
            params[ALARM] = 1
        return point

    @numba.njit(nogil=True)  # type: ignore[untyped-decorator]
    def locate_rows(rows: Any) -> None:
        for i in range(len(rows)):
            rows[i, 0], rows[i, 1] = locate(rows[i, 0], rows[i, 1], rows[i, 2:])

    def formula(x: Any, y: Any, params: Any) -> Any:
        """On arrays, for boxes and keypoints."""
        points = np.ascontiguousarray(np.stack(np.broadcast_arrays(x, y, *params), axis=-1), np.float32)
        locate_rows(points.reshape(-1, points.shape[-1]))
        return points[..., 0], points[..., 1]

    @in_kernels(formula)
    def on_vectors(x: Any, y: Any, params: Any) -> Any:
        return lambda x, y, params: locate(common.min(x, params[WIDTH] - 0.5), y, params)

    return coordinate_map(formula, cache=False)


def tensor_kernel(function: Any, keywords: Keywords) -> CpuKernel:
    """The function computes its part of an output from a source. `unpack` must be its setup."""
    apply = _compile(function, [numba.from_dtype(GUARDED)] * 2, keywords, 0)
    arguments = _arguments(keywords)

    def launch_kernel(args: Record) -> None:
        source, output, params = on_stack(GUARDED), on_stack(GUARDED), params_of(args)
        tile = args.output
        # The same few values describe both tensors, so that LLVM sees how their indices relate.
        channels, width, height = tile.channels & _SMALL, tile.width & _SMALL, tile.height & _SMALL
        _describe(source, channels, width, height)
        _lay_frames(source, args.scratch)
        source.framed, source.extent = True, channels * source.stride_c - source.stride_y - FRAME
        for channel in range(4):
            source.pad[channel] = args.input.pad[channel]
        _describe(output, channels, width, height)
        output.held.y, output.held.height = tile.held.y, tile.held.height
        output.address, output.stride_c, output.stride_y = tile.address, tile.stride_c, width
        output.extent = channels * tile.stride_c
        _fill(plane(tile, 0), 0, channels * tile.stride_c, 0)
        if apply((source, output) + arguments(params))[1]:  # noqa: RUF005
            params[ALARM] = 1

    return CpuKernel(launch_kernel, cache=False)


def framed_size(channels: int, height: Any, width: Any) -> Any:
    """The floats of scratch memory that `unpack` needs. Rows share the frame between them."""
    return channels * ((height + 2) * (width + FRAME) + FRAME)


@CpuKernel
def unpack(args: Record) -> None:
    """Loads the whole input into the scratch memory, as float32 planes in frames of the pad value."""
    tensor, spare = args.input, pointer(args.spare, KERNEL_ARGS)[0]
    planes, width, height = spare.output, get_dim_size(tensor, 1), get_dim_size(tensor, 2)
    spare.input = tensor
    _describe(planes, tensor.channels, width, height)
    _lay_frames(planes, args.scratch)
    for channel in range(tensor.channels):
        values, pad, pitch = plane(planes, channel), pad_values(tensor)[min(channel, 3)], planes.stride_y
        _fill(values, -pitch - FRAME, pitch + FRAME, pad)
        for y in range(height):
            _fill(values, y * pitch + width, FRAME, pad)
        _fill(values, height * pitch, pitch, pad)
    call(tensor.loader, spare)


@inline
def _describe(tensor: Record, channels: int, width: int, height: int) -> None:
    held = tensor.held
    tensor.channels, tensor.width, tensor.height, held.channels = channels, width, height, channels
    tensor.depth = tensor.count = held.depth = held.count = tensor.stride_x = 1
    set_window(held, 0, 0, width, height)


@inline
def _lay_frames(tensor: Record, memory: int) -> None:
    tensor.stride_y = tensor.width + FRAME
    tensor.stride_c = (tensor.height + 2) * tensor.stride_y + FRAME
    tensor.address = memory + 4 * (tensor.stride_y + FRAME)


@inline
def _fill(values: Any, start: int, count: int, value: float) -> None:
    """At least a vector of them."""
    for block in range(block_count(count, LANES)):
        vstore(splat(LANES, np.float32(value)), values, start + block_start(block, count, LANES))


def slots_of(keywords: Keywords, places: tuple[str, ...]) -> dict[str, int]:
    """Which param each keyword argument is, but for the `places`."""
    own = [name for name in keywords if name not in (*places, "width", "height")]
    return {"width": WIDTH, "height": HEIGHT} | {name: k for k, name in enumerate(own, FIRST_ARGUMENT)}


def _arguments(keywords: Keywords, places: tuple[str, ...] = ()) -> Callable[..., Any]:
    """A built-in of the params and the `places`, which gives the function's keyword arguments in order."""
    slots = slots_of(keywords, places)

    def arguments(params: Memory, *values: Value) -> tuple[Value, ...]:
        def param(slot: int) -> Value:
            return Value(builder().load(builder().gep(params.ir, [constant(slot, np.int64).ir])), np.float32)

        given = dict(zip(places, values, strict=True))
        return tuple(given[name] if name in given else param(slots[name]) for name in keywords)

    return llvm_builtin(arguments) if keywords else inline(lambda *_: ())


def _compile(function: Any, inputs: list[Any], keywords: Keywords, count: int) -> Callable[..., Any]:
    """`each_lane` of the function, which must return `count` numbers."""
    code, signature = function.__code__, (*inputs, *(_TYPES[kind] for kind in keywords.values()))
    positional = code.replace(co_argcount=len(signature), co_kwonlyargcount=0)
    compiled = dialect.jit(type(function)(positional, function.__globals__, closure=function.__closure__))
    try:
        compiled.compile(signature)
    except Exception as error:  # Numba lets errors of any type through
        raise GraphError(_explain(error, code)) from None
    result = compiled.overloads[signature]
    returned = result.signature.return_type
    items = (
        returned if isinstance(returned, types.BaseTuple) else [] if returned == types.none else [returned]
    )
    if len(items) != count or not all(
        isinstance(x, types.Float | types.Integer | types.Boolean) for x in items
    ):
        wanted = f"{count} number(s) on every path" if count else "nothing"
        place = f"{code.co_filename}:{code.co_firstlineno}"
        raise GraphError(f"{place}: {code.co_name} must return {wanted}, not {returned}")
    return each_lane(result, count)


def _explain(error: Exception, code: Any) -> str:
    """The user's line, and the innermost reason in Numba's report."""
    report = re.sub(r"\x1b\[[\d;]*m", "", str(error))
    place = getattr(error, "loc", None) or numba.core.ir.Loc(code.co_filename, code.co_firstlineno)
    # Numba nests the report of each call in its caller's, and the last reason is the innermost.
    reasons = _SPECIFIC.findall(report) or [f"there is no {call}" for call in _UNMATCHED.findall(report)]
    reason = reasons[-1] if reasons else re.sub(r"^Failed in.*\n", "", report).partition("\n")[0]
    source = "".join(place.get_lines()[place.line - 1 : place.line]).strip()
    return f"{place.filename}:{place.line}: cannot compile `{source}`: {reason}"
