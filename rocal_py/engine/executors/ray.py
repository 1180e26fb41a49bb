"""Workers that are actors on a Ray cluster. Importing this module imports Ray."""

import contextlib
import os
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rocal_py.engine.executors.pool import Link, Transport, WorkerLostError
from rocal_py.engine.spec import BatchSpec
from rocal_py.engine.worker import Failure, PickledPipeline, Reply, Worker
from rocal_py.errors import WorkerError
from rocal_py.system import machine
from rocal_py.system.extras import requires_extra

with requires_extra("ray", WorkerError):
    import ray


class RayTransport(Transport):
    """Starts actors of one CPU each, on the cluster that this process is attached to or `RAY_ADDRESS` names.

    Raises:
        WorkerError: There is no such cluster. It never starts one.
    """

    def __init__(self) -> None:
        if ray.is_initialized():
            return
        advice = "start one with `ray start --head`, name one in RAY_ADDRESS, or call `ray.init` first"
        if os.environ.get("RAY_ADDRESS") == "local":  # which tells Ray to start one
            raise WorkerError(f"`executor: ray` starts no cluster; {advice}")
        try:
            ray.init(address="auto")
        except ConnectionError as error:
            raise WorkerError(f"`executor: ray` finds no cluster; {advice}") from error

    @staticmethod
    def cores() -> int:
        """Returns how many CPUs of the cluster are free."""
        return int(ray.available_resources().get("CPU", 0))

    def publish(self, pipeline: PickledPipeline) -> Any:
        return ray.put((pipeline.data, [np.frombuffer(buffer, np.uint8) for buffer in pipeline.buffers]))

    def connect(self) -> Link:
        return _ActorLink()


class _Actor:
    """A `Worker` on Ray."""

    def __init__(self) -> None:
        self._worker = Worker()
        # The default budget of its caches is then one core's share of its node's.
        context = ray.get_runtime_context()
        (node,) = (node for node in ray.nodes() if node["NodeID"] == context.get_node_id())  # type: ignore[no-untyped-call]
        os.environ[machine.LOCAL_SIZE_VARIABLE] = str(max(int(node["Resources"]["CPU"]), 1))

    def load(self, pipeline: tuple[bytes, list[Any]]) -> Failure | None:
        """See `Worker.load`."""
        try:
            self._worker.load(*pipeline)
        except Exception as error:
            return Failure.of(error)
        return None

    def make(self, specs: Sequence[BatchSpec]) -> Reply:
        """See `Worker.make`."""
        return self._worker.make(specs)


class _ActorLink(Link):
    """The trainer's side of an actor. Ray restarts nothing: the pool sends the work to another actor."""

    def __init__(self) -> None:
        self._actor: Any = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(_Actor).remote()
        self._replies: deque[Any] = deque()

    def load(self, pipeline: Any) -> None:
        with _noticing_loss():
            failure = ray.get(self._actor.load.remote(pipeline))
        if failure:
            raise failure.error()

    def send(self, specs: Sequence[BatchSpec]) -> None:
        self._replies.append(self._actor.make.remote(specs))

    def receive(self) -> Reply:
        with _noticing_loss():
            reply: Reply = ray.get(self._replies.popleft())
        return reply

    def close(self) -> None:
        if ray.is_initialized():
            ray.kill(self._actor)


@contextlib.contextmanager
def _noticing_loss() -> Iterator[None]:
    errors = ray.exceptions
    try:
        yield
    except (
        errors.RayActorError,
        errors.ObjectLostError,
        errors.NodeDiedError,
        errors.OutOfMemoryError,
    ) as error:
        raise WorkerLostError(str(error).strip()) from error
