"""A pipeline as a torch DataLoader."""

import sys
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import torch
from torch.utils.data import DataLoader, Dataset, DistributedSampler

from rocal_py.engine.batch import Batch, map_arrays
from rocal_py.engine.session import Session
from rocal_py.engine.tensors import allocate_pinned, to_tensors
from rocal_py.errors import GraphError
from rocal_py.types import LastBatchPolicy

if TYPE_CHECKING:
    from rocal_py.pipeline import Pipeline


class Samples(Dataset[Batch]):
    """All samples in use, whichever rank gets them, as they are in the current epoch."""

    def __init__(self, pipe: "Pipeline") -> None:
        self.pipe = pipe
        self.classes = list(pipe.classes)

    def __len__(self) -> int:
        return len(self.pipe.session.order.pool)

    def __getitem__(self, index: int) -> Batch:
        session = self.pipe.session
        return to_tensors(self.pipe.sample(int(session.order.pool[index]), session.timeline.position[0]))

    def __getitems__(self, indices: list[int]) -> NoReturn:
        raise GraphError(
            "a DataLoader rebuilt from `loader.dataset` would repeat one epoch's draws and shard twice; "
            "use pipe.loader() as it is, or put pipe.dataset() in a DataLoader(batch_size=None)"
        )


class EpochSampler(DistributedSampler[int]):
    """This rank's sample ids in the coming epoch. Its type tells Lightning that the loader shards itself."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.shuffle = session.graph.sampling.random_shuffle

    def set_epoch(self, epoch: int) -> None:
        self._session.timeline.set_epoch(epoch)

    def __len__(self) -> int:
        return self._session.order.sample_count(self._session.timeline.upcoming[0])

    def __iter__(self) -> Iterator[int]:
        session = self._session
        return map(int, session.order.epoch(session.timeline.upcoming[0], session.seed).ids)


class Loader(DataLoader[Batch]):
    """Lightning passes `rebuilt_with` when it copies a loader for predicting; the pipeline overrules it."""

    use_stateful_dataloader = True  # Accelerate's checkpoints then hold our state

    def __init__(self, dataset: Samples, pin_memory: bool = False, **rebuilt_with: Any) -> None:
        self.pipe, session = dataset.pipe, dataset.pipe.session
        self._device: torch.device | None = None
        super().__init__(
            dataset,
            session.settings.batch_size,
            sampler=EpochSampler(session),
            pin_memory=pin_memory,
            drop_last=session.order.policy is LastBatchPolicy.DROP,
        )

    def __len__(self) -> int:
        return len(self.pipe)

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        pinned = self.pin_memory and torch.cuda.is_available()
        return map(self._deliver, self.pipe.session.begin(allocate_pinned if pinned else None))

    @property
    def epoch(self) -> int:
        """The epoch that the next pass is in."""
        return self.pipe.session.timeline.upcoming[0]

    def set_epoch(self, epoch: int) -> None:
        self.pipe.session.timeline.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Small and JSON-serialisable. One rank's state restores every rank."""
        return self.pipe.session.state()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """The next pass goes on after the last batch that was delivered before `state_dict()`."""
        self.pipe.session.restore(state)

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Stops `Accelerator.prepare` from rebuilding the loader, which would shard it twice."""
        return True

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, prepared: bool) -> None:
        """Whoever has prepared a loader expects its batches on their device."""
        self._device = sys.modules["accelerate"].PartialState().device

    def _deliver(self, batch: Batch) -> Batch:
        tensors = to_tensors(batch)
        return map_arrays(lambda tensor: tensor.to(self._device), tensors) if self._device else tensors
