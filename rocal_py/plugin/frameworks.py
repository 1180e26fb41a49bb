"""What Accelerate and Lightning Fabric need of a loader beyond torch's interface."""

import sys
from collections.abc import Iterator

from rocal_py.engine.batch import Batch
from rocal_py.engine.cursor import Cursor
from rocal_py.engine.order import Order


def called_from(module: str, depth: int) -> bool:
    """Whether the code `depth` calls above the caller is in this module. Frameworks show in no other way."""
    return bool(str(sys._getframe(depth + 1).f_globals.get("__name__")).endswith(module))


class AcceleratePass:
    """A pass as Accelerate sees it. At its end it syncs gradients, and `gather_for_metrics` trims padding."""

    def __init__(self, order: Order, batch_size: int, epoch: int) -> None:
        (_, world), processes = order.shard, sys.modules["accelerate"].PartialState().num_processes
        trims = world == processes and (world == 1 or order.is_gatherable(epoch))
        self.remainder = len(order.pool) - (order.steps - 1) * world * batch_size if trims else 0
        """How many samples of all ranks' last batches together are no padding."""
        self.end_of_dataloader = False

    def follow(self, cursor: Cursor) -> Iterator[Batch]:
        state = sys.modules["accelerate.state"].GradientState()
        state._add_dataloader(self)
        try:
            for batch in cursor:
                self.end_of_dataloader = not cursor.remaining
                yield batch
        finally:
            state._remove_dataloader(self)
