"""Gets any image of a graph together with its annotations, even if the pipeline does not output them.

Previews and export are built on this.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.engine.batch import Batch, rows_at
from rocal_py.errors import GraphError
from rocal_py.graph.lowering import probe
from rocal_py.graph.nodes import Output
from rocal_py.graph.output_names import titled_outputs
from rocal_py.lowering.annotations.instances import instances_of
from rocal_py.lowering.image import Image
from rocal_py.pipeline import Pipeline
from rocal_py.plan.format import Format
from rocal_py.sources.base import Source
from rocal_py.sources.fields import names_of_kind

_BOXES_IN_PIXELS: dict[str, Any] = {"format": "xyxy", "normalized": False}


@dataclass(frozen=True)
class AnnotatedImage:
    """One image of one sample, with its annotations. Those that the data set lacks are None.

    Boxes are left, top, right and bottom, in pixels.
    """

    image: NDArray[Any]
    format: Format
    labels: NDArray[Any]
    boxes: NDArray[np.float32] | None = None
    corners: NDArray[np.float32] | None = None
    """(objects, 8), if the boxes are rotated."""
    crowd: NDArray[np.bool_] | None = None
    keypoints: NDArray[np.float32] | None = None
    points: NDArray[np.float32] | None = None
    """Keypoints that belong to no box."""
    mask: NDArray[Any] | None = None
    instance_masks: NDArray[np.uint8] | None = None

    @property
    def size(self) -> tuple[int, int]:
        """The image's width and height."""
        return self.image.shape[self.format.axes.index("W")], self.image.shape[self.format.axes.index("H")]

    def frames(self) -> list["AnnotatedImage"]:
        """Returns each frame of a clip as an image. An image is its own only frame."""
        if not self.format.frames:
            return [self]
        frames = np.moveaxis(self.image, self.format.axes.index("F"), 0)
        return [replace(self, image=frame, format=replace(self.format, frames=0)) for frame in frames]

    def pixels(self) -> NDArray[np.uint8]:
        """Returns the image for display: uint8, (height, width, channels), with normalising undone.

        Values that are not ordinary pixels (see `holds_pixels`) are stretched to span black to white.
        """
        format = self.format
        if not holds_pixels(format):
            values = self.image.astype(np.float32)
            finite = values[np.isfinite(values)]
            low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 0)
            gain = 255 / (high - low or 1)
            format = replace(format, max_value=None, mean=(-low * gain,), std=(gain,))
        return format.to_pixels(np.nan_to_num(self.image))


class ImageExtractor:
    """A variant of a pipeline's graph that outputs chosen images with their annotations.

    Make a batch of `graph`, and call `extract` on it. The random draws are those of the pipeline's own graph.

    Args:
        pipe: The pipeline.
        names: The names of the graph's values to extract. Each must be an image.
    """

    def __init__(self, pipe: Pipeline, names: Iterable[str]) -> None:
        self._names = list(names)
        graph = pipe.graph
        self._values = probe(graph, pipe.source)
        self._accessors = {name: _accessors_of(self._values[name], pipe.source) for name in self._names}
        outputs: dict[str, Output] = {}
        for k, name in enumerate(self._names):
            results = [name]
            for accessor, arguments in self._accessors[name].values():
                graph, result = graph.with_accessor(name, accessor, **arguments)
                results.append(result)
            outputs[f"scene{k}"] = tuple(results)
        columns = {
            node.name for node in graph.live if node.op.name == "field" and not pipe.format_of(node.name)
        }
        self._fields = {field: name for field, name in graph.outputs.items() if name in columns}
        outputs |= {f"field{k}": name for k, name in enumerate(self._fields.values())}
        self.graph = graph.giving(outputs)

    def fields(self, batch: Batch, row: int) -> dict[str, Any]:
        """Returns one sample's values of the pipeline's outputs that are fields and no images, by output."""
        columns = batch[len(self._names) :]
        return {field: rows_at(rows, row) for field, rows in zip(self._fields, columns, strict=True)}

    def extract(self, batch: Batch, row: int) -> list[AnnotatedImage]:
        """Returns an annotated image for each name, from one row of a batch of `graph`."""
        return [
            AnnotatedImage(
                images[row],
                self._values[name].format,
                **{
                    accessor: rows[row]
                    for accessor, rows in zip(self._accessors[name], annotations, strict=True)
                },
            )
            for name, (images, *annotations) in zip(self._names, batch, strict=False)
        ]


def holds_pixels(format: Format) -> bool:
    """Whether values of this format can be turned back into ordinary 8-bit pixels.

    Depth and a sensor's bands cannot, nor can values that were normalised in a way that cannot be undone.
    """
    is_unknown_scale = format.max_value is None and not format.is_normalized
    is_measurement = format.integer and format.dtype != "uint8" and format.channels != 3
    return not (is_unknown_scale or is_measurement)


def _accessors_of(image: Image, source: Source) -> dict[str, tuple[str, dict[str, Any]]]:
    """Returns the accessor op, with its arguments, for each part of an `AnnotatedImage` that there is."""
    names = ["labels"]
    if "instances" in image.annotations:
        names += ["crowd", "boxes"]
        names += ["keypoints"] * bool(instances_of(image).rows.keypoints.shape[1])
        names += ["instance_masks"] * bool(names_of_kind(source.fields, "instance_masks"))
    accessors = {name: (name, _BOXES_IN_PIXELS if name == "boxes" else {}) for name in names}
    if "instances" in image.annotations and instances_of(image).rows.are_rotated:
        accessors["corners"] = "boxes", _BOXES_IN_PIXELS | {"format": "xyxyxyxy"}
    if "points" in image.annotations:
        accessors["points"] = "keypoints", {}
    if "history" in image.annotations and (masks := names_of_kind(source.fields, "mask")):
        accessors["mask"] = "field", {"key": "mask" if "mask" in masks else masks[0]}
    return accessors


def output_images(pipe: Pipeline) -> dict[str, str]:
    """Returns the graph's name for each output that is an image, by a title such as `images` or `views[2]`.

    Raises:
        GraphError: No output is an image.
    """
    images = {title: name for title, name in titled_outputs(pipe.graph).items() if pipe.format_of(name)}
    if not images:
        raise GraphError("none of the pipeline's outputs is an image")
    return images
