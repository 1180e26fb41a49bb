"""Tests `readers.dataset` and `external_source`, which read the user's own Python objects."""

import io
import pickle
import time
import weakref
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from torchvision.datasets import ImageFolder

import rocal_py as rp
from rocal_py import fn, types
from rocal_py.errors import DataError, GraphError, SourceError
from rocal_py.pipeline import Pipeline
from rocal_py.plugin.generic import ROCALClassificationIterator
from tests.helpers import fingerprints, write_photos
from tests.ops.harness import pictures

IMAGES = pictures(12, 17, count=10)


def build(read, graph=lambda image: image, batch_size=4, **settings):
    with Pipeline(batch_size, seed=0, **{"num_threads": 2, **settings}) as pipe:
        images, labels = read()
        pipe.set_outputs(graph(images), labels)
    return pipe.build()


def dataset_pipe(dataset, graph=lambda image: image, on_error="raise", **options):
    """Returns a built pipeline that reads this data set."""
    return build(lambda: fn.readers.dataset(dataset, **options), graph, on_error=on_error)


def epoch(pipe):
    """Returns the images and the labels of the pipeline's next epoch."""
    batches = list(pipe.batches())
    return [image for batch in batches for image in batch[0]], np.concatenate(
        [b[1] for b in batches]
    ).tolist()


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


@pytest.mark.parametrize(
    "form", [np.asarray, Image.fromarray, png, lambda pixels: torch.from_numpy(pixels).permute(2, 0, 1)]
)
def test_items_of_every_form(form):
    items = [form(pixels) for pixels in IMAGES]
    for dataset, labels in [
        (items, [-1] * 10),
        ([(item, torch.tensor(k)) for k, item in enumerate(items)], [*range(10)]),
        ([{"label": [k, 0.5], "image": item} for k, item in enumerate(items)], [[k, 0.5] for k in range(10)]),
    ]:
        images, found = epoch(dataset_pipe(dataset))
        assert np.array_equal(images, IMAGES)
        assert found == labels
    assert dataset_pipe(items, size=(12, 17)).peek(3)[0].shape == (3, 12, 17, 3)


def test_image_folder_and_paths_equal_the_file_reader(tmp_path):
    folder = ImageFolder(write_photos(tmp_path, 9))

    def decoded():
        files, labels = fn.readers.file(tmp_path, random_shuffle=True)
        return fn.decoders.image(files), labels

    def graph(image):
        return fn.random_resized_crop(image, size=16)

    expected = fingerprints(build(decoded, graph).loader(), 2)
    for dataset in folder, folder.samples:
        pipe = dataset_pipe(dataset, graph, random_shuffle=True)
        assert fingerprints(pickle.loads(pickle.dumps(pipe)).loader(), 2) == expected
    assert list(dataset_pipe(folder).classes) == folder.classes


def test_images_of_any_mode_or_orientation(shared_data):
    names = "jpeg_orientation_6.jpg", "png_palette8.png", "jpeg_cmyk.jpg", "png_grey8.png"
    paths = [shared_data / "formats" / name for name in names]
    images, _ = epoch(dataset_pipe([*paths, *map(Image.open, paths)]))
    for image, path in zip(images, paths * 2, strict=True):
        assert np.array_equal(image, ImageOps.exif_transpose(Image.open(path)).convert("RGB"))


class BufferReusingDataset(torch.utils.data.Dataset):
    """A data set that reuses one buffer for all items. Each label is the number of calls so far."""

    def __init__(self, count):
        self.count = count
        self.calls = 0
        self.buffer = np.zeros((2, 2, 1), np.uint8)

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        self.buffer[:] = label = self.calls = self.calls + 1
        time.sleep(0.001)
        return self.buffer, label


def test_each_item_is_fetched_once_and_alone():
    dataset_pipe(huge := BufferReusingDataset(10**6))
    assert huge.calls == 1
    images, labels = epoch(dataset_pipe(BufferReusingDataset(40)))
    assert sorted(labels) == [*range(2, 42)]
    assert [image.item(0) for image in images] == labels


def test_balanced_weights_get_the_labels():
    items = [(IMAGES[0], int(k == 0)) for k in range(200)]
    assert 70 < sum(epoch(dataset_pipe(items, random_shuffle=True, weights="balanced"))[1]) < 130


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        ((b"<html>", 0), "starts with"),
        ((png(IMAGES[0])[:200], 0), "truncated"),
        ((Path("absent.png"), 0), "absent.png"),
        ((None, 0), "NoneType, not a Pillow image"),
        ((png(IMAGES[0]), "cat"), "labels must be"),
        ((png(IMAGES[0]), 0, 0), "3 parts"),
        ({"img": png(IMAGES[0])}, "no 'image'"),
    ],
    ids=range(7),
)
@pytest.mark.parametrize("place", [0, 2])
def test_a_bad_item_is_named_and_can_be_skipped(bad, problem, place):
    items = [bad if k == place else (png(pixels), k) for k, pixels in enumerate(IMAGES)]
    with pytest.raises(DataError, match=f"item {place}: .*{problem}"):
        epoch(dataset_pipe(items))
    images, labels = epoch(dataset_pipe(items, on_error="skip"))
    assert labels == [k for k in range(10) if k != place]
    assert np.array_equal(images, IMAGES[labels])


def test_what_is_no_data_set_is_refused():
    with pytest.raises(SourceError, match="generator lacks"):
        dataset_pipe(pixels for pixels in IMAGES)
    with pytest.raises(SourceError, match="empty"):
        dataset_pipe([])


class Batches:
    """An external source as rocAL's programs write it: it never stops, sets `n` late, and reuses a buffer."""

    def __init__(self, mode, folder, size=4):
        self.mode = mode
        self.size = size
        self.buffer = np.zeros((size, 20, 20, 3), np.uint8)
        self.paths = [folder / f"{k}.png" for k in range(10)]
        for path, pixels in zip(self.paths, IMAGES, strict=True):
            path.write_bytes(png(pixels))

    def __iter__(self):
        self.next = 0
        self.n = 10
        return self

    def __next__(self):
        ids = (self.next + np.arange(self.size, dtype=np.int32)) % self.n
        self.next += self.size
        if self.mode == types.EXTSOURCE_FNAME:
            return [str(self.paths[k]) for k in ids], ids
        if self.mode == types.EXTSOURCE_RAW_COMPRESSED:
            files = [np.fromfile(self.paths[k], np.uint8) for k in ids]
            return files, ids, [len(file) for file in files]
        self.buffer[:, :12, :17] = IMAGES[ids]
        return list(self.buffer), ids, [12] * self.size, [17] * self.size, 20, 20


@pytest.mark.parametrize("size", [4, 3])
@pytest.mark.parametrize("mode", types.ExternalSourceMode)
def test_external_source_as_rocal_programs_use_it(tmp_path, mode, size):
    pipe = build(
        lambda: fn.external_source(source=Batches(mode, tmp_path, size), mode=mode), prefetch_queue_depth=4
    )
    iterator = ROCALClassificationIterator(pipe)
    for _ in range(2):
        images, labels = zip(*iterator, strict=True)
        assert np.array_equal(np.concatenate([outputs[0] for outputs in images]), IMAGES)
        assert np.concatenate(labels).tolist() == [*range(10)]
        iterator.reset()


class Counting:
    """An external source that never rewinds, so that a sample which is lost or read twice shows."""

    def __init__(self, n, bad=()):
        self.n = n
        self.bad = bad
        self.numbers = iter(range(10**6))

    def __iter__(self):
        return self

    def __next__(self):
        number = next(self.numbers)
        return [None if number in self.bad else np.full((2, 2, 1), number % 100, np.uint8)], [number]


def external_pipe(source, graph=lambda image: image, **settings):
    """Returns a built pipeline that reads an external source of pixels."""
    return build(lambda: fn.external_source(source, "raw_uncompressed"), graph, **settings)


def test_peeks_updates_and_bad_items_lose_nothing_of_an_external_source():
    shift = rp.create_float_parameter(0)
    pipe = external_pipe(
        Counting(20, [6]), lambda x: fn.brightness(x, brightness_shift=shift), on_error="skip"
    )
    assert pipe.peek(2)[1].tolist() == next(iter(pipe.loader()))[1].tolist()[:2] == [0, 1]
    seen = []
    for step, (images, labels) in enumerate(pipe.batches()):
        assert [image.item(0) for image in images] == (labels + step).tolist()
        rp.update_float_parameter(step + 1, shift)
        seen += labels.tolist()
    assert seen == [k for k in range(20) if k != 6]
    assert epoch(pipe)[1] == [*range(20, 40)]
    with pytest.raises(SourceError, match="cannot go back"):
        pipe.sample(0, epoch=1)


@pytest.mark.parametrize("resumed_at", [0, 90])
def test_an_external_source_holds_only_what_is_in_flight(resumed_at):
    made, held = [], []

    class PillowImages:
        n = 400

        def __iter__(self):
            while True:
                made.append(weakref.ref(image := Image.new("RGB", (2, 2))))
                held.append(sum(image() is not None for image in made))
                yield [image], [len(made) - 1]

    pipe = build(lambda: fn.external_source(PillowImages()), prefetch_queue_depth=2)
    loader = pipe.loader()
    loader.load_state_dict(loader.state_dict() | {"batch": resumed_at})
    assert epoch(pipe)[1] == [*range(4 * resumed_at, 400)]
    assert max(held) < 40


def test_external_sources_that_cannot_work_say_why():
    class Short(list):
        n = 8

    with pytest.raises(SourceError, match="attribute `n`"):
        external_pipe([([IMAGES[0]], [0])])
    with pytest.raises(SourceError, match="ended after 1 of"):
        epoch(external_pipe(Short([([IMAGES[0]], [0])])))
    with pytest.raises(SourceError, match="not as many labels"):
        external_pipe(Short([([IMAGES[0]], [0, 1])]))
    with pytest.raises(GraphError, match="shuffle and shard by itself"):
        build(lambda: fn.external_source(Counting(8), random_shuffle=True))
