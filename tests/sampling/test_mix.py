"""`readers.mix` gives each sample as its own reader would, with the classes merged by name."""

import io
import json
import pickle
import tarfile

import numpy as np
import pytest
from PIL import Image

import rocal_py as rp
from rocal_py import fn
from rocal_py.errors import GraphError, RocalError, SourceError, blamed
from rocal_py.sources.fields import DataField
from rocal_py.sources.files import FileSource
from rocal_py.sources.mixed import MixedSource
from tests.helpers import built, fingerprints, ids, write_files
from tests.ops.harness import pictures


def encoded(pixels, format="png"):
    Image.fromarray(pixels).save(file := io.BytesIO(), format)
    return file.getvalue()


PICTURE = encoded(pictures(20, 40, count=1)[0])


@pytest.fixture(scope="module")
def two(photos, tmp_path_factory):
    """The photos' 3 classes in folders, and a tar of 6 samples that has one of those and a new one."""
    path = tmp_path_factory.mktemp("shard") / "0.tar"
    with tarfile.open(path, "w") as tar:
        for number in range(6):
            for extension, data in ("png", PICTURE), ("cls", b"%d" % (number % 2)):
                member = tarfile.TarInfo(f"{number}.{extension}")
                member.size = len(data)
                tar.addfile(member, io.BytesIO(data))
    return [
        {"op": "readers.file", "file_root": photos},
        {"op": "readers.webdataset", "path": path, "classes": ["new", "class1"]},
    ]


def mixed(readers, settings=None, **arguments):
    def graph():
        files, labels = fn.readers.mix(readers, **arguments)
        return fn.resize(fn.decoders.image(files), size=8), labels

    return built(graph, **settings or {})


def weighted(readers, *weights):
    return [{**reader, "weight": weight} for reader, weight in zip(readers, weights, strict=True)]


def test_files_and_records_end_to_end(two, photos):
    pipe = mixed(two)
    images, labels = next(pipe.batches())
    assert pipe.classes == ("class0", "class1", "class2", "new")
    assert labels.tolist() == [0] * 7 + [1] * 7 + [2] * 7 + [3, 1] * 3
    alone = built(lambda: fn.resize(fn.decoders.image(fn.readers.file(photos)[0]), size=8))
    assert np.array_equal(images[:21], next(alone.batches()).images)
    expected = Image.open(io.BytesIO(PICTURE)).resize((8, 8), Image.BILINEAR)
    assert np.abs(images[21:] - np.asarray(expected, int)).max() <= 1
    renumbered = mixed(two, classes=["new", "class2", "class1", "class0"])
    assert np.array_equal(next(renumbered.batches()).labels, 3 - labels)


def test_weights_are_shares_of_an_epoch(two, tmp_path):
    pipe = mixed(weighted(two, 1, 3), random_shuffle=True)
    drawn = np.concatenate([pipe.session.sampler.epoch(epoch, 0).ids for epoch in range(200)])
    assert abs((drawn >= 21).mean() - 0.75) < 0.02
    assert {*drawn} == {*range(27)}
    pipe.to_yaml(tmp_path / "mix.yaml")
    again = rp.load(tmp_path / "mix.yaml", executor="processes")
    assert fingerprints(again.loader(), epochs=2) == fingerprints(pipe.loader(), epochs=2)


def test_a_file_waits_for_the_vars_of_its_readers(photos, tmp_path):
    (tmp_path / "mix.yaml").write_text(
        "version: 2\nvars: {a: null}\nnodes:\n"
        "  - {op: readers.mix, readers: [{op: readers.file, file_root: $a}]}\n"
        "  - {op: decoders.image, name: x}\noutputs: [x]"
    )
    assert len(rp.load(tmp_path / "mix.yaml", a=photos).source) == 21
    with pytest.raises(GraphError, match="needs the var `a`"):
        rp.load(tmp_path / "mix.yaml").loader()


def test_a_split_is_that_of_each_reader(two, photos):
    train = mixed(two, split="train", val_fraction=0.4)
    val = built(lambda: fn.readers.file(photos, split="val", val_fraction=0.4)[1])
    assert sorted(sample for sample in ids(train.batches()) + ids(val.batches()) if sample < 21) == [
        *range(21)
    ]
    with pytest.raises(GraphError, match=r"`val_fraction` is 0\.5, but 0\.4"):
        built(lambda: fn.readers.file(photos, split="val", val_fraction=0.5)[1])


@pytest.fixture(scope="module")
def detection(tmp_path_factory):
    root = tmp_path_factory.mktemp("detection")
    coco = {
        "images": [{"id": 7, "file_name": "a.png", "height": 20, "width": 40}],
        "categories": [{"id": 1, "name": "cat"}, {"id": 2, "name": "dog"}],
        "annotations": [
            {
                "id": 1,
                "image_id": 7,
                "category_id": 2,
                "bbox": [2, 2, 8, 8],
                "segmentation": [[2, 2, 10, 2, 10, 10, 2, 10]],
            }
        ],
    }
    ids = np.zeros((20, 40), np.uint8)
    ids[:5], ids[5:10], ids[10:15] = 1, 2, 255
    files = {
        "coco/a.png": PICTURE,
        "coco.json": json.dumps(coco),
        "yolo/images/b.png": PICTURE,
        "yolo/labels/b.txt": "0 0.25 0.5 0.75 0.5 0.75 1 0.25 1\n1 0 0 0.25 0 0.25 0.25 0 0.25\n",
        "seg/images/c.png": PICTURE,
        "seg/masks/c.png": encoded(ids),
    }
    write_files(root, files)
    return [
        {
            "op": "readers.coco",
            "annotations_file": root / "coco.json",
            "file_root": root / "coco",
            "masks": True,
        },
        {"op": "readers.yolo", "file_root": root / "yolo/images", "classes": ["fox", "cat"], "masks": True},
        {
            "op": "readers.paired",
            "file_root": root / "seg/images",
            "mask_root": root / "seg/masks",
            "classes": ["bg", "dog", "owl"],
        },
    ]


@pytest.mark.parametrize("step", [1, -1])
def test_boxes_and_masks_in_pixels_and_in_fractions(detection, step):
    def graph():
        image = fn.decoders.image(fn.readers.mix(detection[:2][::step])[0])
        return image.boxes, image.labels, image.mask, image.instance_masks

    pipe = built(graph)
    boxes, labels, masks, instances = (rows[::step] for rows in next(pipe.batches()))
    assert [rows.tolist() for rows in boxes] == [[[2, 2, 10, 10]], [[10, 10, 30, 20], [0, 0, 10, 5]]]
    assert [[pipe.classes[label] for label in rows] for rows in labels] == [["dog"], ["fox", "cat"]]
    shift = pipe.source.annotations.background_shift
    assert [pipe.classes[id - shift] for id in (masks[0][5, 5], masks[1][15, 20], masks[1][2, 2])] == [
        "dog",
        "fox",
        "cat",
    ]
    assert masks[0][19, 39] == masks[1][0, 39] == 0
    assert [rows.sum(axis=(1, 2)).tolist() for rows in instances] == [[64], [200, 50]]


def test_only_what_all_have_is_kept(detection):
    pipe = built(lambda: fn.decoders.image(fn.readers.mix(detection)[0]).mask)
    mask = next(pipe.batches())[0][2]
    shift = pipe.source.annotations.background_shift
    assert [pipe.classes[id - shift] for id in mask[[0, 5], 0]] == ["dog", "owl"]
    assert mask[[10, 15], 0].tolist() == [255, 0]
    with pytest.raises(GraphError, match="boxes"):
        built(lambda: fn.decoders.image(fn.readers.mix(detection)[0]).boxes)


def test_what_cannot_be_mixed(two, detection):
    cases = [
        ([two[0], detection[0]], "has annotations"),
        ([{**detection[0], "masks": False}, detection[2]], "neither boxes nor masks"),
        ([two[0], {**two[1], "classes": None}], "reader 2 does not name its classes"),
        ([two[0], {**two[1], "classes": ["new", "Class1"]}], "'Class1' looks like 'class1'"),
        ([two[0], {"op": "readers.array"}], "reader 2: readers.array cannot be mixed"),
        ([{**two[0], "weight": 1}, two[1]], "give every reader a `weight`"),
        (weighted(two, 1, 2), "needs `random_shuffle"),
        (weighted(two, 1, -2), "reader 2: `weight` must be at least 0"),
        ([{**two[0], "split": "val"}], "give it to readers.mix"),
        ([{**two[0], "wieght": 1}], "did you mean 'weight'"),
        (["photos"], "mapping with an `op`"),
        ([], "empty"),
    ]
    for readers, message in cases:
        with pytest.raises(RocalError, match=message):
            built(lambda readers=readers: fn.decoders.image(fn.readers.mix(readers)[0]))


def test_further_images_and_masks(tmp_path):
    def reader(name, value, scale=2):
        flat = np.full((4, 6), value, np.uint8)
        large = np.full((4 * scale, 6 * scale, 3), value, np.uint8)
        files = {"small/a.png": encoded(flat), "large/a.png": encoded(large), "parts/a.png": encoded(flat)}
        root = write_files(tmp_path / name, files)
        fields = {"large": root / "large", "parts": {"root": root / "parts", "kind": "mask"}}
        return {"op": "readers.paired", "file_root": root / "small", "fields": fields}

    def pipe(*readers):
        def graph():
            image = fn.decoders.image(fn.readers.mix(readers)[0])
            return fn.field(image, "large"), fn.field(image, "parts")

        return built(graph)

    large, parts = next(pickle.loads(pickle.dumps(pipe(reader("a", 3), reader("b", 9)))).batches())
    assert [(one.shape, one.mean()) for one in large] == [((8, 12, 3), 3), ((8, 12, 3), 9)]
    assert [one.mean() for one in parts] == [3, 9]
    with pytest.raises(RocalError, match="has 'large' in the form"):
        pipe(reader("a", 3), reader("c", 9, scale=3))


def test_data_comes_from_the_samples_own_reader(photos):
    def read(ids):
        if 2 in ids:
            raise blamed(SourceError("no caption"), 2)
        return [f"caption {sample}" for sample in ids]

    parts = [FileSource(photos), FileSource(photos)]
    for part in parts:
        part.fields = {**part.fields, "caption": DataField("data", read)}
    source = MixedSource(parts, None)
    assert source.values("caption", np.array([22, 5, 21])) == ["caption 1", "caption 5", "caption 0"]
    with pytest.raises(SourceError) as error:
        source.values("caption", np.array([23]))
    assert error.value.sample == 23
