"""Masks and other images whose values must arrive unchanged, from image files."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs import EncodedImage, open_image
from rocal_py.errors import DataError, GraphError, SourceError, StorageError
from rocal_py.sources.annotations import IGNORED, Size, check_size
from rocal_py.sources.color_maps import ColorMap
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.pixel_types import computable, spread

PADDING_ADVICE = "give each op that pads the id to ignore, as in `fill_value: {image: 0, mask: -100}`"


def read_values(files: EncodedSource, sample: int) -> NDArray[Any]:
    """An image's stored numbers, (height, width) or (height, width, channels). A palette is not applied."""
    with opened(files, sample) as image:
        values = computable(image.stored_values())
    return values[..., 0] if values.shape[2] == 1 else values


@contextlib.contextmanager
def opened(files: EncodedSource, sample: int) -> Iterator[EncodedImage]:
    """A sample's image. Errors in decoding it get its name."""
    data = files.read(sample)
    with naming(files.name(sample)):
        yield open_image(data)


@contextlib.contextmanager
def naming(name: str) -> Iterator[None]:
    try:
        yield
    except DataError as error:
        raise type(error)(f"{name}: {error}") from error


class MaskFiles:
    """A file of ids for each sample of `images`.

    `colors` gives the ids of colour masks. If it is `certain`, all masks are looked up in it, even grey ones.
    """

    def __init__(
        self, masks: EncodedSource, images: EncodedSource, colors: ColorMap | None, certain: bool = False
    ) -> None:
        self._masks = masks
        self._images = images
        self._colors = colors
        self._certain = certain

    def ids(self, sample: int, size: Size) -> NDArray[Any]:
        ids = self._read(sample)
        name = f"its mask {self._masks.name(sample)}"
        check_size(self._images.name(sample), size, name, (ids.shape[0], ids.shape[1]))
        return ids

    def padding(self) -> int:
        """The id to pad with. Binary masks have no id to ignore: a 255 in them is the object."""
        return self._padding

    @functools.cached_property
    def _padding(self) -> int:
        classes, count = self._images.classes, len(self._masks)
        if len(classes) > 2 or self._certain:
            return IGNORED
        probes = list(self._contents(spread(count)))
        if any(highest > IGNORED for highest, _ in probes):
            raise GraphError(f"the masks have ids above {IGNORED}, so that may be one too; {PADDING_ADVICE}")
        # Unless the classes are known to be two, a third may be in any one file.
        objects: set[int] = set()
        for highest, is_binary in itertools.chain(probes, () if classes else self._contents(range(count))):
            objects |= {highest} - {0}
            if not is_binary or not (objects <= {1} or objects <= {255}):
                return IGNORED
        return 0

    def _contents(self, samples: Iterable[int]) -> Iterator[tuple[int, bool]]:
        """Each mask's highest id, and whether it has no other but 0."""
        for ids in self._each(self._read, samples):
            highest = int(ids.max())
            yield highest, bool(np.count_nonzero(ids) == np.count_nonzero(ids == (highest or 1)))

    def _read(self, sample: int) -> NDArray[Any]:
        name = self._masks.name(sample)
        with opened(self._masks, sample) as image:
            if image.lossy:
                raise SourceError(
                    "it has the lossy compression of a JPEG, which invents ids; save masks as PNG"
                )
            values = image.decode(None, "rgb").pixels if self._certain else computable(image.stored_values())
        if values.shape[2] > 4 or (values.shape[2] in (2, 4) and image.bands_lack_alpha):
            raise SourceError(f"{name} has {values.shape[2]} bands, but a mask has one id for each pixel")
        colors, alpha = _colors_and_alpha(values)
        is_rgb = colors.shape[2] == 3 and colors.dtype == np.uint8
        if self._colors and is_rgb and (self._certain or _is_colored(colors) or self._are_colored):
            return self._colors.ids_of(colors, name)
        in_alpha = alpha is not None and _is_flat(colors) and (_is_seen_through(alpha) or self._are_in_alpha)
        if not in_alpha and _is_colored(colors):
            raise SourceError(f"{name} holds colours, not ids; give the reader their `color_map`")
        ids = np.ascontiguousarray(alpha if in_alpha else colors[..., 0])
        if ids.dtype.kind == "f":
            if not np.isfinite(ids).all() or (ids != np.rint(ids)).any():
                raise SourceError(f"{name} holds fractions or NaN, not ids")
            with naming(name):
                ids = computable(ids.clip(-(2.0**62), 2.0**62).astype(np.int64))
        return self._colors.renumbered(ids) if self._colors else ids

    @functools.cached_property
    def _are_colored(self) -> bool:
        """A mask of black and grey alone does not show whether it holds ids or colours. Its neighbours do."""
        return any(_is_colored(colors) for colors, _ in self._probes())

    @functools.cached_property
    def _are_in_alpha(self) -> bool:
        """A flat, opaque mask is empty if ids are in the colours, and full if they are in alpha."""
        return any(a is not None and _is_flat(c) and np.ptp(a) > 0 for c, a in self._probes())

    def _probes(self) -> Iterator[tuple[NDArray[Any], NDArray[Any] | None]]:
        def read(sample: int) -> NDArray[Any]:
            return np.atleast_3d(read_values(self._masks, sample))

        return map(_colors_and_alpha, self._each(read, spread(len(self._masks))))

    @staticmethod
    def _each(read: Callable[[int], NDArray[Any]], samples: Iterable[int]) -> Iterator[NDArray[Any]]:
        for sample in samples:
            try:
                yield read(sample)
            except StorageError:
                raise
            except DataError:  # a bad file is reported when its turn comes
                continue


def _colors_and_alpha(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any] | None]:
    return (values[..., :-1], values[..., -1]) if values.shape[2] in (2, 4) else (values, None)


def _is_colored(colors: NDArray[Any]) -> bool:
    return colors.shape[2] > 1 and bool((colors != colors[..., :1]).any())


def _is_flat(colors: NDArray[Any]) -> bool:
    return bool((colors == colors[0, 0]).all())


def _is_seen_through(alpha: NDArray[Any]) -> bool:
    return bool(alpha.min() < (255 if alpha.itemsize == 1 else 65535))
