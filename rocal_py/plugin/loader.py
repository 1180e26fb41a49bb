"""A pipeline as a torch DataLoader."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch.utils.data import DataLoader, Dataset, DistributedSampler, SequentialSampler

from rocal_py.engine.batch import Batch, BatchDict
from rocal_py.engine.session import Session
from rocal_py.engine.tensors import allocate_pinned, to_tensors
from rocal_py.engine.timeline import Progress
from rocal_py.errors import GraphError
from rocal_py.plugin.frameworks import AcceleratePass, called_from
from rocal_py.types import LastBatchPolicy

if TYPE_CHECKING:
    from rocal_py.pipeline import Pipeline


@dataclass
class _Delivery:
    """How a loader hands out its batches."""

    session: Session
    as_dict: bool
    pin_memory: bool = False
    accelerate_device: torch.device | None = None
    """Set once Accelerate has prepared the loader."""

    def begin(self, batch: int | None = None, again: bool = False) -> Iterator[Batch]:
        """The next pass, perhaps from a given batch on; or the first epoch `again`."""
        session, epoch = self.session, self.session.timeline.upcoming[0]
        allocate = allocate_pinned if self.pin_memory and torch.cuda.is_available() else None
        cursor = (
            session.open(Progress(session.seed, 0, 0), allocate) if again else session.begin(allocate, batch)
        )
        if self.accelerate_device is None:
            return map(self.convert, cursor)
        followed = AcceleratePass(session.order, session.settings.batch_size, epoch).follow(cursor)
        return (self.convert(batch).to(self.accelerate_device) for batch in followed)

    def convert(self, batch: Batch) -> Batch:
        tensors = to_tensors(batch)
        return BatchDict(tensors._asdict(), tensors.info) if self.as_dict else tensors


class _SampledPass:
    """Serves a DataLoader that was rebuilt around our sampler, as by Accelerate's `skip_first_batches`."""

    def __init__(self, delivery: _Delivery, length: int) -> None:
        self._delivery = delivery
        self._length = length
        self._batches: Iterator[Batch] | None = None
        self._due = 0

    def take(self, first: "_Id", count: int) -> Batch:
        size = self._delivery.session.settings.batch_size
        index, offset = divmod(first.place, size)
        if offset or count != min(size, self._length - first.place) or (self._batches and index != self._due):
            raise _rebuilt_error()
        self._batches = self._batches or self._delivery.begin(index)
        self._due = index + 1
        return next(self._batches)


class _Id(int):
    """A sample's id from our sampler, which knows its pass and its place there."""

    of_pass: _SampledPass
    place: int

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


@dataclass
class _Collated:
    """A whole batch, which no `collate_fn` but ours takes for a list of samples."""

    batch: Batch


def _unwrapped(collated: _Collated) -> Batch:
    return collated.batch


def _rebuilt_error() -> GraphError:
    return GraphError(
        "a DataLoader rebuilt from `loader.dataset` would repeat one epoch's draws and shard twice; "
        "use pipe.loader() as it is, or put pipe.dataset() in a DataLoader(batch_size=None)"
    )


class Samples(Dataset[Batch]):
    """All samples in use, whichever rank gets them, as they are in the current epoch."""

    def __init__(self, pipe: "Pipeline", as_dict: bool = False) -> None:
        self.pipe = pipe
        self.classes = list(pipe.classes)
        self.delivery = _Delivery(pipe.session, as_dict)

    def __len__(self) -> int:
        return len(self.pipe.session.order.pool)

    def __getitem__(self, index: int) -> Batch:
        session = self.pipe.session
        sample = self.pipe.sample(int(session.order.pool[index]), session.timeline.position[0])
        return self.delivery.convert(sample)

    def __getitems__(self, indices: list[int]) -> _Collated:
        if not isinstance(first := indices[0], _Id):
            raise _rebuilt_error()
        return _Collated(first.of_pass.take(first, len(indices)))


class EpochSampler(DistributedSampler[int]):
    """This rank's sample ids in the coming epoch. Its type tells Lightning that the loader shards itself."""

    def __init__(self, delivery: _Delivery) -> None:
        self._delivery = delivery
        self._session = delivery.session
        self.shuffle = self._session.graph.sampling.random_shuffle

    def set_epoch(self, epoch: int) -> None:
        # Fabric names the epoch by counting its own passes, from 0 even in a resumed run.
        if not called_from("fabric.wrappers", depth=2):
            self._session.timeline.set_epoch(epoch)

    def __len__(self) -> int:
        return self._session.order.sample_count(self._session.timeline.upcoming[0])

    def __iter__(self) -> Iterator[int]:
        ids = self._session.order.epoch(self._session.timeline.upcoming[0], self._session.seed).ids
        this_pass = _SampledPass(self._delivery, len(ids))
        for place, sample in enumerate(map(_Id, ids)):
            sample.of_pass, sample.place = this_pass, place
            yield sample


class Loader(DataLoader[Batch]):
    """Lightning passes `rebuilt_with` when it copies a loader, and the pipeline overrules it.

    Only a plain sequential sampler, with which Lightning overfits a few batches, makes every pass the same.
    """

    use_stateful_dataloader = True  # Accelerate's checkpoints then hold our state

    def __init__(self, dataset: Samples, pin_memory: bool = False, **rebuilt_with: Any) -> None:
        self.pipe, session = dataset.pipe, dataset.pipe.session
        self._delivery = dataset.delivery
        self._delivery.pin_memory = pin_memory
        self._repeats = isinstance(rebuilt_with.get("sampler"), SequentialSampler)
        sampler = EpochSampler(self._delivery)
        super().__init__(
            dataset,
            session.settings.batch_size,
            sampler=sampler,
            collate_fn=_unwrapped,  # type: ignore[arg-type]
            pin_memory=pin_memory,
            drop_last=session.order.policy is LastBatchPolicy.DROP,
        )
        # The Hugging Face Trainer names a resumed epoch to the batch sampler alone.
        self.batch_sampler.set_epoch = sampler.set_epoch  # type: ignore[union-attr]

    def __len__(self) -> int:
        return len(self.pipe)

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        return self._delivery.begin(again=self._repeats)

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
        """Whoever has prepared a loader expects its batches on their device, and can gather them."""
        self._delivery.accelerate_device = sys.modules["accelerate"].PartialState().device
        self.pipe.session.order.gatherable = True
