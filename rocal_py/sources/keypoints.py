"""Works out which keypoints swap when an image is mirrored, such as the left and the right eye.

The result is an order: in the mirrored object, point k is what was point `order[k]`.
"""

import re
from collections.abc import Sequence
from typing import Any

from rocal_py.errors import SourceError, suggest

UNKNOWN = -1
"""The value that fills an order if the data set does not say which points swap."""

_OPPOSITE = {"l": "r", "r": "l"}
_WORD = re.compile(r"left|right|[a-z]+?(?=left|right|[^a-z]|$)|\d+")
_CAPITAL = re.compile(r"(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])")


def mirror_order(names: Sequence[str]) -> list[int] | None:
    """Returns the order of keypoints in a mirror, by pairing left and right in their names.

    It knows forms such as `left_eye`, `Right Eye`, `LEye`, `lankle` and `paw_FL`. A point whose name has no
    side lies in the middle, and keeps its index.

    Returns:
        The order, or None if that would be a guess: no two names are a pair, or a name with a side does not
            have exactly one partner.
    """
    split_names = [_words(name) for name in names]
    index_of = {"".join(words): index for index, words in enumerate(split_names)}
    order = []
    for index, words in enumerate(split_names):
        partners = {index_of[spelling] for spelling in _mirrored_spellings(words) if spelling in index_of}
        if len(partners) > 1 or (not partners and _OPPOSITE.keys() & words):
            return None
        order.append(partners.pop() if partners else index)
    mutual = all(order[partner] == index for index, partner in enumerate(order))
    return order if mutual and (len(order) < 2 or order != sorted(order)) else None


def _words(name: str) -> list[str]:
    """Splits a name into lower-case words and numbers, with "l" for "left" and "r" for "right"."""
    words = _WORD.findall(_CAPITAL.sub(" ", name).lower())
    return [word[0] if word in ("left", "right") else word for word in words]


def _mirrored_spellings(words: list[str]) -> set[str]:
    """Returns the names that a point's partner might have, each with its words joined.

    The side is a word of its own, or else may be the first or last letter of any word: "lear" gives
    "rear" and "leal".
    """
    if _OPPOSITE.keys() & words:
        return {"".join(_OPPOSITE.get(word, word) for word in words)}
    return {
        "".join([*words[:number], word[:end], _OPPOSITE[word[end]], word[end + 1 :], *words[number + 1 :]])
        for number, word in enumerate(words)
        for end in (0, len(word) - 1)
        if word[end] in _OPPOSITE
    }


def order_from_pairs(pairs: Any, names: Sequence[str], count: int) -> list[int]:
    """Returns the order of keypoints in a mirror, from a reader's `flip_pairs`.

    Args:
        pairs: The pairs of points that swap, each point by name or by number from 0.
        names: The names of the points, if they have any.
        count: The number of points.

    Raises:
        SourceError: `pairs` is not a list of pairs, has an unknown point, or has a point in two pairs.
    """
    order = list(range(count))
    if not isinstance(pairs, list | tuple) or not all(
        isinstance(pair, list | tuple) and len(pair) == 2 for pair in pairs
    ):
        raise SourceError(f"`flip_pairs` lists pairs of keypoints, as in [[1, 2], [3, 4]], not {pairs!r}")
    for pair in pairs:
        left, right = (_index_of(point, names, count) for point in pair)
        if (order[left], order[right]) != (left, right):
            raise SourceError(f"`flip_pairs` has one of {list(pair)} in two pairs")
        order[left], order[right] = right, left
    return order


def _index_of(point: Any, names: Sequence[str], count: int) -> int:
    """Returns the index of a point that `flip_pairs` gives by name or by number."""
    if point in names:
        return names.index(point)
    if isinstance(point, str) or point not in range(count):
        raise SourceError(
            f"`flip_pairs` has {point!r}, but the keypoints are 0 to {count - 1}{suggest(point, names)}"
        )
    return int(point)
