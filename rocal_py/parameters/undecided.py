"""Refuses a Python `if` on a value that differs by sample, since it would run only once for all samples."""

import numbers
from typing import NoReturn

from rocal_py.errors import GraphError


class PerSampleValue:
    """A base class for per-sample values that are not known yet while a graph is built.

    Testing such a value for truth, ordering it, or comparing it with a number or an array raises a
    `GraphError`. Otherwise it is equal only to itself, so it can be a key of a dict.
    """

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
