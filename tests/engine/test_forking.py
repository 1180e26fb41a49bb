"""A fork, as a DataLoader makes for each worker, while other threads are busy."""

import multiprocessing
import threading
import time

import pytest

from rocal_py.builtins.compiler import COMPILER_LOCK
from rocal_py.system import forking
from tests.helpers import python

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


def forked_while_held(lock, seconds):
    """Whether a child that is forked while another thread holds the lock can take it."""
    held, done = threading.Event(), threading.Event()

    def hold():
        with lock:
            held.set()
            done.wait(seconds)

    def take():
        with lock:
            pass

    (holder := threading.Thread(target=hold)).start()
    held.wait()
    (child := multiprocessing.get_context("fork").Process(target=take)).start()
    done.set()
    holder.join()
    child.join(20)
    child.kill()
    return child.exitcode == 0


def test_a_child_gets_our_locks_unlocked():
    assert forked_while_held(forking.Lock(), 20)


def test_a_fork_waits_for_the_compiler():
    assert forked_while_held(COMPILER_LOCK, 0.3)


def test_a_fork_waits_for_a_running_task():
    begun, steps = threading.Event(), []

    def task():
        with forking.delaying_forks():
            begun.set()
            time.sleep(0.2)
            steps.append("done")

    threading.Thread(target=task).start()
    begun.wait()
    (child := multiprocessing.get_context("fork").Process(target=lambda: steps[0])).start()
    child.join()
    assert child.exitcode == 0


@pytest.mark.parametrize("pause", [0, 0.1])
def test_workers_start_while_another_loader_loads_its_kernels(photos, pause):
    program = f"""
import sys, time, rocal_py as rp
from torch.utils.data import DataLoader
first = rp.load("heavy", data=sys.argv[1], batch_size=4, num_threads=4)
second = rp.load("imagenet_val", data=sys.argv[1], batch_size=4)
workers = DataLoader(second.dataset(), batch_size=None, num_workers=1, timeout=200)
batches = iter(first.loader())
time.sleep({pause})
print(len(list(zip(batches, workers))))
"""
    assert python("-c", program, photos) == "6\n"


def test_a_fork_waits_for_the_import_of_torch():
    program = """
import os, signal, sys, threading, time, numpy as np, rocal_py as rp
serve = lambda: rp.load("imagenet_val", size=8, resize=8).apply(np.zeros((9, 9, 3), np.uint8))
threading.Thread(target=serve).start()
while "torch" not in sys.modules:
    time.sleep(0.001)
if not os.fork():
    signal.alarm(200)
    os._exit(serve().shape != (3, 8, 8))
print(os.wait()[1])
"""
    assert python("-c", program) == "0\n"
