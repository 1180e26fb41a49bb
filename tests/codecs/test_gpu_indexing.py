"""The seek indexes that the GPU builds against the CPU's. Each test indexes one mixed batch."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from tests.codecs.fuzz import mutated
from tests.codecs.gpu_batches import described, index, needs_gpu
from tests.codecs.pictures import SAMPLINGS, jpeg, picture
from tests.codecs.test_damage import QUIRKS, inserted


def small_jpeg(width, height, sampling="420", quality=30, **options):
    """Returns a JPEG with a long comment, so that its index has room for more points."""
    data = jpeg(picture(width, height, seed=width), sampling, quality, **options)
    return data[:2] + b"\xff\xfe\x08\x02" + bytes(2048) + data[2:]


def check_indexes(contents):
    """Checks that the GPU writes only what the CPU writes. Returns which files each of them has indexed."""
    files, records = described(contents)
    by_cpu = records["indexed"] & records["on_gpu"]
    expected = files.data.copy()

    def erase(data, chosen):
        for record in records[chosen]:
            start = record["start"] + record["index_address"] - record["address"]
            data[start : start + 8 * record["points"]] = 0x55

    erase(files.data, records["on_gpu"])
    records["indexed"] = False
    index(files.buffer, records)
    by_gpu = records["indexed"]
    assert np.flatnonzero(by_gpu & ~by_cpu).tolist() == []
    erase(expected, records["on_gpu"] & ~by_gpu)
    assert_array_equal(files.data, expected)
    return by_gpu, by_cpu


def test_every_sampling_and_restart_interval():
    contents = [small_jpeg(35, 20, sampling) for sampling in SAMPLINGS]
    contents += [small_jpeg(90, 20, "444", optimize=True, restart_marker_blocks=n) for n in (1, 2, 5)]
    contents += [
        small_jpeg(1, 1),
        small_jpeg(24, 8, "gray", 100),
        small_jpeg(20, 20) + b"\xff\xd0\xff\xd9" * 20,
    ]
    contents += [jpeg(np.zeros((40, 99, 3), np.uint8), "gray", optimize=True, restart_marker_blocks=7)]
    # Black and white blocks give the longest DC codes, and so many stuffed zeros.
    checkers = np.kron(np.indices((4, 9)).sum(0) % 2 * 255, np.ones((8, 8))).astype(np.uint8)[..., None]
    contents += [jpeg(checkers, "gray", 100, restart_marker_blocks=n, comment=bytes(6000)) for n in (0, 1, 4)]
    by_gpu, _ = check_indexes([jpeg(picture(9, 9), progressive=True), *contents])
    assert by_gpu.tolist() == [False] + [True] * len(contents)


def test_damage_and_quirks_are_left_to_the_cpu():
    plain, restarts = small_jpeg(32, 16), small_jpeg(48, 16, restart_marker_blocks=1)
    left = [
        plain[:-2],
        plain[:-1],
        plain[:-20] + plain[-2:],
        plain[: plain.index(b"\xff\xda") + 14],
        inserted(plain, b"\xff\xd0", b"\xff\xd9"),
        inserted(plain, b"\xff\0\xff\0", b"\xff\xd9"),
        inserted(restarts, b"\xff", b"\xff\xd1"),
        inserted(restarts, b"\0", b"\xff\xd1"),
        restarts.replace(b"\xff\xd1", b"\xff\xd2"),
        restarts.replace(b"\xff\xd1", b""),
    ]
    random = np.random.default_rng(0)
    intact = [jpeg(picture(24, 16), "420", 30, restart_marker_blocks=n) for n in (0, 1)]
    by_gpu, _ = check_indexes([*left, *(mutated(data, random) for data in intact * 25), plain])
    assert not by_gpu[: len(left)].any()
    assert by_gpu[-1]


def test_files_that_have_an_index_are_skipped():
    files, records = described([small_jpeg(9, 9)] * 2)
    index(files.buffer[:0], records)
    records["indexed"][1] = False
    with pytest.raises(ValueError, match="other bytes"):
        index(files.buffer[:-1000], records)


@needs_gpu
def test_every_size_quality_and_restart_interval():
    sizes = [(1, 1), (16, 16), (33, 18), (250, 131), (8, 700)]
    contents = [
        jpeg(picture(*size), sampling, quality, restart_marker_blocks=every, optimize=quality == 80)
        for size, sampling, quality, every in itertools.product(sizes, SAMPLINGS, (5, 80, 100), (0, 1, 7))
    ]
    contents += [jpeg(picture(4000, 3000), restart_marker_rows=rows) for rows in (0, 1)]
    by_gpu, _ = check_indexes(contents)
    assert by_gpu.mean() > 0.8  # lanes cannot tell where an MCU starts if all its blocks are alike
    assert by_gpu[-2:].all()


@needs_gpu
def test_real_files(shared_data):
    photos, others = sorted(shared_data.glob("photos/*/*")), sorted(shared_data.glob("formats/*"))
    by_gpu, _ = check_indexes([path.read_bytes() for path in photos + others])
    assert by_gpu[: len(photos)].mean() > 0.99


@needs_gpu
def test_mutated_files_and_quirks():
    random = np.random.default_rng(0)
    intact = [jpeg(picture(120, 90), kind, restart_marker_blocks=n) for kind in SAMPLINGS for n in (0, 4)]
    contents = [mutated(data, random) for data in intact * 100]
    by_gpu, by_cpu = check_indexes(contents + [quirk(data) for data in intact for quirk in QUIRKS.values()])
    assert by_gpu.sum() > by_cpu.sum() / 2 > 50


@needs_gpu
def test_threads_on_streams_of_their_own():
    contents = [jpeg(picture(300, 200, seed), kind) for seed in range(8) for kind in ("420", "422", "gray")]

    def one_batch(seed):
        samples = np.random.default_rng(seed).permutation(len(contents))
        return check_indexes([contents[sample] for sample in samples])[0].all()

    with ThreadPoolExecutor(8, initializer=lambda: torch.cuda.set_stream(torch.cuda.Stream())) as pool:
        assert all(pool.map(one_batch, range(50)))
