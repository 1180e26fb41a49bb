"""Ops on clips, and the engine around them."""

import gc
import shutil
import sys

import numpy as np
import pytest
import torch
from PIL import Image

import rocal_py as rp
from rocal_py import cli, fn
from rocal_py.fetch.caches.budget import bytes_held
from tests.helpers import fingerprints
from tests.ops.harness import pipeline
from tests.ops.test_cases import CASES, call
from tests.video.videos import reading, shown_numbers, write_video

RANDOM = {"clips": "random", "stride": 2, "random_shuffle": True}


def training(clips, layout="ncfhw"):
    crops = fn.random_resized_crop(clips, size=24)
    return fn.crop_mirror_normalize(crops, mirror=None, stats="imagenet", output_layout=layout), clips.labels


@pytest.fixture(scope="module")
def still(tmp_path_factory):
    """A video of one frame. Its clips repeat that."""
    return write_video(tmp_path_factory.mktemp("still") / "a.mp4", 1)


def test_every_op_does_to_each_frame_what_it_does_to_an_image(video):
    reader = {"step": 12, "sequence_length": 2, "stride": 7}
    plain = next(reading(video, **reader).batches())[0]
    for case in (case for case in CASES if case.formats[0] == (3, "uint8")):

        def graph(images, case=case):
            return fn.copy(call(case, images), output_layout="nhwc")

        clips = next(reading(video, graph, **reader).batches())[0]
        for frame in range(2):
            images = next(pipeline(plain[:, frame], graph).batches())[0]
            assert all(
                np.array_equal(clip[frame], image) for clip, image in zip(clips, images, strict=True)
            ), str(case)


@pytest.mark.parametrize(
    "change",
    [
        lambda x, per: fn.random_resized_crop(x, size=16, per=per),
        lambda x, per: fn.flip(x, horizontal=1, p=0.5, per=per),
        lambda x, per: fn.flip(x, horizontal=rp.random.coin_flip(), per=per),
        lambda x, per: fn.brightness(x, brightness={"uniform": [0.5, 1.5], "per": per}),
        lambda x, per: fn.one_of(x, [fn.invert, fn.nop], per=per),
    ],
)
def test_frames_share_a_draw_unless_it_is_per_frame(change, still, tmp_path):
    for per in "sample", "frame":
        pipe = reading(
            still, lambda x, per=per: change(x, per), clips="even", num_clips=2, sequence_length=12
        )
        clips = next(pipe.batches())[0]
        assert [bool((clip == clip[0]).all()) for clip in clips] == [per == "sample"] * 2
        pipe.to_yaml(tmp_path / f"{per}.yaml")
        assert np.array_equal(next(rp.load(tmp_path / f"{per}.yaml").batches())[0], clips)


def test_frames_of_one_clip_cannot_differ_in_size(still):
    pipe = reading(
        still, lambda x: fn.resize(x, resize_shorter={"uniform": [8, 40]}, per="frame"), clips="even"
    )
    with pytest.raises(rp.GraphError, match="one size for a clip"):
        pipe.sample(0)


@pytest.mark.parametrize("channels_last", [False, True])
@pytest.mark.parametrize(
    "graph", [lambda x, layout: fn.copy(x, output_layout=layout), lambda *given: training(*given)[0]]
)
def test_layouts(graph, channels_last, videos):
    def clips(layout):
        pipe = reading(videos, lambda x: graph(x, layout), {"channels_last": channels_last}, **RANDOM)
        return next(iter(pipe.loader()))[0]

    plain = clips("nfhwc")
    for layout, axes in ("nfchw", (0, 3, 1, 2)), ("nchw", (0, 3, 1, 2)), ("ncfhw", (3, 0, 1, 2)):
        for ours, expected in zip(clips(layout), plain, strict=True):
            assert torch.equal(ours, expected.permute(axes))
            assert ours.is_contiguous() != channels_last


def test_an_image_has_no_layout_of_clips():
    with pytest.raises(rp.GraphError, match="layout of clips"):
        pipeline(np.zeros((1, 4, 4, 3), np.uint8), lambda image: fn.copy(image, output_layout="nfchw"))


def test_rearranging_to_any_length(videos):
    def graph(clips):
        longer = fn.sequence_rearrange(clips, new_order=[3, 2, 1, 0, 0, 3])
        return longer, clips, fn.sequence_rearrange(longer, new_order=[5]), clips.timestamps, clips.labels

    batch = next(reading(videos, graph, clips="even", stride=3).batches())
    for longer, clip, single, numbers in zip(*batch[:3], batch.info.frame_numbers, strict=True):
        assert np.array_equal(longer, clip[[3, 2, 1, 0, 0, 3]])
        assert np.array_equal(single, clip[3:])
        assert shown_numbers(longer).tolist() == numbers.tolist()
    assert batch[3][0] == pytest.approx([1.0, 1.3, 1.6, 1.9])
    with pytest.raises(rp.GraphError, match="no frame 4"):
        reading(videos, lambda clips: fn.sequence_rearrange(clips, new_order=[4])).build()


def test_mixup_mixes_like_frames_of_two_clips(videos):
    def graph(clips):
        small = fn.resize(clips, size=(16, 16))
        return (mixed := fn.mixup(small, alpha=20)), small, mixed.labels

    mixed, plain, labels = next(reading(videos, graph, {"batch_size": 6}, clips="random").batches())
    share = labels[0, 0]
    assert 0.2 < share < 0.8
    assert np.abs(mixed - (share * plain + (1 - share) * np.roll(plain, 3, axis=0))).max() <= 0.51


def test_threads_processes_and_caches_change_no_byte(videos, tmp_path):
    def run(graph=training, **settings):
        pipe = reading(videos, graph, settings, **RANDOM)
        return fingerprints(pipe.loader(), epochs=10), pipe.stats()["cache"]

    expected, _ = run(cache="none")
    gc.collect()  # in memory, all pipelines of the process share the budget
    for settings in (
        {"cache_size": bytes_held() + 100_000},
        {"cache_size": 100_000, "cache_dir": tmp_path / "b"},
    ):
        found, cache = run(**settings)
        assert found == expected
        assert 0 < cache["bytes"] <= 100_000
        assert 12 < cache["misses"] < 60
    for settings, misses in [
        ({"cache": "index", "num_threads": 3, "executor": "threads"}, 60),
        ({}, 12),
        ({"cache_dir": tmp_path}, 12),
        ({"executor": "processes", "num_threads": 2}, 12),
    ]:
        found, cache = run(**settings)
        assert found == expected
        assert (cache["misses"], cache["hits"]) == (misses, 60 - misses)


@pytest.mark.parametrize(
    "graph",
    [
        lambda x: fn.python_function(fn.random_resized_crop(x, size=8), function=np.flipud),
        lambda x: fn.crop(x, crop=8, crop_pos_x={"uniform": [0, 1], "per": "batch"}),
    ],
)
def test_whole_frames_are_cached_where_windows_cannot_be_foreseen(graph, videos):
    cached, plain = (reading(videos, graph, {"cache": cache}, **RANDOM) for cache in ("auto", "none"))
    assert fingerprints(cached.loader(), epochs=3) == fingerprints(plain.loader(), epochs=3)
    assert cached.stats()["cache"]["hits"] == 12


def test_the_cache_follows_a_changed_parameter_a_changed_file_and_its_own_damage(videos, tmp_path):
    data = shutil.copytree(videos, tmp_path / "data")
    place = rp.create_float_parameter(0.0)
    cached, plain = (
        reading(data, lambda x: fn.crop(x, crop=16, crop_pos_x=place), settings, clips="even")
        for settings in ({"cache_dir": tmp_path / "cache"}, {"cache": "none"})
    )

    def damage():
        for file in (tmp_path / "cache").glob("*/*/*"):
            file.write_bytes(file.read_bytes()[:-9] + bytes(9))

    changes = [
        list,
        list,
        lambda: place.update(1.0),
        lambda: shutil.copy(data / "b/5.mp4", data / "a/0.mp4"),
        damage,
    ]
    for change, misses in zip(changes, [6, 6, 12, 13, 19], strict=True):
        change()
        assert fingerprints(cached.loader()) == fingerprints(plain.loader())
        assert cached.stats()["cache"]["misses"] == misses


def test_ranks_and_resuming(videos):
    def clips(pipe):
        return {
            int(id): clip.tobytes()
            for batch in pipe.batches()
            for id, clip in zip(batch.info.ids, batch[0], strict=True)
        }

    def new(**settings):
        return reading(videos, training, {"batch_size": 1, **settings}, **RANDOM)

    whole = clips(new())
    assert clips(new(rank=0, world_size=2)) | clips(new(rank=1, world_size=2)) == whole
    first, second = new().loader(), new().loader()
    batches = iter(first)
    next(batches), next(batches)
    second.load_state_dict(first.state_dict())
    assert fingerprints(second) == fingerprints(batches)


@pytest.mark.parametrize("clips", ["all", "random"])
def test_on_error_passes_over_a_bad_video(clips, videos, tmp_path):
    data = shutil.copytree(videos, tmp_path / "data")
    (data / "a/2.mp4").write_text("broken")
    pipe = reading(data, training, {"on_error": "skip"}, clips=clips, step=100)
    assert [id for batch in pipe.batches() for id in batch.info.ids] == [0, 2, 3, 4, 5]


def test_batches_of_like_shapes(videos):
    pipe = reading(videos, clips="random", aspect_ratio_grouping=True, random_shuffle=True)
    assert all(len({clip.shape for clip in batch[0]}) == 1 for batch in pipe.batches())


def test_the_recipes_and_their_previews(tmp_path):
    for recipe in "kinetics_train", "kinetics_val":
        pipe = rp.load(recipe, data=rp.sample_videos(), batch_size=2, size=32, frames=6, seed=0)
        assert next(iter(pipe.loader())).videos.shape == (2, 3, 6, 32, 32)
    assert "data:image/webp" in pipe.show(nodes=True)._repr_html_()
    for suffix, frames in {"gif": 6, "png": 6, "jpg": 1}.items():
        pipe.show(2).save(tmp_path / f"a.{suffix}")
        assert getattr(Image.open(tmp_path / f"a.{suffix}"), "n_frames", 1) == frames


def test_check_and_export(videos, tmp_path, monkeypatch, capsys):
    def rocal(*arguments):
        monkeypatch.setattr(sys, "argv", ["rocal-py", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            cli.main()
        return stop.value.code, "".join(capsys.readouterr())

    data = shutil.copytree(videos, tmp_path / "data")
    export = "export", "kinetics_train", tmp_path / "out", "--set", f"data={data}", "--set", "size=8"
    assert "format npy" in rocal(*export)[1]
    assert rocal(*export, "--format", "npy")[0] == 0
    assert [np.load(file).shape for file in (tmp_path / "out").rglob("*.npy")] == [(3, 16, 8, 8)] * 6
    (data / "a/2.mp4").write_bytes(b"")
    status, text = rocal("check", data)
    assert status == 1
    assert all(part in text for part in ("5  h264 yuv420p", "55 frames at 15 a second", "the file is empty"))
