"""Crops by boxes, canvases, pasting other samples in, and anchors."""

import pickle

import numpy as np
import pytest
import torch
from PIL import Image
from scipy import stats
from torchvision import ops, tv_tensors
from torchvision.models.detection._utils import BoxCoder, Matcher
from torchvision.transforms import v2

import rocal_py as rp
from rocal_py import fn, types
from rocal_py.errors import GraphError
from rocal_py.pipeline import Pipeline
from rocal_py.plan.plan import Plan
from rocal_py.plan.step import DEAD, SOURCE
from tests.helpers import fingerprints
from tests.ops.annotated import SIZES, annotation, bounds, first, pipeline, write_coco, write_scenes


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("scenes"))


def crops(scenes, graph, count=600):
    """Windows of the first image, with the boxes left in each."""
    reader = {"indices": [0] * count, "random_shuffle": True}
    batch = first(scenes, graph, "boxes inverse_transform sizes", reader=reader, batch_size=count)
    corners = batch.inverse_transform[:, :2, 2]
    return np.hstack([corners, corners + batch.sizes[:, ::-1]]), batch.boxes


def test_ssd_random_crop_draws_as_torchvision_does(scenes):
    windows, boxes = crops(scenes, fn.ssd_random_crop)
    stored = tv_tensors.BoundingBoxes(
        first(scenes, fn.nop, "boxes").boxes[0], format="xyxy", canvas_size=SIZES[0]
    )
    torch.manual_seed(0)
    crop = v2.Compose([v2.RandomIoUCrop(), v2.SanitizeBoundingBoxes(labels_getter=None)])
    theirs = [crop(tv_tensors.Image(torch.zeros(3, *SIZES[0])), stored) for _ in range(300)]
    areas = (windows[:, 2:] - windows[:, :2]).prod(axis=1)
    assert stats.ks_2samp(areas, [image[0].numel() for image, _ in theirs]).pvalue > 0.01
    assert np.mean(list(map(len, boxes))) == pytest.approx(
        np.mean([len(kept) for _, kept in theirs]), abs=0.15
    )


@pytest.mark.parametrize(
    ("graph", "holds"),
    [
        (lambda x: fn.ssd_random_crop(x, p_threshold=0.3), lambda ious: ious.max(axis=1) >= 0.3),
        (
            lambda x: fn.random_bbox_crop(x, thresholds=[0.05], allow_no_crop=False),
            lambda ious: ious.min(axis=1) >= 0.05,
        ),
    ],
)
def test_a_crop_meets_its_threshold_and_keeps_the_boxes_whose_centres_it_holds(scenes, graph, holds):
    stored, (windows, boxes) = first(scenes, fn.nop, "boxes").boxes[0], crops(scenes, graph, 50)
    assert holds(ops.box_iou(torch.tensor(windows), torch.tensor(stored)).numpy()).all()
    centres = (stored[:, :2] + stored[:, 2:]) / 2
    for window, kept in zip(windows, boxes, strict=True):
        held = stored[((window[:2] < centres) & (centres < window[2:])).all(axis=1)]
        assert np.allclose(kept.reshape(-1, 2) + window[:2], held.reshape(-1, 2).clip(window[:2], window[2:]))


def test_a_crop_of_a_given_shape_can_hold_whole_boxes(scenes):
    options = {"thresholds": [1], "threshold_type": "overlap", "all_boxes_above_threshold": False}
    windows, boxes = crops(
        scenes, lambda x: fn.random_bbox_crop(x, crop_shape=[70, 60], allow_no_crop=False, **options), 20
    )
    assert (windows[:, 2:] - windows[:, :2] == [70, 60]).all()
    whole = {*ops.box_area(torch.tensor(first(scenes, fn.nop, "boxes").boxes[0])).tolist()}
    assert all(whole & {*ops.box_area(torch.tensor(kept)).tolist()} for kept in boxes)


def test_rocals_spelling_of_the_crop_is_the_same_graph(scenes):
    with Pipeline(batch_size=len(SIZES), seed=0) as pipe:
        jpegs, boxes, labels = fn.readers.coco(annotations_file=scenes / "coco.json")
        begin, size, boxes, labels = fn.random_bbox_crop(boxes, labels, scaling=[0.4, 0.8])
        pipe.set_outputs(
            fn.decoders.image_slice(jpegs, begin, size, file_root=scenes / "painted"), boxes, labels
        )
    ours = pipeline(scenes, lambda x: fn.random_bbox_crop(x, scaling=[0.4, 0.8]), "boxes labels")
    assert fingerprints(pipe.loader()) == fingerprints(ours.loader())


def test_filter_boxes_counts_what_every_crop_took(tmp_path):
    (tmp_path / "painted").mkdir()
    Image.new("RGB", (100, 100)).save(tmp_path / "painted" / "0.png")
    boxes = [0, 40, 40, 20], [45, 45, 1, 10], [40, 40, 20, 4], [40, 40, 9, 9]
    objects = [
        annotation(0, 1, box, iscrowd=int(k == 3), keypoints=[45, 45, k % 2] * 3)
        for k, box in enumerate(boxes)
    ]
    write_coco(tmp_path, [{"file_name": "0.png", "width": 100, "height": 100}], objects)

    def widths(**limits):
        def graph(image):
            return fn.filter_boxes(
                fn.resize(fn.center_crop(fn.center_crop(image, crop=60), crop=40), size=80), **limits
            )

        (kept,) = first(tmp_path, graph, "boxes", reader={"keypoints": True}).boxes
        return (kept[:, 2] - kept[:, 0]).tolist()

    assert widths(min_visibility=0.25) == [20, 2, 40, 18]
    assert widths(min_visibility=0.26) == [2, 40, 18]
    assert widths(min_size=3) == [20, 40, 18]
    assert widths(max_aspect_ratio=4) == [20, 18]
    assert widths(min_keypoints=1) == [2, 18]
    assert widths(crowd=False) == [20, 2, 40]


@pytest.mark.parametrize("threads", [1, 3])
def test_pad_batch_fits_each_batch(scenes, threads):
    def graph(image):
        return fn.pad_batch(image, multiple_of=8, fill_value={"image": 7, "mask": 255})

    stored = first(scenes, fn.nop, "mask")
    for batch in pipeline(scenes, graph, "mask", batch_size=4, num_threads=threads).batches():
        assert batch.mask.shape[1:] == tuple(-(-np.max(np.take(SIZES, batch.info.ids, 0), axis=0) // 8) * 8)
        for image, mask, sample in zip(*batch, batch.info.ids, strict=True):
            margins = [(0, extra) for extra in np.subtract(mask.shape, SIZES[sample])]
            assert np.array_equal(mask, np.pad(stored.mask[sample], margins, constant_values=255))
            assert np.array_equal(image, np.pad(stored.images[sample], [*margins, (0, 0)], constant_values=7))


def test_a_padded_image_is_the_same_when_it_is_stored_for_a_turn(scenes):
    def graph(image):
        return fn.crop(fn.zoom_out(image, scale={"uniform": [1, 3]}, fill_value=[1, 2, 3]))

    for seed in range(5):
        stored = first(scenes, lambda x: fn.rotate90(graph(x), turns=1), "", "ramps", seed=seed).images
        direct = first(scenes, graph, "", "ramps", seed=seed).images
        assert all(map(np.array_equal, stored, map(np.rot90, direct)))


def check_painted(batch):
    """Object k is painted in channel k, so a channel is the union of the masks of one label."""
    for image, labels, masks, mask in zip(
        batch.images, batch.labels, batch.instance_masks, batch.mask, strict=True
    ):
        for label in 1, 2, 3:
            assert (masks[labels == label].any(axis=0) <= (image[..., label - 1] == 255)).all()
        assert np.array_equal(masks.any(axis=0), image.max(axis=2) == 255)
        assert np.array_equal(mask % 255, np.max(masks * labels[:, None, None], axis=0, initial=0))


def test_mosaic_brings_each_partners_annotations(scenes):
    def graph(image):
        return fn.mosaic(fn.flip(image, horizontal=None), size=(200, 220), p=0.7)

    batch = first(scenes, graph, "boxes labels instance_masks mask keypoints", seed=1)
    check_painted(batch)
    assert {image.shape[:2] == (200, 220) for image in batch.images} == {True, False}
    assert max(map(len, batch.boxes)) > 9
    for boxes, masks, keypoints in zip(batch.boxes, batch.instance_masks, batch.keypoints, strict=True):
        assert np.array_equal(boxes, list(map(bounds, masks)))
        assert all(
            mask[int(y), int(x)]
            for mask, points in zip(masks, keypoints, strict=True)
            for x, y, seen in points
            if seen
        )


def test_mosaic_decodes_only_what_is_shown(scenes, monkeypatch):
    pixels, schedule = [], Plan.schedule

    def counting(plan, **options):
        order = schedule(plan, **options)
        steps = plan.table[(plan.table["kind"] == SOURCE) & (plan.table["place"] != DEAD)]
        pixels.extend((steps["right"] - steps["left"]) * (steps["bottom"] - steps["top"]))
        return order

    def graph(image):
        return fn.affine(fn.mosaic(image, size=240, center_range=(0.5, 0.5)), size=40, scale=1)

    monkeypatch.setattr(Plan, "schedule", counting)
    window = first(scenes, graph, "", "ramps").images
    assert len(pixels) == 4 * len(SIZES)
    assert max(pixels) < 25 * 25
    whole = first(scenes, lambda x: fn.mosaic(x, size=240, center_range=(0.5, 0.5)), "", "ramps").images
    assert np.array_equal(window, whole[:, 100:140, 100:140])


def test_mosaic_refuses_class_labels():
    with Pipeline(batch_size=1) as pipe:
        pipe.set_outputs(fn.mosaic(fn.decoders.image(fn.readers.file(rp.sample_data())[0]), size=64))
    with pytest.raises(GraphError, match="no one class label"):
        pipe.build()


def test_copy_paste_hides_what_it_covers(scenes):
    stored = first(scenes, fn.nop, "instance_masks")
    batch = first(
        scenes, lambda x: fn.copy_paste(x, share=1, max_overlap=0.5), "boxes labels instance_masks mask"
    )
    assert sum(map(len, batch.boxes)) > 3 * len(SIZES) + 6
    for (image, boxes, labels, masks, mask), (before, own_masks) in zip(
        zip(*batch, strict=True), zip(*stored, strict=True), strict=True
    ):
        pasted = masks[3:].any(axis=0)
        assert np.array_equal(boxes, [*map(bounds, masks)])
        assert np.array_equal(masks[:3], own_masks * ~pasted)
        assert (masks[:3].sum(axis=(1, 2)) >= own_masks.sum(axis=(1, 2)) / 2).all()
        assert np.array_equal(image[~pasted], before[~pasted])
        assert all(image[one > 0, label - 1].all() for one, label in zip(masks, labels, strict=True))
        assert np.array_equal(mask, np.max((image > 0) * [1, 2, 3], axis=2))


def test_copy_paste_shrinks_drops_and_hides_the_objects_below(scenes):
    stored, shrunk, hidden = first(scenes, fn.nop, "boxes keypoints instance_masks"), 0, 0
    batch = first(
        scenes, lambda x: fn.copy_paste(x, share=1, max_overlap=1), "boxes keypoints instance_masks"
    )
    for (image, boxes, points, masks), (before, own_boxes, own_points, own_masks) in zip(
        zip(*batch, strict=True), zip(*stored, strict=True), strict=True
    ):
        assert np.array_equal(boxes, [*map(bounds, masks)])
        if np.array_equal(image, before):  # its own copy, pasted in its own place
            assert len(boxes) == 3
            continue
        pasted = masks[3:].any(axis=0)
        assert np.array_equal(masks[:3], own_masks * ~pasted)
        x, y = own_points[..., :2].astype(int).transpose(2, 0, 1)
        assert np.array_equal(points[:3, :, 2], np.where(pasted[y, x], 1, 2))
        shrunk, hidden = shrunk + (boxes[:3] != own_boxes).sum(), hidden + pasted[y, x].sum()
    assert shrunk > 0
    assert hidden > 0


def test_samples_do_not_depend_on_their_chunk_or_on_fusing(scenes):
    def graph(image):
        image = fn.mosaic(fn.copy_paste(fn.zoom_out(image, scale=1.2, p=0.5), p=0.8), size=180)
        return fn.elastic(fn.resize(fn.ssd_random_crop(image), size=64))

    def samples(fuse=True, **settings):
        pipe = pipeline(scenes, graph, "boxes mask instance_masks keypoints", **settings)
        pipe.session.maker.fuse = fuse
        return [
            [np.asarray(one).tobytes() for one in sample]
            for batch in pipe.batches()
            for sample in zip(*batch, strict=True)
        ]

    assert samples() == samples(batch_size=1, num_threads=2) == samples(fuse=False)


@pytest.fixture(scope="module")
def anchors():
    generator = np.random.default_rng(0)
    corners = generator.uniform(0, 70, (300, 2))
    return np.hstack([corners, corners + generator.uniform(10, 50, (300, 2))]).astype(np.float32)


def matched(scenes, match):
    """`match` takes boxes and labels. The crop leaves some images with no box."""
    with Pipeline(batch_size=len(SIZES)) as pipe:
        files, boxes, labels = fn.readers.coco(scenes / "coco.json", scenes / "painted")
        image = fn.resize(fn.crop(fn.decoders.image(files), crop=40, crop_pos_x=0, crop_pos_y=0), size=100)
        pipe.set_outputs(image, boxes, labels, *match(boxes, labels))
    batch = next(pipe.batches())
    assert min(map(len, batch.boxes)) == 0
    return zip(*([torch.tensor(row) for row in output] for output in batch[1:]), strict=True)


@pytest.mark.parametrize("low_quality", [True, False])
def test_box_iou_matcher_is_torchvisions(scenes, anchors, low_quality):
    def match(boxes, _):
        return [fn.box_iou_matcher(boxes, anchors=anchors, allow_low_quality_matches=low_quality)]

    for boxes, _, ours in matched(scenes, match):
        ious = ops.box_iou(boxes, torch.tensor(anchors))
        if (ious.amax(dim=1) > 0).all():
            assert ours.tolist() == (
                Matcher(0.5, 0.4, low_quality)(ious).tolist() if len(boxes) else [-1] * 300
            )


def test_box_encoder_decodes_to_the_matched_boxes(scenes, anchors):
    def match(boxes, labels):
        options = {"anchors": (anchors / 100).ravel().tolist(), "criteria": 0.4}
        return *fn.box_encoder(
            boxes, labels, offset=True, stds=[0.1, 0.1, 0.2, 0.2], **options
        ), fn.box_encoder(boxes, labels, **options)[0]

    for boxes, labels, offsets, classes, plain in matched(scenes, match):
        decoded = BoxCoder((10, 10, 5, 5)).decode_single(offsets, torch.tensor(anchors))
        assert torch.allclose(decoded, ops.box_convert(100 * plain, "cxcywh", "xyxy"), atol=1e-2)
        expected, wanted = torch.tensor(anchors), torch.zeros(300, dtype=torch.int64)
        if len(boxes):
            ious = ops.box_iou(boxes, expected)
            ious[torch.arange(len(boxes)), ious.argmax(dim=1)] += 2 * (ious.amax(dim=1) > 0)
            found, best = ious.amax(dim=0) > 0.4, ious.argmax(dim=0)
            expected[found], wanted[found] = boxes[best[found]], labels[best[found]]
        assert torch.allclose(decoded, expected, atol=1e-2)
        assert torch.equal(classes, wanted)


def test_rocal_takes_anchor_targets_beside_the_outputs(scenes, anchors):
    def build(listed, after=fn.nop):
        with Pipeline(len(SIZES), seed=0) as pipe:
            files, boxes, labels = fn.readers.coco(scenes / "coco.json", scenes / "painted")
            image = fn.flip(fn.resize(fn.decoders.image(files), size=100), horizontal=None)
            encoded = fn.box_encoder(boxes, labels, anchors=anchors)
            matches = fn.box_iou_matcher(anchors=anchors)
            image = after(image)
            pipe.set_outputs(image, *[*encoded, matches] * listed)
        return pipe

    _, boxes, labels, matches = next(build(True).batches())
    (pipe := build(False, fn.invert)).run()
    given = pipe.get_encoded_boxes_and_lables(len(SIZES), len(anchors))
    assert labels.any()
    assert np.array_equal(given[0], labels)
    assert np.array_equal(given[1], boxes.ravel())
    assert np.array_equal(pipe.get_matched_indices(), matches.ravel())
    with pytest.raises(GraphError, match="so they do not match"):
        build(False, lambda image: fn.flip(image, vertical=1)).build()


@pytest.mark.parametrize("anchors", [[], [0, 0, 1], [0.5, 0.5, 0.1, 0.1], ["a"], [0, 0, 1, np.nan]])
def test_bad_anchors_are_refused(scenes, anchors):
    with pytest.raises(GraphError, match="`anchors` must"):
        matched(scenes, lambda boxes, _: [fn.box_iou_matcher(boxes, anchors=anchors)])


def test_boxes_come_in_other_forms(scenes):
    with Pipeline(batch_size=1) as pipe:
        files, own, _ = fn.readers.coco(scenes / "coco.json", scenes / "painted", ltrb=False, ratio=True)
        image = fn.decoders.image(files)
        forms = [fn.boxes(image, format=form, normalized=False) for form in ("xyxy", "xywh", "cxcywh")]
        pipe.set_outputs(image, own, *forms)
    own, corners, sized, centred = (torch.tensor(rows[0]) for rows in next(pipe.batches())[1:])
    assert torch.equal(sized, ops.box_convert(corners, "xyxy", "xywh"))
    assert torch.equal(centred, ops.box_convert(corners, "xyxy", "cxcywh"))
    assert torch.allclose(own * torch.tensor(SIZES[0][::-1] * 2), sized)


def test_a_detection_pipeline_survives_yaml_and_pickle(scenes, anchors, tmp_path):
    with Pipeline(batch_size=4, seed=3) as pipe:
        files, boxes, labels = fn.readers.coco(annotations_file=scenes / "coco.json", masks=True)
        image = fn.decoders.image(files, file_root=scenes / "painted", random_shuffle=True)
        image = fn.letterbox(
            fn.random_bbox_crop(image), size=100, fill_value={"mask": 255}, output_layout=types.NCHW
        )
        pipe.set_outputs(
            image, image.mask, fn.boxes(image, format="xywh"), *fn.box_encoder(boxes, labels, anchors=anchors)
        )
    pipe.to_yaml(tmp_path / "pipe.yaml")
    copies = rp.load(tmp_path / "pipe.yaml"), pickle.loads(pickle.dumps(pipe))
    expected = fingerprints(pipe.loader())
    assert [fingerprints(copy.loader()) for copy in copies] == [expected] * 2
