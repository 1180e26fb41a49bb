import os
import sys
from types import SimpleNamespace

import pytest

from rocal_py.system import machine
from tests.helpers import python

MB = 2**20


@pytest.fixture
def cgroups(tmp_path, monkeypatch):
    """A machine with 64 cores and 1,000 MB free, and the given control group files."""
    monkeypatch.setattr(machine, "_CGROUP_MOUNT", tmp_path)
    monkeypatch.setattr(machine, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(machine.psutil, "virtual_memory", lambda: SimpleNamespace(available=1000 * MB))

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{text}\n")

    return write


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({}, 64),
        ({"own": "0::/", "cpu.max": "max 100000"}, 64),
        ({"own": "0::/", "cpu.max": "50000 100000"}, 1),
        ({"own": "0::/job/step", "job/cpu.max": "250000 100000", "job/step/cpu.max": "max 100000"}, 3),
        ({"own": "3:cpu,cpuacct:/pod", "cpu/cpu.cfs_quota_us": 400, "cpu/cpu.cfs_period_us": 100}, 4),
        ({"own": "3:cpu,cpuacct:/", "cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100}, 64),
    ],
)
def test_cores(cgroups, files, cores):
    cgroups(files)
    assert machine.usable_cores() == cores


@pytest.mark.parametrize(
    ("files", "megabytes"),
    [
        ({}, 1000),
        ({"own": "0::/", "memory.max": "max", "memory.current": 5 * MB}, 1000),
        ({"own": "0::/job/step", "job/memory.max": 100 * MB, "job/memory.current": 30 * MB}, 70),
        (
            {
                "own": "0::/",
                "memory.max": 100 * MB,
                "memory.current": 90 * MB,
                "memory.stat": f"anon {40 * MB}\ninactive_file {30 * MB}\nactive_file {20 * MB}",
            },
            60,
        ),
        (
            {
                "own": "9:memory:/pod",
                "memory/memory.limit_in_bytes": 100 * MB,
                "memory/memory.usage_in_bytes": 90 * MB,
                "memory/memory.stat": f"inactive_file 0\ntotal_inactive_file {30 * MB}",
            },
            40,
        ),
    ],
)
def test_memory(cgroups, files, megabytes):
    cgroups(files)
    assert machine.available_memory() == megabytes * MB


@pytest.mark.parametrize(
    ("environment", "gpus", "ranks"),
    [
        ({}, 8, 1),
        ({"LOCAL_WORLD_SIZE": "4", "WORLD_SIZE": "32"}, 8, 4),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "6"}, 0, 6),
        ({"SLURM_STEP_TASKS_PER_NODE": "4(x2),3", "SLURM_NODEID": "1"}, 1, 4),
        ({"SLURM_STEP_TASKS_PER_NODE": "4(x2),3", "SLURM_NODEID": "2"}, 1, 3),
        ({"SLURM_STEP_TASKS_PER_NODE": "1(x2)", "LOCAL_WORLD_SIZE": "8"}, 8, 8),
        ({"SLURM_TASKS_PER_NODE": "16"}, 1, 1),
        ({"WORLD_SIZE": "3", "LOCAL_RANK": "0"}, 0, 3),
        ({"WORLD_SIZE": "16", "LOCAL_RANK": "1"}, 8, 8),
    ],
)
def test_local_ranks(monkeypatch, environment, gpus, ranks):
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.setitem(
        sys.modules, "torch", SimpleNamespace(cuda=SimpleNamespace(device_count=lambda: gpus))
    )
    assert machine.local_rank_count() == ranks


@pytest.mark.parametrize(
    ("environment", "bound_to", "cores"),
    [
        ({"LOCAL_WORLD_SIZE": "8"}, 64, 8),
        ({"LOCAL_WORLD_SIZE": "8", "TORCHELASTIC_RUN_ID": "none"}, 8, 8),
        ({"SLURM_STEP_TASKS_PER_NODE": "8", "SLURM_CPUS_PER_TASK": "8"}, 8, 8),
        ({"SLURM_STEP_TASKS_PER_NODE": "4", "SLURM_CPUS_ON_NODE": "32"}, 32, 8),
        ({"SLURM_STEP_TASKS_PER_NODE": "1", "LOCAL_WORLD_SIZE": "4", "SLURM_CPUS_PER_TASK": "16"}, 16, 4),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "4"}, 16, 16),
        ({"OMPI_COMM_WORLD_LOCAL_SIZE": "4"}, 32, 16),  # two ranks on each socket
    ],
)
def test_a_rank_that_is_bound_to_its_own_cores_uses_them_all(
    cgroups, monkeypatch, environment, bound_to, cores
):
    monkeypatch.setattr(os, "environ", environment)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(64 if process else bound_to))
    assert machine.rank_cores() == cores


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize(("limit", "usage"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_memory_under_ulimit(limit, usage):
    program = f"""
import psutil, resource
from rocal_py.system.machine import available_memory
resource.setrlimit(resource.{limit}, (psutil.Process().memory_info().{usage} + 100 * 2**20, -1))
print(available_memory())
"""
    assert 50 * MB < int(python("-c", program)) <= 100 * MB
