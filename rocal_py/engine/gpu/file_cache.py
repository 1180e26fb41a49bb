"""The cache that keeps JPEGs and their indexes in GPU memory, for the setting `gpu_cache_size`."""

import numpy as np
import torch
from numpy.typing import NDArray

from rocal_py.codecs.record import IMAGE_RECORD, Records
from rocal_py.fetch.bulk_read import Integers
from rocal_py.fetch.image_batch import ImageBatch
from rocal_py.parameters.stream import Ids


class GpuFileCache:
    """Keeps uploaded batches of files for as long as the budget lasts. A file that changes is read again."""

    def __init__(self, samples: int, budget: int) -> None:
        self.data: torch.Tensor | None = None
        """The files, on the GPU."""
        self.used = 0
        """Bytes of `data`."""
        self._budget = budget
        self._records = np.zeros(samples, IMAGE_RECORD)
        self._stamps = np.zeros(samples, np.int64)
        """Of the files that it holds, or 0. Each is set after its record, so other threads need no lock."""

    def find(self, ids: Ids, stamps: Integers, records: Records) -> NDArray[np.bool_]:
        """Fills in the records of the files that it holds with these stamps, and returns which they are."""
        held: NDArray[np.bool_] = (stamps != 0) & (stamps == self._stamps[ids])
        if held.all():
            self._records.take(ids, out=records)  # far faster than indexing, which goes field by field
        elif held.any():
            records[held] = self._records.take(ids[held])
        return held

    def keep(self, images: ImageBatch, uploaded: torch.Tensor) -> None:
        """Copies the files that a batch has read, if they fit. Call it on the stream that will read them."""
        assert images.stamps is not None
        ids, stamps = images.ids, images.stamps
        new = images.records["on_gpu"] & ~images.held & (self._stamps[ids] != stamps) & (stamps != 0)
        start, end = self.used, self.used + len(uploaded)
        if end > self._budget or not new.any():
            return
        if self.data is None:
            self.data = uploaded.new_empty(self._budget)
        self.data[start:end] = uploaded
        self.used = end
        records = images.records[new]
        records["start"] += start
        self._stamps[ids[new]] = 0
        self._records[ids[new]] = records
        self._stamps[ids[new]] = stamps[new]
