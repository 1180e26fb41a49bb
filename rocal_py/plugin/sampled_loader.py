"""`pipe.loader(sampler=…)`: a pipeline as a torch DataLoader whose order is the user's."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from torch.utils.data import BatchSampler, DataLoader

from rocal_py.engine.batch import Batch
from rocal_py.errors import GraphError
from rocal_py.plugin.frameworks import called_from
from rocal_py.plugin.loader import Loader, SampleDataset
from rocal_py.plugin.sampler_passes import SamplerPasses
from rocal_py.types import LastBatchPolicy


class SampledLoader(Loader):
    """A `Loader` that takes its order from a torch sampler, and neither shuffles nor shards.

    Get one from `Pipeline.loader()`. It counts its own epochs, so one pipeline can serve several.

    Args:
        dataset: The pipeline's samples.
        pin_memory: Whether to make the batches in page-locked memory, if CUDA is available.
        sampler: Gives indices of the data set.
        batch_sampler: Gives lists of them, in place of a `sampler`.
        **rebuilt_with: The other DataLoader arguments that Lightning passes when it copies a loader. They
            are ignored.

    Raises:
        GraphError: Both samplers are given, or the one that is cannot be iterated over.
    """

    _passes: SamplerPasses

    def __init__(
        self,
        dataset: SampleDataset,
        pin_memory: bool = False,
        sampler: Any = None,
        batch_sampler: Any = None,
        **rebuilt_with: Any,
    ) -> None:
        if sampler is not None and batch_sampler is not None:
            raise GraphError("give the loader a `sampler` or a `batch_sampler`, but not both")
        if not isinstance(given := batch_sampler if sampler is None else sampler, Iterable):
            raise GraphError(f"a sampler is something to iterate over, not {given!r}")
        self.pipe = dataset.pipe
        if type(batch_sampler) is BatchSampler:  # Lightning copies such a loader with only the sampler in it
            dataset.batching = batch_sampler.batch_size, batch_sampler.drop_last
        size, drops = dataset.batching
        if batch_sampler is None:
            DataLoader.__init__(
                self, dataset, batch_size=size, sampler=sampler, pin_memory=pin_memory, drop_last=drops
            )
        else:
            DataLoader.__init__(self, dataset, batch_sampler=batch_sampler, pin_memory=pin_memory)
            # Lightning looks here, and not in the batch sampler, to see if the loader is sharded already.
            self._keep(sampler=getattr(batch_sampler, "sampler", self.sampler))
        session = self.pipe.session
        fills = batch_sampler is None and session.sampler.policy is LastBatchPolicy.FILL
        assert self.batch_sampler is not None
        passes = SamplerPasses(session, self.batch_sampler, size * fills)
        dataset.provider = replace(dataset.provider, session=passes.session, pin_memory=pin_memory)
        self._keep(_passes=passes, _provider=dataset.provider)

    def __len__(self) -> int:
        """Returns the number of batches in a pass, or raises `TypeError` if the sampler has no length."""
        return DataLoader.__len__(self)

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        """Returns an iterator over the sampler's next pass, which starts when a batch is first asked for."""
        if called_from("fabric.wrappers", depth=1):  # it counts epochs from 0, even in a resumed run
            self.set_epoch(self._passes.session.epochs.upcoming[0])
        return self._batches()

    @property
    def epoch(self) -> int:
        """The epoch that the next iteration is in, counted from 0. It follows the sampler's `set_epoch`."""
        self._passes.follow_sampler()
        return self._passes.session.epochs.upcoming[0]

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch of the next iteration, and calls the sampler's `set_epoch` if it has one.

        Args:
            epoch: A whole number from 0 to 2**32 - 1.

        Raises:
            GraphError: `epoch` is not such a number.
        """
        self._passes.set_epoch(epoch)

    def state_dict(self) -> dict[str, Any]:
        """Returns the loader's state, for a checkpoint.

        Returns:
            As from any loader, with a digest of the epoch's order, and the sampler's `state_dict()` and
            generator as they were when the epoch began.
        """
        return self._passes.state()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Restores a saved state, and the sampler's with it.

        Args:
            state: A result of `state_dict()`. If the sampler does not give the saved order again, the epoch
                starts again, with a warning.

        Raises:
            StateError: The state does not fit the pipeline. With several ranks, also if the order differs, or
                if the state is another rank's and each rank's sampler has its own.
        """
        self._passes.restore(state)

    def _batches(self) -> Iterator[Batch]:
        epoch = self.epoch  # Lightning names it after it has made the iterator
        yield from self._provider.converted(self._passes.begin(self._provider.allocate), epoch)
