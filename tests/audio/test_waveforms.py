"""The resampler, rocAL's ops on waveforms, and the augmentations."""

import math

import numpy as np
import pytest
import scipy.signal
import soxr

import rocal_py as rp
from rocal_py import fn, types
from rocal_py.errors import DecodeError, GraphError, SourceError
from tests.audio.helpers import pipeline, signals, voice, write_waves
from tests.helpers import built, write_files

WAVES = [voice(length, seed) for seed, length in enumerate((16_000, 9_999, 2_561))]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_waves(tmp_path_factory.mktemp("waves"), WAVES)


def mono(*arguments, **options):
    return [values[:, 0] for values in signals(*arguments, **options)]


def decibels(x):
    return 10 * np.log10(np.mean(np.square(x, dtype=np.float64)))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (44_100, 16_000),
        (48_000, 8_000),
        (8_000, 16_000),
        (17_600, 16_000),
        (44_101, 16_000),
        (16_000, 18_400.3),
    ],
)
def test_the_resampler_is_flat_and_leaves_no_aliases(tmp_path, old, new):
    nyquist = min(old, new) / 2
    passed = nyquist * np.linspace(0.02, 0.85, 6)
    tones = [
        hertz for hertz in (*passed, *nyquist * np.r_[0.92, 0.999, 1.001:1.2:12j, 2.1]) if hertz < old / 2
    ]
    folder = tmp_path / "tones"
    write_waves(folder, [np.sin(2 * np.pi * np.outer(np.arange(old // 4), tones) / old)], old)
    (found,) = signals(folder, lambda x: fn.resample(x, resample_rate=new))
    assert len(found) == math.ceil(old // 4 * new / old)
    times = np.arange(len(found))[200:-200] / new
    for hertz, result in zip(tones, found[200:-200].T, strict=True):
        tone = np.sin(2 * np.pi * hertz * times) * (hertz < nyquist)
        gain = tone @ result / (tone @ tone or 1)
        assert hertz not in passed or abs(20 * np.log10(gain)) < 0.1
        assert decibels(result - gain * tone) - decibels(0.5**0.5) < -90


def test_speed_is_soxr_at_another_rate(tmp_path):
    wave = scipy.signal.sosfilt(scipy.signal.butter(12, 0.5, output="sos"), WAVES[0]) * np.hanning(16_000)
    for factor in 0.9, 1, 1.1, 1.035, 2:
        (found,) = mono(write_waves(tmp_path, [wave]), lambda x, factor=factor: fn.speed(x, factor=factor))
        expected = soxr.resample(wave, 16_000 * factor, 16_000, "VHQ")
        assert len(found) == math.ceil(16_000 / factor)
        np.testing.assert_allclose(found[: len(expected)], expected, atol=2e-5)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: fn.resample(x, resample_rate=22_050),
        lambda x: fn.resample(x, resample_rate=7_001.5),
        lambda x: fn.preemphasis_filter(fn.speed(x, factor=0.9), border="reflect"),
        lambda x: fn.time_shift(fn.gain(x), wrap=True),
        lambda x: fn.add_noise(fn.normalize(x)),
    ],
)
def test_a_window_has_the_bytes_of_that_part_of_the_whole(folder, function):
    whole = mono(folder, function)
    for start, count in (0, 1), (1, 333), (700, 400):
        found = mono(
            folder, lambda x, start=start, count=count: fn.slice(function(x), anchor=start, shape=count)
        )
        np.testing.assert_array_equal(found, [wave[start : start + count] for wave in whole])


@pytest.mark.parametrize(("border", "before"), [(types.ZERO, None), (types.CLAMP, 0), (types.REFLECT, 1)])
def test_preemphasis_filter(folder, border, before):
    for found, wave in zip(
        mono(folder, lambda x: fn.preemphasis_filter(x, border=border)), WAVES, strict=True
    ):
        earlier = np.r_[0 if before is None else wave[before], wave[:-1]]
        np.testing.assert_allclose(found, wave - 0.97 * earlier, atol=1e-7)


def test_nonsilent_region_and_slice_trim_silence(tmp_path):
    waves = [np.pad(WAVES[2], (3000, 5000)), WAVES[1], np.full(500, 1e-5, np.float32)]

    def graph():
        audio = fn.decoders.audio(fn.readers.audio(write_waves(tmp_path, waves))[0])
        begin, length = fn.nonsilent_region(audio, cutoff_db=-30, reference_power=1, window_length=256)
        return begin, length, fn.slice(audio, anchor=[begin], shape=[length])

    for wave, begin, length, trimmed in zip(waves, *next(built(graph).batches()), strict=True):
        loud = np.flatnonzero(np.convolve(np.float64(wave) ** 2, np.ones(256))[: len(wave)] / 256 >= 1e-3)
        start, stop = (max(loud[0] - 255, 0), loud[-1] + 1) if len(loud) else (0, 0)
        assert (begin.tolist(), length.tolist(), begin.dtype) == ([start], [stop - start], np.int32)
        np.testing.assert_array_equal(
            trimmed[:, 0], np.pad(wave[start:stop], (0, len(trimmed) - stop + start))
        )


def test_a_slice_that_reaches_outside(folder):
    def sliced(policy):
        return mono(
            folder,
            lambda x: fn.slice(x, anchor=[-2], shape=[3000], out_of_bounds_policy=policy, fill_values=[9]),
        )

    np.testing.assert_array_equal(sliced(types.PAD)[2], np.pad(WAVES[2], (2, 437), constant_values=9))
    assert [*map(len, sliced(types.TRIMTOSHAPE))] == [2998, 2998, 2561]
    with pytest.raises(DecodeError, match=r"0\.wav: .* from -2 to 2,998 reaches outside its 16,000"):
        sliced(types.ERROR)


def test_arithmetic(folder):
    def function(x):
        return (1 - x * 2 + fn.gain(x, db=20)) / fn.random.uniform(x, range=[4, 4])

    for found, wave in zip(mono(folder, function), WAVES, strict=True):
        np.testing.assert_allclose(found, (1 + 8 * wave) / 4, atol=1e-6)
    with pytest.raises(DecodeError, match="differ in length"):
        mono(folder, lambda x: x + fn.speed(x, factor=2))
    with pytest.raises(GraphError, match="cannot combine a waveform"):
        mono(folder, lambda x: x + fn.log_mel(x))


@pytest.mark.parametrize("samples", [160, -800])
def test_time_shift(folder, samples):
    wrapped = mono(folder, lambda x: fn.time_shift(x, seconds=samples / 16_000, wrap=True))
    plain = mono(folder, lambda x: fn.time_shift(x, seconds=samples / 16_000))
    for wave, first, second in zip(WAVES, wrapped, plain, strict=True):
        np.testing.assert_array_equal(first, rolled := np.roll(wave, samples))
        rolled[slice(samples) if samples > 0 else slice(samples, None)] = 0
        np.testing.assert_array_equal(second, rolled)


def test_crop_audio(folder):
    pipe = pipeline(folder, lambda x: fn.crop_audio(x, seconds=0.25))
    starts = set()
    for batch in (batch for _ in range(3) for batch in pipe.batches()):
        assert batch.extents[:, 0].tolist() == [4000, 4000, 2561]
        starts.add(start := round(batch.info.draws["crop_audio#0.position"][0] * 12_000))
        np.testing.assert_array_equal(batch.values[0, :, 0], WAVES[0][start : start + 4000])
    assert len(starts) == 3
    looped = mono(folder, lambda x: fn.crop_audio(x, seconds=0.5, short="loop"))[2]
    np.testing.assert_array_equal(looped, np.resize(WAVES[2], 8000))
    padded = next(pipeline(folder, lambda x: fn.crop_audio(x, seconds=2, short="pad")).batches())
    assert (padded.values.shape, padded.extents[:, 0].tolist()) == ((3, 32_000, 1), [*map(len, WAVES)])


@pytest.mark.parametrize(("color", "slope"), [("white", 0), ("pink", -1), ("brown", -2)])
def test_generated_noise_has_its_ratio_and_its_color(folder, color, slope):
    noises = [
        x - wave
        for x, wave in zip(mono(folder, lambda x: fn.add_noise(x, snr_db=7, color=color)), WAVES, strict=True)
    ]
    for noise, wave in zip(noises, WAVES, strict=True):
        assert decibels(wave) - decibels(noise) == pytest.approx(7, abs=1e-3)
    hertz, powers = scipy.signal.welch(noises[0], 16_000, nperseg=512)
    assert np.polyfit(np.log(hertz[4:-1]), np.log(powers[4:-1]), 1)[0] == pytest.approx(slope, abs=0.1)
    assert abs(np.corrcoef(np.diff(noises[0][:9999]), np.diff(noises[1]))[0, 1]) < 0.05


def test_recorded_noise_is_resampled_and_repeated(folder, tmp_path):
    hum = np.sin(2 * np.pi * 1000 * np.arange(4000) / 8000)
    write_waves(tmp_path / "a" / "b", [np.stack([hum, hum], axis=1)], 8000)
    for found, wave in zip(
        mono(folder, lambda x: fn.add_noise(x, snr_db=3, noise_root=tmp_path)), WAVES, strict=True
    ):
        assert decibels(wave) - decibels(found - wave) == pytest.approx(3, abs=1e-3)
        assert np.abs(np.fft.rfft(found - wave, 16_000)).argmax() == 1000
    write_waves(tmp_path / "a" / "b", [np.zeros(10)])
    np.testing.assert_array_equal(mono(folder, lambda x: fn.add_noise(x, noise_root=tmp_path))[0], WAVES[0])


def test_a_bad_folder_of_noises_is_no_fault_of_the_samples(folder, tmp_path):
    with pytest.raises(SourceError, match=r"`noise_root` .* holds no recordings"):
        pipeline(folder, lambda x: fn.add_noise(x, noise_root=tmp_path)).build()
    write_files(tmp_path, {"bad.wav": "text"})
    with pytest.raises(SourceError, match=r"in `impulse_root`: .*bad\.wav: it is damaged"):
        mono(folder, lambda x: fn.reverb(x, impulse_root=tmp_path), on_error="skip")


def test_reverb_keeps_time_and_power(folder, tmp_path):
    response = np.zeros((900, 2))
    response[[20, 100, 800], 0], response[5, 1] = (0.1, 0.8, 0.4), 1
    write_waves(tmp_path, [response])
    for found, wave in zip(mono(folder, lambda x: fn.reverb(x, impulse_root=tmp_path)), WAVES, strict=True):
        wet = np.convolve(wave, response[:, 0])[100 : 100 + len(wave)]
        np.testing.assert_allclose(found, wet * np.linalg.norm(wave) / np.linalg.norm(wet), atol=1e-6)


def test_masks_lie_within_each_sample_and_have_its_mean(folder):
    plain = signals(folder, lambda x: fn.log_mel(x, nfilter=40))
    pipe = pipeline(
        folder, lambda x: fn.spec_augment(fn.log_mel(x, nfilter=40), freq_masks=1, freq_width=5, time_masks=1)
    )
    widths = set()
    for batch in (batch for _ in range(30) for batch in pipe.batches()):
        for values, before in zip(batch.values, plain, strict=True):
            frames = before.shape[1]
            changed = values[:, :frames] != before
            bands, times = changed.all(axis=1), changed.all(axis=0)
            assert not values[:, frames:].any()
            assert (changed == bands[:, None] | times).all()
            np.testing.assert_allclose(values[:, :frames][changed], before.mean(), atol=1e-5)
            widths.add((frames, "bands", bands.sum()))
            widths.add((frames, "times", times.sum()))
    assert {width for frames, axis, width in widths if (frames, axis) == (13, "times")} == {0, 1, 2}
    assert {width for _, axis, width in widths if axis == "bands"} == {*range(6)}


def test_time_warp_moves_frames_by_at_most_its_width(tmp_path):
    ramps = [np.arange(length) / 100 for length in (100, 60, 15)]

    def warped(x):
        frames = fn.spectrogram(
            x, window_length=2, window_step=1, window_fn=[1, 0], power=1, center_windows=False
        )
        return fn.spec_augment(frames, time_warp=8, freq_masks=0, time_masks=0)

    shifts = [100 * x[0] - np.arange(x.shape[1]) for x in signals(write_waves(tmp_path, ramps), warped)]
    assert all(abs(shift[0]) + abs(shift[-1]) < 1e-3 and np.abs(shift).max() < 8.001 for shift in shifts)
    assert [np.abs(shift).max() > 0.9 for shift in shifts] == [True, True, False]


@pytest.mark.parametrize("features", [lambda x: x, lambda x: fn.log_mel(x, nfilter=8, layout="ntf")])
def test_mixup_mixes_signals_of_two_lengths_and_their_labels(tmp_path, features):
    write_waves(tmp_path / "a", WAVES[:1])
    write_waves(tmp_path / "b", WAVES[2:])

    def graph():
        files, labels = fn.readers.audio(tmp_path)
        mixed = fn.mixup(features(fn.decoders.audio(files)), alpha=5, per="sample")
        return mixed, mixed.lengths, labels

    long, short = signals(tmp_path, features)
    for mixed, length, (first, second) in zip(*next(built(graph).batches()), strict=True):
        assert (length, first + second) == (len(long), pytest.approx(1))
        np.testing.assert_allclose(
            mixed[: len(short)], first * long[: len(short)] + second * short, atol=1e-5
        )
        rest = long[len(short) :]
        np.testing.assert_allclose(
            mixed[len(short) :], rest * first if long.shape[1] == 1 else rest, atol=1e-5
        )


def test_p_and_one_of_choose_for_each_sample():
    def function(x):
        return fn.one_of(fn.gain(x, db=20, p=0.5), [lambda x: fn.speed(x, factor=2), fn.nop])

    before, after = mono(rp.sample_sounds()), mono(rp.sample_sounds(), function)
    outcomes = {
        (round(len(a) / len(b)), decibels(b) - decibels(a) > 10) for a, b in zip(before, after, strict=True)
    }
    assert outcomes == {(1, False), (1, True), (2, False), (2, True)}
