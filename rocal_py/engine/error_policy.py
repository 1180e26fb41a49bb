"""What `on_error` does about bad files: another sample replaces each, and `skip` then drops its row."""

import itertools
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rocal_py.errors import DataError, SourceError
from rocal_py.parameters.stream import Ids, Samples, Stream

ALWAYS_TOLERATED = 10
"""So many bad files in an epoch are passed over, however small the data set is."""
_NEVER = 1e-15  # a chance


class BadFiles:
    """The bad files that one chunk has met.

    Args:
        samples: The chunk's own.
        max_rate: The setting `max_error_rate`.
    """

    def __init__(self, samples: Samples, max_rate: float) -> None:
        self.messages: dict[int, str] = {}
        """The error message of each, the latest last."""
        self._samples = samples
        self._max_rate = max_rate
        self._failures: Counter[int] = Counter()
        """By position: how many samples in a row have been bad there."""

    def add(self, error: DataError, epoch_ids: Ids) -> None:
        """Adds the sample that an error blames.

        Raises:
            SourceError: Too many are bad. Replacements are drawn at random, so a long run of bad ones shows
                that without reading a twentieth of a large data set.
        """
        assert error.sample is not None
        ids = replace_bad_samples(self._samples, self.messages, epoch_ids).ids
        self._failures.update(np.flatnonzero(ids == error.sample).tolist())
        self.messages[error.sample] = str(error)
        run = max(self._failures.values(), default=0)
        try:
            check_error_rate(self.messages, epoch_ids, self._max_rate)
            if run > 2 * ALWAYS_TOLERATED and self._max_rate ** (run - 1) < _NEVER:
                cause = f"{run} files in a row, drawn at random, are bad, far past `max_error_rate`"
                raise _too_many(cause, self.messages)
        except SourceError as too_many:
            raise too_many from error


def check_error_rate(bad_files: Mapping[int, str], epoch_ids: Ids, max_rate: float) -> None:
    """Raises `SourceError` if too many of a rank's samples in an epoch are bad.

    Args:
        bad_files: The error message of each bad sample, the latest last.
        epoch_ids: The rank's samples in the epoch.
        max_rate: The setting `max_error_rate`.
    """
    count, total = len(bad_files), len(epoch_ids)
    if count > max(ALWAYS_TOLERATED, max_rate * total):
        cause = f"{count:,} of {total:,} files are bad, past `max_error_rate` ({max_rate:.0%})"
    elif int(epoch_ids[0]) in bad_files and np.isin(epoch_ids, [*bad_files]).all():
        cause = "all of this rank's files are bad"
    else:
        return
    raise _too_many(cause, bad_files)


def _too_many(cause: str, bad_files: Mapping[int, str]) -> SourceError:
    return SourceError(f"{cause}; is the data set mounted? The latest: {[*bad_files.values()][-1]}")


def replace_bad_ids(ids: Ids, stream: Stream, bad_files: Mapping[int, str], epoch_ids: Ids) -> Ids:
    """Returns the ids with a seeded choice among `epoch_ids` in place of each bad one."""
    for attempt in itertools.count():
        if not (is_bad := np.isin(ids, [*bad_files])).any():
            break
        draws = stream.child(f"replacement{attempt}").uniform()
        ids = np.where(is_bad, epoch_ids[(draws * len(epoch_ids)).astype(np.int64)], ids)
    return ids


def replace_bad_samples(samples: Samples, bad_files: Mapping[int, str], epoch_ids: Ids) -> Samples:
    """Returns the samples with each bad one replaced. A replacement gets random draws of its own."""
    ids = replace_bad_ids(samples.ids, Stream(samples, "on_error"), bad_files, epoch_ids)
    occurrences = np.where(ids == samples.ids, samples.occurrences, 2**31 + samples.ids)
    return replace(samples, ids=ids, occurrences=occurrences)
