import re

import nbformat
import pytest
from nbclient import NotebookClient

from tests.helpers import ROOT


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_is_stored_clean_and_runs(path, tmp_path, monkeypatch):
    notebook = nbformat.read(path, as_version=4)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs or cell.execution_count for cell in code), "clear its outputs"
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # a small network gains nothing from more, on a busy machine
    NotebookClient(notebook, timeout=600).execute(cwd=str(tmp_path))
    shown = [str(output.get("data")) for cell in code for output in cell.outputs]
    assert any("data:image/jpeg" in output or "data:image/webp" in output for output in shown)
    assert not any(tmp_path.iterdir())


def test_links_stay_within_the_folder_that_the_documented_command_serves():
    (served,) = re.findall(
        r"^jupyter lab --notebook-dir (\S+)", (ROOT / "docs/notebooks.md").read_text(), re.M
    )
    for path in ROOT.glob("notebooks/*.ipynb"):
        texts = [
            cell.source for cell in nbformat.read(path, as_version=4).cells if cell.cell_type == "markdown"
        ]
        for link in re.findall(r"\]\((?!http)([^)#]+)", " ".join(texts)):
            target = (path.parent / link).resolve()
            assert target.is_file(), link
            assert target.is_relative_to((ROOT / served).resolve()), link
