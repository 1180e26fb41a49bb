"""A pipeline inside a DataLoader of the user's own, whose worker processes each hold a copy of it."""

import multiprocessing
from collections.abc import Iterator

from torch.utils.data import IterableDataset, get_worker_info

from rocal_py.engine.batch import Batch
from rocal_py.engine.session import Session
from rocal_py.engine.tensors import to_tensors
from rocal_py.engine.timeline import Progress
from rocal_py.errors import StateError

_USED = 3  # the shared numbers are the next epoch and batch, the workers that have begun it, and this flag
_UNSET = -1


class Batches(IterableDataset[Batch]):
    """Workers take turns at the batches, so they come once each and in the usual order."""

    def __init__(self, session: Session) -> None:
        self._session = session
        # Memory from the spawn context reaches forked and spawned workers alike.
        self._shared = multiprocessing.get_context("spawn").Array("q", [_UNSET, 0, 0, False])
        self._settle()
        for guards in (
            session.guards,
            *(parameter.guards for parameter in session.graph.parameters.values()),
        ):
            guards.add(self)

    def __getstate__(self) -> dict[str, object]:
        self._settle()
        return vars(self)

    def __len__(self) -> int:
        return len(self._session)

    def __iter__(self) -> Iterator[Batch]:
        session, worker = self._session, get_worker_info()
        if worker is None and not self._shared[_USED]:
            return map(to_tensors, session.begin())
        share = (worker.id, worker.num_workers) if worker else (0, 1)
        return map(to_tensors, session.open(Progress(session.seed, *self._arrive(share[1])), share=share))

    def set_epoch(self, epoch: int) -> None:
        if self._shared[_USED]:
            self._shared[:_USED] = epoch, 0, 0
        else:
            self._session.timeline.set_epoch(epoch)

    def check(self) -> None:
        if self._shared[_USED]:
            raise StateError(
                "this pipeline runs in DataLoader workers, which live updates and saved state cannot reach; "
                "use pipe.loader(), or a schedule"
            )

    def _arrive(self, workers: int) -> tuple[int, int]:
        """Where this pass starts. The last worker to ask moves on to the next epoch."""
        with self._shared.get_lock():
            epoch, batch, arrived, _ = self._shared[:]
            if epoch == _UNSET:
                epoch, batch = self._session.timeline.upcoming
            last = arrived + 1 >= workers
            self._shared[:] = (epoch + 1, 0, 0, True) if last else (epoch, batch, arrived + 1, True)
        return epoch, batch

    def _settle(self) -> None:
        """A worker cannot ask the process group for the rank or the seed."""
        _ = self._session.order.shard, self._session.seed
