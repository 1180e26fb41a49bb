"""A reader that is made of other readers."""

from collections.abc import Mapping
from typing import Annotated, Any

from rocal_py.arguments import Within, parse
from rocal_py.errors import GraphError, located, suggest
from rocal_py.lowering.chunk import STRICT, Encoded, Strict
from rocal_py.ops.declare import OPS, REQUIRED, SAMPLING_ARGUMENTS, Op, find_op, op
from rocal_py.ops.readers.files import Classes
from rocal_py.sources.classes import class_names
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.listing import IMAGES, Medium
from rocal_py.sources.mixed import MixedSource


def _all_have_boxes(given: Mapping[str, Any]) -> bool:
    def has_boxes(entry: Any) -> bool:
        reader = OPS.get(str(entry.get("op"))) if isinstance(entry, Mapping) else None
        return bool(reader and "boxes" in reader.called_with(entry).side_outputs)

    readers = given.get("readers")
    return isinstance(readers, list | tuple) and all(map(has_boxes, readers))


@op("readers.mix", role="reader", has_boxes=_all_have_boxes)
def mix(
    *, readers: tuple[Any, ...], classes: Classes = None, strict: Strict = STRICT, medium: Medium = IMAGES
) -> MixedSource:
    """Reads several data sets as one. Any readers that a decoder follows can be mixed.

    Each of `readers` is a mapping of an `op` and its arguments, as in `{op: readers.file, file_root: cats}`.
    If each has a `weight` too, that is its share of an epoch, to any scale, and the epoch is drawn with
    replacement. Otherwise every sample comes once.

    Classes are merged by name: the first reader's keep their labels and new ones follow, unless `classes`
    lists them all. The samples have the boxes, masks, keypoints and other fields that all the readers give.
    """
    if not readers:
        raise GraphError("`readers` is empty")
    calls, weights = [], []
    for number, entry in enumerate(readers, 1):
        with located(f"reader {number}:"):
            reader = _reader_of(entry)
            calls.append((reader, _arguments(reader, entry)))
            if "weight" in entry:
                with located("`weight`"):
                    weights.append(parse(Annotated[float, Within(0)], entry["weight"]))
    if weights and (len(weights) < len(readers) or not any(weights)):
        raise GraphError("give every reader a `weight`, of which one is above 0, or give none")
    offered: dict[object, Any] = {Strict: strict, Medium: medium}
    parts: list[EncodedSource] = [
        reader.function(**arguments, **reader.injected_from(offered)) for reader, arguments in calls
    ]
    return MixedSource(parts, weights, class_names(classes))


def _reader_of(entry: Any) -> Op:
    if not isinstance(entry, Mapping) or not isinstance(entry.get("op"), str):
        raise GraphError("it must be a mapping with an `op`, as in {op: readers.file, file_root: photos}")
    reader = find_op(entry["op"])
    if reader.role != "reader" or reader.outputs[0] is not Encoded or reader.function is mix:
        raise GraphError(f"{reader.name} cannot be mixed: only readers of image files or records can")
    return reader


def _arguments(reader: Op, entry: Mapping[str, Any]) -> dict[str, Any]:
    """Returns all of a reader's own arguments, checked."""
    for name in entry.keys() - {"op", "weight", *reader.own_arguments}:
        if name in SAMPLING_ARGUMENTS and name != "weights":
            raise GraphError(f"`{name}` applies to the whole mix; give it to readers.mix")
        raise GraphError(f"unknown argument '{name}'{suggest(name, ['weight', *reader.own_arguments])}")
    arguments = {}
    for name, argument in reader.own_arguments.items():
        with located(f"`{name}`"):
            if (value := entry.get(name, argument.default)) is REQUIRED:
                raise GraphError("is required")
            arguments[name] = parse(argument.annotation, value)
    return arguments
