"""The compiled decoder for baseline JPEGs. It decodes one window, after indexing the file if need be.

Whatever the file's scan and its index hold, it stays within the file, its scratch memory and its target.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.builtins.compiler import inline
from rocal_py.builtins.memory import array_at, pointer
from rocal_py.builtins.tensor import Record
from rocal_py.codecs.image import Patch, Window
from rocal_py.codecs.jpeg.bitio import wide
from rocal_py.codecs.jpeg.color import PIXELS, choose_upsampling, write_pixels
from rocal_py.codecs.jpeg.cursors import CURSOR_FIELDS, SPARE_BYTES
from rocal_py.codecs.jpeg.huffman import CODE_TABLES, build_tables
from rocal_py.codecs.jpeg.planes import PLANE_FIELDS, PLANE_MARGIN, Cut, cover, decode_planes, lay_out_planes
from rocal_py.codecs.jpeg.scan import SCAN_FIELDS, write_index
from rocal_py.codecs.jpeg.stuffing import unstuff
from rocal_py.codecs.record import IMAGE_RECORD, Records
from rocal_py.codecs.windows import call_decoder
from rocal_py.kernels.cpu.kernel import DECODE_ARGS, DECODED, REFUSED, CpuKernel

TARGET_SLACK = 3 * PIXELS
"""The decoder may write so many bytes past the end of a window."""

_STATE = np.dtype([*PLANE_FIELDS, *CURSOR_FIELDS, *SCAN_FIELDS, *CODE_TABLES], align=True)
_STATE_BYTES = _STATE.itemsize + 63 & -64
_MAX_MCU_SIDE = 32


def _decode_window(args: Record) -> None:
    record = pointer(args.image, IMAGE_RECORD)[0]
    args.status = DECODED if _decode(args, record) else REFUSED


decode_window = CpuKernel(_decode_window, args=DECODE_ARGS)
"""Decodes the window of a `baseline` record that its arguments name. For an empty one it only indexes."""


def compile_ahead() -> None:
    """On a machine's first run, starts compiling the decoder, which takes as long as all other kernels."""
    decode_window.compile_ahead(_compile)


def _compile() -> None:
    decode_window.compile()


def scratch_bytes(records: Records) -> int:
    """Returns the scratch memory that `decode_window` needs for any window of these files."""
    size, width, height = (int(records[name].max(initial=0)) for name in ("size", "width", "height"))
    return _STATE_BYTES + 7 * _scan_bytes(size) + _plane_bytes(width, height)


def decode_windows(records: Records, positions: Any, **fields: Any) -> NDArray[np.bool_]:
    """See `call_decoder`. With no `fields`, it only indexes."""
    return call_decoder(decode_window, scratch_bytes(records), records, positions, fields)


def decode_patch(
    records: Records, position: int, window: Window, channels: int, downscale: int
) -> Patch | None:
    """Decodes a window of one `baseline` file to new memory. Returns None if the decoder refuses the file."""
    left, top, right, bottom = window
    shape = bottom - top, right - left, channels
    memory = np.empty(math.prod(shape) + TARGET_SLACK, np.uint8)
    edges = {"left": left, "top": top, "right": right, "bottom": bottom}
    target = {"target": memory.ctypes.data, "channels": channels, "stride": shape[1] * channels}
    (decoded,) = decode_windows(records[position : position + 1], [0], downscale=downscale, **edges, **target)
    return Patch(memory[:-TARGET_SLACK].reshape(shape), left, top) if decoded else None


@inline
def _decode(args: Record, record: Record) -> bool:
    """Does the work of `decode_window`. Returns False if the scan is damaged or has a rare quirk."""
    # The scratch memory holds the state, the scan, its two lists of offsets, and the planes.
    state = pointer(args.scratch, _STATE)[0]
    start, size = args.scratch + _STATE_BYTES, _scan_bytes(record.size)
    dropped = array_at(start + size, size, np.int32)
    restarts = array_at(start + 5 * size, size // 2, np.int32)
    file = array_at(record.address, record.size, np.uint8)
    scan = unstuff(file, wide(record.scan_start), array_at(start, size, np.uint8), dropped, restarts)
    mcus = record.mcu_columns * record.mcu_rows
    if scan.restart_count != ((mcus - 1) // record.restart if record.restart else 0):
        return False
    build_tables(state, file, record)
    record.indexed = record.indexed or write_index(state, file, scan, record)
    if not record.indexed or args.left == args.right or args.top == args.bottom:
        return bool(record.indexed)

    side = 8 // args.downscale
    chroma = choose_upsampling(record, side)
    left, right = cover(args.left, args.right, record.across[0] * side, record.mcu_columns, chroma.smooth_x)
    top, bottom = cover(args.top, args.bottom, record.down[0] * side, record.mcu_rows, chroma.smooth_y)
    cut = Cut(left, top, right, bottom)
    width, height = args.right - args.left, args.bottom - args.top
    planes = array_at(start + 7 * size, _plane_bytes(width, height), np.uint8)
    lay_out_planes(state, record, cut, side, chroma.block_side)
    if not decode_planes(state, file, scan, record, cut, planes):
        return False
    target = array_at(
        args.target, (height - 1) * args.stride + width * args.channels + TARGET_SLACK, np.uint8
    )
    write_pixels(state, record, cut, chroma, planes, args, target)
    return True


@inline
def _scan_bytes(file_bytes: int) -> int:
    return file_bytes + SPARE_BYTES + 63 & -64


@inline
def _plane_bytes(width: int, height: int) -> int:
    """Returns enough for the three planes around a window, and two more rows."""
    margin = 2 * _MAX_MCU_SIDE
    return 3 * (width + margin) * (height + margin) + 2 * (width + margin + 2 * PIXELS) + 4 * PLANE_MARGIN
