"""examples/train_with_ray.py, on a cluster that this file starts when it runs as a program."""

import importlib.util
import os
import re
import subprocess
import sys

import pytest

import rocal_py as rp
from tests.helpers import ROOT
from tests.offline_ray import assert_offline, run_offline


@pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="Ray is not installed")
def test_the_ranks_together_see_every_sample_once():
    done = run_offline(
        "-m", "tests.engine.test_ray_train", cwd=ROOT, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr[-5000:]
    count = len(rp.load("imagenet_train", data=rp.sample_data()).source)
    epochs = re.findall(r"the ranks saw (.*) samples, (\d+) distinct", done.stdout)
    assert epochs == [(str([count // 2] * 2), str(count))] * 2


def test_the_config_chooses_ray():
    assert rp.load("imagenet_train", "ray", data=rp.sample_data()).session.settings.executor == "ray"


def run_the_example():
    assert_offline()
    os.environ |= {"GLOO_SOCKET_IFNAME": "lo", "RAY_DEDUP_LOGS": "0"}
    import ray

    cluster = ray.init(address="local", num_cpus=4, include_dashboard=False, object_store_memory=2**27)
    try:
        example = sys.executable, ROOT / "examples" / "train_with_ray.py", "--epochs=2"
        environment = os.environ | {"RAY_ADDRESS": cluster.address_info["gcs_address"]}
        subprocess.run(example, env=environment, check=True, timeout=240)
    finally:
        ray.shutdown()


if __name__ == "__main__":
    run_the_example()
