"""Any Python callable as an op."""

import copy
import functools
import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple

import cloudpickle
import numpy as np
from numpy.typing import NDArray

from rocal_py.arguments import Size, Within
from rocal_py.codecs.pillow import as_pillow
from rocal_py.errors import GraphError, OpError
from rocal_py.lowering import foreign_transforms
from rocal_py.lowering.chunk import Chosen, Chunk, Evaluator
from rocal_py.lowering.image import Image
from rocal_py.lowering.materialize import check_nothing_follows, inherit_maps, materialize
from rocal_py.lowering.memory import in_memory
from rocal_py.ops.declare import op
from rocal_py.parameters import foreign_rngs
from rocal_py.parameters.stream import Stream
from rocal_py.plan.format import Format
from rocal_py.sources.pixels import Pixels
from rocal_py.types import DType

Array = NDArray[Any]
Call = Callable[[Array, np.random.Generator], Any]

_MAX_VALUES = {"uint8": 255, "uint16": 65535, "0-1": 1, "0-255": 255}


class Code(NamedTuple):
    """A callable that can go to a spawned process, even if it is a lambda."""

    function: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (cloudpickle.dumps(self.function),)


def _unpickle(function: bytes) -> Code:
    return Code(cloudpickle.loads(function))


@op
def python_function(
    image: Image,
    *,
    chunk: Chunk,
    evaluator: Evaluator,
    chosen: Chosen,
    random: Stream,
    function: Code,
    pillow: bool = False,
    size: Size | None = None,
    any_size: bool = False,
    channels: Annotated[int, Within(1, 4096)] | None = None,
    dtype: DType | None = None,
    values: Literal["0-1", "0-255", "unbounded"] | None = None,
    keeps_geometry: bool = False,
) -> Image:
    """Calls `function(pixels)` or `function(pixels, rng)`, or another library's transform, on each image.

    `pixels` is an array of (height, width, channels), or with `pillow` a Pillow image, and `rng` is the
    sample's own NumPy generator. The result is like the input unless `size`, `any_size`, `channels`, `dtype`
    or, for floats, `values` says otherwise. An image with boxes or masks needs `keeps_geometry`, which says
    that the function moves no pixel. Transforms of Albumentations and torchvision get what they take.
    """
    if not callable(function.function):
        raise GraphError(f"`function` must be a Python callable, not {function.function!r}")
    if pillow and (image.format.dtype != "uint8" or image.format.channels > 4):
        raise GraphError(f"a Pillow image is uint8 with up to 4 channels, not {image.format}")
    if (size is not None) + any_size + keeps_geometry > 1:
        raise GraphError("give only one of `size`, `any_size` and `keeps_geometry`")
    if not keeps_geometry:
        check_nothing_follows(image)
    format = _result_format(image.format, channels, dtype, values)
    height, width = size or (image.height, image.width)
    sizes = np.stack(np.broadcast_arrays(height, width, image.steps)[:2], axis=1).tolist()

    # A sample that `p` passes over gets a stand-in, which nothing reads.
    results = [np.zeros((1, 1, format.channels), format.dtype)] * len(sizes)
    if inputs := materialize(image, np.broadcast_to(chosen, len(sizes)), chunk, evaluator):
        call, own, shared = _prepare(function.function, pillow)
        seeds = (random.child("rng").uniforms(4) * 2**32).astype(np.uint32)
        with foreign_rngs.borrowed(shared):
            for row, pixels in inputs.items():
                rng = np.random.default_rng(seeds[row])
                foreign_rngs.seed([*own, *shared], np.random.default_rng(seeds[row, ::-1]))
                try:
                    results[row] = _checked(call(pixels, rng), format, None if any_size else sizes[row])
                except Exception as error:
                    sample = chunk.name_of(int(chunk.samples.ids[row]))
                    raise OpError(
                        f"{random.name} failed on {sample}: {type(error).__name__}: {error}"
                    ) from error

    made = Pixels.of(results, format.channels, format.dtype)
    if not any_size:
        made = made._replace(height=height, width=width, stride_y=width * format.channels)
    result = in_memory(chunk, made, format, image.annotations)
    inherit_maps(result, image if keeps_geometry else None)
    return result if size or any_size else replace(result, min_size=image.min_size)


def _prepare(function: Any, pillow: bool) -> tuple[Call, list[Any], list[Any]]:
    """How to call it, the generators that are this chunk's own, and those that other threads can reach."""
    reached = foreign_rngs.reachable(function)
    shared = foreign_rngs.generators_among(reached)
    if foreign_transforms.is_from(function, "torchvision"):
        return lambda pixels, _: foreign_transforms.call_torchvision(function, pixels, pillow), [], shared
    if foreign_transforms.is_from(function, "albumentations"):
        transform = copy.deepcopy(function)  # so that threads need not take turns
        found, common = foreign_rngs.generators_among(foreign_rngs.reachable(transform)), set(map(id, shared))
        own, shared = ([one for one in found if (id(one) in common) is flag] for flag in (False, True))
        return lambda pixels, _: transform(image=pixels)["image"], own, shared
    keyword, positional = _takes_rng(function)

    def call(pixels: Array, rng: np.random.Generator) -> Any:
        image = as_pillow(pixels) if pillow else pixels
        return function(image, rng=rng) if keyword else function(image, *[rng] * positional)

    is_watched = not pillow and foreign_transforms.uses_torchvision(reached)
    return (
        functools.partial(foreign_transforms.call_refusing_arrays, call) if is_watched else call,
        [],
        shared,
    )


def _takes_rng(function: Any) -> tuple[bool, bool]:
    """Whether it has a parameter called `rng`, and whether it needs a second argument."""
    try:
        later = list(inspect.signature(function).parameters.values())[1:]
    except ValueError:  # some functions in C have no signature
        return False, False
    named = any(p.name == "rng" and p.kind is not p.POSITIONAL_ONLY for p in later)
    return named, any(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in later)


def _result_format(given: Format, channels: int | None, dtype: DType | None, values: str | None) -> Format:
    name = given.dtype if dtype is None else dtype.name.lower()
    if values and "float" not in name:
        raise GraphError(f"`values` is for floats; the result is {name}")
    if channels in (None, given.channels) and name == given.dtype and not values:
        return given
    max_value = given.max_value if name == given.dtype and not values else _MAX_VALUES.get(values or name)
    channels = channels or given.channels
    return Format(channels, name, max_value, given.layout, bgr=given.bgr and channels == given.channels)


def _checked(returned: Any, format: Format, size: list[int] | None) -> Array:
    """A copy, because a function may write its next result to the same memory."""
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
