"""What each process of test_ranks.py runs. It writes what it saw to a file named after its rank."""

import itertools
import json
import os
import sys
from contextlib import nullcontext
from pathlib import Path

import pytest
import torch
from torch import distributed
from torch.utils.data import DataLoader

import rocal_py as rp
from tests.helpers import fingerprint, fingerprints, train
from tests.ops.harness import pictures, pipeline


def epoch(loader):
    seen = []
    for batch in loader:
        distributed.all_reduce(batch.images.sum())  # hangs unless the ranks are in step
        seen += batch.info.ids[~batch.info.padded].tolist()
    return seen


def plain(work):
    distributed.init_process_group("gloo")
    validation = rp.load("imagenet_val", data=work / "few", resize=8, size=8).loader()
    unseeded, resumed = (train(work / "photos", seed=None, batch_size=2).loader() for _ in range(2))
    passing = iter(unseeded)
    list(itertools.islice(passing, 2))
    distributed.broadcast_object_list(states := [unseeded.state_dict()])
    resumed.load_state_dict(states[0])
    return {
        "all": epoch(train(work / "photos", seed=distributed.get_rank()).loader()),
        "few": epoch(train(work / "few").loader()),
        "damaged": epoch(train(work / "damaged", on_error="skip", batch_size=1).loader()),
        "validated": [sample for batch in validation for sample in batch.info.ids.tolist()],
        "resumes": fingerprints(resumed) == fingerprints(passing),
        "twins": twins(work),
    }


def twins(work):
    """Ranks that hold parts of one model get the same batches, whatever seed each has come by."""
    groups = [distributed.new_group([rank]) for rank in range(distributed.get_world_size())]
    seen = [None] * len(groups)
    pipe = train(work / "photos", seed=None, process_group=groups[distributed.get_rank()])
    distributed.all_gather_object(seen, fingerprints(pipe.loader()))
    return len(seen[0]) == 6 and all(one == seen[0] for one in seen)


def lightning(work):
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer, self.seen = torch.nn.Linear(16, 1), []

        def training_step(self, batch):
            self.seen.append(fingerprint(batch))
            return self.layer(batch.images).mean()

        def predict_step(self, batch):
            return batch.labels

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.01)

    def trainer(*callbacks):
        options = {"strategy": "ddp", "devices": 2, "logger": False, "enable_progress_bar": False}
        return lightning.Trainer(
            max_epochs=3, callbacks=[*callbacks], enable_checkpointing=bool(callbacks), **options
        )

    whole, resumes = Model(), []
    saving = lightning.pytorch.callbacks.ModelCheckpoint(work, "{step}", every_n_train_steps=1, save_top_k=-1)
    trainer(saving).fit(whole, train(work / "photos").loader())
    for step in (3, 4):
        trainer().fit(model := Model(), train(work / "photos").loader(), ckpt_path=work / f"step={step}.ckpt")
        resumes.append(model.seen == whole.seen[step:])
    predicted = trainer().predict(
        whole, rp.load("imagenet_val", data=work / "photos", resize=16, size=16).loader()
    )
    return {
        "same": whole.seen == fingerprints(train(work / "photos").loader(), 3),
        "resumes": all(resumes),
        "predicted": torch.cat(predicted).tolist(),
    }


def accelerate(work):
    from accelerate import Accelerator

    def prepared():
        accelerator = Accelerator(cpu=True)
        return accelerator, accelerator.prepare(train(work / "photos").loader())

    first, loader = prepared()
    seen, passing = epoch(loader), iter(loader)
    next(passing)
    first.save_state(work / "checkpoint")
    first.wait_for_everyone()
    second, resumed = prepared()
    second.load_state(work / "checkpoint")
    with pytest.raises(rp.GraphError, match=r"give `prepare` pipe\.loader"):
        list(second.prepare(DataLoader(train(work / "photos").dataset(), batch_size=None)))
    validation = rp.load("imagenet_val", data=work / "damaged", on_error="skip", batch_size=4).loader()
    with pytest.raises(rp.RocalError, match="cannot gather") if first.is_main_process else nullcontext():
        list(first.prepare(validation))
    return {
        "all": seen,
        "resumes": fingerprints(resumed) == fingerprints(passing),
        "gathers": all(
            gathered(first, count, policy, shuffle) == list(range(count))
            for count in (1, 7, 8, 17, 21)
            for policy in ("partial", "fill")
            for shuffle in (False, True)
        ),
    }


def gathered(accelerator, count, policy, shuffle):
    shards = {"shard_id": accelerator.process_index, "num_shards": 2} if count == 17 else {"shard": True}
    reader = {**shards, "random_shuffle": shuffle, "last_batch_policy": policy}
    pipe = pipeline(pictures(2, 2, count=count), lambda x: x.labels, range(count), reader, batch_size=4)
    parts = [accelerator.gather_for_metrics(batch[0]) for batch in accelerator.prepare(pipe.loader())]
    return sorted(torch.cat(parts).tolist())


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    result = {"plain": plain, "lightning": lightning, "accelerate": accelerate}[sys.argv[1]](folder)
    (folder / f"{os.environ['RANK']}.json").write_text(json.dumps(result))
    distributed.barrier()
    distributed.destroy_process_group()
