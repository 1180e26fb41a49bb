"""Mappings of Albumentations' changes of tone and colour, and of its plain blurs."""

import collections
from collections.abc import Sequence
from typing import Any

from rocal_py.conversion.declare import Context, NoEquivalentError, albumentations
from rocal_py.conversion.steps import Steps, choice, step, tidy, uniform

Range = Sequence[float]

_ANY_WINDOW = 1023
_LARGEST_MEDIAN = 11
_AS_PILLOW = "equalising follows Pillow, whose levels are about 1 to 2 from the original's"


@albumentations(
    "RandomBrightnessContrast",
    ops="brightness",
    tolerance=0.6,
    only={"brightness_by_max": [True], "ensure_safe_range": [False]},
)
def _brightness_contrast(brightness_limit: Range, contrast_limit: Range) -> Steps:
    gain, offset = uniform(contrast_limit, shift=1), uniform(brightness_limit, 255)
    return step("brightness", brightness=gain, brightness_shift=offset, units="byte")


@albumentations("RandomGamma", ops="gamma_correction", tolerance=0.1)
def _gamma(gamma_limit: Range) -> Steps:
    return step("gamma_correction", gamma=uniform(gamma_limit, 1 / 100))


@albumentations("ColorJitter", ops="color_jitter", tolerance=1.5)
def _color_jitter(brightness: Range, contrast: Range, saturation: Range, hue: Range) -> Steps:
    spans = {"brightness": brightness, "contrast": contrast, "saturation": saturation, "hue": hue}
    used = {name: [*map(tidy, span)] for name, span in spans.items() if set(span) != {name != "hue"}}
    return step("color_jitter", **used) if used else []


@albumentations(
    "ToGray",
    ops="grayscale",
    tolerance=0.05,
    only={"method": ["weighted_average"]},
    limits="other than 1 or 3 channels",
)
def _to_gray(context: Context, num_output_channels: int) -> Steps:
    if num_output_channels not in (1, 3):
        raise NoEquivalentError(f"no op matches `num_output_channels={num_output_channels}`")
    context.channels = num_output_channels
    return step("grayscale", **({"channels": 1} if num_output_channels == 1 else {}))


@albumentations("ToRGB", ops="to_rgb", only={"num_output_channels": [3], "p": [1]})
def _to_rgb(context: Context) -> Steps:
    context.channels = 3
    return step("to_rgb")


@albumentations("InvertImg", ops="invert")
def _invert() -> Steps:
    return step("invert")


@albumentations("Solarize", ops="solarize")
def _solarize(threshold_range: Range) -> Steps:
    return step("solarize", threshold=uniform(threshold_range, 255))


@albumentations("Posterize", ops="posterize", limits="bits for each channel")
def _posterize(num_bits: Sequence[Any]) -> Steps:
    if isinstance(num_bits[0], list):
        raise NoEquivalentError("no op keeps other bits of each channel")
    return step("posterize", bits=uniform(num_bits))


@albumentations(
    "Equalize",
    ops="equalize",
    tolerance=2.5,
    differs=_AS_PILLOW,
    only={"by_channels": [True], "mask": [None]},
    ignores=["mask_params", "mode"],
)
def _equalize() -> Steps:
    return step("equalize")


@albumentations(
    "AutoContrast", ops="autocontrast, equalize", tolerance=2.5, only={"cutoff": [0], "ignore": [None]}
)
def _auto_contrast(context: Context, method: str) -> Steps:
    if method == "pil":
        return step("autocontrast")
    context.differs(_AS_PILLOW)
    return step("equalize")


@albumentations("ChannelShuffle", ops="channel_shuffle")
def _channel_shuffle() -> Steps:
    return step("channel_shuffle")


@albumentations(
    "ImageCompression", ops="jpeg_compression", tolerance=0.8, only={"compression_type": ["jpeg"]}
)
def _compression(quality_range: Range) -> Steps:
    return step("jpeg_compression", quality=uniform(quality_range), as_bgr=True)


@albumentations("Blur", ops="blur", tolerance=0.1)
def _blur(blur_limit: Sequence[int]) -> Steps:
    return step("blur", window_size=_odd_side(blur_limit))


@albumentations("MedianBlur", ops="median_blur", limits=f"a window above {_LARGEST_MEDIAN}")
def _median_blur(blur_limit: Sequence[int]) -> Steps:
    if max(blur_limit) > _LARGEST_MEDIAN:
        raise NoEquivalentError(f"`median_blur` takes a window of at most {_LARGEST_MEDIAN}")
    return step("median_blur", kernel_size=_odd_side(blur_limit))


@albumentations("GaussianBlur", ops="gaussian_blur", tolerance=0.1)
def _gaussian_blur(blur_limit: Sequence[int], sigma_limit: Range) -> Steps:
    # An even side grows by one, and 0 leaves the side to sigma.
    sides = collections.Counter(side | 1 if side else _ANY_WINDOW for side in _sides(*blur_limit))
    window = {"kernel_size": choice(sides, sides.values())} if any(blur_limit) else {}
    return step("gaussian_blur", sigma=uniform(sigma_limit), **window)


def _odd_side(limits: Sequence[int]) -> Any:
    """Returns an argument that is any odd number within the limits, which are made odd and at least 3."""
    low, high = (max(3, side | 1) for side in limits)
    return choice(_sides(low, max(low, high))[::2])


def _sides(low: int, high: int) -> range:
    if not 0 <= low <= high <= _ANY_WINDOW:
        raise NoEquivalentError(f"a blur's window is at most {_ANY_WINDOW} pixels")
    return range(low, high + 1)
