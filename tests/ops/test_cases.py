"""Every op on images against an outside reference. The cases are in cases/, by family."""

import importlib
import inspect
from pathlib import Path

import numpy as np
import pytest

from rocal_py import fn
from rocal_py.lowering.image import Image
from rocal_py.ops.declare import OPS
from tests.ops.harness import PEAKS, nhwc, pictures, pipeline, run

FAMILIES = sorted(path.stem for path in Path(__file__).with_name("cases").glob("*.py"))
CASES = [case for name in FAMILIES for case in importlib.import_module(f"tests.ops.cases.{name}").CASES]
SHIPPED = {name: op for name, op in OPS.items() if op.function.__module__.startswith("rocal_py.")}
ON_BOXES = "random_bbox_crop", "ssd_random_crop", "filter_boxes", "mosaic", "copy_paste"
ON_BOXES += "box_safe_crop", "crop_around_box", "crop_around_mask"
each_case = pytest.mark.parametrize("case", CASES, ids=str)


def call(case, image, **more):
    others = [fn.flip(image, horizontal=1) for _ in range(case.inputs - 1)]
    return getattr(fn, case.op)(image, *others, name="op", **case.arguments, **more)


def test_every_op_on_images_has_a_case():
    """tests/test_op_coverage.py sees to the others."""
    on_images = {
        name
        for name, op in SHIPPED.items()
        if op.role == "op" and {*op.inputs.values(), *op.outputs} == {Image}
    }
    tested_apart = {*ON_BOXES, "resize_to_bucket", "linear_transformation", "sequence_rearrange"}
    assert not on_images - tested_apart - {case.op for case in CASES}


@each_case
def test_against_the_reference(case):
    odd = case.sizes[-1]
    trials = [(size, case.formats[0]) for size in case.sizes] + [(odd, format) for format in case.formats[1:]]
    for size, (channels, dtype) in trials:
        images = pictures(*size, channels, dtype)
        pipe = pipeline(images, lambda image: nhwc(call(case, image)))
        batch, unit = next(pipe.batches()), next(iter(pipe.formats.values())).unit
        for row, (before, after) in enumerate(zip(images, batch[0], strict=True)):
            before, after = np.round(before * (255 / PEAKS[dtype]), 3).astype(float), after / float(unit)
            if case.check:
                case.check(before, after)
                continue
            arguments = [before]
            if len(inspect.signature(case.reference).parameters) == 2:
                arguments.append({name.removeprefix("op."): v[row] for name, v in batch.info.draws.items()})
            expected = np.atleast_3d(case.reference(*arguments))
            assert after.shape == expected.shape, (size, channels, dtype)
            errors = np.abs(after - expected)
            assert errors.max() <= case.worst + 1e-3, (size, channels, dtype)
            assert errors.size < 100 or errors.mean() <= case.mean + 1e-3, (size, channels, dtype)


@each_case
@pytest.mark.filterwarnings("ignore:.*no output reads it")
def test_fused_equals_unfused(case):
    """Between neighbours that fuse with it, and that make the planner ask for a window of it."""

    def graph(image):
        image = fn.flip(fn.brightness(image, brightness=1.1), horizontal=None, vertical=None)
        image = fn.flip(call(case, image), horizontal=None, vertical=None)
        return fn.crop(image, crop=(50, 61), position="random"), fn.center_crop(image, crop=3)

    def whole(image):
        return (*graph(image), fn.nop(fn.flip(image, vertical=1)))

    images = pictures(83, 131, *case.formats[0], count=6)
    unfused = next(pipeline(images, graph, fuse=False).batches())
    for fused in (next(pipeline(images, one).batches()) for one in (graph, whole, lambda x: graph(x)[0])):
        for ours, theirs in zip(fused[:2], unfused, strict=False):
            assert all(np.array_equal(a, b) for a, b in zip(ours, theirs, strict=True))


@each_case
def test_a_window_of_the_result_is_the_same_as_in_the_whole(case):
    images = pictures(83, 131, *case.formats[0])
    corner = {"crop": (9, 21), "crop_pos_x": 1, "crop_pos_y": 1}
    windows = run(images, lambda image: nhwc(fn.crop(call(case, image), **corner)))
    for window, whole in zip(windows, run(images, lambda image: nhwc(call(case, image))), strict=True):
        assert np.array_equal(window, whole[-9:, -21:])


@pytest.mark.parametrize("case", [case for case in CASES if case.skippable], ids=str)
def test_p_of_0_never_applies_and_1_always(case):
    images = pictures(*case.sizes[-1], *case.formats[0])
    never, always, plain = (run(images, lambda x, p=p: call(case, x, **p)) for p in ({"p": 0}, {"p": 1}, {}))
    assert all(np.array_equal(a, b) for a, b in zip(never, images, strict=True))
    assert all(np.array_equal(a, b) for a, b in zip(always, plain, strict=True))


@pytest.mark.parametrize(
    "case", [c for c in CASES if (3, "float32") in c.formats and c.op != "python_function"], ids=str
)
def test_floats_that_are_no_pixels_harm_no_other_image(case):
    """A kernel that made an index of one would read or write out of bounds."""
    clean = pictures(45, 71, dtype="float32")
    odd = clean.copy()
    odd[0].flat[::3] = np.resize([np.nan, np.inf, -np.inf, 1e30, -1e30, 1.01], 45 * 71)
    first, second = (
        run(x, lambda image: call(case, image), reader={"normalized": False}) for x in (clean, odd)
    )
    assert np.array_equal(first[1], second[1])
