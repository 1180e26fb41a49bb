"""Worker processes give the bytes that threads give, share their caches, and never outlive the program."""

import gc
import importlib
import math
import os
import random
import signal
import subprocess
import sys
import textwrap
import threading
import time
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
import torch

import rocal_py as rp
from rocal_py import fn
from rocal_py.engine.worker import PickledPipeline
from rocal_py.system.buffers import BufferPool
from rocal_py.system.imports import imported_by
from rocal_py.system.paging import HUGE_PAGE, use_huge_pages
from rocal_py.system.shared_memory import SharedFile, SharedHeap
from tests.engine import executors
from tests.helpers import built, fingerprint, fingerprints, train

PROCESSES = {"executor": "processes", "num_threads": 2}


@pytest.mark.parametrize("count", [1, 3])
def test_batches_and_resuming(photos, count):
    executors.check_batches_and_resuming(photos, executor="processes", num_threads=count)


def test_live_updates(photos):
    executors.check_live_updates(photos, **PROCESSES)


def test_bad_files(tmp_path):
    executors.check_bad_files(tmp_path, executor="processes", num_threads=1)


@pytest.mark.parametrize("pinned", [None, BufferPool().allocate], ids=["in place", "through a tail"])
def test_recipes(pinned):
    executors.check_recipes(pinned, executor="processes", num_threads=1)


def test_images_of_any_size(photos):
    executors.check_images_of_any_size(photos, **PROCESSES)


def test_a_killed_worker_is_replaced(photos):
    executors.check_survives(photos, lambda process: os.kill(process, signal.SIGKILL), **PROCESSES)


def test_a_killed_fork_server_is_replaced(photos):
    executors.check_survives(photos, lambda process: psutil.Process(process).parent().kill(), **PROCESSES)


def test_the_server_imports_torch_for_its_workers_and_each_draws_numbers_of_its_own():
    def draw(pixels):
        time.sleep(0.05)
        numbers = os.getpid(), np.random.random(), torch.rand(()), random.random()
        return np.full((1, 1, 4), numbers, np.float32)

    def graph():
        image = fn.readers.array(np.zeros((8, 1, 1, 4), np.uint8))[0]
        return fn.python_function(image, function=draw, dtype="float32")

    pipe = built(graph, batch_size=1, **PROCESSES)
    rows = np.empty((0, 4))
    while len(set(rows[:, 0])) < 2:
        rows = np.vstack([rows, *(batch[0].reshape(1, 4) for batch in pipe.batches())])
    firsts = rows[np.unique(rows[:, 0], return_index=True)[1]]
    assert (firsts[0] != firsts[1]).all()
    server = psutil.Process(int(rows[0, 0])).parent()
    assert any("libtorch" in library.path for library in server.memory_maps())
    assert server.num_threads() == 1


def test_libraries_are_found_through_the_users_modules(tmp_path, monkeypatch):
    (tmp_path / "my_data").mkdir()
    (tmp_path / "my_data" / "__init__.py").write_text("import json, my_base")
    (tmp_path / "my_data" / "plain.py").touch()
    (tmp_path / "my_base.py").write_text("import my_data\nfrom torch.utils.data import Dataset")
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("my_data.plain")
    libraries = "torch", "torchvision"
    assert imported_by(["my_data.plain"], libraries) == ["torch"]
    assert imported_by(["json", "numpy", "rocal_py.engine.tensors"], libraries) == []


def test_a_workers_exit_status_is_named():
    def graph():
        image = fn.readers.array(np.zeros((1, 4, 4, 3), np.uint8))[0]
        return fn.python_function(image, function=lambda pixels: os._exit(7))

    with pytest.raises(rp.WorkerError, match="exited with status 7"):
        next(built(graph, **PROCESSES).batches())


def test_a_sample_that_kills_every_worker_is_an_error(photos):
    executors.check_a_crash_is_an_error(photos, **PROCESSES)


def test_batches_that_are_kept_are_never_overwritten_and_outlive_their_workers(photos):
    pipe = train(photos, size=96, **PROCESSES)
    kept = [batch for _ in range(8) for batch in pipe.batches()]
    images = [batch.images for batch in kept]
    assert [*map(fingerprint, kept)] == [
        one for pipe in [train(photos, size=96)] * 8 for one in fingerprints(pipe.batches())
    ]
    sums = [float(array.sum()) for array in images]
    workers = [*pipe.session.workers.pool._links]
    del pipe, kept
    gc.collect()
    assert [link._child.status(10) for link in workers] == [-signal.SIGKILL] * 2
    assert [float(array.sum()) for array in images] == sums


def test_dropped_batches_give_their_memory_back(photos):
    pipe = train(photos, size=96, executor="processes", num_threads=1)
    for _ in range(30):
        fingerprints(pipe.batches())
    (link,) = pipe.session.workers.pool._links
    assert os.fstat(link._heap.descriptor).st_blocks * 512 < 40 * 4 * 96 * 96 * 3 * 4


@pytest.mark.parametrize(("cache", "counter"), [("index", "hits"), ("decoded", "decoded_hits")])
def test_workers_share_their_caches(photos, cache, counter):
    pipe = train(photos, size=64, cache=cache, batch_size=1, executor="processes", num_threads=3)
    fingerprints(pipe.batches())
    before = pipe.stats()["cache"][counter]
    fingerprints(pipe.batches())
    assert pipe.stats()["cache"][counter] - before == 21


def test_workers_share_one_budget(photos, monkeypatch):
    monkeypatch.setattr("rocal_py.fetch.caches.budget._accounts", [])
    pipe = train(
        photos,
        size=64,
        cache="decoded",
        cache_size=200_000,
        batch_size=1,
        executor="processes",
        num_threads=3,
    )
    reference = train(photos, size=64, batch_size=1, cache="none")
    for _ in range(3):
        assert fingerprints(pipe.batches()) == fingerprints(reference.batches())
    cache = pipe.stats()["cache"]
    assert 150_000 < cache["bytes"] <= 200_000
    assert 0 < cache["decoded_hits"] < 2 * 21


def test_changes_to_the_users_objects_count_from_the_next_epoch():
    images, state = np.zeros((6, 128, 128, 3), np.uint8), {"offset": 1}

    def graph():
        return fn.python_function(
            fn.readers.array(images)[0], function=lambda pixels: pixels + np.uint8(state["offset"])
        )

    pipe = built(graph, batch_size=2, **PROCESSES)
    assert {int(batch[0].max()) for batch in pipe.batches()} == {1}
    images += 10
    state["offset"] = 2
    assert {int(batch[0].min()) for batch in pipe.batches()} == {12}


def test_workers_share_a_copy_of_a_memory_mapped_array(tmp_path):
    images = np.lib.format.open_memmap(tmp_path / "images.npy", "w+", np.uint8, (8, 200, 200, 3)).copy()
    pickled = PickledPipeline.of(None, images, None, SimpleNamespace(executor="processes"), math.inf)
    assert [*map(len, pickled.buffers)] == [images.nbytes]


def test_a_large_array_is_sent_again_only_once_it_has_changed():
    images, angle = np.zeros((4, 200, 200, 3), np.uint8), rp.Parameter(0.0)
    pipe = built(lambda: fn.rotate(fn.readers.array(images)[0], angle=angle), **PROCESSES)
    files = []
    for degrees, level in (0, 0), (90, 0), (90, 7):
        angle.update(degrees)
        images[:] = level
        assert {int(batch[0].max()) for batch in pipe.batches()} == {level}
        files += pipe.session.workers._transport._buffers.values()
    assert files[0] is files[1] is not files[2]


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere it is copied")
def test_a_memory_mapped_array_is_not_copied(tmp_path):
    stored = np.lib.format.open_memmap(tmp_path / "my images.npy", "w+", np.uint8, (40, 128, 128, 3))
    stored[:] = np.random.default_rng(0).integers(100, size=stored.shape)
    for given in (stored.filename, stored[30:4:-2, 7:]):
        pipe = built(lambda given=given: fn.readers.array(given)[0], batch_size=4, **PROCESSES)
        for _ in range(2):
            expected = stored if given is stored.filename else given
            assert np.array_equal(np.concatenate([batch[0] for batch in pipe.batches()]), expected)
            stored += 1
        assert sum(part.file.size for part in pipe.session.workers.pool._latest_pipeline) < 100_000


@pytest.mark.parametrize("change", ["deleted", "replaced", "copied on write"])
def test_a_memory_mapped_array_that_its_file_no_longer_holds_is_copied(tmp_path, change):
    np.save(path := tmp_path / "images.npy", np.ones((8, 128, 128, 3), np.uint8))
    images = np.load(path, mmap_mode="c" if change == "copied on write" else "r")
    if change == "copied on write":
        images += 1
    else:
        path.unlink()
    if change == "replaced":
        np.save(path, np.zeros_like(images))
    data = [(image, 0) for image in images[:2]]
    pipe = built(lambda: fn.readers.dataset(data, size=(128, 128))[0], executor="processes", num_threads=1)
    assert np.array_equal(next(pipe.batches())[0], images[:2])


def test_an_error_in_the_users_function_keeps_its_traceback(photos):
    def faulty(pixels):
        return {}["missing"]

    pipe = built(
        lambda: fn.python_function(fn.decoders.image(fn.readers.file(photos)[0]), function=faulty),
        **PROCESSES,
    )
    with pytest.raises(rp.OpError, match=r"000\.jpg: KeyError") as caught:
        next(pipe.batches())
    assert "in faulty" in str(caught.value.__cause__)


def test_what_cannot_go_to_workers_is_refused_with_the_fix(photos):
    lock = threading.Lock()

    def graph():
        return fn.python_function(
            fn.decoders.image(fn.readers.file(photos)[0]), function=lambda x: lock and x
        )

    with pytest.raises(rp.WorkerError, match=r"cannot pickle .*lock.*`executor: threads`"):
        built(graph, **PROCESSES).batches()
    with pytest.raises(rp.GraphError, match="counts Ray's actors"):
        train(photos, num_workers=2)


SCRIPT = """
    import os, sys, time
    import numpy as np
    import torch
    import rocal_py as rp
    from rocal_py import fn

    @rp.custom_op("pixel")
    def halve(value):
        return value / 2

    def report(pixels):
        return np.full((1, 1, 3), [os.getpid(), "torch" in sys.modules, pixels.max()], np.float32)

    print("started", flush=True)
    with rp.Pipeline(1, num_threads=2, executor="processes") as pipe:
        image = fn.halve(fn.readers.array(np.full((8, 4, 4, 3), 200, np.uint8))[0])
        pipe.set_outputs(fn.python_function(image, function=report, size=1, dtype="float32"))
    print(*next(iter(pipe.loader()))[0].flatten().int().tolist(), flush=True)
    time.sleep(60)
"""


def test_a_plain_script_needs_no_guard_and_leaves_nothing_behind_when_it_is_killed(tmp_path):
    (script := tmp_path / "train.py").write_text(textwrap.dedent(SCRIPT))
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as program:
        try:
            assert program.stdout.readline() == "started\n"
            process, has_torch, level = map(int, program.stdout.readline().split())
            workers = psutil.Process(program.pid).children(recursive=True)
        finally:
            program.kill()
    assert (has_torch, level) == (False, 100)
    assert len(workers) == 3  # with the server that has forked them
    assert process in [worker.pid for worker in workers]
    deadline = time.monotonic() + 10
    while any(map(is_alive, workers)):
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a process adopt orphans")
def test_dropped_pipelines_leave_no_orphans_though_a_data_loader_forks_as_they_start():
    code = """
        import ctypes, gc, psutil, numpy as np, torch, rocal_py as rp
        ctypes.CDLL(None).prctl(36, 1)  # adopts orphans, as a container's first process does
        for _ in range(3):
            with rp.Pipeline(1, num_threads=2, executor="processes") as pipe:
                pipe.set_outputs(rp.fn.readers.array(np.zeros((8, 4, 4, 3), np.uint8))[0])
            other = torch.utils.data.DataLoader(range(8), num_workers=2, persistent_workers=True)
            assert len([*zip(pipe.loader(), other)]) == 8
            del pipe, other
            gc.collect()
        print(psutil.Process().children(recursive=True))
    """
    command = [sys.executable, "-c", textwrap.dedent(code)]
    assert subprocess.run(command, capture_output=True, text=True, timeout=200).stdout == "[]\n"


def test_what_the_users_function_prints_reaches_a_redirected_output(capfd, monkeypatch):
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)

    def graph():
        image = fn.readers.array(np.zeros((1, 4, 4, 3), np.uint8))[0]
        return fn.python_function(image, function=lambda pixels: print("seen") or pixels)

    fingerprints(built(graph, executor="processes", num_threads=1).batches())
    assert capfd.readouterr().out == "seen\n"


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_the_heap_takes_few_maps_and_gives_back_its_pages():
    file = SharedFile()
    heap = SharedHeap(file)
    arrays = [heap.allocate((25_000,), np.int32) for _ in range(200)]
    for number, array in enumerate(arrays):
        array[:] = number
    assert [set(array[[0, -1]]) for array in arrays] == [{number} for number in range(200)]
    assert len({heap.locate(array)[0] for array in arrays}) < 8
    del arrays[1:], array
    heap.trim(0)
    assert os.fstat(file.descriptor).st_blocks * 512 < 2 * 100_000
    assert heap.locate(np.zeros(3)) is None


def test_huge_pages_keep_what_was_written_and_are_shared_and_given_back():
    file = SharedFile()
    heap = SharedHeap(file)
    small = heap.allocate((100,), np.uint8)
    small[:] = 1
    arrays = [heap.allocate((3 * HUGE_PAGE + 5,), np.uint8) for _ in range(6)]
    for number, array in enumerate(arrays):
        array[:] = number
        use_huge_pages(array)
    for number, array in enumerate(arrays):
        segment, start = heap.locate(array)
        seen = np.frombuffer(file.map(*segment), np.uint8, len(array), start)
        assert seen.ctypes.data % HUGE_PAGE == array.ctypes.data % HUGE_PAGE == 0
        assert seen.min() == seen.max() == number
    del arrays[:], array
    heap.trim(0)
    assert os.fstat(file.descriptor).st_blocks * 512 < HUGE_PAGE
    assert small.sum() == 100


def test_on_a_first_run_other_processes_compile_kernels(tmp_path):
    code = """
        from rocal_py.builtins.ahead import compile_ahead
        from rocal_py.codecs.jpeg import decoder
        from rocal_py.kernels.cpu import kernel
        from rocal_py.kernels.gpu.linking import block_sizes

        kernel.usable_cores = lambda: 2
        decoder.compile_ahead()
        compile_ahead(block_sizes, 0, 0)
        block_sizes(0, 0)
        decoder.decode_window.compile()
        print(decoder.decode_window._compiled.cache_hits, len(block_sizes.stats.cache_hits))
    """
    environment = {**os.environ, "ROCAL_PY_CACHE": str(tmp_path)}
    command = [sys.executable, "-c", textwrap.dedent(code)]
    assert subprocess.run(command, env=environment, capture_output=True, text=True).stdout == "1 1\n"
