"""Opens files in memory as the loader does, with their seek indexes."""

import numpy as np

from rocal_py.codecs.image import CHANNELS
from rocal_py.codecs.jpeg.decoder import decode_patch
from rocal_py.fetch.fetcher import Fetcher
from rocal_py.sources.memory import BytesSource


def empty_bytes(size):
    """Allocates a buffer, for functions that take an allocator."""
    return np.empty(size, np.uint8)


def fetched(*contents):
    """Returns an `ImageBatch` of these files, none of which has a seek index yet."""
    return Fetcher(BytesSource(contents)).fetch(np.arange(len(contents)), "rgb")


def indexed(*contents):
    """Returns an `ImageBatch` of these files, in which each file that can have a seek index has one."""
    images = fetched(*contents)
    images.build_indexes()
    return images


def index_of(images, position=0):
    """Returns a file's seek index as a writable view of its batch, or None if it has none."""
    record = images.records[position]
    start = record["start"] + record["index_address"] - record["address"]
    return images.files.data[start:][: 8 * record["points"]].view(np.int64) if record["indexed"] else None


def decode_window(images, window, color="rgb", downscale=1):
    """Decodes a window of the first file, with the compiled decoder if that takes it."""
    return images.decode(0, window, downscale, color)


def compiled_window(images, window, color="rgb", downscale=1):
    """Returns a window of the first file from the compiled decoder, or None: no fallback hides a failure."""
    assert images.records["baseline"][0]
    patch = decode_patch(images.records, 0, window, CHANNELS[color], downscale)
    return patch and patch.pixels
