"""Files that hold one array each, whose values are kept as they are: .npy, and TIFF of any depth."""

import io
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import DecodeError
from rocal_py.limits import MAX_RECORD_BYTES
from rocal_py.sources.base import Source
from rocal_py.sources.items import Form, Item, ItemSource
from rocal_py.sources.optional import needs


class ArrayFiles(ItemSource):
    def __init__(self, files: Source, parse: Callable[[bytes], NDArray[Any]], form: Form) -> None:
        super().__init__(form)
        self._files, self._parse = files, parse
        self.labels, self.classes = files.labels, files.classes
        self._inspect()

    def item(self, sample: int, epoch: int | None) -> Item:
        with self.blaming(sample):
            return Item(self._parse(self._files.read(sample)), self.labels[sample])

    def name(self, sample: int) -> str:
        return self._files.name(sample)

    def key(self, sample: int) -> str:
        return self._files.key(sample)

    def digest(self) -> str:
        return self._files.digest()


def parse_npy(data: bytes) -> NDArray[Any]:
    """A view of the bytes: `np.load` would first allocate whatever the header claims."""
    npy, stream = np.lib.format, io.BytesIO(data)
    try:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(stream)[0] == 1 else npy.read_array_header_2_0
        )
        shape, fortran, dtype = read_header(stream)
        values = np.frombuffer(data, dtype, math.prod(shape), stream.tell())
        return values.reshape(shape, order="F" if fortran else "C")
    except Exception as error:  # the header is parsed as a Python literal, which can fail in many ways
        raise DecodeError(f"the file is damaged, or no .npy file of numbers: {error}") from error


class TiffParser:
    """Gives the first image of a TIFF file as (height, width, bands)."""

    def __init__(self, bands: Sequence[int] | None) -> None:
        with needs("tiff"):
            import tifffile
        self._open, self._bands = tifffile.TiffFile, bands

    def __call__(self, data: bytes) -> NDArray[Any]:
        try:
            with self._open(io.BytesIO(data)) as file:
                series = file.series[0]
                if series.nbytes > MAX_RECORD_BYTES:
                    raise ValueError(
                        f"its pixels take {series.nbytes:,} bytes; the limit is {MAX_RECORD_BYTES:,}"
                    )
                for page in filter(None, series.pages):
                    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > len(data):
                        raise ValueError("the file is truncated")
                pixels = np.moveaxis(series.asarray(maxworkers=1), [*map(series.axes.index, "YX")], (0, 1))
        except Exception as error:  # tifffile and its codecs raise many kinds on bad bytes
            raise DecodeError(f"cannot read the file as TIFF: {error}") from error
        pixels = np.atleast_3d(pixels)
        if self._bands and max(self._bands) >= pixels.shape[2]:
            raise DecodeError(f"it has no band {max(self._bands)}, but 0 to {pixels.shape[2] - 1}")
        return pixels[:, :, self._bands] if self._bands else pixels
