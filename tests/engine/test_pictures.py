import gc
import multiprocessing
import os
import shutil
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from rocal_py.codecs.jpeg import index as jpeg_index
from rocal_py.codecs.jpeg.image import JpegImage
from rocal_py.engine import machine
from rocal_py.engine.caches import budget
from rocal_py.engine.caches.indexes import FILE_NAME
from rocal_py.engine.caches.prebuild import build_index
from rocal_py.engine.pictures import Pictures
from rocal_py.errors import DecodeError, GraphError
from rocal_py.sources.files import FileSource
from rocal_py.sources.memory import BytesSource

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


def crop(pictures, sample, reduction=1):
    x0, y0, x1, y1 = window = tuple(edge // reduction for edge in WINDOW)
    pixels, x, y = pictures.open(sample).decode(window, reduction)
    return pixels[y0 - y : y1 - y, x0 - x : x1 - x]


def pillow_crop(source, sample, mode="RGB"):
    with Image.open(source.name(sample)) as image:
        return np.atleast_3d(image.convert(mode).crop(WINDOW))


def epoch(pictures, source, samples=None):
    """Checks the samples against Pillow, and returns how many of them hit."""
    before = pictures.stats()["hits"]
    for sample in range(len(source)) if samples is None else samples:
        assert np.array_equal(crop(pictures, sample), pillow_crop(source, sample))
    return pictures.stats()["hits"] - before


def shuffled(seed):
    return np.random.default_rng(seed).permutation(COUNT).tolist()


@pytest.mark.parametrize("cache", MODES)
@pytest.mark.parametrize(("color", "mode"), [("rgb", "RGB"), ("gray", "L")])
def test_every_mode_gives_pillows_pixels_cold_and_warm(data, cache, color, mode):
    paint(data / "a.png", 100)
    paint(data / "b.jpg", 101, progressive=True)
    source = FileSource(data)
    pictures = Pictures(source, color, cache=cache)
    for sample in [*range(len(source))] * 2:
        assert np.array_equal(crop(pictures, sample), pillow_crop(source, sample, mode))
    assert pictures.stats()["hits"] == {"none": 0, "index": COUNT}.get(cache, COUNT + 2)
    assert len(list(data.iterdir())) == COUNT + 2


@pytest.mark.parametrize("cache", ["index", "decoded"])
def test_each_reduction_is_the_uncached_one(source, cache):
    plain, pictures = Pictures(source, "rgb", cache="none"), Pictures(source, "rgb", cache=cache)
    for reduction in [2, 1, 4] * 2:
        assert np.array_equal(crop(pictures, 0, reduction), crop(plain, 0, reduction))
    assert pictures.stats()["hits"] == {"index": 5, "decoded": 3}[cache]


def test_a_decoded_hit_does_not_read_the_file(source, monkeypatch):
    pictures = Pictures(source, "rgb", cache="decoded")
    epoch(pictures, source)
    monkeypatch.setattr(source, "read", None)
    assert epoch(pictures, source) == COUNT


@pytest.mark.parametrize("cache", ["index", "decoded"])
def test_a_changed_file_is_noticed(source, cache):
    pictures = Pictures(source, "rgb", cache=cache)
    epoch(pictures, source)
    paint(source.name(3), 999)
    assert [epoch(pictures, source), epoch(pictures, source)] == [COUNT - 1, COUNT]


@pytest.mark.parametrize("cache", MODES)
def test_errors_name_the_file_in_every_epoch(data, source, cache):
    (data / "00.jpg").write_bytes(b"<html>")
    (data / "01.jpg").write_bytes(source.read(1)[:1500])
    pictures = Pictures(source, "rgb", cache=cache)
    for sample in [0, 1] * 2:
        with pytest.raises(DecodeError, match=f"0{sample}.jpg: "):
            crop(pictures, sample)


def test_bad_settings(source):
    with pytest.raises(GraphError, match="did you mean 'index'"):
        Pictures(source, "rgb", cache="indx")
    with pytest.raises(GraphError, match="not a folder"):
        Pictures(source, "rgb", cache="index", cache_dir=Path(source.name(0)))


def test_a_callers_bytes_are_not_cached(source, scratch):
    pictures = Pictures(BytesSource([source.read(0)]), "rgb", cache="auto")
    assert np.array_equal(crop(pictures, 0), pillow_crop(source, 0))
    assert pictures.stats()["mode"] == "none"
    assert not scratch.exists()


@pytest.mark.parametrize(("share", "mode"), [(2, "decoded"), (0.7, "decoded"), (0.3, "index")])
def test_auto_decodes_where_most_fits(source, share, mode):
    assert Pictures(source, "rgb", cache="auto", cache_size=int(share * PIXELS)).stats()["mode"] == mode


def test_half_the_budget_gives_half_the_pixels_and_indexes_for_the_rest(source):
    pictures = Pictures(source, "rgb", cache="decoded", cache_size=PIXELS // 2)
    assert [epoch(pictures, source, shuffled(seed)) for seed in range(3)] == [0, COUNT, COUNT]
    assert 0.45 < pictures.stats()["decoded_hits"] / (2 * COUNT) <= 0.5
    assert pictures.stats()["bytes"] <= PIXELS // 2


def test_a_full_index_keeps_its_entries_and_scans_no_more(source, scratch, monkeypatch):
    pictures = Pictures(source, "rgb", cache="index", cache_size=12_000)
    epoch(pictures, source)
    monkeypatch.setattr(JpegImage, "build_index", None)
    assert 10 < epoch(pictures, source, shuffled(1)) == epoch(pictures, source, shuffled(2)) < COUNT
    (file,) = scratch.glob("*/*")
    assert file.stat().st_size == pictures.stats()["bytes"] <= 12_000


def test_pipelines_share_one_budget_and_give_it_back(source):
    first, second = (Pictures(source, "rgb", cache="decoded", cache_size=PIXELS) for _ in range(2))
    for pictures in (first, second):
        epoch(pictures, source)
    assert second.stats()["bytes"] < 0.1 * PIXELS < budget.bytes_held() <= PIXELS
    del first, pictures
    epoch(second, source)
    assert 0.9 * PIXELS < second.stats()["bytes"] == budget.bytes_held() <= PIXELS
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
    pictures = Pictures(source, "rgb", cache=cache, cache_size=PIXELS // 2)
    with ThreadPoolExecutor(16) as pool:
        list(pool.map(lambda sample: epoch(pictures, source, [sample]), sorted(shuffled(0) * 4)))
    assert epoch(pictures, source) == COUNT
    assert budget.bytes_held() <= PIXELS // 2


def test_cache_dir_serves_later_runs_and_copies_of_the_data(data, source, tmp_path):
    epoch(Pictures(source, "rgb", cache="index", cache_dir=tmp_path / "kept"), source)
    copy = FileSource(shutil.copytree(data, tmp_path / "copy"))
    assert epoch(Pictures(copy, "rgb", cache="index", cache_dir=tmp_path / "kept"), copy) == COUNT


def test_cache_dir_does_not_outgrow_the_budget_over_runs(source, tmp_path):
    for _ in range(3):
        epoch(Pictures(source, "rgb", cache="index", cache_size=9000, cache_dir=tmp_path), source)
    assert 8000 < (tmp_path / FILE_NAME).stat().st_size <= 9000


@pytest.mark.parametrize(
    "damage", [lambda b: b[: len(b) // 2], lambda b: b[::-1], lambda b: b[:5000] + bytes(len(b) - 5000)]
)
def test_a_damaged_cache_file_is_rebuilt(source, tmp_path, damage):
    file = build_index(source, tmp_path, 2, lambda _: None).path
    file.write_bytes(damage(file.read_bytes()))
    pictures = Pictures(source, "rgb", cache="index", cache_dir=tmp_path)
    assert epoch(pictures, source) < epoch(pictures, source) == COUNT


def test_building_ahead(data, tmp_path):
    paint(data / "a.png", 100)
    (data / "b.jpg").write_bytes(b"<html>")
    source, steps = FileSource(data), []
    summary = build_index(source, tmp_path, 1, steps.append)
    assert (summary.built, summary.unindexable, sum(steps)) == (COUNT, 1, COUNT + 2)
    assert [error.split(": ")[0] for error in summary.errors] == [str(data / "b.jpg")]
    assert build_index(source, tmp_path, 2, steps.append).reused == COUNT
    pictures = Pictures(source, "rgb", cache="index", cache_size=0, cache_dir=tmp_path)
    assert epoch(pictures, source, range(COUNT)) == COUNT


def test_a_full_disk_costs_only_speed(source, monkeypatch, caplog):
    pwrite = os.pwrite
    monkeypatch.setattr(os, "pwrite", lambda file, data, at: pwrite(file, data[: max(0, 8000 - at)], at))
    pictures = Pictures(source, "rgb", cache="index")
    assert 0 == epoch(pictures, source) < epoch(pictures, source) < COUNT
    assert caplog.text.count("No space left") == 1


def test_a_folder_that_others_can_enter_is_not_used(source, scratch, caplog):
    scratch.mkdir()
    scratch.chmod(0o755)
    pictures = Pictures(source, "rgb", cache="index")
    assert [epoch(pictures, source), epoch(pictures, source)] == [0, COUNT]
    assert "not private" in caplog.text
    assert not list(scratch.iterdir())


def test_the_shared_index_is_private_and_goes_with_its_last_user(source, scratch):
    first, second = (Pictures(source, "rgb", cache="index") for _ in range(2))
    epoch(first, source)
    del first
    assert epoch(second, source) == COUNT
    assert [path.stat().st_mode & 0o777 for path in (scratch, *scratch.rglob("*"))] == [0o700, 0o700, 0o600]
    del second
    assert not list(scratch.iterdir())


def test_the_next_run_clears_up_after_a_killed_one(data, source, scratch):
    def run():
        pictures = Pictures(source, "rgb", cache="index")
        epoch(pictures, source)
        os.kill(os.getpid(), signal.SIGKILL)

    process = fork.Process(target=run)
    process.start()
    process.join()
    (left,) = scratch.iterdir()
    Pictures(FileSource(data, file_filters="1*"), "rgb", cache="index")
    assert not left.exists()


@pytest.mark.parametrize("inherited", [False, True], ids=["each its own", "made before the fork"])
def test_four_ranks_hit_on_every_file_in_their_second_epoch(source, monkeypatch, inherited):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", "4")
    epoch(Pictures(source, "rgb", cache="index"), source, [0])  # compiles once for all
    gc.collect()
    parents = Pictures(source, "rgb", cache="index") if inherited else None
    end_of_epoch, hits = fork.Barrier(4, timeout=30), fork.Array("i", [-1] * 8)

    def run(rank):
        pictures = parents or Pictures(source, "rgb", cache="index")
        for number in range(2):
            hits[4 * number + rank] = epoch(pictures, source, shuffled(number)[rank::4])
            end_of_epoch.wait()

    ranks = [fork.Process(target=run, args=[rank]) for rank in range(4)]
    for rank in ranks:
        rank.start()
    for rank in ranks:
        rank.join()
    assert hits[:] == [0] * 4 + [COUNT // 4] * 4


def test_the_cache_file_is_named_after_the_index_format():
    assert FILE_NAME.endswith(f"-{jpeg_index._VERSION}.bin")
