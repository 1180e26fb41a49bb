"""Runs a transform of Albumentations or torchvision beside its conversion, and compares the two."""

import functools
import random
import warnings
from dataclasses import dataclass

import albumentations as A  # noqa: N812
import numpy as np
import PIL.Image
import torch
from scipy import ndimage
from torchvision import tv_tensors

import rocal_py as rp
from rocal_py.conversion.catalog import load_mappings
from rocal_py.conversion.originals import mapping_of

load_mappings()


@functools.cache
def scene(height=72, width=96):
    """A smooth colourful image with two objects, and their mask, boxes and keypoints."""
    noise = np.random.default_rng(0).normal(size=(height, width, 3))
    image = ndimage.gaussian_filter(noise, (5, 5, 0)) + 0.04 * ndimage.gaussian_filter(noise, (1, 1, 0))
    image = 10 + 230 * (image - image.min()) / np.ptp(image)
    boxes = np.rint(
        np.array([[0.25, 0.3, 0.5, 0.6], [0.55, 0.45, 0.75, 0.75]]) * [width, height, width, height]
    )
    mask = np.zeros((height, width), np.uint8)
    for label, (left, top, right, bottom) in enumerate(boxes.astype(int), 1):
        mask[top:bottom, left:right] = label
    image[mask > 0] *= 0.7
    keypoints = np.rint(np.array([[0.4, 0.4], [0.6, 0.55], [0.45, 0.62]]) * [width, height])
    return {
        "image": image.astype(np.uint8),
        "mask": mask,
        "bboxes": boxes.astype(np.float32),
        "labels": np.array([1, 2]),
        "keypoints": keypoints.astype(np.float32),
    }


def parts_of(transform):
    """A transform, and all that it holds."""
    yield transform
    for inner in () if isinstance(transform, A.BasicTransform) else getattr(transform, "transforms", ()):
        yield from parts_of(inner)


def is_albumentations(transform):
    return type(transform).__module__.startswith("albumentations")


def composed(transform, item):
    """The transform as a user would run it on the item."""
    if not is_albumentations(transform) or isinstance(transform, A.Compose):
        return transform
    return A.Compose(
        [transform],
        bbox_params=A.BboxParams("pascal_voc", label_fields=["labels"]) if "bboxes" in item else None,
        keypoint_params=A.KeypointParams("xy", remove_invisible=False) if "keypoints" in item else None,
    )


def as_arrays(result):
    """A result with NumPy arrays for values, and the image as (height, width, channels)."""
    image = result["image"]
    if isinstance(image, torch.Tensor):
        image = image.permute(1, 2, 0)
    elif getattr(image, "dtype", None) == np.float64:  # some of Albumentations' transforms give doubles
        image = image.astype(np.float32)
    return {name: np.asarray(value) for name, value in result.items()} | {"image": np.atleast_3d(image)}


def run_original(transform, item, count=1):
    """The original's results. torchvision is given a Pillow image, as after `ImageFolder`."""
    transform = composed(transform, item)
    if is_albumentations(transform):
        # Its `set_random_seed` would give each part the same sequence of draws.
        transform.set_random_state(np.random.default_rng(0), random.Random(0))
        return [as_arrays(transform(**{k: v.copy() for k, v in item.items()})) for _ in range(count)]
    torch.manual_seed(0)
    random.seed(0)  # timm draws from all three
    np.random.seed(0)
    image = PIL.Image.fromarray(item["image"])
    if ".v2." not in type(transform).__module__:
        return [as_arrays({"image": transform(image)}) for _ in range(count)]
    size = item["image"].shape[:2]
    wrappers = {
        "image": lambda _: image,
        "mask": tv_tensors.Mask,
        "bboxes": functools.partial(tv_tensors.BoundingBoxes, format="XYXY", canvas_size=size),
        "labels": torch.tensor,
        "keypoints": functools.partial(tv_tensors.KeyPoints, canvas_size=size),
    }
    return [as_arrays(transform({k: wrappers[k](v.copy()) for k, v in item.items()})) for _ in range(count)]


def run_converted(transform, item, count=1):
    """The conversion's results. It must need no Python, and so can be written to a file."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pipe = rp.convert(composed(transform, item), seed=0)
    assert "python_function" not in pipe.to_yaml()
    batch = pipe.collate([item] * count, draw=0)
    is_planar = pipe(item, draw=0)["image"].__class__ is torch.Tensor
    rows = [{name: values[k] for name, values in batch.items()} for k in range(count)]
    return [as_arrays(row if is_planar else row | {"image": row["image"].numpy()}) for row in rows]


def grey_level(image):
    """The size of one grey level, in an image of bytes, of floats from 0 to 1, or of normalised floats."""
    return 1 if image.dtype == np.uint8 or image.max() > 16 else 1 / 255 if image.min() >= 0 else 1 / 58


def pixel_error(ours, theirs):
    """The mean difference of two images, in grey levels."""
    return np.abs(ours.astype(float) - theirs).mean() / grey_level(theirs)


def statistics(result):
    """Numbers that describe a result, each scaled so that 1 is about a grey level or a pixel."""
    image = result["image"] / grey_level(result["image"])
    height, width = image.shape[:2]
    numbers = {"height": height, "width": width, "deviation": image.std()}
    numbers |= {f"mean {k}": mean for k, mean in enumerate(image.mean((0, 1)))}
    numbers |= {f"edges {axis}": np.abs(np.diff(image, axis=axis)).mean() for axis in (0, 1)}
    numbers |= {"top left": image[: height // 2, : width // 2].mean(), "top": image[: height // 2].mean()}
    if "mask" in result:
        numbers |= {f"mask {k}": 100 * np.mean(result["mask"] == k) for k in (1, 2)}
    return numbers


def distance(ours, theirs, slack):
    """The Kolmogorov–Smirnov statistic of two samples, once either may be shifted by `slack`."""
    ours, theirs = np.sort(ours), np.sort(theirs)
    return max(
        np.max(a.searchsorted(a, "right") / len(a) - b.searchsorted(a + slack, "right") / len(b))
        for a, b in ((ours, theirs), (theirs, ours))
    )


@dataclass
class Case:
    """A transform to compare. `fields` are the scene's annotations to give it."""

    transform: object
    fields: tuple = ("mask", "bboxes", "labels", "keypoints")
    size: tuple = (72, 96)

    @property
    def item(self):
        return {name: scene(*self.size)[name] for name in ("image", *self.fields)}

    @property
    def tolerance(self):
        """The grey levels that its mappings declare."""
        return sum(mapping.tolerance for mapping in map(mapping_of, parts_of(self.transform)) if mapping)

    def __str__(self):
        library = "A" if is_albumentations(self.transform) else type(self.transform).__module__.split(".")[2]
        names = "-".join(type(part).__name__ for part in parts_of(self.transform))
        return f"{type(self).__name__}-{library if library in ('A', 'v2') else 'v1'}-{names}"


@dataclass
class Fixed(Case):
    """A transform whose arguments leave nothing to chance. Pixels and annotations must agree."""

    mask_error: float = 0.01
    """The share of the mask's pixels that may differ."""
    box_error: float = 0.51
    keypoint_error: float = 1.01
    """Both libraries put a pixel's centre at whole coordinates in some transforms, and not in others."""

    def check(self):
        (ours,), (theirs,) = (run(self.transform, self.item) for run in (run_converted, run_original))
        self.compare(ours, theirs)

    def compare(self, ours, theirs):
        assert (ours["image"].shape, ours["image"].dtype) == (theirs["image"].shape, theirs["image"].dtype)
        assert pixel_error(ours["image"], theirs["image"]) <= self.tolerance + 1e-3
        if "mask" in theirs:
            assert ours["mask"].shape == theirs["mask"].shape
            assert np.mean(ours["mask"] != theirs["mask"]) <= self.mask_error
        if "bboxes" in theirs:
            boxes = theirs["bboxes"].reshape(-1, 4)
            kept = (boxes[:, 2:] > boxes[:, :2]).all(axis=1)  # torchvision keeps empty boxes until told
            np.testing.assert_allclose(ours["bboxes"], boxes[kept], atol=self.box_error)
            assert ours["labels"].tolist() == theirs["labels"][kept].tolist()
        if "keypoints" in theirs:
            np.testing.assert_allclose(ours["keypoints"], theirs["keypoints"], atol=self.keypoint_error)


@dataclass
class Outcomes(Fixed):
    """A transform with a few possible results. Each of ours must be one of the original's, and vice versa."""

    count: int = 60

    def check(self):
        ours, theirs = (run(self.transform, self.item, self.count) for run in (run_converted, run_original))
        ours, theirs = ([*{one["image"].tobytes(): one for one in side}.values()] for side in (ours, theirs))
        errors = np.array([[self._error(a["image"], b["image"]) for b in theirs] for a in ours])
        for row, column in {
            *enumerate(errors.argmin(1)),
            *zip(errors.argmin(0), range(len(theirs)), strict=True),
        }:
            self.compare(ours[row], theirs[column])

    @staticmethod
    def _error(ours, theirs):
        return pixel_error(ours, theirs) if ours.shape == theirs.shape else np.inf


@dataclass
class Drawn(Case):
    """A random transform. Each number that `measure` gives of a result must be distributed alike."""

    fields: tuple = ("mask",)
    measure: object = statistics
    count: int = 300
    slack: float | None = None
    """The shift of a number that does not count. By default the declared tolerance, and at least 0.25."""

    def check(self):
        ours, theirs = (
            [self.measure(result) for result in run(self.transform, self.item, self.count)]
            for run in (run_converted, run_original)
        )
        slack = max(self.tolerance, 0.25) if self.slack is None else self.slack
        critical = 2.2 * np.sqrt(2 / self.count)  # equal distributions exceed it about once in 8,000
        distances = {
            name: distance([one[name] for one in ours], [one[name] for one in theirs], slack)
            for name in theirs[0]
        }
        assert {name: far for name, far in distances.items() if far > critical} == {}
