"""One image through a graph, with no data set."""

import os
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from rocal_py.codecs import Color, Patch, Window, from_pillow, open_image
from rocal_py.codecs.pillow import LoadedImage
from rocal_py.engine.batch import Batch
from rocal_py.engine.runner import Runner
from rocal_py.errors import SourceError
from rocal_py.graph.nodes import Graph
from rocal_py.graph.settings import Settings
from rocal_py.ops.chunk import Encoded, Picture
from rocal_py.parameters.stream import Samples
from rocal_py.sources.arrays import ArraySource
from rocal_py.sources.base import Source
from rocal_py.sources.memory import BytesSource
from rocal_py.sources.pixels import PixelSource
from rocal_py.sources.storage import read_file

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


def serve(graph: Graph, settings: Settings, data: Source | None, picture: Picturelike, draw: int) -> Batch:
    """A batch of one. `data` is the pipeline's own data set, if it has one."""
    source: Source
    if isinstance(picture, str | os.PathLike):
        source = BytesSource([read_file(os.path.expanduser(picture))], [os.fspath(picture)])
    else:
        source = BytesSource([bytes(picture) if isinstance(picture, bytes | bytearray | memoryview) else b""])
    encoded = isinstance(picture, str | os.PathLike | bytes | bytearray | memoryview)
    image = None
    if graph.reader.op.outputs[0] is not Encoded:
        color: Color = "gray" if isinstance(data, PixelSource) and data.channels == 1 else "rgb"
        if encoded:
            picture = open_image(source.read(0)).decode(None, color).pixels
        pixels = from_pillow(picture, color) if isinstance(picture, Image.Image) else np.asarray(picture)
        source = ArraySource(np.atleast_3d(pixels)[None])
        source.layout = data.layout if isinstance(data, PixelSource) else source.layout
    elif not encoded:
        image = picture if isinstance(picture, Image.Image) else _as_pillow(np.asarray(picture))
    source.classes = (data.classes if data else ()) or ("unknown",)
    server = _Server(source, settings._replace(cache="none"), lambda stream: stream.samples.ids)
    server.image = image
    return server.make(graph, Samples.single(settings.seed or 0, 0, occurrence=draw))


def _as_pillow(array: NDArray[Any]) -> Image.Image:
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
    return Image.fromarray(array.reshape(array.shape[:2]) if array.shape[2:] == (1,) else array)
