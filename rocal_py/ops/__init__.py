"""What users call, by family. Importing a family declares its ops."""

from rocal_py.ops import color, control, crops, decoders, normalizing, readers, resizing

__all__ = ["color", "control", "crops", "decoders", "normalizing", "readers", "resizing"]
