"""`downscale` works through smooth colour ops and padding, and through nothing that it would spoil."""

import numpy as np
import pytest
from PIL import Image

import rocal_py as rp
from rocal_py import fn
from rocal_py.plan.step import DEAD, SOURCE
from tests.helpers import built
from tests.ops.harness import planned


@pytest.fixture(scope="module")
def large(tmp_path_factory):

    folder = tmp_path_factory.mktemp("large")
    for number, path in enumerate(sorted(rp.sample_data().rglob("*.jpg"))[::50]):
        Image.open(path).resize((1203 + number, 901 + number)).save(folder / f"{number}.jpg", quality=95)
    return folder


def outcome(folder, change):
    """Returns the scales that are decoded, and the PSNR of the images against those of a full decode."""

    def graph(downscale):
        return fn.resize(
            change(fn.decoders.image(fn.readers.file(folder)[0], downscale=downscale)), size=(100, 120)
        )

    full, reduced = (built(lambda: graph(downscale), batch_size=4) for downscale in (False, True))  # noqa: B023
    errors = next(full.batches())[0].astype(np.float32) - next(reduced.batches())[0]
    table = planned(reduced).table
    scales = table["downscale"][(table["kind"] == SOURCE) & (table["place"] != DEAD)]
    return set(scales.tolist()), 10 * np.log10(255**2 / max(np.mean(errors**2), 1e-9))


@pytest.mark.parametrize(
    "change",
    [
        lambda image: fn.color_jitter(image, brightness=0.3, contrast=0.5, saturation=0.5, hue=0.1),
        lambda image: fn.gamma_correction(fn.hsv_gain(image), gamma=0.7),
        lambda image: fn.channel_shuffle(
            fn.flip(fn.crop(fn.grayscale(image), crop=(811, 997)), horizontal=1)
        ),
        lambda image: fn.color_jitter(fn.crop(image, crop=(811, 997)), contrast=0.5),
    ],
    ids=["jitter", "gains and gamma", "grey, crop, flip and shuffle", "the mean of a crop"],
)
def test_colour_ops_run_on_the_reduced_image(large, change):
    scales, decibels = outcome(large, change)
    assert scales == {4}
    assert decibels > 44


def test_padding_runs_on_the_reduced_image(large):
    def change(image):
        padded = fn.zoom_out(fn.color_jitter(image, contrast=0.5), scale=2.3, fill_value=[123, 117, 104])
        return fn.flip(fn.crop(padded, crop=(1801, 2203)), horizontal=1)

    scales, decibels = outcome(large, change)
    assert scales == {8}
    assert decibels > 40


@pytest.mark.parametrize(
    "change",
    [
        fn.solarize,
        fn.posterize,
        fn.gaussian_noise,
        fn.vignette,
        fn.autocontrast,
        fn.equalize,
        fn.random_erase,
        fn.blur,
    ],
    ids=lambda op: op.__name__,
)
def test_ops_that_depend_on_the_scale_get_the_full_image(large, change):
    scales, decibels = outcome(large, change)
    assert scales == {1}
    assert decibels > 100
