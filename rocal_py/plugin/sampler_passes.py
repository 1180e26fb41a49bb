"""Runs a pipeline's epochs from a sampler of the user's, and saves and restores the place in them."""

import base64
import copy
import logging
from collections.abc import Iterable, Mapping, Sized
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils.data import BatchSampler, DistributedSampler

from rocal_py.engine.epochs import Progress
from rocal_py.engine.iterator import EpochIterator
from rocal_py.engine.sampler.given import GivenEpoch, Sharding
from rocal_py.engine.session import Session
from rocal_py.errors import StateError
from rocal_py.parameters.stream import Samples
from rocal_py.system.buffers import Allocate

_ENDLESS = 2**32 - 1
"""The `batches` of a saved epoch whose end has not been read."""


class UserSampler:
    """A batch sampler and the samplers that it wraps, with the conventions that torch's samplers follow."""

    def __init__(self, batches: Iterable[Iterable[int]]) -> None:
        self.batches = batches
        self._layers: list[Any] = [batches]
        while (inner := getattr(self._layers[-1], "sampler", None)) is not None and len(self._layers) < 8:
            self._layers.append(inner)
        self.generator: torch.Generator = self._attribute("generator", torch.Generator)
        """The sampler's own generator, if it has one."""
        self._stateful = next((one for one in self._layers if hasattr(one, "load_state_dict")), None)

    @property
    def epoch(self) -> int | None:
        """What its `set_epoch` was last given, if it keeps that in `epoch`."""
        epoch: int | None = self._attribute("epoch", int)
        return epoch if any(hasattr(layer, "set_epoch") for layer in self._layers) else None

    @property
    def is_alike_on_all_ranks(self) -> bool:
        """Whether every rank draws one order and takes a part of it, so that all have the same state."""
        return isinstance(self._layers[-1], DistributedSampler)

    def __len__(self) -> int:
        """Returns the batches in a pass, or 0 if the sampler does not tell."""
        try:
            return len(self.batches) if isinstance(self.batches, Sized) else 0
        except (TypeError, NotImplementedError):  # a BatchSampler asks the sampler within it
            return 0

    def set_epoch(self, epoch: int) -> None:
        """Calls each `set_epoch` that there is."""
        for layer in self._layers:
            if hasattr(layer, "set_epoch"):
                layer.set_epoch(epoch)

    def sharding(self, rank: int, world: int) -> Sharding:
        """Returns how it shares out the samples among these ranks. Only that of torch's own is known."""
        sampler = self._layers[-1]
        if [*map(type, self._layers)] != [BatchSampler, DistributedSampler]:
            return Sharding(rank, world)
        rank, world = sampler.rank, sampler.num_replicas
        return Sharding(rank, world, len(range(rank, len(sampler.dataset), world)))

    def snapshot(self) -> dict[str, Any]:
        """Returns what decides its next pass, as far as it shows that."""
        state = copy.deepcopy(self._stateful.state_dict()) if self._stateful is not None else None
        generator = random_state(self.generator) if self.generator else None
        return {"epoch": self.epoch, "state": state, "generator": generator}

    def restore(self, snapshot: Mapping[str, Any]) -> None:
        """Goes back to a `snapshot`. A generator's state is for torch's global one, if it has no other."""
        if snapshot["epoch"] is not None:
            self.set_epoch(snapshot["epoch"])
        if snapshot["state"] is not None and self._stateful is not None:
            self._stateful.load_state_dict(copy.deepcopy(snapshot["state"]))
        if snapshot["generator"]:
            state = torch.frombuffer(bytearray(base64.b64decode(snapshot["generator"])), dtype=torch.uint8)
            (self.generator or torch.default_generator).set_state(state)

    def _attribute(self, name: str, kind: type) -> Any:
        values = (getattr(layer, name, None) for layer in self._layers)
        return next((value for value in values if isinstance(value, kind)), None)


def random_state(generator: torch.Generator) -> str:
    """Returns a generator's state as text."""
    return base64.b64encode(generator.get_state().numpy().tobytes()).decode()


@dataclass
class _Pass:
    """One pass over the sampler."""

    order: GivenEpoch
    snapshot: Mapping[str, Any]
    """Of the sampler before the pass. The order is read ahead, so a later one would skip batches."""
    length: int
    """The batches that the sampler said it had; 0 if it did not say."""
    progress: Progress


class SamplerPasses:
    """The passes over a user's sampler, each of which is an epoch of a session of its own.

    Args:
        parent: The pipeline's session, which keeps its own position.
        batches: The batch sampler.
        fill_to: The size to which a short batch is padded.
    """

    def __init__(self, parent: Session, batches: Iterable[Iterable[int]], fill_to: int) -> None:
        self.session = parent.for_given_order()
        self._parent = parent
        self._sampler = UserSampler(batches)
        self._fill_to = fill_to
        self._latest: _Pass | None = None
        self._numbered = 0, 0
        """An epoch, and the training step of its first batch."""
        self._followed: int | None = None
        """The sampler's epoch when it was last looked at."""
        self._is_restored = False

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_latest": None}  # it holds the sampler's iterator

    def begin(self, allocate: Allocate | None) -> EpochIterator:
        """Returns an iterator over the next pass, or over the rest of a restored one."""
        self.follow_sampler()
        epoch, batch = self.session.epochs.upcoming
        if batch and not self._latest:
            raise StateError("this loader was copied after its state was loaded; load the state in the copy")
        if not (batch and self._latest):
            self._numbered = epoch, self._first_step(epoch)
            self._latest = self._read(self.session.seed)
        self._latest.progress = self.session.epochs.begin(self.session.seed)
        return self.session.open(self._latest.progress, allocate, order=self._latest.order)

    def set_epoch(self, epoch: int) -> None:
        """Names the next epoch, for the draws and for the sampler."""
        self.session.epochs.set_epoch(epoch)
        self._sampler.set_epoch(epoch)
        self._followed = self._sampler.epoch

    def follow_sampler(self) -> None:
        """Moves to the sampler's epoch, if the user has called its `set_epoch` with a new one."""
        if (epoch := self._sampler.epoch) != self._followed and epoch is not None and epoch >= 0:
            self.session.epochs.set_epoch(epoch)
        self._followed = epoch

    def state(self) -> dict[str, Any]:
        """Returns the session's state, with what it takes to read the sampler's order again and check it."""
        if not self.session.epochs.position[1]:
            self.follow_sampler()
        state = self.session.state()
        epoch, batch = state["epoch"], state["batch"]
        snapshot, digest, batches = self._sampler.snapshot(), "", _ENDLESS
        if batch and (latest := self._latest):
            snapshot, digest = dict(latest.snapshot), latest.order.digest(batch)
            batches = latest.order.batch_count(batch) if latest.order.is_exhausted else _ENDLESS
        sampler = {"snapshot": snapshot, "digest": digest, "first_step": self._first_step(epoch)}
        return state | {"batches": batches, "sampler": sampler}

    def restore(self, state: Mapping[str, Any]) -> None:
        """Moves to a saved state, and reads the sampler's order again if that is within an epoch.

        Raises:
            StateError: The state does not fit, or is one rank's and cannot restore this one.
        """
        saved = self.session.states.read(state)
        self._latest = None
        if "sampler" not in state:
            self.session.restore(state)
            return
        try:
            snapshot = {key: state["sampler"]["snapshot"][key] for key in ("epoch", "state", "generator")}
            digest, first_step = str(state["sampler"]["digest"]), int(state["sampler"]["first_step"])
        except (KeyError, TypeError, ValueError):
            raise StateError(f"the state is damaged: its 'sampler' is {state['sampler']!r:.80}") from None
        epoch, batch = saved.epoch, saved.batch
        if not (saved.is_own_rank or self._sampler.is_alike_on_all_ranks):
            if snapshot["state"] is not None or (snapshot["generator"] and 0 < batch < state["batches"]):
                raise StateError(
                    f"the state is rank {state['rank']}'s, and each rank's sampler has a state of its own; "
                    "save and load the loader's state on every rank"
                )
            snapshot["generator"] = None
        self._numbered = state["epoch"], first_step
        self._is_restored = True
        with torch.random.fork_rng(devices=[]):
            if batch and snapshot["epoch"] is None:
                self._sampler.set_epoch(epoch)
            self._sampler.restore(snapshot)
            if batch:
                self._latest = self._read(self.session.seed_after(saved))
                self._latest.snapshot, self._latest.progress.batch = snapshot, batch
        if self._latest:
            found = self._latest.order.digest(batch)
            if found != digest and (saved.is_own_rank or not found):
                epoch, batch = self._without_order(epoch, is_complete=batch >= state["batches"])
        self.session.restore(state)
        complete = bool(self._latest and self._latest.order.batch_count(batch) <= batch)
        self.session.epochs.restore(epoch, batch, complete)
        self._followed = self._sampler.epoch

    def _without_order(self, epoch: int, is_complete: bool) -> tuple[int, int]:
        """Returns the epoch and batch to go on from, where the sampler has not given the saved order."""
        problem = "the sampler does not give the order that it gave when the state was saved"
        if is_complete:
            self._numbered = epoch + 1, self._first_step(epoch + 1)
        elif self.session.sampler.shard[1] > 1:  # the other ranks may not be able to tell
            raise StateError(
                f"{problem}; seed it in its `set_epoch`, give it a `state_dict`, or save between epochs"
            )
        else:
            logging.getLogger("rocal_py").warning(
                "rocal_py: %s; resuming at the start of epoch %s", problem, epoch
            )
        self._latest = None
        return epoch + is_complete, 0

    def _read(self, seed: int) -> _Pass:
        """Starts a pass over the sampler, for the epoch that was last numbered."""
        session, sampler = self.session, self._sampler
        epoch, step = self._numbered
        snapshot, length = sampler.snapshot(), len(sampler)
        before = random_state(torch.default_generator)
        arguments = (
            sampler.batches,
            self._parent.sampler.pool,
            Samples.single(seed, 0, epoch, step=step),
            sampler.sharding(*session.sampler.shard),
            self._fill_to,
            session.graph.pulls_others or session.settings.on_error != "raise",
        )
        order = GivenEpoch(*arguments)
        if self._is_restored and not order.batch_count(0):  # its state was that at the end of a pass
            order = GivenEpoch(*arguments)
        if not sampler.generator and random_state(torch.default_generator) != before:
            snapshot["generator"] = before
        self._is_restored = False
        self._followed = sampler.epoch
        return _Pass(order, snapshot, length, Progress(seed, epoch, 0))

    def _first_step(self, epoch: int) -> int:
        """Returns the training step of an epoch's first batch. Passes may differ in length."""
        known, step = self._numbered
        latest = self._latest
        length = (latest.length or latest.progress.batch) if latest else len(self._sampler)
        return max(step + (epoch - known) * length, 0)
