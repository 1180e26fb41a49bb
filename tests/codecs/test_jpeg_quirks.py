"""JPEGs as cameras and broken transfers leave them: a complete file decodes, and a damaged one is refused."""

import re

import numpy as np
import pytest
import simplejpeg
from PIL import Image

from rocal_py import fn
from rocal_py.codecs import open_image
from rocal_py.errors import DecodeError
from tests.codecs.pictures import SAMPLINGS, jpeg, saved
from tests.codecs.test_damage import (
    PIXELS,
    PROGRESSIVE,
    RESTARTS,
    assert_refused_on_every_path,
    assert_same_pixels,
    is_refused,
)
from tests.helpers import built, write_files

KINDS = {sampling: jpeg(PIXELS, sampling) for sampling in SAMPLINGS} | {
    "cmyk": saved(Image.fromarray(PIXELS).convert("CMYK"), "JPEG"),
    "progressive": PROGRESSIVE,
    "restarts": RESTARTS,
}


def without_huffman_tables(data):
    """Returns a JPEG with no DHT segments, like a frame of Motion JPEG."""
    while (at := data.find(b"\xff\xc4", 0, data.index(b"\xff\xda"))) >= 0:
        data = data[:at] + data[at + 2 + int.from_bytes(data[at + 2 : at + 4]) :]
    return data


def padded_before(marker, data):
    """Returns a JPEG with five zeros before each match of `marker` that follows its first scan's marker."""
    start = data.index(b"\xff\xda") + 2
    return data[:start] + re.sub(marker, lambda found: bytes(5) + found[0], data[start:])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("damage", [b"\xff\xd0", b"\xff\xd5", b"\xff\xd9", b"\xff\x05"])
def test_a_stray_marker_is_damage_on_every_path(kind, damage):
    intact = KINDS[kind]
    for at in np.linspace(0.4, 0.9, 6) * len(intact):
        data = intact[: int(at)] + damage + intact[int(at) + 2 :]
        with pytest.raises(ValueError, match=r"(?i)corrupt|marker|premature|bogus|huffman"):
            simplejpeg.decode_jpeg(data, "CMYK" if kind == "cmyk" else "RGB")
        assert_refused_on_every_path(data, intact)


@pytest.mark.parametrize("name", ["jpeg_baseline_410.jpg", "jpeg_arithmetic.jpg"])
def test_a_stray_marker_in_a_rare_kind_of_jpeg_is_damage(shared_data, name):
    intact = (shared_data / "formats" / name).read_bytes()
    at = (intact.rindex(b"\xff\xda") + len(intact)) // 2
    assert_refused_on_every_path(intact[:at] + b"\xff\xd0" + intact[at + 2 :], intact)


@pytest.mark.parametrize("cache", ["none", "index", "decoded"])
def test_a_pipeline_delivers_no_damaged_jpeg_in_any_epoch(tmp_path, cache):
    intact = KINDS["420"]
    damaged = {f"{at}.jpg": intact[:at] + b"\xff\xd0" + intact[at + 2 :] for at in range(2000, 9000, 500)}
    write_files(tmp_path, {"good.jpg": intact, **damaged})
    pipe = built(
        lambda: fn.crop(fn.decoders.image(fn.readers.file(tmp_path)[0]), crop=16, crop_pos_x=0, crop_pos_y=0),
        cache=cache,
        on_error="skip",
        max_error_rate=1,
    )
    for _ in range(2):
        assert next(pipe.batches()).info.paths == [str(tmp_path / "good.jpg")]


@pytest.mark.parametrize("sampling", ["422", "420", "gray"])
@pytest.mark.parametrize("marker", [rb"\xff[\xd0-\xd7]", rb"\xff\xd9"])
def test_a_webcam_frame_decodes(sampling, marker):
    clean = jpeg(PIXELS, sampling, restart_marker_rows=1)
    assert_same_pixels(padded_before(marker, without_huffman_tables(clean)), clean)


def test_a_restart_marker_after_the_last_interval_is_harmless():
    number = len(re.findall(rb"\xff[\xd0-\xd7]", RESTARTS)) % 8
    assert_same_pixels(RESTARTS[:-2] + bytes([0xFF, 0xD0 + number]) + RESTARTS[-2:], RESTARTS)


def test_stray_bytes_between_all_scans_are_harmless():
    assert_same_pixels(padded_before(rb"\xff[\xc4\xda]", PROGRESSIVE), PROGRESSIVE)


@pytest.mark.parametrize("kind", KINDS)
def test_a_missing_end_marker_after_complete_data_is_harmless(kind):
    intact = KINDS[kind]
    expected = open_image(intact).decode(None, "rgb").pixels
    assert np.array_equal(open_image(intact[:-2]).decode(None, "rgb").pixels, expected)


def test_a_progressive_jpeg_that_ends_between_two_scans_is_truncated():
    for scan in list(re.finditer(rb"\xff\xda", PROGRESSIVE))[1:]:
        assert is_refused(PROGRESSIVE[: scan.start()])


def test_a_header_that_claims_more_than_its_file_can_hold_is_refused():
    data = bytearray(KINDS["420"][:2000] + b"\xff\xd9")
    at = data.index(b"\xff\xc0") + 5
    data[at : at + 4] = (9000).to_bytes(2) * 2
    with pytest.raises(DecodeError, match="too short for 9000 × 9000"):
        open_image(bytes(data))
