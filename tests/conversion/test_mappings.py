"""Every mapping is compared with its original. The cases are in `cases`."""

import importlib
from pathlib import Path

import albumentations as A  # noqa: N812
import pytest

import rocal_py as rp
from rocal_py.conversion import declare
from rocal_py.graph.to_yaml import digest
from tests.conversion.harness import composed, is_albumentations, parts_of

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
    declared |= {(False, name) for name in declare.torchvision | declare.torchvision_v1 | declare.timm}
    assert declared - tested == {(False, "ConvertBoundingBoxFormat")}  # it needs a reader; see test_convert


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("file", CASES)
def test_a_conversion_survives_both_kinds_of_file(file, tmp_path):
    for case in CASES[file]:
        pipe = rp.convert(transform := composed(case.transform, case.item), seed=0)
        text = pipe.to_yaml(tmp_path / "ours.yaml")
        assert "control." not in text, case
        assert digest(rp.load(tmp_path / "ours.yaml").graph) == digest(pipe.graph), case
        if is_albumentations(transform):
            A.save(transform, tmp_path / "theirs.json")
            assert rp.convert(tmp_path / "theirs.json", seed=0).to_yaml() == text, case
