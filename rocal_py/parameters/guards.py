"""Lets the users of a parameter or of a pipeline's state refuse a change that they could not follow.

A graph refuses a distribution outside an argument's range. A data set that runs in DataLoader workers
refuses every change, since none would reach its copies there.
"""

import weakref
from collections.abc import Mapping
from typing import Any, Protocol


class Guard(Protocol):
    """An object that can refuse a parameter update, or the saving or loading of state."""

    def check(self, changes: Mapping[Any, Any]) -> None:
        """Raises if the change cannot take effect.

        Args:
            changes: The new distribution of each parameter. It is empty when state is saved or loaded.
        """


class Guards(weakref.WeakSet[Guard]):
    """A set of guards, each of which counts only for as long as it lives. A pickled set comes back empty."""

    def check(self, changes: Mapping[Any, Any]) -> None:
        """Asks every guard, and raises the error of the first that refuses."""
        for guard in list(self):
            guard.check(changes)

    def __reduce__(self) -> tuple[Any, ...]:
        return Guards, ()
