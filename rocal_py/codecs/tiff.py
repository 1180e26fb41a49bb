"""Decodes TIFF files.

Pillow decodes them to RGB or grey. tifffile reads the stored numbers that Pillow would change or refuse.
"""

import io
import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import TiffImagePlugin

from rocal_py.codecs.image import Color, EncodedImage, Patch, Window, check_size
from rocal_py.codecs.pillow import (
    UNCHANGED_HINT,
    as_decode_errors,
    decode_with_pillow,
    load_with_pillow,
    open_with_pillow,
    orientation_of,
    values_of,
)
from rocal_py.errors import DecodeError
from rocal_py.limits import MAX_RECORD_BYTES
from rocal_py.system.extras import requires_extra

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")

# The numbers of tags, and then the values of `_NUMBER_KIND` and of `_PHOTOMETRIC`.
_WIDTH, _HEIGHT, _BITS, _COMPRESSION, _PHOTOMETRIC, _ORIENTATION, _BANDS = 256, 257, 258, 259, 262, 274, 277
_PLANES, _EXTRA_BANDS, _NUMBER_KIND = 284, 338, 339
_UNSIGNED, _SIGNED, _FLOAT = 1, 2, 3
_WHITE_IS_ZERO, _GRAY, _RGB, _PALETTE = range(4)
_KEPT_BY_PILLOW = {
    *((_GRAY, 1, bits, _UNSIGNED) for bits in (1, 8, 16)),
    *((_PALETTE, 1, bits, _UNSIGNED) for bits in (1, 2, 4, 8)),
    (_GRAY, 1, 32, _SIGNED),
    (_GRAY, 1, 32, _FLOAT),
    (_RGB, 3, 8, _UNSIGNED),
}
"""The `_PixelFormat`s whose values Pillow leaves unchanged, and which so need no tifffile."""
_FEW_BANDS = 17
UNCOMPRESSED = 1
JPEG_COMPRESSIONS = (6, 7)


class _PixelFormat(NamedTuple):
    """What a TIFF's tags say of its pixels."""

    photometric: int | None
    """The colour space."""
    bands: int
    bits: int
    number_kind: int


class TiffImage(EncodedImage):
    """A TIFF file. Its size is that of the first page, even if Pillow cannot decode that page."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        with as_decode_errors():
            self._tags = tags = _first_page_tags(data)
            self.width, self.height = int(tags[_WIDTH]), int(tags[_HEIGHT])
            check_size(self.width, self.height)
            bits, kind = (int(np.ravel(tags.get(tag, 1))[0]) for tag in (_BITS, _NUMBER_KIND))
            self._format = _PixelFormat(tags.get(_PHOTOMETRIC), int(tags.get(_BANDS, 1)), bits, kind)
            photometric, bands, _, _ = self._format
            compression = tags.get(_COMPRESSION, UNCOMPRESSED)
            if photometric in (_WHITE_IS_ZERO, _GRAY, _RGB) and kind == _UNSIGNED and 8 < bits <= 16:
                self.white = 2**bits - 1
            self.bands_lack_alpha = not np.any(tags.get(_EXTRA_BANDS, (photometric, bands) == (_RGB, 4)))
            self.lossy = compression in JPEG_COMPRESSIONS
            self._is_planar = tags.get(_PLANES) == 2 and bands > 1
            if compression == UNCOMPRESSED and self.width * self.height * bits > 8 * len(data):
                raise DecodeError(f"the TIFF is truncated: it is too short for {self.width} × {self.height}")
            stated = tags.get(_ORIENTATION, 1)
            self.orientation = int(stated) if stated in range(1, 9) else 1
            self._pillow_error = "it is a big-endian BigTIFF" if data.startswith(b"MM\0+") else ""
            """Why Pillow cannot open the file, or "" if it can."""
            try:
                if bands > 4 and photometric != _RGB:  # Pillow would log an error, or take one band
                    raise SyntaxError("too many bands")
                if not self._pillow_error:
                    self.orientation = orientation_of(open_with_pillow(data))  # it may be in XMP
            except (SyntaxError, OSError, LookupError) as error:
                self._pillow_error = str(error)

    def decode(self, window: Window | None, color: Color, downscale: int = 1) -> Patch:
        self._checked_window(window, downscale)
        if self._pillow_error:
            raise self._conversion_error()
        is_inverted = self._format.photometric == _WHITE_IS_ZERO
        if self.white > 255 and (self.white < 65535 or is_inverted or self._is_planar):
            # Pillow misreads these.
            return Patch((self.decode_deep(color) >> 8).astype(np.uint8, order="C"), 0, 0)
        return decode_with_pillow(self._data, color)

    def stored_values(self) -> NDArray[Any]:
        # Pillow swaps the bytes of big-endian 32-bit values if they are compressed.
        may_be_swapped = self._format.bits == 32 and self._data.startswith(b"MM")
        if self._format in _KEPT_BY_PILLOW and not (self._tags.next or self._pillow_error or may_be_swapped):
            return values_of(load_with_pillow(self._data))
        return read_bands(self._data)

    def _deep_colors(self) -> NDArray[Any]:
        if self._pillow_error and self._format.bands > 2:
            raise self._conversion_error()
        values = self.stored_values()[..., : 3 if self._format.photometric == _RGB else 1]
        return self.white - values if self._format.photometric == _WHITE_IS_ZERO else values

    def _conversion_error(self) -> DecodeError:
        _, bands, bits, _ = self._format
        return DecodeError(
            f"Pillow cannot convert this TIFF's {bands} band(s) of {bits} bits to RGB or grey "
            f"({self._pillow_error}); {UNCHANGED_HINT}"
        )


def read_bands(data: bytes) -> NDArray[Any]:
    """Returns a TIFF's stored numbers as (height, width, bands), read with tifffile.

    The file may hold its bands interleaved, in planes, or as a page each.

    Raises:
        DecodeError: The file is damaged or too large, or its pages do not make up one image.
    """
    with requires_extra("tiff"):
        import tifffile
    try:
        with tifffile.TiffFile(io.BytesIO(data)) as file:
            parts = [np.atleast_3d(_pixels(series)) for series in _checked_series(file, len(data))]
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


def band_series(file: Any) -> list[Any]:
    """Returns tifffile's series that hold the image's bands.

    Pages that were written one by one are a series each. Thumbnails and masks are left out.
    """
    size = file.series[0].keyframe.imagelength, file.series[0].keyframe.imagewidth
    return [
        series
        for series in file.series
        if (series.keyframe.imagelength, series.keyframe.imagewidth) == size
        and (series is file.series[0] or not (series.keyframe.is_reduced or series.keyframe.is_mask))
    ]


def has_page_for_each_row(series: Any) -> bool:
    """Whether a series is (height, width, bands) as tifffile saves that with no options, noting the shape."""
    shape = series.shape
    return (series.kind, series.axes) == ("shaped", "QYX") and bool(shape[2] < min(*shape[:2], _FEW_BANDS))


def _checked_series(file: Any, file_bytes: int) -> list[Any]:
    """Returns the `band_series`, after checking that the file can hold them."""
    found = band_series(file)
    size = found[0].keyframe.imagelength, found[0].keyframe.imagewidth
    if (total := sum(series.nbytes for series in found)) > MAX_RECORD_BYTES:
        raise DecodeError(f"the TIFF's pixels take {total:,} bytes; the limit is {MAX_RECORD_BYTES:,}")
    for page in (page for series in found for page in series.pages if page):
        if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > file_bytes:
            raise DecodeError("the TIFF is truncated")
        if page.compression == UNCOMPRESSED and math.prod(size) > 8 * file_bytes:
            raise DecodeError("the TIFF is truncated")
    return found


def _pixels(series: Any) -> NDArray[Any]:
    """Returns the values of a series, with height and width as the first two axes."""
    values: NDArray[Any] = series.asarray(maxworkers=1)
    if has_page_for_each_row(series):
        return values
    return np.moveaxis(values, [*map(series.axes.index, "YX")], (0, 1))


def _first_page_tags(data: bytes) -> TiffImagePlugin.ImageFileDirectory_v2:
    """Reads the first page's tags, without opening the file as an image."""
    header = b"II+\0" + data[4:16] if b"+" in data[:4] else data[:8]  # Pillow knows a BigTIFF by "II+" alone
    tags = TiffImagePlugin.ImageFileDirectory_v2(header, prefix=data[:2])
    file = io.BytesIO(data)
    file.seek(tags.next)
    tags.load(file)
    return tags
