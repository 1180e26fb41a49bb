"""Ops that give an image's boxes, masks, keypoints and geometry, as the ops so far have moved them.

Each can be written as an attribute of the image, as in `x.boxes`. Asking for an annotation that the reader
does not give is an error.
"""

from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import GraphError
from rocal_py.lowering.annotations import masks
from rocal_py.lowering.annotations.attach import Earlier
from rocal_py.lowering.annotations.box_formats import Boxes, convert_boxes, convert_rotated_boxes
from rocal_py.lowering.annotations.content import content_boxes, content_mask
from rocal_py.lowering.annotations.history import history_of, origins_of
from rocal_py.lowering.annotations.instances import instances_of
from rocal_py.lowering.annotations.loose_points import LoosePoints
from rocal_py.lowering.annotations.points import areas, sizes_xy
from rocal_py.lowering.chunk import Chunk, Column, Evaluator
from rocal_py.lowering.image import Image
from rocal_py.ops.declare import op
from rocal_py.sources.fields import names_of_kind
from rocal_py.sources.item_objects import BoxFormat
from rocal_py.sources.rotated_boxes import ROTATED_FORMATS


@op(role="accessor")
def boxes(image: Image, *, format: BoxFormat | None = None, normalized: bool | None = None) -> Column:
    """Gives each image's boxes, as float32 (objects, 4): by default x1, y1, x2, y2 in pixels.

    The `format` `xywh` is the top left corner and the size, and `cxcywh` the centre and the size.
    `normalized` divides by the image's width and height. `readers.coco` changes the defaults with its `ltrb`
    and `ratio`.

    Rotated boxes come by default as their reader has them. `xyxyxyxy` is four corners. `cxcywhr` is the
    centre, the size and the degrees anticlockwise, and `xywhr` has the first corner in place of the centre.
    The other formats give the upright boxes around them.
    """
    instances = instances_of(image)
    name = format or instances.annotations.box_format
    if name not in ROTATED_FORMATS:
        rows = convert_boxes(instances.rows.boxes, name)
    elif instances.rows.are_rotated or not history_of(image):  # with no data set, there are no boxes
        rows = convert_rotated_boxes(instances.rows.corners.reshape(-1, 4, 2), name)
    else:
        raise GraphError(f"`{name}` is a format of rotated boxes, but the reader's are upright")
    if normalized is None:
        normalized = instances.annotations.normalized_boxes
    if normalized:
        sides = np.tile(instances.per_object(sizes_xy(image)), rows.shape[1] // 2)
        rows = np.hstack([rows[:, : sides.shape[1]] / sides, rows[:, sides.shape[1] :]])  # an angle stays
    return Boxes(instances.split(rows.astype(np.float32)), image)


@op(role="accessor")
def crowd(image: Image) -> Column:
    """Gives a flag for each object: whether it is one of COCO's crowds, or `difficult` in VOC."""
    instances = instances_of(image)
    return Column(instances.split(instances.rows.crowd))


@op(role="accessor")
def keypoints(image: Image) -> Column:
    """Gives each image's keypoints, as float32 (objects, points, 3): x, y and COCO's visibility.

    A point that has left the image gets the visibility 0. Keypoints that belong to no box keep their shape,
    and their true coordinates even outside the image.
    """
    if isinstance(loose := image.annotations.get("points"), LoosePoints):
        return Column([points.astype(np.float32) for points in loose.points])
    instances = instances_of(image)
    if not instances.rows.keypoints.shape[1]:
        raise GraphError(
            "the data set gives no keypoints; give its reader `keypoints: true` or a `dataset_file`"
        )
    return Column(instances.split(instances.rows.keypoints.astype(np.float32)))


@op(role="accessor")
def mask(image: Image, *, chunk: Chunk) -> Column:
    """Gives the class of each pixel, as int64 (height, width). Padding gets the `mask` of each op's fill.

    A stack of masks comes as (masks, height, width), and a mask of floats as float32.
    """
    if chunk.source is None:
        return Column([])
    origins_of(image)
    return Column(masks.class_ids(image, masks.main_mask(chunk.fields.by_name)))


@op(role="accessor")
def pixel_mask(image: Image, *, chunk: Chunk) -> Column:
    """Gives int64 (height, width) that is 1 on the image, and 0 on the border that was put around it.

    That border is from `pad`, `pad_batch` or `letterbox`. Transformers take this as their attention mask.
    """
    return Column(content_mask(image, chunk))


@op(role="accessor")
def instance_masks(image: Image, *, chunk: Chunk, evaluator: Evaluator) -> Column:
    """Gives a mask for each box, as uint8 (objects, height, width): 1 on the object, and 0 elsewhere."""
    return Column([] if chunk.source is None else masks.instance_masks(image, chunk, evaluator))


@op(role="accessor")
def image_ids(image: Image, *, chunk: Chunk) -> Column:
    """Gives the data set's own id of each image, as evaluation wants it, or else the sample's number."""
    fields, rows = chunk.fields
    for name in names_of_kind(fields, "data"):
        if name.rpartition(".")[2] in ("image_ids", "image_id"):
            ids = np.asarray(fields[name].values(rows))
            if ids.dtype.kind in "iu" and ids.size == len(rows):
                return Column(ids.astype(np.int64).reshape(-1))
    return Column(chunk.samples.ids)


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
    if isinstance(upright := image.annotations.get("upright"), Earlier):
        maps = upright.maps_from(maps)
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
def detr_targets(image: Image, *, chunk: Chunk, evaluator: Evaluator) -> Column:
    """Gives, for each image, the dict that Hugging Face's DETR models take as `labels`.

    Its `boxes` are the centre and the size, as shares of the image without its border; see `pixel_mask`. It
    also has `class_labels`, `area`, `iscrowd`, `image_id`, the unpadded `size`, the `orig_size` as decoded,
    and `masks` if the reader gives those.
    """
    shift = instances_of(image).annotations.background_shift
    content = content_boxes(image)
    decoded = cast(Earlier, image.annotations["upright"]).sizes_xy()
    rows = []
    for target, box, size in zip(
        targets(image, chunk=chunk, evaluator=evaluator).rows, content, decoded, strict=True
    ):
        sides = box[2:] - box[:2]
        shares = (target.pop("boxes") - np.tile(box[:2], 2)) / np.tile(sides, 2)
        rows.append(
            {
                "class_labels": target.pop("labels") - shift,
                "boxes": convert_boxes(shares, "cxcywh").astype(np.float32),
                "size": sides[::-1].astype(np.int64),
                "orig_size": size[::-1].astype(np.int64),
                "image_id": target.pop("image_id").reshape(1),
                **target,
            }
        )
    return Column(rows)


@op(role="accessor")
def transform(image: Image) -> Column:
    """Gives the 3×3 matrix that takes a point (x, y, 1) of the image, as it is stored, into this image.

    It is an error after an op that no matrix describes: a curved warp such as `elastic`, or a function of
    yours that may move pixels.
    """
    return Column(np.linalg.inv(image.exact_source_maps()).astype(np.float32))
