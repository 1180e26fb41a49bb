"""A batch is a function of its spec alone, and the iterator works with any executor."""

import pickle

import numpy as np
import pytest

from rocal_py.engine.executors.base import Executor, PendingBatch, Window
from rocal_py.engine.iterator import EpochIterator
from rocal_py.errors import GraphError
from tests.helpers import fingerprint, fingerprints, train, write_photos


class Remote(Executor):
    """Makes each batch with a copy of the pipeline. Only pickles pass between the two."""

    def __init__(self, pipe):
        super().__init__()
        self.maker = pickle.loads(pickle.dumps(pipe)).session.maker

    def window(self):
        return Window(3)

    def submit(self, specs):
        copies = pickle.loads(pickle.dumps(specs))
        return [
            Made(spec, pickle.dumps(self.maker.make_batch(copy)))
            for spec, copy in zip(specs, copies, strict=True)
        ]

    def close(self, timeout):
        pass


class Made(PendingBatch):
    def __init__(self, spec, pickled):
        self.spec, self.pickled = spec, pickled

    def wait(self):
        pass

    def result(self):
        return pickle.loads(self.pickled)

    def cancel(self):
        pass


def remotely(pipe):
    session, executor = pipe.session, Remote(pipe)
    parts = session.graph, session.source, session.sampler.epoch, session.settings, session.stats
    return EpochIterator(*parts, lambda: executor, session.epochs.begin(session.seed))


def test_another_executor_gives_the_same_batches_and_follows_updates(photos):
    def epoch(pipe, batches):
        for number, batch in enumerate(batches):
            yield fingerprint(batch), batch.info.paths, batch.info.step
            if number == 1:
                pipe.parameters["mirror"].update(1)

    first, second = train(photos), train(photos)
    expected = [*epoch(first, first.batches())]
    assert [*epoch(second, remotely(second))] == expected
    assert [one[0] for one in expected] != fingerprints(train(photos).batches())


@pytest.mark.parametrize("on_error", ["skip", "replace"])
def test_bad_files_come_back_with_the_batch(tmp_path, on_error):
    bad = sorted(write_photos(tmp_path).glob("*/*"))[3]
    bad.write_text("no image")
    first, second = train(tmp_path, on_error=on_error), train(tmp_path, on_error=on_error)
    assert fingerprints(remotely(second)) == fingerprints(first.batches())
    for name in ("bad_files", "skipped", "replaced"):
        assert second.stats()[name] == first.stats()[name]
    assert [*second.stats()["bad_files"]] == [str(bad)]


def test_a_batchs_info_makes_it_again(photos):
    pipe = train(photos)
    batches = [*pipe.batches()]
    pipe.parameters["mirror"].update(0)
    for batch in reversed(batches):
        (spec,) = pickle.loads(pickle.dumps(batch)).info.specs
        assert fingerprint(pipe.session.make_batch(spec)) == fingerprint(batch)


def test_info_travels_without_its_pipeline(photos):
    info = next(train(photos).batches()).info
    pickled = pickle.dumps(info)
    assert len(pickled) < 3000
    assert np.array_equal(pickle.loads(pickled).ids, info.ids)
    with pytest.raises(GraphError, match="another process"):
        _ = pickle.loads(pickled).draws
