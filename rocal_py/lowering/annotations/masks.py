"""Reads class masks, instance masks and paired images, and moves them as their image has been moved."""

import weakref
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.image import upright
from rocal_py.errors import GraphError, SourceError
from rocal_py.lowering.annotations.history import history_of, moved_layer
from rocal_py.lowering.annotations.instances import Instances, instances_of, with_instances
from rocal_py.lowering.annotations.mask_codes import (
    CodedMasks,
    add_mask,
    coded_masks,
    measure_codes,
    spread_codes,
)
from rocal_py.lowering.chunk import Chunk, Evaluator
from rocal_py.lowering.image import Image
from rocal_py.lowering.materialize import materialize
from rocal_py.plan.format import Format
from rocal_py.sources.annotations import IGNORED, CutoutReader, Integers, Size, check_size
from rocal_py.sources.base import Source
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.fields import InstanceMaskField, MaskField
from rocal_py.sources.masks import PADDING_ADVICE, opened, read_values
from rocal_py.sources.pixel_types import PixelType, probe_images, to_kernel_dtype

_formats: weakref.WeakKeyDictionary[EncodedSource, Format] = weakref.WeakKeyDictionary()
"""The format of each set of paired files. Finding it reads a file, so it is kept."""


def class_ids(image: Image, source: Source, field: MaskField) -> Image:
    """Returns the image's class mask: the class id of each pixel, as an image of one channel."""

    def padding() -> int:
        """Returns the id that pads the mask where an op's fill names none."""
        if len(source.classes) > IGNORED + 1 and source.classes[IGNORED]:
            raise GraphError(
                f"padding would be the class '{source.classes[IGNORED]}', which has the id {IGNORED}; "
                + PADDING_ADVICE
            )
        return field.find_padding()

    # Signed, for fills such as -100. A graph is checked with no samples, and then any fill must pass.
    dtype = "int16" if len(image.steps) else "int32"
    format = Format(1, dtype, max_value=None, mask_padding=padding)
    return moved_layer(image, lambda sample, size, _: field.read(sample, size), format)


class _MovedMasks(NamedTuple):
    """The moved instance masks of some samples, as a plane of codes for each. See `mask_codes`."""

    codes: dict[int, NDArray[np.int32]]
    """Each sample's plane, by its position in the chunk."""
    parents: Integers
    """The parent of each code."""
    keys: list[int]
    """The key of the object that each code adds to its parent."""

    def by_code(self, instances: Instances, numbers: NDArray[Any]) -> Integers:
        """Returns, for each code, the entry of `numbers` for its object, or -1 if the object was dropped."""
        number_of = dict(zip(instances.rows.keys.tolist(), numbers.tolist(), strict=True))
        return np.array([number_of.get(key, -1) for key in self.keys])


def instance_masks(image: Image, chunk: Chunk, evaluator: Evaluator) -> list[NDArray[np.uint8]]:
    """Computes each sample's instance masks now, and returns them as (objects, height, width)."""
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
    read_cutouts = _cutout_reader(chunk.source)
    history = history_of(image)
    if history in chunk.moved_masks:
        return cast(_MovedMasks, chunk.moved_masks[history])
    parents = [0]  # code 0 is the empty set, and adds no object
    keys = [-1]

    def read(sample: int, size: Size, first_key: int) -> NDArray[Any]:
        codes = np.zeros(size, np.int32)
        for key, cutout in enumerate(read_cutouts(sample, size), first_key):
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
    read_cutouts = _cutout_reader(source)

    def read(sample: int, size: Size, first_key: int) -> NDArray[Any]:
        union = np.zeros(size, np.uint8)
        in_this_image = keys >> 32 == first_key >> 32  # see `first_keys`
        chosen = set(keys[in_this_image].tolist())
        for key, cutout in enumerate(read_cutouts(sample, size) if chosen else (), first_key):
            if key in chosen:
                union[cutout.window] |= cutout.mask
        return union

    return moved_layer(image, read, Format(1, blank=True))


def paired_image(image: Image, source: Source, files: EncodedSource, nearest: bool | None) -> Image:
    """Returns each sample's paired image, such as a depth map, moved as `image` has been.

    Args:
        image: The image whose geometry to follow.
        source: The data set, which names samples in error messages.
        files: The paired files. Each must have the size of its image, and the first readable file's format.
        nearest: Whether to sample the nearest pixel and pad with 0. None means only for one channel.

    Raises:
        DataError: A paired file cannot be read, or has the wrong size or format.
    """
    if files not in _formats:
        _formats[files] = _format_of(probe_images(lambda sample: read_values(files, sample), len(files))[0])
    format = _formats[files]
    history = history_of(image)
    nearest = format.channels == 1 if nearest is None else nearest

    def read(sample: int, size: Size, _: int) -> NDArray[Any]:
        with opened(files, sample) as encoded:
            values = to_kernel_dtype(encoded.stored_values())
        if history and history.origins[0].upright:
            values = upright(values, encoded.orientation)
        name = files.name(sample)
        check_size(source.name(sample), size, f"its partner {name}", (values.shape[0], values.shape[1]))
        if _format_of(values) != format:
            raise SourceError(f"{name} is {_format_of(values)}, but {files.name(0)} is {format}")
        return values

    blank = nearest or format.channels != image.format.channels
    return replace(moved_layer(image, read, replace(format, blank=blank), nearest), format=format)


def _format_of(values: NDArray[Any]) -> Format:
    return Format(*PixelType.of([np.atleast_3d(values)], normalized=True))


def _cutout_reader(source: Source | None) -> CutoutReader:
    """Returns the function that reads a sample's instance masks, or raises if the data set has none."""
    if not (field := source and source.field("instance_masks", InstanceMaskField)):
        raise GraphError(
            "the data set gives no instance masks; give its reader `masks: true` or `task: instances`"
        )
    return field.read
