"""16-bit, float and many-band images through the ops. A band must come out as it would from a grey image."""

import cv2
import numpy as np
import pytest
import tifffile
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from torchvision.transforms.v2 import functional as tv

import rocal_py as rp
from rocal_py import fn
from rocal_py.errors import GraphError
from tests.helpers import built, first_batch
from tests.ops.harness import nhwc, pictures, run

FILL = [1000 + 100 * band for band in range(13)]


@rp.custom_op("pixel")
def lift_shadows(value, *, amount=0.5):
    return value + amount * (255 - value) if value < 100 else value


@rp.custom_op("pixel")
def rotate_colors(r, g, b):
    return g, b, r


ON_EACH_BAND = {
    "brightness": lambda x: fn.brightness(x, brightness=1.2, brightness_shift=5),
    "contrast": lambda x: fn.contrast(x, contrast=1.3),
    "gamma": lambda x: fn.gamma_correction(x, gamma=0.7),
    "jitter": lambda x: fn.color_jitter(x, brightness=0.3, contrast=0.3),
    "autocontrast": lambda x: fn.autocontrast(fn.contrast(x, contrast=0.5)),
    "salt": lambda x: fn.snp_noise(x, p_noise=0.2),
    "shared noise": lambda x: fn.gaussian_noise(x, stddev=5, per_channel=False, units="byte"),
    "sharpness": lambda x: fn.sharpness(x, factor=2),
    "blur": lambda x: fn.gaussian_blur(x, sigma=1),
    "grid": lambda x: fn.grid_mask(x, tile=9, fill=20),
    "user's": lambda x: fn.lift_shadows(x, amount=0.2),
}


@pytest.mark.parametrize("op", ON_EACH_BAND)
@pytest.mark.parametrize(("bands", "dtype"), [(13, "uint16"), (4, "uint16"), (2, "uint8"), (13, "float32")])
def test_each_band_changes_as_a_grey_image_does(op, bands, dtype):
    images = pictures(21, 35, bands, dtype, count=2)
    result = run(images, ON_EACH_BAND[op])
    for band in {0, 1, bands - 1}:
        grey = run(images[..., band : band + 1].copy(), ON_EACH_BAND[op])
        assert_allclose(result[..., band], grey[..., 0], atol=1e-5 if dtype == "float32" else op == "jitter")
        assert not np.array_equal(result[..., band], images[..., band])


def test_tone_agrees_with_torchvision():
    images = pictures(21, 35, 13, "float32")
    planes = torch.from_numpy(images).permute(0, 3, 1, 2)[:, :, None]
    expected = tv.adjust_gamma(tv.adjust_contrast(tv.adjust_brightness(planes, 1.2), 0.8), 0.7)

    def graph(x):
        x = fn.color_jitter(fn.brightness(x, brightness=1.2), contrast=(0.8, 0.8))
        return fn.gamma_correction(x, gamma=0.7)

    assert_allclose(run(images, graph), expected[:, :, 0].permute(0, 2, 3, 1), atol=1e-4)


@pytest.mark.parametrize(
    ("dtype", "op", "arguments", "deviation"),
    [
        ("uint16", "gaussian_noise", {"stddev": 300}, 300),
        ("uint16", "gaussian_noise", {"stddev": 30, "units": "stored"}, 30),
        ("uint16", "gaussian_noise", {"stddev": 1, "units": "byte"}, 257),
        ("int16", "gaussian_noise", {"stddev": 30}, 30),
        ("float32", "gaussian_noise", {"stddev": 30}, 30),
        ("uint16", "shot_noise", {"factor": 5, "units": "stored"}, (5 * 5000) ** 0.5),
    ],
)
def test_each_band_gets_noise_of_its_own(dtype, op, arguments, deviation):
    noisy = run(np.full((1, 64, 64, 13), 5000, dtype), lambda x: getattr(fn, op)(x, **arguments))
    noise = noisy.reshape(-1, 13) - 5000.0
    assert_allclose(noise.std(axis=0), deviation, rtol=0.05)
    assert np.abs(noise.mean(axis=0)).max() < 0.07 * deviation
    assert np.abs(np.corrcoef(noise.T) - np.eye(13)).max() < 0.07


def test_levels_above_255_are_stored_ones():
    images = np.full((1, 4, 4, 13), 2000, np.uint16)
    assert (run(images, lambda x: fn.brightness(x, brightness_shift=300)) == 2300).all()
    assert (run(images, lambda x: fn.brightness(x, brightness_shift=30, units="stored")) == 2030).all()
    assert (run(images, lambda x: fn.brightness(x, brightness_shift=1)) == 2257).all()
    assert (run(images, lambda x: fn.contrast(x, contrast=2, contrast_center=1500)) == 2500).all()


def test_a_file_of_version_1_keeps_its_noise(tmp_path):
    np.save(tmp_path / "images.npy", np.full((1, 64, 64, 1), 30000, np.uint16))
    nodes = (
        f"[{{op: readers.array, images: {tmp_path}/images.npy}}, {{op: gaussian_noise, name: x, stddev: 2}}]"
    )
    (tmp_path / "old.yaml").write_text(f"version: 1\nnodes: {nodes}\noutputs: [x]")
    assert next(rp.load(tmp_path / "old.yaml").batches())[0].std() == pytest.approx(514, rel=0.05)


@pytest.mark.parametrize(
    ("dtype", "graph", "message"),
    [
        ("uint16", lambda x: fn.gaussian_noise(x, stddev=20), "units: stored"),
        ("uint16", lambda x: fn.gaussian_noise(x), "units: stored"),
        ("int16", lambda x: fn.gaussian_noise(x), "units: stored"),
        ("uint16", lambda x: fn.gaussian_noise(fn.normalize(x), stddev=20), "units: stored"),
        (
            "uint16",
            lambda x: fn.brightness(x, brightness_shift=fn.uniform(range=(400, 900))),
            "units: stored",
        ),
        ("int16", lambda x: fn.brightness(x, brightness=2), "rescale"),
        ("int16", lambda x: fn.pad(x, padding=1, fill_value=40000), "cannot hold"),
        ("uint16", lambda x: fn.pad(x, padding=1, fill_value=FILL[:5]), "5 values"),
        ("uint16", lambda x: fn.rescale(x, low=5, high=5), "above `low`"),
        ("uint16", lambda x: fn.rescale(x, high=[1, 2]), "13 channels"),
        ("uint16", fn.hue, "RGB or RGBA, not 13"),
        ("uint16", fn.color_jitter, "RGB or RGBA, not 13"),
        ("uint16", fn.color_temp, "RGB or RGBA, not 13"),
        ("uint16", fn.rotate_colors, "RGB or RGBA, not 13"),
    ],
)
def test_errors_name_the_fix(dtype, graph, message):
    with pytest.raises(GraphError, match=message):
        run(np.zeros((1, 8, 8, 13), dtype), graph)


def test_a_ct_scan_takes_colour_ops_once_it_is_windowed():
    scans = np.random.default_rng(0).integers(-1024, 3000, (2, 9, 20, 1)).astype(np.int16)
    result = run(scans, lambda x: fn.gamma_correction(fn.rescale(x, low=-1000, high=400), gamma=2))
    assert_allclose(result, np.clip((scans + 1000) / 1400, 0, 1) ** 2, atol=1e-5)


def test_the_fourth_channel_of_bytes_is_alpha_unless_it_is_said_to_be_a_band(tmp_path):
    images = np.full((1, 4, 4, 4), 100, np.uint8)
    assert run(images, lambda x: fn.exposure(x, exposure=1))[0, 0, 0].tolist() == [200, 200, 200, 100]
    assert (run(images, lambda x: fn.exposure(fn.as_bands(x), exposure=1)) == 200).all()
    tifffile.imwrite(tmp_path / "a.tif", images[0])
    pipe = built(lambda: fn.exposure(fn.readers.tiff(file_root=tmp_path)[0], exposure=1))
    assert (next(pipe.batches())[0][0] == 200).all()
    assert (pipe(image=images[0])["image"] == 200).all()


@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_each_band_has_its_own_fill(dtype):
    images = (pictures(21, 35, 13) * np.float32(1 if dtype == "uint8" else 20)).astype(dtype)
    fill = np.array(FILL) // (10 if dtype == "uint8" else 1)
    padded = run(images, lambda x: fn.pad(x, padding=3, fill_value=fill.tolist()))
    expected = np.empty_like(padded)
    expected[:], expected[:, 3:-3, 3:-3] = fill, images
    assert_array_equal(padded, expected)
    for hide, arguments in (fn.random_erase, {"size": 5}), (fn.grid_mask, {"tile": 9}):
        hidden = run(images, lambda x: hide(x, fill=fill.tolist(), **arguments))  # noqa: B023
        changed = (hidden != images).any(axis=3)
        assert changed.any()
        assert (hidden[changed] == fill).all()
    turned = run(images, lambda x: fn.affine(x, angle=30, fill_value=fill.tolist()))[0]
    matrix = cv2.getRotationMatrix2D((17, 10), 30, 1)
    for band, value in enumerate(fill.tolist()):
        theirs = cv2.warpAffine(images[0, ..., band].astype(np.float32), matrix, (35, 21), borderValue=value)
        assert_allclose(turned[..., band], theirs, atol=0.03 * images.max())
        assert turned[0, 0, band] == value


@pytest.mark.parametrize("reader", ["paired", "dataset", "tiles", "call"])
@pytest.mark.parametrize("dtype", ["uint16", "float32"])
def test_bands_and_their_mask_from_every_reader(tmp_path, reader, dtype):
    image = pictures(24, 40, 13, dtype)[0]
    mask = np.random.default_rng(0).integers(0, 4, (24, 40), np.uint8)
    for folder in "images", "masks":
        (tmp_path / folder).mkdir()
    tifffile.imwrite(tmp_path / "images/a.tif", image, planarconfig="contig", photometric="minisblack")
    Image.fromarray(mask).save(tmp_path / "masks/a.tif")
    roots = {"file_root": tmp_path / "images", "mask_root": tmp_path / "masks"}
    read = {
        "paired": lambda: fn.decoders.image(fn.readers.paired(**roots)[0], output_type="unchanged"),
        "dataset": lambda: fn.readers.dataset([(image, mask)], fields=["image", "mask"])[0],
        "tiles": lambda: fn.readers.tiles(**roots, size=(24, 40))[0],
        "call": lambda: fn.readers.dataset()[0],
    }[reader]

    def graph():
        x = fn.pad(fn.flip(read(), horizontal=1), padding=2, fill_value={"image": [*range(13)], "mask": 9})
        x = fn.gaussian_noise(fn.brightness(x, brightness=0.5), stddev=0.1, units="byte")
        x = fn.python_function(x, function=lambda bands: bands[..., ::-1], keeps_geometry=True)
        x = nhwc(fn.normalize(x, mean=[*range(13)], stddev=2, units="byte"))
        return x, x.mask

    if reader == "call":
        ours, our_mask = map(np.asarray, built(graph)(image=image, mask=mask).values())
    else:
        ours, our_mask = (rows[0] for rows in first_batch(graph))
    expected = np.zeros((28, 44, 13)) + np.arange(13)
    expected[2:-2, 2:-2] = image[:, ::-1] * (255 if dtype == "float32" else 1 / 257)
    assert_allclose(ours, (expected[..., ::-1] / 2 - np.arange(13)) / 2, atol=0.3)
    assert_array_equal(our_mask, np.pad(mask[:, ::-1], 2, constant_values=9))
