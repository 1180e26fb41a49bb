"""Splits a graph in two, so that workers send bytes and the caller's process turns them into floats.

That sends a quarter as much, and where a batch must be copied anyway, to pinned memory or a GPU, it costs
nothing. Every step rounds as storing it would, so the split changes no byte.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from rocal_py.errors import GraphError
from rocal_py.graph.lowering import Lowering, dry_run, probe
from rocal_py.graph.nodes import Graph, Node
from rocal_py.lowering.annotations.labels import Labels
from rocal_py.lowering.chunk import Chunk
from rocal_py.lowering.image import Image
from rocal_py.lowering.memory import in_memory
from rocal_py.plan.format import Format
from rocal_py.sources.base import Source
from rocal_py.sources.pixels import PixelAddresses
from rocal_py.types import DType, Layout

_CROP_AND_NORMALIZE = "crop_mirror_normalize"
_LATE_OPS = {"normalize", "random_erase", "mixup", "cutmix", "control.pick", "control.select", "nop", "copy"}
"""The ops that usually come once an image is floats. Their pixels depend on no annotation."""
_NORMALIZING_ARGUMENTS = {"mean", "std", "stats", "units", "output_layout", "output_dtype"}


class Split(NamedTuple):
    """The two parts of a graph."""

    head: Graph
    """What workers run. Its results are those of the graph that are no images, and the images in `sent`."""
    sent: dict[str, Format]
    tail: Graph
    """The nodes that make the graph's images from those. It has no reader."""

    def lower_tail(self, lowering: Lowering, rows: dict[str, Any], positions: Any) -> None:
        """Lowers the tail for some samples. `rows` has the whole batch of each image that was sent."""
        for name, format in self.sent.items():
            lowering.values[name] = _received(lowering.chunk, rows[name], format, positions)
        lowering.lower(self.tail.nodes)


def split(graph: Graph, source: Source) -> Split:
    """Returns a graph's parts. If no tail can be split off, all of its images are sent as they are."""
    values = probe(graph, source)
    try:
        parts = _split(graph, values, _LATE_OPS | {_CROP_AND_NORMALIZE})
        sent = probe(parts.head, source)
        lowering = dry_run(parts.tail, source)
        nothing = {name: _no_rows(sent[name]) for name in parts.sent}
        parts.lower_tail(lowering, nothing, np.zeros(0, np.intp))
    except GraphError:  # mixing may need other labels than those that stand in, say
        return _split(graph, values, set())
    return parts


def _split(graph: Graph, values: dict[str, Any], late_ops: set[str]) -> Split:
    """Walks back from the images that a graph gives, through the late ops, until it comes to bytes."""
    wanted = {name for name in graph.results if isinstance(values[name], Image)}
    others = [name for name in graph.results if name not in wanted]
    sent: dict[str, Format] = {}
    head: list[Node] = []
    tail: list[Node] = []
    sent_needs: set[str] = set()
    for node in reversed(graph.nodes):
        value = values[node.name]
        is_late = node.name in wanted and node.op.name in late_ops
        is_late &= not (isinstance(value, Image) and value.format.dtype == "uint8")
        if is_late and node.op.name != _CROP_AND_NORMALIZE:
            wanted.update(node.inputs)
            tail.append(node)
        elif is_late and values[node.inputs[0]].format.dtype == "uint8" and node.name not in sent_needs:
            node, normalizing = _halves(node)  # or else all would be sent that its crop leaves out
            sent[node.name] = replace(values[node.inputs[0]].format, layout=Layout.NHWC)
            tail.append(normalizing)
        else:
            for name in wanted.intersection(node.outputs):
                if not isinstance(values[name], Image):
                    raise GraphError("only images can be sent to the tail")
                sent[name] = values[name].format
        if not (sent_needs | sent.keys()).isdisjoint(node.outputs):
            sent_needs.update(node.inputs)
        head.append(node)
    outputs = {name: name for name in (*others, *sent)}
    return Split(
        replace(graph, nodes=tuple(reversed(head)), outputs=outputs),
        sent,
        replace(graph, nodes=tuple(reversed(tail)), fitted=frozenset()),
    )


def _halves(node: Node) -> tuple[Node, Node]:
    """Splits a `crop_mirror_normalize` into one that crops and mirrors bytes, and one that normalises."""

    def only(normalizing: bool, arguments: Any) -> dict[str, Any]:
        return {
            name: value
            for name, value in arguments.items()
            if (name in _NORMALIZING_ARGUMENTS) == normalizing
        }

    as_bytes = {"output_dtype": DType.UINT8, "output_layout": Layout.NHWC}
    first = replace(node, given=only(False, node.given) | as_bytes, defaults=only(False, node.defaults))
    second = replace(
        node, inputs=node.outputs, given=only(True, node.given), defaults=only(True, node.defaults)
    )
    return first, second


def _received(chunk: Chunk, rows: Any, format: Format, positions: Any) -> Image:
    """Returns an image that reads some rows of a batch, which is an array or a list of arrays."""
    axes, repeats = format.axes, chunk.rows_per_sample
    if isinstance(rows, list):
        arrays = [rows[position] for position in positions.tolist()]
        address = np.array([array.ctypes.data for array in arrays], np.int64)
        shapes = np.array([array.shape for array in arrays], np.int64).reshape(-1, len(axes))
        shape = shapes.repeat(repeats, axis=0).T
    else:
        address = rows.ctypes.data + positions * rows.strides[0]
        shape = rows.shape[1:]
    height, width = shape[axes.index("H")], shape[axes.index("W")]
    stride = format.strides(height, width)
    address = address.repeat(repeats)
    if format.frames:
        frames = np.minimum(np.arange(len(address)) % repeats, format.frames - 1)
        address += frames * stride["F"] * np.dtype(format.dtype).itemsize
    pixels = PixelAddresses(address, height, width, stride["H"], stride["W"], stride["C"], rows)
    return in_memory(chunk, pixels, format, {"labels": Labels(np.zeros(len(address), np.int64))})


def _no_rows(image: Image) -> Any:
    """Returns an empty batch of an image, in the form in which it is sent."""
    if not image.has_uniform_size:
        return []
    return np.empty((0, *image.format.shape(int(image.height), int(image.width))), image.format.dtype)
