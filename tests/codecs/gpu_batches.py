"""Decodes a list of files on the GPU, or in Triton's interpreter where there is none."""

from typing import NamedTuple

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from rocal_py.codecs import open_image
from tests.codecs.pictures import window_of

pytest.importorskip("triton")

from rocal_py.codecs.gpu import Catalog, FileReader, Files, Windows

__all__ = [
    "Catalog",
    "FileReader",
    "Files",
]  # through here, so that tests skip with no Triton

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
needs_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="there is no GPU")


def described(contents):
    files = Files.of(contents)
    headers, errors = Catalog(len(contents), lambda _: True).describe(np.arange(len(contents)), files)
    return files, headers, errors


def whole(headers):
    return np.stack([0 * headers["width"], 0 * headers["height"], headers["width"], headers["height"]])


def random_windows(headers, random):
    def ends(size):
        one, other = random.integers(np.maximum(size, 1), size=(2, len(size)))
        return np.minimum(one, other), np.maximum(one, other) + 1

    (left, right), (top, bottom) = ends(headers["width"]), ends(headers["height"])
    return np.stack([left, top, right, bottom])


class Decoded(NamedTuple):
    pixels: torch.Tensor
    offsets: np.ndarray
    strides: np.ndarray
    taken: np.ndarray


def decode(files, headers, edges, color="rgb"):
    windows = Windows(headers, edges, color, torch.device(DEVICE))
    return Decoded(windows.decode(files.upload(DEVICE)), windows.offsets, windows.strides, windows.taken)


def assert_as_on_cpu(decoded, contents, windows, color="rgb"):
    pixels = decoded.pixels.cpu().numpy()
    for at in np.flatnonzero(decoded.taken):
        window = tuple(windows[:, at])
        expected = window_of(open_image(contents[at]).decode(window, color), window)
        rows = pixels[decoded.offsets[at] :][: len(expected) * decoded.strides[at]]
        assert_array_equal(rows.reshape(expected.shape), expected, f"sample {at}, window {window}")
