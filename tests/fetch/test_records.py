"""Reading a batch's files, and the image records that the CPU and the GPU share."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rocal_py.codecs import open_image
from rocal_py.codecs.record import SIZE_FIELDS, size_of
from rocal_py.fetch import image_batch
from rocal_py.fetch.bulk_read import BulkReader
from rocal_py.fetch.fetcher import Fetcher
from rocal_py.sources.checksum import checksum
from rocal_py.sources.files import FileSource
from rocal_py.sources.local_files import LocalFiles
from tests.codecs.fuzz import mutated
from tests.codecs.gpu_batches import described
from tests.codecs.indexing import empty_bytes, index_of, indexed
from tests.codecs.pictures import SAMPLINGS, jpeg, picture, saved
from tests.codecs.test_damage import BASELINE, FILES

CONTENTS = [jpeg(picture(60 + seed, 50, seed)) for seed in range(8)]
SAMPLES = np.arange(len(CONTENTS))


@pytest.fixture
def source(tmp_path):
    (tmp_path / "data").mkdir()
    for number, data in enumerate(CONTENTS):
        (tmp_path / "data" / f"{number}.jpg").write_bytes(data)
    return FileSource(tmp_path / "data")


def reader_of(root, *names):
    return BulkReader(LocalFiles.at(names)._replace(root=root))


def assert_ready_for_the_gpu(fetcher, samples, contents):
    images = fetcher.fetch_for_gpu(samples, "rgb", empty_bytes, None)
    assert images.records["on_gpu"].all()
    assert images.records[SIZE_FIELDS].tolist() == [size_of(open_image(data)) for data in contents]
    for position, data in enumerate(contents):
        assert_array_equal(index_of(images, position), index_of(indexed(data)))
        assert images.files.content(position) == data


def test_reading_files_of_any_size_in_any_order(tmp_path):
    contents = [np.random.default_rng(size).bytes(size) for size in (0, 1, 7, 64, 5000, 10**6)]
    names = [f"é {len(content)}" for content in contents]
    for name, content in zip(names, contents, strict=True):
        (tmp_path / name).write_bytes(content)
    reader = reader_of(tmp_path, *names)
    for samples in ([1, 0], [2, 3, 5, 4, 5], [], [4]):
        files = reader.read(np.array(samples, np.int64), empty_bytes)
        wanted = [contents[sample] for sample in samples]
        assert [files.content(at) for at in range(len(samples))] == wanted
        assert files.records["checksum"].tolist() == [
            checksum(np.frombuffer(data, np.uint8)) for data in wanted
        ]
    still_open = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    assert not any(name.startswith(str(tmp_path)) for name in still_open)


def test_each_unreadable_file_has_its_own_error(tmp_path):
    (tmp_path / "good").write_bytes(BASELINE)
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "pipe")
    names = "gone", "folder", "pipe", "good"
    files = reader_of(tmp_path, *names).read(np.arange(4), empty_bytes)
    assert files.records["errno"].tolist() == [errno.ENOENT, errno.EISDIR, errno.ESPIPE, 0]
    assert files.content(3) == BASELINE
    assert (
        reader_of(tmp_path / "gone", *names).read(np.array([3]), empty_bytes).records["errno"] == errno.ENOENT
    )


def test_a_baseline_file_needs_no_python_and_is_scanned_once(source, monkeypatch):
    monkeypatch.setattr(image_batch, "open_image", None)
    fetcher = Fetcher(source, "index")
    assert_ready_for_the_gpu(fetcher, SAMPLES, CONTENTS)
    monkeypatch.setattr(image_batch, "decode_windows", None)
    assert fetcher.fetch_for_gpu(SAMPLES[::-1], "rgb", empty_bytes, None).records["on_gpu"].all()


def test_the_gpu_finds_what_another_rank_has_indexed_for_the_cpu(source, monkeypatch):
    cpu_rank, gpu_rank = Fetcher(source, "index"), Fetcher(FileSource(Path(source.name(0)).parent), "index")
    images = cpu_rank.fetch(SAMPLES, "rgb")
    for position in SAMPLES:
        images.decode(position, (0, 0, 9, 9), 1, "rgb")
    images.save_indexes()
    monkeypatch.setattr(image_batch, "decode_windows", None)
    assert gpu_rank.fetch_for_gpu(SAMPLES, "rgb", empty_bytes, None).records["on_gpu"].all()


def test_a_changed_file_is_noticed_though_its_size_is_the_same(source):
    fetcher = Fetcher(source, "index")
    for data in CONTENTS:
        Path(source.name(0)).write_bytes(padded := data.ljust(5000, b"\0"))
        assert_ready_for_the_gpu(fetcher, SAMPLES[:1], [padded])


def test_the_checksum_sees_every_bit_and_the_order_of_words():
    words = np.random.default_rng(0).integers(2**63, size=20)
    plain = np.append(words.view(np.uint8), np.zeros(3, np.uint8))
    flipped = plain ^ np.packbits(np.eye(8 * len(plain), dtype=bool), axis=1)
    contents = [*map(bytes, flipped), *(np.roll(words, shift).tobytes() + bytes(3) for shift in range(20))]
    assert len({checksum(np.frombuffer(content, np.uint8)) for content in contents}) == len(contents)


@pytest.mark.parametrize("settings", [("none",), ("index", 0), ("index", 4000), ("index", None)])
def test_the_gpu_gets_indexes_whatever_the_cache_keeps(source, settings):
    fetcher = Fetcher(source, *settings)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: assert_ready_for_the_gpu(fetcher, SAMPLES, CONTENTS), range(12)))


def test_what_is_left_to_the_cpu_still_has_its_size():
    pixels = picture(200, 160)
    contents = [FILES[name] for name in ("progressive.jpg", "cmyk.jpg", "rgb.png")]
    contents += [BASELINE[:-900], saved(pixels, "JPEG", qtables=[[300] * 64] * 2)]
    _, records = described(contents)
    assert records[["width", "height", "on_gpu"]].tolist() == [(200, 160, False)] * len(contents)


def test_real_files_have_the_cpus_records(shared_data):
    paths = sorted(shared_data.glob("formats/jpeg_*"))
    _, records = described([path.read_bytes() for path in paths])
    assert [paths[at].name for at in np.flatnonzero(records["width"] == 0)] == ["jpeg_12bit.jpg"]
    for path, record in zip(paths, records, strict=True):
        if record["width"]:
            image = open_image(path.read_bytes())
            fields = ["width", "height", "orientation", "max_downscale"]
            assert record[fields].item() == tuple(getattr(image, field) for field in fields)
        words = ("12bit", "arithmetic", "410", "cmyk", "ycck", "progressive")
        assert record["on_gpu"] != any(word in path.name for word in words), path.name


def test_no_file_that_the_cpu_refuses_is_taken():
    random = np.random.default_rng(0)
    sound = [jpeg(picture(40, 30), kind, restart_marker_blocks=n) for kind in SAMPLINGS for n in (0, 2)]
    contents = [mutated(data, random) for data in sound * 200]
    taken = np.flatnonzero(described(contents)[1]["on_gpu"])
    assert 100 < len(taken) < len(contents) / 2
    for position in taken:
        open_image(contents[position]).decode(None, "rgb")
