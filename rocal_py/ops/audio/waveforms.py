"""Ops that decode recordings and work on their waveforms. Audio needs the extra `audio`.

A batch of waveforms is float32 (samples, time, channels), padded with zeros. See [the guide](audio.md).
"""

import math
from typing import Annotated, Any

import numpy as np

from rocal_py.arguments import Float, Int, ScalarOrList, Within
from rocal_py.codecs.audio import sound_file_class
from rocal_py.errors import GraphError, RowError
from rocal_py.fetch.audio import Decoding
from rocal_py.limits import MAX_AUDIO_VALUES, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from rocal_py.lowering.audio import Audio, AudioFormat
from rocal_py.lowering.chunk import Column, Encoded
from rocal_py.ops.declare import op
from rocal_py.primitives.audio.effects import nonsilent_span, preemphasized
from rocal_py.primitives.audio.resample import at_rate
from rocal_py.primitives.audio.signal import window
from rocal_py.sources.audio import usual_header
from rocal_py.sources.encoded import FileField
from rocal_py.types import Border, OutOfBounds

_RATES = Within(MIN_SAMPLE_RATE, MAX_SAMPLE_RATE)
_RATE_WITH_NO_DATA = 16_000


@op("decoders.audio")
def decode(
    files: Encoded, *, sample_rate: Annotated[int, Within(0, MAX_SAMPLE_RATE)] = 0, downmix: bool = False
) -> Audio:
    """Decodes WAV, FLAC, MP3, Ogg Vorbis and Opus to samples from -1 to 1, and only the part that is needed.

    `sample_rate` resamples each file to that rate, and `downmix` takes the mean of its channels. Without
    them, a file whose rate or channels differ from the data set's usual ones is an error.
    """
    sound_file_class()
    if sample_rate:
        _RATES.check(sample_rate, sample_rate)
    chunk, ids = files.chunk, files.chunk.samples.ids
    rate, channels = sample_rate or _RATE_WITH_NO_DATA, 1
    if chunk.source:
        if not (field := chunk.source.field("image", FileField)) or chunk.source.is_annotated:
            raise GraphError("its reader gives no recordings; use `readers.audio`")
        if not (sample_rate and downmix):
            usual = usual_header(field.files)
            rate, channels = sample_rate or usual.rate, 1 if downmix else usual.channels
    signals = files.loader.open_audio(ids, Decoding(sample_rate or None, downmix))
    for row, signal in enumerate(signals):
        if signal.rows != channels:
            raise RowError(
                f"it has {signal.rows} channel(s), and other recordings {channels}; give `downmix: true`", row
            )
    name_of = chunk.source.name if chunk.source else str
    return Audio(signals, AudioFormat(rate, channels), files.annotations, ids, name_of)


@op
def resample(audio: Audio, *rates: Column, resample_rate: Annotated[Float, _RATES] | None = None) -> Audio:
    """Resamples each waveform to `resample_rate` Hz, or to the rates in a second input.

    n samples become ⌈n × new rate / old rate⌉. The filter is flat within 0.1 dB up to 85% of the lower
    Nyquist rate, and aliases are below -90 dB. In Python, `resample_rate` may be a node.
    """
    audio.require("waveform")
    if len(rates) + (resample_rate is not None) != 1:
        raise GraphError("give `resample_rate`, or the rates as a second input")
    new: Any = one_for_each(rates[0], "the rate") if rates else resample_rate
    for row in np.flatnonzero(~((np.array(new) >= _RATES.low) & (np.array(new) <= _RATES.high))).tolist():
        raise RowError(f"the rate must be {_RATES}, not {new[row]}", row)
    rate = None if isinstance(new, np.ndarray) else new
    old = audio.format
    padded = (
        math.ceil(old.padded_length * rate / old.rate) if old.padded_length and rate and old.rate else None
    )
    return audio.map(at_rate, new, rate=rate, padded_length=padded)


@op
def preemphasis_filter(audio: Audio, *, preemph_coeff: Float = 0.97, border: Border = Border.CLAMP) -> Audio:
    """Lifts high frequencies: `y[i] = x[i] - preemph_coeff * x[i - 1]`.

    `border` says what comes before the first sample: `zero`, that sample (`clamp`) or the second (`reflect`).
    """
    audio.require("waveform")
    return audio.map(preemphasized, preemph_coeff, {Border.CLAMP: 0, Border.REFLECT: 1}.get(border))


@op
def nonsilent_region(
    audio: Audio,
    *,
    cutoff_db: Annotated[float, Within(-1000, 1000)] = -60.0,
    reference_power: Annotated[float, Within(0)] = 0.0,
    window_length: Annotated[int, Within(1, MAX_AUDIO_VALUES)] = 2048,
) -> tuple[Column, Column]:
    """Gives where each waveform's sound begins and how long it is, in samples, as `slice` takes them.

    Sound is where the mean power of `window_length` samples reaches `cutoff_db`, relative to
    `reference_power`, or for 0 to the loudest such window. Both results are int32 (samples, 1), and 0 if
    there is no sound.
    """
    audio.require("waveform")
    spans = np.zeros((len(audio.signals), 2), np.int32)
    for row, signal in enumerate(audio.signals):
        with audio.blaming(row):
            spans[row] = nonsilent_span(signal, window_length, cutoff_db, reference_power)
    return Column(spans[:, :1]), Column(spans[:, 1:] - spans[:, :1])


@op("slice")
def slice_audio(
    audio: Audio,
    *bounds: Column,
    anchor: Annotated[tuple[Int], ScalarOrList] | None = None,
    shape: Annotated[tuple[Annotated[Int, Within(0, MAX_AUDIO_VALUES)]], ScalarOrList] | None = None,
    out_of_bounds_policy: OutOfBounds = OutOfBounds.ERROR,
    fill_values: Annotated[tuple[float], ScalarOrList] = (0.0,),
) -> Audio:
    """Takes `shape` samples of each waveform, from the sample `anchor` on.

    Two further inputs may give those instead, and in Python each may be a node in a list. For a slice that
    reaches outside the waveform, `out_of_bounds_policy` raises an `error`, can `pad` it with `fill_values`,
    or cuts it short with `trimtoshape`.
    """
    audio.require("waveform")
    if (len(bounds), bool(shape)) not in ((2, False), (0, True)) or (bounds and anchor):
        raise GraphError(
            "give `shape` and perhaps `anchor`, or the anchor and the shape as two further inputs"
        )
    given = [one_for_each(bound, "a bound") for bound in bounds] or [(anchor or (0,))[0], (shape or (0,))[0]]
    starts, counts = (np.broadcast_to(np.clip(bound, -(2**53), 2**53), len(audio.ids)) for bound in given)
    for row in np.flatnonzero(~(np.isfinite(starts) & (counts >= 0) & (counts <= MAX_AUDIO_VALUES))).tolist():
        raise RowError(f"it cannot take {counts[row]} samples from {starts[row]} on", row)
    starts, lengths = starts.astype(np.int64), audio.lengths
    stops = starts + counts.astype(np.int64)
    if out_of_bounds_policy is OutOfBounds.TRIMTOSHAPE:
        starts, stops = starts.clip(0, lengths), stops.clip(0, lengths)
    elif out_of_bounds_policy is OutOfBounds.ERROR:
        for row in np.flatnonzero((starts < 0) | (stops > lengths)).tolist():
            problem = f"from {starts[row]:,} to {stops[row]:,} reaches outside its {lengths[row]:,} samples"
            raise RowError(f"the slice {problem}; give `out_of_bounds_policy: pad` or `trimtoshape`", row)
    return audio.map(window, starts, stops - starts, fill_values[0], padded_length=None)


@op(role="accessor")
def lengths(audio: Audio) -> Column:
    """Gives the length of each signal without its padding, as int64: a waveform's samples, or the frames."""
    return Column(audio.lengths)


@op(role="accessor")
def extents(audio: Audio) -> Column:
    """Gives the shape of each signal without its padding, as int32 (samples, 2)."""
    shapes = np.stack(np.broadcast_arrays(audio.lengths, audio.format.rows), axis=1).astype(np.int32)
    return Column(shapes[:, ::-1] if audio.format.time_axis else shapes)


@op(role="accessor")
def sample_rates(audio: Audio) -> Column:
    """Gives the sample rate of each waveform, or of the one that a spectrogram was made from, as float32."""
    return Column(np.array([signal.rate for signal in audio.signals], np.float32))


def one_for_each(column: Column, what: str) -> Any:
    """Returns a table of one number a sample as a flat array. `what` names it in the error for any other."""
    rows = column.rows
    if not isinstance(rows, np.ndarray) or rows.shape[1:] not in ((), (1,)) or rows.dtype.kind not in "biuf":
        raise GraphError(f"{what} must be one number for each sample")
    return rows.reshape(-1)
