"""Tests `readers.coco` against pycocotools, and on small files with faults."""

import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from pycocotools import mask as coco_mask
from pycocotools.coco import COCO

from rocal_py.errors import SourceError
from rocal_py.ops.readers.annotated import coco
from rocal_py.samples import sample_annotations, sample_data
from rocal_py.sources.keypoints import mirror_order
from rocal_py.sources.outlines import _paint

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


def assert_as_pycocotools(path, root, step=1):
    """Compares the boxes, labels and masks of every `step`-th image with those that pycocotools gives."""
    reference = COCO(path)
    source = pickle.loads(pickle.dumps(coco(annotations_file=path, file_root=root, masks=True)))
    annotations = source.annotations
    assert annotations.image_ids.tolist() == list(reference.imgs)
    for sample, image in list(enumerate(reference.imgs.values()))[::step]:
        entries = reference.imgToAnns[image["id"]]
        size = image["height"], image["width"]
        objects = annotations.objects.take(np.array([sample]))
        assert source.read(sample) == (root / image["file_name"]).read_bytes()
        assert tuple(annotations.sizes[sample]) == size
        corners = [[x, y, x + w, y + h] for x, y, w, h in (entry["bbox"] for entry in entries)]
        assert np.array_equal(objects.boxes, np.float32(corners).reshape(-1, 4))
        assert annotations.category_ids[objects.labels].tolist() == [
            entry["category_id"] for entry in entries
        ]
        assert [source.classes[k] for k in objects.labels] == [
            reference.cats[e["category_id"]]["name"] for e in entries
        ]
        assert objects.crowd.tolist() == [entry["iscrowd"] for entry in entries]

        masks = np.uint8([reference.annToMask(entry) for entry in entries]).reshape(-1, *size)
        assert np.array_equal(annotations.instance_masks(sample, size), masks)
        ids = (masks * np.arange(1, len(masks) + 1, dtype=np.uint8)[:, None, None]).max(axis=0, initial=0)
        assert np.array_equal(annotations.semantic_mask(sample, size), np.append(0, objects.labels)[ids])


@pytest.mark.parametrize("name", ["annotations/instances.json", "rle_noncommercial/instances.json"])
def test_real_files_equal_pycocotools(shared_data, name):
    path = shared_data / "coco" / name
    assert_as_pycocotools(path, (path.parent if "rle" in name else shared_data / "coco") / "images")


def test_the_sample_set_equals_pycocotools():
    assert_as_pycocotools(sample_annotations(), sample_data(), step=20)


def test_real_keypoints(shared_data):
    path = shared_data / "coco/annotations/person_keypoints.json"
    annotations = coco(
        annotations_file=path, file_root=shared_data / "coco/images", keypoints=True
    ).annotations
    reference = COCO(path)
    expected = [entry["keypoints"] for image in reference.imgs for entry in reference.imgToAnns[image]]
    assert annotations.objects.keypoints.reshape(-1, 51).tolist() == expected
    assert annotations.keypoint_flips[1].tolist() == [
        0,
        2,
        1,
        4,
        3,
        6,
        5,
        8,
        7,
        10,
        9,
        12,
        11,
        14,
        13,
        16,
        15,
    ]
    assert annotations.keypoint_names[1] == "left_eye"


@pytest.mark.parametrize(
    "pair",
    [
        "left_eye right_eye",
        "LEye REye",
        "eye_l eye_r",
        "eyeLeft eyeRight",
        "leftear rightear",
        "L_Hip2 R_Hip2",
        "lankle rankle",
        "Lwrist Rwrist",
        "paw_FL paw_FR",
        "l_eye right_eye",
    ],
)
def test_ways_to_name_a_pair(pair):
    left, right = pair.split()
    assert mirror_order([left, "lip", right, "rib", "鼻", "口"]) == [2, 1, 0, 3, 4, 5]
    assert mirror_order([left, right, "left_only"]) is None


@given(arrays(np.bool_, array_shapes(min_dims=2, max_dims=2, max_side=70)))
def test_any_run_lengths_are_painted(mask):
    runs = coco_mask.encode(np.asfortranarray(mask, np.uint8))["counts"]
    plane = np.zeros(mask.shape, np.uint8)
    assert _paint(np.frombuffer(runs, np.uint8), mask.shape, plane, (0, 0), 1, np.zeros(4, np.int64))
    assert np.array_equal(plane, mask)


@given(st.binary(max_size=30))
def test_damaged_run_lengths_stay_inside_the_plane(runs):
    planes = np.zeros((3, 6, 5), np.uint8)
    _paint(np.frombuffer(runs, np.uint8), (6, 5), planes[1], (0, 0), 1, np.zeros(4, np.int64))
    assert not planes[::2].any()


@pytest.fixture
def small(tmp_path):
    """Returns a function that writes and opens a COCO file of two images, the second with one object.

    Its `entry` and `image` replace fields of that object and that image, and `save` makes the file's text.
    """
    (tmp_path / "é 1.jpg").touch()

    def small(entry=(), image=(), save=json.dumps, **options):
        entry = {"image_id": 7, "category_id": 90, "bbox": [1, 2, 3, 4]} | dict(entry)
        images = [
            {"id": 5, "file_name": "gone.jpg"},
            {"id": 7, "file_name": "é 1.jpg", "height": 8, "width": 6},
        ]
        images[1] |= dict(image)
        categories = [
            {"id": 90, "name": "b", "keypoints": ["l", "r"]},
            {"id": 3, "name": "a", "keypoints": ["x"]},
        ]
        text = save({"images": images, "annotations": [entry], "categories": categories})
        (tmp_path / "a.json").write_bytes(text.encode())
        return coco(annotations_file=tmp_path / "a.json", file_root=tmp_path, **options)

    return small


def test_categories_and_empty_images(small):
    source = small()
    objects = source.annotations.objects
    assert (source.classes, objects.labels.tolist()) == (("background", "a", "b"), [2])
    assert objects.take(np.array([0])).boxes.shape == (0, 4)
    assert objects.take(np.array([1, 0, 1])).offsets.tolist() == [0, 1, 1, 2]
    with pytest.raises(SourceError, match=r"gone\.jpg"):
        source.read(0)
    kept = small(avoid_class_remapping=True, skip_empty=True)
    assert (len(kept), kept.annotations.objects.labels.tolist(), kept.classes[90]) == (1, [90], "b")


def test_a_category_with_fewer_keypoints_is_padded(small):
    annotations = small({"category_id": 3, "keypoints": [1, 2, 2]}, keypoints=True).annotations
    assert annotations.objects.keypoints.tolist() == [[[1, 2, 2], [0, 0, 0]]]
    assert annotations.keypoint_flips[1:].tolist() == [[0, 1], [1, 0]]


def test_forms_of_one_file(small):
    def on_windows(document):
        return "\ufeff\r\n" + json.dumps(document, indent=2, ensure_ascii=False).replace("\n", "\r\n")

    digest = small().digest()
    assert small(save=on_windows).digest() == digest
    assert small({"bbox": ["1", 2.0, 3, 4], "iscrowd": 0.0}, {"width": "6", "height": 8.0}).digest() == digest
    assert small({"bbox": [1, 2, 3, 5]}).digest() != digest


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"entry": {"image_id": 8}}, "image 8, which is not in `images`"),
        ({"entry": {"category_id": 4}}, "category, 4, is not in"),
        ({"entry": {"bbox": [1, 2, 3]}}, "`bbox` has 3 numbers"),
        ({"entry": {"bbox": [5, 2, -3, 4]}}, r"é 1\.jpg.*negative width"),
        ({"entry": {"keypoints": [1, 2, 2]}, "keypoints": True}, r"é 1\.jpg.*bad keypoints"),
        ({"image": {"id": 5}}, "more than one image has the id 5"),
        ({"image": {"file_name": "other.jpg"}}, "do not exist"),
        ({"save": lambda document: json.dumps(document)[:-9]}, "truncated"),
        ({"save": lambda _: '{"info":' + "[" * 100_000}, "no COCO file"),
    ],
)
def test_bad_files(small, options, message):
    with pytest.raises(SourceError, match=message):
        small(**options)


@pytest.mark.parametrize(
    ("segmentation", "message"),
    [
        ([], "has no segmentation"),
        ([[1, 2, 3, 4]], "fewer than three corners"),
        ([[0.1, 0.1, 0.5, 0.1, 0.5, 0.6]], "in fractions"),
        ("square", "neither polygons nor run lengths"),
        ([[0, 0, 1e9, 0, 3, 3]], "far outside"),
        ([[0, 0, "nan", 0, 3, 3]], "far outside"),
        ({"size": [6, 8], "counts": [48]}, "is 8 × 6, not 6 × 8"),
        ({"size": [8, 6], "counts": [40, 9]}, "do not add up"),
        ({"size": [8, 6], "counts": "1oo1"}, "do not add up"),
    ],
)
def test_bad_segmentations(small, segmentation, message):
    annotations = small({"segmentation": segmentation}, masks=True).annotations
    with pytest.raises(SourceError, match=rf"é 1\.jpg', object 0: .*{message}"):
        annotations.instance_masks(1, (8, 6))


def test_an_image_of_another_size_is_named(small):
    source = small()
    samples = np.array([0, 1])
    source.annotations.check_sizes(samples, np.array([99, 8]), np.array([99, 6]), source.name)
    with pytest.raises(SourceError, match=r"é 1\.jpg is 8 × 6, but its annotation is for 6 × 8.*EXIF"):
        source.annotations.check_sizes(samples, np.array([99, 6]), np.array([99, 8]), source.name)
