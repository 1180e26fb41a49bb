"""Compares the two back ends."""

import numpy as np
import pytest
import torch

from rocal_py.engine.batch import map_arrays, on_host
from tests.ops.harness import pipeline

REAL = torch.cuda.is_available()
needs_gpu = pytest.mark.skipif(not REAL, reason="there is no GPU")


def arrays(batch):
    found = []
    map_arrays(found.append, list(on_host(batch)))
    return found


def assert_alike(ours, theirs, level=1.0, worst=1, share=0.0):
    """All but a `share` of the numbers are within `worst` grey levels, and few differ at all."""
    ours, theirs = arrays(ours), arrays(theirs)
    assert [(a.shape, a.dtype) for a in ours] == [(b.shape, b.dtype) for b in theirs]
    for a, b in zip(ours, theirs, strict=True):
        errors = np.abs(a.astype(float) - b.astype(float)) / (level if a.ndim >= 3 else 1e-9)
        assert np.count_nonzero(~(errors <= worst * 1.001)) <= share * errors.size, errors.max()
        assert errors.size < 100 or errors.mean() <= 0.05 * worst


def grey_level(pipe):
    return max((format.unit / min(format.std) for format in pipe.formats.values()), default=1 / 57)


def compare(images, graph, falls_back=False, **tolerance):
    """Gives the GPU's pipeline. Unless it `falls_back`, the CPU must not have stood in for the GPU."""
    pipe = pipeline(images, graph, device="cuda")
    assert_alike(next(pipe.batches()), next(pipeline(images, graph).batches()), grey_level(pipe), **tolerance)
    assert bool(pipe.stats()["gpu"]["on_cpu"]) == falls_back
    return pipe


def assert_all_on_gpu(pipe):
    assert pipe.stats()["gpu"]["on_cpu"] == []
    assert not pipe.stats()["gpu"]["cpu_batches"]
