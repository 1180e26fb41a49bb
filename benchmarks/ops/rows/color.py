"""Colour, tone, noise, weather and policies. A factor is drawn for each image wherever a peer draws one."""

import albumentations as alb
from torchvision.transforms import v2

from benchmarks.ops.rows import Row, dali
from rocal_py import fn


def ours(low, high):
    return {"uniform": [low, high]}


def drawn(low, high):
    return dali.fn.random.uniform(range=[low, high])


def dali_color_jitter(x, side):
    """One colour matrix: no clamping between the four, a fixed order, and contrast about 128."""
    factors = {name: drawn(0.6, 1.4) for name in ("brightness", "contrast", "saturation")}
    return dali.fn.color_twist(x, hue=drawn(-36, 36), **factors)


COLOR = [
    Row(
        "brightness",
        lambda x, side: fn.brightness(x, brightness=ours(0.6, 1.4)),
        lambda side: alb.RandomBrightnessContrast(0, 0.4, p=1),
        lambda side: v2.ColorJitter(brightness=0.4),
        lambda x, side: dali.fn.brightness(x, brightness=drawn(0.6, 1.4)),
    ),
    Row(
        "contrast",
        lambda x, side: fn.contrast(x, contrast=ours(0.6, 1.4)),
        lambda side: alb.RandomBrightnessContrast(0.2, 0.4, p=1),
        dali=lambda x, side: dali.fn.contrast(x, contrast=drawn(0.6, 1.4)),
    ),
    Row(
        "exposure",
        lambda x, side: fn.exposure(x, exposure=ours(-0.7, 0.5)),
        lambda side: alb.MultiplicativeNoise((0.6, 1.4), p=1),
        lambda side: v2.ColorJitter(brightness=0.4),
        lambda x, side: dali.fn.brightness(x, brightness=drawn(0.6, 1.4)),
    ),
    Row(
        "gamma_correction",
        lambda x, side: fn.gamma_correction(x, gamma=ours(0.8, 1.2)),
        lambda side: alb.RandomGamma(p=1),
        lambda side: lambda image: v2.functional.adjust_gamma(image, 1.2),
    ),
    Row(
        "hue",
        lambda x, side: fn.hue(x, hue=ours(-36, 36)),
        lambda side: alb.HueSaturationValue(18, 0, 0, p=1),
        lambda side: v2.ColorJitter(hue=0.1),
        lambda x, side: dali.fn.hue(x, hue=drawn(-36, 36)),
    ),
    Row(
        "saturation",
        lambda x, side: fn.saturation(x, saturation=ours(0.6, 1.4)),
        lambda side: alb.HueSaturationValue(0, 30, 0, p=1),
        lambda side: v2.ColorJitter(saturation=0.4),
        lambda x, side: dali.fn.saturation(x, saturation=drawn(0.6, 1.4)),
    ),
    Row("color_twist", lambda x, side: fn.color_twist(x), dali=dali_color_jitter),
    Row(
        "color_jitter",
        lambda x, side: fn.color_jitter(x),
        lambda side: alb.ColorJitter(0.4, 0.4, 0.4, 0.1, p=1),
        lambda side: v2.ColorJitter(0.4, 0.4, 0.4, 0.1),
        dali_color_jitter,
    ),
    Row(
        "hsv_gain",
        lambda x, side: fn.hsv_gain(x),
        lambda side: alb.HueSaturationValue(p=1),
        dali=lambda x, side: dali.fn.hsv(
            x, hue=drawn(-5, 5), saturation=drawn(0.3, 1.7), value=drawn(0.6, 1.4)
        ),
    ),
    Row("color_temp", lambda x, side: fn.color_temp(x), lambda side: alb.RGBShift(99, 0, 99, p=1)),
    Row("vignette", lambda x, side: fn.vignette(x), lambda side: alb.Illumination("gaussian", p=1)),
    Row(
        "grayscale",
        lambda x, side: fn.grayscale(x),
        lambda side: alb.ToGray(p=1),
        lambda side: v2.Grayscale(3),
    ),
    Row(
        "grayscale, one channel",
        lambda x, side: fn.grayscale(x, channels=1),
        lambda side: alb.ToGray(1, p=1),
        lambda side: v2.Grayscale(),
        lambda x, side: dali.fn.color_space_conversion(
            x, image_type=dali.types.RGB, output_type=dali.types.GRAY
        ),
    ),
    Row(
        "channel_shuffle",
        lambda x, side: fn.channel_shuffle(x),
        lambda side: alb.ChannelShuffle(p=1),
        lambda side: v2.RandomChannelPermutation(),
    ),
    Row(
        "invert",
        lambda x, side: fn.invert(x),
        lambda side: alb.InvertImg(p=1),
        lambda side: v2.RandomInvert(1),
        lambda x, side: dali.types.Constant(255, dtype=dali.types.UINT8) - x,
    ),
    Row(
        "solarize",
        lambda x, side: fn.solarize(x),
        lambda side: alb.Solarize(p=1),
        lambda side: v2.RandomSolarize(128, 1),
    ),
    Row(
        "posterize",
        lambda x, side: fn.posterize(x),
        lambda side: alb.Posterize(p=1),
        lambda side: v2.RandomPosterize(4, 1),
        lambda x, side: x & dali.types.Constant(0xF0, dtype=dali.types.UINT8),
    ),
    Row(
        "autocontrast",
        lambda x, side: fn.autocontrast(x),
        lambda side: alb.AutoContrast(method="pil", p=1),
        lambda side: v2.RandomAutocontrast(1),
    ),
    Row(
        "equalize",
        lambda x, side: fn.equalize(x),
        lambda side: alb.Equalize(p=1),
        lambda side: v2.RandomEqualize(1),
        lambda x, side: dali.fn.equalize(x),
    ),
    Row(
        "clahe",
        lambda x, side: fn.clahe(x),
        lambda side: alb.CLAHE(p=1),
        dali=lambda x, side: dali.fn.clahe(x, tiles_x=8, tiles_y=8, clip_limit=2.5),
    ),
    Row(
        "blend",
        lambda x, side: fn.blend(x, fn.flip(x, vertical=1)),
        dali=lambda x, side: dali.fn.cast(0.3 * x + 0.7 * x[::-1], dtype=dali.types.UINT8),
    ),
    Row("log1p", lambda x, side: fn.log1p(x), dali=lambda x, side: dali.math.log(x + 1.0)),
]

EFFECTS = [
    Row(
        "gaussian_noise",
        lambda x, side: fn.gaussian_noise(x),
        lambda side: alb.GaussNoise(p=1),
        lambda side: v2.GaussianNoise(),
        lambda x, side: dali.fn.noise.gaussian(x, stddev=15),
    ),
    Row(
        "shot_noise",
        lambda x, side: fn.shot_noise(x),
        lambda side: alb.ShotNoise(p=1),
        dali=lambda x, side: dali.fn.noise.shot(x),
    ),
    Row(
        "snp_noise",
        lambda x, side: fn.snp_noise(x, p_noise=0.05),
        lambda side: alb.SaltAndPepper((0.05, 0.05), p=1),
        dali=lambda x, side: dali.fn.noise.salt_and_pepper(x, prob=0.05),
    ),
    Row("snow", lambda x, side: fn.snow(x), lambda side: alb.RandomSnow(p=1)),
    Row("rain", lambda x, side: fn.rain(x), lambda side: alb.RandomRain(p=1)),
    Row("fog", lambda x, side: fn.fog(x), lambda side: alb.RandomFog(p=1)),
    Row(
        "jpeg_compression",
        lambda x, side: fn.jpeg_compression(x, quality=50),
        lambda side: alb.ImageCompression(quality_range=(50, 50), p=1),
        lambda side: v2.JPEG(50),
        lambda x, side: dali.fn.jpeg_compression_distortion(x, quality=50),
    ),
]

POLICIES = [
    Row("rand_augment", lambda x, side: fn.rand_augment(x), torchvision=lambda side: v2.RandAugment()),
    Row(
        "trivial_augment_wide",
        lambda x, side: fn.trivial_augment_wide(x),
        torchvision=lambda side: v2.TrivialAugmentWide(),
    ),
    Row("auto_augment", lambda x, side: fn.auto_augment(x), torchvision=lambda side: v2.AutoAugment()),
]

ROWS = [*COLOR, *EFFECTS, *POLICIES]
