"""A data set's splits never mix unless the user says so."""

import pickle

import pytest

import rocal_py as rp
from rocal_py import fn
from rocal_py.errors import GraphError, SourceError
from rocal_py.ops.readers import annotated, files, records
from tests.helpers import built, ids, write_files
from tests.sources import writers
from tests.sources.test_annotated_folders import XML
from tests.sources.test_labels import JPEG, parquet, tar


@pytest.mark.parametrize(
    ("train", "val"),
    [("train", "val"), ("Training", "Testing"), ("train2017", "val2017"), ("cars_train", "cars_test")],
)
@pytest.mark.parametrize("inside", ["cat/", ""])
def test_a_parent_of_splits(tmp_path, train, val, inside):
    write_files(tmp_path, {f"{train}/{inside}a.jpg": JPEG, f"{val}/{inside}b.jpg": JPEG})
    with pytest.raises(SourceError, match="several splits"):
        files.file(file_root=tmp_path)
    assert [files.file(file_root=tmp_path, subset=name).key(0) for name in (train, val)] == [
        f"{inside}a.jpg",
        f"{inside}b.jpg",
    ]
    assert len(files.file(file_root=tmp_path, subset="all")) == 2


@pytest.mark.parametrize("classes", [("bus", "train"), ("bullet_train", "test_tube"), ("trainer", "valley")])
def test_classes_that_only_sound_like_splits(tmp_path, classes):
    write_files(tmp_path, {f"{name}/a.jpg": JPEG for name in classes})
    assert files.file(file_root=tmp_path).classes == classes


def test_splits_inside_class_folders(tmp_path):
    write_files(tmp_path, {f"{name}/{split}/a.jpg": JPEG for name in "xy" for split in ("train", "test")})
    with pytest.raises(SourceError, match="several splits"):
        files.file(file_root=tmp_path)
    source = files.file(file_root=tmp_path, subset="test")
    assert [*map(source.key, range(len(source)))] == ["x/test/a.jpg", "y/test/a.jpg"]


def test_annotated_folders_of_splits(tmp_path):
    kinds = {"images": ("jpg", JPEG), "labels": ("txt", "0 .5 .5 1 1"), "masks": ("png", "")}
    write_files(
        tmp_path,
        {
            f"{kind}/{split}/a.{end}": data
            for kind, (end, data) in kinds.items()
            for split in ("train", "val")
        },
    )
    for reader, more in (
        (annotated.yolo, {}),
        (annotated.paired, {"mask_root": tmp_path / "masks"}),
    ):
        with pytest.raises(SourceError, match="several splits"):
            reader(file_root=tmp_path / "images", **more)
        source = reader(file_root=tmp_path / "images", subset="val", **more)
        assert (len(source), source.key(0)) == (1, "val/a.jpg")


@pytest.mark.parametrize("other", ["dev", "eval", "minival", "validation", "Test", "holdout"])
@pytest.mark.parametrize("path", ["", "*.tar"])
def test_shards_of_several_splits(tmp_path, other, path):
    for label, split in enumerate(["train", other]):
        writers.write_tar(tmp_path / f"set-{split}-000.tar", [(JPEG, label)])
    with pytest.raises(SourceError, match="several splits"):
        records.webdataset(path=tmp_path / path)
    assert records.webdataset(path=tmp_path / path, subset=other).labels.tolist() == [1]


@pytest.mark.parametrize(
    "read",
    [
        lambda root, **subset: fn.readers.manifest(root / "all.csv", **subset)[1],
        lambda root, **subset: fn.readers.parquet(root / "all.parquet", **subset)[1],
        lambda root, **subset: fn.decoders.image(fn.readers.webdataset(root / "all.tar", **subset)).labels,
    ],
    ids=["manifest", "parquet", "tar"],
)
def test_one_file_of_several_splits(tmp_path, read):
    write_files(
        tmp_path, {"a.jpg": JPEG, "all.csv": "path,label,split\na.jpg,x,train\na.jpg,y,train\na.jpg,y,val"}
    )
    parquet(tmp_path / "all.parquet", label=[*"xyy"], split=["train", "train", "val"])
    tar(tmp_path / "all.tar", dict.fromkeys(["train/x/a.jpg", "train/y/a.jpg", "val/y/b.jpg"], b""))
    with pytest.raises(SourceError, match="several splits"):
        built(lambda: read(tmp_path))
    batch = next(built(lambda: read(tmp_path, subset="val")).batches())
    assert (batch.info.ids.tolist(), batch[0].tolist()) == ([2], [1])


def test_voc_with_image_sets_needs_one_chosen(tmp_path):
    files = {f"JPEGImages/{stem}.jpg": JPEG for stem in "ab"} | {
        f"Annotations/{stem}.xml": XML for stem in "ab"
    }
    write_files(tmp_path, files | {"ImageSets/Main/train.txt": "a", "ImageSets/Main/val.txt": "b"})
    with pytest.raises(SourceError, match=r"name one as `image_set` \(val, train\)"):
        annotated.voc(file_root=tmp_path)
    assert [len(annotated.voc(file_root=tmp_path, image_set=name)) for name in ("val", "")] == [1, 2]


def split(photos, side, **options):
    return built(lambda: fn.readers.file(photos, split=side, **options)[1])


@pytest.mark.parametrize("sides", [("train", "val"), ("val", "train")])
def test_live_readers_of_one_folder_must_hold_out_the_same_share(photos, sides):
    first = split(photos, sides[0], val_fraction=0.3)
    with pytest.raises(GraphError, match=r"`val_fraction` is 0\.5, but 0\.3"):
        split(photos, sides[1], val_fraction=0.5).batches()
    second = pickle.loads(pickle.dumps(split(photos, sides[1], val_fraction=0.3)))
    assert sorted(ids(first.batches()) + ids(second.batches())) == list(range(21))


def test_a_reader_that_is_gone_does_not_count(photos):
    split(photos, "train", val_fraction=0.3)
    assert ids(split(photos, "val", val_fraction=0.5).batches())


def test_a_records_split_follows_its_key(tmp_path):
    def held_out(name, keys, **options):
        path = tar(tmp_path / name, {f"{k}.{end}": b"%d" % k for k in keys for end in ("cls", "jpg")})
        pipe = built(
            lambda: fn.decoders.image(fn.readers.webdataset(path, split="val", val_fraction=0.3, **options)),
            batch_size=99,
        )
        return set(pipe.source.labels[pipe.session.sampler.pool].tolist())

    before = held_out("a.tar", range(60))
    assert 8 < len(before) < 30
    assert held_out("b.tar", range(70)[::-1]) - set(range(60, 70)) == before
    assert held_out("c.tar", range(60), split_by="position") != before


def test_records_that_share_a_few_keys_are_split_by_position(tmp_path):
    images = [{"bytes": JPEG, "path": f"image.{'jpg' if k % 2 else 'png'}"} for k in range(100)]
    path = parquet(tmp_path / "a.parquet", label=[0] * 100, image=images)
    assert (
        5
        < len(built(lambda: fn.readers.parquet(path, split="val", val_fraction=0.2)[1]).session.sampler.pool)
        < 40
    )


def test_a_subset_holds_nothing_else_and_must_exist(tmp_path):
    names = "train2017", "val2017", "train_extra", "unlabeled"
    write_files(tmp_path, {f"{kind}/{name}/a.png": JPEG for kind in "im" for name in names})
    for subset, folder in ("val", "val2017"), ("train", "train2017"), ("unlabeled", "unlabeled"):
        source = annotated.paired(file_root=tmp_path / "i", mask_root=tmp_path / "m", subset=subset)
        assert (len(source), source.key(0)) == (1, f"{folder}/a.png")
    assert len(files.file(file_root=tmp_path / "i/val2017", subset="val")) == 1
    for root in "i", "i/train2017":
        with pytest.raises(SourceError, match="no split 'dev'"):
            files.file(file_root=tmp_path / root, subset="dev")


def test_a_subset_of_record_files_beside_others(tmp_path):
    paths = [
        parquet(tmp_path / f"{name}-0.parquet", label=[k])
        for k, name in enumerate(["train", "test", "extra"])
    ]
    for label, subset in enumerate(["train", "test", "extra"]):
        for path in tmp_path, paths:
            assert records.parquet(path=path, subset=subset).labels.tolist() == [label]


@pytest.mark.parametrize(
    ("heading", "cells", "subset"),
    [
        ("Usage", ("Training", "PublicTest"), "test"),
        ("partition", "01", "1"),
        ("is_valid", ("False", "True"), "val"),
    ],
)
def test_other_columns_of_splits(tmp_path, heading, cells, subset):
    rows = "".join(f"a.jpg,0,{cell}\n" for cell in cells)
    path = write_files(tmp_path, {"a.jpg": JPEG, "all.csv": f"path,label,{heading}\n{rows}"}) / "all.csv"
    for read in (
        lambda: records.manifest(path=path),
        lambda: files.file(file_root=tmp_path, file_list=path),
    ):
        with pytest.raises(SourceError, match="several splits"):
            read()
    assert records.manifest(path=path, subset=subset).selected.tolist() == [1]


def test_a_column_of_folds_is_none_of_splits(tmp_path):
    write_files(tmp_path, {"a.jpg": JPEG, "all.csv": "path,label,fold\na.jpg,0,0\na.jpg,0,1"})
    assert records.manifest(path=tmp_path / "all.csv").selected is None


def test_a_recipe_takes_a_subset(tmp_path):
    write_files(tmp_path, dict.fromkeys(["train/x/a.jpg", "train/y/a.jpg", "val/y/a.jpg"], JPEG))
    assert rp.load("imagenet_val", data=tmp_path, subset="val").source.labels.tolist() == [1]
