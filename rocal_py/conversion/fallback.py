"""Wraps a transform that has no equivalent, so that `python_function` runs the original."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs.pillow import as_pillow
from rocal_py.conversion.declare import Context
from rocal_py.conversion.originals import Original
from rocal_py.conversion.steps import Step, sometimes, step
from rocal_py.lowering.foreign_transforms import is_from

_TRIAL_SIZES = ((384, 512), (600, 450)) * 4


class TorchCall(NamedTuple):
    """A stage of a torchvision pipeline as a function of arrays. It gets a Pillow image or a tensor."""

    transform: Any
    is_pillow: bool

    def result(self, pixels: NDArray[Any]) -> Any:
        """Returns what the stage gives."""
        import torch

        image = as_pillow(pixels) if self.is_pillow else torch.from_numpy(pixels).permute(2, 0, 1)
        return self.transform(image)

    def __call__(self, pixels: NDArray[Any]) -> Any:
        return _channels_last(self.result(pixels))


def keeps_geometry(original: Original) -> bool:
    """Whether a transform is known to move no pixel."""
    if "transforms" in original.arguments:
        return all(map(keeps_geometry, original.arguments["transforms"]))
    if original.mapping:
        return original.mapping.keeps_geometry
    return any(base.__name__ == "ImageOnlyTransform" for base in type(original.transform).__mro__)


def in_python(original: Original, context: Context) -> list[Step]:
    """Returns the steps that call a transform.

    It is first tried on a few images of noise, which show the size and the type of its results. If it fails
    on those, its results must be like its inputs.
    """
    p = 1
    if is_from(original.transform, "albumentations"):
        function = original.forced().transform
        p = original.arguments["p"] if function is not original.transform else 1
        results = _trials(lambda pixels: function(image=pixels)["image"], context)
    else:
        function = TorchCall(original.transform, context.is_pillow)
        results = _trials(function.result, context)
    arguments = _changes(results, context) if results else {}
    if keeps_geometry(original):
        arguments["keeps_geometry"] = True
    return sometimes(step("python_function", function=function, **arguments), p)


def _trials(call: Any, context: Context) -> list[Any]:
    """Returns a transform's result for each of `_TRIAL_SIZES`, or none if it gives no image for one."""
    random = np.random.default_rng(0)
    results = []
    for size in _TRIAL_SIZES:
        pixels: NDArray[Any] = random.integers(0, 256, (*size, context.channels), np.uint8)
        if context.is_float:
            pixels = pixels * np.float32((context.max_value or 1) / 255)
        try:
            results.append(call(pixels))
            if np.ndim(_channels_last(results[-1])) not in (2, 3):
                return []
        except Exception:  # if it fails on real images too, `python_function` reports that
            return []
    return results


def _changes(results: list[Any], context: Context) -> dict[str, Any]:
    """Returns the arguments of `python_function` that describe these results, and updates the context."""
    images = [np.atleast_3d(_channels_last(result)) for result in results]
    sizes = tuple(image.shape[:2] for image in images)
    arguments: dict[str, Any] = {}
    if sizes != _TRIAL_SIZES:
        arguments = {"size": sizes[0]} if len(set(sizes)) == 1 else {"any_size": True}
    if (channels := images[0].shape[2]) != context.channels:
        arguments["channels"] = context.channels = channels
    was_float, context.is_float = context.is_float, images[0].dtype.kind == "f"
    if was_float != context.is_float:
        arguments["dtype"] = "float32" if context.is_float else "uint8"
        context.max_value = 1 if context.is_float else 255
    if context.is_float and context.max_value:
        if any(image.min() < 0 or image.max() > context.max_value for image in images):
            context.max_value = None
        arguments["values"] = f"0-{context.max_value}" if context.max_value else "unbounded"
    context.is_pillow = hasattr(results[0], "getpixel")
    context.is_planar = hasattr(results[0], "permute")
    return arguments


def _channels_last(image: Any) -> Any:
    return image.permute(1, 2, 0) if hasattr(image, "permute") and image.ndim == 3 else image
