"""Mappings of torchvision's flips, crops, pads and resizes."""

from collections.abc import Sequence
from typing import Any

from rocal_py.conversion.declare import Context, NoEquivalentError, torchvision, torchvision_v1
from rocal_py.conversion.spatial import NO_FILL, area_range, margins
from rocal_py.conversion.steps import Steps, choice, step, uniform
from rocal_py.conversion.torchvision.modes import bordering, fill_value, resizing

Range = Sequence[float]

_RESIZE: dict[str, Any] = {"tolerance": 0.3, "limits": "the filters `box` and `hamming`"}


@torchvision("RandomHorizontalFlip", ops="flip")
def _horizontal_flip() -> Steps:
    return step("flip", horizontal=1)


@torchvision("RandomVerticalFlip", ops="flip")
def _vertical_flip() -> Steps:
    return step("flip", vertical=1)


@torchvision("Resize", ops="resize", **_RESIZE)
def resize(
    context: Context, size: Any, max_size: int | None, interpolation: str, antialias: bool | None
) -> Steps:
    """Returns the step of `Resize`."""
    sides = [size] if isinstance(size, int) else size
    if sides is None:
        sizes: dict[str, Any] = {"resize_longer": max_size}
    elif len(sides) == 1:
        sizes = {"resize_shorter": sides[0]} | ({"max_size": max_size} if max_size else {})
    else:
        sizes = {"size": [*sides]}
    return step("resize", **sizes, **resizing(context, interpolation, antialias))


@torchvision("RandomResize", ops="resize", **_RESIZE)
def _random_resize(
    context: Context, min_size: int, max_size: int, interpolation: str, antialias: bool | None
) -> Steps:
    shorter = uniform((min_size, max_size - 1))
    return step("resize", resize_shorter=shorter, **resizing(context, interpolation, antialias))


@torchvision("RandomShortestSize", ops="resize", **_RESIZE)
def _random_shortest_size(
    context: Context,
    min_size: Sequence[int],
    max_size: int | None,
    interpolation: str,
    antialias: bool | None,
) -> Steps:
    sizes = {"resize_shorter": choice(min_size)} | ({"max_size": max_size} if max_size else {})
    return step("resize", **sizes, rounding="down", **resizing(context, interpolation, antialias))


@torchvision("ScaleJitter", ops="resize", **_RESIZE)
def _scale_jitter(
    context: Context,
    target_size: Sequence[int],
    scale_range: Range,
    interpolation: str,
    antialias: bool | None,
) -> Steps:
    size = [target_size[1], target_size[0]]  # it has the width first
    filter = resizing(context, interpolation, antialias)
    return step("resize", size=size, scaling_mode="not_larger", scale=uniform(scale_range), **filter)


@torchvision("RandomResizedCrop", ops="random_resized_crop", **_RESIZE)
def _random_resized_crop(
    context: Context,
    size: Sequence[int],
    scale: Range,
    ratio: Range,
    interpolation: str,
    antialias: bool | None,
) -> Steps:
    ranges = {"random_area": area_range(scale), "random_aspect_ratio": sorted(ratio)}
    return step("random_resized_crop", size=[*size], **ranges, **resizing(context, interpolation, antialias))


@torchvision("CenterCrop", ops="center_crop")
def center_crop(size: Sequence[int]) -> Steps:
    """Returns the step of `CenterCrop`."""
    return step("center_crop", crop=[*size], pad=NO_FILL, convention="torchvision")


@torchvision("Pad", ops="pad", limits="negative padding")
def _pad(context: Context, padding: Any, fill: Any, padding_mode: str) -> Steps:
    return step("pad", **_margins(padding), **bordering(context, padding_mode, fill))


def _margins(padding: Any) -> dict[str, int]:
    if min((arguments := margins(padding)).values()) < 0:
        raise NoEquivalentError("`pad` takes no negative padding; `trim` cuts")
    return arguments


@torchvision_v1("RandomCrop", ops="crop, pad", limits="negative padding")
def _random_crop_v1(
    context: Context, size: Sequence[int], padding: Any, fill: Any, padding_mode: str
) -> Steps:
    """A small image is padded even without `pad_if_needed`, where torchvision raises an error."""
    border = bordering(context, padding_mode, fill)
    window = {"crop": [*size], "position": "random", "pad": border.get("fill_value", NO_FILL)}
    window |= {name: value for name, value in border.items() if name == "border"}
    amounts = _margins(padding) if padding else {}
    if "left" in amounts:
        return [step("pad", **amounts, **border), step("crop", **window)]
    return step("crop", **window, **amounts)


@torchvision("RandomCrop", ops="crop, pad", limits="negative padding")
def _random_crop(context: Context, size: Sequence[int], padding: Any, fill: Any, padding_mode: str) -> Steps:
    left, right, top, bottom = padding or [0] * 4
    return _random_crop_v1(context, size, padding and [left, top, right, bottom], fill, padding_mode)


@torchvision("RandomZoomOut", ops="zoom_out")
def _zoom_out(context: Context, side_range: Range, fill: Any) -> Steps:
    return step("zoom_out", scale=uniform(side_range), fill_value=fill_value(context, fill))


@torchvision("RandomIoUCrop", ops="random_bbox_crop", limits="`sampler_options` with 1 more than once")
def _iou_crop(
    min_scale: float,
    max_scale: float,
    min_aspect_ratio: float,
    max_aspect_ratio: float,
    options: Range,
    trials: int,
) -> Steps:
    thresholds = [option for option in options if option < 1]
    if not thresholds:
        return []
    if len(options) > len(thresholds) + 1:
        raise NoEquivalentError("`random_bbox_crop` has only one option that does not crop")
    return step(
        "random_bbox_crop",
        thresholds=thresholds,
        allow_no_crop=len(options) > len(thresholds),
        all_boxes_above_threshold=False,
        scaling=[min_scale, max_scale],
        aspect_ratio=[min_aspect_ratio, max_aspect_ratio],
        num_attempts=trials,
    )
