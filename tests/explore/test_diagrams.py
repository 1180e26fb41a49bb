"""The graph's image, a parameter's plot, and the account of the plan."""

import re
from xml.etree import ElementTree

import numpy as np
import pytest

import rocal_py as rp
from rocal_py import fn
from rocal_py.graph.files import shipped
from rocal_py.graph.to_yaml import describe_arguments
from tests.explore.looking import Page, over_files


def marks(svg, tag):
    return [mark.attrib for mark in ElementTree.fromstring(svg).findall(f".//{{*}}{tag}")]


def test_the_graph_needs_no_data_and_draws_copies_once():
    svg = rp.load("dino")._repr_svg_()
    texts = Page(svg).texts
    assert {"photo: decoders.image", "first/flip", "local/flip ×8", "→ views", "a list of 10"} <= set(texts)
    assert any(text.startswith("file_root: $data, ") for text in texts)
    assert texts.count("3-channel float32 NCHW (normalised)") == 3


@pytest.mark.parametrize("recipe", shipped("pipelines"))
def test_the_graph_wraps_its_arguments_and_fits_a_notebook(recipe):
    pipe = rp.load(recipe)
    root = ElementTree.fromstring(pipe._repr_svg_())
    assert float(root.get("width")) <= 800
    texts = root.findall(".//{*}text")
    assert all(float(text.get("x")) + 7.25 * len(text.text) <= float(root.get("width")) for text in texts)
    shown = "".join(text.text for text in texts).replace(" ", "")
    for node in (node for node in pipe.graph.nodes if node.op.role != "accessor"):
        assert describe_arguments(pipe.graph, node).replace(" ", "") in shown


def test_edges_join_each_node_to_its_inputs(photos):
    svg = over_files(photos, lambda x: {"out": fn.blend(fn.invert(x), fn.flip(x, vertical=1))})._repr_svg_()
    dots = [(float(dot["cx"]), float(dot["cy"])) for dot in marks(svg, "circle")]
    paths = [[*map(float, re.findall(r"[\d.]+", path["d"]))] for path in marks(svg, "path")]
    edges = {(dots.index(tuple(path[:2])), dots.index(tuple(path[-2:]))) for path in paths}
    assert edges == {(0, 1), (1, 2), (1, 3), (2, 4), (3, 4), (4, 5)}
    assert dots[2][0] != dots[3][0]


def test_displaying_an_unfinished_pipeline_leaves_it_open(photos):
    with rp.Pipeline() as pipe:
        files, _ = fn.readers.file(photos)
        assert pipe._repr_svg_() is None
        pipe.set_outputs(fn.decoders.image(files))
    assert "decoders.image" in pipe._repr_svg_()


def bar_heights(distribution, integer=False):
    bars = marks(rp.Parameter(distribution, integer=integer)._repr_svg_(), "rect")[1:]
    heights = np.array([float(bar["height"]) for bar in bars])
    return heights / heights.max()


def test_a_distribution_plots_how_often_each_value_comes():
    assert bar_heights({"values": [0, 1, 5], "frequencies": [1, 2, 4]}) == pytest.approx(
        [0.25, 0.5, 1], abs=0.02
    )
    assert bar_heights({"uniform": [0, 1], "per": "batch"}).min() > 0.85
    assert bar_heights({"uniform": [0, 49]}, integer=True).min() > 0.85
    assert bar_heights(3).tolist() == [1]
    assert 15 < bar_heights({"normal": [0, 1]}).argmax() < 25


def test_a_schedule_plots_its_course():
    svg = rp.Parameter({"piecewise": {0: 1, 400: 3, 800: 2}, "by": "step"})._repr_svg_()
    (line,) = marks(svg, "polyline")
    first, second, third = dict.fromkeys(float(point.split(",")[1]) for point in line["points"].split())
    assert third == pytest.approx((first + second) / 2)
    assert second < first  # higher on the page
    assert {"step", "400", "800", "1", "3"} <= set(Page(svg).texts)


def passes(report):
    return {
        label: float(times) for times, label in re.findall(r"^ +[\d,.]+ +(\d+\.\d\d)  (.+)$", report, re.M)
    }


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_explain_says_first_if_its_times_are_not_the_devices(photos, device):
    pipe = over_files(photos, lambda x: {"images": fn.resize(x, size=20)}, batch_size=1).build()
    pipe.settings = pipe.settings._replace(device=device)
    first = pipe.explain().splitlines()[0]
    assert ("are the CPU's" in first) == ("rocal-py bench" in first) == (device == "cuda")


def test_explain_tells_what_the_planner_did(photos):
    def graph(x):
        x = fn.brightness(fn.resize(fn.center_crop(x, crop=35), size=20), brightness=0.5)
        return {"images": fn.normalize(fn.gaussian_blur(x, sigma=1), stats="imagenet")}

    pipe = over_files(photos, graph, batch_size=1)
    report = pipe.explain()
    assert passes(report) == {"resize + brightness": 1, "gaussian_blur + normalize → batch": 1}
    assert "strides: center_crop" in report
    assert f"reads {35 * 35 / (70 * 120):.0%} of an image" in report
    assert re.search(r"no cache +cache: decoded\n +read .*\n +plan .*\n +decode .*\n +kernels ", repr(report))
    pipe.session.maker.fuse = False
    assert not any("+" in label for label in passes(pipe.explain()))
