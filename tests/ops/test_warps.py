"""Warps that draw their own maps, and what every geometric step tells its annotations."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import pytest
import torch
from torchvision.transforms import v2

from rocal_py import fn
from rocal_py.errors import GraphError
from rocal_py.lowering.image import AS_MASK, Image
from rocal_py.ops.declare import op
from tests.ops.harness import pictures, pipeline, run

FILL = {"image": 0, "mask": 200}


def positions(height, width, count=4):
    """Each pixel holds its own centre, and a 1 that turns to 0 outside."""
    x, y = np.meshgrid(np.arange(width) + 0.5, np.arange(height) + 0.5)
    return np.tile(np.dstack([x, y, np.ones_like(x)]).astype(np.float32), (count, 1, 1, 1))


@dataclass(frozen=True)
class Witness:
    """An annotation that is a mask, and that remembers its moves."""

    mask: Image
    moves: list

    def follow(self, move):
        self.moves.append(move)
        return replace(self, mask=move.repeat(self.mask, AS_MASK))


MOVES = []


@op("witnessed")
def witnessed(image: Image) -> Image:
    MOVES.clear()
    return replace(image, annotations={**image.annotations, "witness": Witness(image, MOVES)})


@op("witness")
def witness(image: Image) -> Image:
    return image.annotations["witness"].mask


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("flip", {"horizontal": 1}),
        ("crop", {"crop": 50, "padding": 9, "position": "random", "pad": FILL}),
        ("resize", {"size": (70, 90)}),
        ("rotate", {"angle": None, "fill_value": FILL}),
        ("perspective", {"fill_value": FILL}),
        ("elastic", {"fill_value": FILL}),
        ("fish_eye", {"fill_value": FILL}),
    ],
)
def test_a_move_maps_points_and_masks_as_it_does_pixels(name, arguments):
    def graph(image):
        moved = getattr(fn, name)(fn.witnessed(image), **arguments)
        return moved, fn.witness(moved)

    images, masks = next(pipeline(positions(45, 71), graph).batches())
    (move,) = MOVES
    samples, y, x = np.indices(images.shape[:3])
    points = np.stack(move.to_input(x + 0.5, y + 0.5, samples), axis=-1)
    inside, outside = (abs(points - [35.5, 22.5]) < [35, 22]).all(-1), (points < -0.01).any(-1)
    assert inside.mean() > 0.3
    assert abs(images[..., :2] - points)[inside].max() < 0.01
    assert abs(masks[..., :2] - points)[inside].max() < 0.501
    assert (masks[inside][:, :2] % 1 == 0.5).all()
    assert (masks[outside] == 200).all()


def test_perspective_takes_the_corners_inwards_as_opencv_would():
    images = pictures(45, 71, count=16)
    batch = next(pipeline(images, lambda x: (y := fn.perspective(x), fn.transform(y))).batches())
    corners = np.array([[0, 0], [71, 0], [71, 45], [0, 45]], float)
    centred = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
    shares = []
    for before, after, matrix in zip(images, *batch, strict=True):
        moved = cv2.perspectiveTransform(corners[None], matrix)[0]
        shares.append((moved - corners) / ([35.5, 22.5] - corners))
        expected = cv2.warpPerspective(before, np.linalg.inv(centred) @ matrix @ centred, (71, 45))
        assert abs(after - expected.astype(float)).mean() < 0.5
    assert 0 < np.min(shares) < 0.05
    assert 0.45 < np.max(shares) < 0.5


def test_elastic_is_as_strong_and_as_smooth_as_torchvision():
    def measured(shifts):
        shifts = shifts[:, 20:-20, 20:-20]
        return shifts.std(), (shifts[:, 8:] * shifts[:, :-8]).mean() / shifts.var()

    images = positions(200, 200, 8)
    torch.manual_seed(0)
    fields = [v2.ElasticTransform().make_params([torch.zeros(1, 200, 200)])["displacement"] for _ in images]
    ours = measured((run(images, fn.elastic) - images)[..., :2])
    assert ours == pytest.approx(measured(torch.cat(fields).numpy() * 100), rel=0.1)


def test_no_matrix_is_given_for_a_curved_warp():
    with pytest.raises(GraphError, match="no matrix"):
        run(pictures(9, 9), lambda image: fn.transform(fn.flip(fn.elastic(image), horizontal=1)))


def test_a_warp_refuses_a_filter_that_it_lacks():
    with pytest.raises(GraphError, match="nearest, linear or cubic"):
        run(pictures(9, 9), lambda image: fn.rotate(image, interpolation_type="lanczos"))


WILD = [
    ("affine", {"scale": 1e-6, "interpolation_type": "cubic"}),
    ("affine", {"translate_x": 3}),
    ("lens_correction", {"camera_matrix": [1e-30, 0.3, 1e-30, 0.3], "distortion_coeffs": [1, -1, 0, 0, 0]}),
]


@pytest.mark.parametrize(("name", "arguments"), WILD)
def test_points_far_outside_show_the_fill(name, arguments):
    images = run(pictures(20, 30), lambda image: getattr(fn, name)(image, fill_value=[1, 2, 3], **arguments))
    assert (images == [1, 2, 3]).all()


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("rotate", {}),
        ("elastic", {}),
        ("rotate90", {}),
        ("resize", {"size": (31, 2500), "interpolation_type": "nearest"}),
        ("gaussian_blur", {"sigma": {"uniform": [0, 3]}}),
        ("motion_blur", {}),
        ("defocus_blur", {}),
    ],
)
def test_neither_strides_nor_other_samples_change_a_byte(name, arguments):
    """The rows are longer than a tile."""

    def graph(image):
        return getattr(fn, name)(image, **arguments)

    images = pictures(19, 2100, count=8)
    alone = [batch[0][0] for batch in pipeline(images[:, ::-1].copy(), graph, batch_size=1).batches()]
    together = run(images, lambda image: graph(fn.flip(image, vertical=1)))
    assert all(np.array_equal(a, b) for a, b in zip(alone, together, strict=True))


@pytest.mark.parametrize(
    ("name", "manner"),
    [("rotate", {"fill_value": 0}), ("affine", {"interpolation_type": "linear"}), ("jitter", {"seed": 0})],
)
def test_saying_only_how_leaves_an_op_random(name, manner):
    images, call = pictures(30, 40), getattr(fn, name)
    result = run(images, lambda image: call(image, **manner))
    assert np.array_equal(result, run(images, call))
    assert not np.array_equal(result, images)
