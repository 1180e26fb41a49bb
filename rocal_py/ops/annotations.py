"""What travels with an annotated image. Each is an attribute of it, as in `x.boxes`."""

from dataclasses import dataclass, replace
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from rocal_py.arguments import Within
from rocal_py.errors import GraphError
from rocal_py.lowering.annotations import masks as layers
from rocal_py.lowering.annotations.attach import Upright
from rocal_py.lowering.annotations.history import history_of
from rocal_py.lowering.annotations.instances import instances_of
from rocal_py.lowering.annotations.points import Floats, areas, extent
from rocal_py.lowering.chunk import Chunk, Column, Evaluator
from rocal_py.lowering.image import Image
from rocal_py.ops.declare import op
from rocal_py.primitives import memory
from rocal_py.sources.base import Source
from rocal_py.sources.encoded import FileField
from rocal_py.sources.fields import ArrayField, MaskField

BoxFormat = Literal["xyxy", "xywh", "cxcywh"]


@dataclass(frozen=True)
class Boxes(Column):
    """Whatever the form of its rows, an op that takes them can have their corners from the image."""

    image: Image


@op(role="accessor")
def boxes(image: Image, *, format: BoxFormat | None = None, normalized: bool | None = None) -> Column:
    """For each image, float32 (objects, 4): by default x1, y1, x2, y2 in pixels.

    `xywh` is the corner and the size, and `cxcywh` the centre and the size. `normalized` divides by the
    image's width and height.
    """
    instances = instances_of(image)
    rows = converted(instances.rows.boxes, format or instances.annotations.box_format)
    if instances.annotations.normalized_boxes if normalized is None else normalized:
        rows = rows / np.tile(instances.each(extent(image)), 2)
    return Boxes(instances.split(rows.astype(np.float32)), image)


@op(role="accessor")
def crowd(image: Image) -> Column:
    """For each image, whether each object is one of COCO's crowds, or `difficult` in VOC."""
    instances = instances_of(image)
    return Column(instances.split(instances.rows.crowd))


@op(role="accessor")
def keypoints(image: Image) -> Column:
    """For each image, float32 (objects, points, 3): x, y, and COCO's visibility, which is 0 off the image."""
    instances = instances_of(image)
    if not instances.rows.keypoints.shape[1]:
        raise GraphError(
            "the data set gives no keypoints; give its reader `keypoints: true` or a `dataset_file`"
        )
    return Column(instances.split(instances.rows.keypoints.astype(np.float32)))


@op(role="accessor")
def mask(image: Image, *, chunk: Chunk) -> Column:
    """The class of each pixel, as int64 (height, width). Padding gets the `mask` of each op's fill."""
    if chunk.source is None:
        return Column([])
    if (field := _annotated_source(image, chunk).field("mask", MaskField)) is None:
        raise GraphError(
            "there are no class masks; give the reader `masks: true`, `mask_root` or `task: segmentation`"
        )
    ids = layers.class_ids(image, chunk.source, field)
    return Column(ids.then(memory.convert, replace(ids.format, dtype="int64"), exact=True))


@op(role="accessor")
def instance_masks(image: Image, *, chunk: Chunk, evaluator: Evaluator) -> Column:
    """For each image, uint8 (objects, height, width): 1 on each object, in the order of the boxes."""
    return Column([] if chunk.source is None else layers.instance_masks(image, chunk, evaluator))


@op(role="accessor")
def paired(
    image: Image, *, chunk: Chunk, index: Annotated[int, Within(0)] = 0, nearest: bool | None = None
) -> Image:
    """An image from the reader's `paired_roots`, moved as this image has been, with its values as stored.

    One of a single channel, such as depth, is sampled at the `nearest` pixel and padded with 0.
    """
    if chunk.source is None:
        return image
    if (field := _annotated_source(image, chunk).field(f"paired{index}", FileField)) is None:
        count = sum(name.startswith("paired") for name in chunk.source.fields)
        raise GraphError(f"`index` is {index}, but the reader has {count} `paired_roots`")
    picture = layers.paired_picture(image, chunk.source, field.files, nearest)
    return replace(picture, annotations={"labels": image.annotations["labels"]})


@op(role="accessor")
def image_ids(image: Image, *, chunk: Chunk) -> Column:
    """The data set's own id of each image, as evaluation wants it, or else its position."""
    field = chunk.source.field("image_ids", ArrayField) if chunk.source else None
    return Column(field.values[chunk.samples.ids] if field else chunk.samples.ids)


@op(role="accessor")
def sizes(image: Image) -> Column:
    """The height and width of each image."""
    return Column(extent(image)[:, ::-1].astype(np.int64))


@op(role="accessor")
def inverse_transform(image: Image) -> Column:
    """The 3×3 matrix that takes a point (x, y, 1) of this image back to the upright image.

    With `annotation_frame: stored` it leads to the stored pixels, where the annotations are.
    """
    maps = image.exact_source_maps()
    if isinstance(upright := image.annotations.get("upright"), Upright):
        maps = np.linalg.inv(upright.images.source_maps()) @ maps
    return Column(maps.astype(np.float32))


@op(role="accessor")
def targets(image: Image, *, chunk: Chunk, evaluator: Evaluator) -> Column:
    """For each image, the dict that torchvision's detection models take, in which label 0 is the background.

    It has `boxes`, `labels`, `area`, `iscrowd` and `image_id`, and the reader's `masks` and `keypoints`.
    """
    instances = instances_of(image)
    rows, annotations = instances.rows, instances.annotations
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
        lists["masks"] = layers.instance_masks(image, chunk, evaluator)
    return Column([dict(zip(lists, values, strict=True)) for values in zip(*lists.values(), strict=True)])


def converted(corners: Floats, format: str) -> Floats:
    if format == "xyxy":
        return corners
    low, high = corners[..., :2], corners[..., 2:]
    return np.concatenate([low if format == "xywh" else (low + high) / 2, high - low], axis=-1)


def _annotated_source(image: Image, chunk: Chunk) -> Source:
    if not (history_of(image) and chunk.source and chunk.source.annotations):
        raise GraphError("this image has no annotations; they come from a reader such as coco, voc or paired")
    return chunk.source


@op(role="accessor")
def transform(image: Image) -> Column:
    """The 3×3 matrix that takes a point (x, y, 1) of the image, as it is stored, into this image."""
    return Column(np.linalg.inv(image.exact_source_maps()).astype(np.float32))
