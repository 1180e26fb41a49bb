"""Scenes' objects as a COCO file."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.explore.scenes import Scene
from rocal_py.sources.annotations import Annotations
from rocal_py.sources.keypoints import UNKNOWN

Record = dict[str, Any]


def coco_objects(scene: Scene) -> list[Record]:
    """Each still has its `label`, in place of a category id."""
    assert scene.boxes is not None
    assert scene.crowd is not None
    objects = []
    for k, (left, top, right, bottom) in enumerate(scene.boxes.tolist()):
        box = [round(value, 2) for value in (left, top, right - left, bottom - top)]
        area = round(box[2] * box[3], 2)
        entry = {"label": int(scene.labels[k]), "bbox": box, "area": area, "iscrowd": int(scene.crowd[k])}
        if scene.instance_masks is not None:
            mask = scene.instance_masks[k]
            entry |= {"segmentation": _run_lengths(mask), "area": int(np.count_nonzero(mask))}
        if scene.keypoints is not None:
            points = [
                (round(x, 2), round(y, 2), int(v)) if v else (0, 0, 0)
                for x, y, v in scene.keypoints[k].tolist()
            ]
            entry["keypoints"] = [value for point in points for value in point]
            entry["num_keypoints"] = sum(visibility > 0 for *_, visibility in points)
        objects.append(entry)
    return objects


def coco_file(records: list[Record], classes: Sequence[str], notes: Annotations) -> Record:
    """`records` describe the images, each with its `objects`. Categories keep their own ids if they can."""
    images, annotations = [], list[Record]()
    labels = {entry["label"] for record in records for entry in record.get("objects", ())}
    names = classes or ["unnamed"] * max(labels, default=0)  # or a reader would close the gaps
    labels |= {label for label, name in enumerate(names) if name and label + notes.background_shift}
    own_ids, shift = notes.category_ids, notes.background_shift
    ids = {label: label + shift if own_ids is None else int(own_ids[label]) for label in sorted(labels)}
    if [*ids.values()] != sorted({*ids.values()} - {-1}):  # a reader counts them in the order of their ids
        ids = {label: label + shift for label in ids}
    for image_id, record in enumerate(records, 1):
        for entry in record.pop("objects", ()):
            own = {"id": len(annotations) + 1, "image_id": image_id, "category_id": ids[entry.pop("label")]}
            annotations.append(own | entry)
        images.append({"id": image_id, **record})
    categories = [
        {"id": id, "name": classes[label] if label < len(classes) else str(label), **_points(notes, label)}
        for label, id in ids.items()
    ]
    return {"info": {}, "images": images, "annotations": annotations, "categories": categories}


def _points(annotations: Annotations, label: int) -> Record:
    """A category's keypoints, with their order in a mirror, which their names may not tell."""
    if not annotations.objects or annotations.objects.keypoints is None:
        return {}
    count, flips = annotations.objects.keypoints.shape[1], annotations.keypoint_flips
    names = (
        annotations.keypoint_names if len(annotations.keypoint_names) == count else [*map(str, range(count))]
    )
    return {"keypoints": names, "flip_idx": [UNKNOWN] * count if flips is None else flips[label].tolist()}


def _run_lengths(mask: NDArray[np.uint8]) -> Record:
    """COCO's uncompressed form: down the columns, starting with a run of zeros."""
    changes = np.flatnonzero(np.diff(mask.ravel("F"), prepend=np.uint8(0)))
    return {"size": list(mask.shape), "counts": np.diff(changes, prepend=0, append=mask.size).tolist()}
