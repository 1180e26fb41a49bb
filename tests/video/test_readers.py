"""Which clips the readers give, and with what labels."""

import shutil
import tarfile

import numpy as np
import pytest
from PIL import Image

import rocal_py as rp
from rocal_py import fn, types
from tests.video.videos import frames_of, picture, reading, shown_numbers, write_video


@pytest.mark.parametrize(
    ("reader", "expected"),
    [
        ({"step": 15, "stride": 3}, [[0, 3, 6, 9], [15, 18, 21, 24], [30, 33, 36, 39]]),
        ({"sequence_length": 19, "step": 0}, [[*range(19)], [*range(19, 38)]]),
        ({"clips": "even", "stride": 3}, [[15, 18, 21, 24]]),
        ({"clips": "even", "num_clips": 3}, [[0, 1, 2, 3], [18, 19, 20, 21], [36, 37, 38, 39]]),
        ({"clips": "spread"}, [[5, 15, 25, 35]]),
        ({"clips": "spread", "num_clips": 2}, [[2, 12, 22, 32], [7, 17, 27, 37]]),
        ({"frame_rate": 4, "step": 12}, [[0, 2, 5, 7], [30, 32, 35, 37]]),
        ({"frame_rate": 20, "step": 100}, [[0, 0, 1, 1]]),
        ({"clips": "even", "stride": 15}, [[0, 15, 30, 39]]),
        ({"clips": "random", "stride": 15, "short_videos": "loop"}, [[0, 15, 30, 5]]),
        ({"clips": "spread", "sequence_length": 80}, [np.arange(40).repeat(2).tolist()]),
    ],
    ids=str,
)
def test_the_frames_of_each_placement(reader, expected, video):
    assert frames_of(reading(video, **reader)) == expected


def test_random_clips_reach_every_place_and_change_with_the_epoch(video):
    pipe = reading(video, settings={"batch_size": 60}, clips="random", num_clips=60, stride=12)
    first = frames_of(pipe)
    assert {clip[0] for clip in first} == {0, 1, 2, 3}
    assert frames_of(pipe) != first
    spread = np.array(frames_of(reading(video, clips="random_spread", num_clips=20, sequence_length=20)))
    assert (spread // 2 == np.arange(20)).all()
    assert 0.3 < (spread % 2).mean() < 0.7


def test_short_videos(videos, caplog):
    assert len(reading(videos, sequence_length=50).source) == 1 + 6
    assert "4 of 6 videos" in caplog.text
    assert len(reading(videos, sequence_length=50, clips="random", short_videos="skip").source) == 2
    with pytest.raises(rp.SourceError, match=r"6 of 6 videos.*`short_videos: repeat`"):
        reading(videos, sequence_length=60).build()
    with pytest.raises(rp.DecodeError, match=r"0\.mp4: it has 30 frames, and a clip spans 31"):
        reading(videos, sequence_length=31, clips="even", short_videos="raise").sample(0)


def test_labels_of_folders(video, videos, tmp_path):
    batch = next(
        reading(videos, lambda x: (x, x.labels, x.fields.video_ids), clips="even", num_clips=2).batches()
    )
    assert (batch[1].tolist(), batch[2].tolist()) == ([0] * 4, [0, 0, 1, 1])
    assert [clip.shape for clip in batch[0]] == [(4, 56, 48, 3)] * 2 + [(4, 48, 64, 3)] * 2
    assert reading(video.parent, clips="even").source.labels.tolist() == [-1]
    for name in "1", "10", "2":
        (tmp_path / name).mkdir()
        shutil.copy(video, tmp_path / name / "a.MP4")
    assert reading(tmp_path, clips="even").source.labels.tolist() == [1, 10, 2]


def write_frames(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(picture(0)).save(root / name)


def frame_folders(root, **reader):
    with rp.Pipeline(1) as pipe:
        pipe.set_outputs(fn.readers.sequence_reader(str(root), 1, step=1, **reader))
    return pipe.source


@pytest.mark.parametrize(
    ("training", "held_out", "label"),
    [("a b c", "b", 1), ("2 10 other", "2", 1), ("0 2 5", "2", 2), ("01 02 03", "02", 2)],
)
def test_a_held_out_split_has_the_labels_of_training(training, held_out, label, video, tmp_path):
    for folder in *(f"train/{name}" for name in training.split()), f"val/{held_out}":
        write_frames(tmp_path / folder, "video/1.png")
        shutil.copy(video, tmp_path / folder)
    for read in frame_folders, lambda root: reading(root, clips="even").source:
        train, val = read(tmp_path / "train"), read(tmp_path / "val")
        assert (val.labels.tolist(), val.classes[label], val.classes) == ([label], held_out, train.classes)


@pytest.mark.parametrize(
    ("stray", "message"), [("a/cover.png", "a have no class"), ("a/v/flow_x_1.png", "have one number")]
)
def test_other_images_among_frames_are_an_error_until_filtered(stray, message, tmp_path):
    write_frames(tmp_path, "a/v/img_1.png", "b/v/img_1.png", stray)
    with pytest.raises(rp.SourceError, match=f"{message}.*`file_filters`"):
        frame_folders(tmp_path)
    assert frame_folders(tmp_path, file_filters="img_*").labels.tolist() == [0, 1]


def test_a_video_that_has_become_shorter_is_an_error(tmp_path):
    pipe = reading(write_video(tmp_path / "a.mp4"), step=10)
    assert len(frames_of(pipe)) == 4
    write_video(tmp_path / "a.mp4", 15)
    with pytest.raises(rp.DecodeError, match=r"a\.mp4: it has changed"):
        frames_of(pipe)


@pytest.mark.parametrize("more", [{}, {"stratify_by": "labels"}])
def test_a_split_keeps_the_clips_of_a_video_together(more, videos):
    train, val = (
        {
            path
            for batch in reading(videos, step=9, split=side, val_fraction=0.5, **more).batches()
            for path in batch.info.paths
        }
        for side in ("train", "val")
    )
    assert train
    assert val
    assert len(train) + len(val) == len(train | val) == 6


@pytest.mark.parametrize(
    "text",
    [
        "one video.mp4 3 0.45 1.2\none video.mp4 5 3.2\n",
        "\ufeffMy clips\r\n\r\nPath,Label,Start,End\r\n"
        "one video.mp4,3,0.45,1.2\r\n,,,\r\none video.mp4,5,3.2,\r\n",
        '# a comment\n"one video.mp4";3;0,45;1,2\n"one video.mp4";5;3,2;0',
        "one video.mp4\t3\t0.45\t1.2\t\n  one video.mp4 , 5 , 3.2 , 99\n",
    ],
)
def test_a_list_with_ranges_as_people_save_it(text, video, tmp_path):
    shutil.copy(video, tmp_path)
    (tmp_path / "list.txt").write_bytes(text.encode())
    for pipe in (
        reading(tmp_path / "list.txt", step=3),
        reading(video.parent, file_list=tmp_path / "list.txt", step=3),
    ):
        assert [clip[0] for clip in frames_of(pipe)] == [5, 8, 32, 35]
        assert pipe.source.labels.tolist() == [3, 3, 5, 5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("one video.mp4 cat", "line 1: expected"),
        ("one video.mp4 1 2 3 4", "line 1: expected"),
        ("other.xyz 1\none video.mp4 1", "line 1: expected"),
        ("other.xyz\none video.mp4", "line 1: expected"),
        ("run/other 1\none video.mp4 1", "line 1: expected"),
        ("one video.mp4 1\nnonsense", "line 2: expected"),
        ("one video.mp4 1\none video.mp4", "line 2: give every line a label"),
        ("one video.mp4 1 3 2", "line 1: the range from 3 to 2 is empty"),
        ("one video.mp4 1 -3", "line 1: a start or an end"),
        ("one video.mp4 1 8 9", "no frame from 8 to 9"),
        ("path,start,end,label\none video.mp4,1,2,3", "as `manifest`"),
        ("path,frames,label\none video.mp4,40,1", "as `manifest`"),
        ("end,start,label,path\n3,2,1,one video.mp4", "as `manifest`"),
        ("one video.mp4;1;1,200", "as 1200 or as 1.200"),
        ("absent.mp4 1", "do not exist"),
        ("\n", "lists no videos"),
    ],
)
def test_a_bad_list(text, message, video, tmp_path):
    (tmp_path / "list.txt").write_text(text)
    with pytest.raises(rp.RocalError, match=message):
        reading(video.parent, file_list=tmp_path / "list.txt").build()


def test_a_manifest_with_ranges_splits_and_captions(video, tmp_path):
    rows = [
        "split,from,to,video,label,text",
        "train,2,7,{0},run,first",
        "val,0,9,{0},run,",
        "train,30,,{0},jump,last",
    ]
    (tmp_path / "a.csv").write_text("\n".join(rows).format(video.name))
    reader = {"manifest": tmp_path / "a.csv", "range_columns": ["from", "to"], "file_list_frame_num": True}
    calls = []

    def graph(clips):
        return (
            clips,
            clips.labels,
            fn.field(clips, "text", map=lambda text: calls.append(text) or text, stack=False),
        )

    pipe = reading(video.parent, graph, step=4, subset="train", **reader)
    assert [clip[0] for clip in frames_of(pipe)] == [2, 30, 34]
    assert calls == ["first", "last", "last"]
    assert [pipe.classes[label] for label in next(pipe.batches())[1]] == ["run", "jump", "jump"]


def test_webdataset(videos, tmp_path):
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        for path in sorted(videos.glob("*/*")):
            (tmp_path / "label").write_text(path.stem)
            tar.add(path, path.name)
            tar.add(tmp_path / "label", f"{path.stem}.cls")
    pipe = reading("", shards=tmp_path / "a.tar", clips="random")
    assert frames_of(pipe) == frames_of(reading(videos, clips="random"))
    assert pipe.source.labels.tolist() == [0, 2, 4, 1, 3, 5]


def test_folders_of_frames_in_natural_order(tmp_path):
    for folder, suffix in ("run/a", "png"), ("jump/b", "jpg"):
        (tmp_path / folder).mkdir(parents=True)
        for number in range(12):
            Image.fromarray(picture(number)).save(tmp_path / folder / f"frame{number}.{suffix}")

    def pipeline(length):
        with rp.Pipeline(4, seed=0) as pipe:
            pipe.set_outputs(fn.readers.sequence_reader(str(tmp_path), length, stride=2, step=5))
        return pipe

    pipe = pipeline(4)
    assert frames_of(pipe) == [[0, 2, 4, 6], [5, 7, 9, 11]] * 2
    assert (pipe.classes, pipe.source.labels.tolist()) == (("jump", "run"), [0, 0, 1, 1])
    assert np.array_equal(pipe.sample(3)[0], [picture(number) for number in (5, 7, 9, 11)])
    with pytest.raises(rp.DecodeError, match="jump/b: it has 12 frames"):
        pipeline(7).build()
    Image.fromarray(picture(9, 32, 32)).save(tmp_path / "run/a/frame9.png")
    with pytest.raises(rp.DecodeError, match=r"frame9\.png is 32 × 32"):
        pipeline(4).sample(3)


def test_a_program_of_rocals(tmp_path):
    write_video(tmp_path / "3" / "a.mp4", 13)
    pipe = rp.Pipeline(batch_size=2, num_threads=1, device_id=0, seed=2, rocal_cpu=True)
    with pipe:
        with pytest.warns(UserWarning, match="decoder_mode"):
            clips, _ = fn.readers.video_resize(
                3, 32, 48, False, str(tmp_path), types.RGB, 2, decoder_mode=types.SOFTWARE_DECODE
            )
        pipe.set_outputs(
            fn.crop_mirror_normalize(
                clips, output_layout=types.NFHWC, output_dtype=types.FLOAT, mean=[0, 0, 0], std=[1, 1, 1]
            )
        )
    pipe.build()
    assert (pipe._batch_size, len(pipe._multiplier), pipe.get_remaining_images()) == (2, 3, 3)
    frames, seen = np.empty((6, 48, 32, 3), np.float32), []
    while not pipe.is_empty():
        assert pipe.rocal_run() == 0
        (tensor,) = pipe.get_output_tensors()
        assert (tensor.layout(), tensor.dimensions()[1:], pipe.get_image_labels()[0]) == (
            "NFHWC",
            [3, 48, 32, 3],
            3,
        )
        tensor.copy_data(frames)
        seen += shown_numbers(frames).tolist()
    assert seen == [0, 3, 6, 3, 6, 9, 6, 9, 12, 6, 9, 12]


def test_image_types(video):
    rgb, bgr, grey = (reading(video, image_type=kind).sample(0)[0] for kind in ("rgb", "bgr", "gray"))
    assert np.array_equal(bgr, rgb[..., ::-1])
    assert np.abs(grey[:, 0] - rgb @ [0.299, 0.587, 0.114]).max() <= 0.51
