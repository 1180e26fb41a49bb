"""Same bytes, whose memory a batch is, epochs, and what a pass leaves behind."""

import gc
import multiprocessing
import os
import pickle
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import torch

from tests.helpers import (
    fingerprint,
    fingerprints,
    ids,
    our_threads,
    python,
    read_through,
    train,
    write_photos,
)


@pytest.fixture(scope="module")
def expected(photos):
    return fingerprints(train(photos, num_threads=1, cache="none").loader(), 3)


@pytest.mark.parametrize(
    "settings",
    [{"num_threads": 2}, {"num_threads": 5, "prefetch_queue_depth": 1}]
    + [{"cache": mode} for mode in ("index", "decoded", "auto")],
    ids=str,
)
def test_the_bytes_depend_on_no_setting(photos, expected, settings):
    assert fingerprints(train(photos, **{"cache": "none", **settings}).loader(), 3) == expected


def test_the_bytes_are_the_same_in_another_process(photos, expected):
    script = f"from tests.helpers import *; print(*fingerprints(train({str(photos)!r}).loader(), 3))"
    assert python("-c", script, env={**os.environ, "PYTHONHASHSEED": "5"}).split() == expected


def test_epochs_and_seeds_differ_and_the_batch_size_changes_no_sample(photos, expected):
    assert len({*expected, *fingerprints(train(photos, seed=2).loader(), 3)}) == 2 * len(expected)
    whole, pieces = train(photos, batch_size=21).loader(), train(photos, batch_size=2).loader()
    assert torch.equal(next(iter(whole)).images, torch.cat([batch.images for batch in pieces]))


def test_it_is_a_dataloader(photos):
    loader = train(photos).loader()
    assert isinstance(loader, torch.utils.data.DataLoader)
    assert (len(loader), len(loader.dataset), loader.batch_size, len(loader.sampler)) == (6, 21, 4, 21)
    images, labels = next(iter(loader))
    assert (images.dtype, images.shape, labels.dtype) == (torch.float32, (4, 3, 16, 16), torch.int64)


def test_a_batch_is_never_overwritten_while_any_view_of_it_lives(photos):
    loader = train(photos, size=128, cache="decoded").loader()
    kept = [(batch.images[1:, 0], batch.images[1:, 0].clone()) for _ in range(3) for batch in loader]
    assert all(torch.equal(view, copy) for view, copy in kept)


def test_memory_is_reused_and_editing_a_batch_changes_no_other(photos):
    edited, plain = (train(photos, size=128, cache="decoded").loader() for _ in range(2))
    seen = [(fingerprint(batch), batch.images.zero_().data_ptr()) for _ in range(5) for batch in edited]
    assert [digest for digest, _ in seen] == fingerprints(plain, 5)
    assert len({address for _, address in seen}) < 12


def epoch_of(loader, batches):
    passing = iter(loader)
    return [next(passing).info.epoch for _ in range(batches)][-1]


def test_only_a_first_pass_of_one_batch_is_a_peek(photos):
    pipe = train(photos)
    pipe.peek()
    assert [epoch_of(pipe.loader(), batches) for batches in (1, 1, 1, 2, 6)] == [0, 0, 1, 2, 3]
    broken = train(photos).loader()
    assert [epoch_of(broken, 2), epoch_of(broken, 2)] == [0, 1]


def test_each_iterator_is_its_own_cursor_and_set_epoch_moves_the_next(photos, expected):
    loader = train(photos).loader()
    pairs = [(fingerprint(a), fingerprint(b)) for a, b in zip(loader, loader, strict=True)]
    assert pairs == list(zip(expected[:6], expected[6:12], strict=True))
    loader.sampler.set_epoch(1)
    assert fingerprints(loader, 2) == expected[6:]


def test_any_sample_can_be_rebuilt(photos):
    pipe = train(photos)
    batch = [batch for _ in range(2) for batch in pipe.batches()][8]
    for row, (sample, path) in enumerate(zip(batch.info.ids, batch.info.paths, strict=True)):
        again = pipe.sample(sample, epoch=1)
        assert np.array_equal(again.images, batch.images[row])
        assert path.endswith(f"class{again.labels}/{sample:03}.jpg")
    assert batch.info.draws.keys() == {"images.mirror", "random_resized_crop#0.window"}


def one_epoch(pipe):
    return fingerprints(pipe.batches())


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_used_pipeline_goes_on_in_another_process(photos, expected, method):
    pipe = train(photos)
    one_epoch(pipe)
    with multiprocessing.get_context(method).Pool(1) as pool:
        assert pool.apply(fingerprints, [pipe.loader()]) == expected[6:12]
    batch = pickle.loads(pickle.dumps(next(pipe.batches())))
    assert (batch._fields, fingerprint(batch)) == (("images", "labels"), expected[6])


def test_nothing_is_left_after_many_dropped_passes(photos):
    def cycle(count):
        for _ in range(count):
            for step, _ in enumerate(train(photos, num_threads=2).loader()):
                if step:
                    break
            assert not our_threads()
        gc.collect()
        return psutil.Process().num_fds(), psutil.Process().memory_info().rss

    files, memory = np.transpose([cycle(20), cycle(100), cycle(100)])
    assert files[-1] <= files[0]
    assert np.diff(memory).min() < 10e6  # a leak grows in both, and the allocator only now and then


def test_ctrl_c_does_not_wait_for_a_stuck_read(photos):
    pipe, stuck = train(photos, cache="none"), threading.Event()
    read, once = pipe.source.read, threading.Lock()

    def interrupt_and_hang(sample):
        if sample == first and once.acquire(blocking=False):  # the next epoch may be read ahead
            os.kill(os.getpid(), signal.SIGINT)
            stuck.wait(60)
        return read(sample)

    first = ids([pipe.peek()])[5]
    read_through(pipe, interrupt_and_hang)
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs ignore it
    start = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        list(pipe.loader())
    assert time.monotonic() - start < 30
    stuck.set()
    for thread in our_threads():
        thread.join()


@pytest.mark.parametrize("size", [8, 200])
def test_files_read_and_cut_together_give_the_same_bytes(shared_data, tmp_path, size):
    """Every sampling and orientation; at the small size, most are decoded at a reduction."""
    for number, path in enumerate(
        [*(shared_data / "formats").rglob("*.jp*g"), *shared_data.glob("photos/*9/*")]
    ):
        shutil.copy(path, tmp_path / f"{number}.jpg")
    plain, indexed = (train(tmp_path, size=size, cache=mode, on_error="skip") for mode in ("none", "index"))
    read_through(plain, plain.source.read)
    assert fingerprints(indexed.loader(), 4) == fingerprints(plain.loader(), 4)
    assert indexed.stats()["cache"]["hits"] > 2 * len(indexed.source)


def test_a_file_that_changes_in_place_is_noticed(tmp_path):
    folder = write_photos(tmp_path)
    pipes = [train(folder, cache=mode) for mode in ("none", "index", "decoded")]
    assert len({tuple(fingerprints(pipe.loader(), 2)) for pipe in pipes}) == 1
    (folder / "class0/000.jpg").write_bytes((folder / "class0/001.jpg").read_bytes())
    assert len({tuple(fingerprints(pipe.loader(), 2)) for pipe in pipes}) == 1


def test_an_update_reaches_the_batch_that_the_caller_is_waiting_for(photos):
    pipe = train(photos, num_threads=1, cache="none")
    mirror, read = pipe.parameters["mirror"], pipe.source.read

    def updating(sample):
        if not mirror.value:
            time.sleep(0.2)
            mirror.update(1)
        return read(sample)

    mirror.update(0)
    read_through(pipe, updating)
    assert next(pipe.batches()).info.draws["images.mirror"].all()


def test_threads_may_share_a_pass(photos):
    batches = train(photos, batch_size=1).batches()
    with ThreadPoolExecutor(3) as threads:
        assert sorted(sample for part in threads.map(ids, [batches] * 3) for sample in part) == [*range(21)]
