"""The kernels that change pixels as saving them as a JPEG and loading it would.

The setup, `compress`, takes the image through libjpeg's lossy stages to planes of Y, Cb and Cr, the last two
at half the size. The kernel, `decompress`, turns windows of those planes back into colours. Entropy coding
loses nothing, so it is left out.

Both have the same params: libjpeg's percentage for scaling the quantisation tables, and the size of one grey
level.
"""

from typing import Any

import numpy as np

from rocal_py.builtins.common import clamp, convert, mad
from rocal_py.builtins.compiler import inline
from rocal_py.builtins.gather import gather
from rocal_py.builtins.memory import call, pointer
from rocal_py.builtins.shuffle import vload_planes, vload_rows, vstore_planes
from rocal_py.builtins.tensor import Record
from rocal_py.builtins.vector import iota, vload, vstore
from rocal_py.formulas.jpeg_artifacts import (
    DCT,
    QUANTIZATION_TABLES,
    mean_chroma,
    quantize,
    scale_quantum,
    to_level,
    to_rgb,
    to_ycbcr,
)
from rocal_py.kernels.cpu.kernel import CpuKernel
from rocal_py.kernels.cpu.tile import LANES, block_count, load_window, params_of, plane

_BASES = np.hstack([DCT, DCT.T])  # the DCT matrix beside its transpose

# The work area is rows of 16 floats, so 8×8 matrices lie in pairs.
# These are the indices at which its parts start, and then its size.
_DCT, _QUANTA, _TEMPORARY, _LUMA, _CHROMA, _WORK_SIZE = (128 * pairs for pairs in (0, 1, 2, 3, 5, 6))
_BORDER = LANES  # spare bytes on each side of a row of chroma


def jpeg_scratch(channels: int, height: Any, width: Any) -> Any:
    """Returns the floats of scratch memory for the work area, a strip of 16 rows, and the planes of bytes."""
    return _WORK_SIZE + (16 * channels + (height + 16) // 2) * (width + 16 + 2 * _BORDER)


@inline
def _planes(args: Record) -> tuple[Any, Any, Any, int, int]:
    """Returns pointers to the Y, Cb and Cr planes, then the row strides of luma and of chroma."""
    tensor = args.input
    width, height = 16 * block_count(tensor.width, 16), 16 * block_count(tensor.height, 16)
    start = args.scratch + 4 * (_WORK_SIZE + 16 * tensor.channels * (width + 4))
    chroma_stride = width // 2 + 2 * _BORDER
    cb = start + width * height + _BORDER
    cr = cb + chroma_stride * height // 2
    return pointer(start, np.uint8), pointer(cb, np.uint8), pointer(cr, np.uint8), width, chroma_stride


@CpuKernel
def compress(args: Record) -> None:
    """Fills the Y, Cb and Cr planes with the whole input, after quantising it 16×16 pixels at a time."""
    tensor = args.input
    params = params_of(args)
    work = pointer(args.scratch, np.float32)
    for i in range(0, 128, 16):
        vstore(vload(16, _BASES, i), work, _DCT + i)
        vstore(scale_quantum(vload(16, QUANTIZATION_TABLES, i), params[0]), work, _QUANTA + i)
    y_plane, cb_plane, cr_plane, luma_stride, chroma_stride = _planes(args)
    for top in range(0, tensor.height, 16):
        rows = min(16, tensor.height - top)
        strip = load_window(args, tensor, args.scratch + 4 * _WORK_SIZE, 0, top, tensor.width, rows)
        for left in range(0, tensor.width, 16):
            _to_ycbcr(work, strip, tensor.channels, left, 1 / params[1])
            for block in range(6):  # four of Y, then Cb and Cr
                block_index = _LUMA + block // 2 * 128 + block % 2 * 8
                _quantize(work, block_index, _QUANTA + 8 * (block >= 4))
            for y in range(16):
                vstore(_to_bytes(vload(16, work, _LUMA + 16 * y)), y_plane, (top + y) * luma_stride + left)
            for y in range(8):
                to = (top // 2 + y) * chroma_stride + left // 2
                vstore(_to_bytes(vload(8, work, _CHROMA + 16 * y)), cb_plane, to)
                vstore(_to_bytes(vload(8, work, _CHROMA + 16 * y + 8)), cr_plane, to)
    # Upsampling reads one chroma value past each end of a row, so the edge values repeat.
    for start in range(0, (tensor.height + 1) // 2 * chroma_stride, chroma_stride):
        last = start + (tensor.width - 1) // 2
        cb_plane[start - 1] = cb_plane[start]
        cb_plane[last + 1] = cb_plane[last]
        cr_plane[start - 1] = cr_plane[start]
        cr_plane[last + 1] = cr_plane[last]


@inline
def _to_bytes(centered: Any) -> Any:
    """Rounds values that are centred on 0 to bytes that are centred on 128."""
    return convert(to_level(centered), np.uint8)


@inline
def _to_ycbcr(work: Any, strip: Record, channels: int, left: int, scale: float) -> None:
    """Puts 16×16 pixels of a strip in the work area as Y, Cb and Cr, centred on 0.

    Chroma is averaged over 2×2 pixels. Past the edges of the image, the last row and column repeat.
    """
    values = plane(strip, 0)
    plane_stride = strip.stride_c if channels >= 3 else 0
    width = strip.held.width
    last = strip.held.height - 1
    for y in range(16):
        start = min(y, last) * width + left
        count = width - left
        r = _load_clamped(values, start, count) * scale
        g = _load_clamped(values, start + plane_stride, count) * scale
        b = _load_clamped(values, start + 2 * plane_stride, count) * scale
        luma, cb, cr = to_ycbcr(r, g, b)
        vstore(luma, work, _LUMA + 16 * y)
        vstore(cb, work, _TEMPORARY + y % 2 * 32)
        vstore(cr, work, _TEMPORARY + y % 2 * 32 + 16)
        if y % 2 and y - 1 > last:  # both rows are below the image: repeat the last row of chroma
            vstore(vload(16, work, _CHROMA + 8 * (y - 3)), work, _CHROMA + 8 * (y - 1))
        elif y % 2:
            upper, lower = vload_planes(2, 16, work, _TEMPORARY), vload_planes(2, 16, work, _TEMPORARY + 32)
            total = upper[0] + upper[1] + lower[0] + lower[1]
            vstore(mean_chroma(total, convert(iota(16) & 1, np.float32)), work, _CHROMA + 8 * (y - 1))


@inline
def _load_clamped(values: Any, start: int, count: int) -> Any:
    """Returns 16 values from `start` on. If `count` is less than 16, the last of that many repeats."""
    return vload(16, values, start) if count >= 16 else gather(values, clamp(iota(16), 0, count - 1) + start)


@inline
def _quantize(work: Any, block: int, quanta: int) -> None:
    """Quantises an 8×8 block in place: a DCT, rounding to multiples of the quanta, and an inverse DCT."""
    _multiply(work, _DCT, block, _TEMPORARY)
    _multiply(work, _TEMPORARY, _DCT + 8, block)
    for i in range(0, 128, 16):
        vstore(quantize(vload(8, work, block + i), vload(8, work, quanta + i)), work, block + i)
    _multiply(work, _DCT + 8, block, _TEMPORARY)
    _multiply(work, _TEMPORARY, _DCT, block)


@inline
def _multiply(work: Any, left: int, right: int, product: int) -> None:
    """Multiplies two 8×8 matrices. `left`, `right` and `product` are indices in the work area."""
    rows = vload_rows(8, work, right, 16)
    for row in range(0, 128, 16):
        total = rows[0] * work[left + row]
        for k in range(1, 8):
            total = mad(rows[k], work[left + row + k], total)
        vstore(total, work, product + row)


@CpuKernel
def decompress(args: Record) -> None:
    """Fills the tile with the colours of the planes that `compress` has made. Alpha is kept as it is."""
    tile = args.output
    window = args.output.held
    unit = params_of(args)[1]
    if tile.channels > 3:  # loads the alpha channel
        call(args.input.loader, args)
    y_plane, cb_plane, cr_plane, luma_stride, chroma_stride = _planes(args)
    values = plane(tile, 0)
    plane_stride = tile.stride_c if tile.channels >= 3 else 0
    chroma_row = pointer(args.scratch + 4 * _WORK_SIZE, np.float32)
    cr_start = luma_stride + 2 * LANES
    for y in range(window.y, window.y + window.height):
        far_row = clamp(y // 2 + y % 2 * 2 - 1, 0, (tile.height - 1) // 2)
        near, far = y // 2 * chroma_stride, far_row * chroma_stride
        for x in range(window.x // 2, (window.x + window.width + 1) // 2, LANES):
            vstore_planes(_upsample_chroma(cb_plane, near + x, far + x), chroma_row, 2 * x)
            vstore_planes(_upsample_chroma(cr_plane, near + x, far + x), chroma_row, cr_start + 2 * x)
        for x in range(window.x, window.x + window.width, LANES):
            grey = convert(vload(LANES, y_plane, y * luma_stride + x), np.float32)
            r, g, b = to_rgb(grey, vload(LANES, chroma_row, x), vload(LANES, chroma_row, cr_start + x))
            i = (y - window.y) * window.width + x - window.x
            vstore(b * unit, values, i + 2 * plane_stride)
            vstore(g * unit, values, i + plane_stride)
            vstore(r * unit, values, i)


@inline
def _upsample_chroma(chroma: Any, near: int, far: int) -> tuple[Any, Any]:
    """Returns the even and the odd pixels of a row of chroma at full size, centred on 0.

    It uses the triangle filter. `near` and `far` are indices in the two closest rows of the chroma plane.
    """
    before, after = _mix_rows(chroma, near - 1, far - 1), _mix_rows(chroma, near + 1, far + 1)
    own = _mix_rows(chroma, near, far) * 3 - 16 * 128
    return convert((own + before + 8) >> 4, np.float32), convert((own + after + 7) >> 4, np.float32)


@inline
def _mix_rows(chroma: Any, near: int, far: int) -> Any:
    """Returns 3 times the nearer chroma row plus the farther one, as int32."""
    return convert(vload(LANES, chroma, near), np.int32) * 3 + convert(vload(LANES, chroma, far), np.int32)
