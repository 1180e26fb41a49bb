"""WebDataset tars: the files that share a name up to its first dot are one sample."""

import gzip
import lzma
import posixpath
import tarfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, BinaryIO

from rocal_py.errors import SourceError
from rocal_py.sources.file_list import LABEL_CELL
from rocal_py.sources.listing import IMAGE_EXTENSIONS
from rocal_py.sources.records.index import BadRecordError, Format, IndexBuilder, Place, read_exactly

_LABELS = ("cls", "cls2", "class", "label")
_DAMAGE = (BadRecordError, tarfile.TarError, EOFError, KeyError, zlib.error, gzip.BadGzipFile, lzma.LZMAError)


@dataclass
class _Sample:
    key: str
    parts: set[str] = field(default_factory=set)
    images: dict[str, Place] = field(default_factory=dict)
    label: bytes | None = None


@dataclass(frozen=True)
class WebDataset(Format):
    patterns = ("*.tar", "*.tar.gz", "*.tgz", "*.tar.xz", "*.tar.bz2")
    extensions: tuple[str, ...] = ()
    """The parts to read, in lower case. By default any image, and the label if there is one."""
    skip_incomplete: bool = False

    def __post_init__(self) -> None:
        for extension in self.extensions:
            if extension not in _LABELS and not _is_image(extension):
                raise SourceError(f"`ext` has '{extension}', which is neither an image nor a label (cls)")

    def scan(self, path: str, file: BinaryIO, index: IndexBuilder) -> None:
        needs_label = any(e in _LABELS for e in self.extensions) if self.extensions else self.skip_incomplete
        for sample in self._samples(path, file, index):
            if not sample.images or (needs_label and sample.label is None):
                if self.skip_incomplete:
                    continue
                raise BadRecordError(
                    f"'{sample.key}' has no {'label' if sample.images else 'image'}, only "
                    f"{', '.join(sorted(sample.parts))}; `missing_components_behavior: skip` leaves it out"
                )
            if len(sample.images) > 1:
                raise BadRecordError(
                    f"'{sample.key}' has the images {', '.join(sample.images)}; choose in `ext`"
                )
            [(extension, place)] = sample.images.items()
            index.add(place, _label(sample), f"{sample.key}.{extension}")

    def _samples(self, path: str, file: BinaryIO, index: IndexBuilder) -> list[_Sample]:
        """A sample's files need not be neighbours, since `tar` does not sort unless told to."""
        samples: list[_Sample] = []
        latest: dict[str, _Sample] = {}
        for name, data, start in _members(path, file):
            folder, base = posixpath.split(name)
            stem, _, extension = base.partition(".")
            if not stem or not extension or name.removeprefix("./").startswith("__MACOSX/"):
                continue
            key, extension = posixpath.join(folder, stem), extension.lower()
            if key not in latest or extension in latest[key].parts:
                latest[key] = _Sample(key)
                samples.append(latest[key])
            sample = latest[key]
            sample.parts.add(extension)
            if self.extensions and extension not in self.extensions:
                continue
            if extension in _LABELS:
                sample.label = data
            elif _is_image(extension):
                sample.images[extension] = index.place(data, start)
        return samples


def extensions_in(ext: Any) -> tuple[str, ...]:
    """rocAL writes `[{"jpg", "cls"}]`, and WebDataset `"jpg;png"`."""
    if isinstance(ext, list | tuple | set | frozenset):
        return tuple(sorted({extension for item in ext for extension in extensions_in(item)}))
    return tuple(part.strip(". ").lower() for part in str(ext).split(";")) if ext else ()


def _is_image(extension: str) -> bool:
    return extension.rpartition(".")[2] in IMAGE_EXTENSIONS


def _label(sample: _Sample) -> int | None:
    if sample.label is None:
        return None
    if number := LABEL_CELL.fullmatch(sample.label.decode("utf-8-sig", "replace").strip()):
        return int(number[1])
    raise BadRecordError(f"the label of '{sample.key}' is {sample.label[:40]!r}, which is no whole number")


def _members(path: str, file: BinaryIO) -> Iterator[tuple[str, bytes, int | None]]:
    """Each file's name and bytes, and where the tar holds them as they are."""
    where = "at its start, or is no tar"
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
    except _DAMAGE as error:
        raise SourceError(f"{path} is torn or damaged {where}: {error}") from error
