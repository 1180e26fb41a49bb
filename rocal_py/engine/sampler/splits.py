"""Divides a data set into `train` and `val`: by a hash, stratified, by groups, or into folds.

No seed takes part. Hashes of the samples' keys stand in for a shuffle, so every reader divides alike, however
it lists the samples or numbers the classes.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import xxhash
from numpy.typing import NDArray

from rocal_py.engine.sampler.epoch import Flags
from rocal_py.errors import GraphError, blaming, suggest
from rocal_py.ops.sampling import Sampling
from rocal_py.parameters.stream import Ids
from rocal_py.sources.base import Source
from rocal_py.sources.fields import look_up

Hashes = NDArray[np.uint64]

_VALUES_AT_ONCE = 64  # a data set's item comes with its image


def held_out(source: Source, sampling: Sampling, ids: Ids) -> Flags:
    """Returns which of some samples are in `val`."""
    if not sampling.is_balanced_split:
        return key_hashes(source, ids, sampling) / 2**64 < sampling.val_fraction
    # All samples are divided, and not only `ids`, since the two readers may have different `indices`.
    everything = np.arange(len(source)) if source.selected is None else source.selected
    is_val = np.zeros(len(source), bool)
    is_val[everything] = _folds(source, sampling, everything) == (sampling.fold if sampling.num_folds else 1)
    return is_val[ids]


def key_hashes(source: Source, ids: Ids, sampling: Sampling) -> Hashes:
    """Returns a hash of what `split_by` knows each sample by."""
    return _hashes(map(source.key if sampling.split_by == "key" else str, ids.tolist()))


def _hashes(texts: Iterable[str]) -> Hashes:
    encoded = (text.encode(errors="surrogateescape") for text in texts)
    return np.fromiter(map(xxhash.xxh3_64_intdigest, encoded), np.uint64)


def _folds(source: Source, sampling: Sampling, ids: Ids) -> Ids:
    """Returns each sample's fold. Without `num_folds` there are two: 0 is `train` and 1 is `val`."""
    hashes = key_hashes(source, ids, sampling)
    classes = np.zeros(len(ids), np.int64)
    if sampling.stratify_by:
        classes = _numbered(_hashes(_texts(source, "stratify_by", sampling.stratify_by, ids)), hashes)
    is_grouped = bool(sampling.group_by or sampling.group_pattern)
    # A file that is listed twice is a group too.
    units, groups = np.unique(
        _hashes(_group_names(source, sampling, ids)) if is_grouped else hashes, return_inverse=True
    )
    count = sampling.num_folds or 2
    if len(units) < count:
        raise GraphError(
            f"the split needs at least {count} {'groups' if is_grouped else 'samples'}, "
            f"but the data set has {len(units)}"
        )
    if len(units) < len(ids):
        fraction = sampling.val_fraction
        shares = [1 / count] * count if sampling.num_folds else [1 - fraction, fraction]
        return _folds_of_groups(groups, classes, shares)[groups]
    # Dealing out the samples, class after class, gives each fold its share of each class and of the whole.
    order = np.lexsort((hashes, classes))
    if sampling.num_folds:
        dealt = np.arange(len(ids)) % count
    else:
        dealt = np.diff(np.floor(np.arange(len(ids) + 1) * sampling.val_fraction + 0.5)).astype(np.int64)
    # Within a class, each fold then takes one run of the hashes, so that a new sample moves few others.
    folds = np.empty(len(ids), np.int64)
    folds[order] = dealt[np.lexsort((dealt, classes[order]))]
    return folds


def _numbered(values: Hashes, hashes: Hashes) -> Ids:
    """Numbers the samples' distinct values, in the order of the lowest hash among the samples of each."""
    order = hashes.argsort(kind="stable")
    _, firsts, numbers = np.unique(values[order], return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[numbers][order.argsort()]


def _folds_of_groups(groups: Ids, classes: Ids, shares: Sequence[float]) -> Ids:
    """Returns each group's fold. From the largest down, each goes where it upsets the `shares` least.

    The measure is the squared error in each fold's share of each class. It is summed in plain Python, whose
    floats are the same on every machine.
    """
    totals = np.bincount(classes).tolist()
    pairs, counts = np.unique(groups * len(totals) + classes, return_counts=True)
    owners, kinds = np.divmod(pairs, len(totals))
    sizes = np.bincount(groups)
    starts = owners.searchsorted(np.arange(len(sizes) + 1)).tolist()
    entries = [*zip(kinds.tolist(), counts.tolist(), strict=True)]
    held = [[0] * len(totals) for _ in shares]
    filled = [0] * len(shares)

    def cost(fold: int, content: list[tuple[int, int]], size: int) -> tuple[float, float, int]:
        """Returns how much a group adds to the error. The folds' sizes break ties."""
        if not (share := shares[fold]):
            return np.inf, 0, fold
        growth = sum(count * (2 * held[fold][kind] + count) / totals[kind] ** 2 for kind, count in content)
        return growth / share, (2 * filled[fold] + size) / share, fold

    weights = np.bincount(owners, np.square(counts / np.take(totals, kinds)))
    folds = np.empty(len(sizes), np.int64)
    for placed, group in enumerate((-weights).argsort(kind="stable").tolist()):
        content, size = entries[starts[group] : starts[group + 1]], int(sizes[group])
        empty = [fold for fold, count in enumerate(filled) if not count]
        choices = empty if len(empty) >= len(sizes) - placed else range(len(shares))
        *_, fold = min(cost(fold, content, size) for fold in choices)
        folds[group] = fold
        filled[fold] += size
        for kind, count in content:
            held[fold][kind] += count
    return folds


def _group_names(source: Source, sampling: Sampling, ids: Ids) -> list[str]:
    if sampling.group_by and (sampling.group_by != "folder" or "folder" in source.fields):
        return _texts(source, "group_by", sampling.group_by, ids)
    keys = [*map(source.key, ids.tolist())]
    if not sampling.group_pattern:
        return [*map(posixpath.dirname, keys)]
    try:
        pattern = re.compile(sampling.group_pattern)
    except re.error as error:
        raise GraphError(f"`group_pattern` is no regular expression: {error}") from None
    names = []
    for key in keys:
        if not (match := pattern.search(key)):
            raise GraphError(f"`group_pattern` finds nothing in '{key}'; it must match every sample's path")
        names.append("/".join(filter(None, match.groups())) or match[0])
    return names


def _texts(source: Source, argument: str, key: str, ids: Ids) -> list[str]:
    """Returns the samples' values of a field, as text. `argument` is the one that gives the field's `key`."""
    known = [name for name, field in source.fields.items() if name == "labels" or field.kind == "data"]
    if not (name := max((name for name in known if f"{key}.".startswith(f"{name}.")), key=len, default="")):
        hint = suggest(key, [*known, *["folder"] * (argument == "group_by")])
        raise GraphError(f"`{argument}`: the samples have no field '{key}' of plain values{hint}")
    if name == "labels" and (not source.labelled or source.annotations):
        raise GraphError(f"`{argument}`: this data set does not give each image one label; name a field")
    texts = []
    for sample, value in zip(ids.tolist(), _values(source, name, key[len(name) + 1 :], ids), strict=True):
        if value is None or value != value or (isinstance(value, str) and not value.strip()):
            raise GraphError(f"`{argument}`: {source.name(sample)} has no '{key}'; give every sample one")
        if isinstance(value, float) and not value.is_integer():
            raise GraphError(
                f"`{argument}`: '{key}' is {value} in {source.name(sample)}; it needs names or whole numbers"
            )
        is_named = name == "labels" and isinstance(value, int) and 0 <= value < len(source.classes)
        texts.append(source.classes[value] if is_named else str(value).strip())
    return texts


def _values(source: Source, name: str, path: str, ids: Ids) -> Iterator[Any]:
    """Yields a part of each sample's field, as plain Python."""
    for start in range(0, len(ids), _VALUES_AT_ONCE):
        some = ids[start : start + _VALUES_AT_ONCE]
        for sample, value in zip(some.tolist(), source.values(name, some), strict=True):
            if path:
                with blaming(sample, source.name):
                    value = look_up(value, path)
            yield value.tolist() if hasattr(value, "tolist") else value
