"""Decoders. They only read headers; pixels are decoded once the planner knows which are needed."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated, Literal

import numpy as np

from rocal_py.codecs import Color
from rocal_py.kernels.format import Format
from rocal_py.kernels.plan import PerSample
from rocal_py.kernels.step import SOURCE
from rocal_py.ops.arguments import Within
from rocal_py.ops.chunk import Chunk, Decode, Encoded
from rocal_py.ops.crops import Areas, Attempts, Ratios, random_window
from rocal_py.ops.declare import op
from rocal_py.ops.image import Image
from rocal_py.ops.lowering import stored
from rocal_py.ops.lowering.annotating import annotated
from rocal_py.ops.lowering.color import cast, swap_red_and_blue
from rocal_py.ops.lowering.geometry import reflect, resample, swap_axes
from rocal_py.ops.resizing import fit_within
from rocal_py.parameters.stream import Stream
from rocal_py.types import ColorFormat, DType, Layout

Cap = Annotated[int, Within(1)] | None
Frame = Literal["decoded", "stored"]
_INERT = ("decoder_type", "decode_size_policy", "pad_last_batch", "shard_size")


@op("decoders.image", inert=_INERT)
def image(
    files: Encoded,
    *,
    output_type: ColorFormat = ColorFormat.RGB,
    apply_orientation: bool = True,
    downscale: bool = False,
    annotation_frame: Frame = "decoded",
    output_dtype: DType | None = None,
    normalized: bool | None = None,
    max_decoded_width: Cap = None,
    max_decoded_height: Cap = None,
) -> Image:
    """Decodes any image format, by its content, to the pixels that Pillow gives.

    EXIF orientation is applied unless `apply_orientation` is off. `downscale` lets a large JPEG decode at
    a half, a quarter or an eighth of its size where at least 2× of shrinking remains. A picture beyond
    `max_decoded_width` or `max_decoded_height` is shrunk to fit. Boxes and masks describe the picture
    as it is decoded, unless `annotation_frame` says that they were drawn on it as it is `stored`.

    `output_type: unchanged` gives the files' own numbers, with all their bits and bands; `normalized` says
    whether such floats are unbounded. `output_dtype: uint16` keeps every level of a 16-bit file.
    """
    color: Color = "gray" if output_type is ColorFormat.GRAY else "rgb"
    decode: Callable[..., stored.Decoded]
    arguments: tuple[object, ...]
    if output_type is ColorFormat.UNCHANGED:
        decode, arguments = stored.unchanged, (normalized,)
    elif output_dtype is DType.UINT16:
        decode, arguments = stored.sixteen_bits, (color,)
    else:
        decode, arguments = _on_demand, (color, downscale)
    how = decode, arguments, apply_orientation, annotation_frame
    if how not in files.decoded:
        files.decoded[how] = _oriented(
            *decode(files, *arguments), files.chunk, apply_orientation, annotation_frame
        )
    picture: Image = files.decoded[how]
    if max_decoded_width or max_decoded_height:
        height, width = fit_within(picture.height, picture.width, max_decoded_height, max_decoded_width)
        shrunk = resample(picture, height, width)
        picture = shrunk.where((height != picture.height) | (width != picture.width), picture)
    if output_type is ColorFormat.BGR:
        picture = swap_red_and_blue(picture)
    if output_type is ColorFormat.RGB_PLANAR:
        picture = replace(picture, format=replace(picture.format, layout=Layout.NCHW))
    return picture if output_dtype is None else cast(picture, output_dtype)


@op("decoders.image_random_crop", inert=(*_INERT, "max_decoded_width", "max_decoded_height"))
def image_random_crop(
    files: Encoded,
    *,
    random: Stream,
    random_area: Areas = (0.08, 1.0),
    random_aspect_ratio: Ratios = (0.8, 1.25),
    num_attempts: Attempts = 10,
    output_type: ColorFormat = ColorFormat.RGB,
    apply_orientation: bool = True,
    downscale: bool = False,
    annotation_frame: Frame = "decoded",
    output_dtype: DType | None = None,
    normalized: bool | None = None,
) -> Image:
    """Decodes a random window, drawn as in `random_resized_crop`."""
    picture = image(
        files,
        output_type=output_type,
        apply_orientation=apply_orientation,
        downscale=downscale,
        annotation_frame=annotation_frame,
        output_dtype=output_dtype,
        normalized=normalized,
    )
    return random_window(picture, random, random_area, random_aspect_ratio, num_attempts)


@op("decoders.image_slice", inert=(*_INERT, "max_decoded_width", "max_decoded_height"))
def image_slice(
    files: Encoded,
    *,
    random: Stream,
    random_area: Areas = (0.08, 1.0),
    random_aspect_ratio: Ratios = (0.75, 1.33333),
    num_attempts: Attempts = 100,
    output_type: ColorFormat = ColorFormat.RGB,
    apply_orientation: bool = True,
    downscale: bool = False,
    annotation_frame: Frame = "decoded",
    output_dtype: DType | None = None,
    normalized: bool | None = None,
) -> Image:
    """`image_random_crop` with other defaults, as in rocAL."""
    return image_random_crop(
        files,
        random=random,
        random_area=random_area,
        random_aspect_ratio=random_aspect_ratio,
        num_attempts=num_attempts,
        output_type=output_type,
        apply_orientation=apply_orientation,
        downscale=downscale,
        annotation_frame=annotation_frame,
        output_dtype=output_dtype,
        normalized=normalized,
    )


def _on_demand(files: Encoded, color: Color, downscale: bool) -> stored.Decoded:
    chunk, format = files.chunk, Format(channels=1 if color == "gray" else 3)
    (height, width, orientation, max_reduction), pictures = chunk.open_pictures(color)
    steps = chunk.plan.add(
        SOURCE,
        format,
        height=height,
        width=width,
        stride_c=1,
        stride_x=format.channels,
        packed=True,
        max_reduction=max_reduction if downscale else 1,
    )
    chunk.decodes.append(Decode(steps, pictures, chunk.samples.ids))
    return Image(chunk.plan, steps, format, height, width, annotations=files.annotations), orientation


def _oriented(picture: Image, orientation: PerSample, chunk: Chunk, orient: bool, frame: Frame) -> Image:
    if not orient or orientation.max(initial=1) == 1:
        return annotated(picture, chunk, upright=orient and frame == "decoded")
    if frame == "stored":
        return _upright(annotated(picture, chunk), orientation)
    return annotated(_upright(picture, orientation), chunk, upright=True)


def _upright(picture: Image, orientation: PerSample) -> Image:
    turned = swap_axes(picture).where(orientation >= 5, picture)
    return reflect(turned, np.isin(orientation, (2, 3, 6, 7)), np.isin(orientation, (3, 4, 7, 8)))
