"""With no GPU, `device: cuda` gets Triton's interpreter and the host's memory."""

import contextlib
import dataclasses

import numpy as np
import pytest
import torch

pytest.importorskip("triton")

from rocal_py.engine.gpu import backend, device


class HostStream:
    device = torch.device("cpu")
    memory = 2**36

    def __init__(self, name):
        pass

    def working(self):
        return contextlib.nullcontext()

    aside = working

    def end_of_work(self):
        return "ended"

    def hand_over(self, end, tensors):
        assert end == "ended"
        assert all(isinstance(tensor, torch.Tensor) for tensor in tensors)


def tune_interpreter(monkeypatch):
    """It gets a GPU's fused multiply-add, and is spared two costs that are most of its time."""
    from triton.runtime import interpreter

    def fma(x, y, z):
        exact = x.data.astype(np.float64) * y.data + z.data
        return interpreter.TensorHandle(exact.astype(z.data.dtype), z.dtype.scalar)

    def call(function, *arguments, **keywords):
        if function.fn.__module__.startswith("triton"):
            return patch_and_call(function, *arguments, **keywords)
        return function.rewrite()(*arguments, **keywords)  # the launch has patched the language already

    builder, patch_and_call = interpreter.interpreter_builder, interpreter.InterpretedFunction.__call__
    monkeypatch.setattr(builder, "create_fma", fma)
    monkeypatch.setattr(builder, "options", dataclasses.replace(builder.options, sanitize_overflow=False))
    monkeypatch.setattr(interpreter.InterpretedFunction, "__call__", call)


@pytest.fixture(autouse=True)
def some_gpu(monkeypatch):
    if not torch.cuda.is_available():
        monkeypatch.setattr(device, "check_device", lambda name: None)
        monkeypatch.setattr(device, "rank_device", lambda name: HostStream.device)
        monkeypatch.setattr(backend, "GpuStream", HostStream)
        tune_interpreter(monkeypatch)
    with np.errstate(all="ignore"):  # lanes that are not used divide by zero
        yield
