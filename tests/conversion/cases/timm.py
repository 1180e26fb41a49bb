import timm.data
from timm.data import transforms
from torchvision.models import ResNet50_Weights
from torchvision.transforms import Compose

from tests.conversion.harness import Drawn, Fixed


def training(**arguments):
    return timm.data.create_transform(48, is_training=True, **arguments)


def erased(result):
    """Where a constant fill lies, and how large it is."""
    rows, columns = (result["image"] == 0).all(axis=2).nonzero()
    return {"area": len(rows), "top": rows.min(initial=99), "right": columns.max(initial=0)}


CASES = [
    Fixed(ResNet50_Weights.DEFAULT.transforms(crop_size=40, resize_size=47), fields=()),
    Fixed(timm.data.create_transform(48, crop_pct=0.95, interpolation="bicubic"), fields=()),
    Fixed(timm.data.create_transform((3, 40, 56)), fields=()),
    Fixed(timm.data.create_transform(47, crop_mode="squash", normalize=False), fields=()),
    Fixed(timm.data.create_transform(47, crop_mode="border", crop_pct=1), fields=()),
    Fixed(timm.data.create_transform(48, crop_mode="border", crop_border_pixels=5), fields=()),
    Fixed(transforms.RandomResizedCropAndInterpolation(40, (1, 1), (4 / 3, 4 / 3), "bicubic"), fields=()),
    Drawn(training(interpolation="random", re_prob=0.5, re_mode="pixel"), fields=()),
    Drawn(training(re_prob=0.7, color_jitter=0), fields=(), measure=erased),
    Drawn(training(interpolation="bicubic", auto_augment="rand-m9-mstd0.5-inc1"), fields=()),
    Drawn(Compose([timm.data.rand_augment_transform("rand-m7-n3-p0.8-mstd101", {})]), fields=()),
]
