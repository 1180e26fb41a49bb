"""Captions, table columns and TFRecord features as fields, and labels that are not one class."""

import csv
import io
import json
import pickle
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import webdataset as wds
from PIL import Image

import rocal_py as rp
from rocal_py import fn
from rocal_py.errors import SourceError
from rocal_py.ops.readers import records as readers
from rocal_py.sources import columns
from rocal_py.sources.mixed import MixedSource
from rocal_py.sources.records import fields as stored
from tests.helpers import built, write_files
from tests.sources import writers

SKIP = rp.types.MissingComponents.SKIP
RNG = np.random.default_rng(0)
PIXELS = RNG.integers(256, size=(6, 8, 10, 3), dtype=np.uint8)
MASKS = RNG.integers(5, size=(6, 8, 10), dtype=np.uint8)


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def values(source, name):
    return [np.asarray(value).tolist() for value in source.values(name, np.arange(len(source)))]


def batch_of(reader, *keys, **settings):
    def graph():
        files = reader()
        image = fn.flip(fn.decoders.image(files[0] if isinstance(files, tuple) else files), horizontal=1)
        return {"images": image} | {f"field{k}": fn.field(image, key) for k, key in enumerate(keys)}

    return next(built(graph, **settings).batches())


@pytest.fixture
def table(tmp_path):
    write_files(tmp_path, {f"{k}.png": png(pixels) for k, pixels in enumerate(PIXELS)})

    def table(heading, *cells, name="list.csv", separator=",", **options):
        rows = [f"image{separator}{heading}", *(f"{k}.png{separator}{row}" for k, row in enumerate(cells))]
        return readers.manifest(path=write_files(tmp_path, {name: "\n".join(rows)}) / name, **options)

    return table


@pytest.fixture
def parquet(tmp_path):
    def parquet(cells, metadata=None, **options):
        images = [*map(png, PIXELS[: len(next(iter(cells.values())))])]
        pq.write_table(pa.table({"image": images, **cells}, metadata=metadata), tmp_path / "a.parquet", 2)
        return readers.parquet(path=tmp_path / "a.parquet", **options)

    return parquet


@pytest.mark.parametrize("suffix", ["tar", "tar.gz"])
def test_parts_are_what_the_webdataset_package_decodes(tmp_path, suffix):
    paths = [str(tmp_path / f"{shard}.{suffix}") for shard in range(2)]
    for shard, path in enumerate(paths):
        with wds.TarWriter(path) as tar:
            for k in range(3 * shard, 3 * shard + 3):
                parts = {"txt": f"00{k} é\n", "json": {"a": [k]}, "cls": k, "npy": MASKS[k], "bin": b"\xff"}
                tar.write({"__key__": str(k), "png": png(PIXELS[k]), **parts})
    source = readers.webdataset(path=tmp_path)
    with open(paths[0], "rb") as first, open(paths[1], "rb") as second:
        files = wds.tariterators.tar_file_expander({"url": "", "stream": file} for file in (first, second))
        expected = [*map(wds.Decoder([]), wds.tariterators.group_by_keys(files))]
    for name in "txt", "json", "cls", "npy", "bin":
        assert values(source, name) == [np.asarray(sample[name]).tolist() for sample in expected]


def test_a_pickle_stays_bytes(tmp_path):
    np.save(objects := io.BytesIO(), np.array([{}]))
    members = [("a.png", b"a"), ("a.pkl", pickle.dumps(1)), ("a.npy", objects.getvalue())]
    source = readers.webdataset(path=writers.write_members(tmp_path / "a.tar", members))
    assert values(source, "pkl") == [pickle.dumps(1)]
    with pytest.raises(SourceError, match=r"a\.png.*field 'npy' cannot be read"):
        values(source, "npy")


@pytest.mark.parametrize("stems", [["cat.1", "cat.2"], ["a_jpg.rf.9f", "b_jpg.rf.3c"]])
def test_keys_with_dots(tmp_path, stems):
    members = [(f"{stem}.{part}", stem.encode()) for stem in stems for part in ("jpg", "txt")]
    assert values(readers.webdataset(path=writers.write_members(tmp_path / "a.tar", members)), "txt") == stems


@pytest.fixture
def laion(tmp_path):
    """Sample 2 has no caption, and sample 4 no score."""
    members = []
    for k, pixels in enumerate(PIXELS):
        facts = {"key": f"00{k}", "score": None if k == 4 else k / 4, "status": "success", "NSFW": "UNSURE"}
        members += [(f"00{k}.jpg", png(pixels)), (f"00{k}.json", json.dumps(facts).encode())]
        members += [(f"00{k}.txt", b"caption %d" % k)] * (k != 2)
    write_files(tmp_path, {"00000.parquet": b"PAR1", "00000_stats.json": "{}"})
    return writers.write_members(tmp_path / "00000.tar", members)


@pytest.mark.parametrize("path", ["", "*", "{00000..00000}.tar"])
def test_img2dataset_shards_need_no_arguments(laion, path):
    batch = batch_of(lambda: fn.readers.webdataset(f"{laion.parent}/{path}"), "json.key", "labels")
    assert (batch.field0, batch.field1.tolist()) == ([f"00{k}" for k in range(6)], [-1] * 6)


@pytest.mark.parametrize(("key", "bad"), [("txt", 2), ("json.score", 4)])
def test_a_sample_that_lacks_a_field_is_bad(laion, key, bad):
    with pytest.raises(SourceError, match=rf"record {bad} \(00{bad}.jpg\): it has no field '{key}'"):
        batch_of(lambda: fn.readers.webdataset(laion), key)
    batch = batch_of(lambda: fn.readers.webdataset(laion), key, on_error="skip", max_error_rate=0.5)
    good = [k for k in range(6) if k != bad]
    assert [*batch.field0] == [f"caption {k}" if key == "txt" else k / 4 for k in good]


def test_ext_leaves_out_samples_that_lack_a_part(laion):
    assert len(readers.webdataset(path=laion, ext="jpg;txt;json", missing_components_behavior=SKIP)) == 5
    with pytest.raises(SourceError, match="'002' has no 'txt'"):
        readers.webdataset(path=laion, ext="jpg;txt")


def test_only_the_bytes_asked_for_are_read_and_they_are_checked(laion, monkeypatch):
    source, sizes, read = readers.webdataset(path=laion), [], stored.read_file
    monkeypatch.setattr(stored, "read_file", lambda *where: sizes.append(where[2]) or read(*where))
    assert (source.values("txt", np.array([5])), sizes) == (["caption 5"], [9])
    laion.write_bytes(laion.read_bytes().replace(b"caption 5", b"caption 6"))
    with pytest.raises(SourceError, match=r"005\.jpg.*'txt'.*has changed"):
        source.values("txt", np.array([5]))


def test_tfrecord_features(tmp_path):
    examples = [
        {"image": b"a", "label": 1, "id": b"007", "score": 0.5, "tags": [1, 2], "raw": b"\xff", "n": -3},
        {"image": b"b", "label": 0, "id": "é".encode(), "score": 2.0, "tags": [3], "raw": b"x"},
    ]
    source = readers.tfrecord(path=writers.write_examples(tmp_path / "a", examples))
    expected = {"id": ["007", "é"], "score": [0.5, 2], "tags": [[1, 2], [3]], "raw": [b"\xff", b"x"]}
    assert {name: values(source, name) for name in expected} == expected
    assert source.values("n", np.array([0])) == [-3]
    with pytest.raises(SourceError, match="record 1: it has no field 'n'"):
        values(source, "n")


def test_parquet_columns_are_what_pyarrow_reads(parquet, tmp_path):
    cells = {
        "id": ["007", "", "é"],
        "big": [2**62 + 1, -1, 0],
        "small": pa.array([1.5, 2, 3], pa.float32()),
        "flag": [True, False, True],
        "vector": [[1.0, 2.0], [], [3.0]],
        "words": [["a"], [], ["b", None]],
        "nested": [{"a": 1, "b": [b"x"]}] * 3,
        "day": [date(2020, 1, 2)] * 3,
        "kind": pa.array(["x", "y", "x"]).dictionary_encode(),
    }
    source = parquet(cells | {"gaps": [1, None, 3]}, label_column="")
    expected = pq.read_table(tmp_path / "a.parquet").to_pydict()
    assert {name: values(source, name) for name in cells} == {name: expected[name] for name in cells}
    assert source.values("small", np.array([0]))[0].dtype == np.float32
    with pytest.raises(SourceError, match="record 1: it has no field 'gaps'"):
        values(source, "gaps")


def test_a_file_that_changes_before_its_column_is_read(parquet, table):
    for read, old, new in (parquet, [{"id": [1, 2]}], [{"id": [2, 1, 0]}]), (table, ["id", 1], ["id", 22]):
        source = read(*old)
        read(*new)
        with pytest.raises(SourceError, match="changed since it was opened"):
            values(source, "id")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["007", "8"], ["007", "8"]),
        (["7", "-8", "−9"], [7, -8, -9]),
        (["7", "1e-3", "-.5"], [7.0, 0.001, -0.5]),
        (["7", "x", "NA"], ["7", "x", "NA"]),
        (["1" * 20, "2"], ["1" * 20, "2"]),
        (["1,5", "2"], [1.5, 2.0]),
        (["1,500", "2"], ["1,500", "2"]),
    ],
)
def test_a_column_is_numbers_only_if_all_of_it_is(table, cells, expected):
    assert repr(values(table("id", *cells, separator=";"), "id")) == repr(expected)


@pytest.mark.parametrize("cells", [["1", ""], ["1.5", "NaN"], ["text", ""]])
def test_an_empty_cell_is_no_value(table, cells):
    with pytest.raises(SourceError, match=r"1\.png: it has no field 'id'") as error:
        values(table("id", *cells), "id")
    assert error.value.sample == 1


@pytest.mark.parametrize("most_in_memory", [2**20, 4])
def test_captions_are_what_csv_wrote(table, tmp_path, monkeypatch, most_in_memory):
    monkeypatch.setattr(columns, "_MOST_IN_MEMORY", most_in_memory)
    monkeypatch.setattr(columns, "cache_home", lambda: tmp_path)
    captions = ['a "b", c', "two\nlines", "é 猫"]
    with (tmp_path / "a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("path", "Caption"), *((f"{k}.png", c) for k, c in enumerate(captions))])
    assert batch_of(lambda: fn.readers.manifest(tmp_path / "a.csv"), "caption").field0 == captions
    assert len([*tmp_path.glob("records/*")]) == (most_in_memory == 4)


@pytest.mark.parametrize("reader", ["webdataset", "manifest", "parquet", "tfrecord"])
def test_masks_and_second_images_move_with_the_image(reader, tmp_path):
    rows = [
        {"image": png(PIXELS[k]), "seg": png(MASKS[k]) if k != 3 else None, "right": png(~PIXELS[k])}
        for k in range(6)
    ]
    files = {f"{k}.{name}.png": data for k, row in enumerate(rows) for name, data in row.items() if data}
    path, ending, options = tmp_path / "data", "", {}
    if reader == "webdataset":
        writers.write_members(path, files.items())
        ending = ".png"
    elif reader == "manifest":
        lines = [",".join(f"{k}.{name}.png" * bool(row[name]) for name in row) for k, row in enumerate(rows)]
        write_files(tmp_path, files | {"data": "\n".join(["image,seg,right", *lines])})
    elif reader == "parquet":
        pq.write_table(pa.Table.from_pylist(rows), path)
    else:
        writers.write_examples(path, [{name: row[name] for name in row if row[name]} for row in rows])
        options = {"user_feature_key_map": {"image/class/label": None}}
    kinds = {f"seg{ending}": "mask", f"right{ending}": "image"}

    def read():
        result = getattr(fn.readers, reader)(path, fields=kinds, **options)
        return result["image/encoded"] if reader == "tfrecord" else result

    with pytest.raises(SourceError, match=r"(record 3|3\.image).*has no field 'seg"):
        batch_of(read, *kinds)
    batch, good = batch_of(read, *kinds, on_error="skip", max_error_rate=0.5), [0, 1, 2, 4, 5]
    for found, expected in zip(batch, (PIXELS, MASKS, ~PIXELS), strict=True):
        np.testing.assert_array_equal(found, expected[good, :, ::-1])


@pytest.mark.parametrize(
    ("rows", "options", "labels", "classes"),
    [
        (["a,b", "1,0", "1.0,TRUE"], {"label_column": ["a", "b"]}, [[1, 0], [1, 1]], ("a", "b")),
        (["a,id,b", "1,7,-1", "-1,8,-1"], {"label_column": "*"}, [[1, 0], [0, 0]], ("a", "b")),
        (["a,b", "1,0"], {"label_column": "*", "classes": ["b", "a"]}, [[0, 1]], ("b", "a")),
        (
            ["a,b", "-1.0,", "0.0,1.0"],
            {"label_column": ["a", "b"], "label_values": {"": 0, "-1": 0.5}},
            [[0.5, 0], [0, 1]],
            ("a", "b"),
        ),
        (["label", "y | x", "", "y"], {"label_separator": "|"}, [[1, 1], [0, 0], [0, 1]], ("x", "y")),
        (
            ["label", "2 0", "1"],
            {"label_separator": " ", "classes": range(3)},
            [[1, 0, 1], [0, 1, 0]],
            (*"012",),
        ),
        (["label", "\"['y', 'x']\"", "[]"], {"label_type": "multi_label"}, [[1, 1], [0, 0]], ("x", "y")),
        (["target", "0.5", "-3"], {"label_type": "regression"}, [0.5, -3], ()),
        (["x,y", '"0,5",2'], {"label_column": ["x", "y"], "label_type": "regression"}, [[0.5, 2]], ()),
    ],
)
def test_labels_from_a_manifest(table, rows, options, labels, classes):
    source = table(*rows, **options)
    assert (source.labels[:].tolist(), source.labels.dtype, source.classes) == (labels, np.float32, classes)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (["a,b", "1,0", "1,"], {"label_column": "*"}, "line 3, column 'b' is empty.*label_values"),
        (["a,b", "1,0", "-1,1"], {"label_column": "*"}, "line 3, column 'a' holds '-1'"),
        (["a,b", "1,37"], {"label_column": "*"}, "'37'.*regression"),
        (["a,b", "1,0"], {"label_column": ["a", "c"]}, "one column 'c'"),
        (["label", "1 2"], {"label_separator": " "}, "give `classes`"),
        (["label", "x|z"], {"label_separator": "|", "classes": ["x"]}, "line 2.*'z' is not in `classes`"),
        (["label", "1", "NaN"], {"label_type": "regression"}, "line 3.*is empty"),
        (["label", '"1,500"'], {"label_type": "regression"}, "'1,500', which is no number"),
    ],
)
def test_doubtful_labels_are_refused(table, rows, options, message):
    with pytest.raises(SourceError, match=message):
        table(*rows, **options)


def test_a_held_out_table_has_the_training_classes(table):
    table("label", "a|b", "c", name="train.csv", label_separator="|")
    assert table("label", "c", name="val.csv", label_separator="|").labels[:].tolist() == [[0, 0, 1]]
    assert not table("label", "", name="test.csv", label_separator="|").labelled


def test_labels_from_parquet(parquet):
    def labels(*arguments, **options):
        source = parquet(*arguments, **options)
        return source.labels[:].tolist(), source.classes

    feature = {"feature": {"names": ["z", "y", "x"], "_type": "ClassLabel"}, "_type": "List"}
    named = {"huggingface": json.dumps({"info": {"features": {"labels": feature}}})}
    assert labels({"labels": [[0, 1], [1, 0]]}, named) == ([[1, 1, 0]] * 2, (*"zyx",))
    assert labels({"labels": [["b", "a"], []]}) == ([[1, 1], [0, 0]], ("a", "b"))
    assert labels({"labels": [[0, 0, 1], [1, 1, 0]]}) == ([[0, 0, 1], [1, 1, 0]], ())
    assert labels({"a": [True, False], "b": [1, -1]}, label_column="*", label_values={"-1": 0})[0] == [
        [1, 1],
        [0, 0],
    ]
    assert labels({"age": [0.25, 7.0]}, label_column="age", label_type="regression") == ([0.25, 7], ())
    with pytest.raises(SourceError, match="record 1, column 'labels' is empty"):
        parquet({"labels": [["a"], None]})


@pytest.mark.parametrize(
    ("cells", "options"),
    [(["a|b", "c", "a", "b"], {"label_separator": "|"}), ([1.5, 2, 30, 4], {"label_type": "regression"})],
)
def test_mixup_mixes_them_as_it_mixes_the_images(table, tmp_path, cells, options):
    plain = table("label", *cells, **options).labels[:]

    def graph():
        image = fn.decoders.image(fn.readers.manifest(tmp_path / "list.csv", **options)[0])
        mixed = fn.mixup(fn.resize(image, size=(8, 10)), alpha=4)
        return mixed, mixed.labels

    images, labels = next(built(graph).batches())
    own, partners = PIXELS[:4].astype(float), [2, 3, 0, 1]
    share = ((images - own) * (own[partners] - own)).sum() / ((own[partners] - own) ** 2).sum()
    assert 0.05 < share < 0.95
    np.testing.assert_allclose(labels, plain + share * (plain[partners] - plain), rtol=0.01, atol=0.005)


def test_a_table_through_yaml_and_worker_processes(table, tmp_path):
    write_files(tmp_path, {f"m{k}.png": png(MASKS[k]) for k in range(2)})
    table("a,b,id,seg", "1,,007,m0.png", "-1,1,008,m1.png", label_column="")
    options = {"label_column": ["a", "b"], "label_values": {"": 0, -1: 1}, "fields": {"seg": "mask"}}

    def graph():
        image = fn.decoders.image(fn.readers.manifest(tmp_path / "list.csv", **options)[0])
        return {"labels": image.labels, "ids": fn.field(image, "id"), "masks": image.mask}

    built(graph).to_yaml(tmp_path / "copy.yaml")
    batch = next(rp.load(tmp_path / "copy.yaml", executor="processes").batches())
    assert (batch.labels.tolist(), batch.ids) == ([[1, 0], [1, 1]], ["007", "008"])
    np.testing.assert_array_equal(batch.masks, MASKS[:2])


def test_mixed_tables_need_the_same_classes(table):
    first, same, other = (
        table("label,id", f"{cell},{k}", name=f"{k}.csv", label_separator="|")
        for k, cell in enumerate(["a|b", "b|a", "a|c"])
    )
    mixed = MixedSource([first, same], None)
    assert (mixed.labels.tolist(), values(mixed, "id")) == ([[1, 1]] * 2, [0, 1])
    with pytest.raises(SourceError, match="the same `classes`"):
        MixedSource([first, other], None)
