"""What a batch needs to know of a picture, as one flat record. It is worked out on the first visit."""

import functools
from collections.abc import Callable
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from rocal_py.builtins.compiler import kernel
from rocal_py.builtins.memory import address_of, pointer
from rocal_py.codecs import EncodedImage, open_image
from rocal_py.codecs.files import Files, Integers
from rocal_py.codecs.gpu import huffman, jobs
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.header import SOI
from rocal_py.codecs.jpeg.image import JpegImage
from rocal_py.codecs.jpeg.index import SEAL, SPAN, seal_of, working_index
from rocal_py.codecs.jpeg.splice import Buffers, splice, workspace
from rocal_py.errors import DecodeError

HEADER = np.dtype(
    [
        ("start", np.int64),  # of the file, in the batch's bytes
        ("size", np.int64),
        ("checksum", np.int64),
        ("width", np.int32),  # as stored; 0 for a file that cannot be read or is no picture
        ("height", np.int32),
        ("orientation", np.int32),
        ("max_reduction", np.int32),
        ("on_gpu", np.bool_),  # if not, what follows means nothing
        ("index_start", np.int64),
        ("index_words", np.int32),
        ("span", np.int32),
        ("restart", np.int32),
        ("space", np.int32),
        ("across", np.int32),  # luma blocks in an MCU, to one of each chroma
        ("down", np.int32),
        # The tables travel in the file, so these say only where.
        ("huffman", np.int32, 4),  # luma DC and AC, chroma DC and AC
        ("quantization", np.int32, 3),
    ],
    align=True,
)
Headers = NDArray[np.void]
"""An array of `HEADER`."""

StoredIndex = Callable[[bytes, EncodedImage], Bytes | None]

_SPACES = {"Gray": jobs.GRAY.value, "YCbCr": jobs.YCBCR.value, "RGB": jobs.RGB.value}
_SAMPLINGS = frozenset(bytes([luma, 0x11, 0x11]) for luma in (0x11, 0x21, 0x22, 0x12, 0x41))
_LONGEST_SIDE = 65500  # libjpeg-turbo's
_HEADER_BYTES = HEADER.itemsize


class _Coding(NamedTuple):
    """The last fields of `HEADER`."""

    restart: int = 0
    space: int = 0
    across: int = 0
    down: int = 0
    huffman: tuple[int, ...] = (0, 0, 0, 0)
    quantization: tuple[int, ...] = (0, 0, 0)


def examine(
    files: Files, positions: list[int], stored_index: StoredIndex | None
) -> tuple[Bytes, Integers, dict[int, OSError | DecodeError]]:
    """Entries end to end, each a header and its index; where each file's starts, or -1; and why not.

    Handing the GIL over costs more than parsing a header, so all scans are left to one call.
    """
    entries, segments, scans = bytearray(), bytearray(), []
    starts, errors = np.full(len(files), -1), dict[int, OSError | DecodeError]()
    places = files.places[["start", "checksum"]].tolist()
    for position in positions:
        try:
            image = open_image(data := files.content(position))
        except (OSError, DecodeError) as error:
            errors[position] = error
            continue
        (start, checksum), starts[position] = places[position], len(entries)
        known = (0, len(data), checksum, image.width, image.height, image.orientation, image.max_reduction)
        if not (isinstance(image, JpegImage) and image.layout and (coding := _coding(data, image))):
            entries += np.array((*known, False, 0, 0, 0, *_Coding()), HEADER).tobytes()
            continue
        header, layout = image.header, image.layout
        columns, rows = -(-image.width // layout.width), -(-image.height // layout.height)
        index = working_index(stored_index and stored_index(data, image), columns * rows, len(data))
        ends = list(accumulate(map(len, (segments, header.huffman, header.scan, layout.blocks))))
        scans.append((len(entries), start, header.start, columns, rows, *ends))
        segments += header.huffman + header.scan + layout.blocks
        entries += np.array((*known, True, 0, len(index), index[SPAN], *coding), HEADER).tobytes()
        entries += index.data
    block = np.frombuffer(bytearray(entries), np.uint8)  # a copy has no room to spare
    if scans:
        buffers = workspace.buffers(int(files.places["size"][positions].max()))
        _scan_all(files.data, np.frombuffer(segments, np.uint8), np.array(scans), block, buffers)
    return block, starts, errors


@kernel
def _scan_all(data: Any, segments: Bytes, scans: Integers, entries: Bytes, buffers: Buffers) -> None:
    """Fills each index that is not yet its file's. The GPU cannot report damage, so it gets none."""
    for scan in scans:
        header = pointer(address_of(entries) + scan[0], HEADER)[0]
        index = entries[scan[0] + _HEADER_BYTES :][: 8 * header["index_words"]].view(np.int64)
        parts = (
            segments[:0],
            segments[scan[5] : scan[6]],
            segments[scan[6] : scan[7]],
            segments[scan[7] : scan[8]],
        )
        shape, nothing = (scan[2], header["restart"] + 0, scan[3], scan[4]), len(parts[0])
        file = data[scan[1] : scan[1] + header["size"]]
        splice(file, parts, shape, index, (nothing, nothing, nothing, nothing), buffers)
        header["on_gpu"] = index[SEAL] != 0 and index[SEAL] == seal_of(index, file)


@functools.lru_cache(maxsize=1024)
def _space(frame: bytes, colors: bytes, quantization: bytes, scan: bytes) -> str | None:
    """As libjpeg-turbo reads a header; None if it objects. The scan checks the Huffman tables."""
    try:
        tables = b"\xff\xdb" + (len(quantization) + 2).to_bytes(2) + quantization
        return str(simplejpeg.decode_jpeg_header(b"".join((SOI, frame, colors, tables, scan)))[2])
    except (ValueError, KeyError, OverflowError):
        return None


def _coding(data: bytes, image: JpegImage) -> _Coding | None:
    """None if the kernels lack something that the file needs, or if libjpeg-turbo objects to its header."""
    header = image.header
    any_size = header.frame[:5] + b"\0\1\0\1" + header.frame[9:]
    space = _space(any_size, header.colors, header.quantization, header.scan) if image.indexable else None
    if not space or max(image.width, image.height) > _LONGEST_SIDE:
        return None
    factors, slots, selectors = header.frame[11::3], header.frame[12::3], header.scan[6:-3:2]
    if len(factors) == 1:
        factors, slots, selectors = b"\x11\x11\x11", slots * 3, selectors * 3
    if factors not in _SAMPLINGS or selectors[1] != selectors[2]:
        return None
    codes, steps = _huffman_tables(header.huffman), _quantization_tables(header.quantization)
    names = [name for selector in selectors[:2] for name in (selector >> 4, 0x10 | selector & 15)]
    if not all(name in codes for name in names) or not all(slot in steps for slot in slots):
        return None
    return _Coding(
        header.restart,
        _SPACES[space],
        *divmod(factors[0], 16),
        tuple(data.index(codes[name]) for name in names),  # the same bytes anywhere else would do as well
        tuple(data.index(steps[slot]) for slot in slots),
    )


def _huffman_tables(definitions: bytes) -> dict[int, bytes]:
    """By name: the 16 counts and the symbols of each table that the kernel can look up."""
    tables, at = {}, 0
    while at < len(definitions):
        counts = definitions[at + 1 : at + 17]
        end = at + 17 + sum(counts)
        tables[definitions[at]] = definitions[at + 1 : end]
        at = end
    return {name: table for name, table in tables.items() if huffman.fits_lookup(table[:16])}


def _quantization_tables(definitions: bytes) -> dict[int, bytes]:
    """By slot: the tables of 8-bit steps, which are all that a baseline JPEG may have."""
    tables, at = {}, 0
    while at < len(definitions):
        is_wide, slot = divmod(definitions[at], 16)
        end = at + (129 if is_wide else 65)
        tables[slot] = definitions[at + 1 : end]
        at = end
    return {slot: table for slot, table in tables.items() if len(table) == 64}
