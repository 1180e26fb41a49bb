"""`Audio`, which audio ops take and return: a `Signal` for each sample, which is computed into the batch."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import DataError, DecodeError, GraphError, blamed
from rocal_py.limits import MAX_AUDIO_BATCH_VALUES
from rocal_py.lowering.image import Annotation
from rocal_py.parameters.stream import Ids
from rocal_py.plan.plan import PerSample
from rocal_py.primitives.audio.signal import Signal, kept, new_values

SpectrogramLayout = Literal["nft", "ntf"]
"""(samples, bins, frames), or (samples, frames, bins)."""


class AudioFormat(NamedTuple):
    """What all the signals of a value have in common."""

    rate: float | None
    """Of the waveform. None if each sample draws its own."""
    rows: int
    """A waveform's channels, or a spectrogram's bins."""
    layout: Literal["nhw", "nft", "ntf"] = "nhw"
    """A waveform's is `nhw`, as rocAL calls (samples, time, channels)."""
    hop: int = 1
    """The waveform's samples for each step in time."""
    fft_size: int = 0
    """Of a spectrogram whose bins are still those of its transform."""
    padded_length: int | None = None
    """The length of every batch, if that is not its longest signal's."""

    @property
    def is_waveform(self) -> bool:
        """Whether it is no spectrogram."""
        return self.layout == "nhw"

    @property
    def time_axis(self) -> int:
        """Which of a sample's two axes is time."""
        return int(self.layout == "nft")

    def __str__(self) -> str:
        rate = f"{self.rate:g} Hz" if self.rate else "drawn rates"
        if self.is_waveform:
            return f"waveform of {self.rows} channel{'s' * (self.rows > 1)} at {rate}"
        return f"spectrogram of {self.rows} bins, {self.layout}, at {rate} / {self.hop}"


@dataclass(frozen=True)
class Audio:
    """A waveform or a spectrogram for each sample of a chunk. Their lengths are known, but no value yet."""

    signals: list[Signal]
    format: AudioFormat
    annotations: Mapping[str, Annotation]
    """The `labels`."""
    ids: Ids
    name_of: Callable[[int], str]

    @property
    def lengths(self) -> NDArray[np.int64]:
        """Each signal's samples or frames."""
        return np.array([signal.length for signal in self.signals], np.int64)

    @property
    def rate(self) -> float:
        """The one sample rate, for an op that needs that. Raises `GraphError` if each sample has its own."""
        if not self.format.rate:
            raise GraphError(
                "it needs one sample rate, but each sample has drawn its own; vary them with `speed`"
            )
        return self.format.rate

    def require(self, kind: Literal["waveform", "mono waveform", "spectrogram"]) -> None:
        """Raises `GraphError` unless the value is of the kind that an op takes."""
        if self.format.is_waveform == (kind == "spectrogram"):
            raise GraphError(f"it takes a {kind}, not a {self.format}")
        if kind == "mono waveform" and self.format.rows > 1:
            raise GraphError(
                f"it takes one channel, not {self.format.rows}; give the decoder `downmix: true`"
            )

    def map(self, function: Callable[..., Signal], *arguments: Any, **changes: Any) -> "Audio":
        """Returns a function of each signal.

        Args:
            function: Takes a signal and its sample's values of the arguments.
            *arguments: Each is an array or a list with a value for each sample, or else one value for all.
            **changes: To the format.
        """
        columns = (
            one.tolist()
            if isinstance(one, np.ndarray)
            else one
            if type(one) is list
            else [one] * len(self.ids)
            for one in arguments
        )
        signals = [function(*row) for row in zip(self.signals, *columns, strict=True)]
        return replace(self, signals=signals, format=self.format._replace(**changes))

    def kept(self, across_threads: bool = False) -> "Audio":
        """Returns the same value, made so that several ops can read it at the cost of one."""
        return self.map(kept, across_threads)

    def where(self, chosen: PerSample, other: "Audio") -> "Audio":
        """Returns this value for the chosen samples, and `other` for the rest.

        Raises:
            GraphError: The two differ in format.
        """
        paddings = self.format.padded_length, other.format.padded_length
        if self.format._replace(padded_length=paddings[1]) != other.format:
            raise GraphError(f"some samples would be a {self.format}, and others a {other.format}")
        flags = np.broadcast_to(chosen, len(self.ids))
        labels = self.annotations["labels"]
        if labels is not other.annotations["labels"]:
            labels = labels.where(chosen, other.annotations["labels"])
        picked = self.map(
            lambda own, theirs, is_own: own if is_own else theirs,
            other.signals,
            flags,
            padded_length=paddings[0] if paddings[0] == paddings[1] else None,
        )
        return replace(picked, annotations={"labels": labels})

    @contextlib.contextmanager
    def blaming(self, row: int) -> Iterator[None]:
        """Puts a `DecodeError` down to the sample in this row, unless it blames one already."""
        try:
            yield
        except DecodeError as error:
            raise self._blamed(error, row) if error.sample is None else error from None

    def check_rates(self, rate: float) -> None:
        """Raises `DecodeError` if a file has another sample rate than the others, which have this one."""
        for row, signal in enumerate(self.signals):
            if signal.rate != rate:
                problem = f"its sample rate is {signal.rate:g} Hz, and that of other recordings {rate:g} Hz"
                raise self._blamed(DecodeError(f"{problem}; give the decoder a `sample_rate`"), row)

    def batch_shape(self) -> tuple[int, int]:
        """Returns the shape that each sample has in a batch of them all.

        Raises:
            DecodeError: A file has another rate than the others, or is so long that the batch is too large.
        """
        format, lengths = self.format, self.lengths
        if format.rate:
            self.check_rates(format.rate)
        length = max(format.padded_length or 0, int(lengths.max()))
        if (size := len(lengths) * format.rows * length) > MAX_AUDIO_BATCH_VALUES:
            problem = (
                f"padded to it, the batch would have {size:,} values; the limit is {MAX_AUDIO_BATCH_VALUES:,}"
            )
            raise self._blamed(DecodeError(f"{problem}, so crop it"), int(lengths.argmax()))
        return (format.rows, length) if format.time_axis else (length, format.rows)

    def write(self, row: int, sample: NDArray[Any]) -> None:
        """Computes one signal into its place in a batch, and pads it."""
        signal, target = self.signals[row], sample if self.format.time_axis else sample.T
        is_direct = target.dtype == np.float32 and target.strides[1] == target.itemsize
        with self.blaming(row):
            out = target if is_direct else new_values(*target.shape)
            signal.read_into(0, out)
            if signal.padding and signal.length < out.shape[1]:
                signal.padding(signal.length, out[:, signal.length :])
        if not is_direct:
            target[:] = out

    def _blamed(self, error: DecodeError, row: int) -> DataError:
        return blamed(error, int(self.ids[row]), self.name_of)
