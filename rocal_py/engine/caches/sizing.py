"""Estimates from a few files what caching a whole data set would take."""

import contextlib
from typing import NamedTuple

from rocal_py.codecs import Color, open_image
from rocal_py.engine.caches.decoded import ENTRY_OVERHEAD
from rocal_py.errors import RocalError
from rocal_py.sources.base import Source
from rocal_py.sources.pixel_types import spread

CHANNELS: dict[Color, int] = {"rgb": 3, "gray": 1}

_PROBES = 24


class Needs(NamedTuple):
    """In bytes, for the whole data set."""

    pixels: int
    indexes: int


def index_size(file_size: int) -> int:
    """A generous guess, before the index is built."""
    return file_size // 16 + 256


def cacheable_probes(source: Source) -> list[int]:
    """A few samples from all over the data set; none if it must not be cached."""
    return [sample for sample in spread(len(source), _PROBES) if source.stamp(sample) is not None]


def estimate_needs(source: Source, probes: list[int], color: Color) -> Needs:
    pixels = indexes = 0
    for sample in probes:
        with contextlib.suppress(RocalError):  # a bad file is reported when its turn comes
            data = source.read(sample)
            image = open_image(data)
            pixels += image.width * image.height * CHANNELS[color] + ENTRY_OVERHEAD
            indexes += index_size(len(data)) if image.indexable else 0
    return Needs(pixels * len(source) // len(probes), indexes * len(source) // len(probes))
