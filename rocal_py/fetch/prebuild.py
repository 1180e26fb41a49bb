"""Builds a data set's seek index ahead of training, for `rocal-py index`."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rocal_py.errors import DataError, RocalError
from rocal_py.fetch.caches.blob_file import BlobFile, Key
from rocal_py.fetch.caches.indexes import FILE_NAME, key_of, prepare_cache_dir
from rocal_py.fetch.fetcher import Fetcher
from rocal_py.sources.encoded import EncodedSource

_FILES_PER_THREAD = 32


@dataclass
class IndexSummary:
    """What `build_index` did. Each file counts in one of `built`, `reused`, `unindexable` and `errors`."""

    path: Path
    built: int = 0
    reused: int = 0
    unindexable: int = 0
    errors: list[str] = field(default_factory=list)
    source_bytes: int = 0
    index_bytes: int = 0
    """The size of the file at `path`."""


class _Scan(NamedTuple):
    """The outcome for one file."""

    file_size: int = 0
    entry: bytes = b""
    new_key: Key | None = None
    """Set if the index lacks the entry."""
    error: str = ""


def build_index(
    source: EncodedSource, cache_dir: Path, threads: int, progress: Callable[[int], None]
) -> IndexSummary:
    """Indexes every file that can be, whatever the memory budget.

    Args:
        source: The data set.
        cache_dir: The folder for the index.
        threads: How many files to scan at once.
        progress: Is called with the number of files that have just been done.

    Raises:
        RocalError: The index cannot be written.
    """
    try:
        summary = IndexSummary(prepare_cache_dir(cache_dir) / FILE_NAME)
        file = BlobFile(summary.path)
        scan = functools.partial(_scan, Fetcher(source), file)
        with ThreadPoolExecutor(threads) as pool:
            step = threads * _FILES_PER_THREAD
            for start in range(0, len(source), step):
                samples = range(start, min(start + step, len(source)))
                _record(list(pool.map(scan, samples)), file, summary)
                progress(len(samples))
    except OSError as error:
        raise RocalError(f"cannot write the seek index in {cache_dir}: {error.strerror}") from error
    summary.index_bytes = file.size
    return summary


def _scan(fetcher: Fetcher, file: BlobFile, sample: int) -> _Scan:
    try:
        images = fetcher.fetch(np.array([sample]), "rgb", packed=True)
    except DataError as error:
        return _Scan(error=str(error))
    assert images.files
    size = len(images.files.content(0))
    if not images.unindexed:
        return _Scan(size)
    key = key_of(images.records[0])
    if (entry := file.get(key)) is not None:
        return _Scan(size, entry)
    images.build_indexes(images.unindexed)
    return _Scan(size, images.entry_of(0), key)


def _record(scans: list[_Scan], file: BlobFile, summary: IndexSummary) -> None:
    """Writes the new entries, and counts each outcome."""
    with file.locked():
        for scan in scans:
            summary.source_bytes += scan.file_size
            if scan.new_key:
                file.put(scan.new_key, scan.entry, claim=lambda _: True)
            if scan.error:
                summary.errors.append(scan.error)
            elif not scan.entry:
                summary.unindexable += 1
            elif scan.new_key:
                summary.built += 1
            else:
                summary.reused += 1
