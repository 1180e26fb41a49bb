"""Data sets of plain colours, and ways to read what was drawn of them."""

import json
from html.parser import HTMLParser

import numpy as np
from PIL import Image
from scipy import ndimage

from rocal_py import fn
from rocal_py.pipeline import Pipeline

RED, GREEN = (200, 30, 10), (20, 180, 90)


def solid(colour, height, width):
    return np.full((height, width, len(colour)), colour, np.uint8)


def patches(image, colour):
    """The height and width of each patch of this colour."""
    regions = ndimage.find_objects(ndimage.label((np.asarray(image) == colour).all(axis=2))[0])
    return sorted((rows.stop - rows.start, columns.stop - columns.start) for rows, columns in regions)


def tiles(sheet):
    return [np.asarray(card.images[0].image) for card in sheet.cards]


def captions(sheet):
    return [card.caption for card in sheet.cards]


def over_files(folder, graph, **settings):
    """`graph` is a function of the decoded image that gives the outputs, by name."""
    with Pipeline(**{"batch_size": 4, "seed": 0, **settings}) as pipe:
        pipe.set_outputs(**graph(fn.decoders.image(fn.readers.file(folder)[0])))
    return pipe


def over_square(folder, graph):
    """A black image of 160 × 120, with one object: a white square from (20, 30) to (70, 80)."""
    pixels = solid((0, 0, 0), 120, 160)
    pixels[30:80, 20:70] = 255
    Image.fromarray(pixels).save(folder / "square.png")
    square = {
        "bbox": [20, 30, 50, 50],
        "segmentation": [[20, 30, 70, 30, 70, 80, 20, 80]],
        "keypoints": [35, 60, 2, 0, 0, 0],
    }
    coco = {
        "images": [{"id": 5, "file_name": "square.png", "width": 160, "height": 120}],
        "annotations": [{"id": 1, "image_id": 5, "category_id": 7, **square}],
        "categories": [{"id": 7, "name": "square", "keypoints": ["nose", "tail"]}],
    }
    (folder / "coco.json").write_text(json.dumps(coco))
    with Pipeline(seed=0) as pipe:
        files = fn.readers.coco(
            folder / "coco.json", folder, masks=True, keypoints=True, flip_pairs=[], ratio=True
        )[0]
        pipe.set_outputs(images=graph(fn.decoders.image(files)))
    return pipe


class Page(HTMLParser):
    """The tags, attributes and text that a browser finds."""

    def __init__(self, markup):
        super().__init__()
        self.tags, self.attributes, self.texts = set(), set(), []
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.texts.append(data)
