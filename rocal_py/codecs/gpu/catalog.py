"""Remembers each sample's header and seek index, so that later visits run no Python."""

from collections.abc import Callable

import numpy as np
from numba import types
from numpy.typing import NDArray

from rocal_py.builtins.compiler import kernel
from rocal_py.builtins.memory import address_of, pointer
from rocal_py.codecs.gpu.files import Files, Integers, index_start
from rocal_py.codecs.gpu.headers import HEADER, Headers, StoredIndex, examine
from rocal_py.codecs.image import Bytes
from rocal_py.errors import DecodeError

_HEADER_BYTES = HEADER.itemsize

_memcpy = types.ExternalFunction("memcpy", types.int64(types.int64, types.int64, types.int64))


class Catalog:
    """Any thread may call it. An entry serves only a file with the size and checksum it was made from.

    `claim(size)` says whether the catalog may take that many more bytes; what does not fit is worked out on
    every visit. `stored_index` may spare a first visit its scan.
    """

    def __init__(
        self, samples: int, claim: Callable[[int], bool], stored_index: StoredIndex | None = None
    ) -> None:
        self._claim = claim
        self._stored_index = stored_index
        # An entry is a header and then its index. It never moves or changes, so readers need no lock.
        self._addresses = np.zeros(samples, np.int64)
        self._blocks: list[Bytes] = []
        self.hits = self.misses = 0

    def describe(self, samples: Integers, files: Files) -> tuple[Headers, dict[int, OSError | DecodeError]]:
        """The batch's headers, and by position why some are blank. Puts each index behind its file."""
        if len(samples) != len(files):
            raise ValueError(f"there are {len(samples)} samples but {len(files)} files")
        headers = np.zeros(len(samples), HEADER)
        missing = _recall(self._addresses[samples], files.places, files.data, headers).tolist()
        self.hits += len(samples) - len(missing)
        self.misses += len(missing)
        errors: dict[int, OSError | DecodeError] = {}
        if missing:
            block, starts, errors = examine(files, missing, self._stored_index)
            addresses = np.where(starts < 0, 0, starts + block.ctypes.data)
            _recall(addresses, files.places, files.data, headers)
            if len(block) and self._claim(len(block)):
                self._blocks.append(block)
                self._addresses[samples[starts >= 0]] = addresses[starts >= 0]
        return headers, errors


@kernel
def _recall(addresses: Integers, places: NDArray[np.void], data: Bytes, headers: Headers) -> Integers:
    """Copies out the entries that match their files. Returns the positions of the others."""
    missing, count = np.empty(len(places), np.int64), 0
    for position in range(len(places)):
        address, place = addresses[position], places[position]
        known = pointer(address, HEADER)[0]
        if address == 0 or known["size"] != place["size"] or known["checksum"] != place["checksum"]:
            missing[count] = position
            count += 1
            continue
        header = headers[position]
        _memcpy(address_of(header), address, _HEADER_BYTES)
        header["start"], header["index_start"] = place["start"], index_start(place["start"], place["size"])
        _memcpy(address_of(data) + header["index_start"], address + _HEADER_BYTES, 8 * header["index_words"])
    return missing[:count]
