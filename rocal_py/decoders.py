"""`fn.decoders`: the ops that turn a reader's files into images or audio."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from rocal_py.compat import calls
from rocal_py.graph import tracing

if TYPE_CHECKING:
    from rocal_py.signatures.decoders import *  # noqa: F403


def __getattr__(name: str) -> Callable[..., Any]:
    return calls.function(f"decoders.{name}")


def __dir__() -> list[str]:
    return tracing.names_under("decoders.")
