"""Writes the sample set: JPEGs in class folders, palette masks and a COCO file."""

import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rocal_py.samples.painting import coverage
from rocal_py.samples.scenes import Figure, draw_scene
from rocal_py.samples.shapes import KEYPOINTS, SHAPES

IMAGES_PER_CLASS = 25

_CATEGORY_IDS = {shape.name: number for number, shape in enumerate(SHAPES, start=1)}
_PALETTE = [0, 0, 0, *(level for shape in SHAPES for level in shape.color)]
_SKELETON = [[1, 2], [1, 3], [2, 4], [3, 4]]  # COCO counts keypoints from 1.
_VISIBLE = 2  # COCO's flag for a keypoint that is labelled and visible.

Record = dict[str, Any]


def write_dataset(folder: Path) -> None:
    """Draws the sample set into `folder`, as `pictures/`, `masks/` and `annotations.json`."""
    with ThreadPoolExecutor(4) as pool:
        numbers = range(len(SHAPES) * IMAGES_PER_CLASS)
        scenes = list(pool.map(lambda number: _write_scene(folder, number), numbers))
    annotations = [annotation for _, in_scene in scenes for annotation in in_scene]
    coco = {
        "info": {"description": "The rocal_py sample set"},
        "images": [image for image, _ in scenes],
        "annotations": [{"id": number, **fields} for number, fields in enumerate(annotations, start=1)],
        "categories": [
            {
                "id": number,
                "name": name,
                "supercategory": "shape",
                "keypoints": KEYPOINTS,
                "skeleton": _SKELETON,
            }
            for name, number in _CATEGORY_IDS.items()
        ],
    }
    (folder / "annotations.json").write_text(json.dumps(coco), encoding="utf-8")


def _write_scene(folder: Path, number: int) -> tuple[Record, list[Record]]:
    """Writes one image and its mask, and returns the COCO records of the image and of its objects.

    `number` chooses the class and seeds the drawing.
    """
    subject = SHAPES[number // IMAGES_PER_CLASS]
    image, figures = draw_scene(subject, np.random.default_rng(number))
    name = f"{subject.name}/{subject.name}_{number % IMAGES_PER_CLASS:02}"
    for kind in "pictures", "masks":
        (folder / kind / subject.name).mkdir(parents=True, exist_ok=True)
    image.save(folder / f"pictures/{name}.jpg", quality=92, subsampling="4:4:4" if number % 2 else "4:2:0")

    image_id = number + 1
    mask = Image.new("P", image.size)
    mask.putpalette(_PALETTE)
    annotations = []
    for figure in figures:
        window, alpha = coverage(figure.outline)
        inside = np.asarray(alpha) >= 128
        mask.paste(_CATEGORY_IDS[figure.shape.name], window, Image.fromarray(inside))
        annotations.append({"image_id": image_id, "area": int(inside.sum()), **_coco_fields(figure)})
    mask.save(folder / f"masks/{name}.png", bits=8, compress_level=1)
    record = {"id": image_id, "file_name": f"{name}.jpg", "width": image.width, "height": image.height}
    return record, annotations


def _coco_fields(figure: Figure) -> Record:
    """Returns a figure's COCO annotation, apart from its own id, its image's id and its area."""
    top_left, bottom_right = figure.box
    keypoints = figure.to_pixels(figure.shape.keypoints).round(2).tolist()
    return {
        "category_id": _CATEGORY_IDS[figure.shape.name],
        "iscrowd": 0,
        "bbox": np.concatenate([top_left, bottom_right - top_left]).round(2).tolist(),
        "segmentation": [figure.outline.round(2).ravel().tolist()],
        "keypoints": [value for x, y in keypoints for value in (x, y, _VISIBLE)],
        "num_keypoints": len(keypoints),
    }
