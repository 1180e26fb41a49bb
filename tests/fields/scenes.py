"""Small items with every kind of field, and pipelines over them."""

import numpy as np

from rocal_py import fn
from rocal_py.pipeline import Pipeline

HEIGHT, WIDTH = 24, 32


def scene(number):
    """Two objects. The second lies at the right edge, so that a crop of the left half drops it."""
    generator = np.random.default_rng(number)
    masks = np.zeros((2, HEIGHT, WIDTH), np.uint8)
    masks[0, 4:12, 2 : 8 + number % 4] = masks[1, 10:20, 24:30] = 1
    return {
        "image": generator.integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8),
        "seg": masks[0] * 3 + masks[1] * 7,
        "masks": masks,
        "boxes": np.array([[2, 4, 8 + number % 4, 12], [24, 10, 30, 20]], np.float32),
        "labels": np.array([3, 7]),
        "depth": generator.random((HEIGHT, WIDTH), np.float32) * 80,
        "flow": generator.normal(0, 5, (HEIGHT, WIDTH, 2)).astype(np.float32),
        "right": generator.integers(0, 256, (HEIGHT, WIDTH, 3), np.uint8),
        "caption": f"scene {number}",
        "weight": number / 2,
    }


KINDS = {
    "image": "image",
    "seg": "mask",
    "masks": "instance_masks",
    "boxes": "boxes",
    "labels": "labels",
    "depth": "depth",
    "flow": "flow",
    "right": "image",
    "caption": "data",
    "weight": "data",
}


def left_half_mirrored(image):
    return fn.flip(fn.crop(image, crop=(HEIGHT, WIDTH // 2), crop_pos_x=0), horizontal=1)


def over(items, outputs, settings=None, **reader):
    """A built pipeline over items. `outputs` takes the reader's image, and gives a dict of nodes."""
    with Pipeline(**{"batch_size": 4, "seed": 0, "num_threads": 2, **(settings or {})}) as pipe:
        pipe.set_outputs(**outputs(fn.readers.dataset(items, **reader)[0]))
    return pipe.build()


def transform(graph, **reader):
    return over(None, lambda image: {"images": graph(image)}, **reader)


def every_field(image):
    return {"images": image, **{f"{name}_": image.fields[name] for name in KINDS if name != "image"}}
