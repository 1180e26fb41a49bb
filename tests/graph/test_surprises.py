"""Programs that look right, and that would silently do something else."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms
from torchvision.transforms import v2

import rocal_py as rp
from rocal_py import fn
from rocal_py.engine.sampler import Sampler
from rocal_py.errors import GraphError, OpError
from tests.helpers import built, fingerprint, train, write_photos
from tests.ops.harness import pictures, pipeline, run

PICTURES = pictures(40, 50)


class Applied(Dataset):
    def __init__(self):
        self.pipe = rp.load("imagenet_train", size=8, seed=1)

    def __len__(self):
        return 8

    def __getitem__(self, index):
        return self.pipe.apply(PICTURES[0])


def distinct(images):
    return len({image.numpy().tobytes() for image in images})


@pytest.mark.parametrize(
    "options", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}], ids=str
)
def test_apply_draws_afresh_in_every_call_worker_and_epoch(options):
    def two_epochs():
        torch.manual_seed(0)
        loader = DataLoader(Applied(), batch_size=None, **options)
        return [*loader, *loader]

    images = two_epochs()
    assert distinct(images) == 16
    assert fingerprint(images) == fingerprint(two_epochs())


def test_copies_of_a_pipeline_and_ranks_draw_apart():
    pickled = pickle.dumps(Applied())
    assert distinct(pickle.loads(pickled)[0] for _ in range(4)) == 4
    ranks = (rp.load("imagenet_train", size=8, seed=1, rank=rank, world_size=2) for rank in (0, 1, 1))
    assert distinct(pipe.apply(PICTURES[0]) for pipe in ranks) == 2


def test_apply_from_threads_and_with_a_chosen_draw():
    applied = Applied()
    with ThreadPoolExecutor(4) as pool:
        assert distinct(pool.map(applied.__getitem__, range(16))) == 16
    assert distinct(applied.pipe.apply(PICTURES[0], draw=draw) for draw in (3, 3, 4)) == 2


@pytest.mark.parametrize(
    "condition", [bool, lambda x: not x, lambda x: x > 0.5, lambda x: x == 1, lambda x: x == np.True_]
)
@pytest.mark.parametrize(
    "value", [lambda _: fn.random.coin_flip(), lambda _: fn.uniform(), lambda x: x.labels]
)
def test_a_python_if_on_what_differs_by_sample_raises(value, condition):
    with pytest.raises(GraphError, match=r"`p=`.*`fn\.one_of`"):
        pipeline(PICTURES, lambda image: fn.flip(image) if condition(value(image)) else image)


@pytest.mark.parametrize(
    "transform",
    [
        v2.RandomHorizontalFlip(1),
        v2.Compose([v2.RandomHorizontalFlip(1)]),
        v2.Compose([v2.ToImage(), v2.RandomHorizontalFlip(1)]),
        transforms.Compose([transforms.RandomHorizontalFlip(1)]),
        transforms.Compose([transforms.ToPILImage(), transforms.RandomHorizontalFlip(1)]),
        transforms.Compose([transforms.PILToTensor(), transforms.RandomHorizontalFlip(1)]),
    ],
)
def test_a_torchvision_transform_works(transform):
    assert np.array_equal(
        run(PICTURES, lambda x: fn.python_function(x, function=transform)), PICTURES[:, :, ::-1]
    )


FLIP = v2.Compose([v2.RandomHorizontalFlip(1)])


class Flip(v2.RandomHorizontalFlip):
    def forward(self, *inputs):
        return super().forward(*inputs)


@pytest.mark.parametrize(
    "function", [lambda x: FLIP(x), lambda x: v2.RandomHorizontalFlip(0.01)(x), FLIP.forward, Flip(1)]
)
def test_a_torchvision_transform_that_would_pass_an_array_through_raises(function):
    assert np.array_equal(function(PICTURES[0]), PICTURES[0])
    with pytest.raises(OpError, match="does nothing to a NumPy array"):
        run(PICTURES, lambda x: fn.python_function(x, function=function))


def test_an_unused_node_is_reported():
    def graph(image):
        fn.flip(image, horizontal=1)
        return image

    with pytest.warns(UserWarning, match=r"test_surprises\.py:\d+: flip#0: no output reads it"):
        pipeline(PICTURES, graph).build()


@pytest.mark.parametrize("on_error", ["skip", "replace"])
@pytest.mark.parametrize("recipe", ["imagenet_train", "deit"])
def test_peek_shows_what_the_epoch_will_give(tmp_path, recipe, on_error):
    for path in sorted(write_photos(tmp_path).rglob("*.jpg"))[::4]:
        path.write_bytes(b"")
    pipe = rp.load(recipe, data=tmp_path, size=16, batch_size=4, seed=1, on_error=on_error, max_error_rate=1)
    for _ in range(2):
        peeked, batches = pipe.peek(10), list(pipe.batches())
        for k, output in enumerate(peeked):
            assert np.array_equal(output, np.concatenate([batch[k] for batch in batches])[:10])


@pytest.mark.parametrize(
    ("graph", "shuffles"), [(fn.brightness, 0), (lambda x: fn.mixup(x, num_classes=3), 1)]
)
def test_a_sample_costs_no_shuffle_of_its_own(monkeypatch, graph, shuffles):
    calls, new_epoch = [], Sampler._new_epoch
    monkeypatch.setattr(Sampler, "_new_epoch", lambda *arguments: calls.append(1) or new_epoch(*arguments))
    pipe = built(lambda: graph(fn.readers.array(PICTURES, [0, 1, 2], random_shuffle=True)[0]))
    samples = {k: pipe.sample(k)[0] for k in range(3)}
    assert len(calls) == shuffles
    batch = next(pipe.batches())
    assert np.array_equal(batch[0], [samples[k] for k in batch.info.ids])


def test_a_sample_knows_its_step(photos):
    pipe = train(photos)
    last = list(pipe.batches())[-1].info
    assert pipe.sample(int(last.ids[0])).info.step == last.step == 5


def test_a_recipes_mistaken_vars_say_what_to_change(photos):
    with pytest.warns(UserWarning, match="side of 299 is more than the 256"):
        rp.load("imagenet_val", data=photos, size=299)
    with pytest.raises(rp.GraphError, match=r"split 'val' gets none of the 21 samples.*val_fraction"):
        rp.load("imagenet_val", data=photos, split="val", val_fraction=0.001)
    with pytest.raises(rp.GraphError, match="last_batch_policy"):
        rp.load("imagenet_train", data=photos, drop_last=True)
