"""Stratified, grouped and k-fold splits have the properties of scikit-learn's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import model_selection

from rocal_py import fn
from rocal_py.engine.sampler.pool import pool_of
from rocal_py.errors import GraphError
from rocal_py.ops.sampling import Sampling
from rocal_py.sources.fields import ArrayField
from rocal_py.sources.files import ListedSource
from rocal_py.sources.listing import Listing
from tests.helpers import built, ids

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def source_of(labels, groups=None, numbers=None):
    groups = np.zeros(len(labels), int) if groups is None else groups
    listing = Listing()
    names = [
        f"p{group}/scan_{number}.jpg"
        for group, number in zip(groups, numbers or range(len(labels)), strict=True)
    ]
    listing.extend(names, [*map(int, labels)])
    source = ListedSource("/data", listing)
    source.fields = {**source.fields, "patient": ArrayField("data", np.array(groups))}
    return source


def val_of(source, **arguments):
    train, val = (pool_of(source, Sampling(split=split, **arguments)) for split in ("train", "val"))
    assert sorted([*train, *val]) == [*range(len(source))]
    return val


def folds_of(source, count, **arguments):
    folds = [val_of(source, num_folds=count, fold=fold, **arguments) for fold in range(count)]
    assert sorted(np.concatenate(folds)) == [*range(len(source))]
    return folds


@given(st.lists(st.integers(5, 30), min_size=1, max_size=6), st.integers(2, 5))
def test_folds_have_the_counts_of_kfold_and_stratified_kfold(counts, count):
    labels = np.repeat(np.arange(len(counts)), counts)
    theirs = [val for _, val in model_selection.StratifiedKFold(count).split(labels, labels)]
    ours = folds_of(source_of(labels), count, stratify_by="labels")
    for label in range(len(counts)):
        assert sorted((labels[val] == label).sum() for val in ours) == sorted(
            (labels[val] == label).sum() for val in theirs
        )
    sizes = sorted(len(val) for _, val in model_selection.KFold(count).split(labels))
    assert sorted(map(len, ours)) == sorted(map(len, folds_of(source_of(labels), count))) == sizes


@given(st.lists(st.integers(10, 60), min_size=2, max_size=6), st.sampled_from([0.1, 0.25, 0.5]))
def test_a_stratified_holdout_is_in_proportion(counts, fraction):
    labels = np.repeat(np.arange(len(counts)), counts)
    val = val_of(source_of(labels), stratify_by="labels", val_fraction=fraction)
    _, theirs = model_selection.train_test_split(labels, test_size=fraction, stratify=labels, random_state=0)
    assert abs(len(val) - len(theirs)) <= 1
    assert np.abs(np.bincount(labels[val]) - fraction * np.array(counts)).max() < 1 + 1e-9


@given(st.lists(st.integers(1, 30), min_size=5, max_size=25), st.integers(2, 5))
def test_groups_stay_together_in_folds_of_group_kfolds_sizes(sizes, count):
    groups = np.repeat(np.arange(len(sizes)), sizes)
    source = source_of(groups % 2, groups)
    sizes = sorted(len(val) for _, val in model_selection.GroupKFold(count).split(groups, groups=groups))
    for arguments in {"group_by": "patient"}, {"group_by": "folder"}, {"group_pattern": r"p(\d+)/"}:
        folds = folds_of(source, count, **arguments)
        assert sum(len({*groups[val]}) for val in folds) == len({*groups})
        assert sorted(map(len, folds)) == sizes
    val = val_of(source, group_by="patient", val_fraction=0.2)
    assert len(val) == np.isin(groups, groups[val]).sum()
    assert abs(len(val) - 0.2 * len(groups)) <= np.bincount(groups).max()


def test_stratified_groups_are_as_balanced_as_scikit_learns():
    def imbalance(folds):
        return np.std(
            [np.bincount(labels[val], minlength=4) / np.bincount(labels) for val in folds], axis=0
        ).mean()

    ours = theirs = 0
    for seed in range(8):
        random = np.random.default_rng(seed)
        groups = random.integers(0, 60, 600)
        usual = random.choice(4, 60, p=[0.5, 0.3, 0.1, 0.1])[groups]
        labels = np.where(random.random(600) < 0.8, usual, random.integers(0, 4, 600))
        folds = folds_of(source_of(labels, groups), 5, stratify_by="labels", group_by="patient")
        assert sum(len({*groups[val]}) for val in folds) == len({*groups})
        ours += imbalance(folds)
        theirs += imbalance(
            [val for _, val in model_selection.StratifiedGroupKFold(5).split(labels, labels, groups)]
        )
    assert ours <= 1.1 * theirs


def test_a_split_ignores_order_numbering_and_indices_and_survives_a_new_file():
    labels, arguments = np.arange(200) % 7, {"stratify_by": "labels", "val_fraction": 0.3}
    val = {*val_of(source_of(labels), **arguments)}
    assert {*(199 - val_of(source_of(6 - labels[::-1], numbers=range(199, -1, -1)), **arguments))} == val
    train = pool_of(source_of(labels), Sampling(split="train", indices=range(150), **arguments))
    assert {*train} == {*range(150)} - val
    assert len({*val_of(source_of(np.arange(201) % 7), **arguments)} ^ val) <= 8


def reader(photos, **arguments):
    return built(lambda: fn.readers.file(photos, **arguments)[1])


def test_cross_validation_in_any_order(photos):
    pairs = [
        [reader(photos, split=split, num_folds=3, fold=fold, group_by="folder") for split in ("val", "train")]
        for fold in range(3)
    ]
    for val, train in pairs:
        assert len({*next(val.batches()).labels}) == 1
        assert sorted(ids(val.batches()) + ids(train.batches())) == [*range(21)]


@pytest.mark.parametrize(
    ("ours", "theirs", "message"),
    [
        ({"stratify_by": "labels"}, {}, "`stratify_by` is None, but labels"),
        ({"num_folds": 3, "fold": 0}, {"num_folds": 3, "fold": 1}, "`fold` is 1, but 0"),
        ({"num_folds": 2, "fold": 0}, {"num_folds": 2, "fold": 0, "file_filters": "00[0-3]*"}, "not those"),
    ],
)
def test_readers_that_could_overlap_are_refused(tmp_path, ours, theirs, message):
    for number in range(21):
        (tmp_path / f"class{number % 2}").mkdir(exist_ok=True)
        (tmp_path / f"class{number % 2}/{number:03}.jpg").touch()
    _train = reader(tmp_path, split="train", **ours)
    with pytest.raises(GraphError, match=message):
        reader(tmp_path, split="val", **theirs).batches()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"split": None, "group_by": "folder"}, "holds nothing out"),
        ({"num_folds": 3}, "together with a `fold`"),
        ({"num_folds": 3, "fold": 3}, "together with a `fold`"),
        ({"num_folds": 3, "fold": 0, "val_fraction": 0.2}, "leave out `val_fraction`"),
        ({"num_folds": 4, "fold": 0, "group_by": "folder"}, "at least 4 groups, but the data set has 3"),
        ({"group_by": "folders"}, "did you mean 'folder'"),
        ({"group_pattern": "class[01]"}, "finds nothing in 'class2/014.jpg'"),
        ({"group_pattern": "("}, "no regular expression"),
    ],
)
def test_bad_arguments(photos, arguments, message):
    with pytest.raises(GraphError, match=message):
        reader(photos, **{"split": "train", **arguments})


def test_a_missing_group_is_named():
    source = source_of([0, 0, 0], ["a", " ", "b"])
    with pytest.raises(GraphError, match=r"scan_1\.jpg has no 'patient'"):
        val_of(source, group_by="patient")


def test_a_part_of_a_data_sets_field_groups_its_items():
    items = [{"image": np.zeros((2, 2, 3), np.uint8), "label": 0, "meta": {"who": n // 3}} for n in range(90)]
    pipe = built(lambda: fn.readers.dataset(items, split="val", group_by="meta.who")[1])
    assert [*np.unique(np.array(ids(pipe.batches())) // 3, return_counts=True)[1]] == [3, 3, 3]
