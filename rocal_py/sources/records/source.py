"""Random access to the images in record files of any format."""

import functools
import struct
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import SourceError, without_secrets
from rocal_py.sources.annotations import MAX_FRACTION, Annotations, Objects, offsets_of
from rocal_py.sources.classes import check_named, class_names, starts_with_background
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.records.index import ABSENT, Index, RecordFormat, checksum_of, open_indexes
from rocal_py.sources.records.labels import RecordLabels, Texts
from rocal_py.sources.records.shards import list_shards
from rocal_py.sources.splits import cells_in_subset, folders_in_subset
from rocal_py.sources.storage import PathLike, read_file
from rocal_py.sources.training_split import training_classes


class RecordSource(EncodedSource):
    """A read fetches the image's bytes alone, and checks them against the scan's checksum.

    `subset` names a split: of the files, if their names tell several, and else of the records in them.
    Unless `strict`, an unusable box makes a bad sample, and not an error now.
    """

    def __init__(
        self,
        path: PathLike | Sequence[PathLike],
        format: RecordFormat,
        classes: Sequence[str] | None = None,
        subset: str | None = None,
        strict: bool = True,
    ) -> None:
        names = class_names(classes)
        self._shards = list_shards(path, format.patterns, subset)
        indexes, unpacked = zip(*open_indexes(self._shards, format), strict=True)
        counts = [len(index["labels"]) for index in indexes]
        if not sum(counts):
            raise SourceError(f"{self._shards[0]} holds no records with an image")
        for shard, index in zip(self._shards, indexes, strict=True):
            if not np.array_equal(index["classes"], indexes[0]["classes"]):
                raise SourceError(f"{shard} and {self._shards[0]} name different classes")
        self._firsts = offsets_of(counts)
        self._files = [*self._shards, *unpacked]
        self._places = _joined(indexes, "places")
        # The first column turns from whether an image is unpacked into its place in `_files`.
        self._places[:, 0] = self._places[:, 0] * len(counts) + np.repeat(np.arange(len(counts)), counts)
        self._keys = _joined(indexes, "keys")
        self._key_starts = np.append(0, np.flatnonzero(self._keys == ord("\n")) + 1)
        self._read_labels(indexes, format, names, self._select(indexes, format, subset, names))
        if format.boxes:
            self._annotate(self._annotations(indexes, format), strict)

    def name(self, sample: int) -> str:
        shard, key = self._shard_of(sample), self._stored_key(sample)
        place = f"{without_secrets(self._shards[shard])}, record {sample - self._firsts[shard]}"
        return f"{place} ({without_secrets(key)})" if key else place

    def key(self, sample: int) -> str:
        key = self._stored_key(sample) if self._is_keyed[self._shard_of(sample)] else ""
        return key.removeprefix("./") or str(sample)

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
        return self._digest_with(self.labels if self.labelled else np.zeros(len(self), np.int64))

    def released_digests(self) -> Iterator[str]:
        """It found labels in fewer places, and gave 0 where it found none."""
        yield self._digest_with(np.zeros(len(self), np.int64))

    def _digest_with(self, labels: NDArray[np.int64]) -> str:
        digest = xxhash.xxh3_128(self._places[:, 2:].tobytes())
        digest.update(labels.tobytes())
        digest.update(self.annotations.digest().encode() if self.annotations else b"")
        return digest.hexdigest()

    @functools.cached_property
    def _is_keyed(self) -> list[bool]:
        """For each file. Some writers give most records the same few keys, such as `image.jpg`."""
        starts = self._key_starts[self._firsts].tolist()
        files = (self._keys[start:end].tobytes().splitlines() for start, end in pairwise(starts))
        return [2 * len({*keys}) > len(keys) for keys in files]

    def _shard_of(self, sample: int) -> int:
        return int(self._places[sample, 0]) % len(self._shards)

    def _stored_key(self, sample: int) -> str:
        return self._keys[self._key_starts[sample] : self._key_starts[sample + 1] - 1].tobytes().decode()

    def _select(
        self, indexes: Sequence[Index], format: RecordFormat, subset: str | None, classes: tuple[str, ...]
    ) -> NDArray[np.bool_]:
        """Which records are of the chosen split. The files' names may have settled that."""
        groups, where = Texts(indexes, "groups"), self._shards[0]
        if format.has_folders:
            in_use = folders_in_subset(groups.texts, subset, where, classes)[groups.codes]
        else:
            in_use = cells_in_subset(groups.texts, subset, where)[groups.codes]
        self.selected = None if in_use.all() else np.flatnonzero(in_use)
        return in_use

    def _read_labels(
        self,
        indexes: Sequence[Index],
        format: RecordFormat,
        classes: tuple[str, ...],
        in_use: NDArray[np.bool_],
    ) -> None:
        def classes_at(twins: list[str]) -> tuple[str, ...]:
            found = [index for index, _ in open_indexes(twins, format)]
            everything = np.ones(sum(len(index["labels"]) for index in found), bool)
            return RecordLabels(found, format, (), everything, lambda _: twins[0]).classes

        found = RecordLabels(indexes, format, classes, in_use, self.name)
        in_one_folder = (
            found.labels is None and format.reads_class_folders and any(Texts(indexes, "groups").texts)
        )
        training = (
            training_classes(self._shards[0], classes_at)
            if found.are_sorted_names or (in_one_folder and not classes)
            else ()
        )
        if training and in_one_folder:  # which may be the only class of a held-out split
            found = RecordLabels(indexes, format, training, in_use, self.name)
        self.classes = found.classes
        if found.labels is None:
            self._go_unlabelled(len(in_use))
        else:
            self.labels = found.labels
            self._number_like(training)

    def _annotations(self, indexes: Sequence[Index], format: RecordFormat) -> Annotations:
        boxes, ids = _joined(indexes, "boxes"), _joined(indexes, "image_ids")
        if not len(boxes):
            raise SourceError(f"{self._shards[0]} holds no boxes, though they were asked for")
        fractional = format.boxes == "fractions" or (format.boxes == "either" and boxes.max() <= MAX_FRACTION)
        if not fractional:
            boxes[:, 2:] += boxes[:, :2]
        offsets, labels = offsets_of(_joined(indexes, "counts")), _joined(indexes, "object_labels")
        objects = Objects(offsets, boxes, labels, _joined(indexes, "crowd"), fractional=bool(fractional))
        owners = np.repeat(np.arange(len(ids)), objects.counts)

        def name(row: int) -> str:
            return self.name(int(owners[row]))

        names = Texts(indexes, "object_names")
        if len(names.codes) == len(labels) and not set(self.classes).isdisjoint(names.texts):
            objects = replace(objects, labels=names.labels(self.classes, name)[0])
        check_named(objects.labels, self.classes, name)
        has_class_zero = not starts_with_background(self.classes) if self.classes else not labels.all()
        return Annotations(
            np.arange(len(ids)) if ABSENT in ids or len(np.unique(ids)) < len(ids) else ids,
            objects,
            _joined(indexes, "sizes"),
            background_shift=int(has_class_zero),
            faults=objects.faults(self.name),
        )


def _joined(indexes: Sequence[Index], column: str) -> NDArray[Any]:
    return np.concatenate([index[column] for index in indexes])
