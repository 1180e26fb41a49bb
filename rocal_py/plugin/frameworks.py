"""What Accelerate and Lightning Fabric need of a loader beyond torch's interface."""

import sys
from collections.abc import Iterator

from rocal_py.engine.batch import Batch
from rocal_py.engine.iterator import EpochIterator
from rocal_py.engine.session import Session
from rocal_py.errors import SourceError


def called_from(module: str, depth: int) -> bool:
    """Whether the code `depth` calls above the caller is in this module. Frameworks show in no other way."""
    return bool(str(sys._getframe(depth + 1).f_globals.get("__name__")).endswith(module))


class AcceleratePass:
    """A pass as Accelerate sees it. At its end it syncs gradients, and `gather_for_metrics` trims padding."""

    def __init__(self, session: Session, epoch: int) -> None:
        sampler, batch_size = session.sampler, session.settings.batch_size
        (_, world), processes = sampler.shard, sys.modules["accelerate"].PartialState().num_processes
        trims = world == processes and (world == 1 or sampler.is_gatherable(epoch))
        self.remainder = len(sampler.pool) - (sampler.steps - 1) * world * batch_size if trims else 0
        """How many samples of all ranks' last batches together are no padding."""
        self.end_of_dataloader = False
        evaluates = trims and world > 1 and not sampler.sampling.random_shuffle
        self._uncountable = session.stats.bad_files if evaluates else {}

    def follow(self, iterator: EpochIterator) -> Iterator[Batch]:
        state = sys.modules["accelerate.state"].GradientState()
        state._add_dataloader(self)
        try:
            for batch in iterator:
                for problem in [*self._uncountable.values()]:
                    raise SourceError(
                        f"{problem}. Accelerate cannot gather a batch that has skipped it; remove the file, "
                        "or leave this loader out of `prepare` and reduce the metrics yourself"
                    )
                self.end_of_dataloader = not iterator.remaining
                yield batch
        finally:
            state._remove_dataloader(self)
