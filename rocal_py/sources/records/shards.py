"""Which files a path stands for."""

import re
from collections.abc import Iterator, Sequence

from rocal_py.errors import SourceError
from rocal_py.sources.listing import name_filter
from rocal_py.sources.storage import PathLike, entries, is_file, join, locate, matches

_RANGE = re.compile(r"\{(\d{1,9})\.\.(\d{1,9})\}")
_SPLIT = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])")
_SIDECARS = (".idx", ".index", ".json", ".txt", ".md", ".pbtxt", ".csv", ".lst", ".crc", ".md5")


def list_shards(paths: PathLike | Sequence[PathLike], patterns: Sequence[str]) -> list[str]:
    """Each path is a file, a folder, a glob pattern, or a name with a range such as `{000..127}`."""
    given = paths if isinstance(paths, Sequence) and not isinstance(paths, str) else [paths]
    if not given or not all(given):
        raise SourceError("`path` is empty; give a record file, a folder of them, or a pattern")
    return [shard for path in given for shard in _expand(locate(path), patterns)]


def _expand(path: str, patterns: Sequence[str]) -> Iterator[str]:
    if numbers := _RANGE.search(path):
        for number in range(int(numbers[1]), int(numbers[2]) + 1):
            yield from _expand(path.replace(numbers[0], str(number).zfill(len(numbers[1])), 1), patterns)
    elif is_file(path):
        yield path
    elif re.search(r"[*?[]", path) and (found := matches(path)):
        yield from (shard for shard in found if not shard.lower().endswith(_SIDECARS))
    else:
        yield from _in_folder(path, patterns)


def _in_folder(folder: str, patterns: Sequence[str]) -> list[str]:
    names = filter(name_filter(patterns), entries(folder)[1])
    shards = [name for name in names if name[0] not in "._" and not name.lower().endswith(_SIDECARS)]
    if not shards:
        raise SourceError(f"{folder} holds no record files (looked for {', '.join(patterns)})")
    splits = {tuple(found): name for name in shards if (found := _SPLIT.findall(name.lower()))}
    if len(splits) > 1:
        one, other, *_ = splits.values()
        raise SourceError(
            f"{folder} holds several splits, such as '{one}' and '{other}'; "
            f"choose one with a pattern, such as {join(folder, '*train*')}"
        )
    return [join(folder, name) for name in shards]
