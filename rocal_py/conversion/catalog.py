"""Imports every module of mappings, which declares them, and lists them as the tables of the docs."""

import importlib
import pkgutil

from rocal_py import conversion
from rocal_py.conversion import declare
from rocal_py.conversion.declare import Library, TransformMapping

_MARKER = "<!-- `make reference` writes the rest of this page. -->\n"

LIBRARIES = {
    "Albumentations": declare.albumentations,
    "torchvision": declare.torchvision,
    "timm": declare.timm,
    "Hugging Face": declare.hugging_face,
}


def load_mappings() -> None:
    """Declares all mappings."""
    for module in pkgutil.walk_packages(conversion.__path__, f"{conversion.__name__}."):
        importlib.import_module(module.name)


def with_tables(page: str) -> str:
    """Returns the guide with its tables, which are all that follows a marker, made from the mappings."""
    load_mappings()
    tables = (f"### {title} ({len(library)})\n\n{_table(library)}" for title, library in LIBRARIES.items())
    return "\n".join([page.partition(_MARKER)[0] + _MARKER, *tables])


def _table(library: Library) -> str:
    rows = ["| Transform | Ops | Tolerance | Notes |", "|---|---|--:|---|"]
    for name, mapping in sorted(library.items()):
        ops = ", ".join(f"`{op.strip()}`" for op in mapping.ops.split(",") if op)
        rows.append(f"| `{name}` | {ops} | {mapping.tolerance:g} | {_notes(mapping)} |")
    return "\n".join(rows) + "\n"


def _notes(mapping: TransformMapping) -> str:
    needs = [f"`{name}` {' or '.join(map(repr, values))}" for name, values in mapping.only.items()]
    notes = (
        mapping.differs,
        f"Needs {'; '.join(needs)}" * bool(needs),
        f"No equivalent: {mapping.limits}" * bool(mapping.limits),
    )
    return " ".join(f"{note[0].upper()}{note[1:].rstrip('.')}." for note in notes if note)
