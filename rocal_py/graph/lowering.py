"""Lowers a graph: calls its ops on a chunk. They touch no pixel, and only add steps to the plan."""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Protocol

import numpy as np

from rocal_py.arguments import Derived, Number, Repeated
from rocal_py.codecs import Color
from rocal_py.errors import DecodeError, GraphError, ParameterError, RowError, blamed, located
from rocal_py.fetch.audio import Decoding, Folder
from rocal_py.fetch.bulk_read import Files
from rocal_py.fetch.image_batch import ImageBatch
from rocal_py.fetch.videos import Video
from rocal_py.graph.clips import finished
from rocal_py.graph.nodes import Graph, Node, Snapshot, check_input
from rocal_py.lowering.annotations.history import history_of
from rocal_py.lowering.annotations.masks import fitted
from rocal_py.lowering.audio import Audio
from rocal_py.lowering.chunk import Again, Chosen, Chunk, Column, Encoded, Evaluator, ImageLoader, Others
from rocal_py.lowering.clips import read_clips
from rocal_py.lowering.color import cast, swap_red_and_blue
from rocal_py.lowering.image import Image
from rocal_py.lowering.layers import in_place_of
from rocal_py.lowering.materialize import computed
from rocal_py.lowering.reader import read
from rocal_py.ops.sampling import Sampling
from rocal_py.parameters.arithmetic import OPERATORS
from rocal_py.parameters.registry import Parameter
from rocal_py.parameters.stream import Ids, Samples, Stream
from rocal_py.plan.plan import Plan
from rocal_py.primitives.audio.signal import Signal
from rocal_py.sources.audio import check_has_recordings
from rocal_py.sources.base import Source
from rocal_py.sources.clips import ClipSource
from rocal_py.sources.fields import names_of_kind
from rocal_py.system.buffers import aligned_bytes

_SHARED = ("p", "per", "output_layout", "output_dtype")
"""The arguments that are handled here, once for all ops."""


class Runtime(ImageLoader, Evaluator, Protocol):
    """What ops may ask of a back end while they are lowered."""

    cpu_nodes: Mapping[str, bool]
    """The nodes that its device cannot run, each with whether that reads the node's result."""


class Lowering:
    """The lowering of one chunk, and the value that each node has given so far.

    Args:
        graph: The nodes.
        chunk: The samples, and the plan to add to.
        parameters: The value of each of the graph's parameters.
        runtime: Opens files, and computes pixels that an op needs at once.
        draw_ids: Returns a random sample of the data set for each sample of a stream.
    """

    def __init__(
        self,
        graph: Graph,
        chunk: Chunk,
        parameters: Snapshot,
        runtime: Runtime,
        draw_ids: Callable[[Stream], Ids],
    ) -> None:
        self.graph = graph
        self.chunk = chunk
        self.values: dict[str, Any] = {}
        self.draws: dict[str, Any] = {}
        """What was drawn, by `node.argument`. A `p` gives whether the node applied."""
        self.parameter_draws: dict[str, Any] = {}
        """What each of the graph's parameters has drawn, by name."""
        self.step_counts: dict[str, int] = {}
        """By node: how many steps the plan had once the node was lowered."""
        self._parameters = parameters
        self._runtime = runtime
        self._draw_ids = draw_ids
        self._image_field = ""
        """The field whose pixels stand in for those of the samples' main images, if any."""

    def lower(self, nodes: Iterable[Node]) -> "Lowering":
        """Lowers the nodes in turn, and returns this object.

        Raises:
            GraphError: A node cannot take its inputs or arguments. The message names it.
            DataError: A sample is bad, or is one that a node cannot take.
        """
        for node in nodes:
            try:
                results = self._on_cpu(node) if node.name in self._runtime.cpu_nodes else self._results(node)
            except RowError as error:
                sample = int(self.chunk.samples.ids[error.row])
                raise blamed(
                    DecodeError(f"{self.chunk.name_of(sample)}: at {node.where} {error}"), sample
                ) from None
            except (GraphError, ParameterError) as error:
                raise GraphError(f"{node.where} {error}") from None
            self.values.update(zip(node.outputs, results, strict=True))
            if isinstance(results[0], Audio) and node.name in self.graph.read_twice:
                self.values[node.name] = results[0].kept()
            if node.name in self.graph.fitted:
                self.values[node.name] = fitted(self.values[node.name], self.chunk, self._runtime)
            self.step_counts[node.name] = self.chunk.plan.count
        return self

    def report(self) -> dict[str, Any]:
        """Returns every draw, with a row for each sample. A random node also tells what window it shows.

        A clip's row has a further axis, for its frames.
        """
        count = len(self.chunk.samples)
        report = {name: _rows(drawn, count) for name, drawn in self.draws.items()}
        for node in self.graph.live:
            if isinstance(value := self.values[node.name], Audio):
                continue
            if Stream in node.op.injected.values() and isinstance(value, Image):
                report[f"{node.name}.window"] = value.source_windows()
            elif Stream in node.op.injected.values() and isinstance(value.rows, np.ndarray):
                shared = node.given.get("per") == "batch"
                report[node.name] = np.tile(value.rows, (count, 1)) if shared else value.rows
        if self.chunk.samples.frames is None:
            return report
        return {
            name: rows.reshape(-1, self.chunk.rows_per_sample, *rows.shape[1:])
            for name, rows in report.items()
        }

    def _results(self, node: Node) -> tuple[Any, ...]:
        first, *rest = self._read(node) if node.op.role == "reader" else self._apply(node)
        if self._image_field and node.starts_image:
            first = in_place_of(first, self._image_field, self._runtime)
        return first, *rest

    def _on_cpu(self, node: Node) -> tuple[Any, ...]:
        """Lowers a node that the device cannot run. If it reads the image, the CPU computes that now."""
        plan = self.chunk.plan
        uses = {*plan.uses}
        first, *rest = self._results(node)
        plan.uses = uses
        if self._runtime.cpu_nodes[node.name]:
            first = computed(first, self.chunk, self._runtime)
        return first, *rest

    def _read(self, node: Node) -> tuple[Any, ...]:
        chunk = self.chunk
        first: Encoded | Image
        if self.graph.clip_length and isinstance(chunk.source, ClipSource | None):
            clips = read_clips(chunk, self._runtime, Stream(chunk.samples, node.name), self.graph.clip_length)
            first = finished(clips, node)
        else:
            first = read(chunk, self._runtime, node.op.outputs[0] is Encoded, "boxes" in node.op.side_outputs)
        labels: Any = first.annotations["labels"]
        return first, *[Column(labels.rows)] * len(node.op.side_outputs)

    def _apply(self, node: Node) -> tuple[Any, ...]:
        """Draws a node's arguments, calls its op, and applies the arguments that all ops share."""
        op = node.op
        stream = Stream(self.chunk.samples, node.name)
        arguments = dict(node.constants)
        if arguments.get("per") == "frame":
            stream = stream.of_frames()
        for name, value in node.drawn.items():
            arguments[name] = self.draws[f"{node.name}.{name}"] = self._draw(name, value, stream.child(name))
        shared = {
            name: arguments.pop(name) for name in _SHARED if name in arguments.keys() - op.own_arguments
        }
        chosen = self._chosen(shared["p"], stream) if "p" in shared else True
        offered: dict[object, Any] = {
            Stream: stream,
            Chunk: self.chunk,
            Evaluator: self._runtime,
            ImageLoader: self._runtime,
            Chosen: chosen,
            Sampling: self.graph.sampling,
        }
        for name, kind in op.injected.items():
            ask = self._pull if kind is Others else self._again
            arguments[name] = functools.partial(ask, node) if kind in (Others, Again) else offered[kind]
        inputs = [self.values[name] for name in node.inputs]
        if self.chunk.source and not len(stream.samples):  # only now is it known what each field is
            for name, value, kind in zip(node.inputs, inputs, op.inputs.values(), strict=False):
                check_input(name, Column if isinstance(value, Column) else type(value), kind)
        if chosen is False and Others in op.injected.values() and len(stream.samples):
            result = inputs[0]  # spares opening the other samples' files
        elif op.needs_rgb and inputs[0].format.bgr:
            result = op.function(swap_red_and_blue(inputs[0]), **arguments)
            result = swap_red_and_blue(result) if result.format.channels == 3 else result
        else:
            result = op.function(*inputs, **arguments)
        if isinstance(result, Image) and inputs and isinstance(inputs[0], Image):
            result = result.as_frames_of(inputs[0])
        if chosen is not True and isinstance(result, Audio):
            result = result.where(chosen, inputs[0])
        elif chosen is not True:
            result = result.where(chosen, _in_layout_of(result, inputs[0]))
        if (dtype := shared.get("output_dtype")) is not None:
            result = cast(result, dtype)
        if (layout := shared.get("output_layout")) is not None:
            result = replace(result, format=result.format.laid_out(layout.name))
        return result if len(node.outputs) > 1 else (result,)

    def _chosen(self, p: Any, stream: Stream) -> Any:
        """Returns which samples a node with this `p` applies to: a bool for all, or one for each."""
        certain = not isinstance(p, np.ndarray) and p in (0, 1)
        chosen = self.draws[f"{stream.name}.p"] = bool(p) if certain else stream.child("coin").uniform() < p
        return chosen

    def _draw(self, name: str, value: Any, stream: Stream) -> Any:
        """Returns an argument's value for the chunk: one number, one for each sample, or a tuple of those."""
        if isinstance(value, Repeated):
            return (self._draw(name, value.value, stream),) * 2
        if isinstance(value, Derived):
            with located(f"`{name}`"):
                value.check(lambda parameter: self._parameters[self.graph.names[parameter]])
            return OPERATORS[value.operator](*self._draw(name, value.operands, stream))
        if type(value) is tuple:
            return tuple(self._draw(name, item, stream.child(k)) for k, item in enumerate(value))
        if not isinstance(value, Number):
            return value
        if not isinstance(parameter := value.source, Parameter):
            return parameter.draw(stream, value.integer)
        known_as = self.graph.names[parameter]
        distribution = self._parameters[known_as]
        with located(f"`{name}`, from the parameter '{known_as}',"):
            value.check(distribution)
        shared = replace(stream, name=f"${known_as}")
        if type(stream) is not Stream:  # the node draws for each frame, and other nodes may not
            drawn = distribution.draw(shared, parameter.integer)
        elif (drawn := self.parameter_draws.get(known_as)) is None:
            drawn = self.parameter_draws[known_as] = distribution.draw(shared, parameter.integer)
        if value.integer == parameter.integer:
            return drawn
        return int(drawn) if value.integer else drawn * 1.0

    def _pull(self, node: Node, number: int) -> Image:
        """Lowers the nodes before a node for other samples. See `Others`."""
        stream = Stream(self.chunk.samples, f"{node.name}.other{number}")
        occurrences = (stream.child("occurrence").uniform() * 2**32).astype(np.int64)
        samples = replace(stream.samples, ids=self._draw_ids(stream), occurrences=occurrences)
        return self._input_of(node, replace(self.chunk, samples=samples), self._image_field, {})

    def _again(self, node: Node, field: str) -> Image:
        """Lowers the nodes before a node for another of the samples' images. See `Again`."""
        read: dict[str, Any] = {}
        for earlier in self.graph.needed_for(node.inputs[:1]):
            if earlier is self.graph.reader or earlier.starts_image:
                read |= {name: self.values[name] for name in earlier.outputs}
            if earlier.starts_image:
                read[earlier.name] = in_place_of(read[earlier.name], field, self._runtime)
        return self._input_of(node, self.chunk, field, read)

    def _input_of(self, node: Node, chunk: Chunk, image_field: str, values: dict[str, Any]) -> Image:
        """Returns a node's first input from a lowering of its own, which starts with these values."""
        lowering = Lowering(self.graph, chunk, self._parameters, self._runtime, self._draw_ids)
        lowering._image_field = image_field
        lowering.values = values
        nodes = [earlier for earlier in self.graph.needed_for(node.inputs[:1]) if earlier.name not in values]
        image: Image = lowering.lower(nodes).values[node.inputs[0]]
        return image


def probe(graph: Graph, source: Source | None) -> dict[str, Any]:
    """Lowers the graph for no samples, and returns its values. That gives every format and checks each op."""
    return dry_run(graph, source).lower(graph.nodes).values


def dry_run(graph: Graph, source: Source | None) -> Lowering:
    """Returns a lowering of no samples, which needs no back end and reads no file."""
    none = np.zeros(0, np.int64)
    chunk = Chunk(Samples(0, none, none), source, Plan(none.astype(np.int32)), graph.rows_per_sample(source))
    return Lowering(graph, chunk, graph.snapshot(), NoSamples(), lambda _: none)


class NoSamples:
    """The `Runtime` of a chunk that has no samples."""

    cpu_nodes: Mapping[str, bool] = {}
    unpacks_masks = False

    def fetch(self, ids: Ids, color: Color) -> ImageBatch:
        return ImageBatch.of(ids, [], str)

    def read(self, ids: Ids) -> Files:
        return Files.packed([], aligned_bytes)

    def open_videos(self, ids: Ids) -> list[Video]:
        return []

    def open_audio(self, ids: Ids, decoding: Decoding) -> list[Signal]:
        return []

    def pick_audio(self, folder: Folder, draws: list[float], decoding: Decoding) -> list[Signal]:
        check_has_recordings(*folder)
        return []

    def evaluate(self, chunk: Chunk) -> None:
        pass


def fitting_boxes(graph: Graph, source: Source | None, values: dict[str, Any]) -> Graph:
    """Returns the graph with boxes fitted to the instance masks that it gives. `values` are `probe`'s.

    That happens straight after their last move, so that all later nodes see the same objects.
    """
    if not (source and (names := names_of_kind(source.fields, "instance_masks"))):
        return graph
    keys = names[0], names[0].rpartition(".")[2]
    giving = "instance_masks", "targets", "detr_targets"
    masked = (
        node.inputs[0] for node in graph.live if node.op.name in giving or node.given.get("key") in keys
    )
    histories = {name: history_of(value) for name, value in values.items() if isinstance(value, Image)}
    wanted = {histories[name] for name in masked}
    moved = (node for node in graph.live if histories.get(node.name) not in map(histories.get, node.inputs))
    return replace(graph, fitted=frozenset(node.name for node in moved if histories.get(node.name) in wanted))


def _in_layout_of(result: Image, skipped: Image) -> Image:
    """The layout only matters when an image is written, so an op sets it even for samples that it skips."""
    layout = result.format.layout
    if skipped.format.layout is layout:
        return skipped
    return replace(skipped, format=replace(skipped.format, layout=layout))


def _rows(drawn: Any, count: int) -> Any:
    if type(drawn) is tuple:
        return np.stack([_rows(item, count) for item in drawn], axis=1)
    return np.broadcast_to(drawn, count)
