"""Ops that turn waveforms of one channel into spectrograms, and work on those.

A batch of spectrograms is float32 (samples, bins, frames), or with `layout: ntf`, (samples, frames, bins).
"""

from typing import Annotated

from rocal_py.arguments import Within
from rocal_py.errors import GraphError
from rocal_py.limits import MAX_AUDIO_VALUES, MAX_FFT_SIZE, MAX_SAMPLE_RATE
from rocal_py.lowering.audio import Audio, SpectrogramLayout
from rocal_py.lowering.chunk import Chunk
from rocal_py.ops.declare import op
from rocal_py.primitives.audio import log_mel as presets
from rocal_py.primitives.audio import spectrogram as spectra
from rocal_py.primitives.audio.effects import in_decibels
from rocal_py.primitives.audio.mel import MelBank, filters_of
from rocal_py.types import MelScale

Samples = Annotated[int, Within(2, MAX_FFT_SIZE)]
Step = Annotated[int, Within(1, MAX_AUDIO_VALUES // 1024)]
Filters = Annotated[int, Within(1, 4096)]
Hertz = Annotated[float, Within(0, MAX_SAMPLE_RATE)]


@op
def log_mel(
    audio: Audio,
    *,
    chunk: Chunk,
    preset: presets.PresetName = "torchaudio",
    nfilter: Filters | None = None,
    nfft: Samples | None = None,
    window_length: Samples | None = None,
    window_step: Step | None = None,
    freq_low: Hertz | None = None,
    freq_high: Hertz | None = None,
    layout: SpectrogramLayout = "nft",
) -> Audio:
    """Gives the log-mel spectrogram that a library computes, in one pass. See [the presets](audio.md#log-mel).

    The other arguments replace that library's defaults: the number of mel filters, the size of the transform,
    the samples in a frame and from one frame to the next, and the range of the filters in Hz. `whisper`
    needs 16 kHz, and cuts or pads each waveform to 30 s.
    """
    audio.require("mono waveform")
    if preset == "whisper" and audio.rate != presets.WHISPER_RATE:
        raise GraphError(f"Whisper takes 16000 Hz, not {audio.rate:g}; give the decoder `sample_rate: 16000`")
    settings = presets.preset_of(preset, audio.rate, nfilter, nfft, window_length, window_step)
    bank = settings.bank._replace(
        low=settings.bank.low if freq_low is None else freq_low, high=freq_high or 0.0
    )
    _check_frames(settings.stft)
    if chunk.source:
        _check_range(bank, audio.rate)
    return audio.map(
        presets.log_mel,
        settings._replace(bank=bank),
        rows=bank.size,
        layout=layout,
        hop=settings.stft.hop,
        padded_length=settings.padded_length,
    )


@op
def spectrogram(
    audio: Audio,
    *,
    nfft: Samples | None = None,
    window_length: Samples = 512,
    window_step: Step = 256,
    window_fn: tuple[float, ...] = (),
    power: Annotated[int, Within(1, 2)] = 2,
    center_windows: bool = True,
    reflect_padding: bool = True,
    layout: SpectrogramLayout = "nft",
) -> Audio:
    """Gives rocAL's spectrogram: the magnitudes of each frame's Fourier transform, to the `power` 1 or 2.

    Frames have `window_length` samples, lie `window_step` apart, and are padded with zeros to `nfft`, which
    by default is their length. `window_fn` has a weight for each of their samples, in place of
    `0.5 - 0.5 cos(2π (k + 0.5) / window_length)`. With `center_windows` the first frame is centred on the
    first sample, and `reflect_padding` then mirrors the waveform at its ends, where there are else zeros.
    """
    audio.require("mono waveform")
    if window_fn and len(window_fn) != window_length:
        raise GraphError(f"`window_fn` has {len(window_fn)} weights, but `window_length` is {window_length}")
    size = nfft or window_length
    stft = spectra.Stft(size, window_length, window_step, window_fn or "shifted_hann", magnitudes=power == 1)
    if center_windows:
        stft = stft._replace(before=window_length // 2, reflects=reflect_padding)
    else:
        stft = stft._replace(span=window_length)
    _check_frames(stft)
    changes = {"rows": size // 2 + 1, "layout": layout, "hop": window_step, "fft_size": size}
    return audio.map(spectra.spectrogram, stft, **changes, padded_length=None)


@op
def mel_filter_bank(
    audio: Audio,
    *,
    chunk: Chunk,
    nfilter: Filters = 128,
    sample_rate: Hertz | None = None,
    freq_low: Hertz = 0.0,
    freq_high: Hertz = 0.0,
    mel_formula: MelScale = MelScale.SLANEY,
    normalize: bool = True,
) -> Audio:
    """Sums the bins of a `spectrogram` under `nfilter` triangles, which are evenly spaced in mels.

    They reach from `freq_low` to `freq_high` Hz, where 0 is half of the sample rate. `mel_formula` is the
    scale, and `normalize` gives each triangle an area of 1 in place of a peak of 1. The rate is the signal's
    own, so `sample_rate` is needed only where each sample has drawn its rate; elsewhere it must agree.
    """
    audio.require("spectrogram")
    if not audio.format.fft_size:
        raise GraphError("it takes the bins of a `spectrogram`, and these are mels already")
    rate = sample_rate or audio.rate
    bank = MelBank(
        nfilter, "htk" if mel_formula is MelScale.HTK else "slaney", normalize, freq_low, freq_high
    )
    if chunk.source:
        if rate != (audio.format.rate or rate):
            raise GraphError(f"`sample_rate` is {rate:g}, but the signal's is {audio.rate:g}; leave it out")
        _check_range(bank, rate)
    filters = filters_of(bank, audio.format.fft_size // 2 * 2, rate)  # in rocAL the last bin is at rate / 2
    return audio.map(spectra.filtered, filters, rows=nfilter, fft_size=0)


@op
def to_decibels(
    audio: Audio,
    *,
    multiplier: Annotated[float, Within(0, open=True)] = 10.0,
    reference: Annotated[float, Within(0)] = 0.0,
    cutoff_db: float = -200.0,
) -> Audio:
    """Gives `multiplier * log10(x / reference)`, or `cutoff_db` where that is more, or `x` is not above 0.

    A `reference` of 0 is each signal's largest value.
    """
    return audio.map(in_decibels, multiplier, reference, cutoff_db)


def _check_frames(stft: spectra.Stft) -> None:
    if stft.width > stft.fft_size:
        raise GraphError(f"a frame of {stft.width} samples does not fit an `nfft` of {stft.fft_size}")
    if stft.fft_size > MAX_FFT_SIZE:
        raise GraphError(f"`nfft` would be {stft.fft_size:,}; the limit is {MAX_FFT_SIZE:,}")


def _check_range(bank: MelBank, rate: float) -> None:
    if not bank.low < (high := bank.high or rate / 2) <= rate / 2:
        raise GraphError(f"the filters from {bank.low:g} to {high:g} Hz must lie within 0 to {rate / 2:g} Hz")
