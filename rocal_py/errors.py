"""The errors that a user's input can cause. Anything else that escapes is a bug."""

import difflib
from collections.abc import Iterable

from rocal_py.types import Status


class RocalError(Exception):
    """Base of all errors below. The message names the cause and, where there is one, the fix."""


class GraphError(RocalError, ValueError):
    """A pipeline, or one of its settings, is wrong."""


class ParameterError(RocalError, ValueError):
    """A parameter cannot be made or updated as asked. `status` is what rocAL would have returned."""

    def __init__(self, message: str, status: Status = Status.UPDATE_PARAMETER_FAILED) -> None:
        super().__init__(message)
        self.status = status


class SourceError(RocalError):
    """A data set cannot be listed or read."""


class DecodeError(RocalError):
    """A file is damaged, truncated, too large or no image."""


def suggest(word: object, known: Iterable[str]) -> str:
    """The end of an "unknown name" message: the nearest known name, or else the choices."""
    names = sorted(known)
    if nearest := difflib.get_close_matches(str(word).lower(), names, n=1):
        return f"; did you mean '{nearest[0]}'?"
    return f"; choose from {', '.join(names)}" if names else ""
