"""Any images of a graph, each with all that travels with it, whether or not those are outputs."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.engine.batch import Batch
from rocal_py.errors import GraphError
from rocal_py.graph.lowering import probe
from rocal_py.graph.nodes import Graph, Node, flatten
from rocal_py.lowering.image import Image
from rocal_py.ops.declare import OPS
from rocal_py.pipeline import Pipeline
from rocal_py.plan.format import Format
from rocal_py.sources.annotations import Annotations
from rocal_py.types import Layout

_IN_PIXELS = {"format": "xyxy", "normalized": False}


@dataclass(frozen=True)
class Scene:
    """One image of one sample. What its data set lacks is None."""

    image: NDArray[Any]
    format: Format
    labels: NDArray[Any]
    boxes: NDArray[np.float32] | None = None
    crowd: NDArray[np.bool_] | None = None
    keypoints: NDArray[np.float32] | None = None
    mask: NDArray[Any] | None = None
    instance_masks: NDArray[np.uint8] | None = None

    @property
    def size(self) -> tuple[int, int]:
        """Width and height."""
        height, width = self.image.shape[1:] if self.format.layout is Layout.NCHW else self.image.shape[:2]
        return width, height

    def pixels(self) -> NDArray[np.uint8]:
        """As 8-bit RGB, or grey, with normalising undone. Values that are no pixels span black to white."""
        format = self.format
        if not holds_pixels(format):
            values = self.image.astype(np.float32)
            finite = values[np.isfinite(values)]
            low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 0)
            gain = 255 / (high - low or 1)
            format = replace(format, max_value=None, mean=(-low * gain,), std=(gain,))
        return format.to_pixels(np.nan_to_num(self.image))


class Scenes:
    """`graph` gives the images of these names, with the draws that the pipeline's own graph makes."""

    def __init__(self, pipe: Pipeline, names: Iterable[str]) -> None:
        self._names, graph = list(names), pipe.graph
        self._values = probe(graph, pipe.source)
        self._parts = {name: _carried_by(self._values[name], pipe.source.annotations) for name in self._names}
        added = {name: [_access(name, part, graph) for part in parts] for name, parts in self._parts.items()}
        outputs = {
            f"scene{k}": (name, *(node.name for node in added[name])) for k, name in enumerate(self._names)
        }
        self.graph = replace(graph, nodes=(*graph.nodes, *itertools.chain(*added.values()))).giving(outputs)

    def of(self, batch: Batch, row: int) -> list[Scene]:
        """One for each name, from a batch of `graph`."""
        return [
            Scene(
                images[row],
                self._values[name].format,
                **{part: rows[row] for part, rows in zip(self._parts[name], carried, strict=True)},
            )
            for name, (images, *carried) in zip(self._names, batch, strict=True)
        ]


def holds_pixels(format: Format) -> bool:
    """Depth and a sensor's bands do not, nor do values normalised in a way that cannot be undone."""
    unknown = format.max_value is None and not any(format.mean) and set(format.std) == {1}
    measured = format.integer and format.dtype != "uint8" and format.channels != 3
    return not (unknown or measured)


def _carried_by(image: Image, annotations: Annotations | None) -> list[str]:
    """The accessors that work on this image."""
    parts = ["labels"]
    if annotations and annotations.objects and "instances" in image.annotations:
        parts += ["boxes", "crowd"]
        parts += ["keypoints"] * (annotations.objects.keypoints is not None)
        parts += ["instance_masks"] * (annotations.instance_masks is not None)
    if annotations and annotations.semantic_mask and "history" in image.annotations:
        parts.append("mask")
    return parts


def _access(image: str, accessor: str, graph: Graph) -> Node:
    arguments = _IN_PIXELS if accessor == "boxes" else {}
    return Node(OPS[accessor], (image,), (f"{image}'s {accessor}",), arguments, {}, graph.reader.origin)


def output_images(pipe: Pipeline) -> dict[str, str]:
    """The value behind each output that is an image, by a title such as `images` or `views[2]`."""
    images = {
        field if isinstance(output, str) else f"{field}[{k}]": name
        for field, output in pipe.graph.outputs.items()
        for k, name in enumerate(flatten(output))
        if pipe.format_of(name)
    }
    if not images:
        raise GraphError("none of the pipeline's outputs is an image")
    return images
