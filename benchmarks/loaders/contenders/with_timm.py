"""timm on Pillow images. It stays in uint8 up to the batch, and erases and mixes there, in place."""

from timm.data import Mixup, create_transform
from timm.data.random_erasing import RandomErasing
from torchvision.datasets.folder import pil_loader

from benchmarks.loaders.contenders.dataloader import folder_loader
from benchmarks.loaders.work import Loader, Work

JOBS = {"deit": {"interpolation": "bicubic", "auto_augment": "rand-m9-mstd0.5-inc1"}}


def open_loader(work: Work) -> Loader:
    transform = create_transform(224, is_training=True, use_prefetcher=True, **JOBS[work.job])
    erase = RandomErasing(0.25, mode="pixel", device="cpu")
    mix = Mixup(mixup_alpha=0.8, cutmix_alpha=1.0, label_smoothing=0.1, num_classes=work.classes)
    return folder_loader(
        work,
        lambda path: transform(pil_loader(path)),
        lambda images, labels: mix(erase(images), labels),
    )
