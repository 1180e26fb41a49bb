"""The compiled decoder's windows equal Pillow's and libjpeg-turbo's, and the seek index stays small."""

import io
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import simplejpeg
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image

from rocal_py.codecs import open_image
from tests.codecs.indexing import compiled_window, fetched, index_of, indexed
from tests.codecs.pictures import SAMPLINGS, by_pillow, jpeg, picture, saved, window_of


def some_windows(width, height, random):
    """Yields the corner pixels, the whole image, and some random windows and single pixels."""
    yield from ((x, y, x + 1, y + 1) for x in (0, width - 1) for y in (0, height - 1))
    yield 0, 0, width, height
    for _ in range(6):
        (x0, x1), (y0, y1) = (np.sort(random.choice(size + 1, 2, replace=False)) for size in (width, height))
        yield x0, y0, x1, y1
        yield x0, y0, x0 + 1, y0 + 1


@pytest.mark.parametrize("sampling", SAMPLINGS)
@given(
    width=st.integers(1, 150),
    height=st.integers(1, 100),
    quality=st.sampled_from([5, 75, 100]),
    noise=st.sampled_from([0, 40]),
    optimize=st.booleans(),
    restart=st.sampled_from([0, 0, 1, 3, 11]),
    color=st.sampled_from(["rgb", "gray"]),
)
def test_a_window_equals_pillows(sampling, width, height, quality, noise, optimize, restart, color):
    pixels = picture(width, height, noise=noise)
    data = jpeg(pixels, sampling, quality, optimize=optimize, restart_marker_blocks=restart)
    assert_windows_as_pillows(data, color)


def assert_windows_as_pillows(data, color="rgb"):
    """Checks windows at each scale, from a file that has an index and from one that has none yet."""
    image, images = open_image(data), indexed(data)
    random = np.random.default_rng(len(data))
    for downscale in (1, 2, 4, 8)[: image.max_downscale.bit_length()]:
        whole = reduced(data, downscale, "RGB" if color == "rgb" else "L")
        for window in some_windows(whole.shape[1], whole.shape[0], random):
            x0, y0, x1, y1 = window
            pixels = compiled_window(images if x0 % 4 else fetched(data), window, color, downscale)
            assert np.array_equal(pixels, whole[y0:y1, x0:x1]), (downscale, window)


def reduced(data, downscale, mode):
    """Returns Pillow's draft at a scale. For a tiny image it picks another, so simplejpeg stands in."""
    image = Image.open(io.BytesIO(data))
    if min(image.size) >= downscale**2:
        image.draft(image.mode, (image.width // downscale, image.height // downscale))
    else:
        width, height = (-(-side // downscale) for side in image.size)
        image = Image.fromarray(simplejpeg.decode_jpeg(data, "RGB", False, False, height, width))
    return np.atleast_3d(image.convert(mode))


@pytest.mark.parametrize("sampling", ["444", "420", "gray", "rgb"])
@pytest.mark.parametrize("restart", [0, 1, 100])
@pytest.mark.parametrize("quality", [20, 100])
def test_a_large_file_with_flat_and_noisy_parts(sampling, restart, quality):
    """Its scan takes several rounds, and fills some cursors' lists of MCUs before others'."""
    pixels = picture(1700, 1500, noise=12)
    pixels[:900] = pixels[1000:1100, 300:][:1, :1]
    data = jpeg(pixels, sampling, quality, optimize=quality == 20, restart_marker_blocks=restart)
    images, expected = fetched(data), by_pillow(data)
    assert np.array_equal(compiled_window(images, (0, 0, 1700, 1500)), expected)
    assert np.array_equal(compiled_window(images, (801, 850, 1400, 1499)), expected[850:1499, 801:1400])


def test_extreme_coefficients_and_long_codes():
    pixels = np.random.default_rng(0).integers(0, 2, (96, 120, 3), np.uint8) * 255
    for quality in (1, 100):
        assert_windows_as_pillows(jpeg(pixels, "444", quality))


@pytest.mark.parametrize(
    "factors", ["21 21 21", "12 12 12", "22 12 12", "22 21 21", "14 11 11", "31 11 11", "11 22 11"]
)
def test_rare_samplings(factors):
    """No encoder at hand writes these, but RGB-coded blocks share their tables and can be regrouped."""
    sampling = bytes.fromhex(factors)
    blocks = sum((factor >> 4) * (factor & 15) for factor in sampling)
    data = bytearray(jpeg(picture(8 * blocks * 2, 8 * 6) // 16 + 120, "rgb", 100))  # 6 × 6 MCUs' worth
    frame = data.index(b"\xff\xc0")
    width, height = 48 * max(f >> 4 for f in sampling) - 3, 48 * max(f & 15 for f in sampling) - 5
    data[frame + 5 : frame + 9] = height.to_bytes(2) + width.to_bytes(2)
    data[frame + 11 : frame + 19 : 3] = sampling
    image = open_image(data := bytes(data))
    assert image.indexable == (factors[:2] in ("21", "22", "12"))
    assert_array_equal(image.decode(None, "rgb").pixels, by_pillow(data))
    if image.indexable:
        assert_windows_as_pillows(data)


@pytest.mark.parametrize("downscale", [2, 4, 8])
@pytest.mark.parametrize("options", [{"sampling": "444"}, {"sampling": "422"}, {"progressive": True}])
def test_a_reduction_is_pillows_draft(downscale, options):
    data = jpeg(picture(203, 149), **options)
    draft = Image.open(io.BytesIO(data))
    draft.draft("RGB", (203 // downscale, 149 // downscale))
    assert_array_equal(open_image(data).decode(None, "rgb", downscale).pixels, draft)


def test_real_files_decode_from_a_small_index(shared_data):
    paths = [*sorted(shared_data.glob("photos/*/*")), *shared_data.glob("formats/*.mpo")]
    paths += [shared_data / "formats" / f"jpeg_{name}.jpg" for name in ("restart_icc", "orientation_6")]

    def check(path):
        data = path.read_bytes()
        image = open_image(data)
        images = indexed(data)
        assert index_of(images).nbytes <= 0.05 * len(data)
        window = x0, y0, x1, y1 = image.width // 3, image.height // 4, image.width // 2, image.height // 2
        expected = by_pillow(data)
        assert np.array_equal(compiled_window(images, window), expected[y0:y1, x0:x1]), path
        assert np.array_equal(compiled_window(images, (0, 0, image.width, image.height)), expected), path

    with ThreadPoolExecutor(4) as threads:
        assert len(list(threads.map(check, paths))) > 200


@pytest.mark.parametrize(
    "data",
    [
        jpeg(picture(64, 64), progressive=True),
        saved(Image.new("CMYK", (64, 64)), "JPEG"),
        saved(picture(8, 8), "PNG"),
    ],
    ids=["progressive", "cmyk", "png"],
)
def test_not_indexable(data):
    assert not open_image(data).indexable
    assert index_of(indexed(data)) is None


def test_the_index_of_a_flat_image_is_small_too():
    data = jpeg(np.zeros((1000, 1500, 3), np.uint8), optimize=True)
    assert index_of(indexed(data)).nbytes <= 0.05 * len(data)


def test_points_address_the_files_own_bytes():
    data = jpeg(picture(200, 160), "444", restart_marker_blocks=1)
    images = indexed(data)
    span = images.records["span"][0]
    for number, point in enumerate(index_of(images)[1:], 1):
        rest = data[(point & 2**31 - 1) + 7 >> 3 :].removeprefix(b"\0")
        assert rest.startswith(bytes([0xFF, 0xD0 + (number * span - 1) % 8]))


def test_a_wrong_index_is_refused_and_changes_no_pixel():
    pixels = picture(200, 160)
    data, other = sorted((jpeg(pixels), jpeg(pixels[::-1].copy())), key=len, reverse=True)
    window = 100, 80, 150, 120
    index = index_of(indexed(data))
    torn = index.copy()
    torn[len(index) // 2 :] = 0
    stale = index_of(indexed(other.ljust(len(data), b"\0")))
    for wrong in (stale, torn, index[::-1], ~index):
        images = indexed(data)
        index_of(images)[:] = wrong
        assert compiled_window(images, window) is None
        assert_array_equal(
            window_of(images.decode(0, window, 1, "rgb"), window), by_pillow(data)[80:120, 100:150]
        )


def test_a_copy_of_an_open_image_does_not_point_into_the_original():
    image = open_image(data := jpeg(picture(40, 30)))
    copy = pickle.loads(pickle.dumps(image))
    assert copy.records["index_address"] != image.records["index_address"]
    assert_array_equal(copy.decode(None, "rgb").pixels, by_pillow(data))


@pytest.mark.parametrize("checks", ["0", "1"], ids=["guard pages", "and bounds checks"])
def test_fuzz(checks):
    environment = {**os.environ, "NUMBA_BOUNDSCHECK": checks}
    command = [sys.executable, "-m", "tests.codecs.fuzz", "6000"]
    done = subprocess.run(
        command, env=environment, cwd=Path(__file__).parents[2], capture_output=True, timeout=300
    )
    assert done.returncode == 0, done.stderr.decode()
