"""Stateless random numbers: a draw is a function of the seed, the epoch, the sample and a name.

So no draw depends on the thread that makes it, or on the order of the work.
"""

import functools
import hashlib
import struct
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from rocal_py.parameters.philox import fill_uniform

Ids = NDArray[np.int64]
"""The numbers of samples in their data set."""

_COLUMNS = "ids", "occurrences", "frames", "batch_firsts"


@dataclass(frozen=True)
class Samples:
    """Some samples of one batch, with all that their draws depend on: the seed, the epoch and their ids."""

    seed: int
    ids: Ids
    occurrences: Ids
    """For each sample, a number that tells its repeats within one epoch apart, so that each draws anew."""
    epoch: int = 0
    step: int = 0
    """The training step: the number of batches since the start of epoch 0."""
    batch_first: tuple[int, int] = (0, 0)
    """The id and occurrence of the batch's first sample, which draws for the whole batch."""
    bucket: tuple[int, int] | None = None
    """The height and width of the batch, if the reader has `buckets`."""
    candidates: Ids | None = None
    """Under a user's sampler: some of its samples, from which mosaics and bad files draw others."""
    frames: Ids | None = None
    """If each sample is repeated for the frames of its clip: the place of each row in that."""
    batch_firsts: Ids | None = None
    """If the samples come from several batches: the `batch_first` of each, as (samples, 2)."""

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, part: slice | Ids) -> Self:
        columns = {name: rows[part] for name in _COLUMNS if (rows := getattr(self, name)) is not None}
        return replace(self, **columns)

    def by_frame(self, count: int) -> Self:
        """Returns a row for each of `count` frames of each sample. A sample's rows get the same draws."""
        samples, frames = np.divmod(np.arange(len(self) * count), count)
        return replace(self[samples], frames=frames)

    @classmethod
    def joined(cls, batches: Sequence[Self]) -> Self:
        """Returns the samples of some batches of one epoch, end to end."""
        return replace(
            batches[0],
            ids=np.concatenate([batch.ids for batch in batches]),
            occurrences=np.concatenate([batch.occurrences for batch in batches]),
            batch_firsts=np.repeat([batch.batch_first for batch in batches], [*map(len, batches)], axis=0),
        )

    @classmethod
    def single(cls, seed: int, sample: int, epoch: int = 0, occurrence: int = 0, step: int = 0) -> Self:
        """Returns a batch of only the sample with the id `sample`."""
        ids = np.array([sample], np.int64)
        occurrences = np.array([occurrence], np.int64)
        return cls(seed, ids, occurrences, epoch, step, (sample, occurrence))


@dataclass(frozen=True)
class Stream:
    """The random numbers that some samples get under one name.

    A stream has no state, so asking twice gives the same numbers. Take a `child` for each purpose.
    """

    samples: Samples
    name: str

    def child(self, purpose: object) -> "Stream":
        """Returns an independent stream for the same samples, with `purpose` added to the name."""
        return type(self)(self.samples, f"{self.name}.{purpose}")

    def of_batch(self) -> "Stream":
        """Returns a stream of one row for the whole batch, which is the same for every chunk of it.

        Where the samples come from several batches, each has its batch's row.
        """
        samples = self.samples
        firsts = np.array([samples.batch_first]) if samples.batch_firsts is None else samples.batch_firsts
        ids, occurrences = firsts.T
        drawing = Samples(samples.seed, ids, occurrences, samples.epoch, samples.step, samples.batch_first)
        return Stream(drawing, f"{self.name}@batch")

    def of_frames(self) -> "Stream":
        """Returns a stream in which each frame of a clip draws for itself. For images it is this one."""
        return self if self.samples.frames is None else _FrameStream(self.samples, self.name)

    def held_for(self, steps: int) -> "Stream":
        """Returns a stream of one row that changes every so many training steps, and ignores the seed."""
        period = self.samples.step // steps
        samples = Samples.single(0, period, self.samples.epoch, step=period * steps)
        return _HeldStream(samples, f"{self.name}@held")

    def uniform(self) -> NDArray[np.float64]:
        """Returns a number strictly between 0 and 1 for each sample."""
        return self.uniforms(1)[:, 0]

    def uniforms(self, count: int) -> NDArray[np.float64]:
        """Returns numbers strictly between 0 and 1, as (samples, count)."""
        samples = self.samples
        out = np.empty((len(samples), count))
        if out.size:
            ids = np.ascontiguousarray(samples.ids)
            occurrences = np.ascontiguousarray(samples.occurrences)
            fill_uniform(out, ids, occurrences, self._epoch, *_key(samples.seed, self.name))
        return out

    def normals(self, count: int) -> NDArray[np.float64]:
        """Returns standard normal numbers, as (samples, count)."""
        draws = self.uniforms(2 * count)  # for the Box–Muller transform
        return np.asarray(np.sqrt(-2 * np.log(draws[:, ::2])) * np.cos(2 * np.pi * draws[:, 1::2]))

    @property
    def _epoch(self) -> int:
        return self.samples.epoch


class _FrameStream(Stream):
    """A stream that gives each frame of a clip other numbers."""

    def uniforms(self, count: int) -> NDArray[np.float64]:
        out = np.empty((len(self.samples), count))
        frames = self.samples.frames
        assert frames is not None
        for frame in np.unique(frames).tolist():
            rows = np.flatnonzero(frames == frame)
            out[rows] = Stream(self.samples[rows], f"{self.name}@frame{frame}").uniforms(count)
        return out


class _HeldStream(Stream):
    """A stream whose numbers last past the end of an epoch. Only schedules see its samples' epoch."""

    @property
    def _epoch(self) -> int:
        return 0


@functools.lru_cache(maxsize=2**14)
def _key(seed: int, name: str) -> tuple[int, int]:
    """Returns the two words of the Philox key for a seed and a stream's name."""
    return struct.unpack("<2I", hashlib.blake2b(f"{seed} {name}".encode(), digest_size=8).digest())
