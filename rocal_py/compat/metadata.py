"""What rocAL keeps beside each batch, and rocal_py works out only when asked: sizes, polygons, raw parts."""

from collections.abc import Iterator
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from rocal_py.engine.info import Info
from rocal_py.engine.session import Session
from rocal_py.errors import GraphError
from rocal_py.lowering.annotations.attach import Earlier
from rocal_py.lowering.annotations.history import origins_of
from rocal_py.lowering.annotations.instances import first_keys, instances_of
from rocal_py.lowering.image import Image
from rocal_py.sources.records.source import RecordSource
from rocal_py.sources.records.webdataset import parse_extensions

Polygons = list[list[float]]
"""One object's outline: for each of its parts, x, y, x, y and so on."""


def first_image(session: Session, info: Info) -> Image:
    """Lowers a batch again, which computes no pixel, and returns the first image among its outputs."""
    (spec,) = info.specs
    values = session.maker.lower(spec).values
    images: Iterator[Image] = (
        values[name] for name in session.graph.results if isinstance(values[name], Image)
    )
    if (image := next(images, None)) is None:
        raise GraphError("no output is an image")
    return image


def decoded_sizes(image: Image) -> NDArray[np.float64]:
    """Returns the width and the height that each sample had when it was decoded."""
    return cast(Earlier, image.annotations["upright"]).sizes_xy()


def polygons_of(image: Image) -> list[list[Polygons]]:
    """Returns, for each sample and each of its boxes, the object's polygons as the ops have moved them.

    Raises:
        GraphError: The reader has no polygons, or an op has moved them in a way that no matrix describes.
    """
    instances = instances_of(image)
    if (read := instances.annotations.polygons) is None:
        raise GraphError("there are no polygons; they come from `readers.coco` with `masks=True`")
    origin, *pasted = origins_of(image)
    if pasted:
        raise GraphError(
            "polygons cannot follow images that are pasted together; output `image.instance_masks`"
        )
    maps = np.linalg.inv(image.exact_source_maps()) @ origin.image.source_maps()
    numbers = instances.rows.keys - instances.per_object(first_keys(origin.image))
    samples = zip(map(read, origin.chunk.fields.rows.tolist()), instances.split(numbers), maps, strict=True)
    return [
        [[_moved(polygon, matrix) for polygon in objects[number]] for number in kept]
        for objects, kept, matrix in samples
    ]


def _moved(polygon: list[float], matrix: NDArray[np.float64]) -> list[float]:
    points = np.reshape(polygon, (-1, 2)) @ matrix[:, :2].T + matrix[:, 2]
    return cast(list[float], (points[:, :2] / points[:, 2:]).ravel().tolist())


def raw_parts(session: Session, info: Info) -> list[list[NDArray[Any]]]:
    """Returns the bytes of each sample's parts but its image: those in the reader's `ext`, or else all.

    Raises:
        GraphError: The reader is not `readers.webdataset`.
    """
    reader, source = session.graph.reader, session.source
    if reader.op.name != "readers.webdataset":
        raise GraphError(f"only readers.webdataset has such parts, and not {reader.op.name}")
    stored = cast(RecordSource, source).stored_fields
    names = [name for name in parse_extensions(reader.given.get("ext")) or sorted(stored) if name in stored]
    return [
        [np.frombuffer(part, np.uint8).copy() for part in stored[name].values(info.ids, raw=True)]
        for name in names
    ]
