import os
import pickle
import shutil

import pytest
from torchvision.datasets import ImageFolder

from rocal_py.errors import SourceError
from rocal_py.sources.files import FileSource
from rocal_py.sources.memory import BytesSource


def make(root, *names):
    """Files that hold their own name; a name that ends in a slash is a folder."""
    for name in names:
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("/"):
            path.mkdir()
        else:
            path.write_bytes(name.encode())
    return root


def samples(source):
    return [(source.read(sample).decode(), source.labels[sample]) for sample in range(len(source))]


def test_class_folders_match_torchvision(tmp_path):
    make(tmp_path, "10/a.jpg", "2/a.jpg", "2/B.PNG", "2/notes.txt", "Zoo/é 1.webp", "a b/x.bmp", "README.md")
    make(tmp_path, "a/z.jpg", "a/in/1.jpg", "a/in/deep/0.jpg", "a/in-2/1.jpg", "a/in.x/1.TIFF")
    (tmp_path / "linked").symlink_to(tmp_path / "2")
    source, reference = FileSource(tmp_path), ImageFolder(tmp_path)
    assert [(source.name(i), source.labels[i]) for i in range(len(source))] == reference.samples
    assert list(source.classes) == reference.classes


def test_hidden_files_and_folders_are_left_out(tmp_path):
    make(tmp_path, ".ipynb_checkpoints/a.jpg", "__MACOSX/b/._x.jpg", "b/._x.jpg", "b/.old/y.jpg", "b/x.jpg")
    assert samples(FileSource(make(tmp_path, ".DS_Store", "._b.jpg"))) == [("b/x.jpg", 0)]


def test_flat_folder(tmp_path):
    source = FileSource(make(tmp_path, "b.avif", "a.GIF", "notes/read.txt"))
    assert samples(source) == [("a.GIF", -1), ("b.avif", -1)]


def test_every_real_format_is_listed(shared_data):
    folder = shared_data / "formats"
    assert len(FileSource(folder)) == sum(path.suffix != ".md" for path in folder.iterdir())


@pytest.mark.parametrize("missing", [[], ["1/"]], ids=["absent", "empty"])
def test_classes_keep_the_training_labels(tmp_path, missing):
    train = FileSource(make(tmp_path / "train", "0/a.jpg", "1/a.jpg", "2/a.jpg", "10/a.jpg"))
    val = make(tmp_path / "val", "0/a.jpg", "2/a.jpg", "10/a.jpg", *missing)
    expected = [("0/a.jpg", 0), ("10/a.jpg", 2), ("2/a.jpg", 3)]
    assert samples(FileSource(val, classes=train.classes)) == expected
    assert samples(FileSource(val, classes=[0, 1, 10, 2])) == expected


@pytest.mark.parametrize(
    ("names", "options", "message"),
    [
        (["a/", "b/x.jpg"], {}, "'a' holds no images"),
        (["a/x.jpg", "stray.png"], {}, "'stray.png', lie beside the class folders"),
        (["a/", "notes.txt"], {}, "holds no images"),
        (["cat/x.jpg", "dgo/x.jpg"], {"classes": ["cat", "dog"]}, "'dgo' is not in `classes`.*'dog'"),
        (["x.jpg"], {"classes": ["cat"]}, "not in class folders"),
        (["a/x.jpg"], {"classes": ["a", "a"]}, "more than once"),
        (["a/x.jpg"], {"classes": "ab"}, "list of names"),
        (["a/x.jpg", "b/x.png"], {"file_filters": ["*.png"]}, "'a' holds no images"),
    ],
)
def test_doubtful_labels_are_refused(tmp_path, names, options, message):
    with pytest.raises(SourceError, match=message):
        FileSource(make(tmp_path, *names), **options)


def test_bad_roots(tmp_path):
    make(tmp_path, "x.jpg")
    for root, message in [
        (tmp_path / "no", "not exist"),
        (tmp_path / "x.jpg", "not a folder"),
        ("", "empty"),
    ]:
        with pytest.raises(SourceError, match=message):
            FileSource(root)


@pytest.mark.parametrize(
    ("link", "target", "message"),
    [("a/up", "..", "leads back"), ("a/self", ".", "leads back"), ("b", "unmounted", "broken link")],
)
def test_bad_links(tmp_path, link, target, message):
    (make(tmp_path, "a/x.jpg", "c/x.jpg") / link).symlink_to(target)
    with pytest.raises(SourceError, match=message):
        FileSource(tmp_path)


def test_unreadable_sample_keeps_its_place_and_names_itself(tmp_path):
    (make(tmp_path, "b.jpg") / "a.jpg").symlink_to("gone")
    source = FileSource(tmp_path)
    with pytest.raises(SourceError, match=r"a\.jpg") as caught:
        source.read(0)
    assert isinstance(caught.value.__cause__, FileNotFoundError)
    assert source.stamp(0) is None


def test_undecodable_formats_are_reported(tmp_path, caplog):
    assert len(FileSource(make(tmp_path, "a.jpg", "b.HEIC"))) == 1
    assert "b.HEIC" in caplog.text
    with pytest.raises(SourceError, match=r"2 image\(s\) in a format that it cannot decode"):
        FileSource(make(tmp_path, "c.heic"))
    assert len(FileSource(tmp_path, file_filters="*.jpg")) == 1


def test_filters_ignore_case_and_may_add_extensions(tmp_path):
    source = FileSource(make(tmp_path, "a.JPG", "b.png", "c.img"), file_filters=["*.jpg", "*.img"])
    assert samples(source) == [("a.JPG", -1), ("c.img", -1)]


def test_stamp_sees_a_rewrite_that_keeps_size_and_time(tmp_path):
    source = FileSource(make(tmp_path, "a.jpg"))
    stamp, status = source.stamp(0), os.stat(source.name(0))
    assert source.stamp(0) == stamp
    while os.stat(source.name(0)).st_ctime_ns == status.st_ctime_ns:
        (tmp_path / "a.jpg").write_bytes(b"other")
        os.utime(source.name(0), ns=(status.st_atime_ns, status.st_mtime_ns))
    assert source.stamp(0) != stamp


def test_digest_follows_names_and_labels_but_not_the_root(tmp_path):
    root = make(tmp_path / "one", "a/x.jpg", "b/y.jpg")
    copy = shutil.copytree(root, tmp_path / "two")
    digest = FileSource(root).digest()
    assert FileSource(copy).digest() == digest
    assert FileSource(copy, classes=["b", "a"]).digest() != digest
    (copy / "b/y.jpg").rename(copy / "b/z.jpg")
    assert FileSource(copy).digest() != digest


def test_survives_pickling_and_a_change_of_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(make(tmp_path, "data/a/x.jpg", "data/b/y.jpg"))
    source = FileSource("data")
    monkeypatch.chdir("data")
    assert samples(pickle.loads(pickle.dumps(source))) == [("data/a/x.jpg", 0), ("data/b/y.jpg", 1)]


def test_bytes_source():
    source = BytesSource([b"one", b"two"], ["first", "second"])
    assert samples(source) == [("one", -1), ("two", -1)]
    assert (source.name(1), source.stamp(1)) == ("second", None)
    assert source.digest() != BytesSource([b"on", b"etwo"]).digest()
