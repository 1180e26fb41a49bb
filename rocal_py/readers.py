"""Readers: where a pipeline's samples come from."""

from collections.abc import Callable
from typing import Any

from rocal_py import tracing


def __getattr__(name: str) -> Callable[..., Any]:
    return tracing.function(f"readers.{name}")


def __dir__() -> list[str]:
    return tracing.names_under("readers.")
