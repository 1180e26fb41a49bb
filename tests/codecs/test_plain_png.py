"""The compiled PNG decoder gives Pillow's pixels, and leaves all that is odd or damaged to `PngImage`."""

import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from rocal_py import fn
from rocal_py.codecs import libdeflate, open_image, png_filters
from rocal_py.codecs.plain_png import stored_planes
from rocal_py.codecs.png import PngImage
from rocal_py.errors import DecodeError
from tests.codecs.pictures import by_pillow, picture, saved
from tests.codecs.test_stored_values import chunk, png, values
from tests.helpers import first_batch, write_files

WIDTH, HEIGHT = 37, 50


def file_of(stream, channels=3, size=(WIDTH, HEIGHT), extra=b""):
    """Returns a PNG with this zlib stream, in chunks of 1,000 bytes."""
    header = struct.pack(">IIBB3x", *size, 8, [0, 4, 2, 6][channels - 1])
    pixels = b"".join(chunk(b"IDAT" + stream[at : at + 1000]) for at in range(0, len(stream), 1000))
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR" + header) + extra + pixels + chunk(b"IEND")


def random_rows(channels=3, filters=range(5), size=(WIDTH, HEIGHT)):
    random = np.random.default_rng(channels)
    rows = random.integers(0, 256, (size[1], 1 + size[0] * channels), np.uint8)
    rows[:, 0] = random.choice(filters, size[1])
    return rows


def decoded(folder, files, then=lambda image: image, **settings):
    write_files(folder, {f"{number:02}.png": file for number, file in enumerate(files)})
    (images,) = first_batch(
        lambda: then(fn.decoders.image(fn.readers.file(folder)[0])), **{"cache": "none", **settings}
    )
    return images


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("filters", [range(5), [0, 2], [1], [3], [4]])
def test_filters_are_undone_as_by_pillow(channels, filters):
    for size in (1, 1), (2, 17), (16, 16), (WIDTH, HEIGHT):
        data = file_of(zlib.compress(random_rows(channels, filters, size)), channels, size)
        mode = ["L", "LA", "RGB", "RGBA"][channels - 1]
        assert_array_equal(open_image(data).stored_values(), np.atleast_3d(by_pillow(data, mode)))


def test_paeth_on_every_three_neighbours():
    up, corner = np.indices((256, 256)).reshape(2, -1)
    rows = np.zeros((2, 1 + 2 * len(up)), np.uint8)
    rows[0, 1:] = np.concatenate([corner, up])  # two pixels, with a channel for each pair
    for left in (0, 1, 2, 85, 127, 128, 200, 254, 255):
        rows[1] = np.concatenate([[4], left - corner, np.zeros_like(up)]).astype(np.uint8)
        assert png_filters.unfilter(rows, 2, 2 * len(up), len(up))
        three = np.stack([np.full_like(up, left), up, corner])
        assert_array_equal(rows[1, 1 + len(up) :], np.abs(left + up - corner - three).argmin(0).choose(three))


def test_windows_are_decoded_with_no_python_for_each_file(tmp_path, monkeypatch):
    comment = chunk(b"tEXtComment\0plain")
    files = [file_of(zlib.compress(random_rows(count)), count, extra=comment) for count in (1, 2, 3, 4)]
    monkeypatch.delattr(PngImage, "decode")
    images = decoded(tmp_path, files, lambda image: fn.center_crop(image, crop=(20, 21)))
    assert_array_equal(images, [by_pillow(file)[15:35, 8:29] for file in files])


@pytest.mark.parametrize("cache", ["none", "decoded"])
@pytest.mark.parametrize("is_callable", [True, False])
def test_odd_files_beside_plain_ones(tmp_path, monkeypatch, cache, is_callable):
    monkeypatch.setattr(libdeflate, "IS_CALLABLE", is_callable)
    photo = Image.fromarray(picture(WIDTH, HEIGHT))
    (exif := Image.Exif())[0x112] = 6
    plain = saved(photo, "PNG")
    files = [plain, saved(photo, "PNG", exif=exif), saved(photo.quantize(), "PNG"), saved(photo, "JPEG")]
    files += [png(values(np.uint8, 3), 8, interlaced=True), plain[:-12]]
    files += [file_of(zlib.compress(random_rows().tobytes() + b"too much"))]
    for number, image in enumerate(decoded(tmp_path, files, cache=cache)):
        with Image.open(tmp_path / f"{number:02}.png") as expected:
            assert_array_equal(image, ImageOps.exif_transpose(expected).convert("RGB"))


def test_two_decoders_of_a_file_that_the_cache_has_room_for_only_in_grey(tmp_path):
    photo = Image.fromarray(picture(300, 300))
    write_files(tmp_path, {"photo.png": saved(photo, "PNG")})

    def graph():
        files, _ = fn.readers.file(tmp_path)
        return fn.decoders.image(files), fn.decoders.image(files, output_type="gray")

    rgb, gray = first_batch(graph, cache="decoded", cache_size=200_000)
    assert_array_equal(rgb[0], photo)
    assert_array_equal(gray[0], np.atleast_3d(photo.convert("L")))


STREAM = zlib.compress(random_rows(1))
INTACT = file_of(STREAM, 1)
DAMAGED = {
    "fails its checksum": INTACT[:-13] + bytes([INTACT[-13] ^ 1]) + INTACT[-12:],
    "ends before its pixels do": INTACT[:-100],
    "incorrect data check": file_of(STREAM[:-1] + bytes([STREAM[-1] ^ 1]), 1),
    "fewer rows": file_of(zlib.compress(random_rows(1)[:-1]), 1),
    "unknown filter": file_of(zlib.compress(random_rows(1, [5])), 1),
    "no chunk at byte": file_of(STREAM, 1, extra=chunk(b"a1bc")),
    "too short for": file_of(STREAM, 1, (9000, 9000)),
}


@pytest.mark.parametrize("fault", DAMAGED)
def test_damage_is_named_wherever_the_window_is(tmp_path, fault):
    with pytest.raises(DecodeError, match=rf"01\.png.*{fault}"):
        decoded(tmp_path, [INTACT, DAMAGED[fault]], lambda image: fn.center_crop(image, crop=2))
    assert stored_planes([DAMAGED[fault], INTACT], [(HEIGHT, WIDTH)] * 2)[0] is None


def test_planes_hold_the_stored_values():
    planes = [values(np.uint8, top=2**depth - 1) for depth in (1, 2, 4, 8)]
    files = [png(plane, depth) for plane, depth in zip(planes, (1, 2, 4, 8), strict=True)]
    assert_array_equal(stored_planes(files, [(13, 21)] * 4), np.squeeze(planes))
    others = [b"", png(values(np.uint16), 16), png(values(np.uint8, 3), 8), png(planes[3], 8, True), INTACT]
    assert stored_planes(others, [(13, 21)] * 5) == [None] * 5


def test_a_changed_byte_is_refused_or_read_as_by_png_image():
    intact = file_of(zlib.compress(random_rows(1, size=(5, 4))), 1, (5, 4), chunk(b"tEXtComment\0a"))
    files = [intact[:end] for end in range(len(intact))]
    for at, byte in enumerate(intact):
        files += [intact[:at] + bytes([byte ^ bits]) + intact[at + 1 :] for bits in (1, 32, 255)]
    planes = stored_planes(files, [(4, 5)] * len(files))
    taken = [(file, plane) for file, plane in zip(files, planes, strict=True) if plane is not None]
    assert 0 < len(taken) < len(files) / 4
    for file, plane in taken:
        assert_array_equal(plane, open_image(file).stored_values()[..., 0])
