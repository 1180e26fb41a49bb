"""The interface between the iterator, which keeps all state, and an executor, which only runs specs."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from rocal_py.engine.spec import BatchResult, BatchSpec
from rocal_py.parameters.stream import Ids


class Window(NamedTuple):
    """How far an executor wants to work ahead."""

    depth: int
    """The batches that should be in flight."""
    together: int = 1
    """How many of them it wants in one `submit`, so that it can plan them in one call."""
    fewest: int = 1
    """How many it wants together at either end of an epoch, where smaller lots leave less to wait for."""


class PendingBatch(ABC):
    """A batch that an executor has been asked for. Only the thread that submitted it may call it."""

    spec: BatchSpec

    @abstractmethod
    def wait(self) -> None:
        """Returns once the batch is made, or raises the error that making it met."""

    @abstractmethod
    def result(self) -> BatchResult:
        """Returns the batch. Call it once, after `wait`."""

    @abstractmethod
    def cancel(self) -> None:
        """Drops the work that has not begun, also for the batches that were submitted with this one."""

    def expect(self) -> None:  # noqa: B027
        """Says that this batch will be asked for soon, so that a GPU can work on it meanwhile."""


class Executor(ABC):
    """Runs specs. It knows nothing of epochs, order or parameter updates, which are the iterator's."""

    def __init__(self) -> None:
        self._process = os.getpid()

    @property
    def is_inherited(self) -> bool:
        """Whether this is a forked process's copy, which has none of the workers."""
        return self._process != os.getpid()

    @abstractmethod
    def window(self) -> Window:
        """Returns how far to work ahead. The answer changes as the executor learns what a sample costs."""

    @abstractmethod
    def submit(self, specs: Sequence[BatchSpec]) -> Sequence[PendingBatch]:
        """Starts on some batches of one epoch, which have the same parameter values."""

    def read_ahead(self, ids: Ids) -> None:  # noqa: B027
        """Says that these samples will be submitted later, so that slow storage can start on them."""

    @abstractmethod
    def close(self, timeout: float) -> None:
        """Drops the work that has not begun, and waits so many seconds at most for the rest."""
