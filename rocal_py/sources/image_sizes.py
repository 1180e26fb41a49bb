"""Finds the sizes of a data set's images without decoding them, and mostly without reading them."""

import contextlib
import io
import re
import struct
from concurrent.futures import ThreadPoolExecutor
from typing import BinaryIO

import numpy as np

from rocal_py.codecs import open_image, png
from rocal_py.codecs.image import ORIENTATIONS
from rocal_py.codecs.jpeg.header import SOI, JpegHeader
from rocal_py.codecs.jpeg.segments import read_headers
from rocal_py.codecs.record import IMAGE_RECORD
from rocal_py.errors import DataError, DecodeError, StorageError
from rocal_py.sources.annotations import Integers
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.files import ListedSource
from rocal_py.sources.joined import JoinedFiles
from rocal_py.sources.storage import open_file

_READ_THREADS = 32
_HEADER_BYTES = 2**12  # the first read
_MAX_HEADER_BYTES = 2**20
_PNG_TAIL = 2**16
"""How many bytes at the end of a PNG are searched for an orientation, which may follow the pixels."""
_PNG_ORIENTATION = re.compile(b"|".join(map(re.escape, (b"eXIf", *png.ORIENTATION_KEYS))))

_Header = tuple[int, int, int]
"""The stored height and width, and the EXIF orientation."""


def image_sizes(source: EncodedSource, ids: Integers, upright: bool = True) -> Integers:
    """Returns the (height, width) of each image, after its EXIF orientation if `upright` is set.

    A bad file gets (1, 1). It is reported, or passed over, when its batch is made.

    Raises:
        StorageError: Storage keeps failing.
    """

    def read(share: Integers) -> Integers:
        return np.array([_header(source, sample) for sample in share.tolist()], np.int64).reshape(-1, 3)

    with ThreadPoolExecutor(_READ_THREADS) as threads:
        shares = np.array_split(ids, max(len(ids) // 256, _READ_THREADS))
        headers = np.concatenate([*threads.map(read, shares)])
    transposed = ORIENTATIONS[headers[:, 2], :1] & upright
    return np.where(transposed, headers[:, 1::-1], headers[:, :2])


def _header(source: EncodedSource, sample: int) -> _Header:
    while isinstance(source, JoinedFiles):
        source, sample = source.locate(sample)
    if isinstance(source, ListedSource):
        # Reading the whole file tries again, and tells a bad file from failing storage.
        with contextlib.suppress(DataError), open_file(source.path(sample), _HEADER_BYTES) as file:
            if (header := _seek_header(file)) and all(header):
                return header
    try:
        image = open_image(source.read(sample))
    except StorageError:
        raise
    except DataError:
        return 1, 1, 1
    return image.height, image.width, image.orientation


def _seek_header(file: BinaryIO) -> _Header | None:
    """Reads the header of a JPEG, or of a PNG that states no orientation. Other files give None."""
    head = file.read(_HEADER_BYTES)
    is_jpeg = head.startswith(SOI)
    while is_jpeg or head.startswith(png.SIGNATURE):
        if is_jpeg:
            with contextlib.suppress(DecodeError):
                return _jpeg_header(head)
        elif b"IDAT" in head:
            return _png_header(head, file)
        if len(head) >= _MAX_HEADER_BYTES or not (more := file.read(3 * len(head))):
            break
        head += more
    return None


def _jpeg_header(head: bytes) -> _Header:
    """Raises `DecodeError` if the header goes on past these bytes."""
    records = np.zeros(1, IMAGE_RECORD)
    records["size"], records["address"] = len(head), np.frombuffer(head, np.uint8).ctypes.data
    read_headers(records)
    height, width, orientation = (int(records[name][0]) for name in ("height", "width", "orientation"))
    if not records["baseline"][0]:
        height, width = struct.unpack_from(">HH", JpegHeader(head).frame, 5)
    return height, width, orientation


def _png_header(head: bytes, file: BinaryIO) -> _Header | None:
    width, height = struct.unpack_from(">II", head.ljust(24), 16)
    file.seek(max(file.seek(0, io.SEEK_END) - _PNG_TAIL, 0))
    return None if _PNG_ORIENTATION.search(head + file.read()) else (height, width, 1)
