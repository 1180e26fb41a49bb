"""The items of one call of a transform, as a data set that reads them as the pipeline reads its own."""

import copy
import os
from collections.abc import Iterator, Sequence
from typing import Any, Self, cast

from numpy.typing import NDArray

from rocal_py.codecs import EncodedImage
from rocal_py.codecs.npy import NpyImage
from rocal_py.errors import blaming
from rocal_py.graph.nodes import Graph
from rocal_py.lowering.chunk import Encoded
from rocal_py.sources.annotations import Size
from rocal_py.sources.array_files import ArrayFileSource
from rocal_py.sources.base import Source
from rocal_py.sources.classes import class_names
from rocal_py.sources.datasets import DatasetSource, LabelsOnDemand
from rocal_py.sources.fields import look_up
from rocal_py.sources.item_kinds import Kinds
from rocal_py.sources.item_objects import ObjectOptions
from rocal_py.sources.items import ItemOptions, ItemSource, size_of, unchanged_pixels
from rocal_py.sources.pixels import PixelSource
from rocal_py.sources.storage import locate, read_image_file
from rocal_py.types import ColorFormat


class GivenItems(DatasetSource):
    """A data set of a few items, which are in use only until the call returns, and so are not copied.

    Args:
        items: The items.
        options: How to read them.
        kinds: The kind of each field.
        classes: The name of each label.
        data: The pipeline's own data set, if it has one.
        needs_labels: Whether the graph reads an image's label. If not, that is data like any other.
    """

    def __init__(
        self,
        items: Sequence[Any],
        options: ItemOptions,
        kinds: Kinds,
        classes: Sequence[str],
        data: Source | None,
        needs_labels: bool,
    ) -> None:
        self._data = data
        if isinstance(data, PixelSource):
            self.layout, self.holds_bands = data.layout, data.holds_bands
        if not (needs_labels or {"boxes", "instance_masks"} & {*kinds.values()}):
            kinds = {name: "data" if kind == "labels" else kind for name, kind in kinds.items()}
        super().__init__(items, options, kinds, classes=classes, thread_safe=True)
        self._hold(items)

    def holding(self, items: Sequence[Any]) -> Self:
        """Returns a data set of other items, which must have the form of these."""
        other = copy.copy(self)
        other._hold(items)
        return other

    def scale_of(self, name: str) -> int:
        """Returns the sides of a second image over those of the main one."""
        return self._further.layer_forms[name].scale

    def size_of(self, sample: int) -> Size:
        """Returns the height and width of an item's image."""
        assert self.item_layout
        return size_of(self.open(look_up(self._dataset[sample], self.item_layout.image)))

    def arrays(self) -> Iterator[NDArray[Any]]:
        """Yields the images that are given as arrays or tensors."""
        images = (self.open(self.item(sample, None).image) for sample in range(len(self)))
        return (image for image in images if not isinstance(image, EncodedImage))

    def name(self, sample: int) -> str:
        assert self.item_layout
        image = self._dataset[sample] if self.item_layout.image == "" else None
        return os.fspath(image) if isinstance(image, str | os.PathLike) else f"item {sample}"

    def open(self, value: Any) -> EncodedImage | NDArray[Any]:
        if isinstance(self._data, ArrayFileSource) and isinstance(value, str | os.PathLike | bytes):
            return self._data.pixels_of(value if isinstance(value, bytes) else read_image_file(locate(value)))
        image = super().open(value)
        if isinstance(image, NpyImage) and not self.options.as_files:
            return unchanged_pixels(image)
        return image

    def _hold(self, items: Sequence[Any]) -> None:
        """Takes these items. If they are arrays of one shape, their results stack even without a resize."""
        assert self.item_layout
        self._dataset = items
        self.labels = cast(Any, LabelsOnDemand(self, len(items)))
        vars(self).pop("fields", None)
        shapes = set()
        for sample, item in enumerate(items):
            with blaming(sample, self.name):
                shapes.add(getattr(look_up(item, self.item_layout.image), "shape", ()))
        is_uniform = len(shapes) == 1 and len(shapes.pop()) > 1
        self.options = self.options._replace(size=self.size_of(0) if is_uniform else None)

    def _owned(self, value: Any) -> Any:
        return value


def reading_options(
    graph: Graph, data: Source | None, objects: ObjectOptions
) -> tuple[ItemOptions, Sequence[str]]:
    """Returns how a graph's items are read, and the names of their classes. `objects` beats the reader's."""
    reader = graph.reader.constants
    options = ItemOptions(as_files=graph.reader.op.outputs[0] is Encoded)
    if graph.reader.op.name == "readers.dataset":
        unset = (name for name, value in objects._asdict().items() if value is None)
        objects = objects._replace(**{name: reader[name] for name in unset})
        options = ItemOptions(reader["layout"], None, reader["normalized"], reader["output_type"])
    if isinstance(data, PixelSource):
        channels, dtype, max_value = data.pixel_type
        color_format = data.options.color_format if isinstance(data, ItemSource) else ColorFormat.RGB
        is_gray = channels == 1 and color_format is not ColorFormat.UNCHANGED
        options = options._replace(
            normalized=max_value is None if "float" in dtype else None,  # whatever these few images suggest
            color_format=ColorFormat.GRAY if is_gray else color_format,
        )
    classes = data.classes if data else class_names(reader.get("classes"))
    # Albumentations and torchvision pad masks with 0, and a few masks cannot show whether 255 is free.
    return options._replace(objects=objects, mask_padding=0), classes
