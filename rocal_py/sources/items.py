"""The base of data sets that give one item at a time: an image in any form, and what goes with it."""

import contextlib
import functools
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs import EncodedImage
from rocal_py.codecs.array import ArrayImage
from rocal_py.codecs.image import upright
from rocal_py.codecs.jpeg.image import JpegImage
from rocal_py.errors import DataError, SourceError, blaming
from rocal_py.parameters.stream import Samples
from rocal_py.sources.annotations import Integers, Size
from rocal_py.sources.arrays import as_labels
from rocal_py.sources.classes import NO_LABEL
from rocal_py.sources.fields import DataField, Field
from rocal_py.sources.item_fields import FieldOptions, ItemFields, SizedValues
from rocal_py.sources.item_kinds import Kinds
from rocal_py.sources.item_objects import ObjectOptions
from rocal_py.sources.item_values import channels_last, is_path, is_tensor, opened, read_paths
from rocal_py.sources.pixel_types import PixelType, image_dtype, probe_ids, to_kernel_dtype
from rocal_py.sources.pixels import PixelSource
from rocal_py.system.forking import Lock
from rocal_py.types import ColorFormat, Layout

MAX_TRIES = 16
"""How many items are tried for a good one that shows the format. If all are bad, the data set is refused."""


class Item(NamedTuple):
    """One sample, in the form in which its data set gives it."""

    image: Any
    """An array or a tensor of pixels; or an image: a Pillow image, a path, or a file's bytes."""
    label: Any = NO_LABEL
    others: Mapping[str, Any] = {}
    """The values of the fields that `ItemSource.kinds` names."""


class ItemOptions(NamedTuple):
    """The reader's arguments that describe the items."""

    layout: Layout | None = None
    """The order of an array's axes. By default channels are first in a torch tensor, and otherwise last."""
    size: tuple[int, int] | None = None
    """The height and width that every image must have, if all have the same."""
    normalized: bool | None = None
    """Whether floats have no bounds (True) or are pixels from 0 to 1 (False). None lets the values decide."""
    color_format: ColorFormat = ColorFormat.RGB
    """What encoded images and Pillow images are decoded to."""
    objects: ObjectOptions = ObjectOptions()
    mask_padding: int | None = None
    """See `FieldOptions`."""
    as_files: bool = False
    """Whether even arrays are given as `EncodedImage`s, for a graph that has a decoder."""


class Items(NamedTuple):
    """The items of a chunk, opened and checked."""

    images: list[Any]
    """Arrays of (height, width, channels), or `EncodedImage`s."""
    labels: NDArray[Any]
    fields: dict[str, Field]
    """The others, with a row for each item."""


class ItemSource(PixelSource):
    """A source that gets each sample's fields together, as an `Item`.

    A subclass implements `item`, and calls `_infer_format` as soon as that works.
    """

    encoded: bool
    """Whether the items are encoded images or Pillow images, which need decoding, and not arrays."""
    spatial_label_hint = ""
    """For messages, why the labels seem to be boxes, masks or points, such as their key; or else empty."""
    is_planar = False
    """Whether the arrays usually lie in memory a channel after another. Kernels then read them so."""
    kinds: Kinds = {}  # noqa: RUF012
    """The kind of each field that an item has besides its image and its label."""
    _thread_safe = False
    """Whether items may be made at once. If so, making one cannot overwrite the file of another."""
    _has_paths = False
    """Whether the images are paths that can wait until a chunk's items are all there."""

    def __init__(self, options: ItemOptions) -> None:
        self.options = options
        self._lock = Lock()

    @abstractmethod
    def item(self, sample: int, epoch: int | None) -> Item:
        """Returns a sample's image and label as the data set gives them.

        Args:
            sample: The sample's id.
            epoch: The epoch that the item is for, or None if it is wanted out of turn, as a repeated sample
                is. Only a sequential source needs this.
        """

    def read_samples(self, samples: Samples) -> Items:
        """Returns the items of a chunk, as `read_items` does. A source with random draws overrides this."""
        epochs = [None if repeated else samples.epoch for repeated in samples.occurrences.tolist()]
        return self.read_items(samples.ids.tolist(), epochs)

    def read_items(self, ids: list[int], epochs: list[int | None]) -> Items:
        """Asks for each item once, and returns all their fields.

        Args:
            ids: The samples to read.
            epochs: The epoch for each sample, as `item` takes it.

        Raises:
            DataError: An item cannot be read, or its format is unlike the first item's. The error blames the
                sample.
        """
        items = map(self.item, ids, epochs)
        return self._collect(ids, _with_files([*items]) if self._has_paths and len(ids) > 1 else items)

    def _collect(self, ids: list[int], items: Iterable[Item]) -> Items:
        """Opens and checks each of these samples' items, as it comes."""
        images = []
        others = []
        labels = np.empty((len(ids), *self._first_label.shape), self._first_label.dtype)
        for row, (sample, item) in enumerate(zip(ids, items, strict=True)):
            with blaming(sample, self.name):
                images.append(image := self.open(item.image))
                labels[row] = self._checked_label(item.label)
                self._check_image(image)
            others.append(SizedValues(item.others, size_of(image)))
        return Items(images, labels, self._further.read(others, lambda row: blaming(ids[row], self.name)))

    def _own_fields(self) -> dict[str, Field]:
        others = {
            name: DataField(kind, functools.partial(self._plain_values, name))
            if kind == "data"
            else Field(kind)
            for name, kind in self.kinds.items()
        }
        return {"image": ItemField("image"), "labels": DataField("labels", self._labels_of), **others}

    def _labels_of(self, ids: Integers) -> list[Any]:
        return [self.item(sample, None).label for sample in ids.tolist()]

    def _plain_values(self, name: str, ids: Integers) -> list[Any]:
        return [*self.read_items(ids.tolist(), [None] * len(ids)).fields[name].values(np.arange(len(ids)))]

    def _infer_format(self) -> int:
        """Takes the format of images and labels from the first good item, and returns that item's id."""
        errors = []
        for sample in range(min(len(self), MAX_TRIES)):
            try:
                item = self.item(sample, 0)
                with blaming(sample, self.name):
                    image = self.open(item.image)
                    self._first_label = as_labels([item.label])[0]
            except DataError as error:
                errors.append(error)
            else:
                self._set_pixel_type(image, sample)
                self._has_paths = is_path(item.image) and self._thread_safe
                layout, _, normalized, _, objects, mask_padding, _ = self.options
                options = FieldOptions(objects, mask_padding, layout, normalized, self.classes)
                self._further = ItemFields(self.kinds, options, functools.partial(self._probe, sample))
                return sample
        raise errors[0] if errors else SourceError("the data set is empty")

    def _set_pixel_type(self, image: EncodedImage | NDArray[Any], sample: int) -> None:
        """Sets `encoded` and `pixel_type` from the first good image, and for floats from a few later ones."""
        self.encoded = isinstance(image, EncodedImage)
        if isinstance(image, EncodedImage):
            self.pixel_type = PixelType(
                1 if self.options.color_format is ColorFormat.GRAY else 3, "uint8", 255
            )
            return
        images: list[Any] = [image]
        if image.dtype.kind == "f" and self.options.normalized is None and not self.sequential:
            # One image cannot show the range of the values, since it may be all dark.
            for other in (other for other in probe_ids(len(self)) if other > sample):
                with contextlib.suppress(DataError):  # a bad item is reported when a batch needs it
                    images.append(self.open(self.item(other, 0).image))
        arrays = [opened for opened in images if isinstance(opened, np.ndarray)]
        self.pixel_type = PixelType.of(arrays, self.options.normalized)

    def _probe(self, first: int) -> Iterator[SizedValues]:
        """Yields the first good item, and then a few others."""
        for sample in first, *(other for other in probe_ids(len(self)) if other > first):
            with contextlib.suppress(DataError):  # a bad item is reported when a batch needs it
                item = self.item(sample, 0)
                yield SizedValues(item.others, size_of(self.open(item.image)))

    def open(self, value: Any) -> EncodedImage | NDArray[Any]:
        """Returns an item's image as an `EncodedImage`, or as an array of (height, width, channels)."""
        options = self.options
        image = opened(value, alone={*self.kinds.values()} <= {"data"})
        if isinstance(image, EncodedImage):
            return unchanged_pixels(image) if options.color_format is ColorFormat.UNCHANGED else image
        pixels = channels_last(image, options.layout, planar=is_tensor(value))
        pixels = pixels.astype(image_dtype(pixels.dtype), copy=False)
        return ArrayImage(pixels) if options.as_files else pixels

    def _checked_label(self, given: Any) -> NDArray[Any]:
        """Returns a label as an array, or raises `SourceError` if it is unlike the first item's label."""
        label: NDArray[Any] = as_labels([given])[0]
        if label.shape != self._first_label.shape or not np.can_cast(
            label.dtype, self._first_label.dtype, "same_kind"
        ):
            raise SourceError(
                f"its label is {label.dtype} {label.shape}, "
                f"but the first item's is {self._first_label.dtype} {self._first_label.shape}"
            )
        return label

    def _check_image(self, image: EncodedImage | NDArray[Any]) -> None:
        """Raises `SourceError` if an image is unlike the first item's, or is not of the stated `size`."""
        if isinstance(image, EncodedImage) != self.encoded:
            raise SourceError("a data set holds arrays or images, but this one has both")
        if not isinstance(image, EncodedImage):
            self.pixel_type.check(image, self.options.normalized)
        if self.options.size not in (None, size := size_of(image)):
            raise SourceError(f"its height and width are {size}, but `size` is {self.options.size}")


@dataclass(frozen=True, eq=False)
class ItemField(Field):
    """An item's image. `ItemSource.read_items` gives it together with the item's other fields."""


def _with_files(items: Sequence[Item]) -> list[Item]:
    """Reads and opens the items' local files together. A path that fails here stays as it is."""
    files = read_paths([item.image for item in items])
    return [
        Item(jpeg or file or item.image, item.label, item.others)
        for item, file, jpeg in zip(items, files, JpegImage.of_baseline(files), strict=True)
    ]


def unchanged_pixels(image: EncodedImage) -> NDArray[Any]:
    """Returns an image's stored numbers as (height, width, channels), turned upright by its orientation."""
    return upright(to_kernel_dtype(image.stored_values()), image.orientation)


def size_of(image: EncodedImage | NDArray[Any]) -> Size:
    """Returns an image's height and width once it is upright."""
    if not isinstance(image, EncodedImage):
        return image.shape[0], image.shape[1]
    return (image.width, image.height) if image.orientation >= 5 else (image.height, image.width)
