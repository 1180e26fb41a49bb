"""Adds the reader of a converted pipeline, and names the outputs that its data has."""

import os
import re
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from rocal_py import fn
from rocal_py.conversion.datasets import has_items, seems_gray, shared_size
from rocal_py.errors import GraphError, suggest
from rocal_py.graph.nodes import Missing
from rocal_py.graph.tracing import DataNode
from rocal_py.lowering.chunk import Encoded
from rocal_py.ops.declare import OPS, Op, find_op
from rocal_py.sources.datasets import ItemLayout
from rocal_py.sources.item_kinds import declared_kinds, guessed_kinds

_BOX_READERS = "coco", "dota", "voc", "yolo"


class Input(NamedTuple):
    """What is known of the samples before the transform is converted."""

    is_bytes: bool
    """Whether the images are files that are decoded to 8 bits."""
    channels: int
    has_annotations: bool
    """Whether the reader gives boxes, masks or keypoints."""

    @classmethod
    def of(cls, data: Any, reader: str | None, arguments: Mapping[str, Any]) -> Self:
        """Looks at the data and the user's arguments, which are as in `read`."""
        op = reader_op(data, reader)
        colors = str(arguments.get("output_type", "")).lower()
        is_bytes = op.outputs[0] is Encoded and "unchanged" not in colors and "output_dtype" not in arguments
        is_gray = "gray" in colors if colors else op.name == "readers.dataset" and seems_gray(data)
        channels = 1 if is_gray else 3
        return cls(
            is_bytes, channels, _annotations(op.name.removeprefix("readers."), arguments) != ["labels"]
        )


class Reading(NamedTuple):
    """The images as they are read, and what comes with them."""

    image: DataNode
    outputs: dict[str, str]
    """By the name of an output: its accessor, such as `boxes` or `fields.caption`, or `twins.KEY`."""


def reader_op(data: Any, reader: str | None) -> Op:
    """Returns the reader that is named, or else `file` for a folder and `dataset` for anything else."""
    reader = reader or ("file" if isinstance(data, str | os.PathLike | Missing) else "dataset")
    return find_op(f"readers.{reader.removeprefix('readers.')}")


def read(data: Any, reader: str | None, items: Mapping[str, Any], arguments: Mapping[str, Any]) -> Reading:
    """Adds a reader to the open pipeline, and a decoder if the reader gives files.

    Args:
        data: A folder or a var for one, a data set, or None for a pipeline that is only called.
        reader: The reader's name, if the user gave one.
        items: What the original says of its items, as arguments of `readers.dataset`.
        arguments: The user's arguments, for the reader or the decoder.

    Raises:
        GraphError: The reader or an argument is unknown, or a reader of boxes must be named.
    """
    if isinstance(data, Missing) and items:  # only items can have the annotations that the original names
        data = None
    op = reader_op(data, reader)
    if (
        not reader
        and op.name == "readers.file"
        and {"boxes", "keypoints"} & {*items.get("fields", {}).values()}
    ):
        raise GraphError(
            "the transform is set up for boxes or keypoints, which class folders lack; "
            f"give a `reader` ({', '.join(_BOX_READERS)}), or `reader='file'` for the images alone"
        )
    decoder = OPS["decoders.image"].arguments if op.outputs[0] is Encoded else {}
    for name in arguments.keys() - op.arguments.keys() - decoder.keys():
        raise GraphError(f"'{name}' is no setting, or argument of {op.name}{suggest(name, op.arguments)}")
    own = {name: value for name, value in arguments.items() if name in op.arguments}
    reader = op.name.removeprefix("readers.")
    if reader == "dataset":
        return _from_items(data, items, own)
    if data is None:
        raise GraphError(f"{op.name} needs `data`")
    own["file_root" if "file_root" in op.arguments else next(iter(op.arguments))] = data
    results = getattr(fn.readers, reader)(**own)
    image = next(iter(results.values() if isinstance(results, dict) else results))
    if decoder:
        image = fn.decoders.image(image, **{name: arguments[name] for name in arguments if name not in own})
    return Reading(image, {name: name for name in _annotations(reader, own)})


def _from_items(data: Any, items: Mapping[str, Any], own: dict[str, Any]) -> Reading:
    fields = {**items.get("fields", {}), **(declared_kinds(own["fields"]) if own.get("fields") else {})}
    outputs = {}
    if has_items(data):
        kinds = {} if own.get("keys") else guessed_kinds(data[0], fields)
        if set(kinds.values()) <= {"image", "labels"} and kinds.keys() <= {"", "0", "1", "image", "label"}:
            fields, outputs = {}, {"labels": "labels"} if len(kinds) != 1 else {}
        else:
            fields, layout = kinds, ItemLayout.of(kinds)
            accessors = {layout.label: "labels"} if layout.label else {}
            # An additional target is treated just as the image is, colours and all.
            twins = {name for name, kind in items.get("fields", {}).items() if kind == "image"}
            accessors |= {name: f"{'twins' if name in twins else 'fields'}.{name}" for name in layout.others}
            outputs = {_output_name(name, kinds): accessor for name, accessor in accessors.items()}
    # Neither library swaps left and right keypoints in a flip.
    arguments = {
        "flip_pairs": [] if data is None or "keypoints" in fields.values() else None,
        "size": shared_size(data),  # so that batches stack even with no resize
        **items,
        **own,
        "fields": fields or None,
        "dataset": data,
    }
    given = {name: value for name, value in arguments.items() if value is not None}
    return Reading(fn.readers.dataset(**given)[0], outputs)


def _output_name(field: str, kinds: Mapping[str, str]) -> str:
    """Returns the name of a field's output: its key, or for a position in a tuple its kind."""
    key = field.rpartition(".")[2]
    if key.isdecimal():
        return kinds[field] + key * ([*kinds.values()].count(kinds[field]) > 1)
    return re.sub(r"\W", "_", key)


def _annotations(reader: str, arguments: Mapping[str, Any]) -> list[str]:
    """Returns the accessors of what a reader gives with its images."""
    if arguments.get("mask_root") or arguments.get("task") == "segmentation":
        return ["mask"]
    if reader not in _BOX_READERS:
        return ["labels"]
    further = {
        "instance_masks": arguments.get("masks") or arguments.get("task") == "instances",
        "keypoints": arguments.get("keypoints"),
    }
    return ["boxes", "labels", *(name for name, is_read in further.items() if is_read)]
