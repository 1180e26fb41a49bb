"""The source says what each thing is, and the examples in its docstrings run."""

import ast
import doctest
import importlib
import inspect
import re

import pytest

import rocal_py as rp
from rocal_py.plugin.loader import Loader
from rocal_py.reference.catalog import shipped_ops
from tests.test_imports import MODULES

TEXTS = {name: path.read_text(encoding="utf-8") for name, path in MODULES.items()}


def public_functions():
    yield from (getattr(rp, name) for name in rp.__all__ if inspect.isfunction(getattr(rp, name)))
    yield from (rp.fn.one_of, rp.fn.some_of, rp.fn.uniform, rp.random.coin_flip, rp.random.normal)
    for owner in (rp.Pipeline, rp.Parameter, Loader):
        yield from (
            value for name, value in vars(owner).items() if inspect.isfunction(value) and name[0] != "_"
        )
    for op in shipped_ops():
        family, _, name = op.name.rpartition(".")
        if family != "control":
            yield getattr(getattr(rp.fn, family) if family else rp.fn, name)


def test_every_module_class_and_exported_function_has_a_docstring():
    missing = []
    for module, text in TEXTS.items():
        tree = ast.parse(text)
        classes = [node for node in ast.walk(tree) if isinstance(node, ast.ClassDef)]
        functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
        exported = [node for name, node in functions.items() if not name.startswith("_")]
        nodes = tree, *classes, *exported
        missing += [(module, getattr(node, "name", "")) for node in nodes if not ast.get_docstring(node)]
    assert missing == []


@pytest.mark.parametrize("function", list(public_functions()), ids=lambda function: function.__qualname__)
def test_a_public_function_gives_its_arguments_and_its_result(function):
    text, signature = inspect.getdoc(function), inspect.signature(function)
    assert signature.parameters.keys() - {"self"} <= {*re.findall(r"^    \*{0,2}(\w+):", text, re.MULTILINE)}
    assert signature.return_annotation is None or "Returns" in text


@pytest.mark.parametrize(
    "module", [name for name, text in TEXTS.items() if re.search(r"^ *>>> ", text, re.M)]
)
def test_the_examples_run(module):
    failed, attempted = doctest.testmod(importlib.import_module(module), extraglobs={"__name__": "example"})
    assert attempted
    assert not failed
