"""A pipeline as a torch DataLoader."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch.utils.data import DataLoader, Dataset, DistributedSampler, SequentialSampler

from rocal_py.engine.batch import Batch, BatchDict
from rocal_py.engine.epochs import Progress
from rocal_py.engine.session import Session
from rocal_py.engine.tensors import allocate_pinned, to_tensors
from rocal_py.errors import GraphError
from rocal_py.parameters.stream import Ids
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

    def begin(self, progress: Progress | None = None) -> Iterator[Batch]:
        """The next pass, or a given one."""
        session, epoch = self.session, progress.epoch if progress else self.session.epochs.upcoming[0]
        allocate = allocate_pinned if self.pin_memory and torch.cuda.is_available() else None
        iterator = session.open(progress, allocate) if progress else session.begin(allocate)
        if self.accelerate_device is None:
            return map(self.convert, iterator)
        followed = AcceleratePass(session, epoch).follow(iterator)
        return (self.convert(batch).to(self.accelerate_device) for batch in followed)

    def convert(self, batch: Batch) -> Batch:
        tensors = to_tensors(batch)
        return BatchDict(tensors._asdict(), tensors.info) if self.as_dict else tensors


class _SampledPass:
    """Serves the DataLoader that Accelerate's `skip_first_batches` builds around our sampler."""

    def __init__(self, delivery: _Delivery) -> None:
        self._delivery = delivery
        self._progress = delivery.session.epochs.begin(delivery.session.seed)
        self._progress.skips = True
        self._batches: Iterator[Batch] | None = None

    def ids(self, ids: Ids) -> Iterator[int]:
        for place, sample in enumerate(map(_Id, ids)):
            sample.of_pass, sample.place = self, place
            yield sample
        if not self._batches:  # all are skipped, unless the last batch is taken now
            self._progress.batch = self._delivery.session.sampler.batch_count(self._progress.epoch)

    def take(self, first: "_Id") -> Batch:
        if not self._batches:
            self._progress.batch = first.place // self._delivery.session.settings.batch_size
            self._batches = self._delivery.begin(self._progress)
        return next(self._batches)


class _Id(int):
    """A sample's id from our sampler, which knows its pass and its place there."""

    of_pass: _SampledPass
    place: int

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)


def _as_it_is(batch: Batch) -> Batch:
    return batch


class SampleDataset(Dataset[Batch]):
    """All samples in use, whichever rank gets them, as they are in the current epoch."""

    def __init__(self, pipe: "Pipeline", as_dict: bool = False) -> None:
        self.pipe = pipe
        self.classes = list(pipe.classes)
        self.delivery = _Delivery(pipe.session, as_dict)

    def __len__(self) -> int:
        return len(self.pipe.session.sampler.pool)

    def __getitem__(self, index: int) -> Batch:
        session = self.pipe.session
        sample = self.pipe.sample(int(session.sampler.pool[index]), session.epochs.position[0])
        return self.delivery.convert(sample)

    def __getitems__(self, indices: list[int]) -> Batch:
        if isinstance(first := indices[0], _Id):
            return first.of_pass.take(first)
        raise GraphError(
            "a DataLoader rebuilt from `loader.dataset` would repeat one epoch's draws and shard twice; "
            "use pipe.loader() as it is, or put pipe.dataset() in a DataLoader(batch_size=None)"
        )


class EpochSampler(DistributedSampler[int]):
    """This rank's sample ids in the coming epoch. Its type tells Lightning that the loader shards itself."""

    def __init__(self, delivery: _Delivery) -> None:
        self._delivery = delivery
        self._session = delivery.session
        self.shuffle = self._session.graph.sampling.random_shuffle

    def set_epoch(self, epoch: int) -> None:
        # Fabric names the epoch by counting its own passes, from 0 even in a resumed run.
        if not called_from("fabric.wrappers", depth=2):
            self._session.epochs.set_epoch(epoch)

    def __len__(self) -> int:
        return self._session.sampler.sample_count(self._session.epochs.upcoming[0])

    def __iter__(self) -> Iterator[int]:
        ids = self._session.sampler.epoch(self._session.epochs.upcoming[0], self._session.seed).ids
        skips = called_from("accelerate.data_loader", depth=2)  # through torch's BatchSampler
        return _SampledPass(self._delivery).ids(ids) if skips else map(int, ids)


class Loader(DataLoader[Batch]):
    """Lightning passes `rebuilt_with` when it copies a loader, and the pipeline overrules it.

    Only a plain sequential sampler, with which Lightning overfits a few batches, makes every pass the same.
    """

    use_stateful_dataloader = True  # Accelerate's checkpoints then hold our state

    def __init__(self, dataset: SampleDataset, pin_memory: bool = False, **rebuilt_with: Any) -> None:
        self.pipe, session = dataset.pipe, dataset.pipe.session
        self._delivery = dataset.delivery
        self._delivery.pin_memory = pin_memory
        self._repeats = isinstance(rebuilt_with.get("sampler"), SequentialSampler)
        sampler = EpochSampler(self._delivery)
        super().__init__(
            dataset,
            session.settings.batch_size,
            sampler=sampler,
            collate_fn=_as_it_is,
            pin_memory=pin_memory,
            drop_last=session.sampler.policy is LastBatchPolicy.DROP,
        )
        # The Hugging Face Trainer names a resumed epoch to the batch sampler alone.
        self.batch_sampler.set_epoch = sampler.set_epoch  # type: ignore[union-attr]

    def __len__(self) -> int:
        return len(self.pipe)

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        return self._delivery.begin(Progress(self.pipe.session.seed, 0, 0) if self._repeats else None)

    @property
    def epoch(self) -> int:
        """The epoch that the next pass is in."""
        return self.pipe.session.epochs.upcoming[0]

    def set_epoch(self, epoch: int) -> None:
        self.pipe.session.epochs.set_epoch(epoch)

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
        state, session = sys.modules["accelerate"].PartialState(), self.pipe.session
        self._delivery.accelerate_device = state.device
        session.sampler.gatherable = session.sampler.sampling.num_shards in (None, state.num_processes)
        # The Hugging Face Trainer saves no loader's state. It resumes by seeding torch, and skipping batches.
        session.default_seed_to(torch.initial_seed() % 2**32)
