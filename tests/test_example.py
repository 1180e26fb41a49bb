"""examples/train.py, as its docstring says to run it."""

import os
import re

from tests.helpers import TORCHRUN, python


def test_it_learns_the_sample_set_under_torchrun_and_resumes_under_python(tmp_path):
    script = "examples/train.py", "--checkpoint", tmp_path / "saved.pt", "--epochs", 20
    output = python(*TORCHRUN, "--nproc-per-node=2", *script, env={**os.environ, "GLOO_SOCKET_IFNAME": "lo"})
    assert float(re.findall(r"epoch 19: accuracy (.*)", output)[0]) > 0.6
    assert python(*script) == ""
