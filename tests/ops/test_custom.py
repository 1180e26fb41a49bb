"""Users' compiled ops: what they compute, and how they fail."""

import inspect
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

import rocal_py as rp
from rocal_py import fn
from rocal_py.builtins import read_tensor, vload
from rocal_py.kernels.cpu.custom import pixel_kernels
from rocal_py.kernels.cpu.tile import tile_rows
from tests.ops import annotated, user_ops
from tests.ops.harness import FORMATS, PEAKS, pictures, pipeline, run

IMAGES = pictures(45, 71)


@pytest.mark.parametrize(("channels", "dtype"), [*FORMATS, (3, "uint16")])
def test_a_pixel_function_sees_grey_levels_and_leaves_alpha(channels, dtype):
    images, unit = pictures(9, 21, channels, dtype), PEAKS[dtype] / 255
    result = run(images, lambda x: fn.dim(x, gain=1.5)) / unit
    assert_allclose(result[..., :3], np.minimum(images[..., :3] / unit * 1.5, 255), atol=0.501)
    assert_array_equal(result[..., 3:], images[..., 3:])


def test_compiled_code_means_what_the_python_does():
    image, result = IMAGES[0], run(IMAGES, lambda x: fn.medley(x, steps=2))[0]
    for y, x in np.ndindex(45, 71):
        expected = user_ops.medley(*image[y, x].tolist(), x=x, y=y, width=71, height=45, steps=2)
        assert np.abs(result[y, x] - np.clip(expected, 0, 255)).max() <= 0.501


def test_literals_branches_and_math_stay_in_float32_vectors():
    def shade(value):
        if value > 100.5:
            value = value * 0.3 + 7
        return 255 * math.exp(-value / 80) ** 2

    primitive = pixel_kernels(shade, {})[0]
    primitive.compile()
    code = primitive._compiled.inspect_llvm()
    assert "fmul <" in code
    assert not any(scalar in code for scalar in ("fmul float", "fmul double", "@exp"))


def test_arguments_take_distributions_parameters_and_p():
    images, gain = np.full((400, 2, 2, 3), 200, np.uint8), rp.create_float_parameter(0.25)
    batch = next(pipeline(images, lambda x: fn.dim(x, gain={"uniform": [0, 1]}, p=0.5, name="op")).batches())
    drawn, applied = batch.info.draws["op.gain"], batch.info.draws["op.p"]
    assert len(set(drawn)) == 400
    assert 150 < applied.sum() < 250
    assert_allclose(batch[0][:, 0, 0, 0], np.where(applied, 200 * drawn, 200), atol=0.501)
    pipe = pipeline(images, lambda x: fn.dim(x, gain=gain))
    assert (next(pipe.batches())[0] == 50).all()
    rp.update_float_parameter(0.5, gain)
    assert (next(pipe.batches())[0] == 100).all()
    assert fn.dim.__doc__.startswith("Darker.\n")
    assert list(inspect.signature(fn.medley).parameters)[:4] == ["image", "steps", "swap", "p"]


def test_a_map_samples_as_scipy_does():
    points = np.moveaxis(np.indices((45, 71)) + 0.5, 0, -1)
    u, v = np.apply_along_axis(lambda point: user_ops.sway(*point[::-1], height=45), 2, points).T - 0.5
    planes = np.moveaxis(IMAGES[0].astype(float), 2, 0)
    expected = [
        ndimage.map_coordinates(one, [v.T, u.T], order=1, mode="grid-constant", cval=9) for one in planes
    ]
    assert_allclose(run(IMAGES, lambda x: fn.sway(x, fill_value=9))[0], np.dstack(expected), atol=0.6)


def test_masks_and_boxes_follow_a_map_but_not_an_undeclared_kernel(tmp_path):
    scenes = annotated.write_scenes(tmp_path)
    batch = annotated.first(
        scenes, lambda x: fn.sway(x, interpolation_type="nearest"), "boxes instance_masks"
    )
    for image, boxes, masks in zip(batch.images, batch.boxes, batch.instance_masks, strict=True):
        for plane, box, mask in zip(np.moveaxis(image, 2, 0), boxes, masks, strict=True):
            assert_array_equal(mask > 0, plane > 0)
            assert_allclose(box, annotated.bounds(plane), atol=1.01)
    with pytest.raises(rp.GraphError, match="keeps_geometry"):
        annotated.first(scenes, fn.survey, "boxes")
    kept, plain = (annotated.first(scenes, graph, "boxes").boxes[0] for graph in (fn.slope, fn.nop))
    assert_array_equal(kept, plain)


@pytest.mark.parametrize("vectors", [False, True])
@pytest.mark.parametrize(
    "offset", [(1, 1, 0), (-1, -2, 0), (17, 0, 1), (-20, 3, -1), (2**24, -(2**24), 9)], ids=str
)
def test_a_kernel_reads_the_fill_outside_its_source(offset, vectors):
    dx, dy, dc = offset
    for images in IMAGES, pictures(1, 1, 1), pictures(70, 33, 5, "uint16"):
        unit = PEAKS[images.dtype.name] / 255
        result = run(images, lambda x: fn.slope(x, dx=dx, dy=dy, dc=dc, vectors=vectors, fill_value=40))
        moved = ndimage.shift(images, (0, -dy, -dx, -dc), order=0, cval=40 * unit)
        assert_allclose(result, (moved.astype(float) + images) / 2, atol=0.51)


def test_the_accessors_tell_how_the_engine_splits_the_work():
    result = run(IMAGES, lambda x: fn.survey(x, fill_value=200, stretch=2))[0]
    rows, expected = tile_rows(71, 1), np.zeros_like(IMAGES[0])
    assert rows < 45
    for top in range(0, 45, rows):
        expected[top, :9, 0] = top, min(rows, 45 - top), 71, 3, 71, 45, 200, 7, IMAGES[0, top, 6, 1]
    assert_array_equal(result, expected)


@pytest.mark.parametrize("stretch", [10**6, -(10**6)])
def test_strides_cannot_lead_out_of_a_tensor(stretch):
    with pytest.raises(rp.OpError, match="survey raised an exception on"):
        run(IMAGES, lambda x: fn.survey(x, stretch=stretch))


@pytest.mark.parametrize("op", ["dim", "medley", "sway", "slope", "survey"])
@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_fused_equals_unfused_and_a_window_equals_the_whole(op, dtype):
    def whole(image):
        return fn.flip(
            getattr(fn, op)(fn.brightness(fn.flip(image, vertical=1), brightness=1.1)), horizontal=1
        )

    images = pictures(83, 131, dtype=dtype)
    expected = run(images, whole, fuse=False)
    assert_array_equal(run(images, whole), expected)
    window = run(images, lambda x: fn.crop(whole(x), crop=(9, 21), crop_pos_x=1, crop_pos_y=1))
    assert_array_equal(window, expected[:, -9:, -21:])


def test_an_index_out_of_range_names_the_function_and_the_file(photos):
    @rp.custom_op("pixel")
    def overrun(value):
        return user_ops.SQUARES[int(value) + 256]

    with rp.Pipeline(on_error="skip") as pipe:
        pipe.set_outputs(fn.overrun(fn.decoders.image(fn.readers.file(photos)[0])))
    with pytest.raises(rp.OpError, match=r"test_custom\.py:\d+: overrun raised an exception on .*000\.jpg"):
        next(pipe.batches())


def misspelt(value):
    return value * gian  # noqa: F821


def wordy(value):
    return value + "1"


def bytewise(source, output):
    read_tensor(source, (0, 0, 0, 0, 0), np.float64)


def unchecked(source, output):
    vload(16, user_ops.SQUARES, 250)


def unseeded(value):
    return value * np.random.rand()


def indirect(value):
    return wordy(value)


@pytest.mark.parametrize(
    ("kind", "function", "reason"),
    [
        ("pixel", misspelt, "'gian' is not defined"),
        ("pixel", wordy, r"there is no add\(float32"),
        ("pixel", indirect, r"there is no add\(float32"),
        ("pixel", unseeded, "without the pipeline's seed"),
        ("kernel", bytewise, "hold float32, not float64"),
        ("kernel", unchecked, "checks no bounds"),
    ],
)
def test_a_compile_error_comes_at_build_with_the_line(kind, function, reason):
    rp.custom_op(kind, name="faulty")(function)
    with pytest.raises(rp.GraphError, match=reason) as caught:
        pipeline(IMAGES, fn.faulty).build()
    lines, first = inspect.getsourcelines(wordy if function is indirect else function)
    assert f"test_custom.py:{first + 1}: cannot compile `{lines[1].strip()}`" in str(caught.value)


def test_a_function_must_return_on_every_path():
    rp.custom_op("pixel", name="faulty")(lambda value: value if value > 9 else None)
    with pytest.raises(rp.GraphError, match="on every path"):
        pipeline(IMAGES, fn.faulty).build()


@pytest.mark.parametrize(
    ("kind", "name", "function", "reason"),
    [
        ("pixel", "brightness", lambda value: value, "rocal_py has an op of this name"),
        ("pixel", "one_of", lambda value: value, "rocal_py has an op of this name"),
        ("pixel", "dim", lambda value: value, r"user_ops\.py:\d+ has declared this op"),
        ("pixel", None, lambda value: value, "give it a `name`"),
        ("pixel", "new", lambda value, gain=1: value, r"after the `\*`"),
        ("pixel", "new", lambda r, g, b=1: r, r"after the `\*`"),
        ("pixel", "new", lambda value, *, p=1: value, "a `p` of its own"),
        ("pixel", "new", lambda value, *, width=3: value, "comes from the image"),
        ("pixels", "new", lambda value: value, "did you mean 'pixel'"),
    ],
)
def test_bad_declarations_are_refused(kind, name, function, reason):
    with pytest.raises(rp.GraphError, match=reason):
        rp.custom_op(kind, name=name)(function)
    assert not hasattr(fn, "new")


@pytest.mark.parametrize("op", ["medley", "sway", "slope"])
def test_images_of_many_sizes_get_what_each_would_alone(photos, op):
    with rp.Pipeline(batch_size=21) as pipe:
        image = fn.decoders.image(fn.readers.file(photos)[0])
        pipe.set_outputs(image, getattr(fn, op)(image))
    for image, result in zip(*next(pipe.batches()), strict=True):
        assert_array_equal(result, run(image[None], getattr(fn, op))[0])


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_kernel_leaves_normalised_values_unclamped(dtype):
    def normalised(image):
        return fn.crop_mirror_normalize(image, mean=128, std=0.25, output_dtype=dtype)

    images = pictures(3, 2500)
    assert_array_equal(run(images, lambda x: fn.slope(normalised(x), dx=0, dy=0)), run(images, normalised))
