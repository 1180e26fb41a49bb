"""Noise and weather against their distributions."""

import numpy as np
import pytest
from scipy import ndimage, stats

from rocal_py import fn
from tests.ops.harness import run


def flat(level, count=2, side=200):
    return np.full((count, side, side, 3), level / 255, np.float32)


def test_gaussian_noise_is_normal_and_independent():
    noise = (255 * run(flat(120), lambda x: fn.gaussian_noise(x, stddev=6, mean=3)) - 123) / 6
    assert stats.kstest(noise.ravel(), "norm").statistic < 0.004
    assert 4 < np.abs(noise).max() < 5.5
    for axis in range(4):  # samples, rows, columns and channels
        assert abs(np.mean(noise * np.roll(noise, 1, axis))) < 0.01


def test_gaussian_noise_can_be_grey():
    result = run(flat(120), lambda x: fn.gaussian_noise(x, stddev=6, per_channel=False))
    assert np.ptp(result, axis=3).max() == 0
    assert 255 * result.std() == pytest.approx(6, rel=0.02)


@pytest.mark.parametrize("mean", [0, 0.3, 3.9, 4.1, 12, 100])
def test_shot_noise_is_poisson(mean):
    counts = np.rint(255 * run(flat(mean), lambda x: fn.shot_noise(x, factor=1))).astype(int).ravel()
    found = np.cumsum(np.bincount(counts, minlength=256)) / counts.size
    assert np.abs(found - stats.poisson(mean).cdf(np.arange(256))).max() < 0.004


def test_salt_and_pepper_hit_whole_pixels_at_their_rates():
    result = run(flat(100), lambda x: fn.snp_noise(x, p_noise=0.2, p_salt=0.25))
    assert np.ptp(result, axis=3).max() == 0
    assert [np.mean(result == 1), np.mean(result == 0)] == pytest.approx([0.05, 0.15], abs=0.005)


def test_the_number_of_snowflakes():
    (result,) = run(flat(0, 1, 400), lambda x: fn.snow(x, snow=0.1))
    assert ndimage.label(result[..., 0] > 0.1)[1] == pytest.approx(0.1 * 400 * 400 * 3 / 100, rel=0.15)


@pytest.mark.parametrize(("slant", "shift"), [(0, 0), (45, 1), (-45, -1)])
def test_rain_covers_its_share_in_slanted_streaks(slant, shift):
    result = run(flat(0, 4), lambda x: fn.rain(x, rain=2, rain_height=20, rain_slant_angle=slant))
    wet = result[..., 0] > 0
    assert wet.mean() == pytest.approx(0.004 * 2 * 20, rel=0.1)
    assert np.mean(wet & np.roll(wet, (1, shift), (1, 2))) > 0.9 * wet.mean()


def test_fog_lies_in_smooth_banks():
    result = 255 * run(flat(0), lambda x: fn.fog(x, intensity_factor=0.2))
    assert np.all(np.ptp(result, axis=(1, 2, 3)) > 30)
    assert np.abs(np.diff(result, axis=2)).max() < 5


@pytest.mark.parametrize("op", ["gaussian_noise", "shot_noise", "snp_noise", "snow", "rain", "fog"])
def test_a_pattern_follows_the_seed_and_the_sample(op):
    first, again, other = (run(flat(100, side=40), getattr(fn, op), seed=seed) for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)
    assert not np.array_equal(*first)
