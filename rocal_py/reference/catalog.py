"""The ops by family, each described in Markdown: for the reference page, and for `rocal-py ops`."""

import enum
import inspect
import sys
from collections.abc import Iterable, Mapping
from typing import Any

from rocal_py import fn
from rocal_py.arguments import Random, mark
from rocal_py.compat.ops import IGNORED_ARGUMENTS
from rocal_py.graph.to_yaml import write_line
from rocal_py.ops.declare import OPS, REQUIRED, Argument, Op
from rocal_py.reference.arg_types import form_of

_TITLES = {
    "readers.files": "Readers",
    "readers.records": "Readers of records",
    "readers.annotated": "Readers of annotations",
    "readers.pixels": "Readers of pixels",
    "decoders": "Decoders",
    "geometry.resize": "Resizing",
    "geometry.crop": "Crops",
    "geometry.resize_crop": "rocAL's crops",
    "geometry.flip_pad": "Flips, padding and turns",
    "geometry.warp": "Warps",
    "color": "Colour and tone",
    "blur": "Blurs",
    "effects": "Effects",
    "erase": "Erasing",
    "autoaugment": "Policies",
    "mixing": "Mixing",
    "normalize": "Normalising",
    "labels": "Class labels",
    "detection": "Detection",
    "mosaic": "Mosaic and copy-paste",
    "anchors": "Anchors",
    "annotations": "Annotations",
}
"""By module, in the order of the page. A module that is not here follows, under its own name."""


def shipped_ops() -> list[Op]:
    """In the order of the page, and without users' own."""
    own = (op for op in OPS.values() if op.function.__module__.startswith("rocal_py.ops."))
    return [op for family in families(own).values() for op in family]


def families(ops: Iterable[Op]) -> dict[str, list[Op]]:
    grouped: dict[str, list[Op]] = {title: [] for title in _TITLES.values()}
    for op in sorted(ops, key=lambda op: op.function.__module__):
        module = op.function.__module__
        own = module.removeprefix("rocal_py.ops.")
        grouped.setdefault(_TITLES.get(own, module if own == module else own.capitalize()), []).append(op)
    return {title: family for title, family in grouped.items() if family}


def introduction(family: list[Op]) -> str:
    return inspect.getdoc(sys.modules[family[0].function.__module__]) or ""


def description(op: Op) -> str:
    return inspect.getdoc(op.function) or ""


def entry(op: Op) -> str:
    """What it does, and a table of its own arguments."""
    parts = [description(op)]
    if op.role == "accessor":
        parts.append(f"Also written `x.{op.name}`, for an image `x`.")
    elif len(op.inputs) > 1 or (op.inputs and not {"image", "files"} & op.inputs.keys()):
        parts.append(f"Inputs: {', '.join(f'`{name}`' for name in op.inputs)}.")
    if op.own_arguments:
        parts.append(table(op.own_arguments))
    if op.needs_argument:
        parts.append("Give at least one of these.")
    if ignored := IGNORED_ARGUMENTS.get(op.name):
        parts.append(f"Accepted from rocAL, with no effect: {', '.join(f'`{name}`' for name in ignored)}.")
    return "\n\n".join(filter(None, parts))


def branch_arguments(name: str) -> dict[str, Argument]:
    """Of `one_of` or `some_of`, beside its `options`."""
    taken, arguments = inspect.signature(getattr(fn, name)).parameters, OPS["control.pick"].arguments
    return {
        key: argument._replace(default=taken[key].default)
        for key, argument in arguments.items()
        if key in taken
    }


def branch_entry(name: str) -> str:
    in_files = "In a pipeline file, each of the `options` is a node or a list of nodes."
    return "\n\n".join([f"{inspect.getdoc(getattr(fn, name))} {in_files}", table(branch_arguments(name))])


def table(arguments: Mapping[str, Argument]) -> str:
    randomised = any(mark(argument.annotation, Random) for argument in arguments.values())
    rows = [["Argument", "Takes", "Default", *["Random"] * randomised], ["---"] * (3 + randomised)]
    for name, argument in arguments.items():
        words = form_of(argument.annotation).words.replace("~", r"\~")
        rows.append([f"`{name}`", words, _default(argument), *[_random(argument)] * randomised])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def written(value: Any) -> Any:
    """A default as plain data."""
    if isinstance(value, enum.Enum):
        return value.name.lower()
    if hasattr(value, "_asdict"):
        return {name: written(item) for name, item in value._asdict().items()}
    return [*map(written, value)] if isinstance(value, tuple) else value


def _default(argument: Argument) -> str:
    if argument.default is REQUIRED:
        return "required"
    return "" if argument.default in (None, "", ()) else f"`{write_line(written(argument.default))}`"


def _random(argument: Argument) -> str:
    random = mark(argument.annotation, Random)
    return f"{random.start:g} to {random.end:g}{'' if random.bare else ', if null'}" if random else ""
