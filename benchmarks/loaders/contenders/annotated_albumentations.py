"""Albumentations on boxes and masks. It lacks SSD's crop and YOLO's mosaic, so NumPy and OpenCV do those.

They also move the keypoints, whose left and right its flip does not swap.
"""

import random
from collections.abc import Callable

import albumentations as alb
import cv2
import numpy as np
import torch
from albumentations.pytorch import ToTensorV2
from PIL import Image

from benchmarks.loaders.annotated import IGNORED, MIRRORED, keypoints_in
from benchmarks.loaders.contenders.annotated_dataloader import Boxed, box_loader, mask_loader, stack_masks
from benchmarks.loaders.contenders.dataloader import stack_normalised, torch_loader
from benchmarks.loaders.own_dataset import Scenes
from benchmarks.loaders.work import Loader, Work

_BOXES = alb.BboxParams("pascal_voc", check_each_transform=False)
_NEUTRAL = {"brightness": 0, "contrast": 0, "saturation": 0, "hue": 0}
_SSD_SPANS = {"brightness": 0.125, "contrast": 0.5, "saturation": 0.5, "hue": 0.05}
_PHOTOMETRIC = alb.Compose(
    [*(alb.ColorJitter(**_NEUTRAL | {name: span}) for name, span in _SSD_SPANS.items()), alb.ChannelShuffle()]
)
_SSD_END = alb.Compose([alb.Resize(300, 300), alb.HorizontalFlip(), ToTensorV2()], _BOXES)
_HSV = alb.HueSaturationValue(3, 70, 40, p=1)
_YOLO_END = alb.Compose([_HSV, alb.HorizontalFlip(), ToTensorV2()], _BOXES)
_SEGMENTATION = alb.Compose(
    [
        alb.SmallestMaxSize(list(range(260, 1041))),
        alb.RandomCrop(480, 480, pad_if_needed=True, pad_position="random", fill_mask=IGNORED),
        alb.HorizontalFlip(),
        ToTensorV2(),
    ]
)
_SCENES = alb.Compose(_SEGMENTATION.transforms, alb.BboxParams("pascal_voc", ["labels"]))


def _read(path: str) -> np.ndarray:
    return cv2.imread(path, cv2.IMREAD_COLOR_RGB)


def _read_at_640(path: str) -> tuple[np.ndarray, float]:
    image = _read(path)
    gain = 640 / max(image.shape)
    return (image if gain == 1 else cv2.resize(image, None, fx=gain, fy=gain)), gain


def _areas(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1)


def _iou_window(size: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A window, and the boxes that stay."""
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2
    while (threshold := random.choice([0, 0.1, 0.3, 0.5, 0.7, 0.9, None])) is not None:
        sides = np.floor(size * np.random.uniform(0.3, 1, (40, 1, 2)))
        low = np.floor((size - sides) * np.random.random((40, 1, 2)))
        held = ((low < centres) & (centres < low + sides)).all(axis=2)
        shared = _areas(np.dstack([np.maximum(low, boxes[:, :2]), np.minimum(low + sides, boxes[:, 2:])]))
        enough = held & (shared >= threshold * (_areas(boxes) + sides.prod(axis=2) - shared))
        if len(
            good := np.flatnonzero(enough.any(axis=1) & (sides.max(axis=2) <= 2 * sides.min(axis=2))[:, 0])
        ):
            return np.append(low[good[0]], (low + sides)[good[0]]).astype(int), boxes[held[good[0]]]
    return np.append([0, 0], size), boxes


def _ssd(sample: Boxed, _: Callable[[], Boxed]) -> tuple[torch.Tensor, np.ndarray]:
    image, boxes = _PHOTOMETRIC(image=_read(sample[0]))["image"], sample[1]
    if random.random() < 0.5:
        spare = (np.array(image.shape[1::-1]) * random.uniform(0, 3)).astype(int)
        left, top = (spare * np.random.random(2)).astype(int)
        image = cv2.copyMakeBorder(
            image, top, spare[1] - top, left, spare[0] - left, cv2.BORDER_CONSTANT, value=(123, 117, 104)
        )
        boxes = boxes + np.tile([left, top], 2)
    window, boxes = _iou_window(np.array(image.shape[1::-1]), boxes)
    boxes = (boxes.reshape(-1, 2).clip(window[:2], window[2:]) - window[:2]).reshape(-1, 4)
    done = _SSD_END(image=image[window[1] : window[3], window[0] : window[2]], bboxes=boxes)
    return done["image"], done["bboxes"]


def _yolo(sample: Boxed, other: Callable[[], Boxed]) -> tuple[torch.Tensor, np.ndarray]:
    canvas, centre, placed = np.full((1280, 1280, 3), 114, np.uint8), np.random.randint(320, 960, 2), []
    for (path, boxes), before in zip(
        [sample, other(), other(), other()], [(1, 1), (0, 1), (1, 0), (0, 0)], strict=True
    ):
        image, gain = _read_at_640(path)
        corner = centre - np.multiply(before, image.shape[1::-1])
        (x1, y1), (x2, y2) = corner.clip(0), (corner + image.shape[1::-1]).clip(max=1280)
        canvas[y1:y2, x1:x2] = image[y1 - corner[1] : y2 - corner[1], x1 - corner[0] : x2 - corner[0]]
        placed.append(boxes * gain + np.tile(corner, 2))
    scale = random.uniform(0.5, 1.5)
    x, y = 640 * (np.random.uniform(0.4, 0.6, 2) - scale)
    image = cv2.warpAffine(
        canvas, np.array([[scale, 0, x], [0, scale, y]]), (640, 640), borderValue=(114,) * 3
    )
    whole = np.vstack(placed).clip(0, 1280) * scale + [x, y, x, y]
    boxes = whole.clip(0, 640)
    kept = ((boxes[:, 2:] - boxes[:, :2]).min(axis=1) > 2) & (_areas(boxes) > 0.1 * _areas(whole))
    done = _YOLO_END(image=image, bboxes=boxes[kept])
    return done["image"], done["bboxes"]


def _pose(sample: Boxed, _: Callable[[], Boxed]) -> tuple[torch.Tensor, np.ndarray, np.ndarray]:
    """The flip is a part of the warp, where it costs nothing."""
    image, gain = _read_at_640(sample[0])
    centre, boxes = np.array(image.shape[1::-1]) / 2, sample[1] * gain
    matrix = cv2.getRotationMatrix2D(centre, random.uniform(-30, 30), random.uniform(0.75, 1.5))
    matrix[:, 2] += 640 * np.random.uniform(0.4, 0.6, 2) - centre
    points = keypoints_in(boxes)
    if random.random() < 0.5:
        matrix[0], points = [0, 0, 640] - matrix[0], points[:, MIRRORED]
    image = _HSV(image=cv2.warpAffine(image, matrix, (640, 640), borderValue=(114,) * 3))["image"]
    corners = cv2.transform(boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]].copy(), matrix)
    boxes = np.hstack([corners.min(axis=1), corners.max(axis=1)]).clip(0, 640)
    points[..., :2] = points[..., :2] @ matrix[:, :2].T + matrix[:, 2]
    points[((points < 0) | (points > 640)).any(axis=2)] = 0
    kept = ((boxes[:, 2:] - boxes[:, :2]).min(axis=1) >= 2) & points[..., 2].any(axis=1)
    return torch.from_numpy(image).permute(2, 0, 1), boxes[kept], points[kept].astype(np.float32)


def _segmentation(path: str, mask: str) -> tuple[torch.Tensor, torch.Tensor]:
    done = _SEGMENTATION(
        image=_read(path), mask=np.asarray(Image.open(mask))
    )  # OpenCV would apply the palette
    return done["image"], done["mask"]


def _own_dataset(work: Work) -> Loader:
    def collate(items: list[dict]) -> tuple:
        done = [
            _SCENES(
                image=_read(item["image"]),
                mask=np.asarray(Image.open(item["mask"])),
                bboxes=item["boxes"],
                labels=item["labels"],
            )
            for item in items
        ]
        images, *objects, masks = (
            [each[key] for each in done] for key in ("image", "bboxes", "labels", "mask")
        )
        return stack_normalised(images), *objects, stack_masks(masks)

    return torch_loader(work, Scenes(work), collate)


LOADERS = {
    "own_dataset": _own_dataset,
    "coco_ssd": lambda work: box_loader(work, _ssd),
    "coco_yolo": lambda work: box_loader(work, _yolo),
    "coco_pose": lambda work: box_loader(work, _pose),
    "voc_segmentation": lambda work: mask_loader(work, _segmentation),
}
