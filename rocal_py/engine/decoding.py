"""Gives a plan's source steps their pixels, on the CPU.

A baseline JPEG or a plain PNG is decoded by its own step, in the compiled loop. Any other image must be in
memory by the time that loop reaches its step: in the decoded cache, or decoded here by a library.
"""

import math
import operator
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from rocal_py.codecs import Patch, plain_png
from rocal_py.codecs.jpeg import decoder as jpeg
from rocal_py.fetch.bulk_read import Integers
from rocal_py.lowering.chunk import Decode
from rocal_py.plan.step import DEAD, NONE

Table = NDArray[Any]


class PendingStep(NamedTuple):
    """A source step that is waiting for its pixels."""

    group: int
    decode: Decode
    position: int


def decode_in_loop(table: Table, decodes: Sequence[Decode]) -> None:
    """Has source steps decode their own windows where they can. Call it before scheduling."""
    for steps, images, color in decodes:
        addresses = np.arange(len(steps)) * images.records.itemsize + images.records.ctypes.data
        # A file that is held may yet be read.
        table["encoded"][steps] = addresses * (images.fit_compiled_decoders(color) | images.held)


def prepare_decoders(table: Table, decodes: Sequence[Decode]) -> int:
    """Gives a decoder to each step that decodes itself, and returns the scratch bytes that those need.

    Call it after `pending_steps`.
    """
    scratch_bytes = 0
    for steps, images, _ in decodes:
        in_loop = table["encoded"][steps] != 0
        for codec, files in (jpeg, images.records["baseline"]), (plain_png, images.plain_pngs):
            if len(own := steps[in_loop & files]):
                codec.decode_window.compile()
                table["kernel"][own] = codec.decode_window.number
                scratch_bytes = max(scratch_bytes, codec.scratch_bytes(images.records))
    return scratch_bytes


def pending_steps(table: Table, decodes: Sequence[Decode]) -> list[PendingStep]:
    """Points a scheduled plan's source steps at what the decoded cache has or can take.

    Returns:
        The live ones that are then left, and do not decode themselves, in the order of their groups.
    """
    # Ops may share files, and filling the cache for one can take a file from the compiled decoders for all.
    uncached = [(decode, _uncached(table, decode)) for decode in decodes]
    pending = [step for decode, positions in uncached for step in _pending_steps(table, decode, positions)]
    return sorted(pending, key=operator.attrgetter("group"))


def decode_pending(
    table: Table, pending: Sequence[PendingStep], pixels_at_once: float = math.inf
) -> Iterator[tuple[int, list[Patch]]]:
    """Decodes the windows of pending steps, a few whole groups at a time, and points the steps at them.

    It pauses at the end of the group that reaches `pixels_at_once`.

    Yields:
        The first group that may still lack a source, and the new pixels. Keep those until they are read.
    """
    if not pending:
        return
    rows = _Rows(table)
    patches: list[Patch] = []
    pixel_count = 0
    for following, (group, decode, position) in enumerate(pending, 1):
        patches.append(patch := rows.decode(decode, position))
        pixel_count += patch.pixels.shape[0] * patch.pixels.shape[1]
        if following == len(pending) or (pixel_count >= pixels_at_once and pending[following].group != group):
            yield group + 1, patches
            patches = []
            pixel_count = 0


def decode_refused(table: Table, decodes: Sequence[Decode], step: int) -> Patch:
    """Has a library decode the image of a step that the compiled decoder has refused, and returns its pixels.

    Raises:
        DecodeError: The file is damaged, and does not just have a rare quirk.
    """
    decode = next(decode for decode in decodes if step in decode.steps)
    position = decode.steps.tolist().index(step)
    decode.images.refuse(position)
    return _Rows(table).decode(decode, position)


class _Rows:
    """The columns of a table that decoding one step uses. Taking them once is faster."""

    def __init__(self, table: Table) -> None:
        self._requests: Any = table[["downscale", "left", "top", "right", "bottom"]]
        self._addresses = table["address"]
        self._strides = table["stride_y"]

    def decode(self, decode: Decode, position: int) -> Patch:
        """Decodes a source step's window, and points the step at it."""
        step = decode.steps[position]
        downscale, left, top, right, bottom = self._requests.item(step)
        pixels, x, y = patch = decode.images.decode(
            position, (left, top, right, bottom), downscale, decode.color
        )
        first_byte = pixels.__array_interface__["data"][0]  # twice as fast as `ctypes`
        self._strides[step] = stride = pixels.strides[0]
        self._addresses[step] = first_byte + (top - y) * stride + (left - x) * pixels.shape[2]
        return patch


def _uncached(table: Table, decode: Decode) -> Integers:
    """Serves a decoder op's live steps from the decoded cache, and returns the positions that are left."""
    steps, images, _ = decode
    positions = np.flatnonzero((steps != NONE) & (table["place"][steps] != DEAD))
    return _take_from_cache(table, decode, positions) if images.caches.decoded else positions


def _pending_steps(table: Table, decode: Decode, positions: Integers) -> list[PendingStep]:
    """Returns the steps at these positions that do not decode themselves."""
    steps, images, color = decode
    images.count_decodes(positions)
    in_loop = images.fit_compiled_decoders(color)[positions] & (table["encoded"][steps[positions]] != 0)
    positions = positions[~in_loop]
    table["encoded"][steps[positions]] = 0
    groups = table["group"][steps[positions]].tolist()
    return [PendingStep(group, decode, at) for group, at in zip(groups, positions.tolist(), strict=True)]


def _take_from_cache(table: Table, decode: Decode, positions: Integers) -> Integers:
    """Points steps at whole images in the decoded cache. Returns the positions that it does not take."""
    downscales = table["downscale"][decode.steps[positions]]
    addresses = np.zeros(len(positions), np.int64)
    for downscale in sorted(set(downscales.tolist())):
        chosen = downscales == downscale
        addresses[chosen] = decode.images.whole_images(positions[chosen], downscale, decode.color)
    found = addresses != 0
    steps = decode.steps[positions[found]]
    channels = table["channels"][steps].astype(np.int64)
    table["stride_y"][steps] = strides = table["width"][steps] * channels
    table["address"][steps] = (
        addresses[found] + table["top"][steps] * strides + table["left"][steps] * channels
    )
    table["encoded"][steps] = 0
    return np.asarray(positions[~found])
