"""The kernels on other CPUs than this one. Numba chooses its CPU once, so each takes a process of its own."""

import json
import os
import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest
from llvmlite import binding

from rocal_py.builtins.cpu import cpu_has
from tests.kernels.digests import digests


def output_of(module, cpu, features):
    environment = {**os.environ, "NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": features}
    command = [sys.executable, "-m", f"tests.kernels.{module}"]
    root = Path(__file__).parents[2]
    result = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.skipif(not cpu_has("avx512f"), reason="there are no wider forms to compare with")
def test_avx2_gives_the_bytes_of_avx512():
    features = binding.get_host_cpu_features().flatten()
    avx2_alone = re.sub(r"\+(?=avx512|avx10|evex512|avxvnni|avxifma|gfni|amx)", "-", features)
    assert json.loads(output_of("digests", "haswell", avx2_alone)) == digests()


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the other tests run the portable forms")
def test_the_kernels_compile_for_aarch64():
    names = output_of("aarch64", "generic", "").split()
    assert {"run_passes", "resample_uint8", "apply_curves", "lookup", "load_uint8_3"} <= {*names}
