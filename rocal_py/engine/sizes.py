"""The sizes that a graph's images have when it gets them, by which the sampler groups them."""

import numpy as np

from rocal_py.errors import DataError, GraphError, StorageError
from rocal_py.graph.nodes import Graph
from rocal_py.lowering.chunk import Encoded
from rocal_py.parameters.stream import Ids
from rocal_py.sources.audio import milliseconds_of
from rocal_py.sources.base import Source
from rocal_py.sources.clips import ClipSource
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.image_sizes import image_sizes
from rocal_py.sources.items import ItemSource, size_of
from rocal_py.sources.pixels import PixelField


def input_sizes(graph: Graph, source: Source, ids: Ids) -> Ids:
    """Returns the (height, width) of each sample's image as it is decoded; (1, 1) for a bad one.

    A recording's is (1, its milliseconds).

    Raises:
        GraphError: The reader groups recordings by shape, or images by length.
    """
    if graph.is_audio != (graph.sampling.length_buckets > 1):
        raise GraphError(
            "`length_buckets` groups recordings; `buckets` and `aspect_ratio_grouping` group images"
        )
    if graph.is_audio and isinstance(source, EncodedSource):
        return np.stack([np.ones_like(ids), milliseconds_of(source, ids)], axis=1)
    if not isinstance(source, EncodedSource):
        return np.array([_size_of_pixels(source, sample) for sample in ids.tolist()], np.int64)
    decoder = next((node.constants for node in graph.live if Encoded in node.op.inputs.values()), {})
    upright = decoder.get("apply_orientation", True)
    stated = source.annotations.sizes if source.annotations else None
    sizes = np.zeros((len(ids), 2), np.int64)
    if stated is not None and not (upright and decoder.get("annotation_frame") == "stored"):
        sizes[:] = stated[ids]
    unknown = ~sizes.all(axis=1)
    sizes[unknown] = image_sizes(source, ids[unknown], upright)
    return sizes


def _size_of_pixels(source: Source, sample: int) -> tuple[int, int]:
    """Reads one sample of a source that gives pixels, and so has no header to ask."""
    try:
        if isinstance(source, ClipSource):
            return source.size or source.measure(int(source.videos[sample]))[1]
        if isinstance(source, ItemSource):
            return size_of(source.read_items([sample], [None]).images[0])
        field = source.field("image", PixelField)
        assert field
        pixels = field.locate(np.array([sample]))
    except StorageError:
        raise
    except DataError:
        return 1, 1
    return np.asarray(pixels.height).item(), np.asarray(pixels.width).item()
