"""Headers and windows of every format, and what becomes of damaged files."""

import io
import struct
import tracemalloc

import numpy as np
import pytest
import soundfile

from rocal_py.codecs.audio import decode, read_header
from rocal_py.errors import DecodeError
from tests.audio.helpers import encoded, voice

FORMATS = {
    "wav": ("WAV", "PCM_16"),
    "wav24": ("WAV", "PCM_24"),
    "float": ("WAV", "FLOAT"),
    "aiff": ("AIFF", "PCM_16"),
    "flac": ("FLAC", "PCM_16"),
    "vorbis": ("OGG", "VORBIS"),
    "opus": ("OGG", "OPUS"),
    "mp3": ("MP3", None),
}
LENGTH = 160_000
STEREO = np.stack([voice(LENGTH, seed) for seed in (0, 1)], axis=1)


@pytest.fixture(scope="module", params=FORMATS)
def data(request):
    return encoded(STEREO, 16_000, *FORMATS[request.param])


def read(data, start=0, stop=None):
    header = read_header(file := io.BytesIO(data))
    frames = decode(file, header, start, stop or header.length)
    return frames / np.float32(32768) if frames.dtype == np.int16 else frames


def patched(data, at, value):
    return data[:at] + value + data[at + len(value) :]


def without_tag(mp3):
    """Drops the first frame, which holds the Xing tag."""
    return mp3[mp3.index(mp3[:2], mp3.index(b"LAME") + 36) :]


def test_a_window_is_that_part_of_the_whole(data):
    header = read_header(io.BytesIO(data))
    assert header[:3] == (LENGTH, 16_000, 2)
    whole = read(data)
    np.testing.assert_allclose(whole, soundfile.read(io.BytesIO(data), dtype="float32")[0], atol=1e-6)
    tolerance = 0 if header.seeks_exactly else 1e-6 if header.format == "MP3" else 3e-3
    for start in [*range(1, LENGTH - 3000, 9973), LENGTH - 3000]:
        np.testing.assert_allclose(read(data, start, start + 3000), whole[start : start + 3000], 0, tolerance)


@pytest.mark.parametrize("kept", [0.5, 0.999])
def test_a_file_that_is_cut_short_is_refused_though_the_window_is_whole(data, kept):
    with pytest.raises(DecodeError, match="cut short"):
        read(data[: int(len(data) * kept)], 0, 1000)


@pytest.mark.parametrize("name", ["flac", "vorbis", "opus", "mp3"])
def test_a_hole_is_refused(name):
    data = encoded(STEREO, 16_000, *FORMATS[name])
    with pytest.raises(DecodeError, match="damaged"):
        read(patched(data, len(data) // 2, bytes(2000)))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "it is empty"),
        (b"file,label\n" * 20, "no audio file"),
        (b"\0\0\0\x20ftypM4A " + bytes(200), "AAC"),
        (encoded(np.zeros(0), 16_000), "holds no samples"),
        (encoded(np.zeros(10), 5), "sample rate is 5 Hz"),
        (encoded(np.array([0, np.nan]), 16_000, "WAV", "FLOAT"), "not a number"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_recording_is_refused(data, message):
    with pytest.raises(DecodeError, match=message):
        read(data)


@pytest.mark.parametrize(
    ("format", "at", "value", "message"),
    [
        ("WAV", 40, struct.pack("<I", 2**30), "cut short"),
        ("WAV", 40, struct.pack("<I", 40_000), "goes on"),
        ("FLAC", 22, struct.pack(">I", 2**32 - 1), "cut short"),
        ("FLAC", 22, struct.pack(">I", LENGTH + 1), "cut short"),
        ("FLAC", 22, struct.pack(">I", 10_000), "goes on"),
        ("WAV", 40, struct.pack("<I", 40_002), "goes on"),
        ("AIFF", 42, struct.pack(">I", 40_008), "goes on"),
        ("FLAC", 22, struct.pack(">I", LENGTH - 1), "goes on"),
        ("FLAC", 22, struct.pack(">I", LENGTH // 4096 * 4096), "goes on"),
    ],
)
def test_a_false_length_is_refused_within_bounded_memory(format, at, value, message):
    data = patched(encoded(STEREO, 16_000, format), at, value)
    tracemalloc.start()
    with pytest.raises(DecodeError, match=message):
        read(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**22


@pytest.mark.parametrize("name", ["flac", "vorbis", "opus", "mp3"])
def test_joined_files_are_refused(name):
    with pytest.raises(DecodeError, match="several files joined"):
        read(b"".join(encoded(STEREO[:length], 16_000, *FORMATS[name]) for length in (20_000, 30_000)))


@pytest.mark.parametrize(
    ("format", "tag"),
    [
        ("WAV", b"id3 " + struct.pack("<I", 9001) + bytes(9002)),
        ("WAV", b"ID3\3\0\0\0\1\0\0" + bytes(2**14)),
        ("MP3", b"APETAGEX" + bytes(9000)),
        ("FLAC", b"TAG" + bytes(125)),
    ],
    ids=["chunk", "id3v2", "ape", "id3v1"],
)
def test_a_tag_may_follow_the_samples(format, tag):
    assert len(read(encoded(STEREO[:9000], 16_000, format) + tag)) == 9000


def test_a_sphere_file_that_is_cut_short_is_refused():
    sphere = encoded(voice(9000), 16_000, "NIST")
    assert len(read(sphere)) == 9000
    with pytest.raises(DecodeError, match="cut short"):
        read(sphere[:-2])


@pytest.mark.parametrize(("format", "at", "value"), [("WAV", 40, b"\xff" * 4), ("FLAC", 22, bytes(4))])
def test_a_file_that_was_written_to_a_pipe_is_measured(format, at, value):
    data = encoded(STEREO, 16_000, format)
    np.testing.assert_array_equal(read(patched(data, at, value)), read(data))
    np.testing.assert_array_equal(read(patched(data, at, value), 70_000, 80_000), read(data, 70_000, 80_000))


@pytest.mark.parametrize("cover_bytes", [0, 2**16])
def test_an_mp3_with_no_tag_has_the_length_that_it_decodes_to(cover_bytes):
    mp3 = without_tag(encoded(STEREO, 16_000, "MP3", bitrate_mode="CONSTANT", compression_level=0.5))
    cover = b"ID3\3\0\0" + bytes([0, cover_bytes >> 14, 0, 0]) + bytes(cover_bytes)
    frames = read(cover + mp3 if cover_bytes else mp3)
    assert LENGTH < len(frames) < LENGTH + 3 * 576
    assert len(frames) % 576 == 0


def test_an_mp3_whose_end_libsndfile_would_drop_is_refused():
    loud_then_quiet = np.r_[np.random.default_rng(0).uniform(-1, 1, 8000), STEREO[:, 0] / 100]
    with pytest.raises(DecodeError, match="variable bit rate"):
        read(without_tag(encoded(loud_then_quiet, 16_000, "MP3")))


def test_a_refused_file_stays_open_for_its_owner(tmp_path):
    (tmp_path / "a.wav").write_bytes(b"RIFF" + bytes(100))
    with io.FileIO(tmp_path / "a.wav") as file:
        with pytest.raises(DecodeError):
            read_header(file)
        assert file.seek(0, 2) == 104
