"""Small batches are planned together, and a plan's groups run on several threads. Neither changes a byte."""

import threading
import time

import numpy as np
import pytest

import rocal_py as rp
from rocal_py import fn
from rocal_py.engine.cpu_backend import CpuBackend
from rocal_py.engine.executors import threads
from rocal_py.graph.lowering import Lowering
from rocal_py.system.thread_pool import ThreadPool
from tests.helpers import built, fingerprint, fingerprints, train, write_photos


def specs_of(pipe, count):
    session = pipe.session
    epoch = session.sampler.epoch(0, session.seed)
    return [session.spec_of(epoch.batch(index)[0]) for index in range(count)]


def made_together(pipe, specs):
    maker = pipe.session.maker
    jobs = [maker.start(spec) for spec in specs]
    maker.run_whole(jobs)
    return [job.error or maker.finish(job).batch for job in jobs]


@pytest.fixture
def lowered(monkeypatch):
    """The number of samples in each call of the lowering."""
    counts, lower = [], Lowering.lower
    monkeypatch.setattr(
        Lowering, "lower", lambda self, nodes: counts.append(len(self.chunk.samples)) or lower(self, nodes)
    )
    return counts


@pytest.mark.parametrize("recipe", ["imagenet_train", "simclr", "deit", "coco_ssd", "coco_pose"])
def test_batches_that_are_planned_in_one_call_are_those_made_alone(recipe, lowered):
    annotations = {"annotations": rp.sample_annotations()} if "coco" in recipe else {}
    pipe = rp.load(recipe, data=rp.sample_data(), batch_size=3, channels_last=True, **annotations)
    specs = specs_of(pipe, 4)
    lowered.clear()
    together = made_together(pipe, specs)
    assert lowered == [12]
    assert [*map(fingerprint, together)] == [fingerprint(pipe.session.make_batch(spec)) for spec in specs]
    assert not np.shares_memory(together[0][0][0], together[1][0][0])


def test_batches_that_draw_for_themselves_are_planned_alone(photos, lowered):
    def graph():
        image = fn.resize(fn.decoders.image(fn.readers.file(photos)[0]), size=(8, 8))
        return fn.brightness(image, brightness={"uniform": [0, 1], "per": "batch"})

    pipe = built(graph, batch_size=3)
    specs = specs_of(pipe, 4)
    assert [*map(fingerprint, made_together(pipe, specs))] == fingerprints(pipe.batches())[:4]
    assert max(lowered) == 3


def test_joined_batches_each_mix_by_their_own_draws(photos, lowered):
    def graph():
        image = fn.resize(fn.decoders.image(fn.readers.file(photos, random_shuffle=True)[0]), size=(8, 8))
        image = fn.one_of(image, [fn.mixup, fn.cutmix], per="batch", p=0.7)
        return image, image.labels

    pipe = built(graph, batch_size=5)
    specs = specs_of(pipe, len(pipe.session))
    assert len(specs[-1].samples) < 5
    lowered.clear()
    together = made_together(pipe, specs)
    assert len(lowered) == 1
    assert [*map(fingerprint, together)] == [fingerprint(pipe.session.make_batch(spec)) for spec in specs]


def test_batches_that_pick_their_size_are_planned_alone(photos, lowered):
    def graph():
        image = fn.decoders.image(fn.readers.file(photos)[0])
        sizes = [lambda image, side=side: fn.mixup(fn.resize(image, size=(side, side))) for side in (8, 12)]
        return fn.one_of(image, sizes, per="batch")

    pipe = built(graph, batch_size=2)
    shapes = {batch[0].shape for batch in made_together(pipe, specs_of(pipe, 8))}
    assert shapes == {(2, 8, 8, 3), (2, 12, 12, 3)}
    assert max(lowered) == 2


def test_a_bad_file_fails_only_its_own_batch(tmp_path):
    (write_photos(tmp_path) / "class0/004.jpg").write_bytes(b"<html>")
    pipe = rp.load("imagenet_val", data=tmp_path, batch_size=3)
    outcomes = made_together(pipe, specs_of(pipe, 3))
    assert [isinstance(outcome, rp.DecodeError) for outcome in outcomes] == [False, True, False]


def test_a_lost_mount_is_noticed_after_a_few_files(tmp_path):
    names = "".join(f"{number}.jpg 0\n" for number in range(5000))
    (tmp_path / "list.txt").write_text(names)
    for number in range(5000):
        (tmp_path / f"{number}.jpg").touch()
    pipe = built(
        lambda: fn.decoders.image(fn.readers.file(tmp_path, file_list=tmp_path / "list.txt")[0]),
        on_error="skip",
    )
    with pytest.raises(rp.SourceError, match=r"in a row.*`max_error_rate`; is the data set mounted"):
        next(pipe.batches())
    assert 20 < len(pipe.stats()["bad_files"]) < 250


def test_a_batch_that_is_planned_whole_runs_on_several_threads(photos, monkeypatch):
    def graph():
        return fn.pad_batch(fn.decoders.image(fn.readers.file(photos)[0]))

    expected = fingerprints(built(graph).batches())
    pipe, seen, run_steps = built(graph, num_threads=3, executor="threads"), set(), CpuBackend._run_steps
    fingerprints(pipe.batches())
    meeting = threading.Barrier(3, timeout=30)

    def waiting_for_all(*arguments):
        if threading.get_ident() not in seen:
            seen.add(threading.get_ident())
            meeting.wait()
        run_steps(*arguments)

    pipe.session.maker.costs.running_seconds = threads._SHARE_SECONDS
    monkeypatch.setattr(CpuBackend, "_run_steps", waiting_for_all)
    assert fingerprints(pipe.batches()) == expected
    assert len(seen) == 3


def test_shared_parts_all_end_before_the_first_error_is_raised():
    done = []
    parts = [lambda: done.append(0), lambda: 1 / 0, lambda: [][0], lambda: done.append(3)]
    pool = ThreadPool(2, "test")
    with pytest.raises(ZeroDivisionError):
        pool.share(parts)
    pool.stop(time.monotonic() + 10)
    assert sorted(done) == [0, 3]


def test_a_new_task_goes_before_parts_and_a_sharing_thread_runs_the_oldest():
    pool, order = ThreadPool(1, "test"), []
    is_busy, may_go_on = threading.Event(), threading.Event()
    pool.submit(lambda: is_busy.set() or may_go_on.wait(30))
    is_busy.wait(30)

    def first_part():
        pool.submit(order.append, "task")
        task = pool.submit(pool.share, [lambda: order.append("new part")])
        may_go_on.set()
        task.result(30)

    pool.share([first_part, lambda: order.append("old part")])
    pool.stop(time.monotonic() + 10)
    assert order == ["task", "old part", "new part"]


def test_small_batches_get_a_deeper_window(photos):
    pipe = train(photos, batch_size=1)
    fingerprints(pipe.batches(), 1)
    pipe.session.maker.costs.add(100, 0.01, 0.02)
    depth, together, _ = threads.ThreadExecutor(pipe.session.maker, 2).window()
    assert 32 <= together <= depth / 2


def test_chunks_grow_while_planning_would_keep_many_threads_waiting(photos):
    maker = train(photos, batch_size=4).session.maker
    maker.costs.add(100, 0.01, 0.29)
    assert maker.chunk_size(16, serial_seconds=0.02) * 0.003 >= 16 * 0.02 > maker.chunk_size(16) * 0.003
    assert maker.chunk_size(2, serial_seconds=0.005) == maker.chunk_size(2)
