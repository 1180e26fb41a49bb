"""`pipe.loader(sampler=…)` beside torch's own DataLoader."""

import itertools
import json
import pickle
import shutil

import lightning
import numpy as np
import pytest
import torch
from lightning.fabric.utilities.distributed import DistributedSamplerWrapper
from lightning.pytorch.utilities.data import _update_dataloader
from torch.utils import data
from torchdata.stateful_dataloader.sampler import StatefulDistributedSampler

import rocal_py as rp
from rocal_py import fn
from rocal_py.errors import GraphError, StateError
from tests.helpers import built, fingerprint, fingerprints, ids, python, read_through, train

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
ALL = range(21)


def seeded():
    return torch.Generator().manual_seed(3)


class Unsized:
    def __iter__(self):
        return iter([5, 3, 3, 20, 0])


class Endless:
    def __iter__(self):
        return (index * index % 21 for index in itertools.count())


class Stateful:
    """It keeps its place, and its epochs advance by themselves."""

    def __init__(self):
        self.place = self.passes = 0

    def __iter__(self):
        order = np.random.default_rng(self.passes).permutation(21)
        while self.place < 21:
            self.place += 1
            yield order[self.place - 1]
        self.place, self.passes = 0, self.passes + 1

    def state_dict(self):
        return dict(vars(self))

    def load_state_dict(self, state):
        vars(self).update(state)


class Unrepeatable:
    calls = itertools.count()

    def __iter__(self):
        return iter(np.random.default_rng(next(self.calls)).permutation(21))


SAMPLERS = {
    "random": lambda: {"sampler": data.RandomSampler(ALL, generator=seeded())},
    "weighted": lambda: {"sampler": data.WeightedRandomSampler(range(1, 22), 30, generator=seeded())},
    "subset": lambda: {"sampler": data.SubsetRandomSampler(range(5, 18), seeded())},
    "distributed": lambda: {"sampler": data.DistributedSampler(ALL, 2, 1)},
    "torchdata": lambda: {"sampler": StatefulDistributedSampler(ALL, 2, 1)},
    "list": lambda: {"sampler": [4, 4, 0, 7, 9, 9, 1, 2, 3, 20]},
    "stateful": lambda: {"sampler": Stateful()},
    "uneven": lambda: {"batch_sampler": [[1], [2, 3, 4, 5, 6, 7, 8], torch.tensor([0, 1]), np.arange(3)]},
    "batches": lambda: {"batch_sampler": data.BatchSampler(data.DistributedSampler(ALL, 2, 0), 3, True)},
}


def run(loader, epochs, describe=lambda batch: (fingerprint(batch), batch.info.step)):
    seen = []
    for epoch in epochs:
        if hasattr(loader.sampler, "set_epoch"):
            loader.sampler.set_epoch(epoch)
        seen += map(describe, loader)
    return seen


@pytest.mark.parametrize("name", SAMPLERS)
def test_batches_are_those_of_torch(photos, name):
    given = SAMPLERS[name]()
    loader = train(photos, rank=1, world_size=3).loader(**given)
    theirs = data.DataLoader(ALL, **SAMPLERS[name](), **({"batch_size": 4} if "sampler" in given else {}))
    expected = []
    for epoch in range(2):
        inner = theirs.batch_sampler.sampler if name == "batches" else theirs.sampler
        getattr(inner, "set_epoch", int)(epoch)
        expected += [batch.tolist() for batch in theirs]
    assert run(loader, range(2), lambda batch: batch.info.ids.tolist()) == expected
    assert all(getattr(loader, argument) is value for argument, value in given.items())
    assert loader.batch_size == theirs.batch_size
    assert name == "stateful" or len(loader) == len(theirs)


@pytest.mark.parametrize("name", SAMPLERS)
def test_resuming_from_every_step(photos, name):
    first, states, whole = train(photos).loader(**SAMPLERS[name]()), [], []

    def save(batch):
        whole.append((fingerprint(batch), batch.info.step))
        states.append((len(whole), json.dumps(first.state_dict())))

    for epoch in range(2):
        run(first, [epoch], save)
        states.append((len(whole), json.dumps(first.state_dict())))
    whole += run(first, [2])
    assert [step for _, step in whole] == [*range(len(whole))]
    pipe = train(photos, seed=None)
    for done, state in states:
        resumed = pipe.loader(**SAMPLERS[name]())
        resumed.load_state_dict(json.loads(state))
        assert run(resumed, range(resumed.epoch, 3)) == whole[done:], done


def test_a_sampler_that_draws_from_torchs_global_generator_resumes(photos):
    first, resumed = (train(photos).loader(sampler=data.WeightedRandomSampler([1] * 21, 21)) for _ in "12")
    batches = iter(first)
    next(batches), next(batches)
    before = torch.get_rng_state()
    resumed.load_state_dict(first.state_dict())
    assert torch.equal(torch.get_rng_state(), before)
    assert fingerprints(resumed) == fingerprints(batches)


def mid_epoch(loader):
    batches = iter(loader)
    next(batches), next(batches)
    return loader.state_dict()


def test_another_order_is_never_resumed_silently(photos, caplog):
    resumed = train(photos).loader(sampler=Unrepeatable())
    resumed.load_state_dict(mid_epoch(train(photos).loader(sampler=Unrepeatable())))
    assert "does not give the order" in caplog.text
    assert sorted(ids(resumed)) == [*ALL]
    plain = train(photos).loader()
    plain.load_state_dict(mid_epoch(train(photos).loader(sampler=ALL)))
    assert "another sampler" in caplog.text
    assert sorted(ids(plain)) == [*ALL]


def test_one_ranks_state_on_another(photos):
    def loader(rank, sampler):
        return train(photos, rank=rank, world_size=2).loader(sampler=sampler)

    resumed = loader(1, data.DistributedSampler(ALL, 2, 1))
    resumed.load_state_dict(mid_epoch(loader(0, data.DistributedSampler(ALL, 2, 0))))
    assert ids(resumed) == [*data.DistributedSampler(ALL, 2, 1)][8:]
    with pytest.raises(StateError, match="on every rank"):
        loader(1, data.RandomSampler(ALL)).load_state_dict(mid_epoch(loader(0, data.RandomSampler(ALL))))
    with pytest.raises(StateError, match="does not give the order"):
        loader(0, Unrepeatable()).load_state_dict(mid_epoch(loader(0, Unrepeatable())))


def test_samplers_with_no_length_or_no_end(photos):
    loader = train(photos).loader(sampler=Unsized())
    with pytest.raises(TypeError):
        len(loader)
    assert ids(loader) == [*Unsized()]

    def endless():
        pixels = np.zeros((21, 2, 2, 3), np.uint8)
        return built(lambda: fn.readers.array(images=pixels), batch_size=500).loader(sampler=Endless())

    first, resumed = endless(), endless()
    batches = iter(first)
    seen = list(itertools.islice(batches, 40))
    assert ids(seen) == [*itertools.islice(Endless(), 20_000)]
    assert len({pair for b in seen for pair in zip(b.info.ids, b.info.occurrences, strict=True)}) == 20_000
    resumed.load_state_dict(first.state_dict())
    ours, theirs = next(iter(resumed)).info, next(batches).info
    assert (ours.step, [*ours.occurrences]) == (40, [*theirs.occurrences])


def test_indices_are_those_of_the_data_set_and_repeats_draw_anew(photos):
    def graph():
        files, _ = fn.readers.file(photos, indices=[20, 7, 11])
        return fn.random_resized_crop(fn.decoders.image(files), size=16)

    loader = built(graph).loader(sampler=[1, 1, 0, 1])
    assert torch.equal(loader.dataset[1].images, (batch := next(iter(loader))).images[0])
    assert batch.info.ids.tolist() == [7, 7, 20, 7]
    other_rank = next(iter(built(graph, rank=1, world_size=2).loader(sampler=[1])))
    own_rank = next(iter(built(graph, rank=0, world_size=2).loader(sampler=[1, 1, 1])))
    assert len({image.numpy().tobytes() for image in [*own_rank.images, *other_rank.images]}) == 4


def test_a_distributed_sampler_keeps_bytes_flags_padding_and_sets_the_epoch(photos):
    pipe, real = train(photos), []
    for rank in range(2):
        loader = pipe.loader(sampler=(sampler := data.DistributedSampler(ALL, 2, rank)))
        sampler.set_epoch(7)
        for batch in loader:
            real += batch.info.ids[~batch.info.padded].tolist()
            assert np.array_equal(batch.images[0], pipe.sample(batch.info.ids[0], epoch=7).images)
        loader.set_epoch(3)
        assert sampler.epoch == loader.epoch == 3
    assert sorted(real) == [*ALL]
    assert pipe.loader().epoch == 0


@pytest.mark.parametrize(("policy", "sizes"), [("partial", [4, 1]), ("drop", [4]), ("fill", [4, 4])])
def test_last_batch_policy(photos, policy, sizes):
    batches = list(train(photos, last_batch_policy=policy).loader(sampler=range(5)))
    assert [len(batch.images) for batch in batches] == sizes
    assert sum(batch.info.padded.sum() for batch in batches) == max(sum(sizes) - 5, 0)


def test_replacements_stay_within_the_sampler(photos, tmp_path):
    shutil.copytree(photos, tmp_path / "data")
    (tmp_path / "data/class0/002.jpg").write_bytes(b"damaged")
    order = [2, 0, 1, 2, 2, 2, 3, 2]
    seen = {
        executor: list(
            train(tmp_path / "data", on_error="replace", executor=executor, num_threads=1).loader(
                sampler=order
            )
        )
        for executor in ("threads", "processes")
    }
    assert {*ids(seen["threads"])} == {0, 1, 3}
    assert fingerprints(seen["threads"]) == fingerprints(seen["processes"])
    assert ids(train(tmp_path / "data", on_error="skip").loader(sampler=order)) == [0, 1, 3]


def test_mosaics_stay_within_the_sampler():
    def graph():
        files, *_ = fn.readers.coco(rp.sample_annotations(), rp.sample_data())
        return fn.mosaic(fn.decoders.image(files), size=32)

    pipe, seen = built(graph, batch_size=2, cache="none"), set()
    read_through(pipe, lambda sample, read=pipe.source.read: seen.add(sample) or read(sample))
    list(pipe.loader(sampler=[3, 40, 50, 160] * 4))
    assert seen == {3, 40, 50, 160}


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"sampler": [21]}, "index 21, but the data set has 21"),
        ({"sampler": [0.5]}, "gives whole numbers"),
        ({"sampler": [[0, 1]]}, "gives whole numbers"),
        ({"batch_sampler": [0, 1]}, "lists of them"),
        ({"batch_sampler": [[0], []]}, "batch 1 of the sampler is empty"),
        ({"sampler": [0], "batch_sampler": [[0]]}, "not both"),
        ({"sampler": 3}, "iterate over"),
    ],
)
def test_bad_samplers(photos, given, message):
    with pytest.raises(GraphError, match=message):
        list(train(photos).loader(**given))


def test_a_reader_that_has_its_own_order_takes_no_sampler(photos):
    with pytest.raises(GraphError, match="`repeats` and the loader's sampler"):
        rp.load("deit", data=photos).loader(sampler=ALL)


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.zeros(1))
        self.seen = []

    def training_step(self, batch):
        self.seen.append(fingerprint(batch))
        return self.weight.sum()

    def predict_step(self, batch):
        return batch.info.ids.tolist()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)


def trainer(folder, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    return lightning.Trainer(accelerator="cpu", default_root_dir=folder, **quiet, **options)


@pytest.mark.parametrize("name", ["weighted", "distributed", "batches"])
def test_lightning_trains_resumes_and_predicts(photos, tmp_path, name):
    def loader():
        return train(photos).loader(**SAMPLERS[name]())

    whole, stop = [mark for mark, _ in run(loader(), range(3))], len(loader()) + 1
    saving = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, "last", every_n_train_steps=stop)
    trainer(tmp_path, max_steps=stop, callbacks=[saving]).fit(first := Recorder(), loader())
    resuming = trainer(tmp_path, max_epochs=3, enable_checkpointing=False)
    resuming.fit(second := Recorder(), loader(), ckpt_path=tmp_path / "last.ckpt")
    assert first.seen + second.seen == whole
    predicted = [*itertools.chain(*trainer(tmp_path).predict(Recorder(), loader()))]
    assert predicted[: len(ids(loader()))] == ids(loader())


def test_lightning_shards_a_sampler_once_and_a_loader_pickles(photos):
    loader = train(photos).loader(batch_sampler=data.BatchSampler(range(10, 20), 3, False))
    rebuilt = _update_dataloader(loader, DistributedSamplerWrapper(loader.sampler, 2, 1, shuffle=False))
    assert [batch.info.ids.tolist() for batch in rebuilt] == [[11, 13, 15], [17, 19]]
    assert ids(loader) == ids(pickle.loads(pickle.dumps(loader))) == [*range(10, 20)]


def test_fabric_resumes(photos):
    fabric = lightning.Fabric(accelerator="cpu", devices=1)
    first, second = (train(photos).loader(**SAMPLERS["distributed"]()) for _ in "12")
    wrapped = fabric.setup_dataloaders(first)
    list(wrapped)
    next(batches := iter(wrapped))
    second.load_state_dict(first.state_dict())
    assert fingerprints(fabric.setup_dataloaders(second), epochs=2) == fingerprints(batches) + fingerprints(
        wrapped
    )


def test_lightning_copies_a_loader_whose_class_is_first_imported_in_its_hook(photos):
    program = f"""
import torch
from lightning.fabric.utilities.data import _replace_dunder_methods
from lightning.pytorch.utilities.data import _update_dataloader
from tests.helpers import ids, train

with _replace_dunder_methods(torch.utils.data.DataLoader, "dataset"):
    loaders = train({str(photos)!r}).loader(sampler=[1]), train({str(photos)!r}).loader()
print([len(ids(_update_dataloader(loader, [3, 4, 5]))) for loader in loaders])
"""
    assert python("-c", program).strip() == "[3, 21]"
