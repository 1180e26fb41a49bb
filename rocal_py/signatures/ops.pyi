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
    val_fraction: float = 0.1, split_by: Literal['key', 'position'] = 'key', stratify_by: Text | None = None,
    group_by: Text | None = None, group_pattern: Text | None = None, num_folds: int | None = None,
    fold: int | None = None, classes_per_batch: int | None = None, samples_per_class: int | None = None,
    aspect_ratio_grouping: bool = False, aspect_ratio_bounds: Many[float] = (1.0,),
    buckets: Many[Many[int]] | None = None, length_buckets: int = 1, name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Reads images from `source`, an iterable of `(items, labels)` batches. Each epoch calls `iter(source)`.

    `source` must have an attribute `n`, the number of samples in an epoch. It is read in its own order, so
    shuffling or sharding it is an error.

    `mode` says what the items are. With `fname` they are paths. With `raw_compressed` they are files' bytes,
    and a batch may go on with their lengths. With `raw_uncompressed` they are arrays of (height, width,
    channels), and a batch may go on with the heights and the widths to use. Files are decoded to
    `color_format`.
    """

def resize(
    image: DataNode, /, *, size: Int | Many[Int] | None = None, resize_width: Int = 0, resize_height: Int = 0,
    resize_shorter: Int = 0, resize_longer: Int = 0, max_size: int | Many[int] = (),
    scaling_mode: types.ScalingMode | str = types.ScalingMode.DEFAULT, scale: Float | None = None,
    rounding: Literal['down', 'nearest', 'detr'] | None = None,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR, antialias: bool = True,
    area_for_downscale: bool = False, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Resizes the image to a given size, or so that its shorter or its longer side has a given length.

    Give exactly one of: `size`; `resize_width`, `resize_height` or both; `resize_shorter`; `resize_longer`. A
    side of 0 counts as not given. With only one of width and height, the other follows the aspect ratio, or
    stays as it is if `scaling_mode` is `stretch`. The modes `not_smaller` and `not_larger` keep the aspect
    ratio, and cover the size or fit into it.

    `max_size` caps both sides, or is [width, height]. In the mode `min_max` it is [shorter side, cap on the
    longer side], and no other size is given.

    `scale` multiplies both sides. It stands alone, or with a size that keeps the aspect ratio. With `scale`
    or `rounding`, each side is multiplied by one factor and then rounded: `down`, or to the `nearest` pixel.
    `detr` rounds as that model does, and needs `resize_shorter` and one `max_size`.

    `interpolation_type` is the filter. `antialias` widens it when shrinking, as Pillow does, so that no pixel
    is skipped. `area_for_downscale` takes the filter `area` for the images of which a side shrinks.
    """

def resize_to_bucket(
    image: DataNode, /, *, crop_pos_x: Float = 0.5, crop_pos_y: Float = 0.5,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Resizes the image to cover its batch's bucket, with its aspect ratio kept, and crops it to that size.

    The reader must have `buckets`. `crop_pos_x` and `crop_pos_y` place the crop, from 0 at the left or top to
    1 at the right or bottom. An image that comes from no loader gets the bucket that is nearest to it.
    """

def random_resized_crop(
    image: DataNode, /, *, size: Int | Many[Int], random_area: Many[Float] = (0.08, 1.0),
    random_aspect_ratio: Many[Float] = (0.75, 1.3333333333333333), num_attempts: int = 10,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR, antialias: bool = True,
    area_for_downscale: bool = False, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Crops a random window and resizes it to `size`, as torchvision's `RandomResizedCrop`.

    `random_area` is the range of the window's share of the area, and `random_aspect_ratio` that of its width
    over its height. If none of `num_attempts` tries fits the image, it takes the largest central window of an
    allowed ratio. `interpolation_type`, `antialias` and `area_for_downscale` are as in `resize`.
    """

def crop(
    image: DataNode, /, *, crop: Int | Many[Int] | None = None, crop_h: Int | None = None,
    crop_w: Int | None = None, aspect_ratio: Float | None = None, crop_pos_x: Float | None = 0.5,
    crop_pos_y: Float | None = 0.5, position: Literal['random'] | None = None, padding: Int = 0,
    pad: float | Many[float] | Mapping[str, Any] | None = None,
    border: Literal['constant', 'replicate', 'reflect', 'symmetric', 'wrap'] = 'constant', p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, size: Int | Many[Int] | None = None,
    fill_value: float | Many[float] | Mapping[str, Any] | None = None, name: str | None = None
) -> DataNode:
    """Cuts a window out of the image.

    Its size is `crop`, or `crop_h` by `crop_w`. With no size, each side is a random 55% to 95% of the
    image's. With `aspect_ratio`, the width is that many times the height, rounded down.

    `crop_pos_x` and `crop_pos_y` place it, from 0 at the left or top to 1 at the right or bottom, unless
    `position` is `random`. It may reach `padding` pixels past each edge, where it shows the fill `pad`, or
    else black, or another `border`. A window larger than the image shrinks to fit, unless `pad` is given.
    """

def center_crop(
    image: DataNode, /, *, crop: Int | Many[Int] | None = None, crop_h: Int | None = None,
    crop_w: Int | None = None, pad: float | Many[float] | Mapping[str, Any] | None = None,
    border: Literal['constant', 'replicate', 'reflect', 'symmetric', 'wrap'] = 'constant',
    convention: Literal['torchvision', 'albumentations'] | None = None, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, size: Int | Many[Int] | None = None,
    fill_value: float | Many[float] | Mapping[str, Any] | None = None, name: str | None = None
) -> DataNode:
    """Cuts out the middle of the image. Its size must be given, as `crop` or as `crop_h` and `crop_w`.

    A window larger than the image shrinks to fit, unless `pad` gives a fill for the rest, or is given with
    another `border`. An offset of half a pixel is rounded to an even one. The `convention` `albumentations`
    rounds it towards 0 instead, and `torchvision` does so where the window is larger than the image.
    """

def trim(
    image: DataNode, /, *, margin: Float = 0, left: Float = 0, top: Float = 0, right: Float = 0,
    bottom: Float = 0, unit: Literal['pixel', 'share'] = 'pixel', keep_size: bool = False,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR, antialias: bool = True,
    fill_value: float | Many[float] | Mapping[str, Any] = ...,
    border: Literal['constant', 'replicate', 'reflect', 'symmetric', 'wrap'] = 'constant', p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Cuts strips off the image's edges, or for a negative amount adds them, as Albumentations' `CropAndPad`.

    It cuts `margin` off every side, and `left`, `top`, `right` and `bottom` more off those. They are in the
    `unit`, pixels or shares of the side, and are rounded towards 0. At least one pixel stays. An added strip
    shows `fill_value` or another `border`. `keep_size` resizes the result to the image's size, with
    `interpolation_type` and `antialias` as in `resize`.
    """

def box_safe_crop(
    image: DataNode, /, *, erosion: Float = 0.0, convention: Literal['albumentations'] | None = None,
    p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Crops a random window that holds every box, as Albumentations' `BBoxSafeRandomCrop` does.

    Each edge lies anywhere between the boxes and the image's edge. If there are several boxes, the window may
    cut the share `erosion` off the box around them all, half at each side. An image with no boxes keeps its
    shape, and loses up to that share of each side. Follow it with `resize` for `RandomSizedBBoxSafeCrop`.

    The `convention` `albumentations` rounds the right and bottom edges down, which may cut a box by a pixel.
    """

def crop_around_box(
    image: DataNode, /, *, crop: Int | Many[Int], erosion: Float = 0.0,
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, size: Int | Many[Int], name: str | None = None
) -> DataNode:
    """Crops a window of the size `crop` that holds a random box, as `AtLeastOneBBoxRandomCrop`.

    The window may miss the share `erosion` of each of the box's sides. With no boxes it lies anywhere. An
    image that is too small is padded on the right and below with `fill_value`.
    """

def crop_around_mask(
    image: DataNode, /, *, crop: Int | Many[Int], background: Many[int] = (0, 255),
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, size: Int | Many[Int], name: str | None = None
) -> DataNode:
    """Crops a window of the size `crop` around a random labelled pixel, as `CropNonEmptyMaskIfExists` does.

    A pixel is labelled if its class in the mask is not one of `background`. If the reader has only instance
    masks, it is one on any object. With no such pixel the window lies anywhere. An image that is too small
    is padded on the right and below with `fill_value`.
    """

def random_crop(
    image: DataNode, /, *, crop_area_factor: Float | None = None, crop_aspect_ratio: Float | None = None,
    crop_pox_x: Float | None = None, crop_pox_y: Float | None = None, num_attempts: int = 5, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Cuts out a window of random size, shape and place, and does not resize it.

    `crop_area_factor` is its share of the area, and `crop_aspect_ratio` its width over its height. Unless
    they are given, each of `num_attempts` attempts draws them from 0.08 to 0.99 and from 0.75 to 1.333. If no
    attempt fits, it takes the largest central window of the last ratio.

    `crop_pox_x` and `crop_pox_y` (rocAL's spelling) place it, from 0 at the left or top to 1 at the right or
    bottom, and are random unless they are given.
    """

def resize_crop(
    image: DataNode, /, *, resize_width: Int = 0, resize_height: Int = 0,
    crop_area_factor: Float | None = None, crop_aspect_ratio: Float | None = None,
    x_drift: Float | None = None, y_drift: Float | None = None,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Cuts out a window as `random_crop` does, and resizes it to `resize_width` by `resize_height`.

    `x_drift` and `y_drift` place the window, from 0 at the left or top to 1 at the right or bottom, and are
    random unless they are given.
    """

def resize_crop_mirror(
    image: DataNode, /, *, resize_width: Int = 0, resize_height: Int = 0, crop_w: Int = 0, crop_h: Int = 0,
    mirror: Int | None = 0, interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Cuts out the top left `crop_w` by `crop_h` pixels, resizes them, and mirrors them if `mirror` is 1.

    A `crop_w` or `crop_h` of 0 keeps the whole side.
    """

def roi_resize(
    image: DataNode, /, *, resize_width: Int = 0, resize_height: Int = 0, roi_w: Int = 0, roi_h: Int = 0,
    roi_pos_x: Int = 0, roi_pos_y: Int = 0,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Cuts out a region of interest, and resizes it to `resize_width` by `resize_height`.

    The region's top left corner is at `roi_pos_x` and `roi_pos_y`, and it is `roi_w` by `roi_h`, all in
    pixels. It ends at the image's edge if a side is 0 or too long. A corner outside the image is an error.
    """

def resize_mirror_normalize(
    image: DataNode, /, *, size: Int | Many[Int] | None = None, resize_width: Int = 0, resize_height: Int = 0,
    resize_shorter: Int = 0, resize_longer: Int = 0, max_size: int | Many[int] = (),
    scaling_mode: types.ScalingMode | str = types.ScalingMode.DEFAULT,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR, mirror: Int | None = 0,
    mean: float | Many[float] | None = None, std: float | Many[float] | None = None,
    stats: Literal['imagenet', 'cifar10', 'clip'] | None = None,
    units: Literal['stored', 'byte'] | None = None, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, stddev: float | Many[float] | None = None, name: str | None = None
) -> DataNode:
    """Resizes the image, mirrors it if `mirror` is 1, and normalises it.

    It is `resize`, and then `crop_mirror_normalize` with no crop, and takes their arguments.
    """

def flip(
    image: DataNode, /, *, horizontal: Int | None = 0, vertical: Int | None = 0, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Mirrors the image: left to right if `horizontal` is 1, and top to bottom if `vertical` is 1.

    Each takes 0, 1, a coin, or None for a fair coin of its own.
    """

def pad(
    image: DataNode, /, *, padding: Int = 0, left: Int = 0, top: Int = 0, right: Int = 0, bottom: Int = 0,
    size: Int | Many[Int] | None = None, multiple_of: Int | Many[Int] = (1, 1), pos_x: Float = 0.0,
    pos_y: Float = 0.0, position: Literal['random'] | None = None,
    fill_value: float | Many[float] | Mapping[str, Any] = ...,
    border: Literal['constant', 'replicate', 'reflect', 'symmetric', 'wrap'] = 'constant', p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Adds a border around the image: of `fill_value`, or with another `border` made of the image itself.

    The border is `padding` pixels on every side, and `left`, `top`, `right` and `bottom` more on those sides.
    The result then grows to at least `size`, and to a `multiple_of` pixels. `pos_x` and `pos_y` say where in
    that further room the image goes, from 0 at the left or top to 1 at the right or bottom, unless
    `position` is `random`.
    """

def rotate90(
    image: DataNode, /, *, turns: Int | None = 0, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Rotates the image anticlockwise by `turns` quarter turns. An odd number swaps width and height."""

def transpose(
    image: DataNode, /, *, perm: Many[int], p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Reorders a sample's axes, as `numpy.transpose` does.

    `perm` lists the axes 0, 1 and 2 in their new order, without that of the batch. It is an error unless the
    channels end up first or last.
    """

def rotate(
    image: DataNode, /, *, angle: Float | None = 0.0, dest_width: Int = 0, dest_height: Int = 0,
    expand: bool = False, interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    fill_value: float | Many[float] | Mapping[str, Any] = ...,
    border: Literal['constant', 'replicate', 'reflect', 'symmetric', 'wrap'] = 'constant', p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Turns the image anticlockwise by `angle` degrees, about its pixel (width // 2, height // 2).

    That pixel lands on the same one of the result. The result has the image's size, unless `dest_width` or
    `dest_height` gives another. With `expand` it is just large enough for the whole image, which then turns
    about its exact centre, as in Pillow.
    """

def warp_affine(
    image: DataNode, /, *, matrix: Many[Float], dest_width: Int = 0, dest_height: Int = 0,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    fill_value: float | Many[float] | Mapping[str, Any] = ...,
    border: Literal['constant', 'replicate', 'reflect', 'symmetric', 'wrap'] = 'constant', p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Warps the image by an affine matrix, which takes each pixel of the result to a point of the input.

    With `matrix: [a, b, c, d, e, f]`, the pixel (x, y) shows the point (ax + by + c, dx + ey + f). Each is
    counted from its own image's pixel (width // 2, height // 2). The result has the image's size, unless
    `dest_width` or `dest_height` gives another.
    """

def affine(
    image: DataNode, /, *, angle: Float | None = 0.0, scale: Float | None = 1.0, scale_y: Float | None = None,
    shear_x: Float | None = 0.0, shear_y: Float | None = 0.0, translate_x: Float | None = 0.0,
    translate_y: Float | None = 0.0, translate_unit: Literal['share', 'pixel'] = 'share',
    center: Many[Float] | None = None, size: Int | Many[Int] | None = None, expand: bool = False,
    fit: Literal['shrink', 'crop'] | None = None,
    convention: Literal['torchvision', 'albumentations'] | None = None,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    fill_value: float | Many[float] | Mapping[str, Any] = ...,
    border: Literal['constant', 'replicate', 'reflect', 'symmetric', 'wrap'] = 'constant', p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Shears, scales and turns the image about its centre, then shifts it, all in one resample.

    `angle` is anticlockwise; it and the shears, which are torchvision's, are in degrees. A `scale` above 1
    enlarges, and `scale_y` replaces it for the height. The centre lands on that of the result, moved by
    `translate_x` and `translate_y` in the `translate_unit`: shares of the result's sides, or pixels. `center`
    is the x and y of another pivot.

    The result has the image's size, unless one of these is given: `size`; `expand`, which makes it just large
    enough for the whole image; the `fit` `shrink`, which shrinks the whole image into it, as Albumentations'
    `SafeRotate` does; or the `fit` `crop`, the largest window of a turned image that shows no border.

    The `convention` `torchvision` rounds the shift to whole pixels. `albumentations` rounds it towards 0,
    shears after turning, and expands by one more pixel, as that library's `Affine` does.
    """

def perspective(
    image: DataNode, /, *, distortion_scale: Float = 0.5,
    convention: Literal['torchvision', 'albumentations'] | None = None,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    fill_value: float | Many[float] | Mapping[str, Any] = ...,
    border: Literal['constant', 'replicate', 'reflect', 'symmetric', 'wrap'] = 'constant', p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Tilts the image at random, as if it were seen from another angle.

    Each corner moves inwards by up to `distortion_scale` times half of each side. The `convention`
    `torchvision` moves it by whole pixels, as `RandomPerspective` does.

    The `convention` `albumentations` zooms in instead, as that library's `Perspective` does. The result then
    shows what lies between the moved corners, whose shifts are normal, with `distortion_scale` as their
    deviation in shares of a side.
    """

def elastic(
    image: DataNode, /, *, alpha: Float = 50.0, sigma: Float = 5.0,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    fill_value: float | Many[float] | Mapping[str, Any] = ...,
    border: Literal['constant', 'replicate', 'reflect', 'symmetric', 'wrap'] = 'constant', p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Distorts the image as if it were rubber, by shifting its pixels along a smooth random field.

    `alpha` is the strength and `sigma` the smoothness, as in torchvision's `ElasticTransform`. The field is
    noise smoothed over `sigma` pixels, and the shifts' standard deviation is `alpha / (12.3 * sigma)` pixels.
    """

def fish_eye(
    image: DataNode, /, *, interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Magnifies the middle of the image and squeezes its edges into an ellipse, as a fish-eye lens does.

    With both sides counted from -1 to 1, the radius r shows the input's radius `(r + 1 - sqrt(1 - r²)) / 2`.
    Beyond a radius of 1 is the fill.
    """

def lens_correction(
    image: DataNode, /, *, camera_matrix: Many[Float], distortion_coeffs: Many[Float],
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    fill_value: float | Many[float] | Mapping[str, Any] = ...,
    border: Literal['constant', 'replicate', 'reflect', 'symmetric', 'wrap'] = 'constant', p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Undoes a lens's distortion, as OpenCV's `undistort`.

    `camera_matrix` is [fx, cx, fy, cy]: the focal length and the optical centre along x and along y, in
    pixels. `distortion_coeffs` is [k1, k2, p1, p2, k3], of which the k are radial and the p tangential.
    """

def jitter(
    image: DataNode, /, *, kernel_size: Int | None = 1, seed: int = 0, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Replaces each pixel by a random one of the square window around it. Annotations stay as they are.

    `kernel_size` is the window's side in pixels. Another `seed` gives another pattern, which still follows
    from the pipeline's seed.
    """

def grid_distortion(
    image: DataNode, /, *, num_steps: int = 5, stretch: Many[Float] = (-0.3, 0.3), normalized: bool = True,
    convention: Literal['albumentations'] | None = None,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    fill_value: float | Many[float] | Mapping[str, Any] = ...,
    border: Literal['constant', 'replicate', 'reflect', 'symmetric', 'wrap'] = 'constant', p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Stretches or squeezes each column and each row of a grid, as Albumentations' `GridDistortion` does.

    The grid has `num_steps` equal strips a side, and one more for the pixels that are left. Each strip shows
    `1 + s` times its own length of the input, where `s` is drawn from the range `stretch`. With `normalized`
    the lengths are then scaled to add up to the image's side.

    With the `convention` `albumentations`, a strip's last pixel and the next one's first show the same point.
    """

def optical_distortion(
    image: DataNode, /, *, strength: Float | None = 0.0, model: Literal['camera', 'fisheye'] = 'camera',
    convention: Literal['albumentations'] | None = None,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    fill_value: float | Many[float] | Mapping[str, Any] = ...,
    border: Literal['constant', 'replicate', 'reflect', 'symmetric', 'wrap'] = 'constant', p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Bends the image about its centre as a lens does: like a barrel if `strength` is above 0.

    With k for the `strength`, the radius r shows the input's radius `r (1 + k r² + k r⁴)` in the `model`
    `camera`, where r counts in widths and heights. In `fisheye` it shows `r (1 + k r²)`, and r is 1 at the
    corners. The `convention` `albumentations` puts the centre half a pixel to the right and down, as
    `OpticalDistortion` does.
    """

def piecewise_affine(
    image: DataNode, /, *, grid: int | Many[int] = (4, 4), stddev: Float | None = None,
    unit: Literal['share', 'pixel'] = 'share', convention: Literal['albumentations'] | None = None,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    fill_value: float | Many[float] | Mapping[str, Any] = ...,
    border: Literal['constant', 'replicate', 'reflect', 'symmetric', 'wrap'] = 'constant', p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Shifts the knots of a grid at random, and warps each triangle between them by an affine map.

    `grid` is the number of knots down and across, from edge to edge. Their shifts are normal, with the
    deviation `stddev` in the `unit`: shares of the shorter side, or pixels.

    The `convention` `albumentations` gives what that library's `PiecewiseAffine` does instead. There each
    pixel shows a mean of the shifted knots, weighted by 1 / their squared distances from it.
    """

def grid_shuffle(
    image: DataNode, /, *, grid: int | Many[int] = (3, 3), p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Cuts the image into the rows and columns of `grid`, and shuffles the cells of each size.

    A box that spans several cells becomes one box in each. An object that has an instance mask stays one
    object, with a box around all its parts.
    """

def coarse_dropout(
    image: DataNode, /, *, holes: Int | None = 1, heights: Float | Many[Float] | None = None,
    widths: Float | Many[Float] | None = None, unit: Literal['share', 'pixel'] = 'share',
    random_area: Many[Float] | None = None, random_aspect_ratio: Many[Float] = (0.3, 3.3),
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Fills as many rectangles as `holes` says, at random places, as Albumentations' `CoarseDropout` does.

    Each draws its sides from the ranges `heights` and `widths`, in the `unit`: shares of the image's sides,
    or pixels. By default they are 0.1 to 0.2 of those sides.

    With `random_area` in their place, each draws its share of the area from that range and its width over its
    height from `random_aspect_ratio`, as in `Erasing`. Both ranges are first narrowed to what fits.
    """

def strip_dropout(
    image: DataNode, /, *, columns: Int = 0, rows: Int = 0, widths: Float | Many[Float] = (0, 30),
    heights: Float | Many[Float] = (0, 30), fill_value: float | Many[float] | Mapping[str, Any] = ...,
    p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Fills strips that cross the whole image, as SpecAugment and Albumentations' `XYMasking` do.

    `columns` is the number of upright strips, each as many pixels wide as it draws from the range `widths`.
    `rows` and `heights` are the same for level strips.
    """

def grid_dropout(
    image: DataNode, /, *, ratio: Float = 0.5, grid: Int | Many[Int] | None = None, cell: Int | None = None,
    offset: Int | Many[Int] | None = None, fill_value: float | Many[float] | Mapping[str, Any] = ...,
    p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Fills one rectangle in each cell of a grid, as Albumentations' `GridDropout` does.

    `grid` is the number of rows and columns. Without it, as many fit as are at least `cell` pixels a side,
    or by default a tenth of each side. A rectangle's sides are `ratio` times its cell's. It lies at a random
    place in the cell, or at the x and y of `offset` from the cell's corner.
    """

def brightness(
    image: DataNode, /, *, brightness: Float | None = 1.0, brightness_shift: Float | None = 0.0,
    units: Literal['stored', 'byte'] | None = None, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Brightens or darkens the image by a factor and an offset: `brightness * x + brightness_shift`.

    The offset is in 0–255 units, unless `units` is `stored`, or it is above 255 on a 16-bit image.
    """

def brightness_fixed(
    image: DataNode, /, *, brightness: Float = 1.0, brightness_shift: Float = 0.0,
    units: Literal['stored', 'byte'] | None = None, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Brightens or darkens the image as `brightness` does, but with no arguments it changes nothing."""

def contrast(
    image: DataNode, /, *, contrast: Float | None = 1.0, contrast_center: Float | None = 128.0,
    units: Literal['stored', 'byte'] | None = None, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Raises or lowers the contrast, by scaling each value's distance from the level `contrast_center`.

    The result is `(x - contrast_center) * contrast + contrast_center`, so a `contrast` of 1 changes nothing.
    The centre's `units` are as in `brightness`.
    """

def exposure(
    image: DataNode, /, *, exposure: Float | None = 0.0, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Brightens the image by `exposure` stops, or darkens it if that is negative: `x * 2 ** exposure`."""

def gamma_correction(
    image: DataNode, /, *, gamma: Float | None = 1.0, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Darkens the mid-tones if `gamma` is above 1, and brightens them if it is below 1.

    The result is `255 * (x / 255) ** gamma`. Integer pixels are rounded down.
    """

def hue(
    image: DataNode, /, *, hue: Float | None = 0.0, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Shifts every colour round the colour wheel, by turning its HSV hue by `hue` degrees."""

def saturation(
    image: DataNode, /, *, saturation: Float | None = 1.0, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Makes colours stronger or paler, by multiplying their HSV saturation by `saturation`.

    The product stays between 0 and 1. A factor of 0 or less gives grey.
    """

def color_twist(
    image: DataNode, /, *, brightness: Float | None = 1.0, contrast: Float | None = 0.0,
    hue: Float | None = 0.0, saturation: Float | None = 1.0, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Changes the hue, the saturation and the brightness in one op.

    It turns the hue by `hue` degrees, cut to a whole number, multiplies the saturation by `saturation`, and
    then gives `x * brightness + contrast`. Note that `contrast` is an offset. `color_jitter` has these words
    in torchvision's sense.
    """

def color_temp(
    image: DataNode, /, *, adjustment_value: Int | None = 0, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Makes the colours warmer, by adding `adjustment_value` to red and taking it from blue.

    A negative value makes them cooler. A grey image stays as it is.
    """

def vignette(
    image: DataNode, /, *, vignette: Float | None = 0.5, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Darkens the image towards its edges: the larger `vignette` is, the more.

    The result is `x * exp(-vignette * (d / L) ** 2)`, where d is the distance from the centre and L the
    longer side.
    """

def blend(
    image: DataNode, other: DataNode, /, *, ratio: Float | None = 1.0, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Mixes two images: `ratio * image + (1 - ratio) * other`, in every channel.

    Labels and boxes are the first image's. It is an error if the images differ in size, channels or type, or
    if they carry boxes or masks and were moved differently.
    """

def as_bands(
    image: DataNode, /, *, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Says that a fourth channel is a band, such as near infrared, so that no op takes it for alpha.

    Only an 8-bit or 0–1 image needs this, and not one from `readers.tiff` or `readers.tiles`.
    """

def log1p(
    image: DataNode, /, *, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Compresses a wide range of values, by taking `ln(1 + x)` of every number as it is stored.

    The result is float32, and counts as normalised.
    """

def color_jitter(
    image: DataNode, /, *, brightness: Float | Many[Float] | None = None,
    contrast: Float | Many[Float] | None = None, saturation: Float | Many[Float] | None = None,
    hue: Float | Many[Float] | None = None, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Changes brightness, contrast, saturation and hue at random, as torchvision's `ColorJitter`.

    Each of the four that is given is applied by a random factor, in a random order. One number `a` draws the
    factor from `max(1 - a, 0)` to `1 + a`, and for `hue` a shift from `-a` to `a` of a full turn. A pair
    gives the range itself, with the lower end first. With no arguments they are 0.4, 0.4, 0.4 and 0.1.

    An image of bands takes only `brightness` and `contrast`, which scales each band about its own mean.
    """

def hsv_gain(
    image: DataNode, /, *, hue: Float | None = 1.0, saturation: Float | None = 1.0, value: Float | None = 1.0,
    hue_shift: Float = 0.0, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Multiplies each pixel's HSV hue, saturation and value by a factor each, as YOLO's training does.

    Hue then moves by `hue_shift` degrees and wraps round. The other two stop at their limits. The random
    ranges are YOLOv5's.
    """

def hsv_shift(
    image: DataNode, /, *, hue: Float | None = 0.0, saturation: Float | None = 0.0, value: Float | None = 0.0,
    p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Adds to each pixel's HSV hue, saturation and value, as Albumentations' `HueSaturationValue`.

    `hue` is in degrees, of which OpenCV's unit is two, and wraps round. The other two are in 0–255 units,
    and stop at their limits. A grey pixel stays grey.
    """

def rgb_shift(
    image: DataNode, /, *, red: Float | None = 0.0, green: Float | None = 0.0, blue: Float | None = 0.0,
    p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Tints the image by adding to each colour, as Albumentations' `RGBShift`. A grey image takes `red`."""

def tone_curve(
    image: DataNode, /, *, low: Float = 0.25, high: Float = 0.75, stddev: Float = 0.1,
    per_channel: bool = False, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Changes shadows and highlights by a random smooth curve, as Albumentations' `RandomToneCurve`.

    It is the cubic Bézier curve through black and white whose inner control points are `low` and `high`, as
    shares of white. At 1/3 and 2/3 it changes nothing. Each gets normal noise of deviation `stddev`, and is
    kept from 0 to 1. With `per_channel`, each channel draws its own curve.
    """

def fancy_pca(
    image: DataNode, /, *, stddev: Float = 0.1, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Shifts colours along the principal components of the image's own, as Albumentations' `FancyPCA`.

    With values from 0 to 1, the k-th largest component is scaled by its variance, by a normal draw of
    deviation `stddev`, and by how far the pixel's channel k is from its mean. A grey image is scaled about
    its mean, by such a draw times its standard deviation.
    """

def to_sepia(
    image: DataNode, /, *, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Gives the image the brown tone of an old photograph, as Albumentations' `ToSepia`. Grey stays."""

def grayscale(
    image: DataNode, /, *, channels: Literal[1, 3] | None = None, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Turns the image grey, by giving each pixel its luma: `0.299 R + 0.587 G + 0.114 B`.

    The result has as many channels as the input, unless `channels` says 1 or 3.
    """

def to_rgb(
    image: DataNode, /, *, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Repeats a grey image's channel three times. An image with more channels stays as it is."""

def channel_shuffle(
    image: DataNode, /, *, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Puts the red, green and blue channels in a random order, which may be the order that they had."""

def channel_dropout(
    image: DataNode, /, *, count: Int = 1, fill_value: Float | Many[Float] = (0.0,), p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Replaces `count` random colours or bands by `fill_value`, as Albumentations' `ChannelDropout`.

    It is an error if that would leave none.
    """

def invert(
    image: DataNode, /, *, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Gives the image's negative: `255 - x`."""

def solarize(
    image: DataNode, /, *, threshold: Float = 128.0, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Inverts the bright values: one that is at least `threshold` becomes `255 - x`, and the others stay."""

def posterize(
    image: DataNode, /, *, bits: Int = 4, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Reduces the number of levels, by keeping only the highest `bits` of the 8 in each colour."""

def autocontrast(
    image: DataNode, /, *, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Stretches each colour or band so that it runs from 0 to 255. A channel of one value stays."""

def equalize(
    image: DataNode, /, *, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Spreads each colour's values evenly, by flattening its histogram of 256 levels as Pillow does."""

def clahe(
    image: DataNode, /, *, clip_limit: Float | None = 4.0, grid: int | Many[int] = (8, 8),
    space: Literal['luma', 'lab'] = 'luma', p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Raises local contrast, by contrast-limited adaptive histogram equalisation (CLAHE) as OpenCV does it.

    It equalises the luma in each cell of a grid, and keeps the chroma. `grid` is the number of rows and
    columns of cells. `clip_limit` caps the effect: in a cell's histogram, no level counts more than that many
    times the average. With `space: lab` it equalises CIELAB's lightness, as Albumentations' `CLAHE`.
    """

def blur(
    image: DataNode, /, *, window_size: Int | None = None, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, kernel_size: Int | None = None, name: str | None = None
) -> DataNode:
    """Blurs the image by giving each pixel the mean of the square window around it.

    `window_size` is the window's side in pixels: by default 3. An even side is an error.
    """

def gaussian_blur(
    image: DataNode, /, *, sigma: Float | None = None, kernel_size: Int | None = None, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Blurs the image with a Gaussian filter, as torchvision's `GaussianBlur`.

    `sigma` is the standard deviation in pixels, by default drawn from 0.1 to 2. The filter reaches 4 `sigma`
    each way, or less if it would not fit in a window of `kernel_size` pixels a side. An even `kernel_size` is
    an error.
    """

def motion_blur(
    image: DataNode, /, *, kernel_size: Int | None = None, angle: Float | None = None, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Smears the image along a line, as a moving camera does.

    Each pixel becomes the mean of a line of `kernel_size` pixels, `angle` degrees anticlockwise from the
    horizontal. Each argument is random unless it is given: 3 to 7 pixels, at any angle.
    """

def streak_blur(
    image: DataNode, /, *, kernel_size: Int = 7, angle: Float | None = None, direction: Float | None = 0.0,
    shifted: bool = False, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Smears the image along a line that need not be centred on the pixel, as Albumentations' `MotionBlur`.

    The line spans the circle within a window of `kernel_size` pixels a side, which is odd. Its `angle` is as
    in `motion_blur`. A `direction` of 1 leaves only its forward half, and -1 only its backward half. With
    `shifted` it moves at random, by up to a quarter of the window along each axis.
    """

def defocus_blur(
    image: DataNode, /, *, radius: Float | None = 0.0, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Blurs the image as a lens that is out of focus does.

    The filter is the Airy pattern of a round aperture. Its first dark ring is `radius` pixels from the
    centre, and it ends at the second.
    """

def disc_blur(
    image: DataNode, /, *, radius: Int | None = 3, sigma: Float | None = 0.3, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Blurs the image with a disc of `radius` pixels, as Albumentations' `Defocus` and ImageNet-C do.

    A Gaussian of deviation `sigma` softens the disc's edge, by one pixel, or two above a radius of 8. As in
    those, a radius of 8 or more then brightens the image a little: by up to 2% at a `sigma` of 0.5.
    """

def glass_blur(
    image: DataNode, /, *, sigma: Float = 0.7, max_delta: Int = 4, iterations: int = 2, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Shows the image as through frosted glass, as the fast mode of Albumentations' `GlassBlur`.

    Between two Gaussian blurs of deviation `sigma`, pixels swap with random ones up to `max_delta` away,
    `iterations` times over. Each pixel draws for itself which one lands on it, with the chances that the
    swaps would give. Annotations stay as they are.
    """

def median_blur(
    image: DataNode, /, *, kernel_size: Int = 3, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Removes specks by giving each pixel the median of the square window around it.

    `kernel_size` is the window's side in pixels; an even side is an error. Beyond the image, its edge pixels
    repeat.
    """

def sharpness(
    image: DataNode, /, *, factor: Float | None = 1.0, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Sharpens or softens the image, as Pillow's `ImageEnhance.Sharpness`.

    A `factor` of 0 smooths, 1 changes nothing, and more sharpens.
    """

def sharpen_filter(
    image: DataNode, /, *, alpha: Float | None = 0.35, lightness: Float | None = 1.0, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Sharpens the image with a 3 × 3 filter, as Albumentations' `Sharpen`.

    The filter gives `8 + lightness` times a value, less its eight neighbours, so a `lightness` below 1
    darkens. `alpha` is the filtered image's share of the result.
    """

def emboss_filter(
    image: DataNode, /, *, alpha: Float | None = 0.35, strength: Float | None = 0.45, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Makes edges stand out as in a relief, with the 3 × 3 filter of Albumentations' `Emboss`.

    The filter adds the differences across a pixel: `1 + strength` times that from its top left to its bottom
    right, and `strength` times those along x and y. `alpha` is the filtered image's share of the result.
    """

def unsharp_mask(
    image: DataNode, /, *, kernel_size: Int = 5, sigma: Float = 0.0, alpha: Float | None = 0.35,
    threshold: Float = 10.0, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Sharpens edges and leaves smooth areas alone, as Albumentations' `UnsharpMask`.

    It adds `alpha` times the difference between the image and a Gaussian blur of it. That happens where the
    difference is above `threshold`, in 0–255 units, through a mask that is blurred in the same way. The
    blur's window is `kernel_size` pixels a side, which is odd. A `sigma` of 0 picks one for that size.
    """

def pixelate(
    image: DataNode, /, *, pixelate_percent: Float = 50.0, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Makes the image blocky, and keeps its size.

    It shrinks each side by `pixelate_percent` per cent, with no antialiasing, and repeats pixels to regain
    the size. So 50 gives blocks of 2 × 2 pixels, and 75 blocks of 4 × 4.
    """

def low_resolution(
    image: DataNode, /, *, scale: Float = 0.25,
    shrink_with: types.Interpolation | str = types.Interpolation.NEAREST,
    enlarge_with: types.Interpolation | str = types.Interpolation.NEAREST, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Loses detail by shrinking each side to `scale` of it and enlarging it again, as `Downscale`.

    As in Albumentations, it samples as OpenCV does: `nearest` takes the pixel at the top left, and only
    `area` and `triangular` antialias. Annotations stay as they are.
    """

def gaussian_noise(
    image: DataNode, /, *, stddev: Float | None = 10.0, mean: Float = 0.0, per_channel: bool = True,
    units: Literal['stored', 'byte'] | None = None, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Adds normally distributed noise, whose `mean` and standard deviation `stddev` are in 0–255 units.

    If `per_channel` is off, a pixel's colours all get the same noise.

    For a 16-bit image the `units` are as in `normalize`. An int16 or unbounded image takes its stored units,
    and so does a normalised one if `units` is `stored`. On all of these, random arguments need `units`.
    """

def shot_noise(
    image: DataNode, /, *, factor: Float | None = 20.0, gamma: Float | None = None,
    units: Literal['stored', 'byte'] | None = None, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Adds the noise of a sensor in low light: `factor * Poisson(x / factor)`.

    `factor` is how many of the 255 levels one photon is worth, so a larger one gives more noise. Its `units`
    are as in `brightness`. With a `gamma`, photons are counted in the light `255 * (x / 255) ** gamma`:
    Albumentations' `ShotNoise` takes 2.2.
    """

def snp_noise(
    image: DataNode, /, *, p_noise: Float | None = 0.0, p_salt: Float | None = 0.5,
    noise_val: Float | None = 1.0, salt_val: Float | None = 0.0, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Adds salt-and-pepper noise: each pixel is replaced with the probability `p_noise`.

    A replaced pixel becomes salt, `255 * noise_val`, with the probability `p_salt`. Otherwise it becomes
    `255 * salt_val`: despite its name, that is the pepper.
    """

def multiplicative_noise(
    image: DataNode, /, *, multiplier: Many[Float] = (0.9, 1.1), per_channel: bool = False,
    per_pixel: bool = False, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Multiplies the image by random factors, as Albumentations' `MultiplicativeNoise`.

    They are uniform over the range `multiplier`. One serves the whole image, unless `per_channel` or
    `per_pixel` gives each of those its own.
    """

def iso_noise(
    image: DataNode, /, *, color_shift: Float | None = 0.03, intensity: Float | None = 0.3, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Adds the bright specks of a sensor at a high ISO setting, as Albumentations' `ISONoise`.

    A pixel's HLS lightness moves `intensity` of the way to white for each of a Poisson number of hits. Their
    mean is `intensity` times the standard deviation of the image's lightness, from 0 to 1. The hue gets
    normal noise with a deviation of `color_shift * intensity` degrees.
    """

def pixel_dropout(
    image: DataNode, /, *, share: Float = 0.01, per_channel: bool = False,
    fill_value: Float | Many[Float] = (0.0,), p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Replaces each pixel by `fill_value` with the probability `share`, as Albumentations' `PixelDropout`.

    With `per_channel`, each of a pixel's channels draws for itself. Annotations stay as they are.
    """

def shadow(
    image: DataNode, /, *, count: Int | None = 1, intensity: Many[Float] = (0.5, 0.5),
    region: Many[Float] = (0.0, 0.5, 1.0, 1.0), vertices: int = 5, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Darkens `count` random polygons, as Albumentations' `RandomShadow`.

    Each joins `vertices` random points of the `region`: its left, top, right and bottom, as shares of the
    image's sides. Each takes away a share of the light that it draws from the range `intensity`.
    """

def sun_flare(
    image: DataNode, /, *, region: Many[Float] = (0.0, 0.0, 1.0, 0.5), radius: int = 400,
    color: float | Many[float] = (255.0,), angle: Float | None = None, circles: Int | None = None,
    p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Adds a glowing sun and a line of pale circles, as the overlay of Albumentations' `RandomSunFlare`.

    The sun has this `color`, in 0–255 units, and lies at a random point of the `region`, which is as in
    `shadow`. Its glow fades out at `radius` pixels. The `circles` lie on a line through it, `angle` degrees
    anticlockwise from the horizontal. These two are random unless they are given.
    """

def snow(
    image: DataNode, /, *, snow: Float | None = 0.5, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Adds soft white snowflakes, 3 and 5 pixels across: `3 * snow` of them for each 100 pixels."""

def rain(
    image: DataNode, /, *, rain: Float | None = 3.0, rain_width: Int = 0, rain_height: Int = 0,
    rain_slant_angle: Float = 0.0, rain_transparency: Float | None = 0.25, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Dims the image and adds streaks of rain: `4 * rain` of them for each 1000 pixels.

    A streak is `rain_width` by `rain_height` pixels; a width of 0 means 1, and a height of 0 means 12.
    `rain_slant_angle` is in degrees from the vertical, and a positive one falls to the right.

    A larger `rain_transparency` gives a stronger effect: the result is `x + rain_transparency * (L - x)`,
    where L is 200 on a streak and 0 elsewhere.
    """

def fog(
    image: DataNode, /, *, intensity_factor: Float | None = 0.0, gray_factor: Float | None = 0.0,
    p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Adds fog: fades the colours towards grey, and then lays pale banks of fog over them.

    `gray_factor` is how far the colours move towards their luma. The fog's opacity is `intensity_factor`,
    plus up to 0.5 in the thick of a bank.
    """

def jpeg_compression(
    image: DataNode, /, *, quality: Int | None = 75, as_bgr: bool = False, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Adds the artefacts of saving the image as a JPEG, as Pillow and OpenCV save it, with 4:2:0 chroma.

    `quality` runs from 1, the worst, to 100. `as_bgr` encodes red as blue and blue as red, as Albumentations
    does with an RGB image.
    """

def random_erase(
    image: DataNode, /, *, size: Int | Many[Int] | None = None, random_area: Many[Float] | None = None,
    random_aspect_ratio: Many[Float] | None = None, num_attempts: int = 10,
    fill: float | Many[float] | None = None, noise: bool = False, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, fill_value: float | Many[float] | None = None,
    name: str | None = None
) -> DataNode:
    """Hides a rectangle somewhere inside the image, by filling it with `fill`, by default 0, or with `noise`.

    The rectangle is of `size`, as in cutout, or is drawn as in torchvision's `RandomErasing`. Then
    `random_area` is the range of its share of the area, by default 0.02 to 0.33, and `random_aspect_ratio`
    that of its height over its width, by default 0.3 to 3.3. If none of `num_attempts` tries fits, nothing is
    erased.

    Noise is standard normal on a normalised image, as in timm, and 128 ± 64 on pixels. It is an error to give
    both `size` and a range, or both `fill` and `noise`.
    """

def grid_mask(
    image: DataNode, /, *, tile: Float | None = 100, ratio: Float = 0.4, angle: Float = 0.0,
    shift_x: Float | None = None, shift_y: Float | None = None, fill: float | Many[float] = (0.0,),
    p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, fill_value: float | Many[float] = (0.0,), name: str | None = None
) -> DataNode:
    """Hides a regular grid of squares, by filling them with `fill`.

    A cell of the grid is `tile` pixels a side, and its square's side is `ratio` times that. The grid is
    turned `angle` degrees anticlockwise about the top left corner, and moved along its own axes by `shift_x`
    and `shift_y` pixels, or at random.
    """

def rand_augment(
    image: DataNode, /, *, policy: Text = 'torchvision', num_ops: int | None = None,
    magnitude: Float | None = None, num_magnitude_bins: int | None = None,
    interpolation_type: types.Interpolation | str | None = None,
    fill_value: float | Many[float] | Mapping[str, Any] | None = None, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """RandAugment: applies `num_ops` random transforms in turn (2 by default), all at one `magnitude`.

    The policy `torchvision` picks from torchvision's 14 transforms. `magnitude` counts from 0 on a scale of
    `num_magnitude_bins` levels, and is by default 9 of 31; one beyond the scale is an error. By default,
    warps take the nearest pixel and fill with 0.

    A policy such as `rand-m9-mstd0.5-inc1` picks from timm's 15 transforms, and reads as in timm: `m` is the
    magnitude out of 10, `n` the number of transforms, `p` the chance that each applies, `mstd` the noise on
    the magnitude (over 100: uniform up to it), `mmax` its cap, and `inc1` makes every transform grow with it.
    By default, warps are cubic and fill with 128. `magnitude` and `num_ops` may replace `m` and `n`, as for a
    schedule, but giving both forms is an error.
    """

def trivial_augment_wide(
    image: DataNode, /, *, num_magnitude_bins: int = 31,
    interpolation_type: types.Interpolation | str = types.Interpolation.NEAREST,
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Applies one of 14 transforms at a random magnitude, as torchvision's `TrivialAugmentWide`.

    The magnitude is one of `num_magnitude_bins` evenly spaced levels, over a wider range than `rand_augment`
    has.
    """

def auto_augment(
    image: DataNode, /, *, policy: Literal['imagenet', 'cifar10', 'svhn'] = 'imagenet',
    interpolation_type: types.Interpolation | str = types.Interpolation.NEAREST,
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Applies a random one of 25 learned pairs of transforms, as torchvision's `AutoAugment`.

    `policy` names the data set that the pairs were found best for. Each transform of a pair has its own
    probability and magnitude.
    """

def aug_mix(
    image: DataNode, /, *, severity: Int = 3, mixture_width: int = 3, chain_depth: int | None = None,
    alpha: Float = 1.0, all_ops: bool = True,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR,
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Blends the image with several randomly transformed copies of it, as torchvision's `AugMix`.

    Each of the `mixture_width` copies gets `chain_depth` transforms, by default 1 to 3. Each transform's
    magnitude is one of the lowest `severity` of 10 levels. Without `all_ops`, none changes brightness,
    colour, contrast or sharpness. The image's share is drawn from Beta(`alpha`, `alpha`), and the copies
    split the rest by a Dirichlet draw.

    The copies are moved differently, so an image with boxes, masks or keypoints is an error.
    """

def mixup(
    image: DataNode, /, *, alpha: Float = 0.2, per: Literal['batch', 'sample'] = 'batch',
    num_classes: int = 0, smoothing: float = 0.0, p: Float = 1.0,
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """MixUp: blends in another image of the batch, by a weight drawn from Beta(`alpha`, `alpha`).

    A small `alpha` keeps most results close to one of the two images. One weight serves the batch, as in
    torchvision and timm, unless `per` is `sample`.

    Labels become a float32 weight for each of `num_classes` classes; 0 takes that number from the data set.
    `smoothing` is the share of a label that is spread evenly over all classes, also where nothing is mixed.

    It takes audio too, of any lengths. The result is as long as the longer signal.
    """

def cutmix(
    image: DataNode, /, *, alpha: Float = 1.0, per: Literal['batch', 'sample'] = 'batch',
    num_classes: int = 0, smoothing: float = 0.0, p: Float = 1.0,
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """CutMix: pastes in a rectangle of another image of the batch.

    The rectangle's share of the area is drawn from Beta(`alpha`, `alpha`), and its centre is anywhere in the
    image. The labels are weighted by the area that is left once the image's edges have clipped it. `per`,
    `num_classes` and `smoothing` are as in `mixup`.
    """

def normalize(
    image: DataNode, /, *, mean: float | Many[float] | None = None, stddev: float | Many[float] | None = None,
    stats: Literal['imagenet', 'cifar10', 'clip'] | None = None, axes: Many[int] | None = None,
    scale: float = 1.0, shift: float = 0.0, units: Literal['stored', 'byte'] | None = None, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Subtracts a mean from each channel and divides by a deviation: `scale * (x - mean) / stddev + shift`.

    `mean` and `stddev` are in 0–255 units, so multiply torchvision's by 255: values that are plainly meant
    for pixels from 0 to 1 are an error. `stats` names a well-known pair, for use if neither is given.

    For a 16-bit image, `mean` and `stddev` are in its stored units if any of them is above 255. Otherwise
    `units` must say which they are: `stored`, or `byte` for 0–255.

    With no `mean`, `stddev` or `stats`, each image is normalised by its own mean and deviation over `axes`:
    all three by default, or the two of height and width to treat each channel alone. Otherwise nothing
    is measured: a missing `mean` is 0, and a missing `stddev` is 1.

    Audio is normalised likewise, without its padding. A `mean` or `stddev` that is not given is its own.
    """

def rescale(
    image: DataNode, /, *, low: float | Many[float] = (0.0,), high: float | Many[float], p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Maps the stored values from `low` to `high` onto float32 pixels from 0 to 1, and clips the others.

    This is the window of a CT scan, or the range of a satellite's reflectances. Each end is one number, or
    one for each channel. Every colour op takes the result, even if the input had no bounds.
    """

def crop_mirror_normalize(
    image: DataNode, /, *, crop: Int | Many[Int] | None = None, crop_h: Int | None = None,
    crop_w: Int | None = None, crop_pos_x: Float = 0.5, crop_pos_y: Float = 0.5,
    pad: float | Many[float] | Mapping[str, Any] | None = None, mirror: Int | None = 0,
    mean: float | Many[float] | None = None, std: float | Many[float] | None = None,
    stats: Literal['imagenet', 'cifar10', 'clip'] | None = None,
    units: Literal['stored', 'byte'] | None = None, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, size: Int | Many[Int] | None = None,
    fill_value: float | Many[float] | Mapping[str, Any] | None = None,
    stddev: float | Many[float] | None = None, name: str | None = None
) -> DataNode:
    """Crops the image if a size is given, mirrors it left to right if `mirror` is 1, and normalises it.

    The crop's arguments are as in `crop`. `mirror` takes 0, 1, a coin, or None for a fair coin.

    The result is `(x - mean) / std`. `mean` and `std`, and their `units`, are as in `normalize`; `stats`
    names a well-known pair, for use if neither is given. With none of them the values stay as they are.
    """

def linear_transformation(
    image: DataNode, /, *, matrix: ArrayLike, mean: ArrayLike | None = None, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Multiplies the flattened image by a square matrix, as torchvision's `LinearTransformation`.

    The result is `(x - mean) @ matrix`, where x lists the image's values as they are stored, channel by
    channel and row by row. It is float32, and counts as normalised. It is an error if an image has not one
    value for each row of the matrix. Annotations stay as they are.

    `to_yaml` writes a matrix that is too large for a file as a var, which you give again when you load it.
    """

def add(
    first: DataNode, /, *second: DataNode, value: Float | Many[Float] | None = None,
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Adds a second input, or `value`, to the first."""

def subtract(
    first: DataNode, /, *second: DataNode, value: Float | Many[Float] | None = None, reverse: bool = False,
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Subtracts a second input, or `value`, from the first. `reverse` subtracts the first from that."""

def multiply(
    first: DataNode, /, *second: DataNode, value: Float | Many[Float] | None = None,
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Multiplies the first input by a second, or by `value`."""

def divide(
    first: DataNode, /, *second: DataNode, value: Float | Many[Float] | None = None, reverse: bool = False,
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Divides the first input by a second, or by `value`. With `reverse` it divides that by the first.

    Pixels that are divided by their white, as in `x / 255`, stay pixels, which every colour op takes.
    """

def labels(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """Gives the label of each image; after `mixup` or `cutmix`, a float32 weight for each class.

    For an image with boxes, it gives the label of each box.
    """

def one_hot(
    labels: DataNode, /, *, num_classes: int = 0, name: str | None = None
) -> DataNode:
    """Turns each class label k into a row of int32 zeros with a 1 at k.

    A row has `num_classes` entries; 0 takes that number from the data set's class names. A label that is not
    one of those classes is an error.
    """

def random_bbox_crop(
    image: DataNode, /, *, thresholds: Many[float] = (0.0, 0.1, 0.3, 0.5, 0.7, 0.9),
    threshold_type: Literal['iou', 'overlap'] = 'iou', all_boxes_above_threshold: bool = True,
    allow_no_crop: bool = True, scaling: Many[Float] = (0.3, 1.0), aspect_ratio: Many[Float] = (0.5, 2.0),
    crop_shape: Int | Many[Int] | None = None, num_attempts: int = 40, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Crops a random window that overlaps the boxes enough. Boxes with centres outside it are dropped.

    One of `thresholds` is drawn, or with `allow_no_crop` perhaps no crop. Up to `num_attempts` windows are
    then tried. A window must hold a box's centre, and its overlap must reach the threshold with every box,
    or, if `all_boxes_above_threshold` is off, with one box whose centre it holds. `threshold_type` measures
    that as intersection over union (`iou`), or as the share of the box that is inside the window (`overlap`).

    If no attempt succeeds, another threshold is drawn. After 16 of those, or if it has no boxes, the image
    stays whole.

    `scaling` is the range of a window's sides as shares of the image's, and `aspect_ratio` that of its width
    over its height. `crop_shape` fixes the size instead, and is width and then height, as in rocAL.
    """

def ssd_random_crop(
    image: DataNode, /, *, p_threshold: Float | None = None, num_attempts: int = 40, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Crops a random window around some of the objects, as SSD and torchvision's `RandomIoUCrop` do.

    The window's intersection over union with one box is at least `p_threshold`: by default a random one of 0,
    0.1, 0.3, 0.5, 0.7, 0.9 or no crop. Boxes with centres outside the window are dropped. `num_attempts` and
    the window's shape are as in `random_bbox_crop`, with its defaults.
    """

def zoom_out(
    image: DataNode, /, *, scale: Float | None = None,
    fill_value: float | Many[float] | Mapping[str, Any] = ...,
    border: Literal['constant', 'replicate', 'reflect', 'symmetric', 'wrap'] = 'constant', p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Puts the image at a random place on a larger canvas, so that its objects look smaller after a resize.

    The canvas's sides are `scale` times the image's: by default 1 to 4. The rest of it shows `fill_value`,
    or another `border`.
    """

def letterbox(
    image: DataNode, /, *, size: Int | Many[Int], stride: int | None = None, enlarge: bool = True,
    fill_value: float | Many[float] | Mapping[str, Any] = ...,
    interpolation_type: types.Interpolation | str = types.Interpolation.LINEAR, antialias: bool = True,
    border: Literal['constant', 'replicate', 'reflect', 'symmetric', 'wrap'] = 'constant', p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Resizes the image to fit into `size` with its aspect ratio kept, and pads it equally on opposite sides.

    With `stride`, each side is padded only to a multiple of that, and not to `size`. If `enlarge` is off, a
    small image is padded but not enlarged. `interpolation_type` and `antialias` are as in `resize`. The
    padding shows `fill_value`, or another `border`.
    """

def pad_batch(
    image: DataNode, /, *, multiple_of: int = 1, fill_value: float | Many[float] | Mapping[str, Any] = ...,
    border: Literal['constant', 'replicate', 'reflect', 'symmetric', 'wrap'] = 'constant', p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Pads each image on the right and below to the batch's largest height and width, so that they stack.

    Both sides are then rounded up to a `multiple_of` pixels. The padding shows `fill_value`, or another
    `border`.
    """

def filter_boxes(
    image: DataNode, /, *, min_size: Float = 0.0, min_width: Float = 0.0, min_height: Float = 0.0,
    min_area: Float = 0.0, min_visibility: Float = 0.0, max_aspect_ratio: Float | None = None,
    min_keypoints: int = 0, crowd: bool = True, restart_visibility: bool = False, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Drops objects that are too small, too thin or mostly cut off, with their labels, masks and keypoints.

    An object stays if both sides of its box are at least `min_size` pixels, if the longer is at most
    `max_aspect_ratio` times the shorter, if crops have left the share `min_visibility` of the box, and if
    `min_keypoints` of its keypoints are labelled. Crowds are dropped if `crowd` is off. `min_keypoints` is an
    error if the reader gives no keypoints. A rotated box is measured along its own sides.

    `min_width`, `min_height` and `min_area` are further limits on a box, in pixels. With
    `restart_visibility`, a later `min_visibility` is a share of the box as it is now, as in Albumentations.
    """

def mosaic(
    image: DataNode, /, *, size: Int | Many[Int], center_range: Many[Float] = (0.25, 0.75),
    fill_value: float | Many[float] | Mapping[str, Any] = ..., p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Arranges this image and three others on a canvas of `size`, each with a corner at one random point.

    `center_range` is where that point may lie, as shares of the canvas's width and height. Images keep their
    sizes, so resize them first: what sticks out is cut off, and gaps show `fill_value`. It needs a reader of
    boxes or masks, since no one class label fits four images.
    """

def copy_paste(
    image: DataNode, /, *, share: Float = 0.5, max_overlap: Float = 0.3, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Pastes objects of another image on top of this one, cut out by their instance masks.

    The other image is first cropped or padded to this one's size, at a random offset. Each of its objects is
    pasted with the probability `share`, unless it is a crowd, or the pasted boxes would cover more than the
    share `max_overlap` of one of this image's boxes. The reader must give instance masks.

    A covered object's box shrinks to what still shows of it, and a wholly covered object is dropped. Covered
    keypoints get the visibility 1, which means labelled but hidden.
    """

def box_encoder(
    boxes: DataNode, labels: DataNode, /, *, anchors: ArrayLike, criteria: float = 0.5, offset: bool = False,
    means: Many[float] = (0, 0, 0, 0), stds: Many[float] = (1, 1, 1, 1),
    name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Gives SSD's targets: for each anchor, a box as centre and size in the anchors' units, and a label.

    The inputs are one image's `x.boxes` and `x.labels`. Each box is matched to its best anchor, and every
    other anchor to its own best box if their IoU is above `criteria`. An unmatched anchor gives its own box,
    with the label 0 for the background.

    With `offset`, a matched box is relative to its anchor: the shift of the centre over the anchor's size,
    and the log of the ratio of the sizes. Those four numbers then become `(number - means) / stds`. Unmatched
    anchors give zeros.
    """

def box_iou_matcher(
    boxes: DataNode, /, *, anchors: ArrayLike, high_threshold: float = 0.5, low_threshold: float = 0.4,
    allow_low_quality_matches: bool = True, name: str | None = None
) -> DataNode:
    """Gives, for each anchor, the index of the box that overlaps it most, as torchvision's `Matcher` does.

    The index is -1 (background) if their IoU is below `low_threshold`, and otherwise -2 (ignore) if it is
    below `high_threshold`. With `allow_low_quality_matches`, an anchor that is some box's best keeps its
    index even so.
    """

def boxes(
    image: DataNode, /, *,
    format: Literal['xyxy', 'xywh', 'cxcywh', 'xyxyxyxy', 'cxcywhr', 'xywhr'] | None = None,
    normalized: bool | None = None, name: str | None = None
) -> DataNode:
    """Gives each image's boxes, as float32 (objects, 4): by default x1, y1, x2, y2 in pixels.

    The `format` `xywh` is the top left corner and the size, and `cxcywh` the centre and the size.
    `normalized` divides by the image's width and height. `readers.coco` changes the defaults with its `ltrb`
    and `ratio`.

    Rotated boxes come by default as their reader has them. `xyxyxyxy` is four corners. `cxcywhr` is the
    centre, the size and the degrees anticlockwise, and `xywhr` has the first corner in place of the centre.
    The other formats give the upright boxes around them.
    """

def crowd(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """Gives a flag for each object: whether it is one of COCO's crowds, or `difficult` in VOC."""

def keypoints(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """Gives each image's keypoints, as float32 (objects, points, 3): x, y and COCO's visibility.

    A point that has left the image gets the visibility 0. Keypoints that belong to no box keep their shape,
    and their true coordinates even outside the image.
    """

def mask(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """Gives the class of each pixel, as int64 (height, width). Padding gets the `mask` of each op's fill.

    A stack of masks comes as (masks, height, width), and a mask of floats as float32.
    """

def pixel_mask(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """Gives int64 (height, width) that is 1 on the image, and 0 on the border that was put around it.

    That border is from `pad`, `pad_batch` or `letterbox`. Transformers take this as their attention mask.
    """

def instance_masks(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """Gives a mask for each box, as uint8 (objects, height, width): 1 on the object, and 0 elsewhere."""

def image_ids(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """Gives the data set's own id of each image, as evaluation wants it, or else the sample's number."""

def sizes(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """Gives the height and width that each image has at this point of the pipeline."""

def inverse_transform(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """Gives the 3×3 matrix that takes a point (x, y, 1) of this image back to the upright image as decoded.

    Use it to map predictions back. With `annotation_frame: stored` it leads to the stored pixels, where the
    annotations are. It is an error wherever `transform` is.
    """

def targets(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """Gives, for each image, the dict that torchvision's detection models take. Label 0 is the background.

    The dict has `boxes`, `labels`, `area`, `iscrowd` and `image_id`, and `masks` and `keypoints` if the
    reader gives those.
    """

def detr_targets(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """Gives, for each image, the dict that Hugging Face's DETR models take as `labels`.

    Its `boxes` are the centre and the size, as shares of the image without its border; see `pixel_mask`. It
    also has `class_labels`, `area`, `iscrowd`, `image_id`, the unpadded `size`, the `orig_size` as decoded,
    and `masks` if the reader gives those.
    """

def transform(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """Gives the 3×3 matrix that takes a point (x, y, 1) of the image, as it is stored, into this image.

    It is an error after an op that no matrix describes: a curved warp such as `elastic`, or a function of
    yours that may move pixels.
    """

def resample(
    audio: DataNode, /, *rates: DataNode, resample_rate: Float | None = None, p: Float = 1.0,
    name: str | None = None
) -> DataNode:
    """Resamples each waveform to `resample_rate` Hz, or to the rates in a second input.

    n samples become ⌈n × new rate / old rate⌉. The filter is flat within 0.1 dB up to 85% of the lower
    Nyquist rate, and aliases are below -90 dB. In Python, `resample_rate` may be a node.
    """

def preemphasis_filter(
    audio: DataNode, /, *, preemph_coeff: Float = 0.97, border: types.Border | str = types.Border.CLAMP,
    p: Float = 1.0, name: str | None = None
) -> DataNode:
    """Lifts high frequencies: `y[i] = x[i] - preemph_coeff * x[i - 1]`.

    `border` says what comes before the first sample: `zero`, that sample (`clamp`) or the second (`reflect`).
    """

def nonsilent_region(
    audio: DataNode, /, *, cutoff_db: float = -60.0, reference_power: float = 0.0, window_length: int = 2048,
    name: str | Sequence[str] | None = None
) -> tuple[DataNode, DataNode]:
    """Gives where each waveform's sound begins and how long it is, in samples, as `slice` takes them.

    Sound is where the mean power of `window_length` samples reaches `cutoff_db`, relative to
    `reference_power`, or for 0 to the loudest such window. Both results are int32 (samples, 1), and 0 if
    there is no sound.
    """

def slice(
    audio: DataNode, /, *bounds: DataNode, anchor: Int | Many[Int] | None = None,
    shape: Int | Many[Int] | None = None,
    out_of_bounds_policy: types.OutOfBounds | str = types.OutOfBounds.ERROR,
    fill_values: float | Many[float] = (0.0,), p: Float = 1.0, name: str | None = None
) -> DataNode:
    """Takes `shape` samples of each waveform, from the sample `anchor` on.

    Two further inputs may give those instead, and in Python each may be a node in a list. For a slice that
    reaches outside the waveform, `out_of_bounds_policy` raises an `error`, can `pad` it with `fill_values`,
    or cuts it short with `trimtoshape`.
    """

def lengths(
    audio: DataNode, /, *, name: str | None = None
) -> DataNode:
    """Gives the length of each signal without its padding, as int64: a waveform's samples, or the frames."""

def extents(
    audio: DataNode, /, *, name: str | None = None
) -> DataNode:
    """Gives the shape of each signal without its padding, as int32 (samples, 2)."""

def sample_rates(
    audio: DataNode, /, *, name: str | None = None
) -> DataNode:
    """Gives the sample rate of each waveform, or of the one that a spectrogram was made from, as float32."""

def log_mel(
    audio: DataNode, /, *, preset: Literal['torchaudio', 'librosa', 'whisper', 'kaldi'] = 'torchaudio',
    nfilter: int | None = None, nfft: int | None = None, window_length: int | None = None,
    window_step: int | None = None, freq_low: float | None = None, freq_high: float | None = None,
    layout: Literal['nft', 'ntf'] = 'nft', p: Float = 1.0, name: str | None = None
) -> DataNode:
    """Gives the log-mel spectrogram that a library computes. See [the presets](audio.md#log-mel).

    The other arguments replace that library's defaults: the number of mel filters, the size of the transform,
    the samples in a frame and from one frame to the next, and the range of the filters in Hz. `whisper`
    needs 16 kHz, and cuts or pads each waveform to 30 s.
    """

def spectrogram(
    audio: DataNode, /, *, nfft: int | None = None, window_length: int = 512, window_step: int = 256,
    window_fn: Many[float] = (), power: int = 2, center_windows: bool = True, reflect_padding: bool = True,
    layout: Literal['nft', 'ntf'] = 'nft', p: Float = 1.0, name: str | None = None
) -> DataNode:
    """Gives rocAL's spectrogram: the magnitudes of each frame's Fourier transform, to the `power` 1 or 2.

    Frames have `window_length` samples, lie `window_step` apart, and are padded with zeros to `nfft`, which
    by default is their length. `window_fn` has a weight for each of their samples, in place of
    `0.5 - 0.5 cos(2π (k + 0.5) / window_length)`. With `center_windows` the first frame is centred on the
    first sample, and `reflect_padding` then mirrors the waveform at its ends, where there are else zeros.
    """

def mel_filter_bank(
    audio: DataNode, /, *, nfilter: int = 128, sample_rate: float | None = None, freq_low: float = 0.0,
    freq_high: float = 0.0, mel_formula: types.MelScale | str = types.MelScale.SLANEY, normalize: bool = True,
    p: Float = 1.0, name: str | None = None
) -> DataNode:
    """Sums the bins of a `spectrogram` under `nfilter` triangles, which are evenly spaced in mels.

    They reach from `freq_low` to `freq_high` Hz, where 0 is half of the sample rate. `mel_formula` is the
    scale, and `normalize` gives each triangle an area of 1 in place of a peak of 1. The rate is the signal's
    own, so `sample_rate` is needed only where each sample has drawn its rate; elsewhere it must agree.
    """

def to_decibels(
    audio: DataNode, /, *, multiplier: float = 10.0, reference: float = 0.0, cutoff_db: float = -200.0,
    p: Float = 1.0, name: str | None = None
) -> DataNode:
    """Gives `multiplier * log10(x / reference)`, or `cutoff_db` where that is more, or `x` is not above 0.

    A `reference` of 0 is each signal's largest value.
    """

def speed(
    audio: DataNode, /, *, factor: Float | None = 1.0, p: Float = 1.0, name: str | None = None
) -> DataNode:
    """Plays each waveform `factor` times as fast, which also changes its pitch, as Kaldi's and sox's do.

    The sample rate stays. `factor` is rounded to a multiple of 0.005.
    """

def gain(
    audio: DataNode, /, *, db: Float | None = 0.0, p: Float = 1.0, name: str | None = None
) -> DataNode:
    """Makes each waveform louder by `db` decibels. Nothing is clipped."""

def time_shift(
    audio: DataNode, /, *, seconds: Float | None = None, wrap: bool = False, p: Float = 1.0,
    name: str | None = None
) -> DataNode:
    """Delays each waveform by `seconds`, or if those are negative, brings it forward. Its length stays.

    The gap is silent, or with `wrap` holds what has left at the other end.
    """

def crop_audio(
    audio: DataNode, /, *, seconds: Float, position: Float | None = None,
    short: Literal['keep', 'pad', 'loop'] = 'keep', p: Float = 1.0, name: str | None = None
) -> DataNode:
    """Takes `seconds` of each waveform, at a `position` from 0 for its start to 1 for its end.

    Only that window is decoded. `short` says what becomes of a waveform that is shorter. With `keep` it stays
    as it is, and a batch is as long as its longest. With `pad` it also stays, and each batch is padded to
    `seconds`. With `loop` it is repeated to fill them.
    """

def add_noise(
    audio: DataNode, /, *, snr_db: Float | None = None,
    color: Literal['white', 'pink', 'brown'] | None = None, noise_root: Text | None = None, p: Float = 1.0,
    name: str | None = None
) -> DataNode:
    """Adds noise whose power is `snr_db` decibels below each waveform's own.

    The noise is generated, and white unless `color` says otherwise. With `noise_root` it is a random part of
    a random recording at any depth in that folder, which is resampled, downmixed and repeated as need be.
    """

def reverb(
    audio: DataNode, /, *, impulse_root: Text, p: Float = 1.0, name: str | None = None
) -> DataNode:
    """Convolves each waveform with a random impulse response from any depth in the folder `impulse_root`.

    The response is resampled, and only its first channel is used. The waveform keeps its length and its
    power, and its timing too, since the response's strongest sample counts as its start.
    """

def spec_augment(
    audio: DataNode, /, *, freq_masks: int = 2, freq_width: Int = 27, time_masks: int = 2,
    time_width: Int = 100, time_share: Float = 0.2, time_warp: Int = 0, fill_value: float | None = None,
    p: Float = 1.0, name: str | None = None
) -> DataNode:
    """SpecAugment: masks random bands and stretches of a spectrogram, with its mean or with `fill_value`.

    Each of the `freq_masks` covers from 0 to `freq_width` bins. Each of the `time_masks` covers from 0 to
    `time_width` frames, and at most `time_share` of the sample's own. Before that, one frame moves by up to
    `time_warp` frames, and those on each side of it are stretched to fit.
    """

def sequence_rearrange(
    image: DataNode, /, *, new_order: Many[int], p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Reorders a clip's frames: frame k of the result is frame `new_order[k]`.

    The result may be shorter or longer than the clip, and may repeat frames. A frame that no output shows is
    not computed.
    """

def frame_numbers(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """Gives the number of each frame of a clip in its video, counting from 0, as int64."""

def timestamps(
    image: DataNode, /, *, name: str | None = None
) -> DataNode:
    """Gives the time of each frame of a clip, in float64 seconds since its video's first frame.

    A folder of frames has no times, and gives NaN.
    """

def value(
    *, value: Float, name: str | None = None
) -> DataNode:
    """Turns a number, a distribution or a parameter into an output, with one float32 for each sample."""

def nop(
    image: DataNode, /, *, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Gives the image as it is."""

def copy(
    image: DataNode, /, *, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Gives the image as it is. Use it to change `output_layout` or `output_dtype` alone."""

def field(
    image: DataNode, /, *, key: Text, map: Callable[..., Any] | None = None, batched: bool = False,
    stack: bool | None = None, share_color: bool = False, nearest: bool | None = None, name: str | None = None
) -> DataNode:
    """Gives the field `key` of each sample, moved as this image has been. `image.fields.KEY` is short for it.

    A second image, depth and flow are images, with this one's layout. `nearest` samples them at the nearest
    pixel and pads them with 0, which is the default for depth and flow. With `share_color`, a second image
    passes through all the ops that this one has, with the same draws. Flow has x and y in pixels, and
    `KEY.valid` is 1 where those are known. Masks, boxes and keypoints come as their own ops give them.

    Data passes through untouched. A key such as `json.score` picks a part of it. `map` is a function to call
    on each value, or if `batched`, on the list of a batch's values. Numbers are stacked, and so are arrays
    and the results of `map` if a few samples from all over the data set agree in shape. Anything else comes
    as a list. `stack` decides that in their place. A Hugging Face tokenizer as `map` pads and truncates.
    """

def paired(
    image: DataNode, /, *, index: int = 0, nearest: bool | None = None, p: Float = 1.0,
    per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
    """Gives an image from the reader's `paired_roots`, moved as this one has been, with its stored values.

    `index` says which of the `paired_roots`, counting from 0. `nearest` samples it at the nearest pixel and
    pads it with 0. That is the default for an image of a single channel, such as depth.
    """

def python_function(
    image: DataNode, /, *, function: Callable[..., Any], pillow: bool = False,
    size: Int | Many[Int] | None = None, any_size: bool = False, channels: int | None = None,
    dtype: DTypeLike | None = None, values: Literal['0-1', '0-255', 'unbounded'] | None = None,
    keeps_geometry: bool = False, p: Float = 1.0, per: Literal['sample', 'frame'] = 'sample',
    output_layout: types.Layout | types.OutputLayout | str | None = None,
    output_dtype: DTypeLike | None = None, name: str | None = None
) -> DataNode:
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
