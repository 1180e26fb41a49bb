"""Mappings of torchvision's changes of type and range."""

from typing import Any

from rocal_py.conversion.declare import Context, NoEquivalentError, timm, torchvision
from rocal_py.conversion.pixel_values import normalized, to_fractions
from rocal_py.conversion.steps import Steps, step

_FLOATS = "float32", "float16", "bfloat16"
_DTYPES = "types other than uint8, float32, float16 and bfloat16"


@timm("MaybeToTensor", ops="normalize")
@torchvision("ToTensor", ops="normalize")
def to_tensor(context: Context) -> Steps:
    """Returns the steps of `ToTensor`."""
    context.is_pillow, context.is_planar = False, True
    return to_fractions(context)


@timm("MaybePILToTensor", ops="")
@torchvision("PILToTensor", "ToImage", ops="")
def _to_image(context: Context) -> Steps:
    context.is_pillow, context.is_planar = False, True
    return []


@torchvision("ToPILImage", ops="copy", tolerance=0.6, only={"mode": [None]})
def _to_pillow(context: Context) -> Steps:
    steps = _to_dtype(context, "uint8", scale=True)
    context.is_pillow, context.is_planar = True, False
    return steps


@torchvision("Identity", "ToPureTensor", ops="")
def _nothing() -> Steps:
    return []


@torchvision("ToDtype", "ConvertImageDtype", ops="normalize, copy", tolerance=0.6, limits=_DTYPES)
def _to_dtype(context: Context, dtype: Any, scale: bool = True) -> Steps:
    if isinstance(dtype, dict):
        by_type = {getattr(kind, "__name__", kind): value for kind, value in dtype.items()}
        if by_type.get("Mask"):
            context.differs("a mask is int64 from a loader, and from a call has the dtype that it is given")
        dtype = next((by_type[kind] for kind in ("Image", "Tensor", "others") if kind in by_type), None)
    if dtype is None or context.is_pillow:  # it passes over a Pillow image
        return []
    name = str(dtype).removeprefix("torch.")
    context.is_planar = True
    if name in _FLOATS:
        was_float = context.is_float
        steps = to_fractions(context) if scale else []
        context.is_float, context.float_type = True, name
        is_done = name == "float32" and scale and not was_float
        return steps if is_done else [*steps, step("copy", output_dtype=name)]
    if (
        name != "uint8"
        or context.max_value is None
        or (context.is_float and scale != (context.max_value == 1))
    ):
        raise NoEquivalentError(f"no op casts these values to {name} as it does")
    context.is_float, context.max_value = False, 255
    return step("copy", output_dtype=name)


@torchvision("Normalize", ops="normalize", tolerance=0.01)
def normalize(context: Context, mean: Any, std: Any) -> Steps:
    """Returns the steps of `Normalize`."""
    context.is_planar = True
    cast = [] if context.float_type == "float32" else [step("copy", output_dtype=context.float_type)]
    if context.is_float and (context.is_as_given or context.max_value != 1):
        return [normalized(context, mean, std, 1, "stored"), *cast]
    return [normalized(context, mean, std, 255, "byte"), *cast]
