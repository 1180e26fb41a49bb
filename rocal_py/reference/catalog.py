"""Groups the ops into families and describes each in Markdown, for the reference page and `rocal-py ops`."""

import inspect
import sys
from collections.abc import Iterable, Mapping

from rocal_py import fn
from rocal_py.arguments import Random, mark
from rocal_py.compat.ops import IGNORED_ARGUMENTS
from rocal_py.graph.arg_types import arg_type_of
from rocal_py.graph.editing import as_plain_data
from rocal_py.graph.to_yaml import write_line
from rocal_py.ops.declare import OPS, REQUIRED, Argument, Op

_FAMILY_TITLES = {
    "readers.files": "Readers",
    "readers.records": "Readers of records",
    "readers.annotated": "Readers of annotations",
    "readers.pixels": "Readers of pixels",
    "readers.video": "Readers of videos",
    "readers.recordings": "Readers of recordings",
    "readers.mix": "Several readers",
    "decoders": "Decoders",
    "geometry.resize": "Resizing",
    "geometry.crop": "Crops",
    "geometry.object_crops": "Crops around objects",
    "geometry.resize_crop": "rocAL's crops",
    "geometry.flip_pad": "Flips, padding and turns",
    "geometry.warp": "Warps",
    "geometry.distort": "Distortions",
    "geometry.dropout": "Dropouts",
    "color": "Colour and tone",
    "blur": "Blurs",
    "effects": "Effects",
    "erase": "Erasing",
    "autoaugment": "Policies",
    "mixing": "Mixing",
    "normalize": "Normalising",
    "whitening": "Whitening",
    "arithmetic": "Arithmetic",
    "labels": "Class labels",
    "detection": "Detection",
    "mosaic": "Mosaic and copy-paste",
    "anchors": "Anchors",
    "annotations": "Annotations",
    "audio.waveforms": "Waveforms",
    "audio.spectrograms": "Spectrograms",
    "audio.augmentations": "Augmenting audio",
}
"""The title for each module of ops, in the page's order. Other modules follow, under their own names."""


def shipped_ops() -> list[Op]:
    """Returns the ops that come with rocal_py, and not users' own, in the order of the reference page."""
    shipped = (op for op in OPS.values() if op.function.__module__.startswith("rocal_py.ops."))
    return [op for family in families(shipped).values() for op in family]


def families(ops: Iterable[Op]) -> dict[str, list[Op]]:
    """Returns the ops by the title of their family. A family is the ops of one module."""
    grouped: dict[str, list[Op]] = {title: [] for title in _FAMILY_TITLES.values()}
    for op in sorted(ops, key=lambda op: op.function.__module__):
        module = op.function.__module__
        short_name = module.removeprefix("rocal_py.ops.")
        default_title = module if short_name == module else short_name.capitalize()
        grouped.setdefault(_FAMILY_TITLES.get(short_name, default_title), []).append(op)
    return {title: family for title, family in grouped.items() if family}


def introduction(family: list[Op]) -> str:
    """Returns the text that introduces a family, which is the docstring of its module."""
    return inspect.getdoc(sys.modules[family[0].function.__module__]) or ""


def description(op: Op) -> str:
    """Returns the op's docstring, or "" if it has none."""
    return inspect.getdoc(op.function) or ""


def op_entry(op: Op) -> str:
    """Returns an op's reference entry in Markdown: what the op does, and a table of its own arguments."""
    parts = [description(op)]
    if op.role == "accessor":
        parts.append(
            f"Also written `x.{op.name}`, for {'audio' if 'audio' in op.inputs else 'an image'} `x`."
        )
    elif len(op.inputs) > 1 or (op.inputs and not {"image", "audio", "files"} & op.inputs.keys()):
        parts.append(f"Inputs: {', '.join(f'`{name}`' for name in op.inputs)}.")
    if op.own_arguments:
        parts.append(argument_table(op.own_arguments))
    if op.synonyms:
        parts.append(" ".join(f"`{own}` may be written `{usual}`." for usual, own in op.synonyms.items()))
    if op.needs_argument:
        parts.append("Give at least one of these.")
    if ignored := IGNORED_ARGUMENTS.get(op.name):
        parts.append(f"Accepted from rocAL, with no effect: {', '.join(f'`{name}`' for name in ignored)}.")
    return "\n\n".join(filter(None, parts))


def branch_arguments(name: str) -> dict[str, Argument]:
    """Returns the arguments of `one_of` or `some_of`, apart from its `options`."""
    accepted = inspect.signature(getattr(fn, name)).parameters
    arguments = OPS["control.pick"].arguments
    return {
        key: argument._replace(default=accepted[key].default)
        for key, argument in arguments.items()
        if key in accepted
    }


def branch_entry(name: str) -> str:
    """Returns the reference entry of `one_of` or `some_of`, in Markdown."""
    summary = str(inspect.getdoc(getattr(fn, name))).partition("\n\n")[0]
    in_files = "In a pipeline file, each of the `options` is a node or a list of nodes."
    return "\n\n".join([f"{summary} {in_files}", argument_table(branch_arguments(name))])


def argument_table(arguments: Mapping[str, Argument]) -> str:
    """Returns a Markdown table of the arguments: what each takes, its default and any random range."""
    has_random_column = any(mark(argument.annotation, Random) for argument in arguments.values())
    rows = [
        ["Argument", "Takes", "Default", *["Random"] * has_random_column],
        ["---"] * (3 + has_random_column),
    ]
    for name, argument in arguments.items():
        words = arg_type_of(argument.annotation).words.replace("~", r"\~")
        rows.append(
            [f"`{name}`", words, _default_cell(argument), *[_random_cell(argument)] * has_random_column]
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _default_cell(argument: Argument) -> str:
    if argument.default is REQUIRED:
        return "required"
    return "" if argument.default in (None, "", ()) else f"`{write_line(as_plain_data(argument.default))}`"


def _random_cell(argument: Argument) -> str:
    random = mark(argument.annotation, Random)
    return f"{random.start:g} to {random.end:g}{'' if random.bare else ', if null'}" if random else ""
