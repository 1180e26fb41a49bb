"""Mappings of Albumentations' sharpening filters, and of its blurs that imitate a camera."""

from collections.abc import Mapping, Sequence

from rocal_py.conversion.albumentations.opencv import resizing
from rocal_py.conversion.declare import Context, NoEquivalentError, albumentations
from rocal_py.conversion.steps import Steps, choice, step, uniform

Range = Sequence[float]

_NEAREST, _NEAREST_EXACT = 0, 6  # OpenCV's flags


@albumentations(
    "Sharpen",
    ops="sharpen_filter",
    tolerance=0.1,
    only={"method": ["kernel"]},
    ignores=["kernel_size", "sigma"],
)
def _sharpen(alpha: Range, lightness: Range) -> Steps:
    return step("sharpen_filter", alpha=uniform(alpha), lightness=uniform(lightness))


@albumentations("Emboss", ops="emboss_filter", tolerance=0.1)
def _emboss(alpha: Range, strength: Range) -> Steps:
    return step("emboss_filter", alpha=uniform(alpha), strength=uniform(strength))


@albumentations("UnsharpMask", ops="unsharp_mask", tolerance=0.05)
def _unsharp_mask(blur_limit: Sequence[int], sigma_limit: Range, alpha: Range, threshold: float) -> Steps:
    size = choice(range(blur_limit[0], blur_limit[1] + 1, 2))
    return step(
        "unsharp_mask",
        kernel_size=size,
        sigma=uniform(sigma_limit),
        alpha=uniform(alpha),
        threshold=threshold,
    )


@albumentations("MotionBlur", ops="streak_blur", tolerance=0.2)
def _motion_blur(
    blur_limit: Sequence[int], allow_shifted: bool, angle_range: Range, direction_range: Range
) -> Steps:
    low, high = (max(end | 1, 3) for end in blur_limit)
    return step(
        "streak_blur",
        kernel_size=choice(range(low, max(low, high) + 1, 2)),
        angle=uniform(angle_range, -1),
        direction=uniform(direction_range),
        shifted=allow_shifted,
    )


@albumentations("Defocus", ops="disc_blur", tolerance=0.05)
def _defocus(radius: Range, alias_blur: Range) -> Steps:
    return step("disc_blur", radius=uniform(radius), sigma=uniform(alias_blur))


@albumentations(
    "GlassBlur",
    ops="glass_blur",
    tolerance=0.1,
    only={"mode": ["fast"]},
    differs="a pixel comes from each neighbour with the same chance, but draws that for itself",
)
def _glass_blur(sigma: float, max_delta: int, iterations: int) -> Steps:
    return step("glass_blur", sigma=sigma, max_delta=max_delta, iterations=iterations)


@albumentations("Downscale", ops="low_resolution", tolerance=0.3, limits="`INTER_NEAREST_EXACT`")
def _downscale(context: Context, scale_range: Range, interpolation_pair: Mapping[str, int]) -> Steps:
    down, up = (_filter(context, interpolation_pair[way]) for way in ("downscale", "upscale"))
    return step("low_resolution", scale=uniform(scale_range), shrink_with=down, enlarge_with=up)


def _filter(context: Context, interpolation: int) -> str:
    """Returns the filter of `low_resolution`, whose `nearest` is OpenCV's plain one."""
    if interpolation == _NEAREST_EXACT:
        raise NoEquivalentError("no op matches `INTER_NEAREST_EXACT` in `interpolation_pair`")
    if interpolation == _NEAREST:
        return "nearest"
    return str(resizing(context, interpolation).get("interpolation_type", "linear"))
