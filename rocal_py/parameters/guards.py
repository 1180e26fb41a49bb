"""Lets what cannot follow a change, such as a copy in another process, refuse it."""

import weakref
from collections.abc import Mapping
from typing import Any, Protocol


class Guard(Protocol):
    def check(self, changes: Mapping[Any, Any]) -> None:
        """Raises if the new distributions of these parameters, or saved state, would not hold."""


class Guards(weakref.WeakSet[Guard]):
    def check(self, changes: Mapping[Any, Any]) -> None:
        for guard in list(self):
            guard.check(changes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Guards, ()
