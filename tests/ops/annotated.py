"""A small COCO data set whose images say where its objects are."""

import json

import numpy as np
from PIL import Image

from rocal_py import fn
from rocal_py.pipeline import Pipeline

SIZES = (100, 124), (120, 90), (96, 96), (75, 125), (110, 101), (80, 120)
POINTS = "nose", "left_eye", "right_eye"
TWINS = [0, 2, 1]


def write_scenes(folder):
    """In `painted`, object k is a rectangle in channel k. In `ramps`, a pixel is 2x, 2y, 255."""
    generator, images, objects = np.random.default_rng(0), [], []
    for kind in "painted", "ramps":
        (folder / kind).mkdir()
    for number, (height, width) in enumerate(SIZES):
        painted = np.zeros((height, width, 3), np.uint8)
        for channel in range(3):
            w, h = generator.integers(20, 45, 2).tolist()
            x, y = generator.integers(0, [width - w, height - h]).tolist()
            painted[y : y + h, x : x + w, channel] = 255
            points = generator.uniform([x + 5, y + 5], [x + w - 5, y + h - 5], (len(POINTS), 2)).round(2)
            outline = [x, y, x + w, y, x + w, y + h, x, y + h]
            objects.append(
                annotation(
                    number,
                    channel + 1,
                    [x, y, w, h],
                    segmentation=[outline],
                    keypoints=np.insert(points, 2, 2, 1).ravel().tolist(),
                )
            )
        down, across = 2 * np.indices((height, width), np.uint8) + 1
        Image.fromarray(painted).save(folder / "painted" / f"{number}.png")
        Image.fromarray(np.dstack([across, down, np.full_like(down, 255)])).save(
            folder / "ramps" / f"{number}.png"
        )
        images.append({"file_name": f"{number}.png", "height": height, "width": width})
    write_coco(folder, images, objects)
    return folder


def annotation(image, category, box, **more):
    return {"image_id": 100 + image, "category_id": category, "bbox": box, **more}


def write_coco(folder, images, objects, points=POINTS):
    coco = {
        "images": [{"id": 100 + number, **image} for number, image in enumerate(images)],
        "annotations": [{"id": number, **fields} for number, fields in enumerate(objects)],
        "categories": [{"id": k + 1, "name": name, "keypoints": points} for k, name in enumerate("rgb")],
    }
    (folder / "coco.json").write_text(json.dumps(coco))


def pipeline(folder, graph, wanted, pictures="painted", reader=None, decoder=None, **settings):
    """The outputs are `images` and the accessors that `wanted` names."""
    with Pipeline(**{"batch_size": len(SIZES), "seed": 0, "num_threads": 1, **settings}) as pipe:
        reader = {"masks": True, "keypoints": True} if reader is None else reader
        files = fn.readers.coco(folder / "coco.json", folder / pictures, **reader)[0]
        image = graph(fn.decoders.image(files, **(decoder or {})))
        pipe.set_outputs(images=image, **{name: getattr(image, name) for name in wanted.split()})
    return pipe


def first(*arguments, **options):
    return next(pipeline(*arguments, **options).batches())


def bounds(pixels):
    rows, columns = np.flatnonzero(pixels.any(axis=1)), np.flatnonzero(pixels.any(axis=0))
    return np.array([columns[0], rows[0], columns[-1] + 1, rows[-1] + 1])
