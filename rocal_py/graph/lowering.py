"""Runs a graph's ops over a chunk. They touch no pixel: they write the plan table."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from rocal_py.errors import DecodeError, GraphError, ParameterError, RowError, located
from rocal_py.graph.nodes import Graph, Node, Snapshot
from rocal_py.kernels.plan import Plan
from rocal_py.ops.arguments import Number, Repeated
from rocal_py.ops.chunk import Chosen, Chunk, Encoded, Others, Table
from rocal_py.ops.image import Image
from rocal_py.ops.lowering.color import cast, swap_red_and_blue
from rocal_py.ops.lowering.masks import fitted
from rocal_py.ops.lowering.reading import read
from rocal_py.ops.lowering.trail import trail_of
from rocal_py.parameters.registry import Parameter
from rocal_py.parameters.stream import Samples, Stream
from rocal_py.sources.base import Source

_SHARED = ("p", "output_layout", "output_dtype")


class Lowering:
    def __init__(self, graph: Graph, chunk: Chunk, snapshot: Snapshot) -> None:
        self.graph, self.chunk, self.snapshot = graph, chunk, snapshot
        self.values: dict[str, Any] = {}
        self.draws: dict[str, Any] = {}
        """What was drawn, by `node.argument`. A `p` gives whether the node applied."""
        self.parameters: dict[Parameter, Any] = {}

    def lower(self, nodes: Iterable[Node]) -> "Lowering":
        for node in nodes:
            try:
                results = self._read(node) if node.op.role == "reader" else self._apply(node)
            except RowError as error:
                sample = int(self.chunk.samples.ids[error.row])
                blamed = DecodeError(f"{self.chunk.name_of(sample)}: at {node.where} {error}")
                blamed.sample = sample
                raise blamed from None
            except (GraphError, ParameterError) as error:
                raise GraphError(f"{node.where} {error}") from None
            self.values.update(zip(node.outputs, results, strict=True))
            if node.name in self.graph.fitted:
                self.values[node.name] = fitted(self.values[node.name], self.chunk)
        return self

    def report(self) -> dict[str, Any]:
        """Every draw, with a row for each sample. A random node also tells what window it shows."""
        count = len(self.chunk.samples)
        report = {name: _rows(drawn, count) for name, drawn in self.draws.items()}
        for node in self.graph.live:
            value = self.values[node.name]
            if Stream in node.op.injected.values() and isinstance(value, Image):
                report[f"{node.name}.window"] = value.source_windows()
            elif Stream in node.op.injected.values() and isinstance(value.rows, np.ndarray):
                shared = node.given.get("per") == "batch"
                report[node.name] = np.tile(value.rows, (count, 1)) if shared else value.rows
        return report

    def _read(self, node: Node) -> tuple[Any, ...]:
        first = read(self.chunk, node.op.outputs[0] is Encoded, "boxes" in node.op.carries)
        labels: Any = first.annotations["labels"]
        return first, *[Table(labels.rows)] * len(node.op.carries)

    def _apply(self, node: Node) -> tuple[Any, ...]:
        op, stream = node.op, Stream(self.chunk.samples, node.name)
        arguments = dict(node.constants)
        for name, value in node.drawn.items():
            arguments[name] = self.draws[f"{node.name}.{name}"] = self._draw(name, value, stream.child(name))
        shared = {
            name: arguments.pop(name) for name in _SHARED if name in arguments.keys() - op.own_arguments
        }
        chosen = self._chosen(shared["p"], stream) if "p" in shared else True
        offered: dict[object, Any] = {Stream: stream, Chunk: self.chunk, Chosen: chosen}
        for name, kind in op.injected.items():
            arguments[name] = self._others(node) if kind is Others else offered[kind]
        inputs = [self.values[name] for name in node.inputs]
        if chosen is False and Others in op.injected.values() and len(stream.samples):
            result = inputs[0]  # spares opening the other samples' files
        elif op.needs_rgb and inputs[0].format.bgr:
            result = op.function(swap_red_and_blue(inputs[0]), **arguments)
            result = swap_red_and_blue(result) if result.format.channels == 3 else result
        else:
            result = op.function(*inputs, **arguments)
        if chosen is not True:
            # The layout only matters when an image is written, so a skipped op may still set it.
            layout = replace(inputs[0].format, layout=result.format.layout)
            result = result.where(chosen, replace(inputs[0], format=layout))
        if (dtype := shared.get("output_dtype")) is not None:
            result = cast(result, dtype)
        if (layout := shared.get("output_layout")) is not None:
            result = replace(result, format=replace(result.format, layout=layout))
        return result if len(node.outputs) > 1 else (result,)

    def _chosen(self, p: Any, stream: Stream) -> Any:
        certain = not isinstance(p, np.ndarray) and p in (0, 1)
        chosen = self.draws[f"{stream.name}.p"] = bool(p) if certain else stream.child("coin").uniform() < p
        return chosen

    def _draw(self, name: str, value: Any, stream: Stream) -> Any:
        if isinstance(value, Repeated):
            return (self._draw(name, value.value, stream),) * 2
        if type(value) is tuple:
            return tuple(self._draw(name, item, stream.child(k)) for k, item in enumerate(value))
        if not isinstance(value, Number):
            return value
        if not isinstance(parameter := value.source, Parameter):
            return parameter.draw(stream, value.integer)
        distribution, known_as = self.snapshot[parameter], self.graph.names[parameter]
        with located(f"`{name}`, from the parameter '{known_as}',"):
            value.check(distribution)
        if parameter not in self.parameters:
            shared = Stream(stream.samples, f"${known_as}")
            self.parameters[parameter] = distribution.draw(shared, parameter.integer)
        drawn = self.parameters[parameter]
        if value.integer == parameter.integer:
            return drawn
        return int(drawn) if value.integer else drawn * 1.0

    def _others(self, node: Node) -> Others:
        def pull(number: int) -> Image:
            stream = Stream(self.chunk.samples, f"{node.name}.other{number}")
            occurrences = (stream.child("occurrence").uniform() * 2**32).astype(np.int64)
            samples = replace(stream.samples, ids=self.chunk.draw_ids(stream), occurrences=occurrences)
            lowering = Lowering(self.graph, replace(self.chunk, samples=samples), self.snapshot)
            image: Image = lowering.lower(self.graph.needed_for(node.inputs[:1])).values[node.inputs[0]]
            return image

        return pull


def probe(graph: Graph, source: Source | None) -> dict[str, Any]:
    """Every value of the graph, for a chunk of no samples: its formats, and all errors that need no data."""
    return Lowering(graph, empty_chunk(source), graph.snapshot()).lower(graph.nodes).values


def empty_chunk(source: Source | None) -> Chunk:
    none = np.zeros(0, np.int64)
    plan = Plan(none.astype(np.int32))
    return Chunk(Samples(0, none, none), plan, source, _no_picture, lambda _: none, lambda _: None)


def fitting_boxes(graph: Graph, source: Source | None, values: dict[str, Any]) -> Graph:
    """The graph with boxes fitted to the instance masks that it gives. `values` are those of `probe`.

    That happens straight after their last move, so that all later nodes see the same objects.
    """
    if not (source and source.annotations and source.annotations.cutouts):
        return graph
    masked = (node.inputs[0] for node in graph.live if node.op.name in ("instance_masks", "targets"))
    trails = {name: trail_of(value) for name, value in values.items() if isinstance(value, Image)}
    wanted = {trails[name] for name in masked}
    moved = (node for node in graph.live if trails.get(node.name) not in map(trails.get, node.inputs))
    return replace(graph, fitted=frozenset(node.name for node in moved if trails.get(node.name) in wanted))


def check_in_step(graph: Graph, values: dict[str, Any], borrowed: dict[str, str]) -> None:
    """Refuses labels or boxes that were taken before an op that changes them, or that fit only one image."""
    used = {*graph.results, *(name for node in graph.live for name in node.inputs)}
    images = [name for name in graph.results if isinstance(values[name], Image) and values[name].annotations]
    for name, owner in borrowed.items():
        taken = values[owner].annotations
        for image in images if name in used else ():
            if any(
                values[image].annotations.get(key) is not taken.get(key)
                for key in values[image].annotations.keys() - {"upright"}
            ):
                raise GraphError(
                    f"{graph.reader.where} its labels or boxes are used as they are at '{owner}', where they "
                    f"do not fit the output '{image}'; say whose you mean, as in `{image}.labels`"
                )


def _rows(drawn: Any, count: int) -> Any:
    if type(drawn) is tuple:
        return np.stack([_rows(item, count) for item in drawn], axis=1)
    return np.broadcast_to(drawn, count)


def _no_picture(color: str, sample: int) -> NoReturn:
    raise AssertionError("a chunk of no samples opens no picture")
