import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from torchvision.datasets import ImageFolder

import rocal_py as rp
from rocal_py import fn
from rocal_py.explore.export import export
from rocal_py.samples.layouts import sample_voc
from rocal_py.sources.files import FileSource
from tests.explore.looking import RED, over_files, over_square, solid
from tests.helpers import train
from tests.ops import annotated
from tests.ops.harness import pictures, pipeline


def exported(pipe, folder, epochs=1, suffix="png"):
    count = export(pipe, folder, epochs, suffix, lambda: None)
    index = json.loads((folder / "annotations.json").read_text())
    assert len(index["images"]) == count
    return index


def test_class_folders_hold_each_epochs_images(photos, tmp_path):
    pipe = train(photos, last_batch_policy="fill")
    exported(pipe, tmp_path, epochs=2)
    expected = [
        (pipe.formats["images"].to_pixels(image).tobytes(), label)
        for _ in range(2)
        for batch in pipe.batches()
        for image, label, padded in zip(*batch, batch.info.padded, strict=True)
        if not padded
    ]
    assert len(expected) == 42
    assert sorted((image.tobytes(), label) for image, label in ImageFolder(tmp_path / "images")) == sorted(
        expected
    )


def test_npy_keeps_the_loaders_values_and_the_index_soft_labels(photos, tmp_path):
    def graph(x):
        mixed = fn.mixup(fn.normalize(fn.resize(x, size=8), stats="imagenet"), alpha=4)
        return {"views": [mixed, fn.flip(mixed, vertical=1)], "labels": mixed.labels}

    pipe = over_files(photos, graph, batch_size=21)
    first, second, *_ = exported(pipe, tmp_path, suffix="npy")["images"]
    batch = next(pipe.batches())
    assert (first["source"], first["label"]) == ("class0/000.jpg", batch.labels[0].tolist())
    assert np.array_equal(np.load(tmp_path / "images" / second["file_name"]), batch.views[1][0])


def test_objects_make_a_coco_file_with_the_data_sets_own_ids(tmp_path):
    exported(over_square(tmp_path, lambda x: fn.flip(x, horizontal=1)), out := tmp_path / "out")
    coco = COCO(out / "annotations.json")
    ((square,), (image,)) = coco.anns.values(), coco.imgs.values()
    assert (square["bbox"], square["area"], square["keypoints"]) == (
        [90, 30, 50, 50],
        2500,
        [125, 60, 2, 0, 0, 0],
    )
    assert coco.cats == {7: {"id": 7, "name": "square", "keypoints": ["nose", "tail"], "flip_idx": [0, 1]}}
    assert square["category_id"] == 7
    white = np.asarray(Image.open(out / "images" / image["file_name"]))[..., 0] == 255
    assert np.array_equal(coco.annToMask(square), white)
    again = rp.load("coco_pose", data=out / "images", annotations=out / "annotations.json")
    assert again.source.annotations.objects.boxes.tolist() == [[90, 30, 140, 80]]


def test_masks_pair_with_their_images_and_keep_their_ids(tmp_path):
    pipe = rp.load(
        "voc_segmentation", data=sample_voc(), image_set="val", shortest=20, longest=60, size=40, seed=0
    )
    exported(pipe, tmp_path)
    with rp.Pipeline() as again:
        files, _ = fn.readers.paired(tmp_path / "images", tmp_path / "masks")
        again.set_outputs(fn.decoders.image(files).mask)
    masks = pipe.peek(40).masks
    assert 255 in masks
    assert np.array_equal(again.peek(40)[0], masks)


def test_any_class_names_make_separate_folders_inside_the_export(tmp_path):
    classes = ["../up", "a/b", "A:B", ""]
    pipe = pipeline(np.stack([solid(RED, 4, 4)] * 4), fn.nop, [0, 1, 2, 3], {"classes": classes})
    assert exported(pipe, tmp_path / "out")["classes"] == classes
    folders = sorted(str(path.parent.relative_to(tmp_path)) for path in tmp_path.rglob("*.png"))
    assert folders == [f"out/images/{name}" for name in ("0_up", "1_a_b", "2_A_B", "3__")]


@pytest.mark.parametrize(
    ("channels", "dtype", "suffix"), [(5, "uint8", "png"), (4, "uint8", "jpg"), (1, "uint16", "png")]
)
def test_a_format_that_would_lose_values_is_refused(tmp_path, channels, dtype, suffix):
    with pytest.raises(rp.GraphError, match="use --format npy"):
        exported(pipeline(pictures(4, 4, channels, dtype), fn.nop), tmp_path, suffix=suffix)
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "classes",
    [["zebra", "ant", "unused"], ["a/b", "A/B", "c"], ["train", "test", "val"], [".hid", "10", "2"], []],
)
def test_class_folders_read_back_as_they_were_written(tmp_path, classes):
    labels = [2, 0, 2, 0] if classes else [10, 2, 10, 7]
    exported(pipeline(pictures(8, 8, count=4), lambda x: x, labels, {"classes": classes}), tmp_path)
    source = FileSource(tmp_path / "images")
    assert (sorted(source.labels.tolist()), source.classes) == (sorted(labels), tuple(classes))


def test_objects_read_back_as_they_were_written(tmp_path):
    def objects(pipe):
        return [
            (t["boxes"].tolist(), t["labels"].tolist(), t["keypoints"].tolist())
            for t in next(pipe.batches())[1]
        ]

    (scenes := tmp_path / "scenes").mkdir()
    pipe = annotated.pipeline(annotated.write_scenes(scenes), lambda x: x, "targets")
    exported(pipe, out := tmp_path / "out")
    (out / "annotations.json").rename(out / "coco.json")
    again = annotated.pipeline(out, lambda x: x, "targets", "images")
    assert (objects(again), again.classes) == (objects(pipe), pipe.classes)
    assert np.array_equal(again.source.annotations.keypoint_flips, pipe.source.annotations.keypoint_flips)
