import errno
import os
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from rocal_py.fetch.caches import blob_file
from rocal_py.fetch.caches.blob_file import BlobFile


def entries(count, seed=0):
    rng = random.Random(seed)
    return {
        (rng.getrandbits(64) - 2**63, rng.getrandbits(64) - 2**63): rng.randbytes(rng.randrange(80))
        for _ in range(count)
    }


def as_array(blobs):
    rows = [(*key, np.frombuffer(blob, np.uint8).ctypes.data, len(blob)) for key, blob in blobs.items()]
    return np.array(rows, blob_file.BLOB)


def put_all(file, blobs):
    for some in np.array_split(as_array(blobs), -(-len(blobs) // 20)):
        with file.locked():
            file.put(some, lambda _: True)


def found(file, keys):
    view = file.remap()
    places = {key: blob_file.find_blob(view, *key) for key in keys}
    return {key: view[start : start + size].tobytes() for key, (start, size) in places.items() if size >= 0}


def test_an_early_reader_sees_everything_as_the_table_grows(tmp_path):
    reader, blobs = BlobFile(tmp_path / "f"), entries(5000)
    put_all(BlobFile(tmp_path / "f"), blobs)
    assert found(reader, blobs) == blobs
    assert not found(reader, entries(500, seed=1))
    assert not found(reader, [(tag, rest ^ 1) for tag, rest in blobs])
    assert (tmp_path / "f").stat().st_size - sum(map(len, blobs.values())) < 150 * len(blobs)


def test_writers_lose_nothing_of_each_other(tmp_path):
    parts = [entries(400, seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda blobs: put_all(BlobFile(tmp_path / "f"), blobs), parts))
    assert [found(BlobFile(tmp_path / "f"), blobs) for blobs in parts] == parts


def test_every_byte_of_growth_is_claimed(tmp_path):
    file, blobs, claims = BlobFile(tmp_path / "f"), entries(500), []
    with file.locked():
        for _ in range(2):
            file.put(np.tile(as_array(blobs), 2), lambda size: claims.append(size) is None)
        assert not file.put(as_array({(1, 2): b"refused"}), lambda _: False)
    assert file.size - sum(map(len, blobs.values())) < 150 * len(blobs)
    assert (tmp_path / "f").stat().st_size == blob_file.EMPTY_SIZE + sum(claims)


@pytest.mark.parametrize("seed", range(40))
def test_damage_reads_as_absent_and_heals(tmp_path, seed):
    path, blobs, rng = tmp_path / "f", entries(200), random.Random(seed)
    put_all(BlobFile(path), blobs)
    data = bytearray(path.read_bytes())
    start = rng.randrange(32 if seed % 5 == 0 else len(data))
    size = rng.choice([1, 8, 4096, len(data)])
    data[start : start + size] = rng.choice([b"", bytes(size), rng.randbytes(size)])
    path.write_bytes(data)
    file = BlobFile(path)
    assert found(file, blobs).items() <= blobs.items()
    put_all(file, blobs)
    assert found(file, blobs) == blobs


def test_a_suspended_writer_blocks_no_reader_and_no_writer_for_long(tmp_path, monkeypatch):
    monkeypatch.setattr(blob_file, "_LOCK_SECONDS", 0.01)
    suspended, blobs = BlobFile(tmp_path / "f"), entries(3)
    put_all(suspended, blobs)
    with suspended.locked():
        other = BlobFile(tmp_path / "f")
        assert found(other, blobs) == blobs
        with pytest.raises(TimeoutError):
            put_all(other, blobs)


def test_a_read_only_file_is_read(tmp_path, monkeypatch):
    blobs, real_open = entries(3), os.open
    put_all(BlobFile(tmp_path / "f"), blobs)

    def read_only_open(path, flags, *mode):
        if flags & os.O_RDWR:
            raise OSError(errno.EROFS, "Read-only file system")
        return real_open(path, flags, *mode)

    monkeypatch.setattr(os, "open", read_only_open)
    file = BlobFile(tmp_path / "f")
    assert not file.writable
    assert found(file, blobs) == blobs
