import sys

import numpy as np
import pytest

import rocal_py as rp
from rocal_py import fn
from rocal_py.parameters.notation import write_distribution
from tests.explore.looking import RED, Page, over_files, solid
from tests.ops.harness import pipeline


def brightened(photos, distribution):
    gain = rp.Parameter(distribution, name="gain")
    pipe = over_files(photos, lambda x: {"images": fn.brightness(fn.resize(x, size=24), brightness=gain)})
    panel = pipe.explore(2)
    return pipe, panel, list(panel.sliders["gain"].widgets.values())


@pytest.mark.parametrize(
    ("before", "slider", "value", "after"),
    [
        (1, 0, 0.5, 0.5),
        ({"uniform": [0.6, 1.4]}, 0, (0.2, 0.3), {"uniform": [0.2, 0.3]}),
        ({"log_uniform": [1, 2], "per": "batch"}, 0, (0.2, 0.3), {"log_uniform": [0.2, 0.3], "per": "batch"}),
        ({"normal": [1, 0.1], "clip": [0, 2]}, 1, 0.3, {"normal": [1, 0.3], "clip": [0, 2]}),
        ({"beta": [1, 1]}, 0, 4, {"beta": [4, 1]}),
        ({"values": [0.5, 1], "frequencies": [1, 0]}, 1, 2, {"values": [0.5, 1], "frequencies": [1, 2]}),
        ({"linear": {0: 1, 9: 2}}, 0, 0.5, {"linear": {0: 0.5, 9: 2}, "by": "epoch"}),
        ({"uniform": [0, {"linear": {0: 1}}]}, 1, 2, {"uniform": [0, {"linear": {0: 2}, "by": "epoch"}]}),
    ],
)
def test_a_slider_updates_its_parameter_and_the_pictures(photos, before, slider, value, after):
    pipe, panel, sliders = brightened(photos, before)
    pictures = panel.images.value
    sliders[slider].value = value
    assert write_distribution(pipe.parameters["gain"].distribution) == after
    assert pictures != panel.images.value == pipe.show(2)._repr_html_()


def test_a_browsers_rounding_changes_nothing(photos):
    pipe, _, (slider,) = brightened(photos, {"uniform": [0.123, 1.4]})
    slider.value = 0.12, 1.3999999999999997
    assert write_distribution(pipe.parameters["gain"].distribution) == {"uniform": [0.123, 1.4]}
    slider.value = 0.12, 2.6999999999999993
    assert write_distribution(pipe.parameters["gain"].distribution) == {"uniform": [0.123, 2.7]}


def test_a_slider_stays_within_what_the_ops_take():
    chance, side, area = (
        rp.Parameter(0.1, name="p"),
        rp.Parameter(24, name="side"),
        rp.Parameter(1, name="area"),
    )

    def graph(x):
        return fn.invert(fn.random_resized_crop(x, size=side, random_area=(area, 1)), p=chance)

    panel = pipeline(solid(RED, 32, 32)[None], graph).explore(1)
    (p,), (side,), (area,) = (panel.sliders[name].widgets.values() for name in ("p", "side", "area"))
    assert [(one.min, one.max, one.step) for one in (p, side, area)] == [
        (0, 1, 0.01),
        (1, 72, 1),
        (0.01, 1, 0.01),
    ]


def test_a_value_that_the_pipeline_refuses_is_taken_back(photos):
    pipe, panel, (mean, _) = brightened(photos, {"normal": [1, 0.1]})
    mean.value = 0.1  # it could then draw a negative brightness
    assert "Not applied" in panel.message.value
    assert write_distribution(pipe.parameters["gain"].distribution) == {"normal": [1, 0.1]}
    mean.value = 2
    assert not panel.message.value


def test_the_views_and_the_epoch_choose_what_is_shown(photos):
    pipe, panel, _ = brightened(photos, {"uniform": [0, 1]})
    panel.view.value, panel.sample.value, panel.epoch.value = "Nodes", 9, 3
    assert panel.images.value == pipe.show(sample=9, nodes=True, epoch=3)._repr_html_()


def test_the_tuned_pipeline_is_saved_but_over_no_other_file(photos, tmp_path):
    pipe, panel, (slider,) = brightened(photos, 1)
    (theirs := tmp_path / "<i>theirs.yaml").write_text("mine")
    panel.path.value = str(theirs)
    panel.save.click()
    assert theirs.read_text() == "mine"
    assert "i" not in Page(panel.message.value).tags
    assert "Not saved" in panel.message.value
    panel.path.value = str(tmp_path / "tuned.yaml")
    for value in 0.25, 2:
        slider.value = value
        panel.save.click()
        assert np.array_equal(rp.load(panel.path.value).peek().images, pipe.peek().images)


def test_without_parameters_or_ipywidgets_it_says_what_to_do(photos, monkeypatch):
    pipe = over_files(photos, lambda x: {"images": x})
    assert "no live parameters" in pipe.explore().message.value
    monkeypatch.delitem(sys.modules, "rocal_py.explore.panel")
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with pytest.raises(rp.RocalError, match=r"pip install 'rocal-py\[notebook\]'"):
        pipe.explore()
