"""Runs the manual. A page's `python` blocks run in order, in an empty folder; a `py` block is a fragment."""

import json
import re
import subprocess
import sys

import jsonschema
import pytest
from markdown_it import MarkdownIt

from rocal_py.graph.document import parse_document
from rocal_py.reference import SCHEMA
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    """The text of each, by the line that it starts on."""
    tokens = MarkdownIt().parse(page.read_text(encoding="utf-8"))
    return {
        token.map[0] + 2: token.content
        for token in tokens
        if token.type == "fence" and token.info == language
    }


def pipelines(page):
    return {line: text for line, text in blocks(page, "yaml").items() if is_whole(text)}


def is_whole(text):
    return all(re.search(f"^{section}:", text, re.MULTILINE) for section in ("nodes", "outputs"))


def each(pages):
    return pytest.mark.parametrize("page", list(pages), ids=lambda page: page.name)


@each(page for page in PAGES if blocks(page, "python") or pipelines(page))
def test_a_page_runs(page, tmp_path):
    """A `yaml` block that starts with a comment such as `# train.yaml` is there as that file."""
    (folder := tmp_path / "empty").mkdir()
    for text in blocks(page, "yaml").values():
        if name := re.match(r"# ([\w-]+\.yaml)\b", text):
            (folder / name[1]).write_text(text, encoding="utf-8")
    script = ""
    for line, text in blocks(page, "python").items():  # on the page's own lines, for the traceback
        script += "\n" * (line - 1 - script.count("\n")) + text
    for line, text in pipelines(page).items():  # last, because they may use ops that the page declares
        (file := tmp_path / f"{page.stem}.yaml.{line}").write_text("\n" * (line - 1) + text, encoding="utf-8")
        script += f"\nimport rocal_py\nrocal_py.load({str(file)!r})"
    (program := tmp_path / f"{page.stem}-page.py").write_text(script, encoding="utf-8")
    result = subprocess.run(
        [sys.executable, program], capture_output=True, text=True, cwd=folder, timeout=600
    )
    assert result.returncode == 0, result.stderr[-3000:]


@each(page for page in PAGES if blocks(page, "yaml"))
def test_a_pages_nodes_fit_the_schema(page):
    validator = jsonschema.Draft7Validator(json.loads(SCHEMA.read_text(encoding="utf-8")))
    for line, text in blocks(page, "yaml").items():
        document = parse_document(text, f"{page.name}:{line}")
        if isinstance(document, list) or is_whole(text):
            validator.validate(document if is_whole(text) else {"nodes": document, "outputs": []})


@each(PAGES)
def test_a_pages_links_lead_to_files(page):
    tokens = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    targets = [
        child.attrs.get("href") or child.attrs.get("src")
        for token in tokens
        for child in token.children or ()
    ]
    paths = [target.partition("#")[0] for target in targets if target and "://" not in target]
    assert [path for path in paths if not (page.parent / path).exists()] == []
