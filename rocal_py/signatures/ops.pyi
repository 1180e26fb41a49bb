# Written by `python -m rocal_py.reference`, from the ops' declarations.
# ruff: noqa
# fmt: off
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike

from rocal_py import types
from rocal_py.signatures import DTypeLike, Float, Int, Many, Text
from rocal_py.graph.tracing import DataNode

def external_source(
    source: Any, mode: types.ExternalSourceMode | str = types.ExternalSourceMode.FNAME,
    color_format: types.ColorFormat | str = types.ColorFormat.RGB, size: int | Many[int] | None = None,
    normalized: bool | None = None, classes: Many[Text] | None = None, *, random_shuffle: bool = False,
    shard: bool | None = None, shard_id: int | None = None, num_shards: int | None = None,
    stick_to_shard: bool = True, last_batch_policy: types.LastBatchPolicy | str | None = None,
    repeats: int = 1, weights: Any = None, indices: Any = None, split: Literal['train', 'val'] | None = None,
    val_fraction: float = 0.1, split_by: Literal['key', 'position'] = 'key',
    name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Images from an iterable of `(items, labels)` batches, whose attribute `n` is the samples in an epoch.

    By `mode`, items are paths; files' bytes, perhaps followed by their lengths; or arrays of (height, width,
    channels), perhaps followed by the heights and the widths to use. Each epoch calls `iter(source)`.
    """

def resize(
    image: DataNode, /, *, size: Int | Many[Int] | None = None, resize_width: Int = 0, resize_height: Int = 0,
    resize_shorter: Int = 0, resize_longer: Int = 0, max_size: int | Many[int] = (),
    scaling_mode: types.ScalingMode | str = types.ScalingMode.DEFAULT,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR, antialias: bool = True,
    p: Float = 1.0, output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Resizes to `size`, to `resize_width` and `resize_height`, or by the shorter or the longer side.

    With one of width and height, the other follows the aspect ratio, or stays if the mode is `stretch`.
    `not_smaller` and `not_larger` keep the aspect ratio, and cover or fit the size. `max_size` caps both
    sides, or is [width, height]; with `min_max` it is [shorter side, cap on the longer side].
    """

def random_resized_crop(
    image: DataNode, /, *, size: Int | Many[Int], random_area: Many[Float] = (0.08, 1.0),
    random_aspect_ratio: Many[Float] = (0.75, 1.3333333333333333), num_attempts: int = 10,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR, antialias: bool = True,
    p: Float = 1.0, output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """A random window, resized to `size`, as torchvision's `RandomResizedCrop`."""

def crop(
    image: DataNode, /, *, crop: Int | Many[Int] | None = None, crop_h: Int | None = None,
    crop_w: Int | None = None, crop_pos_x: Float | None = 0.5, crop_pos_y: Float | None = 0.5,
    position: Literal['random'] | None = None, padding: Int = 0,
    pad: float | Many[float] | Mapping[str, Any] | None = None, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """A window of size `crop`; with no size, of 55% to 95% of each side.

    `crop_pos_x` and `crop_pos_y` place it, from 0 at the left or top to 1 at the right or bottom, unless
    `position` is `random`. It may reach `padding` pixels past each edge. A window larger than the image
    shrinks to it, unless `pad` gives a fill for the rest.
    """

def center_crop(
    image: DataNode, /, *, crop: Int | Many[Int] | None = None, crop_h: Int | None = None,
    crop_w: Int | None = None, pad: float | Many[float] | Mapping[str, Any] | None = None, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """The middle of the image. A window larger than the image shrinks to it, unless `pad` gives a fill."""

def random_crop(
    image: DataNode, /, *, crop_area_factor: Float | None = None, crop_aspect_ratio: Float | None = None,
    crop_pox_x: Float | None = None, crop_pox_y: Float | None = None, num_attempts: int = 5, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """A window with this share of the area, and this ratio of width to height.

    Unless they are given, each attempt draws them from 0.08 to 0.99 and from 0.75 to 1.333. If no attempt
    fits, it is the largest central window of the last ratio. `crop_pox_x` and `crop_pox_y` (rocAL's
    spelling) place it, from 0 to 1, and are random unless they are given.
    """

def resize_crop(
    image: DataNode, /, *, resize_width: Int = 0, resize_height: Int = 0,
    crop_area_factor: Float | None = None, crop_aspect_ratio: Float | None = None,
    x_drift: Float | None = None, y_drift: Float | None = None,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """A window as `random_crop` picks it, placed by `x_drift` and `y_drift`, and then resized."""

def resize_crop_mirror(
    image: DataNode, /, *, resize_width: Int = 0, resize_height: Int = 0, crop_w: Int = 0, crop_h: Int = 0,
    mirror: Int | None = 0, interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    p: Float = 1.0, output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """The top left `crop_w` by `crop_h` pixels, resized and then mirrored."""

def roi_resize(
    image: DataNode, /, *, resize_width: Int = 0, resize_height: Int = 0, roi_w: Int = 0, roi_h: Int = 0,
    roi_pos_x: Int = 0, roi_pos_y: Int = 0,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """A region, given in pixels, resized. It ends at the image's edge, if not before."""

def resize_mirror_normalize(
    image: DataNode, /, *, size: Int | Many[Int] | None = None, resize_width: Int = 0, resize_height: Int = 0,
    resize_shorter: Int = 0, resize_longer: Int = 0, max_size: int | Many[int] = (),
    scaling_mode: types.ScalingMode | str = types.ScalingMode.DEFAULT,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR, mirror: Int | None = 0,
    mean: float | Many[float] | None = None, std: float | Many[float] | None = None,
    stats: Literal['imagenet', 'cifar10', 'clip'] | None = None,
    units: Literal['stored', 'byte'] | None = None, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """`resize`, and then `crop_mirror_normalize` with no crop."""

def pad(
    image: DataNode, /, *, padding: Int = 0, left: Int = 0, top: Int = 0, right: Int = 0, bottom: Int = 0,
    size: Int | Many[Int] | None = None, multiple_of: Int = 1, pos_x: Float = 0.0, pos_y: Float = 0.0,
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Adds `padding` pixels on every side, and `left`, `top`, `right` and `bottom` more on those.

    The result then grows to at least `size`, and to a `multiple_of` pixels. `pos_x` and `pos_y` say where
    in that further room the image goes, from 0 at the left or top to 1 at the right or bottom.
    """

def rotate90(
    image: DataNode, /, *, turns: Int | None = 0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Quarter turns, anticlockwise. An odd number swaps the width and the height."""

def transpose(
    image: DataNode, /, *, perm: Many[int], p: Float = 1.0, output_layout: types.Layout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Reorders a sample's axes, as `numpy.transpose`. The channels must end up first or last."""

def flip(
    image: DataNode, /, *, horizontal: Int | None = 0, vertical: Int | None = 0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Mirrors the image. Each axis takes 0, 1, a coin, or None for a fair coin of its own."""

def rotate(
    image: DataNode, /, *, angle: Float | None = 0.0, dest_width: Int = 0, dest_height: Int = 0,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Turns the image anticlockwise, in degrees, about its pixel (width // 2, height // 2).

    That pixel lands on the same one of the result, whose size is the image's unless it is given.
    """

def warp_affine(
    image: DataNode, /, *, matrix: Many[Float], dest_width: Int = 0, dest_height: Int = 0,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """With `matrix: [a, b, c, d, e, f]`, the pixel (x, y) shows the point (ax + by + c, dx + ey + f).

    Each is counted from its own image's pixel (width // 2, height // 2).
    """

def affine(
    image: DataNode, /, *, angle: Float | None = 0.0, scale: Float | None = 1.0, shear_x: Float | None = 0.0,
    shear_y: Float | None = 0.0, translate_x: Float | None = 0.0, translate_y: Float | None = 0.0,
    size: Int | Many[Int] | None = None,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Shears, scales and turns the image about its centre, then shifts it, all in one resample.

    `angle` is anticlockwise; it and the shears, which are torchvision's, are in degrees. The centre lands
    on that of the result, moved by `translate_x` and `translate_y` times the result's sides.
    """

def perspective(
    image: DataNode, /, *, distortion_scale: Float = 0.5,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Moves each corner inwards at random, by up to `distortion_scale` times half of each side."""

def elastic(
    image: DataNode, /, *, alpha: Float = 50.0, sigma: Float = 5.0,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Shifts pixels by a smooth random field, as strong and as smooth as torchvision's `ElasticTransform`.

    The field is noise smoothed over `sigma` pixels. Its deviation is `alpha / (12.3 * sigma)` pixels.
    """

def fish_eye(
    image: DataNode, /, *, interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """With both sides as -1 to 1, the radius r shows `(r + 1 - sqrt(1 - r²)) / 2`; beyond 1 is the fill."""

def lens_correction(
    image: DataNode, /, *, camera_matrix: Many[Float], distortion_coeffs: Many[Float],
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Undoes a lens's distortion, as OpenCV's `undistort`: give [fx, cx, fy, cy] and [k1, k2, p1, p2, k3]."""

def jitter(
    image: DataNode, /, *, kernel_size: Int | None = 1, seed: int = 0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Each pixel becomes a random one of the square window around it. Annotations stay as they are."""

def brightness(
    image: DataNode, /, *, brightness: Float | None = 1.0, brightness_shift: Float | None = 0.0,
    p: Float = 1.0, output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """`brightness * x + brightness_shift`."""

def brightness_fixed(
    image: DataNode, /, *, brightness: Float = 1.0, brightness_shift: Float = 0.0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """`brightness`, but with no arguments it changes nothing."""

def contrast(
    image: DataNode, /, *, contrast: Float | None = 1.0, contrast_center: Float | None = 128.0,
    p: Float = 1.0, output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """`(x - contrast_center) * contrast + contrast_center`."""

def exposure(
    image: DataNode, /, *, exposure: Float | None = 0.0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """`x * 2 ** exposure`."""

def gamma_correction(
    image: DataNode, /, *, gamma: Float | None = 1.0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """`255 * (x / 255) ** gamma`; integer pixels are rounded down."""

def hue(
    image: DataNode, /, *, hue: Float | None = 0.0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Turns the HSV hue by `hue` degrees."""

def saturation(
    image: DataNode, /, *, saturation: Float | None = 1.0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Multiplies the HSV saturation, which stays between 0 and 1. A factor of 0 or less gives grey."""

def color_twist(
    image: DataNode, /, *, brightness: Float | None = 1.0, contrast: Float | None = 0.0,
    hue: Float | None = 0.0, saturation: Float | None = 1.0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Turns the hue by whole degrees and multiplies the saturation; then `x * brightness + contrast`.

    Note that `contrast` is an offset. `color_jitter` has these words in torchvision's sense.
    """

def color_temp(
    image: DataNode, /, *, adjustment_value: Int | None = 0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Adds `adjustment_value` to red and takes it from blue. A grey image stays as it is."""

def vignette(
    image: DataNode, /, *, vignette: Float | None = 0.5, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """`x * exp(-vignette * (d / L) ** 2)`, d being the distance from the centre and L the longer side."""

def blend(
    image: DataNode, other: DataNode, /, *, ratio: Float | None = 1.0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """`ratio * image + (1 - ratio) * other`, in every channel. Labels and boxes are the first image's."""

def log1p(
    image: DataNode, /, *, p: Float = 1.0, output_layout: types.Layout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """`ln(1 + x)` of every number as it is stored, as float32. The result counts as normalised."""

def color_jitter(
    image: DataNode, /, *, brightness: Float | Many[Float] | None = None,
    contrast: Float | Many[Float] | None = None, saturation: Float | Many[Float] | None = None,
    hue: Float | Many[Float] | None = None, p: Float = 1.0, output_layout: types.Layout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """torchvision's `ColorJitter`: up to four adjustments, each by a random factor, in a random order.

    One number `a` draws the factor from `max(1 - a, 0)` to `1 + a`, and for `hue` from `-a` to `a` of a
    full turn. A pair gives the range itself. With no arguments they are 0.4, 0.4, 0.4 and 0.1.
    """

def hsv_gain(
    image: DataNode, /, *, hue: Float | None = 1.0, saturation: Float | None = 1.0, value: Float | None = 1.0,
    hue_shift: Float = 0.0, p: Float = 1.0, output_layout: types.Layout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Multiplies hue, saturation and value, as YOLO's training does; the random ranges are YOLOv5's.

    Hue then moves by `hue_shift` degrees and wraps round. The other two stop at their limits.
    """

def grayscale(
    image: DataNode, /, *, channels: Literal[1, 3] | None = None, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """The luma, `0.299 R + 0.587 G + 0.114 B`, in every colour channel, or in as many as `channels` says."""

def channel_shuffle(
    image: DataNode, /, *, p: Float = 1.0, output_layout: types.Layout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Red, green and blue in a random order, which may be their own."""

def invert(
    image: DataNode, /, *, p: Float = 1.0, output_layout: types.Layout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """`255 - x`."""

def solarize(
    image: DataNode, /, *, threshold: Float = 128.0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """`255 - x` where x is at least `threshold`."""

def posterize(
    image: DataNode, /, *, bits: Int = 4, p: Float = 1.0, output_layout: types.Layout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Keeps the highest `bits` of the 8 in each colour."""

def autocontrast(
    image: DataNode, /, *, p: Float = 1.0, output_layout: types.Layout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Stretches each colour so that its lowest value is 0 and its highest 255. A flat one stays."""

def equalize(
    image: DataNode, /, *, p: Float = 1.0, output_layout: types.Layout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Flattens each colour's histogram of 256 levels, as Pillow does."""

def clahe(
    image: DataNode, /, *, clip_limit: Float | None = 4.0, grid: int | Many[int] = (8, 8), p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Contrast-limited adaptive histogram equalisation: OpenCV's, on the luma. Chroma stays.

    `grid` is the rows and columns of cells. No level counts more than `clip_limit` times the average.
    """

def blur(
    image: DataNode, /, *, window_size: Int | None = None, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """The mean of a square window, whose side is odd: by default 3."""

def gaussian_blur(
    image: DataNode, /, *, sigma: Float | None = None, kernel_size: Int | None = None, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """A Gaussian of deviation `sigma`, by default from 0.1 to 2, as torchvision's `GaussianBlur`.

    It reaches 4 `sigma`, or as far as an odd `kernel_size` lets it.
    """

def motion_blur(
    image: DataNode, /, *, kernel_size: Int | None = None, angle: Float | None = None, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """The mean of a line of `kernel_size` pixels, `angle` degrees anticlockwise from the horizontal.

    Each is random unless it is given: 3 to 7 pixels, at any angle.
    """

def defocus_blur(
    image: DataNode, /, *, radius: Float | None = 0.0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """The Airy pattern of a round aperture, whose first dark ring is at `radius`, out to the second."""

def median_blur(
    image: DataNode, /, *, kernel_size: Int = 3, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """The median of a square window, whose side is odd. Beyond the edge its pixels repeat."""

def sharpness(
    image: DataNode, /, *, factor: Float | None = 1.0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """As Pillow's `ImageEnhance.Sharpness`: 0 smooths, 1 changes nothing, and more sharpens."""

def pixelate(
    image: DataNode, /, *, pixelate_percent: Float = 50.0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Shrinks each side by this percentage, with no antialiasing, and repeats pixels to regain the size."""

def gaussian_noise(
    image: DataNode, /, *, stddev: Float | None = 10.0, mean: Float = 0.0, per_channel: bool = True,
    p: Float = 1.0, output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Adds normal noise, in 0–255 units. Without `per_channel`, a pixel's colours all get the same."""

def shot_noise(
    image: DataNode, /, *, factor: Float | None = 20.0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """A sensor's noise in low light: `factor * Poisson(x / factor)`. One photon is `factor` levels."""

def snp_noise(
    image: DataNode, /, *, p_noise: Float | None = 0.0, p_salt: Float | None = 0.5,
    noise_val: Float | None = 1.0, salt_val: Float | None = 0.0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Salt and pepper. A pixel is hit with probability `p_noise`.

    It then becomes `255 * noise_val` with probability `p_salt`, and otherwise `255 * salt_val`: despite its
    name, that is the pepper.
    """

def snow(
    image: DataNode, /, *, snow: Float | None = 0.5, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Soft white flakes 3 and 5 pixels across: `3 * snow` of them for each 100 pixels."""

def rain(
    image: DataNode, /, *, rain: Float | None = 3.0, rain_width: Int = 0, rain_height: Int = 0,
    rain_slant_angle: Float = 0.0, rain_transparency: Float | None = 0.25, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Dims the image and adds streaks: `x + rain_transparency * (L - x)`, where L is 200 on a streak, else 0.

    There are `4 * rain` streaks for each 1000 pixels. A positive slant, in degrees, falls to the right.
    A width of 0 is 1 pixel, and a height of 0 is 12.
    """

def fog(
    image: DataNode, /, *, intensity_factor: Float | None = 0.0, gray_factor: Float | None = 0.0,
    p: Float = 1.0, output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Fades the colours towards their luma by `gray_factor`, then lays banks of pale fog over them.

    The fog's opacity is `intensity_factor`, plus up to 0.5 in the thick of a bank.
    """

def jpeg_compression(
    image: DataNode, /, *, quality: Int | None = 75, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """The loss from saving as a JPEG of this quality, with 4:2:0 chroma, as Pillow and OpenCV save it."""

def random_erase(
    image: DataNode, /, *, size: Int | Many[Int] | None = None, random_area: Many[Float] | None = None,
    random_aspect_ratio: Many[Float] | None = None, num_attempts: int = 10,
    fill: float | Many[float] | None = None, noise: bool = False, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Fills a rectangle somewhere inside the image with `fill`, by default 0, or with `noise`.

    The rectangle is of `size`, as in cutout, or is drawn as in torchvision's `RandomErasing`: by default
    0.02 to 0.33 of the area, and 0.3 to 3.3 times as high as wide. If no try fits, nothing is erased.
    Noise is standard normal on a normalised image, as in timm, and 128 ± 64 on pixels.
    """

def grid_mask(
    image: DataNode, /, *, tile: Float | None = 100, ratio: Float = 0.4, angle: Float = 0.0,
    shift_x: Float | None = None, shift_y: Float | None = None, fill: float | Many[float] = (0.0,),
    p: Float = 1.0, output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Fills a square in each cell of a grid. A cell is `tile` pixels a side, and its square `ratio` of that.

    The grid is turned `angle` degrees anticlockwise about the top left corner, and moved along its own
    axes by `shift_x` and `shift_y` pixels, or at random.
    """

def rand_augment(
    image: DataNode, /, *, policy: Text = 'torchvision', num_ops: int | None = None,
    magnitude: Float | None = None, num_magnitude_bins: int | None = None,
    interpolation_type: types.Interpolation | str | None = None,
    fill_value: float | Many[float] | Mapping[str, Any] | None = None, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """RandAugment: `num_ops` changes in turn (2 by default), each picked at random, at one magnitude.

    With the policy `torchvision` they are its 14, at `magnitude` 9 of 31 bins by default; warps take the
    nearest pixel and fill with 0.

    A policy such as `rand-m9-mstd0.5-inc1` picks from timm's 15, and reads as in timm: `m` is the magnitude
    out of 10, `n` the number of changes, `p` the chance that each applies, `mstd` the noise on the magnitude
    (over 100: uniform up to it), `mmax` its cap, and `inc1` makes every change grow with it. Warps are cubic
    and fill with 128. `magnitude` and `num_ops` may stand in for `m` and `n`, as for a schedule.
    """

def trivial_augment_wide(
    image: DataNode, /, *, num_magnitude_bins: int = 31,
    interpolation_type: types.Interpolation | str = types.Interpolation.NEAREST,
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """torchvision's `TrivialAugmentWide`: one of 14 changes, at a random magnitude from a wide range."""

def auto_augment(
    image: DataNode, /, *, policy: Literal['imagenet', 'cifar10', 'svhn'] = 'imagenet',
    interpolation_type: types.Interpolation | str = types.Interpolation.NEAREST,
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """torchvision's `AutoAugment`: one of the 25 pairs of changes that were found best for a data set."""

def mixup(
    image: DataNode, /, *, alpha: Float = 0.2, per: Literal['batch', 'sample'] = 'batch',
    num_classes: int = 0, smoothing: float = 0.0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Blends in another image of the batch, by a weight drawn from Beta(`alpha`, `alpha`).

    Labels become a float32 weight for each class, and get any `smoothing`, also where nothing is mixed.
    One weight serves the batch, as in torchvision and timm, unless `per` is `sample`.
    """

def cutmix(
    image: DataNode, /, *, alpha: Float = 1.0, per: Literal['batch', 'sample'] = 'batch',
    num_classes: int = 0, smoothing: float = 0.0, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Pastes in a rectangle of another image of the batch. Labels and `per` are as in `mixup`.

    Its share of the area is drawn from Beta(`alpha`, `alpha`), and its centre is anywhere in the image.
    The labels are weighted by the area that is left once the image's edges have clipped it.
    """

def normalize(
    image: DataNode, /, *, mean: float | Many[float] | None = None, stddev: float | Many[float] | None = None,
    stats: Literal['imagenet', 'cifar10', 'clip'] | None = None, axes: Many[int] | None = None,
    scale: float = 1.0, shift: float = 0.0, units: Literal['stored', 'byte'] | None = None, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """`scale * (x - mean) / stddev + shift`, with `mean` and `stddev` in 0–255 units, or from `stats`.

    For a 16-bit image they are in its stored units if one is above 255, and otherwise `units` must say.
    With none of the three, each image is normalised by its own mean and deviation over `axes`: all three
    by default, or the two of height and width to treat each channel alone.
    """

def crop_mirror_normalize(
    image: DataNode, /, *, crop: Int | Many[Int] | None = None, crop_h: Int | None = None,
    crop_w: Int | None = None, crop_pos_x: Float = 0.5, crop_pos_y: Float = 0.5,
    pad: float | Many[float] | Mapping[str, Any] | None = None, mirror: Int | None = 0,
    mean: float | Many[float] | None = None, std: float | Many[float] | None = None,
    stats: Literal['imagenet', 'cifar10', 'clip'] | None = None,
    units: Literal['stored', 'byte'] | None = None, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Crops as `crop` does if a size is given, mirrors, and gives `(x - mean) / std`.

    `mean` and `std`, and their `units`, are as in `normalize`; `stats` names a well-known pair instead.
    """

def labels(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """The label of each image; after `mixup` or `cutmix`, a float32 weight for each class.

    For an image with boxes, it is the label of each box.
    """

def one_hot(
    labels: DataNode, /, *, num_classes: int = 0, name: str | None = None
) -> DataNode:
    """Label k becomes a row of int32 zeros with a 1 at k."""

def random_bbox_crop(
    image: DataNode, /, *, thresholds: Many[float] = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9),
    threshold_type: Literal['iou', 'overlap'] = 'iou', all_boxes_above_threshold: bool = True,
    allow_no_crop: bool = True, scaling: Many[Float] = (0.3, 1.0), aspect_ratio: Many[Float] = (0.5, 2.0),
    crop_shape: Int | Many[Int] | None = None, num_attempts: int = 40, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """A random window that overlaps the boxes enough. Boxes whose centres it does not hold are dropped.

    One of `thresholds` is drawn, or no crop. If no attempt meets it, another is drawn. A window's sides
    are `scaling` times the image's, unless `crop_shape` is its width and height, as in rocAL.
    """

def ssd_random_crop(
    image: DataNode, /, *, p_threshold: Float | None = None, num_attempts: int = 40, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """SSD's crop, as torchvision's `RandomIoUCrop`. Boxes whose centres it does not hold are dropped.

    Its IoU with one box is at least `p_threshold`: by default one of 0, 0.1, 0.3, 0.5, 0.7, 0.9 or no crop.
    """

def zoom_out(
    image: DataNode, /, *, scale: Float | None = None,
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Puts the image at a random place on a canvas with sides `scale` times as long: by default 1 to 4."""

def letterbox(
    image: DataNode, /, *, size: Int | Many[Int], stride: int | None = None, enlarge: bool = True,
    fill_value: float | Many[float] | Mapping[str, Any] = ...,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR, antialias: bool = True,
    p: Float = 1.0, output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Fits the image into `size` with its aspect ratio kept, and pads it equally on both sides.

    With `stride`, it is padded only to a multiple of that. Unless `enlarge` is on, it only ever shrinks.
    """

def pad_batch(
    image: DataNode, /, *, multiple_of: int = 1, fill_value: float | Many[float] | Mapping[str, Any] = ...,
    p: Float = 1.0, output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Pads each image on the right and below to the batch's largest height and width, so that they stack."""

def filter_boxes(
    image: DataNode, /, *, min_size: Float = 0.0, min_visibility: Float = 0.0,
    max_aspect_ratio: Float | None = None, min_keypoints: int = 0, crowd: bool = True, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Drops objects, with their labels, masks and keypoints.

    One stays if both its sides are `min_size` pixels or more, if crops have left `min_visibility` of its
    box, and if `min_keypoints` of its points are labelled. Crowds go if `crowd` is off.
    """

def mosaic(
    image: DataNode, /, *, size: Int | Many[Int], center_range: Many[Float] = (0.25, 0.75),
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """This image and three others on a canvas of `size`, each with a corner at one random point.

    That point lies within `center_range` of each side. Images keep their sizes, so resize them first.
    """

def copy_paste(
    image: DataNode, /, *, share: Float = 0.5, max_overlap: Float = 0.3, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """Pastes objects of another image, cut out by their instance masks, which then hide what is below.

    Each is pasted with the probability `share`, unless it is a crowd, or the pasted boxes would cover more
    than `max_overlap` of one of this image's. A covered object's box shrinks to what still shows of it, and
    its covered keypoints get the visibility 1, which is labelled but hidden.
    """

def box_encoder(
    boxes: DataNode, labels: DataNode, /, *, anchors: ArrayLike, criteria: float = 0.5, offset: bool = False,
    means: Many[float] = (0, 0, 0, 0), stds: Many[float] = (1, 1, 1, 1),
    name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """SSD's targets: for each anchor, a box as centre and size in the anchors' units, and a label.

    Each box takes its best anchor, and any whose IoU is above `criteria`. The others keep their own box,
    with the label 0. With `offset`, a box is `((shift / anchor's size, log of the ratio) - means) / stds`.
    """

def box_iou_matcher(
    boxes: DataNode, /, *, anchors: ArrayLike, high_threshold: float = 0.5, low_threshold: float = 0.4,
    allow_low_quality_matches: bool = True, name: str | None = None
) -> DataNode:
    """For each anchor, the index of its best box, as torchvision's `Matcher` gives it.

    It is -1 if their IoU is below `low_threshold`, and -2 if it is below `high_threshold`, unless
    `allow_low_quality_matches` keeps the anchors that are some box's best.
    """

def boxes(
    image: DataNode, /, *, format: Literal['xyxy', 'xywh', 'cxcywh'] | None = None,
    normalized: bool | None = None, name: str | None = None
) -> DataNode:
    """For each image, float32 (objects, 4): by default x1, y1, x2, y2 in pixels.

    `xywh` is the corner and the size, and `cxcywh` the centre and the size. `normalized` divides by the
    image's width and height.
    """

def crowd(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """For each image, whether each object is one of COCO's crowds, or `difficult` in VOC."""

def keypoints(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """For each image, float32 (objects, points, 3): x, y, and COCO's visibility, which is 0 off the image."""

def mask(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """The class of each pixel, as int64 (height, width). Padding gets the `mask` of each op's fill."""

def instance_masks(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """For each image, uint8 (objects, height, width): 1 on each object, in the order of the boxes."""

def paired(
    image: DataNode, /, *, index: int = 0, nearest: bool | None = None, p: Float = 1.0,
    output_layout: types.Layout | str | None = None, output_dtype: DTypeLike | None = None,
    name: str | None = None
) -> DataNode:
    """An image from the reader's `paired_roots`, moved as this image has been, with its values as stored.

    One of a single channel, such as depth, is sampled at the `nearest` pixel and padded with 0.
    """

def image_ids(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """The data set's own id of each image, as evaluation wants it, or else its position."""

def sizes(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """The height and width of each image."""

def inverse_transform(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """The 3×3 matrix that takes a point (x, y, 1) of this image back to the upright image.

    With `annotation_frame: stored` it leads to the stored pixels, where the annotations are.
    """

def targets(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """For each image, the dict that torchvision's detection models take, in which label 0 is the background.

    It has `boxes`, `labels`, `area`, `iscrowd` and `image_id`, and the reader's `masks` and `keypoints`.
    """

def transform(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """The 3×3 matrix that takes a point (x, y, 1) of the image, as it is stored, into this image."""

def value(
    *, value: Float, name: str | None = None
) -> DataNode:
    """A number, a distribution or a parameter as an output: one float32 for each sample."""

def nop(
    image: DataNode, /, *, p: Float = 1.0, output_layout: types.Layout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """The image as it is."""

def copy(
    image: DataNode, /, *, p: Float = 1.0, output_layout: types.Layout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """The image as it is. Use it to change `output_layout` or `output_dtype` alone."""

def python_function(
    image: DataNode, /, *, function: Callable[..., Any], pillow: bool = False,
    size: Int | Many[Int] | None = None, any_size: bool = False, channels: int | None = None,
    dtype: DTypeLike | None = None, values: Literal['0-1', '0-255', 'unbounded'] | None = None,
    keeps_geometry: bool = False, p: Float = 1.0, output_layout: types.Layout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Calls `function(pixels)` or `function(pixels, rng)`, or another library's transform, on each image.

    `pixels` is an array of (height, width, channels), or with `pillow` a Pillow image, and `rng` is the
    sample's own NumPy generator. The result is like the input unless `size`, `any_size`, `channels`, `dtype`
    or, for floats, `values` says otherwise. An image with boxes or masks needs `keeps_geometry`, which says
    that the function moves no pixel. Transforms of Albumentations and torchvision get what they take.
    """
