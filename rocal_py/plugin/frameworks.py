"""Support for Accelerate and Lightning Fabric, which need more of a loader than torch's interface."""

import sys
from collections.abc import Iterator

from rocal_py.engine.batch import Batch
from rocal_py.engine.iterator import EpochIterator
from rocal_py.engine.session import Session
from rocal_py.errors import SourceError


def called_from(module: str, depth: int) -> bool:
    """Whether the code `depth` calls above the caller is in a module whose name ends with `module`.

    There is no other way to tell which framework is calling.
    """
    return bool(str(sys._getframe(depth + 1).f_globals.get("__name__")).endswith(module))


class AccelerateIteration:
    """One iteration over a loader, in the form that Accelerate's `GradientState` tracks.

    Accelerate reads `end_of_dataloader` and `remainder`. At the last batch it syncs gradients, and its
    `gather_for_metrics` trims the padding.
    """

    def __init__(self, session: Session, epoch: int) -> None:
        sampler = session.sampler
        batch_size = session.settings.batch_size
        _, world_size = sampler.shard
        processes = sys.modules["accelerate"].PartialState().num_processes
        is_gatherable = sampler.cuts_evenly if world_size == 1 else sampler.is_gatherable(epoch)
        can_trim = world_size == processes and is_gatherable
        self.remainder = len(sampler.pool) - (sampler.steps - 1) * world_size * batch_size if can_trim else 0
        """How many samples in all ranks' last batches together are not padding; 0 to trim nothing."""
        self.end_of_dataloader = False
        is_evaluation = can_trim and world_size > 1 and not sampler.sampling.random_shuffle
        self._bad_files = session.stats.bad_files if is_evaluation else {}
        """In an evaluation over several ranks, the session's record of bad files, which grows as it runs."""

    def track(self, iterator: EpochIterator) -> Iterator[Batch]:
        """Yields the iterator's batches, while this object is Accelerate's active loader.

        Raises:
            SourceError: An evaluation over several ranks has met a bad file, so that the ranks' batches can
                no longer be gathered.
        """
        gradient_state = sys.modules["accelerate.state"].GradientState()
        gradient_state._add_dataloader(self)
        try:
            for batch in iterator:
                for problem in [*self._bad_files.values()]:
                    raise SourceError(
                        f"{problem}. Accelerate cannot gather a batch that has skipped it; remove the file, "
                        "or leave this loader out of `prepare` and reduce the metrics yourself"
                    )
                self.end_of_dataloader = not iterator.remaining
                yield batch
        finally:
            gradient_state._remove_dataloader(self)
