"""A pipeline as a plain transform and as a `collate_fn`."""

import albumentations as alb
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from torch.utils.data import DataLoader
from torchvision import tv_tensors
from torchvision.transforms import v2

import rocal_py as rp
from rocal_py import fn
from rocal_py.errors import DataError, GraphError, SourceError
from tests.fields.scenes import HEIGHT, WIDTH, left_half_mirrored, scene, transform


def test_a_call_gives_what_albumentations_does():
    item = scene(1)
    given = {"image": item["image"], "mask": item["seg"], "bboxes": item["boxes"], "labels": ["cat", "dog"]}
    theirs = alb.Compose(
        [alb.Crop(0, 0, WIDTH // 2, HEIGHT), alb.HorizontalFlip(p=1), alb.Pad(2)],
        alb.BboxParams("pascal_voc", ["labels"]),
    )(**given)
    ours = transform(lambda image: fn.pad(left_half_mirrored(image), padding=2))(**given, path="a.png")
    assert [*ours] == [*given, "path"]
    for name in "image", "mask":
        assert_array_equal(ours[name], theirs[name], strict=True)
    assert_allclose(ours["bboxes"], theirs["bboxes"], atol=1e-4)
    assert ours["labels"] == ["cat"]


def test_tv_tensors_come_back_in_their_places_as_in_torchvision():
    item = scene(2)
    image = tv_tensors.Image(torch.from_numpy(item["image"]).permute(2, 0, 1))
    boxes = tv_tensors.BoundingBoxes([[6.0, 8, 8, 8]], format="CXCYWH", canvas_size=(HEIGHT, WIDTH))
    target = {"boxes": boxes, "masks": tv_tensors.Mask(item["masks"][:1].astype(bool)), "name": "one"}
    theirs = v2.RandomVerticalFlip(1)(image, target)
    ours = transform(lambda image: fn.flip(image, vertical=1))((image, target))
    assert ours[1].pop("name") == theirs[1].pop("name")
    torch.testing.assert_close(ours, theirs)


@pytest.mark.parametrize(
    "shape", [(HEIGHT, WIDTH), (HEIGHT, WIDTH, 1), (1, HEIGHT, WIDTH), (HEIGHT, WIDTH, 3)]
)
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int32, np.float32])
def test_a_mask_keeps_its_axes_and_its_dtype(shape, dtype):
    mask = np.random.default_rng(0).integers(0, 2, shape).astype(dtype)
    out = transform(lambda image: fn.flip(image, horizontal=1))(image=scene(0)["image"], mask=mask)
    assert_array_equal(out["mask"], np.flip(mask, shape.index(WIDTH)), strict=True)


def test_one_pipeline_takes_images_of_changing_forms():
    flip = transform(lambda image: fn.flip(image, horizontal=1))
    pixels = scene(0)["image"]
    for image in pixels, pixels[:9, ::2], pixels[..., :1], pixels[..., 0], pixels / np.float32(255), pixels:
        assert_array_equal(flip(image), image[:, ::-1], strict=True)
    assert_array_equal(flip(Image.fromarray(pixels)), pixels[:, ::-1])


def test_a_second_image_shares_every_draw_and_a_recipe_gives_tensors():
    heavy = rp.load("heavy", size=16)
    pixels = scene(0)["image"]
    out = heavy(
        image=pixels, image1=Image.fromarray(pixels), depth=np.ones((HEIGHT, WIDTH), np.float32), draw=5
    )
    assert torch.equal(out["image"], heavy.apply(pixels, draw=5))
    assert torch.equal(out["image"], out["image1"])
    assert out["depth"].shape == (16, 16)
    assert not torch.equal(heavy(pixels), heavy(pixels))


def test_several_views_give_lists():
    views = rp.load("simclr", size=16)(image=scene(0)["image"], mask=scene(0)["seg"])
    assert [[view.shape for view in views[name]] for name in views] == [[(3, 16, 16)] * 2, [(16, 16)] * 2]


def test_the_inverse_transform_takes_points_back():
    points = np.array([[3.0, 5], [30, 20]])
    pipe = transform(lambda image: fn.rotate(fn.letterbox(image, size=20), angle=30))
    out = pipe(image=scene(0)["image"], keypoints=points, inverse_transform=True)
    assert_allclose(np.c_[out["keypoints"], [1, 1]] @ out["inverse_transform"].T[:, :2], points, atol=1e-3)


def test_loose_points_stay_in_their_places_and_are_never_mirrored_by_guess():
    pipe = transform(left_half_mirrored)
    given = {"image": scene(0)["image"], "keypoints": [[3, 5, 2], [30, 20, 2]]}
    assert pipe(**given, flip_pairs=[])["keypoints"].tolist() == [[13, 5, 2], [-14, 20, 0]]
    assert pipe(**given, flip_pairs=[[0, 1]])["keypoints"].tolist() == [[-14, 20, 0], [13, 5, 2]]
    with pytest.raises(GraphError, match="flip_pairs"):
        pipe(**given)


def test_nothing_that_should_move_is_passed_through():
    item, pipe = scene(0), transform(left_half_mirrored)
    for name, value in ("truth", item["seg"]), ("label", item["seg"]), ("anns", [{"bbox": [1, 2, 3, 4]}]):
        with pytest.raises(SourceError, match=f"'{name}'.*`fields`"):
            pipe(image=item["image"], **{name: value})
    moved = pipe(image=item["image"], truth=item["seg"], fields={"truth": "mask"})
    assert moved["truth"].shape == (HEIGHT, WIDTH // 2)
    with pytest.raises(DataError, match="field 'mask' is for 9 × 9"):
        pipe(image=item["image"], mask=np.zeros((9, 9), int))
    with pytest.raises(GraphError, match="needs the var `dataset`"):
        pipe.loader()


@pytest.mark.parametrize("workers", [0, 1])
def test_collate_batches_each_key(workers):
    keys = "image", "seg", "boxes", "labels", "caption", "weight"
    items = [{key: scene(number)[key] for key in keys} for number in range(3)]
    pipe = transform(left_half_mirrored)
    (batch,) = DataLoader(items, 3, collate_fn=pipe.collate, num_workers=workers)
    assert batch["caption"] == ["scene 0", "scene 1", "scene 2"]
    assert batch["weight"].tolist() == [0, 0.5, 1]
    assert batch["image"].shape == (3, HEIGHT, WIDTH // 2, 3)
    for key in keys[:4]:
        for ours, item in zip(batch[key], items, strict=True):
            assert_array_equal(ours.numpy(), pipe(**item)[key], strict=True)


def test_collate_mixes_labels_and_each_sample_draws_its_own():
    items = [(scene(0)["image"], label) for label in (0, 1, 0, 1)]
    images, labels = rp.load("imagenet_train", size=8).collate(items)
    assert labels.tolist() == [0, 1, 0, 1]
    assert len(images.unique(dim=0)) == 4
    white_and_black = [(np.full((8, 8, 3), 255 * label, np.uint8), label) for label in (0, 1)]
    images, labels = transform(fn.mixup, classes=["black", "white"]).collate(white_and_black)
    assert_allclose(images[:, 0, 0, 0] / 255, labels[:, 1], atol=0.01)


def test_no_call_changes_what_floats_mean_to_later_ones():
    gray = np.full((8, 8, 3), 0.5, np.float32)
    pipe = transform(lambda image: fn.pad(image, left=1, fill_value=51))
    assert pipe(gray)[0, 0, 0] == pytest.approx(0.2)
    for call in (
        lambda: pipe(255 * gray),
        lambda: pipe.collate([255 * gray] * 2),
        lambda: transform(fn.nop)(3 * gray),
    ):
        with pytest.raises(SourceError, match="normalized: true"):
            call()
    assert pipe(gray)[0, 0, 0] == pytest.approx(0.2)
    pipe = transform(lambda image: fn.pad(image, left=1, fill_value=51))
    assert pipe(255 * gray)[0, 0, 0] == pipe.collate([gray, gray])[0, 0, 0, 0] == 51


def test_a_pillow_image_with_annotations_is_taken_as_it_is():
    item, picture = scene(0), Image.fromarray(scene(0)["image"])
    picture.getexif()[0x0112] = 3
    pipe = transform(fn.nop)
    assert_array_equal(pipe(image=picture, mask=item["seg"])["image"], item["image"])
    assert_array_equal(pipe(image=picture)["image"], item["image"][::-1, ::-1])


def test_values_of_each_box_follow_it_or_are_asked_about():
    item, pipe = scene(0), transform(left_half_mirrored)
    given = {"image": item["image"], "boxes": item["boxes"], "orig_size": [HEIGHT, WIDTH]}
    out = pipe(**given, gt_labels=[7, 8], scores=[0.5, 1])
    assert [[*out[name]] for name in ("gt_labels", "scores", "orig_size")] == [[7], [0.5], [HEIGHT, WIDTH]]
    for name, value in ("ages", [3, 4]), ("joints", [[1, 2]]), ("masks", [item["seg"]] * 2):
        with pytest.raises(SourceError, match=f"(?=.*'{name}').*`fields`"):
            pipe(**given, **{name: value})
    with pytest.raises(SourceError, match="mixes samples"):
        transform(lambda image: fn.mixup(image, num_classes=2)).collate(
            [{"image": item["image"], "y": 1}] * 2
        )
    with pytest.raises(SourceError, match=r"40 channels.*layout"):
        pipe(np.zeros((13, 40, 40), np.uint16))


def test_each_call_has_its_own_box_format_and_canvas():
    image, pipe = (
        torch.zeros(3, HEIGHT, WIDTH, dtype=torch.uint8),
        transform(lambda x: fn.flip(x, vertical=1)),
    )
    for format in "XYXY", "XYWH":
        boxes = tv_tensors.BoundingBoxes([[2.0, 3, 9, 8]], format=format, canvas_size=(HEIGHT, WIDTH))
        torch.testing.assert_close(pipe(image, boxes), v2.RandomVerticalFlip(1)(image, boxes))
    with pytest.raises(DataError, match="is for 32 × 24"):
        pipe(image[:, 1:], boxes)


def test_collate_counts_steps_for_a_held_size():
    pipe = transform(
        lambda image: fn.letterbox(image, size={"values": [*range(8, 99)], "per": "batch", "hold": 3})
    )
    sizes = np.reshape([pipe.collate([scene(0)["image"]]).shape[1] for _ in range(9)], (3, 3))
    assert (sizes == sizes[:, :1]).all()
    assert len({*sizes[:, 0]}) == 3


def test_a_second_image_gets_the_ops_that_the_pipeline_gives_it():
    low, high = scene(0)["image"], scene(0)["image"].repeat(2, 0).repeat(2, 1)
    out = rp.load("super_resolution", size=8)(image=low, target=high, fields={"target": "image"})
    assert torch.equal(out["target"][:, ::2, ::2], out["image"])
