"""Decodes, on the CPU, the windows that a scheduled plan needs, and points its source steps at them."""

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from numpy.typing import NDArray

from rocal_py.codecs import Patch, Window
from rocal_py.fetch.image_batch import Request
from rocal_py.lowering.chunk import Decode
from rocal_py.plan.step import DEAD, NONE


class _PendingStep(NamedTuple):
    """A source step that is waiting for its pixels."""

    group: int
    step: int
    window: Window
    patches: Iterator[Patch]
    """Its pixels are the next of these."""


def decode_sources(
    table: NDArray[Any], decodes: Sequence[Decode], pixels_at_once: float = math.inf
) -> Iterator[tuple[int, list[Patch]]]:
    """Decodes the live source steps, a few whole groups at a time.

    Args:
        table: A scheduled plan's table.
        decodes: Its source steps that are images to decode.
        pixels_at_once: It yields at the end of the group that reaches so many pixels.

    Yields:
        How many groups have all their sources by now, and the new pixels. Keep those until they are read.
    """
    sources = [source for decode in decodes for source in _live_sources(table, decode)]
    if len(decodes) > 1:
        sources.sort(key=operator.attrgetter("group"))
    addresses, strides = table["address"], table["stride_y"]
    patches: list[Patch] = []
    pixel_count = 0
    for following, (group, step, (left, top, right, bottom), decoded) in enumerate(sources, 1):
        pixels, x, y = patch = next(decoded)
        first_byte = pixels.__array_interface__["data"][0]  # twice as fast as `ctypes`
        strides[step] = stride = pixels.strides[0]
        addresses[step] = first_byte + (top - y) * stride + (left - x) * pixels.shape[2]
        patches.append(patch)
        pixel_count += (right - left) * (bottom - top)
        if following == len(sources) or (pixel_count >= pixels_at_once and sources[following].group != group):
            yield group + 1, patches
            patches = []
            pixel_count = 0


def _live_sources(table: NDArray[Any], decode: Decode) -> list[_PendingStep]:
    rows: Any = table[["place", "group", "downscale", "left", "top", "right", "bottom"]]
    steps = enumerate(decode.steps.tolist())
    live = [
        (position, step, row)
        for position, step in steps
        if step != NONE and (row := rows.item(step))[0] != DEAD
    ]
    patches = decode.images.decode(
        [Request(position, row[2], row[3:]) for position, _, row in live], decode.color
    )
    return [_PendingStep(row[1], step, row[3:], patches) for _, step, row in live]
