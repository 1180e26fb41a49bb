import codecs
import time

import numpy as np
import pytest

import rocal_py as rp
from rocal_py import fn, types
from rocal_py.graph.document import parse_document
from rocal_py.graph.files import parse_value
from tests.helpers import ROOT, fingerprints

HEAD = """\
vars: {data: null}
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: $data}
  - {op: decoders.image, name: photo}
"""
VIEWS = """\
vars: {data: null}
parameters:
  gain: {uniform: [0.6, 1.4]}
blocks:
  view:
    args: {size: 12, dim: 0.5}
    nodes:
      - {op: random_resized_crop, size: $size, interpolation_type: cubic}
      - {op: brightness, brightness: $gain, p: $dim}
      - op: one_of
        options: [{op: flip, horizontal: 1}, [{op: flip, vertical: 1}, {op: contrast, contrast: 1e-1}]]
nodes:
  - {op: readers.file, name: [jpegs, labels], file_root: $data, random_shuffle: true}
  - {op: decoders.image, name: photo}
  - {op: view, input: photo, name: wide}
  - {op: view, input: photo, name: local, size: 6, copies: 3}
outputs: {images: wide, views: [local], where: wide.transform, labels: labels}
"""


@pytest.fixture
def load(tmp_path, photos):
    def load(text, **overrides):
        (path := tmp_path / "p.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return rp.load(path, **{"data": photos, "seed": 3, **overrides})

    return load


def test_blocks_copies_and_accessors(load):
    batch = load(VIEWS).peek(5)
    assert batch._fields == ("images", "views", "where", "labels")
    assert (batch.images.shape, batch.where.shape) == ((5, 12, 12, 3), (5, 3, 3))
    assert [view.shape for view in batch.views] == [(5, 6, 6, 3)] * 3
    assert len({view.tobytes() for view in batch.views}) == 3


def test_ten_views_cost_one_decode(load):
    pipe = load(VIEWS.replace("copies: 3", "copies: 9"), cache="none")
    list(pipe.batches())
    assert pipe.stats()["cache"]["misses"] == 21


def test_a_node_of_another_kind_shifts_no_draw(load):
    with_nop = VIEWS.replace("      - {op: brightness", "      - {op: nop}\n      - {op: brightness")
    assert fingerprints(load(VIEWS).loader()) == fingerprints(load(with_nop).loader())


def test_to_yaml_loads_back_to_the_same_batches(load, photos, tmp_path):
    with rp.Pipeline(batch_size=5) as built:
        files, labels = fn.readers.file(file_root=photos, random_shuffle=True)
        image = fn.resize(fn.decoders.image(files), size=9, interpolation_type=types.CUBIC_INTERPOLATION)
        image = fn.some_of(
            fn.contrast(image), [fn.brightness, lambda x: fn.flip(x, vertical=None)], n=1, p=0.8
        )
        image = fn.crop(image, crop=12, pad={"image": [1, 2, 3]}, crop_pos_x=fn.uniform(range=[1e-5, 1]))
        built.set_outputs(fn.crop_mirror_normalize(image, mirror=fn.random.coin_flip()), labels)
    for pipe in (built, load(VIEWS)):
        pipe.to_yaml(tmp_path / "saved.yaml")
        again = rp.load(tmp_path / "saved.yaml")
        assert fingerprints(again.loader(), 2) == fingerprints(pipe.loader(), 2)
        assert again.to_yaml() == pipe.to_yaml()


def test_text_that_looks_like_something_else_survives_saving(tmp_path):
    names = ["no", "007", "1e-3", "null", "$data", "a: b", "é #1"]
    with rp.Pipeline() as pipe:
        pipe.set_outputs(fn.readers.array(images=np.zeros((1, 2, 2), np.uint8), classes=names)[0])
    pipe.to_yaml(tmp_path / "saved.yaml")
    assert list(rp.load(tmp_path / "saved.yaml", images=np.zeros((1, 2, 2), np.uint8)).classes) == names


def test_scalars_are_those_of_yaml_1_2():
    parsed = parse_document("[1e-3, 1.0e3, no, 007, '5', -2, true, ~, .5]", "x")
    assert parsed == [0.001, 1000.0, "no", "007", "5", -2, True, None, 0.5]
    assert [parse_value(text) for text in ("a: b #c", "3", "[1, 2]")] == ["a: b #c", 3, [1, 2]]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-16"),
        lambda text: "# title\n---\n" + text.replace("\n", "  \n\n") + "---\n",
    ],
)
def test_files_as_people_save_them(load, save):
    assert fingerprints(load(save(VIEWS)).loader()) == fingerprints(load(VIEWS).loader())


def test_keyword_beats_config_beats_file(load, tmp_path):
    (config := tmp_path / "c.yaml").write_text("num_threads: 3\nbatch_size: 7\ncache_size: 1.5 GiB\n")
    text = "settings: {batch_size: 2, num_threads: 1, cache: none}\n" + VIEWS
    settings = load(text, config=config, batch_size=9).settings
    assert (settings.batch_size, settings.num_threads, settings.cache) == (9, 3, "none")
    assert settings.cache_size == 3 * 2**29
    assert load(VIEWS, config=ROOT / "configs/cpu.yaml").settings == load(VIEWS, config="cpu").settings


def test_a_var_expands_within_a_path(load, photos):
    assert len(load(HEAD.replace("$data}", "$data/class1}") + "outputs: [photo]").source) == 7
    with pytest.raises(rp.GraphError, match=r"needs the var `data`.*--set data="):
        rp.load("imagenet_val").loader()


@pytest.mark.parametrize(
    ("tail", "message"),
    [
        ("  - {op: brightnes}", r"p.yaml:5: unknown op 'brightnes'; did you mean 'brightness'"),
        ("  - op: resize\n    resize_widht: 3", r":6: resize: unknown argument .* 'resize_width'"),
        ("  - op: resize\n    size: 3\n    size: 4", r":7: 'size' is repeated from line 6"),
        ("  - {op: resize, size: big}", r":5: resize: `size` must be a number"),
        ("  - {op: resize, size: 2.5}", r":5: resize: `size` a whole number is needed"),
        ("  - {op: brightness, brightness: [1, 2]}", r"write \{uniform: \[1, 2\]\}"),
        ("  - {op: brightness, brightness: {unifrom: [1, 2]}}", r":5: .*did you mean 'uniform'"),
        ("  - {op: brightness, p: 1.5}", r":5: brightness: `p` must be .* at most 1"),
        ("  - {op: brightness, brightness: $gian}", r":5: .*no var or parameter is called 'gian'"),
        ("  - {op: nop, name: a, input: b}\n  - {op: nop, name: b}", r":5: 'b' is made later, or in a cycle"),
        ("  - {op: nop, input: foto}", r":5: nothing is named 'foto'; did you mean 'photo'"),
        ("  - {op: nop, name: photo}", r":5: .*'photo' is taken"),
        ("  - {op: flip}", r":5: flip: give `horizontal` or `vertical`"),
        ("  - {op: flip, vertical: 1, input: jpegs}", r":5: .*put `decoders.image` between"),
        ("  - {op: normalize, mean: 0.45, stddev: 0.2}", r":5: .*multiply them by 255"),
        ("  - {op: normalize}\n  - {op: contrast}", r":6: contrast#0: a colour op needs pixels"),
        ("  - {op: normalize, p: 0.5}", r":5: .*a batch has one format"),
        ("  - {op: decoders.image, input: jpegs, file_root: /else}", r":5: .*in the reader; give it once"),
        ("  - flip", r"a node is a mapping with an `op`"),
        ("  - {op: nop, name: !!python/object/apply:os.getcwd []}", r":5: tags such as"),
        ("\t- {op: nop}", r":5: .*indent with spaces"),
        ("  - {op: a}\nblocks: {a: {nodes: [{op: b}]}, b: {nodes: [{op: a}]}}", r"cycle.*a → b → a"),
        ("  - {op: a}\n  - {op: a}\nblocks: {a: {nodes: [{op: nop}]}}", r":5: a is used more than once"),
        ("paramters: {}", r":5: unknown section 'paramters'; did you mean 'parameters'"),
        ("settings: {batchsize: 3}", r":5: unknown var or setting 'batchsize'; did you mean 'batch_size'"),
        ("version: 3", r":5: this rocal_py reads versions 1 and 2"),
    ],
)
def test_a_mistake_gives_the_line_and_the_fix(load, tail, message):
    with pytest.raises(rp.GraphError, match=message):
        load(f"{HEAD}{tail}\noutputs: [photo]\n")


@pytest.mark.parametrize(
    "text",
    [
        "#" * 2**20 + "\n",
        "x: " + "[" * 5000,
        "a0: &a0 [1, 1]\n" + "".join(f"a{k + 1}: &a{k + 1} [{f'*a{k}, ' * 9}]\n" for k in range(12)),
        HEAD + "  - {op: a, copies: 2000}\nblocks: {a: {nodes: [{op: nop, copies: 2000}]}}",
    ],
    ids=["size", "depth", "aliases", "nodes"],
)
def test_input_past_a_limit_is_refused_quickly(load, text):
    start = time.process_time()
    with pytest.raises(rp.GraphError, match="limit"):
        load(text)
    assert time.process_time() - start < 20


def test_an_output_past_the_limit_is_refused_before_it_is_allocated(load):
    with pytest.raises(rp.GraphError, match="the limit is"):
        load(HEAD + "  - {op: resize, name: x, size: 100000}\noutputs: [x]")


def test_an_empty_file_is_called_so(load):
    with pytest.raises(rp.GraphError, match="is empty"):
        load("# nothing yet")


PLAIN = """
vars: {data: null}
nodes:
  - {op: readers.file, file_root: $data}
  - {op: decoders.image, name: images}
"""


def test_a_setting_may_use_vars(load, photos, tmp_path):
    pipe = load(PLAIN + "outputs: [images]\nsettings: {cache_dir: $data-$$index}")
    assert pipe.settings.cache_dir == f"{photos}-$index"
    pipe.to_yaml(tmp_path / "saved.yaml")
    assert rp.load(tmp_path / "saved.yaml").settings == pipe.settings


def test_a_node_added_after_the_output_is_not_dropped_silently(load):
    with pytest.warns(UserWarning, match=r":6: invert#0: no output reads it"):
        load(PLAIN + "  - {op: invert}\noutputs: [images]")


def test_a_block_keeps_names_that_ops_and_nodes_have_since_taken(tmp_path, photos):
    block = "blocks: {shadow: {args: {disabled: 0}, nodes: [{op: invert, p: $disabled}]}}\n"
    (path := tmp_path / "old.yaml").write_text(
        f"{block}{HEAD}  - {{op: shadow, name: out, disabled: 1}}\noutputs: [photo, out]"
    )
    photo, out = rp.load(path, data=photos).sample(0)
    assert np.array_equal(out, 255 - photo)


def calling_a_block(name, default, call):
    block = f"blocks: {{mine: {{args: {{{name}: {default}}}, nodes: [{{op: invert, p: ${name}}}]}}}}\n"
    return f"{block}{HEAD}  - {{op: mine, name: out, {call}}}\noutputs: [photo, out]"


@pytest.mark.parametrize("name", ["p", "disabled", "options", "output_layout"])
def test_a_blocks_argument_hides_a_key_of_the_node(load, name):
    photo, out = load(calling_a_block(name, 0, f"{name}: 1")).sample(0)
    assert np.array_equal(out, 255 - photo)


def test_a_blocks_argument_cannot_hide_the_wiring_and_that_is_said(load):
    said = r":6: mine: `copies` .* cannot set the block's argument"
    with pytest.warns(UserWarning, match=said):
        photo, out = load(calling_a_block("copies", 0, "copies: 1")).sample(0)
    assert np.array_equal(out, [photo])
    with pytest.raises(rp.GraphError, match=said):
        load(calling_a_block("copies", "null", "copies: 1"))
