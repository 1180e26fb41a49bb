"""How much of the machine this process may use."""

import contextlib
import math
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

import psutil

_CGROUP_MOUNT = Path("/sys/fs/cgroup")
_OWN_CGROUPS = Path("/proc/self/cgroup")

# Set by Open MPI, MPICH and Intel MPI, and MVAPICH.
_MPI_SIZE_VARIABLES = ("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "MV2_COMM_WORLD_LOCAL_SIZE")
_LOCAL_SIZE_VARIABLES = ("LOCAL_WORLD_SIZE", *_MPI_SIZE_VARIABLES)  # the first by torchrun and Accelerate


def usable_cores() -> int:
    """The cores that the process may run on, or fewer if its container has a CPU quota."""
    return _within_quota(_affinity(0))


def rank_cores() -> int:
    """This rank's share of the cores that its job has on this machine, and no more than it may run on."""
    return max(min(usable_cores(), _within_quota(_job_cores()) // local_ranks()), 1)


def _job_cores() -> int:
    """The cores of all ranks on this machine together. A launcher may have bound each to a part of them."""
    if (tasks := _slurm_tasks_here()) > 1:
        return tasks * _count("SLURM_CPUS_PER_TASK") or _count("SLURM_CPUS_ON_NODE") or _container_cores()
    if any(map(_count, _MPI_SIZE_VARIABLES)):
        return _container_cores()
    # torchrun's ranks are its children, and those of Lightning's launcher have their first rank's cores.
    launched = "TORCHELASTIC_RUN_ID" in os.environ
    return max(_affinity(0), _affinity(os.getppid()) if launched else 0)


def _affinity(process: int) -> int:
    with contextlib.suppress(AttributeError, OSError):  # only Linux binds processes
        return len(os.sched_getaffinity(process))
    return os.cpu_count() or 1


def _container_cores() -> int:
    """A control group lists its cores as "0-7,16-23"."""
    for group in _cgroups("cpuset"):
        listed = _text(group / "cpuset.cpus.effective") or _text(group / "cpuset.effective_cpus")
        if runs := re.findall(r"(\d+)(?:-(\d+))?", listed):
            return sum(int(last or first) - int(first) + 1 for first, last in runs)
    return os.cpu_count() or 1


def _within_quota(cores: int) -> int:
    for group in _cgroups("cpu"):
        match _numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period] if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores


def available_memory() -> int:
    """The bytes that the process can still take without swapping, or passing a container's or `ulimit`'s."""
    available = psutil.virtual_memory().available
    for group in _cgroups("memory"):
        if limits := _numbers(group, "memory.max", "memory.high", "memory.limit_in_bytes"):
            used = sum(_numbers(group, "memory.current", "memory.usage_in_bytes"))
            available = min(available, min(limits) - max(0, used - _file_cache(group)))
    if sys.platform == "linux":
        process = psutil.Process()
        usage = process.memory_info()
        for kind, used in (psutil.RLIMIT_AS, usage.vms), (psutil.RLIMIT_DATA, usage.data):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                available = min(available, limit - used)
    return max(0, available)


def local_ranks() -> int:
    """How many processes of this training job run on this machine."""
    for variable in _LOCAL_SIZE_VARIABLES:
        if count := _count(variable):
            return count
    if (tasks := _slurm_tasks_here()) > 1:
        return tasks
    # Lightning's own launcher and `torch.multiprocessing.spawn` tell only the size of the whole job.
    # One rank for each GPU is the rule, so a job with more ranks than that spans several machines.
    ranks = _count("WORLD_SIZE") or job_rank()[1]
    torch = sys.modules.get("torch")
    gpus = torch.cuda.device_count() if torch and ranks > 1 else 0
    return max(min(ranks, gpus or ranks), _count("LOCAL_RANK") + 1)


def job_rank() -> tuple[int, int]:
    """This process's rank, and the size of its job. No collective call is made."""
    if distributed := _distributed():
        return distributed.get_rank(), distributed.get_world_size()
    return (_count("RANK"), _count("WORLD_SIZE") or 1) if "RANK" in os.environ else (0, 1)


def broadcast_from_rank0(key: str, proposal: int) -> int | None:
    """What the first rank to ask proposed. It goes through the job's store, so no rank waits for another."""
    if not (distributed := _distributed()) or _worker():  # a forked worker must leave the socket alone
        return None
    store = distributed.distributed_c10d._get_default_store()
    return int(store.compare_set(f"rocal_py/{key}", "", str(proposal)))


def loader_workers() -> int:
    """Inside a worker process of a torch DataLoader, how many workers it has; elsewhere 1."""
    return int(worker.num_workers) if (worker := _worker()) else 1


def worker_seed() -> int:
    """Inside a worker process of a torch DataLoader, a number above 0 that torch has drawn for it; else 0."""
    return int(worker.seed) % 2**63 + 1 if (worker := _worker()) else 0


def in_loader_worker() -> bool:
    return _worker() is not None


def _worker() -> Any:
    data = sys.modules.get("torch.utils.data")
    return data.get_worker_info() if data else None


def _distributed() -> ModuleType | None:
    distributed = sys.modules.get("torch.distributed")
    running = distributed and distributed.is_available() and distributed.is_initialized()
    return distributed if running else None


def _count(variable: str) -> int:
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else 0


def _slurm_tasks_here() -> int:
    """`srun` writes the tasks on each node as "4(x2),3". Outside `srun` there is one process."""
    runs = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))
    node = _count("SLURM_NODEID")
    for tasks, nodes in runs:
        node -= int(nodes or 1)
        if node < 0:
            return int(tasks)
    return 1


def _cgroups(controller: str) -> Iterator[Path]:
    """The folders of the process's control group and of those above it, whose limits all apply."""
    for line in _text(_OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # version 2 names no controllers
            own = Path(path.lstrip("/"))
            mount = _CGROUP_MOUNT / controller if controllers else _CGROUP_MOUNT
            yield from (mount / group for group in (own, *own.parents))


def _numbers(group: Path, *files: str) -> list[int]:
    """The numbers in those of the files that exist. The word "max", for no limit, gives none."""
    return [int(word) for file in files for word in _text(group / file).split() if word != "max"]


def _file_cache(group: Path) -> int:
    """Memory that counts as used, but that the kernel gives back on demand."""
    stats = dict(line.split() for line in _text(group / "memory.stat").splitlines())
    return sum(int(stats.get(f"total_{key}", stats.get(key, 0))) for key in ("active_file", "inactive_file"))


def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8")
    except OSError:
        return ""
