"""`pipe.loader()`: a pipeline as a torch DataLoader, with the data set and sampler that frameworks expect."""

import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch.utils.data import BatchSampler, DataLoader, Dataset, DistributedSampler, SequentialSampler

from rocal_py.engine.batch import Batch, BatchDict
from rocal_py.engine.epochs import Progress
from rocal_py.engine.iterator import EpochIterator
from rocal_py.engine.session import Session
from rocal_py.engine.tensors import allocate_pinned, to_tensors
from rocal_py.errors import GraphError
from rocal_py.plugin.frameworks import AccelerateIteration, called_from
from rocal_py.system.buffers import Allocate
from rocal_py.types import LastBatchPolicy

if TYPE_CHECKING:
    from rocal_py.pipeline import Pipeline


@dataclass
class _BatchProvider:
    """The part that a loader shares with its data set and sampler: it starts epochs and converts batches."""

    session: Session
    as_dict: bool
    pin_memory: bool = False
    accelerate_device: torch.device | None = None
    """The device that batches are moved to, once Accelerate has prepared the loader."""

    @property
    def allocate(self) -> Allocate | None:
        """Gives the memory of batches, if that is not the pipeline's own."""
        return allocate_pinned if self.pin_memory and torch.cuda.is_available() else None

    def begin(self, progress: Progress | None = None) -> Iterator[Batch]:
        """Returns an iterator of converted batches: over the next epoch, or from `progress` if given."""
        session = self.session
        epoch = progress.epoch if progress else session.epochs.upcoming[0]
        iterator = session.open(progress, self.allocate) if progress else session.begin(self.allocate)
        return self.converted(iterator, epoch)

    def converted(self, iterator: EpochIterator, epoch: int) -> Iterator[Batch]:
        """Returns the batches of an epoch as the caller gets them."""
        if self.accelerate_device is None:
            return map(self.convert, iterator)
        tracked = AccelerateIteration(self.session, epoch).track(iterator)
        return (self.convert(batch).to(self.accelerate_device) for batch in tracked)

    def convert(self, batch: Batch) -> Batch:
        """Returns the batch as torch tensors, in a dict if `as_dict` is set."""
        tensors = to_tensors(batch)
        return BatchDict(tensors._asdict(), tensors.info) if self.as_dict else tensors


class _SkippingIteration:
    """One iteration of the DataLoader that Accelerate's `skip_first_batches` builds around our sampler.

    That DataLoader takes batches of ids from the batch sampler, drops the first, and asks the data set for
    the rest. The batches are tagged, so that the first request tells where in the epoch to start.
    """

    def __init__(self, provider: _BatchProvider) -> None:
        self._provider = provider
        self._progress = provider.session.epochs.begin(provider.session.seed)
        self._progress.skips = True
        self._batches: Iterator[Batch] | None = None

    def tagged(self, batches: Iterator[list[int]]) -> Iterator[list[int]]:
        """Yields the epoch's batches of ids, each tagged with this iteration and its number."""
        for number, ids in enumerate(map(_TaggedIds, batches)):
            ids.iteration = self
            ids.number = number
            yield ids
        if not self._batches:  # every batch was skipped
            self._progress.batch = self._provider.session.sampler.batch_count(self._progress.epoch)

    def next_batch(self, ids: "_TaggedIds") -> Batch:
        """Returns the next batch. The first call starts the epoch at the batch that has these ids."""
        if not self._batches:
            self._progress.batch = ids.number
            self._batches = self._provider.begin(self._progress)
        return next(self._batches)


class _TaggedIds(list[int]):
    """A batch's ids, with its iteration and its number in the epoch. It pickles as a plain list."""

    iteration: _SkippingIteration
    number: int

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)


def _identity(batch: Batch) -> Batch:
    return batch


class SampleDataset(Dataset[Batch]):
    """A loader's `dataset`: the samples in use on all ranks, as they are in the current epoch."""

    def __init__(self, pipe: "Pipeline", as_dict: bool = False) -> None:
        self.pipe = pipe
        self.classes = list(pipe.classes)
        self.provider = _BatchProvider(pipe.session, as_dict)
        self.batching = pipe.settings.batch_size, pipe.session.sampler.policy is LastBatchPolicy.DROP
        """The `batch_size` and `drop_last` of its loader, and of Lightning's copies of that."""

    def __len__(self) -> int:
        return len(self.pipe.session.sampler.pool)

    def __getitem__(self, index: int) -> Batch:
        epoch, _ = self.provider.session.epochs.position
        sample = self.pipe.sample(int(self.pipe.session.sampler.pool[index]), epoch)
        return self.provider.convert(sample)

    def __getitems__(self, indices: list[int]) -> Batch:
        """Returns the next batch of a `_SkippingIteration`, and refuses any other DataLoader's request."""
        if isinstance(indices, _TaggedIds):
            return indices.iteration.next_batch(indices)
        raise GraphError(
            "a DataLoader rebuilt from `loader.dataset` would repeat one epoch's draws and shard twice; "
            "use pipe.loader(sampler=...), or put pipe.dataset() in a DataLoader(batch_size=None)"
        )


class EpochSampler(DistributedSampler[int]):
    """A loader's `sampler`: this rank's sample ids in the coming epoch.

    It is a `DistributedSampler` because that type tells Lightning that the loader shards itself.

    Args:
        provider: The batch provider of the loader that the sampler belongs to.
    """

    def __init__(self, provider: _BatchProvider) -> None:
        self._provider = provider
        self._session = provider.session
        self.shuffle = self._session.graph.sampling.random_shuffle

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch of the loader's next iteration. Lightning Fabric's own calls are ignored.

        Args:
            epoch: A whole number from 0 to 2**32 - 1.

        Raises:
            GraphError: `epoch` is not such a number.
        """
        # Fabric sets the epoch by counting its own iterations, from 0 even in a resumed run.
        if not called_from("fabric.wrappers", depth=2):
            self._session.epochs.set_epoch(epoch)

    def __len__(self) -> int:
        """Returns this rank's sample count in the coming epoch, before a last batch is dropped or filled."""
        return self._session.sampler.sample_count(self._session.epochs.upcoming[0])

    def __iter__(self) -> Iterator[int]:
        """Returns an iterator over this rank's ids in the coming epoch, in order."""
        return map(int, self._session.sampler.epoch(self._session.epochs.upcoming[0], self._session.seed).ids)

    def batches(self, tagged: bool) -> Iterator[list[int]]:
        """Returns an iterator over the ids of each batch in the coming epoch.

        Args:
            tagged: Whether that begins the epoch, with ids for which the data set gives their batch.
        """
        epoch = self._session.sampler.epoch(self._session.epochs.upcoming[0], self._session.seed)
        batches = (epoch.batch(index)[0].ids.tolist() for index in range(epoch.batch_count()))
        return _SkippingIteration(self._provider).tagged(batches) if tagged else batches

    def batch_count(self) -> int:
        """Returns this rank's batches in the current epoch."""
        return len(self._session)


class _EpochBatchSampler(BatchSampler):
    """A loader's `batch_sampler`. It cuts where the pipeline does, whose batches need not all be full."""

    sampler: EpochSampler

    def __len__(self) -> int:
        return self.sampler.batch_count()

    def __iter__(self) -> Iterator[list[int]]:
        return self.sampler.batches(tagged=called_from("accelerate.data_loader", depth=1))

    def set_epoch(self, epoch: int) -> None:
        """The Hugging Face Trainer sets a resumed epoch on the batch sampler only."""
        self.sampler.set_epoch(epoch)


class Loader(DataLoader[Batch]):
    """A torch DataLoader over a pipeline. Each iteration over it is the next epoch.

    Get one from `Pipeline.loader()`. The pipeline shuffles, shards and batches the samples itself, on threads
    of its own, so there are no worker processes.

    Args:
        dataset: The pipeline's samples.
        pin_memory: Whether to make the batches in page-locked memory, if CUDA is available.
        **rebuilt_with: The DataLoader arguments that Lightning passes when it copies a loader. The pipeline
            overrules them all, except that a `SequentialSampler`, with which Lightning overfits a few
            batches, makes every iteration repeat epoch 0.

    Example:
        >>> import rocal_py as rp
        >>> loader = rp.load("imagenet_val", data=rp.sample_data(), batch_size=50).loader()
        >>> [tuple(images.shape) for images, labels in loader][0]
        (50, 3, 224, 224)
        >>> len(loader), loader.epoch
        (4, 1)
    """

    use_stateful_dataloader = True  # Accelerate's checkpoints then hold our state
    _provider: _BatchProvider
    _repeats_first_epoch: bool

    def __init__(self, dataset: SampleDataset, pin_memory: bool = False, **rebuilt_with: Any) -> None:
        self.pipe = dataset.pipe
        self._keep(_provider=dataset.provider)
        self._provider.pin_memory = pin_memory
        given = getattr(rebuilt_with.get("batch_sampler"), "sampler", rebuilt_with.get("sampler"))
        self._keep(_repeats_first_epoch=isinstance(given, SequentialSampler))
        sampler = EpochSampler(self._provider)
        size, drops = dataset.batching
        super().__init__(  # by keyword, since Lightning may repeat this call's arguments to make its copy
            dataset,
            batch_size=size,
            sampler=sampler,
            collate_fn=_identity,
            pin_memory=pin_memory,
            drop_last=drops,
        )
        self._keep(batch_sampler=_EpochBatchSampler(sampler, size, drops))

    def _keep(self, **attributes: Any) -> None:
        """Sets attributes directly. DataLoader refuses some, and Lightning repeats the rest on its copies."""
        vars(self).update(attributes)

    def __len__(self) -> int:
        """Returns the number of batches that this rank gets in an epoch."""
        return len(self.pipe)

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        """Returns an iterator over the next epoch's batches, as torch tensors."""
        progress = Progress(self.pipe.session.seed, 0, 0) if self._repeats_first_epoch else None
        return self._provider.begin(progress)

    @property
    def epoch(self) -> int:
        """The epoch that the next iteration is in, counted from 0."""
        return self.pipe.session.epochs.upcoming[0]

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch of the next iteration. Without this call, epochs advance by themselves.

        After `load_state_dict`, setting the epoch that the state is in keeps the place within that epoch.

        Args:
            epoch: A whole number from 0 to 2**32 - 1.

        Raises:
            GraphError: `epoch` is not such a number.
        """
        self.pipe.session.epochs.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Returns the loader's position, seed and live parameters, for a checkpoint.

        Returns:
            A small, JSON-serialisable dict. One rank's state restores every rank.

        Raises:
            StateError: The pipeline also runs in DataLoader workers, through `Pipeline.dataset()`.
        """
        return self.pipe.session.state()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Restores a saved state, so that the next iteration goes on after the last batch delivered then.

        Args:
            state: A result of `state_dict()`. If it was saved with another batch size or world size, its
                epoch starts again, unless it was complete.

        Raises:
            StateError: The state is damaged or from another graph or data set, or the pipeline also runs in
                DataLoader workers. Nothing is changed then.
        """
        self.pipe.session.restore(state)

    @property
    def _is_accelerate_prepared(self) -> bool:
        """Always true, which stops `Accelerator.prepare` from rebuilding the loader and sharding twice."""
        return True

    @_is_accelerate_prepared.setter
    def _is_accelerate_prepared(self, prepared: bool) -> None:
        """Adapts the loader to Accelerate, whose users expect batches on its device and may gather them."""
        state = sys.modules["accelerate"].PartialState()
        session = self._provider.session
        self._provider.accelerate_device = state.device
        session.sampler.gatherable = session.sampler.sampling.num_shards in (None, state.num_processes)
        # The Hugging Face Trainer saves no loader's state. It resumes by seeding torch, and skipping batches.
        session.default_seed_to(torch.initial_seed() % 2**32)
