"""The layers that lie on an image: class ids, instance masks and further pictures."""

import weakref
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs import open_image
from rocal_py.errors import GraphError, SourceError
from rocal_py.kernels.cpu.masks import add_mask, spread_codes
from rocal_py.kernels.format import Format
from rocal_py.kernels.step import OUTPUT
from rocal_py.ops.chunk import Chunk
from rocal_py.ops.image import Image
from rocal_py.ops.lowering.instances import instances_of
from rocal_py.ops.lowering.opaque import compute_now
from rocal_py.ops.lowering.points import extent
from rocal_py.ops.lowering.trail import layer_of, trail_of
from rocal_py.sources.annotations import Integers, MaskReader, Size, check_size
from rocal_py.sources.base import Source
from rocal_py.sources.masks import read_values, values_of

_LARGEST_ID = 2**24
"""Kernels hold pixels as float32."""

_PEAKS = {"uint8": 255, "uint16": 65535}
_formats: weakref.WeakKeyDictionary[Source, Format] = weakref.WeakKeyDictionary()


def class_ids(image: Image, source: Source, draw: MaskReader) -> Image:
    def read(sample: int, size: Size, _: int) -> NDArray[Any]:
        ids = draw(sample, size)
        if ids.itemsize > 2 and (largest := max(int(ids.max()), -int(ids.min()))) > _LARGEST_ID:
            raise SourceError(
                f"{source.name(sample)}: its mask has the id {largest:,}; the limit is {_LARGEST_ID:,}"
            )
        return ids.astype(np.int32, copy=False) if ids.itemsize > 2 else ids

    assert source.annotations
    # Signed, for fills such as -100. A graph is checked with no samples, and then any fill must pass.
    dtype, unlabelled = "int16" if len(image.steps) else "int32", source.annotations.unlabelled
    return layer_of(image, read, Format(1, dtype, peak=None, unlabelled=unlabelled))


def instance_masks(image: Image, chunk: Chunk) -> list[NDArray[np.uint8]]:
    """(objects, height, width) for each sample. They are filled once the chunk has run."""
    layer, spread = _coded(image)
    moved = [np.empty((height, width), np.int32) for width, height in extent(image).astype(int).tolist()]
    addresses = np.array([codes.ctypes.data for codes in moved], np.int64)
    layer.then(OUTPUT, None, exact=True, address=addresses, stride_c=1, stride_x=1, stride_y=layer.width)
    counts = np.diff(instances_of(image).offsets)
    masks = [np.zeros((n, *codes.shape), np.uint8) for n, codes in zip(counts, moved, strict=True)]

    def finish() -> None:
        for codes, planes in zip(moved, masks, strict=True):
            spread(codes, planes)

    chunk.afterwards.append(finish)
    return masks


def instance_masks_now(
    image: Image, chunk: Chunk, wanted: NDArray[np.bool_]
) -> Iterator[tuple[int, NDArray[np.uint8]]]:
    """Each wanted sample's place in the chunk and its masks, for an op that must see them."""
    (layer, spread), counts = _coded(image), np.diff(instances_of(image).offsets)
    for place, codes in compute_now(chunk, layer, wanted).items():
        planes = np.zeros((counts[place], *codes.shape[:2]), np.uint8)
        spread(codes.reshape(codes.shape[:2]), planes)
        yield place, planes


def _coded(image: Image) -> tuple[Image, Callable[[NDArray[np.int32], NDArray[np.uint8]], None]]:
    """All of an image's masks as one layer of codes, and what spreads a sample's codes over zeroed masks."""
    instances, draw = instances_of(image), _drawer(image)
    parents, keys = [0], [-1]  # of each code

    def read(sample: int, size: Size, first_key: int) -> NDArray[Any]:
        codes = np.zeros(size, np.int32)
        for key, mask in enumerate(draw(sample, size), first_key):
            renamed, older = np.zeros((2, len(parents)), np.int32)
            added = add_mask(mask, codes, len(parents), renamed, older)
            parents.extend(older[:added].tolist())
            keys.extend([key] * added)
        return codes

    layer = layer_of(image, read, Format(1, "int32", peak=None, blank=True))
    plane_of = dict(zip(instances.rows.keys.tolist(), instances.places.tolist(), strict=True))
    tables = np.array(parents), np.array([plane_of.get(key, -1) for key in keys])
    return layer, lambda codes, planes: spread_codes(codes, *tables, planes)


def silhouettes(image: Image, keys: Integers) -> Image:
    """1 on the objects with these keys, and 0 elsewhere."""
    draw = _drawer(image)

    def read(sample: int, size: Size, first_key: int) -> NDArray[Any]:
        union, rows = np.zeros(size, np.uint8), keys[keys >> 32 == first_key >> 32] - first_key
        return np.bitwise_or.reduce(draw(sample, size)[rows], axis=0) if len(rows) else union

    return layer_of(image, read, Format(1, blank=True))


def paired_picture(image: Image, source: Source, files: Source, nearest: bool | None) -> Image:
    if files not in _formats:
        _formats[files] = _format_of(read_values(files, 0))
    format, trail = _formats[files], trail_of(image)
    nearest = format.channels == 1 if nearest is None else nearest

    def read(sample: int, size: Size, _: int) -> NDArray[Any]:
        data, name = files.read(sample), files.name(sample)
        values = values_of(data, name)
        if trail and trail.origins[0].upright:
            values = _upright(values, open_image(data).orientation)
        check_size(source.name(sample), size, f"its partner {name}", (values.shape[0], values.shape[1]))
        if _format_of(values) != format:
            raise SourceError(f"{name} is {_format_of(values)}, but {files.name(0)} is {format}")
        return values

    blank = nearest or format.channels != image.format.channels
    return replace(layer_of(image, read, replace(format, blank=blank), nearest), format=format)


def _upright(values: NDArray[Any], orientation: int) -> NDArray[Any]:
    turned = values.swapaxes(0, 1) if orientation >= 5 else values
    return turned[:: -1 if orientation in (3, 4, 7, 8) else 1, :: -1 if orientation in (2, 3, 6, 7) else 1]


def _format_of(values: NDArray[Any]) -> Format:
    return Format(np.atleast_3d(values).shape[2], values.dtype.name, _PEAKS.get(values.dtype.name))


def _drawer(image: Image) -> MaskReader:
    if (draw := instances_of(image).notes.instance_masks) is None:
        raise GraphError(
            "the data set gives no instance masks; give its reader `masks: true` or `task: instances`"
        )
    return draw
