"""The cache of whole decoded images, in this process's memory. It serves a whole chunk in each call."""

import weakref
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.image import Bytes, Color
from rocal_py.codecs.record import SIZE_FIELDS, Records
from rocal_py.fetch.bulk_read import Integers
from rocal_py.fetch.caches.budget import Account, Limit
from rocal_py.parameters.stream import Ids
from rocal_py.system.forking import Lock

ENTRY_OVERHEAD = 128
"""Covers an image's rows in the cache's tables."""

Variant = tuple[Color, int]
"""The colour and the downscale that an image was decoded with."""


class _Pixels(NamedTuple):
    """Where the images of one variant are, by sample."""

    addresses: Integers
    """0 for an image that is absent."""
    blocks: NDArray[np.object_]
    """The arrays that own those addresses. A block is freed once all its images are out of date."""


class DecodedCache:
    """Decoded images by sample. It fills up to the limit, less `leaving` bytes for seek indexes."""

    def __init__(self, samples: int, limit: Limit, leaving: int) -> None:
        self.account = Account()
        self._limit = limit
        self.leaving = leaving
        self._stamps = self._new_table((samples,), np.int64)
        self._sizes = self._new_table((len(SIZE_FIELDS), samples), np.int32)
        self.is_wanted = self._new_table((samples,), np.bool_)
        """By sample: whether `admit` lets its image in."""
        self._variants: dict[Variant, _Pixels] = {}
        self._base = 0
        """Is added to the addresses in its tables."""
        lock = Lock()
        self._locked: Callable[[], AbstractContextManager[None]] = lambda: lock

    def find(self, ids: Ids, stamps: Integers, records: Records) -> NDArray[np.bool_]:
        """Fills in the sizes of the images that it has in some variant, and returns which they are.

        It forgets an image if its file's stamp has changed.
        """
        with self._locked():
            found = self._forget_changed(ids, stamps)
            for name, values in zip(SIZE_FIELDS, self._sizes[:, ids], strict=True):
                records[name] = values
        return found

    def look_up(self, ids: Ids, stamps: Integers, variant: Variant) -> tuple[Integers, object]:
        """Returns the address of each image's packed pixels, or 0, and an object that keeps them alive."""
        with self._locked():
            if not (pixels := self._variants.get(variant)):
                return np.zeros(len(ids), np.int64), None
            addresses = pixels.addresses[ids] * (self._stamps[ids] == stamps)
            return np.where(addresses, addresses + self._base, 0), pixels.blocks[ids]

    def admit(self, ids: Ids) -> NDArray[np.bool_]:
        """Returns which images are worth keeping whole: those that have been asked for before."""
        admitted = self.is_wanted[ids]
        self.is_wanted[ids] = True
        return admitted

    def allocate(self, sizes: Integers, slack: int) -> tuple[Bytes, Integers]:
        """Returns memory for as many images as the budget allows, and each one's offset in it, or -1.

        A size of 0 stands for an image that is not to be kept. The memory has `slack` bytes to spare.
        """
        room = self._limit.room() - self.leaving
        costs = (sizes + ENTRY_OVERHEAD) * (sizes > 0) * (sizes + ENTRY_OVERHEAD <= room)
        fits = (costs > 0) & (np.cumsum(costs) <= room)
        cost = int(costs[fits].sum())
        if not (cost and self.account.take(cost, self._limit, self.leaving)):
            return np.empty(0, np.uint8), np.full(len(sizes), -1)
        ends = np.cumsum(sizes * fits)
        return self._new_block(int(ends[-1]) + slack, cost), np.where(fits, ends - sizes, -1)

    def keep(
        self,
        ids: Ids,
        stamps: Integers,
        records: Records,
        variant: Variant,
        addresses: Integers,
        block: Bytes,
    ) -> None:
        """Enters images that have been decoded into a block from `allocate`."""
        if not len(ids):
            return
        owner: Any = np.empty(1, object)
        owner[0] = block
        with self._locked():
            self._forget_changed(ids, stamps)
            if variant not in self._variants:
                self._add_variant(variant, np.empty(len(self._stamps), object))
            pixels = self._variants[variant]
            pixels.addresses[ids] = addresses - self._base
            pixels.blocks[ids] = owner
            self._sizes[:, ids] = [records[name] for name in SIZE_FIELDS]
            self._stamps[ids] = stamps

    def _add_variant(self, variant: Variant, blocks: NDArray[np.object_]) -> None:
        self._variants[variant] = _Pixels(self._new_table(blocks.shape, np.int64), blocks)

    def _new_table(self, shape: tuple[int, ...], dtype: type) -> NDArray[Any]:
        """Returns an array of zeros."""
        return np.zeros(shape, dtype)

    def _new_block(self, size: int, cost: int) -> Bytes:
        """Returns memory for pixels, for which `cost` has been taken from the account."""
        block = np.empty(size, np.uint8)
        weakref.finalize(block, self.account.give_back, cost).atexit = False
        return block

    def _forget_changed(self, ids: Ids, stamps: Integers) -> NDArray[np.bool_]:
        """Drops the images that have other stamps than these, and returns which are left."""
        kept_stamps = self._stamps[ids]
        is_kept = kept_stamps != 0
        if len(changed := ids[is_kept & (kept_stamps != stamps)]):
            self._stamps[changed] = 0
            for pixels in self._variants.values():
                pixels.addresses[changed] = 0
                pixels.blocks[changed] = None
        return np.asarray(is_kept & (kept_stamps == stamps))
