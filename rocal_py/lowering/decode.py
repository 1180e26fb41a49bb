"""Lowers a decoder op: source steps for a reader's files, turned upright and joined to their annotations."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np

from rocal_py.codecs import Color
from rocal_py.codecs.image import CHANNELS, ORIENTATIONS
from rocal_py.codecs.record import SIZE_FIELDS
from rocal_py.lowering import decode_deep
from rocal_py.lowering.annotations.attach import annotated
from rocal_py.lowering.chunk import Chunk, Decode, Encoded
from rocal_py.lowering.color import swap_red_and_blue
from rocal_py.lowering.decode_deep import Decoded
from rocal_py.lowering.geometry import flip_axes, swap_axes
from rocal_py.lowering.image import Image
from rocal_py.plan.format import Format
from rocal_py.plan.plan import PerSample
from rocal_py.primitives import memory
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
        lower, arguments = _decode_later, (color, downscale)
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


def _decode_later(files: Encoded, color: Color, downscale: bool) -> Decoded:
    """Reads only the headers. The back end decodes the windows that the planner asks for."""
    chunk = files.chunk
    images = files.open(color)
    width, height, orientation, max_downscale = np.array(
        [images.records[name] for name in SIZE_FIELDS], np.int64
    )
    format = Format(CHANNELS[color])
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
        return _upright(annotated(image, chunk), orientation)
    return annotated(_upright(image, orientation), chunk, upright=True)


def _upright(image: Image, orientation: PerSample) -> Image:
    transposes, flips_x, flips_y = ORIENTATIONS[orientation].T
    return flip_axes(swap_axes(image).where(transposes, image), flips_x, flips_y)
