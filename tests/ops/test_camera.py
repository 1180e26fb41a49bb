"""What the cases in cases/camera.py cannot check: shapes, statistics, bands, bad arguments and chunking."""

import collections
import itertools

import cv2
import numpy as np
import pytest
import torch
from albumentations.augmentations.blur.functional import glass_blur
from albumentations.augmentations.pixel.functional import add_shadow, add_sun_flare_overlay
from scipy import stats
from torchvision.transforms import v2

import rocal_py as rp
from rocal_py import fn
from rocal_py.errors import DataError, GraphError
from rocal_py.lowering import lighting
from rocal_py.ops import effects
from tests.ops.harness import pictures, pipeline, run

ANY_BANDS = {
    "tone_curve": {"per_channel": True},
    "channel_dropout": {"count": 2},
    "multiplicative_noise": {"per_pixel": True, "per_channel": True},
    "pixel_dropout": {"share": 0.3},
    "shadow": {},
    "unsharp_mask": {"threshold": 1},
    "disc_blur": {},
    "emboss_filter": {},
}
DRAWN_SHAPES = {
    "shadow": {"count": {"uniform": [0, 3]}},
    "sun_flare": {"radius": 60, "circles": {"uniform": [1, 10]}},
    "disc_blur": {},
    "streak_blur": {"kernel_size": {"values": [1, 3, 9]}, "shifted": True},
    "unsharp_mask": {"kernel_size": {"values": [1, 3, 13]}, "sigma": {"values": [0, 2]}},
    "glass_blur": {"sigma": {"uniform": [0, 2]}, "max_delta": {"uniform": [1, 30]}},
    "low_resolution": {"scale": {"log_uniform": [0.001, 1]}, "shrink_with": "linear"},
    "aug_mix": {},
}


def recorded(monkeypatch, module, name):
    """The arguments of each call of a function on real samples."""
    calls, function = [], getattr(module, name)

    def record(image, *arguments):
        calls.extend([arguments] * bool(len(image.steps)))
        return function(image, *arguments)

    monkeypatch.setattr(module, name, record)
    return calls


def test_a_shadow_covers_the_pixels_that_opencv_fills(monkeypatch):
    calls = recorded(monkeypatch, effects, "shade_polygon")
    images = np.full((20, 60, 80, 3), 200, np.uint8)
    pipe = pipeline(images, lambda x: fn.shadow(x, region=(0, 0, 1, 1)), executor="threads")
    for position, image in enumerate(images):
        ours = pipe.sample(position)[0]
        x, y, _ = calls[-1]
        theirs = add_shadow(image, [np.hstack([x, y]).astype(np.int32)], [0.5])
        assert np.mean(ours != theirs) < 0.01  # a line that runs midway between two pixels takes both


def test_a_flare_is_that_of_albumentations_for_the_same_circles(monkeypatch):
    calls = recorded(monkeypatch, lighting, "per_pixel")
    images = pictures(310, 200, count=4)
    pipe = pipeline(images, lambda x: fn.sun_flare(x, radius=60, circles=10, color=(255, 220, 90)))
    for position, image in enumerate(images):
        ours = pipe.sample(position)[0]
        (_, *discs), (_, x, y, *_) = calls[-2:]
        circles = [
            (alpha, (int(x), int(y)), round(squared**0.5), color)
            for x, y, squared, alpha, *color in np.reshape(discs, (10, 7)).tolist()
        ]
        theirs = add_sun_flare_overlay(image, (x.item(), y.item()), 60, (255, 220, 90), circles)
        assert np.abs(ours.astype(int) - theirs).mean() < 0.2 < np.abs(ours.astype(int) - image).mean() / 5


def test_glass_moves_each_pixel_with_the_chances_that_swapping_gives():
    places = np.arange(7 * 8, dtype=np.uint8).reshape(7, 8)
    ours = run(np.tile(places[..., None], (1500, 1, 1, 1)), lambda x: fn.glass_blur(x, sigma=0, max_delta=2))
    shifts = np.random.default_rng(0).integers(-2, 2, (1500, 3 * 4, 2, 2))
    theirs = np.array([glass_blur(places, 0.01, 2, 2, one, "fast") for one in shifts])
    for y, x in np.ndindex(places.shape):
        counts = np.array([np.bincount(side[:, y, x].ravel(), minlength=56) for side in (ours, theirs)])
        assert stats.chi2_contingency(counts[:, counts.any(axis=0)]).pvalue > 1e-5


def test_fancy_pca_scales_the_principal_components_by_normal_draws():
    mixing = np.array([[0.5, 0.3, 0.1], [0.3, 0.4, 0.05], [0.1, 0.0, 0.3]])
    image = (0.2 + 0.6 * pictures(20, 30, dtype="float32", count=1)[0] @ mixing).astype(np.float32)
    centered = (image - image.mean((0, 1))).reshape(-1, 3).astype(float)
    variances, vectors = (part[..., ::-1] for part in np.linalg.eigh(np.cov(centered.T, bias=True)))
    results = run(np.tile(image, (300, 1, 1, 1)), lambda x: fn.fancy_pca(x, stddev=20))
    changes = (results - image).reshape(300, -1, 3) @ vectors
    weights = (changes * centered).sum(axis=1) / (centered**2).sum(axis=0)
    np.testing.assert_allclose(changes, weights[:, None] * centered, atol=1e-5)
    assert stats.kstest((weights / variances / 20).ravel(), "norm").pvalue > 0.001


def test_fancy_pca_scales_grey_about_its_mean_and_leaves_one_colour_alone():
    image = pictures(20, 30, 1, "float32", count=1)[0] / 2 + 0.25
    results = run(np.tile(image, (200, 1, 1, 1)), lambda x: fn.fancy_pca(x, stddev=0.5))
    weights = (results.std((1, 2, 3)) / image.std() - 1) / image.std()
    assert np.allclose(results.mean((1, 2, 3)), image.mean(), atol=1e-5)
    assert stats.kstest(weights / 0.5, "norm").pvalue > 0.001
    flat = np.full((2, 9, 9, 3), (200, 30, 90), np.uint8)
    assert np.array_equal(run(flat, lambda x: fn.fancy_pca(x, stddev=50)), flat)


def test_iso_noise_keeps_the_saturation_and_lifts_the_lightness_in_steps():
    image = pictures(90, 90, dtype="float32", count=1) * np.float32(0.8) + np.float32(0.1)
    result = run(image, lambda x: fn.iso_noise(x, intensity=0.3, color_shift=10))
    before, after = (cv2.cvtColor(one[0], cv2.COLOR_RGB2HLS) for one in (image, result))
    steps = (after[..., 1] - before[..., 1]) / (1 - before[..., 1]) / 0.3
    assert np.abs(steps - np.rint(steps)).max() < 1e-3
    assert steps.mean() == pytest.approx(0.3 * before[..., 1].std(), rel=0.2)
    assert np.allclose(after[..., 2], before[..., 2], atol=1e-3)
    assert ((after[..., 0] - before[..., 0] + 180) % 360 - 180).std() == pytest.approx(3, rel=0.05)


@pytest.mark.parametrize("op", ANY_BANDS)
def test_every_band_of_a_16_bit_image_changes(op):
    images = pictures(20, 30, 5, "uint16", count=12)
    results = run(images, lambda x: getattr(fn, op)(x, **ANY_BANDS[op]))
    assert (results.shape, results.dtype) == (images.shape, images.dtype)
    assert (results != images).any(axis=(0, 1, 2)).all()
    assert 0.5 < results.mean() / images.mean() < 1.1


@pytest.mark.parametrize("op", DRAWN_SHAPES)
def test_a_sample_does_not_depend_on_the_shapes_that_others_draw(op):
    images = pictures(33, 41, dtype="float32", count=12)
    pipe = pipeline(images, lambda x: getattr(fn, op)(x, **DRAWN_SHAPES[op]))
    together = next(pipe.batches())[0]
    assert np.array_equal(together, [pipe.sample(position)[0] for position in range(12)])


@pytest.mark.parametrize(
    ("op", "arguments", "message"),
    [
        ("channel_dropout", {"count": 3}, "would leave none"),
        ("pixel_dropout", {"fill_value": (1, 2)}, "`fill_value` has 2 values"),
        ("multiplicative_noise", {"multiplier": (2, 1)}, "in `multiplier`, the lower end"),
        ("shadow", {"region": (0, 0.9, 1, 0.1)}, "in `region`, the lower end"),
        ("unsharp_mask", {"kernel_size": 4}, "must be odd"),
        ("linear_transformation", {"matrix": np.ones((48, 3))}, "must be square"),
        ("linear_transformation", {"matrix": np.eye(48), "mean": [0]}, "must list 48 numbers"),
        ("linear_transformation", {"matrix": np.eye(47)}, "has 48 values, and `matrix` 47 rows"),
    ],
)
def test_bad_arguments_are_named(op, arguments, message):
    with pytest.raises(GraphError, match=message):
        run(pictures(4, 4), lambda x: getattr(fn, op)(x, **arguments))


def test_aug_mix_refuses_boxes():
    with rp.Pipeline() as pipe:
        pipe.set_outputs(fn.aug_mix(fn.readers.dataset()[0]))
    with pytest.raises(GraphError, match="boxes and masks cannot follow"):
        pipe(image=pictures(9, 9)[0], mask=np.zeros((9, 9), np.uint8))


@pytest.mark.parametrize("format", [(3, "uint8"), (1, "float32"), (5, "uint16")], ids=str)
@pytest.mark.parametrize("fuse", [True, False])
def test_linear_transformation_is_torchvisions(format, fuse):
    images = pictures(9, 11, *format)
    generator = np.random.default_rng(0)
    matrix, mean = generator.normal(size=(images[0].size,) * 2), generator.random(images[0].size)

    def graph(image):
        product = fn.linear_transformation(fn.flip(image, vertical=1), matrix=matrix, mean=mean)
        return fn.crop(product, crop=(5, 6), crop_pos_x=1, crop_pos_y=1)

    planes = torch.tensor(images.astype(float)).flip(1).permute(0, 3, 1, 2)
    expected = v2.LinearTransformation(torch.tensor(matrix), torch.tensor(mean))(planes).permute(0, 2, 3, 1)
    tolerance = 1e-5 * expected.abs().max().item()
    np.testing.assert_allclose(run(images, graph, fuse=fuse), expected[:, -5:, -6:], atol=tolerance)


def test_linear_transformation_names_a_sample_of_another_size():
    def graph(image):
        cropped = fn.crop(image, crop=(4, {"values": [4, 5]}))
        return fn.linear_transformation(cropped, matrix=np.eye(48))

    with pytest.raises(DataError, match="has 60 values"):
        run(pictures(6, 6, count=12), graph)


def test_a_large_matrix_is_a_var_of_the_file_and_counts_in_a_saved_state(tmp_path):
    images = pictures(10, 10)
    pipe, other = (
        pipeline(
            images, lambda x, gain=gain: fn.linear_transformation(x, matrix=gain * np.eye(300), name="zca")
        )
        for gain in (1, 2)
    )
    pipe.to_yaml(tmp_path / "zca.yaml")
    loaded = rp.load(tmp_path / "zca.yaml", images=images, zca_matrix=np.eye(300))
    assert np.array_equal(next(loaded.batches())[0], images)
    first, second, third = (one.loader().state_dict()["graph"] for one in (pipe, loaded, other))
    assert first == second != third


@pytest.mark.parametrize("n", [2, 3, {"values": [0, 1, 3]}], ids=str)
def test_shuffled_options_come_in_every_order_equally_often(n):
    """Option k writes the digit k after a pixel's value, in base 4."""
    options = [lambda x, k=k: fn.brightness(x, brightness=4, brightness_shift=k) for k in (1, 2, 3)]
    images = np.zeros((900, 1, 1, 1), np.uint8)
    pipe = pipeline(images, lambda x: fn.some_of(x, options, n=n, shuffle=True))
    found = collections.Counter(np.base_repr(value, 4).lstrip("0") for value in next(pipe.batches())[0].flat)
    lengths = [n] if isinstance(n, int) else n["values"]
    orders = [["".join(order) for order in itertools.permutations("123", length)] for length in lengths]
    expected = {order: 900 / len(lengths) / len(group) for group in orders for order in group}
    assert found.keys() == expected.keys()
    assert stats.chisquare([found[order] for order in expected], [*expected.values()]).pvalue > 0.001


def test_a_file_shuffles_options_and_their_geometry_follows(tmp_path):
    text = """
    nodes:
      - {op: readers.dataset, name: image}
      - {op: some_of, name: out, n: 2, shuffle: true,
         options: [{op: flip, horizontal: 1}, {op: rotate90, turns: 1}]}
    outputs: {image: out}
    """
    (file := tmp_path / "shuffled.yaml").write_text(text)
    image = pictures(5, 7, 1, count=1)[0]
    pipe = rp.load(file)
    results = [pipe(image=image, mask=image[..., 0], draw=draw) for draw in range(12)]
    assert all(np.array_equal(one["image"][..., 0], one["mask"]) for one in results)
    orders = np.rot90(image[:, ::-1]), np.rot90(image)[:, ::-1]
    assert {one["image"].tobytes() for one in results} == {order.tobytes() for order in orders}
    file.write_text(text.replace("some_of", "one_of").replace("n: 2, ", ""))
    with pytest.raises(GraphError, match="one_of takes no `shuffle`"):
        rp.load(file)
