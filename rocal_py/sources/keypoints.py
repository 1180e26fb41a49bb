"""Which keypoints trade places in a mirror."""

import re
from collections.abc import Sequence

_OPPOSITE = {"left": "right", "right": "left", "l": "r", "r": "l"}
_WORD = re.compile(r"left|right|[a-z]+?(?=left|right|[^a-z]|$)|\d+")
_CAPITAL = re.compile(r"(?=[A-Z][a-z])|(?<=[a-z])(?=[A-Z])")


def mirror_order(names: Sequence[str]) -> list[int]:
    """Pairs names such as `left_eye`, `Right Eye`, `LEye` or `eye_r`. A name with no twin stays put."""
    words = [tuple(_WORD.findall(_CAPITAL.sub(" ", name).lower())) for name in names]
    place_of = {name: place for place, name in enumerate(words)}
    twins = [tuple(_OPPOSITE.get(word, word) for word in name) for name in words]
    return [
        place if twin == name else place_of.get(twin, place)
        for place, (name, twin) in enumerate(zip(words, twins, strict=True))
    ]
