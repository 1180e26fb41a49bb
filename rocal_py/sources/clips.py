"""Data sets whose samples are clips: some frames of a video file, or of a folder of images."""

import dataclasses
import functools
import logging
import posixpath
import re
from abc import abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby
from typing import Any

import numpy as np
import xxhash

from rocal_py.codecs import EncodedImage, open_image
from rocal_py.codecs.video.index import VideoIndex, read_index
from rocal_py.errors import DataError, DecodeError, SourceError, StorageError, blaming
from rocal_py.limits import MAX_CLIPS
from rocal_py.sources.annotations import offsets_of
from rocal_py.sources.class_folders import find_classes, find_split_folder, list_tree
from rocal_py.sources.classes import align_with_training, class_names, read_labels
from rocal_py.sources.clip_choice import ClipChoice, Numbers, Timeline, Times
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.fields import ArrayField, DataField, Field
from rocal_py.sources.files import ListedSource
from rocal_py.sources.listing import Listing
from rocal_py.sources.media import Recordings, numbered_classes, training_folders
from rocal_py.sources.pixel_types import PixelType
from rocal_py.sources.pixels import PixelSource
from rocal_py.sources.storage import existing_folder, join
from rocal_py.system.machine import rank_cores

_VIDEOS_AT_ONCE = 1024
_DIGITS = re.compile(r"(\d+)")


class ClipSource(PixelSource):
    """The clips of some videos. Those of one video have neighbouring ids, and share its name and fields.

    Args:
        recordings: A sample for each video.
        choice: Which clips a video gives.
        in_frames: Whether the ranges count frames, and not seconds.
        strict: Whether a video that cannot be measured is an error at once, and not one bad sample.
    """

    pixel_type = PixelType(3, "uint8", 255)
    size: tuple[int, int] | None = None
    """The height and width of all frames, if those are known to be alike."""

    def __init__(self, recordings: Recordings, choice: ClipChoice, in_frames: bool, strict: bool) -> None:
        self.files, self._ranges = recordings
        self.choice = choice
        self._in_frames = in_frames
        files = self.files
        counts = self._count_clips(strict) if choice.needs_lengths else np.full(len(files), choice.num_clips)
        if (total := sum(counts.tolist())) > MAX_CLIPS:
            raise SourceError(f"the videos give {total:,} clips; the limit is {MAX_CLIPS:,}")
        self._first_ids = offsets_of(counts)
        self.videos = np.repeat(np.arange(len(files)), counts)
        """For each sample, the id of its video in `files`."""
        self.labels, self.labelled, self.classes = files.labels[self.videos], files.labelled, files.classes
        if files.selected is not None:
            self.selected = np.flatnonzero(np.isin(self.videos, files.selected))

    @abstractmethod
    def measure(self, video: int) -> tuple[Times, tuple[int, int]]:
        """Returns the time of each of a video's frames, and their height and width."""

    def frames(self, sample: int, times: Times, draws: Times) -> Numbers:
        """Returns the numbers of a sample's frames, given its video's times and a draw for each frame."""
        video = int(self.videos[sample])
        first, end = self._first_ids[video : video + 2].tolist()
        timeline = self._timeline(video, times)
        if self.choice.needs_lengths and self.choice.count(timeline) < end - first:
            raise DecodeError("it has changed since the reader was opened, and is now too short")
        return self.choice.frames(timeline, sample - first, draws)

    def name(self, sample: int) -> str:
        return self.files.name(int(self.videos[sample]))

    def key(self, sample: int) -> str:
        """Returns the video's key, so that a `split` keeps its clips together."""
        return self.files.key(int(self.videos[sample]))

    @property
    def location(self) -> str:
        return self.files.location

    def digest(self) -> str:
        digest = xxhash.xxh3_128(self.files.digest().encode() + self._first_ids.tobytes())
        digest.update(b"" if self._ranges is None else self._ranges.tobytes())
        return digest.hexdigest()

    def _own_fields(self) -> dict[str, Field]:
        fields: dict[str, Field] = {"image": Field("image"), "video_ids": ArrayField("data", self.videos)}
        for name, field in self.files.fields.items():
            if isinstance(field, DataField):
                fields[name] = dataclasses.replace(field, read=functools.partial(self._values, field))
        return fields

    def _values(self, field: DataField, ids: Numbers) -> list[Any]:
        try:
            return field.read(self.videos[ids])
        except DataError as error:
            if error.sample is not None:  # that is a video's id
                error.sample = int(ids[self.videos[ids] == error.sample][0])
            raise

    def _timeline(self, video: int, times: Times) -> Timeline:
        start, end = (0, 0) if self._ranges is None else self._ranges[video].tolist()
        return Timeline.of(times, start, end, self._in_frames, self.choice.frame_rate)

    def _count_clips(self, strict: bool) -> Numbers:
        """Measures every video in use, which also tells whether they have one `size`."""
        files = self.files
        videos = range(len(files)) if files.selected is None else files.selected.tolist()
        counts = np.zeros(len(files), np.int64)
        sizes = set()

        def count(video: int) -> None:
            try:
                with blaming(video, files.name):
                    times, size = self.measure(video)
                    counts[video] = self.choice.count(self._timeline(video, times))
                    sizes.update([size] if counts[video] else [])
            except DataError as error:
                if strict or isinstance(error, StorageError):
                    raise
                counts[video] = 1  # which fails again when its turn comes, for `on_error` to deal with

        with ThreadPoolExecutor(rank_cores()) as pool:
            for start in range(0, len(videos), _VIDEOS_AT_ONCE):
                list(pool.map(count, videos[start : start + _VIDEOS_AT_ONCE]))
        self.size = sizes.pop() if len(sizes) == 1 else None
        if short := [video for video in videos if not counts[video]]:
            what = (
                f"{len(short):,} of {len(videos):,} videos, such as {files.name(short[0])}, are shorter than "
                f"a clip's {self.choice.span:,} frames; `short_videos: repeat` or `loop` keeps them"
            )
            if len(short) == len(videos):
                raise SourceError(what)
            logging.getLogger("rocal_py").warning("rocal_py: %s", what)
        return counts


class VideoSource(ClipSource):
    """The source of `readers.video`: clips of video files."""

    def measure(self, video: int) -> tuple[Times, tuple[int, int]]:
        index = index_of(self.files, video)
        return index.frames["time"], index.header.upright_size


def index_of(files: EncodedSource, video: int) -> VideoIndex:
    """Opens a video and returns its index. See `read_index`."""
    with files.open(video) as file:
        return read_index(file)


class FrameFolderSource(ClipSource):
    """The source of `readers.sequence_reader`: each folder that holds images is a video of those.

    If those folders lie in others, the outermost ones are classes.
    """

    def __init__(
        self,
        file_root: str,
        choice: ClipChoice,
        classes: Sequence[str] | None,
        subset: str | None,
        patterns: Sequence[str] | None,
        strict: bool,
    ) -> None:
        classes = class_names(classes)
        root = find_split_folder(existing_folder(file_root, "file_root"), subset, classes)
        names = sorted(
            list_tree(root, patterns, subset), key=lambda name: [*map(_natural, posixpath.split(name))]
        )
        if not names:
            raise SourceError(f"{root} holds no images")
        frames = {folder: [*run] for folder, run in groupby(names, posixpath.dirname)}
        for run in frames.values():
            _check_one_series(run, root)
        self._images = ListedSource(root, Listing.unlabelled(names))
        self._first_images = offsets_of([*map(len, frames.values())])
        files = _labelled_folders(root, [*frames], classes, patterns)
        super().__init__(Recordings(files), choice, in_frames=True, strict=strict)

    def times(self, video: int) -> Times:
        """Returns NaN for each of a folder's frames, since images do not say when they are shown."""
        return np.full(self._first_images[video + 1] - self._first_images[video], np.nan)

    def measure(self, video: int) -> tuple[Times, tuple[int, int]]:
        return self.times(video), _upright_size(self._open(video, 0))

    def open_frames(self, video: int, numbers: Sequence[int]) -> list[EncodedImage]:
        """Reads the headers of some frames. Raises `DecodeError` unless they have one size."""
        images = {number: self._open(video, number) for number in numbers}
        height, width = self.size or _upright_size(images[numbers[0]])
        for number, image in images.items():
            if (size := _upright_size(image)) != (height, width):
                name = self._images.name(int(self._first_images[video]) + number)
                raise DecodeError(f"{name} is {size[1]} × {size[0]}, and other frames are {width} × {height}")
        return [images[number] for number in numbers]

    def digest(self) -> str:
        return super().digest() + self._images.digest()

    def _open(self, video: int, number: int) -> EncodedImage:
        file = int(self._first_images[video]) + number
        with blaming(file, self._images.name):
            return open_image(self._images.read(file))


def _labelled_folders(
    root: str, folders: Sequence[str], classes: tuple[str, ...], patterns: Sequence[str] | None
) -> ListedSource:
    """Returns a sample for each folder of frames, labelled as a video in its place would be."""
    files = ListedSource(root, Listing.unlabelled(folders))
    loose = [folder for folder in folders if "/" not in folder]
    if len(loose) == len(folders) and not classes:
        return files
    if loose:
        raise SourceError(
            f"the images in {join(root, loose[0])} have no class, which takes a layout such as "
            "`class/video/1.jpg`; move them, or leave them out with `file_filters`"
        )
    files.classes = (
        classes
        or numbered_classes(root, patterns)
        or align_with_training(find_classes(root, patterns), training_folders(root, patterns))
    )
    files.labels, _ = read_labels([folder.partition("/")[0] for folder in folders], files.classes, files.name)
    files.labelled = True
    return files


def _check_one_series(names: Sequence[str], root: str) -> None:
    """Raises `SourceError` if two images of a folder have one number, as `img_1` and `flow_x_1` do."""
    by_number: dict[tuple[str, ...], str] = {}
    for name in names:
        number = tuple(_DIGITS.findall(posixpath.basename(name).rpartition(".")[0]))
        if number and (other := by_number.setdefault(number, name)) != name:
            raise SourceError(
                f"{root}: {other} and {name} have one number, and so are not frames of one video; "
                "choose the frames with `file_filters`, such as `img_*.jpg`"
            )


def _upright_size(image: EncodedImage) -> tuple[int, int]:
    return (image.width, image.height) if image.orientation >= 5 else (image.height, image.width)


def _natural(name: str) -> tuple[list[Any], str]:
    """Returns a sort key that puts `2.jpg` before `10.jpg`."""
    parts = _DIGITS.split(name)
    return [int(part) if place % 2 else part for place, part in enumerate(parts)], name
