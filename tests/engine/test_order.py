import collections
import pickle

import numpy as np
import pytest

import rocal_py as rp
from rocal_py import fn
from tests.helpers import ids, write_photos
from tests.ops.harness import pipeline


def blanks(count=21, labels=None, batch_size=4, seed=0, policy=None, **reader):
    images = np.zeros((count, 1, 1, 1), np.uint8)
    settings = {"batch_size": batch_size, "seed": seed, "last_batch_policy": policy}
    return pipeline(images, lambda _: fn.value(value={"uniform": [0, 1]}), labels, reader, **settings)


@pytest.fixture
def ranks(monkeypatch):
    def each(world, make):
        monkeypatch.setenv("WORLD_SIZE", str(world))
        for rank in range(world):
            monkeypatch.setenv("RANK", str(rank))
            pipe = make(rank)
            length, batches = len(pipe), list(pipe.batches())
            assert length == len(batches)
            yield batches

    return lambda world, make: list(each(world, make))


def real(batches):
    return [sample for batch in batches for sample in batch.info.ids[~batch.info.padded].tolist()]


def test_the_shuffle_is_global_and_differs_by_seed_and_epoch():
    pipes = [blanks(20_000, batch_size=256, seed=seed, random_shuffle=True) for seed in (1, 2)]
    orders = [ids(pipe.batches()) for pipe in pipes for _ in range(2)]
    assert all(sorted(order) == list(range(20_000)) for order in orders)
    assert len({tuple(order) for order in orders}) == 4
    assert len({sample // 1000 for sample in orders[0][:256]}) == 20


@pytest.mark.parametrize(("policy", "sizes"), [(None, [8, 8, 5]), ("drop", [8, 8]), ("fill", [8, 8, 8])])
def test_last_batch_policies(policy, sizes):
    pipe = blanks(batch_size=8, policy=policy, random_shuffle=True)
    batches = list(pipe.batches())
    assert [len(batch[0]) for batch in batches] == sizes
    assert len(pipe) == len(sizes)
    assert len(set(real(batches))) == len(real(batches)) == min(sum(sizes), 21)


@pytest.mark.parametrize(("count", "world"), [(21, 2), (21, 8), (2, 3)])
def test_shuffled_shards_are_equal_and_cover_all_once_whatever_the_seeds(ranks, count, world):
    shards = ranks(world, lambda rank: blanks(count, seed=rank, random_shuffle=True))
    assert len({tuple(len(batch[0]) for batch in shard) for shard in shards}) == 1
    assert sorted(sample for shard in shards for sample in real(shard)) == list(range(count))


@pytest.mark.parametrize(("count", "world"), [(21, 4), (2, 3)])
def test_unshuffled_shards_are_never_padded(ranks, count, world):
    shards = ranks(world, lambda _: blanks(count, shard=True))
    assert [sample for shard in shards for sample in ids(shard)] == list(range(count))


def test_an_unshuffled_reader_must_say_whether_it_shards(ranks):
    with pytest.raises(rp.GraphError, match="`shard: true`"):
        ranks(2, lambda _: blanks())
    assert [len(ids(shard)) for shard in ranks(2, lambda _: blanks(shard=False))] == [21, 21]


def test_rocals_shards_stick_or_rotate():
    for stick, second in ((True, range(7, 14)), (False, range(14, 21))):
        pipe = blanks(shard_id=1, num_shards=3, stick_to_shard=stick, random_shuffle=True)
        assert [sorted(ids(pipe.batches())) for _ in range(2)] == [list(range(7, 14)), list(second)]


def test_repeats_keep_the_length_and_spread_over_ranks_with_draws_of_their_own(ranks):
    shards = ranks(3, lambda _: blanks(30, random_shuffle=True, repeats=3))
    assert ids(shards[0]) == ids(shards[1]) == ids(shards[2])
    assert len(set(ids(shards[0]))) == 10
    assert len({value for shard in shards for batch in shard for value in batch[0].tolist()}) == 30


def test_weights_and_balance():
    labels = np.arange(4000) < 400
    balanced = ids(blanks(4000, labels.astype(int), 500, random_shuffle=True, weights="balanced").batches())
    assert labels[balanced].mean() == pytest.approx(0.5, abs=0.03)
    counts = collections.Counter(ids(blanks(3, random_shuffle=True, weights=[0, 1, 0]).batches()))
    assert counts == {1: 3}


def test_indices():
    assert ids(blanks(indices=[5, 3, 5]).batches()) == [5, 3, 5]
    with pytest.raises(rp.GraphError, match="from 0 to 20"):
        blanks(indices=[21])


def test_a_split_follows_the_relative_path_alone(tmp_path):
    def names(folder, split):
        with rp.Pipeline() as pipe:
            pipe.set_outputs(fn.readers.file(folder, split=split, val_fraction=0.3)[1])
        return {path.rpartition("/")[2] for batch in pipe.batches() for path in batch.info.paths}

    small, large = write_photos(tmp_path / "a", 20, classes=1), write_photos(tmp_path / "b", 40, classes=1)
    assert len(names(large, "train") ^ names(large, "val")) == 40
    assert 5 < len(names(large, "val")) < 20
    assert names(small, "val") == {name for name in names(large, "val") if name < "020"}


def test_a_copy_sent_to_another_rank_reads_that_ranks_shard(ranks):
    sent, _ = ranks(2, lambda _: blanks(random_shuffle=True))
    pipe = blanks(random_shuffle=True)
    assert len(pipe) == 3  # it has seen itself as rank 1
    assert real(ranks(2, lambda _: pickle.loads(pickle.dumps(pipe)))[0]) == real(sent)


def test_a_fraction_with_no_split_is_refused():
    with pytest.raises(rp.GraphError, match="holds nothing out"):
        blanks(val_fraction=0.2).build()


def test_weighted_shards_of_one_seed_get_samples_of_their_own():
    reader = {"random_shuffle": True, "weights": [*range(21)], "num_shards": 3}
    batches = [batch for shard in range(3) for batch in blanks(shard_id=shard, **reader).batches()]
    assert len({float(drawn) for batch in batches for drawn in batch[0]}) == 21


def test_dropping_keeps_unshuffled_ranks_in_step(ranks):
    assert [*map(len, ranks(4, lambda _: blanks(batch_size=3, policy="drop", shard=True)))] == [1] * 4
