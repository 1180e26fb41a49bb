"""Decides whether the GPU's decoder can take a JPEG, and finds the tables that it will need in the file."""

import functools
import operator
from typing import NamedTuple

import simplejpeg

from rocal_py.codecs.jpeg.decode import USUAL_SAMPLINGS, JpegImage
from rocal_py.codecs.jpeg.header import SOI

GRAY, YCBCR, RGB = range(3)

# One look-up finds any Huffman code. Long codes are the highest, so the next 16 bits index the table in full
# from FIRST_LONG_CODE on, and by their first SHORT_CODE_BITS below it.
SHORT_CODE_BITS = 10
FIRST_LONG_CODE = 0xF400

_COLOR_SPACES = {"Gray": GRAY, "YCbCr": YCBCR, "RGB": RGB}
_LONGEST_SIDE = 65500  # libjpeg-turbo's limit


class GpuFields(NamedTuple):
    """The last fields of an image record, which only the GPU's decoder needs. See `record.IMAGE_RECORD`."""

    on_gpu: bool = False
    color_space: int = 0
    huffman: tuple[int, ...] = (0, 0, 0, 0)
    quantization: tuple[int, ...] = (0, 0, 0)


def gpu_fields(data: bytes, image: JpegImage) -> GpuFields:
    """Returns the `GpuFields` of an indexable JPEG. `on_gpu` is False if the GPU's decoder cannot take it."""
    header = image.header
    any_size = header.frame[:5] + b"\0\1\0\1" + header.frame[9:]  # 1 × 1, so that files share a cache entry
    space = _color_space(any_size, header.colors, header.quantization, header.scan)
    factors = header.frame[11::3]
    slots = header.frame[12::3]
    selectors = header.scan[6:-3:2]
    if len(factors) == 1:
        factors = b"\x11"
        slots = slots * 3
        selectors = selectors * 3
    if not space or max(image.width, image.height) > _LONGEST_SIDE:
        return GpuFields()
    if factors not in USUAL_SAMPLINGS or selectors[1] != selectors[2]:
        return GpuFields()
    huffman = _huffman_tables(header.huffman)
    quantization = _quantization_tables(header.quantization)
    names = [name for selector in selectors[:2] for name in (selector >> 4, 0x10 | selector & 15)]
    if not huffman.keys() >= {*names} or not quantization.keys() >= {*slots}:
        return GpuFields()
    return GpuFields(
        True,
        _COLOR_SPACES[space],
        tuple(data.index(huffman[name]) for name in names),  # the same bytes anywhere else would do as well
        tuple(data.index(quantization[slot]) for slot in slots),
    )


@functools.lru_cache(maxsize=1024)
def _color_space(frame: bytes, colors: bytes, quantization: bytes, scan: bytes) -> str | None:
    """Returns the colour space as libjpeg-turbo reads it, or None if that objects to the header."""
    try:
        tables = b"\xff\xdb" + (len(quantization) + 2).to_bytes(2) + quantization
        return str(simplejpeg.decode_jpeg_header(b"".join((SOI, frame, colors, tables, scan)))[2])
    except (ValueError, KeyError, OverflowError):
        return None


def _fits_lookup(counts: bytes) -> bool:
    """Whether a table's long codes all lie from `FIRST_LONG_CODE` on. `counts` has its codes by length."""
    short_end = sum(map(operator.lshift, counts, range(15, 15 - SHORT_CODE_BITS, -1)))
    return short_end >= FIRST_LONG_CODE or not any(counts[SHORT_CODE_BITS:])


@functools.lru_cache(maxsize=64)
def _huffman_tables(definitions: bytes) -> dict[int, bytes]:
    """Returns the 16 counts and the symbols of each table that the GPU can look up, by its first byte."""
    tables = {}
    at = 0
    while at < len(definitions):
        counts = definitions[at + 1 : at + 17]
        end = at + 17 + sum(counts)
        tables[definitions[at]] = definitions[at + 1 : end]
        at = end
    return {name: table for name, table in tables.items() if _fits_lookup(table[:16])}


@functools.lru_cache(maxsize=64)
def _quantization_tables(definitions: bytes) -> dict[int, bytes]:
    """Returns the tables with 8-bit values by slot. A baseline JPEG may have no others."""
    tables = {}
    at = 0
    while at < len(definitions):
        is_wide, slot = divmod(definitions[at], 16)
        end = at + (129 if is_wide else 65)
        tables[slot] = definitions[at + 1 : end]
        at = end
    return {slot: table for slot, table in tables.items() if len(table) == 64}
