"""Reads class masks, instance masks and paired images, and moves them as their image has been moved."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import GraphError
from rocal_py.lowering.annotations.history import history_of, moved_layer, origins_of
from rocal_py.lowering.annotations.instances import Instances, instances_of, with_instances
from rocal_py.lowering.annotations.mask_codes import (
    CodedMasks,
    add_mask,
    coded_masks,
    measure_codes,
    spread_codes,
)
from rocal_py.lowering.annotations.points import sizes_xy
from rocal_py.lowering.chunk import Chunk, Evaluator
from rocal_py.lowering.image import Image
from rocal_py.lowering.materialize import materialize
from rocal_py.plan.format import Format
from rocal_py.primitives import memory
from rocal_py.sources.annotations import IGNORED, Integers, Size
from rocal_py.sources.base import Source
from rocal_py.sources.fields import Field, InstanceMaskField, MaskField, names_of_kind
from rocal_py.sources.masks import PADDING_ADVICE
from rocal_py.types import Layout


def class_ids(image: Image, name: str) -> Image:
    """Returns one of the image's class masks: each pixel's class id as int64, or a mask's own floats."""
    ids = moved_class_mask(image, name)
    if not ids.format.integer:
        return ids
    return ids.then(memory.convert, replace(ids.format, dtype="int64"), exact=True)


def main_mask(fields: Mapping[str, Field]) -> str:
    """Returns the name of the class mask that is meant where none is named, or raises a `GraphError`."""
    if not (names := names_of_kind(fields, "mask")):
        raise GraphError(
            "there are no class masks; give the reader `masks: true`, `mask_root` or `task: segmentation`"
        )
    if len(names) > 1 and "mask" not in names:
        raise GraphError(
            f"a sample has the masks {', '.join(names)}; name one, as in `image.fields.{names[0]}`"
        )
    return "mask" if "mask" in names else names[0]


def moved_class_mask(image: Image, name: str) -> Image:
    """Returns what `class_ids` does, in the narrow type that a mask is moved in."""
    chunk = origins_of(image)[0].chunk
    field = cast(MaskField, chunk.fields.by_name[name])
    classes = chunk.source.classes if chunk.source else ()

    def padding() -> int:
        """Returns the id that pads the mask where an op's fill names none."""
        if len(classes) > IGNORED + 1 and classes[IGNORED] and field.find_padding() == IGNORED:
            raise GraphError(
                f"padding would be the class '{classes[IGNORED]}', which has the id {IGNORED}; "
                + PADDING_ADVICE
            )
        return field.find_padding()

    # Signed, for fills such as -100. A graph is checked with no samples, and then any fill must pass.
    dtype = "float32" if field.holds_floats else "int16" if len(image.steps) else "int32"
    format = Format(
        field.channels,
        dtype,
        max_value=None,
        layout=Layout.NCHW if field.channels > 1 else Layout.NHWC,
        mask_padding=padding,
    )
    ready = _read_in_bulk(image, name)

    def read(fields: Mapping[str, Field], row: int, size: Size, _: int) -> NDArray[Any]:
        mask = ready.get((fields[name], row, size))
        return cast(MaskField, fields[name]).read(row, size) if mask is None else mask

    return moved_layer(image, read, format)


def _read_in_bulk(image: Image, name: str) -> dict[tuple[Field, int, Size], NDArray[Any] | None]:
    """Returns those of an image's class masks that can be read together, by field, row and size."""
    masks: dict[tuple[Field, int, Size], NDArray[Any] | None] = {}
    for origin in origins_of(image):
        fields, rows = origin.chunk.fields
        field = cast(MaskField, fields[name])
        if field.read_in_bulk and len(rows):
            sizes = [(height, width) for width, height in sizes_xy(origin.image).astype(int).tolist()]
            found = zip(rows.tolist(), sizes, field.read_in_bulk(rows, sizes), strict=True)
            masks |= {(field, row, size): mask for row, size, mask in found}
    return masks


class _MovedMasks(NamedTuple):
    """The moved instance masks of some samples, as a plane of codes for each. See `mask_codes`."""

    codes: dict[int, NDArray[np.int32]]
    """Each sample's plane, by its position in the chunk."""
    parents: Integers
    """The parent of each code."""
    keys: list[int]
    """The key of the object that each code adds to its parent."""

    def by_code(self, instances: Instances, numbers: NDArray[Any]) -> Integers:
        """Returns, for each code, the entry of `numbers` for its object, or -1 if the object was dropped.

        Of an object's copies or pieces, which share its key, the first has the whole mask.
        """
        number_of = dict(zip(instances.rows.keys[::-1].tolist(), numbers[::-1].tolist(), strict=True))
        return np.array([number_of.get(key, -1) for key in self.keys])


def instance_masks(image: Image, chunk: Chunk, evaluator: Evaluator) -> list[Any]:
    """Computes each sample's instance masks now, as (objects, height, width) or for the GPU to unpack."""
    if evaluator.unpacks_masks:
        return coded_instance_masks(image, chunk, evaluator)
    return [masks for _, masks in instance_masks_of(image, np.ones(len(image.steps), bool), chunk, evaluator)]


def coded_instance_masks(image: Image, chunk: Chunk, evaluator: Evaluator) -> list[CodedMasks]:
    """Computes each sample's instance masks now, and returns them in about one byte for each pixel."""
    instances = instances_of(image)
    moved = _move_masks(image, np.ones(instances.count, bool), chunk, evaluator)
    planes = moved.by_code(instances, instances.places)
    return [
        coded_masks(moved.codes[position], moved.parents, planes, count)
        for position, count in enumerate(np.diff(instances.offsets).tolist())
    ]


def instance_masks_of(
    image: Image, wanted: NDArray[np.bool_], chunk: Chunk, evaluator: Evaluator
) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """Computes the instance masks of the `wanted` samples now, and yields each position with its masks."""
    instances = instances_of(image)
    moved = _move_masks(image, wanted, chunk, evaluator)
    planes = moved.by_code(instances, instances.places)
    counts = np.diff(instances.offsets)
    for position in np.flatnonzero(wanted).tolist():
        masks = np.zeros((counts[position], *moved.codes[position].shape), np.uint8)
        spread_codes(moved.codes[position], moved.parents, planes, masks)
        yield position, masks


def fitted(image: Image, chunk: Chunk, evaluator: Evaluator) -> Image:
    """Returns the image with the box of each moved object fitted to its instance mask.

    Objects whose masks have no pixel left are dropped. If an object has been cut, the area that the data set
    states for it is replaced by its mask's.
    """
    instances = instances_of(image)
    rows = instances.rows
    moved = _move_masks(image, np.ones(instances.count, bool), chunk, evaluator)
    row_of_code = moved.by_code(instances, np.arange(len(rows.keys)))
    extents = np.zeros((len(rows.keys), 5), np.int64)
    for codes in moved.codes.values():
        measure_codes(codes, moved.parents, row_of_code, extents)
    boxes = np.where(rows.moved[:, None], extents[:, :4], rows.boxes)
    pixel_counts = extents[:, 4]
    is_cut = rows.visibility < 1 - 1e-6
    areas = np.where(is_cut & ~np.isnan(rows.areas), pixel_counts, rows.areas)
    instances = replace(instances, rows=rows._replace(boxes=boxes, areas=areas))
    return with_instances(image, instances.filtered(pixel_counts > 0))


def _move_masks(image: Image, wanted: NDArray[np.bool_], chunk: Chunk, evaluator: Evaluator) -> _MovedMasks:
    """Reads the instance masks and moves them now. A result for all samples is kept in the chunk."""
    name = _cutout_field(chunk.source)
    history = history_of(image)
    if history in chunk.moved_masks:
        return cast(_MovedMasks, chunk.moved_masks[history])
    parents = [0]  # code 0 is the empty set, and adds no object
    keys = [-1]

    def read(fields: Mapping[str, Field], row: int, size: Size, first_key: int) -> NDArray[Any]:
        codes = np.zeros(size, np.int32)
        for key, cutout in enumerate(cast(InstanceMaskField, fields[name]).read(row, size), first_key):
            new_parents = add_mask(cutout.mask, codes, cutout.x, cutout.y, len(parents))
            parents.extend(new_parents.tolist())
            keys.extend([key] * len(new_parents))
        return codes

    layer = moved_layer(image, read, Format(1, "int32", max_value=None, blank=True))
    planes = materialize(layer, wanted, replace(chunk, decodes=[]), evaluator)  # a mask needs no decoding
    planes = {position: codes.reshape(codes.shape[:2]) for position, codes in planes.items()}
    moved = _MovedMasks(planes, np.array(parents), keys)
    if wanted.all():
        chunk.moved_masks[history] = moved
    return moved


def union_mask(image: Image, keys: Integers, source: Source | None) -> Image:
    """Returns a mask that is 1 on the objects with these keys, and 0 elsewhere."""
    name = _cutout_field(source)

    def read(fields: Mapping[str, Field], row: int, size: Size, first_key: int) -> NDArray[Any]:
        union = np.zeros(size, np.uint8)
        in_this_image = keys >> 32 == first_key >> 32  # see `first_keys`
        chosen = set(keys[in_this_image].tolist())
        for key, cutout in enumerate(
            cast(InstanceMaskField, fields[name]).read(row, size) if chosen else (), first_key
        ):
            if key in chosen:
                union[cutout.window] |= cutout.mask
        return union

    return moved_layer(image, read, Format(1, blank=True))


def _cutout_field(source: Source | None) -> str:
    """Returns the name of the field of instance masks, or raises if the data set has none."""
    if not (names := names_of_kind(source.fields if source else {}, "instance_masks")):
        raise GraphError(
            "the data set gives no instance masks; give its reader `masks: true` or `task: instances`"
        )
    return names[0]
