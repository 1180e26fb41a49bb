"""What a conversion needs to know of a user's data set: its own transform, and what its images are like."""

from collections.abc import Iterator, Sized
from typing import Any

from PIL import Image

from rocal_py.errors import GraphError
from rocal_py.sources.item_kinds import kind_by_name, leaves
from rocal_py.sources.item_values import is_gray
from rocal_py.sources.pixel_types import probe_ids


def has_items(data: Any) -> bool:
    """Whether this is a data set with an item to look at."""
    return (
        hasattr(data, "__getitem__")
        and isinstance(data, Sized)
        and not isinstance(data, str)
        and len(data) > 0
    )


def refuse_transforming(data: Any, transform: Any) -> None:
    """Raises `GraphError` if a data set, or one that it wraps, has a transform that prints as this."""
    for part in _parts(data):
        for name in ("transform", "transforms"):
            if (own := getattr(part, name, None)) is not None and repr(own) == repr(transform):
                raise GraphError(f"the data set applies this transform itself; make it with no `{name}`")


def seems_gray(data: Any) -> bool:
    """Whether a few items from all over a data set are all grey Pillow images."""
    return has_items(data) and all(is_gray(_image(data[sample])) for sample in probe_ids(len(data)))


def shared_size(data: Any) -> tuple[int, int] | None:
    """Returns the height and width of images that a data set keeps in one array, as MNIST does."""
    if has_items(data) and any(getattr(getattr(part, "data", None), "ndim", 0) > 2 for part in _parts(data)):
        images = [_image(data[sample]) for sample in probe_ids(len(data))]
        if all(isinstance(image, Image.Image) and image.size == images[0].size for image in images):
            return images[0].height, images[0].width
    return None


def _parts(data: Any) -> Iterator[Any]:
    """Yields a data set and those that it wraps, as `Subset` and `ConcatDataset` do."""
    yield data
    attributes = getattr(data, "__dict__", {})
    inner = attributes.get("datasets", [attributes.get("dataset")])
    for part in inner if isinstance(inner, list) else ():
        if part is not None:
            yield from _parts(part)


def _image(item: Any) -> Any:
    return next(
        (value for name, value in leaves(item) if name in ("", "0") or kind_by_name(name) == "image"), None
    )
