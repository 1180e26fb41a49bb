"""`explore()` in real JupyterLab, in Chromium. Nothing but loopback is reached."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time

import nbformat
import pytest

import rocal_py as rp
from rocal_py.graph.document import parse_document
from tests.helpers import ROOT

PATIENCE_MS = 180_000  # kernels may have to be compiled first
OFFLINE_CHROMIUM = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
OFFLINE_LAB = [
    "--LabApp.news_url=None",
    "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
    "--LabApp.extension_manager=readonly",
]


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        absent = pytest.fail if os.environ.get("ROCAL_PY_REQUIRE_BROWSER") else pytest.skip
        absent("there is no chromium on the PATH; on Debian, run `apt-get install chromium`")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=OFFLINE_CHROMIUM)
        page = browser.new_page(viewport={"width": 1280, "height": 900})
        page.set_default_timeout(PATIENCE_MS)
        yield page
        browser.close()


def start_lab(home, *arguments):
    """Starts JupyterLab with all its state under `home`. Gives its process, and its address as a template."""
    folders = "JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"
    token = secrets.token_hex()
    environment = {name: str(home / name) for name in folders} | {"JUPYTER_TOKEN": token, "PYTHONPATH": ROOT}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", *OFFLINE_LAB]
    server = subprocess.Popen(
        [sys.executable, "-m", "jupyterlab", *options, *arguments], env=os.environ | environment, cwd=ROOT
    )
    for _ in range(PATIENCE_MS // 100):
        for record in home.glob("JUPYTER_RUNTIME_DIR/jpserver-*.json"):
            if (text := record.read_text()).endswith("}"):
                return server, f"http://127.0.0.1:{json.loads(text)['port']}/lab/tree/{{}}?token={token}"
        if server.poll() is not None:
            break
        time.sleep(0.1)
    server.kill()
    pytest.fail("JupyterLab did not start")


@pytest.fixture
def lab(page, tmp_path, tmp_path_factory):
    server, address = start_lab(tmp_path_factory.mktemp("jupyter"), f"--notebook-dir={tmp_path}")
    yield address
    server.terminate()
    server.wait()


def run_cell(page, number):
    page.locator(".jp-Notebook .jp-CodeCell .jp-InputPrompt").nth(number).click()
    page.keyboard.press("Control+Enter")


def test_a_recipe_is_tuned_saved_and_loaded(page, lab, photos, tmp_path):
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    cells = [
        f"import rocal_py as rp\npipe = rp.load('heavy', data={str(photos)!r}, seed=0)\npipe.explore()",
        "pipe.parameters['mirror'].update({'values': [0, 1], 'frequencies': [7, 1]})",
    ]
    notebook = nbformat.v4.new_notebook(
        cells=[*map(nbformat.v4.new_code_cell, cells)],
        metadata={"kernelspec": {"name": "python3", "display_name": "Python 3"}},
    )
    nbformat.write(notebook, tmp_path / "tune.ipynb")
    (file := tmp_path / "tuned.yaml").write_text("from an earlier run of the cell")
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(lab.format("tune.ipynb"))
    page.get_by_text("| Idle").wait_for()
    run_cell(page, 0)

    def row(label):
        return page.locator(".rocal-row").filter(has=page.get_by_text(label, exact=True))

    picture = page.locator(".rocal-images img").first
    before = picture.get_attribute("src")
    row("angle").get_by_role("slider").first.press("PageDown")  # five steps
    expect(row("angle").get_by_role("textbox")).to_have_value("-20, 15")
    expect(picture).not_to_have_attribute("src", before)
    assert page.locator(".rocal-images").evaluate("one => one.getBoundingClientRect().right") <= 1280

    row("hue").get_by_role("textbox").fill("40")
    page.keyboard.press("Enter")
    page.get_by_text("Not applied: color_jitter").wait_for()
    expect(row("hue").get_by_role("textbox")).to_have_value("0.1")
    before = picture.get_attribute("src")
    page.get_by_role("checkbox", name="gaussian_blur").uncheck()
    expect(picture).not_to_have_attribute("src", before)
    run_cell(page, 1)
    expect(row("horizontal weight of 0").get_by_role("textbox")).to_have_value("7")

    page.get_by_role("button", name="Save as YAML").click()
    page.get_by_role("button", name="Replace it").click()
    page.get_by_text(f"Saved {file}").wait_for()
    nodes = parse_document(file.read_text(), file.name)["nodes"]
    assert (nodes[4]["angle"], nodes[5]["hue"], nodes[6]["disabled"]) == ({"uniform": [-20, 15]}, 0.1, True)
    assert picture.get_attribute("src") in rp.load(file).show()._repr_html_()
    assert not [url for url in requests if url.startswith("http") and not url.startswith("http://127.0.0.1:")]
