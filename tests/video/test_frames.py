"""A clip has the frames that a plain decode from the start gives, or its video is an error."""

import os
import shutil
import struct
from fractions import Fraction

import av
import numpy as np
import pytest

import rocal_py as rp
from rocal_py import fn
from rocal_py.codecs.video import container, frames, index
from tests.video.videos import by_the_standard, frames_of, picture, reading, sequential, write_video

RANDOM = {"clips": "random", "num_clips": 8, "stride": 3}
APART = {"batch_size": 1, "cache": "none", "prefetch_queue_depth": 1}
"""So that each clip seeks for itself."""
X265 = {"x265-params": "log-level=none:keyint=12:pools=none:frame-threads=1", "preset": "ultrafast"}


def test_real_files_give_the_sequential_frames_in_the_standards_colours(shared_data):
    paths = [path for path in (shared_data / "video").iterdir() if path.suffix != ".md"]
    assert len(paths) >= 19
    for path in paths:
        plain = sequential(path)
        pipe = reading(path, settings=APART, clips="random", num_clips=3, sequence_length=2, stride=5)
        for batch in pipe.batches():
            for ours, number in zip(batch[0][0], batch.info.frame_numbers[0], strict=True):
                assert np.abs(ours - by_the_standard(plain[number])).max() < 0.55, path
        assert len(reading(path, sequence_length=1).source) == len(plain), path


@pytest.mark.parametrize(
    ("name", "encoding", "seeks"),
    [
        ("a.mp4", {}, True),
        ("a.mkv", {}, True),
        ("a.ts", {}, True),
        ("a.flv", {}, True),
        ("fragments.mp4", {"mux": {"movflags": "frag_keyframe+empty_moov"}}, True),
        ("open.mp4", {"options": {"x264-params": "keyint=8:open-gop=1:b-adapt=0:scenecut=0"}}, True),
        ("uneven.mp4", {"pts": np.cumsum(np.arange(40) % 3 + 1).tolist()}, True),
        ("ten_bits.mp4", {"pix_fmt": "yuv422p10le", "colorspace": 1}, True),
        ("hevc.mp4", {"codec": "libx265", "options": X265}, True),
        ("vp9.webm", {"codec": "libvpx-vp9", "options": {"g": "12", "deadline": "realtime"}}, True),
        ("jpeg.mov", {"codec": "mjpeg", "pix_fmt": "yuvj420p"}, True),
        ("refresh.mp4", {"options": {"x264-params": "keyint=8:intra-refresh=1"}}, False),
        ("h264.avi", {}, False),
        ("mpeg4.avi", {"codec": "mpeg4", "options": {"bf": "2"}}, False),
        ("mpeg2.mpg", {"codec": "mpeg2video", "rate": 25, "options": {"bf": "2"}}, False),
    ],
)
def test_every_kind_of_file(name, encoding, seeks, tmp_path, monkeypatch):
    plain = sequential(path := write_video(tmp_path / name, **encoding))
    if seeks:
        monkeypatch.delattr(frames, "_decode_by_counting")
    for batch in reading(path, settings=APART, **RANDOM).batches():
        wanted = [plain[number] for number in batch.info.frame_numbers[0]]
        assert np.abs(batch[0][0] - [*map(by_the_standard, wanted)]).max() < 0.55
        if seeks:
            assert batch.info.timestamps[0] == pytest.approx([frame.time - plain[0].time for frame in wanted])


def test_rgb_frames_come_as_they_are(tmp_path):
    path = write_video(tmp_path / "a.mov", 4, codec="png", pix_fmt="rgb24")
    assert np.array_equal(reading(path).sample(0)[0], [*map(picture, range(4))])


def test_packed_yuv_has_the_colours_of_its_planes(tmp_path):
    packed = write_video(tmp_path / "a.mov", 4, codec="rawvideo", pix_fmt="uyvy422")
    planar = [frame.reformat(format="yuv422p") for frame in sequential(packed)]
    assert np.abs(reading(packed).sample(0)[0] - [*map(by_the_standard, planar)]).max() < 0.55


def test_tags_that_are_not_utf_8_are_no_fault(tmp_path):
    path = write_video(tmp_path / "a.mp4")
    expected = frames_of(reading(path))
    data = path.read_bytes()
    assert b"Lavf" in data
    assert b"VideoHandler" in data
    path.write_bytes(data.replace(b"Lavf", b"L\xe0vf").replace(b"VideoHandler", b"Vid\xe9oHandler"))
    assert np.array_equal(frames_of(reading(path)), expected)


def remuxed(source, target, change):
    with av.open(source) as original, av.open(target, "w") as copy:
        stream = copy.add_stream_from_template(original.streams.video[0])
        for packet in change([packet for packet in original.demux() if packet.size]):
            packet.stream = stream
            copy.mux(packet)
    return target


def test_times_that_ignore_the_order_of_frames_are_not_trusted(video, tmp_path):
    def in_decoding_order(packets):
        for number, packet in enumerate(packets):
            packet.pts = packet.dts = number * packet.duration
        return packets

    assert (
        len(
            frames_of(
                reading(remuxed(video, tmp_path / "a.mp4", in_decoding_order), settings=APART, **RANDOM)
            )
        )
        == 8
    )


def test_a_video_that_starts_between_key_frames_is_numbered_from_its_first_whole_frame(video, tmp_path):
    path = remuxed(video, tmp_path / "a.mkv", lambda packets: packets[5:])
    plain = sequential(path)
    clip = reading(path, sequence_length=len(plain)).sample(0)[0]
    assert np.abs(clip - [*map(by_the_standard, plain)]).max() < 0.55


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_frames_are_turned_upright(degrees, mirrored, tmp_path):
    stored = reading(write_video(tmp_path / "a.mp4", 4)).sample(0)[0]
    path = write_video(tmp_path / "b.mp4", 4, turn={"degrees": degrees, "hflip": mirrored})
    expected = np.rot90(stored, degrees // 90, (1, 2))[:, :, :: -1 if mirrored else 1]
    assert np.array_equal(reading(path).sample(0)[0], expected)
    window = reading(path, lambda clips: fn.crop(clips, crop=(21, 17), crop_pos_x=1, crop_pos_y=1))
    assert np.array_equal(window.sample(0)[0], expected[:, -21:, -17:])


def packets_in(path):
    with av.open(path) as opened:
        return [packet for packet in opened.demux() if packet.size]


def spoil(path, spared=24):
    """Overwrites most of the second key frame."""
    key = [packet for packet in packets_in(path) if packet.is_keyframe][1]
    data = bytearray(path.read_bytes())
    data[key.pos + spared : key.pos + key.size] = b"\xff" * (key.size - spared)
    path.write_bytes(data)


def end_in_zeros(path):
    size = path.stat().st_size
    os.truncate(path, packets_in(path)[20].pos - 3)
    os.truncate(path, size)


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])


@pytest.mark.parametrize(
    ("name", "encoding", "harm", "message"),
    [
        ("a.mp4", {}, lambda path: path.write_bytes(b""), "empty"),
        ("a.mp4", {}, lambda path: path.write_text("not a video"), "is no MP4"),
        ("a.mp4", {}, cut_short, "cut short"),
        ("a.mp4", {"mux": {"movflags": "faststart"}}, cut_short, "cut short"),
        ("a.mkv", {}, cut_short, "cut short"),
        ("a.mkv", {}, end_in_zeros, "cut short"),
        ("a.mp4", {}, spoil, "damaged"),
        ("a.mp4", {"codec": "libx265", "options": X265}, lambda path: spoil(path, 6), "damaged"),
    ],
)
def test_a_bad_video_is_an_error_with_its_path(name, encoding, harm, message, tmp_path):
    harm(path := write_video(tmp_path / name, **encoding))
    with pytest.raises(rp.DecodeError, match=f"{path}: .*({message})"):
        list(reading(path, clips="spread", sequence_length=20).batches())


@pytest.mark.parametrize(
    ("name", "mux"),
    [
        ("a.mp4", {"movflags": "frag_keyframe+empty_moov"}),
        *((f"a.{suffix}", None) for suffix in ("mkv", "avi", "flv", "ts", "m2ts")),
    ],
)
def test_a_file_that_is_cut_at_its_last_packet_is_an_error(name, mux, tmp_path):
    path = write_video(tmp_path / name, mux=mux)
    assert len(reading(path, sequence_length=1).source) == 40
    path.write_bytes(path.read_bytes()[: packets_in(path)[-1].pos - 1])
    with pytest.raises(rp.DecodeError, match=r"cut short: it has [\d,]+ bytes"):
        reading(path).build()


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_bytes_after_the_end_do_no_harm(name, tmp_path):
    path = write_video(tmp_path / name)
    path.write_bytes(path.read_bytes() + b"a camera's own notes")
    assert frames_of(reading(path, clips="spread")) == [[5, 15, 25, 35]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"size": (48, 32)}, "change from 64 × 48"),
        ({"colorspace": 1}, "matrix or range changes"),
        ({"color_range": 2}, "matrix or range changes"),
    ],
)
def test_frames_that_change_their_form_are_an_error(change, message, tmp_path):
    def timed(packets):
        for number, packet in enumerate(packets):
            packet.pts, packet.dts, packet.time_base = number, number, Fraction(1, 10)
        return packets

    path, form = tmp_path / "a.h264", {"pix_fmt": "yuv420p10le", "color_range": 1}
    path.write_bytes(b"".join(write_video(path, 6, **form | more).read_bytes() for more in ({}, change)))
    with pytest.raises(rp.DecodeError, match=message):
        reading(remuxed(path, tmp_path / "a.mkv", timed), clips="spread").sample(0)


def test_a_lost_frame_shifts_no_other(tmp_path):
    path = write_video(tmp_path / "a.mp4", codec="libx265", options=X265)
    data = bytearray(path.read_bytes())
    data[packets_in(path)[3].pos + 4] = 48 << 1  # a type of unit that decoders pass over
    path.write_bytes(data)
    assert len(sequential(path)) == 39
    for settings in APART, {"batch_size": 40}:
        pipe = reading(path, settings={**settings, "on_error": "skip"}, sequence_length=1)
        assert {frame for (frame,) in frames_of(pipe)} == {*range(40)} - {1}


def test_an_hevc_slice_that_ends_early_shows_no_old_pixels(tmp_path):
    options = {**X265, "x265-params": X265["x265-params"] + ":keyint=1:slices=2:wpp=1:pools=1"}
    path = write_video(tmp_path / "a.mp4", size=(128, 128), codec="libx265", options=options)
    plain = reading(path, sequence_length=40).sample(0)[0]
    assert np.abs(plain - [*map(by_the_standard, sequential(path))]).max() < 0.55
    data, packet = bytearray(path.read_bytes()), packets_in(path)[35]
    unit = packet.pos
    while (end := unit + 4 + int.from_bytes(data[unit : unit + 4])) < packet.pos + packet.size:
        unit = end
    data[unit + 4] = 48 << 1  # which hides the frame's last slice
    path.write_bytes(data)
    assert len(sequential(path)) == 40
    for length, stride in (40, 1), (4, 1), (8, 5):  # with used buffers, with new ones, and after seeking
        with pytest.raises(rp.DecodeError, match="a part of a frame is missing"):
            list(reading(path, sequence_length=length, stride=stride, step=0, settings=APART).batches())


def test_damage_spares_the_clips_that_it_does_not_touch_in_every_cache_mode(tmp_path):
    spoil(path := write_video(tmp_path / "a.mp4", 100))

    def delivered(**settings):
        pipe = reading(path, settings={"on_error": "skip", **settings}, clips="random", num_clips=8)
        return [frames_of(pipe) for _ in range(3)]

    epochs = delivered(**APART | {"batch_size": 8})
    assert 0 < sum(map(len, epochs)) < 24
    assert delivered(batch_size=8) == epochs


def test_a_playlist_opens_no_other_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "other.ts")
    playlists = {
        "a.mp4": "ffconcat version 1.0\nfile other.ts\n",
        "a.m3u8": "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nother.ts\n#EXT-X-ENDLIST\n",
    }
    for name, text in playlists.items():
        (tmp_path / name).write_text(text)
        assert sequential(name)  # as FFmpeg would have it
        with pytest.raises(rp.DecodeError, match="is no MP4"):
            reading(tmp_path / name).build()


def test_a_reference_movie_opens_no_other_file(tmp_path):
    data = bytearray(write_video(tmp_path / "other.mov").read_bytes())
    alias = bytes(130) + struct.pack(">2h16x2h12s2h", 1, 1, 2, 12, b"/other.mov", -1, 0)
    entry = struct.pack(">I4sI", 12 + len(alias), b"alis", 0) + alias
    start = data.rindex(b"dref") + 12
    data[start : start + 12] = entry
    for box in b"moov", b"trak", b"mdia", b"minf", b"dinf", b"dref":
        place = data.rindex(box, 0, start) - 4
        struct.pack_into(">I", data, place, int.from_bytes(data[place : place + 4]) + len(alias))
    (path := tmp_path / "a.mov").write_bytes(data)
    with av.open(path, container_options={"enable_drefs": "1"}) as opened:
        assert len([*opened.decode()]) == 40
    with pytest.raises(rp.DecodeError, match="no frames"):
        reading(path).build()


def test_a_pipe_is_refused_and_not_waited_for(video, tmp_path):
    shutil.copy(video, tmp_path)
    os.mkfifo(tmp_path / "pipe.mp4")
    with pytest.raises(rp.SourceError, match="no regular file"):
        reading(tmp_path).build()


@pytest.mark.parametrize(("module", "limit"), [(container, "MAX_FRAME_PIXELS"), (index, "MAX_VIDEO_FRAMES")])
def test_limits(module, limit, video, monkeypatch):
    monkeypatch.setattr(module, limit, 30)
    with pytest.raises(rp.DecodeError, match="limit"):
        reading(video).build()


def test_a_clip_past_the_limit_is_refused_before_it_is_decoded(tmp_path):
    pipe = reading(write_video(tmp_path / "a.mp4", 1, (1024, 576)), clips="even", sequence_length=4096)
    with pytest.raises(rp.DecodeError, match="past the limit"):
        pipe.sample(0)
