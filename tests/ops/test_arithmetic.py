"""`+`, `-`, `*` and `/` on images, masks, tables and draws, against NumPy."""

import operator
import pickle

import jsonschema
import numpy as np
import pytest

import rocal_py as rp
from rocal_py import GraphError, ParameterError, fn
from rocal_py.graph.document import parse_document
from rocal_py.reference.schema import _document
from tests.ops.harness import pictures, pipeline, run

OPERATORS = operator.add, operator.sub, operator.mul, operator.truediv
IMAGES = np.maximum(pictures(37, 150), 1)


def assert_close(ours, expected):
    assert ours.dtype == np.float32
    np.testing.assert_allclose(ours, expected, rtol=3e-7)


@pytest.mark.parametrize("calculate", OPERATORS)
@pytest.mark.parametrize("fuse", [True, False])
def test_an_image_with_numbers_and_images_on_either_side(calculate, fuse):
    def graph(x):
        others = (
            3,
            np.float32(0.25),
            np.array([1, 2, 4]),
            fn.flip(x, vertical=1),
            fn.grayscale(x, channels=1),
            x,
        )
        return *others[3:], *(calculate(*pair) for other in others for pair in ((x, other), (other, x)))

    flipped, grey, same, *results = next(pipeline(IMAGES, graph, fuse=fuse).batches())
    x = IMAGES.astype(float)
    others = 3, 0.25, np.array([1, 2, 4]), flipped, grey, same
    expected = [calculate(*pair) for other in others for pair in ((x, other), (other, x))]
    for ours, theirs in zip(results, expected, strict=True):
        assert_close(ours, theirs)


@pytest.mark.parametrize("format", [(1, "float32"), (4, "uint8"), (5, "uint16")], ids=str)
def test_every_channel_counts_in_its_stored_units(format):
    images = pictures(9, 21, *format)
    ours = run(images, lambda x: fn.crop(-x * fn.flip(x, horizontal=1) - 1, crop=(5, 7)))
    assert_close(ours, (-1.0 * images * images[:, :, ::-1] - 1)[:, 2:7, 7:14])


def test_pixels_over_their_white_stay_pixels_and_other_results_do_not():
    scaled, plain = next(
        pipeline(IMAGES, lambda x: tuple(fn.normalize(y, stats="imagenet") for y in (x / 255, x))).batches()
    )
    np.testing.assert_allclose(scaled, plain, atol=1e-6)
    assert_close(run(IMAGES, lambda x: x * (1 / 255) * 255), IMAGES)
    with pytest.raises(GraphError, match="put `rescale` before it"):
        run(IMAGES, lambda x: fn.hue(x * 2))
    clamped = run(IMAGES, lambda x: fn.rescale(x * 2 - 100, high=255, output_dtype="uint8"))
    assert np.array_equal(clamped, np.clip(2 * IMAGES.astype(int) - 100, 0, 255))


def test_draws_combine_with_each_other_and_with_images():
    images = pictures(4, 4, count=64)
    coin, gain = fn.random.coin_flip(), fn.uniform(range=[1, 2])

    def graph(x):
        rate = fn.random.uniform(x, range=[0.5, 2])
        draws = [fn.value(value=value) for value in (coin, gain, (2 * coin - 1) / -gain)]
        return *draws, rate, 16000 * rate + coin, gain * x, rate * x, fn.flip(x, horizontal=1 - coin)

    c, g, mixed, rate, hertz, gained, rated, flipped = next(pipeline(images, graph).batches())
    assert {*c} == {0, 1}
    assert_close(mixed, (2 * c - 1) / -g)
    assert_close(hertz, 16000 * rate + c)
    assert_close(gained, images * g[:, None, None, None])
    assert_close(rated, images * rate[:, None, None, None])
    assert np.array_equal(flipped, np.where(c[:, None, None, None], images, images[:, :, ::-1]))


def test_a_parameter_stays_live_and_guarded_inside_an_expression():
    share = rp.Parameter(0.0, name="share")
    pipe = pipeline(IMAGES, lambda x: fn.invert(x, p=2 * share))
    assert np.array_equal(next(pipe.batches())[0], IMAGES)
    share.update(0.5)
    assert np.array_equal(next(pipe.batches())[0], 255 - IMAGES)
    with pytest.raises(ParameterError, match=r"`p` must be .* at most 1, not 1\.5"):
        share.update(0.75)


def test_labels_boxes_masks_and_fields():
    rng = np.random.default_rng(0)
    items = [
        {
            "image": image,
            "mask": rng.integers(0, 2, image.shape[:2]),
            "depth": rng.random(image.shape[:2], np.float32),
            "boxes": np.array([[1.0, 2, 30, 20]] * (k + 1)),
            "labels": np.arange(k + 1),
            "score": k + 0.5,
        }
        for k, image in enumerate(IMAGES)
    ]
    kinds = {name: name for name in items[0]} | {"score": "data"}
    with rp.Pipeline(3) as pipe:
        x = fn.readers.dataset(items, fields=kinds)[0]
        fields = x.fields
        pipe.set_outputs(
            x.mask * x, 1 - x.mask, x.mask / 2, (x + 1).boxes / [150, 37, 150, 37], x.labels + 1,
            fields.depth * 1000, -fields.score,
        )  # fmt: skip
    for item, *ours in zip(items, *next(pipe.batches()), strict=True):
        masked, inverse, half, boxes, labels, depth, score = ours
        assert_close(masked, item["image"] * item["mask"][..., None])
        assert (inverse.dtype, labels.dtype) == (np.int64, np.int64)
        assert np.array_equal(inverse, 1 - item["mask"])
        assert np.array_equal(labels, item["labels"] + 1)
        assert_close(half, item["mask"] / 2)
        assert_close(boxes, item["boxes"] / [150, 37, 150, 37])
        assert_close(depth.squeeze(), item["depth"] * 1000)
        assert score == -item["score"]


def test_it_is_saved_and_loaded(photos, tmp_path):
    coin = fn.random.coin_flip(name="coin")
    with rp.Pipeline(4, seed=3) as pipe:
        files, labels = fn.readers.file(photos)
        x = fn.rotate(fn.resize(fn.decoders.image(files), size=(8, 8)), angle=90 * coin + {"uniform": [0, 9]})
        pipe.set_outputs(1 - (x + fn.flip(x, vertical=1)) / 510 * coin, labels - 1)
    text = pipe.to_yaml(tmp_path / "saved.yaml")
    assert "angle: {add: [{multiply: [90, $coin]}, {uniform: [0, 9]}]}" in text
    jsonschema.validate(parse_document(text, ""), _document())
    copies = rp.load(tmp_path / "saved.yaml"), pickle.loads(pickle.dumps(pipe))
    expected = next(pipe.batches())
    assert (expected._fields[0], expected[1].tolist()) == ("images", [-1] * 4)
    for copy in copies:
        assert all(map(np.array_equal, next(copy.batches()), expected))


def test_a_transform_and_a_file_without_its_data_take_a_mask(tmp_path):
    with rp.Pipeline() as pipe:
        x = fn.readers.dataset()[0]
        pipe.set_outputs(x * x.mask)
    mask = IMAGES[1, ..., 0] % 2
    assert_close(pipe(image=IMAGES[0], mask=mask)["image"], IMAGES[0] * mask[..., None])
    (file := tmp_path / "masked.yaml").write_text(
        "vars: {data: null}\nnodes:\n- {op: readers.paired, file_root: $data}\n"
        "- {op: decoders.image, name: x}\n- {op: multiply, name: y, input: [x, x.mask]}\noutputs: [y]"
    )
    assert rp.load(file).formats["y"].dtype == "float32"


def test_the_result_is_an_image_for_apply_and_for_choices():
    pipe = pipeline(IMAGES, lambda x: fn.divide(x, value=255, output_layout="nchw"))
    assert_close(pipe.apply(IMAGES[0]).numpy(), IMAGES[0].transpose(2, 0, 1) / 255)
    chosen = run(IMAGES, lambda x: fn.one_of(x, [lambda y: y * 2, lambda y: y + 9], weights=[0, 1]))
    assert_close(chosen, IMAGES + 9.0)


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (lambda x: x / 0, "divides by 0"),
        (lambda x: x + np.ones(2), "2 numbers do not fit 3 channel"),
        (lambda x: x + "1", "must be a number"),
        (lambda x: x + fn.crop(x, crop=4), "differ in size"),
        (fn.add, "two inputs, or one input and a `value`"),
        (lambda x: x.sizes + np.ones(3), r"shapes \(2,\) and \(3,\)"),
        (lambda x: x * x.transform, "one number for each sample"),
        (lambda x: fn.add(x.labels, value=1, output_dtype="uint8"), "`output_dtype` is for an image"),
        (lambda x: fn.flip(x, horizontal=2 * fn.random.coin_flip()), "at most 1, but it can be 2"),
        (lambda x: fn.rotate(x, angle=1 / fn.random.coin_flip()), "a number that can be 0"),
        (lambda x: fn.rotate90(x, turns=fn.random.coin_flip() / 2), "must be an int"),
        (lambda x: fn.rotate(x, angle={"add": [1]}), "a list of two operands"),
    ],
)
def test_mistakes_are_named(graph, message):
    with pytest.raises(GraphError, match=message):
        run(IMAGES, graph)
