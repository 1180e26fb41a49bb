"""Training frameworks in one process: a resumed run gets exactly the batches that the first would have."""

import itertools
import pickle

import lightning
import numpy as np
import pytest
import torch
import transformers
from accelerate import Accelerator, skip_first_batches
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

import rocal_py as rp
from rocal_py import fn
from rocal_py.parameters import registry
from tests.helpers import built, fingerprint, fingerprints, ids, train, write_photos
from tests.ops.harness import pictures

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::FutureWarning")
STEPS = 6
"""In an epoch of `photos`."""


@pytest.fixture(scope="module")
def whole_run(photos):
    return fingerprints(train(photos).loader(), epochs=4)


def stopped_at(loader, step):
    """Iterates as a training loop that is stopped after this many steps. Gives the open iterator."""
    for _ in range((step - 1) // STEPS):
        list(loader)
    passing = iter(loader)
    list(itertools.islice(passing, (step - 1) % STEPS + 1))
    return passing


@pytest.mark.parametrize("step", [2, 12, 14])
def test_fabric(photos, whole_run, step):
    fabric = lightning.Fabric(accelerator="cpu", devices=1)
    first, second = train(photos).loader(), train(photos).loader()
    _open_iterator = stopped_at(fabric.setup_dataloaders(first), step)
    resumed = fabric.setup_dataloaders(second)
    second.load_state_dict(first.state_dict())
    seen = fingerprints(resumed, epochs=2)
    assert seen == whole_run[step:][: len(seen)]
    assert len(seen) > STEPS


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("step", [3, 11, 12])
def test_torchdata(photos, whole_run, workers, step):
    def loader(seed):
        return StatefulDataLoader(train(photos, seed=seed).dataset(), batch_size=None, num_workers=workers)

    first, resumed = loader(1), loader(None)
    stopped_at(first, step)
    resumed.load_state_dict(pickle.loads(pickle.dumps(first.state_dict())))
    seen = fingerprints(resumed, epochs=3)
    assert seen == whole_run[step:][: len(seen)]
    assert len(seen) >= 2 * STEPS


@pytest.mark.parametrize("skipped", [0, 4, 5, 6])
def test_accelerate_skips_first_batches(photos, whole_run, skipped):
    loader = Accelerator(cpu=True).prepare(train(photos).loader())
    loader.set_epoch(1)
    seen = fingerprints(skip_first_batches(loader, skipped)) + fingerprints(loader)
    assert seen == whole_run[STEPS + skipped : 3 * STEPS]


@pytest.mark.parametrize(("as_dict", "seed"), [(False, 42), (True, None)])
def test_the_hugging_face_trainer(tmp_path, monkeypatch, as_dict, seed):
    """A pipeline with no seed takes the Trainer's, which is 42."""
    monkeypatch.setattr(registry, "seed_is_chosen", lambda: False)

    def graph():
        images, labels = fn.readers.array(pictures(8, 8, count=21), np.arange(21), random_shuffle=True)
        return {"pixel_values": fn.crop(images, crop=4, position="random"), "labels": labels}

    def run(checkpoint):
        seen, loader = [], built(graph, batch_size=4, seed=seed).loader(as_dict=as_dict)

        class Model(torch.nn.Linear):
            def forward(self, pixel_values, labels):
                seen.append(fingerprint([pixel_values, labels]))
                return {"loss": self.weight.sum()}

        class Trainer(transformers.Trainer):
            def get_train_dataloader(self):
                return self.accelerator.prepare(loader)

        arguments = transformers.TrainingArguments(
            tmp_path, use_cpu=True, num_train_epochs=3, save_steps=4, report_to=[], disable_tqdm=True
        )
        Trainer(Model(1, 1), arguments, train_dataset=loader.dataset).train(checkpoint)
        return seen

    whole = run(None)
    assert whole == fingerprints(built(graph, batch_size=4, seed=42).loader(), epochs=3)
    for step in (4, 8, 12):
        assert run(str(tmp_path / f"checkpoint-{step}")) == whole[step:]


def fitted_by_lightning(loader, checkpoint=None, **options):
    seen = []

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def training_step(self, batch):
            seen.append(batch)
            return self.weight.sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

    quiet = dict.fromkeys(
        ["logger", "enable_checkpointing", "enable_progress_bar", "enable_model_summary"], False
    )
    lightning.Trainer(accelerator="cpu", **{"max_epochs": 2, **quiet, **options}).fit(
        Model(), loader, ckpt_path=checkpoint
    )
    return seen


@pytest.mark.parametrize("as_dict", [False, True])
@pytest.mark.parametrize("precision", ["32-true", "bf16-true"])
def test_info_survives_lightning(photos, as_dict, precision):
    seen = fitted_by_lightning(train(photos).loader(as_dict=as_dict), precision=precision)
    assert ids(seen[:STEPS]) == ids(train(photos).loader())


def test_lightning_resumes_from_the_end_of_an_epoch(photos, whole_run, tmp_path):
    fitted_by_lightning(train(photos).loader(), enable_checkpointing=True, default_root_dir=tmp_path)
    (checkpoint,) = tmp_path.rglob("*.ckpt")
    assert (
        fingerprints(fitted_by_lightning(train(photos).loader(), checkpoint, max_epochs=4)) == whole_run[12:]
    )


def test_an_iteration_that_was_begun_but_not_read_takes_no_epoch(photos, whole_run):
    loader = train(photos).loader()
    _unread = iter(loader)
    loader.set_epoch(2)
    assert fingerprints(loader) == whole_run[12:18]


def test_moving_a_batch_casts_only_its_floats(photos):
    batch = next(iter(train(photos).loader())).to("cpu", torch.bfloat16)
    assert (batch.images.dtype, batch.labels.dtype) == (torch.bfloat16, torch.int64)


def test_lightning_overfits_one_batch(photos):
    first, second = fitted_by_lightning(train(photos).loader(), overfit_batches=1)
    assert fingerprint(first) == fingerprint(second)


def test_info_comes_out_of_workers(photos):
    batches = list(DataLoader(train(photos).dataset(), batch_size=None, num_workers=2))
    assert [b.info.paths for b in batches] == [b.info.paths for b in train(photos).loader()]


def test_a_stand_in_for_a_skipped_file_is_padding(tmp_path):
    (write_photos(tmp_path, 6) / "class1/002.jpg").write_bytes(b"")
    batches = list(rp.load("imagenet_val", data=tmp_path, batch_size=1, on_error="skip").loader())
    assert [batch.info.padded.item() for batch in batches] == [False, False, True, False, False, False]


def test_rank_and_world_size_choose_the_share(photos):
    shares = [ids(train(photos, rank=rank, world_size=3).loader()) for rank in range(3)]
    assert sorted(itertools.chain(*shares)) == list(range(21))
    with pytest.raises(rp.GraphError, match="go together"):
        train(photos, rank=1)
