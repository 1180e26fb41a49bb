"""What `on_error` does about bad files: another sample replaces each, and `skip` then drops its row."""

import itertools
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from rocal_py.errors import SourceError
from rocal_py.parameters.stream import Ids, Samples, Stream

ALWAYS_TOLERATED = 10
"""So many bad files in an epoch are passed over, however small the data set is."""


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
    raise SourceError(f"{cause}; is the data set mounted? The latest: {[*bad_files.values()][-1]}")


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
