"""P×K batches, aspect-ratio groups, size buckets and held draws, on one rank and on several."""

import io
import json
from collections import Counter

import numpy as np
import pytest
from accelerate import skip_first_batches
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from torchvision.transforms.v2 import functional as tv

import rocal_py as rp
from rocal_py import fn
from rocal_py.engine.sampler import Sampler
from rocal_py.errors import GraphError
from rocal_py.ops.sampling import Sampling, nearest_buckets
from rocal_py.sources import storage
from rocal_py.sources.arrays import ArraySource
from rocal_py.sources.files import FileSource
from rocal_py.sources.image_sizes import image_sizes
from rocal_py.types import LastBatchPolicy
from tests.helpers import built, fingerprints, ids
from tests.ops.harness import pictures

BUCKETS = [[32, 32], [24, 40], [40, 24]]


def rank_batches(labels, sampling, size, world, epoch=0, sizes=None, policy=None):
    """Each rank's (samples, padded) for every batch. The ranks have seeds of their own."""
    source = ArraySource(np.zeros((len(labels), 1, 1, 1), np.uint8), labels)
    ranks = []
    for rank in range(world):
        sampler = Sampler(source, sampling, size, policy, (rank, world), lambda ids: sizes[ids])
        order = sampler.epoch(epoch, seed=rank)
        assert order.batch_count() == sampler.batch_count(epoch) == sampler.steps
        assert len(order.ids) == sampler.sample_count(epoch)
        ranks.append([*map(order.batch, range(order.batch_count()))])
    assert len({*map(len, ranks)}) == 1
    batches = [batch for rank in ranks for batch in rank]
    draws = [pair for samples, _ in batches for pair in zip(samples.ids, samples.occurrences, strict=True)]
    assert len({*draws}) == len(draws)
    return batches


@given(
    st.lists(st.integers(0, 2), min_size=1, max_size=70),
    st.integers(1, 6),
    st.integers(1, 5),
    st.sampled_from(LastBatchPolicy),
    st.booleans(),
)
def test_buckets_are_pure_and_lose_nothing_on_any_ranks(kinds, size, world, policy, shuffled):
    sizes = np.array(BUCKETS)[kinds] * 3
    sampling = Sampling(shuffled, shard=True, buckets=tuple(map(tuple, BUCKETS)))
    batches = rank_batches(kinds, sampling, size, world, sizes=sizes, policy=policy)
    for samples, _ in batches:
        assert (sizes[samples.ids] == np.multiply(samples.bucket, 3)).all()
        assert len(samples) == size or (policy is LastBatchPolicy.PARTIAL and 0 < len(samples) < size)
    real = [sample for samples, padded in batches for sample in samples.ids[~padded]]
    assert len({*real}) == len(real)
    if policy is LastBatchPolicy.DROP:
        assert len(batches) == sum(count // size for count in Counter(kinds).values()) // world * world
    else:
        assert len(real) == len(kinds)
    if policy is LastBatchPolicy.PARTIAL and len(kinds) >= len(batches):
        assert not any(padded.any() for _, padded in batches)


def test_groups_follow_weights():
    labels = np.arange(2000) >= 1800
    sizes = np.where((np.arange(2000) % 3 == 0)[:, None], (1, 2), (2, 1))
    sampling = Sampling(True, weights="balanced", aspect_ratio_grouping=True)
    batches = rank_batches(labels.astype(int), sampling, 16, 3, sizes=sizes)
    assert all(len(np.unique(sizes[samples.ids], axis=0)) == 1 for samples, _ in batches)
    assert abs(np.concatenate([labels[samples.ids] for samples, _ in batches]).mean() - 0.5) < 0.04


@given(
    st.lists(st.integers(1, 9), min_size=3, max_size=9),
    st.integers(1, 3),
    st.integers(1, 5),
    st.integers(1, 3),
)
def test_class_batches(counts, classes, each, world):
    labels = np.repeat(np.arange(len(counts)) * 2, counts)
    sampling = Sampling(True, classes_per_batch=classes, samples_per_class=each)
    batches = rank_batches(labels, sampling, classes * each, world)
    for samples, _ in batches:
        assert [*Counter(labels[samples.ids]).values()] == [each] * classes
        assert len({*samples.ids}) == sum(min(counts[label // 2], each) for label in {*labels[samples.ids]})
    times = np.bincount(np.concatenate([samples.ids for samples, _ in batches]), minlength=len(labels))
    assert all(np.ptp(times[labels == label]) <= 1 for label in {*labels})
    assert np.ptp(np.bincount(labels // 2, times)) <= each


def test_class_batches_in_a_file(photos, tmp_path):
    (tmp_path / "pk.yaml").write_text(
        f"version: 2\nnodes:\n  - {{op: readers.file, file_root: '{photos}', random_shuffle: true, "
        "samples_per_class: 3}\n  - {op: decoders.image}\n  - {op: resize, size: 8, name: x}\n"
        "outputs: [x, labels]"
    )
    loader = rp.load(tmp_path / "pk.yaml", batch_size=6, seed=0).loader()
    first, second = list(loader), list(loader)
    assert all(sorted(Counter(labels.tolist()).values()) == [3, 3] for _, labels in first)
    assert ids(first) != ids(second)
    for size, message in (7, "must be the batch size"), (12, "needs 4 classes, but the samples have 3"):
        with pytest.raises(GraphError, match=message):
            rp.load(tmp_path / "pk.yaml", batch_size=size)


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    """Wide, tall and square files of three formats, in every EXIF orientation."""
    root = tmp_path_factory.mktemp("shapes")
    for number in range(24):
        height, width = [(60, 100), (100, 55), (66, 64), (50, 90), (48, 90)][number % 5]
        exif = Image.Exif()
        exif[0x0112] = number % 8 + 1
        image = Image.fromarray(pictures(height, width, count=1, seed=number)[0])
        image.save(root / f"{number:02}.{('jpg', 'png', 'webp')[number % 3]}", exif=exif, lossless=True)
    return root


def upright(path):
    return ImageOps.exif_transpose(Image.open(path)).convert("RGB")


def bucketed(root, decoder=None, **settings):
    def graph():
        files, _ = fn.readers.file(root, random_shuffle=True, buckets=BUCKETS)
        return fn.resize_to_bucket(fn.decoders.image(files, **decoder or {}))

    return built(graph, **{"batch_size": 4, **settings})


def test_images_are_fitted_to_the_nearest_bucket_as_torchvision_would(shapes):
    pipe = bucketed(shapes)
    batches = list(pipe.batches())
    assert sorted(ids(batches)) == [*range(24)]
    assert [batch.info.ids.tolist() for batch in batches] == [*bucketed(shapes).loader().batch_sampler]
    for batch in batches:
        for sample, path, pixels in zip(batch.info.ids, batch.info.paths, batch.images, strict=True):
            image = upright(path)
            size = min(BUCKETS, key=lambda to: abs(np.log(to[0] / to[1] * image.width / image.height)))
            scale = max(size[0] / image.height, size[1] / image.width)
            covering = tv.resize(image, [int(side * scale + 1e-9) for side in image.size[::-1]])
            assert np.abs(np.asarray(tv.center_crop(covering, size), int) - pixels).max() <= 1
            assert np.array_equal(pipe.sample(sample).images, pixels)
            assert np.array_equal(pipe.apply(path), pixels)
    stored = bucketed(shapes, {"apply_orientation": False})
    for batch in stored.batches():
        assert len({np.sign(round(np.log(np.divide(*Image.open(p).size)), 1)) for p in batch.info.paths}) == 1
    assert pipe.show(3)
    assert pipe.show(2, sample=1)
    assert len(pipe.peek(9).images) == 9


def test_buckets_resume_from_another_ranks_state_on_any_executor(shapes, tmp_path, caplog):
    first = bucketed(shapes, rank=0, world_size=2).loader()
    list(first)
    next(batches := iter(first))
    whole = fingerprints(bucketed(shapes, rank=1, world_size=2).loader(), epochs=2)
    bucketed(shapes).to_yaml(tmp_path / "buckets.yaml")
    resumed = rp.load(tmp_path / "buckets.yaml", rank=1, world_size=2, executor="processes").loader()
    resumed.load_state_dict(json.loads(json.dumps(first.state_dict())))
    assert fingerprints(resumed) == whole[len(first) + 1 :]
    assert len(list(batches)) == len(first) - 1
    assert not caplog.text.count("resuming")
    assert (
        fingerprints(skip_first_batches(bucketed(shapes).loader(), 3))
        == fingerprints(bucketed(shapes).loader())[3:]
    )


def test_sizes_come_from_headers_alone(tmp_path, monkeypatch):
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (500, 700, 3), np.uint8))
    exif = Image.Exif()
    exif[0x0112] = 6
    noise.save(tmp_path / "a.jpg", quality=95, progressive=True, exif=exif, icc_profile=bytes(9000))
    noise.save(tmp_path / "b.png")
    noise.resize((7, 5)).save(file := io.BytesIO(), "png", exif=exif)
    data = file.getvalue()
    start, pixels = data.index(b"eXIf") - 4, data.index(b"IDAT") - 4
    (tmp_path / "c.png").write_bytes(data[:start] + data[pixels:-12] + data[start:pixels] + data[-12:])
    (tmp_path / "d.jpg").write_bytes(b"\xff\xd8 no image")
    source, read = FileSource(tmp_path), Counter()

    class Counting(io.FileIO):
        def readinto(self, buffer):
            read[self.name[-5:]] += (count := super().readinto(buffer))
            return count

    monkeypatch.setattr(storage.io, "FileIO", Counting)
    monkeypatch.setattr(
        source, "read", lambda sample, whole=source.read: whole(sample) if sample > 1 else None
    )
    assert image_sizes(source, np.arange(4)).tolist() == [[700, 500], [500, 700], [7, 5], [1, 1]]
    assert 0 < read["a.jpg"] <= 2**14
    assert 0 < read["b.png"] < 2**17


def test_stated_sizes_spare_the_headers(monkeypatch):
    monkeypatch.setattr("rocal_py.sources.image_sizes._header", None)

    def graph():
        files, *_ = fn.readers.coco(rp.sample_annotations(), rp.sample_data(), aspect_ratio_grouping=True)
        return fn.decoders.image(files)

    kinds = [{image.shape[1] >= image.shape[0] for image in images} for (images,) in built(graph).batches()]
    assert all(len(kind) == 1 for kind in kinds)


def test_items_of_a_data_set_are_grouped():
    items = [np.zeros((4, 2 + 4 * (number % 3), 3), np.uint8) for number in range(12)]
    pipe = built(
        lambda: fn.readers.dataset(items, aspect_ratio_grouping=True, aspect_ratio_bounds=[2, 1])[0],
        batch_size=3,
    )
    assert [len({image.shape for image in images}) for (images,) in pipe.batches()] == [1] * 6


def test_buckets_of_one_ratio_are_chosen_by_size():
    sides = np.array([10, 64, 100, 128, 999])
    assert nearest_buckets(sides, sides, ((128, 128), (32, 64), (64, 64))).tolist() == [2, 2, 2, 0, 0]


def test_a_held_size_is_equal_on_ranks_with_their_own_seeds():
    size = {"values": [*range(4, 40)], "per": "batch", "hold": 4}

    def pipe(rank):
        images = np.zeros((21, 8, 8, 3), np.uint8)
        return built(
            lambda: fn.resize(fn.readers.array(images=images, random_shuffle=True)[0], size=size),
            batch_size=2,
            seed=rank,
            rank=rank,
            world_size=2,
        )

    first, second = ([x.shape[1] for _ in range(4) for (x,) in one.batches()] for one in map(pipe, (0, 1)))
    assert first == second == np.repeat(first[::4], 4).tolist()  # an epoch has 6 steps
    assert len({*first}) > 3
    assert "per: batch, hold: 4" in pipe(0).to_yaml()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"samples_per_class": 4}, "needs `random_shuffle"),
        ({"samples_per_class": 4, "random_shuffle": True, "weights": "balanced"}, "cannot go with `weights`"),
        ({"buckets": BUCKETS, "aspect_ratio_grouping": True}, "leave out"),
        ({"aspect_ratio_bounds": [2]}, "needs `aspect_ratio_grouping"),
        ({"buckets": [32, 64]}, "must be a list"),
    ],
)
def test_bad_arguments(photos, arguments, message):
    with pytest.raises(GraphError, match=message):
        built(lambda: fn.readers.file(photos, **arguments)[1])


def test_bad_buckets_and_holds(photos):
    with pytest.raises(GraphError, match="give the reader `buckets`"):
        built(lambda: fn.resize_to_bucket(fn.decoders.image(fn.readers.file(photos)[0])))
    for written in {"hold": 3}, {"per": "batch", "hold": 0}, {"per": "batch", "hold": 1.5}:
        with pytest.raises(ValueError, match="'hold'"):
            rp.Parameter({"uniform": [1, 2], **written})
