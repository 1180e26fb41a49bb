"""Converts the annotations of exported images to the COCO format."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.explore.annotated_image import AnnotatedImage
from rocal_py.sources.annotations import Annotations
from rocal_py.sources.keypoints import UNKNOWN

Record = dict[str, Any]


def coco_objects(image: AnnotatedImage) -> list[Record]:
    """Returns a COCO annotation for each object in an image that has boxes.

    Each has the object's `label` in place of a category id. `coco_file` replaces that, and adds the other
    ids.
    """
    assert image.boxes is not None
    assert image.crowd is not None
    objects = []
    for k, (left, top, right, bottom) in enumerate(image.boxes.tolist()):
        box = [round(value, 2) for value in (left, top, right - left, bottom - top)]
        area = round(box[2] * box[3], 2)
        entry = {"label": int(image.labels[k]), "bbox": box, "area": area, "iscrowd": int(image.crowd[k])}
        if image.corners is not None:
            corners = [round(value, 2) for value in image.corners[k].tolist()]
            entry |= {"corners": corners, "segmentation": [corners]}
        if image.instance_masks is not None:
            mask = image.instance_masks[k]
            entry |= {"segmentation": _run_lengths(mask), "area": int(np.count_nonzero(mask))}
        if image.keypoints is not None:
            points = [
                (round(x, 2), round(y, 2), int(v)) if v else (0, 0, 0)
                for x, y, v in image.keypoints[k].tolist()
            ]
            entry["keypoints"] = [value for point in points for value in point]
            entry["num_keypoints"] = sum(visibility > 0 for *_, visibility in points)
        objects.append(entry)
    return objects


def coco_file(records: list[Record], classes: Sequence[str], annotations: Annotations) -> Record:
    """Returns the content of a COCO file. Categories keep the data set's own ids where possible.

    Args:
        records: A COCO image record for each image, with the result of `coco_objects` under "objects". That
            key is removed from the records.
        classes: The name of each label. It may be empty.
        annotations: The data set's annotations, which give the category ids and the keypoints' names.
    """
    images = []
    coco_annotations = list[Record]()
    labels = {entry["label"] for record in records for entry in record.get("objects", ())}
    # Unused labels get categories too, or a reader would close the gaps and so change the labels.
    names = classes or ["unnamed"] * max(labels, default=0)
    labels |= {label for label, name in enumerate(names) if name and label + annotations.background_shift}
    original_ids = annotations.category_ids
    shift = annotations.background_shift
    category_ids = {
        label: label + shift if original_ids is None else int(original_ids[label]) for label in sorted(labels)
    }
    # A reader numbers the categories in the order of their ids, so the ids must rise with the labels.
    if [*category_ids.values()] != sorted({*category_ids.values()} - {-1}):
        category_ids = {label: label + shift for label in category_ids}
    for image_id, record in enumerate(records, 1):
        for entry in record.pop("objects", ()):
            identifiers = {
                "id": len(coco_annotations) + 1,
                "image_id": image_id,
                "category_id": category_ids[entry.pop("label")],
            }
            coco_annotations.append(identifiers | entry)
        images.append({"id": image_id, **record})
    categories = [
        {
            "id": id,
            "name": classes[label] if label < len(classes) else str(label),
            **_keypoint_fields(annotations, label),
        }
        for label, id in category_ids.items()
    ]
    return {"info": {}, "images": images, "annotations": coco_annotations, "categories": categories}


def _keypoint_fields(annotations: Annotations, label: int) -> Record:
    """Returns a category's keypoint names and `flip_idx`, or nothing if the data set has no keypoints.

    `flip_idx` is the keypoints' order in a mirrored image, which their names may not tell.
    """
    if not annotations.objects or annotations.objects.keypoints is None:
        return {}
    count = annotations.objects.keypoints.shape[1]
    flips = annotations.keypoint_flips
    names = (
        annotations.keypoint_names if len(annotations.keypoint_names) == count else [*map(str, range(count))]
    )
    return {"keypoints": names, "flip_idx": [UNKNOWN] * count if flips is None else flips[label].tolist()}


def _run_lengths(mask: NDArray[np.uint8]) -> Record:
    """Returns a mask in COCO's uncompressed RLE: runs down the columns, starting with a run of zeros."""
    changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=np.uint8(0)))
    return {"size": list(mask.shape), "counts": np.diff(changes, prepend=0, append=mask.size).tolist()}
