"""What a batch needs to know of a picture, as one flat record. It is worked out on the first visit."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import simplejpeg
from numpy.typing import NDArray

from rocal_py.builtins.compiler import kernel
from rocal_py.codecs import EncodedImage, open_image
from rocal_py.codecs.gpu import huffman, jobs
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.header import SOI, Header
from rocal_py.codecs.jpeg.image import JpegImage
from rocal_py.codecs.jpeg.index import SEAL, SPAN, Index, seal_of

HEADER = np.dtype(
    [
        ("start", np.int64),  # of the file, in the batch's bytes
        ("size", np.int64),
        ("checksum", np.int64),
        ("width", np.int32),  # as stored; 0 for a file that cannot be read or is no picture
        ("height", np.int32),
        ("orientation", np.int32),
        ("max_reduction", np.int32),
        ("on_gpu", np.bool_),  # if not, what follows is 0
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
_NO_INDEX = np.zeros(0, np.int64)


class _Coding(NamedTuple):
    """The last fields of `HEADER`."""

    restart: int = 0
    space: int = 0
    across: int = 0
    down: int = 0
    huffman: tuple[int, ...] = (0, 0, 0, 0)
    quantization: tuple[int, ...] = (0, 0, 0)


def examine(data: bytes, checksum: int, stored_index: StoredIndex | None) -> tuple[Headers, Index]:
    """A file's header and index, which is empty if only the CPU can decode it. Raises `DecodeError`."""
    image = open_image(data)
    coding, index = None, _NO_INDEX
    if isinstance(image, JpegImage) and image.indexable and (coding := _coding(data, image.header)):
        index = _index(data, image, stored_index)
    known = (0, len(data), checksum, image.width, image.height, image.orientation, image.max_reduction)
    if coding and len(index):
        return np.array([(*known, True, 0, len(index), index[SPAN], *coding)], HEADER), index
    return np.array([(*known, False, 0, 0, 0, *_Coding())], HEADER), index


def _index(data: bytes, image: JpegImage, stored_index: StoredIndex | None) -> Index:
    """A damaged scan has none. So the GPU, which cannot report damage, is given only sound ones."""
    stored = stored_index(data, image) if stored_index else None
    if stored is not None and len(stored) % 8 == 0 and _is_sealed(index := stored.view(np.int64), data):
        return index
    built = image.build_index()
    return _NO_INDEX if built is None else built.view(np.int64)


@kernel
def _is_sealed(index: Index, data: bytes) -> bool:
    return len(index) > SPAN and index[SEAL] == seal_of(index, data)


def _coding(data: bytes, header: Header) -> _Coding | None:
    """None if the kernels lack something that the file needs, or if libjpeg-turbo objects to its header."""
    try:
        space = simplejpeg.decode_jpeg_header(b"".join((SOI, header.frame, header.tables, header.scan)))[2]
    except (ValueError, KeyError):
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
