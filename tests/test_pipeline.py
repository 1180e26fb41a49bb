"""The two ImageNet recipes against torchvision, serving, and the way that imports point."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps
from scipy import stats
from torchvision import datasets, transforms

import rocal_py as rp
from rocal_py import fn
from tests.helpers import python, train
from tests.ops.harness import pictures, pipeline, run

VALIDATE = transforms.Compose([transforms.Resize(256), transforms.CenterCrop(224)])


def opened(path):
    with Image.open(path) as image:
        upright = ImageOps.exif_transpose(image)
    if upright.mode.startswith("I"):  # 16 bits are scaled, where Pillow would clip them
        upright = Image.fromarray(np.uint8(np.array(upright) >> 8))
    return upright.convert("RGB")


def decoded(folder, then=lambda image: image, **arguments):
    with rp.Pipeline(batch_size=100, seed=0) as pipe:
        pipe.set_outputs(then(fn.decoders.image(fn.readers.file(folder)[0], **arguments)))
    return next(pipe.batches())[0]


def test_validation_is_within_one_grey_level_of_torchvision(shared_data):
    pipe = rp.load("imagenet_val", data=shared_data / "photos")
    reference = iter(datasets.ImageFolder(shared_data / "photos", VALIDATE, loader=opened))
    for images, labels in pipe.loader():
        for image, label, (expected, expected_label) in zip(images, labels, reference, strict=False):
            assert np.abs(pipe.formats["images"].to_pixels(image) - np.int16(expected)).max() <= 1
            assert label == expected_label
    assert sum(len(batch.images) for batch in train(shared_data / "photos").loader()) == 200


@pytest.mark.filterwarnings("ignore:Palette images")
def test_every_format_decodes_to_pillows_pixels(shared_data, photos):
    with rp.Pipeline() as pipe:
        pipe.set_outputs(fn.decoders.image(fn.readers.file(photos)[0]))
    refused = []
    for path in (
        path for path in (shared_data / "formats").rglob("*") if path.suffix not in ("", ".md", ".txt")
    ):
        try:
            ours = pipe.apply(path)
        except rp.DecodeError:
            refused.append(path.name)
        else:
            assert np.array_equal(ours, opened(path)), path
    assert len(refused) <= 1, refused


@pytest.fixture
def turned(tmp_path):
    for orientation in range(1, 9):
        (exif := Image.Exif())[0x0112] = orientation
        Image.fromarray(pictures(331, 517, count=1)[0]).save(
            tmp_path / f"{orientation}.jpg", exif=exif, quality=95
        )
    return tmp_path


def test_orientation_is_applied_before_crops_and_resizes_unless_switched_off(turned):
    references = [opened(path) for path in sorted(turned.iterdir())]

    def window(image):
        return fn.resize(fn.crop(image, crop=(200, 150), crop_pos_x=0, crop_pos_y=0), size=(40, 31))

    for options, worst in (({}, 1), ({"downscale": True}, 12)):
        for ours, theirs in zip(decoded(turned, window, **options), references, strict=True):
            errors = np.abs(ours - np.int16(theirs.crop((0, 0, 150, 200)).resize((31, 40), Image.BILINEAR)))
            assert errors.max() <= worst
            assert errors.mean() < worst / 5
    assert all(np.array_equal(one, references[0]) for one in decoded(turned, apply_orientation=False))


def test_decoder_options(turned):
    rgb, grey = opened(turned / "1.jpg"), Image.open(turned / "1.jpg").convert("L")
    assert np.array_equal(decoded(turned, output_type="bgr")[0], np.array(rgb)[..., ::-1])
    assert np.array_equal(decoded(turned, output_type="rgb_planar")[0], np.array(rgb).transpose(2, 0, 1))
    assert np.array_equal(decoded(turned, output_type="gray")[0][..., 0], grey)
    assert decoded(turned, max_decoded_width=100, max_decoded_height=100)[0].shape == (64, 100, 3)


@pytest.mark.parametrize("decoder", ["decoders.image_random_crop", "decoders.image_slice"])
def test_cropping_decoders_give_a_window_of_the_picture(photos, decoder):
    with rp.Pipeline(batch_size=21) as pipe:
        pipe.set_outputs(
            getattr(fn.decoders, decoder.partition(".")[2])(fn.readers.file(photos)[0], name="x")
        )
    batch = pipe.peek(21)
    for image, path, window in zip(batch.x, batch.info.paths, batch.info.draws["x.window"], strict=True):
        assert np.array_equal(image, opened(path).crop(tuple(window)))


def test_random_resized_crop_draws_as_torchvision_does():
    images = np.zeros((3000, 30, 80, 1), np.uint8)
    batch = pipeline(images, lambda image: fn.random_resized_crop(image, size=1, name="x")).peek(3000)
    x1, y1, x2, y2 = batch.info.draws["x.window"].T
    torch.manual_seed(0)
    draw = transforms.RandomResizedCrop.get_params
    theirs = np.array([draw(torch.zeros(1, 30, 80), (0.08, 1), (3 / 4, 4 / 3)) for _ in images]).T
    for ours, expected in zip(np.rint([y1, x1, y2 - y1, x2 - x1]), theirs, strict=True):
        assert stats.ks_2samp(ours, expected).pvalue > 0.001


@pytest.mark.parametrize(
    ("arguments", "size"),
    [
        ({"resize_width": 30}, (20, 30)),
        ({"resize_height": 10, "scaling_mode": "stretch"}, (10, 60)),
        ({"resize_shorter": 25}, (25, 37)),
        ({"resize_longer": 25}, (16, 25)),
        ({"resize_width": 30, "resize_height": 30, "scaling_mode": "not_smaller"}, (30, 45)),
        ({"resize_width": 30, "resize_height": 30, "scaling_mode": "not_larger"}, (20, 30)),
        ({"resize_shorter": 80, "max_size": 90}, (60, 90)),
        ({"max_size": [20, 100], "scaling_mode": "min_max"}, (20, 30)),
    ],
)
def test_every_way_to_size_a_resize(arguments, size):
    assert run(pictures(40, 60), lambda image: fn.resize(image, **arguments)).shape[1:3] == size


@pytest.mark.parametrize("kind", ["linear", "triangular", "cubic", "lanczos", "gaussian", "kaiser"])
def test_a_shrunk_checkerboard_is_flat(kind):
    board = (np.indices((1, 1000, 1000, 1)).sum(axis=0) % 2 * 255).astype(np.uint8)
    shrunk = run(board, lambda image: fn.resize(image, size=224, interpolation_type=kind))
    assert np.abs(shrunk - 127.5).max() <= 1.5


def test_apply_gives_the_loaders_preprocessing_with_no_data_set(turned):
    batch = next(iter(rp.load("imagenet_val", data=turned).loader()))
    pipe, path = rp.load("imagenet_val"), turned / "6.jpg"
    for given in (path, str(path), path.read_bytes(), Image.open(path), np.array(opened(path))):
        assert torch.equal(pipe.apply(given), batch.images[5])
    with pytest.raises(rp.SourceError, match="must be uint8"):
        pipe.apply(np.zeros((9, 9, 3)))


def test_a_side_past_the_limit_is_refused(tmp_path):
    Image.new("1", (2**20 + 1, 1)).save(tmp_path / "line.png")
    with pytest.raises(rp.DecodeError, match=r"line\.png.*the limit for a side"):
        decoded(tmp_path)


def test_ops_that_tell_red_from_blue_know_a_bgr_image(turned):
    def graph(image):
        return fn.normalize(fn.grayscale(fn.hue(image, hue=40), p=0.5), stats="imagenet")

    for bgr, rgb in zip(decoded(turned, graph, output_type="bgr"), decoded(turned, graph), strict=True):
        assert np.array_equal(bgr[::-1], rgb)


def test_half_precision_and_layouts():
    images = pictures(9, 40)
    full = run(images, lambda image: fn.normalize(image, stats="imagenet"))
    half = run(
        images, lambda x: fn.normalize(x, stats="imagenet", output_dtype="float16", output_layout="nhwc")
    )
    assert np.array_equal(half, np.moveaxis(full, 1, 3).astype(np.float16))
    planes = np.ascontiguousarray(np.moveaxis(images, 3, 1))
    shrink = lambda image: fn.resize(image, size=5)  # noqa: E731
    assert np.array_equal(
        run(planes, shrink, reader={"layout": "nchw"}), run(images, shrink)
    )  # readers.array


def test_fusing_changes_no_byte_of_a_half_precision_image():
    def graph(image):
        half = fn.normalize(image, stats="imagenet", output_dtype="float16")
        return fn.normalize(fn.resize(half, size=23), mean=3, stddev=7)

    assert np.array_equal(run(pictures(40, 50), graph), run(pictures(40, 50), graph, fuse=False))


def test_importing_compiles_nothing_and_leaves_torch_alone(tmp_path):
    script = "import sys, rocal_py.fn, rocal_py.pipeline; print('torch' in sys.modules)"
    assert python("-c", script, env={"ROCAL_PY_CACHE": str(tmp_path)}).strip() == "False"
    assert not list(tmp_path.rglob("*.nb?"))
