"""One image through a graph, with no data set."""

import io
import os
import secrets
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from rocal_py.codecs import Color, Patch, Window, from_pillow, npy, open_image
from rocal_py.codecs.image import upright
from rocal_py.codecs.pillow import LoadedImage, as_pillow
from rocal_py.engine.batch import Batch
from rocal_py.engine.machine import job_rank, worker_seed
from rocal_py.engine.runner import Runner
from rocal_py.errors import SourceError
from rocal_py.forking import Lock
from rocal_py.graph.nodes import Graph
from rocal_py.graph.settings import Settings
from rocal_py.ops.chunk import Encoded, Picture
from rocal_py.ops.lowering.stored import share_pixel_types
from rocal_py.parameters.stream import Samples
from rocal_py.sources.array_files import ArrayFiles
from rocal_py.sources.arrays import ArraySource
from rocal_py.sources.base import Source
from rocal_py.sources.items import ItemSource, unchanged_pixels
from rocal_py.sources.memory import BytesSource
from rocal_py.sources.pixels import PixelSource
from rocal_py.sources.storage import read_image_file
from rocal_py.types import ColorFormat, DType

Picturelike = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any]


class _Loaded:
    max_reduction = 1

    def __init__(self, image: Image.Image, color: Color) -> None:
        self._image, self._color = LoadedImage(image), color
        self.width, self.height = self._image.width, self._image.height
        self.orientation = self._image.orientation

    def decode(self, window: Window, reduction: int) -> Patch:
        return self._image.decode(window, self._color)


class _Server(Runner):
    image: Image.Image | None = None

    def open_picture(self, color: Color, sample: int) -> Picture:
        if self.image is None:
            return super().open_picture(color, sample)
        return _Loaded(self.image, color)


class Draws:
    """Numbers a pipeline's calls of `apply`, so that no two, in any thread, rank or worker, draw alike."""

    def __init__(self, rank: int | None) -> None:
        self._rank = rank
        self._home = os.getpid()
        self._copy = 0
        self._count = 0
        self._lock = Lock()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """A process pool unpickles the same state for each task."""
        vars(self).update(state, _copy=secrets.randbits(62) + 1)

    def next(self, seed: int) -> Samples:
        with self._lock:
            number, self._count = self._count, self._count + 1
        # torch seeds each worker anew in each epoch. Any other fork has only its pid.
        copy = worker_seed() or self._copy + (os.getpid() if os.getpid() != self._home else 0)
        rank = job_rank()[0] if self._rank is None else self._rank
        return Samples.single(seed + ((rank + (copy << 32)) << 32), 0, occurrence=number % 2**32)


def serve(
    graph: Graph, settings: Settings, data: Source | None, picture: Picturelike, samples: Samples
) -> Batch:
    """A batch of one. `data` is the pipeline's own data set, if it has one."""
    source: Source
    if isinstance(picture, str | os.PathLike):
        source = BytesSource([read_image_file(os.path.expanduser(picture))], [os.fspath(picture)])
    else:
        source = BytesSource([bytes(picture) if isinstance(picture, bytes | bytearray | memoryview) else b""])
    encoded = isinstance(picture, str | os.PathLike | bytes | bytearray | memoryview)
    image = None
    if graph.reader.op.outputs[0] is not Encoded:
        color: Color = "gray" if isinstance(data, PixelSource) and data.pixel_type.channels == 1 else "rgb"
        if encoded:
            picture = _decoded(source.read(0), color, data)
        pixels = from_pillow(picture, color) if isinstance(picture, Image.Image) else np.asarray(picture)
        # The data set's units hold, whatever the values of this one image suggest.
        floats = isinstance(data, PixelSource) and "float" in data.pixel_type.dtype
        normalized = data.pixel_type.peak is None if isinstance(data, PixelSource) and floats else None
        source = ArraySource(np.atleast_3d(pixels)[None], normalized=normalized)
        source.layout = data.layout if isinstance(data, PixelSource) else source.layout
    elif not encoded and _keeps_depth(graph):
        source = BytesSource([_as_file(picture)])
    elif not encoded:
        image = picture if isinstance(picture, Image.Image) else _checked_image(np.asarray(picture))
    if data and isinstance(source, BytesSource):
        share_pixel_types(data, source)
    source.classes = (data.classes if data else ()) or ("unknown",)
    server = _Server(source, settings._replace(cache="none"), lambda stream: stream.samples.ids)
    server.image = image
    return server.make(graph, samples)


def _decoded(file: bytes, color: Color, data: Source | None) -> NDArray[Any]:
    """A file, for a reader that gives pixels."""
    if file.startswith(npy.SIGNATURE) or isinstance(data, ArrayFiles):
        return data.pixels_of(file) if isinstance(data, ArrayFiles) else npy.parse_npy(file)
    picture = open_image(file)
    if isinstance(data, ItemSource) and data.form.color_format is ColorFormat.UNCHANGED:
        return unchanged_pixels(picture)
    return upright(picture.decode(None, color).pixels, picture.orientation)


def _keeps_depth(graph: Graph) -> bool:
    """Whether its decoder reads the files itself."""
    decoders = (node.constants for node in graph.live if Encoded in node.op.inputs.values())
    return any(
        d.get("output_type") is ColorFormat.UNCHANGED or d.get("output_dtype") is DType.UINT16
        for d in decoders
    )


def _as_file(picture: Any) -> bytes:
    """Pixels as a file that holds them exactly."""
    file = io.BytesIO()
    if isinstance(picture, Image.Image):
        ImageOps.exif_transpose(picture).save(file, "TIFF")
    elif (array := np.atleast_3d(picture)).dtype == np.uint8 and array.shape[2] <= 4:
        _checked_image(array).save(file, "PNG", compress_level=0)
    else:
        np.save(file, array)
    return file.getvalue()


def _checked_image(array: NDArray[Any]) -> Image.Image:
    if (
        array.dtype != np.uint8
        or array.ndim not in (2, 3)
        or np.atleast_3d(array).shape[2] > 4
        or not array.size
    ):
        raise SourceError(
            f"an image array must be uint8, (height, width) or (height, width, up to 4 channels), "
            f"not {array.dtype} {array.shape}"
        )
    return as_pillow(np.atleast_3d(array))
