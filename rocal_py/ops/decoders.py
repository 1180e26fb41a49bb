"""Decoders. They only read headers; pixels are decoded once the planner knows which are needed."""

from typing import Annotated

import numpy as np

from rocal_py.arguments import Areas, Attempts, Length, Ratios, Within
from rocal_py.errors import DecodeError, GraphError, blaming
from rocal_py.lowering.annotations.attach import annotated
from rocal_py.lowering.chunk import Encoded
from rocal_py.lowering.color import cast
from rocal_py.lowering.decode import Frame, arranged, decode
from rocal_py.lowering.geometry import resample
from rocal_py.lowering.image import Image
from rocal_py.lowering.memory import in_memory
from rocal_py.lowering.sizes import fit_within
from rocal_py.lowering.windows import random_window
from rocal_py.ops.declare import op
from rocal_py.parameters.stream import Stream
from rocal_py.plan.format import Format
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.pixels import Pixels
from rocal_py.types import ColorFormat, DType, Layout

Cap = Annotated[int, Within(1)] | None


@op("decoders.image")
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
    a half, a quarter or an eighth of its size where at least 2× of shrinking remains. An image beyond
    `max_decoded_width` or `max_decoded_height` is shrunk to fit. Boxes and masks describe the image
    as it is decoded, unless `annotation_frame` says that they were drawn on it as it is `stored`.

    `output_type: unchanged` gives the files' own numbers, with all their bits and bands; `normalized` says
    whether such floats are unbounded. `output_dtype: uint16` keeps every level of a 16-bit file.
    """
    picture = decode(
        files,
        output_type,
        deep=output_dtype is DType.UINT16,
        normalized=normalized,
        downscale=downscale,
        apply_orientation=apply_orientation,
        annotation_frame=annotation_frame,
    )
    if max_decoded_width or max_decoded_height:
        height, width = fit_within(picture.height, picture.width, max_decoded_height, max_decoded_width)
        shrunk = resample(picture, height, width)
        picture = shrunk.where((height != picture.height) | (width != picture.width), picture)
    picture = arranged(picture, output_type)
    return picture if output_dtype is None else cast(picture, output_dtype)


@op("decoders.image_random_crop")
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


@op("decoders.image_slice")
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


@op("decoders.image_raw")
def image_raw(
    files: Encoded,
    *,
    max_decoded_height: Length,
    max_decoded_width: Length,
    output_type: ColorFormat = ColorFormat.RGB,
) -> Image:
    """Samples that are bare 8-bit pixels of this height and width, stored as `output_type` says."""
    chunk, height, width = files.chunk, max_decoded_height, max_decoded_width
    if output_type is ColorFormat.UNCHANGED:
        raise GraphError(
            "bare pixels do not say what they are; give `output_type` as rgb, bgr, rgb_planar or gray"
        )
    planar = output_type is ColorFormat.RGB_PLANAR
    channels, layout = 1 if output_type is ColorFormat.GRAY else 3, Layout.NCHW if planar else Layout.NHWC
    format = Format(channels, layout=layout, bgr=output_type is ColorFormat.BGR)
    images, size = [], height * width * channels
    for sample in chunk.samples.ids.tolist():
        assert isinstance(chunk.source, EncodedSource)
        with blaming(sample):
            data = np.frombuffer(chunk.source.read_raw(sample, size), np.uint8)
            if len(data) != size:
                found = f"over {size:,}" if len(data) > size else f"{len(data):,}"
                raise DecodeError(
                    f"{chunk.source.name(sample)} has {found} bytes, "
                    f"not those of {width} × {height} pixels with {format.channels} channel(s)"
                )
        pixels = data.reshape(format.shape(height, width))
        images.append(pixels.transpose(1, 2, 0) if planar else pixels)
    located = Pixels.of(images, channels, format.dtype, (height, width))
    return annotated(in_memory(chunk, located, format, files.annotations), chunk)
