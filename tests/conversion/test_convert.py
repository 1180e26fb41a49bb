"""`convert` as a whole: data, box settings, saved files, the fallback to Python, and the command."""

import copy
import json
import warnings

import albumentations as A  # noqa: N812
import numpy as np
import PIL.Image
import pytest
import torch
from torchvision import datasets, tv_tensors
from torchvision import transforms as v1
from torchvision.transforms import v2

import rocal_py as rp
from rocal_py.conversion import declare
from tests.conversion.harness import scene
from tests.helpers import fingerprints, python
from tests.test_cli import rocal  # noqa: F401

pytestmark = pytest.mark.filterwarnings("error::rocal_py.ConversionWarning")
IMAGE = scene()["image"]


def training(**settings):
    colors = A.OneOf([A.RandomGamma(p=0.2), A.Sequential([A.Blur(), A.InvertImg()])], p=0.9)
    return A.Compose(
        [A.Resize(32, 40), A.HorizontalFlip(), colors, A.Normalize(), A.ToTensorV2()], **settings
    )


def with_notes(*arguments, **keywords):
    with pytest.warns(rp.ConversionWarning) as caught:
        return rp.convert(*arguments, **keywords), str(caught[0].message)


def test_enough_transforms_convert():
    two_d = [name for name in declare.albumentations if issubclass(getattr(A, name), A.BasicTransform)]
    assert len(two_d) >= 70
    classes = {
        name
        for name, value in vars(v2).items()
        if isinstance(value, type) and issubclass(value, v2.Transform)
    }
    no_image_transforms = {
        "Transform",
        "Lambda",
        "ClampKeyPoints",
        "SanitizeKeyPoints",
        "UniformTemporalSubsample",
    }
    assert classes - declare.torchvision.keys() == no_image_transforms


def test_the_file_is_readable_and_gives_the_same_batches(photos, tmp_path):
    pipe = rp.convert(training(), photos, batch_size=8, seed=1, random_shuffle=True)
    lines = pipe.to_yaml(tmp_path / "pipe.yaml").splitlines()
    assert lines[lines.index("  - {op: decoders.image}") :][2:-3] == [
        "  - {op: flip, horizontal: 1, p: 0.5}",
        "  - op: one_of",
        "    weights: [0.2, 0.5]",
        "    p: 0.9",
        "    options:",
        "      - {op: gamma_correction, gamma: {uniform: [0.8, 1.2]}}",
        "      - - {op: blur, window_size: {values: [3, 5, 7], frequencies: [1, 1, 1]}, p: 0.5}",
        "        - {op: invert, p: 0.5}",
        "  - {op: normalize, name: normalize#0, stats: imagenet}",
    ]
    assert fingerprints(rp.load(tmp_path / "pipe.yaml").loader()) == fingerprints(pipe.loader())


def test_a_folder_and_a_dataset_give_what_a_dataloader_gives(photos):
    transform = v1.Compose([v1.Resize(40), v1.CenterCrop(32), v1.ToTensor()])
    expected = next(iter(torch.utils.data.DataLoader(datasets.ImageFolder(photos, transform), 21)))
    for data in photos, datasets.ImageFolder(photos):
        images, labels = next(iter(rp.convert(transform, data, batch_size=21, random_shuffle=False).loader()))
        torch.testing.assert_close(images, expected[0], atol=1.01 / 255, rtol=0)
        assert torch.equal(labels, expected[1])
    with pytest.raises(rp.GraphError, match="applies this transform itself"):
        rp.convert(
            transform, torch.utils.data.Subset(datasets.ImageFolder(photos, copy.deepcopy(transform)), [0])
        )
    with pytest.raises(rp.GraphError, match="random_shuffle"):
        rp.convert(transform, photos, shuffle=True)


def test_only_a_random_transform_shuffles(photos):
    def shuffles(transform, **arguments):
        return rp.convert(transform, photos, **arguments).graph.sampling.random_shuffle

    assert all(map(shuffles, [A.HorizontalFlip(), A.RandomCrop(8, 8), A.RandomGamma(p=1), v2.RandAugment()]))
    assert not shuffles(A.HorizontalFlip(), random_shuffle=False)
    with pytest.warns(rp.ConversionWarning, match="sorted by class"):
        assert not shuffles(A.Compose([A.PadIfNeeded(), A.Crop(0, 0, 8, 8), A.HorizontalFlip(p=1)]))


def test_grey_pillow_images_stay_grey():
    class Digits(list):
        data = np.zeros((2, 72, 96))

    transform, color = v1.Compose([v1.ToTensor(), v1.Normalize([0.1], [0.3])]), PIL.Image.fromarray(IMAGE)
    pipe, grey = rp.convert(transform), color.convert("L")
    for image in grey, color, grey.convert("1"):
        torch.testing.assert_close(pipe(image), transform(image))
    images, _ = next(iter(rp.convert(transform, Digits([(grey, 0)] * 2), batch_size=2).loader()))
    torch.testing.assert_close(images, torch.stack([transform(grey)] * 2))


@pytest.mark.parametrize(
    ("transforms", "image"),
    [
        ([A.Normalize()], IMAGE.astype(np.uint16)),
        ([A.Normalize()], IMAGE / np.float32(255)),
        ([A.Normalize(), A.Transpose(p=1)], IMAGE),
        ([A.InvertImg(p=1)], IMAGE[..., [0, 1, 2, 0]]),
    ],
)
def test_albumentations_takes_an_array_as_it_is(transforms, image):
    transform = A.Compose(transforms)
    np.testing.assert_allclose(
        *(one(image=image)["image"] for one in (rp.convert(transform), transform)), atol=1e-5
    )


def test_torchvision_normalizes_floats_as_they_are():
    transform, image = v1.Normalize([123], [58]), torch.from_numpy(IMAGE).permute(2, 0, 1).float()
    torch.testing.assert_close(rp.convert(transform)(image), transform(image))


def test_annotations_and_their_reader_must_suit_the_transform(photos):
    with pytest.raises(rp.GraphError, match="give a `reader`"):
        rp.convert(training(bbox_params=A.BboxParams("coco")), photos)
    with pytest.raises(rp.GraphError, match="annotations could not follow"):
        rp.convert(v1.Lambda(abs), rp.sample_data(), reader="coco", annotations_file=rp.sample_annotations())


def test_a_datasets_fields_are_outputs():
    item = {name: scene()[name] for name in ("image", "mask", "bboxes")} | {"names": ["a", "b"], "id": 7}
    transform = A.Compose([A.Crop(50, 0, 96, 72)], A.BboxParams("pascal_voc", label_fields=["names"]))
    batch = next(iter(rp.convert(transform, [item] * 2).loader(as_dict=True)))
    expected = transform(**item)
    assert batch.keys() == {"images", "mask", "bboxes", "names", "id"}
    np.testing.assert_allclose(batch["bboxes"][0], expected["bboxes"], atol=1e-4)
    np.testing.assert_array_equal(batch["mask"][0], expected["mask"])
    assert list(batch["names"][0]) == expected["names"] == ["b"]


def test_a_datasets_label_and_text_are_outputs():
    batch = next(iter(rp.convert(A.NoOp(), [{"img": IMAGE, "label": 3, "text": "a"}]).loader()))
    assert (batch._fields, batch.label.tolist(), batch.text) == (("images", "label", "text"), [3], ["a"])


def test_tv_tensors_in_a_dataset_are_outputs():
    boxes = tv_tensors.BoundingBoxes(scene()["bboxes"], format="XYXY", canvas_size=IMAGE.shape[:2])
    item = PIL.Image.fromarray(IMAGE), {"boxes": boxes, "labels": torch.tensor([3, 4])}
    transform = v2.Compose([v2.RandomHorizontalFlip(1), v2.SanitizeBoundingBoxes()])
    batch = next(iter(rp.convert(transform, [item]).loader()))
    np.testing.assert_allclose(batch.boxes[0], transform(*item)[1]["boxes"])
    assert batch.labels[0].tolist() == [3, 4]


def test_a_readers_boxes_come_in_the_originals_format():
    def boxes(transform):
        pipe = rp.convert(
            transform, rp.sample_data(), reader="coco", annotations_file=rp.sample_annotations()
        )
        return pipe.sample(0)

    plain = boxes(v2.Identity())
    corner, size = plain.boxes[:, :2], plain.boxes[:, 2:] - plain.boxes[:, :2]
    np.testing.assert_allclose(boxes(v2.ConvertBoundingBoxFormat("XYWH")).boxes, np.hstack([corner, size]))
    shares = np.hstack([corner + size / 2, size]) / np.tile(plain.images.shape[1::-1], 2)
    np.testing.assert_allclose(
        boxes(A.Compose([A.HorizontalFlip(p=0)], A.BboxParams("yolo"))).boxes, shares, atol=1e-6
    )
    with pytest.raises(rp.GraphError, match="needs a `reader` of boxes"):
        rp.convert(v2.ConvertBoundingBoxFormat("XYWH"))


@pytest.mark.parametrize("format", ["pascal_voc", "coco", "yolo", "albumentations"])
@pytest.mark.parametrize(
    "limits",
    [
        {"min_visibility": 0.55},
        {"min_area": 150},
        {"min_area": 150, "check_each_transform": False},
        {"min_width": 9, "min_height": 14},
        {"max_accept_ratio": 2},
    ],
    ids=str,
)
def test_box_settings(format, limits):
    from albumentations.core.bbox_utils import convert_bboxes_from_albumentations as from_fractions

    corners = np.sort(np.random.default_rng(1).uniform(0, 1, (200, 2, 2)), axis=1).reshape(-1, 4)
    boxes = (
        corners
        if format == "albumentations"
        else from_fractions(corners, format, {"height": 72, "width": 96})
    )
    steps = [A.Crop(20, 0, 96, 72), A.Resize(144, 152), A.Crop(0, 30, 152, 144)]
    transform = A.Compose(steps, A.BboxParams(format, label_fields=["number"], **limits))
    item = {"image": IMAGE, "bboxes": boxes, "number": np.arange(200)}
    ours, theirs = rp.convert(transform)(**item), transform(**item)
    assert 20 < len(theirs["number"]) < 190
    assert ours["number"].tolist() == list(theirs["number"])
    np.testing.assert_allclose(ours["bboxes"], theirs["bboxes"], atol=1e-3)


def test_additional_targets_share_the_draws():
    transform = training(additional_targets={"right": "image", "edges": "mask"})
    pipe = rp.convert(transform)
    for _ in range(8):
        out = pipe(image=IMAGE, right=IMAGE, mask=scene()["mask"], edges=scene()["mask"])
        assert torch.equal(out["image"], out["right"])
        assert torch.equal(out["mask"], out["edges"])
    batch = next(iter(rp.convert(transform, [{"image": IMAGE, "right": IMAGE}] * 8, batch_size=8).loader()))
    assert torch.equal(batch.images, batch.right)


def test_keypoint_settings_are_reported_or_refused():
    _, notes = with_notes(training(keypoint_params=A.KeypointParams("xy")))
    assert "keeps its row" in notes
    with pytest.raises(rp.GraphError, match="not 'yx'"):
        rp.convert(training(keypoint_params=A.KeypointParams("yx")))


class Negative(A.ImageOnlyTransform):
    def apply(self, image, **_):
        return 255 - image


def test_a_transform_with_no_equivalent_runs_in_python():
    transform = A.Compose([A.OneOf([Negative(p=0.1)], p=1), A.ToGray(method="max", p=1), A.VerticalFlip(p=1)])
    pipe, notes = with_notes(transform)
    assert "Negative: runs in Python" in notes
    assert "ToGray: runs in Python, because no op matches `method='max'`" in notes
    item = {"image": IMAGE, "mask": scene()["mask"]}
    np.testing.assert_equal(pipe(**item), transform(**item))
    with pytest.raises(rp.GraphError, match="Negative cannot be converted"):
        rp.convert(transform, allow_python=False)


def test_python_keeps_its_chance():
    pipe, _ = with_notes(Negative(p=0.25), seed=0)
    images = pipe.collate([IMAGE[:4, :4]] * 400, draw=0)
    assert 70 < sum(bool(image[0, 0, 0] != IMAGE[0, 0, 0]) for image in images) < 130


@pytest.mark.parametrize(
    "stages",
    [
        [lambda image: image.resize((20, 10)), v1.ToTensor(), v1.Normalize([0.5], [0.5])],
        [lambda image: image.convert("L").reduce(2), v1.PILToTensor()],
        [v1.functional.to_tensor, v1.RandomInvert(1)],
        [v1.ToTensor(), v1.Lambda(lambda x: 2 * x - 1), v1.Normalize([1], [2])],
        [v1.ToTensor(), v1.Normalize([0.5], [0.5]), lambda x: x[:1].abs()],
    ],
)
def test_a_function_gets_and_gives_what_it_would_in_torchvision(stages):
    transform, image = v1.Compose(stages), PIL.Image.fromarray(IMAGE)
    torch.testing.assert_close(with_notes(transform)[0](image), transform(image))


def test_a_seed_decides_the_draws_of_a_function(photos):
    transform = v1.Compose([v1.Resize((8, 8)), v1.ToTensor(), lambda x: x * torch.rand(())])
    one, two = (
        with_notes(transform, photos, seed=0, batch_size=7, random_shuffle=True, num_threads=count)[0]
        for count in (1, 2)
    )
    assert fingerprints(one.loader()) == fingerprints(two.loader())


def test_a_pipeline_that_starts_on_floats_has_its_levels_in_those():
    transform = torch.nn.Sequential(v2.Pad(2, 0.2), v2.RandomSolarize(0.51, 1), v2.Normalize([0.5], [0.2]))
    image = torch.from_numpy(IMAGE).permute(2, 0, 1) / 255
    torch.testing.assert_close(rp.convert(transform)(image), transform(image))


def test_annotations_never_pass_a_function_that_may_move_pixels():
    moving = A.Lambda(image=lambda image, **_: image[::-1])
    with pytest.raises(rp.GraphError, match="annotations could not follow"):
        rp.convert(A.Compose([moving], A.BboxParams("coco")))
    with pytest.raises(rp.GraphError, match="cannot follow"):
        with_notes(A.Compose([moving]))[0](image=IMAGE, mask=scene()["mask"])


@pytest.mark.parametrize("format", ["json", "yaml"])
def test_a_saved_file_converts_as_its_object_does(format, tmp_path):
    transform = training(bbox_params=A.BboxParams("coco", min_area=4, label_fields=["names"]))
    A.save(transform, path := tmp_path / f"saved.{format}", format)
    expected = rp.convert(transform).to_yaml()
    assert rp.convert(path).to_yaml() == rp.convert(A.to_dict(transform)).to_yaml() == expected


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_saved_file_may_have_been_through_an_editor(encoding, tmp_path):
    text = json.dumps(A.to_dict(training()), indent="\t").replace("\n", "\r\n")
    (path := tmp_path / "saved.JSON").write_bytes(text.encode(encoding))
    assert rp.convert(path).to_yaml() == rp.convert(training()).to_yaml()


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{__class_fullname__: mine.Blur, p: 1}", "saved.yaml:5: mine.Blur cannot be converted"),
        ("{__class_fullname__: Blur, p: 1, blur_limit: 3}", "saved.yaml:5: the arguments of Blur"),
        ("{__class_fullname__: Blur, p: 1, blur_limit: [3, 3], always_apply: true}", "`always_apply`"),
        ("{__class_fullname__: Blur, p: 1}", "lacks the argument `blur_limit`"),
        ("{__class_fullname__: InvertImg}", "needs its probability"),
        ("{__class_fullname__: RandomGamma, p: 1, gamma_limit: [-5, 5]}", r"saved.yaml:2: gamma_correction"),
        ("{name: Blur}", "saved.yaml:5: a saved transform is"),
        ("!!python/name:os.getcwd ''", "tags such as"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(entry, message, tmp_path):
    text = f"transform:\n  __class_fullname__: Compose\n  p: 1\n  transforms:\n    - {entry}\n"
    (path := tmp_path / "saved.yaml").write_text(text)
    with pytest.raises(rp.GraphError, match=message):
        rp.convert(path)


@pytest.mark.parametrize("given", [None, 3, {"size": 224}, [v2.Identity()]])
def test_other_things_are_refused(given):
    with pytest.raises(rp.GraphError, match="is no transform"):
        rp.convert(given)


def test_a_saved_file_needs_no_library(tmp_path):
    A.save(training(), tmp_path / "saved.json")
    libraries = {"albumentations", "cv2", "timm", "torchvision", "transformers"}
    code = f"import sys, rocal_py; rocal_py.convert(sys.argv[1]); print({libraries} & sys.modules.keys())"
    assert python("-c", code, tmp_path / "saved.json").strip() == "set()"


def test_the_command_writes_a_pipeline_file(rocal, photos):  # noqa: F811
    A.save(A.Compose([*training().transforms[:2], A.Equalize()]), "saved.json")
    status, printed, messages = rocal("convert", "saved.json", "--shuffle")
    assert (status, "Equalize" in messages) == (0, True)
    assert rocal("convert", "saved.json", "--shuffle", "-o", "pipe.yaml")[0] == 0
    assert rocal("convert", "saved.json", "-o", "pipe.yaml")[0] == 1
    with open("pipe.yaml") as file:
        assert file.read().endswith(printed)
    with warnings.catch_warnings(action="ignore"):
        expected = rp.convert("saved.json", photos, random_shuffle=True, seed=3)
    assert fingerprints(rp.load("pipe.yaml", data=photos, seed=3).loader()) == fingerprints(expected.loader())
