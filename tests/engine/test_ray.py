"""Ray's actors give the bytes that threads give, also when an actor or a whole node is lost."""

import importlib.util

import pytest

from tests.helpers import ROOT
from tests.offline_ray import run_offline

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("ray"), reason="Ray is not installed")


def test_every_check_holds_on_a_cluster_of_two_nodes(tmp_path):
    done = run_offline(
        "-m", "tests.engine.ray_cluster", tmp_path, cwd=ROOT, capture_output=True, text=True, timeout=500
    )
    assert done.returncode == 0, done.stderr[-5000:]
