"""Names a pipeline's outputs: as the fields of a batch, and as the titles of previews."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from rocal_py.errors import GraphError
from rocal_py.graph.builder import Builder
from rocal_py.graph.nodes import Graph, Output, flatten
from rocal_py.graph.tracing import DataNode, caller
from rocal_py.lowering.audio import Audio
from rocal_py.lowering.image import Image


def named_outputs(builder: Builder, unnamed: Sequence[Any], named: Mapping[str, Any]) -> dict[str, Output]:
    """Returns the outputs by field, for the arguments of `Pipeline.set_outputs`.

    Raises:
        GraphError: An output is no node of this builder.
    """
    outputs: dict[str, Output] = {}
    for given in unnamed:
        output = _output(builder, given)
        stem = field = _field_name(builder, flatten(output)[0])
        while field in outputs or field in named:
            field = f"{stem}_{len(outputs)}" if field == stem else f"{field}_"
        outputs[field] = output
    return outputs | {field: _output(builder, given) for field, given in named.items()}


def titled_outputs(graph: Graph) -> dict[str, str]:
    """Returns the graph's name for each value that it outputs, by a title such as `images` or `views[2]`."""
    return {
        field if isinstance(output, str) else f"{field}[{k}]": name
        for field, output in graph.outputs.items()
        for k, name in enumerate(flatten(output))
    }


def _output(builder: Builder, given: Any) -> Output:
    """Returns the name of a node, or the names of a list of them."""
    if isinstance(given, list | tuple) and given:
        return tuple(name for item in given for name in flatten(_output(builder, item)))
    if not isinstance(given, DataNode) or given.builder is not builder:
        raise GraphError(f"{caller().of()}: the output {given!r} is no node of this pipeline")
    return given.name


def _field_name(builder: Builder, name: str) -> str:
    """Returns the name of a batch's field for a value that the user has not named."""
    node = next(node for node in builder.nodes if name in node.outputs)
    name = re.sub(r"^field#\d+$", lambda _: f"field_{node.given['key']}".replace("_", ".", 1), name)
    if match := re.search(r"(^|\.)([^\W\d_]\w*)$", name):
        return match[2]
    usual: dict[type, str] = {Image: "images", Audio: "audio"}
    return usual.get(builder.kinds[name]) or re.sub(r"\W+|#\d+$", "_", name).strip("_")
