"""Feeds mutated JPEGs and indexes to the compiled code. Any error but `DecodeError` is a failure.

NUMBA_BOUNDSCHECK=1 ROCAL_PY_CACHE=$(mktemp -d) python -m tests.codecs.fuzz ROUNDS
"""

import collections
import sys

import numba
import numpy as np
import pytest

from rocal_py.codecs import open_image
from rocal_py.codecs.files import Files
from rocal_py.codecs.jpeg import image as jpeg_image
from rocal_py.codecs.jpeg.entries import cut_windows, decode_piece, index_in, make_entry, picture_facts
from rocal_py.codecs.jpeg.index import ENTRIES, SEAL, seal_of
from rocal_py.codecs.jpeg.tidy import tidied
from rocal_py.codecs.words import peek
from rocal_py.errors import DecodeError
from tests.codecs.pictures import SAMPLINGS, jpeg, picture

seal = numba.njit(lambda index, data: seal_of(index, data))


def mutated(data, random):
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


def forged(index, data, random):
    """Wrong entries under a right seal, which is all that stands between them and the splicer."""
    words = index.view(np.int64).copy()
    for at in random.integers(ENTRIES, len(words), 3):
        words[at] ^= 1 << random.integers(63) if random.random() < 0.8 else random.integers(-(2**63), 2**63)
    words[SEAL] = seal(words, data)
    return words.view(np.uint8)


def draw_window(width, height, max_reduction, random):
    reduction = int(min(1 << random.integers(4), max_reduction))
    sizes = (-(-width // reduction), -(-height // reduction))
    (x0, x1), (y0, y1) = (np.sort(random.choice(size + 1, 2, replace=False)) for size in sizes)
    return reduction, sizes, (x0, y0, x1, y1)


def decode_a_window(data, index, random):
    image = open_image(data)
    if image.width * image.height > 10**6:
        return "large" if image.build_index() is None else "large and whole"
    reduction, sizes, window = draw_window(image.width, image.height, image.max_reduction, random)
    patch = image.decode(window, "rgb", reduction, index)
    return "whole" if patch.pixels.shape[1::-1] == sizes else "spliced"


def cut_a_window(data, entry, random):
    """As a chunk does. An entry is found by its file's size and checksum, and only the size is certain."""
    width, height, _, max_reduction = picture_facts(entry)
    reduction, _, window = draw_window(width, height, max_reduction, random)
    requests = [(position, reduction, *window) for position in range(2)]
    buffer, pieces = cut_windows(Files.of([data] * 2), [bytearray(entry)] * 2, requests, Files.allocate)
    try:
        first, second = (decode_piece(buffer, piece, reduction) for piece in pieces)
    except ValueError:
        return "uncut"
    assert np.array_equal(first, second)
    return "cut"


def tidy(data):
    try:
        tidied(data, jpeg_image.JpegImage(data).header)
    except DecodeError as error:
        assert str(error.__cause__) != "index is out of bounds"  # noqa: PT017 (Numba's words)
        return "untidy"
    return "tidied"


def main(rounds):
    with pytest.raises(IndexError):
        numba.njit(lambda buffer: peek(buffer, 8))(np.zeros(8, np.uint8))
    jpeg_image._SPLICE_BYTES = -(10**9)  # splice whatever the size of file and window
    random = np.random.default_rng(0)
    files = [
        jpeg(picture(90, 70), sampling, quality, optimize=quality == 100, restart_marker_blocks=restart)
        for sampling in SAMPLINGS
        for quality in (30, 100)
        for restart in (0, 4)
    ]
    indexes = [open_image(data).build_index() for data in files]
    entries = [make_entry(open_image(data)) for data in files]
    progressive = [jpeg(picture(90, 70), progressive=True, restart_marker_blocks=n) for n in (0, 4)]
    outcomes = collections.Counter()
    for turn in range(rounds):
        data, index = files[turn % len(files)], indexes[turn % len(files)]
        entry, size = entries[turn % len(files)], len(data)
        if forge := turn % 3 == 0:
            index = forged(index, data, random)
            entry = entry[: -len(index_in(entry))] + index.tobytes()
        else:
            data = mutated(data, random)
        try:
            outcomes[forge, decode_a_window(data, index, random)] += 1
        except DecodeError:
            outcomes[forge, "refused"] += 1
        outcomes[forge, cut_a_window(data[:size].ljust(size, b"\0"), entry, random)] += 1
        if turn % 4 == 0:
            outcomes[False, tidy(mutated(progressive[turn // 4 % 2], random))] += 1
    print(outcomes)
    reached = [(False, "spliced"), (False, "refused"), (False, "untidy"), (True, "spliced"), (True, "whole")]
    reached += [(forge, outcome) for forge in (False, True) for outcome in ("cut", "uncut")]
    assert all(outcomes[outcome] > rounds / 50 for outcome in reached)


if __name__ == "__main__":
    main(int(sys.argv[1]))
