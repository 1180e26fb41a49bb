"""How the pool shares tasks out, seen through workers that finish each one when the test says so."""

import queue
import threading
from collections import deque
from types import SimpleNamespace

import pytest

from rocal_py.engine.executors.pool import Link, Transport, WorkerPool

WORKERS = 4
TIMEOUT = 30


class GatedWorkers(Transport):
    def __init__(self):
        self.sent = queue.Queue()
        self.gates = [threading.Event() for _ in range(12)]

    def publish(self, pipeline):
        return pipeline

    def connect(self):
        return GatedLink(self)


class GatedLink(Link):
    def __init__(self, workers):
        self.workers, self.tasks = workers, deque()

    def load(self, pipeline):
        pass

    def send(self, specs):
        self.tasks.append(specs[0].samples.step)
        self.workers.sent.put(self.tasks[-1])

    def receive(self):
        self.workers.gates[self.tasks[0]].wait()
        return self.tasks.popleft()

    def close(self):
        pass


def submit(pool, task):
    return pool.submit(None, [SimpleNamespace(samples=SimpleNamespace(step=task))])


@pytest.fixture
def busy_pool():
    """A pool whose workers have one task each: those numbered from 0."""
    pool = WorkerPool(workers := GatedWorkers(), WORKERS, None)
    for task in range(WORKERS):
        submit(pool, task)
        assert workers.sent.get(timeout=TIMEOUT) == task
    yield pool, workers
    pool.close()
    for gate in workers.gates:
        gate.set()


def test_a_short_queue_puts_no_task_behind_a_slow_one(busy_pool):
    pool, workers = busy_pool
    slow, *later = [submit(pool, task) for task in (4, 5, 6, 7)]
    workers.gates[0].set()
    assert workers.sent.get(timeout=TIMEOUT) == 4
    for task in (1, 5, 6, 7):
        workers.gates[task].set()
    assert [future.result(TIMEOUT) for future in later] == [5, 6, 7]
    assert not slow.done()


def test_a_long_queue_gives_a_worker_its_next_task_ahead(busy_pool):
    pool, workers = busy_pool
    for task in range(4, 12):
        submit(pool, task)
    workers.gates[0].set()
    assert [workers.sent.get(timeout=TIMEOUT) for _ in range(2)] == [4, 5]
