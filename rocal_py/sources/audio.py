"""Data sets of recordings: their transcripts, the part of a file that is a sample, and their lengths."""

import io
import os
import re
import weakref
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import xxhash

from rocal_py.codecs.audio import AudioHeader, read_header
from rocal_py.codecs.audio_ends import AudioFile
from rocal_py.errors import DataError, DecodeError, SourceError, StorageError, blaming
from rocal_py.sources.annotations import Integers
from rocal_py.sources.class_folders import find_split_folder, holds, list_tree
from rocal_py.sources.encoded import EncodedSource, FileField
from rocal_py.sources.fields import DataField, Field
from rocal_py.sources.files import ListedSource
from rocal_py.sources.joined import JoinedFiles
from rocal_py.sources.json_lines import JSON_SUFFIXES, JsonLinesSource
from rocal_py.sources.listing import AUDIO, Listing
from rocal_py.sources.media import Location, Recordings
from rocal_py.sources.pixel_types import probe_ids
from rocal_py.sources.storage import (
    decode_text,
    existing_folder,
    is_file,
    is_url,
    locate,
    open_local,
    read_file,
)

_TRANSCRIPT_FIELDS = "text", "txt", "transcript", "transcription", "sentence"
_TRANSCRIPT_SUFFIXES = ".txt", ".normalized.txt", ".lab"
_LIBRISPEECH_NAME = re.compile(r"(\d+-\d+)-\d+")
_MAX_OVERRUN_SECONDS = 0.05
"""A range may end so far past its file's end, since lists round their times."""
_READ_THREADS = 8

_usual_headers: weakref.WeakKeyDictionary[EncodedSource, AudioHeader] = weakref.WeakKeyDictionary()


class AudioSource(EncodedSource):
    """The source of `readers.audio`: some files, or parts of them, each with its transcript as `text`."""

    def __init__(self, recordings: Recordings) -> None:
        self.files, self.ranges = files, _ = recordings
        self.labels, self.labelled, self.classes = files.labels, files.labelled, files.classes
        self.selected = files.selected

    def name(self, sample: int) -> str:
        return self.files.name(sample)

    def key(self, sample: int) -> str:
        """Returns the file's key, so that a `split` keeps its parts together."""
        return self.files.key(sample)

    @property
    def location(self) -> str:
        return self.files.location

    def read(self, sample: int) -> bytes:
        return self.files.read(sample)

    def stamp(self, sample: int) -> bytes | None:
        return self.files.stamp(sample)

    def digest(self) -> str:
        ranges = b"" if self.ranges is None else self.ranges.tobytes()
        return xxhash.xxh3_128_hexdigest(self.files.digest().encode() + ranges)

    def _own_fields(self) -> dict[str, Field]:
        fields = {**self.files.fields, "image": FileField("image", self)}
        by_lower_case = {name.lower(): field for name, field in fields.items()}
        if name := next(filter(by_lower_case.__contains__, _TRANSCRIPT_FIELDS), None):
            fields["text"] = by_lower_case[name]
        elif isinstance(self.files, ListedSource):
            fields["text"] = DataField("data", self._transcripts, is_url(self.files.path(0)))
        return fields

    def _transcripts(self, ids: Integers) -> list[Any]:
        assert isinstance(self.files, ListedSource)
        texts = []
        for sample in ids.tolist():
            with blaming(sample, self.name):
                if self.ranges is not None and self.ranges[sample].any():
                    raise SourceError(
                        "only a part of it is listed, and a transcript beside it would be of the whole; "
                        "use a manifest with a `text` for each part, or leave `text` out of the outputs"
                    )
                texts.append(_transcript_beside(self.files.path(sample)))
        return texts


def open_recordings(location: Location) -> AudioSource:
    """Lists the recordings that `readers.audio` is given."""
    if location.manifest and location.manifest.lower().endswith(JSON_SUFFIXES):
        if location.file_list or location.shards or location.range_columns or location.subset:
            raise SourceError(
                "a manifest in JSON takes no `file_list`, `shards`, `range_columns` or `subset`"
            )
        path, root = locate(location.manifest), location.file_root
        files = JsonLinesSource(path, root, location.file_column, location.label_column, location.classes)
        return AudioSource(Recordings(files, files.ranges if files.ranges.any() else None))
    is_listed = location.file_list or location.manifest or location.shards
    if (
        location.label_column == ""
        and location.file_root
        and not (is_listed or is_file(locate(location.file_root)))
    ):
        root = find_split_folder(existing_folder(location.file_root, "file_root"), location.subset, ())
        return AudioSource(Recordings(recordings_in(root, "file_root", location.subset)))
    return AudioSource(location.open(AUDIO))


def recordings_in(folder: str, argument: str, subset: str | None = "all") -> ListedSource:
    """Returns the recordings at any depth in a folder, with no labels. Errors name the `argument`."""
    check_has_recordings(folder, argument)
    return ListedSource(root := locate(folder), Listing.unlabelled(list_tree(root, AUDIO.patterns, subset)))


def check_has_recordings(folder: str, argument: str) -> None:
    """Raises `SourceError`, which names the `argument`, unless a folder holds a recording at some depth."""
    if not holds(root := existing_folder(folder, argument), AUDIO):
        raise SourceError(f"`{argument}` {root} holds no recordings (looked for {', '.join(AUDIO.suffixes)})")


def _transcript_beside(path: str) -> str:
    """Returns a recording's line in LibriSpeech's file for its chapter, or else its own text file."""
    stem = os.path.splitext(path)[0]
    name = os.path.basename(stem)
    numbers = _LIBRISPEECH_NAME.fullmatch(name)
    if numbers and is_file(chapter := f"{stem.removesuffix(name)}{numbers[1]}.trans.txt"):
        for line in decode_text(read_file(chapter), chapter).splitlines():
            if name in line and (words := line.split(maxsplit=1))[0] == name:
                return "".join(words[1:]).strip()
        raise SourceError(f"{chapter} has no line for it")
    for own in (stem + suffix for suffix in _TRANSCRIPT_SUFFIXES):
        if is_file(own):
            return decode_text(read_file(own), own).strip()
    raise SourceError(
        f"it has no transcript; put one beside it as {name}.txt, or leave `text` out of the outputs"
    )


def _origin(files: EncodedSource, sample: int) -> tuple[EncodedSource, int]:
    """Returns the reader that a sample of a mix comes from, and its id there."""
    while isinstance(files, JoinedFiles):
        files, sample = files.locate(sample)
    return files, sample


def opened(files: EncodedSource, sample: int, read: Callable[[], bytes] | None = None) -> AudioFile:
    """Opens a local file itself, so that only a part need be read, and any other as its bytes from `read`."""
    source, place = _origin(files, sample)
    source = source.files if isinstance(source, AudioSource) else source
    if not isinstance(source, ListedSource) or is_url(path := source.path(place)):
        return io.BytesIO(read() if read else source.read(place))
    if not (file := open_local(path)).seekable():
        file.close()
        raise SourceError(f"{path} is no regular file")
    return file


def span_of(files: EncodedSource, sample: int, header: AudioHeader) -> tuple[int, int]:
    """Returns the first frame of a sample in its file, and how many it has.

    Raises:
        DecodeError: The sample's range lies outside the file.
    """
    source, place = _origin(files, sample)
    if not isinstance(source, AudioSource) or source.ranges is None:
        return 0, header.length
    start, end = source.ranges[place].tolist()
    seconds = header.length / header.rate
    first, stop = (round(min(time, seconds) * header.rate) for time in (start, end or seconds))
    if first >= stop or end > seconds + _MAX_OVERRUN_SECONDS:
        raise DecodeError(
            f"it is {seconds:g} s long, and its range is from {start:g} to {end or seconds:g} s"
        )
    return first, stop - first


def usual_header(files: EncodedSource) -> AudioHeader:
    """Returns a header with the rate and the channels that most of a few recordings have.

    Raises:
        DataError: None of those can be read.
    """
    if files not in _usual_headers:
        headers, errors = [], []
        in_use = np.arange(len(files)) if files.selected is None else files.selected
        for sample in in_use[[*probe_ids(len(in_use))]].tolist():
            try:
                with blaming(sample, files.name), opened(files, sample) as file:
                    headers.append(read_header(file))
            except StorageError:
                raise
            except DataError as error:  # it is reported when a batch needs it
                errors.append(error)
        if not headers:
            raise errors[0]
        counts = Counter((header.rate, header.channels) for header in headers)
        _usual_headers[files] = max(headers, key=lambda header: counts[header.rate, header.channels])
    return _usual_headers[files]


def milliseconds_of(files: EncodedSource, ids: Integers) -> Integers:
    """Returns how long each recording is; 0 for a bad one. Raises `StorageError` if storage keeps failing."""

    def measure(sample: int) -> int:
        try:
            with opened(files, sample) as file:
                header = read_header(file)
            return span_of(files, sample, header)[1] * 1000 // header.rate
        except StorageError:
            raise
        except DataError:
            return 0

    with ThreadPoolExecutor(_READ_THREADS) as threads:
        shares = np.array_split(ids, max(len(ids) // 256, _READ_THREADS))
        return np.concatenate(
            [*threads.map(lambda share: np.fromiter(map(measure, share.tolist()), np.int64), shares)]
        )
