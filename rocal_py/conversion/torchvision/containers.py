"""Mappings of torchvision's transforms that hold others, give several images, or work on boxes or batches."""

from collections.abc import Sequence

from rocal_py.conversion.containers import in_turn, some_of
from rocal_py.conversion.declare import Context, torchvision
from rocal_py.conversion.originals import Original
from rocal_py.conversion.steps import Step, Steps, Views, one_of, step

Transforms = Sequence[Original]

_OWN_DRAWS = "the crops are a list of outputs, and a random transform after them draws anew for each"
_PARTNER = "an image is mixed with the one half a batch away, and not with its neighbour"


@torchvision("Compose", "RandomApply", ops="")
def _compose(context: Context, transforms: Transforms) -> Steps:
    return in_turn(context, transforms)


@torchvision("RandomChoice", ops="one_of")
def _random_choice(context: Context, transforms: Transforms, p: Sequence[float] | None) -> Steps:
    return one_of(map(context.convert, transforms), p if len(set(p or ())) > 1 else None)


@torchvision("RandomOrder", ops="some_of")
def _random_order(context: Context, transforms: Transforms) -> Steps:
    return some_of([*map(context.convert, transforms)], len(transforms), shuffle=True)


@torchvision("FiveCrop", ops="crop", differs=_OWN_DRAWS)
def _five_crop(size: Sequence[int]) -> Steps:
    return Views(_five_crops(size))


@torchvision("TenCrop", ops="crop, flip", differs=_OWN_DRAWS)
def _ten_crop(size: Sequence[int], vertical_flip: bool) -> Steps:
    flip = step("flip", **{"vertical" if vertical_flip else "horizontal": 1})
    return Views([*_five_crops(size), *([flip, crop] for crop in _five_crops(size))])


def _five_crops(size: Sequence[int]) -> list[Step]:
    places = (0, 0), (1, 0), (0, 1), (1, 1), (0.5, 0.5)
    return [step("crop", crop=size, crop_pos_x=x, crop_pos_y=y) for x, y in places]


@torchvision("MixUp", ops="mixup", differs=_PARTNER)
def _mixup(alpha: float, num_classes: int | None) -> Steps:
    return step("mixup", alpha=alpha, num_classes=num_classes or 0)


@torchvision("CutMix", ops="cutmix", differs=_PARTNER)
def _cutmix(alpha: float, num_classes: int | None) -> Steps:
    return step("cutmix", alpha=alpha, num_classes=num_classes or 0)


@torchvision("SanitizeBoundingBoxes", ops="filter_boxes")
def _sanitize_boxes(min_size: float, min_area: float = 1) -> Steps:
    return step("filter_boxes", min_size=min_size, **({"min_area": min_area} if min_area > 1 else {}))


@torchvision(
    "ClampBoundingBoxes", "SetClampingMode", ops="", only={"clamping_mode": ["auto", "soft", "hard"]}
)
def _clamp_boxes() -> Steps:
    return []  # every op clips the boxes


@torchvision("ConvertBoundingBoxFormat", ops="boxes", limits="a pipeline with no `reader` of boxes")
def _convert_boxes(context: Context, format: str) -> Steps:
    context.box_format = format.lower()
    return []
