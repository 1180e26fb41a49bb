"""The graph builder that pipelines use. It adds rocAL's habits to `Builder`.

In rocAL, labels and boxes are no values of the graph. A reader returns placeholders for them, and the ops
change them on the side. Here they belong to an image, so each use of a placeholder becomes an accessor such
as `image.labels`.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from rocal_py.compat.ops import (
    DECODER_SOURCE_ARGUMENTS,
    IGNORED_ARGUMENTS,
    IGNORED_FOR_AUDIO,
    SIDE_OUTPUTS,
    find_op,
)
from rocal_py.errors import GraphError, located, warn_ignored
from rocal_py.graph.builder import Builder, CallSite, parse_argument
from rocal_py.graph.nodes import Graph, Output, flatten
from rocal_py.lowering.audio import Audio
from rocal_py.lowering.chunk import Column, Encoded
from rocal_py.lowering.image import Image
from rocal_py.ops.declare import Op


class RocalBuilder(Builder):
    """A `Builder` that resolves placeholders, and takes the arguments that only rocAL needs."""

    def __init__(self) -> None:
        super().__init__()
        self._latest_image = ""
        self._owners: dict[str, str] = {}
        """Maps each use of the reader's labels or boxes to the image that they were taken from."""

    @property
    def placeholders(self) -> tuple[str, ...]:
        """The reader's labels, or its boxes and their labels."""
        return self.nodes[0].outputs[1:] if self.nodes else ()

    def find_op(self, name: str, others: tuple[str, ...] = ()) -> Op:
        return find_op(name, others)

    def add(
        self,
        op: Op,
        inputs: Sequence[str],
        arguments: Mapping[str, Any],
        names: Sequence[str],
        origin: CallSite,
    ) -> tuple[str, ...]:
        """A placeholder among the inputs stands for the labels or boxes of the latest image."""
        with located(f"{origin.of()}: {op.name}:"):
            inputs = [self._resolve(name, self._latest_image, origin) for name in inputs]
        op = op.taking(map(self.kinds.get, inputs))
        outputs = super().add(op, inputs, self._own_arguments(op, arguments, origin), names, origin)
        if self.kinds[outputs[0]] in (Image, Audio, Encoded) and op.role != "accessor":
            self._latest_image = outputs[0]
        return outputs

    def finish(self, outputs: Mapping[str, Output], origin: CallSite) -> Graph:
        """Placeholders and side outputs are those of the first image among the outputs."""
        graph = super().finish(outputs, origin)
        reader = graph.reader
        first_image = next(
            (name for name in graph.results if self.kinds[name] in (Image, Audio)), reader.name
        )
        resolved: dict[str, Output] = {}
        for field, output in outputs.items():
            names = tuple(self._resolve(name, first_image, origin) for name in flatten(output))
            resolved[field] = names[0] if isinstance(output, str) else names
        if self.kinds[first_image] is Audio:
            side_outputs = {name: self.access(first_image, name, origin) for name in ("labels", "extents")}
        elif self.kinds[first_image] is Image:
            side_outputs = {name: self.access(first_image, name, origin) for name in reader.op.side_outputs}
            for name in ("frame_numbers", "timestamps") if graph.clip_length else ():
                side_outputs[name] = self.access(first_image, name, origin)
        else:
            side_outputs = {"labels": reader.outputs[1]}
        for node in self.nodes:
            side_outputs.update(zip(SIDE_OUTPUTS.get(node.op.name, ()), node.outputs, strict=False))
        return replace(graph, nodes=tuple(self.nodes), outputs=resolved, side_outputs=side_outputs)

    def check_placeholders(self, graph: Graph, values: Mapping[str, Any]) -> None:
        """Refuses labels or boxes that no longer match an output image. `values` are those of `probe`."""
        used = {*graph.results, *(name for node in graph.live for name in node.inputs)}
        images = [name for name in graph.results if isinstance(values.get(name), Image | Audio)]
        for owner in (owner for name, owner in self._owners.items() if name in used):
            for image in images:
                now, then = values[image].annotations, values[owner].annotations
                if any(
                    now[key] is not then.get(key) for key in now.keys() - {"upright", "unpadded", "frames"}
                ):
                    raise GraphError(
                        f"{graph.reader.where} its labels or boxes were taken from '{owner}', but the output "
                        f"'{image}' is transformed differently, so they do not match; "
                        f"use `{image}.labels` and `{image}.boxes`"
                    )

    def _resolve(self, name: str, owner: str, origin: CallSite) -> str:
        """Returns the value that a name stands for: if it is a placeholder, `owner`'s labels or boxes."""
        if name not in self.placeholders:
            return name
        reader = self.nodes[0]
        accessor = reader.op.side_outputs[self.placeholders.index(name)]
        if self.kinds[owner] in (Image, Audio):
            name = self.access(owner, accessor, origin)
        elif reader.op.side_outputs != ("labels",):
            raise GraphError(f"{accessor} travel with an image; decode one first")
        self._owners[name] = owner
        return name

    def _own_arguments(self, op: Op, arguments: Mapping[str, Any], origin: CallSite) -> dict[str, Any]:
        """Returns the arguments without those that are ignored, or that a decoder takes for the reader."""
        is_decoder = Encoded in op.inputs.values() and bool(self.nodes)
        ignored = *IGNORED_ARGUMENTS.get(op.name, ()), "device"
        if {Audio, Audio | Column} & {*op.inputs.values()}:
            ignored += IGNORED_FOR_AUDIO
        own = {}
        for name, value in arguments.items():
            if is_decoder and name in DECODER_SOURCE_ARGUMENTS and value in ("", None):
                continue
            if name not in op.arguments and is_decoder and (readers := self._readers_name_for(name)):
                with located(f"{origin.of(name)}: {op.name}:"):
                    self._give_to_reader(readers, value)
            elif name not in op.arguments and name in ignored:
                if value is not None:
                    warn_ignored(f"`{name}` of {op.name}")
            else:
                own[name] = value
        return own

    def _readers_name_for(self, argument: str) -> str | None:
        """Returns the reader's name for a decoder's argument, if any. `file_root` may be its `path`."""
        names = {"file_root": ("file_root", "path"), "file_list_path": ("file_list",)}.get(
            argument, (argument,)
        )
        return next((name for name in names if name in self.nodes[0].op.arguments), None)

    def _give_to_reader(self, name: str, value: Any) -> None:
        """Sets an argument of the reader, which rocAL's programs give to the decoder, or to both."""
        reader = self.nodes[0]
        if (parsed := parse_argument(reader.op, name, value)) == "":
            return
        earlier = reader.given.get(name, parsed)
        if isinstance(parsed, str) and isinstance(earlier, str):
            earlier = parsed if os.path.abspath(earlier or parsed) == os.path.abspath(parsed) else earlier
        # rocAL's readers ignore `stick_to_shard`, and their default is the opposite of its decoders'.
        if earlier != parsed and name != "stick_to_shard":
            raise GraphError(f"`{name}` is {parsed!r} here, but {earlier!r} in the reader; give it once")
        self.nodes[0] = replace(reader, given={**reader.given, name: parsed})
