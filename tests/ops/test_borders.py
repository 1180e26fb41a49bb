"""Annotations follow borders, dropouts, shuffles and crops around objects."""

import numpy as np
import pytest

from rocal_py import fn
from rocal_py.errors import GraphError
from tests.fields.scenes import over
from tests.ops.annotated import TWINS, bounds, first, pipeline, write_scenes
from tests.ops.harness import pictures, run

BOXES = {"keypoints": True}


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"))


def painted_by(boxes, labels, shape):
    """The picture that these boxes describe."""
    picture = np.zeros(shape, bool)
    for (left, top, right, bottom), label in zip(np.rint(boxes).astype(int), labels, strict=True):
        picture[top:bottom, left:right, label - 1] = True
    return picture


@pytest.mark.parametrize(
    "graph",
    [
        *(
            lambda x, border=border: fn.pad(x, padding=70, left=90, border=border)
            for border in ("symmetric", "wrap", "reflect")
        ),
        lambda x: fn.crop(x, crop=150, position="random", padding=60, border="symmetric"),
        lambda x: fn.affine(x, translate_x=-70, translate_y=45, translate_unit="pixel", border="wrap", p=0.7),
        lambda x: fn.grid_shuffle(x, grid=(3, 4)),
    ],
)
def test_every_copy_or_piece_of_an_object_has_a_box(scenes, graph):
    batch = first(scenes, graph, "boxes labels keypoints", reader=BOXES)
    for image, boxes, labels, keypoints in zip(*batch, strict=True):
        assert (
            np.mean(painted_by(boxes, labels, image.shape) != (image > 0)) < 0.003
        )  # `reflect` halves a pixel
        for box, points in zip(boxes, keypoints, strict=True):
            shown = points[points[:, 2] > 0, :2]
            assert ((box[:2] <= shown) & (shown <= box[2:])).all()


def test_a_mirrored_copy_has_left_and_right_swapped(scenes):
    (before, *_), (after, *_) = (
        first(scenes, graph, "keypoints", reader=BOXES).keypoints
        for graph in (fn.nop, lambda x: fn.pad(x, right=124, border="symmetric"))
    )
    np.testing.assert_allclose(after, [*before, *(before[:, TWINS] * [-1, 1, 1] + [248, 0, 0])], atol=1e-3)


@pytest.mark.parametrize("border", ["replicate", "reflect", "wrap"])
def test_a_class_mask_has_its_images_border_and_an_instance_mask_has_none(scenes, border):
    def graph(image):
        return fn.rotate(
            fn.pad(image, padding=40, border=border), border=border, interpolation_type="nearest"
        )

    for image, mask, masks, boxes in zip(*first(scenes, graph, "mask instance_masks boxes"), strict=True):
        assert np.array_equal(mask > 0, image.any(axis=2))
        assert len(masks) == 3
        np.testing.assert_array_equal(boxes, [bounds(one) for one in masks])


def test_a_shuffle_moves_masks_and_keeps_each_instance_whole(scenes):
    for image, mask, masks, labels in zip(
        *first(scenes, fn.grid_shuffle, "mask instance_masks labels"), strict=True
    ):
        assert np.array_equal(mask > 0, image.any(axis=2))
        assert labels.tolist() == [1, 2, 3]
        assert np.array_equal(masks > 0, np.moveaxis(image, 2, 0) > 0)


@pytest.mark.parametrize("mask_fill", [None, 9])
def test_holes_hide_objects(scenes, mask_fill):
    def graph(image):
        return fn.coarse_dropout(
            image, holes=3, heights=(0.3, 0.6), widths=(0.3, 0.6), fill_value={"image": 1, "mask": mask_fill}
        )

    wanted = "boxes labels mask keypoints"
    batch = first(scenes, graph, wanted)
    assert sum(map(len, batch.boxes)) < 18
    for (image, boxes, labels, mask, keypoints), before in zip(
        zip(*batch, strict=True), first(scenes, fn.nop, "mask").mask, strict=True
    ):
        holes = image[..., 0] == 1
        assert np.array_equal(mask, before if mask_fill is None else np.where(holes, 9, before))
        assert labels.tolist() == [k + 1 for k in range(3) if (image[..., k] == 255).any()]
        assert boxes.tolist() == [bounds(image[..., label - 1] == 255).tolist() for label in labels]
        x, y, flags = keypoints.astype(int).T
        assert np.array_equal(flags, 2 - holes[y, x])


def test_a_safe_crop_cuts_no_box(scenes):
    before, after = (first(scenes, graph, "boxes", reader={}) for graph in (fn.nop, fn.box_safe_crop))
    for old, new in zip(before.boxes, after.boxes, strict=True):
        np.testing.assert_allclose(new[:, 2:] - new[:, :2], old[:, 2:] - old[:, :2])
    assert all(new.size < old.size for old, new in zip(before.images, after.images, strict=True))


@pytest.mark.parametrize("op", ["crop_around_box", "crop_around_mask"])
def test_a_small_crop_shows_an_object_and_stacks(scenes, op):
    images = first(scenes, lambda x: getattr(fn, op)(x, crop=(5, 7)), "").images
    assert images.shape == (6, 5, 7, 3)
    assert images.any(axis=(1, 2, 3)).all()


def test_images_that_are_fitted_into_a_size_and_padded_to_it_stack(scenes):
    def graph(image, p):
        fitted = fn.resize(image, resize_longer=64, rounding="nearest", p=p)
        return fn.pad(fn.flip(fitted, horizontal=None), size=64)

    assert first(scenes, lambda x: graph(x, 1), "").images.shape == (6, 64, 64, 3)
    assert max(map(len, first(scenes, lambda x: graph(x, 0.5), "").images)) > 64


@pytest.mark.parametrize(
    "graph",
    [
        lambda x: fn.coarse_dropout(x, holes={"uniform": [0, 9]}),
        lambda x: fn.strip_dropout(x, rows={"uniform": [0, 5]}, columns={"uniform": [0, 5]}),
        lambda x: fn.grid_dropout(x, cell={"uniform": [5, 40]}),
        lambda x: fn.grid_shuffle(fn.affine(x, scale={"uniform": [0.2, 1]}, border="reflect")),
        lambda x: fn.crop_around_mask(fn.grid_distortion(x), crop=30, p=0.5),
    ],
)
def test_a_sample_does_not_depend_on_its_batch(scenes, graph):
    together = first(scenes, graph, "boxes")
    for row, alone in enumerate(pipeline(scenes, graph, "boxes", batch_size=1).batches()):
        assert all(np.array_equal(one[0], many[row]) for one, many in zip(alone, together, strict=True))


def test_a_larger_image_lines_up_or_is_refused():
    small = pictures(20, 30, count=1)[0]
    items = [{"image": small, "large": small.repeat(2, 0).repeat(2, 1)}]

    def outputs(image, border):
        image = fn.grid_shuffle(fn.coarse_dropout(fn.pad(image, padding=25, border=border)))
        return {"small": image, "large": image.fields.large}

    fields = {"image": "image", "large": "image"}
    small, large = over(items, lambda image: outputs(image, "symmetric"), fields=fields).peek(1)
    assert np.array_equal(large[0], small[0].repeat(2, 0).repeat(2, 1))
    with pytest.raises(GraphError, match="use `symmetric`"):
        over(items, lambda image: outputs(image, "reflect"), fields=fields)


def test_a_piecewise_affine_map_is_linear_in_each_triangle():
    y, x = np.indices((90, 120), np.float32) + 0.5
    ramps = np.dstack([x, y])[None] / 128
    shown = (
        128
        * run(ramps, lambda image: fn.piecewise_affine(image, stddev=0.03), reader={"normalized": False})[0]
    )
    a, b = x / 40 - 1, y / 30 - 1
    for triangle in (b > 0) & (b < a) & (a < 1), (a > 0) & (a < b) & (b < 1):
        points = np.column_stack([x[triangle], y[triangle], np.ones(triangle.sum())])
        matrix = np.linalg.lstsq(points, shown[triangle])[0]
        np.testing.assert_allclose(points @ matrix, shown[triangle], atol=1e-3)
        assert 0.01 < np.abs(matrix[:2] - np.eye(2)).max() < 0.5


@pytest.mark.parametrize(
    ("op", "arguments", "message"),
    [
        ("pad", {"padding": 1, "border": "reflct"}, "reflect"),
        ("affine", {"expand": True, "size": 9}, "only one of"),
        ("affine", {"angle": 9, "scale": 2, "fit": "crop"}, "turn alone"),
        ("resize", {"size": 9, "scale": 2}, "aspect ratio"),
        ("rotate", {"interpolation_type": "area"}, "nearest, linear or cubic"),
        ("coarse_dropout", {"heights": (8, 16)}, "unit: pixel"),
        ("coarse_dropout", {"heights": (0.3, 0.1)}, "smaller number first"),
        ("grid_dropout", {"grid": 3, "cell": 4}, "not both"),
    ],
)
def test_bad_arguments_are_named(op, arguments, message):
    with pytest.raises(GraphError, match=message):
        run(pictures(9, 9), lambda image: getattr(fn, op)(image, **arguments))
