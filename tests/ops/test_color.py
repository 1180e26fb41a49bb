"""What the cases of colour ops cannot show: their draws, their refusals and their quick path."""

from collections import Counter

import numpy as np
import pytest
from scipy import stats

from rocal_py import fn, types
from rocal_py.errors import GraphError
from tests.ops.cases.color import JITTER, jitter_errors
from tests.ops.harness import pictures, pipeline, run


def copies(picture, count):
    return np.repeat(picture[None], count, axis=0)


@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("width", [21, 22, 64, 100, 131])
def test_a_pass_of_tone_curves_gives_the_bytes_of_the_tiles(channels, width):
    """Interleaved bytes take the tables. Planar output, here widened to float32, takes the tiles."""

    def graph(image, **form):
        image = fn.crop(fn.flip(image, vertical=None), crop=(9, width), position="random")
        image = fn.solarize(fn.color_temp(fn.gamma_correction(fn.contrast(image))), p=0.5)
        return fn.brightness(image, **form)

    images = pictures(12, 131, channels, count=8)
    tiled = run(images, lambda x: graph(x, output_layout=types.NCHW, output_dtype=types.FLOAT))
    assert np.array_equal(run(images, graph), tiled.transpose(0, 2, 3, 1))


def test_float16_pixels_are_rounded_after_each_op():
    def graph(image):
        return fn.color_jitter(fn.brightness(fn.copy(image, output_dtype=types.FLOAT16), brightness=1.137))

    images = pictures(20, 20)
    assert np.array_equal(run(images, graph), run(images, graph, fuse=False))


def test_a_gamma_of_one_changes_nothing():
    for dtype in (np.uint8, np.uint16):
        levels = np.arange(np.iinfo(dtype).max + 1, dtype=dtype).reshape(1, 4, -1, 1)
        assert np.array_equal(run(levels, lambda x: fn.gamma_correction(x, gamma=1)), levels)


def test_color_jitter_takes_every_order_equally_often():
    picture = pictures(6, 8, dtype="float32", count=1)[0]
    results = run(
        copies(picture, 120), lambda x: fn.color_jitter(x, **{k: [f, f] for k, f in JITTER.items()})
    )
    errors = jitter_errors(255.0 * picture, 255 * results)
    assert errors.min(axis=0).max() < 0.01
    counts = Counter(errors.argmin(axis=0))
    assert len(counts) > 20
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


@pytest.mark.parametrize(("span", "low", "high"), [(0.4, 0.6, 1.4), (1.5, 0, 2.5), ([0.2, 0.5], 0.2, 0.5)])
def test_color_jitter_draws_factors_as_torchvision_does(span, low, high):
    images = np.full((500, 1, 1, 3), 0.25, np.float32)
    factors = 4 * run(images, lambda x: fn.color_jitter(x, brightness=span, hue=0))[:, 0, 0, 0]
    assert stats.kstest(factors, stats.uniform(low, high - low).cdf).pvalue > 0.001


def test_color_jitter_does_not_depend_on_the_rest_of_the_chunk():
    def graph(image):
        return fn.color_jitter(image, brightness={"values": [0, 0.5]}, contrast=0.5, hue=0.2, p=0.8)

    images = pictures(9, 11, count=24)
    alone = np.concatenate([batch[0] for batch in pipeline(images, graph, batch_size=1).batches()])
    assert np.array_equal(alone, run(images, graph))


def test_channel_shuffle_takes_all_six_orders():
    results = run(copies(np.uint8([[[1, 2, 3]]]), 300), fn.channel_shuffle)
    counts = Counter(map(bytes, results))
    assert len(counts) == 6
    assert stats.chisquare(list(counts.values())).pvalue > 0.001


def test_a_flat_image_survives_the_ops_that_measure_it():
    images = np.full((1, 20, 30, 3), 77, np.uint8)
    for op in (fn.autocontrast, fn.equalize, lambda x: fn.color_jitter(x, contrast=0.9)):
        assert np.array_equal(run(images, op), images)


def test_statistics_cover_every_band_of_a_large_image():
    images = pictures(70, 2100, count=1) // 4 + 90
    images[0, -1, -1], images[0, 33, 5] = 250, 10
    assert np.abs(run(images, fn.autocontrast) - (images - 10.0) * 255 / 240).max() <= 0.501
    mean = (images @ [0.299, 0.587, 0.114]).mean()
    assert np.abs(run(images, lambda x: fn.color_jitter(x, contrast=[0, 0])) - mean).max() <= 0.501


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (lambda x: fn.hue(fn.normalize(x, stats="imagenet")), "move it before the normalising"),
        (lambda x: fn.color_jitter(x, brightness=[1.2, 0.8]), "lower one first"),
        (lambda x: fn.color_jitter(x, contrast=[1, 2, 3]), "a pair"),
        (lambda x: fn.color_jitter(x, hue=-0.1), "not negative"),
        (lambda x: fn.color_jitter(x, hue=0.6), "at most 0.5"),
        (lambda x: fn.blend(x, fn.center_crop(x, crop=4)), "differ in size"),
        (lambda x: fn.blend(x, fn.grayscale(x, channels=1)), "cannot mix"),
    ],
)
def test_mistakes_are_refused(graph, message):
    with pytest.raises(GraphError, match=message):
        run(pictures(8, 8), graph)
