"""`stored_values` returns a file's own numbers, at every depth and in every format."""

import io
import struct
import zlib

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageOps

from rocal_py import fn
from rocal_py.codecs import Patch, open_image
from rocal_py.codecs.pillow import PillowImage
from rocal_py.errors import DecodeError
from tests.codecs.pictures import picture, saved
from tests.helpers import first_batch, write_files


def values(dtype, channels=1, top=None):
    """Returns 13 × 21 random pixels, from the type's lowest value up to `top` or to its highest."""
    info = np.iinfo(dtype)
    shape = (13, 21, channels)
    return np.random.default_rng(0).integers(info.min, top or info.max, shape, dtype, endpoint=True)


def chunk(body):
    """Returns a PNG chunk, given its name and data as `body`."""
    return (len(body) - 4).to_bytes(4) + body + zlib.crc32(body).to_bytes(4)


def png(pixels, depth, interlaced=False):
    """Returns a PNG written from the specification, since no library writes grey of 2 or 4 bits."""
    height, width, channels = pixels.shape
    passes = (0, 0, 8, 8), (4, 0, 8, 8), (0, 4, 4, 8), (2, 0, 4, 4), (0, 2, 2, 4), (1, 0, 2, 2), (0, 1, 1, 2)
    parts = [pixels[y::down, x::across] for x, y, across, down in passes] if interlaced else [pixels]
    bits = (row.reshape(-1, 1) >> np.arange(depth)[::-1] & 1 for part in parts for row in part)
    rows = b"".join(b"\0" + np.packbits(row.astype(bool)).tobytes() for row in bits)
    header = struct.pack(">IIBBBBB", width, height, depth, [0, 4, 2, 6][channels - 1], 0, 0, interlaced)
    body = chunk(b"IHDR" + header) + chunk(b"IDAT" + zlib.compress(rows)) + chunk(b"IEND")
    return b"\x89PNG\r\n\x1a\n" + body


def black_and_white(indices):
    """Returns a Pillow image with a palette of just black and white."""
    (image := Image.fromarray(indices[..., 0])).putpalette([0, 0, 0, 255, 255, 255])
    return image


def tiff(pixels, **options):
    """Returns the file that tifffile writes."""
    tifffile.imwrite(file := io.BytesIO(), pixels.squeeze(), **options)
    return file.getvalue()


@pytest.mark.parametrize("interlaced", [False, True])
@pytest.mark.parametrize(("depth", "channels"), [(1, 1), (2, 1), (4, 1), (8, 2), (16, 1), (16, 3), (16, 4)])
def test_png(depth, channels, interlaced):
    pixels = values(np.uint16 if depth == 16 else np.uint8, channels, 2**depth - 1)
    data = png(pixels, depth, interlaced)
    Image.open(io.BytesIO(data)).load()  # which shows that the writer above is right
    assert_array_equal(open_image(data).stored_values(), pixels, strict=True)


def test_a_16_bit_png_from_opencv():
    pixels = values(np.uint16, 3)
    assert_array_equal(
        open_image(cv2.imencode(".png", pixels[..., ::-1])[1].tobytes()).stored_values(), pixels
    )


@pytest.mark.parametrize("mode", ["RGB", "P", "1"])
def test_a_png_needs_no_iend(mode):
    image = Image.fromarray(picture(40, 30)).convert(mode)
    assert_array_equal(open_image(saved(image, "PNG")[:-12]).decode(None, "rgb").pixels, image.convert("RGB"))


@pytest.mark.parametrize(
    ("pixels", "options"),
    [
        (values(np.uint8, top=1).astype(bool), {}),
        (values(np.uint8, top=1).astype(bool), {"photometric": "minisblack"}),
        (values(np.uint8, top=15), {"bitspersample": 4}),
        (values(np.uint8), {"photometric": "miniswhite"}),
        (values(np.uint16), {"photometric": "miniswhite"}),
        (values(np.uint16), {"byteorder": ">"}),
        (values(np.uint16, 3), {"photometric": "rgb", "compression": "lzw"}),
        (values(np.uint8, 4), {"photometric": "rgb", "extrasamples": ["assocalpha"]}),
        (values(np.uint16, 5), {"photometric": "minisblack", "planarconfig": "contig"}),
        (values(np.int8), {}),
        (values(np.int16), {"bigtiff": True}),
        (values(np.int32), {}),
        (values(np.int32), {"byteorder": ">", "compression": "lzw"}),
        (values(np.uint8), {"byteorder": ">", "bigtiff": True}),
        (values(np.uint16, 7), {}),
        (values(np.uint32), {}),
        (values(np.int16).astype(np.float64), {}),
    ],
)
def test_tiff(pixels, options):
    assert_array_equal(open_image(tiff(pixels, **options)).stored_values(), pixels)


@pytest.mark.parametrize(
    ("write", "pixels"),
    [
        (lambda x: b"P5 21 13 1000\n" + x.astype(">u2").tobytes(), values(np.uint16, top=1000)),
        (lambda x: b"P5\n# ids\n21 13\n7\n" + x.tobytes(), values(np.uint8, top=7)),
        (lambda x: b"P6 21 13 65535\n" + x.astype(">u2").tobytes(), values(np.uint16, 3)),
        (lambda x: b"P2 21 13 9\n" + " ".join(map(str, x.flat)).encode(), values(np.uint8, top=9)),
        (lambda x: b"P1 21 13\n" + " ".join(map(str, x.flat)).encode(), values(np.uint8, top=1)),
        (lambda x: imagecodecs.jpeg2k_encode(x, level=0), values(np.uint16, 3)),
        (lambda x: imagecodecs.jpeg2k_encode(x[..., 0], bitspersample=12), values(np.uint16, top=4095)),
        (lambda x: saved(x[..., 0].astype(bool), "BMP"), values(np.uint8, top=1)),
        (lambda x: saved(x[..., 0], "BMP"), values(np.uint8)),
        (lambda x: saved(black_and_white(x), "BMP"), values(np.uint8, top=1)),
        (lambda x: saved(x, "WEBP", lossless=True), values(np.uint8, 3)),
    ],
)
def test_other_formats(write, pixels):
    assert_array_equal(open_image(write(pixels)).stored_values(), pixels)


@pytest.mark.parametrize(
    ("stored", "options", "expected"),
    [
        (np.full((3, 4, 5), 0xC810, np.uint16), {"photometric": "rgb", "planarconfig": "separate"}, 200),
        (np.zeros((4, 5), np.uint16), {"photometric": "miniswhite"}, 255),
        (np.full((4, 5), 4095, np.uint16), {"bitspersample": 12}, 255),
    ],
)
def test_deep_tiffs_as_rgb(tmp_path, stored, options, expected):
    write_files(tmp_path, {"a.tif": tiff(stored, **options)})
    batch = first_batch(lambda: fn.decoders.image(fn.readers.file(tmp_path)[0]))
    assert_array_equal(batch[0][0], np.full((4, 5, 3), expected))


def page_by_page(bands):
    """Returns a TIFF whose bands were written one by one, followed by a thumbnail."""
    with tifffile.TiffWriter(file := io.BytesIO()) as writer:
        for band in bands:
            writer.write(band)
        writer.write(bands[0][::2, ::2], subfiletype=1)  # a thumbnail
    return file.getvalue()


def by_pillow(bands):
    """Returns a TIFF that Pillow has written with a page for each band."""
    first, *rest = map(Image.fromarray, bands)
    return saved(first, "TIFF", save_all=True, append_images=rest)


@pytest.mark.parametrize("write", [page_by_page, by_pillow, tiff])
def test_a_tiff_with_a_page_for_each_band(tmp_path, write):
    pixels = values(np.uint16, 6)
    write_files(tmp_path, {"a.tif": write(np.ascontiguousarray(pixels.transpose(2, 0, 1)))})
    assert_array_equal(first_batch(lambda: fn.readers.tiff(tmp_path)[0])[0][0], pixels)
    unchanged = first_batch(lambda: fn.decoders.image(fn.readers.file(tmp_path)[0], output_type="unchanged"))
    assert_array_equal(unchanged[0][0], pixels)


@pytest.mark.parametrize("output_type", ["rgb", "unchanged"])
@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_tiff_that_only_xmp_turns(tmp_path, orientation, compression, output_type):
    pixels = picture(40, 24)
    xmp = b'<x:xmpmeta><rdf:Description tiff:Orientation="%d"/></x:xmpmeta>'
    write_files(
        tmp_path, {"a.tif": saved(pixels, "TIFF", tiffinfo={700: xmp % orientation}, compression=compression)}
    )
    expected = Image.fromarray(pixels)
    expected.getexif()[274] = orientation
    batch = first_batch(lambda: fn.decoders.image(fn.readers.file(tmp_path)[0], output_type=output_type))
    assert_array_equal(batch[0][0], ImageOps.exif_transpose(expected))


@pytest.mark.parametrize("cache", ["none", "decoded"])
@pytest.mark.parametrize(
    "wrong",
    [np.zeros((40, 24, 3), np.uint8), np.zeros((24, 40, 1), np.uint8), np.zeros((24, 40, 3), np.uint16)],
)
def test_pixels_that_are_not_as_planned_reach_no_kernel(tmp_path, monkeypatch, wrong, cache):
    write_files(tmp_path, {"a.bmp": saved(picture(40, 24), "BMP")})
    monkeypatch.setattr(PillowImage, "decode", lambda *_, **__: Patch(wrong, 0, 0))
    with pytest.raises(DecodeError, match=r"a\.bmp.*not what its header promised"):
        first_batch(lambda: fn.decoders.image(fn.readers.file(tmp_path)[0]), cache=cache)


@pytest.mark.parametrize(
    "data",
    [
        b"P6 9000 9000 255\n" + bytes(100),
        b"BM" + struct.pack("<8xIIiiHH24x", 54, 40, 9000, 9000, 1, 24) + bytes(100),
        b"qoif" + struct.pack(">IIBB", 9000, 9000, 3, 0) + bytes(100),
        b"\x89PNG\r\n\x1a\n"
        + chunk(b"IHDR" + struct.pack(">IIBB3x", 9000, 9000, 8, 2))
        + png(values(np.uint8), 8)[33:],
    ],
)
def test_a_header_that_claims_more_than_its_file_can_hold_is_refused(data):
    with pytest.raises(DecodeError, match="too short for 9000 × 9000"):
        open_image(data)
