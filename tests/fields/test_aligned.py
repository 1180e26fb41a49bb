"""Images that line up with the main one: larger targets, stereo partners and optical flow."""

import struct

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage

import rocal_py as rp
from rocal_py import fn
from rocal_py.errors import DataError, GraphError, SourceError
from rocal_py.pipeline import Pipeline
from tests.fields.scenes import HEIGHT, WIDTH, over, scene
from tests.helpers import fingerprints


def write(root, folder, arrays, suffix="png"):
    (root / folder).mkdir(exist_ok=True)
    for number, array in enumerate(arrays):
        Image.fromarray(array).save(root / folder / f"{number}.{suffix}")
    return root / folder


def paired(root, fields, outputs, **settings):
    with Pipeline(4, seed=0, **settings) as pipe:
        pipe.set_outputs(**outputs(fn.decoders.image(fn.readers.paired(root, fields=fields)[0])))
    return pipe.build()


def enlarged(array, factor):
    return array.repeat(factor, -3).repeat(factor, -2)


SMALL = [scene(number)["image"] for number in range(8)]


@pytest.mark.parametrize("scale", [2, 4])
@pytest.mark.parametrize("cache", ["none", "decoded"])
def test_the_recipes_crops_align_to_the_pixel(tmp_path, scale, cache):
    folders = {"data": write(tmp_path, "low", SMALL)}
    folders["targets"] = write(tmp_path, "high", [enlarged(image, scale) for image in SMALL])
    pipe = rp.load("super_resolution", **folders, size=7, batch_size=8, seed=0, cache=cache)
    for _ in range(2):
        images, targets = next(iter([*pipe.batches()]))
        assert_array_equal(targets, images.repeat(scale, 2).repeat(scale, 3))
    assert pipe.stats()["cache"]["decoded_hits"] == 16 * (cache == "decoded")


def test_a_larger_image_follows_resizing_warps_and_padding():
    y, x = np.indices((4 * HEIGHT, 4 * WIDTH))
    large = np.dstack([2 * x, 2 * y, x + y]).astype(np.uint8)
    items = [{"image": cv2.resize(large, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA), "large": large}] * 4

    def outputs(image):
        image = fn.rotate(fn.random_resized_crop(image, size=16, random_area=(0.5, 1)), angle=20)
        image = fn.pad(fn.center_crop(fn.perspective(image, distortion_scale=0.1), crop=8), left=1)
        return {"small": image, "large": image.fields.large}

    fields = {"image": "image", "large": "image"}
    small, large = over(items, outputs, fields=fields).peek(4)
    assert_allclose(small, large.reshape(4, 8, 4, 9, 4, 3).mean(axis=(2, 4)), atol=1.5)
    with pytest.raises(GraphError, match="curved warp"):
        over(items, lambda image: {"large": fn.elastic(image).fields.large}, fields=fields)


def test_partners_that_do_not_fit_are_named(tmp_path):
    low = write(tmp_path, "low", SMALL)
    high = write(tmp_path, "high", [enlarged(image, 2 + (k == 2)) for k, image in enumerate(SMALL)], "jpg")
    (high / "1.jpg").write_bytes((high / "1.jpg").read_bytes()[:900])

    def load(**settings):
        return paired(low, {"high": high}, lambda image: {"high": image.fields.high}, **settings)

    with pytest.raises(DataError, match=r"low/2.png.*high/2.jpg is for 96 × 72"):
        load().sample(2)
    with pytest.raises(DataError, match=r"high/1.jpg") as caught:
        load().sample(1)
    assert caught.value.sample == 1
    batch = load(on_error="skip").peek(2)
    assert batch.info.ids.tolist() == [0, 3]
    assert_array_equal(batch.high[1], Image.open(high / "3.jpg"))
    with pytest.raises(SourceError, match="make the smaller one the image"):
        paired(
            write(tmp_path, "large", [enlarged(image, 2) for image in SMALL]),
            {"low": low},
            lambda image: {"images": image},
        )


@pytest.mark.parametrize("executor", ["threads", "processes"])
def test_a_stereo_partner_shares_colour_draws_only_if_asked(tmp_path, executor):
    left, right = (write(tmp_path, side, SMALL, "jpg") for side in ("left", "right"))

    def outputs(image):
        moved = fn.flip(fn.random_resized_crop(image, size=12), horizontal=1, p=0.5)
        colored = fn.normalize(fn.color_jitter(moved, brightness=0.5, hue=0.2), stats="imagenet")
        shared = fn.field(colored, "right", share_color=True)
        return {"moved": moved, "colored": colored, "plain": moved.fields.right, "shared": shared}

    pipe = paired(left, {"right": right}, outputs, executor=executor, num_threads=1)
    batch = next(pipe.batches())
    assert_array_equal(batch.plain, batch.moved)
    assert_array_equal(batch.shared, batch.colored)
    assert fingerprints(pipe.loader()) != fingerprints(pipe.loader())


def test_each_file_of_flow_gives_its_vectors_and_which_are_known(tmp_path):
    flow = np.round(scene(0)["flow"] * 64) / 64
    known = scene(0)["seg"] == 0
    for name in "flo", "kitti", "npy", "planar":
        (tmp_path / name).mkdir()
    unknown = np.where(known[..., None], flow, np.float32(1e10))
    cv2.writeOpticalFlow(str(tmp_path / "flo/0.flo"), unknown)
    coded = np.dstack([known, flow[..., ::-1] * 64 + 2**15]).astype(np.uint16)  # OpenCV's order is BGR
    cv2.imwrite(str(tmp_path / "kitti/0.png"), coded)
    np.save(tmp_path / "npy/0.npy", np.where(known[..., None], flow, np.nan))
    np.save(tmp_path / "planar/0.npy", unknown.transpose(2, 0, 1))

    def outputs(image):
        image = fn.pad(image, top=1)
        return {"flow": image.fields.flow, "valid": image.fields["flow.valid"]}

    images = write(tmp_path, "images", SMALL[:1])
    for name in "flo", "kitti", "npy", "planar":
        ours = paired(images, {"flow": tmp_path / name}, outputs).sample(0)
        assert_array_equal(ours.flow[1:], flow * known[..., None])
        assert_array_equal(ours.valid, np.pad(known, [(1, 0), (0, 0)]))
    (tmp_path / "flo/0.flo").write_bytes(b"PIEH" + struct.pack("<2I", 9000, 9000))
    with pytest.raises(DataError, match=r"0.flo.*truncated"):
        paired(images, {"flow": tmp_path / "flo"}, outputs)


@pytest.mark.parametrize(
    "move",
    [
        lambda image: fn.flip(image, horizontal=1, vertical=1),
        lambda image: fn.rotate90(image, turns=1),
        lambda image: fn.resize(image, size=(90, 200)),
        lambda image: fn.rotate(fn.random_resized_crop(image, size=80, random_area=(0.5, 1)), angle=25),
    ],
)
def test_moved_flow_still_leads_from_the_first_frame_to_the_second(move):
    y, x = np.indices((64, 80), np.float32)
    flow = np.dstack([np.full_like(x, 3), np.full_like(x, -2)])
    second = np.dstack([x, y]) / 100
    items = [{"image": second + flow / 100, "next": second, "flow": flow}]

    def outputs(image):
        image = move(image)
        return {"first": image, "second": image.fields.next, "flow": image.fields.flow}

    first, second, flow = over(
        items, outputs, fields={"image": "image", "next": "image", "flow": "flow"}, normalized=True
    ).sample(0)
    middle = np.s_[
        len(first) // 2 - 8 : len(first) // 2 + 8, first.shape[1] // 2 - 8 : first.shape[1] // 2 + 8
    ]
    places = (np.indices(first.shape[:2]) + flow.transpose(2, 0, 1)[::-1])[:, *middle]
    for channel in range(2):
        warped = ndimage.map_coordinates(second[..., channel], places, order=1)
        assert_allclose(warped, first[*middle, channel], atol=1e-3)


def test_the_recipe_needs_no_data_to_be_copied_or_applied(tmp_path):
    rp.load("super_resolution", size=8).to_yaml(tmp_path / "copy.yaml")
    folders = {"data": write(tmp_path, "low", SMALL), "targets": write(tmp_path, "high", SMALL)}
    assert rp.load(tmp_path / "copy.yaml", **folders).peek(1).targets.shape == (1, 3, 8, 8)
    out = rp.load("super_resolution", size=8)(
        image=SMALL[0], target=enlarged(SMALL[0], 2), fields={"target": "image"}, outputs=True
    )
    assert_array_equal(out["targets"][:, ::2, ::2], out["images"])
