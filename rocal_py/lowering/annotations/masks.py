"""The layers that lie on an image: class ids, instance masks and further images."""

import weakref
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.image import upright
from rocal_py.errors import GraphError, SourceError
from rocal_py.lowering.annotations.history import history_of, layer_of
from rocal_py.lowering.annotations.instances import Instances, instances_of, with_instances
from rocal_py.lowering.annotations.mask_codes import add_mask, measure_codes, spread_codes
from rocal_py.lowering.chunk import Chunk, Evaluator
from rocal_py.lowering.image import Image
from rocal_py.lowering.materialize import materialize
from rocal_py.plan.format import Format
from rocal_py.sources.annotations import IGNORED, CutoutReader, Integers, Size, check_size
from rocal_py.sources.base import Source
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.fields import InstanceMaskField, MaskField
from rocal_py.sources.masks import PADDING_ADVICE, opened, read_values
from rocal_py.sources.pixel_types import PixelType, computable, first_readable

_formats: weakref.WeakKeyDictionary[EncodedSource, Format] = weakref.WeakKeyDictionary()


def class_ids(image: Image, source: Source, field: MaskField) -> Image:
    def padding() -> int:
        if len(source.classes) > IGNORED + 1 and source.classes[IGNORED]:
            raise GraphError(
                f"padding would be the class '{source.classes[IGNORED]}', which has the id {IGNORED}; "
                + PADDING_ADVICE
            )
        return field.find_padding()

    # Signed, for fills such as -100. A graph is checked with no samples, and then any fill must pass.
    dtype = "int16" if len(image.steps) else "int32"
    format = Format(1, dtype, max_value=None, mask_padding=padding)
    return layer_of(image, lambda sample, size, _: field.read(sample, size), format)


class _MovedMasks(NamedTuple):
    """All instance masks of some images, as a plane of codes for each. See `mask_codes`."""

    codes: dict[int, NDArray[np.int32]]
    """By the sample's place in the chunk."""
    parents: Integers
    keys: list[int]
    """Of the object that each code adds to its parent."""

    def numbers(self, instances: Instances, numbers: NDArray[Any]) -> Integers:
        """For each code, the number that its object has been given, or -1 if the object is gone."""
        number_of = dict(zip(instances.rows.keys.tolist(), numbers.tolist(), strict=True))
        return np.array([number_of.get(key, -1) for key in self.keys])


def instance_masks(image: Image, chunk: Chunk, evaluator: Evaluator) -> list[NDArray[np.uint8]]:
    """(objects, height, width) for each sample."""
    return [masks for _, masks in instance_masks_of(image, np.ones(len(image.steps), bool), chunk, evaluator)]


def instance_masks_of(
    image: Image, wanted: NDArray[np.bool_], chunk: Chunk, evaluator: Evaluator
) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """Each wanted sample's place in the chunk, and its masks."""
    instances, moved = instances_of(image), _moved(image, wanted, chunk, evaluator)
    planes, counts = moved.numbers(instances, instances.places), np.diff(instances.offsets)
    for place in np.flatnonzero(wanted).tolist():
        masks = np.zeros((counts[place], *moved.codes[place].shape), np.uint8)
        spread_codes(moved.codes[place], moved.parents, planes, masks)
        yield place, masks


def fitted(image: Image, chunk: Chunk, evaluator: Evaluator) -> Image:
    """The image with each moved object's box around its mask, and without the objects that have no pixel."""
    instances = instances_of(image)
    moved, rows = _moved(image, np.ones(instances.count, bool), chunk, evaluator), instances.rows
    numbers = moved.numbers(instances, np.arange(len(rows.keys)))
    found = np.zeros((len(rows.keys), 5), np.int64)
    for codes in moved.codes.values():
        measure_codes(codes, moved.parents, numbers, found)
    boxes, pixels = np.where(rows.moved[:, None], found[:, :4], rows.boxes), found[:, 4]
    areas = np.where((rows.visibility < 1 - 1e-6) & ~np.isnan(rows.areas), pixels, rows.areas)
    return with_instances(
        image, replace(instances, rows=rows._replace(boxes=boxes, areas=areas)).keeping(pixels > 0)
    )


def _moved(image: Image, wanted: NDArray[np.bool_], chunk: Chunk, evaluator: Evaluator) -> _MovedMasks:
    draw = _drawer(chunk.source)
    history = history_of(image)
    if history in chunk.moved_masks:
        return cast(_MovedMasks, chunk.moved_masks[history])
    parents, keys = [0], [-1]

    def read(sample: int, size: Size, first_key: int) -> NDArray[Any]:
        codes = np.zeros(size, np.int32)
        for key, cutout in enumerate(draw(sample, size), first_key):
            older = add_mask(cutout.mask, codes, cutout.x, cutout.y, len(parents))
            parents.extend(older.tolist())
            keys.extend([key] * len(older))
        return codes

    layer = layer_of(image, read, Format(1, "int32", max_value=None, blank=True))
    planes = materialize(layer, wanted, replace(chunk, decodes=[]), evaluator)  # a mask needs no decoding
    moved = _MovedMasks(
        {place: codes.reshape(codes.shape[:2]) for place, codes in planes.items()}, np.array(parents), keys
    )
    if wanted.all():
        chunk.moved_masks[history] = moved
    return moved


def silhouettes(image: Image, keys: Integers, source: Source | None) -> Image:
    """1 on the objects with these keys, and 0 elsewhere."""
    draw = _drawer(source)

    def read(sample: int, size: Size, first_key: int) -> NDArray[Any]:
        union, chosen = np.zeros(size, np.uint8), set(keys[keys >> 32 == first_key >> 32].tolist())
        for key, cutout in enumerate(draw(sample, size) if chosen else (), first_key):
            if key in chosen:
                union[cutout.window] |= cutout.mask
        return union

    return layer_of(image, read, Format(1, blank=True))


def paired_picture(image: Image, source: Source, files: EncodedSource, nearest: bool | None) -> Image:
    if files not in _formats:
        _formats[files] = _format_of(first_readable(lambda sample: read_values(files, sample), len(files))[0])
    format, history = _formats[files], history_of(image)
    nearest = format.channels == 1 if nearest is None else nearest

    def read(sample: int, size: Size, _: int) -> NDArray[Any]:
        with opened(files, sample) as picture:
            values = computable(picture.stored_values())
        if history and history.origins[0].upright:
            values = upright(values, picture.orientation)
        name = files.name(sample)
        check_size(source.name(sample), size, f"its partner {name}", (values.shape[0], values.shape[1]))
        if _format_of(values) != format:
            raise SourceError(f"{name} is {_format_of(values)}, but {files.name(0)} is {format}")
        return values

    blank = nearest or format.channels != image.format.channels
    return replace(layer_of(image, read, replace(format, blank=blank), nearest), format=format)


def _format_of(values: NDArray[Any]) -> Format:
    return Format(*PixelType.of([np.atleast_3d(values)], normalized=True))


def _drawer(source: Source | None) -> CutoutReader:
    if not (field := source and source.field("instance_masks", InstanceMaskField)):
        raise GraphError(
            "the data set gives no instance masks; give its reader `masks: true` or `task: instances`"
        )
    return field.read
