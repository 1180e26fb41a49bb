"""Reads windows of a TIFF file that may be too large for memory. Only the segments under a window are read.

A segment is a tile or a strip: the part of a TIFF that is compressed as one. tifffile parses and decodes.
"""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, BinaryIO, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.tiff import JPEG_COMPRESSIONS, UNCOMPRESSED, band_series, has_page_for_each_row
from rocal_py.errors import DecodeError, RocalError
from rocal_py.limits import MAX_RECORD_BYTES
from rocal_py.system.extras import requires_extra

_REWRITE_ADVICE = "save it with `tifffile.imwrite(path, array, tile=(256, 256), planarconfig='contig')`"


class ByteRanges(Protocol):
    """Gets parts of one file."""

    def read(self, start: int, size: int) -> bytes:
        """Returns up to `size` bytes, all of which are needed."""

    def view(self, start: int, size: int) -> Any:
        """Returns a buffer of up to `size` bytes, of which only a few may be needed."""


class _Plane(NamedTuple):
    """The segments that cover the image once, for one band or for several that are interleaved."""

    offsets: NDArray[np.int64]
    byte_counts: NDArray[np.int64]
    decode: Callable[[bytes, int], NDArray[Any]] | None
    """Returns (rows, columns, bands), given a segment and its number. None if nothing is encoded."""


class TiffWindows:
    """The layout of a TIFF's full-size image. It keeps no file open, and any thread may call `read`.

    Args:
        file: The open file, of which only the tags are read.

    Attributes:
        lossy: Whether it has the compression of a JPEG.
        is_rgb: Whether its tags say that the first bands are red, green and blue.
        is_planar: Whether each band has segments of its own. Windows then lie in memory a band after another.

    Raises:
        DecodeError: The file is damaged, or is stored in a way that allows no windows.
    """

    def __init__(self, file: BinaryIO) -> None:
        with requires_extra("tiff"):
            import tifffile
        with _as_decode_errors(), tifffile.TiffFile(file, name="image.tif") as tiff:
            series = band_series(tiff)
            page = series[0].keyframe
            self.dtype: np.dtype[Any] = np.dtype(np.uint8 if page.dtype == bool else page.dtype)
            self.lossy: bool = page.compression in JPEG_COMPRESSIONS
            self.is_rgb: bool = page.photometric == tifffile.PHOTOMETRIC.RGB
            self._stored_dtype = self.dtype.newbyteorder(tiff.byteorder)
            self._nodata = page.nodata
            if has_page_for_each_row(series[0]):
                self._take_rows(series[0])
            else:
                self._take_pages([page for one in series for page in one.pages])
        self.is_planar = len(self._planes) > 1
        self.bands = len(self._planes) * self._segment_shape[2]
        size = math.prod(self._segment_shape) * self.dtype.itemsize
        if self._planes[0].decode and size > MAX_RECORD_BYTES:
            raise DecodeError(
                f"a strip or tile unpacks to {size:,} bytes, and the limit is {MAX_RECORD_BYTES:,}; "
                + _REWRITE_ADVICE
            )

    def _take_rows(self, series: Any) -> None:
        """Takes the layout of an array that tifffile has saved with a page for each row."""
        if series.dataoffset is None:
            raise DecodeError(f"it has a compressed or tiled page for each row; {_REWRITE_ADVICE}")
        self.height, self.width, _ = self._segment_shape = series.shape
        self._planes = [_Plane(np.array([series.dataoffset]), np.array([series.nbytes]), None)]

    def _take_pages(self, pages: Sequence[Any]) -> None:
        """Takes the layout of one page, or of a page for each band."""
        first = pages[0].keyframe
        planes, depth, self.height, self.width, interleaved = first.shaped
        if depth > 1 or (len(pages) > 1 and planes * interleaved > 1):
            raise DecodeError("the TIFF holds several images; save each in a file of its own")
        rows, columns = _segment_size(first)
        self._segment_shape = rows, columns, interleaved
        count = math.ceil(self.height / rows) * math.ceil(self.width / columns)
        self._planes = []
        for page in pages:
            if (page.keyframe.dtype, _segment_size(page.keyframe)) != (first.dtype, (rows, columns)):
                raise DecodeError("the TIFF's pages differ in their type or in the size of their tiles")
            tables = np.array([page.dataoffsets, page.databytecounts], np.int64).reshape(2, planes, count)
            self._planes += [
                _Plane(offsets, sizes, _decoder(page)) for offsets, sizes in zip(*tables, strict=True)
            ]

    def read(
        self,
        file: ByteRanges,
        left: int,
        top: int,
        right: int,
        bottom: int,
        bands: Sequence[int] | None = None,
    ) -> NDArray[Any]:
        """Returns a window that lies inside the image, as (height, width, bands).

        Raises:
            DecodeError: The file lacks one of `bands`, or a segment under the window is damaged.
        """
        if bands and max(bands) >= self.bands:
            raise DecodeError(f"it has no band {max(bands)}; its bands are 0 to {self.bands - 1}")
        planes = [self._planes[band] for band in bands] if bands and self.is_planar else self._planes
        rows, columns, interleaved = self._segment_shape
        per_row = math.ceil(self.width / columns)
        window = np.empty((len(planes), bottom - top, right - left, interleaved), self.dtype)
        ys, xs = range(top - top % rows, bottom, rows), range(left - left % columns, right, columns)
        with _as_decode_errors():
            for (index, plane), y, x in itertools.product(enumerate(planes), ys, xs):
                y1, y2, x1, x2 = max(top, y), min(bottom, y + rows), max(left, x), min(right, x + columns)
                number = y // rows * per_row + x // columns
                part = self._read_rows(file, plane, number, y1 - y, y2 - y, x2 - x1 < columns // 4)
                if (
                    part.size == window.size
                    and x2 - x1 == columns == right - left
                    and part.dtype == self.dtype
                ):
                    window = part[None]  # the segment is the whole window, which spares a copy
                else:
                    window[index, y1 - top : y2 - top, x1 - left : x2 - left] = part[:, x1 - x : x2 - x]
        if self.is_planar:
            return window[..., 0].transpose(1, 2, 0)
        return (window.take(bands, axis=3) if bands else window).squeeze(0)

    def _read_rows(
        self, file: ByteRanges, plane: _Plane, number: int, first: int, end: int, needs_little: bool
    ) -> NDArray[Any]:
        """Returns some rows of a segment. `needs_little` says that most of their columns will be ignored."""
        start, size = int(plane.offsets[number]), int(plane.byte_counts[number])
        shape = end - first, *self._segment_shape[1:]
        if not (start and size):  # a sparse file leaves out what is all `nodata`
            return np.broadcast_to(self.dtype.type(self._nodata), shape)
        if plane.decode:
            return plane.decode(_whole(file.read(start, size), size), number)[first:end]
        row_bytes = shape[1] * shape[2] * self.dtype.itemsize
        if end * row_bytes > size:
            raise DecodeError("the TIFF is damaged: a strip or tile is too short")
        size = shape[0] * row_bytes
        data = (file.view if needs_little else file.read)(start + first * row_bytes, size)
        return np.frombuffer(_whole(data, size), self._stored_dtype).reshape(shape)


def _segment_size(page: Any) -> tuple[int, int]:
    """Returns the height and width of a page's tiles or strips."""
    return (page.tilelength, page.tilewidth) if page.is_tiled else (page.rowsperstrip, page.imagewidth)


def _decoder(page: Any) -> Callable[[bytes, int], NDArray[Any]] | None:
    """Returns a page's `_Plane.decode`."""
    tags = page.keyframe
    is_plain = (tags.compression, tags.predictor, tags.fillorder) == (UNCOMPRESSED, 1, 1)
    if is_plain and tags.bitspersample == 8 * tags.dtype.itemsize and not tags.is_subsampled:
        return None
    decode = tags.decode
    options = {"jpegtables": page.jpegtables, "jpegheader": tags.jpegheader}
    return lambda data, number: decode(data, number, **options)[0][0]


def _whole(data: Any, size: int) -> Any:
    if len(data) < size:
        raise DecodeError("the TIFF is truncated")
    return data


@contextlib.contextmanager
def _as_decode_errors() -> Iterator[None]:
    try:
        yield
    except (RocalError, OSError):
        raise
    except Exception as error:  # tifffile and its codecs raise many kinds on bad bytes
        raise DecodeError(f"cannot read the file as TIFF: {error}") from error
