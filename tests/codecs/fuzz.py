"""Feeds mutated JPEGs and indexes to the compiled code. Any error but `DecodeError` is a failure.

The file, its index, the decoder's scratch memory and its target each lie against a page that cannot be
touched. With `NUMBA_BOUNDSCHECK=1`, every array within them is checked too.

NUMBA_BOUNDSCHECK=1 python -m tests.codecs.fuzz ROUNDS [SEED]
"""

import collections
import ctypes
import mmap
import sys

import numba
import numpy as np
import pytest
import simplejpeg

from rocal_py.codecs.jpeg import decoder
from rocal_py.codecs.jpeg.header import JpegHeader
from rocal_py.codecs.jpeg.image import JpegImage
from rocal_py.codecs.jpeg.index import index_room
from rocal_py.codecs.jpeg.segments import read_headers
from rocal_py.codecs.jpeg.tidy import tidied
from rocal_py.codecs.record import IMAGE_RECORD
from rocal_py.errors import DecodeError
from rocal_py.kernels.cpu.kernel import ADDRESSES, DECODE_ARGS, DECODED, REFUSED
from tests.codecs.pictures import SAMPLINGS, jpeg, picture

EXIF = b"Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0"


class Guarded:
    """Memory between two pages that kill the process if they are read or written."""

    def __init__(self, size):
        self.bytes = np.frombuffer(mmap.mmap(-1, size + 2 * mmap.PAGESIZE), np.uint8)
        for address in (self.bytes.ctypes.data, self.bytes[-mmap.PAGESIZE :].ctypes.data):
            assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(address), mmap.PAGESIZE, 0) == 0
        self.bytes = self.bytes[mmap.PAGESIZE : -mmap.PAGESIZE]

    def take(self, size, at_end):
        """Returns so many bytes that touch the one guard or the other."""
        assert size <= len(self.bytes)
        return self.bytes[len(self.bytes) - size :] if at_end else self.bytes[:size]


FILE, INDEX, SCRATCH, TARGET = (Guarded(2**bits) for bits in (20, 16, 25, 24))


def mutated(data, random):
    """Returns a JPEG with one to three random faults, about half of them aimed at its header."""
    data = bytearray(data)
    scan = data.index(b"\xff\xda") + 14
    for _ in range(random.integers(1, 4)):
        at = random.integers(min(len(data), scan if random.random() < 0.5 else len(data)))
        size = random.integers(1, 40)
        match random.integers(7):
            case 0:
                data[at] ^= 1 << random.integers(8)
            case 1:
                data[at] = random.choice([0, 1, 0x0F, 0x11, 0x22, 0xF0, 0xFF])
            case 2:
                data[at : at + size] = random.bytes(size)
            case 3:
                del data[at + 1 : at + size]
            case 4:
                data[at:at] = bytes([0xFF, random.choice([0, 0xD0, 0xD3, 0xD9, 0xFF])]) * size
            case 5:
                data[at:at] = data[at : at + 8 * size]
            case 6:
                data[at + 1 :] = b"\xff\xd9"
    return bytes(data)


def guarded_record(data, at_end):
    """Returns the records of one file, after reading its header, and the room for its index."""
    file, index = FILE.take(len(data), at_end), INDEX.take(index_room(len(data)), at_end)
    file[:] = np.frombuffer(data, np.uint8)
    records = np.zeros(1, IMAGE_RECORD)
    records[["size", "address", "index_address"]] = len(data), file.ctypes.data, index.ctypes.data
    read_headers(records)
    return records, index.view(np.int64)


def decode_a_window(records, random, at_end):
    """Has the compiled decoder try a random window, and returns whether it has decoded it."""
    width, height, max_downscale = records[["width", "height", "max_downscale"]].item()
    downscale = int(min(1 << random.integers(4), max_downscale))
    sizes = -(-width // downscale), -(-height // downscale)
    (x0, x1), (y0, y1) = (np.sort(random.choice(size + 1, 2, replace=False)) for size in sizes)
    channels = random.choice([1, 3])
    target = TARGET.take((x1 - x0) * (y1 - y0) * channels + decoder.TARGET_SLACK, at_end)
    scratch = SCRATCH.take(decoder.scratch_bytes(records) + 7 & -8, at_end)
    if random.random() < 0.02:  # it must not rely on what an earlier image has left there
        scratch[:] = np.frombuffer(random.bytes(len(scratch)), np.uint8)
    fields = downscale, x0, y0, x1, y1, channels, target.ctypes.data, (x1 - x0) * channels
    args = np.array([(records.ctypes.data, *fields, scratch.ctypes.data, 0)], DECODE_ARGS)
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(int(ADDRESSES[decoder.decode_window.number]))(args.ctypes.data)
    assert args["status"][0] in (DECODED, REFUSED)  # an `IndexError` leaves it as it was
    return args["status"][0] == DECODED


def forge(index, random):
    """Corrupts three points of an index."""
    for at in random.integers(len(index), size=3):
        index[at] ^= 1 << random.integers(63) if random.random() < 0.8 else random.integers(-(2**63), 2**63)


def fuzz_once(data, random):
    """Damages a file before or after it is indexed, or its index. Returns the fault and its outcome."""
    fault = str(random.choice(["file", "file", "indexed file", "index"]))
    at_end = random.random() < 0.7
    data = mutated(data, random) if fault == "file" else data
    records, index = guarded_record(data, at_end)
    if not records["baseline"][0] or int(records["width"][0]) * int(records["height"][0]) > 10**6:
        return fault, "not tried"
    if fault != "file":
        assert decode_a_window(records, random, at_end)
    if fault == "index":
        forge(index[: records["points"][0]], random)
    elif fault == "indexed file":  # the header stays, since the record is read from the same bytes
        start = records["scan_start"][0]
        scan = mutated(data, random)[start : len(data)].ljust(len(data) - start, b"\0")
        FILE.take(len(data), at_end)[start:] = np.frombuffer(scan, np.uint8)
    decoded = decode_a_window(records, random, at_end)
    if decoded and fault == "file":
        assert_libjpeg_agrees(data)
    return fault, "decoded" if decoded else "refused"


def assert_libjpeg_agrees(data):
    """Checks that libjpeg-turbo finds no damage in a file that we have decoded."""
    try:
        simplejpeg.decode_jpeg(data)
    except (ValueError, KeyError):
        simplejpeg.decode_jpeg(tidied(data, JpegHeader(data)))


def tidy(data):
    """Runs `tidied` on a file, and returns "untidy" if it refuses the file and "tidied" if not."""
    try:
        tidied(data, JpegImage(data).header)
    except DecodeError as error:
        assert str(error.__cause__) != "index is out of bounds"  # noqa: PT017 (Numba's words)
        return "untidy"
    return "tidied"


def main(rounds, seed=0):
    """Fuzzes for this many rounds, and checks that each important outcome was reached often enough."""
    if numba.config.BOUNDSCHECK:
        with pytest.raises(IndexError):
            numba.njit(lambda array: array[8])(np.zeros(8))
    decoder.decode_window.compile()
    random = np.random.default_rng(seed)
    files = [
        jpeg(
            picture(90, 70), sampling, quality, optimize=quality == 100, restart_marker_blocks=restart, **tags
        )
        for sampling in SAMPLINGS
        for quality, tags in ((30, {"exif": EXIF}), (100, {"xmp": b'<x tiff:Orientation="3"/>'}))
        for restart in (0, 4)
    ]
    files += [jpeg(picture(900, 700, noise=0) // 64, "444", 10, restart_marker_blocks=n) for n in (0, 50)]
    progressive = [jpeg(picture(90, 70), progressive=True, restart_marker_blocks=n) for n in (0, 4)]
    outcomes = collections.Counter()
    for turn in range(rounds):
        outcomes[fuzz_once(files[turn % len(files)], random)] += 1
        if turn % 4 == 0:
            outcomes["progressive", tidy(mutated(progressive[turn // 4 % 2], random))] += 1
    print(outcomes)
    reached = [(fault, end) for fault in ("file", "indexed file", "index") for end in ("decoded", "refused")]
    assert all(outcomes[outcome] > rounds / 100 for outcome in [*reached, ("progressive", "untidy")])


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
