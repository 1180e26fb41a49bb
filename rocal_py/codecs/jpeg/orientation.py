"""Finds the orientation in a JPEG's EXIF or XMP data, as Pillow does. Broken metadata gives none."""

from typing import Any

from rocal_py.builtins.compiler import inline
from rocal_py.codecs.image import Bytes
from rocal_py.codecs.jpeg.bitio import byte_at, load_word

EXIF = int.from_bytes(b"Exif\0\0")
"""What an EXIF segment starts with."""
XMP = int.from_bytes(b"http://ns.adobe.com/xap/1.0/\0"[-8:])
"""The end of the name that an XMP segment starts with."""

_XMP_KEY = int.from_bytes(b"tiff:Ori"), int.from_bytes(b"entation")
_ORIENTATION_TAG = 0x112
_SHORTS, _LONGS = (3, 8), (4, 9)  # TIFF's types, unsigned and signed
_ENTRY_BYTES = 12


@inline
def exif_orientation(exif: Bytes, size: int) -> Any:
    """Returns the orientation tag in the first `size` bytes, which are laid out as a TIFF, or else -1."""
    if size < 14:
        return -1
    start = 6 * (load_word(exif, 0) >> 16 == EXIF)  # some writers repeat it
    little = byte_at(exif, start) == byte_at(exif, start + 1) == ord("I")
    directory = start + _number(exif, start + 4, 4, little)
    if directory + 2 > size:
        return -1
    for entry in range(_number(exif, directory, 2, little)):
        at = directory + 2 + _ENTRY_BYTES * entry
        if at + 10 > size:
            break
        if _number(exif, at, 2, little) == _ORIENTATION_TAG:
            kind = _number(exif, at + 2, 2, little)
            length = 2 * (kind in _SHORTS) + 4 * (kind in _LONGS)
            return _number(exif, at + 8, length, little) if length and at + 8 + length <= size else -1
    return -1


@inline
def xmp_orientation(file: Bytes, start: int, end: int) -> Any:
    """Returns the digit after `tiff:Orientation="` or `tiff:Orientation>` in a part of a file, or else -1."""
    for at in range(start, end - 17):
        if load_word(file, at) == _XMP_KEY[0] and load_word(file, at + 8) == _XMP_KEY[1]:
            is_attribute = (
                at + 18 < end and byte_at(file, at + 16) == ord("=") and byte_at(file, at + 17) == ord('"')
            )
            digit = byte_at(file, at + 17 + is_attribute) - ord("0")
            if (is_attribute or byte_at(file, at + 16) == ord(">")) and 0 <= digit <= 9:
                return digit
    return -1


@inline
def _number(exif: Bytes, at: int, length: int, little_endian: bool) -> Any:
    number = 0
    for byte in range(length):
        number = number << 8 | byte_at(exif, at + (length - 1 - byte if little_endian else byte))
    return number
