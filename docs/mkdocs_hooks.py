"""MkDocs hooks. The site has the checkout's layout, so that the same links work in both."""

import re
from pathlib import Path

from markdown import Extension, Markdown
from markdown.preprocessors import Preprocessor
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
PUBLISHED = "README.md CHANGELOG.md LICENSE docs/**/* examples/* notebooks/* pipelines/* configs/*"
API_PAGE = "docs/api.md"
API = """
# Python API

The ops of `fn` are in [Ops](ops.md).

::: rocal_py
::: rocal_py.plugin.loader.Loader
::: rocal_py.explore.panel.Panel
::: rocal_py.explore.sheet.Sheet
"""


class DoctestFences(Extension, Preprocessor):
    """Marks a docstring's `>>>` examples as code. Markdown would take them for quotations."""

    def extendMarkdown(self, md: Markdown) -> None:  # noqa: N802
        md.preprocessors.register(self, "doctest", priority=100)

    def run(self, lines: list[str]) -> list[str]:
        return re.sub(r"(?:\A|(?<=\n\n))>>> .*(\n.+)*", r"```pycon\n\g<0>\n```", "\n".join(lines)).split("\n")


def on_config(config: MkDocsConfig) -> None:
    """Orders the pages as the README's tables link to them, under its headings. The others follow."""
    config.markdown_extensions.append(DoctestFences())
    unlisted = {path.relative_to(ROOT).as_posix() for path in ROOT.glob("docs/**/*.md")}
    config.nav = [{"Home": "README.md"}]
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    for heading, text in re.findall(r"^##+ (.+)\n((?:(?!##).*\n)*)", readme, re.MULTILINE):
        rows = "".join(re.findall(r"^\|.*", text, re.MULTILINE))
        links = dict.fromkeys(re.findall(r"\]\((docs/[^)#]+\.md)\)", rows))
        if pages := [page for page in links if page in unlisted]:
            config.nav.append({heading: pages})
            unlisted -= {*pages}
    config.nav.append({"More": [*sorted(unlisted), API_PAGE, "CHANGELOG.md"]})


def on_files(files: Files, config: MkDocsConfig) -> Files:
    """Returns the theme's files, the published ones at their paths in the checkout, and the API page."""
    themes = [file for file in files if file.src_dir != config.docs_dir]
    paths = [path for pattern in PUBLISHED.split() for path in ROOT.glob(pattern) if path.is_file()]
    published = [
        File(path.relative_to(ROOT).as_posix(), str(ROOT), config.site_dir, config.use_directory_urls)
        for path in paths
        if not path.match("docs/*.py") and path.suffix != ".pyc"
    ]
    return Files([*themes, *published, File.generated(config, API_PAGE, content=API)])
