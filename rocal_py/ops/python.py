"""The op that runs any Python callable on each image, for what no compiled op can do."""

from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple

import cloudpickle
import numpy as np

from rocal_py.arguments import Size, Within
from rocal_py.errors import GraphError, OpError
from rocal_py.lowering.chunk import Chosen, Chunk, Evaluator
from rocal_py.lowering.image import Image
from rocal_py.lowering.materialize import check_no_spatial_annotations, inherit_maps, materialize
from rocal_py.lowering.memory import in_memory
from rocal_py.lowering.python_calls import checked_result, prepare_call, result_format
from rocal_py.ops.declare import op
from rocal_py.parameters import foreign_rngs
from rocal_py.parameters.stream import Stream
from rocal_py.sources.pixels import PixelAddresses
from rocal_py.types import DType


class PicklableCallable(NamedTuple):
    """A wrapper that lets a callable, even a lambda, be pickled for a spawned process."""

    function: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (cloudpickle.dumps(self.function),)


def _unpickle(function: bytes) -> PicklableCallable:
    return PicklableCallable(cloudpickle.loads(function))


@op(runs_users_code=True)
def python_function(
    image: Image,
    *,
    chunk: Chunk,
    evaluator: Evaluator,
    chosen: Chosen,
    random: Stream,
    function: PicklableCallable,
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
    sample's own NumPy generator. Transforms of Albumentations and torchvision get the form of image that they
    take.

    The result must be like the input, unless the arguments say how it differs. `size` is its height and
    width, and `any_size` lets those vary. `channels` and `dtype` are the result's, and `values` is the range
    of a result of floats. An image with boxes or masks needs `keeps_geometry`, which says that the function
    moves no pixel. Only one of `size`, `any_size` and `keeps_geometry` may be given.

    A result that differs in another way, or an exception in the function, raises an `OpError` that names the
    sample.
    """
    if not callable(function.function):
        raise GraphError(f"`function` must be a Python callable, not {function.function!r}")
    if pillow and (image.format.dtype != "uint8" or image.format.channels > 4):
        raise GraphError(f"a Pillow image is uint8 with up to 4 channels, not {image.format}")
    if (size is not None) + any_size + keeps_geometry > 1:
        raise GraphError("give only one of `size`, `any_size` and `keeps_geometry`")
    if not keeps_geometry:
        check_no_spatial_annotations(image)
    format = result_format(image.format, channels, dtype, values)
    height, width = size or (image.height, image.width)
    sizes = np.stack(np.broadcast_arrays(height, width, image.steps)[:2], axis=1).tolist()

    # A sample that `p` passes over gets a placeholder, which nothing reads.
    results = [np.zeros((1, 1, format.channels), format.dtype)] * len(sizes)
    if inputs := materialize(image, np.broadcast_to(chosen, len(sizes)), chunk, evaluator):
        call, own, shared = prepare_call(function.function, pillow)
        seeds = (random.child("rng").uniforms(4) * 2**32).astype(np.uint32)
        with foreign_rngs.locked_and_restored(shared):
            for position, pixels in inputs.items():
                rng = np.random.default_rng(seeds[position])
                foreign_rngs.seed([*own, *shared], np.random.default_rng(seeds[position, ::-1]))
                expected_size = None if any_size else sizes[position]
                try:
                    results[position] = checked_result(call(pixels, rng), format, expected_size)
                except Exception as error:
                    sample = chunk.name_of(int(chunk.samples.ids[position]))
                    raise OpError(
                        f"{random.name} failed on {sample}: {type(error).__name__}: {error}"
                    ) from error

    stored = PixelAddresses.of(results, format.channels, format.dtype)
    if not any_size:
        stored = stored._replace(height=height, width=width, stride_y=width * format.channels)
    result = in_memory(chunk, stored, format, image.annotations)
    inherit_maps(result, image if keeps_geometry else None)
    return result if size or any_size else replace(result, min_size=image.min_size)
