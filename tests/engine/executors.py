"""Checks that hold for every executor. The tests of processes call them, and so does the one of Ray."""

import os
import time

import numpy as np
import pytest
from PIL import Image

import rocal_py as rp
from rocal_py import fn
from tests.helpers import built, fingerprint, fingerprints, train, write_photos


def described(batch):
    info = batch.info
    return (
        fingerprint(batch),
        info.ids.tolist(),
        info.padded.tolist(),
        info.step,
        info.side_outputs["labels"].tolist(),
    )


def check_batches_and_resuming(photos, **executor):
    """On 1 and 2 ranks, from the start and from every step."""
    for rank, world in ((0, 1), (1, 2)):
        options = {"rank": rank, "world_size": world, "batch_size": 3}
        reference, pipe = train(photos, executor="threads", **options), train(photos, **options, **executor)
        states, expected = [], []
        for _ in range(2):
            for batch in reference.batches():
                expected.append(described(batch))
                states.append(reference.session.state())
        assert [described(batch) for _ in range(2) for batch in pipe.batches()] == expected
        steps = len(reference)
        for done, state in enumerate(states[: steps - 1], 1):
            pipe.session.restore(state)
            assert [*map(described, pipe.batches())] == expected[done:steps]


def check_live_updates(photos, **executor):
    def run(**settings):
        gain = rp.create_float_uniform_rand(0.5, 1.0)

        def graph():
            image = fn.resize(fn.decoders.image(fn.readers.file(photos)[0]), size=(8, 8))
            return fn.normalize(fn.brightness(image, brightness=gain), stats="imagenet")

        seen = []
        for step, batch in enumerate(built(graph, batch_size=2, **settings).batches()):
            seen.append((fingerprint(batch), rp.get_float_value(gain)))
            if step % 3 == 1:
                rp.update_float_uniform_rand(0.1, 0.2 + step / 10, gain)
        return seen

    assert run(**executor) == run(executor="threads")


def check_bad_files(folder, **executor):
    write_photos(folder)
    (folder / "class0/002.jpg").write_bytes(b"<html>")
    cut = folder / "class1/009.jpg"
    cut.write_bytes(cut.read_bytes()[:-300])
    for policy in ("skip", "replace"):
        reference, pipe = (
            train(folder, on_error=policy, **one) for one in ({"executor": "threads"}, executor)
        )
        assert [*map(described, pipe.batches())] == [*map(described, reference.batches())]
        for name in ("bad_files", "skipped", "replaced"):
            assert pipe.stats()[name] == reference.stats()[name]

    def outcomes(pipe):
        batches = pipe.batches()
        for _ in range(len(pipe)):
            try:
                yield fingerprint(next(batches))
            except rp.DecodeError as error:
                yield str(error), error.sample

    expected = [*outcomes(train(folder, executor="threads"))]
    assert [*outcomes(train(folder, **executor))] == expected
    assert any(isinstance(outcome, tuple) for outcome in expected)


def check_recipes(pinned=None, **executor):
    """Recipes with mixing, views, boxes, masks, clips and audio. `pinned` stands in for `pin_memory`."""
    from rocal_py.samples.layouts import sample_voc

    coco = {"data": rp.sample_data(), "annotations": rp.sample_annotations(), "size": 48}
    for name, options in {
        "imagenet_val": {"data": rp.sample_data(), "channels_last": True, "output_dtype": "bfloat16"},
        "deit": {"data": rp.sample_data(), "size": 32},
        "dino": {"data": rp.sample_data(), "global_size": 32, "local_size": 16, "local_views": 2},
        "coco_yolo": coco,
        "voc_segmentation": {"data": sample_voc()},
        "kinetics_train": {"data": rp.sample_videos(), "size": 16, "frames": 3},
        "librispeech": {"data": rp.sample_sounds()},
    }.items():
        seen = []
        for settings in ({"executor": "threads"}, executor):
            batches = rp.load(name, seed=3, batch_size=5, **options, **settings).session.begin(pinned)
            seen.append(
                [
                    (fingerprint(batch), np.shape(batch[0][0]), batch[0][0].strides)
                    for batch, _ in zip(batches, range(3), strict=False)
                ]
            )
        assert seen[0] == seen[1], name


def check_images_of_any_size(photos, **executor):
    def graph():
        image = fn.decoders.image(fn.readers.file(photos)[0])
        return image, fn.normalize(fn.resize(image, resize_shorter=120), stats="imagenet")

    batches = [*built(graph, batch_size=4, **executor).batches()]
    assert [*map(fingerprint, batches)] == fingerprints(built(graph, batch_size=4).batches())
    first = batches[0][0][0]
    assert np.array_equal(first, Image.open(batches[0].info.paths[0]))
    first[:] = 0  # it belongs to the caller


def marking_pipeline(photos, **settings):
    """A slow pipeline whose second output is the id of the process that has made each sample."""

    def mark(pixels):
        time.sleep(0.02)
        return np.full((1, 1, 3), os.getpid(), np.float32)

    def graph():
        image = fn.resize(fn.decoders.image(fn.readers.file(photos)[0]), size=(8, 8))
        return image, fn.python_function(image, function=mark, size=1, dtype="float32")

    return built(graph, batch_size=1, **settings)


def check_survives(photos, kill, **executor):
    """`kill` takes the id of a worker's process, in mid-epoch, once all the workers are running."""
    pipe = marking_pipeline(photos, **executor)
    expected = [batch[0].tobytes() for batch in marking_pipeline(photos).batches()]
    batches = pipe.batches()
    pool = pipe.session.workers.pool
    while pool.ready < pool.count and not pool.failure:
        time.sleep(0.05)
    seen = []
    for step, (images, process) in enumerate(batches):
        seen.append(images.tobytes())
        if step == 3:
            kill(int(process.flat[0]))
    assert seen == expected
    assert [batch[0].tobytes() for batch in pipe.batches()] == expected


def check_a_crash_is_an_error(photos, **executor):
    def graph():
        image = fn.decoders.image(fn.readers.file(photos)[0])
        return fn.python_function(image, function=lambda pixels: os._exit(7))

    with pytest.raises(rp.WorkerError, match="workers in turn ended while making the batch of step 0"):
        next(built(graph, batch_size=21, **executor).batches())
