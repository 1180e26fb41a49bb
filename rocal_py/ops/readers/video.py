"""Readers of clips, which need no decoder after them. Videos need the extra `video`.

A batch of clips is (samples, frames, height, width, channels), or in another [layout](video.md#layouts).
"""

from typing import Annotated

from rocal_py.arguments import ScalarOrList, Within
from rocal_py.codecs.video.container import pyav
from rocal_py.errors import GraphError
from rocal_py.limits import MAX_CLIP_FRAMES, MAX_VIDEO_FRAMES
from rocal_py.lowering.chunk import STRICT, Strict
from rocal_py.ops.declare import op
from rocal_py.ops.readers.files import Classes, Subset
from rocal_py.ops.readers.records import Paths
from rocal_py.sources.clip_choice import ClipChoice, Placement, ShortPolicy
from rocal_py.sources.clips import FrameFolderSource, VideoSource
from rocal_py.sources.listing import VIDEOS
from rocal_py.sources.media import Location
from rocal_py.types import ColorFormat, Interpolation, ScalingMode

ClipLength = Annotated[int, Within(1, MAX_CLIP_FRAMES)]
Frames = Annotated[int, Within(0, MAX_VIDEO_FRAMES)]
ClipCount = Annotated[int, Within(1, 10_000)]
FrameRate = Annotated[float, Within(0.001, 10_000)] | None
Side = Annotated[int, Within(0)]


@op("readers.video", role="reader")
def video(
    *,
    sequence_length: ClipLength,
    file_root: str = "",
    clips: Placement = "all",
    num_clips: ClipCount = 1,
    step: Frames = 1,
    stride: Frames = 1,
    frame_rate: FrameRate = None,
    short_videos: ShortPolicy | None = None,
    image_type: ColorFormat = ColorFormat.RGB,
    classes: Classes = None,
    subset: Subset = None,
    file_list: str | None = None,
    file_list_frame_num: bool = False,
    manifest: str | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    range_columns: tuple[str, str] | None = None,
    shards: Paths | None = None,
    strict: Strict = STRICT,
) -> VideoSource:
    """Reads clips of `sequence_length` frames from videos, which may differ in size and in rate.

    `file_root` is a folder of class folders, a flat folder, one video, or a list. A `file_list` has lines of
    `name label [start [end]]`, in seconds, or in frames with `file_list_frame_num`. A `manifest` is a table
    with a header, as for `readers.manifest`: `file_column`, `label_column` and the two `range_columns` name
    its columns. `shards` are WebDataset tar files, and `label_column` is then the part or key of the label.
    `classes` and `subset` are as in `readers.file`.

    `clips` says which a video gives. `all` gives one at every `step` frames, where 0 is the clip's length.
    The others give `num_clips`: at `random` places, or at `even` places from the start to the end, of which a
    single one is the centre. `spread` takes a frame from each of `sequence_length` equal parts of the video,
    and `random_spread` takes it from a random place in its part.

    A clip has every `stride`-th frame. With `frame_rate`, steps and strides count frames at that rate,
    whatever the video's own. `short_videos` says what becomes of a video that is too short for a clip: `skip`
    it, `repeat` its last frame, `loop` it, or `raise` an error. The default is `skip` for `all`, and else
    `repeat`. `image_type` chooses the channels.
    """
    pyav()
    short = short_videos or ("skip" if clips == "all" else "repeat")
    choice = _choice(sequence_length, clips, num_clips, step or sequence_length, stride, frame_rate, short)
    location = Location(
        file_root, file_list, manifest, shards, classes, subset, file_column, label_column, range_columns
    )
    return VideoSource(location.open(VIDEOS), choice, file_list_frame_num, strict)


@op("readers.video_resize", role="reader")
def video_resize(
    *,
    sequence_length: ClipLength,
    resize_width: Side = 0,
    resize_height: Side = 0,
    file_root: str = "",
    step: Frames = 3,
    stride: Frames = 3,
    image_type: ColorFormat = ColorFormat.RGB,
    file_list: str | None = None,
    file_list_frame_num: bool = False,
    resize_shorter: Side = 0,
    resize_longer: Side = 0,
    max_size: tuple[Side, ...] = (),
    scaling_mode: ScalingMode = ScalingMode.DEFAULT,
    interpolation_type: Interpolation = Interpolation.LINEAR,
    strict: Strict = STRICT,
) -> VideoSource:
    """Reads all clips of some videos, and resizes them. It is rocAL's `readers.video` and `resize` in one.

    The arguments are those of these two ops, with other defaults for `step` and `stride`.
    """
    return video(
        sequence_length=sequence_length,
        file_root=file_root,
        step=step,
        stride=stride,
        file_list=file_list,
        file_list_frame_num=file_list_frame_num,
        strict=strict,
    )


@op("readers.sequence_reader", role="reader")
def sequence_reader(
    *,
    file_root: str,
    sequence_length: ClipLength,
    clips: Placement = "all",
    num_clips: ClipCount = 1,
    step: Frames = 3,
    stride: Frames = 1,
    short_videos: ShortPolicy = "raise",
    image_type: ColorFormat = ColorFormat.RGB,
    classes: Classes = None,
    file_filters: Annotated[tuple[str, ...], ScalarOrList] | None = None,
    subset: Subset = None,
    strict: Strict = STRICT,
) -> FrameFolderSource:
    """Reads clips from folders of images. Each folder under `file_root` that holds some is a video.

    Its frames are in natural order, so `2.jpg` comes before `10.jpg`. With a layout such as
    `class/video/1.jpg`, the outer folders are the classes. `file_filters` are glob patterns for the frames'
    names, such as `img_*.jpg`. The other arguments are as in `readers.video`, except that a `step` of 0 is 1.
    """
    choice = _choice(sequence_length, clips, num_clips, step or 1, stride, None, short_videos)
    return FrameFolderSource(file_root, choice, classes, subset, file_filters, strict)


def _choice(
    length: int, clips: Placement, count: int, step: int, stride: int, rate: float | None, short: ShortPolicy
) -> ClipChoice:
    if clips == "all" and count > 1:
        raise GraphError("`clips: all` takes no `num_clips`; give `clips: even` or `clips: random`")
    if "spread" in clips and stride > 1:
        raise GraphError(f"`clips: {clips}` covers the whole video, and so takes no `stride`")
    return ClipChoice(length, clips, count, step, stride or 1, rate, short)
