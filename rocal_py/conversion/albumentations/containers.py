"""Mappings of Albumentations' transforms that hold others, and of its settings for boxes and keypoints."""

from collections.abc import Mapping, Sequence
from typing import Any

from rocal_py.conversion.containers import in_turn, some_of
from rocal_py.conversion.declare import Context, albumentations
from rocal_py.conversion.originals import Original
from rocal_py.conversion.steps import Step, Steps, one_of, step
from rocal_py.errors import GraphError
from rocal_py.limits import MAX_NODES

Transforms = Sequence[Original]

_BOX_FORMATS: dict[str, dict[str, Any]] = {
    "pascal_voc": {"box_format": "xyxy", "normalized_boxes": False},
    "coco": {"box_format": "xywh", "normalized_boxes": False},
    "yolo": {"box_format": "cxcywh", "normalized_boxes": True},
    "albumentations": {"box_format": "xyxy", "normalized_boxes": True},
}
_BOX_LIMITS = {
    **{name: name for name in ("min_area", "min_width", "min_height", "min_visibility")},
    "max_accept_ratio": "max_aspect_ratio",
}
"""The argument of `filter_boxes` for each limit in `BboxParams`."""


@albumentations("Compose", ops="filter_boxes", ignores=["is_check_shapes"])
def _compose(
    context: Context,
    transforms: Transforms,
    bbox_params: Mapping[str, Any] | None = None,
    keypoint_params: Mapping[str, Any] | None = None,
    additional_targets: Mapping[str, str] | None = None,
) -> Steps:
    fields = dict(context.items.get("fields", {}))
    for name, kind in (additional_targets or {}).items():
        if kind not in ("image", "mask"):
            raise GraphError(f"the additional target '{name}' is {kind}; only images and masks convert")
        fields[name] = kind
    last: list[Step] = []
    if keypoint_params:
        fields |= _keypoint_fields(context, keypoint_params)
    if bbox_params:
        fields |= {"bboxes": "boxes", **dict.fromkeys(bbox_params.get("label_fields") or (), "labels")}
        context.items = context.items | _BOX_FORMATS[bbox_params["format"]]
        if limits := {ours: bbox_params[name] for name, ours in _BOX_LIMITS.items() if bbox_params.get(name)}:
            if bbox_params.get("check_each_transform", True):
                restart = {"restart_visibility": True} if "min_visibility" in limits else {}
                context.box_filter = [step("filter_boxes", **limits, **restart)]
            else:
                last = [step("filter_boxes", **limits)]
    context.items = context.items | ({"fields": fields} if fields else {})
    return [*in_turn(context, transforms), *last]


def _keypoint_fields(context: Context, params: Mapping[str, Any]) -> dict[str, str]:
    if params["format"] != "xy":
        raise GraphError(f"keypoints convert in the format 'xy', not {params['format']!r}")
    context.differs("a pixel's centre is at +0.5, so a flip takes a keypoint from x to width - x, 1 further")
    if params.get("remove_invisible", True):
        context.differs("a keypoint that leaves the image keeps its row, as with `remove_invisible=False`")
    return {"keypoints": "keypoints", **dict.fromkeys(params.get("label_fields") or (), "data")}


@albumentations("Sequential", ops="")
def _sequential(context: Context, transforms: Transforms) -> Steps:
    return in_turn(context, transforms)


@albumentations("OneOf", ops="one_of")
def _one_of(context: Context, transforms: Transforms) -> Steps:
    weights = [transform.arguments["p"] for transform in transforms]
    options = [context.convert(transform.forced()) for transform in transforms]
    return one_of(options, weights if len(set(weights)) > 1 else None) if options else []


@albumentations("OneOrOther", ops="one_of")
def _one_or_other(context: Context, transforms: Transforms, p: float) -> Steps:
    return one_of([context.convert(transforms[k].forced()) for k in (0, -1)], [p, 1 - p])


@albumentations("SomeOf", ops="some_of", only={"replace": [False]})
def _some_of(context: Context, transforms: Transforms, n: int) -> Steps:
    return some_of([in_turn(context, [transform]) for transform in transforms], n)


@albumentations("RandomOrder", ops="some_of, one_of")
def _random_order(context: Context, transforms: Transforms, n: int, replace: bool) -> Steps:
    options = [in_turn(context, [transform]) for transform in transforms]
    return [one_of(options)] * min(n, MAX_NODES) if replace else some_of(options, n, shuffle=True)
