"""The mapping of the preprocessing that torchvision's classification weights come with."""

from collections.abc import Sequence

from rocal_py.conversion.declare import Context, torchvision
from rocal_py.conversion.pixel_values import without_needless_scaling
from rocal_py.conversion.steps import Steps, as_list
from rocal_py.conversion.torchvision import framing, tensors


@torchvision("ImageClassification", ops="resize, center_crop, normalize", tolerance=0.3)
def _image_classification(
    context: Context,
    resize_size: list[int],
    crop_size: list[int],
    mean: Sequence[float],
    std: Sequence[float],
    interpolation: str,
    antialias: bool | None,
) -> Steps:
    stages = (
        framing.resize(context, resize_size, None, interpolation, antialias),
        framing.center_crop(crop_size * 2),
        tensors.to_tensor(context),
        tensors.normalize(context, mean, std),
    )
    return without_needless_scaling([step for stage in stages for step in as_list(stage)])
