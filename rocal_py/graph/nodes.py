"""The graph of a pipeline, and its nodes. Both are frozen, and refer to values by name."""

import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self, get_args

from rocal_py.arguments import Number, Repeated, derived_in, numbers_in
from rocal_py.errors import GraphError, ParameterError
from rocal_py.lowering.audio import Audio
from rocal_py.lowering.chunk import Column, Encoded, Others, Strict
from rocal_py.lowering.image import Image
from rocal_py.ops.declare import OPS, SAMPLING_ARGUMENTS, Op
from rocal_py.ops.sampling import Sampling
from rocal_py.parameters.distributions import Distribution, Fixed
from rocal_py.parameters.registry import Parameter
from rocal_py.sources.base import Source
from rocal_py.sources.clips import ClipSource
from rocal_py.sources.listing import AUDIO, IMAGES, Medium

Output = str | tuple[str, ...]
"""One value, or several that the batch holds as a list."""

Snapshot = Mapping[str, Distribution]
"""The value of each of a graph's parameters at one moment, by name."""


VALUE_KINDS: dict[Any, str] = {
    Encoded: "a reader's files",
    Image: "an image",
    Audio: "audio",
    Column: "a table of numbers",
    Audio | Column: "audio or a table of numbers",
    Image | Column: "an image or a table of numbers",
}


class Missing(NamedTuple):
    """A var that the caller has not given. Only a reader can wait for one."""

    name: str
    text: str = ""
    """The text that it is part of, such as `$data/train`."""
    mapping: Mapping[str, Any] | None = None
    """The argument that it is a value in, such as `{depth: $depth}`."""

    def error(self) -> GraphError:
        """Returns the error that asks for the var."""
        return GraphError(
            f"needs the var `{self.name}`; give it as rp.load(..., {self.name}=...) or --set {self.name}=..."
        )


@dataclass(frozen=True, eq=False)
class Node:
    """One call of an op, with the names of the values that it reads and gives."""

    op: Op
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    given: Mapping[str, Any]
    """The arguments that the user wrote, checked."""
    defaults: Mapping[str, Any]
    origin: str
    """The file and line that made it."""

    @property
    def name(self) -> str:
        """The node's name, which is that of its first result."""
        return self.outputs[0]

    @property
    def where(self) -> str:
        """The start of an error message about this node."""
        return f"{self.origin}: {self.name}:"

    @property
    def starts_image(self) -> bool:
        """Whether it gives the samples' images as they are read: it is a decoder, or a reader of pixels."""
        return self.op.outputs[0] is Image and (
            self.op.role == "reader" or Encoded in self.op.inputs.values()
        )

    @functools.cached_property
    def drawn(self) -> dict[str, Any]:
        """The arguments that are random, scheduled or live, and so are drawn for each chunk."""
        arguments = {**self.defaults, **self.given}.items()
        return {
            name: value
            for name, value in arguments
            if not all(isinstance(number.source, Fixed) for number in numbers_in(value))
        }

    @functools.cached_property
    def constants(self) -> dict[str, Any]:
        """The other arguments, as plain values."""
        arguments = {**self.defaults, **self.given}.items()
        return {name: _constant(value) for name, value in arguments if name not in self.drawn}


def _constant(value: Any) -> Any:
    if isinstance(value, Number) and isinstance(value.source, Fixed):
        return (int if value.integer else float)(value.source.value)
    if isinstance(value, Repeated):
        return (_constant(value.value),) * 2
    return tuple(map(_constant, value)) if type(value) is tuple else value


@dataclass(frozen=True, eq=False)
class Graph:
    """A checked list of nodes, with the parameters that they use and the outputs that a batch has."""

    nodes: tuple[Node, ...]
    """The reader is the first, and each node comes after those that it reads."""
    parameters: Mapping[str, Parameter]
    outputs: Mapping[str, Output]
    side_outputs: Mapping[str, str] = field(default_factory=dict)
    """Values that a batch has beside its outputs, in its `info`: the labels and boxes, by those names."""
    fitted: frozenset[str] = frozenset()
    """The images whose boxes are fitted to their instance masks, because those are output."""

    @property
    def reader(self) -> Node:
        """The node that opens the data set."""
        return self.nodes[0]

    @functools.cached_property
    def sampling(self) -> Sampling:
        """The reader's arguments that say which samples an epoch has."""
        return Sampling(
            **{name: value for name, value in self.reader.given.items() if name in SAMPLING_ARGUMENTS}
        )

    @functools.cached_property
    def clip_length(self) -> int:
        """The number of frames in the reader's clips; 0 if it gives images."""
        length = self.reader.constants.get("sequence_length", 0) if self.nodes else 0  # a tail may be empty
        return 1 if isinstance(length, Missing) else int(length)

    @functools.cached_property
    def is_audio(self) -> bool:
        """Whether its samples are recordings."""
        return any(Audio in node.op.outputs for node in self.nodes)

    @property
    def sample_noun(self) -> str:
        """What a report calls one of its samples."""
        return "clip" if self.clip_length else "recording" if self.is_audio else "image"

    @functools.cached_property
    def read_twice(self) -> set[str]:
        """The values that several ops or outputs compute from. Accessors compute nothing."""
        inputs = (name for node in self.live if node.op.role != "accessor" for name in node.inputs)
        return {name for name, count in Counter([*inputs, *self.results]).items() if count > 1}

    def rows_per_sample(self, source: Source | None) -> int:
        """Returns how many rows of a plan a sample needs: one, or as many as the longest clip has frames."""
        if not (self.clip_length and isinstance(source, ClipSource | None)):
            return 1
        return max(self.clip_length, *(len(node.constants.get("new_order", ())) for node in self.nodes))

    @functools.cached_property
    def results(self) -> list[str]:
        """The names of the values in `outputs`, in order. One may come twice."""
        return [name for output in self.outputs.values() for name in flatten(output)]

    @functools.cached_property
    def main_images(self) -> dict[str, Output]:
        """The outputs that are the samples' own images after some ops, and no other field or annotation."""
        images: set[str] = set()
        fields: set[str] = set()  # and whatever is made from one
        for node in self.nodes:
            if node.op.follows_inputs and not images.isdisjoint(node.inputs):
                images.add(node.name)
            elif node.op.role == "accessor" or not fields.isdisjoint(node.inputs):
                fields.update(node.outputs)
            else:
                images.update(
                    name for name, kind in zip(node.outputs, node.op.outputs, strict=True) if kind is Image
                )
        return {field: output for field, output in self.outputs.items() if images.issuperset(flatten(output))}

    @functools.cached_property
    def live(self) -> tuple[Node, ...]:
        """The nodes that some output needs."""
        return self.needed_for([*self.results, *self.side_outputs.values()])

    @functools.cached_property
    def names(self) -> dict[Parameter, str]:
        """The name of each parameter."""
        return {parameter: name for name, parameter in self.parameters.items()}

    @functools.cached_property
    def pairs(self) -> bool:
        """Whether some node mixes each sample with another of its batch."""
        return any(node.op.pairs for node in self.live)

    @functools.cached_property
    def whole_batch(self) -> bool:
        """Whether some node must see a whole batch at once."""
        maps_batches = any(node.constants.get("batched") and node.constants.get("map") for node in self.live)
        return maps_batches or any(node.op.whole_batch for node in self.live)

    @functools.cached_property
    def pulls_others(self) -> bool:
        """Whether some node draws further samples from the data set, as a mosaic does."""
        return any(Others in node.op.injected.values() for node in self.live)

    def depends_on_batch(self, parameters: Snapshot) -> bool:
        """Whether, under these values of the parameters, a sample depends on the batch that it is in."""
        return self.pairs or self.keeps_batches_apart(parameters)

    def keeps_batches_apart(self, parameters: Snapshot) -> bool:
        """Whether, under these values of the parameters, a chunk must not span several batches."""
        return self._always_keeps_batches_apart or any(one.depends_on_batch for one in parameters.values())

    @functools.cached_property
    def _always_keeps_batches_apart(self) -> bool:
        numbers = (number for node in self.live for number in numbers_in(tuple(node.drawn.values())))
        drawn = (number.source for number in numbers if not isinstance(number.source, Parameter))
        chooses = any(
            (node.constants.get("per") == "batch" and not (node.op.pairs or self._picks_a_mix(node)))
            or Sampling in node.op.injected.values()
            for node in self.live
        )
        return self.whole_batch or chooses or any(one.depends_on_batch for one in drawn)

    def _picks_a_mix(self, pick: Node) -> bool:
        """Whether a node only picks how to mix one image, which no batch's sizes can depend on."""
        unmixed = {node.name: node.inputs[0] for node in self.live if node.op.pairs}
        selects = [node for node in self.live if pick.name in node.inputs]
        if not (selects and self.pairs) or any(node.op.name != "control.select" for node in selects):
            return False
        images = ({unmixed.get(name, name) for name in node.inputs[1:]} for node in selects)
        return pick.name not in self.results and all(len(image) == 1 for image in images)

    def needed_for(self, values: Iterable[str]) -> tuple[Node, ...]:
        """Returns the nodes that compute these values, in order."""
        wanted = set(values)
        needed = []
        for node in reversed(self.nodes):
            if not wanted.isdisjoint(node.outputs):
                wanted.update(node.inputs)
                needed.append(node)
        return tuple(reversed(needed))

    def giving(self, outputs: Mapping[str, Output]) -> Self:
        """Returns the same nodes with other outputs. No draw changes."""
        return replace(self, outputs=outputs, side_outputs={})

    def pruned(self) -> Self:
        """Returns the graph without the nodes that no output needs."""
        return replace(self, nodes=self.live)

    def with_accessor(self, image: str, accessor: str, **arguments: Any) -> tuple[Self, str]:
        """Returns the graph with a new node that applies an accessor op to an image, and its name."""
        name = f"{image}'s {arguments.get('key') or arguments.get('format') or accessor}"
        node = Node(
            OPS[accessor].taking([Audio] * self.is_audio),
            (image,),
            (name,),
            arguments,
            {},
            self.reader.origin,
        )
        return replace(self, nodes=(*self.nodes, node)), name

    def snapshot(self) -> Snapshot:
        """Returns the parameters' current values."""
        return {name: parameter.distribution for name, parameter in self.parameters.items()}

    def check(self, changes: Mapping[Parameter, Distribution]) -> None:
        """Raises `ParameterError` for an update that an argument cannot take, before a batch fails on it."""
        for node in self.live:
            for name, value in node.drawn.items():
                for number in numbers_in(value):
                    if isinstance(number.source, Parameter) and number.source in changes:
                        try:
                            number.check(changes[number.source])
                        except (GraphError, ParameterError) as error:
                            which = f"`{name}`, from the parameter '{self.names[number.source]}',"
                            raise ParameterError(f"{node.where} {which} {error}") from None
                for derived in derived_in(value):
                    try:
                        derived.check(lambda parameter: changes.get(parameter, parameter.distribution))
                    except (GraphError, ParameterError) as error:
                        raise ParameterError(f"{node.where} `{name}` {error}") from None

    def guard_parameters(self) -> None:
        """Has each parameter `check` its updates with this graph, for as long as the graph lives."""
        for parameter in self.parameters.values():
            parameter.guards.add(self)

    @property
    def is_transform(self) -> bool:
        """Whether its reader only describes the items that callers will bring."""
        return self.reader.op.name == "readers.dataset" and self.reader.given.get("dataset") is None

    @property
    def missing(self) -> Missing | None:
        """A var that the reader still lacks, if there is one."""
        if self.is_transform:
            return Missing("dataset")
        return next(_missing_in(self.reader.given), None)

    def open_source(self, strict: bool) -> Source:
        """Calls the reader, which lists the data set. See `Strict`."""
        reader = self.reader
        arguments = {name: reader.constants[name] for name in reader.op.own_arguments}
        offered: dict[object, Any] = {Strict: strict, Medium: AUDIO if self.is_audio else IMAGES}
        source: Source = reader.op.function(**arguments, **reader.op.injected_from(offered))
        return source


def _missing_in(value: Any) -> Iterator[Missing]:
    """Yields the missing vars in an argument, which for a mix holds other readers' arguments."""
    if isinstance(value, Missing):
        yield value
    elif type(value) in (dict, tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _missing_in(item)


def check_input(name: str, found: Any, wanted: type) -> None:
    """Raises `GraphError` if a value is known to be of another type than an op takes."""
    if {*(get_args(wanted) or [wanted])}.isdisjoint(get_args(found) or [found]):
        decoder = "decoders.audio" if wanted is Audio else "decoders.image"
        hint = f"; put `{decoder}` between them" * (found is Encoded and wanted is not Column)
        raise GraphError(f"it takes {VALUE_KINDS[wanted]}, but '{name}' is {VALUE_KINDS[found]}{hint}")


def flatten(output: Output) -> tuple[str, ...]:
    """Returns the names of an output's values."""
    return (output,) if isinstance(output, str) else output
