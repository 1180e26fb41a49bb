"""Opens files in memory as the loader does, with their seek indexes."""

import numpy as np

from rocal_py.codecs.jpeg.entry import cut_windows, decode_piece
from rocal_py.fetch.fetcher import Fetcher
from rocal_py.fetch.image_batch import Request
from rocal_py.sources.memory import BytesSource


def empty_bytes(size):
    """Allocates a buffer, for functions that take an allocator."""
    return np.empty(size, np.uint8)


def indexed(*contents):
    """Returns an `ImageBatch` of these files, in which each file that can have a seek index has one."""
    images = Fetcher(BytesSource(contents)).fetch(np.arange(len(contents)), "rgb", packed=True)
    images.build_indexes(images.unindexed)
    return images


def index_of(images, position=0):
    """Returns a file's seek index as a writable view of its batch, or None if it has none."""
    record = images.records[position]
    entry = images.files.data[record["entry_start"] :][record["index_offset"] : record["entry_bytes"]]
    return entry.view(np.int64) if record["entry_bytes"] else None


def decode_window(images, window, color="rgb", downscale=1):
    """Decodes a window of the first file, in whichever way the loader finds cheapest."""
    return next(images.decode([Request(0, downscale, window)], color))


def cut_window(images, window, color="rgb", downscale=1):
    """Decodes a window of the first file through its index alone, so that no fallback hides a failure."""
    buffer, (piece,) = cut_windows(images.files.data, images.records, [(0, downscale, *window)], empty_bytes)
    return decode_piece(buffer, piece, color, downscale)


def overwritten(images, data):
    """Replaces the first file with other bytes, cut or padded to its size. Its index entry stays."""
    record = images.records[0]
    size = int(record["size"])
    images.files.data[record["start"] :][:size] = np.frombuffer(data[:size].ljust(size, b"\0"), np.uint8)
    return images
