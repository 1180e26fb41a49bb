"""Lowers a reader of clips. A clip is a row of the plan for each frame, and its rows share their draws."""

from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from rocal_py.errors import DecodeError, GraphError, blaming
from rocal_py.fetch.videos import Video
from rocal_py.limits import MAX_CLIP_PIXELS
from rocal_py.lowering.annotations.attach import annotated
from rocal_py.lowering.annotations.labels import Labels
from rocal_py.lowering.chunk import Chunk, Encoded, ImageLoader, VideoDecode
from rocal_py.lowering.decode import decode, turned_upright
from rocal_py.lowering.image import Image, Move
from rocal_py.parameters.stream import Stream
from rocal_py.plan.format import Format
from rocal_py.plan.plan import PerSample
from rocal_py.primitives import memory
from rocal_py.sources.clips import ClipSource, FrameFolderSource, VideoSource
from rocal_py.sources.fields import SampleFields
from rocal_py.types import ColorFormat


@dataclass(frozen=True)
class FramePlaces:
    """An annotation that says where in its video each row's frame is."""

    numbers: NDArray[np.int64]
    times: NDArray[np.float64]

    def follow(self, move: Move) -> Self:
        """Returns itself, since no geometric step changes which frame a row shows."""
        return self

    def where(self, chosen: PerSample, other: Self) -> Self:
        """Returns these places for the chosen rows, and those of `other` for the rest."""
        return type(self)(
            np.where(chosen, self.numbers, other.numbers), np.where(chosen, self.times, other.times)
        )


def read_clips(chunk: Chunk, loader: ImageLoader, random: Stream, length: int) -> Image:
    """Returns the chunk's clips of `length` frames, upright and in RGB. It sets `chunk.fields`."""
    source, ids = cast(ClipSource | None, chunk.source), chunk.samples.ids
    chunk.fields = SampleFields(source.fields if source else {}, ids)
    draws = replace(random, samples=random.samples[:: chunk.rows_per_sample]).child("frames").uniforms(length)
    if isinstance(source, FrameFolderSource):
        clips = _read_folders(chunk, loader, source, draws)
    else:
        clips = _read_videos(chunk, loader, cast(VideoSource, source), draws)
    labels = Labels(source.labels[ids] if source else np.zeros(0, np.int64))
    height, width = (source and source.size) or (clips.height, clips.width)
    annotations = {**clips.annotations, "labels": labels}
    return Image(chunk.plan, clips.steps, Format(3, frames=length), height, width, annotations=annotations)


def places_of(clips: Image) -> FramePlaces:
    """Returns where each row's frame is, or raises `GraphError` if the rows are no frames of clips."""
    if not isinstance(places := clips.annotations.get("frames"), FramePlaces):
        raise GraphError("it takes clips, as `readers.video` gives them, and not images")
    return places


def rearranged(clips: Image, order: tuple[int, ...], chunk: Chunk) -> Image:
    """Returns the clips whose frame k is frame `order[k]` of these."""
    places = places_of(clips)
    if max(order) >= clips.format.frames:
        raise GraphError(f"a clip has the frames 0 to {clips.format.frames - 1}, and no frame {max(order)}")
    firsts = np.arange(0, len(clips.steps), chunk.rows_per_sample)
    rows = (firsts[:, None] + _for_each_row(np.array(order), chunk)).ravel()
    height, width = (side[rows] if np.ndim(side) else side for side in (clips.height, clips.width))
    annotations = {**clips.annotations, "frames": FramePlaces(places.numbers[rows], places.times[rows])}
    format = replace(clips.format, frames=len(order))
    return Image(clips.plan, clips.steps[rows], format, height, width, clips.min_size, annotations)


def _for_each_row(frames: NDArray[Any], chunk: Chunk) -> NDArray[Any]:
    """Repeats a clip's last value for any rows beyond its length, which another clip of the graph needs."""
    return frames.take(np.arange(chunk.rows_per_sample), mode="clip")


def _read_videos(chunk: Chunk, loader: ImageLoader, source: VideoSource, draws: NDArray[np.float64]) -> Image:
    """Reads only the indexes. The back end decodes the frames and windows that the planner asks for."""
    ids = chunk.samples.ids[:: chunk.rows_per_sample]
    videos = loader.open_videos(ids)
    shape = len(ids), chunk.rows_per_sample
    numbers, times = np.empty(shape, np.int64), np.empty(shape)
    for position, (sample, video) in enumerate(zip(ids.tolist(), videos, strict=True)):
        with blaming(sample, source.name):
            _check_size(video, source)
            all_times = video.index.frames["time"]
            numbers[position] = _for_each_row(source.frames(sample, all_times, draws[position]), chunk)
            times[position] = all_times[numbers[position]]
    headers = np.array([video.index.header[:3] for video in videos], np.int64).reshape(-1, 3)
    width, height, orientation = headers.repeat(chunk.rows_per_sample, axis=0).T
    steps = chunk.plan.add(
        memory.source, Format(3), height=height, width=width, stride_c=1, stride_x=3, packed=True
    )
    chunk.video_decodes.append(VideoDecode(steps.reshape(shape), numbers, videos))
    places = FramePlaces(numbers.ravel(), times.ravel())
    clips = Image(chunk.plan, steps, Format(3), height, width, annotations={"frames": places})
    return annotated(turned_upright(clips, orientation) if (orientation > 1).any() else clips, chunk, True)


def _check_size(video: Video, source: VideoSource) -> None:
    height, width = size = video.index.header.upright_size
    if source.size not in (None, size):
        raise DecodeError(f"it has changed since the reader was opened, and is now {width} × {height}")
    if source.choice.length * height * width > MAX_CLIP_PIXELS:
        raise DecodeError(
            f"a clip of {source.choice.length:,} frames of {width:,} × {height:,} is past the limit of "
            f"{MAX_CLIP_PIXELS:,} pixels"
        )


def _read_folders(
    chunk: Chunk, loader: ImageLoader, source: FrameFolderSource, draws: NDArray[np.float64]
) -> Image:
    """Opens each frame as an image, whose window is decoded as any other's."""
    ids = chunk.samples.ids[:: chunk.rows_per_sample]
    numbers = np.empty((len(ids), chunk.rows_per_sample), np.int64)
    images = []
    for position, sample in enumerate(ids.tolist()):
        with blaming(sample, source.name):
            video = int(source.videos[sample])
            numbers[position] = _for_each_row(
                source.frames(sample, source.times(video), draws[position]), chunk
            )
            images += source.open_frames(video, numbers[position].tolist())
    places = FramePlaces(numbers.ravel(), np.full(numbers.size, np.nan))
    return decode(Encoded(chunk, {"frames": places}, loader, images), ColorFormat.RGB)
