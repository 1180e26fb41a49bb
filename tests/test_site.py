"""`make docs`. The build is strict, so a link to a missing page or heading fails it."""

import json
import subprocess
import sys

from tests.helpers import ROOT


def test_the_site_has_every_page_and_can_find_the_api(tmp_path):
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", tmp_path]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    home = (tmp_path / "index.html").read_text(encoding="utf-8")
    for page in ROOT.glob("docs/**/*.md"):
        assert f'href="{page.relative_to(ROOT).with_suffix(".html")}" class="md-nav__link"' in home
    index = json.loads((tmp_path / "search" / "search_index.json").read_text(encoding="utf-8"))
    texts = {entry["location"]: entry["text"] for entry in index["docs"]}
    assert "Builds the pipeline in a YAML file" in texts["docs/api.html#rocal_py.load"]
    assert "docs/ops.html#rotate" in texts
