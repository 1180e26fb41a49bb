"""One memory budget for all the caches of a process."""

import weakref

from rocal_py.system import machine
from rocal_py.system.forking import Lock

_PRESSURE_CHECK_BYTES = 2**25


class Limit:
    """The total that the caches of the process may reach, as one pipeline sees it."""

    def __init__(self, cache_size: int | None) -> None:
        self._ranks = machine.local_ranks()
        self._floor = 0
        self._unchecked = 0
        if cache_size is None:
            memory = machine.available_memory() + bytes_held()
            self._size = memory // 4 // self._ranks
            self._floor = memory // 4
        else:
            self._size = cache_size

    @property
    def for_machine(self) -> int:
        return self._size * self._ranks

    def room(self) -> int:
        """A rank's DataLoader workers, which may be forked after the limit is made, split it."""
        return self._size // machine.loader_workers() - bytes_held()

    def note_growth(self, size: int) -> None:
        """Other jobs claim their quarter too, so a default limit closes once memory runs short."""
        self._unchecked += size
        if self._floor and self._unchecked >= _PRESSURE_CHECK_BYTES:
            self._unchecked = 0
            if machine.available_memory() < self._floor:
                self._size = min(self._size, bytes_held())


class Account:
    """The bytes that one cache holds. They return to the budget when the account is dropped."""

    def __init__(self) -> None:
        self.held = 0
        with _lock:
            _accounts[:] = [*(account for account in _accounts if account()), weakref.ref(self)]

    def take(self, size: int, limit: Limit, leaving: int = 0) -> bool:
        """Claims `size` bytes, if `leaving` bytes of the limit then remain."""
        with _lock:
            if size + leaving > limit.room():
                return False
            self.held += size
        limit.note_growth(size)
        return True

    def give_back(self, size: int) -> None:
        with _lock:
            self.held -= size


def bytes_held() -> int:
    """By all the caches of the process."""
    return sum(account.held for reference in _accounts if (account := reference()))


_accounts: list[weakref.ref[Account]] = []
_lock = Lock()
