"""Many draws of each policy on one image, against all that torchvision and timm can make of it."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats
from torchvision.transforms import v2

from rocal_py import fn
from rocal_py.errors import GraphError
from rocal_py.lowering.autoaugment.policies import subpolicy_table
from rocal_py.lowering.autoaugment.transforms import Transform
from tests.ops.cases.policies import auto_augment_options, nearest, timm_options, torchvision_options
from tests.ops.harness import pictures, pipeline, run

PICTURE = pictures(25, 37, count=1)[0] // 2 + 100  # dull, so that autocontrast has work to do


def draw(graph, count=300):
    return run(np.repeat(PICTURE[None], count, axis=0), graph)


def assert_takes_every_option_evenly(options, results):
    names, errors = nearest(options, PICTURE, results)
    assert errors.max() < 0.7  # Pillow rounds down, where we round to the nearest
    assert len(set(names)) == len({name for name, _ in options_of(options)})
    assert stats.chisquare(list(Counter(names).values())).pvalue > 0.001


def options_of(options):
    return options(v2.functional.to_pil_image(PICTURE))


@pytest.mark.parametrize("magnitude", [9, 19, 29])
def test_rand_augment_as_in_torchvision(magnitude):
    results = draw(lambda x: fn.rand_augment(x, num_ops=1, magnitude=magnitude))
    assert_takes_every_option_evenly(torchvision_options(v2.RandAugment(), [magnitude]), results)


@pytest.mark.parametrize("settings", ["m9-inc1", "m3", "m7-inc0", "m13-mmax12-inc1"])
def test_rand_augment_as_in_timm(settings):
    policy = f"rand-n1-p1-{settings}"
    results = draw(lambda x: fn.rand_augment(x, policy=policy, interpolation_type="nearest"))
    names, errors = nearest(timm_options(policy), PICTURE, results)
    assert errors.max() < 0.7
    assert len(set(names)) >= 14  # at some magnitudes two options give one image


def test_timm_applies_two_changes_with_a_chance_of_a_half_each():
    results = draw(lambda x: fn.rand_augment(x, policy="rand-m9-mstd0.5-inc1"), 1000)
    assert 210 < sum(np.array_equal(result, PICTURE) for result in results) < 310


@pytest.mark.parametrize(
    ("noise", "expected"), [("mstd1", stats.norm(5, 1)), ("mstd101", stats.uniform(0, 5))]
)
def test_timm_adds_noise_to_the_magnitude(noise, expected):
    """Without `inc1`, brightness is the one option to scale all of a dim image by 0.1 + 0.18 m."""
    images = np.broadcast_to(np.float32([[0.1, 0.2, 0.3], [0.3, 0.4, 0.1]]), (3000, 1, 2, 3)).copy()
    ratios = run(images, lambda x: fn.rand_augment(x, policy=f"rand-n1-p1-m5-{noise}")) / images
    factors = ratios[np.ptp(ratios, axis=(1, 2, 3)) < 1e-5, 0, 0, 0]
    factors = factors[(factors > 0) & (np.abs(factors - 1) > 1e-5)]  # leaves out black, and no change
    assert len(factors) > 150
    assert stats.kstest((factors - 0.1) / 0.18, expected.cdf).pvalue > 0.001


def test_trivial_augment_wide_as_in_torchvision():
    options = torchvision_options(v2.TrivialAugmentWide(), range(31))
    names, errors = nearest(options, PICTURE, draw(fn.trivial_augment_wide))
    assert np.quantile(errors, 0.97) < 0.7  # the rest sample a point that is on the edge between two pixels
    assert len(set(names)) == 14


@pytest.mark.parametrize("policy", ["imagenet", "cifar10", "svhn"])
def test_auto_augment_as_in_torchvision(policy):
    listed = v2.AutoAugment(v2.AutoAugmentPolicy(policy))._policies
    numbers = {option.name.replace("_", ""): option for option in Transform}
    expected = [
        [(numbers[name.upper()], p, magnitude or 0) for name, p, magnitude in pair] for pair in listed
    ]
    assert np.array_equal(subpolicy_table(policy), expected)
    results = draw(lambda x: fn.auto_augment(x, policy=policy))
    assert np.quantile(nearest(auto_augment_options(policy), PICTURE, results)[1], 0.95) < 1
    unchanged = np.mean([(1 - first[1]) * (1 - second[1]) for first, second in listed])
    assert np.mean([np.array_equal(result, PICTURE) for result in results]) == pytest.approx(
        unchanged, abs=0.07
    )


def test_a_sample_does_not_depend_on_what_the_others_picked():
    images = pictures(20, 30, count=40)
    alone = pipeline(images, lambda x: fn.rand_augment(x, num_ops=3), batch_size=1).batches()
    together = run(images, lambda x: fn.rand_augment(x, num_ops=3))
    assert np.array_equal(np.concatenate([batch[0] for batch in alone]), together)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"policy": "timm"}, "like 'rand-m9"),
        ({"policy": "rand-m9-t3a"}, "any of m, n, p"),
        ({"policy": "rand-m9", "magnitude": 5}, "clash"),
        ({"policy": "rand-n1000"}, "at most 32"),
        ({"policy": "rand", "num_magnitude_bins": 11}, "out of 10"),
        ({"magnitude": 31}, "at most 30"),
    ],
)
def test_bad_policies_are_refused(arguments, message):
    with pytest.raises(GraphError, match=message):
        draw(lambda x: fn.rand_augment(x, **arguments), 1)
