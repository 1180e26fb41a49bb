"""Clips are decoded on the CPU, and their ops run on the GPU."""

import pytest

from rocal_py import fn
from tests.gpu.comparing import assert_alike, assert_all_on_gpu, grey_level
from tests.video.videos import reading, write_video


@pytest.mark.parametrize("executor", ["threads", "processes"])
def test_clips_match_the_cpus(executor, tmp_path):
    write_video(tmp_path / "a" / "a.mp4", 9, (32, 24))
    write_video(tmp_path / "a" / "b.mp4", 9, (32, 16), turn={"degrees": 90})

    def graph(clips):
        crops = fn.random_resized_crop(clips, size=8)
        return (
            fn.crop_mirror_normalize(crops, mirror=None, stats="imagenet", output_layout="ncfhw"),
            fn.sequence_rearrange(clips, new_order=[1]),
            clips.frame_numbers,
        )

    on_gpu = {"device": "cuda", "executor": executor}
    gpu, cpu = (
        reading(tmp_path, graph, settings, clips="random", sequence_length=2) for settings in (on_gpu, {})
    )
    for _ in range(2):
        (ours,), (theirs,) = gpu.batches(), cpu.batches()
        assert_alike(ours, theirs, grey_level(cpu))
    assert_all_on_gpu(gpu)
    assert gpu.stats()["cache"]["hits"] == 2
