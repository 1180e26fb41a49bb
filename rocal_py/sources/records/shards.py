"""Expands a reader's `path` argument into the list of record files (shards) to read."""

import os
import re
from collections.abc import Iterator, Sequence

from rocal_py.errors import SourceError, without_secrets
from rocal_py.sources.listing import name_filter
from rocal_py.sources.splits import (
    ALL,
    names_in_subset,
    no_such_split_error,
    several_splits_error,
    split_words,
)
from rocal_py.sources.storage import PathLike, entries, glob_paths, is_file, join, locate

_RANGE = re.compile(r"\{(\d{1,9})\.\.(\d{1,9})\}")
_SIDECARS = (".idx", ".index", ".json", ".txt", ".md", ".pbtxt", ".csv", ".lst", ".crc", ".md5")
"""The suffixes of files that often lie beside record files, and hold no records."""


def list_shards(
    paths: PathLike | Sequence[PathLike], patterns: Sequence[str], subset: str | None = None
) -> list[str]:
    """Returns the record files that `paths` name.

    Args:
        paths: Each is a file, a folder, a glob pattern, or a name with a range such as `{000..127}`.
        patterns: Glob patterns for the record files within a folder.
        subset: The split to keep, if the files' names show splits.

    Raises:
        SourceError: There are no files, one path has files of several splits and there is no `subset`, or
            `subset` names none of several splits.
    """
    given = paths if isinstance(paths, Sequence) and not isinstance(paths, str) else [paths]
    if not given or not all(given):
        raise SourceError("`path` is empty; give a record file, a folder of them, or a pattern")
    groups = [(path, list(_expand(path, patterns))) for path in map(locate, given)]
    shards = [shard for _, found in groups for shard in found]
    if not shards:
        raise SourceError(f"{paths} stands for no record files")
    if not subset:
        for path, found in groups:
            _check_one_split(path, found)
    names = _relative_names(shards)
    wanted: set[str] = set()
    if subset and subset != ALL:
        wanted = names_in_subset(subset, names)
        splits = {*filter(None, map(split_words, names))}
        if not wanted and len(splits) > 1:
            raise no_such_split_error(
                str(paths), subset, (word for name in names for word in split_words(name))
            )
    return [shard for shard, name in zip(shards, names, strict=True) if name in wanted or not wanted]


def _check_one_split(path: str, shards: Sequence[str]) -> None:
    """Raises `SourceError` if the names of one path's files show several splits."""
    names = [name for name in _relative_names(shards) if split_words(name)]
    if len({split_words(name) for name in names}) > 1:
        raise several_splits_error(path, names, "choose one with a pattern such as *train*, ")


def _relative_names(shards: Sequence[str]) -> list[str]:
    """Returns the files' paths without the leading folders that all of them share."""
    shards = [*map(without_secrets, shards)]
    shared = len(os.path.dirname(os.path.commonprefix(shards)))  # noqa: RUF071 (`commonpath` spoils URLs)
    return [shard[shared:].lstrip("/\\") for shard in shards]


def _expand(path: str, patterns: Sequence[str]) -> Iterator[str]:
    """Yields the files that one range, file, glob pattern or folder names."""
    if numbers := _RANGE.search(path):
        for number in range(int(numbers[1]), int(numbers[2]) + 1):
            padded = str(number).zfill(len(numbers[1]))
            yield from _expand(path.replace(numbers[0], padded, 1), patterns)
    elif is_file(path):
        yield path
    elif re.search(r"[*?[]", without_secrets(path)) and (found := glob_paths(path)):
        yield from (shard for shard in found if not _is_sidecar(shard, patterns))
    else:
        yield from _shards_in_folder(path, patterns)


def _is_sidecar(name: str, patterns: Sequence[str]) -> bool:
    is_metadata = name.lower().endswith(".parquet") and "*.parquet" not in patterns  # as img2dataset writes
    return is_metadata or name.lower().endswith(_SIDECARS)


def _shards_in_folder(folder: str, patterns: Sequence[str]) -> list[str]:
    names = filter(name_filter(patterns), entries(folder)[1])
    shards = [name for name in names if name[0] not in "._" and not _is_sidecar(name, patterns)]
    if not shards:
        raise SourceError(f"{folder} holds no record files (looked for {', '.join(patterns)})")
    return [join(folder, name) for name in shards]
