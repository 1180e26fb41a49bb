"""Builds a data set's seek index ahead of training, for `rocal-py index`."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import numpy as np

from rocal_py.errors import DataError, RocalError
from rocal_py.fetch.caches.blob_file import BlobFile
from rocal_py.fetch.caches.indexes import FILE_NAME, blobs_of, look_up, prepare_cache_dir
from rocal_py.fetch.fetcher import Fetcher
from rocal_py.fetch.image_batch import ImageBatch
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
        with ThreadPoolExecutor(threads) as pool:
            scan = functools.partial(_scan, Fetcher(source), file)
            step = threads * _FILES_PER_THREAD
            for start in range(0, len(source), step):
                samples = range(start, min(start + step, len(source)))
                _record(list(pool.map(scan, samples)), file, summary)
                progress(len(samples))
    except OSError as error:
        raise RocalError(f"cannot write the seek index in {cache_dir}: {error.strerror}") from error
    summary.index_bytes = file.size
    return summary


class _Scan(NamedTuple):
    """The outcome for one file."""

    images: ImageBatch | None = None
    was_known: bool = False
    error: str = ""


def _scan(fetcher: Fetcher, file: BlobFile, sample: int) -> _Scan:
    try:
        images = fetcher.fetch(np.array([sample]), "rgb")
    except DataError as error:
        return _Scan(error=str(error))
    look_up(file, images.records)
    was_known = bool(images.records["indexed"][0])
    images.build_indexes()
    return _Scan(images, was_known)


def _record(scans: list[_Scan], file: BlobFile, summary: IndexSummary) -> None:
    """Writes the new indexes, and counts each outcome."""
    new = []
    for images, was_known, error in scans:
        if not (images and images.files):
            summary.errors.append(error)
            continue
        summary.source_bytes += len(images.files.content(0))
        if was_known:
            summary.reused += 1
        elif images.records["indexed"][0]:
            new.append(blobs_of(images.records, np.zeros(1, np.int64)))
        else:
            summary.unindexable += 1
    if new:
        with file.locked():
            file.put(np.concatenate(new), claim=lambda _: True)
        summary.built += len(new)
