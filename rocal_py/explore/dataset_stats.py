"""The mean and standard deviation of a data set's pixels."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rocal_py.codecs import open_image
from rocal_py.errors import DecodeError
from rocal_py.sources.encoded import EncodedSource
from rocal_py.system.machine import usable_cores

_AT_ONCE = 1024
_LEVELS = np.arange(256)


def moments(
    source: EncodedSource, samples: Sequence[int], advance: Callable[[], None]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Of red, green and blue, from 0 to 255. Every pixel counts once, so a larger image weighs more."""
    counts = np.zeros((3, len(_LEVELS)), np.int64)
    with ThreadPoolExecutor(usable_cores()) as pool:
        for start in range(0, len(samples), _AT_ONCE):
            for histogram in pool.map(lambda one: _histogram(source, one), samples[start : start + _AT_ONCE]):
                counts += histogram
                advance()
    shares = counts / counts.sum(axis=1, keepdims=True)
    mean = shares @ _LEVELS
    return mean, np.sqrt((shares * (_LEVELS - mean[:, None]) ** 2).sum(axis=1))


def _histogram(source: EncodedSource, sample: int) -> NDArray[np.int64]:
    try:
        image = open_image(source.read(sample))
        pixels = image.decode(None, "rgb").pixels
    except DecodeError as error:
        raise DecodeError(f"{source.name(sample)}: {error}; `rocal-py check` lists all bad files") from error
    return np.reshape(Image.fromarray(pixels).histogram(), (-1, len(_LEVELS)))[:3]
