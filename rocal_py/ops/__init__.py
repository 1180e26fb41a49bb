"""What users call, by family. Importing a family declares its ops."""

from rocal_py.ops import (
    annotated_readers,
    color,
    control,
    crops,
    decoders,
    effects,
    enhancing,
    erasing,
    labels,
    normalizing,
    pixel_readers,
    readers,
    record_readers,
    resizing,
    warps,
)

__all__ = [
    "annotated_readers",
    "color",
    "control",
    "crops",
    "decoders",
    "effects",
    "enhancing",
    "erasing",
    "labels",
    "normalizing",
    "pixel_readers",
    "readers",
    "record_readers",
    "resizing",
    "warps",
]
