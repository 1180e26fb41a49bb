"""Tells a JPEG's harmless quirks from damage, and rewrites the file without the quirks.

libjpeg-turbo gives the same warning for both: stray bytes before a marker may be a webcam's padding, or the
rest of a scan that damage has made end early. And Pillow, which decodes the rare samplings, passes on no
warning at all. So this module reads every scan to its exact end, and judges what is left over.
"""

import functools
import io
import re
import struct
from collections.abc import Callable

import numpy as np
from PIL import Image

from rocal_py.codecs.jpeg.header import EOI, SOI, JpegHeader
from rocal_py.codecs.jpeg.segments import DHT, DRI, SOS
from rocal_py.codecs.jpeg.walk import SPARE_BYTES, lookup_of, walk
from rocal_py.errors import DecodeError

_NEXT_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd9-\xfe]")
_RESTART_MARKER = re.compile(rb"\xff([\xd0-\xd7])")
_UNKNOWN_MARKER = re.compile(rb"\xff[^\0\xff]")
_PROGRESSIVE, _LOSSLESS = 2, 3  # the lowest bits of a frame's marker
_UNSEEN = -1


def tidied(data: bytes, header: JpegHeader) -> bytes:
    """Returns a JPEG of the same image that libjpeg-turbo decodes with no warning.

    Raises:
        DecodeError: The file is damaged or truncated.
    """
    try:
        return _tidied(data, header)
    except DecodeError:
        raise
    except (ValueError, LookupError, ZeroDivisionError) as error:
        raise _damaged("a table or the header of a scan is not valid") from error


def _tidied(data: bytes, header: JpegHeader) -> bytes:
    """Does the work of `tidied`. Invalid tables and scan headers raise whatever error they lead to."""
    scans = _Scans(header)
    parts = [SOI, header.frame, header.tables, struct.pack(">BBHH", 0xFF, DRI, 4, header.restart)]
    segment = header.scan
    start = header.start
    may_lack_a_scan = False
    while segment[:2] != EOI and start <= len(data):
        found = _NEXT_MARKER.search(data, start)
        end = found.start() if found else len(data)
        parts.append(segment)
        if segment[1] == SOS:
            parts.append(scans.check(segment, data[start:end]))
        elif segment[1] == DHT:
            scans.define_tables(segment[4:])
        elif segment[1] == DRI:
            scans.restart = int.from_bytes(segment[4:6])
        may_lack_a_scan |= segment[1] != SOS and end > start  # stray bytes, or a scan with no marker
        start = end + 2 + int.from_bytes(data[end + 2 : end + 4])
        segment = data[end:start]
    # Arithmetic codes may stop early, so only the end marker shows that the last scan is whole.
    ended = segment[:2] == EOI
    if (header.arithmetic and not ended) or ((may_lack_a_scan or not ended) and not scans.complete):
        raise DecodeError("the JPEG is damaged or truncated: it lacks a scan, or the end of one")
    return b"".join((*parts, EOI))


class _Scans:
    """A checker for a frame's scans, in file order. It keeps the state that each scan leaves for the next."""

    def __init__(self, header: JpegHeader) -> None:
        frame = header.frame
        self.restart = header.restart
        self._process = frame[1] & 3
        self._arithmetic = header.arithmetic
        self._height, self._width = struct.unpack_from(">HH", frame, 5)
        self._component_ids = frame[10::3]
        self._factors = [divmod(factors, 16) for factors in frame[11::3]]
        self._lowest_bits = np.full((len(self._component_ids), 64), _UNSEEN)
        """By component and coefficient: the lowest bit that the scans so far have given."""
        self._nonzero: dict[int, np.ndarray] = {}
        self._lookups = np.zeros((8, 2**16), np.uint16)
        self.define_tables(_standard_tables() + header.huffman)

    @property
    def complete(self) -> bool:
        """Whether the scans so far have given every bit of every coefficient."""
        return not self._lowest_bits.any()

    def define_tables(self, definitions: bytes) -> None:
        """Reads the Huffman tables in a DHT segment's payload, for the scans that follow."""
        while definitions:
            is_ac, number = divmod(definitions[0], 16)
            end = 17 + sum(counts := definitions[1:17])
            self._lookups[4 * is_ac + number] = lookup_of(counts, definitions[17:end])
            definitions = definitions[end:]

    def check(self, segment: bytes, data: bytes) -> bytes:
        """Checks a scan, whose header is `segment`, and returns its data without stray bytes."""
        if len(segment) < 10 or len(segment) != 8 + 2 * segment[4]:
            raise _damaged("the header of a scan is not valid")
        components: list[int] = []
        for component_id in segment[5:-3:2]:  # some writers give all components one name
            components.append(self._component_ids.index(component_id, max(components, default=-1) + 1))
        band = self._record_band(components, *segment[-3:])
        count, blocks = self._shape(components)
        slots = np.repeat(
            [(selector >> 4, 4 + selector % 16) for selector in segment[6:-3:2]], blocks, axis=0
        )
        if slots.max() >= len(self._lookups):
            raise _damaged("a scan names a Huffman table that cannot exist")
        nonzero = np.zeros(0, np.int64)
        if band[0]:
            nonzero = self._nonzero.setdefault(components[0], np.zeros(count, np.int64))

        def skip_mcus(first: int, bits: np.ndarray, bit: int, mcus: int) -> int:
            return walk(bits, bit, mcus, self._lookups, slots, band, nonzero[first:])

        length = self.restart or count
        parts = []
        for number, interval in enumerate(_intervals(data, -(-count // length))):
            first = number * length
            if self._arithmetic:  # its decoder takes the marker for endless zeros
                unstuffed = interval.rstrip(b"\0")
            else:
                unstuffed = self._without_strays(
                    interval, functools.partial(skip_mcus, first), min(length, count - first)
                )
            restart_marker = bytes([0xFF, 0xD0 + (number - 1) % 8]) if number else b""
            parts += [restart_marker, unstuffed.replace(b"\xff", b"\xff\0")]
        return b"".join(parts)

    def _record_band(self, components: list[int], first: int, last: int, bits: int) -> tuple[int, int, bool]:
        """Records and returns a scan's band: its first and last coefficient, and whether it refines them."""
        if self._process != _PROGRESSIVE:
            self._lowest_bits[components] = 0
            return 0, 0 if self._process == _LOSSLESS else 63, False
        high, low = divmod(bits, 16)
        valid = first <= last < 64 and (len(components) == 1 if first else last == 0)
        valid &= not first or self._lowest_bits[components[0], 0] != _UNSEEN
        so_far = self._lowest_bits[components, first : last + 1]
        if not valid or (np.maximum(so_far, 0) != high).any():
            raise _damaged("its progressive scans do not follow one another")
        self._lowest_bits[components, first : last + 1] = low
        return first, last, high > 0

    def _shape(self, components: list[int]) -> tuple[int, list[int]]:
        """Returns how many MCUs a scan has, and how many blocks of each of its components an MCU has."""
        side = 1 if self._process == _LOSSLESS else 8
        widest, highest = map(max, zip(*self._factors, strict=True))
        factors = [self._factors[component] for component in components]
        across, down = factors[0] if len(factors) == 1 else (1, 1)
        count = -(-self._width * across // (side * widest)) * -(-self._height * down // (side * highest))
        return count, [1] if len(factors) == 1 else [h * v for h, v in factors]

    def _without_strays(
        self, data: bytes, skip_mcus: Callable[[np.ndarray, int, int], int], mcus: int
    ) -> bytes:
        """Returns one restart interval's data up to the end of its MCUs. Raises if what follows shows damage.

        `skip_mcus(bits, bit, count)` returns the bit after `count` more MCUs, or -1.
        """
        bits = np.frombuffer(data + bytes(SPARE_BYTES), np.uint8)
        if (bit := skip_mcus(bits, 0, mcus)) < 0:
            raise DecodeError("the JPEG is damaged or truncated: a scan does not hold all of its blocks")
        size = -(-bit // 8)
        used, strays = data[:size], data[size:]
        if not strays.strip(b"\0"):
            harmless = not strays or any(used[-2:])  # or else zeros have overwritten the end of the data
        elif not _is_padding(data, bit):
            harmless = False
        elif self._process == _PROGRESSIVE or self.restart:  # short stretches, whose ends tell little
            harmless = len(strays) > 2 and strays.isascii()
        else:  # damage that loses an MCU leaves the last ones over, whole
            while bit >= 0 and 8 * len(data) - bit >= 8:
                bit = skip_mcus(bits, bit, 1)
            harmless = bit < 0 or not _is_padding(data, bit)
        if not harmless:
            raise _damaged(f"a scan has {len(strays):,} byte(s) of data left over")
        return used


def _intervals(data: bytes, count: int) -> list[bytes]:
    """Splits a scan at its restart markers into `count` intervals, and removes their stuffed zeros."""
    pieces = _RESTART_MARKER.split(data)
    markers = pieces[1::2]
    intervals = [piece.rstrip(b"\xff") for piece in pieces[::2]]
    if len(intervals) == count + 1 and not intervals[-1].strip(b"\0"):  # a marker after the last one too
        del intervals[-1]
    in_order = all(marker[0] % 8 == number % 8 for number, marker in enumerate(markers))
    if len(intervals) != count or not in_order or any(map(_UNKNOWN_MARKER.search, intervals)):
        raise DecodeError("the JPEG is damaged or truncated: a scan lacks a marker, or has one too many")
    return [interval.replace(b"\xff\0", b"\xff") for interval in intervals]


def _is_padding(data: bytes, bit: int) -> bool:
    """Whether the rest of this bit's byte is ones, with which an encoder ends its data."""
    mask = (1 << -bit % 8) - 1
    return not mask or data[bit // 8] & mask == mask


@functools.cache
def _standard_tables() -> bytes:
    """Returns the standard's Huffman tables, which Motion JPEG leaves out and Pillow writes by default."""
    Image.new("RGB", (1, 1)).save(file := io.BytesIO(), "JPEG")
    return JpegHeader(file.getvalue()).huffman


def _damaged(cause: str) -> DecodeError:
    return DecodeError(f"the JPEG is damaged: {cause}")
