"""Mappings of Hugging Face's image processors."""

from typing import Any

from rocal_py.conversion.declare import Context, NoEquivalentError, hugging_face
from rocal_py.conversion.pixel_values import normalized
from rocal_py.conversion.spatial import FILTERS_BY_CODE
from rocal_py.conversion.steps import Step, Steps, step

_FILTERS = {code: name for code, name in FILTERS_BY_CODE.items() if name != "nearest"}
_CONVNEXT_WARPS_FROM = 384
"""From this size up, ConvNeXt's processor stretches the image and crops nothing."""


@hugging_face(
    *("Beit", "Bit", "Blip", "CLIP", "ConvNext", "DeiT", "MobileNetV2", "Segformer", "Siglip", "ViT"),
    *("ConditionalDetr", "DeformableDetr", "Detr"),
    ops="resize, center_crop, normalize, pad_batch",
    tolerance=0.3,
    only={"do_reduce_labels": [False, None]},
)
def _processor(
    context: Context,
    do_resize: bool,
    size: Any,
    resample: int,
    do_rescale: bool,
    rescale_factor: float,
    do_normalize: bool,
    image_mean: Any,
    image_std: Any,
    do_center_crop: bool = False,
    crop_size: Any = None,
    crop_pct: float | None = None,
    do_pad: bool = False,
    pad_size: Any = None,
) -> Steps:
    steps = _resize(_sides(size), resample, crop_pct) if do_resize else []
    if do_center_crop:
        steps.append(_center_crop(_height_and_width(crop_size)))
    mean, std = (image_mean, image_std) if do_normalize else (0, 1)
    scale = round(1 / rescale_factor, 6) if do_rescale else 1
    steps.append(normalized(context, mean, std, scale, "byte" if scale == 255 else "stored"))
    context.is_planar = True
    if do_pad:
        steps.append(step("pad", size=_height_and_width(pad_size)) if pad_size else step("pad_batch"))
    return steps


def _resize(sides: dict[str, int], resample: int, crop_pct: float | None) -> list[Step]:
    if resample not in _FILTERS:
        raise NoEquivalentError(f"no op matches `resample={resample}`")
    crop = []
    arguments: dict[str, Any]
    match sides:
        case {"shortest_edge": side} if crop_pct and side >= _CONVNEXT_WARPS_FROM:
            arguments = {"size": side}
        case {"shortest_edge": side} if crop_pct:
            arguments, crop = {"resize_shorter": int(side / crop_pct)}, [_center_crop([side, side])]
        case {"shortest_edge": side, "longest_edge": longest}:
            arguments = {"resize_shorter": side, "max_size": longest, "rounding": "detr"}
        case {"shortest_edge": side}:
            arguments = {"resize_shorter": side}
        case {"max_height": height, "max_width": width}:
            arguments = {"size": [height, width], "scaling_mode": "not_larger", "rounding": "down"}
        case {"height": height, "width": width}:
            arguments = {"size": [height, width]}
        case _:
            raise NoEquivalentError(f"no op matches `size={sides}`")
    return [step("resize", **arguments, interpolation_type=_FILTERS[resample]), *crop]


def _center_crop(size: list[int]) -> Step:
    return step("center_crop", crop=size, pad=0, convention="albumentations")


def _sides(size: Any) -> dict[str, int]:
    """Returns the entries that are set in a dict of sizes, or in a `SizeDict`."""
    entries = size if isinstance(size, dict) else vars(size)
    return {name: side for name, side in entries.items() if side}


def _height_and_width(size: Any) -> list[int]:
    return [_sides(size)[name] for name in ("height", "width")]
