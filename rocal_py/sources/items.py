"""The base of data sets that give one item at a time: an array or an image in any form, with its label."""

import contextlib
import os
from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rocal_py.codecs import EncodedImage, open_image
from rocal_py.codecs.image import check_size, upright
from rocal_py.codecs.pillow import LoadedImage
from rocal_py.errors import DataError, SourceError, blaming
from rocal_py.sources.arrays import as_labels
from rocal_py.sources.classes import NO_LABEL
from rocal_py.sources.fields import Field
from rocal_py.sources.pixel_types import PixelType, image_dtype, probe_ids, to_kernel_dtype
from rocal_py.sources.pixels import PixelSource
from rocal_py.sources.storage import locate, read_image_file
from rocal_py.system.forking import Lock
from rocal_py.types import ColorFormat, Layout

_MAX_TRIES = 16
"""How many items are tried for a good one that shows the format. If all are bad, the data set is refused."""


class Item(NamedTuple):
    """One sample, in the form in which its data set gives it."""

    image: Any
    """An array or a tensor of pixels; or an image: a Pillow image, a path, or a file's bytes."""
    label: Any = NO_LABEL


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


class ItemSource(PixelSource):
    """A source that gets each sample's image and label together, as an `Item`.

    A subclass implements `item`, and calls `_infer_format` as soon as that works.
    """

    encoded: bool
    """Whether the items are encoded images or Pillow images, which need decoding, and not arrays."""
    spatial_label_hint = ""
    """For messages, why the labels seem to be boxes, masks or points, such as their key; or else empty."""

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

    def read_items(self, ids: list[int], epochs: list[int | None]) -> dict[str, Any]:
        """Asks for each item once, and returns the values of all the source's `ItemField`s, by name.

        Args:
            ids: The samples to read.
            epochs: The epoch for each sample, as `item` takes it.

        Returns:
            Under "image", a list of (height, width, channels) arrays or of `EncodedImage`s. Under "labels",
                an array with a row for each sample.

        Raises:
            DataError: An item cannot be read, or its format is unlike the first item's. The error blames the
                sample.
        """
        images = []
        labels = np.empty((len(ids), *self._first_label.shape), self._first_label.dtype)
        for row, (sample, epoch) in enumerate(zip(ids, epochs, strict=True)):
            item = self.item(sample, epoch)
            with blaming(sample, self.name):
                images.append(image := self._open(item.image))
                labels[row] = self._checked_label(item.label)
                self._check_image(image)
        return {"image": images, "labels": labels}

    def _own_fields(self) -> dict[str, Field]:
        return {"image": ItemField("image", self), "labels": ItemField("labels", self)}

    def _infer_format(self) -> int:
        """Takes the format of images and labels from the first good item, and returns that item's id."""
        errors = []
        for sample in range(min(len(self), _MAX_TRIES)):
            try:
                item = self.item(sample, 0)
                with blaming(sample, self.name):
                    image = self._open(item.image)
                    self._first_label = as_labels([item.label])[0]
            except DataError as error:
                errors.append(error)
            else:
                self._set_pixel_type(image, sample)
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
                    images.append(self._open(self.item(other, 0).image))
        arrays = [opened for opened in images if isinstance(opened, np.ndarray)]
        self.pixel_type = PixelType.of(arrays, self.options.normalized)

    def _open(self, image: Any) -> EncodedImage | NDArray[Any]:
        """Returns an item's image as an `EncodedImage`, or as an array of (height, width, channels)."""
        if isinstance(image, Image.Image):
            return self._decode_if_unchanged(LoadedImage(image))
        if isinstance(image, str | os.PathLike):
            image = read_image_file(locate(image))
        if isinstance(image, bytes | bytearray | memoryview):
            return self._decode_if_unchanged(open_image(bytes(image)))
        if not hasattr(image, "__array__"):
            raise SourceError(
                f"it is {type(image).__name__}, not a Pillow image, an array, a tensor, bytes or a path"
            )
        array = np.asarray(image)
        if array.ndim == 1 and array.dtype == np.uint8:  # a file's bytes
            return self._decode_if_unchanged(open_image(array.tobytes()))
        is_tensor = hasattr(image, "requires_grad")
        return _channels_last(array, self.options.layout, planar=is_tensor)

    def _decode_if_unchanged(self, image: EncodedImage) -> EncodedImage | NDArray[Any]:
        """Returns the image's stored numbers if the colour format is `UNCHANGED`, or else the image."""
        if self.options.color_format is ColorFormat.UNCHANGED:
            return unchanged_pixels(image)
        return image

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
        if isinstance(image, EncodedImage):
            # EXIF orientations from 5 on swap the sides.
            size = (image.width, image.height) if image.orientation >= 5 else (image.height, image.width)
        else:
            size = image.shape[:2]
            self.pixel_type.check(image, self.options.normalized)
        if self.options.size not in (None, size):
            raise SourceError(f"its height and width are {size}, but `size` is {self.options.size}")


@dataclass(frozen=True, eq=False)
class ItemField(Field):
    """A part of an item. `ItemSource.read_items` gives all such fields of a sample together."""

    items: ItemSource


def unchanged_pixels(image: EncodedImage) -> NDArray[Any]:
    """Returns an image's stored numbers as (height, width, channels), turned upright by its orientation."""
    return upright(to_kernel_dtype(image.stored_values()), image.orientation)


def _channels_last(array: NDArray[Any], layout: Layout | None, planar: bool) -> NDArray[Any]:
    """Returns an array as (height, width, channels), in a type that kernels read.

    `planar` says whether the channels are taken to come first if no `layout` is given.
    """
    if array.ndim not in (2, 3):
        raise SourceError(f"an image has two or three axes, but this has the shape {array.shape}")
    if array.ndim == 3 and (planar if layout is None else layout is Layout.NCHW):
        array = array.transpose(1, 2, 0)
    array = np.atleast_3d(array)
    if layout is None and array.shape[2] > 4 and array.shape[1 if planar else 0] <= 4:
        raise SourceError(f"it would have {array.shape[2]} channels; say where they are: `nchw` or `nhwc`")
    check_size(array.shape[1], array.shape[0] if array.size else 0)  # an array with no channels is empty too
    return array.astype(image_dtype(array.dtype), copy=False)
