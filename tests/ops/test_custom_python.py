"""fn.python_function."""

import functools
import os
import random
import traceback

import albumentations
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps
from torchvision.transforms import v2

import rocal_py as rp
from rocal_py import fn
from rocal_py.parameters.foreign_rngs import generators_among, reachable
from tests.helpers import fingerprints
from tests.ops import annotated, user_ops
from tests.ops.harness import pictures, pipeline, run

IMAGES = pictures(20, 30)
COPIES = IMAGES[[0] * 16]
OWN = np.random.default_rng(0)
NOISE = albumentations.Compose([albumentations.GaussNoise(p=1)], seed=1)


def on(function, **arguments):
    return functools.partial(fn.python_function, function=function, **arguments)


def stamp(pixels, number):
    pixels[0, :8, 0] = np.frombuffer(np.float64(number).tobytes(), np.uint8)
    return pixels


class Stamper:
    def __call__(self, pixels):
        import random as imported

        return stamp(pixels, imported.random())


RANDOM = {
    "positional": lambda pixels, generator: stamp(pixels, generator.random()),
    "keyword": lambda pixels, scale=1, rng=None: stamp(pixels, scale * rng.random()),
    "numpy": lambda pixels: stamp(pixels, np.random.rand()),
    "random": lambda pixels: stamp(pixels, random.random()),
    "object": Stamper(),
    "own generator": functools.partial(lambda source, pixels: stamp(pixels, source.random()), OWN),
    "torch": lambda pixels: stamp(pixels, torch.rand(1, dtype=torch.float64).item()),
    "torchvision": v2.Compose([Image.fromarray, v2.ColorJitter(0.5, 0.5, 0.5, 0.3)]),
    "albumentations": NOISE,
    "wrapped albumentations": lambda pixels: NOISE(image=pixels)["image"],
}


def global_states():
    return (
        np.random.get_state()[1].tobytes(),
        random.getstate(),
        OWN.bit_generator.state,
        torch.get_rng_state().tolist(),
    )


@pytest.mark.parametrize("name", RANDOM)
def test_draws_never_repeat_and_are_the_same_for_any_thread_count(name):
    def samples(rank, **settings):
        reader = {"shard_id": rank, "num_shards": 2}
        pipe = pipeline(COPIES, on(RANDOM[name]), reader=reader, **settings)
        return [image.tobytes() for _ in range(2) for batch in pipe.batches() for image in batch[0]]

    before = global_states()
    first = samples(0, batch_size=8)
    assert len({*first, *samples(1)}) == 32
    assert samples(0, batch_size=2, num_threads=3) == first
    assert global_states() == before


def test_a_function_that_draws_from_its_rng_alone_touches_no_other():
    def find_generators(function):
        return generators_among(reachable(function))

    assert find_generators(RANDOM["positional"]) == find_generators(ImageOps.invert) == []
    assert find_generators(lambda pixels: torch.from_numpy(pixels).flip(0)) == []


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_forked_workers_give_the_same_batches():
    def graph(image):
        return fn.python_function(fn.dim(image), function=RANDOM["numpy"])

    assert user_ops.dim(2) == 1
    here, there = (pipeline(COPIES, graph, batch_size=4) for _ in range(2))
    expected = fingerprints(here.batches())
    workers = {"num_workers": 2, "multiprocessing_context": "fork", "timeout": 60}
    assert fingerprints(torch.utils.data.DataLoader(there.dataset(), batch_size=None, **workers)) == expected


def test_images_from_before_it_can_still_be_used(photos):
    def spoil(pixels):
        pixels[:] = 255 - pixels
        return pixels

    with rp.Pipeline(batch_size=21) as pipe:
        photo = fn.decoders.image(fn.readers.file(photos)[0])
        small = fn.random_resized_crop(photo, size=16)
        once = fn.python_function(small, function=spoil)
        pipe.set_outputs(once, fn.python_function(once, function=spoil), small, photo)
    once, twice, small, photo = next(pipe.batches())
    assert_array_equal(once, 255 - small)
    assert_array_equal(twice, small)
    assert_array_equal(photo[0], Image.open(photos / "class0" / "000.jpg"))


def test_p_spares_the_call():
    calls = []
    batch = next(pipeline(COPIES, on(lambda pixels: calls.append(1) or ~pixels, p=0.5, name="op")).batches())
    count, applied = len(calls), batch.info.draws["op.p"]
    assert 0 < count == applied.sum() < 16
    assert_array_equal(batch[0], np.where(applied[:, None, None, None], ~COPIES, COPIES))


def test_the_result_may_have_another_size_type_or_mode():
    halves = run(IMAGES, on(lambda pixels: pixels[::2, ::2], size=(10, 15)))
    assert_array_equal(halves, IMAGES[:, ::2, ::2])
    ragged = run(COPIES, on(lambda pixels, rng: pixels[: rng.integers(1, 20)], any_size=True))
    assert len({len(image) for image in ragged}) > 1
    assert all(np.array_equal(image, IMAGES[0, : len(image)]) for image in ragged)
    floats = on(lambda pixels: pixels / 255, dtype="float32", values="0-1")
    assert_array_equal(run(IMAGES, lambda x: fn.copy(floats(x), output_dtype="uint8")), IMAGES)
    centred = on(lambda pixels: pixels - 128.0, dtype="float32")
    assert_array_equal(run(IMAGES, lambda x: fn.resize(centred(x), size=(20, 30))), IMAGES - 128.0)
    grey = run(IMAGES, on(ImageOps.grayscale, pillow=True, channels=1))
    assert_array_equal(grey[0, ..., 0], Image.fromarray(IMAGES[0]).convert("L"))


def test_a_function_may_reuse_its_own_buffer():
    buffer = np.empty_like(IMAGES[0])
    assert_array_equal(run(IMAGES, on(lambda pixels: np.invert(pixels, out=buffer))), ~IMAGES)


@pytest.mark.parametrize(
    ("function", "arguments", "reason"),
    [
        (lambda pixels: pixels[1:], {}, "give `size` or `any_size`"),
        (lambda pixels: pixels * 0.5, {}, "give `dtype`"),
        (lambda pixels: pixels[..., 0], {}, "give `channels`"),
        (lambda pixels: None, {}, "must return an image"),
        (lambda pixels: pixels * 0.5, {"dtype": "float32", "values": "0-1"}, "outside 0–1"),
        (lambda pixels: next(iter(())), {}, "StopIteration"),
    ],
)
def test_an_unexpected_result_is_refused(function, arguments, reason):
    with pytest.raises(rp.OpError, match=reason):
        run(IMAGES, on(function, **arguments))


def test_an_error_comes_with_its_traceback_and_the_file(photos):
    def fragile(pixels):
        return pixels[1000]

    with rp.Pipeline(on_error="skip") as pipe:
        pipe.set_outputs(fn.python_function(fn.decoders.image(fn.readers.file(photos)[0]), function=fragile))
    with pytest.raises(rp.OpError, match=r"000\.jpg: IndexError") as caught:
        next(pipe.batches())
    assert "return pixels[1000]" in "".join(traceback.format_exception(caught.value))


def test_annotations_need_a_promise_that_nothing_moves(tmp_path):
    def around(middle):
        return lambda x: fn.flip(middle(fn.resize(x, size=(40, 50))), horizontal=1)

    scenes, wanted = annotated.write_scenes(tmp_path), "boxes mask transform"
    with pytest.raises(rp.GraphError, match="keeps_geometry"):
        annotated.pipeline(scenes, on(np.fliplr), wanted).build()
    kept = annotated.first(scenes, around(on(np.invert, keeps_geometry=True)), wanted)
    plain = annotated.first(scenes, around(fn.invert), wanted)
    for ours, theirs in zip(kept, plain, strict=True):
        assert_allclose(ours, theirs)
    with pytest.raises(rp.GraphError, match="no matrix"):
        run(IMAGES, lambda x: on(np.fliplr)(x).transform)


def test_a_bgr_image_stays_bgr_in_another_dtype():
    def normalised(output_type):
        with rp.Pipeline(batch_size=2) as pipe:
            image = fn.decoders.image(fn.readers.file(rp.sample_data())[0], output_type=output_type)
            widen = on(lambda pixels: pixels.astype(np.float32), dtype="float32", values="0-255")
            pipe.set_outputs(fn.normalize(widen(fn.center_crop(image, crop=8)), stats="imagenet"))
        return pipe.peek()[0]

    assert_array_equal(normalised("bgr")[0][::-1], normalised("rgb")[0])
