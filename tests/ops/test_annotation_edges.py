"""Annotations where data sets, and chains of ops, are less tidy than usual."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from pycocotools import mask as coco_mask

from rocal_py import fn
from rocal_py.errors import GraphError, SourceError
from rocal_py.sources.keypoints import mirror_order
from tests.codecs.pictures import saved
from tests.helpers import built, first_batch, write_files
from tests.ops.annotated import annotation, bounds, write_coco

BLACK = saved(np.zeros((100, 120, 3), np.uint8), "PNG")
TRIANGLE = annotation(0, 1, [20, 20, 60, 60], segmentation=[[20, 20, 80, 20, 20, 80]], area=1800)


def over(folder, objects, graph, points=None, images=1, reader=None, **settings):
    write_files(folder, {"a.png": BLACK})
    write_coco(folder, [{"file_name": "a.png"}] * images, objects, points)
    return built(
        lambda: graph(fn.decoders.image(fn.readers.coco(folder / "coco.json", folder, **reader or {})[0])),
        **settings,
    )


def only(pipe):
    return [output[0] for output in next(pipe.batches())]


def mirrored(folder, points, **reader):
    objects = [annotation(0, 1, [10, 10, 50, 50], keypoints=[20, 30, 2, 40, 30, 2])]
    graph = lambda image: fn.flip(image, horizontal=1).keypoints  # noqa: E731
    return only(over(folder, objects, graph, points, reader={"keypoints": True, **reader}))[0][
        0, :, 0
    ].tolist()


@pytest.mark.parametrize("points", [["1", "2"], ["a", "b"], ["left_eye", "nose"], None])
def test_mirroring_keypoints_of_unknown_sides_is_an_error(tmp_path, points):
    with pytest.raises(GraphError, match="flip_pairs"):
        mirrored(tmp_path, points)
    assert mirrored(tmp_path, points, flip_pairs=[[0, 1]]) == [80, 100]
    assert mirrored(tmp_path, points, flip_pairs=[]) == [100, 80]


def test_flip_pairs_may_name_the_points(tmp_path):
    assert mirrored(tmp_path, ["port", "starboard"], flip_pairs=[["port", "starboard"]]) == [80, 100]
    with pytest.raises(SourceError, match="did you mean 'port'"):
        mirrored(tmp_path, ["port", "starboard"], flip_pairs=[["prt", "starboard"]])


@pytest.mark.parametrize(
    "names", [("lankle", "rankle"), ("lwr", "rwr"), ("paw_FL", "paw_FR"), ("L_Eye", "right eye")]
)
def test_sides_that_names_tell(names):
    assert mirror_order(["nose", *names]) == [0, 2, 1]


@pytest.mark.parametrize("between", [lambda image: image, lambda image: fn.brightness(image, brightness=1.2)])
@pytest.mark.parametrize("angles", [(30, -30), (20, 25, -45), (45, 45, -90)])
def test_turning_back_restores_a_box(tmp_path, angles, between):
    def graph(image):
        for angle in angles:
            image = between(fn.rotate(image, angle=angle))
        return image.boxes

    assert_allclose(
        only(over(tmp_path, [annotation(0, 1, [45, 40, 30, 20])], graph))[0], [[45, 40, 75, 60]], atol=0.01
    )


@pytest.mark.parametrize(
    "move",
    [
        lambda image: fn.rotate(image, angle=45),
        lambda image: fn.crop(image, crop=(60, 120), crop_pos_y=1),
        lambda image: fn.flip(fn.resize(fn.rotate(image, angle=-20), size=(50, 70)), horizontal=1),
    ],
)
def test_a_box_fits_its_mask_where_masks_are_output(tmp_path, move):
    (target,) = only(over(tmp_path, [TRIANGLE], lambda image: move(image).targets, reader={"masks": True}))
    assert_array_equal(target["boxes"][0], bounds(target["masks"][0]))


def test_an_object_with_no_pixel_left_is_dropped(tmp_path):
    def graph(image):
        image = fn.crop(image, crop=(40, 60), crop_pos_x=1, crop_pos_y=1)  # the empty corner of its box
        return image.instance_masks, image.boxes, image.labels

    assert [len(output) for output in only(over(tmp_path, [TRIANGLE], graph, reader={"masks": True}))] == [
        0
    ] * 3


@pytest.mark.parametrize("masks", [False, True])
@pytest.mark.parametrize(("size", "area"), [((100, 120), 1800), ((200, 360), 10800)])
def test_area_is_the_files_scaled(tmp_path, masks, size, area):
    pipe = over(
        tmp_path, [TRIANGLE], lambda image: fn.resize(image, size=size).targets, reader={"masks": masks}
    )
    assert_allclose(only(pipe)[0]["area"], [area], rtol=1e-5)


def test_memory_for_instance_masks_follows_the_output(tmp_path):
    corners = np.random.default_rng(0).integers(0, 1480, (200, 2)).tolist()
    objects = [annotation(0, 1, [x, y, 9, 9], segmentation=[[x, y, x + 9, y, x, y + 9]]) for x, y in corners]
    pipe = over(
        tmp_path, objects, lambda x: fn.center_crop(x, crop=400).instance_masks, reader={"masks": True}
    )
    Image.new("RGB", (1500, 1500)).save(tmp_path / "a.png")
    next(pipe.batches())  # kernels load
    tracemalloc.start()
    masks = next(pipe.batches())[0][0]
    max_value = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert masks.any()
    assert max_value < len(objects) * 1500**2 / 10


PIXELS = np.zeros((8, 8, 3), np.uint8)


@pytest.mark.parametrize(
    ("item", "keys"),
    [
        ((PIXELS, np.ones((8, 8), np.uint8)), None),
        ((PIXELS, Image.new("P", (8, 8))), None),
        ((PIXELS, [[1, 1, 5, 5]]), None),
        ((PIXELS, [1, 1, 5, 5]), None),
        ({"image": PIXELS, "bbox": [1, 1, 5, 5]}, ["image", "bbox"]),
    ],
)
def test_a_data_sets_mask_or_boxes_are_never_left_unmoved(item, keys):
    def graph():
        image, label = fn.readers.dataset([item], keys=keys)
        return fn.flip(image, horizontal=1), label

    with pytest.raises(GraphError, match="may be a mask, boxes or points"):
        first_batch(graph)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("reader", ["file", "dataset"])
def test_inverse_transform_leads_to_the_upright_picture(tmp_path, orientation, reader):
    (exif := Image.Exif())[274] = orientation
    write_files(tmp_path, {"a.jpg": saved(np.zeros((40, 60, 3), np.uint8), "JPEG", exif=exif)})

    def graph():
        if reader == "file":
            image = fn.decoders.image(fn.readers.file(tmp_path)[0])
        else:
            image = fn.readers.dataset([tmp_path / "a.jpg"])[0]
        return fn.resize(image, size=(10, 10)).inverse_transform

    width, height = (40, 60) if orientation >= 5 else (60, 40)
    assert_allclose(first_batch(graph)[0][0], np.diag([width / 10, height / 10, 1]), atol=1e-5)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
@pytest.mark.parametrize(
    ("fields", "outline"),
    [
        ({"segmentation": [20, 20, 80, 20, 20, 80]}, [20, 20, 80, 20, 20, 80]),
        ({"segmentation": []}, [20, 20, 80, 20, 80, 80, 20, 80]),
        ({"segmentation": [[]], "area": None}, [20, 20, 80, 20, 80, 80, 20, 80]),
        ({"bbox": []}, [20, 20, 80, 20, 20, 80]),
        ({"score": float("nan"), "area": float("inf"), "note": "NaN"}, [20, 20, 80, 20, 20, 80]),
    ],
)
def test_ordinary_coco_exports(tmp_path, fields, outline):
    pipe = over(
        tmp_path, [TRIANGLE | fields, TRIANGLE], lambda x: (x.boxes, x.instance_masks), reader={"masks": True}
    )
    boxes, masks = only(pipe)
    assert boxes.tolist() == [[20, 20, 80, 80]] * 2
    assert_array_equal(masks[0], coco_mask.decode(coco_mask.frPyObjects([outline], 100, 120))[..., 0])


def test_yolo_boxes_among_polygons(tmp_path):
    write_files(tmp_path, {"images/a.png": BLACK, "labels/a.txt": "0 .5 .5 .5 .5\n1 0 0 .5 0 0 .5"})
    batch = first_batch(
        lambda: fn.decoders.image(fn.readers.yolo(tmp_path / "images", masks=True)[0]).instance_masks
    )
    assert bounds(batch[0][0][0]).tolist() == [30, 25, 90, 75]


def voc_xml(xmin):
    box = f"<bndbox><xmin>{xmin}</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
    return f"<annotation><object><name>cat</name>{box}</object></annotation>"


def spoilt_coco(fields):
    def write(folder):
        write_files(folder, {f"{k}.png": BLACK for k in range(3)})
        objects = [annotation(k, 1, [1, 1, 8, 8]) | (fields if k == 1 else {}) for k in range(3)]
        write_coco(folder, [{"file_name": f"{k}.png"} for k in range(3)], objects)
        return fn.readers.coco(folder / "coco.json", folder)

    return write


def spoilt_texts(reader, suffix, good, bad):
    def write(folder):
        write_files(folder, {f"{k}.png": BLACK for k in range(3)})
        write_files(folder, {f"{k}.{suffix}": bad if k == 1 else good for k in range(3)})
        return getattr(fn.readers, reader)(folder)

    return write


@pytest.mark.parametrize(
    ("write", "place"),
    [
        (spoilt_coco({"bbox": [1, 1, -8, 8]}), r"image '1\.png'.*negative width"),
        (spoilt_coco({"bbox": [1, 1, float("nan"), 8]}), r"image '1\.png'.*malformed"),
        (spoilt_coco({"bbox": "none"}), r"image '1\.png'.*malformed"),
        (spoilt_coco({"category_id": 9}), r"image '1\.png'.*category, 9"),
        (spoilt_texts("voc", "xml", voc_xml(1), voc_xml("one")), r"1\.xml"),
        (spoilt_texts("voc", "xml", voc_xml(1), voc_xml(1)[:-9]), r"1\.xml"),
        (spoilt_texts("yolo", "txt", "0 .5 .5 .2 .2", "0 .5 .5 .2 .2\n0 .5 .5"), r"1\.txt, line 2"),
    ],
)
def test_one_unusable_annotation_is_a_bad_sample(tmp_path, caplog, write, place):
    def graph():
        return fn.decoders.image(write(tmp_path)[0]).boxes

    with pytest.raises(SourceError, match=place):
        first_batch(graph)
    batch = first_batch(graph, on_error="skip", max_error_rate=1)
    assert batch.info.ids.tolist() == [0, 2]
    assert [len(boxes) for boxes in batch[0]] == [1, 1]
    assert "1." in caplog.text


@pytest.mark.parametrize(
    ("reader", "label"), [("yolo", {"0.txt": "0 .5 .5 .2 .2"}), ("voc", {"0.xml": voc_xml(1)})]
)
def test_most_label_files_missing_is_an_error(tmp_path, reader, label):
    write_files(tmp_path, {f"{k}.png": BLACK for k in range(5)} | label)
    with pytest.raises(SourceError, match=r"4 (of 5 images|image\(s\) with no)"):
        built(lambda: fn.decoders.image(getattr(fn.readers, reader)(tmp_path)[0]), on_error="skip")


def test_coco_boxes_in_fractions_are_refused(tmp_path):
    write_files(tmp_path, {"a.png": BLACK})
    write_coco(
        tmp_path,
        [{"file_name": "a.png", "height": 100, "width": 120}],
        [annotation(0, 1, [0.1, 0.1, 0.5, 0.5])],
    )
    with pytest.raises(SourceError, match="in fractions"):
        built(lambda: fn.decoders.image(fn.readers.coco(tmp_path / "coco.json", tmp_path)[0]))
