"""Boxes and masks for any folder of pictures, and evidence that a contender keeps them on their objects."""

import dataclasses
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

_PROBE_SIZE = (640, 480)


def boxes_in(size: tuple[int, int]) -> np.ndarray:
    """Corners that depend on the picture's width and height alone."""
    generator = np.random.default_rng(size)
    sides = np.ceil(size * np.exp(generator.uniform(np.log(0.08), np.log(0.6), (OBJECTS, 2))))
    corners = np.floor((size - sides) * generator.random((OBJECTS, 2)))
    return np.hstack([corners, corners + sides]).astype(np.float32)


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
        for x1, y1, x2, y2 in boxes_in(size).tolist():
            objects.append(
                {"id": len(objects), "image_id": number, "category_id": 1, "bbox": [x1, y1, x2 - x1, y2 - y1]}
            )
    path = Path(tempfile.mkdtemp(dir=work.scratch), "coco.json")
    path.write_text(
        json.dumps({"images": images, "annotations": objects, "categories": [{"id": 1, "name": "thing"}]})
    )
    return path


def write_voc(work: Work) -> Path:
    """Palette masks with an ellipse in each box, outlined as VOC's objects are."""
    root, stems = Path(tempfile.mkdtemp(dir=work.scratch)), []
    (root / "JPEGImages").symlink_to(work.folder)
    for path, size in sizes_of(work).items():
        stems.append(str(path.relative_to(work.folder).with_suffix("")))
        mask_path(root, stems[-1]).parent.mkdir(parents=True, exist_ok=True)
        _draw_mask(size).save(mask_path(root, stems[-1]))
    (root / "ImageSets" / "Segmentation").mkdir(parents=True)
    (root / "ImageSets" / "Segmentation" / "train.txt").write_text("\n".join(stems))
    return root


def mask_path(root: Path, stem: str) -> Path:
    return root / "SegmentationClass" / f"{stem}.png"


def check_boxes(count: float, covered: float) -> Callable[[OpenLoader, Work], str]:
    """Runs the job on white boxes on black. `count` are left in an image, and cover this share of it."""

    def check(open_loader: OpenLoader, work: Work) -> str:
        picture = Image.new("RGB", _PROBE_SIZE)
        for box in boxes_in(_PROBE_SIZE).astype(int).tolist():
            picture.paste("white", box)
        lit, shares, images_seen = [], [], 0
        for images, boxes, _ in open_loader(_probe(work, picture)):
            for image, own in zip(images.amax(dim=1), boxes, strict=True):
                inside, images_seen = torch.zeros_like(image, dtype=torch.bool), images_seen + 1
                for x1, y1, x2, y2 in np.rint(np.asarray(own)).astype(int).tolist():
                    inside[y1:y2, x1:x2] = True
                    lit.append(float((image[y1:y2, x1:x2] > 0.52).float().mean().nan_to_num(1)))
                shares.append(float(inside.float().mean()))
        found, share = len(lit) / images_seen, np.mean(shares)
        require(np.median(lit) > 0.95, "boxes do not lie on their objects")
        require(abs(found / count - 1) < 0.15, f"an image has {found:.1f} boxes, not {count}")
        require(abs(share / covered - 1) < 0.2, f"boxes cover {share:.0%} of an image, not {covered:.0%}")
        return f"{found:.1f} boxes, covering {share:.0%}"

    return check


def check_masks(open_loader: OpenLoader, work: Work) -> str:
    """Runs the job on a picture whose grey value is 30 times its mask."""
    ids = np.asarray(_draw_mask(_PROBE_SIZE))
    picture = Image.fromarray(np.where(ids == IGNORED, 255, 30 * ids).astype(np.uint8)).convert("RGB")
    agreeing, padded = [], []
    for images, masks in open_loader(_probe(work, picture)):
        require(masks.dtype == torch.int64, f"masks are {masks.dtype}")
        grey, known = grey_levels(images[:, :, ::5, ::5])[:, 0], masks[:, ::5, ::5] != IGNORED
        agreeing.append(((grey - 30 * masks[:, ::5, ::5]).abs() < 15)[known].float().mean())
        padded.append((~known & (grey < 1)).float().mean())
    require(
        np.mean(agreeing) > 0.98, f"masks agree with their pictures at {np.mean(agreeing):.0%} of the pixels"
    )
    require(abs(np.mean(padded) - 0.08) < 0.04, f"{np.mean(padded):.0%} of the pixels are padding, not 8%")
    return f"masks {np.mean(agreeing):.1%} right, {np.mean(padded):.0%} padding"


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
