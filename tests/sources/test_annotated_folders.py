"""Tests the readers of annotated folders: `readers.voc`, `readers.yolo` and `readers.paired`."""

import io
import pickle

import numpy as np
import pytest
from PIL import Image

from rocal_py.errors import DecodeError, SourceError
from rocal_py.ops.readers.annotated import paired, voc, yolo
from rocal_py.samples import sample_data, sample_masks
from tests.helpers import write_files

XML = """<?xml version="1.0" encoding="UTF-8"?>
<annotation><size><width>6</width><height>4</height></size>
<object><name>person</name><difficult>1</difficult>
<part><name>hand</name><bndbox><xmin>2</xmin><ymin>2</ymin><xmax>3</xmax><ymax>3</ymax></bndbox></part>
<bndbox><xmin>1</xmin><ymin>2</ymin><xmax>6</xmax><ymax>4</ymax></bndbox></object></annotation>"""


def encoded(values, dtype=np.uint8, format="PNG", palette=False):
    """Returns the bytes of an image file that stores these values."""
    image = Image.fromarray(np.array(values, dtype))
    file = io.BytesIO()
    if palette:
        image.putpalette(np.random.default_rng(0).bytes(768))
    image.save(file, format)
    return file.getvalue()


def test_real_voc_masks(shared_data):
    source = voc(file_root=shared_data / "voc", task="segmentation")
    assert len(source) == 5
    for sample, path in enumerate(sorted((shared_data / "voc/SegmentationClass").iterdir())):
        size = Image.open(source.name(sample)).size[::-1]
        assert np.array_equal(source.annotations.semantic_mask(sample, size), Image.open(path))


def test_real_voc_objects(shared_data, caplog):
    source = pickle.loads(pickle.dumps(voc(file_root=shared_data / "voc", task="instances", one_based=False)))
    annotations = source.annotations
    assert "left out 4 image(s)" in caplog.text
    assert [source.classes[label] for label in annotations.objects.labels] == ["bus", "bus", "car"]
    assert (annotations.objects.boxes[1].tolist(), annotations.sizes.tolist()) == (
        [1, 99, 107, 282],
        [[375, 500]],
    )
    for mask, box in zip(annotations.instance_masks(0, (375, 500)), annotations.objects.boxes, strict=True):
        assert Image.fromarray(mask).getbbox() == pytest.approx(box.tolist(), abs=10)


@pytest.mark.parametrize(
    "text",
    [
        XML,
        "\ufeff\r\n" + XML.replace("\n", "\r\n\r\n"),
        XML.replace("object", "Object").replace("person", " Person\n").replace(">6<", "> 6.0 <"),
        XML.replace("UTF-8", "UTF-16").encode("utf-16"),
    ],
)
def test_forms_of_one_voc_file(tmp_path, text):
    files = {
        "JPEGImages/é 1.JPG": "",
        "Annotations/é 1.xml": text,
        "ImageSets/Main/val.txt": "\ufeffé 1 \r\n\r\n",
    }
    write_files(tmp_path, files | {"JPEGImages/b.jpg": "", "Annotations/b.xml": XML})
    annotations = voc(file_root=tmp_path, image_set="val").annotations
    assert (annotations.objects.boxes.tolist(), annotations.sizes.tolist()) == ([[0, 1, 6, 4]], [[4, 6]])
    assert (annotations.objects.labels.tolist(), annotations.objects.crowd.tolist()) == ([15], [True])


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"Annotations/b.xml": XML}, {}, r"b\.xml has no image"),
        ({"Annotations/a.xml": XML[:-9]}, {}, r"a\.xml: .*line 5"),
        ({"Annotations/a.xml": XML.replace("person", "persn")}, {}, "did you mean 'person'"),
        ({"Annotations/a.xml": XML.replace("<xmin>1</xmin>", "")}, {}, "xmin> should be a number"),
        ({"Annotations/a.xml": XML.replace("<xmin>1", "<xmin>9")}, {}, r"a\.xml.*negative width"),
        ({"ImageSets/Main/val.txt": "a\nb\n"}, {"image_set": "val"}, "line 2: .*no image 'b'"),
        ({}, {"image_set": "val"}, "val.txt.*to use every annotated image"),
        ({"ImageSets/Main/val.txt": "b", "JPEGImages/b.jpg": ""}, {"image_set": "val"}, "has no XML file"),
        ({}, {"task": "segmentation"}, "SegmentationClass"),
    ],
)
def test_bad_voc_folders(tmp_path, files, options, message):
    with pytest.raises(SourceError, match=message):
        voc(
            file_root=write_files(tmp_path, {"JPEGImages/a.jpg": "", "Annotations/a.xml": XML} | files),
            **options,
        )


def test_voc_instances_leave_out_the_outline(tmp_path):
    write_files(tmp_path, {"JPEGImages/a.jpg": "", "Annotations/a.xml": XML})
    write_files(tmp_path, {"SegmentationObject/a.png": encoded([[0, 1, 255]], palette=True)})
    annotations = voc(file_root=tmp_path, task="instances").annotations
    assert annotations.instance_masks(0, (1, 3)).tolist() == [[[0, 1, 0]]]
    write_files(tmp_path, {"SegmentationObject/a.png": encoded([[0, 1, 2]])})
    with pytest.raises(SourceError, match="has an object 2, but its XML file lists 1"):
        annotations.instance_masks(0, (1, 3))


def read_yolo(root, text, dataset=None, **options):
    """Writes and opens a YOLO data set of two images. The second has `text` as its label file."""
    write_files(root, {"images/val/é 1.jpg": "", "images/val/empty.png": "", "labels/val/é 1.txt": text})
    write_files(root, {"labels/val/classes.txt": "cat\ndog", "data.yaml": dataset or ""})
    return yolo(file_root=root / "images/val", dataset_file=dataset and root / "data.yaml", **options)


@pytest.mark.parametrize(
    "text",
    [
        "1 0.5 0.25 0.5 0.5\n0 0.5 0.5 1 1\n",
        "\ufeff\r\n 1  0.5 0.25 0.5 5e-1 \r\n\r\n0.0\t.5\t.5\t1\t1",
        "1,0.5,0.25,0.5,0.5\r0, 0.5, 0.5, 1, 1\r,,,,\r",
        "# class x y w h\n1;0,5;0,25;0,5;0,5\n0 0,5 0,5 1 1\n",
    ],
)
def test_forms_of_one_yolo_file(tmp_path, text):
    objects = read_yolo(tmp_path, text).annotations.objects
    assert (objects.counts.tolist(), objects.labels.tolist(), objects.fractional) == ([0, 2], [1, 0], True)
    assert objects.boxes.tolist() == [[0.25, 0, 0.75, 0.5], [0, 0, 1, 1]]


def test_yolo_keypoints(tmp_path):
    dataset = "\ufeffnames:\r\n  1: 007\r\n  0: no\r\nkpt_shape: [2, 2]\r\nflip_idx: [1, 0]\r\n"
    source = read_yolo(tmp_path, "1 .5 .5 1 1 .25 .75 0 0", dataset)
    assert source.classes == ("no", "007")
    assert source.annotations.objects.keypoints.tolist() == [[[0.25, 0.75, 2], [0, 0, 0]]]
    assert source.annotations.keypoint_flips.tolist() == [[1, 0]] * 2


def test_yolo_pairs_are_not_guessed(tmp_path):
    source = read_yolo(tmp_path, "0 .5 .5 1 1 .25 .75 1", "names: [a]\nkpt_shape: [1, 3]")
    assert source.annotations.keypoint_flips is None


def test_yolo_polygons(tmp_path):
    annotations = read_yolo(tmp_path, "0 .25 0 .75 0 .75 .5 .25 .5", masks=True).annotations
    assert annotations.objects.boxes.tolist() == [[0.25, 0, 0.75, 0.5]]
    assert annotations.semantic_mask(1, (2, 4)).tolist() == [[0, 1, 1, 0], [0, 0, 0, 0]]
    assert annotations.instance_masks(0, (2, 4)).shape == (0, 2, 4)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("0 .5 .5 1 1\n0 .5 .5 1", {}, "line 2: expected a class and 4 numbers, not 3"),
        ("0 .5 .5 1 1 .2 .2", {}, "need `dataset_file`"),
        ("cat .5 .5 1 1", {}, "line 1.*cat"),
        ("2 .5 .5 1 1", {"classes": ["cat", "dog"]}, "from 0 to 1"),
        ("0 320 240 50 50", {}, r"é 1\.txt.*not in pixels"),
        ("0 nan .5 1 1", {}, "not finite"),
        ("0 .5 .5 1 1", {"masks": True}, "hold only boxes"),
        ("", {"dataset": "names: {1: cat}"}, "number them from 0"),
        ("", {"dataset": "names: [a]\nkpt_shape: [2, 3]\nflip_idx: [0, 0]"}, "flip_idx"),
    ],
)
def test_bad_yolo_files(tmp_path, text, options, message):
    with pytest.raises(SourceError, match=message):
        read_yolo(tmp_path, text, **options)


def test_a_yolo_file_without_its_image(tmp_path):
    with pytest.raises(SourceError, match=r"lost\.txt has no image"):
        read_yolo(write_files(tmp_path, {"labels/val/lost.txt": ""}), "")


def test_the_sample_masks():
    source = pickle.loads(pickle.dumps(paired(file_root=sample_data(), mask_root=sample_masks())))
    expected = Image.open(sorted(sample_masks().rglob("*.png"))[30])
    assert np.array_equal(source.annotations.semantic_mask(30, expected.size[::-1]), expected)


def mask_of(root, data, size):
    """Returns the ids that `readers.paired` reads from a mask file with these bytes."""
    write_files(root, {"images/a.jpg": "", "masks/a.png": data})
    return paired(file_root=root / "images", mask_root=root / "masks").annotations.semantic_mask(0, size)


@pytest.mark.parametrize(
    ("data", "ids"),
    [
        (encoded([[0, 1, 15, 255]], palette=True), [0, 1, 15, 255]),
        (encoded([[0, 300, 65535]], np.uint16), [0, 300, 65535]),
        (encoded([[0, 300]], ">u2", "TIFF"), [0, 300]),
        (encoded([[0, 70_000]], np.int32, "TIFF"), [0, 70_000]),
        (encoded([[False, True]], bool), [0, 1]),
        (encoded([[[3, 3, 3, 255], [7, 7, 7, 255]]]), [3, 7]),
    ],
    ids=["palette", "16-bit", "big-endian", "32-bit", "1-bit", "grey as RGBA"],
)
def test_masks_keep_their_ids(tmp_path, data, ids):
    mask = mask_of(tmp_path, data, (1, len(ids)))
    assert (mask.tolist(), mask.dtype.isnative, mask.flags.c_contiguous) == ([ids], True, True)


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (encoded([[1, 2, 3]]), SourceError, r"a\.jpg is 2 × 1, but its mask .*a\.png is for 3 × 1"),
        (encoded([[[1, 2, 3], [1, 1, 1]]]), SourceError, "colours, not ids"),
        (encoded([[1, 2]], format="JPEG"), SourceError, "invents ids"),
        (encoded([[1, 2]])[:-20], DecodeError, r"a\.png.*truncated"),
    ],
    ids=["size", "colour", "JPEG", "cut"],
)
def test_bad_masks(tmp_path, data, error, message):
    with pytest.raises(error, match=message):
        mask_of(tmp_path, data, (1, 2))


def test_suffixes_accents_and_depth(tmp_path):
    files = {"x/é.png": encoded([[9]]), "x/e\u0301_mask.png": encoded([[4]])}
    write_files(tmp_path, files | {"depth/é.tif": encoded([[1.5]], np.float32, "TIFF")})
    source = paired(
        file_root=tmp_path / "x",
        mask_root=tmp_path / "x",
        mask_suffix="_mask",
        paired_roots=[tmp_path / "depth"],
    )
    assert (len(source), source.read(0)) == (1, encoded([[9]]))
    assert source.annotations.semantic_mask(0, (1, 1)).tolist() == [[4]]
    assert source.fields["paired0"].open(0).stored_values().tolist() == [[[1.5]]]


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        ("masks/b.png", r"b\.png has no image"),
        ("images/b.jpg", r"b\.jpg has no mask"),
        ("images/a.png", "one stem"),
    ],
)
def test_orphans_are_named(tmp_path, extra, message):
    with pytest.raises(SourceError, match=message):
        mask_of(write_files(tmp_path, {extra: ""}), b"", (1, 1))
