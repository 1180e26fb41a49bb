"""Ops that give a sample's further fields by name, such as a caption, a second image or a depth map."""

from dataclasses import replace
from typing import Annotated

from rocal_py.arguments import Within
from rocal_py.errors import GraphError, suggest
from rocal_py.lowering import layers
from rocal_py.lowering.annotations import masks
from rocal_py.lowering.chunk import Again, Chunk, Column, Evaluator, ImageLoader
from rocal_py.lowering.color import mix_channels
from rocal_py.lowering.data import DataRequest, object_values
from rocal_py.lowering.image import Image
from rocal_py.ops import annotations
from rocal_py.ops.declare import op
from rocal_py.ops.labels import labels
from rocal_py.ops.python import PicklableCallable
from rocal_py.plan.format import Format
from rocal_py.primitives import memory
from rocal_py.sources.fields import DataField
from rocal_py.sources.layers import LAYER_KINDS


@op(role="accessor", runs_users_code=True)
def field(
    image: Image,
    *,
    chunk: Chunk,
    evaluator: Evaluator,
    loader: ImageLoader,
    again: Again,
    key: str,
    map: PicklableCallable | None = None,
    batched: bool = False,
    stack: bool | None = None,
    share_color: bool = False,
    nearest: bool | None = None,
) -> Image | Column:
    """Gives the field `key` of each sample, moved as this image has been. `image.fields.KEY` is short for it.

    A second image, depth and flow are images, with this one's layout. `nearest` samples them at the nearest
    pixel and pads them with 0, which is the default for depth and flow. With `share_color`, a second image
    passes through all the ops that this one has, with the same draws. Flow has x and y in pixels, and
    `KEY.valid` is 1 where those are known. Masks, boxes and keypoints come as their own ops give them.

    Data passes through untouched. A key such as `json.score` picks a part of it. `map` is a function to call
    on each value, or if `batched`, on the list of a batch's values. Numbers are stacked, and so are arrays
    and the results of `map` if a few samples from all over the data set agree in shape. Anything else comes
    as a list. `stack` decides that in their place. A Hugging Face tokenizer as `map` pads and truncates.
    """
    if chunk.source is None:
        return Column([]) if map or batched or stack is not None else image
    name, path = _find(key, chunk)
    kind = chunk.fields.by_name[name].kind if name in chunk.fields.by_name else "labels"
    if kind != "data" and (
        map or batched or stack is not None or (path and (kind, path) != ("flow", "valid"))
    ):
        raise GraphError(f"the field '{name}' is {kind}; only data has parts, and takes `map` or `stack`")
    if (share_color and kind != "image") or (
        nearest is not None and (share_color or kind not in LAYER_KINDS)
    ):
        raise GraphError(
            f"the field '{name}' is {kind}; `share_color` is for an image, or `nearest` for a layer"
        )
    match kind:
        case "data":
            if map and not callable(map.function):
                raise GraphError(f"`map` must be a Python callable, not {map.function!r}")
            return DataRequest(name, path, map and map.function, batched and bool(map), stack).lower(chunk)
        case "labels":
            is_by_object = isinstance(chunk.fields.by_name.get(name), DataField)
            return Column(object_values(image, name)) if is_by_object else labels(image)
        case "mask":
            return Column(masks.class_ids(image, name))
        case "instance_masks":
            return annotations.instance_masks(image, chunk=chunk, evaluator=evaluator)
        case "boxes" | "keypoints":
            return annotations.boxes(image) if kind == "boxes" else annotations.keypoints(image)
    if share_color:
        return replace(again(name), annotations={"labels": image.annotations["labels"]})
    layer = layers.moved(image, name, loader, kind != "image" if nearest is None else nearest)
    if kind == "flow" and path:
        known = mix_channels(layer, [(0, 0, 1, -0.499)])  # rounds to 1 only where every tap is known
        return Column(known.then(memory.convert, Format(1)))
    if kind == "flow":
        layer = mix_channels(layer, [(1, 0, 0, 0), (0, 1, 0, 0)])
    return layers.arranged_like(layer, image)


@op(role="accessor")
def paired(
    image: Image,
    *,
    chunk: Chunk,
    loader: ImageLoader,
    index: Annotated[int, Within(0)] = 0,
    nearest: bool | None = None,
) -> Image:
    """Gives an image from the reader's `paired_roots`, moved as this one has been, with its stored values.

    `index` says which of the `paired_roots`, counting from 0. `nearest` samples it at the nearest pixel and
    pads it with 0. That is the default for an image of a single channel, such as depth.
    """
    if chunk.source is None:
        return image
    if (name := f"paired{index}") not in chunk.fields.by_name:
        count = sum(name.startswith("paired") for name in chunk.fields.by_name)
        raise GraphError(f"`index` is {index}, but the reader has {count} `paired_roots`")
    channels = layers.layer_field(image, name).form.pixel_type.channels
    return layers.moved(image, name, loader, channels == 1 if nearest is None else nearest)


def _find(key: str, chunk: Chunk) -> tuple[str, str]:
    """Returns the field that a key names, and the path within it. One in a dict needs only its own key."""
    names = [name for name in {"labels": None, **chunk.fields.by_name} if name != "image"]
    parts = key.split(".")
    for end in range(len(parts), 0, -1):
        start = ".".join(parts[:end])
        nested = [name for name in names if name.endswith(f".{start}")]
        if len(nested) == 1 and start not in chunk.fields.by_name:
            start = nested[0]
        spellings = [name for name in names if name.casefold() == start.casefold()]
        if len(spellings) == 1:
            start = spellings[0]
        if start in names:
            return start, ".".join(parts[end:])
    raise GraphError(f"the reader gives no field '{key}'{suggest(key, names)}")
