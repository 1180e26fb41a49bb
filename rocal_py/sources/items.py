"""Data sets that are fetched one item at a time: arrays, or images in any form, each with its label."""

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
from rocal_py.sources.pixel_types import PixelType, computable, image_dtype, spread
from rocal_py.sources.pixels import PixelSource
from rocal_py.sources.storage import locate, read_image_file
from rocal_py.system.forking import Lock
from rocal_py.types import ColorFormat, Layout

_TRIES = 16
"""The first item that loads says what all are like. This many bad ones mean that the data set is bad."""


class Item(NamedTuple):
    image: Any
    """An array or a tensor of pixels; or an image: a Pillow image, a path, or a file's bytes."""
    label: Any = NO_LABEL


class ItemOptions(NamedTuple):
    """What the user says of the items."""

    layout: Layout | None = None
    """Of arrays. By default a torch tensor has its channels first, and any other array last."""
    size: tuple[int, int] | None = None
    normalized: bool | None = None
    color_format: ColorFormat = ColorFormat.RGB
    """What images are decoded to."""


class ItemSource(PixelSource):
    """A subclass calls `_inspect` once it can give items."""

    encoded: bool
    """Whether the items are images, and not arrays."""
    placed_label = ""
    """What shows that the labels may be boxes, masks or points, such as their name."""

    def __init__(self, options: ItemOptions) -> None:
        self.options = options
        self._lock = Lock()

    @abstractmethod
    def item(self, sample: int, epoch: int | None) -> Item:
        """As the data set gives it. `epoch` is None for a sample that is wanted out of turn."""

    def read_items(self, ids: list[int], epochs: list[int | None]) -> dict[str, Any]:
        """Asks for each item once, and returns the values of all its `ItemField`s, by name.

        The images are a list of arrays of (height, width, channels), or of `EncodedImage`s. Each is checked
        to be like the first item's.
        """
        images = []
        labels = np.empty((len(ids), *self._label.shape), self._label.dtype)
        for row, (sample, epoch) in enumerate(zip(ids, epochs, strict=True)):
            item = self.item(sample, epoch)
            with blaming(sample, self.name):
                images.append(image := self._open(item.image))
                labels[row] = self._checked_label(item.label)
                self._check(image)
        return {"image": images, "labels": labels}

    def _own_fields(self) -> dict[str, Field]:
        return {"image": ItemField("image", self), "labels": ItemField("labels", self)}

    def _inspect(self) -> int:
        """Takes the format from the first good item, and gives its id."""
        errors = []
        for sample in range(min(len(self), _TRIES)):
            try:
                item = self.item(sample, 0)
                with blaming(sample, self.name):
                    image, self._label = self._open(item.image), as_labels([item.label])[0]
            except DataError as error:
                errors.append(error)
            else:
                self._adopt(image, sample)
                return sample
        raise errors[0] if errors else SourceError("the data set is empty")

    def _adopt(self, image: EncodedImage | NDArray[Any], sample: int) -> None:
        self.encoded = isinstance(image, EncodedImage)
        if isinstance(image, EncodedImage):
            self.pixel_type = PixelType(
                1 if self.options.color_format is ColorFormat.GRAY else 3, "uint8", 255
            )
            return
        images: list[Any] = [image]
        if image.dtype.kind == "f" and self.options.normalized is None and not self.sequential:
            for other in (other for other in spread(len(self)) if other > sample):  # one may be all dark
                with contextlib.suppress(DataError):  # a bad item is reported when its turn comes
                    images.append(self._open(self.item(other, 0).image))
        self.pixel_type = PixelType.of(
            [one for one in images if isinstance(one, np.ndarray)], self.options.normalized
        )

    def _open(self, image: Any) -> EncodedImage | NDArray[Any]:
        if isinstance(image, Image.Image):
            return self._as_asked(LoadedImage(image))
        if isinstance(image, str | os.PathLike):
            image = read_image_file(locate(image))
        if isinstance(image, bytes | bytearray | memoryview):
            return self._as_asked(open_image(bytes(image)))
        if not hasattr(image, "__array__"):
            raise SourceError(
                f"it is {type(image).__name__}, not a Pillow image, an array, a tensor, bytes or a path"
            )
        array, layout = np.asarray(image), self.options.layout
        if array.ndim == 1 and array.dtype == np.uint8:
            return self._as_asked(open_image(array.tobytes()))
        return _pixels(array, layout, planar=hasattr(image, "requires_grad"))

    def _as_asked(self, image: EncodedImage) -> EncodedImage | NDArray[Any]:
        if self.options.color_format is ColorFormat.UNCHANGED:
            return unchanged_pixels(image)
        return image

    def _checked_label(self, given: Any) -> NDArray[Any]:
        label: NDArray[Any] = as_labels([given])[0]
        if label.shape != self._label.shape or not np.can_cast(label.dtype, self._label.dtype, "same_kind"):
            raise SourceError(
                f"its label is {label.dtype} {label.shape}, "
                f"but the first item's is {self._label.dtype} {self._label.shape}"
            )
        return label

    def _check(self, image: EncodedImage | NDArray[Any]) -> None:
        if isinstance(image, EncodedImage) != self.encoded:
            raise SourceError("a data set holds arrays or images, but this one has both")
        if isinstance(image, EncodedImage):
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
    """An image's stored numbers, turned upright."""
    return upright(computable(image.stored_values()), image.orientation)


def _pixels(array: NDArray[Any], layout: Layout | None, planar: bool) -> NDArray[Any]:
    """As (height, width, channels). `planar` is the guess for where no layout is given."""
    if array.ndim not in (2, 3):
        raise SourceError(f"an image has two or three axes, but this has the shape {array.shape}")
    if array.ndim == 3 and (planar if layout is None else layout is Layout.NCHW):
        array = array.transpose(1, 2, 0)
    array = np.atleast_3d(array)
    if layout is None and array.shape[2] > 4 and array.shape[1 if planar else 0] <= 4:
        raise SourceError(f"it would have {array.shape[2]} channels; say where they are: `nchw` or `nhwc`")
    check_size(array.shape[1], array.shape[0] * bool(array.size))
    return array.astype(image_dtype(array.dtype), copy=False)
