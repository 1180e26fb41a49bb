"""Feeds mutated JPEGs and indexes to the compiled code. Any error but `DecodeError` is a failure.

NUMBA_BOUNDSCHECK=1 ROCAL_PY_CACHE=$(mktemp -d) python -m tests.codecs.fuzz ROUNDS
"""

import collections
import sys

import numba
import numpy as np
import pytest

from rocal_py.codecs import open_image
from rocal_py.codecs.jpeg import decode as jpeg_image
from rocal_py.codecs.jpeg.bitio import peek
from rocal_py.codecs.jpeg.index import ENTRIES, SEAL, seal_of
from rocal_py.codecs.jpeg.tidy import tidied
from rocal_py.errors import DecodeError
from tests.codecs.indexing import cut_window, index_of, indexed, overwritten
from tests.codecs.pictures import SAMPLINGS, jpeg, picture

seal = numba.njit(lambda index, data: seal_of(index, data))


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


def forge_index(images, data, random):
    """Corrupts index entries and seals the index again, so that the splicer trusts them."""
    words = index_of(images)
    for at in random.integers(ENTRIES, len(words), 3):
        words[at] ^= 1 << random.integers(63) if random.random() < 0.8 else random.integers(-(2**63), 2**63)
    words[SEAL] = seal(words, data)


def draw_window(width, height, max_downscale, random):
    """Returns a random downscale, the reduced image's size, and a random window in that image."""
    downscale = int(min(1 << random.integers(4), max_downscale))
    sizes = (-(-width // downscale), -(-height // downscale))
    (x0, x1), (y0, y1) = (np.sort(random.choice(size + 1, 2, replace=False)) for size in sizes)
    return downscale, sizes, (x0, y0, x1, y1)


def decode_a_window(data, random):
    """Decodes a random window with no stored index, and returns the name of the path that was taken."""
    image = open_image(data)
    if image.width * image.height > 10**6:
        return "large" if index_of(indexed(data)) is None else "large and whole"
    downscale, sizes, window = draw_window(image.width, image.height, image.max_downscale, random)
    patch = image.decode(window, "rgb", downscale)
    return "whole" if patch.pixels.shape[1::-1] == sizes else "spliced"


def cut_a_window(images, random):
    """Cuts a random window through the stored index, as the loader does. Returns "cut" or "uncut".

    The file may differ from the one that was indexed: an entry is found by its file's size and checksum, and
    only the size is certain to match.
    """
    downscale, _, window = draw_window(*images.records[["width", "height", "max_downscale"]].item(0), random)
    try:
        first, second = (cut_window(images, window, "rgb", downscale).pixels for _ in range(2))
    except ValueError:
        return "uncut"
    assert np.array_equal(first, second)
    return "cut"


def tidy(data):
    """Runs `tidied` on a file, and returns "untidy" if it refuses the file and "tidied" if not."""
    try:
        tidied(data, jpeg_image.JpegImage(data).header)
    except DecodeError as error:
        assert str(error.__cause__) != "index is out of bounds"  # noqa: PT017 (Numba's words)
        return "untidy"
    return "tidied"


def main(rounds):
    """Fuzzes for this many rounds, and checks that each important outcome was reached often enough."""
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
    progressive = [jpeg(picture(90, 70), progressive=True, restart_marker_blocks=n) for n in (0, 4)]
    outcomes = collections.Counter()
    for turn in range(rounds):
        images = indexed(data := files[turn % len(files)])
        if forge := turn % 3 == 0:
            forge_index(images, data, random)
        else:
            overwritten(images, data := mutated(data, random))
            try:
                outcomes[False, decode_a_window(data, random)] += 1
                indexed(data)
            except DecodeError:
                outcomes[False, "refused"] += 1
        outcomes[forge, cut_a_window(images, random)] += 1
        if turn % 4 == 0:
            outcomes[False, tidy(mutated(progressive[turn // 4 % 2], random))] += 1
    print(outcomes)
    reached = [(False, "spliced"), (False, "refused"), (False, "untidy")]
    reached += [(forge, outcome) for forge in (False, True) for outcome in ("cut", "uncut")]
    assert all(outcomes[outcome] > rounds / 50 for outcome in reached)


if __name__ == "__main__":
    main(int(sys.argv[1]))
