"""Local files and records are read in bulk, and checked as when they are read one by one."""

import fsspec
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import rocal_py as rp
from rocal_py import fn
from rocal_py.errors import SourceError
from rocal_py.fetch.file_reader import FileReader
from rocal_py.ops.readers import records as readers
from rocal_py.sources import storage
from rocal_py.sources.local_files import LocalFiles
from tests.codecs.pictures import by_pillow, jpeg, picture, saved
from tests.helpers import built, write_files
from tests.sources import writers
from tests.sources.test_records import FORMATS, SAMPLES, written

PHOTOS = [jpeg(picture(24, 16, seed)) for seed in range(4)]
MASKS = np.random.default_rng(0).integers(0, 9, (4, 16, 24), np.uint8)
IDS = np.arange(4)


def test_a_file_that_cannot_be_read_is_empty(tmp_path):
    write_files(tmp_path, {"small": b"abc", "large": b"x" * 10**6})
    names = "small", "missing", "large", "", "small\0other", "small"
    files = LocalFiles.at([f"{tmp_path}/{name}" for name in names])
    assert files.read(np.arange(6)) == [b"abc", b"", b"x" * 10**6, b"", b"", b"abc"]


@pytest.mark.parametrize("start", [0, 2, 9])
def test_reading_from_a_start_to_the_end(tmp_path, start):
    for path in str(tmp_path / "file"), f"memory://{tmp_path.name}/file":
        with fsspec.open(path, "wb") as file:
            file.write(b"abcde")
        assert storage.read_file(path, start) == b"abcde"[start:]


@pytest.mark.parametrize("name", FORMATS)
def test_records_of_every_format_are_read_in_bulk(tmp_path, monkeypatch, name):
    source = written(tmp_path, name)[1]()
    ids = np.arange(len(SAMPLES))[::-1]
    expected = [*map(source.read, ids)]
    monkeypatch.delattr(storage, "_read_local")
    files = FileReader(source).read(ids)
    assert [*map(files.content, range(len(ids)))] == expected


@pytest.fixture
def shard(tmp_path):
    members = {}
    for number, photo in enumerate(PHOTOS):
        members |= {f"{number}.jpg": photo, f"{number}.txt": f"caption {number}".encode()}
    writers.write_members(tmp_path / "a.tar", members.items())
    return tmp_path / "a.tar"


def test_captions_are_read_in_bulk(shard, monkeypatch):
    source = readers.webdataset(path=shard)
    monkeypatch.delattr(storage, "_read_local")
    assert source.values("txt", np.array([3, 0, 3])) == ["caption 3", "caption 0", "caption 3"]


@pytest.mark.parametrize("change", ["altered", "cut", "removed"])
@pytest.mark.parametrize("part", [PHOTOS[2][-50:], b"caption 2"], ids=["image", "caption"])
def test_a_shard_that_changes_is_caught(shard, part, change):
    source = readers.webdataset(path=shard)
    source.values("txt", IDS)
    before, _, after = shard.read_bytes().partition(part)
    shard.write_bytes(before + part[::-1] + after if change == "altered" else before)
    if change == "removed":
        shard.unlink()
    message = "record 0.*cannot read" if change == "removed" else "record 2.*has changed since it was indexed"
    with pytest.raises(SourceError, match=message):
        source.values("txt", IDS) if part.startswith(b"caption") else FileReader(source).read(IDS)


def scenes(folder, reader):
    items = [{"image": f"{folder}/images/{n}.jpg", "mask": folder / f"masks/{n}.png"} for n in IDS]

    def graph():
        if reader == "paired":
            images = fn.decoders.image(fn.readers.paired(folder / "images", mask_root=folder / "masks")[0])
        else:
            images, _ = fn.readers.dataset(items, fields={"image": "image", "mask": "mask"}, thread_safe=True)
        return images, images.mask

    write_files(folder, {f"images/{n}.jpg": PHOTOS[n] for n in IDS})
    write_files(folder, {f"masks/{n}.png": saved(Image.fromarray(MASKS[n]), "PNG") for n in IDS})
    return built(graph, batch_size=4, cache="none")


@pytest.mark.parametrize("reader", ["paired", "dataset"])
def test_masks_of_other_kinds_beside_plain_ones(tmp_path, reader):
    pipe = scenes(tmp_path, reader)
    Image.fromarray(deep := MASKS[2].astype(np.uint16) * 5000).save(tmp_path / "masks/2.png")
    images, masks = next(pipe.batches())
    assert_array_equal(images, [*map(by_pillow, PHOTOS)])
    assert_array_equal(masks, [*MASKS[:2], deep, MASKS[3]])


@pytest.mark.parametrize("reader", ["paired", "dataset"])
@pytest.mark.parametrize("name", ["images/2.jpg", "masks/2.png"])
def test_a_file_that_has_gone_is_named(tmp_path, reader, name):
    pipe = scenes(tmp_path, reader)
    (tmp_path / name).unlink()
    with pytest.raises(SourceError, match=f"cannot read .*{name}"):
        next(pipe.batches())


def test_a_data_set_may_write_each_item_to_one_scratch_file(tmp_path):
    class Rendered:
        def __len__(self):
            return 8

        def __getitem__(self, number):
            Image.new("RGB", (4, 4), (number,) * 3).save(tmp_path / "scratch.png")
            return tmp_path / "scratch.png"

    with rp.Pipeline(batch_size=8, num_threads=1) as pipe:
        pipe.set_outputs(fn.readers.dataset(Rendered(), size=(4, 4))[0])
    (images,) = next(pipe.batches())
    assert images[:, 0, 0, 0].tolist() == [*range(8)]
