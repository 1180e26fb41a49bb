"""Every public name has a docstring of its own, and the examples in the docstrings run."""

import doctest

import pytest

from rocal_py import builtins


@pytest.mark.parametrize("name", builtins.__all__)
def test_a_public_name_is_documented(name):
    doc = getattr(builtins, name).__doc__
    assert doc
    assert doc != type(getattr(builtins, name)).__doc__
    example = doctest.DocTestParser().get_doctest(doc, {}, name, None, None)
    assert not doctest.DocTestRunner(verbose=False).run(example).failed
