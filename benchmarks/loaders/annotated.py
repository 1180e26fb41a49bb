"""Boxes and masks for any folder of pictures, and evidence that a contender keeps them on their objects."""

import dataclasses
import functools
import io
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import ExifTags, Image, ImageDraw

from benchmarks.loaders.checks import grey_levels, require
from benchmarks.loaders.data import list_pictures, replicate
from benchmarks.loaders.work import OpenLoader, Work

OBJECTS = 7  # In each picture, as in COCO on average.
IGNORED = 255
MIRRORED = [0, *(point + step for point in range(1, 17, 2) for step in (1, 0))]  # Each keypoint's twin.

_PROBE_SIZE = (640, 480)
_KEYPOINT_NAMES = ["nose", *(f"{side}_{pair}" for pair in range(8) for side in ("left", "right"))]
# As shares of a box. The pairs are level, and the nose is off the middle, so that turns and flips show.
_POSE = np.array([(0.4, 0.15), *((x, y) for y in np.linspace(0.15, 0.85, 8) for x in (0.8, 0.2))])


def boxes_in(size: tuple[int, int]) -> np.ndarray:
    """Corners that depend on the picture's width and height alone."""
    generator = np.random.default_rng(size)
    sides = np.ceil(size * np.exp(generator.uniform(np.log(0.08), np.log(0.6), (OBJECTS, 2))))
    corners = np.floor((size - sides) * generator.random((OBJECTS, 2)))
    return np.hstack([corners, corners + sides]).astype(np.float32)


def keypoints_in(boxes: np.ndarray) -> np.ndarray:
    """For each box, 17 points as COCO has them: x, y and visibility."""
    points = boxes[:, None, :2] + _POSE * (boxes[:, None, 2:] - boxes[:, None, :2])
    return np.dstack([points, np.full(points.shape[:2], 2)])


def sizes_of(work: Work) -> dict[Path, tuple[int, int]]:
    """Width and height, once upright."""
    sizes = {}
    for path, _ in list_pictures(work.folder):
        with Image.open(path) as picture:
            sizes[path] = picture.size[
                :: -1 if picture.getexif().get(ExifTags.Base.Orientation, 1) > 4 else 1
            ]
    return sizes


def write_coco(work: Work) -> Path:
    images, objects = [], []
    for number, (path, size) in enumerate(sizes_of(work).items()):
        images.append({"id": number, "file_name": str(path.relative_to(work.folder))})
        boxes = boxes_in(size)
        for (x1, y1, x2, y2), points in zip(boxes.tolist(), keypoints_in(boxes), strict=True):
            objects.append(
                {"id": len(objects), "image_id": number, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            )
            if work.job == "coco_pose":
                objects[-1]["keypoints"] = points.ravel().tolist()
    categories = [{"id": 1, "name": "thing", "keypoints": _KEYPOINT_NAMES}]
    path = Path(tempfile.mkdtemp(dir=work.scratch), "coco.json")
    path.write_text(json.dumps({"images": images, "annotations": objects, "categories": categories}))
    return path


def write_voc(work: Work) -> Path:
    """Palette masks with an ellipse in each box, outlined as VOC's objects are."""
    root, stems = Path(tempfile.mkdtemp(dir=work.scratch)), []
    (root / "JPEGImages").symlink_to(work.folder)
    for path, size in sizes_of(work).items():
        stems.append(str(path.relative_to(work.folder).with_suffix("")))
        mask_path(root, stems[-1]).parent.mkdir(parents=True, exist_ok=True)
        mask_path(root, stems[-1]).write_bytes(_mask_file(size))
    (root / "ImageSets" / "Segmentation").mkdir(parents=True)
    (root / "ImageSets" / "Segmentation" / "train.txt").write_text("\n".join(stems))
    return root


def mask_path(root: Path, stem: str) -> Path:
    return root / "SegmentationClass" / f"{stem}.png"


def check_boxes(count: float, covered: float, filled: float = 0.95) -> Callable[[OpenLoader, Work], str]:
    """Runs the job on white boxes on black. `count` are left in an image, and cover this share of it.

    The share `filled` of a box is white, which is less where the picture is turned.
    """

    def check(open_loader: OpenLoader, work: Work) -> str:
        lit, shares, images_seen = [], [], 0
        for images, boxes, *_ in open_loader(_probe(work, _white_boxes())):
            for image, own in zip(images.amax(dim=1), boxes, strict=True):
                inside, images_seen = torch.zeros_like(image, dtype=torch.bool), images_seen + 1
                for x1, y1, x2, y2 in np.rint(np.asarray(own)).astype(int).tolist():
                    inside[y1:y2, x1:x2] = True
                    lit.append(float((image[y1:y2, x1:x2] > 0.52).float().mean().nan_to_num(1)))
                shares.append(float(inside.float().mean()))
        found, share = len(lit) / images_seen, np.mean(shares)
        require(np.median(lit) > filled, "boxes do not lie on their objects")
        require(abs(found / count - 1) < 0.15, f"an image has {found:.1f} boxes, not {count}")
        require(abs(share / covered - 1) < 0.2, f"boxes cover {share:.0%} of an image, not {covered:.0%}")
        return f"{found:.1f} boxes, covering {share:.0%}"

    return check


def check_pose(open_loader: OpenLoader, work: Work) -> str:
    """Checks the boxes, and reads turns and flips from the keypoints."""
    boxes = check_boxes(7, 0.4, filled=0.6)(open_loader, work)
    lit, poses = [], []
    for images, *_, keypoints in open_loader(_probe(work, _white_boxes())):
        for image, own in zip(images, map(np.asarray, keypoints), strict=True):
            x, y, _ = own[own[..., 2] > 0].astype(int).clip(0, 639).T
            lit += (image[:, y, x].amax(dim=0) > 0.52).tolist()
            poses += [pose[:3, 0] + 1j * pose[:3, 1] for pose in own if pose[:3, 2].all()][:1]
    nose, left, right = np.array(poses).T
    turn, flipped = np.angle(left - right, deg=True).std(), np.mean(abs(nose - left) < abs(nose - right))
    require(np.mean(lit) > 0.98, "keypoints do not lie on their objects")
    require(bool((left.real > right.real).all()), "a flip does not swap left and right")
    require(abs(turn - 17.3) < 3, f"turns vary by {turn:.0f}°, not 17°")
    require(abs(flipped - 0.5) < 0.12, f"{flipped:.0%} of the pictures are flipped, not half")
    return f"{boxes}, turns ±{turn:.0f}°, {flipped:.0%} flipped"


def check_masks(open_loader: OpenLoader, work: Work) -> str:
    """Runs the job on a picture whose grey value is 30 times its mask."""
    ids = np.asarray(_draw_mask(_PROBE_SIZE))
    picture = Image.fromarray(np.where(ids == IGNORED, 255, 30 * ids).astype(np.uint8)).convert("RGB")
    agreeing, padded = [], []
    for images, *_, masks in open_loader(_probe(work, picture)):
        require(masks.dtype == torch.int64, f"masks are {masks.dtype}")
        grey, known = grey_levels(images[:, :, ::5, ::5])[:, 0], masks[:, ::5, ::5] != IGNORED
        agreeing.append(((grey - 30 * masks[:, ::5, ::5]).abs() < 15)[known].float().mean())
        padded.append((~known & (grey < 1)).float().mean())
    require(
        np.mean(agreeing) > 0.98, f"masks agree with their pictures at {np.mean(agreeing):.0%} of the pixels"
    )
    require(abs(np.mean(padded) - 0.08) < 0.04, f"{np.mean(padded):.0%} of the pixels are padding, not 8%")
    return f"masks {np.mean(agreeing):.1%} right, {np.mean(padded):.0%} padding"


def _white_boxes() -> Image.Image:
    picture = Image.new("RGB", _PROBE_SIZE)
    for box in boxes_in(_PROBE_SIZE).astype(int).tolist():
        picture.paste("white", box)
    return picture


@functools.cache
def _mask_file(size: tuple[int, int]) -> bytes:
    _draw_mask(size).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def _draw_mask(size: tuple[int, int]) -> Image.Image:
    mask = Image.new("P", size)
    mask.putpalette([level for level in range(256) for _ in range(3)])
    for label, box in enumerate(boxes_in(size).tolist(), 1):
        ImageDraw.Draw(mask).ellipse(box, label, IGNORED, 3)
    return mask


def _probe(work: Work, picture: Image.Image) -> Work:
    scratch = Path(tempfile.mkdtemp(dir=work.scratch))
    picture.save(scratch / "probe.jpg", quality=95)
    return dataclasses.replace(
        work, folder=replicate([(scratch / "probe.jpg", 0)], 256, scratch / "pictures")
    )
