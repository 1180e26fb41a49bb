"""Rotated boxes, against torchvision, OpenCV and the pixels that they cover."""

import json

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image
from torchvision import tv_tensors
from torchvision.transforms.v2 import functional as tv

from rocal_py import fn
from rocal_py.errors import GraphError, SourceError
from rocal_py.explore.export import export
from tests.helpers import built, first_batch, write_files

FORMATS = "xyxyxyxy", "cxcywhr", "xywhr"
BOXES = np.array([[50, 40, 40, 12, 30], [70, 45, 10, 24, -65], [60, 40, 20, 20, 0]], np.float32)
BLANK = np.zeros((80, 120, 3), np.uint8)


def in_torchvision(format, boxes=BOXES):
    boxes = tv_tensors.BoundingBoxes(boxes, format="CXCYWHR", canvas_size=(80, 120), clamping_mode=None)
    return tv.convert_bounding_box_format(boxes, new_format=format.upper())


def corners(boxes):
    return in_torchvision("xyxyxyxy", boxes).numpy().reshape(-1, 4, 2)


def painted(box):
    """The pixels whose centres are in a box."""
    polygon = corners(box[None])[0]
    inside = [
        [cv2.pointPolygonTest(polygon, (x + 0.5, y + 0.5), False) for x in range(120)] for y in range(80)
    ]
    return np.dstack([255 * (np.array(inside) > 0)] * 3).astype(np.uint8)


def transform(graph):
    return built(lambda: graph(fn.readers.dataset()[0]))


def moved(graph, boxes=BOXES, format="cxcywhr"):
    return transform(graph)(image=BLANK, boxes=boxes, box_format=format)["boxes"]


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (fn.nop, lambda x: x),
        (lambda x: fn.flip(x, horizontal=1), tv.horizontal_flip),
        (lambda x: fn.resize(x, size=(160, 240)), lambda x: tv.resize(x, (160, 240))),
        (lambda x: fn.pad(x, padding=7), lambda x: tv.pad(x, [7])),
        (lambda x: fn.center_crop(x, crop=(60, 100)), lambda x: tv.center_crop(x, (60, 100))),
    ],
)
def test_numbers_agree_with_torchvision(format, ours, theirs):
    boxes = in_torchvision(format)
    result = transform(ours)(image=BLANK, boxes=boxes)["boxes"]
    assert_allclose(result, theirs(boxes), atol=1e-3)
    assert_allclose(moved(ours, boxes.numpy(), format), result, atol=1e-3)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (lambda x: fn.flip(x, vertical=1), tv.vertical_flip),
        (lambda x: fn.affine(x, angle=25), lambda x: tv.rotate(x, 25)),
    ],
)
def test_corners_agree_with_torchvision(ours, theirs):
    """It may start at another corner."""
    boxes = in_torchvision("xyxyxyxy")
    for our, their in zip(moved(ours, boxes.numpy(), "xyxyxyxy"), theirs(boxes).numpy(), strict=True):
        assert min(np.abs(np.roll(our, 2 * k) - their).max() for k in range(4)) < 1e-3


def test_a_sheared_box_gives_opencvs_smallest_rectangle():
    def shear(x):
        return fn.resize(fn.affine(x, shear_x=15, angle=10), size=(100, 90))

    for four, five in zip(moved(shear, corners(BOXES), "xyxyxyxy"), moved(shear), strict=True):
        theirs = cv2.boxPoints(cv2.minAreaRect(four.reshape(4, 2)))
        distances = np.linalg.norm(corners(five[None])[0][:, None] - theirs, axis=2)
        assert distances.min(axis=1).max() < 0.01


@pytest.mark.parametrize(
    "graph",
    [
        lambda x: fn.rotate90(fn.flip(x, horizontal=None, vertical=None), turns=1),
        lambda x: fn.transpose(x, perm=[1, 0, 2]),
        lambda x: fn.affine(fn.crop(x, crop=(50, 60), position="random"), angle=fn.uniform(range=(-90, 90))),
        lambda x: fn.letterbox(fn.random_resized_crop(x, size=(70, 90)), size=100, fill_value=0),
        lambda x: fn.ssd_random_crop(fn.zoom_out(x)),
        lambda x: fn.perspective(x),
        lambda x: fn.fish_eye(x),
        lambda x: fn.affine(x, angle=20, scale=0.5, border="symmetric"),
        lambda x: fn.optical_distortion(x, strength=2, border="wrap"),
        lambda x: fn.mosaic(x, size=110, fill_value=0),
    ],
)
def test_boxes_cover_their_objects_and_little_else(graph):
    items = [{"image": painted(BOXES[0]), "boxes": BOXES[:1]}] * 12

    def outputs():
        x = graph(
            fn.readers.dataset(items, fields={"image": "image", "boxes": "boxes"}, box_format="cxcywhr")[0]
        )
        return x, fn.boxes(x, format="xyxyxyxy")

    images, boxes = batch = first_batch(outputs)
    assert sum(map(len, boxes)) >= 6
    for image, own in zip(images, boxes, strict=True):
        polygons = own.reshape(-1, 4, 2)
        points = np.argwhere(image[..., 0] > 127)[:, ::-1] + 0.5
        for point in points[::7].tolist():
            assert max(cv2.pointPolygonTest(polygon, point, True) for polygon in polygons) > -2
        assert sum(map(cv2.contourArea, polygons)) <= 2.1 * len(points) + 40 * len(polygons)
    alone = [one[1][0] for one in built(outputs, batch_size=1).batches()]
    assert all(map(np.array_equal, alone, batch[1]))


def test_a_cut_box_keeps_its_angle_and_shrinks_around_what_shows():
    def left_part(x):
        return fn.crop(x, crop=(80, 55), crop_pos_x=0)

    window = np.array([[0, 0], [55, 0], [55, 80], [0, 80]], np.float32)
    area, visible = cv2.intersectConvexConvex(corners(BOXES)[0], window)
    along = visible[:, 0] @ np.array([[0.75**0.5, 0.5], [-0.5, 0.75**0.5]])
    cut, upright = moved(left_part)  # the second is wholly outside
    assert_allclose(cut[2:], [*np.ptp(along, axis=0), 30], atol=1e-3)
    assert_allclose(upright, [52.5, 40, 5, 20, 0], atol=1e-3)

    def kept(share):
        def graph(x):  # later steps must not count the same cut again
            return fn.filter_boxes(
                fn.flip(fn.flip(left_part(x), horizontal=1), vertical=1), min_visibility=share
            )

        return len(moved(graph))

    share = area / (40 * 12)
    assert [kept(0.24), kept(share - 0.001), kept(share + 0.001)] == [2, 1, 0]


def test_a_box_beside_a_corner_is_dropped_though_its_upright_box_overlaps():
    assert moved(fn.nop, np.array([[-8, -8, 60, 4, 45.0]])).shape == (0, 5)
    assert moved(fn.affine, np.zeros((0, 8)), "xyxyxyxy").shape == (0, 8)


def test_filter_boxes_measures_the_boxs_own_sides():
    boxes = np.array([[60, 40, 50, 4, 45], [60, 40, 20, 20, 45]], np.float32)
    for arguments in {"min_size": 5}, {"max_aspect_ratio": 3}:
        assert_allclose(moved(lambda x: fn.filter_boxes(x, **arguments), boxes), boxes[1:], atol=1e-3)  # noqa: B023


@pytest.mark.parametrize(
    ("boxes", "options", "message"),
    [
        (BOXES, {}, "rotated boxes their `box_format`"),
        (BOXES[:, :4], {"box_format": "cxcywhr"}, r"\(objects, 5\)"),
        (BOXES * [1, 1, -1, 1, 1], {"box_format": "cxcywhr"}, "negative"),
        (BOXES * np.nan, {"box_format": "cxcywhr"}, "not finite"),
        (corners(BOXES)[:, [0, 1, 3, 2]], {"box_format": "xyxyxyxy"}, "sides that cross"),
        (BOXES / [120, 80, 120, 80, 1], {"box_format": "cxcywhr"}, "fractions"),
        (BOXES / 120, {"box_format": "cxcywhr", "normalized_boxes": True}, "xyxyxyxy"),
    ],
)
def test_bad_boxes(boxes, options, message):
    with pytest.raises(SourceError, match=message):
        transform(fn.nop)(image=BLANK, boxes=boxes, **options)


def data_set(root, folder, text):
    write_files(root, {f"{folder}/a.txt": text, "images/.keep": "", "data.yaml": "names: [ship, plane]"})
    Image.fromarray(BLANK).save(root / "images/a.png")
    return root / "images"


def read(reader, path, format=None, **arguments):
    def graph():
        x = fn.decoders.image(reader(file_root=path, **arguments)[0])
        return x, fn.boxes(x, format=format), x.labels, x.crowd

    return built(graph)


def lines(rows, form):
    return "".join(form.format(" ".join(map(str, row.ravel()))) for row in rows)


def test_yolo_obb(tmp_path):
    path = data_set(tmp_path, "labels", lines(corners(BOXES) / [120, 80], "1 {}\n"))
    assert_allclose(
        next(read(fn.readers.yolo, path, "cxcywhr", rotated=True).batches())[1][0], BOXES, atol=1e-3
    )
    named = {"dataset_file": tmp_path / "data.yaml"}
    for arguments in {}, named:
        with pytest.raises(SourceError, match="rotated: true"):
            read(fn.readers.yolo, path, **arguments)
    for arguments in {"rotated": False}, {"masks": True}, {"rotated": True, "format": "xyxy"}:
        upright = next(read(fn.readers.yolo, path, **named, **arguments).batches())[1][0]
        assert_allclose(
            upright, np.hstack([corners(BOXES).min(axis=1), corners(BOXES).max(axis=1)]), atol=1e-3
        )
    with pytest.raises(GraphError, match="the reader's are upright"):
        read(fn.readers.yolo, path, "cxcywhr", masks=True)
    data_set(tmp_path, "labels", "0 0.5 0.5 0.1 0.1")
    with pytest.raises(SourceError, match=r"a\.txt, line 1: a rotated box"):
        read(fn.readers.yolo, path, rotated=True)


@pytest.mark.parametrize(
    "text",
    [
        "imagesource:GoogleEarth\ngsd:0.146\n10 20 30 10 35 20 15.5 30 ship 1\n1 1 9 1 9 9 1 9 plane 0\n",
        "\ufeff10,20,30,10,35,20,15.5,30,Ship,2\r\n\r\n1\t1\t9\t1\t9\t9\t1\t9\tplane",
    ],
)
def test_dota(tmp_path, text):
    pipe = read(fn.readers.dota, data_set(tmp_path, "labelTxt", text))
    _, boxes, labels, crowd = (rows[0].tolist() for rows in next(pipe.batches()))
    assert boxes == [[10, 20, 30, 10, 35, 20, 15.5, 30], [1, 1, 9, 1, 9, 9, 1, 9]]
    assert (labels, crowd, len(pipe.classes)) == ([6, 0], [True, False], 15)


def test_mixed_readers_keep_boxes_rotated(tmp_path):
    obb = data_set(tmp_path / "obb", "labels", lines(corners(BOXES) / [120, 80], "0 {}\n"))
    dota = data_set(tmp_path / "dota", "labelTxt", lines(corners(BOXES), "{} ship\n"))

    def graph():
        parts = [
            {"op": "readers.yolo", "file_root": obb, "rotated": True, "classes": ["ship"]},
            {"op": "readers.dota", "file_root": dota},
        ]
        x = fn.decoders.image(fn.readers.mix(parts)[0])
        return x, fn.boxes(x, format="cxcywhr")

    assert_allclose(first_batch(graph)[1], [BOXES, BOXES], atol=1e-3)


def test_dota_with_other_classes_is_numbered_as_its_training_split(tmp_path):
    square = "1 1 9 1 9 9 1 9"
    data_set(tmp_path / "train", "labelTxt", f"{square} ant 0\n{square} stag beetle 0")
    pipe = read(fn.readers.dota, data_set(tmp_path / "val", "labelTxt", f"{square} stag beetle"))
    assert (next(pipe.batches())[2][0].tolist(), [*pipe.classes]) == ([1], ["ant", "stag beetle"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 1 9 1 9 9 1 ship 0", "line 1"),
        ("\n1 1 9 1 9 9 1 9", "line 2: expected eight"),
        ("1 1 9 1 9 9 1 9 5 ship 0", "expected eight"),
        ("1 1 9 1 9 9 1 9 shop 0", "'shop' is not in `classes`"),
        ("1 1 9 1 1 9 9 9 ship 0", "sides that cross"),
        (".1 .1 .9 .1 .9 .9 .1 .9 ship 0", "fractions"),
    ],
)
def test_bad_dota_lines(tmp_path, text, message):
    with pytest.raises(SourceError, match=message):
        read(fn.readers.dota, data_set(tmp_path, "labelTxt", text), classes=["ship"])


def test_previews_and_export_keep_boxes_rotated(tmp_path):
    pipe = read(fn.readers.dota, data_set(tmp_path, "labelTxt", lines(corners(BOXES[:1]), "{} ship 1")))
    drawn = np.asarray(pipe.show(1).cards[0].images[0].image).any(axis=2)
    zoom = len(drawn) / 80
    _, _, third, fourth = corners(BOXES)[0] * zoom
    x, y = ((third + fourth) / 2).astype(int)
    assert drawn[y - 1 : y + 2, x].any()
    assert not drawn[int(fourth[1]), int(third[0])]  # a corner of the upright box
    export(pipe, tmp_path / "out", 1, "png", lambda: None)
    (entry,) = json.loads((tmp_path / "out/annotations.json").read_text())["annotations"]
    assert_allclose(entry["corners"], corners(BOXES)[0].ravel(), atol=0.01)
    _, boxes, labels, crowd = next(read(fn.readers.dota, tmp_path / "out/images", "cxcywhr").batches())
    assert_allclose(boxes[0], BOXES[:1], atol=0.03)
    assert (labels[0].tolist(), crowd[0].tolist()) == ([6], [True])
