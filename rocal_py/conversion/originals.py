"""Reads another library's transform, or its saved form, as a name, arguments and the mapping to use."""

import copy
import enum
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from rocal_py.conversion import declare
from rocal_py.conversion.declare import TransformMapping
from rocal_py.errors import GraphError
from rocal_py.graph.document import Map
from rocal_py.lowering.foreign_transforms import is_from

_NAME_KEY = "__class_fullname__"


@dataclass(frozen=True)
class Original:
    """One transform to convert. A container's `transforms` argument holds further ones."""

    name: str
    mapping: TransformMapping | None
    arguments: Mapping[str, Any]
    transform: Any = None
    """The library's object, or None if it was read from a file."""
    where: str = ""
    """The file and line, as the start of a message."""

    @classmethod
    def of(cls, transform: Any) -> Self:
        """Reads a library's object, or any callable."""
        mapping = mapping_of(transform)
        if is_from(transform, "albumentations"):
            arguments = _saved_arguments(transform) if mapping else {"p": transform.p}
        elif mapping and is_from(transform, "torch") and type(transform).__name__ == "Sequential":
            arguments = {"transforms": transform}
        else:
            names = (*mapping.parameters, *mapping.only, "p") if mapping else ()
            arguments = {name: getattr(transform, name) for name in names if hasattr(transform, name)}
        arguments = {
            name: [*map(cls.of, value)] if name == "transforms" else _plain(value)
            for name, value in arguments.items()
        }
        return cls(getattr(transform, "__name__", type(transform).__name__), mapping, arguments, transform)

    @classmethod
    def saved(cls, entry: Any, file: str) -> Self:
        """Reads a transform as `albumentations.save` writes it. Nothing is imported or called.

        Raises:
            GraphError: The entry is no transform.
        """
        where = f"{file}:{entry.line}: " if isinstance(entry, Map) else f"{file}: " * bool(file)
        if not isinstance(entry, Mapping) or not isinstance(name := entry.get(_NAME_KEY), str):
            raise GraphError(f"{where}a saved transform is a mapping with a `{_NAME_KEY}`")
        name = re.sub(r"^albumentations\.(\w+\.)*", "", name)
        arguments = {str(key): _plain(value) for key, value in entry.items() if key != _NAME_KEY}
        if not isinstance(inner := entry.get("transforms", []), list | tuple):
            raise GraphError(f"{where}`transforms` must be a list")
        if not isinstance(p := entry.get("p"), int | float) or not 0 <= p < float("inf"):
            raise GraphError(f"{where}{name} needs its probability `p`, as a number")
        if "transforms" in entry:
            arguments["transforms"] = [cls.saved(one, file) for one in inner]
        return cls(name, declare.albumentations.get(name), arguments, where=where)

    @property
    def is_albumentations(self) -> bool:
        """Whether it is one of Albumentations' transforms, as all saved ones are."""
        return self.transform is None or is_from(self.transform, "albumentations")

    def forced(self) -> Self:
        """Returns one of Albumentations' transforms as `force_apply` makes it: certain to apply."""
        if self.name in ("SomeOf", "RandomOrder", "OneOrOther"):  # these ignore `force_apply`
            return self
        if (transform := copy.copy(self.transform)) is not None:
            transform.p = 1
        return replace(self, arguments={**self.arguments, "p": 1}, transform=transform)


def mapping_of(transform: Any) -> TransformMapping | None:
    """Returns a transform's mapping. A user's subclass has none, since it may do anything."""
    name = type(transform).__name__
    match type(transform).__module__.split("."):
        case ["albumentations", *_]:
            return declare.albumentations.get(name)
        case ["torchvision", "transforms", "v2", *_]:
            return declare.torchvision.get(name)
        case ["torchvision", "transforms", *_]:
            return declare.torchvision_v1.get(name) or declare.torchvision.get(name)
        case ["torch", "nn", *_] if name == "Sequential":
            return declare.torchvision["Compose"]
        case ["timm", *_]:
            return declare.timm.get(name)
        case ["transformers", *_]:
            return declare.hugging_face.get(name.partition("ImageProcessor")[0])
    return None


def _saved_arguments(transform: Any) -> dict[str, Any]:
    """Returns the arguments that Albumentations would save, but with the objects that a container holds."""
    if type(transform).__module__.endswith(".composition"):
        empty = copy.copy(transform)
        empty.transforms = []  # one of them may refuse to be saved
        arguments = empty.to_dict_private() | {"transforms": transform.transforms}
    else:
        arguments = transform.to_dict_private()
    return {name: value for name, value in arguments.items() if name != _NAME_KEY}


def _plain(value: Any) -> Any:
    """Returns a value as a saved file would hold it."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return value.value if isinstance(value, enum.Enum) else value
