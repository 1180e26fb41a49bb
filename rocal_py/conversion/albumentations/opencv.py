"""Turns the OpenCV flags and the fills that Albumentations' spatial transforms take into arguments of ops."""

from typing import Any

from rocal_py.conversion.declare import Context, NoEquivalentError

NEAREST_MASKS = {"mask_interpolation": [0, 6]}
"""As a mapping's `only`."""
RESIZES = NEAREST_MASKS | {"area_for_downscale": [None, "image"]}
"""As the `only` of a mapping that has `area_for_downscale`."""

_FILTERS = {0: "nearest", 1: "linear", 2: "cubic", 3: "area", 4: "lanczos", 5: "linear", 6: "nearest"}
_BORDERS = {1: "replicate", 2: "symmetric", 3: "wrap", 4: "reflect"}
_SHARPER = "OpenCV's cubic and Lanczos filters are a little sharper than ours, which are Pillow's"


def has(context: Context, kind: str) -> bool:
    """Whether the original is set up for this kind of annotation: "boxes" or "keypoints"."""
    return kind in context.items.get("fields", {}).values()


def resizing(context: Context, interpolation: int, area_for_downscale: str | None = None) -> dict[str, Any]:
    """Returns the arguments of a resize. OpenCV antialiases only with `INTER_AREA`."""
    name = _FILTERS[interpolation]
    if name in ("cubic", "lanczos"):
        context.differs(_SHARPER)
    elif interpolation == 0:
        context.differs("`INTER_NEAREST` becomes `INTER_NEAREST_EXACT`, which does not shift the image")
    arguments: dict[str, Any] = {} if name == "linear" else {"interpolation_type": name}
    if name not in ("nearest", "area"):
        arguments["antialias"] = False
    return arguments | ({"area_for_downscale": True} if area_for_downscale else {})


def warping(context: Context, interpolation: int) -> dict[str, Any]:
    """Returns the argument for a warp's filter. There, OpenCV takes `INTER_AREA` as linear."""
    name = _FILTERS[interpolation]
    if name == "lanczos":
        raise NoEquivalentError("no warp has `INTER_LANCZOS4`")
    if name == "cubic":
        context.differs(_SHARPER)
    return {} if name in ("linear", "area") else {"interpolation_type": name}


def fill_value(context: Context, fill: Any, fill_mask: Any) -> dict[str, Any]:
    """Returns a fill for the image, and one for the mask unless that is None."""
    if isinstance(fill, str):
        raise NoEquivalentError(f"no op matches `fill={fill!r}`")
    if isinstance(fill_mask, list | tuple) or (fill_mask or 0) % 1:
        raise NoEquivalentError(f"a mask's fill is one whole number, not {fill_mask!r}")
    return {"image": context.levels(fill)} | ({} if fill_mask is None else {"mask": int(fill_mask)})


def bordering(context: Context, border_mode: int, fill: Any, fill_mask: Any) -> dict[str, Any]:
    """Returns the arguments that say what a pad or a warp shows outside the image."""
    if border_mode == 3 and has(context, "boxes"):
        context.differs("an object's copy in a wrapped border gets a box too")
    if border_mode in (2, 4) and has(context, "keypoints"):
        context.differs("a mirrored border adds no keypoints, so that each point keeps its row")
    if border_mode in _BORDERS:
        return {"border": _BORDERS[border_mode]}
    return {"fill_value": fill_value(context, fill, fill_mask or 0)}
