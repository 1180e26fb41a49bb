"""What users call, by family. Importing a family declares its ops."""

from rocal_py.ops import (
    annotated_readers,
    color,
    control,
    crops,
    decoders,
    labels,
    normalizing,
    readers,
    record_readers,
    resizing,
)

__all__ = [
    "annotated_readers",
    "color",
    "control",
    "crops",
    "decoders",
    "labels",
    "normalizing",
    "readers",
    "record_readers",
    "resizing",
]
