"""Which GPU `device` means."""

import pytest
import torch

from rocal_py.engine.gpu.device import rank_device
from rocal_py.errors import GraphError
from tests.helpers import train


def test_no_gpu_is_an_error(photos, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(GraphError, match=r"`device` is cuda, but .* no GPU.*; use `device: cpu`"):
        train(photos, config="gpu")


@pytest.mark.parametrize(
    ("name", "current", "rank", "index"),
    [
        ("cuda", 0, "", 0),
        ("cuda", 0, "2", 2),
        ("cuda", 3, "2", 3),
        ("cuda", 0, "5", 1),
        ("cuda:1", 3, "2", 1),
    ],
)
def test_the_ranks_device(name, current, rank, index, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: current)
    monkeypatch.setenv("LOCAL_RANK", rank)
    assert rank_device(name) == torch.device("cuda", index)


def test_an_old_triton_is_refused(photos, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(pytest.importorskip("triton"), "__version__", "3.3.1")
    with pytest.raises(GraphError, match=r"needs Triton 3\.4 or later.*this is Triton 3\.3\.1"):
        train(photos, config="gpu")
