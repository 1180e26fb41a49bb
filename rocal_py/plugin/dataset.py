"""`pipe.dataset()`: a pipeline as an `IterableDataset`, for a DataLoader of the user's own.

Each worker process of that DataLoader holds a copy of the pipeline. They agree on the epoch through shared
memory.
"""

import ctypes
import multiprocessing
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from torch.utils.data import IterableDataset, get_worker_info

from rocal_py.engine.batch import Batch
from rocal_py.engine.epochs import EpochTracker, Progress, checked_uint32
from rocal_py.engine.session import Session
from rocal_py.engine.tensors import to_tensors
from rocal_py.errors import GraphError, StateError
from rocal_py.plugin.frameworks import called_from

_UNSET = -1
_ITERATION_SLOTS = 16
"""How many iterations can wait at once for some of their workers to start."""


class _IterationSlot(ctypes.Structure):
    """A record in shared memory of where one iteration of a DataLoader starts.

    `key` identifies the iteration, and `pending_workers` counts the workers that have yet to read the record.
    """

    _fields_ = [(name, ctypes.c_int64) for name in ("key", "epoch", "batch", "pending_workers")]


class _MainProcessIterator(Iterator[Batch]):
    """An iterator over one epoch, for a DataLoader without workers.

    torchdata's `StatefulDataLoader` saves and loads its state. The epoch begins only when the first batch is
    asked for, since that loader also makes iterators that it never reads.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._batches: Iterator[Batch] | None = None

    def __next__(self) -> Batch:
        self._batches = self._batches or self._session.begin()
        return to_tensors(next(self._batches))

    def state_dict(self) -> dict[str, Any]:
        """Returns the current position, or before the first batch the position where the epoch will start."""
        session = self._session
        if self._batches:
            return session.state()
        return session.states.write(session.seed, *session.epochs.upcoming)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Moves to a saved position.

        A state from after the last batch leaves this iterator empty, as `StatefulDataLoader` expects.
        """
        self._session.restore(state)
        self._session.epochs.restore(*self._session.epochs.position)
        self._batches = None


class _WorkerIterator(Iterator[Batch]):
    """An iterator over one worker's share of an epoch, with the state that torchdata keeps for each worker.

    Args:
        session: The worker's copy of the session.
        epoch: The epoch to make.
        batch_indices: The batches that this worker makes. The range may run past the epoch's end.
        on_resume: Called with the epoch and the seed after a state has been loaded.
    """

    def __init__(
        self, session: Session, epoch: int, batch_indices: range, on_resume: Callable[[int, int], None]
    ) -> None:
        self._session = session
        self._epoch = epoch
        self._batch_indices = batch_indices
        self._on_resume = on_resume
        self._batches: Iterator[Batch] | None = None

    def __next__(self) -> Batch:
        session = self._session
        batch_indices = self._batch_indices
        if self._batches is None:
            progress = Progress(session.seed, self._epoch, batch_indices.start)
            self._batches = session.open(progress, stride=batch_indices.step)
        self._batch_indices = batch_indices[1:]
        return to_tensors(next(self._batches))

    def state_dict(self) -> dict[str, Any]:
        """Returns the state from which this worker would make its next batch."""
        return self._session.states.write(self._session.seed, self._epoch, self._batch_indices.start)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Moves to a position that this worker saved.

        Raises:
            StateError: The state does not fit the pipeline, or has another world size, batch size or
                parameters.
        """
        session = self._session
        saved = session.states.read(state)
        if saved.restarts or saved.parameters != session.graph.snapshot():
            raise StateError(
                "workers resume only with the world size, batch size and parameters that they saved"
            )
        session.adopt_seed(session.seed_after(saved))
        self._epoch = saved.epoch
        self._batches = None
        self._batch_indices = range(saved.batch, self._batch_indices.stop, self._batch_indices.step)
        self._on_resume(saved.epoch, session.seed)


class Batches(IterableDataset[Batch]):
    """A torch data set whose items are whole batches, for a `DataLoader(batch_size=None)`.

    Get one from `Pipeline.dataset()`. Workers take turns at making the batches, so each batch comes once and
    in the usual order. Once workers have run, live parameter updates and the pipeline's own saved state are
    refused, because they cannot reach the workers' copies.

    Args:
        session: The session of the pipeline that makes the batches.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        # Memory from the spawn context reaches forked and spawned workers alike.
        context = multiprocessing.get_context("spawn")
        self._next_epoch = context.Value("q", _UNSET)
        """The epoch of the next iteration. Until workers are used it is unset, and the session decides."""
        self._resumed_seed = context.RawValue("q", _UNSET)
        """The seed of a state that workers have loaded, kept for the workers of later iterations."""
        self._slots = context.RawArray(_IterationSlot, _ITERATION_SLOTS)
        weakref.finalize(self, _resume_after_workers, self._next_epoch.get_obj(), session.epochs)
        self._resolve_rank_and_seed()
        session.guards.add(self)
        for parameter in session.graph.parameters.values():
            parameter.guards.add(self)

    @classmethod
    def of(cls, session: Session) -> "Batches":
        """Returns the session's data set, and creates it if there is none.

        A session has one at a time, so that a new DataLoader goes on where the last one ended.

        Args:
            session: The session of the pipeline that makes the batches.

        Returns:
            The same object for as long as anything refers to it.
        """
        existing = [guard for guard in session.guards if isinstance(guard, cls)]
        return existing[0] if existing else cls(session)

    def __getstate__(self) -> dict[str, object]:
        self._resolve_rank_and_seed()
        return vars(self)

    def __len__(self) -> int:
        """Returns the number of batches that this rank gets in an epoch."""
        return len(self._session)

    def __iter__(self) -> Iterator[Batch]:
        """Returns an iterator over the next epoch's batches, or in a worker over that worker's share."""
        session = self._session
        worker = get_worker_info()
        if worker is None and not self._in_workers:
            return _MainProcessIterator(session)
        worker_id = worker.id if worker else 0
        worker_count = worker.num_workers if worker else 1
        # torch seeds each worker with its id plus a base seed, which the workers of one iterator share.
        base_seed = worker.seed - worker.id if worker else _UNSET
        epoch, batch = self._join_iteration(base_seed, worker_count)
        if self._resumed_seed.value != _UNSET:
            session.adopt_seed(self._resumed_seed.value)
        return _WorkerIterator(
            session, epoch, range(batch + worker_id, 2**32, worker_count), self._resume_after
        )

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch of the next iteration. Without this call, epochs advance by themselves.

        Args:
            epoch: A whole number from 0 to 2**32 - 1.

        Raises:
            GraphError: `epoch` is out of range, or Accelerate has prepared the DataLoader and would shard
                batches that are sharded already.
        """
        # Accelerate calls this before each iteration on every rank, so all ranks raise together.
        if called_from("accelerate.data_loader", depth=1) and self._session.sampler.shard[1] > 1:
            raise GraphError(
                "Accelerate would share out batches that are sharded already, and lose samples; "
                "give `prepare` pipe.loader(), or leave this DataLoader out of it"
            )
        if self._in_workers:
            self._next_epoch.value = checked_uint32(epoch, "an epoch")
        else:
            self._session.epochs.set_epoch(epoch)

    def check(self, changes: object) -> None:
        """Refuses parameter updates, and saving or loading state, once workers have run.

        The session and its parameters call this method, since the data set is one of their `guards`.

        Args:
            changes: The proposed updates. They are not looked at.

        Raises:
            StateError: The pipeline runs in DataLoader workers.
        """
        if self._in_workers:
            raise StateError(
                "this pipeline runs in DataLoader workers, which live updates and saved state cannot reach; "
                "use pipe.loader(), or a schedule"
            )

    @property
    def _in_workers(self) -> bool:
        """Whether a DataLoader worker has iterated over this data set."""
        return bool(self._next_epoch.get_obj().value != _UNSET)

    def _join_iteration(self, key: int, worker_count: int) -> tuple[int, int]:
        """Returns the epoch and the batch at which a worker's iteration starts.

        The first worker to call decides them for the others. The workers of one iteration find each other by
        `key`, since iterations may overlap, or lose a worker early.
        """
        with self._next_epoch.get_lock():
            slot = next((other for other in self._slots if other.pending_workers and other.key == key), None)
            if slot is None:
                start = (self._next_epoch.value, 0) if self._in_workers else self._session.epochs.upcoming
                slot = min(self._slots, key=lambda other: (other.pending_workers > 0, other.epoch))
                slot.key = key
                slot.epoch, slot.batch = start
                slot.pending_workers = worker_count
                self._next_epoch.value = slot.epoch + 1
            slot.pending_workers -= 1
            return slot.epoch, slot.batch

    def _resume_after(self, epoch: int, seed: int) -> None:
        """Makes later iterations follow on from the state that a worker has loaded."""
        with self._next_epoch.get_lock():
            self._next_epoch.value = epoch + 1
            self._resumed_seed.value = seed

    def _resolve_rank_and_seed(self) -> None:
        """Looks up the rank and the seed now, because a worker cannot ask the process group for them."""
        _ = self._session.sampler.shard, self._session.seed


def _resume_after_workers(next_epoch: Any, epochs: EpochTracker) -> None:
    """Moves the pipeline past the epochs that workers have made, when its data set is discarded."""
    if next_epoch.value > epochs.upcoming[0]:
        epochs.restore(next_epoch.value, 0)
