"""`readers.dataset` with masks, boxes, keypoints and data, in the forms that data sets have."""

import io
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms.v2 import functional as F  # noqa: N812

import rocal_py as rp
from rocal_py import fn
from rocal_py.engine.executors.auto import _contents
from rocal_py.errors import DataError, GraphError, OpError, SourceError
from rocal_py.explore.export import export
from tests.fields.scenes import HEIGHT, KINDS, WIDTH, every_field, left_half_mirrored, over, scene

SCENES = [*map(scene, range(6))]


def expected(array):
    return np.asarray(array)[:, : WIDTH // 2][:, ::-1]


def png(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def test_every_kind_moves_with_the_image():
    batch = over(SCENES, lambda image: every_field(left_half_mirrored(image)), fields=KINDS).peek(4)
    for row, item in enumerate(SCENES[:4]):
        assert_array_equal(batch.images[row], expected(item["image"]))
        assert_array_equal(batch.right_[row], expected(item["right"]))
        assert_array_equal(batch.seg_[row], expected(item["seg"]).astype(np.int64), strict=True)
        assert_array_equal(batch.masks_[row], [expected(item["masks"][0])])
        assert_array_equal(batch.depth_[row][..., 0], expected(item["depth"]), strict=True)
        assert_array_equal(batch.flow_[row], expected(item["flow"]) * [-1, 1])
        assert batch.boxes_[row].tolist() == [[8 - row, 4, 14, 12]]
        assert batch.labels_[row].tolist() == [3]
    assert batch.caption_ == [f"scene {row}" for row in range(4)]
    assert batch.weight_.tolist() == [0, 0.5, 1, 1.5]


@pytest.mark.parametrize("executor", ["threads", "processes"])
def test_random_batches_are_the_same_everywhere_and_resume(executor):
    def outputs(image):
        return every_field(fn.rotate(fn.random_resized_crop(image, size=16), angle={"uniform": [-30, 30]}))

    def loader(**settings):
        return over(
            SCENES, outputs, {"batch_size": 2, **settings}, fields=KINDS, random_shuffle=True
        ).loader()

    first = loader(num_threads=1)
    batches = iter(first)
    next(batches)
    resumed = pickle.loads(pickle.dumps(loader(executor=executor).pipe)).loader()
    resumed.load_state_dict(first.state_dict())
    assert [*map(_contents, resumed)] == [*map(_contents, batches)]


def typed(item):
    size = HEIGHT, WIDTH
    boxes = tv_tensors.BoundingBoxes(item["boxes"], format="XYXY", canvas_size=size)
    target = {
        "boxes": F.convert_bounding_box_format(boxes, new_format="XYWH"),
        "masks": tv_tensors.Mask(item["masks"]),
        "labels": torch.tensor([3, 7]),
        "iscrowd": torch.tensor([0, 1]),
        "image_id": 40 + int(item["weight"] * 2),
    }
    return tv_tensors.Image(torch.from_numpy(item["image"]).permute(2, 0, 1)), target


def test_tv_tensors_need_no_fields_and_move_as_in_torchvision():
    def outputs(image):
        image = fn.flip(fn.resize(image, size=(48, 96)), vertical=1)
        return {"images": image, "boxes": image.boxes, "targets": image.targets}

    batch = over([*map(typed, SCENES)], outputs).peek(4)
    for row, (image, target) in enumerate(map(typed, SCENES[:4])):
        image, boxes = (F.vflip(F.resize(value, (48, 96))) for value in (image, target["boxes"]))
        assert_allclose(batch.images[row], image.permute(1, 2, 0), atol=1)
        assert_allclose(batch.boxes[row], boxes)
        assert_array_equal(batch.targets[row]["masks"], F.vflip(F.resize(target["masks"], (48, 96))))
        ours = {name: batch.targets[row][name].tolist() for name in ("labels", "iscrowd", "image_id")}
        assert ours == {"labels": [3, 7], "iscrowd": [0, 1], "image_id": 40 + row}


@pytest.mark.parametrize(
    "form",
    [
        Image.fromarray,
        png,
        torch.from_numpy,
        lambda mask: mask[..., None],
        lambda mask: mask[None].astype(int),
    ],
)
def test_a_tuple_with_a_mask_of_any_form(form):
    items = [(Image.fromarray(item["image"]), form(item["seg"]), "a") for item in SCENES]
    pipe = over(items, lambda image: {"mask": fn.pad(image, left=1).mask}, fields=["image", "mask", "data"])
    assert_array_equal(pipe.peek(1).mask[0], np.pad(SCENES[0]["seg"], [(0, 0), (1, 0)], constant_values=255))


def test_binary_soft_and_stacked_masks_keep_their_values_and_pad_with_zero():
    items = [
        {"image": item["image"], "a": item["masks"][0] > 0, "b": item["depth"] / 80, "c": item["masks"]}
        for item in SCENES
    ]

    def outputs(image):
        return {name: fn.pad(image, top=2).fields[name] for name in "abc"}

    fields = {"image": "image", **dict.fromkeys("abc", "mask")}
    for name, masks in over(items, outputs, fields=fields).peek(1)._asdict().items():
        given = items[0][name]
        assert_array_equal(masks[0], np.pad(given, [(0, 0)] * (given.ndim - 2) + [(2, 0), (0, 0)]))
    with pytest.raises(GraphError, match="masks a, b, c; name one"):
        over(items, lambda image: {"mask": image.mask}, fields=fields)


def test_a_list_of_coco_objects_with_values_that_follow_their_boxes():
    objects = [
        {"bbox": [24, 10, 6, 10], "category_id": 2, "name": "gone", "points": [[25, 11], [29, 19]]},
        {"bbox": [2, 4, 6, 8], "category_id": 1, "name": "kept", "points": [[3, 5], [7, 6]]},
    ]
    fields = {
        0: "image",
        "1.bbox": "boxes",
        "1.category_id": "labels",
        "1.name": "labels",
        "1.points": "keypoints",
    }

    def outputs(image):
        image = left_half_mirrored(image)
        return {
            "boxes": image.boxes,
            "labels": image.labels,
            "names": image.fields.name,
            "points": image.keypoints,
        }

    items = [(SCENES[0]["image"], []), (SCENES[0]["image"], objects)]
    batch = over(items, outputs, fields=fields, box_format="xywh", flip_pairs=[[0, 1]]).peek(2)
    assert [rows[1].tolist() for rows in (batch.boxes, batch.labels)] == [[[8, 4, 6, 8]], [1]]
    assert batch.names[1] == ["kept"]
    assert batch.points[1].tolist() == [[[9, 6, 2], [13, 5, 2]]]
    assert (batch.boxes[0].shape, batch.points[0].shape) == ((0, 4), (0, 2, 3))


def test_a_mosaic_gathers_each_objects_own_values_and_the_loose_points():
    items = [{**item, "owner": [item["caption"]] * 2, "points": [[3.0, 5.0]]} for item in SCENES]
    items = [{**item, "labels": [number] * 2} for number, item in enumerate(items)]
    fields = {
        "image": "image",
        "boxes": "boxes",
        "labels": "labels",
        "owner": "labels",
        "points": "keypoints",
    }

    def outputs(image):
        image = fn.mosaic(image, size=(2 * HEIGHT, 2 * WIDTH), center_range=(0.5, 0.5))
        return {"labels": image.labels, "owners": image.fields.owner, "points": image.keypoints}

    for labels, owners, points in zip(*over(items, outputs, fields=fields).peek(4), strict=True):
        assert len(labels) == 8
        assert owners == [f"scene {label}" for label in labels]
        assert points.tolist() == [[3, 5], [35, 5], [3, 29], [35, 29]]


def test_data_is_stacked_only_if_every_batch_can_be():
    items = [
        {
            "image": item["image"],
            "label": 0,
            "fixed": np.full(3, k),
            "ragged": np.ones(k // 4),
            "meta": {"k": k},
        }
        for k, item in enumerate(SCENES)
    ]

    def outputs(image):
        doubled = fn.field(image, "meta.k", map=lambda k: {"ids": [k, k]})
        return {"doubled": doubled, **{name: image.fields[name] for name in ("fixed", "ragged", "meta")}}

    batch = next(iter(over(items, outputs).loader()))
    assert batch.fixed.tolist() == [[k] * 3 for k in range(4)]
    assert [type(rows) for rows in batch[1:]] == [torch.Tensor, list, list]
    assert batch.meta == [{"k": k} for k in range(4)]
    assert batch.doubled["ids"].tolist() == [[k, k] for k in range(4)]
    with pytest.raises(OpError, match="item 0: ZeroDivisionError"):
        over(items, lambda image: {"bad": fn.field(image, "meta.k", map=lambda k: 1 / k)}).peek(1)


def test_hugging_face_images_come_undecoded_and_labels_get_their_names():
    datasets = pytest.importorskip("datasets")
    names = [f"class {k}" for k in range(8)]
    objects = {
        "bbox": datasets.List(datasets.List(datasets.Value("float32"))),
        "category": datasets.List(datasets.ClassLabel(names=names)),
    }
    features = {"img": datasets.Image(), "kind": datasets.ClassLabel(names=["dog", "cat"])}
    features |= {"annotation": datasets.Image(decode=False), "objects": objects}
    rows = [
        {
            "img": png(item["image"]),
            "kind": k % 2,
            "annotation": png(item["seg"]),
            "objects": {"bbox": item["boxes"], "category": [3, 7]},
        }
        for k, item in enumerate(SCENES)
    ]
    dataset = datasets.Dataset.from_list(rows, datasets.Features(features))
    plain = over(
        dataset.select_columns(["img", "kind"]),
        lambda image: {"images": image, "labels": image.labels},
        classes=["cat", "dog"],
    )
    assert_array_equal(plain.peek(2).images, [dataset[k]["img"] for k in range(2)])
    assert plain.peek(2).labels.tolist() == [1, 0]
    fields = {"img": "image", "annotation": "mask", "objects.bbox": "boxes", "objects.category": "labels"}
    pipe = over(
        dataset,
        lambda image: {"mask": (half := left_half_mirrored(image)).mask, "labels": half.labels},
        fields=fields,
    )
    assert pipe.classes == tuple(names)
    assert_array_equal(pipe.peek(1).mask[0], expected(SCENES[0]["seg"]))
    assert pipe.peek(1).labels[0].tolist() == [3]


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        ({"seg": ...}, "has no field 'seg'"),
        ({"caption": ...}, "has no field 'caption'"),
        ({"seg": None}, "field 'seg': it is NoneType"),
        ({"seg": np.zeros((9, 9), np.uint8)}, "32 × 24, but its field 'seg' is for 9 × 9"),
        ({"masks": np.zeros((2, 9, 9))}, "field 'masks' is for 9 × 9"),
        ({"right": np.zeros((9, 9, 3), np.uint8)}, "field 'right' is for 9 × 9"),
        ({"depth": np.zeros((HEIGHT, WIDTH), np.uint16)}, "field 'depth' is 1-channel uint16"),
        ({"labels": [1]}, "field 'labels' has 1 rows, but 'boxes' has 2"),
        ({"boxes": [[9, 9, 1, 1]] * 2}, "field 'boxes'.*negative.*box_format"),
        ({"boxes": [[1, 1, 9, 9, 0]] * 2}, r"field 'boxes'.*\(objects, 4\)"),
    ],
    ids=range(10),
)
def test_a_bad_field_names_its_sample_and_can_be_skipped(change, problem):
    bad = {name: value for name, value in (SCENES[2] | change).items() if value is not ...}
    items = [*SCENES[:2], bad, *SCENES[3:]]
    with pytest.raises(DataError, match=f"item 2: .*{problem}"):
        over(items, every_field, fields=KINDS).peek(4)
    batch = over(items, every_field, {"on_error": "skip"}, fields=KINDS).peek(3)
    assert batch.caption_ == ["scene 0", "scene 1", "scene 3"]
    assert batch.weight_.tolist() == [0, 0.5, 1.5]


def test_mistakes_in_fields_say_what_to_do():
    fractions = [{**item, "boxes": item["boxes"] / 32} for item in SCENES]
    with pytest.raises(SourceError, match="normalized_boxes"):
        over(fractions, every_field, fields=KINDS)
    with pytest.raises(SourceError, match="did you mean 'boxes'"):
        over(SCENES, every_field, fields={"image": "image", "boxes": "bboxes"})
    with pytest.raises(GraphError, match="did you mean 'caption'"):
        over(SCENES, lambda image: {"text": image.fields.captions}, fields=KINDS)
    with pytest.raises(GraphError, match=r"takes an image, but .*caption"):
        over(SCENES, lambda image: {"text": fn.invert(image.fields.caption)}, fields=KINDS)


def test_fields_go_through_yaml_previews_and_export(tmp_path):
    def outputs(image):
        image = left_half_mirrored(image)
        return {"images": image, "flow": fn.field(image, "flow", nearest=True), "text": image.fields.caption}

    over(SCENES, outputs, fields=KINDS).to_yaml(tmp_path / "pipe.yaml")
    pipe = rp.load(tmp_path / "pipe.yaml", dataset=SCENES)
    assert _contents(pipe.peek(4)) == _contents(over(SCENES, outputs, fields=KINDS).peek(4))
    assert pipe.show(2).cards[1].details == ("text = scene 1",)
    export(pipe, tmp_path / "out", 1, "npy", lambda: None)
    assert '"fields": {"text": "scene 5"}' in (tmp_path / "out/annotations.json").read_text()
    assert_array_equal(Image.open(tmp_path / "out/masks/000000_0_images.png"), expected(SCENES[0]["seg"]))
