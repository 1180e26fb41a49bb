"""`log_mel` beside each library, and rocAL's spectral ops beside their formulas."""

import numpy as np
import pytest
import torch
import torchaudio

import rocal_py as rp
from rocal_py import fn, types
from rocal_py.errors import GraphError
from tests.audio.helpers import pipeline, signals, voice, write_waves

WAVES = [voice(length, seed) for seed, length in enumerate((16_000, 9_999, 2_561))]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_waves(tmp_path_factory.mktemp("waves"), WAVES)


def assert_all_close(found, expected, atol=1e-3, rtol=0):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, np.asarray(theirs, np.float32), rtol, atol, strict=True)


@pytest.mark.parametrize(
    ("rate", "nfft", "width", "step"),
    [(16_000, None, None, None), (16_000, 512, 400, 160), (22_050, 441, 300, 100), (11_025, 462, 461, 700)],
)
def test_the_torchaudio_preset(tmp_path, rate, nfft, width, step):
    arguments = {"nfilter": 64, "nfft": nfft, "window_length": width, "window_step": step}
    found = signals(write_waves(tmp_path, WAVES, rate), lambda x: fn.log_mel(x, **arguments))
    mels = torchaudio.transforms.MelSpectrogram(rate, nfft or 400, width, step, n_mels=64)
    assert_all_close(found, [mels(torch.tensor(wave)).clamp(1e-10).log() for wave in WAVES])


@pytest.mark.parametrize("changed", [False, True])
def test_the_librosa_preset(folder, changed):
    import librosa

    ours = (
        {"nfilter": 40, "nfft": 1024, "window_length": 800, "freq_low": 60, "freq_high": 7000}
        if changed
        else {}
    )
    theirs = dict(zip(("n_mels", "n_fft", "win_length", "fmin", "fmax"), ours.values(), strict=False))
    expected = [
        librosa.power_to_db(librosa.feature.melspectrogram(y=wave, sr=16_000, **theirs)) for wave in WAVES
    ]
    assert_all_close(signals(folder, lambda x: fn.log_mel(x, preset="librosa", **ours)), expected)


@pytest.mark.parametrize(("rate", "mels"), [(16_000, None), (16_000, 80), (22_050, 40)])
def test_the_kaldi_preset(tmp_path, rate, mels):
    found = signals(
        write_waves(tmp_path, WAVES, rate),
        lambda x: fn.log_mel(x, preset="kaldi", nfilter=mels, layout="ntf"),
    )
    options = {"sample_frequency": rate, "num_mel_bins": mels or 23}
    assert_all_close(
        found, [torchaudio.compliance.kaldi.fbank(torch.tensor(w)[None] * 32768, **options) for w in WAVES]
    )


@pytest.mark.parametrize("mels", [80, 128])
def test_the_whisper_recipe_gives_the_features_and_the_mask_of_the_model(tmp_path, mels):
    from transformers import WhisperFeatureExtractor

    waves = [*WAVES, voice(479_950), voice(500_000), np.zeros(800, np.float32), voice(1)]
    batch = next(rp.load("whisper", data=write_waves(tmp_path, waves), mels=mels).batches())
    expected = WhisperFeatureExtractor(mels)(waves, sampling_rate=16_000, return_attention_mask=True)
    assert_all_close(batch.input_features, expected.input_features)
    assert batch.lengths.tolist() == np.sum(expected.attention_mask, axis=1).tolist()


def rocal_spectrogram(wave, nfft, width, step, power=2, center=True, mode="reflect", window=None):
    if center:
        count, wave = len(wave) // step + 1, np.pad(wave, (width // 2, width), mode)
    else:
        count = max((len(wave) - width) // step + 1, 0)
    window = 0.5 - 0.5 * np.cos(2 * np.pi * (np.arange(width) + 0.5) / width) if window is None else window
    frames = np.reshape([wave[t * step : t * step + width] * window for t in range(count)], (count, width))
    return np.abs(np.fft.rfft(frames, nfft)).T ** power


@pytest.mark.parametrize(
    ("arguments", "formula"),
    [
        ({}, (512, 512, 256)),
        ({"nfft": 512, "window_length": 320, "window_step": 160}, (512, 320, 160)),
        ({"nfft": 97, "window_length": 33, "window_step": 50, "power": 1}, (97, 33, 50, 1)),
        ({"window_length": 2, "window_step": 1000}, (2, 2, 1000)),
        ({"window_length": 360, "center_windows": False}, (360, 360, 256, 2, False)),
        ({"reflect_padding": False}, (512, 512, 256, 2, True, "constant")),
        (
            {"window_length": 6, "window_fn": [1, 2, 3, 4, 5, 6]},
            (6, 6, 256, 2, True, "reflect", np.arange(1, 7)),
        ),
    ],
)
def test_spectrogram(tmp_path, arguments, formula):
    waves = [*WAVES[1:], voice(1), voice(40) + 0.1, voice(256)]
    found = signals(write_waves(tmp_path, waves), lambda x: fn.spectrogram(x, **arguments))
    assert_all_close(found, [rocal_spectrogram(wave, *formula) for wave in waves], 1e-5, 1e-4)


@pytest.mark.parametrize(("scale", "normalize"), [(types.MELSCALE_SLANEY, True), (types.MELSCALE_HTK, False)])
@pytest.mark.parametrize("layout", [types.NFT, types.NTF])
def test_mel_filter_bank_has_the_same_bytes_fused_or_not(folder, scale, normalize, layout):
    def mels(between):
        arguments = {"nfilter": 40, "freq_low": 50, "mel_formula": scale, "normalize": normalize}
        found = signals(
            folder, lambda x: fn.mel_filter_bank(between(fn.spectrogram(x, layout=layout)), **arguments)
        )
        return [one.T if layout == types.NTF else one for one in found]

    norm, name = "slaney" if normalize else None, scale.name.lower()
    filters = torchaudio.functional.melscale_fbanks(257, 50, 8000, 40, 16_000, norm, name).numpy().T
    fused = mels(lambda x: x)
    assert_all_close(fused, [filters @ rocal_spectrogram(wave, 512, 512, 256) for wave in WAVES], 1e-6, 1e-3)
    assert_all_close(mels(lambda x: x * 1), fused, 0)


def test_to_decibels(folder):
    found = signals(folder, lambda x: fn.to_decibels(fn.spectrogram(x), cutoff_db=-60))
    powers = [rocal_spectrogram(wave, 512, 512, 256) for wave in WAVES]
    assert_all_close(found, [10 * np.log10(np.maximum(power / power.max(), 1e-6)) for power in powers])
    found = signals(folder, lambda x: fn.to_decibels(x, multiplier=20, reference=0.5, cutoff_db=-80))
    assert_all_close(found, [20 * np.log10(np.maximum(wave[:, None] / 0.5, 1e-4)) for wave in WAVES])


@pytest.mark.parametrize(("layout", "axes"), [("nft", [1]), ("ntf", [0]), ("nft", [0]), ("nft", None)])
def test_normalize_leaves_the_padding_out(folder, layout, axes):
    def features(x):
        return fn.log_mel(x, nfilter=20, layout=layout)

    over = {"axis": tuple(axes or (0, 1)), "keepdims": True}
    expected = [2 * (x - x.mean(**over)) / x.std(**over) + 1 for x in signals(folder, features)]
    assert_all_close(
        signals(folder, lambda x: fn.normalize(features(x), axes=axes, scale=2, shift=1)), expected
    )
    batch = next(pipeline(folder, lambda x: fn.normalize(features(x), axes=axes, shift=1)).batches())
    assert np.count_nonzero(batch.values[2]) <= batch.extents[2].prod() < batch.values[2].size


def test_normalize_works_out_what_it_is_not_given(folder, tmp_path):
    waves = [wave[:, None] for wave in WAVES]
    assert_all_close(
        signals(folder, lambda x: fn.normalize(x, mean=1, stddev=2)), [(x - 1) / 2 for x in waves]
    )
    assert_all_close(
        signals(folder, lambda x: fn.normalize(x + 1, stddev=2)), [(x - x.mean()) / 2 for x in waves]
    )
    expected = [(x - 1) / np.sqrt(np.mean((x - 1) ** 2)) for x in waves]
    assert_all_close(signals(folder, lambda x: fn.normalize(x, mean=1)), expected)
    (flat,) = signals(write_waves(tmp_path, [np.full(999, 0.3)]), lambda x: fn.normalize(x, shift=5))
    assert (flat == 5).all()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x: fn.log_mel(fn.log_mel(x)), "takes a mono waveform, not a spectrogram"),
        (lambda x: fn.log_mel(fn.resample(x, resample_rate=8000), preset="whisper"), "sample_rate: 16000"),
        (lambda x: fn.log_mel(fn.resample(x, resample_rate={"uniform": [8e3, 9e3]})), "one sample rate"),
        (lambda x: fn.log_mel(x, window_length=500), "does not fit an `nfft` of 400"),
        (lambda x: fn.log_mel(x, freq_high=9000), "within 0 to 8000 Hz"),
        (lambda x: fn.log_mel(x, n_mels=80), "here that is `nfilter`"),
        (lambda x: fn.log_mel(x, p=0.5), "some samples would be a spectrogram"),
        (lambda x: fn.spectrogram(x, window_fn=[1, 2]), "has 2 weights"),
        (lambda x: fn.mel_filter_bank(x), "takes a spectrogram"),
        (lambda x: fn.mel_filter_bank(fn.log_mel(x)), "mels already"),
        (lambda x: fn.mel_filter_bank(fn.spectrogram(x), sample_rate=44_100), "the signal's is 16000"),
        (lambda x: fn.normalize(x, mean=[1, 2]), "2 values"),
        (lambda x: fn.resize(x, size=8), "takes an image, but .* is audio"),
    ],
)
def test_a_wrong_graph_is_refused_as_it_is_built(folder, function, message):
    with pytest.raises(GraphError, match=message):
        pipeline(folder, function).build()
