"""Libraries that only some formats need."""

import contextlib
from collections.abc import Iterator

from rocal_py.errors import SourceError


@contextlib.contextmanager
def needs(extra: str) -> Iterator[None]:
    """Turns a failed import into the command that installs the extra."""
    try:
        yield
    except ImportError as error:
        raise SourceError(f"{error}; install it with: pip install 'rocal-py[{extra}]'") from error
