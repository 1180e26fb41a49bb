"""Imports point one way, as docs/architecture.md says."""

import ast
import graphlib

import pytest

from tests.helpers import ROOT

LAYERS = [
    "types limits markup",
    "errors",
    "system",
    "builtins",
    "parameters formulas plan",
    "kernels arguments",
    "codecs",
    "primitives",
    "sources samples",
    "fetch",
    "lowering",
    "ops",
    "graph",
    "engine signatures",
    "compat",
    "readers decoders random",
    "fn",
    "pipeline",
    "plugin explore conversion",
    "reference",
    "cli",
]
LEVELS = {name: level for level, layer in enumerate(LAYERS) for name in layer.split()}
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "rocal_py").rglob("*.py")
}
LAZY_CONVENIENCES = {"rocal_py.pipeline": ("explore", "plugin")}
"""`pipe.loader()`, `pipe.show()` and their like import these when they are called."""


def imported_by(source):
    """Our modules that some code imports, in any form and at any depth."""
    names = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, "the kernel cache follows only absolute imports"
            children = (f"{node.module}.{alias.name}" for alias in node.names)
            names |= {child if child in MODULES else node.module for child in children}
    return names & MODULES.keys()


def package_of(module):
    return module.partition(".")[2].partition(".")[0]


GRAPH = {
    module: {
        imported
        for imported in imported_by(path.read_text())
        if package_of(imported) not in LAZY_CONVENIENCES.get(module, ())
    }
    for module, path in MODULES.items()
}


@pytest.mark.parametrize(
    "source",
    [
        "import rocal_py.engine.session",
        "from rocal_py.engine import session",
        "def f():\n    from rocal_py.engine.session import Session",
    ],
)
def test_every_form_of_import_is_seen(source):
    assert imported_by(source) == {"rocal_py.engine.session"}


def test_imports_point_down_the_layers():
    """Only the command line may use the package as its users do."""
    for module, imports in GRAPH.items():
        own = package_of(module)
        for other in map(package_of, imports) if own else ():
            assert other == own or (LEVELS[other] < LEVELS[own] if other else own == "cli"), (module, other)


def test_no_modules_import_each_other():
    graphlib.TopologicalSorter(GRAPH).prepare()


def test_ops_and_lowering_know_no_kernel():
    for module, imports in GRAPH.items():
        if package_of(module) in ("ops", "lowering", "graph"):
            assert "kernels" not in map(package_of, imports), module
