"""A pipeline inside a DataLoader of the user's own, whose worker processes each hold a copy of it."""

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
_PASSES = 16


class _Pass(ctypes.Structure):
    """A pass of a DataLoader, and how many of its workers have yet to ask where it starts."""

    _fields_ = [(name, ctypes.c_int64) for name in ("key", "epoch", "batch", "awaited")]


class _OwnPass(Iterator[Batch]):
    """A pass in the pipeline's own process. torchdata's `StatefulDataLoader` saves and loads its state.

    It begins with its first batch, since that loader also makes passes that it never reads.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._batches: Iterator[Batch] | None = None

    def __next__(self) -> Batch:
        self._batches = self._batches or self._session.begin()
        return to_tensors(next(self._batches))

    def state_dict(self) -> dict[str, Any]:
        session = self._session
        return (
            session.state() if self._batches else session.states.write(session.seed, *session.epochs.upcoming)
        )

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """A state from after the last batch leaves this pass empty, as that loader expects."""
        self._session.restore(state)
        self._session.epochs.restore(*self._session.epochs.position)
        self._batches = None


class _WorkerPass(Iterator[Batch]):
    """A worker's turns at the batches of one epoch, with the state that torchdata keeps for each worker."""

    def __init__(
        self, session: Session, epoch: int, turns: range, on_resume: Callable[[int, int], None]
    ) -> None:
        self._session = session
        self._epoch = epoch
        self._turns = turns
        self._on_resume = on_resume
        self._batches: Iterator[Batch] | None = None

    def __next__(self) -> Batch:
        session, turns = self._session, self._turns
        if self._batches is None:
            self._batches = session.open(Progress(session.seed, self._epoch, turns.start), stride=turns.step)
        self._turns = turns[1:]
        return to_tensors(next(self._batches))

    def state_dict(self) -> dict[str, Any]:
        return self._session.states.write(self._session.seed, self._epoch, self._turns.start)

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        session = self._session
        saved = session.states.read(state)
        if saved.restarts or saved.parameters != session.graph.snapshot():
            raise StateError(
                "workers resume only with the world size, batch size and parameters that they saved"
            )
        session.adopt_seed(saved.seed, saved.is_own_rank)
        self._epoch, self._batches = saved.epoch, None
        self._turns = range(saved.batch, self._turns.stop, self._turns.step)
        self._on_resume(saved.epoch, session.seed)


class Batches(IterableDataset[Batch]):
    """Workers take turns at the batches, so they come once each and in the usual order."""

    def __init__(self, session: Session) -> None:
        self._session = session
        # Memory from the spawn context reaches forked and spawned workers alike.
        context = multiprocessing.get_context("spawn")
        self._next_epoch = context.Value("q", _UNSET)
        """Unset until workers are used; until then the session's own timeline counts."""
        self._resumed_seed = context.RawValue("q", _UNSET)
        """That of a state which workers have loaded, for the workers after them."""
        self._passes = context.RawArray(_Pass, _PASSES)
        weakref.finalize(self, _hand_back, self._next_epoch.get_obj(), session.epochs)
        self._settle()
        session.guards.add(self)
        for parameter in session.graph.parameters.values():
            parameter.guards.add(self)

    @classmethod
    def of(cls, session: Session) -> "Batches":
        """A session has one at a time, so that a new DataLoader goes on where the last one ended."""
        living = [guard for guard in session.guards if isinstance(guard, cls)]
        return living[0] if living else cls(session)

    def __getstate__(self) -> dict[str, object]:
        self._settle()
        return vars(self)

    def __len__(self) -> int:
        return len(self._session)

    def __iter__(self) -> Iterator[Batch]:
        session, worker = self._session, get_worker_info()
        if worker is None and not self._in_workers:
            return _OwnPass(session)
        number, workers = (worker.id, worker.num_workers) if worker else (0, 1)
        epoch, batch = self._arrive(worker.seed - worker.id if worker else _UNSET, workers)
        if self._resumed_seed.value != _UNSET:
            session.adopt_seed(self._resumed_seed.value)
        return _WorkerPass(session, epoch, range(batch + number, 2**32, workers), self._resume_after)

    def set_epoch(self, epoch: int) -> None:
        # Accelerate names the epoch before each pass, on every rank.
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
        if self._in_workers:
            raise StateError(
                "this pipeline runs in DataLoader workers, which live updates and saved state cannot reach; "
                "use pipe.loader(), or a schedule"
            )

    @property
    def _in_workers(self) -> bool:
        return bool(self._next_epoch.get_obj().value != _UNSET)

    def _arrive(self, key: int, workers: int) -> tuple[int, int]:
        """Where a pass starts. Its workers share a key, since passes may overlap, or lose a worker early."""
        with self._next_epoch.get_lock():
            begun = next((one for one in self._passes if one.awaited and one.key == key), None)
            if begun is None:
                start = (self._next_epoch.value, 0) if self._in_workers else self._session.epochs.upcoming
                begun = min(self._passes, key=lambda one: (one.awaited > 0, one.epoch))
                begun.key, (begun.epoch, begun.batch), begun.awaited = key, start, workers
                self._next_epoch.value = begun.epoch + 1
            begun.awaited -= 1
            return begun.epoch, begun.batch

    def _resume_after(self, epoch: int, seed: int) -> None:
        with self._next_epoch.get_lock():
            self._next_epoch.value, self._resumed_seed.value = epoch + 1, seed

    def _settle(self) -> None:
        """A worker cannot ask the process group for the rank or the seed."""
        _ = self._session.sampler.shard, self._session.seed


def _hand_back(next_epoch: Any, epochs: EpochTracker) -> None:
    """The pipeline goes on after the epochs that workers have made."""
    if next_epoch.value > epochs.upcoming[0]:
        epochs.restore(next_epoch.value, 0)
