"""The errors that a user's input can cause. Anything else that escapes is a bug."""

import contextlib
import difflib
import re
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator

from rocal_py.types import Status

_PASSWORD = re.compile(r"(?<=://)[^/\s:@]*:[^/\s@]*@")
_TO_THE_END = r"""[^\s'"]*?(?=[:,;.)]?(?:[\s'"]|$))"""
_QUERY = re.compile(r"""\?[^\s?='"]+=""" + _TO_THE_END)
_WEB_QUERY = re.compile(r"""(https?://[^\s?'"]+)\?""" + _TO_THE_END)  # elsewhere a bare ? is a wildcard
_LIBRARY = re.compile(r"(rocal_py|IPython|contextlib|functools)\b")
_FILE_AND_LINE = re.compile(r"(\S+\.py):(\d+)")


class RocalError(Exception):
    """Base of all errors below. The message names the cause and, where there is one, the fix."""

    def __init__(self, message: str) -> None:
        super().__init__(without_secrets(message))


class GraphError(RocalError, ValueError):
    """A pipeline, or one of its settings, is wrong."""

    def _render_traceback_(self) -> list[str]:
        """Returns the lines that IPython shows: the user's own frames and the message, with cells by name."""
        from IPython.core.getipython import get_ipython

        def place(match: re.Match[str]) -> str:
            cell = (shell := get_ipython()) and shell.compile.format_code_name(match[1])
            return f"{' '.join(cell)}, line {match[2]}" if cell else match[0]

        frames = traceback.walk_tb(self.__traceback__)
        own = (entry for entry in frames if not _LIBRARY.match(entry[0].f_globals.get("__name__", "")))
        lines = [
            f"{one.filename}:{one.lineno}\n    {one.line}" for one in traceback.StackSummary.extract(own)
        ]
        return [_FILE_AND_LINE.sub(place, line) for line in (*lines, f"{type(self).__name__}: {self}")]


class RowError(GraphError):
    """An op cannot take one sample of its chunk. The caller gets it as that sample's `DecodeError`."""

    def __init__(self, message: str, row: int) -> None:
        super().__init__(message)
        self.row = row


class ParameterError(RocalError, ValueError):
    """A parameter cannot be made or updated as asked. `status` is what rocAL would have returned."""

    def __init__(self, message: str, status: Status = Status.UPDATE_PARAMETER_FAILED) -> None:
        super().__init__(message)
        self.status = status


class StateError(RocalError, ValueError):
    """Saved state does not belong to this pipeline."""


class OpError(RocalError):
    """A function of the user's own failed on a sample. `on_error` does not pass over it."""


class WorkerError(RocalError):
    """Worker processes or Ray actors cannot be started, or keep dying."""


class DataError(RocalError):
    """Something is wrong with the data, not with the pipeline."""

    sample: int | None = None
    """The id of the sample to blame, if there is one. Only then can `on_error` pass over it."""


class SourceError(DataError):
    """A data set cannot be listed or read."""


class StorageError(SourceError):
    """Storage keeps failing. That is no fault of the sample, so `on_error` never passes over it."""


class DecodeError(DataError):
    """A file is damaged, truncated, too large or no image."""


class ConversionWarning(UserWarning):
    """A converted pipeline differs from its original, or runs a part of it in Python."""


@contextlib.contextmanager
def blaming(sample: int, name_of: Callable[[int], str] | None = None) -> Iterator[None]:
    """Marks a `DataError` as one sample's fault, so that `on_error` can pass over the sample.

    With `name_of`, the message starts with the sample's name, unless it holds that already.
    """
    try:
        yield
    except DataError as error:
        blamed(error, sample, name_of)
        raise


def blamed(error: DataError, sample: int, name_of: Callable[[int], str] | None = None) -> DataError:
    """Returns the error, changed as `blaming` changes it."""
    if name_of and (name := name_of(sample)) not in str(error):
        error.args = (f"{name}: {error}",)
    error.sample = sample
    return error


@contextlib.contextmanager
def located(where: str) -> Iterator[None]:
    """Puts a place, such as a file and line, at the start of a `GraphError` from within the block."""
    try:
        yield
    except (GraphError, ParameterError) as error:
        raise GraphError(f"{where} {error}") from None


def without_secrets(text: str) -> str:
    """Returns text without the passwords and queries of its URLs. A signed URL's query is a key."""
    if "://" not in text:
        return text
    return _WEB_QUERY.sub(r"\1", _QUERY.sub("", _PASSWORD.sub("", text)))


def suggest(word: object, known: Iterable[str]) -> str:
    """Returns the end of an "unknown name" message: the nearest known name, or else the choices."""
    names = sorted(known)
    if nearest := difflib.get_close_matches(str(word).lower(), names, n=1):
        return f"; did you mean '{nearest[0]}'?"
    return f"; choose from {', '.join(names)}" if names else ""


def warn_ignored(what: str) -> None:
    """Warns that an argument or a node is accepted and does nothing."""
    warnings.warn(f"{what} has no effect in rocal_py", stacklevel=1)  # from one line, Python shows it once
