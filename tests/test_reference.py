"""What derives from the ops' declarations."""

import json
import re

import jsonschema
import mypy.api
import pytest

import rocal_py as rp
from rocal_py.graph.document import parse_document
from rocal_py.graph.files import shipped
from rocal_py.reference.__main__ import DOCS, texts
from rocal_py.reference.gallery import example, example_pipeline, illustrated_ops
from rocal_py.reference.schema import schema_text

HEAD = """\
vars: {data: null, angle: 3}
outputs: [out]
nodes:
- {op: readers.file, file_root: $data}
- {op: decoders.image}
"""


@pytest.fixture(scope="module")
def validator():
    jsonschema.Draft7Validator.check_schema(schema := json.loads(schema_text()))
    return jsonschema.Draft7Validator(schema)


@pytest.mark.parametrize("path", texts(), ids=lambda path: path.name)
def test_the_file_is_current(path):
    current = path.read_text(encoding="utf-8") == texts()[path]
    assert current, "run: make reference"


def test_the_page_has_its_pictures_and_they_are_small():
    linked = set(re.findall(r"\]\((ops/.+)\)", texts()[DOCS / "ops.md"]))
    pictures = list((DOCS / "ops").iterdir())
    assert linked == {f"ops/{path.name}" for path in pictures}, "run: make reference"
    assert sum(path.stat().st_size for path in pictures) < 1_500_000


@pytest.mark.parametrize("recipe", shipped("pipelines"))
def test_the_schema_accepts_a_recipe_as_shipped_and_as_written_out(validator, recipe):
    for text in shipped("pipelines")[recipe].read_text(), rp.load(recipe).to_yaml():
        validator.validate(parse_document(text, recipe))


def test_the_schema_and_the_builder_accept_every_example(validator):
    for op in illustrated_ops():
        example_pipeline(op).build()
        validator.validate(parse_document(f"{HEAD}- {example(op)}", op.name))


@pytest.mark.parametrize(
    ("node", "valid"),
    [
        ("op: rotate, angle: $angle, interpolation_type: CUBIC_INTERPOLATION, device: cpu", True),
        ("op: rotate, angle: {uniform: [0, {cosine: {0: 1, 9: 30}, by: step}], per: batch}", True),
        ("op: rotate, angle: null, fill_value: {image: [1, 2, 3], mask: 255}", True),
        ("op: flip, horizontal: true, p: {normal: [0, 1], clip: [0, 1]}", True),
        ("op: some_of, n: 2, options: [{op: hue}, [{op: blur}, {op: fog}]]", True),
        ("op: rotate, angel: 3", False),
        ("op: rotate, angle: [0, 30]", False),
        ("op: rotate, angle: {unifrom: [0, 30]}", False),
        ("op: rotate, interpolation_type: smooth", False),
        ("op: rotate, p: 1.5", False),
        ("op: resize, size: [1, 2, 3]", False),
        ("op: resize, size: 2.5", False),
        ("op: random_resized_crop", False),
        ("op: one_of, n: 2, options: [{op: hue}]", False),
        ("op: one_of, options: [{op: hue, saturation: 1}]", False),
    ],
)
@pytest.mark.filterwarnings("ignore:`device`")
def test_the_schema_and_the_loader_agree(validator, tmp_path, node, valid):
    (file := tmp_path / "pipeline.yaml").write_text(f"{HEAD}- {{name: out, {node}}}")
    assert validator.is_valid(parse_document(file.read_text(), "")) == valid
    if valid:
        rp.load(file)
    else:
        with pytest.raises(rp.GraphError):
            rp.load(file)


def test_mypy_sees_the_signatures(tmp_path):
    lines = [
        "import rocal_py as rp",
        "from rocal_py import fn, types",
        "files, labels = fn.readers.file(rp.sample_data(), random_shuffle=True)",
        "x = fn.decoders.image(files, output_type=types.GRAY)",
        "x = fn.rotate(x, angle={'uniform': [0, 9]}, p=rp.Parameter(0.5), interpolation_type='cubic')",
        "x = fn.an_op_of_my_own(fn.resize(x, size=(24, rp.create_int_parameter(3))), anything=1)",
        "fn.rotate(x, angel=3)",
        "fn.resize(x, size='large')",
        "fn.decoders.image(files, downscale='yes')",
        "files, boxes, labels = rp.readers.file()",
    ]
    (tmp_path / "user.py").write_text("\n".join(lines))
    report, *_ = mypy.api.run([str(tmp_path / "user.py")])
    errors = re.findall(r"user\.py:(\d+): error: .*\[([\w-]+)\]$", report, re.MULTILINE)
    assert errors == [("7", "call-arg"), ("8", "arg-type"), ("9", "arg-type"), ("10", "misc")]
