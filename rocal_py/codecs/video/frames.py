"""Decodes chosen frames of a video, with as few others as their packets allow."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Collection, Iterator
from typing import Any, BinaryIO

import numpy as np

from rocal_py.codecs.video.container import decoded, ffmpeg_errors, new_decoder, open_stream, packets_of, pyav
from rocal_py.codecs.video.index import VideoIndex
from rocal_py.errors import DecodeError

Take = Callable[[int, Any], None]
"""Is given a frame's number and the frame. It may get a number again, and then the later frame counts."""

_MOST_REORDERED = 16  # frames, in H.264 and HEVC


class _SeekError(DecodeError):
    """Decoding from a key frame has not given the frames that the index promised."""

    def __init__(self) -> None:
        super().__init__("the video does not match its index")


def decode_frames(file: BinaryIO, index: VideoIndex, numbers: Collection[int], take: Take) -> None:
    """Calls `take` for each of these frames. They are those that decoding from the start would give.

    Raises:
        DecodeError: A frame that is needed is damaged or missing, or is unlike the first.
    """

    def take_checked(number: int, frame: Any) -> None:
        index.header.check(frame)
        take(number, frame)

    if len(index.packets):
        with contextlib.suppress(DecodeError):  # counting tells a fault of the file from one of seeking
            _decode_by_seeking(file, index, numbers, take_checked)
            return
    _decode_by_counting(file, index, set(numbers), take_checked)


def _decode_by_counting(file: BinaryIO, index: VideoIndex, numbers: set[int], take: Take) -> None:
    count, last = 0, max(numbers)
    promised = index.packets["pts"][index.frames["packet"][: last + 1]] if len(index.packets) else ()
    with open_stream(file) as stream:
        # The frames that the decoder still holds at the end are checked too, as wanted ones refer to them.
        packets = itertools.takewhile(lambda _: count <= last, packets_of(stream))
        for frame in decoded(stream.codec_context, packets):
            if count < len(promised) and frame.pts != promised[count]:
                # If damage has cost a frame, the later ones have other numbers than seeking gives them.
                last = len(index.frames) - 1
            if count in numbers:
                take(count, frame)
            count += 1
    if count <= last:
        raise DecodeError(f"the video is damaged: only {count:,} of its {len(index.frames):,} frames come")


def _decode_by_seeking(file: BinaryIO, index: VideoIndex, numbers: Collection[int], take: Take) -> None:
    header = index.header
    ordered = sorted(numbers)
    rows = index.frames[ordered]
    wanted = dict(zip(rows["packet"].tolist(), ordered, strict=True))
    with contextlib.ExitStack() as stack:
        stack.enter_context(ffmpeg_errors())
        if header.in_place:
            read = functools.partial(_read_in_place, file, index)
        else:
            read = functools.partial(_demux, stack.enter_context(open_stream(file)), index)
        for first, end in _runs(rows["key"].tolist(), rows["packet"].tolist()):
            # A flushed decoder would keep its buffers, with the pixels of the run before.
            decoder = new_decoder(header.codec, bytes.fromhex(header.extradata), header.width, header.height)
            for packet, frame in _decode_run(decoder, index, read(first, end), first, wanted.keys()):
                take(wanted.pop(packet), frame)
    if wanted:
        raise _SeekError


def _runs(keys: list[int], packets: list[int]) -> list[list[int]]:
    """Returns the first packet and the end of each stretch to decode, given the wanted packets and keys."""
    runs: list[list[int]] = []
    for key, packet in sorted(zip(keys, packets, strict=True)):
        if runs and key <= runs[-1][1]:
            runs[-1][1] = max(runs[-1][1], packet + 1)
        else:
            runs.append([key, packet + 1])
    return runs


def _decode_run(
    decoder: Any, index: VideoIndex, packets: Iterator[Any], first: int, wanted: Collection[int]
) -> Iterator[tuple[int, Any]]:
    """Yields the number of each wanted packet with its frame. `first` is the number of the first packet."""

    def tagged() -> Iterator[Any]:
        for number, packet in enumerate(packets, first):
            packet.pts = number  # its frame comes out with the same
            decoder.skip_frame = "DEFAULT" if number in wanted or number == first else "NONREF"
            yield packet

    times = index.packets["pts"]
    latest = None
    is_whole = first == 0
    """Whether the key frame has come, and needs no earlier one. With intra refresh, it does need them."""
    for frame in decoded(decoder, tagged()):
        number = frame.pts
        if number is None or (latest is not None and times[number] <= latest):
            raise _SeekError
        latest = times[number]
        is_whole |= number == first and frame.pict_type == pyav().video.frame.PictureType.I
        if number in wanted:
            if not is_whole:
                raise _SeekError
            yield number, frame


def _read_in_place(file: BinaryIO, index: VideoIndex, first: int, end: int) -> Iterator[Any]:
    new_packet = pyav().Packet
    for position, size, _, is_key in index.packets[first:end].tolist():
        packet = new_packet(size)  # which has the padding that decoders read into
        packet.is_keyframe = is_key
        file.seek(position)
        if file.readinto(packet) != size:  # type: ignore[attr-defined]
            raise _SeekError
        yield packet


def _demux(stream: Any, index: VideoIndex, first: int, end: int) -> Iterator[Any]:
    expected = index.packets[["size", "pts"]][first:end].tolist()
    if first:  # some containers seek by the time of decoding, which is a little before that of showing
        times = index.packets["pts"]
        margin = np.ptp(times[max(first - _MOST_REORDERED, 0) :][: _MOST_REORDERED + 1])
        stream.container.seek(int(max(times[first] - margin, times[0])), stream=stream)
    packets = itertools.dropwhile(lambda packet: (packet.size, packet.pts) != expected[0], packets_of(stream))
    for row, packet in zip(expected, packets, strict=False):
        if (packet.size, packet.pts) != row:
            raise _SeekError
        yield packet
