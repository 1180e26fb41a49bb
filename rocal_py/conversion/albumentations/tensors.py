"""Mappings of Albumentations' changes of type and range."""

from typing import Any

from rocal_py.conversion.declare import Context, NoEquivalentError, albumentations
from rocal_py.conversion.pixel_values import normalized, to_fractions
from rocal_py.conversion.steps import Steps, step


@albumentations(
    "Normalize",
    ops="normalize",
    tolerance=0.01,
    only={"p": [1]},
    limits="the `normalization` `min_max` and `min_max_per_channel`",
)
def _normalize(context: Context, mean: Any, std: Any, max_pixel_value: float, normalization: str) -> Steps:
    if normalization == "standard":
        is_usual = max_pixel_value == 255 and not (context.is_float or context.is_as_given)
        return normalized(context, mean, std, max_pixel_value, "byte" if is_usual else "stored")
    if normalization not in ("image", "image_per_channel"):
        raise NoEquivalentError(f"no op matches `normalization={normalization!r}`")
    axes = [0, 1, 2] if normalization == "image" else [0, 1]
    context.is_float, context.max_value = True, None
    return [step("copy", output_layout="nhwc"), step("normalize", axes=axes)]


@albumentations("ToFloat", ops="normalize", only={"p": [1]})
def _to_float(context: Context, max_value: float | None) -> Steps:
    if max_value is None or (max_value == 255 and not context.is_float):
        return to_fractions(context)
    step = normalized(context, 0, 1, max_value, "stored")
    context.max_value = 1 if max_value == 65535 else None
    return step


@albumentations(
    "FromFloat", ops="copy", tolerance=0.05, only={"p": [1], "dtype": ["uint8"], "max_value": [None, 255]}
)
def _from_float(context: Context) -> Steps:
    if context.max_value is None:
        raise NoEquivalentError("its input is normalised")
    context.is_float, context.max_value = False, 255
    return step("copy", output_dtype="uint8")


@albumentations("ToTensorV2", ops="", only={"p": [1]})
def _to_tensor(context: Context, transpose_mask: bool) -> Steps:
    if transpose_mask:
        context.differs("a mask of several channels keeps the order of axes that it is given in")
    context.is_planar = True
    return []


@albumentations("NoOp", ops="")
def _nothing() -> Steps:
    return []
