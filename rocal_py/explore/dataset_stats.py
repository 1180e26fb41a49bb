"""`rocal-py stats`: measures the mean and standard deviation of a data set's pixels."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rocal_py.codecs import open_image
from rocal_py.errors import DecodeError
from rocal_py.sources.encoded import EncodedSource
from rocal_py.system.machine import usable_cores

_MAX_QUEUED_FILES = 1024
_LEVELS = np.arange(256)


def mean_and_std(
    source: EncodedSource, ids: Sequence[int], advance: Callable[[], None]
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Returns the mean and the standard deviation of red, green and blue, on a scale of 0 to 255.

    Every pixel counts once, so a larger image weighs more.

    Args:
        source: The data set.
        ids: The samples to measure.
        advance: Called after each image.

    Raises:
        DataError: A file cannot be read or decoded.
    """
    counts = np.zeros((3, len(_LEVELS)), np.int64)
    with ThreadPoolExecutor(usable_cores()) as pool:
        for start in range(0, len(ids), _MAX_QUEUED_FILES):
            queued = ids[start : start + _MAX_QUEUED_FILES]
            for histogram in pool.map(lambda sample: _histogram(source, sample), queued):
                counts += histogram
                advance()
    shares = counts / counts.sum(axis=1, keepdims=True)
    mean = shares @ _LEVELS
    return mean, np.sqrt((shares * (_LEVELS - mean[:, None]) ** 2).sum(axis=1))


def _histogram(source: EncodedSource, sample: int) -> NDArray[np.int64]:
    """Returns how often each level of red, green and blue occurs in one image, with shape (3, 256)."""
    try:
        image = open_image(source.read(sample))
        pixels = image.decode(None, "rgb").pixels
    except DecodeError as error:
        raise DecodeError(f"{source.name(sample)}: {error}; `rocal-py check` lists all bad files") from error
    return np.reshape(Image.fromarray(pixels).histogram(), (-1, len(_LEVELS)))[:3]
