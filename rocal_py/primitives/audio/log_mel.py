"""Log-mel spectrograms as torchaudio, librosa, Whisper and Kaldi compute them."""

import math
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from rocal_py.primitives.audio.mel import MelBank, filters_of
from rocal_py.primitives.audio.signal import Signal, Values, changed_whole, kept, window
from rocal_py.primitives.audio.spectrogram import Logarithm, Stft, spectrogram

PresetName = Literal["torchaudio", "librosa", "whisper", "kaldi"]

WHISPER_RATE = 16_000
WHISPER_SAMPLES = 30 * WHISPER_RATE


class Preset(NamedTuple):
    """All the settings of a log-mel spectrogram."""

    name: PresetName
    stft: Stft
    bank: MelBank
    logarithm: Logarithm
    dynamic_range: float = 0.0
    """If it is not 0, no value lies further than this below the signal's largest."""

    @property
    def padded_length(self) -> int | None:
        """The frames that each sample is padded to, if they are fixed."""
        return WHISPER_SAMPLES // self.stft.hop if self.name == "whisper" else None


def preset_of(
    name: PresetName,
    rate: float,
    filters: int | None,
    fft_size: int | None,
    width: int | None,
    hop: int | None,
) -> Preset:
    """Returns a library's settings for a sample rate. The other arguments replace its defaults."""
    if name == "kaldi":
        width = width or int(rate * 0.025)
        size = fft_size or 1 << (width - 1).bit_length()
        stft = Stft(size, width, hop or int(rate * 0.01), "povey", span=width, emphasis=0.97, gain=2.0**15)
        return Preset(name, stft, MelBank(filters or 23, "kaldi", False, low=20), Logarithm(2.0**-23, 1.0))
    size = fft_size or (2048 if name == "librosa" else 400)
    width = width or size
    hop = hop or {"torchaudio": width // 2, "librosa": 512, "whisper": 160}[name]
    # These libraries centre a frame of the transform's size, and the window within that.
    before = size // 2 - (size - width) // 2
    stft = Stft(size, width, hop, "hann", before, span=size % 2, reflects=name != "librosa")
    if name == "torchaudio":
        return Preset(name, stft, MelBank(filters or 128, "htk", False), Logarithm(1e-10, 1.0))
    if name == "librosa":
        return Preset(
            name, stft, MelBank(filters or 128, "slaney", True), Logarithm(1e-10, 10 / math.log(10)), 80
        )
    return Preset(
        name, stft, MelBank(filters or 80, "slaney", True), Logarithm(1e-10, 0.25 / math.log(10)), 2
    )


def log_mel(waveform: Signal, preset: Preset) -> Signal:
    """Returns the log-mel spectrogram of a waveform of one channel."""
    if preset.name == "whisper":
        return _for_whisper(waveform, preset)
    return _log_mel(waveform, preset)


def _log_mel(waveform: Signal, preset: Preset, frames: int | None = None) -> Signal:
    size, rate = preset.stft.fft_size, waveform.rate
    if preset.name == "torchaudio":  # it takes the last bin to be at half the rate, rounded down
        size, rate = size // 2 * 2, rate // 2 * 2
    features = spectrogram(waveform, preset.stft, filters_of(preset.bank, size, rate), preset.logarithm)
    features = features if frames is None else replace(features, length=frames)
    if not preset.dynamic_range:
        return features
    return changed_whole(features, lambda x: np.maximum(x, x.max() - np.float32(preset.dynamic_range), out=x))


def _for_whisper(waveform: Signal, preset: Preset) -> Signal:
    """Whisper cuts or pads a waveform to 30 s. Of the silent frames, which are all alike, one is computed."""
    stft, padded_length = preset.stft, WHISPER_SAMPLES // preset.stft.hop
    first_silent = -(-(waveform.length + stft.before) // stft.hop)
    computed = min(first_silent + 1, padded_length)
    features = kept(_log_mel(window(waveform, 0, WHISPER_SAMPLES), preset, computed))

    def write(start: int, out: Values) -> None:
        values = features.read()
        part = values[:, start : start + out.shape[1]]
        np.add(part, 1, out=out[:, : part.shape[1]])
        out[:, part.shape[1] :] = values[:, -1:] + 1

    length = min(-(-waveform.length // stft.hop), padded_length)
    return Signal(features.rows, length, waveform.rate, write, padding=write)
