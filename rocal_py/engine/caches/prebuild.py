"""Builds a data set's seek index ahead of training."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from rocal_py.codecs import open_image
from rocal_py.codecs.jpeg.entries import make_entry
from rocal_py.engine.caches.blob_file import BlobFile, Key
from rocal_py.engine.caches.indexes import FILE_NAME, content_key, prepare_cache_dir
from rocal_py.errors import DecodeError, RocalError, SourceError
from rocal_py.sources.base import Source

_FILES_PER_THREAD = 32


@dataclass
class IndexSummary:
    """Each file counts in one of `built`, `reused`, `unindexable` and `errors`."""

    path: Path
    built: int = 0
    reused: int = 0
    unindexable: int = 0
    errors: list[str] = field(default_factory=list)
    source_bytes: int = 0
    index_bytes: int = 0
    """The size of the file at `path`."""


def build_index(
    source: Source, cache_dir: Path, threads: int, progress: Callable[[int], None]
) -> IndexSummary:
    """Indexes every file that can be, whatever the budget. `progress` gets each count of files just done."""
    try:
        summary = IndexSummary(prepare_cache_dir(cache_dir) / FILE_NAME)
        file = BlobFile(summary.path)
        with ThreadPoolExecutor(threads) as pool:
            step = threads * _FILES_PER_THREAD
            for start in range(0, len(source), step):
                samples = range(start, min(start + step, len(source)))
                _record(list(pool.map(lambda sample: _scan(source, sample, file), samples)), file, summary)
                progress(len(samples))
    except OSError as error:
        raise RocalError(f"cannot write the seek index in {cache_dir}: {error.strerror}") from error
    summary.index_bytes = file.size
    return summary


@dataclass
class _Scan:
    file_size: int = 0
    key: Key | None = None
    """Set if the blob is new."""
    blob: bytes = b""
    error: str = ""


def _scan(source: Source, sample: int, file: BlobFile) -> _Scan:
    try:
        data = source.read(sample)
        image = open_image(data)
        if not image.indexable:
            return _Scan(len(data))
        key = content_key(data)
        if (known := file.get(key)) is not None:
            return _Scan(len(data), blob=bytes(known))
        return _Scan(len(data), key, make_entry(image))
    except DecodeError as error:
        return _Scan(error=f"{source.name(sample)}: {error}")
    except SourceError as error:
        return _Scan(error=str(error))


def _record(scans: list[_Scan], file: BlobFile, summary: IndexSummary) -> None:
    with file.locked():
        for scan in scans:
            summary.source_bytes += scan.file_size
            if scan.key:
                file.put(scan.key, scan.blob, claim=lambda _: True)
            if scan.error:
                summary.errors.append(scan.error)
            elif not scan.blob:
                summary.unindexable += 1
            elif scan.key:
                summary.built += 1
            else:
                summary.reused += 1
