"""Finds the mapping of a transform, and reads the transform's arguments."""

import enum
from collections.abc import Mapping
from typing import Any

from rocal_py.conversion import declare
from rocal_py.conversion.albumentations import color, effects, erasing, framing, warps  # noqa: F401
from rocal_py.conversion.declare import TransformMapping
from rocal_py.conversion.torchvision import color as _color  # noqa: F401
from rocal_py.conversion.torchvision import effects as _effects  # noqa: F401
from rocal_py.conversion.torchvision import erasing as _erasing  # noqa: F401
from rocal_py.conversion.torchvision import framing as _framing  # noqa: F401
from rocal_py.conversion.torchvision import warps as _warps  # noqa: F401


def mapping_of(transform: Any) -> TransformMapping | None:
    """Returns a transform's mapping. A user's subclass has none, since it may do anything."""
    name, module = type(transform).__name__, type(transform).__module__
    if module.startswith("albumentations."):
        return declare.albumentations.get(name)
    if module.startswith("torchvision.transforms.v2."):
        return declare.torchvision.get(name)
    if module.startswith("torchvision."):
        return declare.torchvision_v1.get(name) or declare.torchvision.get(name)
    return None


def arguments_of(transform: Any, mapping: TransformMapping) -> dict[str, Any]:
    """Returns the arguments to give to a transform's mapping."""
    if type(transform).__module__.startswith("albumentations."):
        arguments = transform.to_dict_private()
        del arguments["__class_fullname__"]
    else:
        names = *mapping.parameters, *mapping.only, "p"
        arguments = {name: getattr(transform, name) for name in names if hasattr(transform, name)}
    return {name: _plain(value) for name, value in arguments.items()}


def _plain(value: Any) -> Any:
    """Returns a value as a saved file would hold it."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.value if isinstance(value, enum.Enum) else value
