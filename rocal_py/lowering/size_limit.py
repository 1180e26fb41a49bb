"""Remembers how large a resize can have made the images, so that padding them to that size stacks them."""

from dataclasses import dataclass, replace
from typing import Self

from rocal_py.arguments import Size
from rocal_py.lowering.image import Image, Move
from rocal_py.plan.plan import PerSample


@dataclass(frozen=True, eq=False)
class _SizeLimit:
    """An annotation with upper bounds on a height and a width. They hold while the image keeps those."""

    sides: Size
    limits: tuple[int | None, int | None]

    def follow(self, move: Move) -> Self:
        """Returns itself."""
        return self

    def where(self, chosen: PerSample, other: Self) -> Self:
        """Returns itself."""
        return self


def with_size_limit(image: Image, size: tuple[PerSample | None, PerSample | None]) -> Image:
    """Returns the image with a note that no sample exceeds `size`. Only plain numbers count."""
    height, width = (side if isinstance(side, int) else None for side in size)
    limit = _SizeLimit((image.height, image.width), (height, width))
    return replace(image, annotations={**image.annotations, "size_limit": limit})


def size_limit(image: Image, axis: int) -> int | None:
    """Returns a bound on the height (axis 0) or the width (1) of every sample, if one is known."""
    limit = image.annotations.get("size_limit")
    if isinstance(limit, _SizeLimit) and limit.sides[axis] is (image.height, image.width)[axis]:
        return limit.limits[axis]
    return None
