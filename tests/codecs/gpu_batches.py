"""Indexes and decodes a list of files on the GPU, or in Triton's interpreter where there is none."""

from typing import NamedTuple

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from rocal_py.codecs import open_image
from rocal_py.errors import DecodeError
from rocal_py.fetch.fetcher import Fetcher
from rocal_py.sources.memory import BytesSource
from tests.codecs.pictures import window_of

pytest.importorskip("triton")

from rocal_py.codecs.jpeg.gpu.decoder import GpuDecode
from rocal_py.codecs.jpeg.gpu.indexer import index_on_gpu
from rocal_py.kernels.gpu.launcher import staging_buffer

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
needs_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="there is no GPU")
BLANK = b"P5 1 1 255 \0"


def described(contents):
    """Returns the files and records as the GPU gets them. A file that does not open gets a blank record."""
    source = BytesSource([data if opens(data) else BLANK for data in contents])
    images = Fetcher(source).fetch_for_gpu(np.arange(len(source)), "rgb", staging_buffer, None)
    images.records[[not opens(data) for data in contents]] = 0
    return images.files, images.records


def opens(data):
    """Whether a file's header can be read."""
    try:
        return bool(open_image(data))
    except DecodeError:
        return False


def index(buffer, records):
    """Has the GPU index those files of a buffer that lack an index."""
    index_on_gpu(buffer, records, torch.device(DEVICE))


def whole(records, downscales=1):
    """Returns the windows that cover each whole image, as rows of left, top, right and bottom."""
    width, height = -(-records["width"] // downscales), -(-records["height"] // downscales)
    return np.stack([0 * width, 0 * height, width, height])


def random_windows(records, random, downscales=1):
    """Returns a random window in each image, none of them empty, laid out as in `whole`."""

    def ends(size):
        one, other = random.integers(np.maximum(size, 1), size=(2, len(size)))
        return np.minimum(one, other), np.maximum(one, other) + 1

    (left, right), (top, bottom) = map(ends, whole(records, downscales)[2:])
    return np.stack([left, top, right, bottom])


class Decoded(NamedTuple):
    """The pixels that a `GpuDecode` has given, and where each window is in them."""

    pixels: torch.Tensor
    offsets: np.ndarray
    strides: np.ndarray
    taken: np.ndarray


def decode(files, records, edges, color="rgb", downscales=1):
    """Decodes these windows of the files that `described` has returned."""
    windows = GpuDecode(records, edges, color, torch.device(DEVICE), downscales=downscales)
    return Decoded(
        windows.decode(files.buffer.to(DEVICE, non_blocking=True)),
        windows.offsets,
        windows.strides,
        windows.taken,
    )


def assert_as_on_cpu(decoded, contents, windows, color="rgb", downscales=1):
    """Checks that each window that was taken equals the CPU decoder's, byte for byte."""
    pixels = decoded.pixels.cpu().numpy()
    for at in np.flatnonzero(decoded.taken):
        window = tuple(windows[:, at])
        downscale = int(np.broadcast_to(downscales, len(contents))[at])
        expected = window_of(open_image(contents[at]).decode(window, color, downscale), window)
        rows = pixels[decoded.offsets[at] :][: len(expected) * decoded.strides[at]]
        assert_array_equal(rows.reshape(expected.shape), expected, f"sample {at}, window {window}")
