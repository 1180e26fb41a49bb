"""How `python_function` calls a user's callable, and how it checks what comes back."""

import copy
import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.pillow import as_pillow
from rocal_py.errors import GraphError
from rocal_py.lowering import foreign_transforms
from rocal_py.parameters import foreign_rngs
from rocal_py.plan.format import Format
from rocal_py.types import DType

Array = NDArray[Any]
Call = Callable[[Array, np.random.Generator], Any]

_MAX_VALUES = {"uint8": 255, "uint16": 65535, "0-1": 1, "0-255": 255}
"""White, by a result's dtype or by the op's `values`. Any other result is unbounded."""


def prepare_call(function: Any, pillow: bool) -> tuple[Call, list[Any], list[Any]]:
    """Wraps a user's function or transform so that it can be called as `call(pixels, rng)`.

    Args:
        function: A plain callable, or a transform of torchvision or Albumentations.
        pillow: Whether it takes a Pillow image instead of an array.

    Returns:
        The wrapper, and two lists of the random generators that the function can reach: those that only
        this chunk uses, and those that other threads can reach too.
    """
    reached = foreign_rngs.reachable(function)
    shared = foreign_rngs.generators_among(reached)
    if foreign_transforms.is_from(function, "torchvision"):
        return lambda pixels, _: foreign_transforms.call_torchvision(function, pixels, pillow), [], shared
    if foreign_transforms.is_from(function, "albumentations"):
        transform = copy.deepcopy(function)  # so that threads need not take turns
        found = foreign_rngs.generators_among(foreign_rngs.reachable(transform))
        original_ids = set(map(id, shared))
        own = [generator for generator in found if id(generator) not in original_ids]
        shared = [generator for generator in found if id(generator) in original_ids]
        return lambda pixels, _: transform(image=pixels)["image"], own, shared
    keyword, positional = _takes_rng(function)

    def call(pixels: Array, rng: np.random.Generator) -> Any:
        image = as_pillow(pixels) if pillow else pixels
        if keyword:
            return function(image, rng=rng)
        return function(image, rng) if positional else function(image)

    if not pillow and foreign_transforms.uses_torchvision(reached):
        return functools.partial(foreign_transforms.call_refusing_arrays, call), [], shared
    return call, [], shared


def _takes_rng(function: Any) -> tuple[bool, bool]:
    """Returns whether a function has a parameter called `rng`, and whether it needs a second argument."""
    try:
        later = list(inspect.signature(function).parameters.values())[1:]
    except ValueError:  # some functions in C have no signature
        return False, False
    named = any(p.name == "rng" and p.kind is not p.POSITIONAL_ONLY for p in later)
    needs_second = any(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in later)
    return named, needs_second


def result_format(given: Format, channels: int | None, dtype: DType | None, values: str | None) -> Format:
    """Returns the format of the function's results: the input's, changed as the op's arguments say.

    Raises:
        GraphError: `values` is given for a result that is not of floats.
    """
    name = given.dtype if dtype is None else dtype.numpy_name()
    if values and "float" not in name:
        raise GraphError(f"`values` is for floats; the result is {name}")
    if channels in (None, given.channels) and name == given.dtype and not values:
        return given
    max_value = given.max_value if name == given.dtype and not values else _MAX_VALUES.get(values or name)
    channels = channels or given.channels
    format = Format.stored(channels, name, max_value, given.layout, given.is_multiband)
    return replace(format, bgr=given.bgr and channels == given.channels)


def checked_result(returned: Any, format: Format, size: list[int] | None) -> Array:
    """Checks what the function returned, and returns a copy as (height, width, channels).

    It is a copy because a function may write its next result to the same memory.

    Args:
        returned: The function's result.
        format: The format that it must have.
        size: The [height, width] that it must have, or None for any.

    Raises:
        TypeError: It is no image, or has the wrong dtype.
        ValueError: It has the wrong shape, or values outside the format's range.
    """
    pixels = np.asarray(returned)
    if pixels.ndim not in (2, 3) or not pixels.size or pixels.dtype.kind not in "biuf":
        raise TypeError(f"it must return an image, not a {type(returned).__name__} of shape {pixels.shape}")
    pixels = np.atleast_3d(pixels)
    if pixels.shape[2] != format.channels:
        raise ValueError(
            f"it returned shape {pixels.shape}; if the last axis is the channels, give `channels`"
        )
    if size and list(pixels.shape[:2]) != size:
        raise ValueError(f"it returned size {list(pixels.shape[:2])}, not {size}; give `size` or `any_size`")
    if pixels.dtype != format.dtype and (format.integer or pixels.dtype.kind != "f"):
        raise TypeError(
            f"it returned {pixels.dtype}, not {format.dtype}; convert the result, or give `dtype`"
        )
    if not format.integer and format.max_value and not 0 <= pixels.min() <= pixels.max() <= format.max_value:
        raise ValueError(f"it returned values outside 0–{format.max_value:g}; clip them, or give `values`")
    return np.array(pixels, format.dtype, order="C")
