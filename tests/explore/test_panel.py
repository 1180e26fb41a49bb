import sys

import numpy as np
import pytest
from IPython.core.interactiveshell import InteractiveShell

import rocal_py as rp
from rocal_py import fn
from rocal_py.explore.controls import groups_of
from rocal_py.graph.document import parse_document, read_document
from rocal_py.graph.files import shipped
from rocal_py.parameters.notation import write_distribution
from rocal_py.reference.catalog import shipped_ops
from tests.explore.looking import Page, over_files

BLOCKS = """
vars: {data: null, side: 24, views: 2, last: 5}  # kept
blocks:
  view:
    args: {gain: 1, side: $side}
    nodes:
      - op: resize
        size: $side
      - {op: brightness, brightness: $gain}
nodes:
  - {op: readers.file, file_root: $data}
  - {op: decoders.image, name: photo}
  - {op: view, name: plain, input: photo, copies: $views}
  - {op: view, input: photo, gain: 0.5}
  - {op: invert, p: {piecewise: {0: 1, $last: 0}}}
  - {op: one_of, name: images, options: [{op: hsv_gain}, [{op: flip, vertical: true}]]}
outputs: [plain, images]
"""


def message(panel):
    return "".join(Page(panel.message.value).texts)


def saved(panel, tmp_path, **overrides):
    """The saved file's data, once the file is known to give the pictures that the panel shows."""
    panel.path.value = str(tmp_path / "tuned.yaml")
    panel.save.click()
    loaded = rp.load(panel.path.value, **overrides)
    assert loaded.show(2, epoch=panel.epoch.value)._repr_html_() == panel.images.value
    return read_document(tmp_path / "tuned.yaml")


def brightened(photos, distribution):
    gain = rp.Parameter(distribution, name="gain")
    pipe = over_files(photos, lambda x: {"images": fn.brightness(fn.resize(x, size=24), brightness=gain)})
    panel = pipe.explore(2)
    return pipe, panel, panel.nodes["brightness"].rows


@pytest.fixture
def heavy(photos):
    return rp.load("heavy", data=photos, size=32, seed=0).explore(2)


@pytest.fixture
def blocks(photos, tmp_path):
    (tmp_path / "blocks.yaml").write_text(BLOCKS, encoding="utf-16", newline="\r\n")
    return rp.load(tmp_path / "blocks.yaml", data=photos).explore(2)


def test_a_recipe_is_tuned_and_saved_with_its_vars_and_comments(heavy, photos, tmp_path):
    for node, label, value in [
        ("rotate", "angle", (-20, 40)),
        ("random_resized_crop", "size", 40),
        ("random_resized_crop", "random_area", (0.9, 1)),
        ("color_jitter", "hue", 0.4),
    ]:
        before = heavy.images.value
        heavy.nodes[node].rows[label].slider.value = value
        assert heavy.images.value != before
    document = saved(heavy, tmp_path)
    assert document["nodes"][2] == {"op": "random_resized_crop", "size": "$size", "random_area": [0.9, 1]}
    assert document["nodes"][4]["angle"] == {"uniform": [-20, 40]}
    original = shipped("pipelines")["heavy"].read_text()
    assert document["vars"] == parse_document(original, "")["vars"] | {"data": str(photos), "size": 40}
    assert (tmp_path / "tuned.yaml").read_text().count("#") == original.count("#")
    assert rp.load(heavy.path.value, size=16).peek(1).images.shape == (1, 3, 16, 16)
    assert np.array_equal(heavy.load().peek().images, rp.load(heavy.path.value).peek().images)


def test_a_switch_turns_off_its_node_and_no_draw_changes(heavy, photos, tmp_path):
    before = heavy.images.value
    heavy.nodes["rotate"].switch.value = heavy.nodes["images: normalize"].switch.value = False
    saved(heavy, tmp_path)
    lines = shipped("pipelines")["heavy"].read_text().splitlines()
    text = "\n".join(line for line in lines if "op: rotate" not in line and "op: normalize" not in line)
    (tmp_path / "without.yaml").write_text(text.replace("outputs:", "  - {op: copy, name: images}\noutputs:"))
    without = rp.load(tmp_path / "without.yaml", data=photos, size=32, seed=0)
    assert np.array_equal(heavy.load().peek().images, without.peek().images)
    heavy.nodes["rotate"].switch.value = heavy.nodes["images: normalize"].switch.value = True
    assert heavy.images.value == before
    assert heavy.nodes["decoders.image"].switch.disabled


def test_only_a_node_from_image_to_image_can_be_disabled(tmp_path):
    (tmp_path / "bad.yaml").write_text(BLOCKS.replace("name: photo", "name: photo, disabled: true"))
    with pytest.raises(
        rp.GraphError, match=r"bad.yaml:12: decoders.image: `disabled` is for a node that takes"
    ):
        rp.load(tmp_path / "bad.yaml")


def test_a_blocks_argument_called_disabled_gets_a_control_and_no_switch():
    groups = groups_of(parse_document(BLOCKS.replace("gain", "disabled").replace("hsv_disabled", "hue"), ""))
    (call,) = (group for group in groups if group.title == "view")
    assert call.is_on is None
    assert {control.label: control.value for control in call.controls}["disabled"] == 0.5


def test_blocks_choices_and_copies_are_tuned_where_the_file_says_them(blocks, tmp_path):
    blocks.nodes["plain: view"].rows["gain"].slider.value = 1.5
    blocks.nodes["plain: view"].rows["copies"].slider.value = 3
    blocks.nodes["view"].rows["side"].slider.value = 20
    blocks.nodes["resize"].more.value = blocks.nodes["images: one_of"].more.value = True
    blocks.nodes["images: one_of"].rows["weight of flip"].slider.value = 2
    blocks.nodes["images: one_of"].rows["p"].slider.value = 0.5
    blocks.nodes["flip"].rows["vertical"].slider.value = 0
    blocks.nodes["resize"].rows["max_size"].box.value = "64, 64"
    assert blocks.nodes["plain: view"].rows["side"].box.value == "20"
    document = saved(blocks, tmp_path)
    assert [document["vars"][name] for name in ("side", "views")] == [20, 3]
    assert [node.get("gain") for node in document["nodes"][2:4]] == [1.5, 0.5]
    assert (document["nodes"][-1]["weights"], document["nodes"][-1]["p"]) == ([1, 2], 0.5)
    assert document["blocks"]["view"]["nodes"][0]["max_size"] == [64, 64]


def test_an_op_with_no_arguments_keeps_its_other_random_ranges(blocks, tmp_path):
    blocks.nodes["hsv_gain"].rows["value"].slider.value = 0.5, 1.4
    assert saved(blocks, tmp_path)["nodes"][-1]["options"][0] == {
        "op": "hsv_gain",
        "hue": {"uniform": [0.985, 1.015]},
        "saturation": {"uniform": [0.3, 1.7]},
        "value": {"uniform": [0.5, 1.4]},
    }


def test_moving_a_schedules_point_shows_its_epoch(blocks, photos, tmp_path):
    blocks.nodes["invert"].rows["p at epoch 5"].slider.value = 0.5
    assert blocks.epoch.value == 5
    blocks.nodes["invert"].rows["last"].slider.value = 9
    assert blocks.epoch.value == 9
    assert saved(blocks, tmp_path)["nodes"][4]["p"] == {"piecewise": {0: 1, "$last": 0.5}}
    pipe, panel, rows = brightened(photos, {"linear": {0: 1, 12: 2}, "by": "step"})
    rows["brightness at step 12"].slider.value = 0.5
    assert panel.epoch.value == 12 / len(pipe) == 2


@pytest.mark.parametrize(
    ("before", "label", "value", "after"),
    [
        (1, "", 0.5, 0.5),
        ({"uniform": [0.6, 1.4]}, "", (0.2, 0.3), {"uniform": [0.2, 0.3]}),
        (
            {"log_uniform": [1, 2], "per": "batch"},
            "",
            (0.2, 0.3),
            {"log_uniform": [0.2, 0.3], "per": "batch"},
        ),
        ({"normal": [1, 0.1], "clip": [0, 2]}, " stddev", 0.3, {"normal": [1, 0.3], "clip": [0, 2]}),
        ({"beta": [1, 1]}, " alpha", 3, {"beta": [3, 1]}),
        (
            {"values": [0.5, 1], "frequencies": [1, 0]},
            " weight of 1",
            2,
            {"values": [0.5, 1], "frequencies": [1, 2]},
        ),
        ({"values": [0.5]}, " value 1", 2, {"values": [2], "frequencies": [1]}),
        ({"linear": {0: 1, 9: 2}}, " at epoch 0", 0.5, {"linear": {0: 0.5, 9: 2}, "by": "epoch"}),
        (
            {"uniform": [0, {"linear": {0: 1}}]},
            " to at epoch 0",
            2,
            {"uniform": [0, {"linear": {0: 2}, "by": "epoch"}]},
        ),
    ],
)
def test_a_slider_updates_a_live_parameter_and_the_pictures(photos, before, label, value, after):
    pipe, panel, rows = brightened(photos, before)
    pictures = panel.images.value
    rows[f"brightness{label}"].slider.value = value
    assert write_distribution(pipe.parameters["gain"].distribution) == after
    assert pictures != panel.images.value == pipe.show(2)._repr_html_()


def test_a_browsers_rounding_changes_nothing(photos):
    pipe, _, rows = brightened(photos, {"uniform": [0.123, 1.4]})
    rows["brightness"].slider.value = 0.12, 1.3999999999999997
    assert write_distribution(pipe.parameters["gain"].distribution) == {"uniform": [0.123, 1.4]}
    rows["brightness"].slider.value = 0.12, 2.6999999999999993
    assert write_distribution(pipe.parameters["gain"].distribution) == {"uniform": [0.123, 2.7]}


@pytest.mark.parametrize(
    ("node", "label", "span"),
    [
        ("{op: hue, hue: {normal: [0, 5]}}", "hue mean", (-180, 180, 1)),
        ("{op: rotate, angle: 10}", "angle", (-180, 180, 1)),
        ("{op: hsv_gain}", "hue", (0.955, 1.045, 0.0005)),
        ("{op: invert, p: 0.1}", "p", (0, 1, 0.01)),
        ("{op: random_resized_crop, size: 24}", "size", (1, 72, 1)),
        ("{op: random_resized_crop, size: 24}", "random_area", (0.01, 1, 0.01)),
        ("{op: rotate}", "fill_value", (0, 255, 1)),
        ("{op: center_crop, size: 24}", "size", (1, 72, 1)),
    ],
)
def test_a_span_comes_from_the_argument(node, label, span):
    (group,) = groups_of(parse_document(f"nodes: [{node}]", ""))
    assert {control.label: control for control in group.controls}[label].span == span


def test_every_number_of_every_op_and_recipe_has_a_control_that_reaches_it():
    bare = [{"nodes": [{"op": op.name}]} for op in shipped_ops() if not op.needs_argument]
    recipes = [read_document(path) for path in shipped("pipelines").values()]
    for document in (*bare, *recipes):
        for control in (control for group in groups_of(document) for control in group.controls):
            if control.value is not None:
                low, high, step = control.span
                assert low - step <= min(control.numbers) <= max(control.numbers) <= high + step, control
                assert low < high, control
    for recipe in recipes:
        paths = [control.path for group in groups_of(recipe) for control in group.controls]
        for path in numbers_in({name: recipe.get(name) for name in ("parameters", "blocks", "nodes")}):
            is_mirror_or_default = "values" in path or "args" in path
            assert is_mirror_or_default or any(path[: len(one)] == one for one in paths), path


def numbers_in(data, path=()):
    if isinstance(data, dict | list):
        for key, item in data.items() if isinstance(data, dict) else enumerate(data):
            yield from numbers_in(item, (*path, key))
    elif type(data) in (int, float):
        yield path


def test_a_typed_value_is_taken_as_it_is_or_refused(heavy, tmp_path):
    contrast = heavy.nodes["color_jitter"].rows["contrast"]
    contrast.box.value = "40"
    assert contrast.slider.value == 40
    heavy.nodes["rotate"].rows["angle"].box.value = "−20"
    assert "takes a list of two numbers" in message(heavy)
    heavy.nodes["rotate"].rows["angle"].box.value = "-20, -20"
    for text in "2", "much", "[":
        (hue := heavy.nodes["color_jitter"].rows["hue"]).box.value = text
        assert message(heavy).startswith("Not applied: ")
        assert (hue.box.value, hue.slider.value) == ("0.1", 0.1)
    rotate, jitter = saved(heavy, tmp_path)["nodes"][4:6]
    assert (rotate["angle"], jitter["contrast"], jitter["hue"]) == ({"uniform": [-20, -20]}, 40, 0.1)


def test_a_slider_steps_over_a_whole_number_that_is_refused(heavy):
    size = heavy.nodes["gaussian_blur"].rows["kernel_size"].slider
    size.value += 1
    assert (size.value, message(heavy)) == (9, "")


def test_a_refused_move_is_taken_back_from_the_slider(photos, tmp_path):
    pipe, panel, rows = brightened(photos, {"normal": [1, 0.1]})
    rows["brightness mean"].slider.value = 0.1  # it could then draw a negative brightness
    assert message(panel).startswith("Not applied: brightness: `brightness` must be at least 0")
    assert rows["brightness mean"].slider.value == 1
    assert write_distribution(pipe.parameters["gain"].distribution) == {"normal": [1, 0.1]}
    assert saved(panel, tmp_path)["parameters"]["gain"]["normal"] == [1, 0.1]


def test_an_update_from_another_cell_is_shown_and_kept(photos, tmp_path, monkeypatch):
    shell = InteractiveShell()
    monkeypatch.setattr("rocal_py.explore.panel.get_ipython", lambda: shell)
    pipe, panel, _ = brightened(photos, 1)
    shell.user_ns["gain"] = gain = pipe.parameters["gain"]
    shell.run_cell("gain.update({'normal': [9, 0.1]})")
    rows = panel.nodes["brightness"].rows
    assert rows["brightness mean"].slider.value == 9
    assert panel.images.value == pipe.show(2)._repr_html_()
    gain.update({"normal": [2, 0.1]})  # as a thread might, with no cell
    rows["brightness stddev"].slider.value = 0.2
    assert saved(panel, tmp_path)["parameters"]["gain"]["normal"] == [2, 0.2]
    panel.close()
    assert panel._after_cell not in shell.events.callbacks["post_run_cell"]


def test_the_views_and_the_epoch_choose_what_is_shown(photos):
    _, panel, _ = brightened(photos, {"uniform": [0, 1]})
    panel.view.value, panel.sample.value, panel.epoch.value = "Nodes", 9, 3
    assert panel.images.value == panel.load().show(sample=9, nodes=True, epoch=3)._repr_html_()


def test_a_readers_number_opens_the_data_again(photos, tmp_path):
    panel = rp.load("heavy", data=photos, size=32, split="val", val_fraction=0.2, seed=0).explore(2)
    before = panel.images.value
    panel.nodes["readers.file"].more.value = True
    panel.nodes["readers.file"].rows["val_fraction"].slider.value = 0.9
    assert panel.images.value != before
    assert saved(panel, tmp_path)["vars"]["val_fraction"] == 0.9


def test_pythons_objects_become_vars(tmp_path):
    data = np.random.default_rng(0).integers(0, 256, (4, 8, 8, 3), np.uint8)
    with rp.Pipeline(seed=0) as pipe:
        images = fn.python_function(fn.readers.array(data)[0], function=np.invert)
        pipe.set_outputs(fn.one_of(images, [lambda x: fn.solarize(x, threshold=9), fn.nop], weights=[1, 0]))
    panel = pipe.explore(2)
    (row,) = (box.rows["threshold"] for box in panel.nodes.values() if "threshold" in box.rows)
    row.slider.value = 200
    assert panel.images.value != pipe.show(2)._repr_html_()
    document = saved(panel, tmp_path, images=data, function=np.invert)
    assert document["vars"] == {"images": None, "function": None}
    assert message(panel).endswith(", images=..., function=...).")


def test_an_external_source_is_not_opened_again():
    class Once:
        n = 2
        batches = iter([(np.full((2, 8, 8, 3), 50, np.uint8), None)])

        def __iter__(self):
            return self.batches

    with rp.Pipeline(batch_size=2) as pipe:
        images, _ = fn.external_source(Once(), mode=rp.types.EXTSOURCE_RAW_UNCOMPRESSED)
        pipe.set_outputs(fn.brightness(images, brightness=1))
    panel = pipe.explore(2)
    before = panel.images.value
    panel.nodes["brightness"].rows["brightness"].slider.value = 2
    assert panel.images.value != before
    assert np.max(next(pipe.batches())[0]) == 50


def test_a_config_and_a_parameter_in_a_var_are_saved(photos, tmp_path):
    (config := tmp_path / "config.yaml").write_text("batch_size: 3\nsize: 20")
    document = saved(rp.load("heavy", config, data=photos, output_dtype=np.float16).explore(2), tmp_path)
    assert (document["vars"]["size"], document["settings"]["batch_size"]) == (20, 3)
    side = rp.Parameter(16, integer=True, name="side")
    panel = rp.load("heavy", data=photos, size=side).explore(2)
    panel.nodes["random_resized_crop"].rows["size"].slider.value = 18
    assert side.value == 18


def test_saving_offers_to_replace_a_file(photos, tmp_path):
    _, panel, rows = brightened(photos, 1)
    (theirs := tmp_path / "<i>theirs.yaml").write_text("mine")
    panel.path.value = str(theirs)
    assert panel.replace.layout.display == "none"
    panel.save.click()
    assert (theirs.read_text(), message(panel)) == ("mine", f"{theirs} exists already.")
    assert panel.replace.layout.display != "none"
    panel.replace.click()
    assert rp.load(theirs).parameters["gain"].value == 1
    rows["brightness"].slider.value = 2
    panel.save.click()
    assert rp.load(theirs).parameters["gain"].value == 2
    theirs.write_text("mine again")
    panel.save.click()
    assert theirs.read_text() == "mine again"
    panel.path.value = str(tmp_path / "absent" / "tuned.yaml")
    panel.save.click()
    assert message(panel) == f"Not saved: {panel.path.value}: No such file or directory"


def test_without_ipywidgets_it_says_what_to_install(photos, monkeypatch):
    monkeypatch.delitem(sys.modules, "rocal_py.explore.panel", raising=False)
    monkeypatch.setitem(sys.modules, "ipywidgets", None)
    with pytest.raises(rp.RocalError, match=r"pip install 'rocal-py\[notebook\]'"):
        over_files(photos, lambda x: {"images": x}).explore()
