"""The cache's copies of compressed records have a limit, and do not outlive their use."""

import os

import pytest

from rocal_py.errors import SourceError
from rocal_py.ops.readers import records
from rocal_py.sources.records import unpacked
from tests.sources import writers


def opened(path, image=b"image"):
    return records.webdataset(path=writers.write_tar(path, [(image, 0)], "w:gz"))


def test_other_users_cannot_read_the_copies(tmp_path, record_cache):
    opened(tmp_path / "a.tar.gz")
    assert any(record_cache.glob("*.images"))
    assert record_cache.stat().st_mode & 0o777 == 0o700


def test_a_file_that_unpacks_to_too_much_is_refused_and_leaves_nothing(tmp_path, record_cache, monkeypatch):
    monkeypatch.setattr(unpacked, "_ALWAYS_ALLOWED", 0)
    with pytest.raises(SourceError, match="over 200 times its size"):
        opened(tmp_path / "a.tar.gz", bytes(2**22))
    assert not any(path.stat().st_size for path in record_cache.iterdir())


def test_the_disk_is_never_filled(tmp_path, monkeypatch):
    monkeypatch.setattr(unpacked, "_KEPT_FREE", 2**60)
    with pytest.raises(SourceError, match="set ROCAL_PY_CACHE to a folder with room"):
        opened(tmp_path / "a.tar.gz")


@pytest.mark.parametrize(
    ("happening", "stays"),
    [
        (lambda file, copy: None, True),
        (lambda file, copy: file.unlink(), False),
        (lambda file, copy: file.write_bytes(b""), False),
        (lambda file, copy: os.utime(copy, (0, 0)), False),
    ],
    ids=["nothing", "gone", "changed", "unused"],
)
def test_stale_copies_are_removed(tmp_path, record_cache, happening, stays):
    opened(tmp_path / "a.tar.gz")
    (copy,) = record_cache.glob("*.images")
    happening(tmp_path / "a.tar.gz", copy)
    assert opened(tmp_path / "b.tar.gz").read(0) == b"image"
    assert copy.exists() == stays
