"""Mappings of the transforms that timm adds to torchvision's, and the way from a model to its transform."""

import importlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

from rocal_py.conversion.declare import Context, NoEquivalentError, timm
from rocal_py.conversion.spatial import FILTERS_BY_CODE, FILTERS_BY_NAME, area_range
from rocal_py.conversion.steps import Steps, one_of, step, tidy
from rocal_py.errors import GraphError

_WARP_FILTERS = {code: name for code, name in FILTERS_BY_CODE.items() if name != "lanczos"}


def transform_of(given: Any) -> Any:
    """Returns the transform that timm evaluates a model or a data config with, or None if this is neither."""
    config = given.get("pretrained_cfg", given) if isinstance(given, Mapping) else None
    config = getattr(given, "pretrained_cfg", config)
    if not isinstance(config, Mapping) or "input_size" not in config:
        return None
    if "is_training" in config:
        raise GraphError("a data config has no `is_training`; convert `timm.data.create_transform(**config)`")
    data = importlib.import_module("timm.data")
    return data.create_transform(**data.resolve_data_config(pretrained_cfg=config))


@timm("RandomResizedCropAndInterpolation", ops="random_resized_crop", tolerance=0.3)
def _random_resized_crop(
    size: Sequence[int], scale: Sequence[float], ratio: Sequence[float], interpolation: Any
) -> Steps:
    window = {"size": size, "random_area": area_range(scale), "random_aspect_ratio": sorted(map(tidy, ratio))}
    return _with_any_filter("random_resized_crop", _filters(interpolation, FILTERS_BY_NAME), **window)


@timm(
    "ResizeKeepRatio",
    ops="resize",
    tolerance=0.3,
    only={"longest": [0, 1], "random_scale_prob": [0], "random_aspect_prob": [0]},
)
def _resize_keeping_ratio(size: Sequence[int], longest: float, interpolation: Any) -> Steps:
    mode = "not_larger" if longest else "not_smaller"
    filters = _filters(interpolation, FILTERS_BY_NAME)
    return _with_any_filter("resize", filters, size=size, scaling_mode=mode, rounding="nearest")


@timm("CenterCropOrPad", ops="center_crop", only={"padding_mode": ["constant"]})
def _center_crop_or_pad(context: Context, size: Sequence[int], fill: Any) -> Steps:
    return step("center_crop", crop=size, pad=context.levels(fill), convention="torchvision")


@timm("TrimBorder", ops="trim")
def _trim_border(border_size: int) -> Steps:
    return step("trim", margin=border_size)


@timm(
    "RandAugment",
    ops="rand_augment",
    tolerance=1,
    only={"choice_weights": [None]},
    limits="a list of transforms of your own",
)
def _rand_augment(context: Context, ops: Sequence[Any], num_layers: int) -> Steps:
    from timm.data.auto_augment import rand_augment_choices

    first, names = ops[0], [one.name for one in ops]
    increasing = "SolarizeIncreasing" in names
    if names != rand_augment_choices("", increasing) or first.hparams.get("translate_pct", 0.45) != 0.45:
        raise NoEquivalentError("its transforms are not the default ones")
    deviation = min(first.magnitude_std, 101)
    policy = f"rand-m{first.magnitude}-n{num_layers}-p{first.prob:g}-mstd{deviation:g}-inc{increasing:d}"
    policy += f"-mmax{first.magnitude_max}" * bool(first.magnitude_max)
    filters = _filters(first.kwargs["resample"], _WARP_FILTERS)
    if len(filters) > 1:
        context.differs("one random filter serves all of a sample's warps")
    return _with_any_filter("rand_augment", filters, policy=policy, fill_value=first.kwargs["fillcolor"])


@timm(
    "RandomErasing",
    ops="random_erase",
    only={"mode": ["const", "pixel", ""], "max_count": [1], "min_count": [1]},
)
def _random_erasing(
    context: Context,
    probability: float,
    min_area: float,
    max_area: float,
    log_aspect_ratio: Sequence[float],
    per_pixel: bool,
) -> Steps:
    if context.max_value is not None:
        raise NoEquivalentError("its input is not normalised")
    areas, ratios = [min_area, tidy(max_area)], [tidy(math.exp(end)) for end in log_aspect_ratio]
    return step("random_erase", random_area=areas, random_aspect_ratio=ratios, noise=per_pixel, p=probability)


def _filters(interpolation: Any, names: Mapping[Any, str]) -> list[str]:
    """Returns the names of a filter, or of several to draw from."""
    given = interpolation if isinstance(interpolation, list | tuple) else [interpolation]
    if not names.keys() >= set(given):
        raise NoEquivalentError(f"no op matches the filter {interpolation!r}")
    return [names[one] for one in given]


def _with_any_filter(op: str, filters: Sequence[str], **arguments: Any) -> Steps:
    options = [step(op, **arguments, interpolation_type=name) for name in filters]
    return one_of(options) if len(options) > 1 else options
