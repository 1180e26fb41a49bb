"""Refuses a Python `if` on what differs from sample to sample, which would be decided only once."""

import numbers
from typing import NoReturn

from rocal_py.errors import GraphError


class Undecided:
    """Stands for a value that each sample has, and that is not known while a graph is built."""

    def __bool__(self) -> NoReturn:
        raise GraphError(
            f"{self!r} has a value for each sample, but Python's `if` runs once, while the graph is built; "
            "give the op a probability as `p=`, or choose among ops with `fn.one_of`"
        )

    def __eq__(self, other: object) -> bool:
        is_number = isinstance(other, numbers.Number) or hasattr(type(other), "__array__")
        return bool(self) if is_number else self is other

    def __lt__(self, other: object) -> bool:
        return bool(self)

    __le__ = __gt__ = __ge__ = __lt__
    __hash__ = object.__hash__
