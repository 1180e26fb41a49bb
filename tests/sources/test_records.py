"""What every record format must do."""

import functools
import gzip
import multiprocessing
import pickle
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest

from rocal_py.errors import SourceError
from rocal_py.ops.readers import records as readers
from rocal_py.sources.records import index
from tests.sources import writers

RANDOM = np.random.default_rng(0)
SAMPLES = [(RANDOM.bytes(size), label) for label, size in enumerate(RANDOM.integers(20, 9000, 30))]
SAMPLES.append((SAMPLES[3][0], -1))


def write_gzipped_tfrecord(path, samples):
    path.write_bytes(gzip.compress(writers.write_tfrecord(path, samples).read_bytes()))
    return path


FORMATS = {
    "a.tfrecord": (writers.write_tfrecord, readers.tfrecord),
    "a.tfrecord.gz": (write_gzipped_tfrecord, readers.tfrecord),
    "a.rec": (writers.write_recordio, readers.mxnet),
    "a.tar": (writers.write_tar, readers.webdataset),
    "a.tgz": (functools.partial(writers.write_tar, mode="w:gz"), readers.webdataset),
    "caffe": (writers.write_caffe, readers.caffe),
    "caffe2": (writers.write_caffe2, readers.caffe2),
    "plain.parquet": (functools.partial(writers.write_parquet, compression="none"), readers.parquet),
    "snappy.parquet": (functools.partial(writers.write_parquet, row_group_size=7), readers.parquet),
    "zstd.parquet": (functools.partial(writers.write_parquet, compression="zstd"), readers.parquet),
}
COMPRESSED = ("a.tfrecord.gz", "a.tgz", "snappy.parquet", "zstd.parquet")
every_format = pytest.mark.parametrize("name", FORMATS)


def written(folder, name, samples=SAMPLES):
    write, read = FORMATS[name]
    path = write(folder / name, samples)
    return path, functools.partial(read, path=path.parent)


def contents(source):
    return [(source.read(sample), source.labels[sample]) for sample in range(len(source))]


@every_format
def test_reads_in_any_order_from_threads_and_pickles(tmp_path, name):
    source = written(tmp_path, name)[1]()
    assert contents(source) == contents(pickle.loads(pickle.dumps(source))) == SAMPLES
    order = RANDOM.integers(len(SAMPLES), size=200).tolist()
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(source.read, order)) == [SAMPLES[sample][0] for sample in order]
    assert len({source.stamp(sample) for sample in range(len(source))}) == len(SAMPLES) - 1


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_reads_beside_its_parent(tmp_path):
    sources = [written(tmp_path, name)[1]() for name in ("caffe", "a.tgz", "plain.parquet")]
    expected = list(map(contents, sources))
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(list(map(contents, sources)) != expected)
    )
    child.start()
    assert list(map(contents, sources)) == expected
    child.join(30)
    assert child.exitcode == 0


@every_format
def test_only_compressed_files_are_copied(tmp_path, name, record_cache):
    reader = written(tmp_path, name)[1]
    reader()
    copies = list(record_cache.glob("*.images"))
    assert bool(copies) == (name in COMPRESSED)
    for copy in copies:
        copy.unlink()
    assert contents(reader()) == SAMPLES


@every_format
@pytest.mark.parametrize("kept", [0.001, 0.3, 0.55, 0.8])
def test_a_torn_file_is_named(tmp_path, name, kept):
    path, reader = written(tmp_path, name)
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * kept)])
    with pytest.raises(SourceError, match=r"torn|not an LMDB") as caught:
        reader()
    assert str(path) in str(caught.value)


@every_format
def test_another_kind_of_file_is_named(tmp_path, name):
    path, reader = written(tmp_path, name)
    path.write_bytes(b"<html>Access denied</html>" * 1000)
    with pytest.raises(SourceError, match=path.name):
        reader()


@pytest.mark.parametrize("name", ["a.tfrecord", "a.rec"])
def test_a_torn_record_is_numbered(tmp_path, name):
    path, reader = written(tmp_path, name)
    data = path.read_bytes()
    path.write_bytes(data[: data.index(SAMPLES[12][0]) + 10])
    with pytest.raises(SourceError, match="record 12: it is torn"):
        reader()


def test_the_index_is_kept_until_the_file_changes(tmp_path, monkeypatch, record_cache):
    _, reader = written(tmp_path, "a.tar")
    old = reader()
    with monkeypatch.context() as patched:
        patched.delattr(index, "_scan")
        assert contents(reader()) == SAMPLES
    [stored] = record_cache.glob("*.npz")
    stored.write_bytes(stored.read_bytes()[:500])
    assert contents(reader()) == SAMPLES

    written(tmp_path, "a.tar", SAMPLES[::-1])
    assert contents(reader()) == SAMPLES[::-1]
    assert reader().stamp(0) != old.stamp(0)
    with pytest.raises(SourceError, match=r"a\.tar, record 0 \(0\.jpg\).*has changed"):
        old.read(0)


def test_of_several_openers_one_scans(tmp_path, monkeypatch):
    _, reader = written(tmp_path, "a.tgz")
    monkeypatch.setattr(index, "_scan", scan := Mock(wraps=index._scan))
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: contents(reader()), range(4))) == [SAMPLES] * 4
    assert scan.call_count == 1


def test_a_failed_read_is_chained_from_the_os_error(tmp_path):
    path, reader = written(tmp_path, "a.rec")
    source = reader()
    path.unlink()
    with pytest.raises(SourceError, match=r"a\.rec, record 2") as caught:
        source.read(2)
    assert isinstance(caught.value.__cause__, FileNotFoundError)


def test_digest_follows_content_but_not_the_folder(tmp_path):
    path, reader = written(tmp_path, "a.rec")
    digest = reader().digest()
    assert readers.mxnet(path=shutil.copy(path, tmp_path / "moved.bin")).digest() == digest
    assert written(tmp_path, "a.rec", [(SAMPLES[0][0], 9), *SAMPLES[1:]])[1]().digest() != digest


def test_ways_to_name_shards(tmp_path):
    paths = [writers.write_tar(tmp_path / f"train-{n + 8:03}.tar", SAMPLES[n * 11 :][:11]) for n in range(3)]
    (tmp_path / "._train-008.tar").write_bytes(b"from a Mac")
    for path in tmp_path, paths, f"{tmp_path}/train-*", f"{tmp_path}/train-{{008..010}}.tar":
        source = readers.webdataset(path=path)
        assert contents(source) == SAMPLES
        assert source.name(12) == f"{paths[1]}, record 1 (1.jpg)"
    with pytest.raises(SourceError, match=r"train-011\.tar"):
        readers.webdataset(path=f"{tmp_path}/train-{{008..011}}.tar")
    writers.write_tar(tmp_path / "validation-000.tar", SAMPLES)
    with pytest.raises(SourceError, match="several splits"):
        readers.webdataset(path=tmp_path)


def test_holds_no_object_for_each_sample(tmp_path):
    _, reader = written(tmp_path, "a.rec", [(b"%d" % number, 1) for number in range(20_000)])
    reader()
    tracemalloc.start()
    source = reader()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held / len(source) < 72


def test_a_missing_library_gives_the_install_command():
    program = "import sys; sys.modules['lmdb'] = None; import rocal_py.sources.records.caffe"
    errors = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True).stderr
    assert "pip install 'rocal-py[records]'" in errors
