"""Random numbers addressed by what they are for, so that no draw depends on the order of the work."""

import functools
import hashlib
import struct
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rocal_py.parameters.philox import fill_uniform

Ids = NDArray[np.int64]


@dataclass(frozen=True)
class Samples:
    """Some samples of one batch, and where in the run that batch is."""

    seed: int
    ids: Ids
    occurrences: Ids
    """Tells apart the times that one sample comes up in one epoch."""
    epoch: int = 0
    step: int = 0
    """Batches since the start of epoch 0."""
    leader: tuple[int, int] = (0, 0)
    """The id and occurrence of the batch's first sample, which draws for the whole batch."""

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, part: slice | Ids) -> Self:
        return replace(self, ids=self.ids[part], occurrences=self.occurrences[part])

    @classmethod
    def single(cls, seed: int, sample: int, epoch: int = 0, occurrence: int = 0, step: int = 0) -> Self:
        ids, occurrences = np.array([sample], np.int64), np.array([occurrence], np.int64)
        return cls(seed, ids, occurrences, epoch, step, (sample, occurrence))


@dataclass(frozen=True)
class Stream:
    """The draws of one name. Asking twice gives the same numbers: take a `child` for each purpose."""

    samples: Samples
    name: str

    def child(self, purpose: object) -> "Stream":
        return Stream(self.samples, f"{self.name}.{purpose}")

    def of_batch(self) -> "Stream":
        """A stream of one row, the same for every part of the batch."""
        now = self.samples
        sample, occurrence = now.leader
        return Stream(Samples.single(now.seed, sample, now.epoch, occurrence, now.step), f"{self.name}@batch")

    def uniform(self) -> NDArray[np.float64]:
        """A number strictly between 0 and 1 for each sample."""
        return self.uniforms(1)[:, 0]

    def uniforms(self, count: int) -> NDArray[np.float64]:
        """`count` such numbers for each sample, as a row."""
        samples = self.samples
        out = np.empty((len(samples), count))
        if out.size:
            ids, occurrences = np.ascontiguousarray(samples.ids), np.ascontiguousarray(samples.occurrences)
            fill_uniform(out, ids, occurrences, samples.epoch, *_key(samples.seed, self.name))
        return out


@functools.lru_cache(maxsize=2**14)
def _key(seed: int, name: str) -> tuple[int, int]:
    return struct.unpack("<2I", hashlib.blake2b(f"{seed} {name}".encode(), digest_size=8).digest())
