"""Passes that skip the tiles, or part of them, against the same ops run on tiles."""

import numpy as np
import pytest

from rocal_py import fn, types
from rocal_py.builtins.byte_table import cpu_maps_bytes
from rocal_py.builtins.cpu import cpu_has
from rocal_py.kernels.cpu.strategy import TILES, TONE_CURVE
from rocal_py.plan.step import OUTPUT
from tests.ops.harness import pictures, pipeline, planned, run

OPS = {
    "flip": lambda x: fn.flip(x, horizontal=None, vertical=None),
    "pad": lambda x: fn.pad(x, padding=19, fill_value=(9, 130, 255)),
    "padded crop": lambda x: fn.crop(x, crop=(7, 33), position="random", padding=40, pad=7),
    "reflected crop": lambda x: fn.crop(x, crop=(7, 33), position="random", padding=40, border="reflect"),
    "grid_shuffle": fn.grid_shuffle,
    "coarse_dropout": lambda x: fn.coarse_dropout(x, holes=5, fill_value=(5, 6, 7)),
    "grey": lambda x: fn.grayscale(x, channels=1),
    "channel_shuffle": fn.channel_shuffle,
    "saturation": fn.saturation,
    "grid_mask": lambda x: fn.grid_mask(x, tile=9, angle=20, fill=(1, 2, 3)),
    "nearest": lambda x: fn.resize(x, size=(30, 75), interpolation_type="nearest"),
    "blur": fn.blur,
    "gaussian_blur": lambda x: fn.gaussian_blur(x, sigma={"uniform": [0.1, 0.5]}),
    "median 3": fn.median_blur,
    "median 5": lambda x: fn.median_blur(x, kernel_size=5),
    "erase": lambda x: fn.random_erase(x, fill=(5, 6, 7)),
    "erase with noise": lambda x: fn.random_erase(x, noise=True),
    "cutmix": lambda x: fn.cutmix(x, num_classes=2, per="sample"),
}
CURVES = {"bitwise": fn.posterize, "shared": fn.gamma_correction, "one for each channel": fn.equalize}


def strategies(images, graph):
    """Those that the passes which write the batch take."""
    table = planned(pipeline(images, graph)).table
    return {*table["strategy"][table["kind"] == OUTPUT].tolist()}


@pytest.mark.parametrize("name", OPS)
@pytest.mark.parametrize("size", [(1, 32), (2, 33), (21, 47), (70, 131)])
def test_a_lone_op_on_rgb_bytes_gives_the_bytes_of_the_tiles(name, size):
    """Planar output always takes the tiles."""
    images = pictures(size[0] + 2, size[1] + 5, count=8)

    def graph(image):
        return OPS[name](fn.crop(fn.flip(image, vertical=None), crop=size, position="random"))

    def planar(image):
        return fn.copy(graph(image), output_layout=types.NCHW)

    assert strategies(images, graph) - {TILES}
    assert strategies(images, planar) == {TILES} or name == "grey"  # one plane is packed too
    assert np.array_equal(run(images, graph), run(images, planar).transpose(0, 2, 3, 1))


@pytest.mark.skipif(not cpu_maps_bytes(), reason="tone curves need AVX2")
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_a_tone_curve_gives_the_bytes_of_the_tiles(channels):
    images = pictures(21, 70, channels)

    def graph(image):
        return fn.solarize(fn.gamma_correction(fn.brightness(image)), threshold=99)

    def floats(image):
        return fn.copy(graph(image), output_dtype=types.FLOAT)

    assert (strategies(images, graph), strategies(images, floats)) == ({TONE_CURVE}, {TILES})
    assert np.array_equal(run(images, graph), run(images, floats))


@pytest.mark.skipif(not cpu_maps_bytes(), reason="tone curves need AVX2")
@pytest.mark.parametrize("name", CURVES)
@pytest.mark.parametrize("channels", [1, 3, 4])
@pytest.mark.parametrize("pixels", [24, 70, 131])
def test_a_tone_curve_on_a_crop_gives_the_bytes_of_the_tiles(name, channels, pixels):
    """A crop's rows are separate runs, of which the shortest do not fill a vector for each channel."""
    images = pictures(9, 140, channels)

    def graph(image):
        return CURVES[name](fn.crop(image, crop=(7, pixels), position="random"))

    floats = run(images, lambda image: fn.copy(graph(image), output_dtype=types.FLOAT))
    assert np.array_equal(run(images, graph), floats)


@pytest.mark.skipif(not cpu_has("avx512f"), reason="without AVX-512, RGB takes the same way as one channel")
@pytest.mark.parametrize("interpolation", ["bilinear", "bicubic", "lanczos"])
@pytest.mark.parametrize("width", [3, 17, 45, 47, 50, 53, 56, 60, 95, 97, 110, 120, 171, 400])
def test_rgb_is_resampled_as_each_channel_is_alone(interpolation, width):
    """The widths lie on both sides of the scales at which RGB takes another way."""
    images = pictures(11, 170)

    def graph(image):
        return fn.resize(image, size=(18, width), interpolation_type=interpolation)

    if width == 400:
        assert 2 in planned(pipeline(images, graph)).table["rows"]  # it goes by pairs of rows
    planes = [run(images[..., [channel]], graph) for channel in range(3)]
    assert np.array_equal(run(images, graph), np.concatenate(planes, axis=3))


@pytest.mark.parametrize("side", [64, 67])
def test_a_batch_that_bypasses_the_cache_has_the_bytes_of_small_ones(side):
    def graph(x):
        tone, planes = fn.invert(x), fn.copy(x, output_layout=types.NCHW)
        halves = fn.normalize(x, stats="imagenet", output_dtype=types.FLOAT16)
        return fn.nop(x), fn.random_erase(x), tone, planes, halves, fn.normalize(x, stats="imagenet")

    images = np.random.default_rng(0).integers(0, 256, (400, side, side, 3), np.uint8)
    small = list(pipeline(images, graph, batch_size=100).batches())
    for large, *parts in zip(next(pipeline(images, graph).batches()), *small, strict=True):
        assert np.array_equal(large, np.concatenate(parts))
