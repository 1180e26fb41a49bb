"""Reading a batch's files, and remembering their headers."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from rocal_py.codecs import open_image
from rocal_py.errors import DecodeError
from tests.codecs.fuzz import mutated
from tests.codecs.gpu_batches import Catalog, FileReader, Files, described
from tests.codecs.pictures import SAMPLINGS, jpeg, picture, saved
from tests.codecs.test_damage import BASELINE, FILES

CONTENTS = [jpeg(picture(60 + seed, 50, seed)) for seed in range(8)]
SAMPLES = np.arange(len(CONTENTS))


def index_of(header, files):
    return files.data[header["index_start"] :][: 8 * header["index_words"]]


def assert_describes(catalog, samples, contents):
    files = Files.of(contents)
    headers, errors = catalog.describe(samples, files)
    assert not errors
    for position, (header, data) in enumerate(zip(headers, contents, strict=True)):
        image = open_image(data)
        assert (header["width"], header["height"]) == (image.width, image.height)
        assert_array_equal(index_of(header, files), image.build_index())
        assert files.content(position) == data


def test_reading_files_of_any_size_in_any_order(tmp_path):
    contents = [np.random.default_rng(size).bytes(size) for size in (0, 1, 7, 64, 5000, 10**6)]
    paths = [tmp_path / f"é {len(content)}" for content in contents]
    for path, content in zip(paths, contents, strict=True):
        path.write_bytes(content)
    reader = FileReader.of(paths)
    for samples in ([1, 0], [2, 3, 5, 4, 5], [], [4]):
        files = reader.read(np.array(samples, np.int64))
        assert [files.content(at) for at in range(len(files))] == [contents[sample] for sample in samples]
        assert_array_equal(files.places, Files.of([contents[sample] for sample in samples]).places)
    still_open = [os.path.realpath(link) for link in Path("/proc/self/fd").iterdir()]
    assert not any(name.startswith(str(tmp_path)) for name in still_open)


def test_each_unreadable_file_has_its_own_error(tmp_path):
    (tmp_path / "good").write_bytes(BASELINE)
    (tmp_path / "text").write_text("no picture")
    (tmp_path / "folder").mkdir()
    os.mkfifo(tmp_path / "pipe")
    names, starts = np.frombuffer(b"gone\0folder\0pipe\0text\0good\0", np.uint8), np.array([0, 5, 12, 17, 22])
    files = FileReader(tmp_path, names, starts).read(np.arange(5))
    headers, errors = Catalog(5, lambda _: True).describe(np.arange(5), files)
    assert [errors[at].errno for at in range(3)] == [errno.ENOENT, errno.EISDIR, errno.ESPIPE]
    assert isinstance(errors[3], DecodeError)
    assert headers["width"].tolist() == [0, 0, 0, 0, 200]
    with pytest.raises(FileNotFoundError):
        FileReader(tmp_path / "gone", names, starts).read(np.array([4])).content(0)


def test_later_visits_are_recalled():
    catalog = Catalog(8, lambda _: True)
    assert_describes(catalog, SAMPLES, CONTENTS)
    assert_describes(catalog, SAMPLES[::-1], CONTENTS[::-1])
    assert (catalog.misses, catalog.hits) == (8, 8)


def test_a_changed_file_is_noticed_though_its_size_is_the_same():
    catalog = Catalog(1, lambda _: True)
    for data in CONTENTS:
        assert_describes(catalog, SAMPLES[:1], [data.ljust(5000, b"\0")])
    assert catalog.hits == 0


def test_the_checksum_sees_every_bit_and_the_order_of_words():
    words = np.random.default_rng(0).integers(2**63, size=20)
    plain = np.append(words.view(np.uint8), np.zeros(3, np.uint8))
    flipped = plain ^ np.packbits(np.eye(8 * len(plain), dtype=bool), axis=1)
    contents = [*map(bytes, flipped), *(np.roll(words, shift).tobytes() + bytes(3) for shift in range(20))]
    assert len(set(Files.of(contents).places["checksum"])) == len(contents)


def test_what_the_budget_refuses_is_still_described():
    answers = iter([True, False, False])
    catalog = Catalog(8, lambda size: next(answers))
    for half in (slice(4), slice(4, 8)) * 2:
        assert_describes(catalog, SAMPLES[half], CONTENTS[half])
    assert (catalog.hits, catalog.misses) == (4, 12)


def test_threads_that_see_different_contents_for_a_sample():
    catalog = Catalog(8, lambda _: True)
    turns = [CONTENTS[turn % 2 :] + CONTENTS[: turn % 2] for turn in range(60)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda contents: assert_describes(catalog, SAMPLES, contents), turns))


def test_a_stored_index_of_another_file_is_not_trusted():
    stored = open_image(CONTENTS[0]).build_index()
    assert_describes(Catalog(8, lambda _: True, lambda *_: stored), SAMPLES, CONTENTS)


def test_what_is_left_to_the_cpu_still_has_its_size():
    pixels = picture(200, 160)
    contents = [FILES[name] for name in ("progressive.jpg", "cmyk.jpg", "rgb.png")]
    contents += [BASELINE[:-900], saved(pixels, "JPEG", qtables=[[300] * 64] * 2)]
    headers, errors = described(contents)[1:]
    assert not errors
    assert headers[["width", "height", "on_gpu"]].tolist() == [(200, 160, False)] * len(contents)


def test_real_files_have_the_cpus_headers(shared_data):
    paths = sorted(shared_data.glob("formats/jpeg_*"))
    headers, errors = described([path.read_bytes() for path in paths])[1:]
    assert [paths[at].name for at in errors] == ["jpeg_12bit.jpg"]
    for path, header in zip(paths, headers, strict=True):
        if header["width"]:
            image = open_image(path.read_bytes())
            fields = ["width", "height", "orientation", "max_reduction"]
            assert header[fields].item() == tuple(getattr(image, field) for field in fields)
        words = ("12bit", "arithmetic", "410", "cmyk", "ycck", "progressive")
        assert header["on_gpu"] != any(word in path.name for word in words), path.name


def test_no_file_that_the_cpu_refuses_is_taken():
    random = np.random.default_rng(0)
    sound = [jpeg(picture(40, 30), kind, restart_marker_blocks=n) for kind in SAMPLINGS for n in (0, 2)]
    contents = [mutated(data, random) for data in sound * 200]
    taken = np.flatnonzero(described(contents)[1]["on_gpu"])
    assert 100 < len(taken) < len(contents) / 2
    for position in taken:
        open_image(contents[position]).decode(None, "rgb")
