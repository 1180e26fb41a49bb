"""Random access to the images in record files of any format."""

import struct
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import SourceError
from rocal_py.sources.annotations import MAX_FRACTION, Annotations, Objects, offsets_of
from rocal_py.sources.base import Source
from rocal_py.sources.records.index import NO_ID, NO_LABEL, Format, Index, checksum_of, open_index
from rocal_py.sources.records.shards import list_shards
from rocal_py.sources.storage import PathLike, is_url, read_file

_CONCURRENT_SCANS = 8


class RecordSource(Source):
    """A read fetches the image's bytes alone, and checks them against the scan's checksum."""

    def __init__(self, path: PathLike | Sequence[PathLike], format: Format) -> None:
        self._shards = list_shards(path, format.patterns)
        if not self._shards:
            raise SourceError(f"{path} stands for no record files")
        with ThreadPoolExecutor(_CONCURRENT_SCANS if is_url(self._shards[0]) else 1) as pool:
            opened = pool.map(lambda shard: open_index(shard, format), self._shards)
            indexes, unpacked = zip(*opened, strict=True)
        counts = [len(index["labels"]) for index in indexes]
        if not sum(counts):
            raise SourceError(f"{self._shards[0]} holds no records with an image")
        self._firsts = offsets_of(counts)
        self._files = [*self._shards, *unpacked]
        self._places = _joined(indexes, "places")
        # The first column turns from whether an image is unpacked into its place in `_files`.
        self._places[:, 0] = self._places[:, 0] * len(counts) + np.repeat(np.arange(len(counts)), counts)
        self._keys = _joined(indexes, "keys")
        self._key_starts = np.append(0, np.flatnonzero(self._keys == ord("\n")) + 1)
        self.labels = self._checked_labels(_joined(indexes, "labels"))
        self.classes = self._shared_classes(indexes)
        if format.boxes:
            self.annotations = self._annotations(indexes, format)

    def name(self, sample: int) -> str:
        shard = int(self._places[sample, 0]) % len(self._shards)
        key = self._keys[self._key_starts[sample] : self._key_starts[sample + 1] - 1].tobytes().decode()
        return f"{self._shards[shard]}, record {sample - self._firsts[shard]}" + (f" ({key})" if key else "")

    def read(self, sample: int) -> bytes:
        file, start, size, checksum = self._places[sample].tolist()
        try:
            image = read_file(self._files[file], start, size)
        except SourceError as error:
            raise type(error)(f"{self.name(sample)}: {error}") from error.__cause__
        if checksum_of(image) != checksum:
            raise SourceError(f"{self.name(sample)}: {self._files[file]} has changed since it was indexed")
        return image

    def stamp(self, sample: int) -> bytes:
        """Needs no look at the file, since `read` gives these bytes or none."""
        return struct.pack("<2q", *self._places[sample, 2:].tolist())

    def digest(self) -> str:
        digest = xxhash.xxh3_128(self._places[:, 2:].tobytes())
        digest.update(self.labels.tobytes())
        digest.update(self.annotations.digest().encode() if self.annotations else b"")
        return digest.hexdigest()

    def _checked_labels(self, labels: NDArray[np.int64]) -> NDArray[np.int64]:
        missing = labels == NO_LABEL
        if missing.any() and not missing.all():
            raise SourceError(f"{self.name(int(missing.argmax()))} has no label, though other records do")
        return np.where(missing, 0, labels)

    def _shared_classes(self, indexes: Sequence[Index]) -> tuple[str, ...]:
        for shard, index in zip(self._shards, indexes, strict=True):
            if not np.array_equal(index["classes"], indexes[0]["classes"]):
                raise SourceError(f"{shard} and {self._shards[0]} name different classes")
        return tuple(indexes[0]["classes"].tolist())

    def _annotations(self, indexes: Sequence[Index], format: Format) -> Annotations:
        boxes, ids = _joined(indexes, "boxes"), _joined(indexes, "image_ids")
        if not len(boxes):
            raise SourceError(f"{self._shards[0]} holds no boxes, though they were asked for")
        fractional = format.boxes == "fractions" or (format.boxes == "either" and boxes.max() <= MAX_FRACTION)
        if not fractional:
            boxes[:, 2:] += boxes[:, :2]
        offsets, labels = offsets_of(_joined(indexes, "counts")), _joined(indexes, "object_labels")
        objects = Objects(offsets, boxes, labels, _joined(indexes, "crowd"), fractional=bool(fractional))
        objects.check(self.name)
        return Annotations(np.arange(len(ids)) if NO_ID in ids else ids, objects, _joined(indexes, "sizes"))


def _joined(indexes: Sequence[Index], column: str) -> NDArray[Any]:
    return np.concatenate([index[column] for index in indexes])
