"""The GPU's primitives against the CPU's, through the cases that every op has."""

import numpy as np
import pytest

from rocal_py import fn, types
from tests.gpu.comparing import REAL, compare
from tests.ops.harness import pictures, pipeline, run
from tests.ops.test_cases import CASES, call


@pytest.mark.parametrize("case", CASES, ids=str)
def test_a_window_of_each_op(case):
    """The crop makes the planner narrow every window."""

    def graph(image):
        return fn.crop(
            fn.flip(call(case, image), vertical=1), crop=(160, 210) if REAL else (17, 22), position="random"
        )

    images = pictures(*((187, 231) if REAL else (19, 27)), *case.formats[0], count=5 if REAL else 1)
    compare(images, graph, case.op == "python_function", share=1e-4)  # a nearest pixel may fall on a tie


@pytest.mark.parametrize("size", [(1, 1), (2, 21)])
@pytest.mark.parametrize("format", [(1, "uint8"), (4, "float32")], ids=str)
def test_other_formats_and_tiny_images(format, size):
    def graph(image):
        ops = [
            fn.resize(image, resize_height=5, resize_width=9, interpolation_type="cubic"),
            fn.rotate(image, angle=20, fill_value=77),
            fn.gaussian_blur(image, kernel_size=7, sigma=2),
            fn.sharpness(image, factor=2),
            fn.color_jitter(image, contrast=0.5, hue=0.2),
            fn.equalize(image),
            fn.autocontrast(image),
            fn.blend(image, fn.flip(image, horizontal=1), ratio=0.3),
        ]
        return tuple(ops)

    compare(pictures(*size, *format, count=1), graph)


@pytest.mark.parametrize(
    ("size", "format"),
    [((1, 1), (3, "uint8")), ((37, 5), (1, "uint8")), ((34, 50), (4, "uint8")), ((99, 131), (3, "float32"))],
    ids=str,
)
def test_jpeg_compression_rounds_every_coefficient_as_the_cpu_does(size, format):
    def graph(image):
        return tuple(fn.jpeg_compression(image, quality=quality) for quality in (5, 60, 100))

    compare(pictures(*size, *format, count=1), graph, worst=0)


def test_samples_that_chain_ops_differently_share_launches():
    def graph(image):
        image = fn.flip(
            fn.color_jitter(image, brightness=0.4, saturation=0.4), horizontal=None, vertical=None
        )
        return fn.rotate(fn.solarize(image, threshold=200, p=0.5), angle=90, p=0.5)

    images = pictures(9, 9, count=6)
    compare(images, graph)
    fused, unfused = (
        next(pipeline(images, graph, fuse=fuse, device="cuda").batches())[0] for fuse in (True, False)
    )
    assert np.array_equal(fused, unfused)


@pytest.mark.parametrize(
    "view", [lambda a: a.transpose(0, 3, 1, 2).copy().transpose(0, 2, 3, 1), lambda a: a[:, ::-1, ::2]]
)
def test_arrays_are_uploaded_through_any_strides(view):
    images = view(pictures(7, 12, 2, "uint16"))
    compare(images, lambda image: fn.flip(image, horizontal=1), worst=0)


def test_nearest_resizing_breaks_ties_as_on_the_cpu():
    images = pictures(6, 700, 1, count=1)
    compare(
        images,
        lambda x: fn.resize(x, resize_height=9, resize_width=525, interpolation_type="nearest"),
        worst=0,
    )


@pytest.mark.parametrize("dtype", [types.FLOAT16, types.BFLOAT16], ids=lambda dtype: dtype.name)
def test_halves_round_as_on_the_cpu(dtype):
    compare(
        pictures(9, 21, count=1),
        lambda image: fn.normalize(image, stats="imagenet", output_dtype=dtype),
        worst=0,
    )


def test_more_than_four_channels_run_on_the_cpu():
    pipe = compare(pictures(7, 9, 5, "uint16"), lambda image: fn.flip(image, horizontal=1), True, worst=0)
    assert "5-channel uint16" in pipe.stats()["gpu"]["on_cpu"][0]


def test_geometry_reads_bfloat16():
    def graph(image):
        return fn.rotate(fn.resize(fn.copy(image, output_dtype="bfloat16"), resize_shorter=6), angle=30)

    images = pictures(9, 21, count=1)
    ours = next(compare(images, graph, worst=2).batches())[0]  # it has 8 bits
    exact = run(images, lambda image: fn.rotate(fn.resize(image, resize_shorter=6), angle=30))
    assert np.abs(ours.astype(float) - exact).max() <= 3


def test_windows_of_which_only_some_reach_outside():
    def graph(image):
        return tuple(
            fn.crop(image, crop=(5, 7), position="random", padding=3, border=border)
            for border in ("constant", "reflect")
        )

    compare(pictures(15, 17, count=6), graph, worst=0)
