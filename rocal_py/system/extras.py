"""Reports a missing optional library, which only some features need, with the command that installs it."""

import contextlib
from collections.abc import Iterator

from rocal_py.errors import RocalError, SourceError


@contextlib.contextmanager
def requires_extra(extra: str, error_type: type[RocalError] = SourceError) -> Iterator[None]:
    """Wraps the import of an optional library that the pip extra `extra` installs.

    Raises:
        RocalError: Of `error_type`, if the import failed. The message gives the command that installs the
            extra.
    """
    try:
        yield
    except ImportError as error:
        raise error_type(f"{error}; install it with: pip install 'rocal-py[{extra}]'") from error
