"""Reads masks from image files, and other images whose stored values must arrive unchanged."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs import EncodedImage, open_image
from rocal_py.codecs.plain_png import stored_planes
from rocal_py.errors import DataError, GraphError, SourceError, StorageError
from rocal_py.sources.annotations import IGNORED, Integers, Size, check_size
from rocal_py.sources.color_maps import ColorMap
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.pixel_types import probe_ids, to_kernel_dtype

PADDING_ADVICE = "give each op that pads the id to ignore, as in `fill_value: {image: 0, mask: -100}`"


def read_values(files: EncodedSource, sample: int) -> NDArray[Any]:
    """Returns the stored numbers of a sample's image, without applying any palette.

    The shape is (height, width) for an image of one channel, and otherwise (height, width, channels).
    """
    with opened(files, sample) as image:
        values = to_kernel_dtype(image.stored_values())
    return values[..., 0] if values.shape[2] == 1 else values


@contextlib.contextmanager
def opened(files: EncodedSource, sample: int) -> Iterator[EncodedImage]:
    """Opens a sample's encoded image. A `DataError` in the `with` block gets the sample's name."""
    data = files.read(sample)
    with prefix_errors(files.name(sample)):
        yield open_image(data)


@contextlib.contextmanager
def prefix_errors(name: str) -> Iterator[None]:
    """Puts `name` in front of the message of a `DataError` that the `with` block raises."""
    try:
        yield
    except DataError as error:
        raise type(error)(f"{name}: {error}") from error


class MaskFiles:
    """A mask file for each sample, read as an array of ids.

    A file may hold its ids as grey values, as palette indices, in its alpha channel or as colours.

    Args:
        masks: The mask files, in the order of `images`.
        images: The source of the images, which gives the class names and the images' names for messages.
        colors: The ids of the colours in colour masks.
        always_colors: Whether every mask is looked up in `colors`, even a grey mask.
    """

    def __init__(
        self,
        masks: EncodedSource,
        images: EncodedSource,
        colors: ColorMap | None,
        always_colors: bool = False,
    ) -> None:
        self._masks = masks
        self._images = images
        self._colors = colors
        self._always_colors = always_colors

    def ids(self, sample: int, size: Size) -> NDArray[Any]:
        """Returns a sample's mask as (height, width) ids.

        Raises:
            DataError: The file cannot be read or decoded, holds no ids, or is not of the image's `size`.
        """
        ids = self._read(sample)
        name = f"its mask {self._masks.name(sample)}"
        check_size(self._images.name(sample), size, name, (ids.shape[0], ids.shape[1]))
        return ids

    def ids_in_bulk(self, samples: Integers, sizes: Sequence[Size]) -> Sequence[NDArray[Any] | None]:
        """Returns the `ids` of those masks that are plain PNGs on this machine, and None for the rest."""
        local = self._masks.local_files()
        if not local or self._always_colors or not names_png(self._masks.name(0)):
            return [None] * len(samples)
        planes = stored_planes(local.read(samples), sizes)
        return [self._colors.renumbered(ids) if self._colors and ids is not None else ids for ids in planes]

    def padding(self) -> int:
        """Returns the id for the pixels outside the image: `IGNORED`, or 0 if the masks are binary.

        Binary masks have no id to ignore, since a 255 in them is the object. Unless the classes are named,
        the first call may read every mask to find out.

        Raises:
            GraphError: The masks have ids above `IGNORED`, so that `IGNORED` may be a class too.
        """
        return self._padding

    @functools.cached_property
    def _padding(self) -> int:
        classes = self._images.classes
        count = len(self._masks)
        if len(classes) > 2 or self._always_colors:
            return IGNORED
        # Unless the classes are known to be two, a third may be in any one file.
        others = self._skipping_bad(self._read, () if classes else range(count))
        return padding_for(self._skipping_bad(self._read, probe_ids(count)), others)

    def _read(self, sample: int) -> NDArray[Any]:
        """Reads a mask file, works out how it holds its ids, and returns them."""
        with opened(self._masks, sample) as image:
            return ids_in(
                image,
                self._colors,
                self._always_colors,
                lambda: self._are_colored,
                lambda: self._are_in_alpha,
            )

    @functools.cached_property
    def _are_colored(self) -> bool:
        """Whether the data set's masks are in colour, judged by a few of them.

        A mask with only black and grey does not show by itself whether it holds ids or colours.
        """
        return any(_is_colored(colors) for colors, _ in self._probes())

    @functools.cached_property
    def _are_in_alpha(self) -> bool:
        """Whether the data set's masks hold their ids in the alpha channel, judged by a few of them.

        An opaque mask of one colour is empty if ids are in the colours, and full if they are in alpha.
        """
        return any(
            alpha is not None and _is_one_color(colors) and np.ptp(alpha) > 0
            for colors, alpha in self._probes()
        )

    def _probes(self) -> Iterator[tuple[NDArray[Any], NDArray[Any] | None]]:
        """Yields the colour channels and the alpha of a few masks from all over the data set."""

        def read(sample: int) -> NDArray[Any]:
            return np.atleast_3d(read_values(self._masks, sample))

        return map(_colors_and_alpha, self._skipping_bad(read, probe_ids(len(self._masks))))

    @staticmethod
    def _skipping_bad(read: Callable[[int], NDArray[Any]], samples: Iterable[int]) -> Iterator[NDArray[Any]]:
        """Yields what `read` returns for each sample, and skips bad files."""
        for sample in samples:
            try:
                yield read(sample)
            except StorageError:
                raise
            except DataError:  # a bad file is reported when a batch needs it
                continue


def names_png(value: object) -> bool:
    """Whether a value is the path of a PNG, and so worth reading for `stored_planes`."""
    return isinstance(value, str | os.PathLike) and str(value).lower().endswith(".png")


def ids_in(
    mask: EncodedImage,
    color_map: ColorMap | None = None,
    always_colors: bool = False,
    others_are_colored: Callable[[], bool] = bool,
    others_are_in_alpha: Callable[[], bool] = bool,
) -> NDArray[Any]:
    """Works out how a mask file holds its ids, and returns them as (height, width).

    `MaskFiles` explains the colours. The last two arguments settle what this file alone leaves open.

    Raises:
        DataError: The file is damaged, or holds no ids. The message does not name it.
    """
    if mask.lossy:
        raise SourceError("it has the lossy compression of a JPEG, which invents ids; save masks as PNG")
    values = mask.decode(None, "rgb").pixels if always_colors else to_kernel_dtype(mask.stored_values())
    if values.shape[2] > 4 or (values.shape[2] in (2, 4) and mask.bands_lack_alpha):
        raise SourceError(f"it has {values.shape[2]} bands, but a mask has one id for each pixel")
    colors, alpha = _colors_and_alpha(values)
    is_rgb = colors.shape[2] == 3 and colors.dtype == np.uint8
    if color_map and is_rgb and (always_colors or _is_colored(colors) or others_are_colored()):
        return color_map.ids_of(colors, "it")
    in_alpha = (
        alpha is not None and _is_one_color(colors) and (_has_transparency(alpha) or others_are_in_alpha())
    )
    if not in_alpha and _is_colored(colors):
        raise SourceError("it holds colours, not ids; give the reader their `color_map`")
    ids = np.ascontiguousarray(alpha if in_alpha else colors[..., 0])
    if ids.dtype.kind == "f":
        if not np.isfinite(ids).all() or (ids != np.rint(ids)).any():
            raise SourceError("it holds fractions or NaN, not ids")
        ids = to_kernel_dtype(ids.clip(-(2.0**62), 2.0**62).astype(np.int64))
    return color_map.renumbered(ids) if color_map else ids


def padding_for(probes: Iterable[NDArray[Any]], others: Iterable[NDArray[Any]] = ()) -> int:
    """Returns the id for pixels outside the image: 0 if all these masks are binary, and else `IGNORED`.

    Raises:
        GraphError: The `probes` have ids above `IGNORED`, so that `IGNORED` may be a class too.
    """
    summaries = [*map(_summary, probes)]
    if any(highest > IGNORED for highest, _ in summaries):
        raise GraphError(f"the masks have ids above {IGNORED}, so that may be one too; {PADDING_ADVICE}")
    object_ids: set[int] = set()
    for highest, is_binary in itertools.chain(summaries, map(_summary, others)):
        object_ids |= {highest} - {0}
        if not is_binary or not (object_ids <= {1} or object_ids <= {255}):
            return IGNORED
    return 0


def _summary(ids: NDArray[Any]) -> tuple[int, bool]:
    """Returns a mask's highest id, and whether it has no other id except 0."""
    highest = int(ids.max())
    return highest, bool(np.count_nonzero(ids) == np.count_nonzero(ids == (highest or 1)))


def _colors_and_alpha(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | None]:
    """Splits (height, width, channels) into the colour channels and the alpha, if there is any."""
    return (values[..., :-1], values[..., -1]) if values.shape[2] in (2, 4) else (values, None)


def _is_colored(colors: NDArray[Any]) -> bool:
    return colors.shape[2] > 1 and bool((colors != colors[..., :1]).any())


def _is_one_color(colors: NDArray[Any]) -> bool:
    return bool((colors == colors[0, 0]).all())


def _has_transparency(alpha: NDArray[Any]) -> bool:
    return bool(alpha.min() < (255 if alpha.itemsize == 1 else 65535))
