"""Every reader describes its samples as named fields."""

import numpy as np
import pytest

import rocal_py as rp
from rocal_py import fn
from rocal_py.samples.layouts import sample_voc
from tests.helpers import built

PLAIN = {"image": "image", "labels": "labels"}
ANNOTATED = {**PLAIN, "image_ids": "data"}
READERS = {
    "file": (lambda: fn.readers.file(rp.sample_data()), PLAIN),
    "array": (lambda: fn.readers.array(np.zeros((2, 3, 3, 3), np.uint8), [0, 1]), PLAIN),
    "dataset": (lambda: fn.readers.dataset([(np.zeros((3, 3), np.uint8), 1)]), PLAIN),
    "voc": (
        lambda: fn.readers.voc(sample_voc(), task="segmentation", image_set="val"),
        {**ANNOTATED, "mask": "mask"},
    ),
    "paired": (
        lambda: fn.readers.paired(rp.sample_data(), paired_roots=[rp.sample_masks()]),
        {**ANNOTATED, "paired0": "image"},
    ),
    "coco": (
        lambda: fn.readers.coco(
            annotations_file=rp.sample_annotations(), file_root=rp.sample_data(), masks=True, keypoints=True
        ),
        {**ANNOTATED, **{kind: kind for kind in ("boxes", "keypoints", "mask", "instance_masks")}},
    ),
}


@pytest.mark.parametrize("reader", READERS)
def test_the_kinds_of_a_readers_fields(reader):
    read, kinds = READERS[reader]

    def graph():
        first = read()[0]
        return first if reader in ("array", "dataset") else fn.decoders.image(first)

    assert {name: field.kind for name, field in built(graph).source.fields.items()} == kinds
