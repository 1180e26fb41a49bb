"""Tests the generator, distributions, schedules, seeds and live parameter updates."""

import pickle

import numpy as np
import pytest
from scipy import stats

import rocal_py as rp
from rocal_py import fn
from rocal_py.parameters.philox import philox
from tests.ops.harness import pipeline

BLANKS = np.zeros((10_000, 1, 1, 1), np.uint8)


def draws(*values, **settings):
    """Returns one batch with an output for each distribution or parameter, drawn for 10,000 samples."""
    graph = lambda image: tuple(fn.value(value=value) for value in values)  # noqa: E731
    return next(pipeline(BLANKS, graph, **settings).batches())


def test_philox_gives_the_published_vectors():
    """The vectors are from Random123's known-answer tests."""
    with np.errstate(over="ignore"):
        zeros = philox(*np.zeros(6, np.uint32))
        digits = philox(*np.uint32([0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344, 0xA4093822, 0x299F31D0]))
    assert list(zeros) == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
    assert list(digits) == [0xD16CFE09, 0x94FDCCEB, 0x5001E420, 0x24126EA1]


@pytest.mark.parametrize(
    ("written", "reference"),
    [
        ({"uniform": [2, 5]}, stats.uniform(2, 3)),
        ({"log_uniform": [0.1, 9]}, stats.loguniform(0.1, 9)),
        ({"normal": [1, 3]}, stats.norm(1, 3)),
        ({"beta": [0.8, 2]}, stats.beta(0.8, 2)),
    ],
)
def test_distributions_match_scipy(written, reference):
    assert stats.kstest(draws(written)[0], reference.cdf).pvalue > 0.001


def test_an_int_uniform_includes_both_ends_and_zero_is_no_likelier():
    values, counts = np.unique(draws(rp.create_int_uniform_rand(-2, 2))[0], return_counts=True)
    assert values.tolist() == [-2, -1, 0, 1, 2]
    assert stats.chisquare(counts).pvalue > 0.001


def test_frequencies_have_any_scale_and_zero_is_never_drawn():
    values, counts = np.unique(draws(rp.create_int_rand([5, 6, 7, 8], [0, 30, 0, 10]))[0], return_counts=True)
    assert values.tolist() == [6, 8]
    assert stats.chisquare(counts, [7500, 2500]).pvalue > 0.001


def test_a_coin_flip_follows_its_probability():
    never, always, rare = draws(*(fn.random.coin_flip(probability=p) for p in (0, 1, 0.1)))
    assert (never.sum(), always.mean()) == (0, 1)
    assert 880 < rare.sum() < 1120


def test_a_parameter_is_shared_and_all_else_is_independent():
    shared = fn.uniform(range=[0, 1])
    inline = {"uniform": [0, 1]}
    first, second, *others = draws(shared, shared, fn.uniform(range=[0, 1]), inline, inline)
    assert np.array_equal(first, second)
    assert np.abs(np.corrcoef([first, *others]) - np.eye(4)).max() < 0.04


def test_one_draw_for_each_batch():
    pipe = pipeline(
        BLANKS[:300], lambda _: fn.value(value={"uniform": [0, 1], "per": "batch"}), batch_size=100
    )
    values = [set(batch[0].tolist()) for batch in pipe.batches()]
    assert [len(distinct) for distinct in values] == [1, 1, 1]
    assert len(set.union(*values)) == 3


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ({"piecewise": {0: 1, 2: 0}}, [1, 1, 1, 1, 0, 0]),
        ({"linear": {1: 0, 5: 8}, "by": "step"}, [0, 0, 2, 4, 6, 8]),
        ({"cosine": {0: 0, 3: 4}, "by": "step"}, [0, 1, 3, 4, 4, 4]),
        ({"linear": {0: 16, 2: 50}, "multiple_of": 16}, [16, 16, 32, 32, 48, 48]),
    ],
)
def test_a_schedule_gives_its_value_for_each_epoch_or_training_step(schedule, expected):
    pipe = pipeline(BLANKS[:2], lambda _: fn.value(value=schedule), batch_size=1)
    assert [batch[0].item() for _ in range(3) for batch in pipe.batches()] == pytest.approx(expected)


def test_a_scheduled_size_still_stacks():
    size = {"linear": {0: 4, 1: 8}}
    pipe = pipeline(BLANKS[:3], lambda image: fn.random_resized_crop(image, size=size))
    assert [batch[0].shape for _ in range(2) for batch in pipe.batches()] == [(3, 4, 4, 1), (3, 8, 8, 1)]


def test_random_nodes_can_be_outputs():
    graph = lambda x: (fn.random.uniform(x, range=[3, 4]), fn.random.normal(x, mean=9, stddev=2))  # noqa: E731
    uniform, normal = next(pipeline(BLANKS, graph).batches())
    assert (uniform.mean(), normal.mean(), normal.std()) == pytest.approx((3.5, 9, 2), abs=0.06)


def test_the_seed_repeats_a_run_and_reading_draws_nothing():
    def run():
        rp.set_seed(7)
        parameter = rp.create_float_uniform_rand(0, 1)
        return [
            rp.get_float_value(parameter),
            rp.get_float_value(parameter),
            parameter.renew(),
            parameter.value,
        ]

    first = run()
    assert first == run()
    assert first[0] == first[1] != first[2] == first[3]
    assert rp.get_seed() == rp.Pipeline().settings.seed == 7


UPDATES = [
    ("int", "parameter", (1,), (9,)),
    ("float", "parameter", (0.5,), (9.0,)),
    ("int", "uniform_rand", (0, 3), (9, 9)),
    ("float", "uniform_rand", (0, 3), (9, 9)),
    ("int", "rand", ([1, 2], [1, 1]), ([8, 9], [0, 1])),
    ("float", "rand", ([1.5, 2], [1, 1]), ([8, 9], [0, 1])),
]


@pytest.mark.parametrize(("kind", "form", "before", "after"), UPDATES)
def test_an_update_applies_from_the_next_batch(kind, form, before, after):
    parameter = getattr(rp, f"create_{kind}_{form}")(*before)
    value = getattr(rp, f"get_{kind}_value")
    pipe = pipeline(BLANKS[:40], lambda _: fn.value(value=parameter), batch_size=4, prefetch_queue_depth=8)
    batches = pipe.batches()
    first = next(batches)[0]
    assert first.max() < 9
    assert value(parameter) == pytest.approx(first[-1])
    assert getattr(rp, f"update_{kind}_{form}")(*after, parameter) is rp.Status.OK
    assert np.concatenate([batch[0] for batch in batches]).tolist() == [9] * 36
    assert value(parameter) == 9


@pytest.mark.parametrize(
    ("update", "status"),
    [
        (lambda p: rp.update_int_uniform_rand(0, 1, p), "INVALID_PARAMETER_TYPE"),
        (lambda p: rp.update_float_parameter(1, p), "INVALID_PARAMETER_TYPE"),
        (lambda p: rp.update_float_rand([1], [1], None), "INVALID_PARAMETER_TYPE"),
        (lambda p: rp.update_float_rand([], [], p), "UPDATE_PARAMETER_FAILED"),
        (lambda p: rp.update_float_rand([1, 2], [1], p), "UPDATE_PARAMETER_FAILED"),
        (lambda p: rp.update_float_rand([1, 2], [1, -1], p), "UPDATE_PARAMETER_FAILED"),
        (lambda p: rp.update_float_rand([1, 2], [0, 0], p), "UPDATE_PARAMETER_FAILED"),
        (lambda p: rp.update_float_rand([1, 2], [1, np.nan], p), "UPDATE_PARAMETER_FAILED"),
        (lambda p: rp.create_float_uniform_rand(2, 1), "UPDATE_PARAMETER_FAILED"),
        (lambda p: rp.create_int_parameter(1.5), "UPDATE_PARAMETER_FAILED"),
        (lambda p: rp.set_seed(2**32), "UPDATE_PARAMETER_FAILED"),
    ],
)
def test_a_bad_call_carries_rocals_status_and_changes_nothing(update, status):
    parameter = rp.create_float_rand([4], [1])
    with pytest.raises(rp.ParameterError) as caught:
        update(parameter)
    assert caught.value.status.name == status
    assert parameter.renew() == 4


def test_an_update_out_of_an_arguments_range_is_refused_while_its_pipeline_lives():
    gain = rp.Parameter(1.0, name="gain")
    pipe = pipeline(BLANKS[:2], lambda image: fn.brightness(image, brightness=gain))
    for copy in (pipe.build(), pickle.loads(pickle.dumps(pipe))):
        with pytest.raises(
            rp.ParameterError, match="`brightness`, from the parameter 'gain', must be at least"
        ):
            copy.parameters["gain"].update({"uniform": [-1, 1]})
        assert copy.peek().info.draws["brightness#0.brightness"].tolist() == [1, 1]
    del pipe
    gain.update(-1)
    assert gain.value == -1


@pytest.mark.parametrize("values", [range(3), np.arange(3), [0, 1, 2]], ids=type)
def test_values_of_any_kind_of_sequence_are_equally_frequent(values):
    assert (
        rp.Parameter({"values": values}).distribution
        == rp.Parameter({"values": [0, 1, 2], "frequencies": [1, 1, 1]}).distribution
    )
