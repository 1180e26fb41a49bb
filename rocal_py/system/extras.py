"""Reports a missing optional library, which only some formats need, with the command that installs it."""

import contextlib
from collections.abc import Iterator

from rocal_py.errors import SourceError


@contextlib.contextmanager
def requires_extra(extra: str) -> Iterator[None]:
    """Wraps the import of an optional library that the pip extra `extra` installs.

    Raises:
        SourceError: The import failed. The message gives the command that installs the extra.
    """
    try:
        yield
    except ImportError as error:
        raise SourceError(f"{error}; install it with: pip install 'rocal-py[{extra}]'") from error
