"""The named parts of a sample, such as its image, its label and its boxes.

A field's `kind` says what its values mean, and its class says how they are stored. The classes for a sample's
main image are beside their sources: `FileField`, `PixelField` and `ItemField`. `LayerField` has further ones.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import SourceError, suggest
from rocal_py.sources.annotations import (
    IGNORED,
    Annotations,
    BulkMaskReader,
    CutoutReader,
    Integers,
    MaskReader,
)

Kind = Literal["image", "mask", "instance_masks", "boxes", "keypoints", "depth", "flow", "labels", "data"]
KINDS: tuple[Kind, ...] = get_args(Kind)
SPATIAL_KINDS = frozenset(KINDS) - {"labels", "data"}
"""The kinds that geometric ops move."""


@dataclass(frozen=True, eq=False)
class Field:
    """One part of every sample of a data set."""

    kind: Kind

    def values(self, rows: Integers) -> NDArray[Any] | list[Any]:
        """Returns the values of these samples, if the field is one that no op moves.

        Raises:
            DataError: A sample lacks the field, or it cannot be read. The error blames that sample.
        """
        raise SourceError(f"a field of the kind `{self.kind}` holds no plain values")


@dataclass(frozen=True, eq=False)
class ArrayField(Field):
    """A value for each sample that is known without reading a file, such as its label."""

    array: NDArray[Any]
    """Numbers, with a row for each sample."""

    def values(self, rows: Integers) -> NDArray[Any]:
        return self.array[rows]


@dataclass(frozen=True, eq=False)
class DataField(Field):
    """Any value for each sample, such as its caption. With the kind `labels`, one for each of its objects."""

    read: Callable[[Integers], list[Any]]
    is_remote: bool = False
    """Whether reading waits for a network."""

    def values(self, rows: Integers) -> list[Any]:
        return self.read(rows)


@dataclass(frozen=True, eq=False)
class ObjectField(Field):
    """A value for each object in the image: its box, or its keypoints."""

    annotations: Annotations
    """The values are in `annotations.objects`."""


@dataclass(frozen=True, eq=False)
class PointField(Field):
    """Keypoints that belong to no box, such as a face's landmarks."""

    points: list[NDArray[np.float64]]
    """For each sample, an array that ends in (points, 2), or in (points, 3) with visibilities."""
    flip_pairs: Any
    """The pairs of points that trade places in a mirror; None if that is unknown."""


@dataclass(frozen=True, eq=False)
class MaskField(Field):
    """A class id for each pixel."""

    read: MaskReader
    find_padding: Callable[[], int]
    """Returns the id for pixels that lie outside the image."""
    channels: int = 1
    """More than one for a stack of masks, as of classes that overlap."""
    holds_floats: bool = False
    read_in_bulk: BulkMaskReader | None = None


@dataclass(frozen=True, eq=False)
class InstanceMaskField(Field):
    """A mask for each object in the image."""

    read: CutoutReader


class SampleFields(NamedTuple):
    """The fields of a chunk's samples."""

    by_name: Mapping[str, Field] = {}
    rows: Integers = np.zeros(0, np.int64)
    """Each sample's row in the fields: its id, or its position if they were read for this chunk alone."""


def missing_field_error(name: str) -> SourceError:
    """Returns the error for a sample that lacks a field. The caller adds the sample's name."""
    return SourceError(f"it has no field '{name}'")


def names_of_kind(fields: Mapping[str, Field], kind: Kind) -> list[str]:
    """Returns the names of the fields of one kind."""
    return [name for name, field in fields.items() if field.kind == kind]


def look_up(value: Any, path: str) -> Any:
    """Returns the part of a value that a key or a position names, or several of those joined by dots.

    A key of a list of dicts gives a list.

    Raises:
        SourceError: The value has no such part.
    """
    if isinstance(value, dict) and path in value:
        return value[path]
    parts = path.split(".") if path else []
    while parts:
        if isinstance(value, Mapping):
            keys = {str(key): key for key in value}
            ends = range(len(parts), 0, -1)  # a key may hold dots of its own
            if not (end := next((end for end in ends if ".".join(parts[:end]) in keys), 0)):
                raise SourceError(f"it has no field '{path}'{suggest(parts[0], keys)}")
            value, parts = value[keys[".".join(parts[:end])]], parts[end:]
        elif parts[0] in getattr(value, "_fields", ()):
            value = getattr(value, parts.pop(0))
        elif isinstance(value, tuple | list) and parts[0].isdecimal() and int(parts[0]) < len(value):
            value = value[int(parts.pop(0))]
        elif isinstance(value, list) and not parts[0].isdecimal() and all(map(_is_mapping, value)):
            return [look_up(entry, ".".join(parts)) for entry in value]
        else:
            raise SourceError(f"it has no field '{path}'")
    return value


def annotation_fields(annotations: Annotations) -> dict[str, Field]:
    """Returns the fields that a data set's annotations give."""
    fields: dict[str, Field] = {"image_ids": ArrayField("data", annotations.image_ids)}
    if objects := annotations.objects:
        fields["boxes"] = ObjectField("boxes", annotations)
        if objects.keypoints is not None:
            fields["keypoints"] = ObjectField("keypoints", annotations)
    if annotations.semantic_mask:
        fields["mask"] = MaskField(
            "mask",
            annotations.semantic_mask,
            annotations.mask_padding or _default_padding,
            read_in_bulk=annotations.semantic_masks_in_bulk,
        )
    if annotations.cutouts:
        fields["instance_masks"] = InstanceMaskField("instance_masks", annotations.cutouts)
    return fields


def _is_mapping(value: Any) -> bool:
    return isinstance(value, Mapping)


def _default_padding() -> int:
    return IGNORED
