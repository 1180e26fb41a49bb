"""Built-ins that read and write tensors, in the launch model of Habana's TPC.

Each launch of a kernel computes one part of its output's index space. A read outside a tensor gives the
tensor's pad value. Dimensions 0 to 4 are channel, x, y, z and n, as are the lanes of an `int5`.
"""

from typing import Any

import numpy as np
from numba.core.errors import TypingError
from numpy.lib.array_utils import byte_bounds

from rocal_py.builtins.casts import convert_sat
from rocal_py.builtins.common import clamp, dot, select
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.declare import NUMBERS, Builtin, named
from rocal_py.builtins.memory import pointer
from rocal_py.builtins.overloads import in_kernels
from rocal_py.builtins.small_vectors import int5
from rocal_py.builtins.tensor import TENSOR, Record, element_index
from rocal_py.builtins.vector import iota, splat, vload, vstore

GUARDED = np.dtype(
    [*TENSOR.descr, ("extent", np.uint64), ("restrided", np.bool_), ("framed", np.bool_)], align=True
)
"""The record of a bounds-checked float32 tensor, which users' ops get.

Its memory is `extent` elements from its address on, and no accessor can reach outside that. `restrided` says
that the op has set a stride, so that each index must be checked against `extent`.

If it is `framed`, memory holds the pad value for a row above and below it and `FRAME` columns to each side.
A stencil then needs no other path at the edges.
"""
FRAME = _LANES = 16


@inline
def get_index_space_offset(output: Record) -> Any:
    """Returns, as an `int5`, the first index of the part of `output` that this launch computes."""
    part = output.held
    return int5(part.c, part.x, part.y, part.z, part.n)


@inline
def get_index_space_size(output: Record) -> Any:
    """Returns, as an `int5`, the size of the part of `output` that this launch computes."""
    part = output.held
    return int5(part.channels, part.width, part.height, part.depth, part.count)


@inline
def get_dim_size(tensor: Record, dim: int) -> Any:
    """Returns the size of the whole `tensor` along dimension `dim`, from 0 to 4."""
    return (tensor.channels, tensor.width, tensor.height, tensor.depth, tensor.count)[dim]


@inline
def get_dim_stride(tensor: Record, dim: int) -> Any:
    """Returns how many elements apart neighbours lie along dimension `dim` of `tensor`; may be negative."""
    return (tensor.stride_c, tensor.stride_x, tensor.stride_y, tensor.stride_z, tensor.stride_n)[dim]


@inline
def set_dim_stride(tensor: Record, dim: int, stride: int) -> None:
    """Sets the `stride` of `tensor` along dimension `dim`, in elements. It may be negative.

    Every index inside the tensor that the kernel uses must still lie in the tensor's memory.

    Raises:
        IndexError: `dim` is not from 0 to 4.
    """
    _mark_changed(tensor, True)
    if dim == 0:
        tensor.stride_c = stride
    elif dim == 1:
        tensor.stride_x = stride
    elif dim == 2:
        tensor.stride_y = stride
    elif dim == 3:
        tensor.stride_z = stride
    elif dim == 4:
        tensor.stride_n = stride
    else:
        raise IndexError("a tensor has dimensions 0 to 4")


def _mark_changed(tensor: Any, restrided: bool) -> None:
    """Tells a `GUARDED` tensor that its pad value or its strides have changed. Others need nothing."""


@in_kernels(_mark_changed)
def _mark_changed_in_kernel(tensor: Any, restrided: Any) -> Any:
    def mark(tensor: Any, restrided: bool) -> None:
        tensor.framed = False
        tensor.restrided = tensor.restrided | restrided

    return mark if "framed" in tensor.fields else lambda tensor, restrided: None


def _is_framed(tensor: Any) -> bool:
    """Whether the tensor is `GUARDED` and its frame of pad values is still valid. Never so in Python."""
    return False


@in_kernels(_is_framed)
def _is_framed_in_kernel(tensor: Any) -> Any:
    return (lambda tensor: tensor.framed) if "framed" in tensor.fields else lambda tensor: False


def _pad_accessors(name: str, dtype: type[np.generic]) -> tuple[Builtin, Builtin]:
    """Returns the built-ins `get_pad_value_<name>` and `set_pad_value_<name>`."""

    def get_value(tensor: Record) -> Any:
        return convert_sat(tensor.pad[0], dtype)

    def set_value(tensor: Record, value: float) -> None:
        _mark_changed(tensor, False)
        for channel in range(4):
            tensor.pad[channel] = convert_sat(value, dtype)

    converted = f"converted to {dtype.__name__} by `convert_sat`"
    get_doc = f"Returns the pad value of the first channel of `tensor`, {converted}."
    set_doc = f"Sets the pad value of every channel of `tensor` to `value`, {converted}."
    return (
        inline(named(f"get_pad_value_{name}", get_doc, get_value)),
        inline(named(f"set_pad_value_{name}", set_doc, set_value)),
    )


get_pad_value_float, set_pad_value_float = _pad_accessors("float", np.float32)
get_pad_value_int, set_pad_value_int = _pad_accessors("int", np.int32)
get_pad_value_uint, set_pad_value_uint = _pad_accessors("uint", np.uint32)
get_pad_value_short, set_pad_value_short = _pad_accessors("short", np.int16)
get_pad_value_ushort, set_pad_value_ushort = _pad_accessors("ushort", np.uint16)
get_pad_value_char, set_pad_value_char = _pad_accessors("char", np.int8)
get_pad_value_uchar, set_pad_value_uchar = _pad_accessors("uchar", np.uint8)


@inline
def read_tensor(tensor: Record, at: Any, dtype: Any) -> Any:
    """Returns one element of a tensor, or the channel's pad value if the index is outside the tensor.

    Args:
        tensor: A tensor from `as_tensor`, or one that an op of your own was given.
        at: The index (c, x, y, z, n), as an `int5` or five integers.
        dtype: The tensor's own element type, such as `np.float32`.
    """
    if _is_framed(tensor):
        if _in_plane(tensor, at) & (at[1] >= -FRAME) & (at[1] < tensor.width + FRAME):
            memory, index = _element(
                tensor, element_index(tensor, at[0], at[1], _framed_row(tensor, at)), dtype
            )
            return memory[index]
    elif _contains(tensor.held, at):
        memory, index = _element(tensor, _index_of(tensor, at), dtype)
        return memory[index]
    return _pad_value(tensor, at[0], dtype)


@inline
def write_tensor(tensor: Record, at: Any, value: float, dtype: Any) -> None:
    """Stores one element of a tensor, or does nothing if the index is outside the tensor.

    Args:
        tensor: A tensor from `as_tensor`, or one that an op of your own was given.
        at: The index (c, x, y, z, n), as an `int5` or five integers.
        value: The number, which is stored as `convert_sat(value, dtype)`.
        dtype: The tensor's own element type, such as `np.float32`.
    """
    if _contains(tensor.held, at):
        memory, index = _element(tensor, _index_of(tensor, at), dtype)
        memory[index] = convert_sat(value, dtype)


@inline
def read_vector(tensor: Record, at: Any, dtype: Any) -> Any:
    """Returns a vector of 16 neighbours along x, from the index `at` on. For kernels only.

    The arguments, and the pad value in lanes outside the tensor, are as for `read_tensor`.
    """
    if _is_framed(tensor):
        c = clamp(np.int64(at[0]), 0, tensor.channels - 1)
        x = clamp(np.int64(at[1]), -FRAME, tensor.width)
        index = element_index(tensor, c, x, _framed_row(tensor, at))
        values = vload(_LANES, _vector_memory(tensor, index, dtype), index)
        return select(_in_plane(tensor, at), values, _pad_value(tensor, at[0], dtype))
    vector = splat(_LANES, convert_sat(0, dtype))
    for lane in range(_LANES):
        vector = select(iota(_LANES) == lane, read_tensor(tensor, _along_x(at, lane), dtype), vector)
    return vector


@inline
def write_vector(tensor: Record, at: Any, vector: Any, dtype: Any) -> None:
    """Stores the 16 lanes of `vector` as neighbours along x, from the index `at` on. For kernels only.

    The other arguments are as for `write_tensor`. Lanes outside the tensor are not stored.
    """
    values = convert_sat(select(iota(_LANES) >= 0, vector, vector), dtype)  # refuses other lengths
    index = _index_of(tensor, at)
    if _contains(tensor.held, at) & _contains(tensor.held, _along_x(at, _LANES - 1)) & (tensor.stride_x == 1):
        vstore(values, _vector_memory(tensor, index, dtype), index)
    else:
        for lane in range(_LANES):
            write_tensor(tensor, _along_x(at, lane), values[lane], dtype)


@inline
def _pad_value(tensor: Record, c: int, dtype: Any) -> Any:
    """Returns the pad value of channel `c`. Channels past the fourth take the fourth's."""
    pad = tensor.pad  # `select` in place of an index, so that the tensor can stay in registers
    return convert_sat(select(c < 2, select(c < 1, pad[0], pad[1]), select(c < 3, pad[2], pad[3])), dtype)


@inline
def _in_plane(tensor: Record, at: Any) -> Any:
    """Whether the index's channel, z and n are inside a framed tensor, whatever its x and y."""
    return (at[0] >= 0) & (at[0] < tensor.channels) & ((at[3] | at[4]) == 0)


@inline
def _framed_row(tensor: Record, at: Any) -> Any:
    """Returns the index's y, clamped to the frame's rows above and below the tensor."""
    return clamp(np.int64(at[2]), -1, tensor.height)


@inline
def _along_x(at: Any, count: int) -> Any:
    """Returns the index moved `count` elements along x."""
    return at[0], at[1] + count, at[2], at[3], at[4]


@inline
def _vector_memory(tensor: Record, index: int, dtype: Any) -> Any:
    """Returns the memory that holds a vector at `index`. A guarded tensor checks both of its ends."""
    _element(tensor, index + _LANES - 1, dtype)
    return _element(tensor, index, dtype)[0]


@inline
def _contains(part: Record, at: Any) -> Any:
    """Whether an `INDEX_SPACE` contains the index."""
    c, x, y, z, n = at[0] - part.c, at[1] - part.x, at[2] - part.y, at[3] - part.z, at[4] - part.n
    in_image = (c < part.channels) & (x < part.width) & (y < part.height)
    return ((c | x | y | z | n) >= 0) & in_image & (z < part.depth) & (n < part.count)


@inline
def _index_of(tensor: Record, at: Any) -> Any:
    """Returns how many elements after the tensor's `address` the element at this index lies."""
    part = tensor.held
    beyond_image = (at[3] - part.z) * tensor.stride_z + (at[4] - part.n) * tensor.stride_n
    return element_index(tensor, at[0] - part.c, at[1], at[2]) + beyond_image


def _element(tensor: Any, index: Any, dtype: Any) -> Any:
    """Returns `(memory, i)`, where `memory[i]` lies `index` elements after the tensor's `address`.

    This is the Python version, which checks the dtype and the bounds against the array behind the tensor.
    """
    array = tensor.base.array
    if array.dtype != dtype:
        raise TypeError(f"the tensor holds {array.dtype}, not {np.dtype(dtype)}")
    address = int(tensor.address + index * array.itemsize)
    start, end = byte_bounds(array)
    if not start <= address < end:
        raise IndexError("the tensor's strides lead outside its array")
    # A view of two elements, whose stride puts the second at the address.
    return np.lib.stride_tricks.as_strided(array, (2,), (address - array.ctypes.data,)), 1


@in_kernels(_element)
def _element_in_kernel(tensor: Any, index: Any, dtype: Any) -> Any:
    """Gives the code of `_element` in a kernel, where only a `GUARDED` tensor is checked."""
    if "extent" not in tensor.fields:
        return lambda tensor, index, dtype: (pointer(tensor.address, dtype), index)
    if str(dtype.dtype) != "float32":
        raise TypingError(f"the tensors of an op hold float32, not {dtype.dtype}")

    def guarded(tensor: Any, index: Any, dtype: Any) -> Any:
        if tensor.restrided and np.uint64(index) >= tensor.extent:
            raise IndexError("the tensor's strides lead outside its memory")
        return pointer(tensor.address, dtype), index

    return guarded


class _Descriptor(np.ndarray[Any, Any]):
    """An array that holds one tensor record, and keeps alive the array that the record points into."""

    array: Any


def as_tensor(array: Any, pad: float = 0, *, offset: Any = 0, size: Any = None) -> Record:
    """Returns a tensor that shares an array's memory. Call it from Python, and pass the result to a kernel.

    Args:
        array: A writable NumPy array with at most five axes. Its last axis becomes dimension 0, the channel,
            as in an HWC image.
        pad: What a read outside the tensor gives: one number, or four by channel.
        offset: The first index of the part that the tensor holds, as five numbers. That part is the index
            space of one launch, and the rest of the array counts as outside.
        size: The size of that part, as five numbers. By default it reaches the end of the array.

    Raises:
        TypeError: `array` is not a NumPy array of integers, float32 or float64 in native byte order.
        ValueError: It is read-only, has too many axes or strides that split elements, or does not contain the
            part.

    Example:
        >>> import numpy as np
        >>> from rocal_py.builtins import as_tensor, read_tensor
        >>> image = np.arange(6, dtype=np.uint8).reshape(2, 3, 1)
        >>> tensor = as_tensor(image, pad=255)
        >>> [int(read_tensor(tensor, (0, x, 1, 0, 0), np.uint8)) for x in (-1, 0, 1)]
        [255, 3, 4]
    """
    if not isinstance(array, np.ndarray) or array.dtype.name not in NUMBERS or not array.dtype.isnative:
        raise TypeError(f"a tensor is made from a NumPy array of {', '.join(NUMBERS)}, in native byte order")
    if array.ndim > 5:
        raise ValueError(f"a tensor has at most 5 dimensions, not {array.ndim}")
    if not array.flags.writeable or any(stride % array.itemsize for stride in array.strides):
        raise ValueError("a tensor needs a writable array with strides of whole elements; pass a copy")
    whole = array[(None,) * (5 - array.ndim)].T
    first = int5(offset)
    extent = whole.shape - first if size is None else int5(size)
    if (first < 0).any() or (extent < 0).any() or (first + extent > whole.shape).any():
        raise ValueError(f"a part of size {extent} at {first} lies outside a tensor of size {whole.shape}")
    strides = [stride // array.itemsize for stride in whole.strides]
    address = array.ctypes.data + dot(first, whole.strides)
    descriptor = _Descriptor(1, (np.record, TENSOR))
    descriptor.array = array
    descriptor[0] = (*whole.shape, *strides, (*first, *extent), address, 0, pad, 0)
    return descriptor[0]
