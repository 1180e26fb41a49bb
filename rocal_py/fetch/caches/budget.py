"""One memory budget for all the caches of a process."""

import weakref

from rocal_py.system import machine
from rocal_py.system.forking import Lock

_PRESSURE_CHECK_BYTES = 2**25


class Limit:
    """The total size that the caches of the process may reach, by one pipeline's `cache_size`."""

    def __init__(self, cache_size: int | None) -> None:
        self._ranks = machine.local_rank_count()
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
        """The limits of all this machine's ranks together."""
        return self._size * self._ranks

    def room(self) -> int:
        """Returns the bytes that are left. A rank's DataLoader workers split its limit."""
        return self._size // machine.loader_workers() - bytes_held()

    def note_growth(self, size: int) -> None:
        """Hears that a cache has grown. A default limit closes once the machine's memory runs short."""
        self._unchecked += size
        if self._floor and self._unchecked >= _PRESSURE_CHECK_BYTES:
            self._unchecked = 0
            if machine.available_memory() < self._floor:
                self._size = min(self._size, bytes_held())


class Account:
    """The bytes that one cache holds. They return to the budget when the account is dropped."""

    def __init__(self) -> None:
        self._taken = 0
        self._given_back: list[int] = []
        with _lock:
            _accounts[:] = [*(account for account in _accounts if account()), weakref.ref(self)]

    @property
    def held(self) -> int:
        """The bytes that have been taken and not given back."""
        return self._taken - sum(self._given_back)

    def take(self, size: int, limit: Limit, leaving: int = 0) -> bool:
        """Claims `size` bytes if `leaving` bytes of the limit then remain, and returns whether it did."""
        with _lock:
            if size + leaving > limit.room():
                return False
            self._taken += size
            while self._given_back:
                self._taken -= self._given_back.pop()
        limit.note_growth(size)
        return True

    def give_back(self, size: int) -> None:
        """Returns bytes to the budget. It takes no lock, since the garbage collector may call it anywhere."""
        self._given_back.append(size)


def bytes_held() -> int:
    """Returns what all the caches of the process hold."""
    return sum(account.held for reference in _accounts if (account := reference()))


_accounts: list[weakref.ref[Account]] = []
_lock = Lock()
