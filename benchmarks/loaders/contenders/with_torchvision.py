"""torchvision's v2 transforms on uint8 tensors, the fast path that its documentation recommends."""

from torchvision.io import decode_image
from torchvision.transforms import v2

from benchmarks.loaders.contenders.dataloader import folder_loader
from benchmarks.loaders.work import Loader, Work

JOBS = {
    "train": [v2.RandomResizedCrop(224), v2.RandomHorizontalFlip()],
    "val": [v2.Resize(256), v2.CenterCrop(224)],
}


def open_loader(work: Work) -> Loader:
    transform = v2.Compose(JOBS[work.job])
    return folder_loader(work, lambda path: transform(decode_image(path, "RGB")))
