"""The GPU's JPEG decoder against the CPU's. The interpreter is slow, so each test decodes one mixed batch."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

from tests.codecs.fuzz import mutated
from tests.codecs.gpu_batches import (
    DEVICE,
    assert_as_on_cpu,
    decode,
    described,
    needs_gpu,
    random_windows,
    whole,
)
from tests.codecs.pictures import SAMPLINGS, jpeg, picture
from tests.codecs.test_damage import QUIRKS, inserted


def small_jpeg(width, height, sampling="420", quality=50, **options):
    """Returns a JPEG padded after its end, so that its index has more entries and the spans are shorter."""
    return jpeg(picture(width, height, seed=width), sampling, quality, **options) + bytes(1500)


def test_windows_of_every_sampling():
    contents = [small_jpeg(70, 37, sampling) for sampling in SAMPLINGS]
    contents += [small_jpeg(45, 37, "444", optimize=True, restart_marker_blocks=every) for every in (1, 2)]
    contents += [inserted(small_jpeg(40, 40, restart_marker_blocks=2), b"\0\0\xff\xff", b"\xff\xd1")]
    contents += [small_jpeg(16, 8, "gray", 100), jpeg(picture(9, 9), progressive=True), small_jpeg(9, 9)]
    files, records = described(contents)
    windows = random_windows(records, np.random.default_rng(0))
    windows[:, 1:4] = np.array([[16, 16, 32, 32]]).T  # chroma from the MCUs all around
    windows[:, 8:12] = whole(records[8:12])
    windows[:, -1] = 3
    decoded = decode(files, records, windows)
    assert decoded.taken.tolist() == [True] * 12 + [False] * 2
    assert_as_on_cpu(decoded, contents, windows)


def test_gray_output_and_the_edges_of_narrow_images():
    sizes = [(1, 1), (4, 18), (6, 3)]
    contents = [small_jpeg(*size, sampling, 75) for size in sizes for sampling in ("420", "422", "440")]
    contents += [small_jpeg(17, 9, "gray"), small_jpeg(17, 9, "rgb")]
    files, records = described(contents)
    decoded = decode(files, records, whole(records), "gray")
    assert decoded.taken.all()
    assert_as_on_cpu(decoded, contents, whole(records), "gray")


def test_downscales_of_every_sampling():
    kinds = [(37, 21, sampling) for sampling in ("444", "422", "420", "440", "411", "gray")] + [(8, 9, "422")]
    contents = [small_jpeg(*kind, quality=30) for kind in kinds for _ in range(3)] + [small_jpeg(20, 20)]
    downscales = np.array([2, 4, 8] * len(kinds) + [1])
    files, records = described(contents)
    windows = whole(records, downscales)
    windows[:2, :18:3] = [[8], [4]]  # chroma from the MCUs before
    decoded = decode(files, records, windows, downscales=downscales)
    assert decoded.taken.all()
    assert_as_on_cpu(decoded, contents, windows, downscales=downscales)


@pytest.mark.parametrize(
    ("downscale", "message"),
    [(0, "no downscale 0"), (3, "no downscale 3"), (16, "no downscale"), (2, "5 × 5")],
)
def test_a_wrong_downscale_is_refused(downscale, message):
    files, records = described([small_jpeg(9, 9)])
    with pytest.raises(ValueError, match=message):
        decode(files, records, whole(records), downscales=downscale)


def test_garbage_in_a_file_and_its_index_stays_within_its_window():
    """The fetcher lets no garbage through, so it is written afterwards. compute-sanitizer checks the rest."""
    size, copies = (24, 2) if DEVICE == "cpu" else (300, 60)
    kinds = [jpeg(picture(size, size), "420", 20, restart_marker_blocks=restart) for restart in (0, 1)]
    contents = [kind for kind in kinds for _ in range(2)] * copies
    files, records = described(contents)
    random = np.random.default_rng(0)
    for turn, record in enumerate(records[1::2]):
        index_start = record["start"] + record["index_address"] - record["address"]
        for start, count in (record[["start", "size"]], (index_start, 8 * record["points"])):
            places = start + random.integers(count, size=count // random.choice([1, 30]))
            files.data[places] = 0xFF if turn % 3 == 0 else random.integers(256, size=len(places))
    decoded = decode(files, records, whole(records))
    assert decoded.taken.all()
    assert_as_on_cpu(decoded._replace(taken=np.arange(len(contents)) % 2 == 0), contents, whole(records))


@pytest.mark.parametrize("window", [(-1, 0, 5, 5), (0, 0, 10, 5), (0, 0, 5, 10), (5, 0, 4, 5)])
def test_a_window_outside_its_image_is_refused(window):
    files, records = described([small_jpeg(9, 9)])
    with pytest.raises(ValueError, match="not within 9 × 9"):
        decode(files, records, window)


def test_records_of_another_batch_are_refused():
    _, records = described([small_jpeg(9, 9)] * 2)
    with pytest.raises(ValueError, match="other bytes"):
        decode(described([small_jpeg(9, 9)])[0], records, whole(records))


def test_nothing_to_decode():
    files, records = described([b""])
    assert len(decode(files, records, whole(records)).pixels) == 0


def check_at_full_size(contents, rounds=2):
    """Compares whole images and random windows with the CPU's, at all scales. Returns each `on_gpu`."""
    files, records = described(contents)
    random = np.random.default_rng(0)
    largest = np.maximum(records["max_downscale"], 1)
    for downscales in (1, np.minimum(1 << random.integers(4, size=len(records)), largest)):
        crops = (random_windows(records, random, downscales) for _ in range(rounds))
        for windows, color in itertools.product([whole(records, downscales), *crops], ("rgb", "gray")):
            decoded = decode(files, records, windows, color, downscales)
            assert_as_on_cpu(decoded, contents, windows, color, downscales)
    return records["on_gpu"]


@needs_gpu
def test_every_size_quality_and_restart_interval():
    sizes = [(1, 1), (2, 9), (4, 17), (5, 4), (16, 16), (33, 18), (250, 131), (8, 700)]
    contents = [
        jpeg(
            picture(*size, noise=100), sampling, quality, restart_marker_blocks=every, optimize=quality == 80
        )
        for size, sampling, quality, every in itertools.product(sizes, SAMPLINGS, (5, 80, 100), (0, 1, 7))
    ]
    contents += [jpeg(picture(4000, 3000)), jpeg(np.zeros((2000, 3000, 3), np.uint8), optimize=True)]
    assert check_at_full_size(contents).all()


@needs_gpu
def test_harmless_quirks():
    for every in (0, 5):
        plain = jpeg(picture(200, 160), restart_marker_blocks=every)
        on_gpu = check_at_full_size([quirk(plain) for quirk in QUIRKS.values()])
        left_to_the_cpu = [*itertools.compress(QUIRKS, ~on_gpu)]
        assert left_to_the_cpu == ["stray bytes before the end", "comment before the end"]


@needs_gpu
def test_real_files(shared_data):
    photos, others = sorted(shared_data.glob("photos/*/*")), sorted(shared_data.glob("formats/*"))
    on_gpu = check_at_full_size([path.read_bytes() for path in photos + others])
    assert on_gpu[: len(photos)].all()


@needs_gpu
def test_mutated_files_that_still_scan():
    random = np.random.default_rng(0)
    intact = [jpeg(picture(90, 70), kind, restart_marker_blocks=n) for kind in SAMPLINGS for n in (0, 4)]
    contents = [mutated(data, random) for data in intact * 100] + intact
    files, records = described(contents)
    decoded = decode(files, records, whole(records))
    assert decoded.taken.sum() > 100
    last = np.arange(len(contents)) >= len(contents) - len(intact)
    assert_as_on_cpu(decoded._replace(taken=last), contents, whole(records))


@needs_gpu
def test_a_stalled_stream_neither_blocks_the_host_nor_spoils_a_batch():
    batches = [[jpeg(picture(200, 160, seed))] * 8 for seed in range(6)]
    files, records = described(batches[0])
    windows = whole(records)
    decode(files, records, windows)  # compiling would outlast the stall
    with torch.cuda.stream(stream := torch.cuda.Stream()):
        torch.cuda._sleep(2 * 10**9)
        results = [decode(*described(contents), windows) for contents in batches]
    was_waiting = not stream.query()
    stream.synchronize()
    assert was_waiting
    for decoded, contents in zip(results, batches, strict=True):
        assert_array_equal(decoded.taken, True)
        assert_as_on_cpu(decoded, contents, windows)


@needs_gpu
def test_threads_on_streams_of_their_own():
    contents = [jpeg(picture(300, 200, seed), sampling) for seed in range(4) for sampling in SAMPLINGS]

    def one_batch(seed):
        random = np.random.default_rng(seed)
        samples = random.permutation(len(contents))
        files, records = described(batch := [contents[sample] for sample in samples])
        windows = random_windows(records, random)
        return decode(files, records, windows), batch, windows

    with ThreadPoolExecutor(8, initializer=lambda: torch.cuda.set_stream(torch.cuda.Stream())) as pool:
        results = list(pool.map(one_batch, range(100)))
    torch.cuda.synchronize()
    for result in results:
        assert_as_on_cpu(*result)
