import ctypes
import gc
import multiprocessing
import os
import shutil
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rocal_py.codecs.image import CHANNELS
from rocal_py.errors import DecodeError, GraphError
from rocal_py.fetch.caches import budget
from rocal_py.fetch.caches.indexes import FILE_NAME
from rocal_py.fetch.fetcher import Fetcher
from rocal_py.fetch.prebuild import build_index
from rocal_py.sources.files import FileSource
from rocal_py.sources.memory import BytesSource
from rocal_py.system import machine
from tests.codecs.pictures import window_of

COUNT, WIDTH, HEIGHT = 48, 160, 120
PIXELS = COUNT * WIDTH * HEIGHT * 3
WINDOW = (37, 21, 101, 77)
MODES = ["none", "index", "decoded", "auto"]
fork = multiprocessing.get_context("fork")


def paint(path, seed, **options):
    noise = np.random.default_rng(seed).integers(0, 256, (HEIGHT // 2, WIDTH // 2, 3), np.uint8)
    Image.fromarray(noise).resize((WIDTH, HEIGHT)).save(path, **options)


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """Where shared indexes go. Caches that earlier tests left behind do not count against the budget."""
    monkeypatch.setattr(budget, "_accounts", [])
    monkeypatch.setattr(tempfile, "tempdir", tempfile.mkdtemp(dir=tmp_path))
    return Path(tempfile.tempdir, f"rocal_py-{os.getuid()}")


@pytest.fixture
def data(tmp_path):
    (tmp_path / "data").mkdir()
    for number in range(COUNT):
        paint(tmp_path / "data" / f"{number:02}.jpg", number)
    return tmp_path / "data"


@pytest.fixture
def source(data):
    return FileSource(data)


def crop(fetcher, sample, downscale=1, color="rgb"):
    x0, y0, x1, y1 = window = tuple(edge // downscale for edge in WINDOW)
    images = fetcher.fetch(np.array([sample]), color)
    width, height = (-(-int(images.records[side][0]) // downscale) for side in ("width", "height"))
    first = np.zeros(1, np.int64)
    if fetcher.caches.decoded and (address := images.whole_images(first, downscale, color)[0]):
        pixels = ctypes.string_at(int(address), width * height * CHANNELS[color])
        return np.frombuffer(pixels, np.uint8).reshape(height, width, -1)[y0:y1, x0:x1]
    images.count_decodes(first)
    patch = images.decode(0, window, downscale, color)
    images.save_indexes()
    return window_of(patch, window)


def pillow_crop(source, sample, mode="RGB"):
    with Image.open(source.name(sample)) as image:
        return np.atleast_3d(image.convert(mode).crop(WINDOW))


def epoch(fetcher, source, samples=None):
    """Checks the samples against Pillow, and returns how many of them hit."""
    before = fetcher.caches.stats()["hits"]
    for sample in range(len(source)) if samples is None else samples:
        assert np.array_equal(crop(fetcher, sample), pillow_crop(source, sample))
    return fetcher.caches.stats()["hits"] - before


def shuffled(seed):
    return np.random.default_rng(seed).permutation(COUNT).tolist()


@pytest.mark.parametrize("cache", MODES)
@pytest.mark.parametrize(("color", "mode"), [("rgb", "RGB"), ("gray", "L")])
def test_every_mode_gives_pillows_pixels_cold_and_warm(data, cache, color, mode):
    paint(data / "a.png", 100)
    paint(data / "b.jpg", 101, progressive=True)
    source = FileSource(data)
    fetcher = Fetcher(source, cache=cache)
    for sample in [*range(len(source))] * 2:
        assert np.array_equal(crop(fetcher, sample, color=color), pillow_crop(source, sample, mode))
    png_waits = (cache, color) == ("auto", "rgb")
    assert fetcher.caches.stats()["hits"] == {"none": 0, "index": COUNT}.get(cache, COUNT + 2) - png_waits
    assert len(list(data.iterdir())) == COUNT + 2


@pytest.mark.parametrize("cache", ["index", "decoded"])
def test_each_downscale_is_the_uncached_one(source, cache):
    plain, fetcher = Fetcher(source, cache="none"), Fetcher(source, cache=cache)
    for downscale in [2, 1, 4] * 2:
        assert np.array_equal(crop(fetcher, 0, downscale), crop(plain, 0, downscale))
    assert fetcher.caches.stats()["hits"] == {"index": 5, "decoded": 3}[cache]


def test_auto_keeps_a_file_whole_only_when_it_comes_again_unless_a_library_decodes_it(data):
    (data / "00.jpg").unlink()
    paint(data / "a.png", 100)
    paint(data / "b.jpg", 101, progressive=True)
    source = FileSource(data)
    fetcher = Fetcher(source, cache="auto")
    held, decoded_hits = [], []
    for _ in range(3):
        epoch(fetcher, source)
        held.append(fetcher.caches.decoded.account.held // (WIDTH * HEIGHT * 3))
        decoded_hits.append(fetcher.caches.take_counts()[1])
    assert held == [1, COUNT + 1, COUNT + 1]
    assert decoded_hits == [0, 1, COUNT + 1]


def test_a_decoded_hit_does_not_read_the_file(source, monkeypatch):
    fetcher = Fetcher(source, cache="decoded")
    epoch(fetcher, source)
    monkeypatch.setattr(fetcher.reader, "read", None)
    assert epoch(fetcher, source) == COUNT


@pytest.mark.parametrize("cache", ["index", "decoded"])
def test_a_changed_file_is_noticed(source, cache):
    fetcher = Fetcher(source, cache=cache)
    epoch(fetcher, source)
    paint(source.name(3), 999)
    assert [epoch(fetcher, source), epoch(fetcher, source)] == [COUNT - 1, COUNT]


@pytest.mark.parametrize("cache", MODES)
def test_errors_name_the_file_in_every_epoch(data, source, cache):
    (data / "00.jpg").write_bytes(b"<html>")
    (data / "01.jpg").write_bytes(source.read(1)[:1500])
    fetcher = Fetcher(source, cache=cache)
    for sample in [0, 1] * 2:
        with pytest.raises(DecodeError, match=f"0{sample}.jpg: "):
            crop(fetcher, sample)


def test_a_cache_dir_that_is_a_file(source):
    with pytest.raises(GraphError, match="not a folder"):
        crop(Fetcher(source, cache="index", cache_dir=source.name(0)), 0)


def test_a_callers_bytes_are_not_cached(source, scratch):
    fetcher = Fetcher(BytesSource([source.read(0)]), cache="auto")
    assert np.array_equal(crop(fetcher, 0), pillow_crop(source, 0))
    assert fetcher.caches.stats()["mode"] == "none"
    assert not scratch.exists()


@pytest.mark.parametrize(("share", "mode"), [(2, "decoded"), (0.7, "decoded"), (0.3, "index")])
def test_auto_decodes_where_most_fits(source, share, mode):
    fetcher = Fetcher(source, cache="auto", cache_size=int(share * PIXELS))
    crop(fetcher, 0)
    assert fetcher.caches.stats()["mode"] == mode


def test_half_the_budget_gives_half_the_pixels_and_indexes_for_the_rest(source):
    fetcher = Fetcher(source, cache="decoded", cache_size=PIXELS // 2)
    assert [epoch(fetcher, source, shuffled(seed)) for seed in range(3)] == [0, COUNT, COUNT]
    assert 0.45 < fetcher.caches.stats()["decoded_hits"] / (2 * COUNT) <= 0.5
    assert fetcher.caches.stats()["bytes"] <= PIXELS // 2


def test_a_full_index_keeps_its_entries(source, scratch):
    fetcher = Fetcher(source, cache="index", cache_size=12_000)
    epoch(fetcher, source)
    assert 10 < epoch(fetcher, source, shuffled(1)) == epoch(fetcher, source, shuffled(2)) < COUNT
    (file,) = scratch.glob("*/*")
    assert file.stat().st_size == fetcher.caches.stats()["bytes"] <= 12_000


def test_pipelines_share_one_budget_and_give_it_back(source):
    first, second = (Fetcher(source, cache="decoded", cache_size=PIXELS) for _ in range(2))
    for fetcher in (first, second):
        epoch(fetcher, source)
    assert second.caches.stats()["bytes"] < 0.1 * PIXELS < budget.bytes_held() <= PIXELS
    del first, fetcher
    epoch(second, source)
    assert 0.9 * PIXELS < second.caches.stats()["bytes"] == budget.bytes_held() <= PIXELS
    del second
    assert budget.bytes_held() == 0


def test_the_default_budget_is_a_quarter_among_the_ranks_and_yields_to_pressure(monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "2")
    monkeypatch.setattr(machine, "available_memory", lambda: 2**33)
    limit, account = budget.Limit(None), budget.Account()
    assert account.take(2**26, limit)
    assert limit.room() == 2**30 - 2**26
    monkeypatch.setattr(machine, "available_memory", lambda: 2**30)
    account.take(2**26, limit)
    assert limit.room() == 0


@pytest.mark.parametrize("cache", ["index", "decoded"])
def test_many_threads(source, cache):
    fetcher = Fetcher(source, cache=cache, cache_size=PIXELS // 2)
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda sample: epoch(fetcher, source, [sample]), sorted(shuffled(0) * 4)))
    assert epoch(fetcher, source) == COUNT
    assert budget.bytes_held() <= PIXELS // 2


def test_cache_dir_serves_later_runs_and_copies_of_the_data(data, source, tmp_path):
    epoch(Fetcher(source, cache="index", cache_dir=tmp_path / "kept"), source)
    copy = FileSource(shutil.copytree(data, tmp_path / "copy"))
    assert epoch(Fetcher(copy, cache="index", cache_dir=tmp_path / "kept"), copy) == COUNT


def test_cache_dir_does_not_outgrow_the_budget_over_runs(source, tmp_path):
    for _ in range(3):
        epoch(Fetcher(source, cache="index", cache_size=9000, cache_dir=tmp_path), source)
    assert 8000 < (tmp_path / FILE_NAME).stat().st_size <= 9000


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b[::-1], lambda b: b[:5000] + bytes(len(b) - 5000)]
)
def test_a_damaged_cache_file_is_rebuilt(source, tmp_path, damage):
    file = build_index(source, tmp_path, 2, lambda _: None).path
    file.write_bytes(damage(file.read_bytes()))
    fetcher = Fetcher(source, cache="index", cache_dir=tmp_path)
    assert epoch(fetcher, source) < epoch(fetcher, source) == COUNT


def test_building_ahead(data, tmp_path):
    paint(data / "a.png", 100)
    (data / "b.jpg").write_bytes(b"<html>")
    source, steps = FileSource(data), []
    summary = build_index(source, tmp_path, 1, steps.append)
    assert (summary.built, summary.unindexable, sum(steps)) == (COUNT, 1, COUNT + 2)
    assert [error.split(": ")[0] for error in summary.errors] == [str(data / "b.jpg")]
    assert build_index(source, tmp_path, 2, steps.append).reused == COUNT
    fetcher = Fetcher(source, cache="index", cache_size=0, cache_dir=tmp_path)
    assert epoch(fetcher, source, range(COUNT)) == COUNT


def test_a_full_disk_costs_only_speed(source, monkeypatch, caplog):
    pwrite = os.pwrite
    monkeypatch.setattr(os, "pwrite", lambda file, data, at: pwrite(file, data[: max(0, 8000 - at)], at))
    fetcher = Fetcher(source, cache="index")
    assert 0 == epoch(fetcher, source) < epoch(fetcher, source) < COUNT
    assert caplog.text.count("No space left") == 1


def test_a_folder_that_others_can_enter_is_not_used(source, scratch, caplog):
    scratch.mkdir()
    scratch.chmod(0o755)
    fetcher = Fetcher(source, cache="index")
    assert [epoch(fetcher, source), epoch(fetcher, source)] == [0, COUNT]
    assert "not private" in caplog.text
    assert not list(scratch.iterdir())


def test_the_shared_index_is_private_and_goes_with_its_last_user(source, scratch):
    first, second = (Fetcher(source, cache="index") for _ in range(2))
    epoch(first, source)
    crop(second, 0)
    del first
    assert epoch(second, source) == COUNT
    assert [path.stat().st_mode & 0o777 for path in (scratch, *scratch.rglob("*"))] == [0o700, 0o700, 0o600]
    del second
    assert not list(scratch.iterdir())


def test_the_next_run_clears_up_after_a_killed_one(data, source, scratch):
    def run():
        fetcher = Fetcher(source, cache="index")
        epoch(fetcher, source)
        os.kill(os.getpid(), signal.SIGKILL)

    process = fork.Process(target=run)
    process.start()
    process.join()
    (left,) = scratch.iterdir()
    crop(Fetcher(FileSource(data, file_filters="1*"), cache="index"), 0)
    assert not left.exists()


@pytest.mark.parametrize("inherited", [False, True], ids=["each its own", "made before the fork"])
def test_four_ranks_hit_on_every_file_in_their_second_epoch(source, monkeypatch, inherited):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    epoch(Fetcher(source, cache="index"), source, [0])  # compiles once for all
    gc.collect()
    parents = Fetcher(source, cache="index") if inherited else None
    if parents:
        parents.fetch(np.array([0]), "rgb")  # opens its caches
    end_of_epoch, hits = fork.Barrier(4, timeout=30), fork.Array("i", [-1] * 8)

    def run(rank):
        fetcher = parents or Fetcher(source, cache="index")
        for number in range(2):
            hits[4 * number + rank] = epoch(fetcher, source, shuffled(number)[rank::4])
            end_of_epoch.wait()

    ranks = [fork.Process(target=run, args=[rank]) for rank in range(4)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join()
    assert hits[:] == [0] * 4 + [COUNT // 4] * 4


@pytest.mark.parametrize(("slow_samples", "is_slow"), [([0], False), (range(4), True)])
def test_one_hiccup_does_not_count_as_slow_storage(slow_samples, is_slow):
    class Hesitant(BytesSource):
        def read(self, sample):
            time.sleep(0.06 * (sample in slow_samples))
            return super().read(sample)

    reader = Fetcher(Hesitant([b""] * 4)).reader
    reader.read(np.array([*slow_samples]))
    assert reader.is_slow == is_slow
