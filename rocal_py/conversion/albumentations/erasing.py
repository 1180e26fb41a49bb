"""Mappings of Albumentations' dropouts."""

from collections.abc import Sequence
from typing import Any

from rocal_py.conversion.albumentations.opencv import fill_value, has
from rocal_py.conversion.declare import Context, albumentations
from rocal_py.conversion.spatial import area_range
from rocal_py.conversion.steps import Steps, step, tidy, uniform

Range = Sequence[float]

_NAMED_FILLS = "a random or inpainted `fill`"


def _filling(context: Context, fill: Any, fill_mask: Any) -> dict[str, Any]:
    if has(context, "keypoints"):
        context.differs("a keypoint in a hole keeps its row")
    return fill_value(context, fill, fill_mask)


@albumentations("CoarseDropout", ops="coarse_dropout", limits=_NAMED_FILLS)
def _coarse_dropout(
    context: Context,
    num_holes_range: Range,
    hole_height_range: Range,
    hole_width_range: Range,
    fill: Any,
    fill_mask: Any,
) -> Steps:
    return step(
        "coarse_dropout",
        holes=uniform(num_holes_range),
        heights=[*map(tidy, hole_height_range)],
        widths=[*map(tidy, hole_width_range)],
        unit="pixel" if hole_height_range[1] >= 1 else "share",
        fill_value=_filling(context, fill, fill_mask),
    )


@albumentations("Erasing", ops="coarse_dropout", limits=_NAMED_FILLS)
def _erasing(context: Context, scale: Range, ratio: Range, fill: Any, fill_mask: Any) -> Steps:
    filling = _filling(context, fill, fill_mask)
    return step(
        "coarse_dropout", random_area=area_range(scale), random_aspect_ratio=ratio, fill_value=filling
    )


@albumentations(
    "XYMasking",
    "TimeMasking",
    "FrequencyMasking",
    ops="strip_dropout",
    ignores=["time_mask_param", "freq_mask_param"],
    limits=_NAMED_FILLS,
)
def _xy_masking(
    context: Context,
    num_masks_x: Range,
    num_masks_y: Range,
    mask_x_length: Range,
    mask_y_length: Range,
    fill: Any,
    fill_mask: Any,
) -> Steps:
    return step(
        "strip_dropout",
        columns=uniform(num_masks_x),
        widths=mask_x_length,
        rows=uniform(num_masks_y),
        heights=mask_y_length,
        fill_value=_filling(context, fill, fill_mask),
    )


@albumentations("GridDropout", ops="grid_dropout", limits=_NAMED_FILLS)
def _grid_dropout(
    context: Context,
    ratio: float,
    random_offset: bool,
    unit_size_range: Range | None,
    holes_number_xy: Range | None,
    shift_xy: Range,
    fill: Any,
    fill_mask: Any,
) -> Steps:
    arguments: dict[str, Any] = {} if random_offset else {"offset": shift_xy}
    if holes_number_xy:
        arguments["grid"] = holes_number_xy  # despite the name, it takes the first as the number of rows
    elif unit_size_range:
        arguments["cell"] = uniform((unit_size_range[0], unit_size_range[1] - 1))
    return step("grid_dropout", ratio=ratio, **arguments, fill_value=_filling(context, fill, fill_mask))
