"""`rocal-py check`: decodes a whole data set, to count its formats, sizes and classes and find bad files."""

import math
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

from rocal_py.codecs import open_image
from rocal_py.codecs.audio import decode, read_header
from rocal_py.codecs.pillow import open_with_pillow
from rocal_py.codecs.video.frames import decode_frames
from rocal_py.codecs.video.index import read_index
from rocal_py.errors import DecodeError, SourceError
from rocal_py.limits import MAX_AUDIO_VALUES
from rocal_py.sources.audio import opened
from rocal_py.sources.encoded import EncodedSource
from rocal_py.sources.listing import AUDIO, IMAGES, VIDEOS, Medium
from rocal_py.system.machine import usable_cores

_MAX_QUEUED_FILES = 1024


@dataclass
class CheckResult:
    """The findings of `check_dataset`."""

    bad: list[str] = field(default_factory=list)
    """An error message for each bad file."""
    formats: Counter[str] = field(default_factory=Counter)
    sizes: Counter[tuple[int, int]] = field(default_factory=Counter)
    """The number of good files of each width and height, as stored."""
    lengths: list[tuple[int, float]] = field(default_factory=list)
    """For each good video or recording, the number of its frames and their rate."""
    classes: Counter[str] = field(default_factory=Counter)
    """The number of good files in each class."""

    def report(self) -> str:
        """Returns the findings as text, in sections for formats, sizes, lengths, classes and bad files."""
        sizes = sorted(self.sizes.elements(), key=math.prod)
        lengths = sorted(self.lengths)
        picks = {"smallest": 0, "median": self.formats.total() // 2, "largest": -1}
        sections = {
            "Formats": [f"{count:>9,}  {name}" for name, count in self.formats.most_common()],
            "Sizes": [
                f"{name:>9}  {sizes[index][0]} × {sizes[index][1]}" for name, index in picks.items() if sizes
            ],
            "Lengths": [
                f"{name:>9}  {lengths[index][0]:,} frames at {round(lengths[index][1], 2):g} a second"
                for name, index in picks.items()
                if lengths
            ],
            "Classes": [f"{count:>9,}  {name}" for name, count in self.classes.items()],
            "Bad files": [f"  {message}" for message in self.bad] or ["  none"],
        }
        return "\n".join(
            line
            for title, lines in sections.items()
            if lines or title not in ("Sizes", "Lengths")
            for line in (title, *lines)
        )


def check_dataset(source: EncodedSource, advance: Callable[[], None], medium: Medium = IMAGES) -> CheckResult:
    """Decodes every file in full, on all usable cores. `advance` is called after each file."""
    result = CheckResult(classes=Counter(dict.fromkeys(source.classes, 0)))
    inspect = {IMAGES: _inspect_image, VIDEOS: _inspect_video, AUDIO: _inspect_recording}[medium]
    with ThreadPoolExecutor(usable_cores()) as pool:
        for start in range(0, len(source), _MAX_QUEUED_FILES):
            ids = range(start, min(start + _MAX_QUEUED_FILES, len(source)))
            outcomes = pool.map(lambda sample: _outcome(inspect, source, sample), ids)
            for sample, outcome in zip(ids, outcomes, strict=True):
                advance()
                if isinstance(outcome, str):
                    result.bad.append(outcome)
                    continue
                label = int(source.labels[sample])
                format, size, length = outcome
                result.lengths += [length] if length else []
                result.formats[format] += 1
                result.sizes.update([size] if size else [])
                result.classes[source.classes[label] if source.classes else str(label)] += 1
    return result


class _Facts(NamedTuple):
    """What a good file adds to a `CheckResult`."""

    format: str
    size: tuple[int, int] | None
    length: tuple[int, float] | None = None


def _outcome(
    inspect: Callable[[EncodedSource, int], _Facts], source: EncodedSource, sample: int
) -> _Facts | str:
    """Decodes one file, and returns its facts, or an error message if the file is bad."""
    try:
        return inspect(source, sample)
    except SourceError as error:
        return str(error)
    except DecodeError as error:
        return f"{source.name(sample)}: {error}"


def _inspect_image(source: EncodedSource, sample: int) -> _Facts:
    data = source.read(sample)
    image = open_image(data)
    image.decode(None, "rgb")
    with open_with_pillow(data) as header:
        return _Facts(f"{header.format} {header.mode}", (image.width, image.height))


def _inspect_recording(source: EncodedSource, sample: int) -> _Facts:
    with opened(source, sample) as file:
        header = read_header(file)
        step = MAX_AUDIO_VALUES // 16 // header.channels
        for start in range(0, header.length, step):
            decode(file, header, start, min(start + step, header.length))
    format = f"{header.format} {header.subtype}, {header.rate} Hz, {header.channels} channel(s)"
    return _Facts(format, None, (header.length, header.rate))


def _inspect_video(source: EncodedSource, sample: int) -> _Facts:
    with source.open(sample) as file:
        header, frames, packets = index = read_index(file)
        decode_frames(file, index, range(len(frames)), lambda *_: None)
    format = f"{header.codec} {header.pixel_format}" + ", always decoded from its start" * (not len(packets))
    rate = (len(frames) - 1) / (frames["time"][-1] or math.inf)
    return _Facts(format, (header.width, header.height), (len(frames), rate))
