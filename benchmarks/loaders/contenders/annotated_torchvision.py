"""torchvision's v2 transforms on boxes and masks. It has no mosaic."""

import numpy as np
import torch
from torchvision import tv_tensors
from torchvision.io import decode_image
from torchvision.transforms import v2

from benchmarks.loaders.annotated import IGNORED
from benchmarks.loaders.contenders.annotated_dataloader import Boxed, box_loader, mask_loader

_SSD = v2.Compose(
    [
        v2.RandomPhotometricDistort(),
        v2.RandomZoomOut([123, 117, 104]),
        v2.RandomIoUCrop(),
        v2.Resize((300, 300)),
        v2.RandomHorizontalFlip(),
        v2.SanitizeBoundingBoxes(labels_getter=None),
    ]
)
_SEGMENTATION = v2.Compose(
    [
        v2.RandomResize(260, 1041),
        v2.RandomCrop(480, pad_if_needed=True, fill={tv_tensors.Mask: IGNORED, "others": 0}),
        v2.RandomHorizontalFlip(),
    ]
)


def _ssd(sample: Boxed, _: object) -> tuple[torch.Tensor, np.ndarray]:
    image = decode_image(sample[0], "RGB", apply_exif_orientation=True)
    image, boxes = _SSD(
        image, tv_tensors.BoundingBoxes(sample[1], format="xyxy", canvas_size=image.shape[1:])
    )
    return image, boxes.numpy()


def _segmentation(path: str, mask: str) -> tuple[torch.Tensor, torch.Tensor]:
    image, ids = _SEGMENTATION(
        decode_image(path, "RGB", apply_exif_orientation=True), tv_tensors.Mask(decode_image(mask))
    )
    return image, ids.as_subclass(torch.Tensor)[0]


LOADERS = {
    "coco_ssd": lambda work: box_loader(work, _ssd),
    "voc_segmentation": lambda work: mask_loader(work, _segmentation),
}
