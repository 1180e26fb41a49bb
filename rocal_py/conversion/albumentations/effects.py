"""Mappings of Albumentations' colour effects, noise and light."""

import math
from collections.abc import Sequence

from rocal_py.conversion.declare import Context, NoEquivalentError, albumentations
from rocal_py.conversion.steps import Steps, step, uniform

Range = Sequence[float]

_ADDITIVE_NOISE = "noise_type", "noise_params", "spatial_mode", "approximation"
"""What `RGBShift` derives from its limits for its base class, and saves with them."""


@albumentations("RGBShift", ops="rgb_shift", tolerance=1, ignores=_ADDITIVE_NOISE)
def _rgb_shift(r_shift_limit: Range, g_shift_limit: Range, b_shift_limit: Range) -> Steps:
    limits = {"red": r_shift_limit, "green": g_shift_limit, "blue": b_shift_limit}
    # A range within ±1 is in shares of white.
    units = {name: 255 if max(map(abs, ends)) <= 1 else 1 for name, ends in limits.items()}
    return step("rgb_shift", **{name: uniform(ends, units[name]) for name, ends in limits.items()})


@albumentations("HueSaturationValue", ops="hsv_shift", tolerance=1)
def _hsv_shift(hue_shift_limit: Range, sat_shift_limit: Range, val_shift_limit: Range) -> Steps:
    # The original rounds the shift down to its unit of two degrees, which takes one degree off on average.
    low, high = hue_shift_limit
    hue = 2 * math.floor(low) if low == high else uniform(hue_shift_limit, 2, -1)
    return step("hsv_shift", hue=hue, saturation=uniform(sat_shift_limit), value=uniform(val_shift_limit))


@albumentations("CLAHE", ops="clahe", tolerance=1)
def _clahe(clip_limit: Range, tile_grid_size: list[int]) -> Steps:
    return step("clahe", clip_limit=uniform(clip_limit), grid=tile_grid_size[::-1], space="lab")


@albumentations("RandomToneCurve", ops="tone_curve", tolerance=0.01)
def _tone_curve(scale: float, per_channel: bool) -> Steps:
    return step("tone_curve", stddev=scale, per_channel=per_channel)


@albumentations("ToSepia", ops="to_sepia", tolerance=0.1)
def _sepia() -> Steps:
    return step("to_sepia")


@albumentations("FancyPCA", ops="fancy_pca", tolerance=0.01)
def _fancy_pca(alpha: float) -> Steps:
    return step("fancy_pca", stddev=alpha)


@albumentations("ChannelDropout", ops="channel_dropout")
def _channel_dropout(context: Context, channel_drop_range: Range, fill: float) -> Steps:
    return step("channel_dropout", count=uniform(channel_drop_range), fill_value=context.levels(fill))


@albumentations(
    "PixelDropout",
    ops="pixel_dropout",
    only={"mask_drop_value": [None]},
    limits="a normalised image",
)
def _pixel_dropout(
    context: Context, dropout_prob: float, per_channel: bool, drop_value: Range | None
) -> Steps:
    if context.max_value is None:
        raise NoEquivalentError("`pixel_dropout` takes no normalised image")
    if context.box_filter and not per_channel:
        context.differs("dropped pixels do not count against a box's `min_area` and `min_visibility`")
    fill = [uniform((0, 255))] * context.channels if drop_value is None else context.levels(drop_value)
    return step("pixel_dropout", share=dropout_prob, per_channel=per_channel, fill_value=fill)


@albumentations("GaussNoise", ops="gaussian_noise", tolerance=1, only={"noise_scale_factor": [1]})
def _gauss_noise(std_range: Range, mean_range: Range, per_channel: bool) -> Steps:
    stddev, mean = uniform(std_range, 255), uniform(mean_range, 255)
    return step("gaussian_noise", stddev=stddev, mean=mean, per_channel=per_channel)


@albumentations("MultiplicativeNoise", ops="multiplicative_noise", tolerance=0.6)
def _multiplicative_noise(multiplier: Range, per_channel: bool, elementwise: bool) -> Steps:
    return step("multiplicative_noise", multiplier=multiplier, per_channel=per_channel, per_pixel=elementwise)


@albumentations("ISONoise", ops="iso_noise", tolerance=0.01)
def _iso_noise(color_shift: Range, intensity: Range) -> Steps:
    return step("iso_noise", color_shift=uniform(color_shift), intensity=uniform(intensity))


@albumentations("ShotNoise", ops="shot_noise", tolerance=0.1)
def _shot_noise(scale_range: Range) -> Steps:
    return step("shot_noise", factor=uniform(scale_range, 255), gamma=2.2)


@albumentations(
    "SaltAndPepper",
    ops="snp_noise",
    differs="each pixel draws whether it is replaced, so their number is `amount` only on average",
)
def _salt_and_pepper(amount: Range, salt_vs_pepper: Range) -> Steps:
    return step("snp_noise", p_noise=uniform(amount), p_salt=uniform(salt_vs_pepper))


@albumentations("RandomShadow", ops="shadow", tolerance=0.3)
def _shadow(
    shadow_roi: Range, num_shadows_limit: Range, shadow_dimension: int, shadow_intensity_range: Range
) -> Steps:
    count = uniform(num_shadows_limit)
    return step(
        "shadow", count=count, intensity=shadow_intensity_range, region=shadow_roi, vertices=shadow_dimension
    )


@albumentations("RandomSunFlare", ops="sun_flare", tolerance=1, only={"method": ["overlay"]})
def _sun_flare(
    flare_roi: Range, src_radius: int, src_color: Range, angle_range: Range, num_flare_circles_range: Range
) -> Steps:
    angle, circles = uniform(angle_range, -360), uniform(num_flare_circles_range)
    return step(
        "sun_flare", region=flare_roi, radius=src_radius, color=src_color, angle=angle, circles=circles
    )
