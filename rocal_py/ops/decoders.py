"""Ops that turn a reader's files into images.

Where it can, a decoder reads only the headers at first, and decodes the pixels once the planner knows which
of them later ops need. A file that cannot be decoded is a bad sample, which the pipeline's `on_error` deals
with.
"""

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
from rocal_py.sources.pixels import PixelAddresses
from rocal_py.types import ColorFormat, DType, Layout

MaxSide = Annotated[int, Within(1)] | None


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
    max_decoded_width: MaxSide = None,
    max_decoded_height: MaxSide = None,
) -> Image:
    """Decodes each file to the pixels that Pillow gives. The format is told from the content, not the name.

    EXIF orientation is applied unless `apply_orientation` is off. Boxes and masks are taken to describe the
    image as it is decoded, unless `annotation_frame` says that they were drawn on it as it is `stored`,
    before that orientation.

    `downscale` saves time: it lets a large JPEG decode at a half, a quarter or an eighth of its size, where
    at least 2× of antialiased shrinking remains. Crops, flips, padding and smooth colour ops may come first.
    An image beyond `max_decoded_width` or `max_decoded_height` is shrunk to fit, with its aspect ratio kept.

    `output_type` chooses the channels. `unchanged` gives the files' own numbers, with all their bits and
    bands; `normalized` then says whether floats are unbounded, or pixels from 0 to 1. `output_dtype: uint16`
    keeps every level of a 16-bit file.
    """
    decoded = decode(
        files,
        output_type,
        deep=output_dtype is DType.UINT16,
        normalized=normalized,
        downscale=downscale,
        apply_orientation=apply_orientation,
        annotation_frame=annotation_frame,
    )
    if max_decoded_width or max_decoded_height:
        height, width = fit_within(decoded.height, decoded.width, max_decoded_height, max_decoded_width)
        shrunk = resample(decoded, height, width)
        decoded = shrunk.where((height != decoded.height) | (width != decoded.width), decoded)
    decoded = arranged(decoded, output_type)
    return decoded if output_dtype is None else cast(decoded, output_dtype)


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
    """Decodes a random window of each file, and does not resize it.

    `random_area`, `random_aspect_ratio` and `num_attempts` are as in `random_resized_crop`, and the other
    arguments as in `decoders.image`.
    """
    decoded = image(
        files,
        output_type=output_type,
        apply_orientation=apply_orientation,
        downscale=downscale,
        annotation_frame=annotation_frame,
        output_dtype=output_dtype,
        normalized=normalized,
    )
    return random_window(decoded, random, random_area, random_aspect_ratio, num_attempts)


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
    """Decodes a random window of each file, as `decoders.image_random_crop` does, but with other defaults.

    rocAL has both ops.
    """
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
    """Reads files that hold bare 8-bit pixels, with no header.

    `max_decoded_height` and `max_decoded_width` are the exact size of every image, and `output_type` is how
    its channels are stored, which cannot be `unchanged`. A file with another number of bytes is a bad sample.
    """
    chunk = files.chunk
    height, width = max_decoded_height, max_decoded_width
    if output_type is ColorFormat.UNCHANGED:
        raise GraphError(
            "bare pixels do not say what they are; give `output_type` as rgb, bgr, rgb_planar or gray"
        )
    planar = output_type is ColorFormat.RGB_PLANAR
    channels = 1 if output_type is ColorFormat.GRAY else 3
    layout = Layout.NCHW if planar else Layout.NHWC
    format = Format(channels, layout=layout, bgr=output_type is ColorFormat.BGR)
    images = []
    byte_count = height * width * channels
    for sample in chunk.samples.ids.tolist():
        assert isinstance(chunk.source, EncodedSource)
        with blaming(sample):
            data = np.frombuffer(chunk.source.read_raw(sample, byte_count), np.uint8)
            if len(data) != byte_count:
                found = f"over {byte_count:,}" if len(data) > byte_count else f"{len(data):,}"
                raise DecodeError(
                    f"{chunk.source.name(sample)} has {found} bytes, "
                    f"not those of {width} × {height} pixels with {format.channels} channel(s)"
                )
        pixels = data.reshape(format.shape(height, width))
        images.append(pixels.transpose(1, 2, 0) if planar else pixels)
    stored = PixelAddresses.of(images, channels, format.dtype, (height, width))
    return annotated(in_memory(chunk, stored, format, files.annotations), chunk)
