"""Changing a value in YAML text, against PyYAML's reading of the result."""

import copy

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rocal_py.graph.editing import with_value

KEYS = st.sampled_from(["a", "b", "$c", 3, "d e"])
SCALARS = st.sampled_from([None, True, 1, -0.5, 1e-07, "", "x, y", "# no", "é", "two\nlines"])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner))


@given(st.dictionaries(KEYS, VALUES, min_size=1), VALUES, st.sampled_from([True, False, None]), st.data())
def test_any_value_can_be_set(document, value, flow_style, data):
    text = yaml.safe_dump(document, default_flow_style=flow_style, allow_unicode=True, sort_keys=False)
    parent = expected = yaml.safe_load(text)
    path = []
    while True:
        path.append(data.draw(KEYS if isinstance(parent, dict) else st.integers(0, len(parent) - 1)))
        child = parent.get(path[-1]) if isinstance(parent, dict) else parent[path[-1]]
        if not (isinstance(child, dict | list) and child and data.draw(st.booleans())):
            break
        parent[path[-1]] = parent = copy.deepcopy(child)
    parent[path[-1]] = value
    assert yaml.safe_load(with_value(text, tuple(path), value)) == expected


@pytest.mark.parametrize(
    ("before", "path", "after"),
    [
        ("a: 1  # why\nb: 2\n", ("a",), "a: 7  # why\nb: 2\n"),
        ("a:  # empty\nb: 2", ("a", "c"), "a: {c: 7}  # empty\nb: 2"),
        ("a:\n  b: 1  # why\n# next\nc: 2\n", ("a", "d"), "a:\n  b: 1  # why\n  d: 7\n# next\nc: 2\n"),
        ("a:\n- 1\n- 2\n# next\nb: 2", ("a",), "a: 7\n# next\nb: 2"),
        ("a: &x 1\nb: *x", ("a",), "a: &x 7\nb: *x"),
        ("a: &x [1, 2]\nb: *x", ("b", 0), "a: &x [1, 2]\nb: [7, 2]"),
        ("a: &x {c: [1, 2]}\nb: {<<: *x}", ("b", "c", 1), "a: &x {c: [1, 2]}\nb: {<<: *x, c: [1, 7]}"),
    ],
)
def test_the_rest_of_the_text_stays(before, path, after):
    assert with_value(before, path, 7) == after
