"""A GPU's chunks grow only while the caller waits, and stay within the limits on memory."""

from types import SimpleNamespace

from rocal_py.engine.gpu.chunk_sizes import PINNED_BYTES, ChunkSizes
from rocal_py.engine.gpu.staging import MAX_SOURCE_BYTES
from rocal_py.engine.stats import Stats


def appetites(waits, file=5e4, window=3e5, output=6e5, gpu_memory=80e9):
    """A caller waits for so many seconds before each step of one second."""
    sizes = ChunkSizes(32, stats := Stats())
    staged = SimpleNamespace(
        host_bytes=file, largest_upload=file, source_bytes=window, device_bytes=3 * window
    )
    sizes.learn(staged, 1, output)
    return [stats.add(waiting=wait, caller=1) or sizes.appetite(4, gpu_memory) for wait in waits]


def test_the_first_batch_goes_alone():
    assert ChunkSizes(32, Stats()).appetite(4, 80e9).samples == 32


def test_a_training_loop_keeps_small_chunks_even_after_a_slow_start():
    samples = [appetite.samples for appetite in appetites([15] + [0.01] * 9)]
    assert max(samples) < 350
    assert samples[-1] == 256


def test_chunks_grow_while_the_caller_waits_and_then_shrink():
    samples = [appetite.samples for appetite in appetites([1] * 10 + [0.01] * 10)]
    assert (samples[9], samples[-1]) == (1024, 256)


def test_limits_on_memory_hold_however_long_the_caller_waits():
    waits = [1] * 10
    assert 32 < appetites(waits, gpu_memory=8e9)[-1].samples * 1.5e6 <= 8e9 / 20
    assert appetites(waits, window=4e6, output=0)[-1].samples * 4e6 < MAX_SOURCE_BYTES
    samples, _, chunks = appetites(waits, file=2e7)[-1]
    assert samples == 32
    assert chunks * samples * 2e7 <= PINNED_BYTES
