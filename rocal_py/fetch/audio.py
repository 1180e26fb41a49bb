"""Opens recordings as signals, whose windows are decoded, or taken from the cache, once they are read."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xxhash

from rocal_py.codecs.audio import AudioHeader, Frames, decode, read_header
from rocal_py.codecs.audio_ends import AudioFile
from rocal_py.errors import DataError, SourceError, StorageError, blamed
from rocal_py.fetch.caches.selection import CacheMode, Caches
from rocal_py.fetch.caches.stores import LASTING, Stores
from rocal_py.fetch.file_reader import FileReader
from rocal_py.limits import MAX_AUDIO_VALUES
from rocal_py.parameters.stream import Ids
from rocal_py.primitives.audio.effects import split_channels
from rocal_py.primitives.audio.resample import at_rate
from rocal_py.primitives.audio.signal import Signal, Values
from rocal_py.sources.audio import opened, recordings_in, span_of
from rocal_py.sources.encoded import EncodedSource

_VERSION = 1  # Raise it when decoding or resampling changes, so that old entries are not used.
_MIN_CACHED_SHARE = 0.5
"""`cache: auto` decodes a whole recording for the cache only if this much of it is wanted anyway."""


class Decoding(NamedTuple):
    """The form in which recordings are wanted."""

    rate: float | None
    """None for each file's own."""
    downmix: bool


class Folder(NamedTuple):
    """A folder of noises or impulse responses, and the argument that has named it."""

    path: str
    argument: str


class Counters(NamedTuple):
    """Where a decode is accounted for."""

    caches: Caches
    timing: Callable[[str], AbstractContextManager[None]]


class AudioFetcher:
    """Opens the recordings of one source, and of any folders that its graph draws from.

    Any thread may call it. `shared` says that other processes make the pipeline's batches. The arguments
    before that are the settings.
    """

    def __init__(
        self,
        reader: FileReader,
        cache: CacheMode,
        cache_size: int | None,
        cache_dir: Path | None,
        shared: bool,
    ) -> None:
        self._reader = reader
        self.mode = cache
        name = f"audio-{_VERSION}-{xxhash.xxh3_64_hexdigest(ascii(reader.source.location).encode())}"
        self.stores = Stores(name if cache in ("auto", "decoded") else None, cache_size, cache_dir, shared)
        self._folders: dict[Folder, EncodedSource] = {}

    def stats(self) -> dict[str, int | str]:
        """Returns the `mode` and the `bytes` for `Pipeline.stats`."""
        return {"mode": "decoded" if self.mode == "auto" else self.mode, "bytes": self.stores.held}

    def open(self, ids: Ids, decoding: Decoding, counters: Counters) -> list[Signal]:
        """Returns the samples' waveforms. A bad file raises `DataError`, now or when it is read."""
        files = self._reader.source
        return [
            _Recording(self, files, sample, self._reader.take, counters).signal(decoding)
            for sample in ids.tolist()
        ]

    def pick(
        self, folder: Folder, draws: list[float], decoding: Decoding, counters: Counters
    ) -> list[Signal]:
        """Returns one of a folder's recordings for each number from 0 to 1."""
        if folder not in self._folders:
            self._folders[folder] = recordings_in(*folder)
        files = self._folders[folder]
        picks = (int(draw * len(files)) for draw in draws)
        return [
            _Recording(self, files, pick, files.read, counters, folder).signal(decoding) for pick in picks
        ]


class _Recording:
    """One recording whose header has been read."""

    def __init__(
        self,
        fetcher: AudioFetcher,
        files: EncodedSource,
        sample: int,
        read: Callable[[int], bytes],
        counters: Counters,
        folder: Folder | None = None,
    ) -> None:
        self._fetcher, self._files, self._sample = fetcher, files, sample
        self._counters, self._folder = counters, folder
        self._read, self._content = read, b""
        self._stamp = None if fetcher.mode == "none" else files.stamp(sample)
        with self._blaming():
            self._header = self._find_header()
            self._first, self._length = span_of(files, sample, self._header)

    def signal(self, decoding: Decoding) -> Signal:
        """Returns the waveform. The cache holds it as it is returned, so a hit spares resampling too."""
        header = self._header
        rows, rate = 1 if decoding.downmix else header.channels, decoding.rate or header.rate
        signal = at_rate(Signal(rows, self._length, header.rate, self._write_decoded), rate)
        mode = self._fetcher.mode
        is_worth_caching = mode == "decoded" or (
            mode == "auto" and (header.is_compressed or rate != header.rate)
        )
        if not (self._stamp and is_worth_caching):
            return signal
        return signal.written_by(functools.partial(self._write_cached, signal))

    def _write_decoded(self, start: int, out: Values) -> None:
        split_channels(self._decode(start, start + out.shape[1]), out)

    def _write_cached(self, signal: Signal, start: int, out: Values) -> None:
        # The cache must change no bit, and an MP3 or an Opus file that is sought in differs in its last ones.
        frames = self._whole(signal, out.shape[1]) if self._header.seeks_exactly or not start else None
        if frames is None:
            signal.write(start, out)
        else:
            split_channels(frames[start : start + out.shape[1]], out)

    def _whole(self, signal: Signal, wanted: int) -> Frames | None:
        """Returns all of a signal from the cache. If it is not there, it is added or None is returned."""
        header, store, caches = self._header, self._fetcher.stores.current, self._counters.caches
        is_verbatim = (signal.rate, signal.rows) == (header.rate, header.channels)
        dtype = np.dtype(header.dtype if is_verbatim else np.float32)
        identity = self._stamp, self._first, self._length, signal.rate, signal.rows
        name = xxhash.xxh3_128_hexdigest(repr(identity).encode())
        if (data := store.get(LASTING, name)) is not None:
            caches.hits += 1
            caches.decoded_hits += 1
            return data.view(dtype).reshape(-1, signal.rows)
        size = signal.rows * signal.length
        is_too_long = (
            max(size, header.channels * self._length) > MAX_AUDIO_VALUES or size * dtype.itemsize > store.room
        )
        if is_too_long or (self._fetcher.mode == "auto" and wanted < _MIN_CACHED_SHARE * signal.length):
            return None
        frames = (self._decode(0, self._length) if is_verbatim else signal.read().T).copy()  # out of scratch
        store.put(LASTING, name, frames.reshape(-1).view(np.uint8))
        return frames

    def _decode(self, start: int, stop: int) -> Frames:
        self._counters.caches.misses += 1
        with self._counters.timing("decode"), self._blaming(), self._opened() as file:
            return decode(file, self._header, self._first + start, self._first + stop)

    def _find_header(self) -> AudioHeader:
        store, name = self._fetcher.stores.memory, self._stamp.hex() if self._stamp else ""
        if name and (data := store.get(LASTING, name)) is not None:
            return AudioHeader.from_bytes(data.tobytes())
        with self._opened() as file:
            header = read_header(file)
        if name:
            store.put(LASTING, name, np.frombuffer(header.to_bytes(), np.uint8))
        return header

    def _opened(self) -> AudioFile:
        def content() -> bytes:
            self._content = self._content or self._read(self._sample)
            return self._content

        return opened(self._files, self._sample, content)

    @contextlib.contextmanager
    def _blaming(self) -> Iterator[None]:
        """Names the file in an error. A bad noise is no sample's fault, so `on_error` cannot pass over it."""
        try:
            yield
        except DataError as error:
            blamed(error, self._sample, self._files.name)
            if not self._folder:
                raise
            error_type = StorageError if isinstance(error, StorageError) else SourceError
            raise error_type(f"in `{self._folder.argument}`: {error}") from None
