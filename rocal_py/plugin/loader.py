"""A pipeline as a torch DataLoader."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import torch
from torch.utils.data import DataLoader, Dataset, Sampler

from rocal_py.engine.batch import Batch
from rocal_py.engine.session import Session
from rocal_py.plugin.tensors import allocate_pinned, to_tensors
from rocal_py.types import LastBatchPolicy

if TYPE_CHECKING:
    from rocal_py.pipeline import Pipeline


class Samples(Dataset[Batch]):
    """All samples in use, whichever rank gets them, as they are in the current epoch."""

    def __init__(self, pipe: "Pipeline") -> None:
        self._pipe = pipe
        self.classes = list(pipe.classes)

    def __len__(self) -> int:
        return len(self._pipe.session.order.pool)

    def __getitem__(self, index: int) -> Batch:
        session = self._pipe.session
        return to_tensors(self._pipe.sample(int(session.order.pool[index]), session.timeline.position[0]))


class EpochSampler(Sampler[int]):
    """This rank's sample ids in the coming epoch."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def set_epoch(self, epoch: int) -> None:
        self._session.timeline.set_epoch(epoch)

    def __len__(self) -> int:
        return self._session.order.sample_count(self._session.timeline.upcoming[0])

    def __iter__(self) -> Iterator[int]:
        session = self._session
        return map(int, session.order.epoch(session.timeline.upcoming[0], session.seed).ids)


class Loader(DataLoader[Batch]):
    def __init__(self, pipe: "Pipeline", pin_memory: bool = False) -> None:
        self.pipe, session = pipe, pipe.session
        super().__init__(
            Samples(pipe),
            pipe.settings.batch_size,
            sampler=EpochSampler(session),
            pin_memory=pin_memory,
            drop_last=session.order.policy is LastBatchPolicy.DROP,
        )

    def __len__(self) -> int:
        return len(self.pipe)

    def __iter__(self) -> Iterator[Batch]:  # type: ignore[override]
        pinned = self.pin_memory and torch.cuda.is_available()
        return map(to_tensors, self.pipe.session.begin(allocate_pinned if pinned else None))

    @property
    def epoch(self) -> int:
        """The epoch that the next pass is in."""
        return self.pipe.session.timeline.upcoming[0]

    def state_dict(self) -> dict[str, Any]:
        return self.pipe.session.state()

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        self.pipe.session.restore(state)
