"""Gives the transforms of other libraries their images in the form that they take."""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import PIL.Image
from numpy.typing import NDArray

_TAKE_ARRAYS = ("ToImage", "ToPILImage", "ToTensor", "Lambda", "Identity")
"""The transforms of torchvision that take an array. Its others pass one through untouched, or fail."""


def is_from(function: Any, library: str) -> bool:
    return any(str(kind.__module__).startswith(f"{library}.") for kind in type(function).__mro__)


def as_pillow(pixels: NDArray[Any]) -> PIL.Image.Image:
    return PIL.Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)


def call_torchvision(transform: Any, pixels: NDArray[Any], pillow: bool) -> Any:
    """It gets a Pillow image, as after `ImageFolder`, or a tensor where Pillow has no such image."""
    import torch

    first = transform
    while getattr(first, "transforms", None):
        first = first.transforms[0]
    if not pillow and _takes_arrays(first):
        result = transform(pixels)
    elif pillow or (pixels.dtype == np.uint8 and pixels.shape[2] <= 4):
        result = transform(as_pillow(pixels))
    else:
        result = transform(torch.from_numpy(pixels).permute(2, 0, 1))
    return result.permute(1, 2, 0) if isinstance(result, torch.Tensor) and result.ndim == 3 else result


@contextlib.contextmanager
def refusing_arrays(objects: Sequence[Any]) -> Iterator[None]:
    """Makes those of the objects that are torchvision's transforms raise if they are given only an array."""
    with contextlib.ExitStack() as hooks:
        for one in objects:
            is_step = is_from(one, "torchvision.transforms") and not hasattr(one, "transforms")
            if is_step and hasattr(one, "register_forward_pre_hook"):
                hooks.enter_context(one.register_forward_pre_hook(_refuse_array))
        yield


def _takes_arrays(transform: Any) -> bool:
    """Code that is not torchvision's is taken to know what it gets."""
    module = str(getattr(getattr(transform, "forward", transform), "__module__", ""))
    return type(transform).__name__ in _TAKE_ARRAYS or not module.startswith("torchvision.")


def _refuse_array(transform: Any, inputs: tuple[Any, ...]) -> None:
    if not _takes_arrays(transform) and all(isinstance(given, np.ndarray) for given in inputs):
        raise TypeError(
            f"torchvision's {type(transform).__name__} does nothing to a NumPy array; say `pillow=True`, or "
            "give the transform itself as `function`"
        )
