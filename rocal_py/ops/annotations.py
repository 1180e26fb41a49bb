"""Ops that give an image's boxes, masks, keypoints and geometry, as the ops so far have moved them.

Each can be written as an attribute of the image, as in `x.boxes`. Asking for an annotation that the reader
does not give is an error.
"""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.arguments import Within
from rocal_py.errors import GraphError
from rocal_py.lowering.annotations import masks
from rocal_py.lowering.annotations.attach import Upright
from rocal_py.lowering.annotations.box_formats import Boxes, BoxFormat, convert_boxes
from rocal_py.lowering.annotations.history import history_of
from rocal_py.lowering.annotations.instances import instances_of
from rocal_py.lowering.annotations.points import areas, sizes_xy
from rocal_py.lowering.chunk import Chunk, Column, Evaluator
from rocal_py.lowering.image import Image
from rocal_py.ops.declare import op
from rocal_py.primitives import memory
from rocal_py.sources.base import Source
from rocal_py.sources.encoded import FileField
from rocal_py.sources.fields import ArrayField, MaskField


@op(role="accessor")
def boxes(image: Image, *, format: BoxFormat | None = None, normalized: bool | None = None) -> Column:
    """Gives each image's boxes, as float32 (objects, 4): by default x1, y1, x2, y2 in pixels.

    The `format` `xywh` is the top left corner and the size, and `cxcywh` the centre and the size.
    `normalized` divides by the image's width and height. `readers.coco` changes the defaults with its `ltrb`
    and `ratio`.
    """
    instances = instances_of(image)
    rows = convert_boxes(instances.rows.boxes, format or instances.annotations.box_format)
    if normalized is None:
        normalized = instances.annotations.normalized_boxes
    if normalized:
        rows = rows / np.tile(instances.per_object(sizes_xy(image)), 2)
    return Boxes(instances.split(rows.astype(np.float32)), image)


@op(role="accessor")
def crowd(image: Image) -> Column:
    """Gives a flag for each object: whether it is one of COCO's crowds, or `difficult` in VOC."""
    instances = instances_of(image)
    return Column(instances.split(instances.rows.crowd))


@op(role="accessor")
def keypoints(image: Image) -> Column:
    """Gives each image's keypoints, as float32 (objects, points, 3): x, y and COCO's visibility.

    A point that has left the image gets the visibility 0.
    """
    instances = instances_of(image)
    if not instances.rows.keypoints.shape[1]:
        raise GraphError(
            "the data set gives no keypoints; give its reader `keypoints: true` or a `dataset_file`"
        )
    return Column(instances.split(instances.rows.keypoints.astype(np.float32)))


@op(role="accessor")
def mask(image: Image, *, chunk: Chunk) -> Column:
    """Gives the class of each pixel, as int64 (height, width). Padding gets the `mask` of each op's fill."""
    if chunk.source is None:
        return Column([])
    if (field := _annotated_source(image, chunk).field("mask", MaskField)) is None:
        raise GraphError(
            "there are no class masks; give the reader `masks: true`, `mask_root` or `task: segmentation`"
        )
    ids = masks.class_ids(image, chunk.source, field)
    return Column(ids.then(memory.convert, replace(ids.format, dtype="int64"), exact=True))


@op(role="accessor")
def instance_masks(image: Image, *, chunk: Chunk, evaluator: Evaluator) -> Column:
    """Gives a mask for each box, as uint8 (objects, height, width): 1 on the object, and 0 elsewhere."""
    return Column([] if chunk.source is None else masks.instance_masks(image, chunk, evaluator))


@op(role="accessor")
def paired(
    image: Image, *, chunk: Chunk, index: Annotated[int, Within(0)] = 0, nearest: bool | None = None
) -> Image:
    """Gives an image from the reader's `paired_roots`, moved as this one has been, with its stored values.

    `index` says which of the `paired_roots`, counting from 0. `nearest` samples it at the nearest pixel and
    pads it with 0. That is the default for an image of a single channel, such as depth.
    """
    if chunk.source is None:
        return image
    if (field := _annotated_source(image, chunk).field(f"paired{index}", FileField)) is None:
        count = sum(name.startswith("paired") for name in chunk.source.fields)
        raise GraphError(f"`index` is {index}, but the reader has {count} `paired_roots`")
    paired_image = masks.paired_image(image, chunk.source, field.files, nearest)
    return replace(paired_image, annotations={"labels": image.annotations["labels"]})


@op(role="accessor")
def image_ids(image: Image, *, chunk: Chunk) -> Column:
    """Gives the data set's own id of each image, as evaluation wants it, or else the sample's number."""
    field = chunk.source.field("image_ids", ArrayField) if chunk.source else None
    return Column(field.values[chunk.samples.ids] if field else chunk.samples.ids)


@op(role="accessor")
def sizes(image: Image) -> Column:
    """Gives the height and width that each image has at this point of the pipeline."""
    return Column(sizes_xy(image)[:, ::-1].astype(np.int64))


@op(role="accessor")
def inverse_transform(image: Image) -> Column:
    """Gives the 3×3 matrix that takes a point (x, y, 1) of this image back to the upright image as decoded.

    Use it to map predictions back. With `annotation_frame: stored` it leads to the stored pixels, where the
    annotations are. It is an error wherever `transform` is.
    """
    maps = image.exact_source_maps()
    if isinstance(upright := image.annotations.get("upright"), Upright):
        maps = np.linalg.inv(upright.images.source_maps()) @ maps
    return Column(maps.astype(np.float32))


@op(role="accessor")
def targets(image: Image, *, chunk: Chunk, evaluator: Evaluator) -> Column:
    """Gives, for each image, the dict that torchvision's detection models take. Label 0 is the background.

    The dict has `boxes`, `labels`, `area`, `iscrowd` and `image_id`, and `masks` and `keypoints` if the
    reader gives those.
    """
    instances = instances_of(image)
    rows = instances.rows
    annotations = instances.annotations
    columns: dict[str, NDArray[Any]] = {
        "boxes": rows.boxes.astype(np.float32),
        "labels": rows.labels + annotations.background_shift,
        "area": np.where(np.isnan(rows.areas), areas(rows.boxes), rows.areas).astype(np.float32),
        "iscrowd": rows.crowd.astype(np.int64),
    }
    if rows.keypoints.shape[1]:
        columns["keypoints"] = rows.keypoints.astype(np.float32)
    lists = {name: instances.split(column) for name, column in columns.items()}
    lists["image_id"] = list(map(np.array, image_ids(image, chunk=chunk).rows))
    if annotations.cutouts:
        lists["masks"] = masks.instance_masks(image, chunk, evaluator)
    return Column([dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)])


@op(role="accessor")
def transform(image: Image) -> Column:
    """Gives the 3×3 matrix that takes a point (x, y, 1) of the image, as it is stored, into this image.

    It is an error after an op that no matrix describes: a curved warp such as `elastic`, or a function of
    yours that may move pixels.
    """
    return Column(np.linalg.inv(image.exact_source_maps()).astype(np.float32))


def _annotated_source(image: Image, chunk: Chunk) -> Source:
    """Returns the image's data set, or raises `GraphError` if the image carries no annotations from it."""
    if not (history_of(image) and chunk.source and chunk.source.annotations):
        raise GraphError("this image has no annotations; they come from a reader such as coco, voc or paired")
    return chunk.source
