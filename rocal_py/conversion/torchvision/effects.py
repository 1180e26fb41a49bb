"""Mappings of torchvision's noise, AugMix and whitening."""

from typing import Any

from rocal_py.conversion.declare import Context, NoEquivalentError, torchvision
from rocal_py.conversion.steps import Steps, step, tidy
from rocal_py.conversion.torchvision.modes import warping


@torchvision(
    "GaussianNoise",
    ops="gaussian_noise",
    tolerance=0.6,
    limits="`clip=False` before `Normalize`, and `clip=True` after it",
)
def _gaussian_noise(context: Context, mean: float, sigma: float, clip: bool) -> Steps:
    is_normalized = context.max_value is None
    if clip == is_normalized:
        raise NoEquivalentError(f"no op matches `clip={clip}` {'after' if clip else 'before'} normalising")
    if is_normalized:
        return step("gaussian_noise", stddev=sigma, mean=mean, units="stored")
    return step("gaussian_noise", stddev=tidy(255 * sigma), mean=tidy(255 * mean))


@torchvision("AugMix", ops="aug_mix", tolerance=1)
def _aug_mix(
    context: Context,
    severity: int,
    mixture_width: int,
    chain_depth: int,
    alpha: float,
    all_ops: bool,
    interpolation: Any,
    fill: Any,
) -> Steps:
    return step(
        "aug_mix",
        severity=severity,
        mixture_width=mixture_width,
        chain_depth=chain_depth if chain_depth > 0 else None,
        alpha=alpha,
        all_ops=all_ops,
        **warping(context, interpolation, fill),
    )


@torchvision("LinearTransformation", ops="linear_transformation", tolerance=0.01)
def _linear_transformation(context: Context, transformation_matrix: Any, mean_vector: Any) -> Steps:
    context.max_value = None
    context.is_float = True
    matrix, mean = (tensor.numpy(force=True) for tensor in (transformation_matrix, mean_vector))
    return step("linear_transformation", matrix=matrix, mean=mean)
