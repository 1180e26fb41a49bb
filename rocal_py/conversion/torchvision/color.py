"""Mappings of torchvision's changes of tone and colour, and of its blur."""

from collections.abc import Sequence

from rocal_py.conversion.declare import Context, NoEquivalentError, torchvision
from rocal_py.conversion.steps import Steps, one_of, sometimes, step, tidy, uniform

Range = Sequence[float]


@torchvision("ColorJitter", ops="color_jitter", tolerance=2)
def _color_jitter(
    brightness: Range | None, contrast: Range | None, saturation: Range | None, hue: Range | None
) -> Steps:
    spans = {"brightness": brightness, "contrast": contrast, "saturation": saturation, "hue": hue}
    used = {name: [*map(tidy, span)] for name, span in spans.items() if span}
    return step("color_jitter", **used) if used else []


@torchvision("RandomPhotometricDistort", ops="color_jitter, channel_shuffle", tolerance=2)
def _photometric(brightness: Range, contrast: Range, saturation: Range, hue: Range, p: float) -> Steps:
    first, contrasting, *colors = (
        step("color_jitter", **{name: span}, p=p)
        for name, span in (
            ("brightness", brightness),
            ("contrast", contrast),
            ("saturation", saturation),
            ("hue", hue),
        )
    )
    return [
        first,
        one_of([[contrasting, *colors], [*colors, contrasting]]),
        *sometimes(step("channel_shuffle"), p),
    ]


@torchvision("Grayscale", ops="grayscale", tolerance=0.6)
def _grayscale(context: Context, num_output_channels: int) -> Steps:
    context.channels = num_output_channels
    return step("grayscale", channels=num_output_channels)


@torchvision("RandomGrayscale", ops="grayscale", tolerance=0.6)
def _random_grayscale() -> Steps:
    return step("grayscale")


@torchvision("RGB", ops="to_rgb")
def _rgb(context: Context) -> Steps:
    context.channels = 3
    return step("to_rgb")


@torchvision("RandomChannelPermutation", ops="channel_shuffle")
def _channel_permutation() -> Steps:
    return step("channel_shuffle")


@torchvision("RandomInvert", ops="invert")
def _invert() -> Steps:
    return step("invert")


@torchvision("RandomPosterize", ops="posterize")
def _posterize(bits: int) -> Steps:
    return step("posterize", bits=bits)


@torchvision("RandomSolarize", ops="solarize")
def _solarize(context: Context, threshold: float) -> Steps:
    if 0 < threshold < 1 and not context.is_float:
        context.differs("its threshold is taken for a level of 255; for floats, put `ToDtype` before it")
    return step("solarize", threshold=min(context.levels(threshold), 256))


@torchvision("RandomAdjustSharpness", ops="sharpness", tolerance=0.6)
def _sharpness(sharpness_factor: float) -> Steps:
    return step("sharpness", factor=sharpness_factor)


@torchvision("RandomAutocontrast", ops="autocontrast", tolerance=0.6)
def _autocontrast() -> Steps:
    return step("autocontrast")


@torchvision("RandomEqualize", ops="equalize")
def _equalize() -> Steps:
    return step("equalize")


@torchvision("JPEG", ops="jpeg_compression", tolerance=0.8)
def _jpeg(quality: Sequence[int]) -> Steps:
    return step("jpeg_compression", quality=uniform(quality))


@torchvision("GaussianBlur", ops="gaussian_blur", tolerance=0.1, limits="a kernel that is not square")
def _gaussian_blur(kernel_size: Sequence[int], sigma: Range) -> Steps:
    if kernel_size[0] != kernel_size[1]:
        raise NoEquivalentError("its kernel is not square")
    return step("gaussian_blur", sigma=uniform(sigma), kernel_size=kernel_size[0])
