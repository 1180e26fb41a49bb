"""What `on_error` does about bad files. Another sample stands in for each; `skip` then drops its row."""

import itertools
import logging
from dataclasses import replace

import numpy as np

from rocal_py.errors import DataError, SourceError, StorageError
from rocal_py.forking import Lock
from rocal_py.graph.settings import Settings
from rocal_py.parameters.stream import Ids, Samples, Stream

ALWAYS_TOLERATED = 10


class Faults:
    """The bad files of one rank in one epoch. `known` holds those of all epochs, with their messages."""

    def __init__(self, settings: Settings, ids: Ids, known: dict[int, str]) -> None:
        self._settings, self._ids, self._known = settings, ids, known
        self._bad: set[int] = set()
        self._lock = Lock()

    def pass_over(self, error: DataError) -> int:
        """Gives the bad sample's id, or raises if the run must not go on."""
        if error.sample is None or isinstance(error, StorageError) or self._settings.on_error == "raise":
            raise error
        with self._lock:
            self._bad.add(error.sample)
            bad = list(self._bad)
            if error.sample not in self._known:
                self._known[error.sample] = str(error)
                logging.getLogger("rocal_py").warning("rocal_py: passing over a bad file: %s", error)
        rate = self._settings.max_error_rate
        if len(bad) > max(ALWAYS_TOLERATED, rate * len(self._ids)):
            cause = f"{len(bad):,} of {len(self._ids):,} files are bad, past `max_error_rate` ({rate:.0%})"
        elif self._ids[0] in self._bad and np.isin(self._ids, bad).all():
            cause = "all of this rank's files are bad"
        else:
            return error.sample
        raise SourceError(f"{cause}; is the data set mounted? The latest: {error}") from error

    def replaced(self, stream: Stream, ids: Ids, bad: set[int]) -> Ids:
        """The ids, with a seeded choice among the rank's samples in place of each bad one."""
        for attempt in itertools.count():
            if not bad or not (unusable := np.isin(ids, list(bad))).any():
                break
            draws = stream.child(f"replacement{attempt}").uniform()
            ids = np.where(unusable, self._ids[(draws * len(self._ids)).astype(np.int64)], ids)
        return ids

    def stand_in(self, samples: Samples, bad: set[int]) -> Samples:
        """A stand-in has draws of its own."""
        if not bad:
            return samples
        ids = self.replaced(Stream(samples, "on_error"), samples.ids, bad)
        occurrences = np.where(ids == samples.ids, samples.occurrences, 2**31 + samples.ids)
        return replace(samples, ids=ids, occurrences=occurrences)
