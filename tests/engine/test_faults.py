"""Bad files and bad storage."""

import errno
import itertools
import threading
import time

import numpy as np
import pytest
from PIL import Image

import rocal_py as rp
from rocal_py.engine.executors import threads as executor
from rocal_py.sources import storage
from tests.helpers import fingerprints, ids, our_threads, read_through, train, write_photos

BAD = {2: b"", 9: b"<html>Not found</html>", 15: None}


@pytest.fixture
def damaged(tmp_path):
    for sample, path in enumerate(sorted(write_photos(tmp_path).glob("*/*"))):
        if sample in BAD:
            path.write_bytes(path.read_bytes()[:-9] if BAD[sample] is None else BAD[sample])
    return tmp_path


def rows(pipe):
    return [
        [(int(sample), image.tobytes()) for sample, image in zip(batch.info.ids, batch.images, strict=True)]
        for batch in pipe.batches()
    ]


def test_by_default_a_bad_file_raises_with_its_path(damaged):
    with pytest.raises(rp.DecodeError, match=r"class\d/0(02|09|15).jpg"):
        list(train(damaged).loader())
    assert not our_threads()


def test_skip_shortens_the_batch_and_moves_no_other_sample(damaged, photos, caplog):
    pipe = train(damaged, on_error="skip", batch_size=7)
    clean = rows(train(photos, batch_size=7))
    assert rows(pipe) == [[row for row in batch if row[0] not in BAD] for batch in clean]
    assert all(np.array_equal(batch.labels, batch.info.ids // 7) for batch in pipe.batches())
    assert (pipe.stats()["skipped"], len(pipe.stats()["bad_files"])) == (6, 3)
    assert caplog.text.count("passing over") == 3


def test_an_emptied_batch_takes_one_replacement(damaged):
    seen = ids(train(damaged, on_error="skip", batch_size=1).batches())
    assert len(seen) == 21
    assert set(seen) == set(range(21)) - BAD.keys()


def test_replace_is_seeded_and_keeps_labels_aligned(damaged):
    pipe = train(damaged, on_error="replace", num_threads=1)
    assert fingerprints(pipe.batches()) == fingerprints(
        train(damaged, on_error="replace", num_threads=3).batches()
    )
    assert pipe.stats()["replaced"] == 3
    batches = list(pipe.batches())
    assert len(ids(batches)) == 21
    assert all(np.array_equal(batch.labels, batch.info.ids // 7) for batch in batches)
    with pytest.raises(rp.GraphError, match="needs a shuffled reader"):
        rp.load("imagenet_val", data=damaged, on_error="replace")


@pytest.mark.parametrize(
    ("count", "message"), [(40, "past `max_error_rate`"), (5, "all of this rank's files")]
)
def test_a_lost_mount_cannot_pass_for_an_epoch(tmp_path, count, message):
    pipe = train(write_photos(tmp_path, count), on_error="skip")
    for path in tmp_path.glob("*/*"):
        path.unlink()
    with pytest.raises(rp.SourceError, match=message) as caught:
        list(pipe.batches())
    assert len(pipe.stats()["bad_files"]) >= min(count, 11)
    assert isinstance(caught.value.__cause__, rp.SourceError)


def failing(pipe, monkeypatch, fails):
    read, calls = storage._read_local, itertools.count()

    def flaky(*arguments):
        if fails(next(calls)):
            raise OSError(errno.EIO, "Input/output error")
        return read(*arguments)

    monkeypatch.setattr(storage, "RETRY_PAUSES", (0, 0))
    monkeypatch.setattr(storage, "_read_local", flaky)
    read_through(pipe, pipe.source.read)
    return pipe


def test_a_failing_read_is_retried_and_is_no_bad_image(photos, monkeypatch):
    settings = {"on_error": "skip", "cache": "none", "num_threads": 1}
    flaky = failing(train(photos, **settings), monkeypatch, lambda call: call in (0, 5, 6))
    assert fingerprints(flaky.batches()) == fingerprints(train(photos).batches())
    down = failing(train(photos, **settings), monkeypatch, lambda call: True)
    with pytest.raises(rp.SourceError, match="cannot read"):
        list(down.batches())
    assert not down.stats()["bad_files"]


def test_slow_reads_run_ahead_together_and_a_stall_names_its_file(photos, monkeypatch, caplog):
    pipe, threads = train(photos, cache="none", num_threads=1), set()
    read = pipe.source.read

    def slow(sample):
        threads.add(threading.get_ident())
        time.sleep(0.5 if sample == 4 else 0.03)
        return read(sample)

    monkeypatch.setattr(executor, "STALL_SECONDS", 0.1)
    read_through(pipe, slow)
    assert fingerprints(pipe.batches()) == fingerprints(train(photos).batches())
    assert len(threads) > 3
    assert "class0/004.jpg" in caplog.text


def test_a_picture_too_thin_to_resize_is_a_bad_file(tmp_path):
    Image.new("RGB", (5000, 1)).save(write_photos(tmp_path, 3) / "class1/spacer.png")
    with pytest.raises(rp.DecodeError, match=r"spacer\.png: .*resize#0: .*the limit"):
        list(rp.load("imagenet_val", data=tmp_path).batches())
    assert ids(rp.load("imagenet_val", data=tmp_path, on_error="skip").batches()) == [0, 1, 3]


def test_a_huge_file_that_is_no_image_is_not_read(tmp_path):
    with (write_photos(tmp_path, 3) / "class0/video.jpg").open("wb") as file:
        file.truncate(2**40)  # sparse, and too large for any memory
    pipe = train(tmp_path, on_error="skip", max_error_rate=1)
    assert len(next(pipe.batches()).images) == 3
    with pytest.raises(rp.RocalError, match=r"video\.jpg: the file starts with"):
        next(train(tmp_path).batches())
