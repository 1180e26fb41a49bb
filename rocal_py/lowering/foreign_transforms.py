"""Gives the transforms of other libraries their images in the form that they take."""

import sys
from collections.abc import Callable, Sequence
from types import FrameType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.pillow import as_pillow

_TAKE_ARRAYS = ("ToImage", "ToPILImage", "ToTensor", "Lambda", "Identity")
"""The transforms of torchvision that take an array. Its others pass one through untouched, or fail."""


def is_from(function: Any, library: str) -> bool:
    return any(str(kind.__module__).startswith(f"{library}.") for kind in type(function).__mro__)


def call_torchvision(transform: Any, pixels: NDArray[Any], pillow: bool) -> Any:
    """It gets a Pillow image, as after `ImageFolder`, or a tensor where Pillow has no such image."""
    import torch

    first = transform
    while getattr(first, "transforms", None):
        first = first.transforms[0]
    if not pillow and _takes_arrays(first):
        result = call_refusing_arrays(transform, pixels)
    elif pillow or (pixels.dtype == np.uint8 and pixels.shape[2] <= 4):
        result = transform(as_pillow(pixels))
    else:
        result = transform(torch.from_numpy(pixels).permute(2, 0, 1))
    return result.permute(1, 2, 0) if isinstance(result, torch.Tensor) and result.ndim == 3 else result


def uses_torchvision(objects: Sequence[Any]) -> bool:
    modules = (one.__name__ if isinstance(one, ModuleType) else _module_of(one) for one in objects)
    return any(module.startswith("torchvision") for module in modules)


def call_refusing_arrays(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls the user's code, and raises if that gives one of torchvision's v2 transforms only an array.

    The code may make the transform as it runs, so nothing but watching its calls can tell.
    """
    if sys.getprofile():
        return function(*arguments)
    sys.setprofile(_refuse_array)
    try:
        return function(*arguments)
    finally:
        sys.setprofile(None)


def _module_of(item: Any) -> str:
    return str((item if isinstance(item, type) else type(item)).__module__)


def _takes_arrays(transform: Any) -> bool:
    """Code that is not torchvision's is taken to know what it gets."""
    module = str(getattr(getattr(transform, "forward", transform), "__module__", ""))
    return type(transform).__name__ in _TAKE_ARRAYS or not module.startswith("torchvision.")


def _refuse_array(frame: FrameType, event: str, _: Any) -> None:
    if event != "call" or frame.f_code.co_name != "forward":
        return
    if not frame.f_globals["__name__"].startswith("torchvision.transforms.v2"):
        return
    transform, inputs = frame.f_locals["self"], frame.f_locals.get("inputs", ())
    is_step = not hasattr(transform, "transforms") and type(transform).__name__ not in _TAKE_ARRAYS
    if is_step and inputs and all(isinstance(given, np.ndarray) for given in inputs):
        raise TypeError(
            f"torchvision's {type(transform).__name__} does nothing to a NumPy array; say `pillow=True`, or "
            "give the transform itself as `function`"
        )
