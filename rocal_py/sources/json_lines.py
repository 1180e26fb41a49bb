"""Reads a manifest of recordings with a JSON object on each line, as NeMo writes them."""

import functools
import json
import math
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from rocal_py.errors import SourceError, blamed, suggest
from rocal_py.sources.annotations import Integers
from rocal_py.sources.classes import class_names, read_labels
from rocal_py.sources.fields import DataField, Field, missing_field_error
from rocal_py.sources.files import ListedSource
from rocal_py.sources.listing import Listing
from rocal_py.sources.storage import as_path, decode_text, existing_folder, read_file

JSON_SUFFIXES = ".json", ".jsonl", ".ndjson"
_FILE_KEYS = "audio_filepath", "audio_path", "audio", "file_name", "filename", "file", "path", "wav"


class JsonLinesSource(ListedSource):
    """The files that a manifest lists. Each of its keys is a field.

    Args:
        path: The manifest.
        root: The folder that the names are relative to. By default the manifest's own.
        file_key: The key of the file names. By default a usual one is looked for.
        label_key: The key of the labels: by default `label`, if the first line has it; "" for none.
        classes: The class names in label order.
    """

    def __init__(
        self, path: str, root: str, file_key: str | None, label_key: str | None, classes: Sequence[str] | None
    ) -> None:
        self._lines: list[str] = []
        keys: dict[str, None] = {}
        names, labels, ranges, numbers = [], [], [], []
        for number, line in enumerate(decode_text(read_file(path), path).replace("\r", "\n").split("\n"), 1):
            if not line.strip():
                continue
            row = _parse(line, where := f"{path}, line {number}")
            if not names:
                file_key = file_key or next(filter(row.__contains__, _FILE_KEYS), _FILE_KEYS[0])
                label_key = "label" if label_key is None and "label" in row else label_key
            names.append(as_path(_text(row, str(file_key), where)))
            labels += [_text(row, label_key, where)] if label_key else []
            ranges.append(_range(row, where))
            numbers.append(number)
            keys |= dict.fromkeys(row)
            self._lines.append(line)
        if not names:
            raise SourceError(f"{path} lists no recordings")
        listing, found = Listing() if labels else Listing.unlabelled(names), class_names(classes)
        if labels:
            numbered, found = read_labels(labels, found, lambda row: f"{path}, line {numbers[row]}")
            listing.extend(names, numbered.tolist())
        super().__init__(existing_folder(root or os.path.dirname(path), "file_root"), listing, found)
        self.spot_check_list(path, "give the folder that they are relative to as `file_root`")
        self._keys = [key for key in keys if key not in ("image", "labels")]
        self.ranges = np.array(ranges)
        """See `Recordings`. A line with an `offset` has the `duration` from there on."""

    def _own_fields(self) -> dict[str, Field]:
        further = {key: DataField("data", functools.partial(self._values, key)) for key in self._keys}
        return super()._own_fields() | further

    def _values(self, key: str, ids: Integers) -> list[Any]:
        values = [json.loads(self._lines[sample]).get(key) for sample in ids.tolist()]
        if None in values:
            raise blamed(missing_field_error(key), int(ids[values.index(None)]), self.name)
        return values


def _parse(line: str, where: str) -> dict[str, Any]:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        row = None
    if not isinstance(row, dict):
        raise SourceError(f"{where}: expected one JSON object on each line, but found {line[:200]!r}")
    return row


def _text(row: dict[str, Any], key: str, where: str) -> str:
    """Returns a value that is text or a whole number, as text."""
    if key not in row:
        raise SourceError(f"{where} has no '{key}'{suggest(key, row)}")
    if type(row[key]) not in (str, int) or row[key] == "":
        raise SourceError(f"{where}: '{key}' should be a name, not {str(row[key])[:200]!r}")
    return str(row[key])


def _range(row: dict[str, Any], where: str) -> tuple[float, float]:
    """Without an `offset`, a `duration` only describes the file, and is often rounded."""
    if (offset := row.get("offset")) is None:
        return 0, 0
    duration = row.get("duration") or 0
    if not all(type(value) in (int, float) and 0 <= value < math.inf for value in (offset, duration)):
        raise SourceError(
            f"{where}: `offset` and `duration` are seconds from 0 up, not {offset!r} and {duration!r}"
        )
    return offset, duration and offset + duration
