"""The named parts of a sample, such as its image, its label and its boxes.

A field's `kind` says what its values mean, and its class says how they are stored. The classes for images
are beside their sources: `FileField`, `PixelField`, `ItemField` and `OpenImageField`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from numpy.typing import NDArray

from rocal_py.sources.annotations import IGNORED, Annotations, CutoutReader, MaskReader

Kind = Literal["image", "mask", "instance_masks", "boxes", "keypoints", "labels", "data"]
"""Geometric ops move every kind but `labels` and `data`."""


@dataclass(frozen=True, eq=False)
class Field:
    """One part of every sample of a data set."""

    kind: Kind


@dataclass(frozen=True, eq=False)
class ArrayField(Field):
    """A value for each sample that is known without reading a file, such as its label."""

    values: NDArray[Any]
    """An array with a row for each sample."""


@dataclass(frozen=True, eq=False)
class ObjectField(Field):
    """A value for each object in the image: its box, or its keypoints."""

    annotations: Annotations
    """The values are in `annotations.objects`."""


@dataclass(frozen=True, eq=False)
class MaskField(Field):
    """A class id for each pixel."""

    read: MaskReader
    find_padding: Callable[[], int]
    """Returns the id for pixels that lie outside the image."""


@dataclass(frozen=True, eq=False)
class InstanceMaskField(Field):
    """A mask for each object in the image."""

    read: CutoutReader


def annotation_fields(annotations: Annotations) -> dict[str, Field]:
    """Returns the fields that a data set's annotations give."""
    fields: dict[str, Field] = {"image_ids": ArrayField("data", annotations.image_ids)}
    if objects := annotations.objects:
        fields["boxes"] = ObjectField("boxes", annotations)
        if objects.keypoints is not None:
            fields["keypoints"] = ObjectField("keypoints", annotations)
    if annotations.semantic_mask:
        fields["mask"] = MaskField(
            "mask", annotations.semantic_mask, annotations.mask_padding or _default_padding
        )
    if annotations.cutouts:
        fields["instance_masks"] = InstanceMaskField("instance_masks", annotations.cutouts)
    return fields


def _default_padding() -> int:
    return IGNORED
