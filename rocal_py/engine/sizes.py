"""The sizes that a graph's images have when it gets them, by which the sampler groups them."""

import numpy as np

from rocal_py.errors import DataError, StorageError
from rocal_py.graph.lowering import dry_run
from rocal_py.graph.nodes import Graph
from rocal_py.lowering.chunk import Encoded
from rocal_py.parameters.stream import Ids, Samples
from rocal_py.sources.base import Source
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.image_sizes import image_sizes


def input_sizes(graph: Graph, source: Source, ids: Ids) -> Ids:
    """Returns the (height, width) of each sample's image as it is decoded; (1, 1) for a bad one."""
    if not isinstance(source, EncodedSource):
        return np.array([_size_of_pixels(graph, source, sample) for sample in ids.tolist()], np.int64)
    decoder = next((node.constants for node in graph.live if Encoded in node.op.inputs.values()), {})
    upright = decoder.get("apply_orientation", True)
    stated = source.annotations.sizes if source.annotations else None
    sizes = np.zeros((len(ids), 2), np.int64)
    if stated is not None and not (upright and decoder.get("annotation_frame") == "stored"):
        sizes[:] = stated[ids]
    unknown = ~sizes.all(axis=1)
    sizes[unknown] = image_sizes(source, ids[unknown], upright)
    return sizes


def _size_of_pixels(graph: Graph, source: Source, sample: int) -> tuple[int, int]:
    """Lowers the reader for one sample. A reader that gives pixels has no header to ask."""
    try:
        lowering = dry_run(graph, source, Samples.single(0, sample)).lower([graph.reader])
    except StorageError:
        raise
    except DataError:
        return 1, 1
    image = lowering.values[graph.reader.name]
    return np.asarray(image.height).item(), np.asarray(image.width).item()
