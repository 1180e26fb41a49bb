"""Every format decodes to Pillow's pixels, with the right orientation, and bad headers are refused."""

import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps, PngImagePlugin

from rocal_py.codecs import from_pillow, open_image
from rocal_py.errors import DecodeError
from tests.codecs.pictures import by_pillow, jpeg, picture, saved, window_of

UPRIGHT_BY_ORIENTATION = {
    1: lambda a: a,
    2: lambda a: a[:, ::-1],
    3: lambda a: a[::-1, ::-1],
    4: lambda a: a[::-1],
    5: lambda a: a.swapaxes(0, 1),
    6: lambda a: np.rot90(a, -1),
    7: lambda a: a[::-1, ::-1].swapaxes(0, 1),
    8: np.rot90,
}


def assert_as_pillow(data, color="rgb"):
    """Checks that a file's pixels, once turned upright, equal Pillow's."""
    expected = ImageOps.exif_transpose(Image.open(io.BytesIO(data)))
    if expected.mode.startswith("I"):
        expected = Image.fromarray((np.asarray(expected) // 256).astype(np.uint8))
    image = open_image(data)
    pixels = image.decode(None, color).pixels
    assert pixels.shape[:2] == (image.height, image.width)
    expected = np.atleast_3d(expected.convert("RGB" if color == "rgb" else "L"))
    assert_array_equal(UPRIGHT_BY_ORIENTATION[image.orientation](pixels), expected, strict=True)


@pytest.mark.filterwarnings("ignore:Palette images")
@pytest.mark.parametrize("color", ["rgb", "gray"])
def test_real_files_decode_as_in_pillow(shared_data, color, subtests):
    for path in sorted((shared_data / "formats").glob("*_*")):
        with subtests.test(path.name):
            if "12bit" in path.name:
                with pytest.raises(DecodeError, match="12 bits per sample"):
                    open_image(path.read_bytes())
            else:
                assert_as_pillow(path.read_bytes(), color)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("endian", "<>")
def test_exif_orientation_is_read_as_in_pillow(format, orientation, endian):
    exif = Image.Exif()
    exif.endian = endian
    exif.update({0x010F: "maker", 0x0112: orientation})
    assert_as_pillow(saved(picture(24, 16), format, exif=exif))


def test_xmp_orientation_counts_where_exif_has_none():
    xmp = '<rdf:Description tiff:Orientation="6"/>'
    text = PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", xmp, zip=True)
    for data in (jpeg(picture(24, 16), xmp=xmp.encode()), saved(picture(24, 16), "PNG", pnginfo=text)):
        assert open_image(data).orientation == 6
        assert_as_pillow(data)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP"])
def test_broken_exif_is_ignored(format):
    assert open_image(saved(picture(24, 16), format, exif=b"Exif\0\0not a TIFF")).orientation == 1


def png(width, height, color_type, rows):
    """Returns an 8-bit PNG that holds these filtered rows."""
    chunks = [
        b"IHDR" + struct.pack(">IIBB3x", width, height, 8, color_type),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    ]
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


@pytest.mark.parametrize(("color_type", "pixel_bytes"), [(0, 1), (2, 3), (4, 2), (6, 4)])
@given(width=st.integers(1, 40), height=st.integers(1, 20), seed=st.integers(0, 999))
def test_png_windows_with_every_filter(color_type, pixel_bytes, width, height, seed):
    random = np.random.default_rng(seed)
    rows = random.integers(0, random.choice([3, 256]), (height, 1 + width * pixel_bytes), np.uint8)
    rows[:, 0] = random.integers(0, 5, height)
    data = png(width, height, color_type, rows.tobytes())
    (x0, x1), (y0, y1) = (np.sort(random.choice(size + 1, 2, replace=False)) for size in (width, height))
    for color, mode in (("rgb", "RGB"), ("gray", "L")):
        patch = open_image(data).decode((x0, y0, x1, y1), color)
        assert_array_equal(window_of(patch, (x0, y0, x1, y1)), by_pillow(data, mode)[y0:y1, x0:x1])


@pytest.mark.parametrize(("rows", "cause"), [(bytes(5 * 3), "fewer rows"), (b"\5" * 5 * 4, "unknown filter")])
def test_a_png_with_bad_rows_is_refused(rows, cause):
    with pytest.raises(DecodeError, match=cause):
        open_image(png(4, 4, 0, rows)).decode(None, "rgb")


@pytest.mark.parametrize("format", ["PNG", "TIFF", "PPM"])
def test_16_bits_are_scaled(format):
    ramp = np.arange(65536, dtype=np.uint16).reshape(256, 256)
    pixels = open_image(saved(ramp, format)).decode(None, "rgb").pixels
    assert np.abs(pixels - ramp[..., None] / 257).max() < 1


@pytest.mark.parametrize("mode", ["I", "F"])
def test_32_bits_are_refused(mode):
    with pytest.raises(DecodeError, match="no known range"):
        from_pillow(Image.new(mode, (4, 4)), "rgb")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html>", "none of JPEG, PNG"),
        (saved(picture(8, 8), "EPS"), "none of JPEG, PNG"),
        (png(16385, 16384, 0, b""), "16385 × 16384"),
        (b"P5 20000 20000 255 ", "20000 × 20000"),
        (jpeg(picture(9, 7)).replace(b"\x08\0\7\0\x09", b"\x08\xff\0\xff\0"), "65280 × 65280"),
    ],
    ids=["empty", "html", "eps", "huge png", "huge pgm", "huge jpeg"],
)
def test_refused_from_the_header(data, cause):
    with pytest.raises(DecodeError, match=cause):
        open_image(data)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP"])
def test_a_request_that_the_image_cannot_meet_is_a_bug(format):
    image = open_image(saved(picture(24, 16), format))
    with pytest.raises(ValueError, match="not within 24 × 16"):
        image.decode((0, 0, 25, 16), "rgb")
    with pytest.raises(ValueError, match="cannot be decoded at"):
        image.decode(None, "rgb", 2 * image.max_downscale)
