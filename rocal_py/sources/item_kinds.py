"""Works out the fields of a user's item and their kinds: from `fields`, or else from types and names.

A field's name is its key or its position, after those of the dicts and tuples that it is in: `1.boxes`.
"""

import contextlib
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from PIL import Image

from rocal_py.errors import SourceError, suggest
from rocal_py.sources.fields import KINDS, Kind, look_up
from rocal_py.sources.item_values import is_stored_image

Kinds = dict[str, Kind]

SPATIAL_NAME = re.compile(r"mask|box|keypoint|landmark|polygon|segmentation", re.IGNORECASE)
"""Words in a key which suggest that its value is tied to places in the image."""

_TORCHVISION_KINDS: Kinds = {
    "Image": "image",
    "Mask": "mask",
    "BoundingBoxes": "boxes",
    "KeyPoints": "keypoints",
}
_USUAL_NAMES: dict[Kind, str] = {
    "image": r"(image|img|pixel_values)_?\d*",
    "mask": r"(\w+_)?(masks?|seg|segmentation)_?\d*",
    "depth": r"depth(_map)?",
    "flow": r"(optical_)?flow",
    "boxes": r"b?box(es)?|bounding_box(es)?",
    "keypoints": r"keypoints|landmarks|points",
    "labels": r"(\w+_)?(labels?|classes|class_(id|name)s?|cls|categor(y|ies|y_ids?)|scores?|track_ids?)"
    r"|target|areas?|(is)?crowd|difficult",
}
_IMAGE_LABEL = re.compile(r"labels?|target|\d+")
_OF_THE_IMAGE = re.compile(r"im(age|g)_?id|size|shape|scale", re.IGNORECASE)


def declared_kinds(fields: Any) -> Kinds:
    """Returns the kinds that a reader's `fields` gives: by key, or as a list by position.

    Raises:
        SourceError: A kind is unknown.
    """
    if isinstance(fields, str) or not isinstance(fields, Mapping | Sequence):
        raise SourceError(f"`fields` maps keys to kinds, as in {{image: image, seg: mask}}, not {fields!r}")
    kinds = {str(name): kind for name, kind in _entries(fields)}
    for name, kind in kinds.items():
        if kind not in KINDS:
            raise SourceError(f"the field '{name}' cannot be of the kind {kind!r}{suggest(kind, KINDS)}")
    return kinds


@functools.lru_cache(maxsize=2**10)
def kind_by_name(name: str) -> Kind | None:
    """Returns the kind that a field of this name usually has, if any."""
    key = name.rpartition(".")[2].lower()
    return next((kind for kind, usual in _USUAL_NAMES.items() if re.fullmatch(usual, key)), None)


def has_typed_annotations(item: Any) -> bool:
    """Whether an item has torchvision's `tv_tensors`, other than as its one image."""
    kinds = [kind for _, value in leaves(item) if (kind := _kind_by_type(value))]
    return kinds not in ([], ["image"])


def guessed_kinds(item: Any, declared: Kinds) -> Kinds:
    """Returns the kind of every value in an item: as declared, or else by its type or its name.

    Raises:
        SourceError: A value of no known kind looks as if it should move with the image.
    """
    values = dict(leaves(item, declared))
    for name in declared.keys() - values.keys():
        with contextlib.suppress(SourceError):  # a caller may leave out annotations
            values[name] = look_up(item, name)
            values.pop(name.rpartition(".")[0], None)
    kinds = {name: declared.get(name) or _guessed_kind(name, value) for name, value in values.items()}
    if "image" not in kinds.values() and (first := next(iter(kinds), "")) in ("", "0"):
        kinds[first] = "image"
    box_count = next((_length(values[name]) for name, kind in kinds.items() if kind == "boxes"), None)
    for name, value in values.items():
        if name in declared:
            continue
        if kinds[name] == "mask" and name.endswith("masks") and box_count == _length(value):
            if not _is_binary_array(value):
                raise SourceError(
                    f"say in `fields` whether '{name}' is `instance_masks`, one for each box, or a `mask`"
                )
            kinds[name] = "instance_masks"
        elif kinds[name] == "labels" and not _is_label(name, value, box_count is not None):
            kinds[name] = "data"
        elif not kinds[name] and looks_spatial(name, value):
            raise SourceError(
                f"the field '{name}' may have to move with the image; say its kind in `fields`, "
                f"as in {{'{name}': 'mask'}}, or 'data' if it stays as it is"
            )
        elif not kinds[name] and box_count and _length(value) == box_count and not _OF_THE_IMAGE.search(name):
            raise SourceError(
                f"the field '{name}' has a value for each box; say in `fields` whether it is `labels`, "
                "which are dropped with their boxes, or `data`"
            )
    return {name: kind or "data" for name, kind in kinds.items()}


def looks_spatial(name: str, value: Any) -> bool:
    """Whether a value is a picture of some sort, or a table whose name or width tells of places."""
    shape = getattr(value, "shape", ())
    if isinstance(value, list) and value and isinstance(value[0], Mapping):
        return any(SPATIAL_NAME.search(str(key)) for key in value[0])
    is_table = len(shape) > 1 or (isinstance(value, list | tuple) and any(map(_length, value[:1])))
    is_picture = isinstance(value, Image.Image) or is_stored_image(value) or sorted([0, 0, *shape])[-2] >= 16
    return is_picture or (
        is_table and (bool(SPATIAL_NAME.search(name)) or _length(value[0] if len(value) else ()) in (2, 3, 4))
    )


def leaves(item: Any, whole: Mapping[str, Any] = {}, name: str = "") -> Iterator[tuple[str, Any]]:
    """Yields the name and the value of each part of an item. The parts that `whole` names are not entered."""
    is_entered = is_container(item, name) or (
        isinstance(item, Mapping) and any(field.startswith(f"{name}.") for field in whole)
    )
    if not is_entered or name in whole:
        yield name, item
        return
    for key, value in _entries(item):
        yield from leaves(value, whole, joined_name(name, key))


def is_container(value: Any, name: str) -> bool:
    """Whether a value's parts are fields: it is the item itself, or a dict that holds annotations."""
    if not isinstance(value, Mapping):
        return not name and isinstance(value, tuple | list)
    if is_stored_image(value):
        return False
    kinds = (_kind_by_type(part) or kind_by_name(str(key)) for key, part in value.items())
    return not name or any(kind not in (None, "labels") for kind in kinds)


def joined_name(container: str, key: Any) -> str:
    """Returns the name of a container's part."""
    return f"{container}.{key}" if container else str(key)


def _entries(container: Any) -> Iterator[tuple[Any, Any]]:
    return iter(container.items()) if isinstance(container, Mapping) else enumerate(container)


def _kind_by_type(value: Any) -> Kind | None:
    kind = type(value)
    return _TORCHVISION_KINDS.get(kind.__name__) if ".tv_tensors." in kind.__module__ else None


def _guessed_kind(name: str, value: Any) -> Kind | None:
    if kind := _kind_by_type(value):
        return kind
    kind = kind_by_name(name) or ("labels" if name.isdecimal() and np.isscalar(_number(value)) else None)
    if kind in ("mask", "depth", "flow"):  # and not an attention mask, say
        is_stack = isinstance(value, list | tuple) and all(hasattr(one, "shape") for one in value)
        is_file = isinstance(value, Image.Image | str | bytes) or hasattr(value, "suffix")
        return (
            kind if is_stack or is_file or is_stored_image(value) or getattr(value, "ndim", 0) > 1 else None
        )
    return kind


def _is_binary_array(masks: Any) -> bool:
    """Whether masks are as torchvision has those of objects: one array, of 0 and 1."""
    return hasattr(masks, "shape") and (not len(masks) or np.asarray(masks).max() <= 1)


def _number(value: Any) -> Any:
    """Returns a number, also from an array with no axes, or None for anything else."""
    value = value.item() if getattr(value, "ndim", 1) == 0 else value
    return value if isinstance(value, int | float) else None


def _length(value: Any) -> int | None:
    """Returns how many rows a value has, or None if it is no list or array of any."""
    return len(value) if isinstance(value, list | tuple) or getattr(value, "ndim", None) else None


def _is_label(name: str, value: Any, has_boxes: bool) -> bool:
    """Whether a value labels the boxes, or if there are none, the image."""
    if has_boxes:
        return _length(value) is not None
    if looks_spatial(name, value):
        raise SourceError(f"the field '{name}' may be a mask; say its kind in `fields`")
    return bool(_IMAGE_LABEL.fullmatch(name)) and not isinstance(value, str | Mapping)
