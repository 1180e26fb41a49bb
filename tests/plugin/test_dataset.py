"""`pipe.dataset()` in a DataLoader of the user's own."""

import gc
import time

import pytest
from torch.utils.data import DataLoader

import rocal_py as rp
from tests.helpers import fingerprints, train

pytestmark = pytest.mark.filterwarnings("ignore:.*(fork|worker processes)")


@pytest.mark.parametrize(
    "options",
    [
        {"num_workers": 0},
        {"num_workers": 4},
        {"num_workers": 2, "persistent_workers": True, "multiprocessing_context": "spawn"},
    ],
    ids=str,
)
def test_each_batch_comes_once_and_epochs_advance(photos, options):
    expected = fingerprints(train(photos).loader(), 2)
    loader = DataLoader(train(photos).dataset(), batch_size=None, **options)
    assert (len(loader), fingerprints(loader, 2)) == (6, expected)
    loader.dataset.set_epoch(1)
    assert fingerprints(loader) == expected[6:]


def test_what_workers_cannot_follow_raises(photos):
    pipe = train(photos)
    loader = DataLoader(pipe.dataset(), batch_size=None, num_workers=1)
    assert next(iter(loader)).images.shape == (4, 3, 16, 16)
    for call in (pipe.loader().state_dict, lambda: pipe.parameters["mirror"].update(1)):
        with pytest.raises(rp.StateError, match="DataLoader workers"):
            call()


def test_rebuilding_a_loader_from_its_dataset_names_the_fix(photos):
    dataset = train(photos).loader().dataset
    assert dataset[20].labels == 2
    with pytest.raises(rp.GraphError, match=r"pipe\.dataset\(\)"):
        next(iter(DataLoader(dataset, batch_size=2)))


def test_a_new_dataloader_for_each_epoch_goes_on(photos):
    pipe, seen = train(photos), []
    for _ in range(2):
        loader = DataLoader(pipe.dataset(), batch_size=None, num_workers=2)
        seen += fingerprints(loader)
    del loader
    gc.collect()
    assert seen + fingerprints(pipe.loader()) == fingerprints(train(photos).loader(), 3)


def test_iterations_that_overlap_each_get_a_whole_epoch(photos):
    def late(worker):
        time.sleep(0.3 * worker)

    loader = DataLoader(train(photos).dataset(), batch_size=None, num_workers=2, worker_init_fn=late)
    expected, iterators = fingerprints(train(photos).loader(), 2), [iter(loader), iter(loader)]
    assert sorted(map(fingerprints, iterators)) == sorted([expected[:6], expected[6:]])
