"""Recognises transforms from other libraries, and gives torchvision's the image type that they expect."""

import sys
from collections.abc import Callable, Sequence
from types import FrameType, ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.pillow import as_pillow

_TAKE_ARRAYS = ("ToImage", "ToPILImage", "ToTensor", "Lambda", "Identity")
"""The torchvision transforms that take a NumPy array. The others return an array untouched, or fail."""


def is_from(function: Any, library: str) -> bool:
    """Whether a callable is an instance of a class that the library defines, or of a subclass."""
    return any(str(base.__module__).startswith(f"{library}.") for base in type(function).__mro__)


def call_torchvision(transform: Any, pixels: NDArray[Any], pillow: bool) -> Any:
    """Calls a torchvision transform on one image.

    The transform gets a Pillow image, as it would after `ImageFolder`, or a tensor if Pillow cannot hold the
    pixels. If its first stage takes arrays, it gets the array.

    Args:
        transform: A transform, or a container of transforms such as `Compose`.
        pixels: An array of (height, width, channels).
        pillow: Whether to pass a Pillow image in every case.

    Returns:
        The transform's result. A tensor of three dimensions has its channels moved last.
    """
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
    """Whether any of the objects is a torchvision module, class or instance."""
    modules = (item.__name__ if isinstance(item, ModuleType) else _module_of(item) for item in objects)
    return any(module.startswith("torchvision") for module in modules)


def call_refusing_arrays(function: Callable[..., Any], *arguments: Any) -> Any:
    """Calls the user's function, and raises `TypeError` if it gives a torchvision v2 transform only arrays.

    The function may create the transform as it runs, so only a profile hook that watches its calls can tell.
    If a profiler is active already, nothing is checked.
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
    """Whether a transform takes a NumPy array. Code from outside torchvision is assumed to."""
    module = str(getattr(getattr(transform, "forward", transform), "__module__", ""))
    return type(transform).__name__ in _TAKE_ARRAYS or not module.startswith("torchvision.")


def _refuse_array(frame: FrameType, event: str, _: Any) -> None:
    """The profile hook: raises when a v2 transform that would ignore arrays is called with nothing else."""
    if event != "call" or frame.f_code.co_name != "forward":
        return
    if not str(frame.f_globals.get("__name__")).startswith("torchvision.transforms.v2"):
        return
    transform = frame.f_locals["self"]
    inputs = frame.f_locals.get("inputs", ())
    is_container = hasattr(transform, "transforms")
    ignores_arrays = not is_container and type(transform).__name__ not in _TAKE_ARRAYS
    if ignores_arrays and inputs and all(isinstance(given, np.ndarray) for given in inputs):
        raise TypeError(
            f"torchvision's {type(transform).__name__} does nothing to a NumPy array; say `pillow=True`, or "
            "give the transform itself as `function`"
        )
