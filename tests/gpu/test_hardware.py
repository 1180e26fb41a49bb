"""What only a real GPU can show, and every shipped recipe at full size."""

import pytest
import torch

import rocal_py as rp
from rocal_py.engine.batch import on_host
from rocal_py.errors import GraphError
from rocal_py.samples.layouts import sample_pairs, sample_shards, sample_voc
from tests.gpu.comparing import assert_alike, assert_all_on_gpu, grey_level, needs_gpu
from tests.helpers import AUDIO_RECIPES, ROOT, fingerprint
from tests.ops.harness import pictures

pytestmark = needs_gpu

RECIPES = sorted({path.stem for path in (ROOT / "pipelines").glob("*.yaml")} - AUDIO_RECIPES)


def load(recipe, shared_data, **settings):
    if recipe.startswith("coco"):
        data = {"data": rp.sample_data(), "annotations": rp.sample_annotations()}
    elif recipe.startswith("voc"):
        data = {"data": sample_voc()}
    elif recipe == "super_resolution":
        data = dict(zip(("data", "targets"), sample_pairs(), strict=True))
    elif recipe.startswith("kinetics"):
        data = {"data": rp.sample_videos()}
    elif recipe == "clip":
        data = {"data": sample_shards()}
    elif recipe.startswith("cifar"):
        data = {"images": pictures(32, 32, count=200), "labels": range(200)}
    else:
        data = {"data": shared_data / "photos"}
    return rp.load(recipe, **data, **{"batch_size": 16, "seed": 3, "cache": "index", **settings})


def some_batches(pipe, count=3):
    return [batch for _, batch in zip(range(count), pipe.batches(), strict=False)]


@pytest.mark.parametrize("recipe", RECIPES)
def test_recipes_match_the_cpu_and_repeat_to_the_byte(recipe, shared_data):
    pipe = load(recipe, shared_data, device="cuda")
    batches = some_batches(pipe)
    for ours, theirs in zip(batches, some_batches(load(recipe, shared_data)), strict=True):
        assert ours.info.ids.tolist() == theirs.info.ids.tolist()
        # An op such as solarize makes much of one level.
        assert_alike(ours, theirs, grey_level(pipe), share=1e-4)
    assert_all_on_gpu(pipe)
    again = load(recipe, shared_data, device="cuda", num_threads=1, cache="none", gpu_cache_size="4MB")
    assert [*map(fingerprint, some_batches(again))] == [*map(fingerprint, batches)]


def test_caches_change_no_byte(shared_data):
    def epochs(**settings):
        pipe = load("imagenet_train", shared_data, device="cuda", **settings)
        return [fingerprint(batch) for _ in range(3) for batch in pipe.batches()], pipe.stats()["gpu"]

    (plain, _), (partly, part), (wholly, whole) = (epochs(gpu_cache_size=size) for size in (0, "9MB", "99MB"))
    assert plain == partly == wholly
    assert 0 < part["resident_hits"] < whole["resident_hits"]
    assert part["resident_bytes"] <= 9e6


@pytest.mark.parametrize("own_stream", [False, True])
def test_no_batch_is_spoiled_while_the_callers_stream_is_stalled(shared_data, own_stream):
    """The loop drops each batch long before its stream reads it."""
    expected = [fingerprint(batch) for batch in load("heavy", shared_data, device="cuda").batches()]
    with torch.cuda.stream(torch.cuda.Stream() if own_stream else None):
        torch.cuda._sleep(10**9)
        copies = [
            [images.clone(), labels.clone()]
            for images, labels in load("heavy", shared_data, device="cuda").loader()
        ]
        assert [fingerprint(on_host(copy)) for copy in copies] == expected


def test_the_caller_waits_for_a_stalled_loader(shared_data):
    expected = [fingerprint(batch) for batch in load("heavy", shared_data, device="cuda", seed=4).batches()]
    pipe, copies = load("heavy", shared_data, device="cuda", seed=4), []
    for images, labels in pipe.loader():
        copies.append([images.clone(), labels.clone()])
        with pipe.session.maker.backend.fallback.stream.working():
            torch.cuda._sleep(3 * 10**7)
    assert [fingerprint(on_host(copy)) for copy in copies] == expected


def test_a_caller_may_change_streams_between_joined_batches_of_a_stalled_loader(shared_data):
    expected = [fingerprint(batch) for batch in load("deit", shared_data, device="cuda").batches()]
    pipe, copies = load("deit", shared_data, device="cuda"), []
    batches, streams = iter(pipe.loader()), [torch.cuda.Stream(), torch.cuda.Stream()]
    for number in range(len(expected)):
        with pipe.session.maker.backend.fallback.stream.working():
            torch.cuda._sleep(10**7)
        with torch.cuda.stream(streams[number // 2 % 2]):
            copies.append([tensor.clone() for tensor in next(batches)])
    torch.cuda.synchronize()
    assert [fingerprint(on_host(copy)) for copy in copies] == expected


def test_mistakes(shared_data):
    with pytest.raises(GraphError, match="the last GPU that torch finds"):
        load("imagenet_val", shared_data, device="cuda:99")
    batches = load("imagenet_val", shared_data, device="cuda").dataset()
    with pytest.raises(GraphError, match=r"use pipe\.loader"):
        next(iter(torch.utils.data.DataLoader(batches, batch_size=None, num_workers=1)))
