"""`executor: auto` moves to processes only where they help, and only while they give the same bytes."""

import itertools
import os
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest

import rocal_py as rp
from rocal_py import fn
from rocal_py.engine.executors import auto
from rocal_py.engine.executors.base import Window
from rocal_py.engine.executors.pool import WorkerPool
from rocal_py.fetch import image_batch
from tests.helpers import built, fingerprints, train

OFFSET = 1
IMAGES = np.arange(64, dtype=np.uint8).repeat(48).reshape(64, 4, 4, 3)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(auto, "PATIENCE_SECONDS", 0.1)


def hold_the_gil():
    end = time.thread_time() + 0.006
    while time.thread_time() < end:
        pass


def pipeline_of(function, **settings):
    def slow(pixels):
        hold_the_gil()
        return function(pixels)

    def graph():
        return fn.python_function(fn.readers.array(IMAGES)[0], function=slow)

    return built(graph, batch_size=2, num_threads=2, **settings)


def run_until(pipe, condition, offset):
    """Checks every batch of whole epochs until the condition holds."""
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        assert np.array_equal(np.concatenate([batch[0] for batch in pipe.batches()]), IMAGES + offset)


def uses_processes(pipe):
    return lambda: pipe.stats()["executor"] == "processes"


def has_given_up(caplog):
    return lambda: "stays on threads" in caplog.text


def add_offset(pixels):
    return pixels + np.uint8(OFFSET)


def test_a_small_job_starts_no_processes(photos, monkeypatch):
    monkeypatch.undo()
    pipe = train(photos, num_threads=16)
    fingerprints(pipe.batches())
    assert pipe.session.workers.pool is None
    assert pipe.stats()["executor"] == "threads"


def test_filling_the_decoded_cache_does_not_count_as_python(photos, monkeypatch):
    decode = image_batch.decode_windows
    monkeypatch.setattr(image_batch, "decode_windows", lambda *a, **k: time.sleep(0.2) or decode(*a, **k))

    def graph():
        return fn.python_function(
            fn.decoders.image(fn.readers.file(photos)[0]), function=lambda pixels: pixels
        )

    pipe = built(graph, cache="decoded", executor="threads")
    pipe.peek(2)
    totals = pipe.session.stats.totals
    assert 0.2 <= totals["compiled"] <= sum(totals[stage] for stage in auto.STAGES)


def test_a_caller_that_never_waits_starts_no_processes():
    pipe = pipeline_of(lambda pixels: pixels)
    for _ in pipe.batches():
        time.sleep(0.08)
    assert pipe.session.workers.pool is None


@pytest.mark.parametrize(
    ("waits", "starts_after"), [([0.35] * 8, 6), ([0.7] * 8, 3), ([3.0, 0.4, 0.4, 0.4], 4), ([3.0], None)]
)
def test_processes_start_after_two_seconds_of_waiting_but_not_one_stall(monkeypatch, waits, starts_after):
    monkeypatch.setattr(auto, "PATIENCE_SECONDS", 2.0)
    session = pipeline_of(add_offset).session
    choice = auto.Choice(session.maker, session.workers)
    session.stats.add(batches=2)
    assert not choice._threads_fall_short(16)
    verdicts = []
    for seconds in waits:
        session.stats.add(waiting=seconds, plan=seconds, samples=len(IMAGES) * seconds)
        verdicts.append(choice._threads_fall_short(16))
    assert next((count for count, verdict in enumerate(verdicts, 1) if verdict), None) == starts_after


def test_it_moves_to_processes_and_back_once_their_copy_is_out_of_date(monkeypatch, caplog):
    monkeypatch.syspath_prepend(os.getcwd())
    pipe = pipeline_of(add_offset)
    run_until(pipe, uses_processes(pipe), 1)
    monkeypatch.setitem(globals(), "OFFSET", 2)  # a worker imports this module afresh
    run_until(pipe, has_given_up(caplog), 2)
    assert "other bytes" in caplog.text
    assert pipe.stats()["executor"] == "threads"


def test_a_worker_never_gets_a_lot_that_was_sized_for_all_the_threads(monkeypatch):
    sizes, submit = [], WorkerPool.submit
    monkeypatch.setattr(WorkerPool, "submit", lambda *call: sizes.append(len(call[-1])) or submit(*call))
    monkeypatch.setattr(auto.ThreadExecutor, "window", lambda _: Window(24, 8, 8))
    monkeypatch.setattr(auto.RemoteExecutor, "window", lambda _: Window(6, 2))
    monkeypatch.setattr(auto.Choice, "_threads_fall_short", lambda *_: True)
    pipe = pipeline_of(lambda pixels: pixels)
    run_until(pipe, lambda: len(sizes) > 60, 0)
    assert max(sizes) == 2


def test_checks_come_at_intervals_of_the_time_outside_them(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(auto, "time", SimpleNamespace(monotonic=lambda: clock.now))
    monkeypatch.setattr(auto._Check, "_compare", lambda *_: setattr(clock, "now", clock.now + 60))
    session = pipeline_of(add_offset).session
    choice, remote = auto.Choice(session.maker, session.workers), SimpleNamespace(submit=lambda specs: specs)
    slow, unsettled = auto._Check(choice, remote, "spec"), auto._Check(choice, remote, "spec")
    slow.settle()
    assert not slow.has_expired
    clock.now += auto.CHECK_SECONDS
    assert slow.has_expired
    assert unsettled.has_expired


def test_what_cannot_be_pickled_stays_on_threads(caplog):
    lock = threading.Lock()
    run_until(pipeline_of(lambda pixels: lock and pixels), has_given_up(caplog), 0)
    assert "cannot pickle" in caplog.text


def test_what_fails_only_in_a_worker_stays_on_threads(caplog):
    owner = os.getpid()
    run_until(
        pipeline_of(lambda pixels: pixels if os.getpid() == owner else os._exit(1)), has_given_up(caplog), 0
    )


class Fragile:
    """A data set whose item 41 is bad in every process but its own, once `failure` says how."""

    def __init__(self):
        self.owner = os.getpid()
        self.failure = None
        self.bad_everywhere = None

    def __len__(self):
        return len(IMAGES)

    def __getitem__(self, item):
        hold_the_gil()
        fails = item == 41 and self.failure and os.getpid() != self.owner
        if fails and self.failure == "crash":
            os._exit(1)
        if fails or item == self.bad_everywhere:
            raise OSError("image file is truncated")
        return IMAGES[item], 0


def fragile_pipeline_on_processes(monkeypatch, on_error):
    monkeypatch.syspath_prepend(os.getcwd())
    data = Fragile()
    pipe = built(
        lambda: fn.readers.dataset(data, size=(4, 4))[0], batch_size=2, num_threads=2, on_error=on_error
    )
    run_until(pipe, uses_processes(pipe), 0)
    return data, pipe


@pytest.mark.parametrize(("failure", "on_error"), [("error", "raise"), ("error", "skip"), ("crash", "raise")])
def test_a_sample_that_fails_only_in_a_worker_is_made_on_threads(monkeypatch, caplog, failure, on_error):
    data, pipe = fragile_pipeline_on_processes(monkeypatch, on_error)
    data.failure = failure
    assert np.array_equal(np.concatenate([batch[0] for batch in pipe.batches()]), IMAGES)
    assert caplog.text.count("stays on threads: a worker fails where this process does not") == 1
    assert not pipe.stats()["bad_files"]


@pytest.mark.parametrize("on_error", ["raise", "skip"])
def test_a_sample_that_is_bad_everywhere_does_not_stop_the_processes(monkeypatch, caplog, on_error):
    data, pipe = fragile_pipeline_on_processes(monkeypatch, on_error)
    data.bad_everywhere = 41
    if on_error == "raise":
        with pytest.raises(rp.SourceError, match="item 41"):
            fingerprints(pipe.batches())
    else:
        assert sum(len(batch[0]) for batch in pipe.batches()) == 63
    assert "stays on threads" not in caplog.text


def test_frequent_updates_are_followed_on_threads():
    gain = rp.create_float_parameter(1.0)

    def graph():
        image = fn.python_function(
            fn.readers.array(IMAGES)[0], function=lambda pixels: hold_the_gil() or pixels
        )
        return image, fn.value(value=gain)

    pipe = built(graph, batch_size=2, num_threads=2)
    run_until(pipe, uses_processes(pipe), 0)
    for step, batch in enumerate(itertools.islice(pipe.batches(), 6), 1):
        assert batch[1].tolist() == [step] * 2
        rp.update_float_parameter(step + 1.0, gain)
    assert pipe.stats()["executor"] == "threads"
