"""Augmentations of waveforms and spectrograms. Each works within a signal's own length, never on padding.

`mixup`, `normalize`, `one_of`, `some_of` and arithmetic take audio too.
"""

from fractions import Fraction as Ratio
from typing import Annotated, Any, Literal

import numpy as np

from rocal_py.arguments import Float, Fraction, Int, Random, Within
from rocal_py.errors import GraphError
from rocal_py.fetch.audio import Decoding, Folder
from rocal_py.limits import MAX_AUDIO_VALUES
from rocal_py.lowering.audio import Audio
from rocal_py.lowering.chunk import Chosen, ImageLoader
from rocal_py.lowering.color import noise_key
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream
from rocal_py.primitives.audio import effects
from rocal_py.primitives.audio.resample import resampled
from rocal_py.primitives.audio.signal import Signal, changed_in_place, looped, window

Decibels = Annotated[Float, Within(-200, 200)]
Count = Annotated[int, Within(0, 1000)]
Width = Annotated[Int, Within(0, MAX_AUDIO_VALUES)]

_SPEED_STEPS = 200
"""A speed is a multiple of one over this. Each then has few filters, which is six times as fast."""
_NOISE_SLOPES = {"white": 0, "pink": 1, "brown": 2}
_MAX_SECONDS = 86_400


@op
def speed(audio: Audio, *, factor: Annotated[Float, Within(0.25, 4), Random(0.9, 1.1)] = 1.0) -> Audio:
    """Plays each waveform `factor` times as fast, which also changes its pitch, as Kaldi's and sox's do.

    The sample rate stays. `factor` is rounded to a multiple of 0.005.
    """
    audio.require("waveform")
    steps = np.rint(np.broadcast_to(factor, len(audio.ids)) * _SPEED_STEPS).astype(np.int64)
    return audio.map(
        lambda signal, step: resampled(signal, Ratio(_SPEED_STEPS, step), signal.rate),
        steps,
        padded_length=None,
    )


@op
def gain(audio: Audio, *, db: Annotated[Decibels, Random(-6, 6)] = 0.0) -> Audio:
    """Makes each waveform louder by `db` decibels. Nothing is clipped."""
    audio.require("waveform")

    def scaled(signal: Signal, factor: float) -> Signal:
        return changed_in_place(signal, lambda x: np.multiply(x, np.float32(factor), out=x))

    return audio.map(scaled, 10 ** (db / 20))


@op
def time_shift(
    audio: Audio,
    *,
    seconds: Annotated[Float, Within(-_MAX_SECONDS, _MAX_SECONDS), Random(-0.1, 0.1)] = None,
    wrap: bool = False,
) -> Audio:
    """Delays each waveform by `seconds`, or if those are negative, brings it forward. Its length stays.

    The gap is silent, or with `wrap` holds what has left at the other end.
    """
    audio.require("waveform")
    take = looped if wrap else window
    return audio.map(lambda signal, delay: take(signal, -round(delay * signal.rate), signal.length), seconds)


@op
def crop_audio(
    audio: Audio,
    *,
    seconds: Annotated[Float, Within(0, _MAX_SECONDS, open=True)],
    position: Annotated[Fraction, Random(0, 1)] = None,
    short: Literal["keep", "pad", "loop"] = "keep",
) -> Audio:
    """Takes `seconds` of each waveform, at a `position` from 0 for its start to 1 for its end.

    Only that window is decoded. `short` says what becomes of a waveform that is shorter. With `keep` it stays
    as it is, and a batch is as long as its longest. With `pad` it also stays, and each batch is padded to
    `seconds`. With `loop` it is repeated to fill them.
    """
    audio.require("waveform")
    if short == "pad" and isinstance(seconds, np.ndarray):
        raise GraphError("`short: pad` needs one number of `seconds` for the whole batch")

    def cropped(signal: Signal, duration: float, place: float) -> Signal:
        length = max(round(duration * signal.rate), 1)
        if length <= signal.length:
            return window(signal, round(place * (signal.length - length)), length)
        return looped(signal, 0, length) if short == "loop" else signal

    padded_length = max(round(seconds * audio.rate), 1) if short == "pad" else None
    return audio.map(cropped, seconds, position, padded_length=padded_length)


@op
def add_noise(
    audio: Audio,
    *,
    random: Stream,
    loader: ImageLoader,
    chosen: Chosen,
    snr_db: Annotated[Decibels, Random(5, 20)] = None,
    color: Literal["white", "pink", "brown"] | None = None,
    noise_root: str | None = None,
) -> Audio:
    """Adds noise whose power is `snr_db` decibels below each waveform's own.

    The noise is generated, and white unless `color` says otherwise. With `noise_root` it is a random part of
    a random recording at any depth in that folder, which is resampled, downmixed and repeated as need be.
    """
    audio.require("waveform")
    if color and noise_root:
        raise GraphError("give `color` for generated noise, or `noise_root` for recorded noise, and not both")
    if not noise_root:
        keys = np.stack(noise_key(random), axis=1)
        noises = audio.map(effects.generated_noise, keys, _NOISE_SLOPES[color or "white"])
        return audio.map(effects.with_noise, noises.signals, snr_db)

    def noisy(signal: Signal, noise: Signal | None, place: float, snr: float) -> Signal:
        if not noise:
            return signal
        starts = noise.length - signal.length + 1 if noise.length >= signal.length else noise.length
        return effects.with_noise(signal, looped(noise, int(place * starts), signal.length), snr)

    recorded = _picked(Folder(noise_root, "noise_root"), Decoding(audio.rate, True), random, loader, chosen)
    return audio.map(noisy, recorded, random.child("place").uniform(), snr_db)


@op
def reverb(audio: Audio, *, random: Stream, loader: ImageLoader, chosen: Chosen, impulse_root: str) -> Audio:
    """Convolves each waveform with a random impulse response from any depth in the folder `impulse_root`.

    The response is resampled, and only its first channel is used. The waveform keeps its length and its
    power, and its timing too, since the response's strongest sample counts as its start.
    """
    audio.require("waveform")
    responses = _picked(
        Folder(impulse_root, "impulse_root"), Decoding(audio.rate, False), random, loader, chosen
    )
    return audio.map(
        lambda signal, response: effects.reverberated(signal, response) if response else signal, responses
    )


@op
def spec_augment(
    audio: Audio,
    *,
    random: Stream,
    freq_masks: Count = 2,
    freq_width: Width = 27,
    time_masks: Count = 2,
    time_width: Width = 100,
    time_share: Fraction = 0.2,
    time_warp: Width = 0,
    fill_value: float | None = None,
) -> Audio:
    """SpecAugment: masks random bands and stretches of a spectrogram, with its mean or with `fill_value`.

    Each of the `freq_masks` covers from 0 to `freq_width` bins. Each of the `time_masks` covers from 0 to
    `time_width` frames, and at most `time_share` of the sample's own. Before that, one frame moves by up to
    `time_warp` frames, and those on each side of it are stretched to fit.
    """
    audio.require("spectrogram")
    lengths, bins = audio.lengths, np.full(len(audio.ids), audio.format.rows)
    if np.any(time_warp):
        place, shift = random.child("warp").uniforms(2).T
        room = lengths - 2 * time_warp - 2
        old = time_warp + 1 + (place * room).astype(np.int64)
        new = old + ((shift * (2 * time_warp + 1)).astype(np.int64) - time_warp) * (room > 0)
        audio = audio.map(effects.time_warped, old, new)
    bands = _spans(random.child("bands"), freq_masks, np.minimum(freq_width, bins), bins)
    longest = np.minimum(time_width, (time_share * lengths).astype(np.int64))
    return audio.map(
        effects.masked, bands, _spans(random.child("times"), time_masks, longest, lengths), fill_value
    )


def _spans(random: Stream, count: int, widest: Any, sizes: Any) -> Any:
    """Draws spans that lie within each sample's size, as (samples, count, start and stop)."""
    draws = random.uniforms(2 * count)
    widths = (draws[:, ::2] * (widest[:, None] + 1)).astype(np.int64)
    starts = (draws[:, 1::2] * (sizes[:, None] - widths + 1)).astype(np.int64)
    return np.stack([starts, starts + widths], axis=2)


def _picked(
    folder: Folder, decoding: Decoding, random: Stream, loader: ImageLoader, chosen: Chosen
) -> list[Signal | None]:
    """Returns a random recording from a folder for each chosen sample."""
    draws = random.child("file").uniform()
    flags = np.broadcast_to(chosen, len(draws))
    signals = iter(loader.pick_audio(folder, draws[flags].tolist(), decoding))
    return [next(signals) if flag else None for flag in flags.tolist()]
