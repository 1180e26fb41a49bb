"""Gives a transform's results the form of its items: the same keys, and arrays with the same axes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from rocal_py.engine.batch import Batch, map_arrays, rows_at
from rocal_py.engine.given_items import GivenItems
from rocal_py.graph.lowering import probe
from rocal_py.graph.nodes import Graph, Output, flatten
from rocal_py.lowering.data import common_form, stacked
from rocal_py.lowering.image import Image
from rocal_py.sources.fields import look_up
from rocal_py.sources.item_kinds import joined_name
from rocal_py.sources.item_values import is_planar, is_tensor
from rocal_py.types import Layout

Axes = Literal["hw", "hwc", "chw"]
Convert = Callable[[Any], Any]
_MATRICES = "inverse_transform", "transform"


class SameForm:
    """A variant of a graph that outputs each field of some items, and the way back to an item.

    Args:
        graph: The pipeline's.
        source: The items.
        item: The first of them.
        inverse_transform: Whether to add that to the result, even if it is not an output of the pipeline.

    Attributes:
        graph: The variant. If the pipeline gives several images, each field that moves has a list.
        wants_tensors: Whether the image is given as a tensor, or comes out with its channels first.
    """

    def __init__(self, graph: Graph, source: GivenItems, item: Any, inverse_transform: bool) -> None:
        layout = source.item_layout
        assert layout
        asked = {node.op.name for node in graph.live if node.name in graph.results}
        self._added = [
            name for name in _MATRICES if name in asked | {"inverse_transform" * inverse_transform}
        ]
        self._data = [name for name, kind in layout.others.items() if kind == "data"]
        views = [name for output in graph.main_images.values() for name in flatten(output)]
        self._has_views = [*graph.main_images.values()] != views[:1]
        accessors: dict[str, tuple[str, dict[str, Any]]] = (
            {layout.label: ("labels", {})} if layout.label else {}
        )
        for name in layout.others.keys() - self._data:
            shares_color = layout.others[name] == "image" and source.scale_of(name) == 1
            accessors[name] = "field", {"key": name, "share_color": shares_color}
        nodes = {layout.image: views}
        for name, (accessor, arguments) in (accessors | {name: (name, {}) for name in self._added}).items():
            own = _outputs_of_field(graph, name) if layout.others.get(name) == "image" else []
            nodes[name] = own if len(own) == len(views) else []
            for view in views[len(nodes[name]) :]:
                graph, result = graph.with_accessor(view, accessor, **arguments)
                nodes[name].append(result)
        outputs: dict[str, Output] = {f"field{k}": tuple(names) for k, names in enumerate(nodes.values())}
        self.graph = graph.giving(outputs).pruned()
        values = probe(self.graph, source)
        kinds = {layout.image: "image", **layout.others}
        size = source.size_of(0)
        self._converters = {
            name: [_converter(values[node], look_up(item, name), kinds[name], size) for node in names]
            if name in kinds
            else [None] * len(names)
            for name, names in nodes.items()
        }
        is_planar_result = values[views[0]].format.layout is Layout.NCHW
        self.wants_tensors = is_planar_result or is_tensor(look_up(item, layout.image))

    def item(self, batch: Batch, item: Any, finish: Convert | None) -> Any:
        """Returns a batch of one item as an item, with `finish` applied to all but its data."""
        results = self._results([[rows_at(rows, 0) for rows in output] for output in batch])
        return self._rebuilt(item, finish(results) if finish else results)

    def batch(self, batch: Batch, items: Sequence[Any], finish: Convert) -> Any:
        """Returns a batch as one item whose fields each hold all samples' values, with `finish` applied."""
        results = self._results(batch)
        for name in self._data:
            values = [look_up(item, name) for item in items]
            results[name] = values if common_form(values, False) is None else stacked(values)
        return self._rebuilt(items[0], finish(results))

    def _results(self, outputs: Sequence[Any]) -> dict[str, Any]:
        results = {}
        for (name, converters), output in zip(self._converters.items(), outputs, strict=True):
            pairs = zip(converters, output, strict=True)
            views = [map_arrays(convert, rows) if convert else rows for convert, rows in pairs]
            results[name] = views if self._has_views else views[0]
        return results

    def _rebuilt(self, item: Any, results: Mapping[str, Any]) -> Any:
        rebuilt = _with_values(item, results, "")
        if not self._added:
            return rebuilt
        if isinstance(rebuilt, dict):
            return rebuilt | {name: results[name] for name in self._added}
        return *(rebuilt if isinstance(item, tuple | list) else [rebuilt]), *map(results.get, self._added)


def _outputs_of_field(graph: Graph, name: str) -> list[str]:
    """Returns the outputs that are made from this field, after any ops of its own."""

    def keys_before(output: str) -> set[str]:
        return {node.given["key"] for node in graph.needed_for([output]) if node.op.name == "field"}

    return [output for output in graph.results if keys_before(output) == {name}]


def _with_values(value: Any, results: Mapping[str, Any], name: str) -> Any:
    """Returns an item, or a part of one, with the results in place of their fields."""
    if name in results:
        return results[name]
    start = f"{name}." if name else ""
    if not (within := [field for field in results if field.startswith(start)]):
        return value
    if isinstance(value, Mapping):
        return {key: _with_values(part, results, joined_name(name, key)) for key, part in value.items()}
    if name:  # a dict for each object
        return {field.removeprefix(start): results[field] for field in within}
    parts = [_with_values(part, results, str(position)) for position, part in enumerate(value)]
    return value._make(parts) if hasattr(value, "_make") else tuple(parts)


def _converter(value: Any, given: Any, kind: str, size: tuple[int, int]) -> Convert | None:
    """Returns the function that gives a result's pixels the axes that were given, and a mask its dtype."""
    image = value if isinstance(value, Image) else value.rows
    if not hasattr(given, "shape") or kind not in ("image", "mask", "instance_masks", "depth", "flow"):
        return None
    dtype = str(given.dtype).removeprefix("torch.") if "mask" in kind else None
    axes: Axes = "chw"
    wanted = axes
    if kind != "instance_masks":
        is_single = image.format.channels == 1
        axes = (
            "hw" if kind == "mask" and is_single else "chw" if image.format.layout is Layout.NCHW else "hwc"
        )
        wanted = "hw" if given.ndim == 2 and is_single else "hwc"
        if is_planar(given, tuple(given.shape), size) or (kind == "image" and axes == "chw"):
            wanted = "chw"

    def convert(array: Any) -> Any:
        if dtype and array.dtype != dtype:
            narrowed = array.astype(dtype)
            array = narrowed if np.array_equal(narrowed, array) else array  # a fill may not fit
        return array if axes == wanted else _rearranged(array, axes, wanted)

    return convert if dtype or axes != wanted else None


def _rearranged(array: Any, axes: Axes, wanted: Axes) -> Any:
    """Reorders an array's last axes."""
    array = array[..., None] if axes == "hw" else np.moveaxis(array, -3, -1) if axes == "chw" else array
    array = array[..., 0] if wanted == "hw" else np.moveaxis(array, -1, -3) if wanted == "chw" else array
    return np.ascontiguousarray(array)
