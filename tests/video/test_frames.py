"""A clip has the frames that a plain decode from the start gives, or its video is an error."""

import os
import shutil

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


def spoil(path, spared=24):
    """Overwrites most of the second key frame."""
    with av.open(path) as opened:
        key = [packet for packet in opened.demux() if packet.is_keyframe][1]
    data = bytearray(path.read_bytes())
    data[key.pos + spared : key.pos + key.size] = b"\xff" * (key.size - spared)
    path.write_bytes(data)


def cut_short(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])


def change_size(path):
    path.write_bytes(path.read_bytes() + write_video(path, size=(48, 32), pts=range(50, 90)).read_bytes())


@pytest.mark.parametrize(
    ("name", "encoding", "harm", "message"),
    [
        ("a.mp4", {}, lambda path: path.write_bytes(b""), "empty"),
        ("a.mp4", {}, lambda path: path.write_text("not a video"), "is no MP4"),
        ("a.mp4", {}, cut_short, "cut short"),
        ("a.mp4", {"mux": {"movflags": "faststart"}}, cut_short, "cut short"),
        ("a.mkv", {}, cut_short, "cut short"),
        ("a.mp4", {}, spoil, "damaged"),
        ("a.mp4", {"codec": "libx265", "options": X265}, lambda path: spoil(path, 6), "damaged"),
        ("a.ts", {}, change_size, "change from 64 × 48|damaged"),
    ],
)
def test_a_bad_video_is_an_error_with_its_path(name, encoding, harm, message, tmp_path):
    harm(path := write_video(tmp_path / name, **encoding))
    with pytest.raises(rp.DecodeError, match=f"{path}: .*({message})"):
        list(reading(path, clips="spread", sequence_length=20).batches())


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
