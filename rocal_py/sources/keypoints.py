"""Which keypoints trade places in a mirror."""

import re
from collections.abc import Sequence
from typing import Any

from rocal_py.errors import SourceError, suggest

UNKNOWN = -1
"""Fills the order of points whose sides the data set does not state."""

_OPPOSITE = {"l": "r", "r": "l"}
_WORD = re.compile(r"left|right|[a-z]+?(?=left|right|[^a-z]|$)|\d+")
_CAPITAL = re.compile(r"(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])")


def mirror_order(names: Sequence[str]) -> list[int] | None:
    """Pairs names such as `left_eye`, `Right Eye`, `LEye`, `lankle` or `paw_FL`. The rest are in the middle.

    None if that would be a guess: no two names are a pair, or one that tells a side has no single twin.
    """
    words = [
        [
            word[0] if word in ("left", "right") else word
            for word in _WORD.findall(_CAPITAL.sub(" ", name).lower())
        ]
        for name in names
    ]
    place_of = {"".join(name): place for place, name in enumerate(words)}
    order = []
    for place, name in enumerate(words):
        twins = {place_of[twin] for twin in _mirrored_spellings(name) if twin in place_of}
        if len(twins) > 1 or (not twins and _OPPOSITE.keys() & name):
            return None
        order.append(twins.pop() if twins else place)
    mutual = all(order[twin] == place for place, twin in enumerate(order))
    return order if mutual and (len(order) < 2 or order != sorted(order)) else None


def _mirrored_spellings(words: list[str]) -> set[str]:
    """A name with its side turned. A side is a word of its own, or else a word's first or last letter."""
    if _OPPOSITE.keys() & words:
        return {"".join(_OPPOSITE.get(word, word) for word in words)}
    return {
        "".join([*words[:k], word[:at], _OPPOSITE[word[at]], word[at + 1 :], *words[k + 1 :]])
        for k, word in enumerate(words)
        for at in (0, len(word) - 1)
        if word[at] in _OPPOSITE
    }


def stated_order(pairs: Any, names: Sequence[str], count: int) -> list[int]:
    """From a reader's `flip_pairs`, which name the points or count them from 0."""
    order = list(range(count))
    if not isinstance(pairs, list | tuple) or not all(
        isinstance(p, list | tuple) and len(p) == 2 for p in pairs
    ):
        raise SourceError(f"`flip_pairs` lists pairs of keypoints, as in [[1, 2], [3, 4]], not {pairs!r}")
    for pair in pairs:
        left, right = (_place_of(point, names, count) for point in pair)
        if (order[left], order[right]) != (left, right):
            raise SourceError(f"`flip_pairs` has one of {list(pair)} in two pairs")
        order[left], order[right] = right, left
    return order


def _place_of(point: Any, names: Sequence[str], count: int) -> int:
    if point in names:
        return names.index(point)
    if isinstance(point, str) or point not in range(count):
        raise SourceError(
            f"`flip_pairs` has {point!r}, but the keypoints are 0 to {count - 1}{suggest(point, names)}"
        )
    return int(point)
