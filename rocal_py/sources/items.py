"""Data sets that are fetched one item at a time: arrays, or pictures in any form, each with its label."""

import contextlib
import os
from abc import abstractmethod
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rocal_py.codecs import Color, EncodedImage, Patch, Window, open_image
from rocal_py.codecs.image import check_size, upright
from rocal_py.codecs.pillow import LoadedImage
from rocal_py.errors import DataError, SourceError
from rocal_py.forking import Lock
from rocal_py.sources.arrays import as_labels
from rocal_py.sources.classes import NO_LABEL
from rocal_py.sources.pixel_types import PixelType, computable, image_dtype, spread
from rocal_py.sources.pixels import PixelSource
from rocal_py.sources.storage import locate, read_image_file
from rocal_py.types import ColorFormat, Layout

_TRIES = 16
"""The first item that loads says what all are like. This many bad ones mean that the data set is bad."""


class Item(NamedTuple):
    image: Any
    """An array or a tensor of pixels; or a picture: a Pillow image, a path, or a file's bytes."""
    label: Any = NO_LABEL


class Form(NamedTuple):
    """What the user says of the items."""

    layout: Layout | None = None
    """Of arrays. By default a torch tensor has its channels first, and any other array last."""
    size: tuple[int, int] | None = None
    normalized: bool | None = None
    color_format: ColorFormat = ColorFormat.RGB
    """What pictures are decoded to."""


class ItemSource(PixelSource):
    """A subclass calls `_inspect` once it can give items."""

    pictures: bool
    """Whether the items are pictures, and not arrays."""
    placed_label = ""
    """What shows that the labels may be boxes, masks or points, such as their name."""

    def __init__(self, form: Form) -> None:
        self.form = form
        self._lock = Lock()

    @abstractmethod
    def item(self, sample: int, epoch: int | None) -> Item:
        """As the data set gives it. `epoch` is None for a sample that is wanted out of turn."""

    def fetch(self, ids: list[int], epochs: list[int | None]) -> tuple[list[Any], NDArray[Any]]:
        """Arrays of (height, width, channels), or pictures, and their labels. All are checked to be alike."""
        images, labels = [], np.empty((len(ids), *self._label.shape), self._label.dtype)
        for row, (sample, epoch) in enumerate(zip(ids, epochs, strict=True)):
            item = self.item(sample, epoch)
            with self.blaming(sample):
                image, labels[row] = self._open(item.image), self._checked_label(item.label)
                self._check(image)
            images.append(OpenPicture(self, sample, image) if self.pictures else image)
        return images, labels

    @contextlib.contextmanager
    def blaming(self, sample: int) -> Iterator[None]:
        try:
            yield
        except DataError as error:
            if (name := self.name(sample)) not in str(error):
                error.args = (f"{name}: {error}",)
            error.sample = sample
            raise

    def _inspect(self) -> int:
        """Takes the format from the first good item, and gives its id."""
        errors = []
        for sample in range(min(len(self), _TRIES)):
            try:
                item = self.item(sample, 0)
                with self.blaming(sample):
                    image, self._label = self._open(item.image), as_labels([item.label])[0]
            except DataError as error:
                errors.append(error)
            else:
                self._adopt(image, sample)
                return sample
        raise errors[0] if errors else SourceError("the data set is empty")

    def _adopt(self, image: EncodedImage | NDArray[Any], sample: int) -> None:
        self.pictures = isinstance(image, EncodedImage)
        if isinstance(image, EncodedImage):
            self.pixel_type = PixelType(1 if self.form.color_format is ColorFormat.GRAY else 3, "uint8", 255)
            return
        images: list[Any] = [image]
        if image.dtype.kind == "f" and self.form.normalized is None and not self.sequential:
            for other in (other for other in spread(len(self)) if other > sample):  # one may be all dark
                with contextlib.suppress(DataError):  # a bad item is reported when its turn comes
                    images.append(self._open(self.item(other, 0).image))
        self.pixel_type = PixelType.of(
            [one for one in images if isinstance(one, np.ndarray)], self.form.normalized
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
        array, layout = np.asarray(image), self.form.layout
        if array.ndim == 1 and array.dtype == np.uint8:
            return self._as_asked(open_image(array.tobytes()))
        return _pixels(array, layout, planar=hasattr(image, "requires_grad"))

    def _as_asked(self, picture: EncodedImage) -> EncodedImage | NDArray[Any]:
        if self.form.color_format is ColorFormat.UNCHANGED:
            return unchanged_pixels(picture)
        return picture

    def _checked_label(self, given: Any) -> NDArray[Any]:
        label: NDArray[Any] = as_labels([given])[0]
        if label.shape != self._label.shape or not np.can_cast(label.dtype, self._label.dtype, "same_kind"):
            raise SourceError(
                f"its label is {label.dtype} {label.shape}, "
                f"but the first item's is {self._label.dtype} {self._label.shape}"
            )
        return label

    def _check(self, image: EncodedImage | NDArray[Any]) -> None:
        if isinstance(image, EncodedImage) != self.pictures:
            raise SourceError("a data set holds arrays or pictures, but this one has both")
        if isinstance(image, EncodedImage):
            size = (image.width, image.height) if image.orientation >= 5 else (image.height, image.width)
        else:
            size = image.shape[:2]
            self.pixel_type.check(image, self.form.normalized)
        if self.form.size not in (None, size):
            raise SourceError(f"its height and width are {size}, but `size` is {self.form.size}")


class OpenPicture:
    """An item that is decoded once the planner knows which part of it is needed."""

    def __init__(self, source: ItemSource, sample: int, image: Any) -> None:
        self._source, self._sample, self._image = source, sample, image
        self.width, self.height = image.width, image.height
        self.orientation, self.max_reduction = image.orientation, image.max_reduction

    def decode(self, window: Window, reduction: int) -> Patch:
        color: Color = "gray" if self._source.pixel_type.channels == 1 else "rgb"
        with self._source.blaming(self._sample):
            patch: Patch = self._image.decode(window, color, reduction)
        return patch


def unchanged_pixels(picture: EncodedImage) -> NDArray[Any]:
    """A picture's stored numbers, turned upright."""
    return upright(computable(picture.stored_values()), picture.orientation)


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
