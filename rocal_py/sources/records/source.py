"""`RecordSource`, which gives random access to the images in record files of any format."""

import functools
import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.errors import SourceError, suggest, without_secrets
from rocal_py.sources.annotations import MAX_FRACTION, Annotations, Objects, offsets_of
from rocal_py.sources.classes import check_labels_have_names, class_names, starts_with_background
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.fields import DataField, Field
from rocal_py.sources.file_fields import FileKind, file_field
from rocal_py.sources.local_files import LocalFiles
from rocal_py.sources.records.fields import StoredFiles, stored_fields
from rocal_py.sources.records.index import ABSENT, Index, RecordFormat, checksum_of, open_indexes
from rocal_py.sources.records.labels import RecordLabels, TextColumn, label_cells
from rocal_py.sources.records.shards import list_shards
from rocal_py.sources.splits import cells_in_subset, folders_in_subset
from rocal_py.sources.storage import PathLike, is_url, read_file
from rocal_py.sources.targets import read_targets
from rocal_py.sources.training_split import training_classes

_IDENTITY = slice(2, None, 2)
"""The `size` and `checksum` of an `ImageLocation`."""


class RecordSource(EncodedSource):
    """A data set that is stored in record files.

    A read fetches only the image's bytes, and checks them against the checksum in the index.

    Args:
        path: The record files; see `list_shards`.
        format: The files' format, with its options.
        classes: The class names in label order.
        subset: The split to read. It selects files if their names show splits, and else records in them.
        strict: Whether an unusable box is an error at once. If not, it makes its sample a bad sample.
        kinds: The kinds of the fields that hold files. All others are data.
    """

    def __init__(
        self,
        path: PathLike | Sequence[PathLike],
        format: RecordFormat,
        classes: Sequence[str] | None = None,
        subset: str | None = None,
        strict: bool = True,
        kinds: Mapping[str, FileKind] = {},
    ) -> None:
        names = class_names(classes)
        self._shards = list_shards(path, format.patterns, subset)
        indexes, unpacked = zip(*open_indexes(self._shards, format), strict=True)
        counts = [len(index["labels"]) for index in indexes]
        if not sum(counts):
            raise SourceError(f"{self._shards[0]} holds no records with an image")
        for shard, index in zip(self._shards, indexes, strict=True):
            if not all(np.array_equal(index[key], indexes[0][key]) for key in ("classes", "label_headings")):
                raise SourceError(f"{shard} and {self._shards[0]} name different classes")
        self._first_ids = offsets_of(counts)
        self._files = [*self._shards, *unpacked]
        self._locations = _join_column(indexes, "places")
        # Column 0 says whether an image is unpacked. Turn it into the index of the image's file in `_files`.
        self._locations[:, 0] = self._locations[:, 0] * len(counts) + np.repeat(
            np.arange(len(counts)), counts
        )
        self._keys = _join_column(indexes, "keys")
        self._key_starts = np.append(0, np.flatnonzero(self._keys == ord("\n")) + 1)
        read_labels = self._read_targets if len(indexes[0]["label_headings"]) else self._read_labels
        read_labels(indexes, format, names, self._select_subset(indexes, format, subset, names))
        if format.boxes:
            self._set_annotations(self._build_annotations(indexes, format), strict)
        self._further = self._find_fields(indexes, format, kinds)

    def name(self, sample: int) -> str:
        shard = self._shard_of(sample)
        key = self._stored_key(sample)
        record = f"{without_secrets(self._shards[shard])}, record {sample - self._first_ids[shard]}"
        return f"{record} ({without_secrets(key)})" if key else record

    def key(self, sample: int) -> str:
        key = self._stored_key(sample) if self._has_distinct_keys[self._shard_of(sample)] else ""
        return key.removeprefix("./") or str(sample)

    def read(self, sample: int) -> bytes:
        file, start, size, _, checksum = self._locations[sample].tolist()
        try:
            image = read_file(self._files[file], start, size)
        except SourceError as error:
            raise type(error)(f"{self.name(sample)}: {error}") from error.__cause__
        if checksum_of(image) != checksum:
            raise SourceError(f"{self.name(sample)}: {self._files[file]} has changed since it was indexed")
        return image

    def stamp(self, sample: int) -> bytes:
        """Returns the image's size and checksum as its stamp.

        The file need not be looked at, since `read` returns exactly those bytes or raises.
        """
        return struct.pack("<2q", *self._locations[sample, _IDENTITY].tolist())

    def local_files(self) -> LocalFiles | None:
        return None if any(map(is_url, self._shards)) else LocalFiles.at(self._files, self._locations)

    def digest(self) -> str:
        return self._digest_with(self.labels if self.labelled else np.zeros(len(self), np.int64))

    def legacy_digests(self) -> Iterator[str]:
        """Yields the digest of release 0.1.0, which found labels in fewer places and else gave label 0."""
        yield self._digest_with(np.zeros(len(self), np.int64))

    def _own_fields(self) -> dict[str, Field]:
        return super()._own_fields() | self._further

    def _find_fields(
        self, indexes: Sequence[Index], format: RecordFormat, kinds: Mapping[str, FileKind]
    ) -> dict[str, Field]:
        """Returns the records' further fields. None may hide one that the reader gives itself."""
        taken = {"image", "labels", *(("boxes", "image_ids") if self.annotations else ())}
        stored = self.stored_fields = stored_fields(self._shards, indexes, format, self.name)
        for name in kinds.keys() - (stored.keys() - taken):
            raise SourceError(
                f"`fields` has '{name}', which no record has{suggest(name, stored.keys() - taken)}"
            )
        return {
            name: file_field(kinds[name], StoredFiles(field), self)
            if name in kinds
            else DataField("data", field.values, is_url(self._shards[0]))
            for name, field in stored.items()
            if name not in taken
        }

    def _digest_with(self, labels: NDArray[np.int64]) -> str:
        digest = xxhash.xxh3_128(self._locations[:, _IDENTITY].tobytes())
        digest.update(labels.tobytes())
        digest.update(self.annotations.digest().encode() if self.annotations else b"")
        return digest.hexdigest()

    @functools.cached_property
    def _has_distinct_keys(self) -> list[bool]:
        """For each file, whether it has more than half as many distinct keys as records.

        Some writers give most records the same few keys, such as `image.jpg`, which identify nothing.
        """
        starts = self._key_starts[self._first_ids].tolist()
        files = (self._keys[start:end].tobytes().splitlines() for start, end in pairwise(starts))
        return [2 * len({*keys}) > len(keys) for keys in files]

    def _shard_of(self, sample: int) -> int:
        return int(self._locations[sample, 0]) % len(self._shards)

    def _stored_key(self, sample: int) -> str:
        return self._keys[self._key_starts[sample] : self._key_starts[sample + 1] - 1].tobytes().decode()

    def _select_subset(
        self, indexes: Sequence[Index], format: RecordFormat, subset: str | None, classes: tuple[str, ...]
    ) -> NDArray[np.bool_]:
        """Sets `selected`, and returns whether each record belongs to the chosen split.

        The files' names may already have selected the split, which leaves nothing to exclude here.
        """
        groups = TextColumn(indexes, "groups")
        where = self._shards[0]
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
        """Sets `labels` and `classes`, numbering class names as a neighbouring training split does."""

        def read_training_classes(training_paths: list[str]) -> tuple[str, ...]:
            found = [index for index, _ in open_indexes(training_paths, format)]
            everything = np.ones(sum(len(index["labels"]) for index in found), bool)
            return RecordLabels(found, format, (), everything, lambda _: training_paths[0]).classes

        found = RecordLabels(indexes, format, classes, in_use, self.name)
        in_one_folder = (
            found.labels is None and format.reads_class_folders and any(TextColumn(indexes, "groups").texts)
        )
        training: tuple[str, ...] = ()
        if found.are_sorted_names or (in_one_folder and not classes):
            training = training_classes(self._shards[0], read_training_classes)
        if training and in_one_folder:  # that folder may be the only class of a held-out split
            found = RecordLabels(indexes, format, training, in_use, self.name)
        self.classes = found.classes
        if found.labels is None:
            self._set_unlabelled(len(in_use))
        else:
            self.labels = found.labels
            self._renumber_like_training(training)

    def _read_targets(
        self,
        indexes: Sequence[Index],
        format: RecordFormat,
        classes: tuple[str, ...],
        in_use: NDArray[np.bool_],
    ) -> None:
        """Sets `labels` and `classes` where a label is several classes, or real numbers."""

        def read_training_classes(training_paths: list[str]) -> tuple[str, ...]:
            found = [index for index, _ in open_indexes(training_paths, format)]
            cells = label_cells(found, lambda _: training_paths[0])
            training = read_targets(cells, format.label_options, np.ones(len(cells.codes), bool), ())
            return training.classes if training else ()

        self.classes = classes or tuple(indexes[0]["classes"].tolist())
        training = functools.partial(training_classes, self._shards[0], read_training_classes)
        cells = label_cells(indexes, self.name)
        if targets := read_targets(cells, format.label_options, in_use, self.classes, training):
            self.labels, self.classes = targets
        else:
            self._set_unlabelled(len(in_use))

    def _build_annotations(self, indexes: Sequence[Index], format: RecordFormat) -> Annotations:
        """Returns the records' objects as annotations, with every box as corners."""
        boxes = _join_column(indexes, "boxes")
        ids = _join_column(indexes, "image_ids")
        if not len(boxes):
            raise SourceError(f"{self._shards[0]} holds no boxes, though they were asked for")
        fractional = format.boxes == "fractions" or (format.boxes == "either" and boxes.max() <= MAX_FRACTION)
        if not fractional:
            boxes[:, 2:] += boxes[:, :2]
        offsets = offsets_of(_join_column(indexes, "counts"))
        labels = _join_column(indexes, "object_labels")
        objects = Objects(offsets, boxes, labels, _join_column(indexes, "crowd"), fractional=bool(fractional))
        sample_of_object = np.repeat(np.arange(len(ids)), objects.counts)

        def name(row: int) -> str:
            return self.name(int(sample_of_object[row]))

        names = TextColumn(indexes, "object_names")
        if len(names.codes) == len(labels) and not set(self.classes).isdisjoint(names.texts):
            objects = replace(objects, labels=names.labels(self.classes, name)[0])
        check_labels_have_names(objects.labels, self.classes, name)
        has_class_zero = not starts_with_background(self.classes) if self.classes else not labels.all()
        has_unique_ids = ABSENT not in ids and len(np.unique(ids)) == len(ids)
        return Annotations(
            ids if has_unique_ids else np.arange(len(ids)),
            objects,
            _join_column(indexes, "sizes"),
            background_shift=int(has_class_zero),
            faults=objects.faults(self.name),
        )


def _join_column(indexes: Sequence[Index], column: str) -> NDArray[Any]:
    return np.concatenate([index[column] for index in indexes])
