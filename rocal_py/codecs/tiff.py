"""TIFF. Pillow decodes images, and tifffile the stored numbers that Pillow would change or refuse."""

import io
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import TiffImagePlugin

from rocal_py.codecs.image import Color, EncodedImage, Patch, Window, check_size
from rocal_py.codecs.pillow import (
    KEEP_THEM,
    decode_with_pillow,
    load_with_pillow,
    open_with_pillow,
    orientation_of,
    reported,
    values_of,
)
from rocal_py.errors import DecodeError
from rocal_py.limits import MAX_RECORD_BYTES
from rocal_py.system.extras import needs

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

_WIDTH, _HEIGHT, _BITS, _COMPRESSION, _PHOTOMETRIC, _ORIENTATION, _BANDS = 256, 257, 258, 259, 262, 274, 277
_PLANES, _EXTRA_BANDS, _NUMBER_KIND = 284, 338, 339
_UNSIGNED, _SIGNED, _FLOAT = 1, 2, 3
_WHITE_IS_ZERO, _GREY, _RGB, _PALETTE = range(4)
_KEPT_BY_PILLOW = {
    *((_GREY, 1, bits, _UNSIGNED) for bits in (1, 8, 16)),
    *((_PALETTE, 1, bits, _UNSIGNED) for bits in (1, 2, 4, 8)),
    (_GREY, 1, 32, _SIGNED),
    (_GREY, 1, 32, _FLOAT),
    (_RGB, 3, 8, _UNSIGNED),
}
"""The colour space, bands, bits and kind of number of the files whose values need no tifffile."""
_FEW_BANDS = 17
_UNCOMPRESSED = 1
_JPEG_COMPRESSIONS = (6, 7)


class TiffImage(EncodedImage):
    """Its size is the first page's, which Pillow need not be able to decode."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        with reported():
            self._tags = tags = _first_page_tags(data)
            self.width, self.height = int(tags[_WIDTH]), int(tags[_HEIGHT])
            check_size(self.width, self.height)
            bits, kind = (int(np.ravel(tags.get(tag, 1))[0]) for tag in (_BITS, _NUMBER_KIND))
            self._form = tags.get(_PHOTOMETRIC), int(tags.get(_BANDS, 1)), bits, kind
            compression = tags.get(_COMPRESSION, _UNCOMPRESSED)
            if self._form[0] in (_WHITE_IS_ZERO, _GREY, _RGB) and kind == _UNSIGNED and 8 < bits <= 16:
                self.white = 2**bits - 1
            self.bands_lack_alpha = not np.any(tags.get(_EXTRA_BANDS, self._form[:2] == (_RGB, 4)))
            self.lossy = compression in _JPEG_COMPRESSIONS
            self._is_planar = tags.get(_PLANES) == 2 and self._form[1] > 1
            if compression == _UNCOMPRESSED and self.width * self.height * bits > 8 * len(data):
                raise DecodeError(f"the TIFF is truncated: it is too short for {self.width} × {self.height}")
            stated = tags.get(_ORIENTATION, 1)
            self.orientation = int(stated) if stated in range(1, 9) else 1
            self._refusal = "it is a big-endian BigTIFF" if data.startswith(b"MM\0+") else ""
            try:
                if self._form[1] > 4 and self._form[0] != _RGB:  # Pillow would log an error, or take one band
                    raise SyntaxError("too many bands")
                if not self._refusal:
                    self.orientation = orientation_of(open_with_pillow(data))  # it may be in XMP
            except (SyntaxError, OSError, LookupError) as error:
                self._refusal = str(error)

    def decode(self, window: Window | None, color: Color, reduction: int = 1) -> Patch:
        self._checked(window, reduction)
        if self._refusal:
            raise self._no_colors()
        if self.white > 255 and (self.white < 65535 or self._form[0] == _WHITE_IS_ZERO or self._is_planar):
            # Pillow misreads these.
            return Patch((self.decode_deep(color) >> 8).astype(np.uint8, order="C"), 0, 0)
        return decode_with_pillow(self._data, color)

    def stored_values(self) -> NDArray[Any]:
        may_be_swapped = self._form[2] == 32 and self._data.startswith(b"MM")  # by Pillow, if compressed
        if self._form in _KEPT_BY_PILLOW and not (self._tags.next or self._refusal or may_be_swapped):
            return values_of(load_with_pillow(self._data))
        return read_bands(self._data)

    def _deep_colors(self) -> NDArray[Any]:
        if self._refusal and self._form[1] > 2:
            raise self._no_colors()
        values = self.stored_values()[..., : 3 if self._form[0] == _RGB else 1]
        return self.white - values if self._form[0] == _WHITE_IS_ZERO else values

    def _no_colors(self) -> DecodeError:
        _, bands, bits, _ = self._form
        return DecodeError(
            f"Pillow makes no RGB or grey of this TIFF's {bands} band(s) of {bits} bits "
            f"({self._refusal}); {KEEP_THEM}"
        )


def read_bands(data: bytes) -> NDArray[Any]:
    """A TIFF's numbers as (height, width, bands). Its bands are interleaved, in planes, or a page each."""
    with needs("tiff"):
        import tifffile
    try:
        with tifffile.TiffFile(io.BytesIO(data)) as file:
            parts = [np.atleast_3d(_pixels(series)) for series in _band_series(file, len(data))]
    except DecodeError:
        raise
    except Exception as error:  # tifffile and its codecs raise many kinds on bad bytes
        raise DecodeError(f"cannot read the file as TIFF: {error}") from error
    if parts[0].ndim > 3 or (len(parts) > 1 and any(part.shape[2] > 1 for part in parts)):
        raise DecodeError("the TIFF holds several images of several bands; save each in a file of its own")
    if len({part.dtype for part in parts}) > 1:
        raise DecodeError(f"the TIFF's pages differ in type: {', '.join(str(part.dtype) for part in parts)}")
    bands = parts[0] if len(parts) == 1 else np.concatenate(parts, axis=2)
    return bands.view(np.uint8) if bands.dtype == bool else bands


def _band_series(file: Any, file_bytes: int) -> list[Any]:
    """Pages that were written one by one are a series each. Thumbnails and masks are no bands."""
    size = file.series[0].keyframe.imagelength, file.series[0].keyframe.imagewidth
    found = [
        series
        for series in file.series
        if (series.keyframe.imagelength, series.keyframe.imagewidth) == size
        and (series is file.series[0] or not (series.keyframe.is_reduced or series.keyframe.is_mask))
    ]
    if (total := sum(series.nbytes for series in found)) > MAX_RECORD_BYTES:
        raise DecodeError(f"the TIFF's pixels take {total:,} bytes; the limit is {MAX_RECORD_BYTES:,}")
    for page in (page for series in found for page in series.pages if page):
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > file_bytes:
            raise DecodeError("the TIFF is truncated")
        if page.compression == _UNCOMPRESSED and math.prod(size) > 8 * file_bytes:
            raise DecodeError("the TIFF is truncated")
    return found


def _pixels(series: Any) -> NDArray[Any]:
    values: NDArray[Any] = series.asarray(maxworkers=1)
    # Given (height, width, bands) alone, tifffile writes a page for each row, and notes that shape.
    if (
        series.kind == "shaped"
        and series.axes == "QYX"
        and values.shape[2] < min(*values.shape[:2], _FEW_BANDS)
    ):
        return values
    return np.moveaxis(values, [*map(series.axes.index, "YX")], (0, 1))


def _first_page_tags(data: bytes) -> TiffImagePlugin.ImageFileDirectory_v2:
    header = b"II+\0" + data[4:16] if b"+" in data[:4] else data[:8]  # Pillow knows a BigTIFF by "II+" alone
    tags = TiffImagePlugin.ImageFileDirectory_v2(header, prefix=data[:2])
    file = io.BytesIO(data)
    file.seek(tags.next)
    tags.load(file)
    return tags
