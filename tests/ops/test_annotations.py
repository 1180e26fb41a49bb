"""Boxes, masks, keypoints and paired images follow geometry."""

import numpy as np
import pytest
from hypothesis import example, given, strategies
from PIL import Image, ImageOps
from pycocotools.coco import COCO
from scipy import ndimage

import rocal_py as rp
from rocal_py import fn
from rocal_py.errors import GraphError, SourceError
from rocal_py.pipeline import Pipeline
from tests.ops.annotated import SIZES, TWINS, annotation, bounds, first, pipeline, write_coco, write_scenes

ALIGNED = {
    "flip": lambda x: fn.flip(x, horizontal=None, vertical=None),
    "crop": lambda x: fn.crop(x, crop=(70, 81), position="random"),
    "padded crop": lambda x: fn.crop(x, crop=110, position="random", pad=0),
    "resize": lambda x: fn.resize(x, resize_shorter={"uniform": [80, 110]}),
    "random_resized_crop": lambda x: fn.random_resized_crop(x, size=96, random_area=(0.7, 1), p=0.7),
    "pad": lambda x: fn.pad(x, padding=5),
    "rotate90": fn.rotate90,
    "letterbox": lambda x: fn.letterbox(x, size=(100, 120), fill_value=0),
    "zoom_out": lambda x: fn.zoom_out(x, scale={"uniform": [1, 1.3]}, p=0.5),
    "shift": lambda x: fn.affine(x, scale={"uniform": [0.9, 1.1]}, translate_x={"uniform": [-0.2, 0.2]}),
    "trim": lambda x: fn.trim(x, left={"uniform": [-9, 9]}, top=-4, bottom=7),
    "pad_batch": fn.pad_batch,
}
TURNING = {
    "rotate": fn.rotate,
    "affine": lambda x: fn.affine(x, p=0.8),
    "perspective": lambda x: fn.perspective(x, distortion_scale=0.3),
    "elastic": lambda x: fn.elastic(x, alpha=200, sigma=8),
    "fish_eye": fn.fish_eye,
    "lens": lambda x: fn.lens_correction(
        x, camera_matrix=(90, 50, 90, 50), distortion_coeffs=(0.2, 0, 0.01, 0, 0)
    ),
    "expand": lambda x: fn.rotate(x, expand=True),
    "grid_distortion": fn.grid_distortion,
    "optical_distortion": lambda x: fn.optical_distortion(x, strength=0.4),
    "piecewise_affine": lambda x: fn.piecewise_affine(x, stddev=0.03),
    "one_of": lambda x: fn.one_of(x, [fn.rotate, ALIGNED["flip"], fn.elastic]),
}
MOVES = ALIGNED | TURNING
EVERYTHING = "boxes labels mask instance_masks keypoints"


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"))


def chained(names):
    def graph(image):
        for name in names:
            image = MOVES[name](image)
        return image

    return graph


def surely(pixels, margin):
    """Where a shape is, and where it is not, leaving out a margin round its edge."""
    return ndimage.minimum_filter(pixels, 2 * margin + 1, mode="constant") > 200, ndimage.maximum_filter(
        pixels, 2 * margin + 1, mode="constant", cval=255
    ) < 55


def check_chain(scenes, names, seed):
    batch = first(scenes, chained(names), EVERYTHING, seed=seed)
    ramps = first(scenes, chained(names), "", "ramps", seed=seed).images
    stored = first(scenes, fn.nop, "keypoints").keypoints
    for (image, boxes, labels, mask, masks, keypoints), ramp, original in zip(
        zip(*batch, strict=True), ramps, stored, strict=True
    ):
        assert masks.shape == (len(boxes), *mask.shape) == (len(labels), *image.shape[:2])
        for label in {1, 2, 3} - set(labels):
            assert not surely(image[..., label - 1], 1)[0].any()
        for box, label, own, points in zip(boxes, labels, masks, keypoints, strict=True):
            inside, outside = surely(painted := image[..., label - 1], len(names))
            assert own[inside].all()
            assert not own[outside].any()
            assert (mask[inside] >= label).all()
            assert (mask[outside] != label).all()
            if inside.any():
                spare = (bounds(painted > 127) - box) * [1, 1, -1, -1]
                assert spare.min() >= -1
                assert spare.max() <= 1 or not set(names) <= ALIGNED.keys()
            for x, y, _ in points[points[:, 2] > 0]:
                *shown, lit = (
                    ndimage.map_coordinates(plane / 2, [[y - 0.5], [x - 0.5]], order=1)[0]
                    for plane in np.moveaxis(ramp, 2, 0)
                )
                assert lit < 127 or np.abs(original[label - 1, :, :2] - shown).max(axis=1).min() < 1


@given(
    strategies.lists(strategies.sampled_from(list(MOVES)), min_size=1, max_size=3), strategies.integers(0, 99)
)
@example(["crop", "padded crop", "flip"], 0)
def test_annotations_stay_on_the_painted_pixels(scenes, names, seed):
    check_chain(scenes, names, seed)


@pytest.mark.parametrize("name", MOVES)
def test_after_one_move_a_box_is_tight_and_no_keypoint_is_lost(scenes, name):
    check_chain(scenes, [name], 1)
    batch, before = first(scenes, MOVES[name], EVERYTHING), first(scenes, fn.nop, "keypoints").keypoints
    ramps = first(scenes, MOVES[name], "", "ramps").images
    for (image, boxes, labels, *_, keypoints), ramp, original in zip(
        zip(*batch, strict=True), ramps, before, strict=True
    ):
        for box, label, points in zip(boxes, labels, keypoints, strict=True):
            if box[:2].min() > 0 and (box[2:] < image.shape[1::-1]).all() and name != "fish_eye":
                assert np.abs(bounds(image[..., label - 1] > 40) - box).max() <= 2
            shown = ramp[ndimage.minimum_filter(ramp[..., 2], 5, mode="constant") == 255][:, :2] / 2
            distances = np.abs(shown - original[label - 1, :, None, :2]).max(axis=2).min(axis=1)
            assert np.count_nonzero(points[:, 2]) >= np.count_nonzero(distances < 1)


def test_a_quarter_turn_is_exact(scenes):
    batch = first(scenes, lambda x: fn.rotate90(x, turns=1), "boxes")
    for image, boxes in zip(*batch, strict=True):
        assert np.array_equal(boxes, [bounds(image[..., k]) for k in range(3)])


@pytest.mark.parametrize("scale", [0.25, 1.25, 4])
def test_a_resized_mask_has_no_offset(scenes, scale):
    batch = first(scenes, lambda x: fn.resize(x, size=round(100 * scale)), "instance_masks")
    offsets = [
        np.subtract(ndimage.center_of_mass(masks[k]), ndimage.center_of_mass(image[..., k]))
        for image, masks in zip(*batch, strict=True)
        for k in range(3)
    ]
    assert np.abs(np.mean(offsets, axis=0)).max() < 0.15


@pytest.mark.parametrize(("given", "ignored"), [(None, 255), (-100, -100)])
def test_a_mask_keeps_its_ids_and_has_its_own_fill(scenes, given, ignored):
    def graph(image):
        turn = {"angle": 30, "fill_value": {"image": [1, 2, 3], "mask": given}}
        return fn.one_of(fn.invert(fn.resize(image, size=64)), [lambda x: fn.rotate(x, **turn)])

    batch = first(scenes, graph, "mask instance_masks")
    assert batch.mask.shape == (len(SIZES), 64, 64)
    assert batch.mask.dtype == np.int64
    assert set(np.unique(batch.mask)) == {0, 1, 2, 3, ignored}
    assert not any(masks[:, mask == ignored].any() for mask, masks in zip(*batch[1:], strict=True))


def test_a_mirror_swaps_left_and_right(scenes):
    stored = first(scenes, fn.nop, "keypoints").keypoints
    mirror = lambda x: fn.flip(x, horizontal=1)  # noqa: E731
    once, twice = (
        first(scenes, graph, "keypoints").keypoints for graph in (mirror, lambda x: mirror(mirror(x)))
    )
    for (_, width), before, after, again in zip(SIZES, stored, once, twice, strict=True):
        assert np.allclose(after, before[:, TWINS] * [-1, 1, 1] + [width, 0, 0], atol=1e-4)
        assert np.allclose(again, before)


def one_picture(folder, objects, size=(25, 25)):
    (folder / "painted").mkdir()
    Image.new("RGB", size).save(folder / "painted" / "0.png")
    write_coco(folder, [{"file_name": "0.png", "width": size[0], "height": size[1]}], objects)
    return folder


def test_a_keypoint_that_leaves_becomes_invisible(tmp_path):
    one_picture(tmp_path, [annotation(0, 1, [0, 0, 25, 25], keypoints=[24.5, 3, 1, 2, 20, 2, 0, 0, 0])])
    flipped = first(tmp_path, lambda x: fn.flip(x, horizontal=1), "keypoints", reader={"keypoints": True})
    assert flipped.keypoints[0].tolist() == [[[0.5, 3, 1], [0, 0, 0], [23, 20, 2]]]
    cropped = first(
        tmp_path,
        lambda x: fn.pad(fn.center_crop(x, crop=(25, 23)), padding=4),
        "keypoints",
        reader={"keypoints": True},
    )
    assert cropped.keypoints[0].tolist() == [[[0, 0, 0], [5, 24, 2], [0, 0, 0]]]


def test_boxes_are_clipped_and_dropped_with_all_that_is_theirs(tmp_path):
    boxes = [0, -0.5, 4, 4.5], [9, 9, 0, 5], [20, 20, 5.1, 9], [30, 30, 4, 4]
    one_picture(tmp_path, [annotation(0, 1 + k % 3, box, iscrowd=int(k == 2)) for k, box in enumerate(boxes)])
    batch = first(tmp_path, fn.nop, "boxes labels crowd", reader={})
    assert [rows[0].tolist() for rows in batch[1:]] == [
        [[0, 0, 4, 4], [20, 20, 25, 25]],
        [1, 3],
        [False, True],
    ]
    for gone in lambda x: fn.center_crop(x, crop=8), lambda x: fn.warp_affine(x, matrix=[0] * 6):
        batch = first(tmp_path, gone, "boxes labels", reader={})
        assert (batch.boxes[0].shape, batch.boxes[0].dtype, batch.labels[0].shape) == (
            (0, 4),
            "float32",
            (0,),
        )


def test_clipped_and_dropped_boxes_are_counted(tmp_path):
    boxes = [0, -5e-7, 4, 4], [9, 9, 0, 5], [20, 20, 5.1, 9], [10, 10, 4, 4]
    one_picture(tmp_path, [annotation(0, 1, box) for box in boxes])

    def graph(image):
        return fn.center_crop(fn.flip(image, horizontal=1, p=0.5), crop=8)

    pipe = pipeline(tmp_path, graph, "boxes", reader={})
    pipe.peek()
    assert [len(batch.boxes[0]) for _ in range(2) for batch in pipe.batches()] == [1, 1]
    assert pipe.stats()["boxes"] == {"read": 8, "outside": 4, "dropped": 6}


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("frame", ["decoded", "stored"])
def test_boxes_may_be_in_either_exif_frame(tmp_path, orientation, frame):
    (tmp_path / "painted").mkdir()
    picture, exif = Image.new("RGB", (40, 24)), Image.Exif()
    picture.paste("red", (3, 5, 13, 12))
    exif[0x0112] = orientation
    picture.save(path := tmp_path / "painted" / "0.png", exif=exif)
    seen = np.asarray(picture if frame == "stored" else ImageOps.exif_transpose(Image.open(path)))[..., 0]
    x1, y1, x2, y2 = bounds(seen).tolist()
    outline = [[x1, y1, x2, y1, x2, y2, x1, y2]]
    images = [{"file_name": "0.png", "height": seen.shape[0], "width": seen.shape[1]}]
    write_coco(tmp_path, images, [annotation(0, 1, [x1, y1, x2 - x1, y2 - y1], segmentation=outline)])

    options = {"reader": {"masks": True}, "decoder": {"annotation_frame": frame}}
    batch = first(tmp_path, fn.nop, "boxes mask inverse_transform", **options)
    assert np.array_equal(batch.boxes[0], [bounds(batch.images[0][..., 0])])
    assert np.array_equal(batch.mask[0], batch.images[0][..., 0] > 0)
    back = np.insert(batch.boxes[0].reshape(2, 2), 2, 1, axis=1) @ batch.inverse_transform[0].T
    assert np.sort(back[:, :2], axis=0).ravel().tolist() == [x1, y1, x2, y2]
    if orientation >= 5 and frame == "stored":
        with pytest.raises(SourceError, match=r"0\.png is 24 × 40.*annotation_frame"):
            first(tmp_path, fn.nop, "boxes", reader={})


def test_evaluation_gets_the_image_id_and_the_way_back(scenes):
    stored = first(scenes, fn.nop, "boxes sizes")
    batch = first(scenes, lambda x: fn.letterbox(x, size=64), "boxes image_ids inverse_transform")
    assert batch.image_ids.tolist() == list(range(100, 106))
    assert np.array_equal(stored.sizes, SIZES)
    for boxes, back, original in zip(batch.boxes, batch.inverse_transform, stored.boxes, strict=True):
        assert np.allclose(
            (boxes.reshape(-1, 2) @ back[:2, :2].T + back[:2, 2]).reshape(-1, 4), original, atol=1e-3
        )
    with pytest.raises(GraphError, match="no matrix"):
        first(scenes, fn.elastic, "inverse_transform")


@pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")
def test_real_masks_arrive_as_pycocotools_draws_them(shared_data):
    path = shared_data / "coco" / "annotations" / "instances.json"
    with Pipeline(batch_size=26) as pipe:
        files = fn.readers.coco(path, shared_data / "coco" / "images", masks=True)[0]
        pipe.set_outputs(fn.flip(fn.decoders.image(files), vertical=1).targets)
    coco = COCO(path)
    for target in next(pipe.batches()).targets:
        objects = coco.imgToAnns[int(target["image_id"])]
        assert target["iscrowd"].tolist() == [one["iscrowd"] for one in objects]
        for ours, one in zip(target["masks"], objects, strict=True):
            assert np.array_equal(ours[::-1], coco.annToMask(one))


@pytest.fixture
def folders(tmp_path):
    """Images whose grey value, mask, depth and second view all say the same."""
    for number, dtype in enumerate([np.uint8, np.uint16, np.uint8]):
        grey = np.kron(np.random.default_rng(number).integers(1, 200, (4, 5)), np.ones((10, 10))).astype(
            np.uint8
        )
        colour = np.dstack([grey] * 3)
        layers = {
            "rgb": colour,
            "view": colour,
            "depth": grey * np.uint16(300),
            "ids": grey.astype(dtype) + dtype(300 * (number == 1)),
        }
        for name, pixels in layers.items():
            (tmp_path / name).mkdir(exist_ok=True)
            Image.fromarray(pixels).save(tmp_path / name / f"{number}.png")
    return tmp_path


def paired_pipeline(folders, outputs, **settings):
    with Pipeline(batch_size=3, seed=0, **settings) as pipe:
        roots = {"mask_root": folders / "ids", "paired_roots": [folders / "depth", folders / "view"]}
        pipe.set_outputs(
            *outputs(fn.decoders.image(fn.readers.paired(file_root=folders / "rgb", **roots)[0]))
        )
    return pipe


def test_paired_pictures_and_wide_ids_follow(folders):
    def outputs(image):
        fill = {"image": [0, 9, 9], "mask": 255}
        sharp, smooth = (
            fn.rotate(image, angle=20, fill_value=fill, interpolation_type=how)
            for how in ("nearest", "linear")
        )
        smooth_only = fn.invert(smooth)
        return sharp, smooth, smooth_only.mask, smooth_only.paired, fn.paired(smooth_only, index=1)

    batch = next(paired_pipeline(folders, outputs).batches())
    for number, (sharp, smooth, mask, depth, view) in enumerate(zip(*batch, strict=True)):
        grey = sharp[..., 0].astype(int)
        assert np.array_equal(mask, np.where(grey, grey + 300 * (number == 1), 255))
        assert np.array_equal(depth[..., 0], 300 * grey)
        assert depth.dtype == np.uint16
        assert np.array_equal(view, smooth)


@pytest.mark.parametrize("frame", ["decoded", "stored"])
def test_a_second_view_is_turned_upright_with_its_picture(tmp_path, frame):
    picture = Image.fromarray(np.arange(72, dtype=np.uint8).reshape(4, 6, 3))
    for orientation in range(1, 9):
        (exif := Image.Exif())[0x0112] = orientation
        for suffix in "_left", "_right":
            picture.save(tmp_path / f"{orientation}{suffix}.png", exif=exif)
    with Pipeline(batch_size=8) as pipe:
        files, _ = fn.readers.paired(
            tmp_path, paired_roots=tmp_path, image_suffix="_left", paired_suffixes="_right"
        )
        image = fn.decoders.image(files, annotation_frame=frame)
        pipe.set_outputs(image, image.paired)
    assert all(map(np.array_equal, *next(pipe.batches())))


def test_a_bad_mask_is_its_samples_fault_and_only_if_it_is_used(folders):
    Image.new("L", (7, 7)).save(folders / "ids" / "1.png")
    assert len(next(paired_pipeline(folders, lambda x: [x]).batches()).images) == 3
    with pytest.raises(SourceError, match=r"1\.png"):
        next(paired_pipeline(folders, lambda x: [x, x.mask]).batches())
    assert next(
        paired_pipeline(folders, lambda x: [x, x.mask], on_error="skip").batches()
    ).info.ids.tolist() == [0, 2]


def test_a_picture_of_another_size_than_stated_is_its_samples_fault(tmp_path):
    Image.new("RGB", (9, 9)).save(write_scenes(tmp_path) / "painted" / "2.png")
    assert first(tmp_path, fn.nop, "image_ids", on_error="skip").image_ids.tolist() == [
        100,
        101,
        103,
        104,
        105,
    ]


def test_yolo_fractions_become_pixels_and_its_keypoints_need_their_twins(tmp_path):
    Image.new("RGB", (200, 100)).save(tmp_path / "a.png")
    (tmp_path / "a.txt").write_text("0 0.5 0.5 0.2 0.4 0.5 0.4 2\n")
    (tmp_path / "data.yaml").write_text("names: [cat]\nkpt_shape: [1, 3]\n")

    def run(graph):
        with Pipeline(batch_size=1) as pipe:
            image = graph(
                fn.decoders.image(fn.readers.yolo(file_root=tmp_path, dataset_file=tmp_path / "data.yaml")[0])
            )
            pipe.set_outputs(image.targets, image.labels)
        return next(pipe.batches())

    (target,), (labels,) = run(fn.nop)
    assert np.allclose(target["boxes"], [[80, 30, 120, 70]])
    assert np.allclose(target["keypoints"], [[[100, 40, 2]]])
    assert (labels.tolist(), target["labels"].tolist()) == ([0], [1])
    with pytest.raises(GraphError, match="flip_idx"):
        run(lambda x: fn.flip(x, horizontal=1))


@pytest.mark.parametrize(
    ("graph", "wanted", "message"),
    [
        (lambda x: fn.mixup(fn.resize(x, size=8)), "", "cannot mix the boxes"),
        (lambda x: fn.blend(x, fn.flip(x, horizontal=None)), "", "moved differently"),
        (fn.nop, "mask", "masks: true"),
        (lambda x: fn.filter_boxes(x, min_keypoints=1), "", "would drop every box"),
        (lambda x: fn.letterbox(fn.normalize(x, stats="imagenet"), size=64), "", "far too bright"),
        (fn.nop, "instance_masks", "masks: true"),
        (fn.nop, "keypoints", "keypoints: true"),
        (fn.nop, "paired", "paired_roots"),
        (fn.copy_paste, "", "masks: true"),
    ],
)
def test_what_cannot_be_given_is_refused_on_building(scenes, graph, wanted, message):
    with pytest.raises(GraphError, match=message):
        pipeline(scenes, graph, wanted, reader={}).build()


def test_boxes_taken_before_a_coin_flip_are_refused(scenes):
    with Pipeline(batch_size=1) as pipe:
        files, boxes, _ = fn.readers.coco(scenes / "coco.json", scenes / "painted")
        image = fn.decoders.image(files)
        matches = fn.box_iou_matcher(boxes, anchors=[0, 0, 1, 1])
        pipe.set_outputs(fn.flip(image, horizontal=fn.random.coin_flip()), matches)
    with pytest.raises(GraphError, match="so they do not match"):
        pipe.build()


def test_class_labels_have_no_boxes():
    with Pipeline(batch_size=1) as pipe:
        pipe.set_outputs(fn.decoders.image(fn.readers.file(rp.sample_data())[0]).boxes)
    with pytest.raises(GraphError, match="has no boxes"):
        pipe.build()
