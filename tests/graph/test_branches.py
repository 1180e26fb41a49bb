"""`p`, `one_of` and `some_of`, and through them control.pick and control.select."""

import functools

import numpy as np
import pytest
from scipy import stats

import rocal_py as rp
from rocal_py import fn
from tests.ops.harness import pipeline, run

BLANKS = np.zeros((10_000, 1, 1, 1), np.uint8)
ADD = [functools.partial(fn.brightness, brightness_shift=amount) for amount in (1, 2, 4)]


def test_p_is_the_rate_and_the_batch_reports_it():
    batch = next(pipeline(BLANKS, lambda image: ADD[0](image, p=0.1, name="add")).batches())
    assert 880 < batch[0].sum() < 1120
    assert np.array_equal(batch.info.draws["add.p"], batch[0].ravel())


def test_one_of_follows_its_weights():
    weights = np.array([1, 0, 3])
    counts = np.bincount(run(BLANKS, lambda image: fn.one_of(image, ADD, weights=weights, p=0.8)).ravel())
    assert counts[2] == counts[3] == 0
    assert stats.chisquare(counts[[0, 1, 4]], [2000, 2000, 6000]).pvalue > 0.001


def test_some_of_takes_different_options():
    sums, counts = np.unique(run(BLANKS, lambda image: fn.some_of(image, ADD, n=2)), return_counts=True)
    assert sums.tolist() == [3, 5, 6]
    assert stats.chisquare(counts).pvalue > 0.001


def test_a_choice_for_each_batch_holds_across_its_chunks():
    pipe = pipeline(BLANKS[:2000], lambda x: fn.one_of(x, ADD, per="batch"), batch_size=100, num_threads=3)
    choices = [set(batch[0].ravel().tolist()) for batch in pipe.batches()]
    assert {len(choice) for choice in choices} == {1}
    assert set.union(*choices) == {1, 2, 4}


def test_sizes_that_can_differ_give_a_list():
    output = run(BLANKS[:40], lambda image: fn.resize(image, size=2, p=0.5))
    assert {sample.shape for sample in output} == {(1, 1, 1), (2, 2, 1)}


def test_an_error_names_the_users_line():
    with pytest.raises(rp.GraphError, match=r"test_branches.py:\d+: .*cannot pick 4 of 3"):
        run(BLANKS[:1], lambda image: fn.some_of(image, ADD, n=4))
