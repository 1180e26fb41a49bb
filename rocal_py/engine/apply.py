"""`Pipeline.apply`: one image of the caller's through a graph, with no data set."""

import io
import os
import secrets
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from rocal_py.codecs import Color, from_pillow, npy, open_image
from rocal_py.codecs.image import upright
from rocal_py.codecs.pillow import LoadedImage, as_pillow
from rocal_py.engine.batch import Batch
from rocal_py.engine.batch_maker import BatchMaker
from rocal_py.engine.cpu_backend import CpuBackend, fetcher_for
from rocal_py.engine.sampler import Sampler
from rocal_py.engine.spec import BatchSpec
from rocal_py.engine.stats import Stats
from rocal_py.errors import SourceError
from rocal_py.graph.nodes import Graph
from rocal_py.graph.settings import Settings
from rocal_py.lowering.chunk import Encoded
from rocal_py.lowering.decode_deep import share_pixel_types
from rocal_py.ops.sampling import Sampling
from rocal_py.parameters.stream import Samples
from rocal_py.sources.array_files import ArrayFileSource
from rocal_py.sources.arrays import ArraySource
from rocal_py.sources.base import Source
from rocal_py.sources.items import ItemSource, unchanged_pixels
from rocal_py.sources.memory import BytesSource, OpenImageSource
from rocal_py.sources.pixels import PixelSource
from rocal_py.sources.storage import read_image_file
from rocal_py.system.forking import Lock
from rocal_py.system.machine import job_rank, worker_seed
from rocal_py.types import ColorFormat, DType

ImageLike = str | os.PathLike[str] | bytes | Image.Image | NDArray[Any]


class ApplyCounter:
    """Numbers a pipeline's calls of `apply`, so that no two, in any thread, rank or worker, draw alike."""

    def __init__(self, rank: int | None) -> None:
        self._rank = rank
        self._home = os.getpid()
        self._copy = 0
        self._count = 0
        self._lock = Lock()

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Makes each copy draw differently: a process pool unpickles the same state for each task."""
        vars(self).update(state, _copy=secrets.randbits(62) + 1)

    def next(self, seed: int) -> Samples:
        """Returns the sample whose draws the next call gets."""
        with self._lock:
            number = self._count
            self._count += 1
        # torch seeds each worker anew in each epoch. Any other fork has only its pid.
        copy = worker_seed() or self._copy + (os.getpid() if os.getpid() != self._home else 0)
        rank = job_rank()[0] if self._rank is None else self._rank
        return Samples.single(seed + ((rank + (copy << 32)) << 32), 0, occurrence=number % 2**32)


def apply_graph(
    graph: Graph, settings: Settings, data: Source | None, image: ImageLike, samples: Samples
) -> Batch:
    """Returns a batch that holds one image, after the graph.

    Args:
        graph: Its reader is bypassed.
        settings: The pipeline's.
        data: The pipeline's own data set, if it has one. The image is read as that one's are.
        image: A path, a file's bytes, a Pillow image or an array.
        samples: One sample, which decides the draws.
    """
    reads_files = graph.reader.op.outputs[0] is Encoded
    source = _file_source(graph, data, image) if reads_files else _pixel_source(data, image)
    source.classes = (data.classes if data else ()) or ("unknown",)
    backend = CpuBackend(fetcher_for(source, settings._replace(cache="none")), settings, Stats())
    maker = BatchMaker(graph, source, Sampler(source, Sampling(shard=False), 1, None), backend)
    return maker.make_batch(BatchSpec(samples, np.zeros(1, bool), graph.snapshot())).batch


def _as_encoded(image: ImageLike) -> BytesSource | None:
    """Returns a source of the image's file, or None if the image is pixels."""
    if isinstance(image, str | os.PathLike):
        return BytesSource([read_image_file(os.path.expanduser(image))], [os.fspath(image)])
    return BytesSource([bytes(image)]) if isinstance(image, bytes | bytearray | memoryview) else None


def _file_source(graph: Graph, data: Source | None, image: ImageLike) -> Source:
    """Returns a source of the one image, for a graph that has a decoder."""
    source = _as_encoded(image)
    if source is None and not _keeps_depth(graph):
        return OpenImageSource(
            LoadedImage(image if isinstance(image, Image.Image) else _checked_image(np.asarray(image)))
        )
    source = source or BytesSource([_as_file(image)])
    if data:
        share_pixel_types(data, source)
    return source


def _pixel_source(data: Source | None, image: ImageLike) -> Source:
    """Returns a source of the one image, for a graph whose reader gives pixels."""
    model = data if isinstance(data, PixelSource) else None
    color: Color = "gray" if model and model.pixel_type.channels == 1 else "rgb"
    if encoded := _as_encoded(image):
        image = _decoded(encoded.read(0), color, data)
    pixels = from_pillow(image, color) if isinstance(image, Image.Image) else np.asarray(image)
    # The data set's units hold, whatever the values of this one image suggest.
    normalized = model.pixel_type.max_value is None if model and "float" in model.pixel_type.dtype else None
    source = ArraySource(np.atleast_3d(pixels)[None], normalized=normalized)
    if model:
        source.layout = model.layout
    return source


def _decoded(file: bytes, color: Color, data: Source | None) -> NDArray[Any]:
    """Returns a file's pixels, as the data set's reader would give them."""
    if file.startswith(npy.SIGNATURE) or isinstance(data, ArrayFileSource):
        return data.pixels_of(file) if isinstance(data, ArrayFileSource) else npy.parse_npy(file)
    image = open_image(file)
    if isinstance(data, ItemSource) and data.options.color_format is ColorFormat.UNCHANGED:
        return unchanged_pixels(image)
    return upright(image.decode(None, color).pixels, image.orientation)


def _keeps_depth(graph: Graph) -> bool:
    """Whether the graph's decoder keeps more than 8-bit RGB, and so needs a file."""
    decoders = (node.constants for node in graph.live if Encoded in node.op.inputs.values())
    return any(
        d.get("output_type") is ColorFormat.UNCHANGED or d.get("output_dtype") is DType.UINT16
        for d in decoders
    )


def _as_file(image: Any) -> bytes:
    """Returns a file that holds the pixels exactly."""
    file = io.BytesIO()
    if isinstance(image, Image.Image):
        ImageOps.exif_transpose(image).save(file, "TIFF")
    elif (array := np.atleast_3d(image)).dtype == np.uint8 and array.shape[2] <= 4:
        _checked_image(array).save(file, "PNG", compress_level=0)
    else:
        np.save(file, array)
    return file.getvalue()


def _checked_image(array: NDArray[Any]) -> Image.Image:
    """Returns an array as a Pillow image. Raises `SourceError` if it is no 8-bit image."""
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
