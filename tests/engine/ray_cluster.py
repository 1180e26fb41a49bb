"""Starts a Ray cluster of two nodes on this machine, and runs the checks of every executor on it.

Run it only through `tests.offline_ray`, which keeps Ray from reaching anything but loopback.
"""

import os
import signal
import sys
from pathlib import Path

import psutil
import pytest
import ray
from ray.cluster_utils import Cluster

import rocal_py as rp
from tests.engine import executors
from tests.helpers import train, write_photos
from tests.offline_ray import assert_offline


def main(folder):
    assert_offline()
    photos = write_photos(folder / "photos")
    with pytest.raises(rp.WorkerError, match="finds no cluster"):
        train(photos, executor="ray").batches()
    assert not ray.is_initialized()

    node = {"num_cpus": 1, "object_store_memory": 2**27}  # so that each has one of two workers
    cluster = Cluster(initialize_head=True, head_node_args={**node, "include_dashboard": False})
    try:
        second = cluster.add_node(**node)
        os.environ["RAY_ADDRESS"] = cluster.address
        on_ray = {"executor": "ray", "num_workers": 2}
        for check in (executors.check_batches_and_resuming, executors.check_live_updates):
            check(photos, **on_ray)
        executors.check_images_of_any_size(photos, executor="ray", num_workers=1)
        executors.check_bad_files(folder / "bad", executor="ray", num_workers=1)
        executors.check_recipes(executor="ray", num_workers=1)
        executors.check_a_crash_is_an_error(photos, **on_ray)
        executors.check_survives(photos, lambda process: os.kill(process, signal.SIGKILL), **on_ray)

        def lose_the_second_node(_):
            raylet = second.all_processes["raylet"][0].process.pid
            running = (process.info for process in psutil.process_iter(["ppid", "cmdline"], ad_value=()))
            assert any(one["ppid"] == raylet and "Actor" in " ".join(one["cmdline"]) for one in running)
            cluster.remove_node(second, allow_graceful=False)

        executors.check_survives(photos, lose_the_second_node, **on_ray)
    finally:
        ray.shutdown()
        cluster.shutdown()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
