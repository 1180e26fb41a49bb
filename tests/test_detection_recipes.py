"""The recipes for boxes, masks and keypoints, and readers as rocAL returns them."""

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.models.detection import ssdlite320_mobilenet_v3_large
from torchvision.models.segmentation import deeplabv3_mobilenet_v3_large

import rocal_py as rp
from rocal_py import fn, types
from rocal_py.errors import GraphError
from rocal_py.pipeline import Pipeline
from rocal_py.plugin.pytorch import ROCALGenericIterator
from rocal_py.samples.layouts import sample_voc
from tests.helpers import ROOT, fingerprint
from tests.ops.annotated import write_scenes

SMALL = {
    "coco_ssd": {"size": 64},
    "coco_yolo": {"size": 64, "canvas": 128},
    "coco_pose": {"size": 64},
    "voc_segmentation": {"size": 64, "shortest": 40, "longest": 100},
}


def load(recipe, file=None, **overrides):
    data = (
        {"data": sample_voc()}
        if recipe == "voc_segmentation"
        else {"data": rp.sample_data(), "annotations": rp.sample_annotations()}
    )
    return rp.load(file or recipe, **{**data, **SMALL[recipe], "batch_size": 4, "seed": 0, **overrides})


def takes_a_step(model, loss):
    before = [parameter.clone() for parameter in model.parameters()]
    loss.backward()
    torch.optim.SGD(model.parameters(), 0.01).step()
    return torch.isfinite(loss) and not all(map(torch.equal, before, model.parameters()))


def test_ssd_takes_a_step_straight_from_the_loader(tmp_path):
    recipe = (ROOT / "pipelines" / "coco_ssd.yaml").read_text()
    (tmp_path / "ssd.yaml").write_text(recipe.replace("images.boxes, images.labels", "images.targets"))
    pipe = load("coco_ssd", file=tmp_path / "ssd.yaml", batch_size=2)
    model = ssdlite320_mobilenet_v3_large(weights_backbone=None, num_classes=len(pipe.classes))
    images, targets = next(iter(pipe.loader()))
    assert takes_a_step(model, sum(model(images, targets).values()))


def test_deeplab_takes_a_step_straight_from_the_loader():
    model = deeplabv3_mobilenet_v3_large(weights_backbone=None, num_classes=21)
    images, masks = next(iter(load("voc_segmentation").loader()))
    assert takes_a_step(
        model, torch.nn.functional.cross_entropy(model(images)["out"], masks, ignore_index=255)
    )


@pytest.mark.parametrize("recipe", SMALL)
def test_a_recipe_repeats_itself_and_needs_no_data_to_be_checked(recipe, tmp_path):
    pipe = load(recipe, num_threads=1)
    pipe.to_yaml(tmp_path / "again.yaml")
    batch = next(pipe.batches())
    assert batch.images.shape == (4, 3, 64, 64)
    assert fingerprint(batch) == fingerprint(next(rp.load(tmp_path / "again.yaml", num_threads=3).batches()))
    assert rp.load(recipe, **SMALL[recipe]).apply(Image.new("RGB", (50, 40))).shape == (3, 64, 64)


def test_mosaic_stops_on_schedule(tmp_path):
    data = {"data": write_scenes(tmp_path) / "painted", "annotations": tmp_path / "coco.json"}
    pipe = load("coco_yolo", **data, batch_size=6, mosaic_until=2, prefetch_queue_depth=4)
    assert [max(len(boxes) for batch in pipe.batches() for boxes in batch.boxes) > 3 for _ in range(4)] == [
        True,
        True,
        False,
        False,
    ]


def test_rocals_iterator_gives_boxes_and_labels(shared_data):
    annotations = shared_data / "coco" / "annotations" / "instances.json"
    with Pipeline(batch_size=3) as pipe:
        jpegs, _, _ = fn.readers.coco(annotations_file=annotations)
        images = fn.decoders.image(
            jpegs, file_root=shared_data / "coco" / "images", annotations_file=annotations
        )
        pipe.set_outputs(fn.resize(images, resize_width=32, resize_height=32))
    (images,), boxes, labels = next(ROCALGenericIterator(pipe))
    most = max(map(len, pipe.get_bounding_box_cords()))
    assert (images.shape, boxes.shape, labels.shape) == ((3, 32, 32, 3), (3, most, 4), (3, most, 1))
    assert 16 < boxes.max() <= 32


RECORDS = {
    "mxnet": (lambda path: [fn.readers.mxnet(path / "recordio" / "mxnet.rec")], 1),
    "webdataset": (
        lambda path: [
            fn.readers.webdataset(path / "webdataset", ["png", "cls"], types.MISSING_COMPONENT_SKIP)
        ],
        1,
    ),
    "caffe": (lambda path: fn.readers.caffe(path / "caffe_lmdb"), 2),
    "caffe2": (lambda path: fn.readers.caffe2(path / "caffe2_lmdb", bbox=False), 2),
    "tfrecord": (
        lambda path: [*fn.readers.tfrecord(path / "tfrecord" / "classification.tfrecord").values()],
        2,
    ),
    "tfrecord with boxes": (
        lambda path: [*fn.readers.tfrecord(path / "tfrecord" / "detection.tfrecord", reader_type=1).values()],
        3,
    ),
}


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_reader_returns_what_rocals_does_and_survives_yaml(shared_data, tmp_path, name):
    read, count = RECORDS[name]
    with Pipeline(batch_size=2, seed=0) as pipe:
        files, *rest = read(shared_data / "records")
        pipe.set_outputs(fn.resize(fn.decoders.image(files), size=16), *rest)
    pipe.to_yaml(tmp_path / "again.yaml")
    batch = next(pipe.batches())
    assert batch._fields == [("images",), ("images", "labels"), ("images", "boxes", "labels")][count - 1]
    assert count < 3 or 1 < np.concatenate(batch.boxes).max() <= 16
    assert fingerprint(batch) == fingerprint(next(rp.load(tmp_path / "again.yaml").batches()))


def test_a_readers_values_follow_its_arguments():
    with Pipeline(batch_size=1):
        assert list(fn.readers.tfrecord("any")) == ["image/encoded", "image/class/label"]
    for read, count in [
        (lambda: fn.readers.caffe("any", bbox=True), 3),
        (lambda: fn.readers.caffe2("any", True), 3),
        (lambda: fn.readers.voc("any"), 3),
        (lambda: fn.readers.voc("any", task="segmentation"), 2),
    ]:
        with Pipeline(batch_size=1):
            assert len(read()) == count


def test_empty_components_are_refused():
    with Pipeline(batch_size=1) as pipe:
        files = fn.readers.webdataset("any", missing_components_behavior=types.MISSING_COMPONENT_EMPTY)
        pipe.set_outputs(fn.decoders.image(files))
    with pytest.raises(GraphError, match="`skip` those"):
        pipe.build()
