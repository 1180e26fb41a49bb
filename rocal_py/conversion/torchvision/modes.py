"""Turns the filters, fills and padding modes of torchvision's spatial transforms into arguments of ops."""

from collections.abc import Mapping
from typing import Any

from rocal_py.conversion.declare import Context, NoEquivalentError
from rocal_py.conversion.spatial import FILTERS_BY_CODE, FILTERS_BY_NAME

_FILTERS = FILTERS_BY_CODE | FILTERS_BY_NAME | {"nearest-exact": "nearest"}
_BORDERS = {"edge": "replicate", "reflect": "reflect", "symmetric": "symmetric"}
_SHARPER = "torch's cubic filter, where it does not antialias, is a little sharper than ours"


def _filter(interpolation: str | int) -> dict[str, Any]:
    if not (name := _FILTERS.get(interpolation)):
        raise NoEquivalentError(f"no op has the filter {interpolation!r}")
    return {} if name == "linear" else {"interpolation_type": name}


def resizing(context: Context, interpolation: str | int, antialias: bool | None) -> dict[str, Any]:
    """Returns the arguments of a resize. A Pillow image is always antialiased."""
    if context.is_pillow:
        return _filter(interpolation)
    if interpolation == "nearest":
        context.differs("`nearest` becomes `nearest-exact`, which does not shift the image")
    elif interpolation == "bicubic" and not antialias:
        context.differs(_SHARPER)
    return _filter(interpolation) | ({} if antialias else {"antialias": False})


def warping(context: Context, interpolation: str | int, fill: Any) -> dict[str, Any]:
    """Returns the arguments for a warp's filter and fill."""
    if interpolation == "bicubic":
        context.differs("the cubic filter of torchvision's warps is a little sharper than ours")
    return _filter(interpolation) | {"fill_value": fill_value(context, fill)}


def fill_value(context: Context, fill: Any) -> dict[str, Any]:
    """Returns the fills of the image and the mask, given one for both or v2's dict by type of input."""
    image = mask = fill
    if isinstance(fill, Mapping):
        names = {
            key if isinstance(key, str) else f"{key.__module__.partition('.')[0]}.{key.__name__}": value
            for key, value in fill.items()
        }
        kinds = ["PIL.Image"] if context.is_pillow else ["torchvision.Image", "torch.Tensor"]
        image = next((names[kind] for kind in [*kinds, "others"] if kind in names), 0)
        mask = names.get("torchvision.Mask", names.get("others"))
    # A colour is no class id, and torchvision would refuse it for a mask.
    return {"image": context.levels(image or 0), "mask": int(mask) if isinstance(mask, int | float) else 0}


def bordering(context: Context, padding_mode: str, fill: Any) -> dict[str, Any]:
    """Returns the argument that says what a pad shows outside the image."""
    if padding_mode in _BORDERS:
        return {"border": _BORDERS[padding_mode]}
    return {"fill_value": fill_value(context, fill)}
