"""What is particular to each record format, and the real files."""

import hashlib
import io
import re
import tarfile

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from rocal_py import types
from rocal_py.codecs import open_image
from rocal_py.errors import SourceError
from rocal_py.ops.readers import records as readers
from tests.sources import writers
from tests.sources.writers import field, message


def contents(source):
    return [(source.read(sample), source.labels[sample]) for sample in range(len(source))]


def pixels(data):
    return open_image(data).decode(None, "rgb").pixels


def test_real_tfrecords_and_recordio_hold_the_same_photographs(shared_data):
    folder = shared_data / "records"
    labelled = readers.tfrecord(path=folder / "tfrecord/classification.tfrecord")
    boxed = readers.tfrecord(path=folder / "tfrecord/detection.tfrecord", reader_type=1)
    stated = re.findall(
        rb"sha256.{6}([0-9a-f]{64})", (folder / "tfrecord/detection.tfrecord").read_bytes(), re.S
    )
    for source in labelled, boxed, readers.mxnet(path=folder / "recordio"):
        assert [hashlib.sha256(data).hexdigest().encode() for data, _ in contents(source)] == stated
    assert labelled.labels.tolist() == [22, 77, 2]
    assert boxed.annotations.image_ids.tolist() == [83113, 99428, 101762]
    assert boxed.annotations.sizes.tolist() == [[480, 640]] * 3
    objects = boxed.annotations.objects
    assert (objects.fractional, objects.counts.tolist()) == (True, [2, 5, 2])
    assert objects.boxes[0] == pytest.approx([0.7121, 0.2587, 0.9689, 0.6680], abs=1e-4)


def test_real_lmdbs(shared_data):
    caffe = readers.caffe(path=shared_data / "records/caffe_lmdb")
    caffe2 = readers.caffe2(path=shared_data / "records/caffe2_lmdb")
    assert caffe.labels.tolist() == [827, 506, 330, 345, 788]
    assert sorted(caffe2.labels) == sorted(caffe.labels)
    for data, _ in contents(caffe) + contents(caffe2):
        assert np.array_equal(pixels(data), Image.open(io.BytesIO(data)).convert("RGB"))
    with pytest.raises(SourceError, match="Caffe's"):
        readers.caffe2(path=shared_data / "records/caffe_lmdb")
    with pytest.raises(SourceError, match="Caffe2's"):
        readers.caffe(path=shared_data / "records/caffe2_lmdb")


def test_real_webdataset(shared_data):
    path = shared_data / "records/webdataset/sample.tgz"
    with tarfile.open(path) as tar:
        files = [tar.extractfile(member).read() for member in tar]
    assert contents(readers.webdataset(path=path)) == list(
        zip(files[1::2], map(int, files[::2]), strict=True)
    )


def test_tfrecord_feature_names(tmp_path):
    path = writers.write_examples(tmp_path / "a", [{"jpeg": b"one", "kind": 4}])
    with pytest.raises(SourceError, match=r"record 0: .*only jpeg, kind.*user_feature_key_map"):
        readers.tfrecord(path=path)
    for label, expected in ("kind", 4), (None, -1):
        renamed = {"image/encoded": "jpeg", "image/class/label": label}
        assert contents(readers.tfrecord(path=path, user_feature_key_map=renamed)) == [(b"one", expected)]
    path = writers.write_examples(tmp_path / "tfds", [{"image": b"two", "label": 5}])
    assert contents(readers.tfrecord(path=path)) == [(b"two", 5)]


def test_tfrecord_damage_fails_the_checksum(tmp_path):
    path = writers.write_tfrecord(tmp_path / "a", [(b"one", 1), (b"two", 2)])
    path.write_bytes(path.read_bytes().replace(b"two", b"tw0"))
    with pytest.raises(SourceError, match="record 1: it fails its checksum"):
        readers.tfrecord(path=path)


def test_tfrecord_boxes(tmp_path):
    corners = {"xmin": 0.0, "ymin": 0.25, "xmax": 0.5, "ymax": 1.0}
    boxed = {f"image/object/bbox/{name}": value for name, value in corners.items()}
    boxed |= {"image/encoded": b"b", "image/object/class/label": 3, "image/object/is_crowd": 1}
    path = writers.write_examples(tmp_path / "a", [{"image/encoded": b"a"}, boxed])
    objects = readers.tfrecord(path=path, reader_type=1).annotations.objects
    assert (objects.counts.tolist(), objects.boxes.tolist()) == ([0, 1], [[0, 0.25, 0.5, 1]])
    assert (objects.labels.tolist(), objects.crowd.tolist()) == ([3], [True])
    for wrong, problem in ([0.5, 0.6], "counts .* differ"), (300.0, "not in pixels"):
        writers.write_examples(path, [boxed | {"image/object/bbox/xmax": wrong}])
        with pytest.raises(SourceError, match=f"record 0.*{problem}"):
            readers.tfrecord(path=path, reader_type=1)


def test_recordio_pieces_and_several_labels(tmp_path):
    cut = b"abcd" + writers.RECORDIO_MAGIC + b"efgh" + writers.RECORDIO_MAGIC + b"i"
    path = writers.write_recordio(tmp_path / "a.rec", [(b"", [3, 3]), (cut, [7, 8]), (b"x", [1, 2])])
    assert contents(readers.mxnet(path=path, label_index=1)) == [(cut, 8), (b"x", 2)]
    with pytest.raises(SourceError, match="label_index"):
        readers.mxnet(path=path)
    with pytest.raises(SourceError, match=r"0\.5, is no whole number"):
        readers.mxnet(path=writers.write_recordio(path, [(b"x", 0.5)]))


def test_raw_caffe_pixels_are_bgr(tmp_path):
    rgb = np.random.default_rng(0).integers(256, size=(4, 5, 3), dtype=np.uint8)
    bgr = rgb[..., ::-1]
    datum = message((1, 3), (2, 4), (3, 5), (4, bgr.transpose(2, 0, 1).tobytes()), (5, 2))
    tensors = message((1, message((1, 4), (1, 5), (1, 3), (5, bgr.tobytes()))), (1, field(4, 2)))
    for reader, value in (readers.caffe, datum), (readers.caffe2, tensors):
        [(data, label)] = contents(reader(path=writers.write_values(tmp_path / reader.__name__, [value])))
        assert (pixels(data).tolist(), label) == (rgb.tolist(), 2)


def annotated_datum(group_label, *box):
    group = message((1, group_label), (2, field(2, message(*enumerate(box, start=1)))))
    return message((1, message((4, b"image"), (7, 1))), (3, group))


ROCAL_CAFFE2 = message(
    (1, field(5, b"image")), (1, field(4, 9)), (1, message((1, 10), (1, 20), (1, 30), (1, 40)))
)


@pytest.mark.parametrize(
    ("reader", "value", "box", "fractional"),
    [
        (readers.caffe, annotated_datum(9, 0.25, 0.5, 0.75, 1.0), [0.25, 0.5, 0.75, 1], True),
        (readers.caffe, annotated_datum(0, 10.0, 20.0, 30.0, 40.0, 9), [10, 20, 40, 60], False),
        (readers.caffe2, ROCAL_CAFFE2, [10, 20, 40, 60], False),
    ],
    ids=["ssd", "rocal", "rocal caffe2"],
)
def test_caffe_boxes(tmp_path, reader, value, box, fractional):
    source = reader(path=writers.write_values(tmp_path, [value]), bbox=True)
    objects = source.annotations.objects
    assert (objects.boxes.tolist(), objects.labels.tolist(), objects.fractional) == ([box], [9], fractional)
    assert source.read(0) == b"image"


def test_tar_members_in_any_order(tmp_path):
    long = "é " * 80
    members = [("d.1/a.JPG", b"a"), (f"{long}.cls", b"2\n"), ("d.1/._a.JPG", b"mac"), ("d.1/a.json", b"{}")]
    members += [(f"{long}.png", b"b"), ("d.1/a.cls", b"1"), ("README", b"")]
    path = writers.write_members(tmp_path / "a.tar", members)
    assert contents(readers.webdataset(path=path)) == [(b"a", 1), (b"b", 2)]


def test_tar_hard_links(tmp_path):
    (tmp_path / "a.jpg").write_bytes(b"same")
    (tmp_path / "b.jpg").hardlink_to(tmp_path / "a.jpg")
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for name in "a.jpg", "b.jpg":
            tar.add(tmp_path / name, name)
    assert contents(readers.webdataset(path=tmp_path)) == [(b"same", -1)] * 2


@pytest.mark.parametrize(
    ("extra", "problem", "fix"),
    [
        (("b.cls", b"2"), "'b' has no image", {"missing_components_behavior": types.MISSING_COMPONENT_SKIP}),
        (
            ("b.jpg", b"b"),
            r"b\.jpg\) has no label",
            {"missing_components_behavior": types.MISSING_COMPONENT_SKIP},
        ),
        (("a.seg.png", b"m"), "images jpg, seg.png; choose", {"ext": [{"JPG", "cls"}]}),
    ],
)
def test_incomplete_or_ambiguous_tar_samples(tmp_path, extra, problem, fix):
    path = writers.write_members(tmp_path / "a.tar", [("a.jpg", b"a"), ("a.cls", b"1"), extra])
    with pytest.raises(SourceError, match=problem):
        readers.webdataset(path=path)
    assert contents(readers.webdataset(path=path, **fix)) == [(b"a", 1)]


@pytest.mark.parametrize(
    "tail", [b"", b"1.c", b"x" * 512 + bytes(1024)], ids=["cut", "torn header", "damaged"]
)
def test_a_tar_that_stops_between_members(tmp_path, tail):
    path = writers.write_tar(tmp_path / "a.tar", [(b"a", 0), (b"b", 1)])
    path.write_bytes(path.read_bytes()[:2048] + tail)
    with pytest.raises(SourceError, match=r"torn or damaged after '0\.jpg'"):
        readers.webdataset(path=path)


def test_parquet_classes_and_names(tmp_path):
    writers.write_parquet(tmp_path / "0.parquet", [(b"a", 1)], ["cat", "dog"])
    source = readers.parquet(path=tmp_path)
    assert (source.classes, source.name(0)) == (("cat", "dog"), f"{tmp_path}/0.parquet, record 0 (0.jpg)")
    writers.write_parquet(tmp_path / "1.parquet", [(b"b", 1)], ["dog", "cat"])
    with pytest.raises(SourceError, match="different classes"):
        readers.parquet(path=tmp_path)
    with pytest.raises(SourceError, match=r"record 1: .* no bytes"):
        readers.parquet(path=writers.write_parquet(tmp_path / "2.parquet", [(b"a", 0), (None, 0)]))


def test_parquet_columns(tmp_path):
    pq.write_table(
        pa.table({"img": [b"a"], "depth": [b"d"], "fine": [3], "coarse": [1]}), tmp_path / "a.parquet"
    )
    with pytest.raises(SourceError, match="give `image_column`; choose from depth, img"):
        readers.parquet(path=tmp_path)
    with pytest.raises(SourceError, match=r"give `label_column`.*coarse, fine"):
        readers.parquet(path=tmp_path, image_column="img")
    assert contents(readers.parquet(path=tmp_path, image_column="img", label_column="fine")) == [(b"a", 3)]
    assert contents(readers.parquet(path=tmp_path, image_column="depth", label_column="")) == [(b"d", -1)]
