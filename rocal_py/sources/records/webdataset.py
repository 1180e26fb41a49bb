"""Scans WebDataset tar files, in which the files that share a name up to its first dot are one sample."""

import codecs
import gzip
import json
import lzma
import posixpath
import re
import tarfile
import zlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from rocal_py.codecs.npy import parse_npy
from rocal_py.errors import SourceError
from rocal_py.sources.classes import LABEL_HEADING
from rocal_py.sources.listing import IMAGES, Medium
from rocal_py.sources.records.index import (
    BadRecordError,
    ImageLocation,
    IndexBuilder,
    Label,
    RecordFormat,
    label_of,
    read_exactly,
)

_LABEL_PART = re.compile(r"(.*\.)?(cls2?|class|label)(\.txt)?")
_LABEL_KEY = re.compile(rf"cls|labels|(label|class|category)_?name|{LABEL_HEADING.pattern}", re.IGNORECASE)
_LONGEST_LABEL_FILE = 2**20
_DAMAGE_ERRORS = (
    BadRecordError,
    tarfile.TarError,
    EOFError,
    KeyError,
    zlib.error,
    gzip.BadGzipFile,
    lzma.LZMAError,
)


@dataclass
class _Sample:
    """The files of a tar that share a key.

    Each file is a "part", named in lower case by what follows the key: `a/1.JPG` is the part `jpg` of `a/1`.
    """

    key: str
    parts: dict[str, ImageLocation] = field(default_factory=dict)
    images: dict[str, ImageLocation] = field(default_factory=dict)
    """The parts that could be the main image."""
    stem: str = ""
    """The end of a key that has dots, with which the names of the parts start."""
    labels: dict[str, Any] = field(default_factory=dict)
    """The values that could be the label, by part, or by part and JSON key as in `json:label`."""

    def split_dotted_keys(self, medium: Medium) -> list["_Sample"]:
        """Returns the samples that were merged into this one because their keys contain dots, or just itself.

        `cat.1.jpg` and `cat.2.jpg`, for example, at first look like one sample with two images.
        """
        stems = {part.rpartition(".")[0] for part in self.images}
        other_stems = {part.rpartition(".")[0] for part in self.parts if not _is_of(medium, part)}
        stems_are_keys = (
            other_stems == stems if other_stems else all(re.search(r"\d", stem) for stem in stems)
        )
        if len(stems) < 2 or not stems_are_keys:
            self.stem = min(stems) if len(stems) == 1 and re.search(r"\d", min(stems)) else ""
            return [self]
        samples = {stem: _Sample(self.key, stem=stem) for stem in sorted(stems)}
        for part, location in self.parts.items():
            stem = part.rpartition(".")[0]
            if owner := samples.get(stem) or samples.get(stem.rpartition(".")[0]):
                owner.parts[part] = location
        for part, location in self.images.items():
            samples[part.rpartition(".")[0]].images[part] = location
        for name, label in self.labels.items():
            samples[name.partition(":")[0].rpartition(".")[0]].labels[name] = label
        return [*samples.values()]


@dataclass(frozen=True)
class WebDataset(RecordFormat):
    """The WebDataset format: a tar, plain or compressed, in which a record is a group of files."""

    patterns = ("*.tar", "*.tar.gz", "*.tgz", "*.tar.xz", "*.tar.bz2")
    has_folders = True
    extensions: tuple[str, ...] = ()
    """The parts to read, in lower case. By default any image, and the label if there is one."""
    skip_incomplete: bool = False
    """Whether a sample that lacks its image or label is left out, and not an error."""
    label_key: str | None = None
    """The part or JSON key that holds the label. With None it is found automatically; "" reads no labels."""
    further_images: tuple[str, ...] = ()
    """The parts that are masks or further images, and so never the main image."""
    medium: Medium = IMAGES
    """The kind of file that a sample's main part is."""

    @property
    def reads_class_folders(self) -> bool:
        return self.label_key is None

    @property
    def _needs_label(self) -> bool:
        """Whether a sample without a label counts as incomplete."""
        if self.label_key is not None:
            return bool(self.label_key)
        if not self.extensions:
            return self.skip_incomplete
        has_json = any(_ends_with(part, ("json",)) for part in self.extensions)
        return any(map(_LABEL_PART.fullmatch, self.extensions)) or (has_json and not self._needed_data)

    @property
    def _needed_data(self) -> list[str]:
        """The `extensions` that can hold neither the image nor the label."""
        return [
            part
            for part in self.extensions
            if not (_is_of(self.medium, part) or _LABEL_PART.fullmatch(part) or _ends_with(part, ("json",)))
        ]

    def decode(self, name: str, traits: Collection[str], data: bytes) -> Any:
        """Decodes a part by its extension. One of an unknown kind, such as a pickle, stays bytes."""
        match name.rpartition(".")[2]:
            case "txt" | "text" | "caption" | "transcript":
                return data.removeprefix(codecs.BOM_UTF8).decode()  # "utf-8-sig" is written in Python
            case "json":
                return json.loads(data)
            case "cls" | "cls2" | "class" | "label":
                if (label := label_of(data.decode("utf-8-sig"))) is None:
                    raise ValueError("it is empty")
                return label
            case "npy":
                array = parse_npy(data)
                return array.astype(array.dtype.newbyteorder("="), order="C")
        return data

    def scan(self, path: str, file: BinaryIO, index: IndexBuilder) -> None:
        needs_label, needed_data = self._needs_label, self._needed_data
        for sample in self._read_samples(path, file, index):
            images = _prefer_exact_parts(sample.images, self.extensions)
            labels = _prefer_exact_parts(sample.labels, self.extensions)
            lacks = {self.medium.noun: not images, "label": needs_label and not labels}
            lacks |= {
                f"'{wanted}'": not any(_ends_with(part, (wanted,)) for part in sample.parts)
                for wanted in needed_data
            }
            if missing := next(filter(lacks.get, lacks), ""):
                if self.skip_incomplete:
                    continue
                parts = ", ".join(sorted(sample.parts))
                raise BadRecordError(
                    f"'{sample.key}' has no {missing}, only {parts}; "
                    "`missing_components_behavior: skip` leaves it out"
                )
            if len(images) > 1:
                raise BadRecordError(
                    f"'{sample.key}' has the {self.medium.noun}s {', '.join(images)}; "
                    "choose in `ext`, or give the kinds of the others in `fields`"
                )
            [(part, location)] = images.items()
            for name, other in sample.parts.items():
                if name != part:
                    index.add_field(name.removeprefix(f"{sample.stem}."), other)
            folder = posixpath.normpath(posixpath.dirname(sample.key)).removeprefix(".")
            index.add_record(
                location, _choose_label(sample.key, labels), f"{sample.key}.{part}", group=folder
            )

    def _read_samples(self, path: str, file: BinaryIO, index: IndexBuilder) -> list[_Sample]:
        """Groups the tar's files into samples.

        A sample's files need not be neighbours, since `tar` does not sort unless told to.
        """
        samples: list[_Sample] = []
        latest: dict[str, _Sample] = {}
        for name, data, start in _read_members(path, file):
            folder, base = posixpath.split(name)
            stem, _, part = base.partition(".")
            if not stem or not part or name.removeprefix("./").startswith("__MACOSX/"):
                continue
            key = posixpath.join(folder, stem)
            part = part.lower()
            if key not in latest or part in latest[key].parts:
                latest[key] = _Sample(key)
                samples.append(latest[key])
            sample = latest[key]
            sample.parts[part] = index.add_image(data, start)
            if _ends_with(part, self.further_images):
                continue
            if not _is_of(self.medium, part):
                sample.labels |= self._label_candidates(key, part, data)
            elif not self.extensions or _ends_with(part, self.extensions):
                sample.images[part] = sample.parts[part]
        return [sample for merged in samples for sample in merged.split_dotted_keys(self.medium)]

    def _label_candidates(self, key: str, part: str, data: bytes) -> dict[str, Any]:
        """Returns the values in one part that could be the label, keyed as in `_Sample.labels`."""
        wanted = self.label_key
        if (
            wanted == ""
            or len(data) > _LONGEST_LABEL_FILE
            or (self.extensions and not wanted and not _ends_with(part, self.extensions))
        ):
            return {}
        text = data.decode("utf-8-sig", "replace")
        if not _ends_with(part, ("json",)):
            is_label = _ends_with(part, (wanted.lower(),)) if wanted else _LABEL_PART.fullmatch(part)
            return {part: text} if is_label else {}
        try:
            value = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise BadRecordError(
                f"'{key}.{part}' is not JSON: {error}; `label_key: ''` reads no labels"
            ) from error
        if not isinstance(value, dict):
            return {part: value} if type(value) is int else {}
        keys = [name for name in value if (name == wanted if wanted else _LABEL_KEY.fullmatch(name))]
        return {f"{part}:{name}": value[name] for name in keys}


def _ends_with(part: str, extensions: tuple[str, ...]) -> bool:
    """Whether a part has one of the extensions, as both `jpg` and `mask.jpg` have `jpg`."""
    return any(part == extension or part.endswith(f".{extension}") for extension in extensions)


def _prefer_exact_parts(parts: dict[str, Any], extensions: tuple[str, ...]) -> dict[str, Any]:
    """Returns the parts that `extensions` names exactly, or all parts if it names none.

    So `ext: jpg` means `.jpg` and not `.mask.jpg`, if a sample has both.
    """
    return {name: value for name, value in parts.items() if name.partition(":")[0] in extensions} or parts


def parse_extensions(ext: Any) -> tuple[str, ...]:
    """Returns the lower-case extensions in a reader's `ext` argument.

    It accepts rocAL's form, `[{"jpg", "cls"}]`, and WebDataset's, `"jpg;png"`.
    """
    if isinstance(ext, list | tuple | set | frozenset):
        return tuple(sorted({extension for item in ext for extension in parse_extensions(item)}))
    return tuple(part.strip(". ").lower() for part in str(ext).split(";")) if ext else ()


def _is_of(medium: Medium, part: str) -> bool:
    return part.rpartition(".")[2] in medium.extensions


def _choose_label(key: str, labels: dict[str, Any]) -> Label:
    """Returns a sample's label from its candidates. A part such as `.cls` wins over a key in a JSON part."""
    labels = {name: value for name, value in labels.items() if ":" not in name} or labels
    if len(labels) > 1:
        choices = ", ".join(sorted(name.rpartition(":")[2] for name in labels))
        raise BadRecordError(f"the label of '{key}' could be any of {choices}; name one as `label_key`")
    try:
        return label_of(next(iter(labels.values()), None))
    except BadRecordError as error:
        raise BadRecordError(f"'{key}': {error}; give another `label_key`, or '' for no labels") from None


def _read_members(path: str, file: BinaryIO) -> Iterator[tuple[str, bytes, int | None]]:
    """Yields the name, bytes and offset of each file in a tar.

    The offset is None if the bytes cannot be read in place: the tar is compressed, or the member is a link
    or is sparse.
    """
    where = "at its start, or is not a tar"
    try:
        with tarfile.open(fileobj=file) as tar:
            stream: Any = tar.fileobj
            for member in tar:
                where = f"in '{member.name}'"
                if member.isfile() and not member.issparse():
                    stream.seek(member.offset_data)
                    start = member.offset_data if stream is file else None
                    yield member.name, read_exactly(stream, member.size), start
                elif indirect := tar.extractfile(member):  # a link to another member, or a file with holes
                    size = indirect.seek(0, 2)
                    indirect.seek(0)
                    yield member.name, read_exactly(indirect, size), None
                where = f"after '{member.name}'"
            # tarfile takes a torn or damaged header for the end. The real end is zeros and nothing else.
            stream.seek(tar.offset)
            rest = read_exactly(stream, tarfile.BLOCKSIZE)
            while rest:
                if rest.strip(b"\0"):
                    raise BadRecordError("what follows is neither a member nor the archive's end")
                rest = stream.read(2**20)
    except _DAMAGE_ERRORS as error:
        raise SourceError(f"{path} is torn or damaged {where}: {error}") from error
