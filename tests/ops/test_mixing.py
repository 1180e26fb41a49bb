import numpy as np
import pytest
import torch
from scipy import stats
from torchvision.transforms import v2

from rocal_py import fn
from rocal_py.errors import GraphError
from rocal_py.lowering.geometry import flip_axes
from rocal_py.lowering.image import Image
from rocal_py.lowering.rectangles import Rectangle, paste
from rocal_py.ops.declare import OPS, Op
from rocal_py.pipeline import Pipeline
from rocal_py.samples import sample_data
from tests.helpers import fingerprints
from tests.ops.harness import pictures, pipeline, run

CLASSES = 7
each_op = pytest.mark.parametrize("name", ["mixup", "cutmix"])


def mixer(graph, count=CLASSES, labels=None, reader=(), **settings):
    """An image has a channel for each class, so its mean must equal its label."""
    classes = np.arange(count) % CLASSES
    images = np.broadcast_to(np.eye(CLASSES, dtype=np.float32)[classes, None, None], (count, 15, 22, CLASSES))
    reader = {"classes": list("abcdefg"), **dict(reader)}
    labels = classes if labels is None else labels
    return pipeline(images, lambda x: (y := graph(x), y.labels), labels, reader, **settings)


def either(**options):
    return lambda x: fn.one_of(x, [lambda x: fn.mixup(x, alpha=1, smoothing=0.1), fn.cutmix], **options)


@each_op
@pytest.mark.parametrize("per", ["batch", "sample"])
@pytest.mark.parametrize("batch_size", [2, 7])
def test_labels_are_the_true_shares_of_the_pixels(name, per, batch_size):
    pipe = mixer(lambda x: getattr(fn, name)(x, alpha=2, per=per), 71, batch_size=batch_size, num_threads=2)
    *full, single = pipe.batches()
    for batch in [*full, single]:
        assert batch[1].dtype == np.float32
        np.testing.assert_allclose(batch[0].mean(axis=(1, 2)), batch[1], atol=1e-5)
    own = np.array([b[1][range(batch_size), b.info.ids % CLASSES] for b in full])
    assert (own < 1).mean() > 0.9
    assert np.allclose(own, own[:, :1]) == (per == "batch")
    assert single[1].max() == 1


@pytest.mark.parametrize(("name", "theirs"), [("mixup", v2.MixUp), ("cutmix", v2.CutMix)])
def test_shares_are_drawn_as_in_torchvision(name, theirs):
    torch.manual_seed(0)
    mix = theirs(alpha=0.8, num_classes=2)
    expected = [mix(torch.zeros(2, 1, 15, 22), torch.arange(2))[1][0, 0].item() for _ in range(1500)]
    _, labels = next(mixer(lambda x: getattr(fn, name)(x, alpha=0.8, per="sample"), 1500).batches())
    ours = labels[range(1500), np.arange(1500) % CLASSES]
    assert stats.ks_2samp(ours.round(4), np.round(expected, 4)).pvalue > 0.01


@pytest.mark.parametrize(
    "graph",
    [
        either(per="batch", p=0.5),
        either(p=0.5),
        lambda x: fn.mixup(x, smoothing=0.1, p=0),
        lambda x: fn.cutmix(x, smoothing=0.1, p=0.5),
        lambda x: fn.cutmix(fn.mixup(x, smoothing=0.1), smoothing=0.1),
    ],
)
def test_every_label_is_soft_and_smoothed_once(graph):
    for images, labels in mixer(graph, 60, batch_size=6).batches():
        np.testing.assert_allclose(0.9 * images.mean(axis=(1, 2)) + 0.1 / CLASSES, labels, atol=1e-5)
        assert labels.dtype == np.float32


def test_a_long_chain_of_mixes_keeps_its_labels_small():
    def graph(x):
        for _ in range(40):  # unmerged, a label would have 2**40 parts
            x = fn.mixup(x, alpha=0.1, per="sample", p=0.5)
        return x

    images, labels = next(mixer(graph, 6).batches())
    np.testing.assert_allclose(images.mean(axis=(1, 2)), labels, atol=1e-5)


def test_no_weight_passes_one_where_a_class_is_mixed_with_itself():
    def graph(x):
        return fn.cutmix(fn.mixup(x, alpha=1, per="sample"), per="sample")

    _, labels = next(mixer(graph, 1000, np.zeros(1000, int), batch_size=1000).batches())
    assert labels.max() == 1


def test_labels_that_are_no_class_numbers_mix_as_they_are():
    images, labels = next(
        mixer(lambda x: fn.mixup(x, alpha=2, p=0.5), labels=np.eye(CLASSES, dtype=int)).batches()
    )
    np.testing.assert_allclose(images.mean(axis=(1, 2)), labels, atol=1e-5)
    assert (labels.dtype, labels.max(axis=1).min() < 1) == (np.float32, True)


@each_op
def test_a_repeat_is_never_a_partner(name):
    """Each repeat has a brightness of its own, so mixing two would show."""

    def graph(image):
        image = fn.brightness(image, brightness={"uniform": [0.1, 1]})
        return image, getattr(fn, name)(image, alpha=9, num_classes=1)

    reader = {"random_shuffle": True, "repeats": 4}
    for batch_size, mixes in (4, False), (8, True):
        for before, after in pipeline(
            pictures(9, 9, count=16), graph, None, reader, batch_size=batch_size
        ).batches():
            assert [not np.array_equal(a, b) for a, b in zip(before, after, strict=True)] == [
                mixes
            ] * batch_size


def test_threads_do_not_change_the_bytes_and_one_sample_replays():
    one, many = (mixer(either(per="batch"), 99, batch_size=33, num_threads=n) for n in (1, 3))
    assert np.array_equal(one.sample(5)[0], many.peek(33)[0][5])
    assert fingerprints(one.loader(), 2) == fingerprints(many.loader(), 2)


@pytest.mark.parametrize(
    ("graph", "problem"),
    [
        (lambda x: fn.mixup(fn.crop(x)), "may differ in size"),
        (lambda x: fn.cutmix(fn.mixup(x, smoothing=0.1), smoothing=0.2), "make them agree"),
        (lambda x: fn.mixup(x, num_classes=3), "not one of 3 classes"),
    ],
)
def test_what_cannot_be_mixed_is_refused(graph, problem):
    with pytest.raises(GraphError, match=problem):
        mixer(graph).peek()


def test_images_with_boxes_are_refused(tmp_path):
    for folder in "images", "labels":
        (tmp_path / folder).mkdir()
    (tmp_path / "images" / "a.jpg").write_bytes(next(sample_data().rglob("*.jpg")).read_bytes())
    (tmp_path / "labels" / "a.txt").write_text("0 0.5 0.5 0.2 0.2")
    with Pipeline() as pipe:
        files = fn.readers.yolo(tmp_path / "images")[0]
        pipe.set_outputs(fn.mixup(fn.resize(fn.decoders.image(files), size=8)))
    with pytest.raises(GraphError, match="boxes or masks"):
        pipe.build()


def test_paste_takes_any_window_to_any_place(monkeypatch):
    def pasted(image: Image) -> Image:
        return paste(image, flip_axes(image, 1), Rectangle(3, 20, 50, 61), 30, 2)

    monkeypatch.setitem(OPS, "pasted", Op("pasted", pasted))
    images = pictures(70, 90)
    expected = images.copy()
    expected[:, 20:61, 3:50] = images[:, :, ::-1][:, 2:43, 30:77]
    assert np.array_equal(run(images, fn.pasted), expected)
