"""Lets what cannot follow a change, such as a copy in another process, refuse it."""

import weakref
from typing import Any, Protocol


class Guard(Protocol):
    def check(self) -> None:
        """Raises if the change would be lost."""


class Guards(weakref.WeakSet[Guard]):
    def check(self) -> None:
        for guard in list(self):
            guard.check()

    def __reduce__(self) -> tuple[Any, ...]:
        return Guards, ()
