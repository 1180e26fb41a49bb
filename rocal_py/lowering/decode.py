"""Lowers a decoder op: source steps for a reader's files, turned upright and joined to their annotations."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from rocal_py.codecs import Color
from rocal_py.codecs.array import ArrayImage
from rocal_py.codecs.image import CHANNELS, ORIENTATIONS
from rocal_py.codecs.record import SIZE_FIELDS
from rocal_py.lowering import decode_deep
from rocal_py.lowering.annotations.attach import annotated
from rocal_py.lowering.chunk import Chunk, Decode, Encoded
from rocal_py.lowering.color import swap_red_and_blue
from rocal_py.lowering.decode_deep import Decoded
from rocal_py.lowering.geometry import flip_axes, swap_axes
from rocal_py.lowering.image import Image
from rocal_py.lowering.memory import in_memory
from rocal_py.plan.format import Format
from rocal_py.plan.plan import PerSample
from rocal_py.primitives import memory
from rocal_py.sources.pixels import PixelAddresses
from rocal_py.types import ColorFormat, Layout

Frame = Literal["decoded", "stored"]
"""Whether annotations were drawn on an image after its EXIF orientation was applied, or before."""


def decode(
    files: Encoded,
    output_type: ColorFormat,
    *,
    deep: bool = False,
    normalized: bool | None = None,
    downscale: bool = False,
    apply_orientation: bool = True,
    annotation_frame: Frame = "decoded",
) -> Image:
    """Returns the files' images as RGB, as grey or unchanged. `decoders.image` explains the arguments.

    With `deep`, they have 16 bits.
    """
    color: Color = "gray" if output_type is ColorFormat.GRAY else "rgb"
    lower: Callable[..., Decoded]
    arguments: tuple[object, ...]
    if output_type is ColorFormat.UNCHANGED:
        lower, arguments = decode_deep.unchanged, (normalized,)
    elif deep:
        lower, arguments = decode_deep.sixteen_bits, (color,)
    else:
        lower, arguments = decode_later, (color, downscale)
    key = lower, arguments, apply_orientation, annotation_frame
    if key not in files.decoded:
        files.decoded[key] = _oriented(
            *lower(files, *arguments), files.chunk, apply_orientation, annotation_frame
        )
    return files.decoded[key]


def arranged(image: Image, output_type: ColorFormat) -> Image:
    """Returns an RGB image as BGR or as planes, if `output_type` asks for that."""
    if output_type is ColorFormat.BGR:
        return swap_red_and_blue(image)
    if output_type is ColorFormat.RGB_PLANAR:
        return replace(image, format=replace(image.format, layout=Layout.NCHW))
    return image


def decode_later(files: Encoded, color: Color, downscale: bool) -> Decoded:
    """Reads only the headers. The back end decodes the windows that the planner asks for."""
    chunk = files.chunk
    format = Format(CHANNELS[color])
    arrays = [image.stored_values() for image in files.given or () if isinstance(image, ArrayImage)]
    are_decoded = all(array.dtype == np.uint8 and array.shape[2] == format.channels for array in arrays)
    if arrays and len(arrays) == len(chunk.samples) and are_decoded:
        pixels = PixelAddresses.of(arrays, format.channels, format.dtype, files.size)
        return in_memory(chunk, pixels, format, files.annotations), np.ones(len(arrays), np.int64)
    images = files.open(color)
    width, height, orientation, max_downscale = np.array(
        [images.records[name] for name in SIZE_FIELDS], np.int64
    )
    steps = chunk.plan.add(
        memory.decode,
        format,
        height=height,
        width=width,
        stride_c=1,
        stride_x=format.channels,
        packed=True,
        max_downscale=max_downscale if downscale else 1,
    )
    chunk.decodes.append(Decode(steps, images, color))
    return Image(chunk.plan, steps, format, height, width, annotations=files.annotations), orientation


def _oriented(image: Image, orientation: PerSample, chunk: Chunk, apply: bool, frame: Frame) -> Image:
    """Applies the EXIF orientation if asked, and attaches the annotations before or after that."""
    if not apply or orientation.max(initial=1) == 1:
        return annotated(image, chunk, upright=apply and frame == "decoded")
    if frame == "stored":
        return turned_upright(annotated(image, chunk), orientation)
    return annotated(turned_upright(image, orientation), chunk, upright=True)


def turned_upright(image: Image, orientation: PerSample) -> Image:
    """Applies an EXIF orientation to each sample."""
    transposes, flips_x, flips_y = ORIENTATIONS[orientation].T
    return flip_axes(swap_axes(image).where(transposes, image), flips_x, flips_y)
