"""Damaged files raise `DecodeError` however they are decoded, and files with harmless quirks decode."""

import numpy as np
import pytest
import simplejpeg
from numpy.testing import assert_array_equal
from PIL import Image, ImageFile

from rocal_py.codecs import open_image
from rocal_py.errors import DecodeError
from tests.codecs.indexing import decode_window, index_of, indexed
from tests.codecs.pictures import by_pillow, jpeg, picture, saved, window_of

PIXELS = picture(200, 160)
BASELINE = jpeg(PIXELS)
PROGRESSIVE = jpeg(PIXELS, progressive=True)
RESTARTS = jpeg(PIXELS, restart_marker_blocks=5)
FILES = {
    "baseline.jpg": BASELINE,
    "progressive.jpg": PROGRESSIVE,
    "restarts.jpg": RESTARTS,
    "thumbnail.jpg": jpeg(PIXELS, exif=b"Exif\0\0II*\0\x08\0\0\0" + bytes(6) + jpeg(picture(16, 16))),
    "cmyk.jpg": saved(Image.fromarray(PIXELS).convert("CMYK"), "JPEG"),
    "rgb.png": saved(PIXELS, "PNG"),
    "palette.png": saved(Image.fromarray(PIXELS).convert("P"), "PNG"),
    "rgb.bmp": saved(PIXELS, "BMP"),
    "rgb.jp2": saved(PIXELS, "JPEG2000"),
    "rgb.ppm": saved(PIXELS, "PPM"),
    "rgb.tiff": saved(PIXELS, "TIFF"),
    "rgb.webp": saved(PIXELS, "WEBP"),
}
CORNER = (0, 0, 9, 9)
END_BYTES = {"jpg": 2, "png": 12}
"""The size of the end marker, without which a file is still whole."""


def assert_refused_on_every_path(data, intact):
    """Checks that a damaged copy of `intact` is refused whole, cropped, reduced and through an index."""
    image = open_image(intact)
    for downscale in {1, image.max_downscale}:
        for window in (None, CORNER):
            with pytest.raises(DecodeError, match=r"truncated|damaged"):
                open_image(data).decode(window, "rgb", downscale)
        with pytest.raises(DecodeError, match=r"truncated|damaged"):
            decode_window(indexed(data), CORNER, "rgb", downscale)


@pytest.mark.filterwarnings("ignore:Corrupt EXIF")
@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("pillow_allows_it", [False, True])
def test_a_truncated_file_is_refused(name, pillow_allows_it, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", pillow_allows_it)
    data = FILES[name]
    for size in (30, len(data) // 2, len(data) * 9 // 10, len(data) - END_BYTES.get(name[-3:], 0) - 2):
        assert_refused_on_every_path(data[:size], data)


@pytest.mark.parametrize("name", ["jpeg_baseline_410.jpg", "jpeg_arithmetic.jpg", "jpeg_camera_canon.jpg"])
def test_truncated_real_files_are_refused(shared_data, name, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)
    data = (shared_data / "formats" / name).read_bytes()
    for size in (len(data) // 2, len(data) - 4):
        assert_refused_on_every_path(data[:size], data)


@pytest.mark.parametrize("name", [name for name in FILES if name.endswith((".jpg", ".png"))])
def test_a_file_that_lacks_bytes_in_the_middle_is_refused(name):
    data = FILES[name]
    middle = len(data) // 2
    assert_refused_on_every_path(data[:middle] + data[middle + 700 :], data)


def test_a_truncated_jpeg_with_an_end_marker_added_is_refused():
    data = BASELINE[: len(BASELINE) // 2] + b"\xff\xd9"
    assert index_of(indexed(data)) is None
    assert_refused_on_every_path(data, BASELINE)


@pytest.mark.parametrize("name", ["rgb.png", "palette.png"])
def test_a_flipped_bit_in_a_png_is_refused(name):
    data = bytearray(FILES[name])
    data[-100] ^= 1
    assert_refused_on_every_path(bytes(data), FILES[name])


@pytest.mark.parametrize("intact", [BASELINE, PROGRESSIVE], ids=["baseline", "progressive"])
def test_garbling_that_libjpeg_notices_is_not_taken_for_stray_bytes(intact):
    random = np.random.default_rng(0)
    noticed = reported = 0
    for at in random.integers(700, len(intact) - 100, 200):
        data = intact[:at] + random.integers(0, 255, 30, np.uint8).tobytes() + intact[at + 30 :]
        try:
            simplejpeg.decode_jpeg(data)
        except ValueError:
            noticed += 1
            try:
                open_image(data).decode(CORNER, "rgb")
            except DecodeError:
                reported += 1
    assert reported > 0.95 * noticed > 50


def inserted(data, extra, before):
    """Returns a file with `extra` put in front of the last occurrence of `before`."""
    at = data.rindex(before)
    return data[:at] + extra + data[at:]


QUIRKS = {
    "second image": lambda data: data + jpeg(picture(16, 16)),
    "trailing bytes": lambda data: data + bytes(100),
    "stray bytes in the header": lambda data: inserted(data, b"\0\1\2", b"\xff\xdb"),
    "stray bytes before a scan": lambda data: inserted(data, bytes(12), b"\xff\xda"),
    "stray bytes before the end": lambda data: inserted(data, bytes(range(40)), b"\xff\xd9"),
    "fill bytes": lambda data: inserted(inserted(data, b"\xff\xff", b"\xff\xd9"), b"\xff", b"\xff\xdb"),
    "comment before the end": lambda data: inserted(data, b"\xff\xfe\0\4hi", b"\xff\xd9"),
    "jfif revision": lambda data: data.replace(b"JFIF\0\1", b"JFIF\0\3"),
    "adobe transform": lambda data: data[:2] + b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0\7" + data[20:],
    "scan parameters": lambda data: data.replace(b"\3\x11\0\x3f\0", b"\3\x11\0\0\0"),
}


@pytest.mark.parametrize("quirk", QUIRKS)
@pytest.mark.parametrize("name", ["baseline.jpg", "progressive.jpg", "restarts.jpg"])
def test_harmless_quirks_change_no_pixel(name, quirk):
    assert_same_pixels(QUIRKS[quirk](FILES[name]), FILES[name])


def test_stray_bytes_before_a_restart_marker_are_harmless():
    assert_same_pixels(inserted(RESTARTS, bytes(20), b"\xff\xd3"), RESTARTS)


def test_random_bytes_before_the_end_are_seldom_taken_for_damage():
    random = np.random.default_rng(0)
    strays = (random.integers(0, 255, size, np.uint8).tobytes() for size in range(1, 501))
    assert sum(is_refused(inserted(BASELINE, stray, b"\xff\xd9")) for stray in strays) < 0.02 * 500


def is_refused(data, window=None):
    """Whether decoding raises `DecodeError`."""
    try:
        open_image(data).decode(window, "rgb")
    except DecodeError:
        return True
    return False


def assert_same_pixels(data, clean):
    """Checks that a file with a quirk gives the clean file's pixels: whole, cropped and through an index."""
    image = open_image(data)
    expected = by_pillow(clean)
    assert_array_equal(by_pillow(data), expected)
    assert_array_equal(image.decode(None, "rgb").pixels, expected)
    window = 120, 100, 200, 160
    for patch in (image.decode(window, "rgb"), decode_window(indexed(data), window)):
        assert_array_equal(window_of(patch, window), expected[100:, 120:])
