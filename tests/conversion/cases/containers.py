import warnings
from dataclasses import dataclass

import albumentations as A  # noqa: N812
import numpy as np
import PIL.Image
import torch
from torchvision import transforms as v1
from torchvision.transforms import v2

import rocal_py as rp
from tests.conversion.harness import Case, Drawn, Fixed, Outcomes, distance, scene

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def quietly_converted(*arguments, **keywords):
    with warnings.catch_warnings(action="ignore", category=rp.ConversionWarning):
        return rp.convert(*arguments, seed=0, **keywords)


@dataclass
class Crops(Case):
    """A transform that gives several images."""

    def check(self):
        image = scene()["image"]
        ours = quietly_converted(self.transform)(image=image)["image"]
        np.testing.assert_array_equal(ours, self.transform(PIL.Image.fromarray(image)))


@dataclass
class Mixing(Case):
    """A transform of batches. Image k is of the grey level 100 k, so its label says what its mean must be."""

    def check(self):
        images, labels = 100 * torch.arange(2.0).reshape(2, 1, 1, 1).expand(2, 3, 32, 32), torch.arange(2)
        items = [(image.to(torch.uint8), int(label)) for image, label in zip(images, labels, strict=True)]
        pipe = quietly_converted(self.transform)
        torch.manual_seed(0)
        shares = []
        for run in lambda: pipe.collate(items), lambda: self.transform(images, labels):
            batches = [run() for _ in range(200)]
            shares.append([float(mixed[0, 1]) for _, mixed in batches])
            np.testing.assert_allclose(
                [x[0].float().mean() / 100 for x, _ in batches], shares[-1], atol=0.006
            )
        assert distance(*shares, slack=0) < 0.22


def three(p=(1, 1, 1)):
    """Exact transforms, whose order matters."""
    return [A.InvertImg(p=p[0]), A.Solarize((0.3, 0.3), p=p[1]), A.Posterize(2, p=p[2])]


def three_of(module):
    return [module.RandomInvert(1), module.RandomSolarize(70, 1), module.RandomPosterize(2, 1)]


CASES = [
    Drawn(A.OneOf(three((0.1, 0.3, 0.9)), p=0.7)),
    Drawn(A.OneOf([A.OneOf(three(), p=0.2), A.NoOp(p=0.1), A.Sequential(three(), p=0.4)], p=1)),
    Drawn(A.OneOf([A.SomeOf(three(), 2, p=0.5)], p=1)),
    Drawn(A.OneOrOther(*three((0.1, 0.1, 0))[:2], p=0.2)),
    Drawn(A.SomeOf(three((0.5, 1, 0.8)), 2, p=0.8)),
    Outcomes(A.SomeOf(three(), 2)),
    Outcomes(A.RandomOrder(three(), 2)),
    Outcomes(A.RandomOrder(three(), 2, replace=True), count=100),
    Drawn(A.Compose([A.Sequential(three((0.5, 1, 0.5)), p=0.4), A.Compose(three()[:1], p=0.2)], p=0.8)),
    Fixed(A.Normalize()),
    Fixed(A.Compose([A.Normalize(0.5, 0.25), A.ToTensorV2()]), fields=("mask",)),
    Fixed(A.Normalize((120, 110, 100), (60, 50, 40), max_pixel_value=1)),
    Fixed(A.Compose([A.ToFloat(), A.Normalize(max_pixel_value=1)]), fields=()),
    Fixed(A.Normalize(normalization="image")),
    Fixed(A.Normalize(normalization="image_per_channel")),
    Fixed(A.ToFloat()),
    Fixed(A.ToFloat(100)),
    Fixed(A.Compose([A.ToFloat(), A.InvertImg(p=1), A.FromFloat()]), fields=()),
    Fixed(A.ToTensorV2(), fields=("mask",)),
    Fixed(
        v2.Compose(
            [v2.ToImage(), v2.ToDtype(torch.float32, True), v2.Normalize(MEAN, STD), v2.ToPureTensor()]
        )
    ),
    Fixed(v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32), v2.Normalize([100], [50])])),
    Fixed(v2.Compose([v2.ToImage(), v2.ToDtype(torch.float16, True), v2.Identity()])),
    Fixed(v2.Compose([v2.ToImage(), v2.ToDtype(torch.float32, True), v2.ToDtype(torch.uint8, True)])),
    Fixed(v2.Compose([v2.ClampBoundingBoxes(), v2.SetClampingMode("hard"), v2.SanitizeBoundingBoxes(21)])),
    Fixed(v2.SanitizeBoundingBoxes(min_area=450)),
    Mixing(v2.MixUp(alpha=0.4, num_classes=2)),
    Mixing(v2.CutMix(num_classes=2)),
]
for module in v1, v2:
    CASES += [
        Drawn(module.RandomApply(three_of(module), 0.3)),
        Drawn(module.RandomChoice(three_of(module), [1, 2, 5])),
        Outcomes(module.RandomOrder(three_of(module))),
        Fixed(module.Compose([module.ToTensor(), module.Normalize([0.5, 0.4, 0.3], [0.2, 0.3, 0.4])])),
        Fixed(
            module.Compose([module.ToTensor(), module.Normalize([0.5], [0.2]), module.Normalize([1], [2])])
        ),
        Fixed(module.Compose([module.PILToTensor(), module.ConvertImageDtype(torch.float32)])),
        Fixed(module.Compose([module.ToTensor(), module.ToPILImage()])),
        Crops(module.FiveCrop((31, 41))),
        Crops(module.TenCrop(33)),
    ]
