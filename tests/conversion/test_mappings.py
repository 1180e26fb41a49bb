"""Every mapping is compared with its original. The cases are in `cases`."""

import importlib
from pathlib import Path

import pytest

from rocal_py.conversion import declare
from tests.conversion.harness import is_albumentations, parts_of

CASES = {
    path.stem: importlib.import_module(f"tests.conversion.cases.{path.stem}").CASES
    for path in sorted(Path(__file__).with_name("cases").glob("*.py"))
}


@pytest.mark.parametrize(
    "case", [pytest.param(case, id=f"{file}-{case}") for file, cases in CASES.items() for case in cases]
)
@pytest.mark.filterwarnings("ignore::UserWarning:albumentations")
def test_a_conversion_agrees_with_its_original(case):
    case.check()


def test_every_mapping_has_a_case():
    parts = [part for cases in CASES.values() for case in cases for part in parts_of(case.transform)]
    tested = {(is_albumentations(part), type(part).__name__) for part in parts}
    declared = {(True, name) for name in declare.albumentations}
    declared |= {(False, name) for name in declare.torchvision | declare.torchvision_v1}
    assert declared - tested == {(False, "ConvertBoundingBoxFormat")}  # it needs a reader; see test_convert
