"""A plan that breaks a rule is caught before a kernel trusts it."""

import numpy as np
import pytest

from rocal_py import fn
from rocal_py.plan import plan as plans
from rocal_py.plan.step import DEAD, FUSED, GATHER, OUTPUT, POINTWISE, SOURCE
from tests.ops.harness import pictures, pipeline, planned


def graph(image):
    return fn.invert(fn.resize(image, size=9))


@pytest.mark.parametrize(
    ("kind", "field", "value", "rule"),
    [
        (GATHER, "input", 10**6, "after its input"),
        (GATHER, "group", 2, "its input's group"),
        (SOURCE, "place", DEAD, "not computed"),
        (SOURCE, "place", FUSED, "in memory"),
        (SOURCE, "right", 99, "inside its image"),
        (POINTWISE, "width", 10, "size of its input"),
        (POINTWISE, "readers", 2, "one reader"),
        (POINTWISE, "left", 1, "tile's size"),
        (POINTWISE, "params", 10**6, "out of range"),
        (OUTPUT, "address", 0, "nowhere to write"),
    ],
)
def test_each_rule(kind, field, value, rule):
    plan = planned(pipeline(pictures(20, 30), graph))
    plan.validate()
    plan.table[field][np.flatnonzero(plan.table["kind"] == kind)[0]] = value
    with pytest.raises(AssertionError, match=rule):
        plan.validate()


def test_every_plan_in_the_tests_is_validated(monkeypatch):
    checked = []
    monkeypatch.setattr(plans, "check_table", lambda table, _: checked.append(len(table)))
    plan = planned(pipeline(pictures(20, 30), graph))
    assert checked == [plan.count]
