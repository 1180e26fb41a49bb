"""Labels that are there are found, and those of a held-out split agree with the training split's."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import rocal_py as rp
from rocal_py import fn
from rocal_py.errors import GraphError, SourceError
from rocal_py.ops.readers import annotated, files, pixels, records
from rocal_py.plugin.pytorch import ROCALClassificationIterator
from tests.codecs.pictures import jpeg, picture
from tests.helpers import built, first_batch, write_files
from tests.sources import writers
from tests.sources.test_annotated_folders import XML

JPEG = jpeg(picture(16, 12))


def tar(path, members):
    path.parent.mkdir(parents=True, exist_ok=True)
    return writers.write_members(path, [(name, data or JPEG) for name, data in members.items()])


def parquet(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"image": [JPEG] * len(next(iter(columns.values()))), **columns}), path)
    return path


def named_labels(source):
    return [source.classes[label] for label in source.labels]


@pytest.mark.parametrize(
    ("members", "labels", "classes"),
    [
        ({"a.v1.jpg": b"", "a.v1.cls": b"3", "a.v2.jpg": b"", "a.v2.cls": b"5"}, [3, 5], ()),
        ({"a.input.jpg": b"", "a.output.cls": b"3", "b.input.jpg": b"", "b.output.cls": b"5"}, [3, 5], ()),
        ({"a.JPG": b"", "a.CLS": b"3\r\n", "b.JPG": b"", "b.CLS": b" 5"}, [3, 5], ()),
        (
            {"a.jpg": b"", "a.json": b'{"label": 3, "w": 9}', "b.jpg": b"", "b.json": b'{"label": 5}'},
            [3, 5],
            (),
        ),
        (
            {"a.jpg": b"", "a.json": b'{"class": "y"}', "b.jpg": b"", "b.json": b'{"class": "x"}'},
            [1, 0],
            ("x", "y"),
        ),
        ({"a.jpg": b"", "a.cls": b"y", "b.jpg": b"", "b.cls": b"x"}, [1, 0], ("x", "y")),
        ({"./set/y/1.jpg": b"", "./set/x/1.jpg": b""}, [1, 0], ("x", "y")),
        ({"a.jpg": b"", "a.txt": b"a cat", "b.jpg": b"", "b.txt": b"a dog"}, [-1, -1], ()),
        ({"images/a.jpg": b"", "images/b.jpg": b""}, [-1, -1], ()),
    ],
)
def test_webdataset(tmp_path, members, labels, classes):
    source = records.webdataset(path=tar(tmp_path / "a.tar", members))
    assert (source.labels.tolist(), source.classes) == (labels, classes)


def test_several_possible_labels_are_listed(tmp_path):
    path = tar(tmp_path / "a.tar", {"a.jpg": b"", "a.json": b'{"label": 3, "category_id": 4}'})
    with pytest.raises(SourceError, match="any of category_id, label; name one as `label_key`"):
        records.webdataset(path=path)
    assert records.webdataset(path=path, label_key="category_id").labels.tolist() == [4]

    path = parquet(tmp_path / "a.parquet", breed=["pug", "lab"], mood=["glad", "sad"])
    with pytest.raises(SourceError, match=r"`label_column`.*breed.*mood"):
        records.parquet(path=path)
    assert named_labels(records.parquet(path=path, label_column="mood")) == ["glad", "sad"]

    path = writers.write_examples(
        tmp_path / "a.tfrecord", [{"image/encoded": JPEG, "image/class/label": [3, 4]}]
    )
    with pytest.raises(SourceError, match=r"\[3, 4\]; choose one with `label_index`"):
        records.tfrecord(path=path)
    assert records.tfrecord(path=path, label_index=1).labels.tolist() == [4]


@pytest.mark.parametrize("column", ["label", "species"])
def test_a_column_of_text(tmp_path, column):
    path = parquet(tmp_path / "a.parquet", caption=["one", "two", "three"], **{column: ["dog", "cat", "dog"]})
    source = records.parquet(path=path)
    assert (source.labels.tolist(), source.classes) == ([1, 0, 1], ("cat", "dog"))


@pytest.mark.parametrize("cell", ["", "NA", "N/A", "nan", "null"])
def test_a_missing_cell_is_no_class(tmp_path, cell):
    write_files(tmp_path, {"a.jpg": JPEG, "b.jpg": JPEG, "all.csv": f"path,label\na.jpg,cat\nb.jpg,{cell}\n"})
    with pytest.raises(SourceError, match=r"line 3.*(no label|missing value)"):
        records.manifest(path=tmp_path / "all.csv")
    with pytest.raises(SourceError, match=r"record 1 has no label"):
        records.parquet(path=parquet(tmp_path / "a.parquet", label=["cat", cell]))


UNLABELLED = {
    "folder": lambda root: fn.readers.file(write_files(root, {"a.jpg": JPEG})),
    "manifest": lambda root: fn.readers.manifest(
        write_files(root, {"a.jpg": JPEG, "t.csv": "path\na.jpg"}) / "t.csv"
    ),
    "parquet": lambda root: fn.readers.parquet(parquet(root / "a.parquet", caption=["a cat"])),
    "tfrecord": lambda root: [
        *fn.readers.tfrecord(writers.write_examples(root / "a.tfrecord", [{"image/encoded": JPEG}])).values()
    ],
    "caffe": lambda root: fn.readers.caffe(writers.write_values(root, [writers.message((4, JPEG), (7, 1))])),
    "array": lambda _: fn.readers.array(np.zeros((1, 4, 4, 3), np.uint8)),
    "dataset": lambda _: fn.readers.dataset([JPEG]),
}


@pytest.mark.parametrize("reader", UNLABELLED)
def test_a_source_with_no_labels_gives_minus_one(tmp_path, reader):
    assert first_batch(lambda: UNLABELLED[reader](tmp_path)[1])[0].tolist() == [-1]


def test_no_label_is_made_a_class(tmp_path):
    write_files(tmp_path, {"a.jpg": JPEG, "b.jpg": JPEG})
    assert next(rp.load("deit", data=tmp_path, size=16, batch_size=2).batches()).labels.tolist() == [-1, -1]
    with pytest.raises(GraphError, match="-1, which is none"):
        first_batch(lambda: fn.one_hot(fn.readers.file(tmp_path)[1], num_classes=3))


def test_rocal_iterators_keep_zero(tmp_path):
    write_files(tmp_path, {"a.jpg": JPEG})
    pipe = built(lambda: fn.decoders.image(fn.readers.file(tmp_path)[0]), batch_size=1)
    assert next(ROCALClassificationIterator(pipe))[1].tolist() == [0]


def folders(root, split, names):
    return files.file, {"file_root": write_files(root / split, {f"{name}/a.jpg": JPEG for name in names})}


def arrays(root, split, names):
    for name in names:
        (root / split / name).mkdir(parents=True)
        np.save(root / split / name / "a.npy", np.zeros((2, 2), np.uint8))
    return pixels.numpy, {"file_root": root / split}


def manifest(root, split, names):
    write_files(
        root, {"a.jpg": JPEG, f"{split}.csv": "path,label\n" + "".join(f"a.jpg,{n}\n" for n in names)}
    )
    return records.manifest, {"path": root / f"{split}.csv"}


def text_column(root, split, names):
    return records.parquet, {"path": parquet(root / f"{split}-00000-of-00001.parquet", label=names)}


def tarred_folders(root, split, names):
    return records.webdataset, {"path": tar(root / f"{split}.tar", {f"{n}/a.jpg": b"" for n in names})}


def text_features(root, split, names):
    examples = [{"image/encoded": JPEG, "image/class/text": name.encode()} for name in names]
    return records.tfrecord, {"path": writers.write_examples(root / f"{split}.tfrecord", examples)}


WRITERS = [folders, arrays, manifest, text_column, tarred_folders, text_features]


@pytest.mark.parametrize("write", WRITERS)
@pytest.mark.parametrize("split", ["val", "validation", "test"])
@pytest.mark.parametrize("held_out", [["ant", "cow"], ["cow"]])
def test_a_held_out_split_is_numbered_as_the_training_split(tmp_path, write, split, held_out):
    write(tmp_path, "train", ["ant", "bee", "cow"])
    reader, arguments = write(tmp_path, split, held_out)
    source = reader(**arguments)
    assert (source.classes, named_labels(source)) == (("ant", "bee", "cow"), held_out)


@pytest.mark.parametrize("write", WRITERS)
def test_classes_are_matched_by_name(tmp_path, write):
    reader, arguments = write(tmp_path, "data", ["ant", "cow"])
    assert reader(**arguments, classes=["cow", "bee", "ant"]).labels.tolist() == [2, 0]
    with pytest.raises(SourceError, match=r"'cow'.* not in `classes`"):
        reader(**arguments, classes=["ant", "bee"])


def test_classes_reorder_a_data_set_that_names_its_own(tmp_path):
    path = writers.write_parquet(tmp_path / "a.parquet", [(JPEG, 0), (JPEG, 1)], names=["ant", "cow"])
    assert records.parquet(path=path, classes=["cow", "bee", "ant"]).labels.tolist() == [2, 0]

    class Items(list):
        classes = ("ant", "cow")

    batch = first_batch(
        lambda: fn.readers.dataset(Items([(JPEG, 0), (JPEG, 1)]), classes=["cow", "bee", "ant"])[1]
    )
    assert batch[0].tolist() == [2, 0]


def coco(path, categories, image_ids=(1,), **category):
    """Each image has an object of each category."""
    box = {"bbox": [1, 1, 8, 8], "segmentation": [[1, 1, 9, 1, 9, 9, 1, 9]]}
    file = {
        "images": [{"id": id, "file_name": "a.jpg"} for id in image_ids],
        "annotations": [{"image_id": id, "category_id": k, **box} for id in image_ids for k in categories],
        "categories": [{"id": id, "name": name, **category} for id, name in categories.items()],
    }
    write_files(path.parent, {path.name: json.dumps(file), "a.jpg": JPEG})
    return {"annotations_file": path, "file_root": path.parent}


@pytest.mark.parametrize(
    ("train", "val"),
    [
        ("instances_train2017.json", "instances_val2017.json"),
        ("train/_annotations.json", "valid/_annotations.json"),
    ],
)
def test_a_coco_file_is_numbered_as_the_training_file(tmp_path, train, val):
    coco(tmp_path / train, {1: "ant", 2: "bee", 3: "cow"})
    source = annotated.coco(**coco(tmp_path / val, {1: "ant", 3: "cow"}))
    assert source.annotations.objects.labels.tolist() == [1, 3]
    assert source.annotations.category_ids[[1, 3]].tolist() == [1, 3]


@pytest.mark.parametrize(
    "recipe", ["imagenet_train", "imagenet_val", "deit", "simclr", "heavy", "resnet50_v2"]
)
def test_recipes_take_classes(tmp_path, recipe):
    data = folders(tmp_path, "data", ["ant", "cow"])[1]["file_root"]
    assert rp.load(recipe, data=data, classes=["cow", "ant"]).source.labels.tolist() == [1, 0]


def detected(reader):
    def graph():
        image = fn.decoders.image(reader()[0])
        return image.targets, image.mask

    targets, masks = first_batch(graph)
    return targets[0]["labels"].tolist(), int(masks[0][5, 5])


@pytest.mark.parametrize(
    "options", [{}, {"avoid_class_remapping": True}, {"classes": ["cat"]}, {"classes": ["background", "cat"]}]
)
def test_a_real_class_never_becomes_the_background(tmp_path, options):
    arguments = coco(tmp_path / "coco.json", {0: "cat"})
    assert detected(lambda: fn.readers.coco(**arguments, masks=True, **options)) == ([1], 1)


@pytest.mark.parametrize(
    ("classes", "label"), [(["cat", "dog"], 1), (["__background__", "cat"], 1), (None, 8)]
)
def test_a_voc_class_never_becomes_the_background(tmp_path, classes, label):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    write_files(
        tmp_path, {"a.jpg": JPEG, "a.xml": f"<annotation><object><name>cat</name>{box}</object></annotation>"}
    )
    batch = first_batch(lambda: fn.decoders.image(fn.readers.voc(tmp_path, classes=classes)[0]).targets)
    assert batch[0][0]["labels"].tolist() == [label]


@pytest.mark.parametrize(
    ("stated", "expected"),
    [(["7", "9"], [7, 9]), (["1_23", "12_3"], [0, 1]), (["01", "1"], [0, 1]), (["a", 0], [0, 1])],
)
def test_image_ids_never_collide(tmp_path, stated, expected):
    source = annotated.coco(**coco(tmp_path / "coco.json", {1: "cat"}, stated))
    assert source.annotations.image_ids.tolist() == expected


@pytest.mark.parametrize(
    ("write", "train", "held_out"),
    [
        (folders, "Training", "test1"),
        (folders, "train_images", "val"),
        (folders, "seg_train/seg_train", "seg_test/seg_test"),
        (manifest, "train", "Test"),
        (text_column, "train-3f2a9c0d11e5b7aa", "test-c9d8e7f6a5b4c3d2"),
        (text_column, "train/0", "test/1"),
        (tarred_folders, "train-000000", "val"),
    ],
)
def test_the_training_split_is_found_under_any_like_name(tmp_path, write, train, held_out):
    write(tmp_path, train, ["ant", "bee", "cow"])
    reader, arguments = write(tmp_path, held_out, ["ant", "cow"])
    assert reader(**arguments).labels.tolist() == [0, 2]


def test_a_training_split_that_cannot_be_followed_is_an_error(tmp_path):
    reader, arguments = manifest(tmp_path, "val", ["ant", "cow"])
    manifest(tmp_path, "train", ["ant", "bee", "Cow"])
    with pytest.raises(SourceError, match="'cow' looks like the training split's 'Cow'"):
        reader(**arguments)
    (tmp_path / "train.csv").write_bytes(b"\xff\xfe")
    with pytest.raises(SourceError, match=r"train\.csv.*unless `classes` is given"):
        reader(**arguments)
    manifest(tmp_path, "train", ["ant", "NA", "bee", "cow"])
    assert reader(**arguments).labels.tolist() == [0, 2]


def test_folders_that_are_no_classes(tmp_path):
    names = ["train/ant/images/a.jpg", "train/bee/images/a.jpg", "val/images/a.jpg"]
    (write_files(tmp_path / "set", dict.fromkeys(names, JPEG)) / "train/annotations").mkdir()
    assert files.file(file_root=tmp_path / "set/val").labels.tolist() == [-1]
    source = records.webdataset(path=tar(tmp_path / "a.tar", dict.fromkeys(names, b"")), subset="train")
    assert (source.labels.tolist(), source.classes) == ([0, 1, -1], ("ant", "bee"))
    reader, arguments = folders(tmp_path, "data", ["images", "masks"])
    with pytest.raises(SourceError, match="seem to be no classes"):
        reader(**arguments)


def test_an_empty_folder_in_the_training_split_is_no_class(tmp_path):
    (folders(tmp_path, "train", ["cat", "dog"])[1]["file_root"] / "annotations").mkdir()
    assert files.file(**folders(tmp_path, "val", ["cat", "dog"])[1]).labels.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("column", "labels"), [("texture", [1, 0]), ("author", [-1, -1]), ("image_id", [-1, -1])]
)
def test_a_lone_column_of_text(tmp_path, column, labels):
    assert (
        records.parquet(path=parquet(tmp_path / "a.parquet", **{column: [*"ba"]})).labels.tolist() == labels
    )


def test_the_background_does_not_depend_on_which_objects_a_file_has(tmp_path):
    arguments = coco(tmp_path / "coco.json", {0: "person", 1: "rider"}, supercategory="person")
    file = json.loads(arguments["annotations_file"].read_text())
    arguments["annotations_file"].write_text(json.dumps(file | {"annotations": file["annotations"][1:]}))
    assert annotated.coco(**arguments, avoid_class_remapping=True).annotations.background_shift == 1


@pytest.mark.parametrize(("name", "label"), [("cat", 8), ("helmet", 2)])
def test_a_labelmap_numbers_boxes_only_if_vocs_classes_cannot(tmp_path, name, label):
    files = {
        "a.jpg": JPEG,
        "a.xml": XML.replace("person", name),
        "labelmap.txt": "background:::\ncat:::\nhelmet:::",
    }
    assert annotated.voc(file_root=write_files(tmp_path, files)).annotations.objects.labels.tolist() == [
        label
    ]
