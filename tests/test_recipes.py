"""The shipped recipes do what the published ones do."""

import numpy as np
import pytest
from PIL import Image
from scipy import stats

import rocal_py as rp
from tests.helpers import ROOT, fingerprints, write_photos
from tests.ops.harness import pictures

ON_PHOTOS = ["heavy", "resnet50_v2", "deit", "simclr", "dino", "rocal_effects"]


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"), 48)


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    """Square images of one colour, in two classes."""
    root = tmp_path_factory.mktemp("flat")
    for number in range(600):
        (root / str(number % 2)).mkdir(exist_ok=True)
        Image.new("RGB", (100, 100), (200, 120, 90)).save(root / str(number % 2) / f"{number}.png")
    return root


def load(recipe, data, **overrides):
    return rp.load(recipe, data=data, **{"batch_size": 8, "seed": 0, **overrides})


def drawn(batch, node, argument):
    """What the nodes of this kind drew, with a row for each node."""
    draws = batch.info.draws
    return np.array([draws[name] for name in draws if node in name and name.endswith(f".{argument}")])


def areas(batch):
    windows = drawn(batch, "random_resized_crop", "window")
    return (windows[..., 2:] - windows[..., :2]).prod(axis=-1) / 100**2


def pixels(pipe, images):
    return np.stack([pipe.formats["images"].to_pixels(image) for image in images])


@pytest.mark.parametrize("recipe", ON_PHOTOS)
def test_threads_and_a_trip_through_yaml_change_no_byte(recipe, photos, tmp_path):
    pipe = load(recipe, photos, num_threads=1, batch_size=24)
    pipe.to_yaml(tmp_path / "copy.yaml")
    assert fingerprints(pipe.loader()) == fingerprints(
        rp.load(tmp_path / "copy.yaml", num_threads=3).loader()
    )


@pytest.mark.parametrize(("recipe", "side"), [("heavy", 224), ("resnet50_v2", 176), ("deit", 224)])
def test_sizes_also_with_no_data_set(recipe, side, photos):
    images, _ = next(iter(load(recipe, photos).loader()))
    assert images.shape[1:] == rp.load(recipe).apply(pictures(50, 60)[0]).shape == (3, side, side)


def test_cifar10():
    x, y = np.meshgrid(np.arange(32), np.arange(32))
    images = np.broadcast_to(np.dstack([x, y, 0 * x + 255]).astype(np.uint8), (1000, 32, 32, 3))
    pipe = rp.load("cifar10", images=images, labels=np.arange(1000), batch_size=1000, seed=0)
    batch = next(pipe.batches())
    assert batch.labels.tolist() == batch.info.ids.tolist() != [*range(1000)]
    assert batch.images[:, 2].max() == pytest.approx((1 - 0.4465) / 0.2010)
    moves, cutouts = set(), []
    for image in pixels(pipe, batch.images):
        shown = image[..., 2] == 255
        assert (image[~shown] == [125, 123, 114]).all()
        flipped = len({*(image[..., 0] - x)[shown]}) > 1
        (across,) = {*((31 - image[..., 0] if flipped else image[..., 0]) - x)[shown]}
        (down,) = {*(image[..., 1] - y)[shown]}
        moves.add((flipped, across, down))
        cutouts.append((32 - abs(across)) * (32 - abs(down)) - shown.sum())
    assert moves == {(f, a, d) for f in (False, True) for a in range(-4, 5) for d in range(-4, 5)}
    assert np.median(cutouts) == max(cutouts) == 64


def test_heavy(flat):
    pipe = load("heavy", flat, size=32)
    batch = pipe.peek(600)
    assert stats.kstest(drawn(batch, "rotate", "angle")[0], "uniform", (-15, 30)).pvalue > 0.01
    assert stats.kstest(drawn(batch, "gaussian_blur", "sigma")[0], "uniform", (0.1, 1.9)).pvalue > 0.01
    assert len(np.unique(pixels(pipe, batch.images)[:, 16, 16], axis=0)) > 590


@pytest.mark.parametrize(
    ("recipe", "repeats", "erased", "smoothing"), [("resnet50_v2", 4, 0.1, 0), ("deit", 3, 0.25, 0.1)]
)
def test_the_classifiers(recipe, repeats, erased, smoothing, flat):
    pipe = load(recipe, flat, size=32, batch_size=12, mixing={"piecewise": {0: 1, 1: 0}})
    mixed, plain = list(pipe.batches()), list(pipe.batches())
    assert {*np.unique(np.concatenate([b.info.ids for b in mixed]), return_counts=True)[1]} == {repeats}
    assert drawn(pipe.peek(600), "random_erase", "p").mean() == pytest.approx(erased, abs=0.05)
    picks = np.array([batch.info.draws["images/pick"][0] for batch in mixed])
    assert (picks.sum(axis=1) == 1).all()
    assert picks[:, 0].mean() == pytest.approx(0.5, abs=0.2)
    assert sum(batch.labels.max(axis=1).min() < 0.9 for batch in mixed) > 15
    for batch in plain:
        expected = np.eye(2)[pipe.source.labels[batch.info.ids]] * (1 - smoothing) + smoothing / 2
        np.testing.assert_allclose(batch.labels, expected, atol=1e-6)


def test_deit_drops_the_last_batch(photos):
    assert len(load("deit", photos, batch_size=20)) == 2


def test_dino(flat):
    assert [view.shape[1:] for view in load("dino", flat).peek(1).views] == [(3, 224, 224)] * 2 + [
        (3, 96, 96)
    ] * 8
    pipe = load("dino", flat, global_size=16, local_size=8, cache="none")
    batch = pipe.peek(600)
    assert pipe.stats()["cache"]["misses"] == 600  # one decode serves all ten
    for node, rates in {
        "flip": 0.5,
        "color_jitter": 0.8,
        "grayscale": 0.2,
        "gaussian_blur": [1, 0.1] + [0.5] * 8,
        "solarize": [0, 0.2] + [0] * 8,
    }.items():
        np.testing.assert_allclose(
            drawn(batch, node, "p").mean(axis=1), np.broadcast_to(rates, 10), atol=0.07
        )
    shares = areas(batch)
    np.testing.assert_allclose(shares.min(axis=1), [0.32] * 2 + [0.05] * 8, atol=0.01)
    np.testing.assert_allclose(shares.max(axis=1), [1] * 2 + [0.32] * 8, atol=0.04)
    assert np.abs(np.corrcoef(shares) - np.eye(10)).max() < 0.17


def test_simclr(flat):
    assert [view.shape[1:] for view in load("simclr", flat).peek(1).views] == [(3, 224, 224)] * 2
    batch = load("simclr", flat, size=16, blur_size=3).peek(600)
    for node, rate in {"flip": 0.5, "color_jitter": 0.8, "grayscale": 0.2, "gaussian_blur": 0.5}.items():
        np.testing.assert_allclose(drawn(batch, node, "p").mean(axis=1), [rate] * 2, atol=0.07)
    assert abs(np.corrcoef(areas(batch))[0, 1]) < 0.15


def test_every_one_of_rocal_effects_shows(photos, tmp_path):
    text = (ROOT / "pipelines" / "rocal_effects.yaml").read_text()
    text = text.replace("op: center_crop,", "op: center_crop, name: plain,").replace(
        "[images,", "[images, plain,"
    )
    (tmp_path / "both.yaml").write_text(text)
    pipe = load(tmp_path / "both.yaml", photos, size=64, batch_size=48)
    batches = [batch for _ in range(4) for batch in pipe.batches()]
    picks = np.concatenate([batch.info.draws["images/pick"] for batch in batches])
    changed = np.concatenate([(batch.images != batch.plain).any(axis=(1, 2, 3)) for batch in batches])
    assert picks[changed].any(axis=0).all()
