"""Finds the cores and memory that this process may use, and its rank in a training job."""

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
LOCAL_SIZE_VARIABLE = "LOCAL_WORLD_SIZE"  # set by torchrun and Accelerate
_LOCAL_SIZE_VARIABLES = (LOCAL_SIZE_VARIABLE, *_MPI_SIZE_VARIABLES)


def usable_cores() -> int:
    """Returns how many cores the process may run on, or fewer if its container has a CPU quota."""
    return _within_quota(_affinity(0))


def rank_cores() -> int:
    """Returns this rank's share of its job's cores on this machine: at least 1, at most `usable_cores`."""
    return max(min(usable_cores(), _within_quota(_job_cores()) // local_rank_count()), 1)


def _job_cores() -> int:
    """Returns the cores of all ranks on this machine together. A launcher may bind each rank to a part."""
    if (tasks := _slurm_tasks_here()) > 1:
        return tasks * _env_int("SLURM_CPUS_PER_TASK") or _env_int("SLURM_CPUS_ON_NODE") or _container_cores()
    if any(map(_env_int, _MPI_SIZE_VARIABLES)):
        return _container_cores()
    # torchrun's ranks are its children, and those of Lightning's launcher have their first rank's cores.
    launched = "TORCHELASTIC_RUN_ID" in os.environ
    return max(_affinity(0), _affinity(os.getppid()) if launched else 0)


def _affinity(process: int) -> int:
    """Returns how many cores the process with this id may run on. The id 0 is this process."""
    with contextlib.suppress(AttributeError, OSError):  # only Linux binds processes
        return len(os.sched_getaffinity(process))
    return os.cpu_count() or 1


def _container_cores() -> int:
    """Returns how many cores the process's control group has. The group lists them as "0-7,16-23"."""
    for group in _cgroups("cpuset"):
        listed = _read_text(group / "cpuset.cpus.effective") or _read_text(group / "cpuset.effective_cpus")
        if ranges := re.findall(r"(\d+)(?:-(\d+))?", listed):
            return sum(int(last or first) - int(first) + 1 for first, last in ranges)
    return os.cpu_count() or 1


def _within_quota(cores: int) -> int:
    """Returns `cores`, or fewer if a control group's CPU quota allows fewer."""
    for group in _cgroups("cpu"):
        match _read_numbers(group, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period] if quota > 0:
                cores = min(cores, math.ceil(quota / period))
    return cores


def total_memory() -> int:
    """Returns the bytes of memory that the machine has."""
    return int(psutil.virtual_memory().total)


def available_memory() -> int:
    """Returns the bytes that the process can still take without swapping or exceeding a limit.

    The limits are those of its container and of `ulimit`.
    """
    available = psutil.virtual_memory().available
    for group in _cgroups("memory"):
        if limits := _read_numbers(group, "memory.max", "memory.high", "memory.limit_in_bytes"):
            used = sum(_read_numbers(group, "memory.current", "memory.usage_in_bytes"))
            available = min(available, min(limits) - max(0, used - _page_cache_bytes(group)))
    if sys.platform == "linux":
        process = psutil.Process()
        usage = process.memory_info()
        for kind, used in (psutil.RLIMIT_AS, usage.vms), (psutil.RLIMIT_DATA, usage.data):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                available = min(available, limit - used)
    return max(0, available)


def local_rank_count() -> int:
    """Returns how many processes of this training job run on this machine."""
    for variable in _LOCAL_SIZE_VARIABLES:
        if count := _env_int(variable):
            return count
    if (tasks := _slurm_tasks_here()) > 1:
        return tasks
    # Lightning's own launcher and `torch.multiprocessing.spawn` tell only the size of the whole job.
    # One rank for each GPU is the rule, so a job with more ranks than that spans several machines.
    ranks = _env_int("WORLD_SIZE") or job_rank()[1]
    torch = sys.modules.get("torch")
    gpus = torch.cuda.device_count() if torch and ranks > 1 else 0
    return max(min(ranks, gpus or ranks), _env_int("LOCAL_RANK") + 1)


def job_rank() -> tuple[int, int]:
    """Returns this process's rank and its job's size, or (0, 1) outside a job, with no collective call."""
    if distributed := _distributed():
        return distributed.get_rank(), distributed.get_world_size()
    return (_env_int("RANK"), _env_int("WORLD_SIZE") or 1) if "RANK" in os.environ else (0, 1)


def agree_across_ranks(key: str, proposal: int) -> int | None:
    """Returns a number that all ranks agree on: the `proposal` of the first rank to ask for `key`.

    That need not be rank 0. The number goes through the job's store, so no rank waits for another. The result
    is None if `torch.distributed` is not running, and in a DataLoader's worker process.
    """
    if (
        not (distributed := _distributed()) or _loader_worker_info()
    ):  # a forked worker must leave the socket alone
        return None
    store = distributed.distributed_c10d._get_default_store()
    return int(store.compare_set(f"rocal_py/{key}", "", str(proposal)))


def loader_workers() -> int:
    """Returns how many workers a torch DataLoader has, inside one of its worker processes; elsewhere 1."""
    return int(worker.num_workers) if (worker := _loader_worker_info()) else 1


def worker_seed() -> int:
    """Returns a number above 0 that torch has drawn for this DataLoader worker process; elsewhere 0."""
    return int(worker.seed) % 2**63 + 1 if (worker := _loader_worker_info()) else 0


def in_loader_worker() -> bool:
    """Whether this is a worker process of a torch DataLoader."""
    return _loader_worker_info() is not None


def _loader_worker_info() -> Any:
    """Returns torch's `WorkerInfo`, or None outside a DataLoader's worker. It never imports torch."""
    data = sys.modules.get("torch.utils.data")
    return data.get_worker_info() if data else None


def _distributed() -> ModuleType | None:
    """Returns `torch.distributed` if it has a process group, and else None. It never imports torch."""
    distributed = sys.modules.get("torch.distributed")
    running = distributed and distributed.is_available() and distributed.is_initialized()
    return distributed if running else None


def _env_int(variable: str) -> int:
    """Returns an environment variable as a number, or 0 if it is unset or not all digits."""
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else 0


def _slurm_tasks_here() -> int:
    """Returns how many tasks `srun` started on this node, or 1 outside `srun`.

    `srun` writes the tasks on each node as "4(x2),3".
    """
    entries = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))
    node = _env_int("SLURM_NODEID")
    for tasks, nodes in entries:
        node -= int(nodes or 1)
        if node < 0:
            return int(tasks)
    return 1


def _cgroups(controller: str) -> Iterator[Path]:
    """Yields the folders of the process's control group and of its ancestors, whose limits all apply."""
    for line in _read_text(_OWN_CGROUPS).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # version 2 names no controllers
            own = Path(path.lstrip("/"))
            mount = _CGROUP_MOUNT / controller if controllers else _CGROUP_MOUNT
            yield from (mount / group for group in (own, *own.parents))


def _read_numbers(group: Path, *files: str) -> list[int]:
    """Returns the numbers in whichever of the files exist. The word "max", for no limit, gives none."""
    return [int(word) for file in files for word in _read_text(group / file).split() if word != "max"]


def _page_cache_bytes(group: Path) -> int:
    """Returns the group's page cache, which counts as used memory but which Linux frees on demand."""
    stats = dict(line.split() for line in _read_text(group / "memory.stat").splitlines())
    return sum(int(stats.get(f"total_{key}", stats.get(key, 0))) for key in ("active_file", "inactive_file"))


def _read_text(file: Path) -> str:
    """Returns a file's text, or "" if it cannot be read."""
    try:
        return file.read_text(encoding="utf-8")
    except OSError:
        return ""
